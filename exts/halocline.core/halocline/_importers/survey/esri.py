"""Reader of ESRI ASCII grids."""

import itertools
import math
import re
from collections.abc import Iterable

import numpy as np

from halocline._importers.survey.soundings import Soundings, SurveySource
from halocline._spec.schema import describe
from halocline._tables.numbers import parse_cell

_KEY = re.compile(
    r"\s*(ncols|nrows|[xy]ll(?:corner|cent(?:er|re))|cellsize|d[xy]|nodata(?:_value)?)[\s:=;,]+([^\s;]+?)[\s;,]*",
    re.IGNORECASE,
)


def _parse_header(lines: list[str]) -> dict[str, tuple[int, str]]:
    """For each key, the index of its line and its value."""
    found = ((index, _KEY.fullmatch(line[:200])) for index, line in enumerate(lines[:40]))
    return {key[1].lower().replace("centre", "center"): (index, key[2]) for index, key in found if key}


def is_esri_grid(lines: list[str]) -> bool:
    return bool(_parse_header(lines).keys() & {"ncols", "nrows"})


def read_esri_grid(source: SurveySource, head: list[str], rest: Iterable[tuple[int, list[str]]]) -> Soundings:
    header = _parse_header(head)

    def number(*keys: str, positive: bool = False) -> float:
        if (key := next((key for key in keys if key in header), None)) is None:
            source.fail(f"is an ESRI ASCII grid with no {keys[0]} in its header.")
        value = parsed.value if (parsed := parse_cell(header[key][1])) else None
        if value is None or (not key.startswith("nodata") and not (0 if positive else -1e9) < value < 1e18):
            needed = "a positive number" if positive else "a number"
            source.fail(f"line {header[key][0] + 1}: {key} must be {needed}, not {describe(header[key][1])}.")
        return value

    columns, rows = (math.ceil(number(key, positive=True)) for key in ("ncols", "nrows"))
    source.check_count(columns * rows, "cells", "Save it as a GeoTIFF, and take a part of that with --crop.")
    pitch = number("cellsize", "dx", positive=True), number("cellsize", "dy", positive=True)
    west = number("xllcorner", "xllcenter") + pitch[0] / 2 * ("xllcorner" in header)
    south = number("yllcorner", "yllcenter") + pitch[1] / 2 * ("yllcorner" in header)
    first, parts, count = max(index for index, _ in header.values()) + 1, [np.zeros(0)], 0
    for line, lines in itertools.chain([(first + 1, head[first:])], rest):
        parts.append(_parse_values(source, line, lines))
        if (count := count + len(parts[-1])) > columns * rows:
            break
    if count != columns * rows:
        has = "more" if count > columns * rows else f"{count:,}"
        source.fail(f"should have {columns:,} x {rows:,} values, as its header says, but has {has}.")
    z = np.concatenate(parts)
    if header.keys() & {"nodata_value", "nodata"}:
        z[np.isclose(z, number("nodata_value", "nodata"), rtol=1e-7, atol=0)] = np.nan
    x, y = np.meshgrid(west + pitch[0] * np.arange(columns), south + pitch[1] * np.arange(rows)[::-1])
    return Soundings(x.ravel(), y.ravel(), z, pitch=pitch, areas="xllcorner" in header)


def _parse_values(source: SurveySource, first: int, lines: list[str]) -> np.ndarray:
    def words(text: str) -> list[str]:
        return text.replace(";", " ").replace(",", ".").replace("\N{MINUS SIGN}", "-").split()

    try:
        return np.array(words(" ".join(lines)), dtype=float)
    except ValueError:
        for line, text in enumerate(lines, start=first):
            for word in words(text):
                try:
                    float(word)
                except ValueError:
                    source.fail(f"line {line:,}: {describe(''.join(filter(str.isprintable, word)))} is not a number.")
        raise
