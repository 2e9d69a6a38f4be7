"""A bed as the scatter rules see it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._mesh.mesh import Indices
from halocline._worlds.reef.lattice import Lattice, Mask

_STRIDE = 0.5
"""Slopes are measured over this far each way [m]."""


@dataclass(frozen=True)
class Ground:
    lattice: Lattice
    heights: Array
    """NaN where there is no bed."""
    zones: Indices
    """Into `ZONES`."""
    hard: Mask
    habitable: Mask
    bed: Callable[[Array], Array]
    """The exact heights at any points."""
    level: float
    """What depths count from."""

    def normals(self, points: Array) -> Array:
        """NaN at the edge of the bed."""
        steps = _STRIDE * np.array([[-1.0, 0.0], [1.0, 0.0], [0.0, -1.0], [0.0, 1.0]])
        west, east, south, north = self.bed((points[:, :2] + steps[:, None]).reshape(-1, 2)).reshape(4, -1)
        normals = np.column_stack([west - east, south - north, np.full(len(points), 2 * _STRIDE)])
        return normals / np.linalg.norm(normals, axis=1, keepdims=True)
