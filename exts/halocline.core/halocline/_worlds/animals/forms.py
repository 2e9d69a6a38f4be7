"""Mesh, vertex colour and forward kinematics helpers that the animals share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from halocline._frames import Array, transform
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh

MIRROR = transform(scale=np.array([1.0, -1.0, 1.0]))
"""Reflection from the left side to the right."""
_PUPIL = (0.004, 0.004, 0.006)


def tinted(mesh: Mesh, colors: ArrayLike) -> Mesh:
    """The mesh with one colour, or one for each point."""
    return Mesh(mesh.points, mesh.faces, np.broadcast_to(colors, mesh.points.shape)[mesh.faces].astype(np.float32))


def blend(under: ArrayLike, over: ArrayLike, share: Array) -> Array:
    return np.asarray(under) + np.subtract(over, under) * share[..., None]


def grid_mesh(points: Array) -> Mesh:
    """Triangulate a grid of shape (rows, columns, 3), whose points keep their order."""
    return Mesh(points.reshape(-1, 3), primitives.split_quads(primitives.grid_quads(*points.shape[:2])))


def limb(sections: ArrayLike, rings: int = 24, sides: int = 16, up: ArrayLike = (0, 0, 1)) -> Mesh:
    """A closed loft through cross-sections of x, y, z, half-width and half-thickness towards `up`."""
    given = np.asarray(sections, dtype=np.float64)
    along = np.append(0.0, np.cumsum(np.linalg.norm(np.diff(given[:, :3], axis=0), axis=1)))
    curve = PchipInterpolator(along, given)
    rows = curve(np.linspace(0.0, along[-1], rings))
    ahead = np.gradient(rows[:, :3], axis=0)
    ahead /= np.linalg.norm(ahead, axis=1, keepdims=True)
    across = np.cross(np.asarray(up), ahead)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    angle = (np.arange(sides) * 2 * np.pi / sides)[:, None]
    spokes = (across * rows[:, 3:4])[:, None] * np.cos(angle)
    spokes = spokes + (np.cross(ahead, across) * rows[:, 4:5])[:, None] * np.sin(angle)

    def cap(end: int, sign: float) -> Array:
        bulge, steps = sign * ahead[end] * rows[end, 3:].min(), ((0.85, 0.53), (0.5, 0.87), (0.0, 1.0))
        return np.array([rows[end, :3] + bulge * out + spokes[end] * size for size, out in steps])

    return primitives.loft(np.concatenate([cap(0, -1.0)[::-1], rows[:, None, :3] + spokes, cap(-1, 1.0)]))


def eye(center: ArrayLike, facing: ArrayLike, radius: float, iris: ArrayLike) -> Mesh:
    """A low dome, with its pupil."""
    across = np.array([1.1, 1.0, 0.92, 0.66, 0.58, 0.3, 0.0])
    dome = primitives.revolve(radius * np.column_stack([across, 0.45 - 0.55 * across**2.5]), 12)
    out = np.linalg.norm(dome.points[:, :2], axis=1) / radius
    colors = np.where(out[:, None] < 0.62, _PUPIL, np.multiply(iris, np.where(out > 0.96, 0.3, 1.0)[:, None]))
    turn = Rotation.align_vectors([np.asarray(facing, dtype=float)], [[0.0, 0.0, 1.0]])[0].as_matrix()
    return tinted(dome, colors).transformed(transform(center, turn))


def pose_chain(pivots: Sequence[ArrayLike], turns: Sequence[Rotation]) -> Array:
    """Forward kinematics of a serial chain whose parts are modelled in place, as the joints of `AnimatedMesh`.

    Each turn has one rotation for each frame.
    """
    joints, turn, shift = [], Rotation.identity(len(turns[0])), np.zeros((len(turns[0]), 3))
    for pivot, own in zip(pivots, turns, strict=True):
        hinge = np.array(pivot, dtype=float)
        shift, turn = shift + turn.apply(hinge - own.apply(hinge)), turn * own
        joints.append(np.hstack([shift, turn.as_quat()]))
    return np.stack(joints, axis=1)


def mirrored(joints: Array) -> Array:
    """The joint poses of the same parts on the other side."""
    return joints * [1.0, -1.0, 1.0, -1.0, 1.0, -1.0, 1.0]


def rotation(axis: str, degrees: Array) -> Rotation:
    return Rotation.from_rotvec(np.radians(degrees)[:, None] * np.eye(3)["xyz".index(axis)])
