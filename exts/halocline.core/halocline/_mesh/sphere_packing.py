"""Sphere packing: approximate a closed mesh by spheres, which are its collision geometry."""

from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.distance import cdist

from halocline._frames import Array
from halocline._mesh.mesh import Mesh, area_vectors

_SAMPLES = 1200
_MAX_INNER = 128
_GAP = 0.025
"""Filling stops once the surface is everywhere within this share of the mesh's size from a sphere."""


def pack_spheres(mesh: Mesh) -> Array:
    """Contact spheres as rows of x, y, z and radius. All are within the convex hull, so a flat face rests flat."""
    return _pack((mesh.points.round(6) + 0.0).astype(np.float64).tobytes(), mesh.faces.astype(np.int64).tobytes())


@lru_cache(maxsize=8)
def _pack(points: bytes, faces: bytes) -> Array:
    """Pack a mesh with spheres. Cached, because a fleet is mostly copies of a few models."""
    mesh = Mesh(np.frombuffer(points).reshape(-1, 3), np.frombuffer(faces, np.int64).reshape(-1, 3))
    hull = ConvexHull(mesh.points)
    planes = np.unique(hull.equations.round(12), axis=0)
    return np.concatenate([_corner_spheres(mesh.points[hull.vertices], planes), _inner_spheres(mesh, planes)])


def find_anchors(spheres: Array) -> Array:
    """For each sphere, a point deep inside the body: the centre of the nearest large sphere."""
    large = spheres[spheres[:, 3] >= 0.6 * spheres[:, 3].max(initial=0.0), :3]
    return large[cdist(spheres[:, :3], large).argmin(axis=1)] if len(spheres) else large


def _corner_spheres(outline: Array, planes: Array) -> Array:
    """Small spheres tucked into the corners of the convex hull."""
    center, extent = outline.mean(axis=0), np.ptp(outline, axis=0)
    radius = min(0.02, 0.02 * np.linalg.norm(extent), -0.5 * (planes[:, :3] @ center + planes[:, 3]).max())
    shrunk = planes + np.array([0.0, 0.0, 0.0, radius])
    corners = HalfspaceIntersection(shrunk, center, qhull_options="QJ").intersections
    directions = np.stack(np.meshgrid(*[np.linspace(-1, 1, 5)] * 3), axis=-1).reshape(-1, 3)
    directions = directions[np.abs(directions).max(axis=1) == 1] / extent
    chosen = np.unique(corners[(corners @ directions.T).argmax(axis=0)].round(6), axis=0)
    return np.column_stack([chosen, np.full(len(chosen), radius)])


def _inner_spheres(mesh: Mesh, planes: Array) -> Array:
    """Greedy set cover of the surface by the largest spheres that touch it from inside."""
    random = np.random.default_rng(0)
    areas = area_vectors(mesh.corners)
    sizes = np.linalg.norm(areas, axis=1)
    face = np.searchsorted(np.cumsum(sizes), (np.arange(_SAMPLES) + 0.5) / _SAMPLES * sizes.sum())
    samples = np.einsum("sc,sci->si", random.dirichlet(np.ones(3), _SAMPLES), mesh.corners[face])
    inward = -areas[face] / sizes[face, None]

    ahead = inward @ samples.T - np.einsum("si,si->s", inward, samples)[:, None]
    fits = cdist(samples, samples, "sqeuclidean") / (2 * np.maximum(ahead, 1e-12))
    radii = np.where(ahead > 1e-4 * mesh.size, fits, mesh.size).min(axis=1)
    centers = samples + radii[:, None] * inward
    for some in np.array_split(planes, -(-len(planes) // 2000)):
        radii = np.minimum(radii, -(centers @ some[:, :3].T + some[:, 3]).max(axis=1))

    covers = (cdist(centers, samples) - radii[:, None] < _GAP * mesh.size) & (radii[:, None] > 2e-3 * mesh.size)
    chosen: list[int] = []
    uncovered, gains = np.ones(_SAMPLES, dtype=bool), covers.sum(axis=1)
    while gains.any() and len(chosen) < _MAX_INNER:
        chosen.append(int(gains.argmax()))
        gains -= covers[:, uncovered & covers[chosen[-1]]].sum(axis=1)
        uncovered &= ~covers[chosen[-1]]
    return np.column_stack([centers[chosen], radii[chosen]])
