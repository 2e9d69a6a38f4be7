"""Height fields: detection of regular grids among meshes, ray casting and nearest-point queries.

Rays use a hierarchical grid traversal (DDA) over a pyramid of sloping bounding slabs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_array
from halocline._frames import Array
from halocline._mesh.mesh import Indices, Mesh, bounds_of
from halocline._raycast.fast_math import fast_max, fast_min, slab_span

TINY = 1.0e-20


@wp.struct
class HeightGrid:
    corner: wp.vec2
    density: wp.vec2
    """Cells per metre, east and north."""
    columns: int
    """The number of cells in a row."""
    rows: int
    lowest: float
    highest: float
    max_slope_sine: float
    """The sine of its steepest slope."""
    levels: int
    """Level n has blocks of 4^n cells a side."""
    first_height: int
    first_cell: int
    first_block: int
    block_rows: int
    """A power of two. Level 1 has this many rows of blocks set aside, and each level after it half as many."""
    block_columns: int


@wp.struct
class Slab:
    """Two parallel planes that bound a block of cells. They slope with the ground, so they fit it closely."""

    slope: wp.vec2
    """Rise for each cell east and north [m]."""
    low: float
    """Where the plane would pass the grid's south-west corner."""
    high: float


@wp.struct
class Terrain:
    """Every height field of a scene, concatenated."""

    grids: wp.array(dtype=HeightGrid)
    heights: wp.array(dtype=float)
    falling: wp.array(dtype=wp.uint8)
    faces: wp.array(dtype=int)
    blocks: wp.array(dtype=Slab)


@wp.struct
class Hit:
    """The result of a ray cast or of a nearest-point query."""

    distance: float
    normal: wp.vec3
    """Of unit length, on the side that the ray or the point is on."""
    solid: int
    """-1 for none; `distance` is then only a lower bound."""
    face: int


@wp.func
def no_hit(distance: float) -> Hit:
    hit = Hit()
    hit.distance = distance
    hit.solid = -1
    return hit


@wp.func
def nonzero(x: float) -> float:
    return wp.where(wp.abs(x) < TINY, TINY, x)


@wp.func
def cell_heights(terrain: Terrain, grid: HeightGrid, column: int, row: int) -> wp.vec4:
    """A cell's corner heights: south-west, south-east, north-west, north-east."""
    south = grid.first_height + row * (grid.columns + 1) + column
    north = south + grid.columns + 1
    return wp.vec4(
        terrain.heights[south], terrain.heights[south + 1], terrain.heights[north], terrain.heights[north + 1]
    )


@wp.func
def is_falling(terrain: Terrain, grid: HeightGrid, column: int, row: int) -> bool:
    return terrain.falling[grid.first_cell + row * grid.columns + column] != wp.uint8(0)


@wp.func
def block_slab(terrain: Terrain, grid: HeightGrid, level: int, column: int, row: int) -> Slab:
    first_row = 2 * grid.block_rows - ((4 * grid.block_rows) >> level)
    return terrain.blocks[grid.first_block + (first_row + row) * grid.block_columns + column]


@wp.func
def diagonal_side(falling: bool, p: wp.vec3) -> float:
    """The side of a cell's diagonal, positive to the north. `p` is in cells from its south-west corner."""
    return wp.where(falling, p[1] + p[0] - 1.0, p[1] - p[0])


@wp.func
def height_above_cell(h: wp.vec4, falling: bool, p: wp.vec3) -> float:
    twist = h[0] - h[1] - h[2] + h[3]
    shared = wp.where(falling, fast_max(p[0] + p[1] - 1.0, 0.0), fast_min(p[0], p[1]))
    return p[2] - (h[0] + p[0] * (h[1] - h[0]) + p[1] * (h[2] - h[0]) + shared * twist)


@wp.func
def cell_crossing(h: wp.vec4, falling: bool, start: wp.vec3, end: wp.vec3, side: float) -> float:
    """The fraction of the way from start to end at which a segment leaves `side` of the surface, or -1."""
    before = diagonal_side(falling, start)
    after = diagonal_side(falling, end)
    fold = wp.where(before * after < 0.0, before / (before - after), 1.0)
    at_fold = side * height_above_cell(h, falling, wp.lerp(start, end, fold))
    at_end = side * height_above_cell(h, falling, end)
    if at_fold < 0.0:
        at_start = fast_max(side * height_above_cell(h, falling, start), 0.0)
        return fold * at_start / (at_start - at_fold)
    if at_end < 0.0:
        return fold + (1.0 - fold) * at_fold / (at_fold - at_end)
    return -1.0


@wp.func
def cell_hit(terrain: Terrain, grid: HeightGrid, column: int, row: int, p: wp.vec3, side: float) -> Hit:
    h = cell_heights(terrain, grid, column, row)
    falling = is_falling(terrain, grid, column, row)
    northern = diagonal_side(falling, p) > 0.0
    east = wp.where(northern, h[3] - h[2], h[1] - h[0])
    north = wp.where(northern == falling, h[3] - h[1], h[2] - h[0])
    hit = Hit()
    hit.normal = side * wp.normalize(wp.vec3(-east * grid.density[0], -north * grid.density[1], 1.0))
    hit.face = terrain.faces[2 * (grid.first_cell + row * grid.columns + column) + wp.where(northern, 1, 0)]
    return hit


@wp.func
def index_in_block(position: float, block: int, shift: int, count: int) -> int:
    return wp.clamp(int(position), block << shift, wp.min((block + 1) << shift, count) - 1)


@wp.func
def cast_grid(terrain: Terrain, grid: HeightGrid, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    # x and y in cells, z in metres.
    o = wp.vec3(
        (origin[0] - grid.corner[0]) * grid.density[0], (origin[1] - grid.corner[1]) * grid.density[1], origin[2]
    )
    d = wp.vec3(nonzero(direction[0] * grid.density[0]), nonzero(direction[1] * grid.density[1]), nonzero(direction[2]))
    inverse = wp.cw_div(wp.vec3(1.0), d)
    near = wp.cw_mul(wp.vec3(-1.0e-4, -1.0e-4, grid.lowest - 0.01) - o, inverse)
    far = wp.cw_mul(wp.vec3(float(grid.columns) + 1.0e-4, float(grid.rows) + 1.0e-4, grid.highest + 0.01) - o, inverse)
    span = slab_span(near, far, limit)
    t = span[0]
    last = span[1]
    if not t <= last:
        return no_hit(limit)

    column = wp.clamp(int(o[0] + d[0] * t), 0, grid.columns - 1)
    row = wp.clamp(int(o[1] + d[1] * t), 0, grid.rows - 1)
    # A hit is a change of side, so no ray can slip between two triangles.
    side = float(1.0)
    entry = o + d * t - wp.vec3(float(column), float(row), 0.0)
    if entry[2] <= grid.highest:
        side = wp.sign(
            height_above_cell(cell_heights(terrain, grid, column, row), is_falling(terrain, grid, column, row), entry)
        )
    eastward = wp.where(d[0] > 0.0, 1, 0)
    northward = wp.where(d[1] > 0.0, 1, 0)
    # A ray that runs along an edge never crosses it.
    edges_from = wp.vec2(wp.where(d[0] == TINY, -1.0, o[0]), wp.where(d[1] == TINY, -1.0, o[1]))
    # Blocks much longer than the ray's path would only be entered.
    level = int(0)
    while level < grid.levels and float(6 << (2 * level)) < (last - t) * (wp.abs(d[0]) + wp.abs(d[1])):
        level += 1

    while True:
        shift = 2 * level
        x = column >> shift
        y = row >> shift
        leave_x = (float((x + eastward) << shift) - edges_from[0]) * inverse[0]
        leave_y = (float((y + northward) << shift) - edges_from[1]) * inverse[1]
        leave = fast_min(fast_min(leave_x, leave_y), last)
        if level > 0:
            slab = block_slab(terrain, grid, level, x, y)
            # The ray is `clear + closing * t` outside the slab.
            clear = side * (
                o[2] - slab.slope[0] * o[0] - slab.slope[1] * o[1] - wp.where(side > 0.0, slab.high, slab.low)
            )
            closing = side * (d[2] - slab.slope[0] * d[0] - slab.slope[1] * d[1])
            if clear + closing * t <= 0.0:
                level -= 1
                continue
            if clear + closing * leave <= 0.0:
                t = -clear / closing
                column = index_in_block(o[0] + d[0] * t, x, shift, grid.columns)
                row = index_in_block(o[1] + d[1] * t, y, shift, grid.rows)
                level -= 1
                continue
        else:
            local = o - wp.vec3(float(column), float(row), 0.0)
            h = cell_heights(terrain, grid, column, row)
            share = cell_crossing(h, is_falling(terrain, grid, column, row), local + d * t, local + d * leave, side)
            if share >= 0.0:
                t += share * (leave - t)
                hit = cell_hit(terrain, grid, column, row, local + d * t, side)
                hit.distance = t
                return hit
        if leave >= last:
            break
        t = fast_max(leave, t)
        edge = int(0)
        if leave_x <= leave_y:
            edge = x + eastward
            column = (edge << shift) + eastward - 1
            row = index_in_block(o[1] + d[1] * t, y, shift, grid.rows)
        else:
            edge = y + northward
            row = (edge << shift) + northward - 1
            column = index_in_block(o[0] + d[0] * t, x, shift, grid.columns)
        if column < 0 or row < 0 or column >= grid.columns or row >= grid.rows:
            break
        # An edge that the next level shares leads into a new block there too.
        if edge & 3 == 0 and level < grid.levels:
            level += 1
    return no_hit(limit)


@wp.func
def nearest_on_segment(a: wp.vec3, b: wp.vec3) -> wp.vec3:
    return a + (b - a) * wp.clamp(wp.dot(a, a - b) / wp.length_sq(b - a), 0.0, 1.0)


@wp.func
def shorter(a: wp.vec3, b: wp.vec3) -> wp.vec3:
    if wp.length_sq(a) < wp.length_sq(b):
        return a
    return b


@wp.func
def nearest_on_triangle(a: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec3:
    """The point of a triangle that is nearest the origin."""
    n = wp.cross(b - a, c - a)
    if wp.min(wp.vec3(wp.dot(wp.cross(a, b), n), wp.dot(wp.cross(b, c), n), wp.dot(wp.cross(c, a), n))) >= 0.0:
        return n * (wp.dot(a, n) / wp.length_sq(n))
    return shorter(shorter(nearest_on_segment(a, b), nearest_on_segment(b, c)), nearest_on_segment(c, a))


@wp.func
def cells_within(grid: HeightGrid, p: wp.vec3, radius: float) -> wp.vec4i:
    """The range of cells within `radius` of a point: first column, first row, last column and last row."""
    center = wp.cw_mul(wp.vec2(p[0], p[1]) - grid.corner, grid.density)
    low = center - grid.density * radius
    high = center + grid.density * radius
    return wp.vec4i(
        wp.max(int(low[0]), 0),
        wp.max(int(low[1]), 0),
        wp.min(int(high[0]), grid.columns - 1),
        wp.min(int(high[1]), grid.rows - 1),
    )


@wp.func
def clearance_from_blocks(terrain: Terrain, grid: HeightGrid, p: wp.vec3, radius: float) -> float:
    """A lower bound, at most `radius`, on the distance to the grid."""
    cells = cells_within(grid, p, radius)
    level = int(1)
    while level < grid.levels and wp.max(cells[2] - cells[0], cells[3] - cells[1]) >> (2 * level) > 4:
        level += 1
    center = wp.cw_mul(wp.vec2(p[0], p[1]) - grid.corner, grid.density)
    clear = radius
    for row in range(cells[1] >> (2 * level), (cells[3] >> (2 * level)) + 1):
        for column in range(cells[0] >> (2 * level), (cells[2] >> (2 * level)) + 1):
            slab = block_slab(terrain, grid, level, column, row)
            z = p[2] - wp.dot(slab.slope, center)
            tilt = wp.sqrt(1.0 + wp.length_sq(wp.cw_mul(slab.slope, grid.density)))
            clear = fast_min(clear, fast_max(z - slab.high, slab.low - z) / tilt)
    return clear


@wp.func
def nearest_on_grid(terrain: Terrain, grid: HeightGrid, p: wp.vec3, exact_within: float, limit: float) -> Hit:
    clear = clearance_from_blocks(terrain, grid, p, limit)
    if clear >= wp.min(limit, 1.25 * exact_within):
        return no_hit(clear)
    hit = no_hit(wp.min(limit, 1.5 * exact_within))
    cells = cells_within(grid, p, hit.distance)
    size = wp.cw_div(wp.vec2(1.0), grid.density)
    for row in range(cells[1], cells[3] + 1):
        for column in range(cells[0], cells[2] + 1):
            h = cell_heights(terrain, grid, column, row) - wp.vec4(p[2])
            x = (grid.corner[0] - p[0]) + float(column) * size[0]
            y = (grid.corner[1] - p[1]) + float(row) * size[1]
            outside = wp.max(wp.vec3(x, y, wp.min(h)), -wp.vec3(x + size[0], y + size[1], wp.max(h)))
            if wp.length_sq(wp.max(outside, wp.vec3())) < hit.distance * hit.distance:
                south_west = wp.vec3(x, y, h[0])
                south_east = wp.vec3(x + size[0], y, h[1])
                north_west = wp.vec3(x, y + size[1], h[2])
                north_east = wp.vec3(x + size[0], y + size[1], h[3])
                falling = is_falling(terrain, grid, column, row)
                nearest = shorter(
                    nearest_on_triangle(south_west, south_east, wp.where(falling, north_west, north_east)),
                    nearest_on_triangle(north_east, north_west, wp.where(falling, south_east, south_west)),
                )
                if wp.length(nearest) < hit.distance:
                    hit.distance = wp.length(nearest)
                    hit.normal = -wp.normalize(nearest)
                    hit.solid = 0
    return hit


_MIN_FACES = 32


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
    def max_slope_sine(self) -> float:
        """An upper bound on the sine of the steepest slope."""
        east, north = (np.abs(np.diff(self.heights, axis=1 - axis)) / self.spacing[axis] for axis in (0, 1))
        rise = np.hypot(np.maximum(east[1:], east[:-1]), np.maximum(north[:, 1:], north[:, :-1])).max()
        return float(rise / np.hypot(rise, 1.0))


def as_height_field(mesh: Mesh) -> HeightField | None:
    """The mesh as a height field; None unless its faces, in any order, exactly tile a grid aligned with x and y."""
    if len(mesh.faces) < _MIN_FACES:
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


def _fit_slabs(heights: NDArray[np.float32], size: int) -> Array:
    """Fit a slab to each block of `size` cells a side: slope east, slope north, low and high."""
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
    # A margin for the rounding of float32 sums over the whole grid.
    margin = 1e-3 + 4e-7 * (np.abs(east) * heights.shape[1] + np.abs(north) * heights.shape[0] + np.abs(heights).max())
    return np.stack(
        [east, north, rest.min(axis=(2, 3)) - rise - margin, rest.max(axis=(2, 3)) - rise + margin], axis=-1
    )


def _build_pyramid(heights: NDArray[np.float32]) -> tuple[Array, int]:
    """The slabs of every level, laid out as `HeightGrid.block_rows` says, and the number of levels."""
    levels = [_fit_slabs(heights, 4)]
    while max(levels[-1].shape[:2]) > 4:
        levels.append(_fit_slabs(heights, 4 ** (len(levels) + 1)))
    rows = 1 << max((len(levels[0]) - 1).bit_length(), len(levels) - 1)
    atlas = np.zeros((2 * rows, levels[0].shape[1], 4))
    for index, slabs in enumerate(levels):
        first = 2 * rows - (2 * rows >> index)
        atlas[first : first + len(slabs), : slabs.shape[1]] = slabs
    return atlas, len(levels)


def pack_terrain(fields: Sequence[HeightField], device: Any) -> Any:
    pyramids = [_build_pyramid(field.heights) for field in fields]
    atlases = [atlas for atlas, _ in pyramids]

    def starts(sizes: list[int]) -> Any:
        return np.cumsum([0, *sizes])[:-1]

    def concatenate(arrays: list[Any], dtype: Any) -> Any:
        return wp.array(np.concatenate([*(array.ravel() for array in arrays), [0]]).astype(dtype), device=device)

    terrain = Terrain()
    terrain.heights = concatenate([field.heights for field in fields], np.float32)
    terrain.falling = concatenate([field.falling for field in fields], np.uint8)
    terrain.faces = concatenate([field.faces for field in fields], np.int32)
    rows = np.concatenate([np.zeros((0, 4)), *(atlas.reshape(-1, 4) for atlas in atlases)])
    terrain.blocks = struct_array(Slab, len(rows), device, slope=rows[:, :2], low=rows[:, 2], high=rows[:, 3])
    terrain.grids = struct_array(
        HeightGrid,
        len(fields),
        device,
        corner=[field.corner for field in fields],
        density=[1.0 / field.spacing for field in fields],
        columns=[field.falling.shape[1] for field in fields],
        rows=[field.falling.shape[0] for field in fields],
        lowest=[field.heights.min() for field in fields],
        highest=[field.heights.max() for field in fields],
        max_slope_sine=[field.max_slope_sine for field in fields],
        levels=[levels for _, levels in pyramids],
        first_height=starts([field.heights.size for field in fields]),
        first_cell=starts([field.falling.size for field in fields]),
        first_block=starts([atlas.size // 4 for atlas in atlases]),
        block_rows=[atlas.shape[0] // 2 for atlas in atlases],
        block_columns=[atlas.shape[1] for atlas in atlases],
    )
    return terrain
