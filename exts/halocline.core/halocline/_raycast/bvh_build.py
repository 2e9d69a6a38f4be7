"""BVH builder: 8-wide trees by the binned surface area heuristic (SAH), on the CPU.

Height fields get a regular BVH, for ray packets. Its leaves are implicit: 2 by 2 cells, indexed in row-major order.
"""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch, on_host, run_on_all_cores, struct_rows, upload
from halocline._mesh.mesh import Mesh
from halocline._raycast.bvh import DEEPEST, NOWHERE, Forest, Fork, Leaf
from halocline._raycast.fast_math import least, most
from halocline._raycast.heightfield import HeightField

wp.set_module_options({"enable_backward": False, "max_unroll": 1})

_BINS = 12


@wp.struct
class Box:
    low: wp.vec3
    high: wp.vec3
    count: int
    """The number of triangles in it."""
    start: int
    """Their first index in `BuildScratch.triangles`; or, for an entry of that list, its triangle's index."""


@wp.struct
class Nursery:
    triangles: wp.array(dtype=Box)
    """Partitioned in place, so that each node's are contiguous."""
    spans: wp.array(dtype=wp.vec3i)
    """For each node: its first triangle, their count, and its depth."""
    planes: wp.array2d(dtype=float)
    children: wp.array2d(dtype=int)
    """With `planes`, the two fields of each `BvhNode`."""
    per_leaf: int
    """8 for triangles; 1 for instances, whose boxes take the place of triangles here."""
    hasty: int
    """1 to split each box at its midpoint, without the SAH."""
    leaves: wp.array2d(dtype=int)
    """The triangle indices of each leaf."""
    scratch: wp.array(dtype=Box)
    """Eight for a node's children, then the SAH bins, and then the bins' suffix unions."""
    counts: wp.array(dtype=int)
    """The numbers of nodes and of leaves."""


@wp.func
def empty() -> Box:
    box = Box()
    box.low = wp.vec3(NOWHERE)
    box.high = wp.vec3(-NOWHERE)
    return box


@wp.func
def joined(a: Box, b: Box) -> Box:
    box = Box()
    box.low = wp.vec3(least(a.low[0], b.low[0]), least(a.low[1], b.low[1]), least(a.low[2], b.low[2]))
    box.high = wp.vec3(most(a.high[0], b.high[0]), most(a.high[1], b.high[1]), most(a.high[2], b.high[2]))
    box.count = a.count + b.count
    return box


@wp.func
def area(box: Box) -> float:
    size = box.high - box.low
    return size[0] * size[1] + size[1] * size[2] + size[2] * size[0]


@wp.func
def around(nursery: Nursery, start: int, end: int) -> Box:
    box = empty()
    for index in range(start, end):
        box = joined(box, nursery.triangles[index])
    box.start = start
    return box


@wp.func
def bin_of(triangle: Box, box: Box, axis: int) -> int:
    middle = 0.5 * (triangle.low[axis] + triangle.high[axis])
    return wp.clamp(int(float(_BINS) * (middle - box.low[axis]) / (box.high[axis] - box.low[axis])), 0, _BINS - 1)


@wp.func
def cheapest_cut(nursery: Nursery, box: Box) -> wp.vec2i:
    """The lowest-cost SAH split: its axis, or -1 if there is none, and the last bin before it."""
    cheapest = float(wp.inf)
    best = wp.vec2i(-1, 0)
    size = box.high - box.low
    for axis in range(3):
        if size[axis] <= 0.25 * wp.max(size):
            continue
        for slot in range(_BINS):
            nursery.scratch[8 + slot] = empty()
        for index in range(box.start, box.start + box.count):
            own = 8 + bin_of(nursery.triangles[index], box, axis)
            nursery.scratch[own] = joined(nursery.scratch[own], nursery.triangles[index])
        past = empty()
        for slot in range(_BINS - 1, -1, -1):
            nursery.scratch[8 + _BINS + slot] = past
            past = joined(past, nursery.scratch[8 + slot])
        before = empty()
        for slot in range(_BINS - 1):
            before = joined(before, nursery.scratch[8 + slot])
            after = nursery.scratch[8 + _BINS + slot]
            # A ray enters a box with a probability proportional to its area, and tests its contents eight at a time.
            cost = area(before) * float((before.count + 7) >> 3) + area(after) * float((after.count + 7) >> 3)
            if before.count > 0 and after.count > 0 and cost < cheapest:
                cheapest = cost
                best = wp.vec2i(axis, slot)
    return best


@wp.func
def cut(nursery: Nursery, box: Box) -> int:
    """Partition a box's triangles in two, and return the index at which the second part begins."""
    end = box.start + box.count
    best = wp.vec2i(int(wp.argmax(box.high - box.low)), _BINS // 2 - 1)
    if box.count <= 8:
        return box.start + 1
    if nursery.hasty == 0:
        best = cheapest_cut(nursery, box)
    second = box.start
    if best[0] >= 0:
        for index in range(box.start, end):
            triangle = nursery.triangles[index]
            if bin_of(triangle, box, best[0]) <= best[1]:
                nursery.triangles[index] = nursery.triangles[second]
                nursery.triangles[second] = triangle
                second += 1
    return wp.where(second == box.start or second == end, box.start + (box.count >> 1), second)


@wp.func
def divide(nursery: Nursery, span: wp.vec3i) -> None:
    """Split a node into up to eight children, which are written to the first eight scratch boxes."""
    nursery.scratch[0] = around(nursery, span[0], span[0] + span[1])
    # Fall back to equal-count splits when only they can keep the tree within MAX_DEPTH.
    evenly = float(span[1]) > wp.pow(8.0, float(DEEPEST - 1 - span[2]))
    for spare in range(1, 8):
        nursery.scratch[spare] = empty()
        chosen = int(-1)
        largest = float(-1.0)
        for slot in range(spare):
            each = nursery.scratch[slot]
            measure = wp.where(evenly, float(each.count), most(area(each), 0.0))
            # A group of up to eight instances is split only if all of them fit into this node.
            if each.count > nursery.per_leaf and (each.count > 8 or each.count <= 9 - spare) and measure > largest:
                chosen = slot
                largest = measure
        if chosen >= 0:
            box = nursery.scratch[chosen]
            second = box.start + (box.count >> 1)
            if not evenly:
                second = cut(nursery, box)
            nursery.scratch[chosen] = around(nursery, box.start, second)
            nursery.scratch[spare] = around(nursery, second, box.start + box.count)


@wp.kernel
def grow(nursery: Nursery) -> None:
    forks = int(1)
    leaves = int(0)
    fork = int(0)
    nursery.spans[0] = wp.vec3i(0, nursery.triangles.shape[0], 0)
    while fork < forks:
        span = nursery.spans[fork]
        divide(nursery, span)
        for slot in range(8):
            box = nursery.scratch[slot]
            child = int(-1)
            if box.count > nursery.per_leaf:
                nursery.spans[forks] = wp.vec3i(box.start, box.count, span[2] + 1)
                child = forks
                forks += 1
            elif box.count > 0 and nursery.per_leaf == 1:
                child = -1 - nursery.triangles[box.start].start
            elif box.count > 0:
                for lane in range(8):
                    nursery.leaves[leaves, lane] = nursery.triangles[box.start + wp.min(lane, box.count - 1)].start
                leaves += 1
                child = -leaves
            nursery.children[fork, slot] = child
            for axis in range(3):
                # A ray that runs exactly along a face of the box must still enter it.
                nursery.planes[fork, 16 * axis + slot] = box.low[axis] - (1.0 + wp.abs(box.low[axis])) * 1.0e-6
                nursery.planes[fork, 16 * axis + 8 + slot] = box.high[axis] + (1.0 + wp.abs(box.high[axis])) * 1.0e-6
        fork += 1
    nursery.counts[0] = forks
    nursery.counts[1] = leaves


class Sapling:
    """Builds one BVH over some boxes, with its root first. It can be run again after `boxes` has changed."""

    def __init__(self, count: int, per_leaf: int, hasty: bool = False) -> None:
        most_forks = count // (per_leaf + 1) + count // 4 + 1
        self._nursery = nursery = Nursery()
        self.boxes = nursery.triangles = wp.empty(count, Box, device="cpu")
        nursery.scratch, nursery.counts = wp.empty(8 + 2 * _BINS, Box, device="cpu"), wp.empty(2, int, device="cpu")
        nursery.spans = wp.empty(most_forks, wp.vec3i, device="cpu")
        nursery.planes = wp.empty((most_forks, 48), float, device="cpu")
        nursery.children = wp.empty((most_forks, 8), int, device="cpu")
        nursery.leaves = wp.empty((count if per_leaf > 1 else 1, 8), int, device="cpu")
        nursery.per_leaf, nursery.hasty = per_leaf, int(hasty)
        self._command = launch(grow, 1, [nursery], "cpu", recorded=True)

    def around(self, low: NDArray[Any], high: NDArray[Any], numbers: NDArray[Any]) -> "Sapling":
        boxes = on_host(self.boxes)
        boxes["low"], boxes["high"], boxes["count"], boxes["start"] = low, high, 1, numbers
        return self

    def grown(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The nodes, and each leaf's triangles. An instance needs no leaf: its parent node holds its index."""
        self._command.launch()
        nursery = self._nursery
        forks, leaves = nursery.counts.numpy().tolist()
        rows = struct_rows(Fork, forks)
        rows["planes"], rows["children"] = nursery.planes.numpy()[:forks], nursery.children.numpy()[:forks]
        return rows, nursery.leaves.numpy()[:leaves]


def plant(meshes: Sequence[Mesh], grids: Sequence[NDArray[Any]], device: Any) -> tuple[Any, NDArray[np.integer]]:
    """Build these meshes' BVHs and append these grids' nodes. Returns the `BvhSet`, and each root in that order."""
    forest, trees = Forest(), [(struct_rows(Fork, 0), struct_rows(Leaf, 0))] * (len(meshes) + 1)

    def tend(number: int) -> None:
        corners = meshes[number].points.astype(np.float32)[meshes[number].faces]
        a, b, c = corners.transpose(1, 0, 2)
        low, high = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
        forks, faces = Sapling(len(low), 8).around(low, high, np.arange(len(low))).grown()
        leaves = struct_rows(Leaf, len(faces))
        leaves["faces"], leaves["corners"] = faces, corners[faces].transpose(0, 2, 3, 1).reshape(-1, 72)
        trees[number + 1] = forks, leaves

    run_on_all_cores([partial(tend, number) for number in np.argsort([-len(mesh.faces) for mesh in meshes])])
    trees += [(forks, struct_rows(Leaf, 0)) for forks in grids]
    roots, first_leaves = np.cumsum([[len(forks), len(leaves)] for forks, leaves in trees], axis=0).T
    for (forks, leaves), root, first_leaf in zip(trees[1:], roots, first_leaves, strict=False):
        forks["children"] += np.where(forks["children"] < 0, -first_leaf * bool(len(leaves)), root).astype(np.int32)
    forest.forks = upload(Fork, np.concatenate([forks for forks, _ in trees]), device)
    forest.leaves = upload(Leaf, np.concatenate([leaves for _, leaves in trees]), device)
    return forest, roots[:-1]


def plant_solids(bounds: NDArray[Any], solids: NDArray[np.integer], device: Any) -> Any:
    """Build a top-level BVH (TLAS) over these solids' boxes, which have shape (solids, 2, 3)."""
    forks = (
        Sapling(len(solids), 1).around(bounds[:, 0], bounds[:, 1], solids).grown()[0]
        if len(solids)
        else struct_rows(Fork, 0)
    )
    return upload(Fork, forks, device)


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


def _in_eights(values: NDArray[Any], down: int, spare: float) -> NDArray[Any]:
    """From shape (rows, columns, n) to blocks `down` rows high, of shape (rows, columns, n, 8)."""
    across, count = 8 // down, values.shape[2]
    values = np.pad(values, [(0, -len(values) % down), (0, -values.shape[1] % across), (0, 0)], constant_values=spare)
    rows = len(values) // down
    return values.reshape(rows, down, -1, across, count).transpose(0, 2, 4, 1, 3).reshape(rows, -1, count, 8)


def forks_over(field: HeightField) -> NDArray[Any]:
    """The nodes of a height field's BVH, with the root first."""
    planes = _leaf_boxes(field)
    children: NDArray[Any] = -1 - np.arange(planes.size // 6).reshape(len(planes), -1, 1)
    levels: list[NDArray[Any]] = []
    while not levels or children.size > 1:
        down = 1 if len(children) == 1 else 8 if children.shape[1] == 1 else 4 if len(levels) % 2 else 2
        blocks, first = _in_eights(planes, down, NOWHERE), sum(map(len, levels))
        levels.append(forks := struct_rows(Fork, blocks.size // 48))
        forks["planes"] = (blocks * _OUTWARD[:, None]).reshape(-1, 48)
        forks["children"] = _in_eights(children, down, -1).reshape(-1, 8)
        planes, children = blocks.min(axis=-1), first + np.arange(len(forks)).reshape(len(blocks), -1, 1)
    forks = np.concatenate(levels)[::-1]
    forks["children"] = np.where(forks["children"] < 0, forks["children"], len(forks) - 1 - forks["children"])
    return forks
