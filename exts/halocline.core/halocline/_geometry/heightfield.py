"""Recognise meshes that are regular height grids, and pack them for the walk in `terrain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_array
from halocline._frames import Array
from halocline._geometry.mesh import Indices, Mesh, bounds_of
from halocline._geometry.terrain import Grid, Slab, Terrain

_FEWEST_FACES = 32


@dataclass(frozen=True)
class HeightField:
    corner: Array
    """x and y of the south-west point."""
    spacing: Array
    heights: NDArray[np.float32]
    """Rows run north, columns east."""
    falling: NDArray[np.bool_]
    """For each cell, whether its diagonal runs north-west to south-east."""
    faces: Indices
    """For each cell, the mesh's faces on its south and north edges, shape (rows - 1, columns - 1, 2)."""

    @property
    def steepest(self) -> float:
        """At least the sine of the steepest slope."""
        east, north = (np.abs(np.diff(self.heights, axis=1 - axis)) / self.spacing[axis] for axis in (0, 1))
        rise = np.hypot(np.maximum(east[1:], east[:-1]), np.maximum(north[:, 1:], north[:, :-1])).max()
        return float(rise / np.hypot(rise, 1.0))


def as_height_field(mesh: Mesh) -> HeightField | None:
    """None unless the faces exactly tile a grid that is aligned with x and y, in whatever order they come."""
    if len(mesh.faces) < _FEWEST_FACES:
        return None
    low, high = bounds_of(mesh.points[:, :2])
    extent = high - low
    step = np.ptp(mesh.points[mesh.faces[:1000], :2], axis=1).mean(axis=0)
    if not (step > 1e-6 * extent.max()).all():
        return None
    cells = np.rint(extent / step).astype(np.int64)
    if 2 * cells.prod() != len(mesh.faces):
        return None
    place = (mesh.points[:, :2] - low) / (extent / cells)
    column, row = np.rint(place).astype(np.int32).T
    heights = np.zeros((cells[1] + 1, cells[0] + 1), dtype=np.float32)
    heights[row, column] = mesh.points[:, 2]
    if np.abs(place - np.rint(place)).max() > 1e-3 or (heights[row, column] != np.float32(mesh.points[:, 2])).any():
        return None

    corners = np.ascontiguousarray(mesh.faces.T, dtype=np.intp)
    east, north = column.take(corners), row.take(corners)
    west_edge, south_edge = east.min(axis=0), north.min(axis=0)
    east, north = east - west_edge, north - south_edge
    corner = east + 2 * north
    if max(east.max(), north.max()) > 1 or (corner == np.roll(corner, 1, axis=0)).any():
        return None
    # Corners are numbered 0 to 3 from the south-west. A triangle is known by the one that it lacks.
    lacks = 6 - corner.sum(axis=0)
    faces = np.full((cells[1], cells[0], 2), -1, dtype=np.int32)
    faces[south_edge, west_edge, (lacks < 2).astype(int)] = np.arange(len(lacks))
    if (faces < 0).any() or (lacks[faces[..., 0]] + lacks[faces[..., 1]] != 3).any():
        return None
    return HeightField(low, extent / cells, heights, lacks[faces[..., 0]] == 3, faces)


def _slabs(heights: NDArray[np.float32], size: int) -> Array:
    """For each block of `size` cells a side: slope east, slope north, low and high."""
    # A block is no larger than the grid, however long and narrow that is.
    rows, columns = (min(size, side - 1) for side in heights.shape)
    padded = np.pad(heights, [(0, (1 - heights.shape[0]) % rows), (0, (1 - heights.shape[1]) % columns)], "edge")
    blocks = np.lib.stride_tricks.sliding_window_view(padded, (rows + 1, columns + 1))[::rows, ::columns]
    east = (blocks[..., -1] - blocks[..., 0]).mean(axis=-1) / columns
    north = (blocks[..., -1, :] - blocks[..., 0, :]).mean(axis=-1) / rows
    rest = (
        blocks - east[..., None, None] * np.arange(columns + 1) - north[..., None, None] * np.arange(rows + 1)[:, None]
    )
    y, x = np.indices(east.shape)
    rise = east * (x * columns) + north * (y * rows)
    # Room for the rounding of float32 sums over the whole grid.
    margin = 1e-3 + 4e-7 * (np.abs(east) * heights.shape[1] + np.abs(north) * heights.shape[0] + np.abs(heights).max())
    return np.stack(
        [east, north, rest.min(axis=(2, 3)) - rise - margin, rest.max(axis=(2, 3)) - rise + margin], axis=-1
    )


def _pyramid(heights: NDArray[np.float32]) -> tuple[Array, int]:
    """The slabs of every level, laid out as `Grid.block_rows` says, and the number of levels."""
    levels = [_slabs(heights, 4)]
    while max(levels[-1].shape[:2]) > 4:
        levels.append(_slabs(heights, 4 ** (len(levels) + 1)))
    rows = 1 << max((len(levels[0]) - 1).bit_length(), len(levels) - 1)
    atlas = np.zeros((2 * rows, levels[0].shape[1], 4))
    for index, slabs in enumerate(levels):
        first = 2 * rows - (2 * rows >> index)
        atlas[first : first + len(slabs), : slabs.shape[1]] = slabs
    return atlas, len(levels)


def pack_terrain(fields: Sequence[HeightField], device: Any) -> Any:
    pyramids = [_pyramid(field.heights) for field in fields]
    atlases = [atlas for atlas, _ in pyramids]

    def starts(sizes: list[int]) -> Any:
        return np.cumsum([0, *sizes])[:-1]

    def pooled(arrays: list[Any], dtype: Any) -> Any:
        return wp.array(np.concatenate([*(array.ravel() for array in arrays), [0]]).astype(dtype), device=device)

    terrain = Terrain()
    terrain.heights = pooled([field.heights for field in fields], np.float32)
    terrain.falling = pooled([field.falling for field in fields], np.uint8)
    terrain.faces = pooled([field.faces for field in fields], np.int32)
    rows = np.concatenate([np.zeros((0, 4)), *(atlas.reshape(-1, 4) for atlas in atlases)])
    terrain.blocks = struct_array(Slab, len(rows), device, slope=rows[:, :2], low=rows[:, 2], high=rows[:, 3])
    terrain.grids = struct_array(
        Grid,
        len(fields),
        device,
        corner=[field.corner for field in fields],
        density=[1.0 / field.spacing for field in fields],
        columns=[field.falling.shape[1] for field in fields],
        rows=[field.falling.shape[0] for field in fields],
        lowest=[field.heights.min() for field in fields],
        highest=[field.heights.max() for field in fields],
        steepest=[field.steepest for field in fields],
        levels=[levels for _, levels in pyramids],
        first_height=starts([field.heights.size for field in fields]),
        first_cell=starts([field.falling.size for field in fields]),
        first_block=starts([atlas.size // 4 for atlas in atlases]),
        block_rows=[atlas.shape[0] // 2 for atlas in atlases],
        block_columns=[atlas.shape[1] for atlas in atlases],
    )
    return terrain
