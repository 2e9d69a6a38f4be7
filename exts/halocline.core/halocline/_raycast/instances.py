"""Mesh instances: their batching for ray casting, and the object ids of instance segmentation.

An object is a vehicle, a prop, a labelled prim or a scattered instance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halocline._errors import InputError
from halocline._frames import Array, transform, transform_points
from halocline._mesh.mesh import MAX_TRIANGLES, Indices, Mesh, join
from halocline._raycast.heightfield import HeightField, as_height_field

OWNER = np.dtype([("name", object), ("frame", np.float64, (4, 4))])
"""An object that can be counted, and its transform to the world. No object has the empty name."""
_MAX_PATCHES = 32
_MIN_PATCH_FACES = 128


@dataclass(frozen=True)
class Solid:
    """Instances of one mesh."""

    mesh: Mesh
    transforms: Array
    """To the world, shape (copies, 4, 4)."""
    label: str = "object"
    prop: str | None = None
    material: str = "rock"
    owners: NDArray[np.void] | None = None
    """The `OWNER` that each copy is part of."""

    @property
    def ownership(self) -> NDArray[np.void]:
        if self.owners is not None:
            return self.owners
        unowned = np.zeros(len(self.transforms), OWNER)
        unowned["name"] = ""
        return unowned

    def select(self, copies: NDArray[np.bool_]) -> "Solid":
        return (
            self if copies.all() else replace(self, transforms=self.transforms[copies], owners=self.ownership[copies])
        )

    def with_owner(self, name: str, frame: Array) -> "Solid":
        """The solid, with this owner assigned to every copy that has none."""
        owners = self.ownership.copy()
        owners[owners["name"] == ""] = (name, frame)
        return replace(self, owners=owners)

    def instanced(self, places: Array) -> "Solid":
        """The whole solid, repeated at each of these transforms."""
        owners = np.tile(self.ownership, len(places))
        owners["frame"] = (places[:, None] @ self.ownership["frame"]).reshape(-1, 4, 4)
        return replace(self, transforms=(places[:, None] @ self.transforms).reshape(-1, 4, 4), owners=owners)

    @property
    def bounds(self) -> Array:
        """The axis-aligned bounds of each copy, shape (copies, 2, 3)."""
        low, high = self.mesh.bounds
        center = self.transforms[:, :3, :3] @ ((low + high) / 2) + self.transforms[:, :3, 3]
        half = np.abs(self.transforms[:, :3, :3]) @ ((high - low) / 2)
        return np.stack([center - half, center + half], axis=1)

    def as_one_mesh(self) -> Mesh:
        return join([self.mesh.transformed(matrix) for matrix in self.transforms])


def body_solid(mesh: Mesh, label: str = "vehicle", prop: str | None = None, material: str = "plastic") -> Solid:
    """A moving body, in its own frame."""
    return Solid(mesh, np.eye(4)[None], label, prop, material)


@dataclass(frozen=True)
class InstanceBatch:
    """A solid as the ray scene stores it, measured from the scene's origin."""

    solid: Solid
    field: HeightField | None = None
    splits: tuple[int, ...] = ()
    """The faces at which it is split into patches, each with a box of its own."""
    copy_ids: Indices | int = -1
    """The object id of each copy, as `Instance.object_id`."""
    face_ids: Indices | int = 0


def origin_near(points: Array) -> Array:
    """A round point near these to measure from, so that float32 serves a stage in map coordinates too."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(3)
    return np.rint(middle / 1024.0) * [1024.0, 1024.0, 0.0]


def batch_instances(solids: Sequence[Solid], objects: Sequence[Indices], origin: Array) -> list[InstanceBatch]:
    """The solids as instances, height fields, and one merged mesh for the rest of each label, prop and material.

    `objects` has an object id for each copy of each solid, which is carried along.
    """
    batches: list[InstanceBatch] = []
    loose: dict[tuple[str, str | None, str], list[tuple[Mesh, Indices]]] = {}
    triangles, unmoved = 0, np.eye(4)[None]
    for solid, ids in zip(solids, objects, strict=True):
        transforms, kind = transform(-origin) @ solid.transforms, (solid.label, solid.prop, solid.material)
        gram = np.einsum("kij,kil->kjl", transforms[:, :3, :3], transforms[:, :3, :3])
        size = gram[:, :1, :1]
        # A stretched copy has other nearest points than its original, so it needs triangles of its own.
        shared = (np.abs(gram - size * np.eye(3)) < 1e-4 * size).all(axis=(1, 2)) & (len(transforms) > 1)
        if shared.any():
            batches.append(InstanceBatch(Solid(solid.mesh, transforms[shared], *kind), copy_ids=ids[shared]))
        if (triangles := triangles + (~shared).sum() * len(solid.mesh.faces)) > MAX_TRIANGLES:
            raise InputError(f"the stage has over {MAX_TRIANGLES:,} triangles. Scale instances evenly to share theirs.")
        if not shared.all():
            mesh = Solid(solid.mesh, transforms[~shared]).as_one_mesh()
            by_face = np.repeat(ids[~shared], len(solid.mesh.faces))
            if field := as_height_field(mesh):
                batches.append(InstanceBatch(Solid(mesh, unmoved, *kind), field, face_ids=by_face))
            else:
                loose.setdefault(kind, []).append((mesh, by_face))
    for kind, parts in loose.items():
        mesh, by_face = join([mesh for mesh, _ in parts]), np.concatenate([ids for _, ids in parts])
        order, splits = _split_patches(mesh)
        batches.append(
            InstanceBatch(Solid(mesh.reordered(order), unmoved, *kind), splits=splits, face_ids=by_face[order])
        )
    return batches


def _split_patches(mesh: Mesh) -> tuple[Indices, tuple[int, ...]]:
    """The face order and split points of compact patches. One box round a long pipe would catch every ray."""
    centers, patches = mesh.corners.mean(axis=1), [np.arange(len(mesh.faces))]
    while len(patches) < _MAX_PATCHES and len(patches[0]) >= 2 * _MIN_PATCH_FACES:
        ordered = [each[np.argsort(centers[each, np.ptp(centers[each], axis=0).argmax()])] for each in patches]
        patches = [half for each in ordered for half in np.array_split(each, 2)]
    return np.concatenate(patches), tuple(np.cumsum([len(each) for each in patches[:-1]], dtype=int))


@dataclass(frozen=True)
class ObjectInstance:
    """A labelled object, with the tightest oriented bounding box along its own axes."""

    name: str
    label: str
    center: Array
    """In the world or, for a moving body, in its own frame."""
    rotation: Array
    size: Array
    prop: str | None = None
    """The prop that it is, or is part of."""


def _fit_box(name: str, label: str, points: Array, rotation: Array) -> ObjectInstance:
    along = np.einsum("pi,ij->pj", points, rotation)
    low, high = along.min(axis=0), along.max(axis=0)
    return ObjectInstance(name, label, rotation @ (low + high) / 2, rotation, high - low)


class ObjectTable:
    """A scene's objects by id, from 1, the moving bodies first. 0 is the background, such as the terrain."""

    def __init__(self, solids: Sequence[Solid], moving: dict[str, Solid]) -> None:
        self._solids, self._moving = solids, list(moving.items())
        self._cache: dict[int, ObjectInstance] = {}
        self._owners = np.concatenate([solid.ownership for solid in solids]) if solids else None
        self._starts = np.cumsum([0, *(len(solid.transforms) for solid in solids)])
        self._ids = np.zeros(self._starts[-1], dtype=np.int32)
        if self._owners is not None and (owned := self._owners["name"] != "").any():
            # The parts of one object share its name and its frame.
            _, names = np.unique(self._owners["name"][owned], return_inverse=True)
            keys = np.column_stack([names, self._owners["frame"][owned].reshape(-1, 16)])
            order = np.lexsort(keys.T[::-1])
            is_new = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(axis=1))
            self._ids[np.flatnonzero(owned)[order]] = len(moving) + np.cumsum(is_new)

    @property
    def solids(self) -> Sequence[Solid]:
        """The fixed solids."""
        return self._solids

    @property
    def count(self) -> int:
        return max(int(self._ids.max(initial=0)), len(self._moving))

    @property
    def ids(self) -> list[Indices]:
        """For each solid, the object id of each of its copies."""
        return np.split(self._ids, self._starts[1:])[:-1]

    @cached_property
    def _order(self) -> tuple[Indices, Indices]:
        order = np.argsort(self._ids, kind="stable")
        return order, self._ids[order]

    def __getitem__(self, number: int) -> ObjectInstance:
        if number not in self._cache:
            self._cache[number] = self._measure(number)
        return self._cache[number]

    def _measure(self, number: int) -> ObjectInstance:
        if number <= len(self._moving):
            name, body = self._moving[number - 1]
            return _fit_box(name, body.label, body.mesh.points, np.eye(3))
        assert self._owners is not None
        order, ordered = self._order
        copies = order[np.searchsorted(ordered, number) : np.searchsorted(ordered, number, "right")]
        solids = np.searchsorted(self._starts, copies, "right") - 1
        points = [
            transform_points(self._solids[solid].transforms[copy], self._solids[solid].mesh.points)
            for solid, copy in zip(solids, copies - self._starts[solids], strict=True)
        ]
        owner = self._owners[copies[0]]
        left, _, right = np.linalg.svd(owner["frame"][:3, :3])
        rotation = left @ right * [1.0, 1.0, np.sign(np.linalg.det(left @ right))]
        first = self._solids[solids[0]]
        return replace(_fit_box(owner["name"], first.label, np.concatenate(points), rotation), prop=first.prop)
