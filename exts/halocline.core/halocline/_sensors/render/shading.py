"""The third stage: the light that reaches each pixel."""

import warp as wp

from halocline._geometry.extremes import most
from halocline._geometry.queries import Branch, View, cast, everything
from halocline._ocean.optics import colors, glow
from halocline._sensors.render.caustics import focus_at
from halocline._sensors.render.film import NOTHING, WATER, Film, ray_through, tile_of
from halocline._sensors.render.haze import haze_at
from halocline._sensors.render.lamps import beam_at
from halocline._sensors.render.medium import Medium, Split, path_along, shows, split
from halocline._sensors.render.scouts import agreed_shadows, index_of, pixel_for
from halocline._sensors.render.shadows import TO_THE_SUN, Shaded, is_blocked
from halocline._sensors.render.sky import sky
from halocline._sensors.render.surfaces import Surface, Surfaces, surface_at
from halocline._sensors.render.trace import shortlist
from halocline._sensors.texture import byte, scramble

wp.set_module_options({"enable_backward": False})

_FAINTEST_SHADOW = 0.001
"""Of full scale. No ray is cast for a light that adds less."""
_LEAST_CONTRAST = 0.004
"""Of full scale: about what noise hides."""


@wp.struct
class Lit:
    light: wp.vec3
    """[lx]"""
    shadows: int
    """As `Seen.shadows`."""


@wp.func
def illuminate(
    view: View,
    among: Branch,
    medium: Medium,
    surface: Surface,
    at: Shaded,
    daylight: wp.vec4,
    wet: bool,
    worth: wp.vec3,
) -> Lit:
    """`worth` is what one lux here adds to the pixel."""
    optics = medium.optics
    # Of the skylight on level ground, a wall gets 0.6 and a ceiling 0.2, counting what comes back up.
    light = colors(daylight) * ((1.0 - daylight[3]) * (0.6 + 0.4 * surface.normal[2]))
    shadows = int(0)
    for number in range(medium.lamps.shape[1] + 1):
        toward = wp.where(wet, optics.refracted_sun, optics.sun)
        distance = TO_THE_SUN
        carrier = view.scene.bodies
        direct = wp.vec3()
        if number == 0:
            direct = colors(daylight) * (daylight[3] / most(toward[2], 0.01))
            if wet:
                direct *= focus_at(medium.caustics, at.env, at.point, optics.level - at.point[2])
        else:
            lamp = medium.lamps[at.env, number - 1]
            beam = beam_at(optics, lamp, at.point, wet)
            direct = beam.light
            toward = beam.toward
            distance = beam.distance
            carrier = lamp.body
        direct *= most(wp.dot(surface.normal, toward), 0.0)
        reaches = wp.where(number < 15, 1 << (2 * wp.min(number, 14)), 0)
        hidden = wp.dot(surface.flat, toward) < -0.25 or (at.shadows & (2 * reaches)) != 0
        if not hidden and (at.shadows & reaches) == 0 and wp.dot(direct, worth) > _FAINTEST_SHADOW:
            hidden = is_blocked(view, among, at, toward, distance, carrier)
            shadows += wp.where(hidden, 2 * reaches, reaches)
        light += direct * wp.where(hidden, 0.0, 1.0)
    lit = Lit()
    lit.light = light
    lit.shadows = shadows
    return lit


@wp.kernel
def shade(first: int, view: View, medium: Medium, surfaces: Surfaces, film: Film, scouts: bool) -> None:
    """Run once for the scouts, and then for every pixel."""
    pixel = pixel_for(film, first + wp.tid(), scouts)
    if pixel[0] < 0:
        return
    index = index_of(film, pixel)
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    gain = film.eyes[ray.env].gain
    dither = 0.5 + 0.5 * byte(scramble(wp.uint32(index) ^ film.key), 3)
    tile = tile_of(film, pixel)
    among = shortlist(view.scene, film, tile)
    at = Shaded()
    at.env = ray.env
    at.bodies = film.tiles[tile].bodies

    primary = film.seen[index]
    seen = primary
    if not scouts:
        at.shadows = agreed_shadows(film, pixel, seen.solid)
    light = wp.vec3()
    if seen.wet == wp.int8(1):
        light = haze_at(medium.haze, pixel, seen.distance)
    share = wp.vec3(1.0)
    to_surface = wp.vec3()
    rays = Split()
    # The pixel's own ray and then, if that meets the surface, the reflected ray and the refracted one.
    leg = int(0)
    while leg < 3:
        if leg > 0:
            ray = wp.where(leg == 1, rays.reflected, rays.refracted)
            share = to_surface * wp.where(leg == 1, rays.reflectance, rays.transmission)
            if not shows(share):
                leg += 1
                continue
            seen.wet = wp.int8(wp.where(ray.direction[2] < 0.0, 1, 0))
            limit = wp.where(ray.direction[2] < 0.0, 8.0 / wp.min(colors(medium.optics.attenuation)), film.max_range)
            hit = cast(view, among, ray.env, ray.origin, ray.direction, limit)
            seen.distance = hit.distance
            seen.solid = hit.solid
            seen.face = hit.face
        wet = seen.wet == wp.int8(1)
        path = path_along(medium, ray, seen, dither)
        light += wp.cw_mul(share, path.added)
        share = wp.cw_mul(share, path.passed)
        own = wp.vec3()
        if seen.solid >= 0 and shows(share):
            surface = surface_at(view, surfaces, ray, seen)
            at.point = surface.lifted
            at.solid = seen.solid
            worth = wp.cw_mul(share, surface.albedo) * gain
            lit = illuminate(view, among, medium, surface, at, path.daylight, wet, worth)
            own = wp.cw_mul(surface.albedo, lit.light)
            primary.shadows = wp.where(leg == 0, lit.shadows, 0)
        elif seen.solid == NOTHING and not wet:
            own = sky(medium.optics, ray.direction, ray.spread)
        light += wp.cw_mul(share, own)
        if leg == 0:
            behind = wp.vec3(0.5 * medium.optics.daylight)
            if wet:
                behind = wp.cw_mul(glow(medium.optics, ray.direction, path.daylight[3]), colors(path.daylight))
            contrast = wp.abs(wp.cw_mul(share, own - behind)) * gain
            primary.distinct = wp.int8(
                wp.where(most(most(contrast[0], contrast[1]), contrast[2]) > _LEAST_CONTRAST, 1, 0)
            )
            primary.dyed = wp.int8(wp.where(path.dye > 0.3, 1, 0))
            if seen.solid != WATER or not shows(share):
                break
            rays = split(medium.sea, ray, seen)
            to_surface = share
            among = everything(view.scene)
            at.bodies = 1
        leg += 1
    film.seen[index] = primary
    film.light[index] = light
