"""Animals in the ray scene. Their copies lie past the fixed ones, in a tree that only some queries search.

Both are worked out on the CPU, and only when a sensor asks.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import warp as wp
from numpy.typing import NDArray

from halocline._device import launch, struct_array, upload
from halocline._frames import Array
from halocline._geometry.forest import Fork, Placed
from halocline._geometry.planting import Box, Sapling
from halocline._geometry.queries import Scene
from halocline._geometry.troupe import Poses, Troupe

wp.set_module_options({"enable_backward": False})


@wp.struct
class Copies:
    meshes: wp.array(dtype=int)
    positions: wp.array(dtype=wp.vec3)
    orientations: wp.array(dtype=wp.quat)
    scales: wp.array(dtype=float)
    things: wp.array(dtype=int)
    originals: wp.array(dtype=Placed)
    """For each mesh."""
    boxes: wp.array(dtype=Box)
    """For each mesh, in its own frame."""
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
    """`fixed` has room for them past its solids. `originals` and `boxes` are their meshes'."""

    def __init__(self, troupe: Troupe, fixed: Any, originals: NDArray[Any], boxes: Array, first_thing: int) -> None:
        self.troupe, self.first_thing, count = troupe, first_thing, len(troupe.owners)
        self._turn, self._watchers = threading.Condition(), 0
        self.scene = Scene()
        for field in cast(Any, Scene).vars:
            setattr(self.scene, field, getattr(fixed, field))
        self.scene.living = wp.zeros(count, dtype=Fork, device=fixed.solids.device)
        self._sapling = Sapling(count, 1, hasty=True)

        self._placed: Poses | None = None
        self._copies = copies = Copies()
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
        """In these poses. Threads that want the same ones share them, and any other waits its turn."""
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
        copies, parts = self._copies, self.troupe.parts(poses)
        for name in ("meshes", "positions", "orientations"):
            getattr(copies, name).numpy()[...] = getattr(parts, name)
        launch(place_copies, len(copies.leaves), [copies], "cpu")
        wp.copy(self.scene.solids, copies.solids, dest_offset=copies.first_solid)
        wp.copy(self.scene.living, upload(Fork, self._sapling.grown()[0], "cpu"))
        self._placed = poses
