"""Solids, and how they are best laid out for rays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from halocline._errors import InputError
from halocline._frames import Array, transform
from halocline._geometry.heightfield import HeightField, as_height_field
from halocline._geometry.mesh import MAX_TRIANGLES, Indices, Mesh, join

OWNER = np.dtype([("name", object), ("frame", np.float64, (4, 4))])
"""An object that can be counted, and its transform to the world. No object has the empty name."""
_MOST_PATCHES = 32
_FEWEST_FACES = 128


@dataclass(frozen=True)
class Solid:
    """Copies of one mesh."""

    mesh: Mesh
    transforms: Array
    """To the world, shape (copies, 4, 4)."""
    label: str = "object"
    prop: str | None = None
    material: str = "rock"
    owners: NDArray[np.void] | None = None
    """The `OWNER` that each copy is part of."""

    @property
    def owned(self) -> NDArray[np.void]:
        if self.owners is not None:
            return self.owners
        nobody = np.zeros(len(self.transforms), OWNER)
        nobody["name"] = ""
        return nobody

    def only(self, copies: NDArray[np.bool_]) -> "Solid":
        return self if copies.all() else replace(self, transforms=self.transforms[copies], owners=self.owned[copies])

    def claimed(self, name: str, frame: Array) -> "Solid":
        """With every copy that has no owner given this one."""
        owners = self.owned.copy()
        owners[owners["name"] == ""] = (name, frame)
        return replace(self, owners=owners)

    def copied(self, places: Array) -> "Solid":
        """All of it, at each of these transforms."""
        owners = np.tile(self.owned, len(places))
        owners["frame"] = (places[:, None] @ self.owned["frame"]).reshape(-1, 4, 4)
        return replace(self, transforms=(places[:, None] @ self.transforms).reshape(-1, 4, 4), owners=owners)

    @property
    def bounds(self) -> Array:
        """Of each copy, shape (copies, 2, 3)."""
        low, high = self.mesh.bounds
        center = self.transforms[:, :3, :3] @ ((low + high) / 2) + self.transforms[:, :3, 3]
        half = np.abs(self.transforms[:, :3, :3]) @ ((high - low) / 2)
        return np.stack([center - half, center + half], axis=1)

    def as_one_mesh(self) -> Mesh:
        return join([self.mesh.transformed(matrix) for matrix in self.transforms])


def carried(mesh: Mesh, label: str = "vehicle", prop: str | None = None, material: str = "plastic") -> Solid:
    """A moving body, in its own frame."""
    return Solid(mesh, np.eye(4)[None], label, prop, material)


@dataclass(frozen=True)
class Piece:
    """A solid as the ray scene will hold it, measured from the scene's origin."""

    solid: Solid
    field: HeightField | None = None
    cuts: tuple[int, ...] = ()
    """The faces at which it is split into patches, each with a box of its own."""
    copy_things: Indices | int = -1
    """As `Placed.thing`."""
    face_things: Indices | int = 0


def origin_near(points: Array) -> Array:
    """A round point near these to measure from, so that float32 serves a stage in map coordinates too."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(3)
    return np.rint(middle / 1024.0) * [1024.0, 1024.0, 0.0]


def arrange(solids: Sequence[Solid], things: Sequence[Indices], origin: Array) -> list[Piece]:
    """The solids as instances, height grids, and one merged mesh for the rest of each label, prop and material.

    `things` has a number for each copy of each solid, which stays with it.
    """
    pieces: list[Piece] = []
    loose: dict[tuple[str, str | None, str], list[tuple[Mesh, Indices]]] = {}
    triangles, unmoved = 0, np.eye(4)[None]
    for solid, numbers in zip(solids, things, strict=True):
        transforms, kind = transform(-origin) @ solid.transforms, (solid.label, solid.prop, solid.material)
        gram = np.einsum("kij,kil->kjl", transforms[:, :3, :3], transforms[:, :3, :3])
        size = gram[:, :1, :1]
        # A stretched copy has other nearest points than its original, so it needs triangles of its own.
        shared = (np.abs(gram - size * np.eye(3)) < 1e-4 * size).all(axis=(1, 2)) & (len(transforms) > 1)
        if shared.any():
            pieces.append(Piece(Solid(solid.mesh, transforms[shared], *kind), copy_things=numbers[shared]))
        if (triangles := triangles + (~shared).sum() * len(solid.mesh.faces)) > MAX_TRIANGLES:
            raise InputError(f"the stage has over {MAX_TRIANGLES:,} triangles. Scale instances evenly to share theirs.")
        if not shared.all():
            mesh = Solid(solid.mesh, transforms[~shared]).as_one_mesh()
            by_face = np.repeat(numbers[~shared], len(solid.mesh.faces))
            if field := as_height_field(mesh):
                pieces.append(Piece(Solid(mesh, unmoved, *kind), field, face_things=by_face))
            else:
                loose.setdefault(kind, []).append((mesh, by_face))
    for kind, parts in loose.items():
        mesh, by_face = join([mesh for mesh, _ in parts]), np.concatenate([numbers for _, numbers in parts])
        order, cuts = _in_patches(mesh)
        pieces.append(Piece(Solid(mesh.reordered(order), unmoved, *kind), cuts=cuts, face_things=by_face[order]))
    return pieces


def _in_patches(mesh: Mesh) -> tuple[Indices, tuple[int, ...]]:
    """The faces sorted into compact runs, and where the runs meet. One box round a long pipe would catch every ray."""
    centers, patches = mesh.corners.mean(axis=1), [np.arange(len(mesh.faces))]
    while len(patches) < _MOST_PATCHES and len(patches[0]) >= 2 * _FEWEST_FACES:
        ordered = [each[np.argsort(centers[each, np.ptp(centers[each], axis=0).argmax()])] for each in patches]
        patches = [half for each in ordered for half in np.array_split(each, 2)]
    return np.concatenate(patches), tuple(np.cumsum([len(each) for each in patches[:-1]], dtype=int))
