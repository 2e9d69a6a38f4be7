"""Output files: an exclusive lock while a command works, atomic writes, and checks before anything is replaced."""

import errno
import itertools
import os
import re
import shutil
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from halocline._errors import InputError

_STAGING = re.compile(r"\.halocline-\w{8}")
_LOCK_FILE = ".halocline-lock"
_LOCK_TIMEOUT = 0.3
"""Another command that is removing a stale staging folder has its lock for a moment [s]."""
_HEAD_BYTES = 4096
MOVE_HINT = "Move that away, or choose another --out."

Signature = Callable[[Path], bool]
"""Whether a file's contents show that Halocline wrote it."""


class OutputLock:
    """An exclusive lock on one output in a folder, with a hidden staging folder for its unfinished files.

    The system drops the lock however the process ends. The next lock in that folder removes what a kill left there.
    """

    def __init__(self, folder: Path, key: str, busy: str) -> None:
        """`key` names the output among those that may share the folder. `busy` is the error if another has it."""
        self.folder, self._busy = folder, busy
        self.staging = folder / f".halocline-{zlib.crc32(os.fsencode(key.casefold())):08x}"
        self._created: list[Path] = []

    def __enter__(self) -> "OutputLock":
        self._created = list(itertools.takewhile(lambda each: not os.path.lexists(each), self.staging.parents))
        try:
            self._file = self._acquire()
        except BaseException:
            self._remove_empty_folders()
            raise
        _clear_staging(self.staging)
        _remove_stale_staging(self.folder, self.staging)
        return self

    def _acquire(self) -> IO[bytes]:
        deadline = time.monotonic() + _LOCK_TIMEOUT
        while True:
            failure: Exception = InputError(self._busy)
            try:
                self.staging.mkdir(parents=True, exist_ok=True)
                if file := _lock(self.staging / _LOCK_FILE, "ab", if_unsupported=True):
                    return file
            except (FileNotFoundError, FileExistsError) as error:
                # Its last holder may have removed it meanwhile.
                failure = error
            if time.monotonic() > deadline:
                raise failure
            time.sleep(0.02)

    def __exit__(self, *_: object) -> None:
        _release(self.staging, self._file)
        self._remove_empty_folders()

    def _remove_empty_folders(self) -> None:
        for folder in self._created:
            with suppress(OSError):
                folder.rmdir()

    def staged(self, name: str) -> Path:
        """Where to write the file of this path in the folder, until it is committed."""
        (path := self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        return path

    def commit(self, names: Iterable[str]) -> None:
        """Move staged files into the folder, in this order."""
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(self.folder / name)


def _lock(path: Path, mode: str, if_unsupported: bool) -> IO[bytes] | None:
    """Open and lock a file; None if another process has it. `if_unsupported` is the outcome without file locks."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(path.open(mode))
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN) or not if_unsupported:
                return None
        # Its last holder may have unlinked it since it was opened.
        if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return None
        on_failure.pop_all()
        return file


def _clear_staging(staging: Path) -> None:
    with suppress(OSError):
        for path in (each for each in staging.iterdir() if each.name != _LOCK_FILE):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()


def _release(staging: Path, lock: IO[bytes]) -> None:
    with lock, suppress(OSError):
        _clear_staging(staging)
        if sys.platform == "win32":
            lock.close()  # An open file cannot be removed there.
        (staging / _LOCK_FILE).unlink()
        staging.rmdir()


def _remove_stale_staging(folder: Path, own: Path) -> None:
    with suppress(OSError):
        for staging in (each for each in folder.glob(".halocline-*") if _STAGING.fullmatch(each.name)):
            with suppress(OSError):
                if staging == own or staging.is_symlink():
                    continue
                if lock := _lock(staging / _LOCK_FILE, "r+b", if_unsupported=False):
                    _release(staging, lock)


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))


def check_folder(folder: Path) -> None:
    """Refuse an --out that cannot be a folder."""
    if not (nearest := nearest_existing(folder)).is_dir():
        if nearest == folder:
            raise InputError(f"{folder}: is a file, but --out needs a folder.")
        raise InputError(f"{folder}: cannot be written to: {nearest} is not a folder.")


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Turn the system's error into one line that names the output."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be written to: {error.strerror}.") from None


@contextmanager
def lock_folder(folder: Path, kind: str) -> Iterator[OutputLock]:
    """Lock an --out folder. Outputs of different kinds, such as run and sweep, may share one."""
    check_folder(folder)
    busy = f"{folder}: another {kind} is writing there now. Wait for it, or choose another --out."
    with ExitStack() as held:
        with write_errors(folder):
            lock = held.enter_context(OutputLock(folder, f"{kind}/", busy))
        yield lock


@contextmanager
def lock_file(path: Path) -> Iterator[OutputLock]:
    """Lock an --out file."""
    if not (nearest := nearest_existing(path.parent)).is_dir():
        raise InputError(f"{path}: cannot be written, since {nearest} is not a folder.")
    busy = f"{path}: another command is writing it now. Wait for it, or choose another --out."
    with ExitStack() as held:
        with write_errors(path):
            lock = held.enter_context(OutputLock(path.parent, path.name, busy))
        yield lock


def new_folder(stem: Path, first: int = 1) -> Path:
    """Create the first of STEM-1, STEM-2 and so on that is free. No two processes get the same one."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for number in itertools.count(first):
        with suppress(FileExistsError):
            (folder := Path(f"{stem}-{number}")).mkdir()
            break
    return folder


def write_atomic(path: Path, data: bytes) -> None:
    """Write atomically: a failure leaves the old file, or none, and never half of one."""
    with OutputLock(path.parent, path.name, f"{path}: another command is writing it now.") as lock:
        lock.staged(path.name).write_bytes(data)
        lock.commit([path.name])


def check_target(path: Path, force: bool) -> None:
    """Refuse to replace the file that --out names, unless that was asked for."""
    if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long.
        raise InputError(f"{path}: is a folder, but --out needs a file.")
    if os.path.lexists(path) and not force:
        raise InputError(f"{path}: exists already. Choose another --out, or add --force to replace it.")


def check_not_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file that the command reads, under whatever name."""
    existing = {_identity(path): path for path in outputs if path.exists()}
    for path in inputs if existing else ():
        if path.exists() and (found := existing.get(_identity(path))):
            raise InputError(
                f"{found}: is one of this command's inputs, which are never replaced. Choose another --out."
            )


def check_import(out: Path, beside: Mapping[str, Signature], inputs: Iterable[Path], force: bool) -> None:
    """Check that an import may write the file that --out names, and the files beside it."""
    check_not_inputs([out, *(out.with_name(name) for name in beside)], inputs)
    for path in (out, *own_files(out.parent, beside, "import")):
        check_target(path, force)


def _identity(path: Path) -> tuple[int, int]:
    return (status := path.stat()).st_dev, status.st_ino


def own_files(folder: Path, signatures: Mapping[str, Signature], kind: str) -> list[Path]:
    """The files of these names that exist. One that its signature does not show to be ours is refused."""
    found = [name for name in signatures if os.path.lexists(folder / name)]
    for name in found:
        if not is_own(folder / name, signatures[name]):
            raise InputError(f"{folder}: holds {name}, which no {kind} wrote, or which was changed since. {MOVE_HINT}")
    return [folder / name for name in found]


def is_own(path: Path, signature: Signature) -> bool:
    try:
        return path.is_file() and not path.is_symlink() and signature(path)
    except OSError:
        return False


def starts_with(pattern: str) -> Signature:
    """The signature of a file whose first bytes match a regular expression."""

    def matches(path: Path) -> bool:
        with path.open("rb") as file:
            return re.match(pattern, file.read(_HEAD_BYTES).decode("latin-1"), re.DOTALL) is not None

    return matches


def checksum(content: Path | bytes) -> str:
    """CRC-32, which shows whether a file has been edited since it was written."""
    if isinstance(content, bytes):
        return f"{zlib.crc32(content):08x}"
    value = 0
    with content.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def listed_in(checksums: object) -> Signature:
    """The signature of a file whose checksum a manifest lists under its name."""
    return lambda path: isinstance(checksums, dict) and checksums.get(path.name) == checksum(path)
