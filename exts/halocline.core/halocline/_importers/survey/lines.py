"""Streaming of a text file of any length, in batches of lines."""

import re
from collections.abc import Iterator

from halocline._importers.survey.soundings import Source
from halocline._spec.files import decode_text

_BATCH = 1 << 20
_LONGEST = 1 << 24
_ENCODINGS = ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be")


def batches(source: Source) -> Iterator[tuple[int, list[str]]]:
    """The number of each batch's first line, and its lines without their ends."""
    with source.path.open("rb") as file:
        head = file.read(1 << 16)
    head = head if 0 in head else head[: head.rfind(b"\n") + 1] or head
    text = decode_text(head)
    if len(re.findall("[\0-\b\x0e-\x19]", text.rstrip("\0"))) > len(text) / 50:
        source.fail("is neither text nor a shapefile, LAS, LAZ, GeoTIFF, NetCDF or BAG file.")
    encoding = next(each for each in _ENCODINGS if head.decode(each, errors="replace") == text)
    number = 1
    with source.path.open(encoding=encoding, errors="replace") as lines:
        while text := lines.read(_BATCH):
            if len(rest := lines.readline(_LONGEST)) == _LONGEST:
                source.fail(f"line {number + text.count(chr(10)):,} is longer than {_LONGEST:,} characters.")
            batch = (text + rest).rstrip("\x1a\0").removesuffix("\n").split("\n")
            yield number, batch
            number += len(batch)
