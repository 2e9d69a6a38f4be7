"""Animals in the ray scene. Their copies and their tree lie past the fixed ones, where only some queries go.

Both are worked out on the CPU, and only when a sensor asks.
"""

import threading
from typing import Any, cast

import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_array, upload
from halocline._frames import Array
from halocline._geometry.extremes import least, most
from halocline._geometry.forest import Forks, empty_forks, put_box
from halocline._geometry.queries import Placed, Scene
from halocline._geometry.tree import Node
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
    boxes: wp.array(dtype=Node)
    """For each mesh, in its own frame."""
    first_solid: int
    solids: wp.array(dtype=Placed)
    leaves: wp.array(dtype=Node)
    first_node: int
    tree: wp.array(dtype=Node)
    spans: wp.array(dtype=wp.vec2i)
    """For each node, its first leaf and the one past its last."""
    first_fork: int
    forks: Forks
    """One for each node. It holds the node's grandchildren, so about half are never reached."""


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
    box.solid = copies.first_solid + index
    copies.leaves[index] = box


@wp.func
def around(leaves: wp.array(dtype=Node), span: wp.vec2i) -> Node:
    box = leaves[span[0]]
    low = box.low
    high = box.high
    for index in range(span[0] + 1, span[1]):
        leaf = leaves[index]
        low = wp.vec3(least(low[0], leaf.low[0]), least(low[1], leaf.low[1]), least(low[2], leaf.low[2]))
        high = wp.vec3(most(high[0], leaf.high[0]), most(high[1], leaf.high[1]), most(high[2], leaf.high[2]))
    box.low = low
    box.high = high
    return box


@wp.func
def halve(leaves: wp.array(dtype=Node), span: wp.vec2i, box: Node) -> int:
    """Sorts leaves to either side of the middle of their box's longest edge, and gives where the second run begins."""
    axis = int(wp.argmax(box.high - box.low))
    middle = box.low[axis] + box.high[axis]
    second = span[0]
    for index in range(span[0], span[1]):
        leaf = leaves[index]
        if leaf.low[axis] + leaf.high[axis] < middle:
            leaves[index] = leaves[second]
            leaves[second] = leaf
            second += 1
    return wp.where(second == span[0] or second == span[1], (span[0] + span[1]) >> 1, second)


@wp.kernel
def grow_tree(copies: Copies) -> None:
    """A branch of n leaves has 2n - 1 nodes, so each node knows where its children go."""
    copies.spans[0] = wp.vec2i(0, copies.leaves.shape[0])
    for index in range(copies.tree.shape[0]):
        span = copies.spans[index]
        node = around(copies.leaves, span)
        node.skip = copies.first_node + index + 2 * (span[1] - span[0]) - 1
        if span[1] - span[0] > 1:
            node.solid = -1
            second = halve(copies.leaves, span, node)
            copies.spans[index + 1] = wp.vec2i(span[0], second)
            copies.spans[index + 2 * (second - span[0])] = wp.vec2i(second, span[1])
        copies.tree[index] = node


@wp.func
def adopt(copies: Copies, place: int, index: int) -> None:
    node = copies.tree[index]
    child = wp.where(node.solid >= 0, -1 - node.solid, copies.first_fork + index)
    put_box(copies.forks, place, node.low, node.high, child)


@wp.kernel
def make_forks(copies: Copies) -> None:
    index = wp.tid()
    place = 4 * index
    is_leaf = copies.tree[index].solid >= 0
    if is_leaf and index > 0:
        return
    child = wp.where(is_leaf, 0, index + 1)
    while child < copies.tree[index].skip - copies.first_node:
        if copies.tree[child].solid >= 0:
            adopt(copies, place, child)
            place += 1
        else:
            adopt(copies, place, child + 1)
            adopt(copies, place + 1, copies.tree[child + 1].skip - copies.first_node)
            place += 2
        child = copies.tree[child].skip - copies.first_node


class Animals:
    """`fixed` has room for them past its solids, nodes and forks. `originals` and `boxes` are their meshes'."""

    def __init__(self, troupe: Troupe, fixed: Any, originals: NDArray[Any], boxes: Array, first_thing: int) -> None:
        self.troupe, self.first_thing, count = troupe, first_thing, len(troupe.owners)
        self.lock = threading.RLock()
        """To be held from `place` until the last ray is cast."""
        self.scene = Scene()
        for field in cast(Any, Scene).vars:
            setattr(self.scene, field, getattr(fixed, field))
        self.scene.nodes, self.scene.roots = len(fixed.tree), fixed.roots + 1

        self._placed: Poses | None = None
        self._copies = copies = Copies()
        copies.meshes, copies.positions, copies.orientations, copies.solids, copies.leaves = (
            wp.empty(count, dtype=kind, device="cpu") for kind in (int, wp.vec3, wp.quat, Placed, Node)
        )
        copies.tree, copies.spans = (wp.empty(2 * count - 1, dtype=kind, device="cpu") for kind in (Node, wp.vec2i))
        copies.scales = wp.array(troupe.scales, dtype=float, device="cpu")
        copies.things = wp.array(first_thing + troupe.owners, dtype=int, device="cpu")
        copies.originals = upload(Placed, originals, "cpu")
        copies.boxes = struct_array(Node, len(boxes), "cpu", low=boxes[:, 0], high=boxes[:, 1])
        copies.first_solid, copies.first_node = len(fixed.solids) - count, fixed.nodes
        copies.forks = empty_forks(len(copies.tree), "cpu")
        copies.first_fork = len(fixed.forks.children) - len(copies.tree)

    def place(self, poses: Poses) -> None:
        if poses is self._placed:
            return
        copies, parts = self._copies, self.troupe.parts(poses)
        for name in ("meshes", "positions", "orientations"):
            getattr(copies, name).numpy()[...] = getattr(parts, name)
        wp.launch(place_copies, len(copies.leaves), [copies], device="cpu")
        wp.launch(grow_tree, 1, [copies], device="cpu")
        wp.copy(self.scene.solids, copies.solids, dest_offset=copies.first_solid)
        wp.copy(self.scene.tree, copies.tree, dest_offset=copies.first_node)
        wp.launch(make_forks, len(copies.tree), [copies], device="cpu")
        for name, each in (("planes", 6), ("children", 1)):
            theirs, ours = getattr(self.scene.forks, name), getattr(copies.forks, name)
            wp.copy(theirs, ours, dest_offset=each * copies.first_fork)
            wp.copy(theirs, ours, dest_offset=each * (self.scene.roots - 1), count=each)
        self._placed = poses
