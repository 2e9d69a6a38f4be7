"""Reader for any rosbag2, in MCAP or sqlite3 storage."""

import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path

from rosbags.rosbag2 import Reader

from halocline._errors import InputError

_STORAGE = (".mcap", ".db3")


class DamagedError(Exception):
    """A bag that opened cannot be read to its end."""


def _cause(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".") or "it ends too soon"


def _parts(path: Path) -> list[Path]:
    """A folder with its metadata, or else the storage files themselves, in order."""
    if not path.exists():
        raise InputError(f"{path}: there is no such bag.")
    if not path.is_dir():
        if path.suffix == ".bag":
            raise InputError(f"{path}: is a ROS 1 bag. Turn it into a rosbag2 with: rosbags-convert --src IN --dst OUT")
        if not path.is_file() or not (path.suffix in _STORAGE or path.name == "metadata.yaml"):
            raise InputError(f"{path}: is not a bag. Give a rosbag2 folder, or its .mcap or .db3 file.")
        return [path if path.suffix in _STORAGE else path.parent]
    if (path / "metadata.yaml").is_file():
        return [path]
    if files := [each for each in path.iterdir() if each.suffix in _STORAGE and each.is_file()]:
        return sorted(files, key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(12), each.name))
    if (path / "bag").is_dir():
        return _parts(path / "bag")
    raise InputError(f"{path}: is not a bag, as it holds no metadata.yaml, .mcap or .db3 file.")


class Bag:
    def __init__(self, path: Path) -> None:
        self.path, self._opened = path, ExitStack()
        self._readers: list[Reader] = []
        self.topics: dict[str, list[str]] = {}
        """The topics that have messages, each with its types."""

    def __enter__(self) -> "Bag":
        with ExitStack() as opened:
            for part in _parts(self.path):
                try:
                    self._readers.append(opened.enter_context(Reader(part)))
                except Exception as error:  # rosbags passes on those of struct, sqlite and the decompressors.
                    if "end magic" in str(error):
                        raise InputError(f"{part}: was cut short, or never closed. Try: mcap recover") from None
                    raise InputError(f"{part}: cannot be read as a bag: {_cause(error)}.") from None
            self._opened = opened.pop_all()
        for connection in (each for reader in self._readers for each in reader.connections if each.msgcount):
            kinds = self.topics.setdefault(connection.topic, [])
            kinds += [connection.msgtype] * (connection.msgtype not in kinds)
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def messages(self, keys: Collection[tuple[str, str]]) -> Iterator[tuple[tuple[str, str], int, bytes]]:
        """Yield the messages on these topics with these types, each with its log time [ns]."""
        try:
            for reader in self._readers:
                if wanted := [each for each in reader.connections if (each.topic, each.msgtype) in keys]:
                    for connection, filed, data in reader.messages(wanted):
                        yield (connection.topic, connection.msgtype), filed, data
        except Exception as error:
            raise DamagedError(_cause(error)) from None
