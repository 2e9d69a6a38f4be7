"""Seabed meshing: a regular grid or, for sparse soundings, a Delaunay triangulated irregular network (TIN)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay, cKDTree

from halocline._frames import Array
from halocline._importers.survey.gridding import ElevationGrid, bin_means, interpolate_delaunay, make_grid
from halocline._importers.survey.point_set import SoundingCloud
from halocline._importers.survey.soundings import Mask, MeshKind, SurveySource
from halocline._mesh import primitives
from halocline._mesh.mesh import Indices

NODE_BUDGET, MAX_NODES = 1_000_000, 9_000_000
MAX_VERTICES = 1_000_000
_SMALL_GRID_NODES = 100_000
_MIN_SIDE, _MAX_SIDE = 32, 8000
"""Limits in cells. Beyond the second, float32 nodes are too uneven for the simulator to recognise a grid."""
_MARGIN = 0.02


@dataclass(frozen=True)
class SeabedMesh:
    kind: MeshKind
    points: Array
    faces: Indices
    measured: Mask
    """Whether the survey covers each point."""
    cell: float
    """Soundings closer than this are merged [m]."""
    grid: ElevationGrid
    """The same bed, though more coarsely if the mesh is of triangles."""


def _cells(size: Array, cell: Array | float) -> NDArray[np.int64]:
    return np.maximum(np.rint(size / cell), 4).astype(np.int64)


def _default_cells(cloud: SoundingCloud, size: Array, max_nodes: int) -> NDArray[np.int64]:
    """Cell counts: one between soundings, or up to four while that is cheap, or as many as `max_nodes` nodes allow."""
    cells = np.maximum(np.rint(size / np.array(cloud.pitch or cloud.spacing)), 1)
    cells *= max(np.clip(np.floor(np.sqrt(_SMALL_GRID_NODES / cells.prod())), 1, 4), np.ceil(_MIN_SIDE / cells.max()))
    shrink = max(np.sqrt((cells + 1).prod() / max_nodes), cells.max() / _MAX_SIDE)
    return np.maximum(cells if shrink <= 1.1 else cells // shrink, 4).astype(np.int64)


def _merge_soundings(cloud: SoundingCloud, cell: float) -> Array:
    xy = cloud.xy[cloud.accepted]
    column, row = np.rint((xy - xy.min(axis=0)) / cell).astype(np.int64).T
    bins = np.unique(row * (column.max() + 1) + column, return_inverse=True)[1]
    return np.column_stack(bin_means(bins, 0, xy[:, 0], xy[:, 1], cloud.z[cloud.accepted]))


def _steiner_points(known: Array, bounds: Array, first: float) -> Array:
    """Points in the gaps and round the edge, further apart the further they are from any sounding."""
    tree, size, found = cKDTree(known), np.ptp(bounds, axis=0), []
    around, last = np.argwhere(np.ones((7, 7))) - 3, size.max() / 64
    cell = min(first, last)
    while cell < last:
        nodes = np.unique(np.rint((known - bounds[0]) / cell).astype(np.int64), axis=0)
        keys = np.unique(((nodes[:, None] + around + 3) * [1 << 32, 1]).sum(axis=-1))
        xy = bounds[0] + (np.column_stack(np.divmod(keys, 1 << 32)) - 3) * cell
        distances = tree.query(xy)[0]
        inside = ((xy > bounds[0] + cell / 2) & (xy < bounds[1] - cell / 2)).all(axis=1)
        found.append(xy[inside & (distances >= cell) & (distances < 2 * cell)])
        cell *= 2
    cells = _cells(size, cell)
    nodes = np.argwhere(np.ones(cells + 1))
    xy, edge = bounds[0] + nodes * size / cells, ((nodes == 0) | (nodes == cells)).any(axis=1)
    return np.concatenate([*found, xy[edge | (tree.query(xy)[0] >= max(cell, first))]])


def _triangulate(source: SurveySource, cloud: SoundingCloud, bounds: Array, cell: float) -> SeabedMesh:
    if len(known := _merge_soundings(cloud, cell)) > MAX_VERTICES:
        source.fail(
            f"would have {len(known):,} corners, and --mesh triangles takes {MAX_VERTICES:,}. Give a larger --cell."
        )
    grid = make_grid(cloud, bounds, _default_cells(cloud, np.ptp(bounds, axis=0), NODE_BUDGET // 2))
    extra = _steiner_points(known[:, :2], bounds, 2 * max(cloud.spacing, cell))
    z = interpolate_delaunay(known[:, :2], known[:, 2], extra)
    points = np.concatenate([known, np.column_stack([extra, np.where(np.isnan(z), grid.sample(extra), z)])])
    measured = np.append(np.ones(len(known), dtype=bool), cloud.covers(extra))
    # As they will be stored, so that no triangle turns over in the rounding.
    points = points.astype(np.float32).astype(float)
    used, faces = np.unique(Delaunay(points[:, :2]).simplices, return_inverse=True)
    return SeabedMesh("triangles", points[used], faces.reshape(-1, 3), measured[used], cell, grid)


def make_seabed_mesh(source: SurveySource, cloud: SoundingCloud) -> SeabedMesh:
    options, xy = source.options, cloud.xy[cloud.accepted]
    bounds = np.array([[pick(xy[:, axis]) for axis in (0, 1)] for pick in (np.min, np.max)])
    del xy
    # A single line of soundings still needs a width.
    bounds += np.outer([-0.5, 0.5], np.maximum(cloud.spacing - np.ptp(bounds, axis=0), 0.0))
    size, count = np.ptp(bounds, axis=0), int(cloud.accepted.sum())
    wanted = (size / cloud.spacing).prod()
    sparse = options.cell is None and not cloud.pitch and wanted > max(NODE_BUDGET / 4, 50 * count) and count < 200_000
    if options.mesh == "triangles" or (options.mesh is None and sparse):
        cell = max(options.cell or cloud.spacing / 2, size.max() * 1e-6)
        return _triangulate(source, cloud, bounds + np.outer([-1, 1], [_MARGIN * cell] * 2), cell)
    cells = _default_cells(cloud, size, NODE_BUDGET) if options.cell is None else _cells(size, options.cell)
    if (nodes := (cells + 1.0).prod()) > MAX_NODES:
        source.fail(
            f"would have {nodes:,.0f} nodes, and the limit is {MAX_NODES:,}. Give a larger --cell, or --crop it."
        )
    grid = make_grid(cloud, bounds, cells)
    if options.cell is None and grid.cell.min() > 1.5 * cloud.spacing:
        source.notes.append(
            f"has soundings {cloud.spacing:.3g} m apart, which are merged in cells of {grid.cell.max():.3g} m. "
            "--cell or --crop keeps more of their detail."
        )
    points = np.column_stack([grid.node_xy(np.ones(grid.z.shape, dtype=bool)), grid.z.ravel()])
    return SeabedMesh(
        "grid", points, primitives.grid_quads(*grid.z.shape), grid.measured.ravel(), float(grid.cell.max()), grid
    )
