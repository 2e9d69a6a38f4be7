"""Reader of LAS and LAZ point clouds."""

import struct
from typing import Any

import numpy as np

from halocline._importers.survey.cropping import check_overlap, within_east, within_north
from halocline._importers.survey.crs import in_degrees
from halocline._importers.survey.soundings import MAX_POINTS, Soundings, Source
from halocline._resources import optional

_NOT_BED = (7, 9, 18, 41, 42, 45)
"""The classes of noise, the water's surface and the water column."""
_BED = (2, 40)
_VERTICAL_CRS, _VERTICAL_UNITS = 4096, 4099
_UNITS = {9001: "m", 9002: "ft", 9003: "us-ft", 9014: "fathom"}
_CHUNK = 1_000_000
_MOST_TO_CROP = 40 * MAX_POINTS


def _check_header(source: Source) -> None:
    """Bound the record counts, which laspy trusts however short the file is."""
    with source.path.open("rb") as file:
        head = file.read(247).ljust(247, b"\0")
    records = struct.unpack_from("<I", head, 100)[0] + (struct.unpack_from("<I", head, 243)[0] if head[25] >= 4 else 0)
    if records > 10_000:
        source.fail(f"is damaged: its header claims {records:,} variable-length records.")


def _reference(source: Source, header: Any, found: Soundings) -> None:
    pyproj = optional("pyproj", "survey")
    keys = {key.id: key.value_offset for each in header.vlrs for key in getattr(each, "geo_keys", ())}
    found.z_unit = _UNITS.get(keys.get(_VERTICAL_UNITS, 0))
    try:
        found.crs = header.parse_crs()
        if found.crs is not None and not found.crs.is_compound and 1024 <= keys.get(_VERTICAL_CRS, 0) < 32767:
            vertical = pyproj.CRS.from_epsg(keys[_VERTICAL_CRS])
            found.crs = pyproj.crs.CompoundCRS(f"{found.crs.name} + {vertical.name}", [found.crs, vertical])
    except pyproj.exceptions.CRSError:
        source.notes.append("has a record of its CRS that cannot be read in full.")
    if found.crs is None or all(axis.direction != "down" for axis in found.crs.axis_info):
        found.sense = "elevation"


def read_cloud(source: Source) -> Soundings:
    laspy, wanted, parts = optional("laspy", "survey"), source.options.classes, [np.zeros((3, 0))]
    optional("lazrs", "survey")
    _check_header(source)
    with source.reading("LAS or LAZ"), laspy.open(source.path, laz_backend=laspy.LazBackend.Lazrs) as reader:
        header, none = reader.header, np.zeros(0)
        found = Soundings(none, none, none, one_unit=True)
        _reference(source, header, found)
        if source.options.crop is None or header.point_count > _MOST_TO_CROP:
            source.check_count(header.point_count, "points")
        degrees, classes, count = in_degrees(source, found.crs), np.zeros(256, dtype=np.int64), 0
        for points in reader.chunk_iterator(min(_CHUNK, (64 << 20) // header.point_format.size)):
            values, kind = np.array([points.x, points.y, points.z]), np.asarray(points.classification)
            classes += np.bincount(kind, minlength=256)
            source.progress(f"Read {classes.sum():,} of {header.point_count:,} points")
            kept = (np.isin(kind, wanted) if wanted else ~np.isin(kind, _NOT_BED)) & (np.asarray(points.withheld) == 0)
            parts.append(values[:, kept & within_east(source, values[0], degrees) & within_north(source, values[1])])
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
    found.x, found.y, found.z = np.concatenate(parts, axis=1)
    found.left_out = int(header.point_count) - count
    return found
