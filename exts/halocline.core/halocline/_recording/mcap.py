"""Uncompressed MCAP writer. The file has a valid footer as it grows, so it opens after a kill or a full disk.

The layouts are those of the MCAP specification. The index is spooled to disk, so memory does not grow with the file.
"""

import struct
import tempfile
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

_MAGIC = b"\x89MCAP0\r\n"
_HEAD = struct.Struct("<BQ")
"""A record's opcode and length."""
_MESSAGE_HEAD = struct.Struct("<BQHIQQ")
"""The opcode, length, channel, sequence number, log time and publish time."""
_HEADER, _FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _CHUNK_INDEX = range(1, 9)
_STATISTICS, _METADATA, _METADATA_INDEX, _SUMMARY_OFFSET, _DATA_END = range(11, 16)
_PRIVATE = 0x80
"""Readers skip such a record."""
_CHUNK_BYTES, _CHUNK_SPAN = 500_000, 1_000_000_000
"""A chunk goes to disk once it is this large, or spans this long [ns]."""


def _record(opcode: int, *parts: bytes) -> bytes:
    return b"".join((_HEAD.pack(opcode, sum(map(len, parts))), *parts))


def _prefixed(*items: str | bytes) -> bytes:
    encoded = [each.encode() if isinstance(each, str) else each for each in items]
    return b"".join(struct.pack("<I", len(each)) + each for each in encoded)


def _channel_map(numbers: dict[int, int]) -> bytes:
    return _prefixed(b"".join(struct.pack("<HQ", *each) for each in numbers.items()))


def _footer(summary: int = 0, offsets: int = 0) -> bytes:
    return _record(_FOOTER, struct.pack("<QQI", summary, offsets, 0)) + _MAGIC


_DATA_END_RECORD = _record(_DATA_END, bytes(4))
_TRAILER = _DATA_END_RECORD + _footer()
_Entry = tuple[int, int, bytes]
"""The channel and the time (zeros if it is not a message), and the record."""


class McapWriter:
    def __init__(self, path: Path, profile: str, library: str) -> None:
        self.counts: Counter[int] = Counter()
        """The number of messages on disk, by channel."""
        self.first = self.last = 0
        """Their earliest and latest time [ns]."""
        self.chunks = 0
        self._schemas: dict[str, bytes] = {}
        self._channels: list[bytes] = []
        self._pending: list[_Entry] = []
        self._size, self._since = 0, -1
        self._file = path.open("xb", buffering=0)
        self._index = tempfile.TemporaryFile(dir=path.parent)  # noqa: SIM115
        start = _MAGIC + _record(_HEADER, _prefixed(profile, library))
        self._write_at(0, start + _TRAILER)
        self._end = len(start)

    def add_channel(self, topic: str, schema: tuple[str, str, str], encoding: str, tags: dict[str, str]) -> int:
        """Add a channel, and return its id. `schema` is a name, an encoding and a text."""
        if schema[0] not in self._schemas:
            self._schemas[schema[0]] = _record(_SCHEMA, struct.pack("<H", len(self._schemas) + 1), _prefixed(*schema))
            self._pending.append((0, 0, self._schemas[schema[0]]))
        numbers = struct.pack("<HH", len(self._channels) + 1, list(self._schemas).index(schema[0]) + 1)
        self._channels.append(_record(_CHANNEL, numbers, _prefixed(topic, encoding, _prefixed(*chain(*tags.items())))))
        self._pending.append((0, 0, self._channels[-1]))
        return len(self._channels)

    def write(self, channel: int, time: int, data: bytes | memoryview) -> None:
        head = _MESSAGE_HEAD.pack(_MESSAGE, _MESSAGE_HEAD.size - _HEAD.size + len(data), channel, 0, time, time)
        self._pending.append((channel, time, head + data))
        self._size, self._since = self._size + len(data), time if self._since < 0 else self._since
        if self._size > _CHUNK_BYTES or time - self._since >= _CHUNK_SPAN:
            self.flush()

    def flush(self) -> None:
        """Write the buffered records. If they do not all fit, some may be written before the error is raised."""
        entries, self._pending, self._size, self._since = self._pending, [], 0, -1
        try:
            self._write_chunk(entries)
        except OSError:
            while entries := entries[: len(entries) // 2]:
                with suppress(OSError):
                    self._write_chunk(entries, indexed=False)
                    break
            raise

    def _write_chunk(self, entries: list[_Entry], indexed: bool = True) -> None:
        places: dict[int, list[int]] = {}
        size = 0
        for channel, time, record in entries:
            if channel:
                places.setdefault(channel, []).extend((time, size))
            size += len(record)
        if not (times := [time for channel, time, _ in entries if channel]):
            return
        first, last, start, offsets = min(times), max(times), self._end, {}
        parts = [_record(_CHUNK, struct.pack("<QQQIIQ", first, last, size, 0, 0, size), *(each[2] for each in entries))]
        for channel, pairs in places.items():
            offsets[channel] = start + sum(map(len, parts))
            parts.append(_record(_MESSAGE_INDEX, struct.pack(f"<HI{len(pairs)}Q", channel, 8 * len(pairs), *pairs)))
        length = sum(map(len, parts))
        if indexed:
            extent = struct.pack("<QQQQ", first, last, start, len(parts[0]))
            sizes = struct.pack("<QIQQ", length - len(parts[0]), 0, size, size)
            self._index.write(_record(_CHUNK_INDEX, extent, _channel_map(offsets), sizes))
        self._append([parts[0], b"".join(parts[1:])], length, _TRAILER)
        self.first, self.last = min(self.first, first) if self.chunks else first, max(self.last, last)
        self.counts.update({channel: len(pairs) // 2 for channel, pairs in places.items()})
        self.chunks += 1

    def _append(self, parts: Iterable[bytes], length: int, trailer: bytes) -> None:
        """Append records, disguised as one private record until they are complete.

        So the file lacks a valid footer only between the first two writes, which are of a few bytes each.
        """
        start, parts = self._end, iter(parts)
        first = memoryview(next(parts))
        try:
            self._write_at(start + length, trailer)
            self._write_at(start, _HEAD.pack(_PRIVATE, length - _HEAD.size))
            self._write_at(None, first[_HEAD.size :])
            for part in parts:
                self._write_at(None, part)
            self._write_at(start, first[: _HEAD.size])
        except BaseException:
            self._file.truncate(start + len(_TRAILER))
            self._write_at(start, _TRAILER)
            raise
        self._end += length

    def _write_at(self, offset: int | None, data: bytes | memoryview) -> None:
        if offset is not None:
            self._file.seek(offset)
        while data:
            data = data[self._file.write(data) :]

    def finish(self, name: str, tags: dict[str, str]) -> None:
        """Adds the named metadata and the index. Call `flush` first, and only call this if no write has failed."""
        metadata = _record(_METADATA, _prefixed(name, _prefixed(*chain(*tags.items()))))
        totals = (self.counts.total(), len(self._schemas), len(self._channels), 0, 1, self.chunks)
        groups = {
            _SCHEMA: b"".join(self._schemas.values()),
            _CHANNEL: b"".join(self._channels),
            _METADATA_INDEX: _record(_METADATA_INDEX, struct.pack("<QQ", self._end, len(metadata)), _prefixed(name)),
            _STATISTICS: _record(
                _STATISTICS, struct.pack("<QHIIIIQQ", *totals, self.first, self.last), _channel_map(self.counts)
            ),
        }
        summary = at = self._end + len(metadata) + len(_DATA_END_RECORD)
        offsets = b""
        for opcode, size in [*((key, len(each)) for key, each in groups.items()), (_CHUNK_INDEX, self._index.tell())]:
            offsets += _record(_SUMMARY_OFFSET, struct.pack("<BQQ", opcode, at, size)) if size else b""
            at += size
        self._index.seek(0)
        index = iter(partial(self._index.read, _CHUNK_BYTES), b"")
        parts = chain([metadata, _DATA_END_RECORD], groups.values(), index, [offsets])
        self._append(parts, at + len(offsets) - self._end, _footer())
        self._write_at(self._end, _footer(summary, at))

    def close(self) -> None:
        self._file.close()
        with suppress(OSError):
            self._index.close()
