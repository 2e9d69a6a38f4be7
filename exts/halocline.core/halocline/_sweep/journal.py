"""A sweep's folder: the journal of finished runs, from which it resumes, and the files that are written at its end."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from halocline._errors import InputError
from halocline._outputs import (
    check_folder,
    checksum,
    listed_in,
    lock_folder,
    new_folder,
    own_files,
    write_atomic,
    write_errors,
)
from halocline._report.read_results import SWEEP_VERSION, check_vehicles
from halocline._spec.schema import ConfigPath, parse_record
from halocline._sweep.grid import Case
from halocline._sweep.results import CRASH, SeedResult
from halocline._text import decode_text

JOURNAL, JSON, CSV, PAGE = "journal.jsonl", "sweep.json", "sweep.csv", "sweep.html"
_MAX_HEADER_BYTES = 1_000_000
_HINT = "Choose another --out, or add --force to start afresh."
_DIFFERENCES = {
    "version": "by a release with another format",
    "build": "by another version of Halocline",
    "settings": "with other --set options",
    "keys": "with other --vary keys",
    "pilots": "with other --pilot options",
    "duration": "with another --duration",
    "device": "on another --device",
    "files": "of another scenario, or before a change to one of its files or a pilot's",
}


class Journal:
    """A sweep's JSON Lines checkpoint: a header with its identity and the tables' checksums, then a line per run."""

    def __init__(
        self, folder: Path, cases: Mapping[Case, int], identity: dict[str, Any], numbered: bool = False
    ) -> None:
        """`cases` has every run, in the table's order, with its number of tasks.

        With `numbered`, `folder` is the stem of a new one, which `opened` creates.
        """
        self.folder, self._cases, self._numbered = folder, cases, numbered
        self._header = {"version": SWEEP_VERSION, **identity, "crc32": {}}
        self.rows: dict[Case, SeedResult] = {}

    @property
    def _path(self) -> Path:
        return self.folder / JOURNAL

    def earlier_files(self) -> list[Path]:
        """The files of a sweep in the folder, its journal last. Another file with one of their names is refused."""
        if self._numbered:
            return []
        check_folder(self.folder)
        header = _read_header(self._path)
        # The journals of release 0.1.0 have no checksums.
        is_table = listed_in(header["crc32"]) if "crc32" in header else lambda _: bool(header)
        has_page = self._header["keys"] or header.get("keys")
        tables = dict.fromkeys([JSON, CSV, PAGE] if has_page else [JSON, CSV], is_table)
        return own_files(self.folder, tables | {JOURNAL: lambda _: bool(header)}, "sweep")

    def read(self) -> dict[Case, SeedResult]:
        """The rows that the folder holds of this very sweep. Anything else there is refused."""
        if not self.earlier_files():
            return {}
        # What follows the last line's end was cut short by a kill.
        lines = decode_text(self._path.read_bytes(), self._path).split("\n")[:-1] or ["nothing"]
        header = self._parse_line(lines[0], 1)
        for key, difference in _DIFFERENCES.items():
            if header.get(key) != self._header[key]:
                raise InputError(f"{self.folder}: holds a sweep that was made {difference}. {_HINT}")
        rows = dict(self._parse_row(line, number) for number, line in enumerate(lines[1:], start=2) if line.strip())
        if extra := rows.keys() - self._cases.keys():
            values, seed = min(extra)
            if any(case.values == values for case in self._cases):
                raise InputError(f"{self.folder}: holds the seed {seed}, which --seeds leaves out. {_HINT}")
            given = " and ".join(f"{key}={text[:60]}" for key, text in zip(self._header["keys"], values, strict=True))
            raise InputError(f"{self.folder}: holds runs with {given}, which --vary leaves out. {_HINT}")
        return rows

    def _parse_line(self, line: str, number: int) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(entry := json.loads(line), dict):
                return entry
        raise InputError(f"{self._path}: line {number} is damaged. {_HINT}")

    def _parse_row(self, line: str, number: int) -> tuple[Case, SeedResult]:
        entry, place = self._parse_line(line, number), ConfigPath(JOURNAL)
        with suppress(InputError, TypeError):
            values, vehicles = tuple(entry.pop("values", ())), check_vehicles(entry, place)
            del entry["vehicles"]
            parse_record(SeedResult, entry, place)
            # Its own values, since parsing tidies text.
            entry |= {key: tuple(entry.get(key, ())) for key in ("faults", "done_at")}
            row = SeedResult(**entry, vehicles=vehicles)
            fits = len(values) == len(self._header["keys"]) and all(isinstance(each, str) for each in values)
            if fits and self._cases.get(case := Case(values, row.seed)) in (None, len(row.done_at)):
                return case, row
        raise InputError(f"{self._path}: line {number} is damaged. {_HINT}")

    @contextmanager
    def opened(self, force: bool) -> Iterator[None]:
        if self._numbered:
            with write_errors(self.folder.parent):
                self.folder, self._numbered = new_folder(self.folder), False
        with lock_folder(self.folder, "sweep"):
            for path in self.earlier_files() if force else ():
                path.unlink()
            self.rows = self.read()
            self._header["crc32"] = _read_header(self._path).get("crc32", {})
            self._rewrite()
            yield

    def _rewrite(self) -> None:
        saved = [_entry(case, row) for case in self._cases if (row := self.rows.get(case)) and row.stopped_by != CRASH]
        write_atomic(self._path, b"".join(map(_encode_line, [self._header, *saved])))

    def add(self, case: Case, row: SeedResult) -> None:
        """Record a run. A crash may be the machine's fault, so it is not saved, and the same command retries it."""
        if row.stopped_by != CRASH:
            with self._path.open("ab") as file:
                file.write(_encode_line(_entry(case, row)))
                file.flush()
                os.fsync(file.fileno())
        self.rows[case] = row

    def finish(self, tables: Mapping[str, bytes]) -> None:
        """Write the tables, in an order that leaves each one covered by the journal wherever a kill falls."""
        for path in (each for each in self.earlier_files() if each.name in tables):
            path.unlink()
        self._header["crc32"] = {name: checksum(data) for name, data in tables.items()}
        self._rewrite()
        for name, data in tables.items():
            write_atomic(self.folder / name, data)


def _read_header(journal: Path) -> dict[str, Any]:
    """The journal's header; empty unless it is a sweep's."""
    with suppress(OSError, ValueError, RecursionError):
        if journal.is_file():
            with journal.open("rb") as file:
                header = json.loads(decode_text(file.read(_MAX_HEADER_BYTES), journal).partition("\n")[0])
            return header if isinstance(header, dict) and {"version", "build", "files"} <= header.keys() else {}
    return {}


def find_journal(name: str, cases: Mapping[Case, int], identity: dict[str, Any]) -> Journal:
    """The journal in the folder under runs/ that holds this sweep already, or else in a new one."""
    prefix = f"{name}-sweep-"
    for folder in sorted(Path("runs").glob(f"*-sweep-*/{JOURNAL}")):
        if folder.parent.name.startswith(prefix):
            with suppress(InputError):
                (journal := Journal(folder.parent, cases, identity)).read()
                return journal
    return Journal(Path("runs", f"{name}-sweep"), cases, identity, numbered=True)


def _entry(case: Case, row: SeedResult) -> dict[str, Any]:
    return {"values": case.values, **vars(row)}


def _encode_line(entry: dict[str, Any]) -> bytes:
    return (json.dumps(entry) + "\n").encode()
