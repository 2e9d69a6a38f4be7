"""Solids, and how they are best laid out for rays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from halocline._errors import InputError
from halocline._frames import Array, transform
from halocline._geometry.heightfield import HeightField, as_height_field
from halocline._geometry.mesh import MAX_TRIANGLES, Mesh, join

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

    @property
    def bounds(self) -> Array:
        """Of each copy, shape (copies, 2, 3)."""
        low, high = self.mesh.bounds
        center = self.transforms[:, :3, :3] @ ((low + high) / 2) + self.transforms[:, :3, 3]
        half = np.abs(self.transforms[:, :3, :3]) @ ((high - low) / 2)
        return np.stack([center - half, center + half], axis=1)

    def as_one_mesh(self) -> Mesh:
        return join([self.mesh.transformed(matrix) for matrix in self.transforms])


@dataclass(frozen=True)
class Piece:
    """A solid as the ray scene will hold it, measured from the scene's origin."""

    solid: Solid
    field: HeightField | None = None
    cuts: tuple[int, ...] = ()
    """The faces at which it is split into patches, each with a box of its own."""


def origin_near(points: Array) -> Array:
    """A round point near these to measure from, so that float32 serves a stage in map coordinates too."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(3)
    return np.rint(middle / 1024.0) * [1024.0, 1024.0, 0.0]


def arrange(solids: Sequence[Solid], origin: Array) -> list[Piece]:
    """The solids as instances, height grids, and one merged mesh for the rest of each label, prop and material."""
    pieces: list[Piece] = []
    loose: dict[tuple[str, str | None, str], list[Mesh]] = {}
    triangles, unmoved = 0, np.eye(4)[None]
    for solid in solids:
        transforms = transform(-origin) @ solid.transforms
        gram = np.einsum("kij,kil->kjl", transforms[:, :3, :3], transforms[:, :3, :3])
        size = gram[:, :1, :1]
        # A stretched copy has other nearest points than its original, so it needs triangles of its own.
        shared = (np.abs(gram - size * np.eye(3)) < 1e-4 * size).all(axis=(1, 2)) & (len(transforms) > 1)
        if shared.any():
            pieces.append(Piece(replace(solid, transforms=transforms[shared])))
        if (triangles := triangles + (~shared).sum() * len(solid.mesh.faces)) > MAX_TRIANGLES:
            raise InputError(f"the stage has over {MAX_TRIANGLES:,} triangles. Scale instances evenly to share theirs.")
        if not shared.all():
            mesh = replace(solid, transforms=transforms[~shared]).as_one_mesh()
            if field := as_height_field(mesh):
                pieces.append(Piece(replace(solid, mesh=mesh, transforms=unmoved), field))
            else:
                loose.setdefault((solid.label, solid.prop, solid.material), []).append(mesh)
    for owner, meshes in loose.items():
        mesh, cuts = _in_patches(join(meshes))
        pieces.append(Piece(Solid(mesh, unmoved, *owner), cuts=cuts))
    return pieces


def _in_patches(mesh: Mesh) -> tuple[Mesh, tuple[int, ...]]:
    """The faces sorted into compact runs, and where the runs meet. One box round a long pipe would catch every ray."""
    centers, patches = mesh.corners.mean(axis=1), [np.arange(len(mesh.faces))]
    while len(patches) < _MOST_PATCHES and len(patches[0]) >= 2 * _FEWEST_FACES:
        ordered = [each[np.argsort(centers[each, np.ptp(centers[each], axis=0).argmax()])] for each in patches]
        patches = [half for each in ordered for half in np.array_split(each, 2)]
    order = np.concatenate(patches)
    colors = mesh.colors if mesh.colors.ndim == 1 else mesh.colors[order]
    return Mesh(mesh.points, mesh.faces[order], colors), tuple(
        np.cumsum([len(each) for each in patches[:-1]], dtype=int)
    )
