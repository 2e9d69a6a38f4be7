"""Trees over height grids, for bundles of rays. A leaf is two cells a side, and is known by its place in the rows."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._device import struct_rows
from halocline._geometry.forest import NOWHERE, Fork
from halocline._geometry.heightfield import HeightField

_OUTWARD = np.array([1, -1] * 3, dtype=np.float32)
"""Here the high planes are negated, so that the least of each plane bounds a block of boxes."""


def _leaf_boxes(field: HeightField) -> NDArray[Any]:
    """Shape (rows, columns, 6)."""
    z = np.pad(field.heights, [(0, 1 - side % 2) for side in field.heights.shape], "edge")
    rows, columns = (side // 2 for side in z.shape)
    points = [z[row::2, column::2][:rows, :columns] for row, column in np.ndindex(3, 3)]
    (west, south), (wide, long) = field.corner, 2 * field.spacing
    x, y = west + wide * np.arange(columns), south + long * np.arange(rows)[:, None]
    ends = x, x + wide, y, y + long, reduce(np.minimum, points), reduce(np.maximum, points)
    planes = np.stack(np.broadcast_arrays(*ends), axis=-1, dtype=np.float32) * _OUTWARD
    return planes - (1e-4 + 1e-6 * np.abs(planes))


def _in_eights(values: NDArray[Any], down: int, spare: float) -> NDArray[Any]:
    """From shape (rows, columns, n) to blocks `down` rows high, of shape (rows, columns, n, 8)."""
    across, count = 8 // down, values.shape[2]
    values = np.pad(values, [(0, -len(values) % down), (0, -values.shape[1] % across), (0, 0)], constant_values=spare)
    rows = len(values) // down
    return values.reshape(rows, down, -1, across, count).transpose(0, 2, 4, 1, 3).reshape(rows, -1, count, 8)


def forks_over(field: HeightField) -> NDArray[Any]:
    """With the root first."""
    planes = _leaf_boxes(field)
    children: NDArray[Any] = -1 - np.arange(planes.size // 6).reshape(len(planes), -1, 1)
    levels: list[NDArray[Any]] = []
    while not levels or children.size > 1:
        down = 1 if len(children) == 1 else 8 if children.shape[1] == 1 else 4 if len(levels) % 2 else 2
        blocks, first = _in_eights(planes, down, NOWHERE), sum(map(len, levels))
        levels.append(forks := struct_rows(Fork, blocks.size // 48))
        forks["planes"] = (blocks * _OUTWARD[:, None]).reshape(-1, 48)
        forks["children"] = _in_eights(children, down, -1).reshape(-1, 8)
        planes, children = blocks.min(axis=-1), first + np.arange(len(forks)).reshape(len(blocks), -1, 1)
    forks = np.concatenate(levels)[::-1]
    forks["children"] = np.where(forks["children"] < 0, forks["children"], len(forks) - 1 - forks["children"])
    return forks
