"""A dataset's folder. Each file appears whole, and a frame counts once its record, which is written last, is there."""

import errno
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from halocline._datasets.dealing import Slot
from halocline._datasets.formats import VERSION, Record
from halocline._datasets.frames import Frame
from halocline._datasets.settings import SPLITS
from halocline._errors import HaloclineError, InputError

MANIFEST, COCO, YOLO, SHEET = "manifest.json", "annotations.json", "data.yaml", "contact-sheet.png"
RECORDS = "frames"
SPLIT_COCO = {split: f"annotations-{split}.json" for split in SPLITS}
SUMMARIES = (COCO, *SPLIT_COCO.values(), YOLO, SHEET)
_FOLDERS = (RECORDS, "images", "labels", "clear", "depth", "right", "right-depth", "semantic", "instances")
_SONAR_FOLDERS = ("sonar-polar", "sonar-polar-labels", "sonar-fan", "sonar-fan-labels")
_LOCK, _SCRATCH = ".halocline-dataset", ".halocline-partial"
_FRAME_FILE = re.compile(r"([0-9]{6,9})\.(png|jpg|txt|json)")
_LARGEST_MANIFEST = 20_000_000
_FORMAT = "halocline-dataset"


def check_folder(path: Path) -> None:
    """Quickly, before any world is built. Other files may be there, so long as none has a name of ours."""
    if os.path.lexists(path) and not path.is_dir():
        raise InputError(f"{path}: is a file, but --out needs a folder.")
    taken = [name for name in (MANIFEST, *SUMMARIES, *_FOLDERS, *_SONAR_FOLDERS) if os.path.lexists(path / name)]
    if taken and not (path / _LOCK).exists() and _read_manifest(path) is None:
        raise InputError(f"{path}: holds {taken[0]}, but no dataset of Halocline's. Choose another --out.")


def _read_manifest(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, RecursionError):
        if (path / MANIFEST).is_file() and (path / MANIFEST).stat().st_size <= _LARGEST_MANIFEST:
            manifest = json.loads((path / MANIFEST).read_bytes())
            return manifest if isinstance(manifest, dict) and manifest.get("format") == _FORMAT else None
    return None


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def held(self) -> Iterator[None]:
        """By this process alone. The system lets go however the process ends."""
        check_folder(self.path)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = (self.path / _LOCK).open("ab")
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written to: {error.strerror}.") from None
        with lock:
            if not _take(lock):
                raise InputError(
                    f"{self.path}: another job is writing a dataset there. Wait for it, or choose another --out."
                )
            (self.path / _SCRATCH).unlink(missing_ok=True)
            yield

    def manifest(self) -> dict[str, Any] | None:
        """None for a new folder."""
        manifest, cure = _read_manifest(self.path), "Choose another --out, or add --force to start afresh."
        if manifest is not None and manifest.get("version") != VERSION:
            raise InputError(f"{self.path / MANIFEST}: is not of version {VERSION}, which this release reads. {cure}")
        if manifest is not None and isinstance(manifest.get("finished"), int):
            return manifest
        if os.path.lexists(self.path / MANIFEST) or next(self._frame_files(), None):
            raise InputError(f"{self.path / MANIFEST}: is missing or damaged, so the dataset cannot go on. {cure}")
        return None

    def write_manifest(self, content: dict[str, Any]) -> None:
        self.write(
            MANIFEST, [json.dumps({"format": _FORMAT, "version": VERSION, **content}, indent=2), "\n"], sync=True
        )

    def write(self, name: str, pieces: Iterable[str | bytes], sync: bool = False) -> None:
        target, scratch = self.path / name, self.path / _SCRATCH
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with scratch.open("wb") as file:
                file.writelines(piece.encode() if isinstance(piece, str) else piece for piece in pieces)
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            scratch.replace(target)
        except OSError as error:
            cure = "The frames so far are kept, and the same command goes on from them."
            raise HaloclineError(f"{target}: cannot be written: {error.strerror}. {cure}") from None
        finally:
            with suppress(OSError):
                scratch.unlink()

    def add(self, frame: Frame) -> None:
        for name, data in frame.files.items():
            self.write(name, [data])
        self.write(frame.slot.file(RECORDS, "json"), [frame.record])

    def record(self, slot: Slot) -> Record:
        return dict(json.loads((self.path / slot.file(RECORDS, "json")).read_bytes()))

    def has(self, slot: Slot) -> bool:
        """Sizes are checked too, since a power cut can leave a file empty and its record whole."""
        try:
            record = self.record(slot)
            sizes = {folder: (self.path / name).stat().st_size for folder, name in record["files"].items()}
            return bool(sizes == record["bytes"] and record["index"] == slot.index)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return False

    def remove_frames(self, first: int) -> None:
        """From that index on."""
        for index, path in self._frame_files():
            if index >= first:
                path.unlink()

    def clear(self) -> None:
        """Of what we wrote. The manifest goes last, so that what a kill leaves is still known for what it is."""
        for name in SUMMARIES:
            (self.path / name).unlink(missing_ok=True)
        self.remove_frames(0)
        for folder in (*_FOLDERS, *_SONAR_FOLDERS):
            for path in (*(self.path / folder / split for split in SPLITS), self.path / folder):
                with suppress(OSError):
                    path.rmdir()
        (self.path / MANIFEST).unlink(missing_ok=True)

    def _frame_files(self) -> Iterator[tuple[int, Path]]:
        for path in (self.path / folder / split for folder in (*_FOLDERS, *_SONAR_FOLDERS) for split in SPLITS):
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as entries:
                for entry in entries:
                    if (match := _FRAME_FILE.fullmatch(entry.name)) and not entry.is_dir():
                        yield int(match[1]), Path(entry.path)


def _take(lock: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Some network file systems have no locks, which is no reason to refuse them.
        return error.errno not in (errno.EACCES, errno.EAGAIN)
    return True
