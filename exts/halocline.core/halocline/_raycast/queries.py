"""Ray casts and nearest-point queries in the one scene that cameras, sonars and contact share.

A CPU traces coherent rays from one origin as ray packets. A GPU traces them singly.
"""

from typing import Any

import warp as wp

from halocline._device import let_natives_return
from halocline._raycast.bvh import Forest, Fork, Found, Node, Placed, as_hit, native, through_one, through_trees, walk
from halocline._raycast.fast_math import slab_span
from halocline._raycast.heightfield import Hit, Terrain, cast_grid, nearest_on_grid, no_hit, nonzero

wp.set_module_options({"enable_backward": False})


@wp.struct
class Scene:
    """The ray scene's device arrays. Positions are measured from the scene's origin."""

    solids: wp.array(dtype=Placed)
    """First one for each moving body, and then the fixed ones."""
    bodies: int
    moving: wp.array(dtype=Node)
    """The bounds of each moving body, in its own frame."""
    tree: wp.array(dtype=Node)
    """Stackless BVH over the fixed solids, for region queries."""
    grounds: wp.array(dtype=Node)
    """Stackless BVH over the height fields, for single rays."""
    plots: wp.array(dtype=Fork)
    """Top-level BVH over the height fields, for ray packets."""
    fixed: wp.array(dtype=Fork)
    """Top-level BVH over the fixed meshes, for rays."""
    living: wp.array(dtype=Fork)
    """Top-level BVH over the animals, whose instances come last in `solids`."""
    terrain: Terrain
    forest: Forest


@wp.func
def reciprocal(direction: wp.vec3) -> wp.vec3:
    return wp.vec3(1.0 / nonzero(direction[0]), 1.0 / nonzero(direction[1]), 1.0 / nonzero(direction[2]))


@wp.func
def crosses(box: Node, origin: wp.vec3, inverse: wp.vec3, limit: float) -> bool:
    span = slab_span(wp.cw_mul(box.low - origin, inverse), wp.cw_mul(box.high - origin, inverse), limit)
    return span[0] <= span[1]


@wp.func
def distance_to(box: Node, p: wp.vec3) -> float:
    return wp.length(wp.max(wp.max(box.low - p, p - box.high), wp.vec3()))


@wp.func
def cast_solid(scene: Scene, index: int, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    solid = scene.solids[index]
    if solid.grid >= 0:
        return cast_grid(scene.terrain, scene.terrain.grids[solid.grid], origin, direction, limit)
    return as_hit(through_one(scene.forest, solid, origin, direction, limit, True))


@wp.func
def cast_grounds(scene: Scene, without: int, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    """The closest height field along a unit direction, ignoring the solid `without`."""
    best = no_hit(limit)
    inverse = reciprocal(direction)
    index = int(0)
    while index < scene.grounds.shape[0]:
        node = scene.grounds[index]
        entered = crosses(node, origin, inverse, best.distance)
        index = wp.where(entered, index + 1, node.skip)
        if entered and node.solid >= 0 and node.solid != without:
            grid = scene.terrain.grids[scene.solids[node.solid].grid]
            hit = cast_grid(scene.terrain, grid, origin, direction, best.distance)
            if hit.solid >= 0:
                best = hit
                best.solid = node.solid
    return best


@wp.func
def cast_meshes(scene: Scene, origin: wp.vec3, direction: wp.vec3, limit: float, first: bool) -> Hit:
    """The closest hit if `first`, or else any hit, on the meshes that are not moving bodies."""
    return as_hit(through_trees(scene.forest, scene.solids, scene.fixed, scene.living, origin, direction, limit, first))


@wp.func
def cast_fixed(scene: Scene, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    ground = cast_grounds(scene, -1, origin, direction, limit)
    mesh = cast_meshes(scene, origin, direction, ground.distance, True)
    if mesh.solid >= 0:
        return mesh
    return ground


@wp.struct
class View:
    """The scene at one moment, as seen from one body."""

    scene: Scene
    poses: wp.array2d(dtype=wp.transform)
    """The pose of each body in each environment."""
    own_body: int
    """The body that rays ignore. With -1, they ignore any body whose bounds contain their origin."""


@wp.func
def placed(view: View, env: int, index: int) -> Placed:
    """An instance at its current pose."""
    solid = view.scene.solids[index]
    if index < view.scene.bodies:
        pose = view.poses[env, index]
        solid.to_local = wp.transpose(wp.quat_to_matrix(wp.transform_get_rotation(pose)))
        solid.position = wp.transform_get_translation(pose)
    return solid


@wp.func
def cast_bodies(
    view: View, env: int, origin: wp.vec3, direction: wp.vec3, limit: float, own_body: int, first: bool
) -> Hit:
    best = no_hit(limit)
    for body in range(wp.min(view.scene.bodies, view.poses.shape[1])):
        if body != own_body:
            solid = placed(view, env, body)
            local = solid.to_local * (origin - solid.position)
            box = view.scene.moving[body]
            outside = own_body >= 0 or distance_to(box, local) > 0.0
            if outside and crosses(box, local, reciprocal(solid.to_local * direction), best.distance):
                hit = as_hit(through_one(view.scene.forest, solid, origin, direction, best.distance, first))
                if hit.solid >= 0:
                    best = hit
                    best.solid = body
    return best


@wp.func
def or_a_body(view: View, env: int, origin: wp.vec3, direction: wp.vec3, fixed: Hit) -> Hit:
    moving = cast_bodies(view, env, origin, direction, fixed.distance, view.own_body, True)
    if moving.solid >= 0:
        return moving
    return fixed


@wp.func
def cast(view: View, env: int, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    return or_a_body(view, env, origin, direction, cast_fixed(view.scene, origin, direction, limit))


@wp.func
def nearest_on_mesh(solid: Placed, p: wp.vec3, limit: float) -> Hit:
    local = solid.to_local * (p - solid.position)
    found = wp.mesh_query_point_no_sign(solid.mesh, local, limit / solid.scale)
    hit = no_hit(limit)
    if found.result:
        away = local - wp.mesh_eval_position(solid.mesh, found.face, found.u, found.v)
        hit.distance = wp.length(away) * solid.scale
        hit.normal = wp.normalize(wp.transpose(solid.to_local) * away)
        hit.solid = 0
    return hit


@wp.func
def nearest_fixed(scene: Scene, p: wp.vec3, exact_within: float, limit: float) -> Hit:
    """The nearest fixed solid if it is within `exact_within`; else a distance, up to `limit`, that is clear."""
    best = no_hit(limit)
    index = int(0)
    while index < scene.tree.shape[0]:
        node = scene.tree[index]
        entered = distance_to(node, p) < best.distance
        index = wp.where(entered, index + 1, node.skip)
        if entered and node.solid >= 0:
            solid = scene.solids[node.solid]
            hit = no_hit(limit)
            if solid.grid >= 0:
                hit = nearest_on_grid(scene.terrain, scene.terrain.grids[solid.grid], p, exact_within, best.distance)
            else:
                hit = nearest_on_mesh(solid, p, best.distance)
            if hit.distance < best.distance:
                best = hit
                best.solid = wp.where(hit.solid >= 0, node.solid, -1)
    return best


@wp.struct
class Rays:
    origins: wp.array(dtype=wp.vec3)
    directions: wp.array(dtype=wp.vec3)
    """They need not be normalised."""
    limit: float
    per_env: int
    distances: wp.array(dtype=float)
    """Infinite for a miss, and NaN for an invalid ray."""


@wp.kernel
def cast_rays(first: int, view: View, rays: Rays) -> None:
    index = first + wp.tid()
    origin = rays.origins[index]
    length = wp.length(rays.directions[index])
    distance = wp.nan
    if length > 0.0 and length + wp.length_sq(origin) < wp.inf:
        hit = cast(view, index // rays.per_env, origin, rays.directions[index] / length, rays.limit)
        distance = wp.where(hit.solid >= 0, hit.distance, wp.inf)
    rays.distances[index] = distance


@wp.kernel
def measure_clearance(
    first: int, scene: Scene, limit: float, points: wp.array(dtype=wp.vec3), clear: wp.array(dtype=float)
) -> None:
    index = first + wp.tid()
    hit = nearest_fixed(scene, points[index], limit, limit)
    clear[index] = wp.where(hit.solid >= 0, hit.distance, wp.inf)


BUNDLE = 32
Bundle: Any = wp.types.matrix(shape=(BUNDLE, 4), dtype=wp.float32)
"""For each ray, its unit direction and its limit."""
Finds: Any = wp.types.matrix(shape=(BUNDLE, 6), dtype=wp.float64)
"""A `PackedHit` for each ray."""
let_natives_return(Finds=Finds)


def bundle_size(device: Any) -> int:
    """How many rays a thread should take."""
    return BUNDLE if device.is_cpu else 1


@wp.func
def strand(direction: wp.vec3, limit: float) -> wp.vec4:
    return wp.vec4(direction[0], direction[1], direction[2], limit)


@wp.func_native(f"""
wp::mat_t<{BUNDLE}, 6, double> found;
#if !defined(__CUDA_ARCH__)
const auto& forest = scene.forest;
if (count > 1) {{
{walk(BUNDLE)}
{native("ray_packet.h")}
}}
#endif
return found;
""")
def through_together(scene: Scene, origin: wp.vec3, bundle: Bundle, count: int) -> Finds:
    """The closest hit of each of the first `count` rays, ignoring moving bodies. A single ray is not traced."""


@wp.func
def met_by(view: View, env: int, origin: wp.vec3, ray: wp.vec4, found: Found, count: int) -> Hit:
    """The closest hit, moving bodies included, for one of a packet's `count` rays, given `trace_packet`'s result."""
    direction = wp.vec3(ray[0], ray[1], ray[2])
    hit = as_hit(found)
    if count == 1:
        hit = cast_fixed(view.scene, origin, direction, ray[3])
    return or_a_body(view, env, origin, direction, hit)
