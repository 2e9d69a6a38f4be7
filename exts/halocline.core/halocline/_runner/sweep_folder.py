"""A sweep's output folder: a journal that takes each seed as it ends, and the tables once all have."""

import itertools
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from halocline._errors import InputError
from halocline._recording.files import write_whole
from halocline._runner.sweep_table import CRASH, SWEEP_VERSION, Row, as_csv
from halocline._spec.documents import decode_text
from halocline._spec.schema import Place, parse_record

JOURNAL, JSON, CSV = OUTPUTS = ("journal.jsonl", "sweep.json", "sweep.csv")
_CURE = "Choose another --out, or add --force to start afresh."
_DIFFERENCES = {
    "version": "by a release with another format",
    "build": "by another version of Halocline",
    "settings": "with other --set options",
    "duration": "with another --duration",
    "device": "on another --device",
    "files": "of another scenario, or before a change to one of its files",
}


class Journal:
    """Its first line says what was swept, and each of the others is one seed."""

    def __init__(self, folder: Path, seeds: Sequence[int], tasks: int, identity: dict[str, Any]) -> None:
        self.folder, self._path, self._seeds, self._tasks = folder, folder / JOURNAL, seeds, tasks
        self._header = {"version": SWEEP_VERSION, **identity}
        self.rows: dict[int, Row] = {}

    def read(self) -> dict[int, Row]:
        """The rows that the folder holds of this very sweep. Anything else there is refused."""
        if not self._path.is_file():
            if found := [name for name in OUTPUTS if os.path.lexists(self.folder / name)]:
                raise InputError(f"{self.folder}: already holds {found[0]}. {_CURE}")
            return {}
        # What follows the last line's end was cut short by a kill.
        lines = decode_text(self._path.read_bytes()).split("\n")[:-1] or ["nothing"]
        header = self._entry(lines[0], 1)
        for key, difference in _DIFFERENCES.items():
            if header.get(key) != self._header[key]:
                raise InputError(f"{self.folder}: holds a sweep that was made {difference}. {_CURE}")
        found_rows = (self._row(line, number) for number, line in enumerate(lines[1:], start=2) if line.strip())
        rows = {row.seed: row for row in found_rows}
        if extra := rows.keys() - set(self._seeds):
            raise InputError(f"{self.folder}: holds the seed {min(extra)}, which --seeds leaves out. {_CURE}")
        return rows

    def _entry(self, line: str, number: int) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(entry := json.loads(line), dict):
                return entry
        raise InputError(f"{self._path}: line {number} is damaged. {_CURE}")

    def _row(self, line: str, number: int) -> Row:
        entry = self._entry(line, number)
        with suppress(InputError):
            if len(parse_record(Row, entry, Place(JOURNAL)).done_at) == self._tasks:
                # Its own values, since parsing tidies text.
                entry |= {key: tuple(entry.get(key, ())) for key in ("faults", "done_at")}
                return Row(**entry)
        raise InputError(f"{self._path}: line {number} is damaged. {_CURE}")

    @contextmanager
    def opened(self, force: bool) -> Iterator[None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{self.folder}: cannot be written to: {error.strerror}.") from None
        with _alone_in(self.folder):
            for name in (JSON, CSV, JOURNAL) if force else ():
                (self.folder / name).unlink(missing_ok=True)
            self.rows = self.read()
            for name in OUTPUTS:
                for left in self.folder.glob(f".halocline-*/{name}"):
                    shutil.rmtree(left.parent)
            self._rewrite()
            yield

    def _rewrite(self) -> None:
        kept = [asdict(row) for _, row in sorted(self.rows.items()) if row.stopped_by != CRASH]
        write_whole(self._path, b"".join(map(_line, [self._header, *kept])))

    def add(self, row: Row) -> None:
        """A crash may be the machine's fault, so it is not kept, and the same command tries that seed again."""
        if row.stopped_by != CRASH:
            with self._path.open("ab") as file:
                file.write(_line(asdict(row)))
                file.flush()
                os.fsync(file.fileno())
        self.rows[row.seed] = row

    def finish(self, table: dict[str, Any]) -> None:
        self._rewrite()
        write_whole(self.folder / JSON, (json.dumps(table, indent=2) + "\n").encode())
        write_whole(self.folder / CSV, as_csv(table).encode(errors="backslashreplace"))


def own_journal(name: str, seeds: Sequence[int], tasks: int, identity: dict[str, Any]) -> Journal:
    """In the folder under runs/ that holds this sweep already, or else in a new one."""
    prefix = f"{name}-sweep-"
    for folder in sorted(Path("runs").glob(f"*-sweep-*/{JOURNAL}")):
        if folder.parent.name.startswith(prefix):
            with suppress(InputError):
                (journal := Journal(folder.parent, seeds, tasks, identity)).read()
                return journal
    new = next(path for n in itertools.count(1) if not os.path.lexists(path := Path("runs", f"{prefix}{n}")))
    return Journal(new, seeds, tasks, identity)


def _line(entry: dict[str, Any]) -> bytes:
    return (json.dumps(entry) + "\n").encode()


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """The lock goes with its process, so a kill leaves none behind. Not every file system has locks."""
    if os.name != "posix":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another sweep is writing there now.") from None
        except OSError:
            pass
        yield
    finally:
        os.close(handle)
