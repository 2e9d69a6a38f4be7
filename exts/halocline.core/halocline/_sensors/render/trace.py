"""The first stage: what each pixel meets."""

import warp as wp

from halocline._geometry.extremes import least, most
from halocline._geometry.forest import put_box
from halocline._geometry.queries import Branch, Scene, View, cast, distance_to, everything, listed
from halocline._geometry.terrain import Grid, cast_grid
from halocline._geometry.tree import Node
from halocline._ocean.waves import Sea
from halocline._sensors.render.film import (
    AWASH,
    HORIZON,
    NOTHING,
    SHORTLIST,
    TILE,
    WATER,
    WET,
    Film,
    Ray,
    Seen,
    heading,
    pixel_of,
    ray_through,
    tile_of,
)
from halocline._sensors.render.scouts import SPACING, agreement, cell_at, corner_weights, nearnesses
from halocline._sensors.surface import certain_crossing, height_over, to_surface

wp.set_module_options({"enable_backward": False, "optimization_level": 2})

_MENISCUS = 0.0012
"""Half its height on the port [m]."""


@wp.func
def is_behind(box: Node, origin: wp.vec3, normal: wp.vec3) -> bool:
    return wp.dot(box.low + box.high - 2.0 * origin, normal) + wp.dot(box.high - box.low, wp.abs(normal)) < 0.0


@wp.func
def add_to_shortlist(film: Film, tile: int, count: int, leaf: Node) -> None:
    if count < SHORTLIST:
        put_box(film.shortlists, tile * SHORTLIST + count, leaf.low, leaf.high, -1 - leaf.solid)


@wp.func
def shortlist(scene: Scene, film: Film, tile: int) -> Branch:
    if film.tiles[tile].count > SHORTLIST:
        return everything(scene)
    return listed(film.shortlists, tile * SHORTLIST, film.tiles[tile].count)


@wp.kernel
def list_solids(scene: Scene, film: Film) -> None:
    env, row, column = wp.tid()
    eye = film.eyes[env]
    first = heading(film, float(row * TILE) - 0.5, float(column * TILE) - 0.5)
    last = first - float(TILE) * wp.vec3(0.0, film.pitch[0], film.pitch[1])
    tile = (env * film.tiles_down + row) * film.tiles_across + column
    count = int(0)
    index = int(0)
    while index < scene.nodes and count <= SHORTLIST:
        node = scene.tree[index]
        outside = (
            is_behind(node, eye.position, eye.rotation * wp.vec3(first[1], -1.0, 0.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(-last[1], 1.0, 0.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(first[2], 0.0, -1.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(-last[2], 0.0, 1.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(1.0, 0.0, 0.0))
            or distance_to(node, eye.position) > film.max_range
        )
        index = wp.where(outside, node.skip, index + 1)
        if not outside and node.solid >= 0:
            add_to_shortlist(film, tile, count, node)
            count += 1
    summary = film.tiles[tile]
    summary.count = count
    film.tiles[tile] = summary


@wp.func
def at_port(film: Film, sea: Sea, ray: Ray) -> Seen:
    """The medium that a ray starts in. The port is a dome about the pinhole, so it bends no ray."""
    seen = Seen()
    medium = film.eyes[ray.env].medium
    seen.wet = wp.int8(wp.where(medium == WET, 1, 0))
    if medium == AWASH:
        height = height_over(sea, ray.origin + ray.direction * film.port_radius)
        seen.wet = wp.int8(wp.where(height < 0.0, 1, 0))
        seen.waterline = wp.int8(100.0 * most(1.0 - wp.abs(height) / least(_MENISCUS, 0.04 * film.port_radius), 0.0))
    return seen


@wp.func
def first_met(view: View, among: Branch, sea: Sea, film: Film, ray: Ray, known: Seen) -> Seen:
    """Unless something lies nearer, it is the solid that is `known`."""
    seen = at_port(film, sea, ray)
    side = 1.0 - 2.0 * float(seen.wet)
    limit = certain_crossing(sea, ray.origin, ray.direction, side, least(known.distance, film.max_range))
    hit = cast(view, among, ray.env, ray.origin, ray.direction, limit)
    seen.distance = wp.where(hit.solid >= 0, hit.distance, known.distance)
    seen.solid = wp.where(hit.solid >= 0, hit.solid, known.solid)
    seen.face = wp.where(hit.solid >= 0, hit.face, known.face)
    water = to_surface(sea, ray.origin, ray.direction, side, film.port_radius, seen.distance)
    if water >= 0.0 and water < seen.distance:
        seen.distance = water
        seen.solid = WATER
    return seen


@wp.func
def is_fine(grid: Grid, film: Film, nearness: wp.vec4) -> bool:
    """Whether scouts at these depths are so close that no peak of a grid fits between them."""
    return float(SPACING) * wp.max(film.pitch) * wp.max(grid.density) < 0.5 * wp.min(nearness)


@wp.func
def close_by(scene: Scene, grid: int, ray: Ray, guess: Seen) -> Seen:
    """A grid's face near a guessed distance, or else NOTHING."""
    start = 0.96 * guess.distance
    origin = ray.origin + ray.direction * start
    hit = cast_grid(scene.terrain, scene.terrain.grids[grid], origin, ray.direction, 0.08 * guess.distance)
    seen = Seen()
    seen.distance = wp.where(hit.solid >= 0, start + hit.distance, HORIZON)
    seen.solid = wp.where(hit.solid >= 0, guess.solid, NOTHING)
    seen.face = hit.face
    return seen


@wp.kernel
def trace(first: int, view: View, sea: Sea, film: Film, scouts: bool) -> None:
    """Run over the cells twice: for their scouts, and then for the rest of their pixels."""
    cell = cell_at(film, first + wp.tid())
    among = shortlist(view.scene, film, tile_of(film, cell.env, cell.top, cell.left))
    known = Seen()
    known.distance = HORIZON
    known.solid = NOTHING
    nearness = wp.vec4()
    ground = int(-1)
    if not scouts:
        # In front of a face that holds all four scouts, a height grid can have no more than the very tip of a peak.
        agreed = agreement(film, cell)
        if agreed.solid >= 0:
            ground = view.scene.solids[agreed.solid].grid
        if ground >= 0:
            nearness = nearnesses(film, cell)
            known.solid = agreed.solid
            known.face = agreed.face
            spread = wp.max(nearness) / wp.min(nearness)
            if agreed.face < 0 and (spread > 1.03 or not is_fine(view.scene.terrain.grids[ground], film, nearness)):
                ground = -1
                known.solid = NOTHING
    for row in range(wp.where(scouts, 1, wp.max(cell.down, 1))):
        for column in range(wp.where(scouts or row > 0, 0, 1), wp.where(scouts, 1, wp.max(cell.across, 1))):
            y = float(cell.top + row)
            x = float(cell.left + column)
            ray = ray_through(film, cell.env, y, x)
            own = known
            if ground >= 0:
                own.distance = wp.length(heading(film, y, x)) / wp.dot(nearness, corner_weights(cell, row, column))
                if known.face < 0:
                    own = close_by(view.scene, ground, ray, own)
            among.without = own.solid + 1
            film.seen[cell.first + row * film.width + column] = first_met(view, among, sea, film, ray, own)


@wp.kernel
def adopt_depth(first: int, sea: Sea, film: Film, depth: wp.array(dtype=float)) -> None:
    """In place of `trace`, for a picture from another renderer."""
    index = first + wp.tid()
    pixel = pixel_of(film, index)
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    seen = at_port(film, sea, ray)
    distance = depth[index] * wp.length(heading(film, float(pixel[1]), float(pixel[2])))
    known = distance > 0.0 and distance < film.max_range
    seen.distance = wp.where(known, distance, HORIZON)
    seen.solid = wp.where(known, 0, NOTHING)
    water = to_surface(sea, ray.origin, ray.direction, 1.0 - 2.0 * float(seen.wet), film.port_radius, seen.distance)
    if water >= 0.0 and water < seen.distance and seen.wet == wp.int8(1):
        seen.distance = water
        seen.solid = WATER
    film.seen[index] = seen
