"""Mesh primitives for procedural corals and plants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.spatial import ConvexHull

from halocline._frames import Array
from halocline._mesh import primitives
from halocline._mesh.mesh import Indices, area_vectors

UP = np.array([0.0, 0.0, 1.0])
_VOXELS = 20


@dataclass(frozen=True)
class PaletteMesh:
    """A mesh with palette tones. It stands on the origin, and reaches a little below so that a slope leaves no gap."""

    points: Array
    faces: Indices
    tones: Array
    """For each point, its place in a palette: -1 for the stem's colour, 0 for the body's and 1 for the tips'."""

    @property
    def radius(self) -> float:
        return float(np.hypot(*self.points[:, :2].T).max())

    @property
    def height(self) -> float:
        return float(self.points[:, 2].max())

    def normalized(self) -> "PaletteMesh":
        return replace(self, points=self.points / max(2.0 * self.radius, self.height))


def normalize(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def azimuths(angles: ArrayLike) -> Array:
    """Horizontal unit vectors at these azimuths."""
    return np.stack([np.cos(angles), np.sin(angles), np.zeros(np.shape(angles))], axis=-1)


def fibonacci_disc(count: int) -> Array:
    """Points on a Fibonacci (Vogel) spiral over the horizontal unit disc, from the centre out."""
    return np.sqrt((np.arange(count) + 0.5) / count)[:, None] * azimuths(
        np.arange(count) * np.pi * (3.0 - np.sqrt(5.0))
    )


def fibonacci_sphere(count: int, lowest: float) -> Array:
    """Unit vectors on a Fibonacci sphere, from straight up to where z is `lowest`."""
    z = 1.0 - (1.0 - lowest) * (np.arange(count) + 0.5) / count
    return normalize(fibonacci_disc(count)) * np.sqrt(1.0 - z**2)[:, None] + z[:, None] * UP


def wave_noise(points: Array, random: np.random.Generator, wavenumber: float, waves: int = 12) -> Array:
    """Noise of unit variance: a sum of random plane waves of one wavelength."""
    phases = points @ (wavenumber * normalize(random.standard_normal((waves, 3)))).T + random.uniform(0.0, 7.0, waves)
    return np.sin(phases).sum(axis=-1) * np.sqrt(2.0 / waves)


def join_meshes(models: Sequence[PaletteMesh]) -> PaletteMesh:
    starts = np.cumsum([0] + [len(model.points) for model in models])
    return PaletteMesh(
        np.concatenate([model.points for model in models]),
        np.concatenate([model.faces + start for model, start in zip(models, starts, strict=False)]),
        np.concatenate([model.tones for model in models]),
    )


def repeat_faces(points: Array, faces: Indices, tones: ArrayLike) -> PaletteMesh:
    """The same faces over each of several sets of points, shape (sets, points, 3)."""
    sets, count, _ = points.shape
    every = faces + count * np.arange(sets)[:, None, None]
    return PaletteMesh(points.reshape(-1, 3), every.reshape(-1, 3), np.broadcast_to(tones, (sets, count)).ravel())


def _grid_faces(rows: int, columns: int, closed: bool) -> Indices:
    index = np.arange(rows * columns).reshape(rows, columns)
    index = np.column_stack([index, index[:, 0]]) if closed else index
    return index.ravel()[primitives.split_quads(primitives.grid_quads(*index.shape))]


def grid_meshes(points: Array, tones: ArrayLike, closed: bool = False) -> PaletteMesh:
    """Triangulate grids of shape (sheets, rows, columns, 3). The rows of a `closed` one are rings."""
    count, rows, columns, _ = points.shape
    tones = np.broadcast_to(tones, points.shape[:3]).reshape(count, -1)
    return repeat_faces(points.reshape(count, -1, 3), _grid_faces(rows, columns, closed), tones)


def tubes(paths: Array, radii: ArrayLike, tones: ArrayLike, sides: int) -> PaletteMesh:
    """Sweep tubes along paths of shape (tubes, points, 3). Each closes at its last point, which has no radius."""
    count, rings = len(paths), paths.shape[1] - 1
    along = normalize(np.gradient(paths, axis=1))[:, :-1]
    across = normalize(np.cross(np.eye(3)[np.abs(along).max(axis=1).argmin(axis=1)][:, None], along))
    cosine, sine, _ = azimuths(np.arange(sides) * 2.0 * np.pi / sides).T[:, :, None]
    spokes = across[:, :, None] * cosine + np.cross(along, across)[:, :, None] * sine
    walls = paths[:, :-1, None] + np.broadcast_to(radii, (count, rings))[..., None, None] * spokes
    last = (rings - 1) * sides + np.arange(sides)
    tip = np.column_stack([last, np.roll(last, -1), np.full(sides, rings * sides)])
    return repeat_faces(
        np.concatenate([walls.reshape(count, -1, 3), paths[:, -1:]], axis=1),
        np.concatenate([_grid_faces(rings, sides, True), tip]),
        np.repeat(np.broadcast_to(tones, (count, rings + 1)), [sides] * rings + [1], axis=1),
    )


def quadratic_curves(starts: Array, steps: Array, bend: Array, shares: ArrayLike) -> Array:
    """Quadratic curves, `starts + steps * t + bend * t**2`, sampled at the parameters `shares`."""
    t = np.asarray(shares)[:, None]
    return starts[:, None] + steps[:, None] * t + np.broadcast_to(bend, steps.shape)[:, None] * t**2


@cache
def dome(count: int, lowest: float = -0.45) -> PaletteMesh:
    """The unit sphere, open below `lowest`."""
    points = np.vstack([fibonacci_sphere(count, lowest), -UP])
    faces = ConvexHull(points).simplices
    faces = faces[(faces < count).all(axis=1)]
    inward = (area_vectors(points[faces]) * points[faces[:, 0]]).sum(axis=1) < 0.0
    return PaletteMesh(points[:-1], np.where(inward[:, None], faces[:, ::-1], faces), np.zeros(count))


def mound(size: ArrayLike, tone: float, center: ArrayLike = (0.0, 0.0, 0.0)) -> PaletteMesh:
    ball = dome(40, -0.7)
    return PaletteMesh(ball.points * np.asarray(size) + np.asarray(center), ball.faces, ball.tones + tone)


def ambient_occlusion(model: PaletteMesh) -> Array:
    """Voxel-based ambient occlusion: the fraction of the sky visible from each point of a unit-size model."""
    corners, corner = model.points[model.faces], np.array([-0.5, -0.5, -0.1])
    voxels = np.clip(((corners.mean(axis=1) - corner) * _VOXELS).astype(int), 0, _VOXELS + 1)
    area = np.zeros((_VOXELS + 2,) * 3)
    np.add.at(area, tuple(voxels.T), np.linalg.norm(area_vectors(corners), axis=1))
    # A ray that crosses a voxel is stopped by about a third of the area in it, over that of the voxel's side.
    stopping = ndimage.gaussian_filter(area, 0.6, mode="constant") * _VOXELS**2 / 3.0
    reach = np.array([1.6, 3.0, 4.5, 6.5, 9.0])
    padded, seen = np.pad(stopping, 9), np.zeros(area.shape)
    for steps in np.rint(fibonacci_sphere(9, 0.25)[:, None] * reach[:, None]).astype(int) + 9:
        met = [padded[tuple(slice(first, first + len(area)) for first in step)] for step in steps]
        seen += np.exp(-np.tensordot(np.gradient(reach), met, axes=1)) / 9
    places = ((model.points - corner) * _VOXELS - 0.5).T
    return np.asarray(ndimage.map_coordinates(seen, places, order=1, mode="nearest"))
