"""Gridding of soundings into a digital elevation model (DEM): binning, Delaunay interpolation and gap filling."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import Delaunay, QhullError

from halocline._frames import Array
from halocline._importers.survey.point_set import SoundingCloud
from halocline._importers.survey.soundings import Mask

_MAX_RIM_POINTS = 60_000
"""With more soundings than this round its gaps, a grid's one-node holes are filled without triangulation."""


@dataclass(frozen=True)
class ElevationGrid:
    bounds: Array
    """The south-west and north-east nodes, shape (2, 2)."""
    z: Array
    """Rows run north, and columns east."""
    measured: Mask

    @property
    def cell(self) -> Array:
        return np.ptp(self.bounds, axis=0) / (np.array(self.z.shape[::-1]) - 1)

    def sample(self, xy: Array, values: Array | None = None) -> Array:
        coords = ((xy - self.bounds[0]) / self.cell).T[::-1]
        return ndimage.map_coordinates(self.z if values is None else values, coords, order=1, mode="nearest")

    def lattice(self, columns: int, rows: int) -> Array:
        """Evenly spaced positions from corner to corner, row after row from the south; shape (rows, columns, 2)."""
        (west, south), (east, north) = self.bounds
        return np.stack(np.meshgrid(np.linspace(west, east, columns), np.linspace(south, north, rows)), axis=-1)

    def node_xy(self, which: Mask) -> Array:
        return self.bounds[0] + np.argwhere(which)[:, ::-1] * self.cell


def bin_means(bins: NDArray[np.integer], size: int, *columns: Array) -> list[Array]:
    """The mean of each column in each bin; NaN in an empty one."""
    counts = np.bincount(bins, minlength=size)
    return [np.bincount(bins, column, size) / np.where(counts, counts, np.nan) for column in columns]


def _are_slivers(corners: Array, extent: float) -> Mask:
    """Mask the sliver triangles: those that join a large survey's far ends, or lie along a slightly concave edge."""
    short, middle, long = np.sort(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)).T
    flat = short**2 + middle**2 - long**2 < 2 * short * middle * np.cos(np.radians(160))
    usual = np.quantile(short, 0.25)
    return (long > max(0.6 * extent, 50 * np.median(long))) | (flat & (long > 20 * usual))


def interpolate_delaunay(known: Array, z: Array, queries: Array) -> Array:
    """Barycentric interpolation on the Delaunay triangulation. NaN outside it, and in slivers."""
    try:
        mesh = Delaunay(known)
    except (QhullError, ValueError):
        return np.full(len(queries), np.nan)
    slivers = np.append(_are_slivers(known[mesh.simplices], np.hypot(*np.ptp(known, axis=0))), True)
    found = mesh.find_simplex(queries)
    heights, inside = np.full(len(queries), np.nan), np.flatnonzero(~slivers[found])
    a, b, c = (known[mesh.simplices[found[inside], corner]] - queries[inside] for corner in range(3))
    areas = np.column_stack([p[:, 0] * q[:, 1] - p[:, 1] * q[:, 0] for p, q in ((b, c), (c, a), (a, b))])
    heights[inside] = (areas * z[mesh.simplices[found[inside]]]).sum(axis=1) / areas.sum(axis=1)
    return heights


def _fill_pinholes(z: Array) -> None:
    """Give an empty node the mean of the pairs of neighbours that it lies between."""
    rows, columns = np.nonzero(np.isnan(z))
    padded, total, count = np.pad(z, 1, constant_values=np.nan), np.zeros(len(rows)), np.zeros(len(rows))
    for up, right, weight in ((0, 1, 2.0), (1, 0, 2.0), (1, 1, 1.0), (1, -1, 1.0)):
        pair = (padded[rows + 1 + up, columns + 1 + right] + padded[rows + 1 - up, columns + 1 - right]) / 2
        total += weight * np.nan_to_num(pair)
        count += weight * np.isfinite(pair)
    z[rows, columns] = total / np.where(count, count, np.nan)


def _gap_rim(z: Array) -> Mask:
    return ndimage.maximum_filter(np.isnan(z), 3, mode="constant", cval=True) & np.isfinite(z)


def fill_laplace(z: Array) -> Array:
    """Fill the gaps by membrane (Laplace) interpolation, approximated from coarse to fine."""
    if not (gaps := np.isnan(z)).any():
        return z
    even = np.pad(z, [(0, side % 2) for side in z.shape], "edge")
    blocks = even.reshape(len(even) // 2, 2, -1, 2)
    counts = np.isfinite(blocks).sum(axis=(1, 3))
    coarse = fill_laplace(np.nansum(blocks, axis=(1, 3)) / np.where(counts, counts, np.nan))
    filled = np.where(gaps, coarse.repeat(2, axis=0).repeat(2, axis=1)[: z.shape[0], : z.shape[1]], z)
    for _ in range(8):
        np.copyto(filled, ndimage.uniform_filter(filled, 3, mode="nearest"), where=gaps)
    return filled


def make_grid(cloud: SoundingCloud, bounds: Array, cells: NDArray[np.integer]) -> ElevationGrid:
    """Grid the soundings. `cells` is the number of cells to the east and to the north."""
    shape, cell = (int(cells[1]) + 1, int(cells[0]) + 1), np.ptp(bounds, axis=0) / cells
    east, north = ((cloud.xy[cloud.accepted, axis] - bounds[0, axis]) / cell[axis] for axis in (0, 1))
    bins = np.rint(north).astype(np.int64) * shape[1] + np.rint(east).astype(np.int64)
    east, north, mean = (
        each.reshape(shape) for each in bin_means(bins, shape[0] * shape[1], east, north, cloud.z[cloud.accepted])
    )
    del bins
    sounded, (row, column) = np.isfinite(mean), np.indices(shape, sparse=True)
    off_east, off_north = np.nan_to_num(east - column), np.nan_to_num(north - row)

    z = mean.copy()
    for _ in range(2):
        if _gap_rim(z).sum() > _MAX_RIM_POINTS:
            _fill_pinholes(z)
    pinholes = np.isfinite(z) & ~sounded
    if (gaps := np.isnan(z)).any():
        rim = _gap_rim(z)
        corners = np.column_stack([(column + off_east)[rim], (row + off_north)[rim]])
        z[gaps] = interpolate_delaunay(corners * cell, z[rim], np.argwhere(gaps)[:, ::-1] * cell)
    z, low, high = fill_laplace(z), np.nanmin(mean), np.nanmax(mean)
    # The middle of a cell's soundings is off its node, which on a slope puts their mean off the bed.
    for _ in range(3):
        slope_north, slope_east = np.gradient(z)
        np.copyto(z, np.clip(mean - slope_east * off_east - slope_north * off_north, low, high), where=sounded)
    if pinholes.any():
        closed = np.where(pinholes, np.nan, z)
        _fill_pinholes(closed)
        z = np.where(np.isnan(closed), z, closed)
    grid = ElevationGrid(bounds, z, sounded.copy())
    grid.measured[~sounded] = cloud.covers(grid.node_xy(~sounded))
    return grid
