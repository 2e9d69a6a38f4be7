"""BVH builder: 8-wide trees by the binned surface area heuristic (SAH), on the CPU.

Height fields get a regular BVH, for ray packets. Its leaves are implicit: 2 by 2 cells, indexed in row-major order.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch, run_on_all_cores, struct_rows, to_numpy, upload
from halocline._mesh.mesh import Mesh
from halocline._raycast.bvh import EMPTY_BOUND, MAX_DEPTH, BvhLeaf, BvhNode, BvhSet
from halocline._raycast.fast_math import fast_max, fast_min
from halocline._raycast.heightfield import HeightField

wp.set_module_options({"enable_backward": False, "max_unroll": 1})

_BINS = 12


@wp.struct
class Aabb:
    low: wp.vec3
    high: wp.vec3
    count: int
    """The number of triangles in it."""
    start: int
    """Their first index in `BuildScratch.triangles`; or, for an entry of that list, its triangle's index."""


@wp.struct
class BuildScratch:
    triangles: wp.array(dtype=Aabb)
    """Partitioned in place, so that each node's are contiguous."""
    spans: wp.array(dtype=wp.vec3i)
    """For each node: its first triangle, their count, and its depth."""
    planes: wp.array2d(dtype=float)
    children: wp.array2d(dtype=int)
    """With `planes`, the two fields of each `BvhNode`."""
    per_leaf: int
    """8 for triangles; 1 for instances, whose boxes take the place of triangles here."""
    midpoint: int
    """1 to split each box at its midpoint, without the SAH."""
    leaves: wp.array2d(dtype=int)
    """The triangle indices of each leaf."""
    boxes: wp.array(dtype=Aabb)
    """Eight for a node's children, then the SAH bins, and then the bins' suffix unions."""
    counts: wp.array(dtype=int)
    """The numbers of nodes and of leaves."""


@wp.func
def empty_box() -> Aabb:
    box = Aabb()
    box.low = wp.vec3(EMPTY_BOUND)
    box.high = wp.vec3(-EMPTY_BOUND)
    return box


@wp.func
def box_union(a: Aabb, b: Aabb) -> Aabb:
    box = Aabb()
    box.low = wp.vec3(fast_min(a.low[0], b.low[0]), fast_min(a.low[1], b.low[1]), fast_min(a.low[2], b.low[2]))
    box.high = wp.vec3(fast_max(a.high[0], b.high[0]), fast_max(a.high[1], b.high[1]), fast_max(a.high[2], b.high[2]))
    box.count = a.count + b.count
    return box


@wp.func
def half_area(box: Aabb) -> float:
    size = box.high - box.low
    return size[0] * size[1] + size[1] * size[2] + size[2] * size[0]


@wp.func
def bound_range(scratch: BuildScratch, start: int, end: int) -> Aabb:
    box = empty_box()
    for index in range(start, end):
        box = box_union(box, scratch.triangles[index])
    box.start = start
    return box


@wp.func
def bin_of(triangle: Aabb, box: Aabb, axis: int) -> int:
    middle = 0.5 * (triangle.low[axis] + triangle.high[axis])
    return wp.clamp(int(float(_BINS) * (middle - box.low[axis]) / (box.high[axis] - box.low[axis])), 0, _BINS - 1)


@wp.func
def find_sah_split(scratch: BuildScratch, box: Aabb) -> wp.vec2i:
    """The lowest-cost SAH split: its axis, or -1 if there is none, and the last bin before it."""
    best_cost = float(wp.inf)
    best = wp.vec2i(-1, 0)
    size = box.high - box.low
    for axis in range(3):
        if size[axis] <= 0.25 * wp.max(size):
            continue
        for slot in range(_BINS):
            scratch.boxes[8 + slot] = empty_box()
        for index in range(box.start, box.start + box.count):
            own = 8 + bin_of(scratch.triangles[index], box, axis)
            scratch.boxes[own] = box_union(scratch.boxes[own], scratch.triangles[index])
        past = empty_box()
        for slot in range(_BINS - 1, -1, -1):
            scratch.boxes[8 + _BINS + slot] = past
            past = box_union(past, scratch.boxes[8 + slot])
        before = empty_box()
        for slot in range(_BINS - 1):
            before = box_union(before, scratch.boxes[8 + slot])
            after = scratch.boxes[8 + _BINS + slot]
            # A ray enters a box with a probability proportional to its area, and tests its contents eight at a time.
            cost = half_area(before) * float((before.count + 7) >> 3) + half_area(after) * float((after.count + 7) >> 3)
            if before.count > 0 and after.count > 0 and cost < best_cost:
                best_cost = cost
                best = wp.vec2i(axis, slot)
    return best


@wp.func
def partition(scratch: BuildScratch, box: Aabb) -> int:
    """Partition a box's triangles in two, and return the index at which the second part begins."""
    end = box.start + box.count
    best = wp.vec2i(int(wp.argmax(box.high - box.low)), _BINS // 2 - 1)
    if box.count <= 8:
        return box.start + 1
    if scratch.midpoint == 0:
        best = find_sah_split(scratch, box)
    second = box.start
    if best[0] >= 0:
        for index in range(box.start, end):
            triangle = scratch.triangles[index]
            if bin_of(triangle, box, best[0]) <= best[1]:
                scratch.triangles[index] = scratch.triangles[second]
                scratch.triangles[second] = triangle
                second += 1
    return wp.where(second == box.start or second == end, box.start + (box.count >> 1), second)


@wp.func
def split_node(scratch: BuildScratch, span: wp.vec3i) -> None:
    """Split a node into up to eight children, which are written to the first eight scratch boxes."""
    scratch.boxes[0] = bound_range(scratch, span[0], span[0] + span[1])
    # Fall back to equal-count splits when only they can keep the tree within MAX_DEPTH.
    evenly = float(span[1]) > wp.pow(8.0, float(MAX_DEPTH - 1 - span[2]))
    for spare in range(1, 8):
        scratch.boxes[spare] = empty_box()
        chosen = int(-1)
        largest = float(-1.0)
        for slot in range(spare):
            each = scratch.boxes[slot]
            measure = wp.where(evenly, float(each.count), fast_max(half_area(each), 0.0))
            # A group of up to eight instances is split only if all of them fit into this node.
            if each.count > scratch.per_leaf and (each.count > 8 or each.count <= 9 - spare) and measure > largest:
                chosen = slot
                largest = measure
        if chosen >= 0:
            box = scratch.boxes[chosen]
            second = box.start + (box.count >> 1)
            if not evenly:
                second = partition(scratch, box)
            scratch.boxes[chosen] = bound_range(scratch, box.start, second)
            scratch.boxes[spare] = bound_range(scratch, second, box.start + box.count)


@wp.kernel
def build_nodes(scratch: BuildScratch) -> None:
    nodes = int(1)
    leaves = int(0)
    node = int(0)
    scratch.spans[0] = wp.vec3i(0, scratch.triangles.shape[0], 0)
    while node < nodes:
        span = scratch.spans[node]
        split_node(scratch, span)
        for slot in range(8):
            box = scratch.boxes[slot]
            child = int(-1)
            if box.count > scratch.per_leaf:
                scratch.spans[nodes] = wp.vec3i(box.start, box.count, span[2] + 1)
                child = nodes
                nodes += 1
            elif box.count > 0 and scratch.per_leaf == 1:
                child = -1 - scratch.triangles[box.start].start
            elif box.count > 0:
                for lane in range(8):
                    scratch.leaves[leaves, lane] = scratch.triangles[box.start + wp.min(lane, box.count - 1)].start
                leaves += 1
                child = -leaves
            scratch.children[node, slot] = child
            for axis in range(3):
                # A ray that runs exactly along a face of the box must still enter it.
                scratch.planes[node, 16 * axis + slot] = box.low[axis] - (1.0 + wp.abs(box.low[axis])) * 1.0e-6
                scratch.planes[node, 16 * axis + 8 + slot] = box.high[axis] + (1.0 + wp.abs(box.high[axis])) * 1.0e-6
        node += 1
    scratch.counts[0] = nodes
    scratch.counts[1] = leaves


class BvhBuilder:
    """Builds one BVH over some boxes, with its root first. It can be run again after `boxes` has changed."""

    def __init__(self, count: int, per_leaf: int, midpoint: bool = False) -> None:
        max_nodes = count // (per_leaf + 1) + count // 4 + 1
        self._scratch = scratch = BuildScratch()
        self.boxes = scratch.triangles = wp.empty(count, Aabb, device="cpu")
        scratch.boxes, scratch.counts = wp.empty(8 + 2 * _BINS, Aabb, device="cpu"), wp.empty(2, int, device="cpu")
        scratch.spans = wp.empty(max_nodes, wp.vec3i, device="cpu")
        scratch.planes = wp.empty((max_nodes, 48), float, device="cpu")
        scratch.children = wp.empty((max_nodes, 8), int, device="cpu")
        scratch.leaves = wp.empty((count if per_leaf > 1 else 1, 8), int, device="cpu")
        scratch.per_leaf, scratch.midpoint = per_leaf, int(midpoint)
        self._command = launch(build_nodes, 1, [scratch], "cpu", recorded=True)

    def set_boxes(self, low: NDArray[Any], high: NDArray[Any], numbers: NDArray[Any]) -> "BvhBuilder":
        boxes = to_numpy(self.boxes)
        boxes["low"], boxes["high"], boxes["count"], boxes["start"] = low, high, 1, numbers
        return self

    def build(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Build the nodes, and each leaf's triangles. An instance needs no leaf: its parent node holds its index."""
        self._command.launch()
        scratch = self._scratch
        nodes, leaves = scratch.counts.numpy().tolist()
        rows = struct_rows(BvhNode, nodes)
        rows["planes"], rows["children"] = scratch.planes.numpy()[:nodes], scratch.children.numpy()[:nodes]
        return rows, scratch.leaves.numpy()[:leaves]


def build_bvh(meshes: Sequence[Mesh], grids: Sequence[NDArray[Any]], device: Any) -> tuple[Any, NDArray[np.integer]]:
    """Build these meshes' BVHs and append these grids' nodes. Returns the `BvhSet`, and each root in that order."""
    bvhs, trees = BvhSet(), [(struct_rows(BvhNode, 0), struct_rows(BvhLeaf, 0))] * (len(meshes) + 1)

    def build_one(number: int) -> None:
        corners = meshes[number].points.astype(np.float32)[meshes[number].faces]
        a, b, c = corners.transpose(1, 0, 2)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        nodes, faces = BvhBuilder(len(low), 8).set_boxes(low, high, np.arange(len(low))).build()
        leaves = struct_rows(BvhLeaf, len(faces))
        leaves["faces"], leaves["corners"] = faces, corners[faces].transpose(0, 2, 3, 1).reshape(-1, 72)
        trees[number + 1] = nodes, leaves

    run_on_all_cores([partial(build_one, number) for number in np.argsort([-len(mesh.faces) for mesh in meshes])])
    trees += [(nodes, struct_rows(BvhLeaf, 0)) for nodes in grids]
    roots, first_leaves = np.cumsum([[len(nodes), len(leaves)] for nodes, leaves in trees], axis=0).T
    for (nodes, leaves), root, first_leaf in zip(trees[1:], roots, first_leaves, strict=False):
        nodes["children"] += np.where(nodes["children"] < 0, -first_leaf * bool(len(leaves)), root).astype(np.int32)
    bvhs.nodes = upload(BvhNode, np.concatenate([nodes for nodes, _ in trees]), device)
    bvhs.leaves = upload(BvhLeaf, np.concatenate([leaves for _, leaves in trees]), device)
    return bvhs, roots[:-1]


def build_tlas(bounds: NDArray[Any], solids: NDArray[np.integer], device: Any) -> Any:
    """Build a top-level BVH (TLAS) over these solids' boxes, which have shape (solids, 2, 3)."""
    nodes = (
        BvhBuilder(len(solids), 1).set_boxes(bounds[:, 0], bounds[:, 1], solids).build()[0]
        if len(solids)
        else struct_rows(BvhNode, 0)
    )
    return upload(BvhNode, nodes, device)


_OUTWARD = np.array([1, -1] * 3, dtype=np.float32)
"""Negates the high planes, so that the minimum of each plane bounds a block of boxes."""


def _leaf_boxes(field: HeightField) -> NDArray[Any]:
    """The planes of each leaf's box, shape (rows, columns, 6)."""
    z = np.pad(field.heights, [(0, 1 - side % 2) for side in field.heights.shape], "edge")
    rows, columns = (side // 2 for side in z.shape)
    points = [z[row::2, column::2][:rows, :columns] for row, column in np.ndindex(3, 3)]
    (west, south), (wide, long) = field.corner, 2 * field.spacing
    x, y = west + wide * np.arange(columns), south + long * np.arange(rows)[:, None]
    ends = x, x + wide, y, y + long, reduce(np.minimum, points), reduce(np.maximum, points)
    planes = np.stack(np.broadcast_arrays(*ends), axis=-1, dtype=np.float32) * _OUTWARD
    return planes - (1e-4 + 1e-6 * np.abs(planes))


def _group_by_eight(values: NDArray[Any], down: int, spare: float) -> NDArray[Any]:
    """From shape (rows, columns, n) to blocks `down` rows high, of shape (rows, columns, n, 8)."""
    across, count = 8 // down, values.shape[2]
    values = np.pad(values, [(0, -len(values) % down), (0, -values.shape[1] % across), (0, 0)], constant_values=spare)
    rows = len(values) // down
    return values.reshape(rows, down, -1, across, count).transpose(0, 2, 4, 1, 3).reshape(rows, -1, count, 8)


def build_grid_bvh(field: HeightField) -> NDArray[Any]:
    """The nodes of a height field's BVH, with the root first."""
    planes = _leaf_boxes(field)
    children: NDArray[Any] = -1 - np.arange(planes.size // 6).reshape(len(planes), -1, 1)
    levels: list[NDArray[Any]] = []
    while not levels or children.size > 1:
        down = 1 if len(children) == 1 else 8 if children.shape[1] == 1 else 4 if len(levels) % 2 else 2
        blocks, first = _group_by_eight(planes, down, EMPTY_BOUND), sum(map(len, levels))
        levels.append(nodes := struct_rows(BvhNode, blocks.size // 48))
        nodes["planes"] = (blocks * _OUTWARD[:, None]).reshape(-1, 48)
        nodes["children"] = _group_by_eight(children, down, -1).reshape(-1, 8)
        planes, children = blocks.min(axis=-1), first + np.arange(len(nodes)).reshape(len(blocks), -1, 1)
    nodes = np.concatenate(levels)[::-1]
    nodes["children"] = np.where(nodes["children"] < 0, nodes["children"], len(nodes) - 1 - nodes["children"])
    return nodes
