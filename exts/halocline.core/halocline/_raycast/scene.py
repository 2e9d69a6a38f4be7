"""The ray scene: a stage's solids on a device, and queries of them from the host."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import Mirror, Query, QueryCache, struct_array, struct_rows, upload
from halocline._frames import Array
from halocline._mesh.mesh import Indices, Mesh, compacted
from halocline._raycast.animated import Animals, Poses, Troupe
from halocline._raycast.bvh import Node, Placed, build_tree, widened
from halocline._raycast.bvh_build import forks_over, plant, plant_solids
from halocline._raycast.heightfield import HeightField, pack_terrain
from halocline._raycast.instances import Piece, Solid, Thing, Things, arrange, carried
from halocline._raycast.precision import check_body_frame, check_one_site
from halocline._raycast.queries import Rays, Scene, View, cast_rays, measure_clearance
from halocline._spec.scenario import MATERIALS

FIXED_LABELS = ("none", "water", "leak", "vehicle")
FURTHEST = 1e9


@dataclass(frozen=True)
class Bodies:
    """Where the moving bodies are at one moment."""

    positions: Array
    """From the scene's origin, shape (envs, bodies, 3)."""
    orientations: Array
    own: int = -1
    """As `SceneView.own_body`."""

    @property
    def poses(self) -> Array:
        return np.concatenate([self.positions, self.orientations], axis=-1)


NO_BODIES = Bodies(np.zeros((1, 0, 3)), np.zeros((1, 0, 4)))


def _digest(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(array).data).digest() + array.dtype.str.encode()


class RayScene:
    """Fixed solids, a mesh in its own frame for each moving body, and any animals. Moving one rebuilds nothing."""

    def __init__(
        self,
        solids: Sequence[Solid],
        moving: dict[str, Solid],
        origin: Array,
        device: Any,
        after: "RayScene | None" = None,
        troupe: Troupe | None = None,
    ) -> None:
        """Labels and props keep the indices that they have in `after`."""
        check_one_site(solids, {})
        for name, body in moving.items():
            check_body_frame(body.mesh, name)
        living = [carried(mesh, label, material="flesh") for label, mesh in troupe.meshes] if troupe else []
        self.origin, self.device, every = origin, device, [*solids, *moving.values(), *living]
        labels, props = (after.labels, after.props) if after else (FIXED_LABELS, (None,))
        self.labels: tuple[str, ...] = tuple(dict.fromkeys([*labels, *(solid.label for solid in every)]))
        self.props: tuple[str | None, ...] = tuple(dict.fromkeys([*props, *(solid.prop for solid in every)]))
        self.things = Things(solids, moving)
        self.meshes: list[Mesh] = []
        """Each distinct mesh in its own frame. `Instance.first_face` indexes their concatenated faces."""
        self.face_things: list[Indices] = []
        """For each of those meshes, the object id of each face: see `Instance.object_id`."""
        self._faces = 0
        self._fields: list[HeightField] = []
        self._trees: dict[int, Any] = {}
        self._patches: list[Mesh] = []
        self._shapes: dict[bytes, int] = {}

        self._queries = QueryCache()

        bodies = [self._add(Piece(each, copy_things=number))[0] for number, each in enumerate(moving.values(), start=1)]
        fixed = [patch for piece in arrange(solids, self.things.numbers, origin) for patch in self._add(piece)]
        bounds = np.concatenate([np.zeros((0, 2, 3)), *(bounds for _, bounds in fixed)])
        boxes = np.reshape([bounds for _, bounds in bodies], (-1, 2, 3))
        shapes = [self._add(Piece(each), touchable=False)[0] for each in living]
        rows = np.concatenate([*(rows for rows, _ in bodies + fixed + shapes), struct_rows(Placed, 0)])
        forest, roots = plant(self._patches, [forks_over(each) for each in self._fields if device.is_cpu], device)
        if len(roots):
            rows["root"] = roots.take(
                np.where(rows["grid"] < 0, rows["root"], len(self._patches) + rows["grid"]), mode="clip"
            )
        self._patches.clear()
        rows, originals = np.split(rows, [len(rows) - len(shapes)])
        numbers, is_grid = np.arange(len(moving), len(rows)), rows["grid"][len(moving) :] >= 0
        if troupe:
            rows = np.concatenate([rows, np.repeat(originals[:1], len(troupe.owners))])

        self.is_empty = not fixed
        self.data = Scene()
        """The device arrays, without the animals."""
        self.data.solids, self.data.forest = upload(Placed, rows, device), forest
        self.data.tree = upload(Node, build_tree(bounds, numbers), device)
        self.data.grounds = upload(Node, build_tree(bounds[is_grid], numbers[is_grid]), device)
        self.data.plots = plant_solids(widened(bounds[is_grid]), numbers[is_grid], device)
        self.data.fixed = plant_solids(widened(bounds[~is_grid]), numbers[~is_grid], device)
        self.data.moving = struct_array(Node, len(moving), device, low=boxes[:, 0] - 1e-4, high=boxes[:, 1] + 1e-4)
        self.data.bodies = len(moving)
        self.data.terrain = pack_terrain(self._fields, device)
        self.animals = None
        if troupe:
            boxes = np.concatenate([bounds for _, bounds in shapes])
            self.animals = Animals(troupe, self.data, originals, boxes, self.things.count + 1)

    def _add(self, piece: Piece, touchable: bool = True) -> list[tuple[NDArray[Any], Array]]:
        """For each patch, the rows and the bounds of its copies."""
        solid, patches = piece.solid, []
        self.meshes.append(solid.mesh)
        self.face_things.append(np.broadcast_to(piece.face_things, len(solid.mesh.faces)))
        points = b"" if piece.field else _digest(solid.mesh.points)
        for faces in np.split(solid.mesh.faces, piece.cuts):
            rows = struct_rows(Placed, len(solid.transforms))
            rows["to_local"] = np.linalg.inv(solid.transforms[:, :3, :3])
            rows["position"] = solid.transforms[:, :3, 3]
            rows["scale"] = np.linalg.norm(solid.transforms[:, :3, 0], axis=1)
            rows["label"], rows["prop"] = self.labels.index(solid.label), self.props.index(solid.prop)
            rows["material"], rows["thing"] = MATERIALS.index(solid.material), piece.copy_things
            rows["detail"] = np.ptp(solid.mesh.points[faces[:: len(faces) // 64 + 1]], axis=1).max(axis=1).mean()
            rows["first_face"], self._faces = self._faces, self._faces + len(faces)
            if piece.field is not None:
                rows["grid"] = len(self._fields)
                self._fields.append(piece.field)
                patches.append((rows, solid.bounds))
                continue
            # Meshes that differ only in colour share their BVHs.
            shape = points + _digest(faces)
            if (number := self._shapes.setdefault(shape, len(self._patches))) == len(self._patches):
                self._patches.append(compacted(solid.mesh.points, faces))
            patch = self._patches[number]
            if touchable and number not in self._trees:
                corners = wp.array(patch.points.astype(np.float32), dtype=wp.vec3, device=self.device)
                self._trees[number] = wp.Mesh(
                    corners, wp.array(patch.faces.astype(np.int32).ravel(), device=self.device)
                )
            rows["grid"], rows["root"], rows["mesh"] = -1, number, self._trees[number].id if touchable else 0
            patches.append((rows, Solid(patch, solid.transforms).bounds))
        return patches

    @contextmanager
    def showing(self, animals: Poses | None) -> Iterator[None]:
        """Within this context, views that were made `with_animals` have them in these poses."""
        if self.animals is None or animals is None:
            yield
            return
        with self.animals.held(animals):
            yield

    def thing(self, number: int, animals: Poses | None) -> Thing:
        if self.animals is None or animals is None or number < self.animals.first_thing:
            return self.things[number]
        return self.animals.troupe.thing(number - self.animals.first_thing, animals, self.origin)

    def view(self, bodies: Bodies, poses: Any = None, with_animals: bool = False) -> Any:
        """A `SceneView` for kernels. Given `poses`, it reads them from that device array instead."""
        view = View()
        view.scene, view.own_body = self.animals.scene if with_animals and self.animals else self.data, bodies.own
        view.poses = (
            wp.array(bodies.poses.astype(np.float32), dtype=wp.transform, device=self.device)
            if poses is None
            else poses
        )
        return view

    def cast(
        self, bodies: Bodies, origins: NDArray[Any], directions: NDArray[Any], limit: float
    ) -> NDArray[np.float32]:
        """Distances along world rays. `directions` has shape (envs, rays, 3), and `origins` broadcasts to it."""
        shape = directions.shape[:2]
        count = shape[0] * shape[1]
        if not count:
            return np.zeros(shape, dtype=np.float32)

        def build() -> Query:
            mirrors = [Mirror.zeros(bodies.positions.shape[:2], wp.transform, self.device)]
            mirrors += [Mirror.zeros(count, kind, self.device) for kind in (wp.vec3, wp.vec3, wp.float32)]
            rays = Rays()
            poses, rays.origins, rays.directions, rays.distances = (mirror.array for mirror in mirrors)
            rays.limit, rays.per_env = min(limit, FURTHEST), shape[1]
            return Query(cast_rays, count, [self.view(bodies, poses), rays], mirrors, self.device)

        local = np.broadcast_to(origins - self.origin if self.origin.any() else origins, directions.shape)
        key = (shape, bodies.positions.shape, bodies.own, limit)
        return self._queries.ask(key, build, bodies.poses, local, directions).reshape(shape)

    def clearance(self, points: Array, limit: float) -> NDArray[np.float32]:
        """The distance from each world point to the nearest fixed solid; infinite beyond `limit`."""

        def build() -> Query:
            mirrors = [Mirror.zeros(len(points), kind, self.device) for kind in (wp.vec3, wp.float32)]
            inputs = [self.data, limit, *(mirror.array for mirror in mirrors)]
            return Query(measure_clearance, len(points), inputs, mirrors, self.device)

        return self._queries.ask((len(points), limit), build, points - self.origin)
