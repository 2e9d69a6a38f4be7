"""Terrain heights, zones and substrate, as the input to the scatter rules."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._mesh.mesh import Indices
from halocline._worlds.reef.lattice import Lattice, Mask

_STRIDE = 0.5
"""Step of the central differences that give slopes [m]."""


@dataclass(frozen=True)
class Ground:
    lattice: Lattice
    heights: Array
    """NaN where there is no bed."""
    zones: Indices
    """Indices into `ZONES`."""
    hard: Mask
    habitable: Mask
    bed: Callable[[Array], Array]
    """The exact heights at any points."""
    level: float
    """The water level that depths are measured from."""

    def normals(self, points: Array) -> Array:
        """Unit surface normals, which are NaN at the edge of the bed."""
        steps = _STRIDE * np.array([[-1.0, 0.0], [1.0, 0.0], [0.0, -1.0], [0.0, 1.0]])
        west, east, south, north = self.bed((points[:, :2] + steps[:, None]).reshape(-1, 2)).reshape(4, -1)
        normals = np.column_stack([west - east, south - north, np.full(len(points), 2 * _STRIDE)])
        return normals / np.linalg.norm(normals, axis=1, keepdims=True)
