"""Recognise meshes that are regular height grids, and pack them for the walk in `terrain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_array
from halocline._frames import Array
from halocline._geometry.mesh import Indices, Mesh
from halocline._geometry.terrain import LEVELS, Grid, Terrain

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


def as_height_field(mesh: Mesh) -> HeightField | None:
    """None unless the faces exactly tile a grid that is aligned with x and y, in whatever order they come."""
    if len(mesh.faces) < _FEWEST_FACES:
        return None
    low, extent = mesh.points[:, :2].min(axis=0), np.ptp(mesh.points[:, :2], axis=0)
    step = np.ptp(mesh.points[mesh.faces[:1000], :2], axis=1).mean(axis=0)
    if not (step > 1e-6 * extent.max()).all():
        return None
    cells = np.rint(extent / step).astype(np.int64)
    if 2 * cells.prod() != len(mesh.faces) or cells.max() >= 4**LEVELS:
        return None
    place = (mesh.points[:, :2] - low) / (extent / cells)
    column, row = np.rint(place).astype(np.int32).T
    heights = np.zeros((cells[1] + 1, cells[0] + 1), dtype=np.float32)
    heights[row, column] = mesh.points[:, 2]
    if np.abs(place - np.rint(place)).max() > 1e-3 or (heights[row, column] != np.float32(mesh.points[:, 2])).any():
        return None

    east, north = column[mesh.faces.T], row[mesh.faces.T]
    west_edge, south_edge = east.min(axis=0), north.min(axis=0)
    east, north = east - west_edge, north - south_edge
    corner = east + 2 * north
    if max(east.max(), north.max()) > 1 or (corner == np.roll(corner, 1, axis=0)).any():
        return None
    # Corners are numbered 0 to 3 from the south-west. A triangle is known by the one that it lacks.
    lacks = 6 - corner.sum(axis=0)
    faces = np.full((cells[1], cells[0], 2), -1, dtype=np.int32)
    faces[south_edge, west_edge, (lacks < 2).astype(int)] = np.arange(len(lacks))
    if (faces < 0).any() or (lacks[faces].sum(axis=-1) != 3).any():
        return None
    return HeightField(low, extent / cells, heights, lacks[faces[..., 0]] == 3, faces)


def _pyramid(heights: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """The lowest and highest point in blocks of 4, 16, 64... cells a side."""
    corners = [heights[:-1, :-1], heights[:-1, 1:], heights[1:, :-1], heights[1:, 1:]]
    ranges = np.stack([np.minimum.reduce(corners), np.maximum.reduce(corners)], axis=-1)
    levels = []
    while not levels or max(ranges.shape[:2]) > 4:
        padded = np.pad(ranges, [(0, -ranges.shape[0] % 4), (0, -ranges.shape[1] % 4), (0, 0)], mode="edge")
        blocks = padded.reshape(padded.shape[0] // 4, 4, padded.shape[1] // 4, 4, 2)
        ranges = np.stack([blocks[..., 0].min(axis=(1, 3)), blocks[..., 1].max(axis=(1, 3))], axis=-1)
        levels.append(ranges)
    return levels


def pack_terrain(fields: Sequence[HeightField], device: Any) -> Any:
    pyramids = [_pyramid(field.heights) for field in fields]
    first_block, blocks = np.zeros((len(fields), LEVELS), dtype=np.int32), 0
    for row, pyramid in zip(first_block, pyramids, strict=True):
        for level, ranges in enumerate(pyramid, start=1):
            row[level] = blocks
            blocks += ranges.size // 2

    def pooled(arrays: list[Any], dtype: Any, kind: Any) -> Any:
        flat = np.concatenate([*(array.ravel() for array in arrays), np.zeros(2)]).astype(kind)
        return wp.array(flat.reshape(-1, 2) if dtype is wp.vec2 else flat, dtype=dtype, device=device)

    terrain = Terrain()
    terrain.heights = pooled([field.heights for field in fields], wp.float32, np.float32)
    terrain.falling = pooled([field.falling for field in fields], wp.uint8, np.uint8)
    terrain.faces = pooled([field.faces for field in fields], wp.int32, np.int32)
    terrain.blocks = pooled([ranges for pyramid in pyramids for ranges in pyramid], wp.vec2, np.float32)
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
        levels=[len(pyramid) for pyramid in pyramids],
        first_height=np.cumsum([0] + [field.heights.size for field in fields])[:-1],
        first_cell=np.cumsum([0] + [field.falling.size for field in fields])[:-1],
        first_block=first_block,
    )
    return terrain
