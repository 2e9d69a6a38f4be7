"""Grows the trees that `forest` walks, cutting where a ray is expected to do least work. It runs on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_rows, upload
from halocline._geometry.extremes import least, most
from halocline._geometry.forest import DEEPEST, NOWHERE, Forest, Forks, Leaf, empty_forks, put_box
from halocline._geometry.mesh import Mesh

wp.set_module_options({"enable_backward": False, "max_unroll": 1})

_BINS = 12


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
    forks: Forks
    per_leaf: int
    """Four triangles; or else one solid, whose box stands for a triangle here."""
    leaves: wp.array(dtype=wp.vec4i)
    """The numbers of their triangles."""
    scratch: wp.array(dtype=Box)
    """Four for a fork's children, then the bins, and then what lies past each bin."""
    counts: wp.array(dtype=int)
    """Of the forks and of the leaves."""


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
            if each.count > nursery.per_leaf and measure > largest:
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
        for slot in range(4):
            box = nursery.scratch[slot]
            child = int(0)
            if box.count > nursery.per_leaf:
                nursery.spans[forks] = wp.vec3i(box.start, box.count, span[2] + 1)
                child = forks
                forks += 1
            elif box.count > 0:
                numbers = wp.vec4i()
                for lane in range(4):
                    numbers[lane] = nursery.triangles[box.start + wp.min(lane, box.count - 1)].start
                nursery.leaves[leaves] = numbers
                leaves += 1
                child = -leaves
            # A ray that runs exactly along a face of the box must still enter it.
            low = box.low - (wp.vec3(1.0) + wp.abs(box.low)) * 1.0e-6
            put_box(nursery.forks, 4 * fork + slot, low, box.high + (wp.vec3(1.0) + wp.abs(box.high)) * 1.0e-6, child)
        fork += 1
    nursery.counts[0] = forks
    nursery.counts[1] = leaves


def _grown(low: NDArray[Any], high: NDArray[Any], sizes: NDArray[Any], per_leaf: int) -> list[NDArray[Any]]:
    """Planes, children and the boxes in each leaf, of a tree for each run of boxes. Run n has root n."""
    boxes, most_forks = struct_rows(Box, len(low)), len(low) // max(per_leaf - 1, 1) + len(sizes)
    boxes["low"], boxes["high"], boxes["count"], boxes["start"] = low, high, 1, np.arange(len(low))
    nursery = Nursery()
    nursery.triangles, nursery.scratch = upload(Box, boxes, "cpu"), wp.empty(4 + 2 * _BINS, Box, device="cpu")
    nursery.spans, nursery.forks = wp.empty(most_forks, wp.vec3i, device="cpu"), empty_forks(most_forks, "cpu")
    nursery.leaves, nursery.per_leaf = wp.empty(len(low), wp.vec4i, device="cpu"), per_leaf
    nursery.spans.numpy()[: len(sizes)] = np.column_stack([np.cumsum(sizes) - sizes, sizes, 0 * sizes])
    nursery.counts = wp.array([len(sizes), 0], dtype=int, device="cpu")
    wp.launch(grow, 1, [nursery], device="cpu")
    forks, leaves = nursery.counts.numpy().tolist()
    grown = nursery.forks
    return [grown.planes.numpy()[: 6 * forks], grown.children.numpy()[:forks], nursery.leaves.numpy()[:leaves]]


def _forks(planes: NDArray[Any], children: NDArray[Any], device: Any, spare: int = 0) -> Any:
    forks = Forks()
    forks.planes = wp.array(np.pad(planes, [(0, 6 * spare), (0, 0)]), dtype=wp.vec4, device=device)
    forks.children = wp.array(np.pad(children, [(0, spare), (0, 0)]), dtype=wp.vec4i, device=device)
    return forks


def plant(meshes: Sequence[Mesh], device: Any) -> Any:
    """A `Forest` in which mesh n has root n."""
    forest = Forest()
    if not meshes:
        return forest
    corners = np.concatenate([mesh.points.astype(np.float32)[mesh.faces] for mesh in meshes])
    sizes, (a, b, c) = np.array([len(mesh.faces) for mesh in meshes]), corners.transpose(1, 0, 2)
    planes, children, numbers = _grown(np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c), sizes, 4)
    faces = numbers - np.repeat(np.cumsum(sizes) - sizes, sizes)[numbers]
    forest.forks, forest.leaves = (
        _forks(planes, children, device),
        upload(Leaf, _leaves(corners[numbers], faces), device),
    )
    return forest


def plant_solids(nodes: NDArray[np.void], spare: int, device: Any) -> tuple[Any, int]:
    """`Forks` whose leaves are the solids among these nodes, and the number of roots, which come first.

    One large box would swell every fork above it, so among many solids the large ones get a tree of their own.
    An empty fork follows the roots, and `spare` more come last.
    """
    nodes = nodes[nodes["solid"] >= 0]
    size = (nodes["high"] - nodes["low"]).max(axis=1)
    small = (size < size.max(initial=0.0) / 8) & (len(nodes) > 4)
    nodes, sizes = nodes[np.argsort(small, kind="stable")], [each for each in ((~small).sum(), small.sum()) if each]
    planes, children, numbers = _grown(nodes["low"], nodes["high"], np.array([*sizes, 0]), 1)
    children[children < 0] = -1 - nodes["solid"][numbers[-1 - children[children < 0], 0]]
    return _forks(planes, children, device, spare), len(sizes)


def _leaves(corners: NDArray[np.float32], faces: NDArray[np.integer]) -> NDArray[Any]:
    rows = struct_rows(Leaf, len(corners))
    rows["faces"] = faces
    for corner, axis in np.ndindex(3, 3):
        rows["abc"[corner]]["xyz"[axis]] = corners[:, :, corner, axis]
    return rows
