"""Grows the trees that `forest` walks, cutting where a ray is expected to do least work. It runs on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_rows, upload
from halocline._geometry.extremes import least, most
from halocline._geometry.forest import DEEPEST, Forest, Leaf
from halocline._geometry.mesh import Mesh

wp.set_module_options({"enable_backward": False, "max_unroll": 1})

_BINS = 12
_NOWHERE = 1.0e15


@wp.struct
class Box:
    low: wp.vec3
    high: wp.vec3
    count: int
    """Of the triangles in it."""
    start: int
    """Where they begin in the nursery's list; or, for a single one in that list, its own number."""


@wp.struct
class Nursery:
    triangles: wp.array(dtype=Box)
    """Sorted in place, so that each fork's lie together."""
    spans: wp.array(dtype=wp.vec3i)
    """For each fork: its first triangle, their count, and its depth."""
    planes: wp.array(dtype=wp.vec4)
    children: wp.array(dtype=wp.vec4i)
    leaves: wp.array(dtype=wp.vec4i)
    """The numbers of their triangles."""
    scratch: wp.array(dtype=Box)
    """Four for a fork's children, then the bins, and then what lies past each bin."""
    counts: wp.array(dtype=int)
    """Of the forks and of the leaves."""


@wp.func
def empty() -> Box:
    box = Box()
    box.low = wp.vec3(_NOWHERE)
    box.high = wp.vec3(-_NOWHERE)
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
def cut(nursery: Nursery, box: Box) -> int:
    """Sorts a box's triangles into two runs, and gives where the second begins."""
    end = box.start + box.count
    cheapest = float(wp.inf)
    best_axis = int(-1)
    best_bin = int(0)
    size = box.high - box.low
    for axis in range(3):
        if size[axis] <= 0.25 * wp.max(size):
            continue
        for slot in range(_BINS):
            nursery.scratch[4 + slot] = empty()
        for index in range(box.start, end):
            own = 4 + bin_of(nursery.triangles[index], box, axis)
            nursery.scratch[own] = joined(nursery.scratch[own], nursery.triangles[index])
        past = empty()
        for slot in range(_BINS - 1, -1, -1):
            nursery.scratch[4 + _BINS + slot] = past
            past = joined(past, nursery.scratch[4 + slot])
        before = empty()
        for slot in range(_BINS - 1):
            before = joined(before, nursery.scratch[4 + slot])
            after = nursery.scratch[4 + _BINS + slot]
            # A ray enters a box about as often as its area says, and then tests its triangles by fours.
            cost = area(before) * float((before.count + 3) >> 2) + area(after) * float((after.count + 3) >> 2)
            if before.count > 0 and after.count > 0 and cost < cheapest:
                cheapest = cost
                best_axis = axis
                best_bin = slot
    if best_axis < 0:
        return box.start + (box.count >> 1)
    second = box.start
    for index in range(box.start, end):
        triangle = nursery.triangles[index]
        if bin_of(triangle, box, best_axis) <= best_bin:
            nursery.triangles[index] = nursery.triangles[second]
            nursery.triangles[second] = triangle
            second += 1
    return second


@wp.func
def divide(nursery: Nursery, span: wp.vec3i) -> None:
    """Fills the first four boxes of the scratch."""
    nursery.scratch[0] = around(nursery, span[0], span[0] + span[1])
    # Even quarters from here on would just keep the tree within its depth.
    evenly = float(span[1]) > wp.pow(4.0, float(DEEPEST - 1 - span[2]))
    for spare in range(1, 4):
        nursery.scratch[spare] = empty()
        chosen = int(-1)
        largest = float(-1.0)
        for slot in range(spare):
            each = nursery.scratch[slot]
            measure = wp.where(evenly, float(each.count), area(each))
            if each.count > 4 and measure > largest:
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
    forks = nursery.counts[0]
    leaves = int(0)
    fork = int(0)
    while fork < forks:
        span = nursery.spans[fork]
        divide(nursery, span)
        children = wp.vec4i()
        for slot in range(4):
            box = nursery.scratch[slot]
            if box.count > 4:
                nursery.spans[forks] = wp.vec3i(box.start, box.count, span[2] + 1)
                children[slot] = forks
                forks += 1
            elif box.count > 0:
                numbers = wp.vec4i()
                for lane in range(4):
                    numbers[lane] = nursery.triangles[box.start + wp.min(lane, box.count - 1)].start
                nursery.leaves[leaves] = numbers
                leaves += 1
                children[slot] = -leaves
        nursery.children[fork] = children
        for axis in range(3):
            low = wp.vec4()
            high = wp.vec4()
            for slot in range(4):
                box = nursery.scratch[slot]
                # A ray that runs exactly along a face of the box must still enter it.
                low[slot] = box.low[axis] - 1.0e-6 * (1.0 + wp.abs(box.low[axis]))
                high[slot] = box.high[axis] + 1.0e-6 * (1.0 + wp.abs(box.high[axis]))
            nursery.planes[6 * fork + 2 * axis] = low
            nursery.planes[6 * fork + 2 * axis + 1] = high
        fork += 1
    nursery.counts[0] = forks
    nursery.counts[1] = leaves


def plant(meshes: Sequence[Mesh], device: Any) -> Any:
    """A `Forest` in which mesh n has root n."""
    forest = Forest()
    if not meshes:
        return forest
    corners = np.concatenate([mesh.points.astype(np.float32)[mesh.faces] for mesh in meshes])
    sizes = np.array([len(mesh.faces) for mesh in meshes])
    starts, most_forks = np.cumsum(sizes) - sizes, len(corners) // 3 + len(meshes)
    triangles = struct_rows(Box, len(corners))
    triangles["low"] = np.minimum(np.minimum(corners[:, 0], corners[:, 1]), corners[:, 2])
    triangles["high"] = np.maximum(np.maximum(corners[:, 0], corners[:, 1]), corners[:, 2])
    triangles["count"], triangles["start"] = 1, np.arange(len(corners))

    nursery = Nursery()
    nursery.triangles, nursery.scratch = upload(Box, triangles, "cpu"), wp.empty(4 + 2 * _BINS, Box, device="cpu")
    nursery.spans, nursery.children = (wp.empty(most_forks, kind, device="cpu") for kind in (wp.vec3i, wp.vec4i))
    nursery.planes, nursery.leaves = (
        wp.empty(6 * most_forks, wp.vec4, device="cpu"),
        wp.empty(len(corners), wp.vec4i, device="cpu"),
    )
    nursery.spans.numpy()[: len(meshes)] = np.column_stack([starts, sizes, 0 * sizes])
    nursery.counts = wp.array([len(meshes), 0], dtype=int, device="cpu")
    wp.launch(grow, 1, [nursery], device="cpu")

    forks, leaves = nursery.counts.numpy().tolist()
    numbers = nursery.leaves.numpy()[:leaves]
    forest.planes = wp.array(nursery.planes.numpy()[: 6 * forks], dtype=wp.vec4, device=device)
    forest.children = wp.array(nursery.children.numpy()[:forks], dtype=wp.vec4i, device=device)
    forest.leaves = upload(Leaf, _leaves(corners[numbers], numbers - np.repeat(starts, sizes)[numbers]), device)
    return forest


def _leaves(corners: NDArray[np.float32], faces: NDArray[np.integer]) -> NDArray[Any]:
    rows = struct_rows(Leaf, len(corners))
    rows["faces"] = faces
    for corner, axis in np.ndindex(3, 3):
        rows["abc"[corner]]["xyz"[axis]] = corners[:, :, corner, axis]
    return rows
