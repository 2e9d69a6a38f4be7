"""Closed meshes of primitive shapes. Round ones have their axis along z."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull, QhullError

from halocline._frames import Array
from halocline._mesh.mesh import Indices, Mesh, area_vectors, triangulate


def grid_quads(rows: int, columns: int) -> Indices:
    """The cells of points stored row after row, anticlockwise when rows run north and columns east."""
    first = (np.arange(rows - 1)[:, None] * columns + np.arange(columns - 1)).ravel()
    return first[:, None] + np.array([0, 1, columns + 1, columns])


def split_quads(quads: Indices) -> Indices:
    return quads[:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3)


def box(size: ArrayLike, center: ArrayLike = (0, 0, 0)) -> Mesh:
    signs = np.array([[x, y, z] for z in (-1, 1) for y in (-1, 1) for x in (-1, 1)])
    quads = np.array([[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]])
    return Mesh(signs * np.asarray(size) / 2.0 + np.asarray(center), split_quads(quads))


def loft(rings: Array) -> Mesh:
    """A surface over successive rings of points, shape (rings, sides, 3). A ring of no size is a single point."""
    count, sides = rings.shape[:2]
    index = np.arange(count * sides).reshape(count, sides)
    poles = np.ptp(rings, axis=1).max(axis=1) == 0
    index[poles] = index[poles, :1]
    turned = np.roll(index, -1, axis=1)
    faces = split_quads(np.stack([index[:-1], turned[:-1], turned[1:], index[1:]], axis=-1).reshape(-1, 4))
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    used, faces = np.unique(faces, return_inverse=True)
    return Mesh(rings.reshape(-1, 3)[used], faces.reshape(-1, 3))


def revolve(profile: ArrayLike, sides: int = 48) -> Mesh:
    """A surface of revolution about z, from (radius, z) pairs listed from the bottom up the outside."""
    radius, z = np.asarray(profile, dtype=np.float64).T[:, :, None]
    angle = np.arange(sides) * 2 * np.pi / sides
    return loft(np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), axis=-1))


def cylinder(radius: float, height: float, sides: int = 48, top_radius: float | None = None) -> Mesh:
    top = radius if top_radius is None else top_radius
    return revolve([(0, -height / 2), (radius, -height / 2), (top, height / 2), (0, height / 2)], sides)


def capsule(radius: float, height: float, sides: int = 48, top_radius: float | None = None) -> Mesh:
    """A capsule along z. `height` is that of the straight part."""
    angle = np.linspace(0, np.pi / 2, sides // 4 + 1)
    bowl = np.stack([np.sin(angle), -np.cos(angle)], axis=1)
    lower = bowl * radius - [0, height / 2]
    upper = bowl[::-1] * [1, -1] * (radius if top_radius is None else top_radius) + [0, height / 2]
    return revolve(np.concatenate([lower, upper if height else upper[1:]]), sides)


def sphere(radius: float, sides: int = 48) -> Mesh:
    return capsule(radius, 0.0, sides)


def tube(path: ArrayLike, radius: float, sides: int = 12) -> Mesh:
    """A round bar with flat ends along a path of shape (n, 3)."""
    centers = np.asarray(path, dtype=np.float64)
    along = np.gradient(centers, axis=0)
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    across = np.cross(np.eye(3)[np.abs(along).max(axis=0).argmin()], along)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angle = (np.arange(sides) * 2 * np.pi / sides)[:, None]
    spokes = across[:, None] * np.cos(angle) + np.cross(along, across)[:, None] * np.sin(angle)
    ends = np.repeat(centers[[0, -1], None], sides, axis=1)
    return loft(np.concatenate([ends[:1], centers[:, None] + radius * spokes, ends[1:]]))


def prism(outline: ArrayLike, height: float) -> Mesh:
    """Extrude an anticlockwise outline in the xy plane along z."""
    flat = np.asarray(outline, dtype=np.float64)
    count = len(flat)
    sides = loft(np.stack([np.column_stack([flat, np.full(count, z)]) for z in (-height / 2, height / 2)]))
    cap, _ = triangulate(sides.points, np.array([count]), np.arange(count))
    return Mesh(sides.points, np.concatenate([sides.faces, cap[:, ::-1], cap + count]))


def convex_hull(points: Array) -> Mesh | None:
    """The convex hull as a mesh; None for coplanar points."""
    try:
        hull = ConvexHull(points)
    except (QhullError, ValueError):
        return None
    faces = hull.simplices
    inward = np.einsum("fi,fi->f", area_vectors(points[faces]), hull.equations[:, :3]) < 0
    used, faces = np.unique(np.where(inward[:, None], faces[:, ::-1], faces), return_inverse=True)
    return Mesh(points[used], faces.reshape(-1, 3))
