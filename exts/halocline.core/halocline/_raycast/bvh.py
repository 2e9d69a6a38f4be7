"""Bounding volume hierarchies (BVH): node layouts and ray traversal entry points.

Rays traverse an 8-wide two-level BVH: a top level (TLAS) over instances, and a bottom level (BLAS) for each mesh, with
eight triangles to a leaf. Region queries use a stackless binary BVH over the instances, which is built here.
"""

from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import register_native_types, struct_rows
from halocline._frames import Array
from halocline._raycast.heightfield import Hit

MAX_DEPTH = 14
EMPTY_BOUND = 1.0e15
"""An empty box has this as its minimum, and the negative as its maximum."""
_Planes: Any = wp.types.vector(length=48, dtype=wp.float32)
_Corners: Any = wp.types.vector(length=72, dtype=wp.float32)
Vec8i: Any = wp.types.vector(length=8, dtype=wp.int32)
PackedHit: Any = wp.types.vector(length=6, dtype=wp.float64)
"""A `Hit` packed into a vector, because a native function cannot return a struct."""
register_native_types(PackedHit=PackedHit)


@wp.struct
class BvhNode:
    planes: _Planes
    """The child boxes' low x, and then their high x, low y, high y, low z and high z."""
    children: Vec8i
    """Indices of other nodes or, counting down from -1, of leaves."""


@wp.struct
class BvhLeaf:
    corners: _Corners
    """Indexed by corner, axis and triangle."""
    faces: Vec8i


@wp.struct
class BvhSet:
    """The bottom-level BVHs of every mesh in a scene, concatenated."""

    nodes: wp.array(dtype=BvhNode)
    leaves: wp.array(dtype=BvhLeaf)


@wp.struct
class Instance:
    """An instance of a mesh or of a height field. Its transform is a rotation, a translation and a uniform scale."""

    to_local: wp.mat33
    position: wp.vec3
    root: int
    """The root node of its BVH in the `BvhSet`, for ray queries."""
    scale: float
    mesh: wp.uint64
    """The id of a `wp.Mesh`, for nearest-point queries."""
    grid: int
    """-1 for a mesh."""
    first_face: int
    label: int
    prop: int
    """Index among the scene's props, from 1; 0 for the rest of the world."""
    material: int
    """Index into `MATERIALS`."""
    object_id: int
    """Its id in the scene's `ObjectTable`, or -1 where ids are given per face."""
    face_size: float
    """The length of a typical face, before it is scaled."""
    detached: int
    """1 while its prop is moved or hidden in some environment. The fixed BVHs then skip it."""


def read_header(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def traversal_source(rays: int) -> str:
    return f"enum : int {{ MAX_DEPTH = {MAX_DEPTH}, RAYS = {rays} }};\n" + read_header("bvh_traversal.h")


_SINGLE_RAY_SOURCE = (
    traversal_source(1)
    + """
const Rays given = {origin, {{direction.c[0]}, {direction.c[1]}, {direction.c[2]}}};
Hits hits = {{limit}, {-1}};
wp::vec_t<6, double> found;
"""
)
TRACE_RAY_SOURCE = f"""{_SINGLE_RAY_SOURCE}
auto search = [=](auto tree, Trees trees, auto instances, const Rays& ray, bool any, Hits& hits) HALOCLINE_NOINLINE {{
    traverse(tree, 0, ray, 1u, hits, [&](int index, unsigned, const Octant&) HALOCLINE_INLINE {{
        if (!instances[index].detached)
            intersect_mesh(trees, instances[index], index, ray, 1u, any, hits);
    }});
}};
Rays ray;
const bool valid = transform_rays(ray, given, no_rotation, wp::vec3());
if (valid && fixed.shape.dims[0])
    search(fixed.data, trees, solids.data, ray, !closest, hits);
if (valid && animated.shape.dims[0] && hits.distances[0] >= 0.0f)
    search(animated.data, trees, solids.data, ray, !closest, hits);
pack_hit(hits, ray, 0, solids.data, found.c);
return found;
"""
_TRACE_INSTANCE_SOURCE = f"""{_SINGLE_RAY_SOURCE}
auto search = [=](Trees trees, const auto& one, const Rays& ray, bool any, Hits& hits) HALOCLINE_NOINLINE {{
    intersect_mesh(trees, one, 0, ray, 1u, any, hits);
}};
search(trees, solid, given, !closest, hits);
pack_hit(hits, given, 0, &solid, found.c);
return found;
"""


@wp.func_native(TRACE_RAY_SOURCE)
def trace_ray(
    bvhs: BvhSet,
    solids: wp.array(dtype=Instance),
    fixed: wp.array(dtype=BvhNode),
    animated: wp.array(dtype=BvhNode),
    origin: wp.vec3,
    direction: wp.vec3,
    limit: float,
    closest: bool,
) -> PackedHit:
    """Trace a ray through both top-level BVHs, which may be empty: the closest hit if `closest`, or else any hit."""


@wp.func_native(_TRACE_INSTANCE_SOURCE)
def trace_instance(
    bvhs: BvhSet, solid: Instance, origin: wp.vec3, direction: wp.vec3, limit: float, closest: bool
) -> PackedHit:
    """Trace a ray as `trace_ray` does, against one instance, which is reported as index 0."""


@wp.func
def unpack_hit(found: PackedHit) -> Hit:
    hit = Hit()
    hit.distance = float(found[0])
    hit.normal = wp.vec3(float(found[1]), float(found[2]), float(found[3]))
    hit.solid = int(found[4])
    hit.face = int(found[5])
    return hit


_PADDING_BOUND = 1e18


@wp.struct
class StacklessNode:
    """A node of a stackless BVH, in depth-first order: go to the next node to enter it, or to `skip` to pass it."""

    low: wp.vec3
    skip: int
    high: wp.vec3
    solid: int
    """-1 for an internal node."""


def pad_bounds(bounds: Array) -> Array:
    """The bounds with a margin for rounding error."""
    return bounds + (1e-3 + 1e-6 * np.abs(bounds)) * [[-1], [1]]


def build_stackless_bvh(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    """Build a stackless BVH over these solids' boxes, which have shape (solids, 2, 3).

    One large box would inflate all its ancestors, so each size class gets its own median-split tree. The largest come
    first: a hit on the terrain narrows the search for all the rest.
    """
    bounds = pad_bounds(bounds)
    size_class = np.floor(np.log2((bounds[:, 1] - bounds[:, 0]).max(axis=1)) / 2)
    trees, count = [struct_rows(StacklessNode, 0)], 0
    for each in np.unique(size_class)[::-1]:
        trees.append(_median_split_tree(bounds, np.flatnonzero(size_class == each)))
        trees[-1]["skip"] += count
        count += len(trees[-1])
    tree = np.concatenate(trees)
    tree["solid"][tree["solid"] >= 0] = solids[tree["solid"][tree["solid"] >= 0]]
    return tree


def median_order(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.integer]:
    """These solids as the leaves of a complete median-split tree, padded with -1 to a power of two."""
    depth = (len(solids) - 1).bit_length()
    order = np.concatenate([solids, np.full((1 << depth) - len(solids), -1)])
    # Padding slots, which are -1, sort last.
    centers = np.append(bounds.mean(axis=1).T, np.full((3, 1), np.nan), axis=1).astype(np.float32)
    for level in range(depth):
        groups = order.reshape(1 << level, -1)
        spots = centers.take(groups, axis=1)
        axis = np.nan_to_num(np.fmax.reduce(spots, axis=2) - np.fmin.reduce(spots, axis=2)).argmax(axis=0)
        along = spots[axis, np.arange(len(groups))]
        order = np.take_along_axis(groups, np.argsort(along, axis=1, kind="stable"), axis=1).ravel()
    return order


def _median_split_tree(bounds: Array, solids: NDArray[np.integer]) -> NDArray[np.void]:
    order, depth = median_order(bounds, solids), (len(solids) - 1).bit_length()
    places = [np.zeros(1, dtype=int)]
    for level in range(depth):
        places.append(np.column_stack([places[-1] + 1, places[-1] + (1 << (depth - level))]).ravel())
    nodes = struct_rows(StacklessNode, 2 * len(order) - 1)
    low, high = (np.where(order[:, None] >= 0, bounds[order, side], np.nan) for side in (0, 1))
    for height, own in enumerate(reversed(places)):
        nodes["low"][own], nodes["high"][own] = (np.where(np.isnan(each), _PADDING_BOUND, each) for each in (low, high))
        nodes["skip"][own], nodes["solid"][own] = own + (2 << height) - 1, -1 if height else order
        low, high = np.fmin(low[:-1:2], low[1::2]), np.fmax(high[:-1:2], high[1::2])
    return nodes
