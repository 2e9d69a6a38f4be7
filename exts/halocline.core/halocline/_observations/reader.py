"""Read a CSV or GeoJSON file of observations into entries that are not yet georeferenced."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from halocline._errors import InputError
from halocline._observations import table as cells
from halocline._observations.coordinates import AXES, Fix, read_degrees
from halocline._observations.table import MAX_COLUMNS, Column, Headings, Row, Table, read_table
from halocline._spec.files import MAX_DEPTH, read_bytes
from halocline._spec.observations import MAX_OBSERVATIONS, Notes
from halocline._spec.schema import ConfigPath, Distance, Within, as_mapping, describe, is_list, parse, parse_choice
from halocline._tables.numbers import is_blank
from halocline._text import decode_text

_SHAPES = ("Point", "MultiPoint", "LineString", "MultiLineString")
_DEGREES = re.compile(r"CRS:?84$|EPSG.*\b4326$", re.IGNORECASE)


def read_geojson(text: str, place: ConfigPath) -> Table:
    document = as_mapping(_parse_json(text, place), place)
    crs = _read_crs(document.get("crs"), place / "crs")
    kind = parse_choice(document.get("type"), ("FeatureCollection", "Feature", *_SHAPES), place / "type")
    features = [(document if kind == "Feature" else {"geometry": document}, place / "feature")]
    if kind == "FeatureCollection":
        listed = _entries(document.get("features"), place / "features")
        features = [(as_mapping(feature, where), where) for feature, where in listed]

    properties = [_read_properties(feature, where) for feature, where in features]
    spellings = {name.lower(): name for each in reversed(properties) for name in each}
    headings = list(dict.fromkeys(spellings[name.lower()] for each in properties for name in each))
    if len(headings) > MAX_COLUMNS:
        place.fail(f"has {len(headings)} different properties; the limit is {MAX_COLUMNS}.")
    rows = []
    for (feature, where), values in zip(features, properties, strict=True):
        named = {spellings[name.lower()]: value for name, value in values.items()}
        cells = [_as_text(named.get(heading)) for heading in headings]
        rows += [Row(where, cells, fixes) for fixes in _read_geometry(feature.get("geometry"), crs, where)]
        if len(rows) > MAX_OBSERVATIONS:
            place.fail(f"has more than {MAX_OBSERVATIONS:,} points and lines.")
    return Table(place, headings, rows)


def _parse_json(text: str, place: ConfigPath) -> Any:
    def reject_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(keys := dict(pairs)) < len(pairs):
            names = [name for name, _ in pairs]
            place.fail(
                f"gives {describe(next(n for n, m in zip(names, [*keys, None], strict=False) if n != m))} twice."
            )
        return keys

    try:
        # Whole numbers stay text, however many digits they have.
        document = json.loads(text, object_pairs_hook=reject_duplicates, parse_int=str, strict=False)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{place.source}: line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}."
        ) from None
    except RecursionError:
        place.fail(f"is nested more than {MAX_DEPTH} deep.")
    level = [document]
    for _ in range(MAX_DEPTH):
        inner = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        level = [item for items in inner for item in items]
    if level:
        place.fail(f"is nested more than {MAX_DEPTH} deep.")
    return document


def _entries(value: Any, place: ConfigPath) -> list[tuple[Any, ConfigPath]]:
    if not is_list(value):
        place.fail(f"must be a list, not {describe(value)}.")
    Within(0, MAX_OBSERVATIONS).check(tuple(value), place)
    return [(entry, place / index) for index, entry in enumerate(value)]


def _read_crs(value: Any, place: ConfigPath) -> str | None:
    """The CRS name that GIS programs write where coordinates are not longitude and latitude."""
    if value is None:
        return None
    name = parse(str, as_mapping(as_mapping(value, place).get("properties"), place / "properties").get("name"), place)
    return None if _DEGREES.search(name) else name


def _read_properties(feature: dict[str, Any], place: ConfigPath) -> dict[str, Any]:
    as_mapping(properties := feature.get("properties") or {}, place / "properties")
    return dict(properties)


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_as_text(item)}" for key, item in value.items())
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)


def _read_geometry(value: Any, crs: str | None, feature: ConfigPath) -> Iterator[tuple[Fix, ...]]:
    if value is None:
        yield ()
        return
    geometry = as_mapping(value, place := feature / "geometry")
    kind = parse_choice(geometry.get("type"), _SHAPES, place / "type")
    whole = geometry.get("coordinates"), place / "coordinates"
    parts = _entries(*whole) if kind.startswith("Multi") else [whole]
    if kind == "MultiLineString" and len(parts) != 1:
        place.fail(f"has {len(parts)} lines, but a transect is one. Make a feature of each.")
    for part, where in parts:
        if kind.endswith("Point"):
            yield (_read_fix(part, crs, where, feature),)
        elif len(corners := _entries(part, where)) < 2:
            where.fail("must have at least two points.")
        else:
            yield tuple(_read_fix(corner, crs, at, at) for corner, at in corners)


def _read_fix(value: Any, crs: str | None, place: ConfigPath, owner: ConfigPath) -> Fix:
    if not is_list(value) or not 2 <= len(value) <= 4:
        place.fail(f"must be a longitude and a latitude, not {describe(value)}.")
    if crs:
        return Fix("grid", parse(float, value[0], place / 0), parse(float, value[1], place / 1), owner, crs)
    east, north = _as_text(value[0]), _as_text(value[1])
    return Fix(
        "geographic", read_degrees(east, "longitude", place / 0), read_degrees(north, "latitude", place / 1), owner
    )


MAX_BYTES = 10_000_000
_NUMBERS = ("x", "y", "easting", "northing", "latitude", "longitude", "depth", "z", "distance", "bearing")
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""The magic numbers of Excel's and LibreOffice's own files."""


@dataclass(frozen=True)
class Observation:
    place: ConfigPath
    notes: Notes
    fixes: tuple[Fix, ...]
    """One for a point, more for a transect's line, and none for a point that is known by its distance."""
    transect: str = ""
    distance: float | None = None
    """Distance along the transect's tape [m]."""
    bearing_deg: float | None = None
    """The tape's bearing, clockwise from true north."""
    depth: float | None = None
    z: float | None = None

    @property
    def is_line(self) -> bool:
        return len(self.fixes) > 1


def read_observations(path: Path) -> list[Observation]:
    data, place = read_bytes(path, MAX_BYTES), ConfigPath(str(path), path.parent)
    if data.startswith(_WORKBOOK_MAGIC):
        place.fail("is a workbook or an archive. Save it as CSV or GeoJSON.")
    text = decode_text(data, path).strip("\x1a\ufeff")
    is_json = path.suffix.lower() in (".geojson", ".json") or text.lstrip().startswith("{")
    table = read_geojson(text, place) if is_json else read_table(text, place)
    if not table.rows:
        place.fail("holds no observations.")
    if len(table.rows) > MAX_OBSERVATIONS:
        place.fail(f"has {len(table.rows):,} observations; the limit is {MAX_OBSERVATIONS:,}.")
    reader = _RowParser(table)
    return [entry for row in table.rows for entry in reader.entries(row)]


class _RowParser:
    def __init__(self, table: Table) -> None:
        self._headings = Headings(table.headings, table.place)
        self._roles = roles = self._headings.roles
        # A status may be of anything, so it is the health only where its values say so.
        for column in self._headings.details:
            is_status = "health" not in roles and column.words & {"status", "state", "bleaching"}
            if is_status and cells.are_health_words(row.cells[column.index] for row in table.rows):
                roles["health"] = column
                self._headings.details.remove(column)
                break
        values = {role: [row.cells[column.index] for row in table.rows] for role, column in roles.items()}
        self._numbers = cells.NumberCells({roles[role]: values[role] for role in roles if role.split()[-1] in _NUMBERS})
        self._percentages = "health" in roles and (
            "percent" in roles["health"].words
            or "pct" in roles["health"].words
            or cells.is_percentage(values["health"])
        )

    def entries(self, row: Row) -> list[Observation]:
        """A row's observations. One with a tape's two ends and a distance is both the tape and a point on it."""
        fixes = row.fixes or (*self._fix(row, ""), *self._fix(row, "end "))
        entry = Observation(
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
            _cell(row, self._roles["depth"]).fail(f"is negative, {entry.depth:g}. {cure}")
        if not fixes and (entry.distance is None or not entry.transect):
            row.place.fail("has no position, nor a transect and a distance along it.")
        if entry.is_line and entry.distance is not None and entry.transect and not row.fixes:
            return [Observation(row.place, Notes(), fixes, entry.transect), replace(entry, fixes=())]
        return [entry]

    def _has(self, row: Row, role: str) -> bool:
        return role in self._roles and not is_blank(row.cells[self._roles[role].index])

    def _text(self, row: Row, role: str) -> str:
        column = self._roles.get(role)
        return cells.read_text(row.cells[column.index], _cell(row, column)) if column else ""

    def _number(self, row: Row, role: str, kind: object) -> float | None:
        if not self._has(row, role):
            return None
        column, units = self._roles[role], {"": 1.0, "deg": 1.0} if role == "bearing" else None
        place = _cell(row, column)
        return float(parse(kind, self._numbers.read(row.cells[column.index], column, place, units), place))

    def _fix(self, row: Row, end: str) -> tuple[Fix, ...]:
        for system, *pair in self._headings.pairs(end):
            blank = [column for column in pair if is_blank(row.cells[column.index])]
            if len(blank) == 1:
                _cell(row, blank[0]).fail("is empty, so the position is not whole.")
            if not blank:
                east, north = (self._coordinate(row, *each) for each in zip(pair, AXES[system], strict=True))
                return (Fix(system, east, north, row.place, is_explicit=system != "local" or "local" in pair[0].words),)
        return ()

    def _coordinate(self, row: Row, column: Column, axis: str) -> float:
        cell, place = row.cells[column.index], _cell(row, column)
        if axis in AXES["geographic"]:
            return read_degrees(cell, axis, place)
        units = dict.fromkeys(("", "m", "ft", "me", "mn"), 1.0) if axis in AXES["grid"] else None
        return self._numbers.read(cell, column, place, units)

    def _notes(self, row: Row) -> Notes:
        headings, health = self._headings, self._roles.get("health")
        photos = [
            path for each in headings.photos for path in cells.read_photos(row.cells[each.index], _cell(row, each))
        ]
        if len(photos) > cells.MAX_PHOTOS:
            row.place.fail(f"has {len(photos)} photos; the limit is {cells.MAX_PHOTOS}.")
        details = [
            (cells.read_text(each.heading, row.place), cells.read_text(row.cells[each.index], _cell(row, each)))
            for each in headings.details
        ]
        return Notes(
            " ".join(self._text(row, "title").split()),
            self._text(row, "text"),
            photos=tuple(dict.fromkeys(photos)),
            details=tuple(detail for detail in details if detail[1]),
            **(cells.read_health(row.cells[health.index], self._percentages, _cell(row, health)) if health else {}),
        )


def _cell(row: Row, column: Column) -> ConfigPath:
    return ConfigPath(f"{row.place.source}: {row.place.keys}", row.place.folder, column.heading[:60])
