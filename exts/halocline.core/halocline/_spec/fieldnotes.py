"""Read a file of observations, CSV or GeoJSON, into entries that are yet to be placed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from halocline._spec import cells
from halocline._spec.documents import decode_text, read_bytes
from halocline._spec.features import read_features
from halocline._spec.headings import Column, Headings
from halocline._spec.observations import MAX_OBSERVATIONS, Notes
from halocline._spec.positions import AXES, Fix, read_degrees
from halocline._spec.schema import Distance, Place, Within, parse
from halocline._spec.tables import Row, Table, read_table

MAX_BYTES = 10_000_000
_NUMBERS = ("x", "y", "easting", "northing", "latitude", "longitude", "depth", "z", "distance", "bearing")
_PACKED = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How Excel's and LibreOffice's own files start."""


@dataclass(frozen=True)
class Entry:
    place: Place
    notes: Notes
    fixes: tuple[Fix, ...]
    """One for a point, more for a transect's line, and none for a point that is known by its distance."""
    transect: str = ""
    distance: float | None = None
    """Along the transect's tape [m]."""
    bearing_deg: float | None = None
    """Of the tape, clockwise from true north."""
    depth: float | None = None
    z: float | None = None

    @property
    def is_line(self) -> bool:
        return len(self.fixes) > 1


def read_entries(path: Path) -> list[Entry]:
    data, place = read_bytes(path, MAX_BYTES), Place(str(path), path.parent)
    if data.startswith(_PACKED):
        place.fail("is a workbook or an archive. Save it as CSV or GeoJSON.")
    text = decode_text(data).strip("\x1a\ufeff")
    is_json = path.suffix.lower() in (".geojson", ".json") or text.lstrip().startswith("{")
    table = read_features(text, place) if is_json else read_table(text, place)
    if not table.rows:
        place.fail("holds no observations.")
    if len(table.rows) > MAX_OBSERVATIONS:
        place.fail(f"has {len(table.rows):,} observations; the limit is {MAX_OBSERVATIONS:,}.")
    reader = _Reader(table)
    return [entry for row in table.rows for entry in reader.entries(row)]


class _Reader:
    def __init__(self, table: Table) -> None:
        self._headings = Headings(table.headings, table.place)
        self._roles = roles = self._headings.roles
        # A status may be of anything, so it is the health only where its values say so.
        for column in self._headings.details:
            is_status = "health" not in roles and column.words & {"status", "state", "bleaching"}
            if is_status and cells.are_conditions(row.cells[column.index] for row in table.rows):
                roles["health"] = column
                self._headings.details.remove(column)
                break
        values = {role: [row.cells[column.index] for row in table.rows] for role, column in roles.items()}
        numbers = {roles[role]: values[role] for role in roles if role.split()[-1] in _NUMBERS}
        whole = cells.marks_of(cell for column in numbers.values() for cell in column)
        marks = {column: cells.marks_of(own) for column, own in numbers.items()}
        self._marks = {column: own if own.decimal or own.thousands else whole for column, own in marks.items()}
        self._percentages = "health" in roles and (
            "percent" in roles["health"].words
            or "pct" in roles["health"].words
            or cells.is_percentage(values["health"])
        )

    def entries(self, row: Row) -> list[Entry]:
        """A row that gives a tape's two ends and a distance is both the tape and a point on it."""
        fixes = row.fixes or (*self._fix(row, ""), *self._fix(row, "end "))
        entry = Entry(
            row.place,
            self._notes(row),
            fixes,
            " ".join(self._text(row, "transect").split()) if self._has(row, "transect") else "",
            self._number(row, "distance", Distance),
            self._number(row, "bearing", Annotated[float, Within(0, 360)]),
            self._number(row, "depth", Annotated[float, Within(-2e4, 2e4)]),
            self._number(row, "z", Annotated[float, Within(-2e4, 2e4)]),
        )
        if entry.depth is not None and entry.depth < 0:
            cure = "Depth counts down from the water level; head the column z if it holds heights."
            _at(row, self._roles["depth"]).fail(f"is negative, {entry.depth:g}. {cure}")
        if not fixes and (entry.distance is None or not entry.transect):
            row.place.fail("has no position, nor a transect and a distance along it.")
        if entry.is_line and entry.distance is not None and entry.transect and not row.fixes:
            return [Entry(row.place, Notes(), fixes, entry.transect), replace(entry, fixes=())]
        return [entry]

    def _has(self, row: Row, role: str) -> bool:
        return role in self._roles and not cells.is_blank(row.cells[self._roles[role].index])

    def _text(self, row: Row, role: str) -> str:
        column = self._roles.get(role)
        return cells.read_text(row.cells[column.index], _at(row, column)) if column else ""

    def _number(self, row: Row, role: str, kind: object) -> float | None:
        if not self._has(row, role):
            return None
        column = self._roles[role]
        cell, marks, place = row.cells[column.index], self._marks[column], _at(row, column)
        if role == "bearing":
            return float(parse(kind, cells.read_number(cell, marks, {"": 1.0, "deg": 1.0}, place), place))
        return float(parse(kind, cells.read_length(cell, marks, column.metres, place), place))

    def _fix(self, row: Row, end: str) -> tuple[Fix, ...]:
        for system, *pair in self._headings.pairs(end):
            blank = [column for column in pair if cells.is_blank(row.cells[column.index])]
            if len(blank) == 1:
                _at(row, blank[0]).fail("is empty, so the position is not whole.")
            if not blank:
                east, north = (self._coordinate(row, *each) for each in zip(pair, AXES[system], strict=True))
                return (Fix(system, east, north, row.place, is_sure=system != "local" or "local" in pair[0].words),)
        return ()

    def _coordinate(self, row: Row, column: Column, axis: str) -> float:
        cell, place = row.cells[column.index], _at(row, column)
        if axis in AXES["geographic"]:
            return read_degrees(cell, axis, place)
        if axis in AXES["grid"]:
            return cells.read_number(cell, self._marks[column], dict.fromkeys(("", "m", "ft", "me", "mn"), 1.0), place)
        return cells.read_length(cell, self._marks[column], column.metres, place)

    def _notes(self, row: Row) -> Notes:
        headings, health = self._headings, self._roles.get("health")
        photos = [path for each in headings.photos for path in cells.read_photos(row.cells[each.index], _at(row, each))]
        if len(photos) > cells.MAX_PHOTOS:
            row.place.fail(f"has {len(photos)} photos; the limit is {cells.MAX_PHOTOS}.")
        details = [
            (cells.read_text(each.heading, row.place), cells.read_text(row.cells[each.index], _at(row, each)))
            for each in headings.details
        ]
        return Notes(
            " ".join(self._text(row, "title").split()),
            self._text(row, "text"),
            photos=tuple(dict.fromkeys(photos)),
            details=tuple(detail for detail in details if detail[1]),
            **(cells.read_health(row.cells[health.index], self._percentages, _at(row, health)) if health else {}),
        )


def _at(row: Row, column: Column) -> Place:
    return Place(f"{row.place.source}: {row.place.keys}", row.place.folder, column.heading[:60])
