"""Scalar fields on a regular grid, whose rows run north and columns east, and the terrain that scatter rules read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, sparse

from halocline._frames import Array
from halocline._mesh import primitives
from halocline._mesh.mesh import Indices

Mask = NDArray[np.bool_]


def blend(base: ArrayLike, color: ArrayLike, share: Array) -> Array:
    return np.asarray(base) + np.subtract(color, base) * share[..., None]


def upsample(values: Array) -> Array:
    """Upsample to half the cell size, preserving the triangulated surface."""
    fine = np.empty((2 * values.shape[0] - 1, 2 * values.shape[1] - 1))
    fine[::2, ::2] = values
    fine[1::2, ::2] = (values[1:] + values[:-1]) / 2
    fine[::2, 1::2] = (values[:, 1:] + values[:, :-1]) / 2
    fine[1::2, 1::2] = (values[1:, 1:] + values[:-1, :-1]) / 2
    return fine


@dataclass(frozen=True)
class Lattice:
    """A regular grid of square cells, whose rows run north and columns east."""

    west: float
    south: float
    cell: float
    shape: tuple[int, int]
    """The number of points: rows and columns."""

    @classmethod
    def centered(cls, half_width: float, half_height: float, cell: float) -> "Lattice":
        columns, rows = int(np.ceil(half_width / cell)), int(np.ceil(half_height / cell))
        return cls(-columns * cell, -rows * cell, cell, (2 * rows + 1, 2 * columns + 1))

    @property
    def finer(self) -> "Lattice":
        return Lattice(self.west, self.south, self.cell / 2, (2 * self.shape[0] - 1, 2 * self.shape[1] - 1))

    @cached_property
    def x(self) -> Array:
        return np.broadcast_to(self.west + self.cell * np.arange(self.shape[1]), self.shape)

    @cached_property
    def y(self) -> Array:
        return np.broadcast_to(self.south + self.cell * np.arange(self.shape[0])[:, None], self.shape)

    @property
    def triangles(self) -> Indices:
        return primitives.split_quads(primitives.grid_quads(*self.shape))

    @property
    def edge_distance(self) -> Array:
        across, up = (np.minimum(np.arange(count), np.arange(count)[::-1]) for count in self.shape[::-1])
        return self.cell * np.minimum(across, up[:, None])

    def noise(self, random: np.random.Generator, size: float) -> Array:
        """A smooth Gaussian random field of unit variance, with features about `size` across [m]."""
        step, weights = max(size / 3, self.cell / 1.5) / self.cell, []
        for count in self.shape:
            places = np.arange(count)[:, None] / step + 2.0
            knots = places.astype(int) + np.arange(-2, 4)
            bell = np.exp(-0.6 * (places - knots) ** 2)
            bell /= np.linalg.norm(bell, axis=1, keepdims=True)
            weights.append(sparse.csr_matrix((bell.ravel(), knots.ravel(), np.arange(0, bell.size + 1, 6))))
        north, east = weights
        return np.asarray(north @ (east @ random.standard_normal((east.shape[1], north.shape[1]))).T)

    def blurred(self, values: Array, reach: float) -> Array:
        return np.asarray(ndimage.gaussian_filter(values, reach / self.cell, mode="nearest", truncate=3.0))

    def signed_distance(self, mask: Mask) -> Array:
        """The signed distance from the mask's outline, which is negative outside it [m]."""
        if mask.all() or not mask.any():
            return np.full(self.shape, 1e4 if mask.all() else -1e4)
        cells = np.where(mask, ndimage.distance_transform_edt(mask) - 0.5, 0.5 - ndimage.distance_transform_edt(~mask))
        return self.blurred(self.cell * cells, 1.5 * self.cell)

    def nearest(self, points: Array) -> tuple[Indices, Indices]:
        """The row and the column of the node nearest to each point."""
        index = np.rint((points[:, 1::-1] - (self.south, self.west)) / self.cell).astype(int)
        row, column = np.clip(index, 0, np.subtract(self.shape, 1)).T
        return row, column

    def interpolate(self, values: Array, points: Array) -> Array:
        place = (points[:, 1::-1] - (self.south, self.west)) / self.cell
        corner = np.clip(np.floor(place).astype(int), 0, np.subtract(self.shape, 2))
        (row, column), (north, east) = corner.T, (place - corner).T
        first, last = values[row, column], values[row + 1, column + 1]
        between = np.where(east > north, values[row, column + 1], values[row + 1, column])
        return first + (between - first) * np.maximum(east, north) + (last - between) * np.minimum(east, north)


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
