"""A sweep's results: a resumable journal of finished seeds, and one table as JSON, as CSV and for the terminal.

The table holds nothing that depends on where or when the sweep ran.
"""

import csv
import io
import json
import math
import os
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from halocline import __version__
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
from halocline._spec.scenario import Scenario
from halocline._spec.schema import ConfigPath, parse_record
from halocline._text import decode_text

SWEEP_VERSION = 1
CRASH = "crash"
"""The `stopped_by` of a seed that has no result of its own."""
_Z = statistics.NormalDist().inv_cdf(0.975)
_COLUMNS = ("seed", "success", "score", "sim_time", "collisions", "energy_wh", "stopped_by", "faults", "replay")


@dataclass(frozen=True)
class SeedResult:
    seed: int
    success: bool
    stopped_by: str
    faults: tuple[str, ...]
    score: float = 0.0
    sim_time: float | None = None
    collisions: int | None = None
    energy_wh: float | None = None
    done_at: tuple[float | None, ...] = ()
    """When each task was done [s]."""


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95 % Wilson score interval. Unlike the normal approximation, it holds when every trial succeeds, or none."""
    middle = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def _statistics(values: Sequence[float]) -> dict[str, float] | None:
    if not values:
        return None
    return {"mean": round(statistics.fmean(values), 4), "min": min(values), "max": max(values)}


def tabulate(
    rows: Sequence[SeedResult], scenario: Scenario, request: dict[str, Any], replay: Callable[[int], str]
) -> dict[str, Any]:
    passed = [row for row in rows if row.success]
    return {
        "version": SWEEP_VERSION,
        "halocline": __version__,
        **request,
        "success": len(passed) == len(rows),
        "seeds": len(rows),
        "succeeded": len(passed),
        "success_rate": round(len(passed) / len(rows), 6),
        "success_interval": [round(end, 6) for end in wilson_interval(len(passed), len(rows))],
        "max_score": float(sum(task.points for task in scenario.tasks)),
        "score": _statistics([row.score for row in rows]),
        "time_to_succeed": _statistics([row.sim_time for row in passed if row.sim_time is not None]),
        "tasks": [
            {
                "type": task.type,
                "prop": task.prop,
                "room": task.room,
                "vehicle": scenario.vehicle_for(task),
                "done": sum(bool(row.done_at) and row.done_at[index] is not None for row in rows),
            }
            for index, task in enumerate(scenario.tasks)
        ],
        "rows": [asdict(row) | {"replay": None if row.success else replay(row.seed)} for row in rows],
    }


def as_csv(table: dict[str, Any]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*_COLUMNS, "version"])
    for row in table["rows"]:
        faults = "; ".join(row["faults"])
        # A spreadsheet would take text that starts with a sign for a formula.
        cells = row | {"success": int(row["success"]), "faults": "'" * faults.startswith(tuple("=+-@")) + faults}
        writer.writerow([*(cells[key] for key in _COLUMNS), SWEEP_VERSION])
    return text.getvalue()


def as_cells(table: dict[str, Any]) -> list[tuple[str, ...]]:
    def cells(row: dict[str, Any]) -> tuple[str, ...]:
        figures = (("score", "g"), ("sim_time", ".1f"), ("collisions", "d"))
        numbers = ("-" if row[key] is None else format(row[key], style) for key, style in figures)
        result = "ok" if row["success"] else "FAILED"
        return (str(row["seed"]), result, *numbers, row["stopped_by"], "; ".join(row["faults"]))

    return [("Seed", "Result", "Score", "Time (s)", "Collisions", "Stopped by", "Faults"), *map(cells, table["rows"])]


def describe_sweep(table: dict[str, Any]) -> list[str]:
    count, (low, high) = table["seeds"], table["success_interval"]
    share = f"{100 * table['success_rate']:.3g} % (95 % confidence: {100 * low:.3g} to {100 * high:.3g} %)"
    lines = [f"Success in {table['succeeded']} of {count} seeds, {share}."]
    if table["tasks"]:
        lines.append(
            "Score: mean {mean:.1f} of {0:g}, from {min:g} to {max:g}.".format(table["max_score"], **table["score"])
        )
        if times := table["time_to_succeed"]:
            lines.append("Time to succeed: mean {mean:.1f} s, from {min:.1f} to {max:.1f} s.".format(**times))
    several = len({task["vehicle"] for task in table["tasks"]}) > 1
    for number, task in enumerate(table["tasks"], start=1):
        if task["done"] < count:
            title = " ".join(
                filter(None, [task["type"], task["prop"] or task["room"], f"by {task['vehicle']}" * several])
            )
            lines.append(f"Task {number} ({title}) was missed in {count - task['done']} of {count}.")
    if replays := [f"  {row['replay']}" for row in table["rows"] if row["replay"]]:
        lines += ["", "To replay a failure, with its report and its bag:", *replays]
    return lines


JOURNAL, JSON, CSV = "journal.jsonl", "sweep.json", "sweep.csv"
_MAX_HEADER_BYTES = 1_000_000
_HINT = "Choose another --out, or add --force to start afresh."
_DIFFERENCES = {
    "version": "by a release with another format",
    "build": "by another version of Halocline",
    "settings": "with other --set options",
    "duration": "with another --duration",
    "device": "on another --device",
    "files": "of another scenario, or before a change to one of its files",
}


class Journal:
    """A sweep's JSON Lines checkpoint: a header with its identity and the tables' checksums, then a line per seed."""

    def __init__(
        self, folder: Path, seeds: Sequence[int], tasks: int, identity: dict[str, Any], numbered: bool = False
    ) -> None:
        """Set up the journal. With `numbered`, `folder` is the stem of a new one, which `opened` creates."""
        self.folder, self._seeds, self._tasks, self._numbered = folder, seeds, tasks, numbered
        self._header = {"version": SWEEP_VERSION, **identity, "crc32": {}}
        self.rows: dict[int, SeedResult] = {}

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
        return own_files(self.folder, {JSON: is_table, CSV: is_table, JOURNAL: lambda _: bool(header)}, "sweep")

    def read(self) -> dict[int, SeedResult]:
        """The rows that the folder holds of this very sweep. Anything else there is refused."""
        if not self.earlier_files():
            return {}
        # What follows the last line's end was cut short by a kill.
        lines = decode_text(self._path.read_bytes(), self._path).split("\n")[:-1] or ["nothing"]
        header = self._parse_line(lines[0], 1)
        for key, difference in _DIFFERENCES.items():
            if header.get(key) != self._header[key]:
                raise InputError(f"{self.folder}: holds a sweep that was made {difference}. {_HINT}")
        found_rows = (self._parse_row(line, number) for number, line in enumerate(lines[1:], start=2) if line.strip())
        rows = {row.seed: row for row in found_rows}
        if extra := rows.keys() - set(self._seeds):
            raise InputError(f"{self.folder}: holds the seed {min(extra)}, which --seeds leaves out. {_HINT}")
        return rows

    def _parse_line(self, line: str, number: int) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(entry := json.loads(line), dict):
                return entry
        raise InputError(f"{self._path}: line {number} is damaged. {_HINT}")

    def _parse_row(self, line: str, number: int) -> SeedResult:
        entry = self._parse_line(line, number)
        with suppress(InputError):
            if len(parse_record(SeedResult, entry, ConfigPath(JOURNAL)).done_at) == self._tasks:
                # Its own values, since parsing tidies text.
                entry |= {key: tuple(entry.get(key, ())) for key in ("faults", "done_at")}
                return SeedResult(**entry)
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
        saved = [asdict(row) for _, row in sorted(self.rows.items()) if row.stopped_by != CRASH]
        write_atomic(self._path, b"".join(map(_encode_line, [self._header, *saved])))

    def add(self, row: SeedResult) -> None:
        """Record a seed. A crash may be the machine's fault, so it is not saved, and the same command retries it."""
        if row.stopped_by != CRASH:
            with self._path.open("ab") as file:
                file.write(_encode_line(asdict(row)))
                file.flush()
                os.fsync(file.fileno())
        self.rows[row.seed] = row

    def finish(self, table: dict[str, Any]) -> None:
        """Write the tables, in an order that leaves each one covered by the journal wherever a kill falls."""
        tables = {
            JSON: (json.dumps(table, indent=2) + "\n").encode(),
            CSV: as_csv(table).encode(errors="backslashreplace"),
        }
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


def find_journal(name: str, seeds: Sequence[int], tasks: int, identity: dict[str, Any]) -> Journal:
    """The journal in the folder under runs/ that holds this sweep already, or else in a new one."""
    prefix = f"{name}-sweep-"
    for folder in sorted(Path("runs").glob(f"*-sweep-*/{JOURNAL}")):
        if folder.parent.name.startswith(prefix):
            with suppress(InputError):
                (journal := Journal(folder.parent, seeds, tasks, identity)).read()
                return journal
    return Journal(Path("runs", f"{name}-sweep"), seeds, tasks, identity, numbered=True)


def _encode_line(entry: dict[str, Any]) -> bytes:
    return (json.dumps(entry) + "\n").encode()
