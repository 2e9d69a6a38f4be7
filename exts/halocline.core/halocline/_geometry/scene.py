"""Build the ray scene from a stage's solids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch_on_all_cores, struct_array
from halocline._errors import InputError
from halocline._frames import Array, transform
from halocline._geometry.heightfield import HeightField, as_height_field, pack_terrain
from halocline._geometry.mesh import MAX_TRIANGLES, Mesh, join
from halocline._geometry.queries import Placed, Rays, Scene, View, cast_rays, measure_clearance
from halocline._geometry.tree import Node, build_tree

FIXED_LABELS = ("none", "water", "leak", "vehicle")
FURTHEST = 1e9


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
        low, high = self.mesh.bounds
        center = self.transforms[:, :3, :3] @ ((low + high) / 2) + self.transforms[:, :3, 3]
        half = np.abs(self.transforms[:, :3, :3]) @ ((high - low) / 2)
        return np.stack([center - half, center + half], axis=1)

    def as_one_mesh(self) -> Mesh:
        return join([self.mesh.transformed(matrix) for matrix in self.transforms])


def origin_near(points: Array) -> Array:
    """A round point near these to measure from, so that float32 serves a stage in map coordinates too."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(3)
    return np.rint(middle / 1024.0) * [1024.0, 1024.0, 0.0]


def _pieces(solids: Sequence[Solid], origin: Array) -> list[tuple[Solid, HeightField | None]]:
    """The solids as instances, height grids, and one merged mesh for the rest of each label and prop."""
    pieces: list[tuple[Solid, HeightField | None]] = []
    loose: dict[tuple[str, str | None], list[Mesh]] = {}
    triangles, unmoved = 0, np.eye(4)[None]
    for solid in solids:
        transforms = transform(-origin) @ solid.transforms
        gram = np.einsum("kij,kil->kjl", transforms[:, :3, :3], transforms[:, :3, :3])
        size = gram[:, :1, :1]
        # A stretched copy has other nearest points than its original, so it needs triangles of its own.
        shared = (np.abs(gram - size * np.eye(3)) < 1e-4 * size).all(axis=(1, 2)) & (len(transforms) > 1)
        if shared.any():
            pieces.append((replace(solid, transforms=transforms[shared]), None))
        if (triangles := triangles + (~shared).sum() * len(solid.mesh.faces)) > MAX_TRIANGLES:
            raise InputError(f"the stage has over {MAX_TRIANGLES:,} triangles. Scale instances evenly to share theirs.")
        if not shared.all():
            mesh = replace(solid, transforms=transforms[~shared]).as_one_mesh()
            if field := as_height_field(mesh):
                pieces.append((replace(solid, mesh=mesh, transforms=unmoved), field))
            else:
                loose.setdefault((solid.label, solid.prop), []).append(mesh)
    return pieces + [(Solid(join(meshes), unmoved, *owner), None) for owner, meshes in loose.items()]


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

        bodies = [self._rows(mesh, np.eye(4)[None], "vehicle", None, None) for mesh in moving]
        pieces = _pieces(solids, origin)
        fixed = [self._rows(piece.mesh, piece.transforms, piece.label, piece.prop, field) for piece, field in pieces]
        tree = build_tree(np.concatenate([np.zeros((0, 2, 3)), *(piece.bounds for piece, _ in pieces)]))
        tree["solid"][tree["solid"] >= 0] += len(moving)

        self.is_empty = not pieces
        self.data = Scene()
        rows = np.concatenate([*bodies, *fixed, np.zeros(0, Placed.numpy_dtype())])
        self.data.solids = struct_array(Placed, len(rows), device, **{name: rows[name] for name in Placed.vars})
        self.data.tree = struct_array(Node, len(tree), device, **{name: tree[name] for name in Node.vars})
        self.data.nodes = len(tree)
        boxes = np.reshape([mesh.bounds for mesh in moving], (-1, 2, 3))
        self.data.moving = struct_array(Node, len(moving), device, low=boxes[:, 0] - 1e-4, high=boxes[:, 1] + 1e-4)
        self.data.bodies = len(moving)
        self.data.terrain = pack_terrain(self._fields, device)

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

    def view_of_fixed(self) -> Any:
        """The scene without its bodies."""
        return self.view(np.zeros((1, 0, 3)), np.zeros((1, 0, 4)))

    def cast(self, view: Any, origins: NDArray[Any], directions: NDArray[Any], limit: float) -> NDArray[np.float32]:
        """Distances along world rays of shape (envs, rays, 3)."""
        shape = directions.shape[:2]
        if 0 in shape:
            return np.zeros(shape, dtype=np.float32)
        local = np.broadcast_to(origins - self.origin if self.origin.any() else origins, directions.shape)
        rays = Rays()
        rays.origins, rays.directions = self._vectors(local), self._vectors(directions)
        rays.limit, rays.per_env = min(limit, FURTHEST), shape[1]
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
