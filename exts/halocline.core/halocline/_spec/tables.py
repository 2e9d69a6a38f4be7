"""Tables of observations as spreadsheets save them."""

import csv
import io
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from halocline._spec.headings import METRES, names_a_position
from halocline._spec.positions import Fix
from halocline._spec.schema import Place

MAX_COLUMNS = 200
_MOST_TITLE_ROWS = 100
_SEPARATORS = ",;\t|: "
_UNITS = {*METRES, "", "-", "%", "°", "deg", "degrees"}
"""What a second row of headings may hold."""


@dataclass(frozen=True)
class Row:
    place: Place
    cells: list[str]
    fixes: tuple[Fix, ...] = ()
    """Of a GeoJSON feature: its point, or the corners of its line."""


@dataclass(frozen=True)
class Table:
    place: Place
    """Of the headings."""
    headings: list[str]
    rows: list[Row]


def read_table(text: str, place: Place) -> Table:
    lines = io.StringIO(text, newline=None).readlines()
    start, separator = _find_headings(lines, place)
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    head, *body = _rows(lines, start, separator, place)
    if len(headings := _trimmed(head.cells)) > MAX_COLUMNS:
        head.place.fail(f"has {len(headings)} columns; the limit is {MAX_COLUMNS}.")
    rows: list[Row] = []
    for row in body:
        cells = _trimmed(row.cells)
        if not cells or cells == headings or (cells[0].startswith("#") and len(cells) == 1):
            continue
        if len(cells) > len(headings):
            cure = "Put quotes round text and decimals that hold the separator."
            row.place.fail(f"has {len(cells)} values, but there are {len(headings)} headings. {cure}")
        cells += [""] * (len(headings) - len(cells))
        if not rows and all(cell.lower().strip("()[]") in _UNITS for cell in cells):
            headings = [f"{heading} {unit}" for heading, unit in zip(headings, cells, strict=True)]
        else:
            rows.append(Row(row.place, cells))
    return Table(head.place, headings, rows)


def _find_headings(lines: list[str], place: Place) -> tuple[int, str]:
    """The line that they start on, from 0, and the separator."""
    # A title's words may be "latitude" and "longitude" too, so spaces separate only where nothing else does.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1]):
        for start, separator in itertools.product(range(min(len(lines), _MOST_TITLE_ROWS)), separators):
            try:
                cells = next(csv.reader(lines[start : start + 20], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            if names_a_position(cells[: MAX_COLUMNS + 1]):
                return start, separator
    place.fail(
        "has no headings that name a position. It needs latitude and longitude, easting and northing, x and y, "
        "or transect and distance."
    )


def _rows(lines: list[str], start: int, separator: str, place: Place) -> Iterator[Row]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    while (first := start + reader.line_num) < len(lines):
        where = replace(place, keys=f"line {first + 1}")
        try:
            cells = next(reader)
            # A quote that is left open would swallow the rows after it.
            if len(taken := lines[first : start + reader.line_num]) > 1 or "\n" in "".join(cells[-1:]):
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            where.fail("has a quote that is not closed, or a value that is far too long.")
        yield Row(where, [cell.strip() for cell in cells])


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
