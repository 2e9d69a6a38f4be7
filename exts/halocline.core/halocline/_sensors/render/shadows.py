"""Shadow rays, and per-tile culling of moving occluders."""

import warp as wp

from halocline._ocean.optics import Optics
from halocline._raycast.bvh import Node
from halocline._raycast.fast_math import least, most
from halocline._raycast.queries import View, cast_bodies, cast_grounds, cast_meshes, crosses, reciprocal
from halocline._sensors.render.gbuffer import TILE, WATER, Film, Tile, ray_through
from halocline._sensors.render.lights import Lamp

wp.set_module_options({"enable_backward": False})

TO_THE_SUN = 1.0e4
_SLACK = 0.05
"""Shadow rays start within this of their surface [m]."""


@wp.kernel
def bound_tiles(first: int, film: Film, sight: float) -> None:
    index = first + wp.tid()
    line = index // film.tiles_across
    env = line // film.tiles_down
    top = (line - env * film.tiles_down) * TILE
    left = (index - line * film.tiles_across) * TILE
    tile = Tile()
    low = wp.vec3(1.0e18)
    high = wp.vec3(-1.0e18)
    farthest = float(0.0)
    water = int(0)
    for row in range(top, wp.min(top + TILE, film.height)):
        for column in range(left, wp.min(left + TILE, film.width)):
            seen = film.seen[(env * film.height + row) * film.width + column]
            farthest = most(seen.distance * float(seen.wet), farthest)
            from_above = seen.solid == WATER and seen.wet == wp.int8(0)
            water = wp.where(from_above, 1, water)
            if seen.solid >= 0 or from_above:
                ray = ray_through(film, env, float(row), float(column))
                p = ray.origin + ray.direction * seen.distance
                low = wp.vec3(least(low[0], p[0]), least(low[1], p[1]), least(low[2], p[2]))
                high = wp.vec3(most(high[0], p[0]), most(high[1], p[1]), most(high[2], p[2]))
    tile.low = low
    tile.high = high
    tile.farthest = least(farthest, sight)
    middle = ray_through(film, env, float(top + TILE // 2), float(left + TILE // 2))
    tile.end = middle.origin + middle.direction * tile.farthest
    tile.water = water
    film.tiles[index] = tile


@wp.func
def may_shade(box: Node, tile: Tile, optics: Optics, lamps: wp.array2d(dtype=Lamp), env: int, body: int) -> bool:
    """Whether a box lies between any point of a tile and any light."""
    middle = 0.5 * (tile.low + tile.high)
    grown = Node()
    grown.low = box.low - (tile.high - middle) - wp.vec3(_SLACK)
    grown.high = box.high + (tile.high - middle) + wp.vec3(_SLACK)
    if optics.sunshine > 0.0:
        if crosses(grown, middle, reciprocal(optics.refracted_sun), TO_THE_SUN):
            return True
        if tile.high[2] > optics.level - 30.0 and crosses(grown, middle, reciprocal(optics.sun), TO_THE_SUN):
            return True
    for index in range(lamps.shape[1]):
        lamp = lamps[env, index]
        if lamp.body != body and crosses(grown, middle, reciprocal(lamp.position - middle), 1.0):
            return True
    return False


@wp.kernel
def find_blockers(view: View, optics: Optics, lamps: wp.array2d(dtype=Lamp), film: Film) -> None:
    env, place = wp.tid()
    number = env * film.tiles_down * film.tiles_across + place
    tile = film.tiles[number]
    if tile.low[0] > tile.high[0]:
        return
    bodies = int(0)
    for body in range(wp.min(view.scene.bodies, view.poses.shape[1])):
        own = view.scene.moving[body]
        center = wp.transform_point(view.poses[env, body], 0.5 * (own.low + own.high))
        box = Node()
        box.low = center - wp.vec3(0.5 * wp.length(own.high - own.low))
        box.high = 2.0 * center - box.low
        if may_shade(box, tile, optics, lamps, env, body):
            bodies = 1
    tile.bodies = bodies
    film.tiles[number] = tile


@wp.struct
class Shaded:
    """A point being shaded, with the light visibility that is already known there."""

    env: int
    point: wp.vec3
    solid: int
    bodies: int
    """As `Tile.bodies`."""
    shadows: int
    """As `PrimaryHit.shadows`."""
    nearby: wp.vec2
    """How many coarse samples at about its distance cast a shadow ray to the sun, and how many were unoccluded."""


@wp.func
def is_blocked(view: View, at: Shaded, direction: wp.vec3, limit: float, carrier: int) -> bool:
    """Cast a shadow ray. `carrier` is a body to ignore; any number past the last body ignores none."""
    if cast_meshes(view.scene, at.point, direction, limit, False).solid >= 0:
        return True
    ground = int(-1)
    if at.solid >= 0:
        grid = view.scene.solids[at.solid].grid
        if grid >= 0:
            # Terrain cannot shadow itself from a light that is steeper than any of its slopes.
            ground = wp.where(wp.abs(direction[2]) < view.scene.terrain.grids[grid].steepest, -1, at.solid)
    if cast_grounds(view.scene, ground, at.point, direction, limit).solid >= 0:
        return True
    if at.bodies == 0:
        return False
    return cast_bodies(view, at.env, at.point, direction, limit, carrier, False).solid >= 0
