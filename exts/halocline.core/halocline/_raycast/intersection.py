"""Exact mesh intersection and containment tests against solids."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from halocline._device import get_device
from halocline._frames import Array, transform_points
from halocline._mesh.mesh import Mesh, bounds_of, compact, components, edge_keys
from halocline._raycast.instances import Solid, body_solid
from halocline._raycast.scene import NO_BODIES, RayScene

_EDGE_OFFSET = np.array([1.37e-5, 0.71e-5, 0.0])
"""Moves a vertical line off the edges of meshes that are drawn in round numbers [m]."""
_WINDOW = 2.0
"""The margin round a query within which faces are cached for the next [m]."""


class Obstacle:
    """A solid, with cached data for repeated intersection queries."""

    def __init__(self, solid: Solid) -> None:
        self.solid, self.bounds = solid, solid.bounds
        self._window: tuple[Array, NDArray[np.intp], Mesh] | None = None

    def copies_in(self, box: Array) -> Array:
        """The transforms of the copies whose bounds overlap the box."""
        return self.solid.transforms[((self.bounds[:, 0] <= box[1]) & (self.bounds[:, 1] >= box[0])).all(axis=1)]

    def faces_near(self, box: Array, matrix: Array) -> tuple[NDArray[np.intp], Mesh]:
        """A superset of one copy's faces that are over or under the box: their indices, and their world mesh."""
        if self._window and (box[0] >= self._window[0][0]).all() and (box[1] <= self._window[0][1]).all():
            return self._window[1:]
        # Queries come close together, and a pass over a whole terrain is what takes the time.
        column = box + np.outer([-1.0, 1.0], [_WINDOW, _WINDOW, np.inf])
        points, faces = transform_points(matrix, self.solid.mesh.points), self.solid.mesh.faces
        near = faces_in(points, faces, column)
        used, corners = np.unique(faces[near], return_inverse=True)
        part = Mesh(points[used], corners.reshape(-1, 3))
        self._window = (column, near, part) if len(self.solid.transforms) == 1 else None
        return near, part

    def crossings(self, point: Array, matrix: Array) -> tuple[NDArray[np.intp], Array, Array]:
        """The faces of one copy that the vertical through `point` crosses, their heights over it, and their facing."""
        near, part = self.faces_near(np.array([point, point]), matrix)
        corners = part.corners - (point + _EDGE_OFFSET)
        after, before = np.roll(corners, -1, axis=1), np.roll(corners, 1, axis=1)
        weights = after[..., 0] * before[..., 1] - after[..., 1] * before[..., 0]
        hit = (weights > 0).all(axis=1) | (weights < 0).all(axis=1)
        area = weights[hit].sum(axis=1)
        heights = (weights[hit] * corners[hit, :, 2]).sum(axis=1) / area
        return near[hit], heights, np.sign(area * np.linalg.det(matrix[:3, :3]))

    def heights_over(self, point: Array) -> Array:
        """The height over the point of every surface on its vertical line; negative beneath it."""
        line = point + np.array([[0.0, 0.0, -np.inf], [0.0, 0.0, np.inf]])
        return np.concatenate([np.zeros(0), *(self.crossings(point, each)[1] for each in self.copies_in(line))])

    def contains(self, point: Array) -> bool:
        """Containment, by the winding number of closed shells. Open sheets and inward-facing shells contain nothing."""
        for matrix in self.copies_in(np.array([point, point])):
            faces, heights, facing = self.crossings(point, matrix)
            # Most points have no surface over them or none under them, which is far quicker to test.
            if (heights > 0).any() and (heights < 0).any() and facing[(heights > 0) & self._closed[faces]].sum() > 0:
                return True
        return False

    @cached_property
    def _closed(self) -> NDArray[np.bool_]:
        """For each face, whether its shell is closed: every edge is used as often in one direction as the other."""
        mesh = self.solid.mesh
        welded = np.unique(np.rint((mesh.points - mesh.bounds[0]) * (1e7 / mesh.size)), axis=0, return_inverse=True)[1]
        start = welded.ravel()[mesh.faces]
        end, count = np.roll(start, -1, axis=1), len(mesh.points)
        edges, which = np.unique(edge_keys(start, end, count).ravel(), return_inverse=True)
        unmatched = edges[np.bincount(which, np.sign(end - start).ravel()) != 0]
        shells = components(count, start, end)
        return ~np.isin(shells[start[:, 0]], shells[unmatched // count])


def faces_in(points: Array, faces: NDArray[np.integer], box: Array) -> NDArray[np.intp]:
    """The indices of the faces whose bounds overlap the box."""
    sides = [side for axis, low, high in zip(points.T, *box, strict=True) for side in (axis < low, axis > high)]
    beyond = sum(side.view(np.uint8) << np.uint8(bit) for bit, side in enumerate(sides))[faces]  # type: ignore[index]
    return np.flatnonzero((beyond[:, 0] & beyond[:, 1] & beyond[:, 2]) == 0)


def find_overlaps(mesh: Mesh, pose: Array, obstacles: Sequence[Obstacle]) -> Iterator[Obstacle]:
    """The obstacles that the mesh at this pose intersects, lies inside, or contains."""
    points, to_mesh = transform_points(pose, mesh.points), np.linalg.inv(pose)
    box, own = bounds_of(points), Obstacle(body_solid(mesh))

    def intersects(other: Mesh) -> bool:
        local = transform_points(to_mesh, other.points)
        if not len(near := faces_in(local, other.faces, mesh.bounds)):
            return False
        part = compact(local, other.faces[near])
        return own.contains(part.points[0]) or _edges_cross(mesh, part) or _edges_cross(part, mesh)

    for obstacle in obstacles:
        copies = obstacle.copies_in(box)
        if len(copies) and (
            any(intersects(obstacle.faces_near(box, each)[1]) for each in copies) or obstacle.contains(points[0])
        ):
            yield obstacle


def _edges_cross(first: Mesh, second: Mesh) -> bool:
    """Whether an edge of the first passes through a face of the second. Where surfaces cross, one or the other does."""
    starts = first.corners.reshape(-1, 3)
    spans = np.roll(first.corners, -1, axis=1).reshape(-1, 3) - starts
    lengths = np.linalg.norm(spans, axis=1)
    real = lengths > 1e-9
    scene = RayScene([body_solid(second)], {}, np.zeros(3), get_device("cpu"))
    return bool((scene.cast(NO_BODIES, starts[None, real], spans[None, real], np.inf)[0] <= lengths[real]).any())
