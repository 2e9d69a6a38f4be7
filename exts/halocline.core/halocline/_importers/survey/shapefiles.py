"""Reader of point shapefiles, whose heights are in their geometry or in a field."""

import warnings
from array import array
from contextlib import ExitStack
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from halocline._frames import Array
from halocline._importers.survey.columns import (
    describe_columns,
    find_column,
    format_columns,
    height_columns,
    role_of,
    sense_of,
)
from halocline._importers.survey.crs import MAX_HEIGHT
from halocline._importers.survey.soundings import ColumnNames, Soundings, SurveySource
from halocline._importers.survey.text import column_values
from halocline._resources import import_optional
from halocline._spec.schema import describe
from halocline._tables.headings import parse_unit
from halocline._tables.numbers import Number, NumberColumn, parse_cell

_GEOMETRY = "geometry"
"""What --layer and the report call the points' own coordinates."""
_SAMPLE = 2000
"""Records whose fields are compared with their points' heights."""


def _read_points(source: SurveySource, reader: Any) -> tuple[Array, Any]:
    """x, y and z of every point, shape (3, points), and the record that each belongs to."""
    values, owners = array("d"), array("q")
    for index, shape in enumerate(reader.iterShapes()):
        heights = getattr(shape, "z", None) or [np.nan] * len(shape.points)
        for point, z in zip(shape.points, heights, strict=True):
            values.extend((point[0], point[1], z))
            owners.append(index)
        source.check_count(len(owners), "points or more", "Split it, or thin it.")
    return np.array(values).reshape(-1, 3).T, np.array(owners, dtype=int)


def _read_field(source: SurveySource, reader: Any, name: str, limit: int | None = None) -> Array:
    """A field's value in each record, and NaN in a deleted one."""
    column = NumberColumn(MAX_HEIGHT)
    for index in range(min(len(reader), limit or len(reader))):
        value = (reader.record(index, fields=[name]) or [None])[0]
        number = Number(value) if isinstance(value, int | float) else parse_cell(str(value or ""))
        if number is None:
            source.fail(f"record {index + 1:,}, field {name}: {describe(value)} is not a number.")
        column.append(number, index + 1, str(value))
    return column_values(source, column)


def _is_correlated(z: Array, depths: Array) -> bool:
    """Whether both could measure one bed, in any unit, sign and datum, by Spearman's rank correlation."""
    known = np.isfinite(z) & np.isfinite(depths)
    z, depths = z[known], depths[known]
    if len(z) < 3 or not np.ptp(depths):
        return True
    return bool(abs(spearmanr(z, depths).statistic) > 0.8)


def _read(source: SurveySource, reader: Any, fields: list[Any]) -> Soundings:
    names, options = [field[0] for field in fields], source.options
    (x, y, z), owners = _read_points(source, reader)
    raw = Soundings(x, y, z, used=ColumnNames(_GEOMETRY, _GEOMETRY, _GEOMETRY))
    if fields and len(owners) and owners[-1] >= len(reader):
        source.fail(f"has more shapes than its .dbf has records, which is {len(reader):,}.")
    if options.columns is not None:
        chosen = [find_column(source, wanted, names, "--columns") for wanted in options.columns]
        raw.x, raw.y, raw.z = (_read_field(source, reader, names[index])[owners] for index in chosen)
        describe_columns(source, raw, names, chosen)
        return raw
    numeric = [i for i, field in enumerate(fields) if field[1] in ("N", "F") or role_of(names[i])[1]]
    candidates = height_columns(names, numeric)
    if options.layer is not None and (options.layer != _GEOMETRY or _GEOMETRY in names):
        candidates = [find_column(source, options.layer, names, "--layer")]
    elif np.nan_to_num(z).any():
        # A field that repeats the geometry's heights may say what they are.
        first, correlated = owners < _SAMPLE, {}
        for name in (names[index] for index in candidates if fields[index][1] in ("N", "F")):
            values = _read_field(source, reader, name, _SAMPLE)[owners[first]]
            if (known := np.isfinite(values)).any() and np.allclose(values[known], z[first][known], atol=0.01):
                raw.sense_hint, raw.z_unit = raw.sense_hint or sense_of(name), raw.z_unit or parse_unit(name)
            elif sense_of(name) == "depth":
                correlated[name] = _is_correlated(z[first], values)
        if correlated and not any(correlated.values()) and raw.sense_hint != "depth" and options.layer is None:
            name = next(iter(correlated))
            source.fail(
                f"has heights in its points that do not follow its field {name}, so they may be a GPS antenna's. "
                f"Say which is the bed with --layer {name} or --layer {_GEOMETRY}."
            )
        return raw
    elif options.layer is not None:
        candidates = []
    if len(candidates) != 1:
        has = f"Its fields are {format_columns(names, range(len(names)))}" if names else "It has no .dbf beside it"
        source.fail(f"has no heights in its points. {has}. Say which field holds them with --layer.")
    name = names[candidates[0]]
    raw.z, raw.sense_hint, raw.z_unit = _read_field(source, reader, name)[owners], sense_of(name), parse_unit(name)
    raw.used = raw.used._replace(height=name)
    return raw


def read_shapefile(source: SurveySource) -> Soundings:
    shapefile = import_optional("shapefile", "survey")
    with source.parse_errors("a shapefile"), warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        paths = {"shp": source.path, "shx": source.sidecar(".shx"), "dbf": source.sidecar(".dbf")}
        files = {key: stack.enter_context(path.open("rb")) for key, path in paths.items() if path}
        if (length := 2 * int.from_bytes(files["shp"].read(28)[24:])) > source.path.stat().st_size:
            source.fail(f"is cut short: its header says that it has {length:,} bytes.")
        files["shp"].seek(0)
        reader = shapefile.Reader(**files, encodingErrors="replace")
        if "POINT" not in reader.shapeTypeName:
            source.fail(f"holds shapes of the type {reader.shapeTypeName}, but soundings must be points.")
        return _read(source, reader, list(reader.fields[1:]) if "dbf" in files else [])
