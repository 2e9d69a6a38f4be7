"""Reader of LAS and LAZ point clouds."""

import struct
from typing import Any

import numpy as np

from halocline._importers.survey.crs import is_geographic
from halocline._importers.survey.soundings import (
    MAX_POINTS,
    Soundings,
    SurveySource,
    check_overlap,
    in_crop_x,
    in_crop_y,
)
from halocline._resources import import_optional

_NOT_BED = (7, 9, 18, 41, 42, 45)
"""The classes of noise, the water's surface and the water column."""
_BED = (2, 40)
_VERTICAL_CRS, _VERTICAL_UNITS = 4096, 4099
_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft", 9014: "fathom"}
_CHUNK = 1_000_000
_MAX_POINTS_TO_CROP = 40 * MAX_POINTS


def _check_header(source: SurveySource) -> None:
    """Bound the record counts, which laspy trusts however short the file is."""
    with source.path.open("rb") as file:
        head = file.read(247).ljust(247, b"\0")
    records = struct.unpack_from("<I", head, 100)[0] + (struct.unpack_from("<I", head, 243)[0] if head[25] >= 4 else 0)
    if records > 10_000:
        source.fail(f"is damaged: its header claims {records:,} variable-length records.")


def _read_reference(source: SurveySource, header: Any, raw: Soundings) -> None:
    pyproj = import_optional("pyproj", "survey")
    keys = {key.id: key.value_offset for each in header.vlrs for key in getattr(each, "geo_keys", ())}
    raw.z_unit = _UNITS.get(keys.get(_VERTICAL_UNITS, 0))
    try:
        raw.crs = header.parse_crs()
        if raw.crs is not None and not raw.crs.is_compound and 1024 <= keys.get(_VERTICAL_CRS, 0) < 32767:
            vertical = pyproj.CRS.from_epsg(keys[_VERTICAL_CRS])
            raw.crs = pyproj.crs.CompoundCRS(f"{raw.crs.name} + {vertical.name}", [raw.crs, vertical])
    except pyproj.exceptions.CRSError:
        source.notes.append("has a record of its CRS that cannot be read in full.")
    if raw.crs is None or all(axis.direction != "down" for axis in raw.crs.axis_info):
        raw.sense = "elevation"


def read_las(source: SurveySource) -> Soundings:
    laspy, wanted, parts = import_optional("laspy", "survey"), source.options.classes, [np.zeros((3, 0))]
    import_optional("lazrs", "survey")
    _check_header(source)
    with source.parse_errors("LAS or LAZ"), laspy.open(source.path, laz_backend=laspy.LazBackend.Lazrs) as reader:
        header, none = reader.header, np.zeros(0)
        raw = Soundings(none, none, none, one_unit=True)
        _read_reference(source, header, raw)
        if source.options.crop is None or header.point_count > _MAX_POINTS_TO_CROP:
            source.check_count(header.point_count, "points")
        degrees, classes, count = is_geographic(source, raw.crs), np.zeros(256, dtype=np.int64), 0
        for points in reader.chunk_iterator(min(_CHUNK, (64 << 20) // header.point_format.size)):
            values, kind = np.array([points.x, points.y, points.z]), np.asarray(points.classification)
            classes += np.bincount(kind, minlength=256)
            source.progress(f"Read {classes.sum():,} of {header.point_count:,} points")
            mask = (np.isin(kind, wanted) if wanted else ~np.isin(kind, _NOT_BED)) & (np.asarray(points.withheld) == 0)
            parts.append(values[:, mask & in_crop_x(source, values[0], degrees) & in_crop_y(source, values[1])])
            source.check_count(count := count + parts[-1].shape[1], "points or more inside --crop", "Take less.")
    if classes.sum() != header.point_count:
        source.fail(f"is cut short: it has {classes.sum():,} of its {header.point_count:,} points.")
    present = np.flatnonzero(classes)
    if wanted and not classes[list(wanted)].any():
        source.fail(f"has no points of those --classes. It has {', '.join(map(str, present))}.")
    if source.options.crop is not None:
        check_overlap(source, count > 0, *np.array([header.mins, header.maxs]).T[:2])
    if not wanted and (bed := [str(each) for each in present if each in _BED]) and set(present) - {*_BED, *_NOT_BED}:
        source.notes.append(
            f"{classes[list(_BED)].sum():,} points are classed as ground or bed. For those alone, add "
            f"--classes {','.join(bed)}."
        )
    raw.x, raw.y, raw.z = np.concatenate(parts, axis=1)
    raw.left_out = int(header.point_count) - count
    return raw
