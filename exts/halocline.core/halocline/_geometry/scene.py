"""Build the ray scene from a stage's solids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch_on_all_cores, struct_array
from halocline._errors import InputError
from halocline._frames import Array, transform
from halocline._geometry.heightfield import HeightField, as_height_field, pack_terrain
from halocline._geometry.mesh import MAX_TRIANGLES, Indices, Mesh, join
from halocline._geometry.queries import Bounds, Placed, Rays, Scene, View, cast_rays, measure_clearance

FIXED_LABELS = ("none", "water", "leak", "vehicle")
FURTHEST = 1e9
_NOWHERE = 1e18


@dataclass(frozen=True)
class Solid:
    """Copies of one mesh."""

    mesh: Mesh
    transforms: Array
    """To the world, shape (copies, 4, 4)."""
    label: str = "object"
    prop: str | None = None

    @property
    def bounds(self) -> Array:
        """Of each copy, shape (copies, 2, 3)."""
        return _moved_bounds(self.mesh, self.transforms)

    def as_one_mesh(self) -> Mesh:
        return join([self.mesh.transformed(matrix) for matrix in self.transforms])


def _moved_bounds(mesh: Mesh, transforms: Array) -> Array:
    low, high = mesh.bounds
    center = transforms[:, :3, :3] @ ((low + high) / 2) + transforms[:, :3, 3]
    half = np.abs(transforms[:, :3, :3]) @ ((high - low) / 2)
    return np.stack([center - half, center + half], axis=1)


def origin_near(points: Array) -> Array:
    """A round point near these to measure from, so that float32 serves a stage in map coordinates too."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(3)
    return np.rint(middle / 1024.0) * [1024.0, 1024.0, 0.0]


class RayScene:
    """Fixed solids, and a mesh in its own frame for each moving body. Moving one rebuilds nothing."""

    def __init__(self, solids: Sequence[Solid], moving: Sequence[Mesh], origin: Array, device: Any) -> None:
        self.origin, self.device = origin, device
        self.labels = tuple(dict.fromkeys([*FIXED_LABELS, *(solid.label for solid in solids)]))
        self.props = tuple(dict.fromkeys([None, *(solid.prop for solid in solids)]))
        self.meshes: list[Mesh] = []
        """Each distinct mesh in its own frame. `Placed.first_face` counts through their faces."""
        self._faces = 0
        self._fields: list[HeightField] = []
        self._trees: list[Any] = []

        groups = [group for solid in solids for group in self._place(solid)]
        fixed = np.concatenate([np.zeros(0, Placed.numpy_dtype()), *(rows for rows, _ in groups)])
        order, tree = _bounds_tree(np.concatenate([np.zeros((0, 2, 3)), *(bounds for _, bounds in groups)]))
        rows = np.zeros(len(order) + len(moving) + 1, Placed.numpy_dtype())
        rows[: len(fixed)] = fixed[order[: len(fixed)]]
        for index, mesh in enumerate(moving):
            rows[len(order) + index] = self._rows(mesh, np.eye(4)[None], "vehicle", None, None)[0]

        self.data = Scene()
        self.data.solids = wp.array(rows, dtype=Placed, device=device)
        self.data.tree = struct_array(Bounds, len(tree), device, low=tree[:, 0], high=tree[:, 1])
        self.data.leaves = len(order)
        boxes = np.reshape([mesh.bounds for mesh in moving], (-1, 2, 3))
        self.data.moving = struct_array(Bounds, len(moving), device, low=boxes[:, 0] - 1e-4, high=boxes[:, 1] + 1e-4)
        self.data.bodies = len(moving)
        self.data.terrain = pack_terrain(self._fields, device)

    def _place(self, solid: Solid) -> list[tuple[NDArray[Any], Array]]:
        transforms = transform(-self.origin) @ solid.transforms
        gram = np.einsum("kij,kil->kjl", transforms[:, :3, :3], transforms[:, :3, :3])
        size = gram[:, :1, :1]
        shared = (np.abs(gram - size * np.eye(3)) < 1e-4 * size).all(axis=(1, 2)) & (len(transforms) > 1)
        groups = [(solid.mesh, transforms[shared])] if shared.any() else []
        if not shared.all():
            # A stretched copy has other nearest points than its original, so it gets triangles of its own.
            if self._faces + (~shared).sum() * len(solid.mesh.faces) > MAX_TRIANGLES:
                raise InputError(f"the stage has over {MAX_TRIANGLES:,} triangles. Scale instances evenly to share theirs.")
            groups.append((Solid(solid.mesh, transforms[~shared]).as_one_mesh(), np.eye(4)[None]))
        placed = []
        for mesh, copies in groups:
            field = None if mesh is solid.mesh else as_height_field(mesh)
            placed.append((self._rows(mesh, copies, solid.label, solid.prop, field), _moved_bounds(mesh, copies)))
        return placed

    def _rows(self, mesh: Mesh, copies: Array, label: str, prop: str | None, field: HeightField | None) -> NDArray[Any]:
        rows = np.zeros(len(copies), Placed.numpy_dtype())
        rows["to_local"] = np.linalg.inv(copies[:, :3, :3])
        rows["position"] = copies[:, :3, 3]
        rows["scale"] = np.linalg.norm(copies[:, :3, 0], axis=1)
        rows["first_face"], rows["label"], rows["prop"] = self._faces, self.labels.index(label), self.props.index(prop)
        if field is None:
            points = wp.array(mesh.points.astype(np.float32), dtype=wp.vec3, device=self.device)
            self._trees.append(wp.Mesh(points, wp.array(mesh.faces.astype(np.int32).ravel(), device=self.device)))
            rows["mesh"], rows["grid"] = self._trees[-1].id, -1
        else:
            rows["grid"] = len(self._fields)
            self._fields.append(field)
        self.meshes.append(mesh)
        self._faces += len(mesh.faces)
        return rows

    def view(self, positions: Array, orientations: Array, own_body: int = -1) -> Any:
        """The scene with its bodies at these world poses, of shapes (envs, bodies, 3) and (envs, bodies, 4)."""
        poses = np.concatenate([positions - self.origin, orientations], axis=-1).astype(np.float32)
        view = View()
        view.scene, view.own_body = self.data, own_body
        view.poses = wp.array(poses, dtype=wp.transform, device=self.device)
        return view

    def cast(self, view: Any, origins: NDArray[Any], directions: NDArray[Any], limit: float, env: int = 0) -> NDArray[np.float32]:
        """Distances along world rays of shape (envs, rays, 3), whose first environment is `env`."""
        shape = directions.shape[:2]
        if 0 in shape:
            return np.zeros(shape, dtype=np.float32)
        local = np.broadcast_to(origins - self.origin if self.origin.any() else origins, directions.shape)
        rays = Rays()
        rays.origins, rays.directions = self._vectors(local), self._vectors(directions)
        rays.limit, rays.first_env, rays.per_env = min(limit, FURTHEST), env, shape[1]
        distances = np.empty(shape[0] * shape[1], dtype=np.float32)
        rays.distances = wp.array(distances, dtype=wp.float32, device=self.device, copy=self.device.is_cuda)
        launch_on_all_cores(cast_rays, len(distances), [view, rays], self.device)
        return (rays.distances.numpy() if self.device.is_cuda else distances).reshape(shape)

    def clearance(self, points: Array, limit: float) -> NDArray[np.float32]:
        """From each world point to the nearest fixed solid; infinite beyond `limit`."""
        clear = wp.empty(len(points), dtype=wp.float32, device=self.device)
        inputs = [self.data, self._vectors(points - self.origin), limit, clear]
        wp.launch(measure_clearance, len(points), inputs, device=self.device)
        return np.array(clear.numpy())

    def _vectors(self, values: NDArray[Any]) -> Any:
        packed = np.require(values, np.float32, ["C", "W"]).reshape(-1, 3)
        return wp.array(packed, dtype=wp.vec3, device=self.device, copy=self.device.is_cuda)


def _bounds_tree(bounds: Array) -> tuple[Indices, Array]:
    """A balanced tree over boxes, as the order of its leaves and the heap of its nodes. Spare leaves come last."""
    if not len(bounds):
        return np.zeros(0, dtype=int), np.zeros((0, 2, 3))
    leaves = 1 << (len(bounds) - 1).bit_length()
    padded = np.tile([[_NOWHERE], [-_NOWHERE]], (leaves, 1, 3))
    padded[: len(bounds)] = bounds + (1e-3 + 1e-6 * np.abs(bounds)) * [[-1], [1]]
    centers, order = padded.mean(axis=1), np.arange(leaves)
    spare = np.arange(leaves) >= len(bounds)
    for depth in range(leaves.bit_length() - 1):
        nodes = order.reshape(1 << depth, -1)
        real = np.ma.masked_array(centers[nodes], np.repeat(spare[nodes][..., None], 3, axis=-1))
        axis = np.ma.ptp(real, axis=1).filled(0).argmax(axis=1)
        along = np.where(spare[nodes], np.inf, centers[nodes, axis[:, None]])
        order = np.take_along_axis(nodes, np.argsort(along, axis=1, kind="stable"), axis=1).ravel()
    levels = [padded[order]]
    while len(levels[0]) > 1:
        pairs = levels[0].reshape(-1, 2, 2, 3)
        levels.insert(0, np.stack([pairs[:, :, 0].min(axis=1), pairs[:, :, 1].max(axis=1)], axis=1))
    tree = np.concatenate([levels[0], *levels])
    tree[tree[:, 0, 0] > tree[:, 1, 0]] = _NOWHERE
    return order, tree
