"""Where to stand for a first look at the bed."""

import numpy as np
from scipy.spatial import cKDTree

from halocline._frames import Array
from halocline._importers.survey.surface import Surface

_HEIGHT = 2.0
_GOOD_DEPTH = 5.0
_TILT_DEG = 15.0
_CANDIDATES = 20_000


def viewpoint(surface: Surface, water_level: float, corals: Array) -> tuple[Array, Array]:
    """A position and its roll, pitch and yaw [deg]: a diver's over the measured bed, or a drone's if that is dry."""
    known = surface.points[surface.measured]
    known, size = known[:: len(known) // _CANDIDATES + 1], np.ptp(surface.grid.bounds, axis=0)
    if not len(wet := known[known[:, 2] < water_level - 1.0]):
        top = max(known[:, 2].max(), water_level) + 0.25 * size.max()
        return np.array([0.0, surface.grid.bounds[0, 1], top]).round(3), np.array([0.0, 35.0, 90.0])
    # In good light, away from the edges, and among the corals if there are any.
    cost = np.abs(np.log((water_level - wet[:, 2]) / _GOOD_DEPTH)) + 8 * ((wet[:, :2] / size) ** 2).sum(axis=1)
    if len(corals):
        cost += np.log(cKDTree(corals).query(wet, [min(100, len(corals))])[0][:, 0] + 1.0)
    x, y, z = wet[cost.argmin()]
    z += min(_HEIGHT, (water_level - z) / 2)
    # Towards ground that lies a little below the eye.
    yaws = np.arange(0.0, 360.0, 15.0)
    ahead = surface.grid.at(
        np.array([x, y]) + 5.0 * np.column_stack([np.cos(np.radians(yaws)), np.sin(np.radians(yaws))])
    )
    return np.array([x, y, z]).round(3), np.array([0.0, _TILT_DEG, yaws[np.abs(ahead - (z - 1.0)).argmin()]])
