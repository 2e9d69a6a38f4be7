"""Rays and nearest points in the one scene that cameras, sonars and contact share."""

from typing import Any

import warp as wp

from halocline._geometry.extremes import slab_span
from halocline._geometry.forest import DEEPEST, Forest, Forks, cast_tree, pass_through, reciprocal
from halocline._geometry.terrain import Hit, Terrain, cast_grid, nearest_on_grid, no_hit
from halocline._geometry.tree import Node

wp.set_module_options({"enable_backward": False})

_WAITING = 3 * DEEPEST + 9
_Pending: Any = wp.types.vector(length=_WAITING, dtype=wp.int32)
_Distances: Any = wp.types.vector(length=_WAITING, dtype=wp.float32)


@wp.struct
class Placed:
    """One copy of a mesh or of a height grid. A copy is only ever turned, moved and evenly scaled."""

    to_local: wp.mat33
    position: wp.vec3
    scale: float
    root: int
    """Of its tree in the forest, for rays."""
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


@wp.struct
class Scene:
    """Positions are measured from the scene's origin."""

    solids: wp.array(dtype=Placed)
    """First one for each moving body, and then the fixed ones."""
    bodies: int
    moving: wp.array(dtype=Node)
    """The bounds of each moving body, in its own frame."""
    nodes: int
    tree: wp.array(dtype=Node)
    """Over the solids, for searching a region."""
    roots: int
    forks: Forks
    """Over the same solids, for rays."""
    terrain: Terrain
    forest: Forest


@wp.struct
class Branch:
    """A run of forks to search, whose leaves are solids: the scene's roots, or a shortlist."""

    forks: Forks
    first: int
    end: int
    without: int
    """One more than the index of a solid to leave out."""


@wp.func
def everything(scene: Scene) -> Branch:
    branch = Branch()
    branch.forks = scene.forks
    branch.end = scene.roots
    return branch


@wp.func
def listed(forks: Forks, start: int, count: int) -> Branch:
    """Solids that `put_box` has put in the places from `start` on, which is a multiple of four."""
    branch = Branch()
    branch.forks = forks
    branch.first = start >> 2
    branch.end = (start + count + 3) >> 2
    return branch


@wp.func
def crosses(box: Node, origin: wp.vec3, inverse: wp.vec3, limit: float) -> bool:
    span = slab_span(wp.cw_mul(box.low - origin, inverse), wp.cw_mul(box.high - origin, inverse), limit)
    return span[0] <= span[1]


@wp.func
def distance_to(box: Node, p: wp.vec3) -> float:
    return wp.length(wp.max(wp.max(box.low - p, p - box.high), wp.vec3()))


@wp.func
def cast_mesh(forest: Forest, solid: Placed, origin: wp.vec3, direction: wp.vec3, limit: float, first: bool) -> Hit:
    local = solid.to_local * (origin - solid.position)
    hit = cast_tree(forest, solid.root, local, solid.to_local * direction, limit, first)
    if hit.solid >= 0:
        normal = wp.normalize(wp.transpose(solid.to_local) * hit.normal)
        hit.normal = -wp.sign(wp.dot(normal, direction)) * normal
    return hit


@wp.func
def cast_solid(scene: Scene, index: int, origin: wp.vec3, direction: wp.vec3, limit: float, first: bool) -> Hit:
    solid = scene.solids[index]
    if solid.grid >= 0:
        return cast_grid(scene.terrain, scene.terrain.grids[solid.grid], origin, direction, limit)
    return cast_mesh(scene.forest, solid, origin, direction, limit, first)


@wp.func
def cast_among(scene: Scene, among: Branch, origin: wp.vec3, direction: wp.vec3, limit: float, first: bool) -> Hit:
    """The `first` fixed solid along a unit direction, or else any. Nearer boxes are opened sooner."""
    best = no_hit(limit)
    inverse = reciprocal(direction)
    pending = _Pending()
    distances = _Distances()
    # The stack's first place stays empty, so that there is always one to look back at.
    top = int(0)
    root = among.first
    while top > 0 or root < among.end:
        node = root
        if top == 0:
            root += 1
        else:
            node = pending[top]
            top -= 1
            if distances[top + 1] > best.distance:
                continue
        if node >= 0:
            passage = pass_through(among.forks, node, origin, inverse, best.distance)
            children = among.forks.children[node]
            base = top
            for lane in range(4):
                if passage.room[lane] >= 0.0 and children[lane] != -among.without and top + 1 < _WAITING:
                    at = top
                    while at > base and distances[at] < passage.enter[lane]:
                        pending[at + 1] = pending[at]
                        distances[at + 1] = distances[at]
                        at -= 1
                    pending[at + 1] = children[lane]
                    distances[at + 1] = passage.enter[lane]
                    top += 1
        else:
            hit = cast_solid(scene, -1 - node, origin, direction, best.distance, first)
            if hit.solid >= 0:
                best = hit
                best.solid = -1 - node
                if not first:
                    break
    return best


@wp.func
def cast_fixed(scene: Scene, among: Branch, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    return cast_among(scene, among, origin, direction, limit, True)


@wp.struct
class View:
    """The scene at one moment, as seen from one body."""

    scene: Scene
    poses: wp.array2d(dtype=wp.transform)
    """Of each body in each environment."""
    own_body: int
    """The body that rays pass through. With -1, they pass through any that they start within the bounds of."""


@wp.func
def placed(view: View, env: int, index: int) -> Placed:
    """A solid where it is now."""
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
                hit = cast_mesh(view.scene.forest, solid, origin, direction, best.distance, first)
                if hit.solid >= 0:
                    best = hit
                    best.solid = body
    return best


@wp.func
def cast(view: View, among: Branch, env: int, origin: wp.vec3, direction: wp.vec3, limit: float) -> Hit:
    fixed = cast_fixed(view.scene, among, origin, direction, limit)
    moving = cast_bodies(view, env, origin, direction, fixed.distance, view.own_body, True)
    if moving.solid >= 0:
        return moving
    return fixed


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
    while index < scene.nodes:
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
    """Of any length."""
    limit: float
    per_env: int
    distances: wp.array(dtype=float)
    """Infinite for a miss, and NaN for a ray that is not one."""


@wp.kernel
def cast_rays(first: int, view: View, rays: Rays) -> None:
    index = first + wp.tid()
    origin = rays.origins[index]
    length = wp.length(rays.directions[index])
    distance = wp.nan
    if length > 0.0 and length + wp.length_sq(origin) < wp.inf:
        hit = cast(
            view, everything(view.scene), index // rays.per_env, origin, rays.directions[index] / length, rays.limit
        )
        distance = wp.where(hit.solid >= 0, hit.distance, wp.inf)
    rays.distances[index] = distance


@wp.kernel
def measure_clearance(
    first: int, scene: Scene, limit: float, points: wp.array(dtype=wp.vec3), clear: wp.array(dtype=float)
) -> None:
    index = first + wp.tid()
    hit = nearest_fixed(scene, points[index], limit, limit)
    clear[index] = wp.where(hit.solid >= 0, hit.distance, wp.inf)
