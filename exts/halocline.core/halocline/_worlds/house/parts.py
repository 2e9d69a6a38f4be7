"""Mesh builder and material palette for procedural furniture.

A piece is modelled with x across it, y from its back at 0 to its front, and z up from the floor.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from halocline._frames import Array, matrix_from_rpy, transform
from halocline._mesh import primitives
from halocline._mesh.mesh import Mesh, join

Span = float | tuple[float, float]
"""An interval, or a width centred on zero."""
_ARC = np.radians(np.add.outer([0, 90, 180, 270], [0, 30, 60, 90])).ravel()
_OUTWARD = np.column_stack([np.cos(_ARC), np.sin(_ARC)])
_QUADRANTS = np.repeat([(1, 1), (-1, 1), (-1, -1), (1, -1)], 4, axis=0)
_FRONT_TO_X = matrix_from_rpy((0.0, 0.0, -np.pi / 2)).round()


@dataclass(frozen=True)
class Finish:
    material: str
    color: tuple[float, ...]
    """Linear RGB."""

    def shaded(self, factor: float) -> "Finish":
        return Finish(self.material, tuple(min(factor * band, 0.92) for band in self.color))


def finish(code: str, material: str = "plastic") -> Finish:
    """A finish from six hexadecimal digits of sRGB."""
    return Finish(material, tuple(round((band / 255) ** 2.2, 4) for band in bytes.fromhex(code)))


OAK, WALNUT, PINE = finish("c49a66", "wood"), finish("74492e", "wood"), finish("dfc08c", "wood")
WHITE, CREAM, STEEL, SLATE, BLACK = map(finish, ("f1f1ee", "e8dfca", "b4b9be", "4d535a", "202226"))
NAVY, TEAL, SAGE, MOSS, SKY = map(finish, ("34496e", "2f7a80", "9db39a", "5b7444", "9cc0dc"))
RUST, WINE, MUSTARD, BLUSH, GREY = map(finish, ("b85f3a", "85313c", "d9a733", "dba9a0", "92969b"))
TAN, BRASS, GLASS, SCREEN = map(finish, ("a8713f", "c9a558", "c3dde4", "121a26"))
BRIGHTS = (NAVY, RUST, MUSTARD, TEAL, WINE, CREAM, MOSS, SKY, SLATE)


@dataclass(frozen=True, eq=False)
class Furniture:
    """A furniture model. Its origin is under its middle, and its front faces +x."""

    label: str
    meshes: dict[str, Mesh]
    """One mesh for each material."""
    size: Array
    top: float
    """The height at which things stand on it."""


def _ends(span: Span) -> tuple[float, float]:
    return (min(span), max(span)) if isinstance(span, tuple) else (-span / 2, span / 2)


class MeshBuilder:
    def __init__(self) -> None:
        self._meshes: dict[str, list[Mesh]] = defaultdict(list)

    def add(self, mesh: Mesh, paint: Finish) -> None:
        self._meshes[paint.material].append(mesh.colored(paint.color))

    def box(self, x: Span, y: Span, z: Span, paint: Finish, fillet: float = 0.0, lean_deg: float = 0.0) -> None:
        """Add a box, with edges filleted to the radius `fillet`. It leans back about its middle."""
        low, high = np.array([_ends(x), _ends(y), _ends(z)]).T
        size = high - low
        if fillet:
            radius, angles = min(fillet, 0.49 * size.min()), np.radians([0, 30, 60, 90])
            insets, rises = radius * (1 - np.sin(angles)), radius * (1 - np.cos(angles)) - size[2] / 2
            steps = zip([*insets, *insets[::-1]], [*rises, *-rises[::-1]], strict=True)
            mesh = _loft_rectangles([(*(size[:2] - 2 * inset), 1.02 * radius - inset, z) for inset, z in steps])
        else:
            mesh = primitives.box(size)
        if lean_deg:
            mesh = mesh.transformed(transform(rotation=matrix_from_rpy((np.radians(lean_deg), 0.0, 0.0))))
        self.add(mesh.translated((low + high) / 2), paint)

    def loft(self, x: float, y: float, rings: Sequence[Sequence[float]], paint: Finish) -> None:
        """Loft rounded rectangles (width, depth, corner radius, z), up the outside and down into any hollow."""
        self.add(_loft_rectangles(rings).translated((x, y, 0.0)), paint)

    def revolve(self, x: float, y: float, profile: Sequence[tuple[float, float]], paint: Finish) -> None:
        """Add a surface of revolution, from (radius, z) pairs from the bottom up."""
        sides = 20 if max(radius for radius, _ in profile) > 0.04 else 8
        closed = [(0.0, profile[0][1]), *profile, (0.0, profile[-1][1])]
        self.add(primitives.revolve(closed, sides).translated((x, y, 0.0)), paint)

    def cylinder(self, x: float, y: float, z: tuple[float, float], radius: float, paint: Finish) -> None:
        self.revolve(x, y, [(radius, z[0]), (radius, z[1])], paint)

    def tube(self, path: ArrayLike, radius: float, paint: Finish) -> None:
        self.add(primitives.tube(path, radius, 20 if radius > 0.04 else 8), paint)

    def ellipsoid(self, center: ArrayLike, radii: ArrayLike, paint: Finish, rpy: ArrayLike = (0, 0, 0)) -> None:
        placed = transform(center, matrix_from_rpy(np.asarray(rpy)), np.broadcast_to(radii, 3))
        self.add(_BALL.transformed(placed), paint)

    def legs(self, x: float, y: tuple[float, float], top: float, radius: float, paint: Finish) -> None:
        """Add four tapered legs."""
        for across in (-x / 2, x / 2):
            for ahead in y:
                self.revolve(across, ahead, [(0.7 * radius, 0.0), (radius, top)], paint)

    def meshes(self) -> dict[str, Mesh]:
        return {material: join(meshes) for material, meshes in self._meshes.items()}

    def build(self, label: str, top: float | None = None) -> Furniture:
        meshes = self.meshes()
        points = np.concatenate([mesh.points for mesh in meshes.values()]) @ _FRONT_TO_X.T
        low, high = points.min(axis=0), points.max(axis=0)
        placed = transform(-np.append((low + high)[:2] / 2, low[2]), _FRONT_TO_X)
        meshes = {material: mesh.transformed(placed) for material, mesh in meshes.items()}
        return Furniture(label, meshes, high - low, float((high[2] if top is None else top) - low[2]))


_BALL = primitives.sphere(1.0, 12)


def _loft_rectangles(rings: Sequence[Sequence[float]]) -> Mesh:
    rows = np.array([(0, 0, 0, rings[0][3]), *rings, (0, 0, 0, rings[-1][3])], dtype=float)[:, None]
    radius = np.minimum(rows[..., 2:3], 0.495 * rows[..., :2].min(axis=-1, keepdims=True))
    outline = _QUADRANTS * (rows[..., :2] / 2 - radius) + _OUTWARD * radius
    return primitives.loft(np.dstack([outline, np.broadcast_to(rows[..., 3], outline.shape[:2])]))
