"""A bounding-box tree over a scene's solids, laid out to be walked without a stack.

Rays on copies of triangle meshes, through trees with eight boxes at each fork and eight triangles at each leaf.
"""

from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import let_natives_return, struct_rows
from halocline._frames import Array
from halocline._raycast.heightfield import Hit

DEEPEST = 14
NOWHERE = 1.0e15
"""An empty box reaches from here back to minus this."""
_Planes: Any = wp.types.vector(length=48, dtype=wp.float32)
_Corners: Any = wp.types.vector(length=72, dtype=wp.float32)
Eight: Any = wp.types.vector(length=8, dtype=wp.int32)
Found: Any = wp.types.vector(length=6, dtype=wp.float64)
"""A `Hit`, as numbers: a native function cannot return a struct."""
let_natives_return(Found=Found)


@wp.struct
class Fork:
    planes: _Planes
    """Its boxes' low x, and then their high x, low y, high y, low z and high z."""
    children: Eight
    """Other forks or, counting down from -1, leaves."""


@wp.struct
class Leaf:
    corners: _Corners
    """By corner, axis and triangle."""
    faces: Eight


@wp.struct
class Forest:
    """The trees of every mesh in a scene, end to end."""

    forks: wp.array(dtype=Fork)
    leaves: wp.array(dtype=Leaf)


@wp.struct
class Placed:
    """One copy of a mesh or of a height grid. A copy is only ever turned, moved and evenly scaled."""

    to_local: wp.mat33
    position: wp.vec3
    root: int
    """Of its tree in the forest, for rays."""
    scale: float
    mesh: wp.uint64
    """Warp's own tree, for nearest points."""
    grid: int
    """-1 for a mesh."""
    first_face: int
    label: int
    prop: int
    """Index among the scene's props, from 1; 0 for the rest of the world."""
    material: int
    """Index into `MATERIALS`."""
    thing: int
    """Its number among the scene's `Things`, or -1 where that goes face by face."""
    detail: float
    """The length of a typical face, before it is scaled."""


def native(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def walk(rays: int) -> str:
    return f"enum : int {{ DEEPEST = {DEEPEST}, RAYS = {rays} }};\n" + native("bvh_traversal.h")


_ALONE = (
    walk(1)
    + """
const Rays given = {origin, {{way.c[0]}, {way.c[1]}, {way.c[2]}}};
Met met = {{limit}, {-1}};
wp::vec_t<6, double> found;
"""
)
THROUGH_TREES = f"""{_ALONE}
auto search = [=](auto tree, Trees trees, auto placed, const Rays& ray, bool any, Met& met) HALOCLINE_APART {{
    descend(tree, 0, ray, 1u, met, [&](int index, unsigned, const Heading&) HALOCLINE_INLINE {{
        into_mesh(trees, placed[index], index, ray, 1u, any, met);
    }});
}};
Rays ray;
const bool sound = aim(ray, given, unturned, wp::vec3());
if (sound && fixed.shape.dims[0])
    search(fixed.data, trees, solids.data, ray, !first, met);
if (sound && living.shape.dims[0] && met.distances[0] >= 0.0f)
    search(living.data, trees, solids.data, ray, !first, met);
describe(met, ray, 0, solids.data, found.c);
return found;
"""
_THROUGH_ONE = f"""{_ALONE}
auto search = [=](Trees trees, const auto& one, const Rays& ray, bool any, Met& met) HALOCLINE_APART {{
    into_mesh(trees, one, 0, ray, 1u, any, met);
}};
search(trees, solid, given, !first, met);
describe(met, given, 0, &solid, found.c);
return found;
"""


@wp.func_native(THROUGH_TREES)
def through_trees(
    forest: Forest,
    solids: wp.array(dtype=Placed),
    fixed: wp.array(dtype=Fork),
    living: wp.array(dtype=Fork),
    origin: wp.vec3,
    way: wp.vec3,
    limit: float,
    first: bool,
) -> Found:
    """The `first` solid along a ray, or else any. The two trees' leaves are solids, and either may be empty."""


@wp.func_native(_THROUGH_ONE)
def through_one(forest: Forest, solid: Placed, origin: wp.vec3, way: wp.vec3, limit: float, first: bool) -> Found:
    """The same for one solid, which is given the number 0."""


@wp.func
def as_hit(found: Found) -> Hit:
    hit = Hit()
    hit.distance = float(found[0])
    hit.normal = wp.vec3(float(found[1]), float(found[2]), float(found[3]))
    hit.solid = int(found[4])
    hit.face = int(found[5])
    return hit


_NOWHERE = 1e18


@wp.struct
class Node:
    """Nodes lie in depth-first order: go to the next one to enter this, or to `skip` to pass it by."""

    low: wp.vec3
    skip: int
    high: wp.vec3
    solid: int
    """-1 for a branch."""


def widened(bounds: Array) -> Array:
    """With room for rounding."""
    return bounds + (1e-3 + 1e-6 * np.abs(bounds)) * [[-1], [1]]


def build_tree(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    """Over the boxes of these solids, which have shape (solids, 2, 3).

    One large box would swell every branch above it, so each class of size gets a balanced tree of its own.
    The largest come first: finding the terrain narrows the search for all the rest.
    """
    bounds = widened(bounds)
    size_class = np.floor(np.log2((bounds[:, 1] - bounds[:, 0]).max(axis=1)) / 2)
    trees, count = [struct_rows(Node, 0)], 0
    for each in np.unique(size_class)[::-1]:
        trees.append(_balanced(bounds, np.flatnonzero(size_class == each)))
        trees[-1]["skip"] += count
        count += len(trees[-1])
    tree = np.concatenate(trees)
    tree["solid"][tree["solid"] >= 0] = solids[tree["solid"][tree["solid"] >= 0]]
    return tree


def _balanced(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    depth = (len(solids) - 1).bit_length()
    order = np.concatenate([solids, np.full((1 << depth) - len(solids), -1)])
    # The places that are to spare, which are -1, come last.
    centers = np.append(bounds.mean(axis=1).T, np.full((3, 1), np.nan), axis=1).astype(np.float32)
    for level in range(depth):
        groups = order.reshape(1 << level, -1)
        spots = centers.take(groups, axis=1)
        axis = np.nan_to_num(np.fmax.reduce(spots, axis=2) - np.fmin.reduce(spots, axis=2)).argmax(axis=0)
        along = spots[axis, np.arange(len(groups))]
        order = np.take_along_axis(groups, np.argsort(along, axis=1, kind="stable"), axis=1).ravel()

    places = [np.zeros(1, dtype=int)]
    for level in range(depth):
        places.append(np.column_stack([places[-1] + 1, places[-1] + (1 << (depth - level))]).ravel())
    nodes = struct_rows(Node, 2 * len(order) - 1)
    low, high = (np.where(order[:, None] >= 0, bounds[order, side], np.nan) for side in (0, 1))
    for height, own in enumerate(reversed(places)):
        nodes["low"][own], nodes["high"][own] = (np.where(np.isnan(each), _NOWHERE, each) for each in (low, high))
        nodes["skip"][own], nodes["solid"][own] = own + (2 << height) - 1, -1 if height else order
        low, high = np.fmin(low[:-1:2], low[1::2]), np.fmax(high[:-1:2], high[1::2])
    return nodes
