"""Give an uncompressed MCAP file that was cut short a proper end, in place."""

import struct
from collections import Counter
from pathlib import Path

_MAGIC = b"\x89MCAP0\r\n"
_RECORD = struct.Struct("<BQ")
"""Opcode and length."""
_CHUNK_HEAD = struct.Struct("<QQQIIQ")
"""First and last time, size, checksum, length of the compression's name (none), and size again."""
_MESSAGE_HEAD = struct.Struct("<HIQ")
"""Channel, sequence and time."""
_HEADER, _FOOTER, _MESSAGE, _CHUNK, _MESSAGE_INDEX, _DATA_END = 0x01, 0x02, 0x05, 0x06, 0x07, 0x0F
_ENDING = _RECORD.pack(_DATA_END, 4) + bytes(4) + _RECORD.pack(_FOOTER, 20) + bytes(20) + _MAGIC


def close_mcap(path: Path) -> tuple[Counter[int], int]:
    """Keep every whole message, and add a footer with no index. The file does not grow, since there may be no room.

    Returns the number of messages on each channel, and the last one's time.
    """
    counts: Counter[int] = Counter()
    latest, end, room = 0, len(_MAGIC), path.stat().st_size - len(_ENDING)
    with path.open("r+b") as file:
        while end + _RECORD.size + _CHUNK_HEAD.size <= room or (end == len(_MAGIC) and end + _RECORD.size <= room):
            file.seek(end)
            opcode, length = _RECORD.unpack(file.read(_RECORD.size))
            whole = end + _RECORD.size + length <= room
            if opcode in (_HEADER, _MESSAGE_INDEX) and whole:
                end += _RECORD.size + length
                continue
            if opcode != _CHUNK:
                break
            first = _CHUNK_HEAD.unpack(file.read(_CHUNK_HEAD.size))[0]
            size, latest = _count_records(file.read(min(length - _CHUNK_HEAD.size, room - file.tell())), counts, latest)
            if not whole:
                file.seek(end)
                file.write(
                    _RECORD.pack(_CHUNK, _CHUNK_HEAD.size + size) + _CHUNK_HEAD.pack(first, latest, size, 0, 0, size)
                )
            end += _RECORD.size + _CHUNK_HEAD.size + size
            if not whole:
                break
        if end == len(_MAGIC):
            file.seek(0)
            end = file.write(_MAGIC + _RECORD.pack(_HEADER, 12) + struct.pack("<I4sI", 4, b"ros2", 0))
        file.seek(end)
        file.write(_ENDING)
        file.truncate()
    return counts, latest


def _count_records(data: bytes, counts: Counter[int], latest: int) -> tuple[int, int]:
    """Add a chunk's whole messages to `counts`. Returns the size of its whole records, and the latest time so far."""
    offset = 0
    while offset + _RECORD.size <= len(data):
        opcode, length = _RECORD.unpack_from(data, offset)
        if offset + _RECORD.size + length > len(data):
            break
        if opcode == _MESSAGE:
            channel, _, time = _MESSAGE_HEAD.unpack_from(data, offset + _RECORD.size)
            counts[channel] += 1
            latest = max(latest, time)
        offset += _RECORD.size + length
    return offset, latest
