"""Closed spline paths for turtles and divers."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from halocline._frames import Array, quat_from_rpy
from halocline._life.placement import FreeSpace
from halocline._spec.life import SwimmerSpec
from halocline._spec.schema import ConfigPath

MAX_LENGTH = 20_000.0
"""[m]"""
_SPACING = 0.1
_SMOOTHING = 41
"""The number of points over which a rise of the bed is smoothed."""
_CIRCLE_RADII = (7.0, 4.0, 2.0)
"""The radii that are tried for a swimmer with no path [m]."""
_CRUISING_HEIGHT = 1.2
_CRUISING_DEPTH = 3.0
"""The default, where the route gives no depth [m]."""


@dataclass(frozen=True)
class ClosedPath:
    points: Array
    """Evenly spaced, in the world frame."""
    spacing: float

    def at(self, distance: float) -> tuple[Array, Array, Array]:
        """The position, the direction and the orientation, which banks into the turns."""
        places = distance / self.spacing + np.array([-0.3, 0.0, 0.3]) / self.spacing
        first = np.floor(places).astype(int)
        low, high = (self.points[(first + step) % len(self.points)] for step in (0, 1))
        behind, here, ahead = low + (high - low) * (places - first)[:, None]
        way, bend = ahead - behind, (ahead - 2.0 * here + behind) / 0.09
        way /= max(float(np.linalg.norm(way)), 1e-9)
        bank = -0.35 * np.tanh(2.0 * (way[0] * bend[1] - way[1] * bend[0]))
        return here, way, quat_from_rpy([bank, -np.arcsin(way[2]), np.arctan2(way[1], way[0])])


def _resample(points: Array) -> ClosedPath:
    closed = np.concatenate([points, points[:1]])
    along = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1)))
    wanted, spacing = np.linspace(0.0, along[-1], max(round(along[-1] / _SPACING), 16), endpoint=False, retstep=True)
    return ClosedPath(np.column_stack([np.interp(wanted, along, each) for each in closed.T]), float(spacing))


def _fit_spline(points: Array, place: ConfigPath) -> Array:
    """A closed cubic spline, whose parameter is the length of the chords."""
    points = points[np.linalg.norm(points - np.roll(points, -1, axis=0), axis=1) > 1e-3]
    if len(points) < 3:
        place.fail("needs at least three points that are a millimetre apart, to make a loop.")
    closed = np.concatenate([points, points[:1]])
    along = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1)))
    if along[-1] > MAX_LENGTH:
        place.fail(f"is {along[-1]:,.0f} m long; the limit is {MAX_LENGTH:,.0f}.")
    fine = np.linspace(0.0, along[-1], max(round(2 * along[-1] / _SPACING), 64), endpoint=False)
    return _resample(CubicSpline(along, closed, bc_type="periodic")(fine)).points


def _bed_envelope(points: Array, space: FreeSpace, clearance: float) -> Array:
    """A smooth upper envelope of the bed beneath the points, and within `clearance` beside them."""
    way = np.roll(points, -1, axis=0) - points
    side = np.column_stack([-way[:, 1], way[:, 0], np.zeros(len(way))])
    side /= np.maximum(np.linalg.norm(side, axis=1, keepdims=True), 1e-9)
    floor = np.max([space.floor(points + share * clearance * side) for share in np.linspace(-1.0, 1.0, 5)], axis=0)
    tops = maximum_filter1d(np.maximum(floor, space.ceiling - 2e4), 2 * _SMOOTHING + 1, mode="wrap")
    return uniform_filter1d(uniform_filter1d(tops, _SMOOTHING, mode="wrap"), _SMOOTHING, mode="wrap")


def plan_path(
    spec: SwimmerSpec, clearance: float, space: FreeSpace, random: np.random.Generator, place: ConfigPath
) -> tuple[ClosedPath, str | None]:
    """The closed path, and any warning for the user. `clearance` is the free radius that the swimmer needs [m]."""
    if not spec.path:
        return _find_circle(clearance, space, random, place), None
    points = _fit_spline(np.array(spec.path), place / "path")
    if spec.on_bed:
        floor = space.floor(points)
        if (dry := ~np.isfinite(floor) | (floor > space.ceiling - clearance)).any():
            x, y, _ = points[dry.argmax()]
            (place / "on_bed").fail(f"is true, but there is no bed with water enough over it at ({x:.1f}, {y:.1f}).")
        points[:, 2] = np.minimum(points[:, 2] + _bed_envelope(points, space, clearance), space.ceiling - clearance / 2)
    wrong = ~space.has_line_of_sight(points, np.roll(points, -1, axis=0)) | (points[:, 2] > space.low_water)
    x, y, z = points[wrong.argmax()]
    note = f"meets a solid or leaves the water at ({x:.1f}, {y:.1f}, {z:.1f}), and goes on through."
    return _resample(points), note if wrong.any() else None


def _find_circle(clearance: float, space: FreeSpace, random: np.random.Generator, place: ConfigPath) -> ClosedPath:
    """The first circle that is clear all round, searching outwards from the route."""
    for radius in _CIRCLE_RADII:
        angles = np.arange(0.0, 2 * np.pi, _SPACING / radius)
        ring = radius * np.column_stack([np.cos(angles), np.sin(angles), np.zeros(len(angles))])
        for spread in 0.5 * radius * 2.0 ** np.arange(10):
            middles = space.sample_near_route(random, 16, spread)
            rough = (middles[:, None] + ring[:: len(ring) // 8][:8]).reshape(-1, 3)
            floor = space.floor(rough)
            fits = space.is_wet(rough) & (floor < space.ceiling - 3.0 * clearance)
            bedded = np.isfinite(floor) | (not space.site.has_bed or radius == _CIRCLE_RADII[-1])
            for middle in middles[(fits & bedded).reshape(16, 8).all(axis=1)]:
                points = middle + ring
                usual = space.ceiling - _CRUISING_DEPTH if np.isnan(middle[2]) else middle[2]
                lowest = np.maximum(_bed_envelope(points, space, clearance) + _CRUISING_HEIGHT, usual - _CRUISING_DEPTH)
                points[:, 2] = np.minimum(lowest, space.ceiling - 1.01 * clearance)
                if (space.is_wet(points) & space.is_vacant(points, clearance)).all() and space.is_clear(
                    points, clearance
                ).all():
                    return _resample(points)
    place.fail("finds no water with room to circle in. Give it a path.")
