"""Georeferencing: from a survey file to soundings in the world frame, with the outliers marked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halocline._importers.survey.cropping import check_overlap, within_east, within_north
from halocline._importers.survey.crs import settle_reference
from halocline._importers.survey.frame import Frame, unwrapped
from halocline._importers.survey.heights import HIGHEST, metres_per_unit, settle_sense
from halocline._importers.survey.nodata import blank_heights, blank_positions
from halocline._importers.survey.outliers import reject_spikes, strays
from halocline._importers.survey.point_set import Cloud, curve_order
from halocline._importers.survey.reading import read_soundings
from halocline._importers.survey.soundings import ColumnNames, Mask, Soundings, Source

MAX_WIDTH, MIN_WIDTH = 2_000_000.0, 0.05
_EARTH = 6.371e6


@dataclass(frozen=True)
class Placed:
    cloud: Cloud
    frame: Frame
    extent: tuple[float, ...]
    """West, south, east and north, in the file's coordinates."""
    size: tuple[float, float]
    """The extent's lengths on the ground [m]."""
    read: int
    no_data: int
    left_out: int
    columns: ColumnNames


def _drop(source: Source, found: Soundings, unwanted: Mask) -> int:
    if (left := len(unwanted) - int(unwanted.sum())) < 3:
        source.fail(f"needs at least 3 soundings with a position and a height, but has {left}.")
    found.keep(~unwanted)
    return len(unwanted) - left


def _extent(found: Soundings) -> tuple[float, ...]:
    east, north = np.divide(found.pitch, 2) if found.pitch and found.areas else (0.0, 0.0)
    return tuple(map(float, (found.x.min() - east, found.y.min() - north, found.x.max() + east, found.y.max() + north)))


def _frame(source: Source, crs: Any, scale: float, extent: tuple[float, ...]) -> tuple[Frame, tuple[float, float]]:
    west, south, east, north = extent
    shown = ",".join(f"{side:.10g}" for side in extent)
    with source.reading("a survey on the Earth"):
        frame = Frame(crs, scale, ((west + east) / 2, (south + north) / 2))
    size = frame.lengths(east - west, north - south)
    if not np.isfinite(size).all():
        source.fail(f"covers {shown}, which is not all in its CRS. Check --crs, or --crop it.")
    if max(size) > MAX_WIDTH:
        source.fail(
            f"is {max(size) / 1000:,.0f} km across, and the limit of a flat world is {MAX_WIDTH / 1000:,.0f} km. "
            f"Check its CRS, or take a part of {shown} with --crop WEST,SOUTH,EAST,NORTH."
        )
    if max(size) < MIN_WIDTH:
        source.fail(f"is only {max(size):.2g} m across. Check its --crs and its --columns.")
    if crs is not None and (stretch := (np.hypot(*size) / 2 / _EARTH) ** 2) > 1e-4:
        source.notes.append(
            f"is {max(size) / 1000:,.0f} km across, so a flat world stretches its corners by {stretch:.2%}. "
            "--crop takes a part of it."
        )
    return frame, size


def place(source: Source) -> Placed:
    found, screened = read_soundings(source), not source.options.keep_outliers
    no_data = _drop(source, found, blank_positions(found))
    crs, scale = settle_reference(source, found)
    degrees, metres = crs is not None and crs.is_geographic, metres_per_unit(source, found, crs, scale)
    if degrees:
        no_data += _drop(source, found, (np.abs(found.x) > 361) | (np.abs(found.y) > 90))
        found.x = unwrapped(found.x)
    no_data += _drop(source, found, blank_heights(source, found))
    found.z = found.z * (metres if settle_sense(source, found, crs) == "elevation" else -metres) + 0.0
    if source.options.crop is not None:
        inside = within_east(source, found.x, degrees) & within_north(source, found.y)
        check_overlap(source, bool(inside.any()), found.x, found.y)
        found.left_out += _drop(source, found, ~inside)
        found.x = unwrapped(found.x) if degrees else found.x
    read = len(found.z)
    if (unearthly := np.abs(found.z) > HIGHEST).mean() > 0.2:
        source.fail(
            f"has heights of up to {np.abs(found.z).max():,.0f} m. Check its --z-units, --columns and --no-data."
        )
    _drop(source, found, unearthly)
    if screened and not found.pitch and (far := _drop(source, found, strays(found.x, found.y))):
        source.notes.append(f"has {far:,} position(s) far from all the rest, which are rejected.")

    source.progress(f"Placing {len(found.z):,} soundings")
    found.keep(curve_order(found.x, found.y, found.z))
    frame, size = _frame(source, crs, scale, extent := _extent(found))
    if not np.isfinite(xy := frame.to_world(found.x, found.y)).all():
        source.fail("has positions that its CRS does not. Check --crs, or --crop it.")
    cloud = Cloud(xy, found.z, found.pitch and frame.lengths(*found.pitch), found.coarseness)
    left_out, columns = found.left_out, found.used
    del found
    if screened:
        source.progress("Looking for spikes")
        reject_spikes(cloud)
    return Placed(cloud, frame, extent, size, read, no_data, left_out, columns)
