"""Georeferencing: from a survey file to soundings in the world frame, with the outliers marked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halocline._importers.survey.cleaning import find_invalid_positions, find_nodata_heights, find_strays, reject_spikes
from halocline._importers.survey.crs import (
    MAX_HEIGHT,
    SurveyFrame,
    meters_per_z_unit,
    resolve_crs,
    resolve_z_sense,
    unwrap_longitudes,
)
from halocline._importers.survey.formats import read_soundings
from halocline._importers.survey.point_set import SoundingCloud, morton_order
from halocline._importers.survey.soundings import (
    ColumnNames,
    Mask,
    Soundings,
    SurveySource,
    check_overlap,
    in_crop_x,
    in_crop_y,
)

MAX_WIDTH, MIN_WIDTH = 2_000_000.0, 0.05
_EARTH_RADIUS = 6.371e6


@dataclass(frozen=True)
class GeoreferencedSurvey:
    cloud: SoundingCloud
    frame: SurveyFrame
    extent: tuple[float, ...]
    """West, south, east and north, in the file's coordinates."""
    size: tuple[float, float]
    """The extent's lengths on the ground [m]."""
    num_read: int
    no_data: int
    left_out: int
    columns: ColumnNames


def _drop(source: SurveySource, raw: Soundings, unwanted: Mask) -> int:
    if (left := len(unwanted) - int(unwanted.sum())) < 3:
        source.fail(f"needs at least 3 soundings with a position and a height, but has {left}.")
    raw.select(~unwanted)
    return len(unwanted) - left


def _extent(raw: Soundings) -> tuple[float, ...]:
    east, north = np.divide(raw.pitch, 2) if raw.pitch and raw.areas else (0.0, 0.0)
    return tuple(map(float, (raw.x.min() - east, raw.y.min() - north, raw.x.max() + east, raw.y.max() + north)))


def _frame(
    source: SurveySource, crs: Any, scale: float, extent: tuple[float, ...]
) -> tuple[SurveyFrame, tuple[float, float]]:
    west, south, east, north = extent
    shown = ",".join(f"{side:.10g}" for side in extent)
    with source.parse_errors("a survey on the Earth"):
        frame = SurveyFrame(crs, scale, ((west + east) / 2, (south + north) / 2))
    size = frame.ground_lengths(east - west, north - south)
    if not np.isfinite(size).all():
        source.fail(f"covers {shown}, which is not all in its CRS. Check --crs, or --crop it.")
    if max(size) > MAX_WIDTH:
        source.fail(
            f"is {max(size) / 1000:,.0f} km across, and the limit of a flat world is {MAX_WIDTH / 1000:,.0f} km. "
            f"Check its CRS, or take a part of {shown} with --crop WEST,SOUTH,EAST,NORTH."
        )
    if max(size) < MIN_WIDTH:
        source.fail(f"is only {max(size):.2g} m across. Check its --crs and its --columns.")
    if crs is not None and (stretch := (np.hypot(*size) / 2 / _EARTH_RADIUS) ** 2) > 1e-4:
        source.notes.append(
            f"is {max(size) / 1000:,.0f} km across, so a flat world stretches its corners by {stretch:.2%}. "
            "--crop takes a part of it."
        )
    return frame, size


def georeference(source: SurveySource) -> GeoreferencedSurvey:
    raw, screened = read_soundings(source), not source.options.keep_outliers
    no_data = _drop(source, raw, find_invalid_positions(raw))
    crs, scale = resolve_crs(source, raw)
    degrees, meters = crs is not None and crs.is_geographic, meters_per_z_unit(source, raw, crs, scale)
    if degrees:
        no_data += _drop(source, raw, (np.abs(raw.x) > 361) | (np.abs(raw.y) > 90))
        raw.x = unwrap_longitudes(raw.x)
    no_data += _drop(source, raw, find_nodata_heights(source, raw))
    raw.z = raw.z * (meters if resolve_z_sense(source, raw, crs) == "elevation" else -meters) + 0.0
    if source.options.crop is not None:
        inside = in_crop_x(source, raw.x, degrees) & in_crop_y(source, raw.y)
        check_overlap(source, bool(inside.any()), raw.x, raw.y)
        raw.left_out += _drop(source, raw, ~inside)
        raw.x = unwrap_longitudes(raw.x) if degrees else raw.x
    read = len(raw.z)
    if (implausible := np.abs(raw.z) > MAX_HEIGHT).mean() > 0.2:
        source.fail(f"has heights of up to {np.abs(raw.z).max():,.0f} m. Check its --z-units, --columns and --no-data.")
    _drop(source, raw, implausible)
    if screened and not raw.pitch and (far := _drop(source, raw, find_strays(raw.x, raw.y))):
        source.notes.append(f"has {far:,} position(s) far from all the rest, which are rejected.")

    source.progress(f"Placing {len(raw.z):,} soundings")
    raw.select(morton_order(raw.x, raw.y, raw.z))
    frame, size = _frame(source, crs, scale, extent := _extent(raw))
    if not np.isfinite(xy := frame.to_world(raw.x, raw.y)).all():
        source.fail("has positions that its CRS does not. Check --crs, or --crop it.")
    cloud = SoundingCloud(xy, raw.z, raw.pitch and frame.ground_lengths(*raw.pitch), raw.coarseness)
    left_out, columns = raw.left_out, raw.used
    del raw
    if screened:
        source.progress("Looking for spikes")
        reject_spikes(cloud)
    return GeoreferencedSurvey(cloud, frame, extent, size, read, no_data, left_out, columns)
