"""Animated instances for animals: a few shared meshes, selected and posed for each moment.

Their instances follow the fixed ones, in a top-level BVH that only some queries search. Both are updated on the CPU,
and only when a sensor needs them.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import warp as wp
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from halocline._device import launch, struct_array, upload
from halocline._frames import Array, matrix_from_quat
from halocline._mesh.mesh import Indices, Mesh, bounds_of
from halocline._raycast.bvh import Fork, Placed
from halocline._raycast.bvh_build import Box, Sapling
from halocline._raycast.instances import Thing
from halocline._raycast.queries import Scene

wp.set_module_options({"enable_backward": False})

_OFFSTAGE = (0.0, 0.0, -1e6)
"""Where an absent animal's instances are parked."""


@dataclass(frozen=True, eq=False)
class Figure:
    """Keyframe animation of one swimming stroke, for an animal one unit long that faces +x."""

    label: str
    meshes: tuple[Mesh, ...]
    shown: Indices
    """The mesh of each part, shape (frames, parts)."""
    joints: Array | None = None
    """The position and the quaternion of each part, shape (frames, parts, 7); None where they all stay put."""

    @cached_property
    def bounds(self) -> Array:
        """The bounds in each frame, shape (frames, 2, 3)."""
        return np.array([bounds_of(points) for points in self.frame_points()])

    @cached_property
    def radius(self) -> float:
        """The radius of its bounding sphere about its origin, over all frames."""
        return max(float(np.linalg.norm(points, axis=1).max()) for points in self.frame_points())

    def frame_points(self) -> list[Array]:
        def posed(frame: int, part: int) -> Array:
            points = self.meshes[self.shown[frame, part]].points
            if self.joints is None:
                return points
            return points @ matrix_from_quat(self.joints[frame, part, 3:]).T + self.joints[frame, part, :3]

        frames, parts = self.shown.shape
        return [np.concatenate([posed(frame, part) for part in range(parts)]) for frame in range(frames)]

    def frames_at(self, phases: Array) -> Indices:
        return (phases * len(self.shown)).astype(int) % len(self.shown)


@dataclass(frozen=True, eq=False)
class Poses:
    """The pose and animation phase of every animal at one moment."""

    positions: Array
    """From the scene's origin; NaN for an absent animal."""
    orientations: Array
    phases: Array
    """Phase of the stroke [turns]."""


@dataclass(frozen=True)
class Parts:
    """The mesh and pose of each instance that is part of an animal."""

    meshes: Indices
    """Indices into `AnimatedInstances.meshes`."""
    positions: Array
    orientations: Array


@dataclass(frozen=True)
class Band:
    """Animals that share an `AnimatedMesh`."""

    figure: Figure
    names: Sequence[str]
    lengths: Array
    """[m]"""


class Troupe:
    """All the animals of a scene, numbered from 0, group after group."""

    def __init__(self, bands: Sequence[Band]) -> None:
        self.bands, figures = bands, list(dict.fromkeys(band.figure for band in bands))
        self.meshes = [(figure.label, mesh) for figure in figures for mesh in figure.meshes]
        """Each with its label."""
        self._first_mesh = dict(zip(figures, np.cumsum([0, *(len(each.meshes) for each in figures)]), strict=False))
        self._starts = np.cumsum([0, *(len(band.lengths) for band in bands)])
        self.lengths = np.concatenate([band.lengths for band in bands])
        parts = np.repeat([band.figure.shown.shape[1] for band in bands], np.diff(self._starts))
        self.owners = np.repeat(np.arange(len(self.lengths)), parts)
        """For each part, the index of its animal."""
        self.scales = self.lengths[self.owners]

    def parts(self, poses: Poses) -> Parts:
        positions = np.where(np.isnan(poses.positions), _OFFSTAGE, poses.positions)[self.owners]
        orientations, meshes, first = poses.orientations[self.owners], [], 0
        for band, start, end in zip(self.bands, self._starts, self._starts[1:], strict=False):
            figure = band.figure
            frames = figure.frames_at(poses.phases[start:end])
            meshes.append(self._first_mesh[figure] + figure.shown[frames].ravel())
            own, first = slice(first, first + len(meshes[-1])), first + len(meshes[-1])
            if figure.joints is not None:
                joints, turn = figure.joints[frames].reshape(-1, 7), Rotation.from_quat(orientations[own])
                positions[own] += turn.apply(joints[:, :3] * self.scales[own, None])
                orientations[own] = (turn * Rotation.from_quat(joints[:, 3:])).as_quat()
        return Parts(np.concatenate(meshes), positions, orientations)

    def thing(self, animal: int, poses: Poses, origin: Array) -> Thing:
        number = int(np.searchsorted(self._starts, animal, "right")) - 1
        band, rotation = self.bands[number], matrix_from_quat(poses.orientations[animal])
        low, high = band.figure.bounds[band.figure.frames_at(poses.phases[animal])] * self.lengths[animal]
        center = origin + poses.positions[animal] + rotation @ (low + high) / 2
        return Thing(band.names[animal - self._starts[number]], band.figure.label, center, rotation, high - low)


@wp.struct
class Copies:
    meshes: wp.array(dtype=int)
    positions: wp.array(dtype=wp.vec3)
    orientations: wp.array(dtype=wp.quat)
    scales: wp.array(dtype=float)
    things: wp.array(dtype=int)
    originals: wp.array(dtype=Placed)
    """A template instance for each mesh."""
    boxes: wp.array(dtype=Box)
    """The bounds of each mesh, in its own frame."""
    first_solid: int
    solids: wp.array(dtype=Placed)
    leaves: wp.array(dtype=Box)


@wp.kernel
def place_copies(copies: Copies) -> None:
    index = wp.tid()
    scale = copies.scales[index]
    turn = wp.quat_to_matrix(wp.normalize(copies.orientations[index]))
    solid = copies.originals[copies.meshes[index]]
    solid.to_local = wp.transpose(turn) * (1.0 / scale)
    solid.position = copies.positions[index]
    solid.scale = scale
    solid.thing = copies.things[index]
    copies.solids[index] = solid
    box = copies.boxes[copies.meshes[index]]
    center = solid.position + turn * (box.low + box.high) * (0.5 * scale)
    size = (box.high - box.low) * (0.5 * scale)
    half = wp.vec3(wp.dot(wp.abs(turn[0]), size), wp.dot(wp.abs(turn[1]), size), wp.dot(wp.abs(turn[2]), size))
    box.low = center - half - wp.vec3(1.0e-3)
    box.high = center + half + wp.vec3(1.0e-3)
    box.count = 1
    box.start = copies.first_solid + index
    copies.leaves[index] = box


class Animals:
    """The animals' top-level BVH. `fixed` has spare instances for them; `originals` and `boxes` are per mesh."""

    def __init__(self, troupe: Troupe, fixed: Any, originals: NDArray[Any], boxes: Array, first_thing: int) -> None:
        self.troupe, self.first_thing, count = troupe, first_thing, len(troupe.owners)
        self._turn, self._watchers = threading.Condition(), 0
        self.scene = Scene()
        for field in cast(Any, Scene).vars:
            setattr(self.scene, field, getattr(fixed, field))
        self.scene.living = wp.zeros(count, dtype=Fork, device=fixed.solids.device)
        self._sapling = Sapling(count, 1, hasty=True)

        self._placed: Poses | None = None
        self.copies = copies = Copies()
        copies.meshes, copies.positions, copies.orientations, copies.solids = (
            wp.empty(count, dtype=kind, device="cpu") for kind in (int, wp.vec3, wp.quat, Placed)
        )
        copies.scales = wp.array(troupe.scales, dtype=float, device="cpu")
        copies.things = wp.array(first_thing + troupe.owners, dtype=int, device="cpu")
        copies.originals = upload(Placed, originals, "cpu")
        copies.boxes = struct_array(Box, len(boxes), "cpu", low=boxes[:, 0], high=boxes[:, 1])
        copies.first_solid, copies.leaves = len(fixed.solids) - count, self._sapling.boxes

    @contextmanager
    def held(self, poses: Poses) -> Iterator[None]:
        """Hold the animals in these poses. Threads that want the same poses share the lock, and any other waits."""
        with self._turn:
            self._turn.wait_for(lambda: poses is self._placed or not self._watchers)
            if poses is not self._placed:
                self._placed = None
                self._place(poses)
            self._watchers += 1
        try:
            yield
        finally:
            with self._turn:
                self._watchers -= 1
                self._turn.notify_all()

    def _place(self, poses: Poses) -> None:
        copies, parts = self.copies, self.troupe.parts(poses)
        for name in ("meshes", "positions", "orientations"):
            getattr(copies, name).numpy()[...] = getattr(parts, name)
        launch(place_copies, len(copies.leaves), [copies], "cpu")
        wp.copy(self.scene.solids, copies.solids, dest_offset=copies.first_solid)
        wp.copy(self.scene.living, upload(Fork, self._sapling.grown()[0], "cpu"))
        self._placed = poses
