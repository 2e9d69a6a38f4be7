"""Shading pass: the light that reaches each pixel, with reflection and refraction at the surface."""

import warp as wp

from halocline._device import FUSED
from halocline._ocean.optics import colors, glow
from halocline._raycast.fast_math import least, most
from halocline._raycast.queries import View, cast
from halocline._sensors.hash_noise import byte, scramble
from halocline._sensors.render.adaptive_shading import (
    Cell,
    agreement,
    cell_at,
    cell_beside,
    corner_of,
    corner_weights,
    sunlit_near,
)
from halocline._sensors.render.gbuffer import HORIZON, NOTHING, WATER, Film, Seen, ray_through, tile_of
from halocline._sensors.render.illumination import illuminate
from halocline._sensors.render.lights import sky
from halocline._sensors.render.materials import Surfaces, call_for, grain_at, surface_at
from halocline._sensors.render.medium import Medium, Split, path_along, shows, split
from halocline._sensors.render.shadows import Shaded
from halocline._sensors.render.volumetrics import haze_at

# Level 2 is the CPU's own. At level 3, CUDA's compiler takes minutes over this module and `trace`.
wp.set_module_options(FUSED | {"optimization_level": 2})

_LEAST_CONTRAST = 0.004
"""As a share of full scale: about what noise hides."""
_VARIED, _OPEN_WATER, _CEILING = -1, 3, 4
_SAME_COLOR = 0.002
"""Tolerance on the squared relative difference of two albedos."""
_BLURRED = 12.0
"""Subpixel waves blur a reflection. Once the blur is over this many pixels, its detail is mostly noise."""
_DULL = 0.04
"""Relative difference between coarse samples below which the waves between them are lost in the veiling light."""


@wp.struct
class Smooth:
    """A coarse shading sample: a pixel's light, split into the procedural texture and the low-frequency terms."""

    kind: int
    """The texture's axis; _OPEN_WATER for that alone; _UNDERSIDE for the surface from below; or else _VARIED."""
    reflected: wp.vec3
    """The light that the procedural texture multiplies."""
    added: wp.vec3
    place: wp.vec2
    relief: wp.vec2
    footprint: float
    """The pixel's footprint [m]; or for _UNDERSIDE, that of its reflection [pixels]."""
    albedo: wp.vec3
    normal: wp.vec3


@wp.func
def backdrop(medium: Medium, direction: wp.vec3, daylight: wp.vec4, wet: bool) -> wp.vec3:
    """What would show in place of a solid: open water, or something like the sky."""
    if wet:
        return wp.cw_mul(glow(medium.optics, direction, daylight[3]), colors(daylight))
    return wp.vec3(0.5 * medium.optics.daylight)


@wp.func
def can_tell(a: wp.vec3, b: wp.vec3) -> bool:
    """Whether a sensor whose full scale is 1 can distinguish two colours."""
    contrast = float(0.0)
    for channel in range(3):
        contrast = most(wp.abs(least(a[channel], 1.0) - least(b[channel], 1.0)), contrast)
    return contrast > _LEAST_CONTRAST


@wp.func
def shade_pixel(view: View, medium: Medium, surfaces: Surfaces, film: Film, pixel: wp.vec3i, known: Shaded) -> Smooth:
    index = (pixel[0] * film.height + pixel[1]) * film.width + pixel[2]
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    gain = film.eyes[ray.env].gain
    dither = 0.5 + 0.5 * byte(scramble(wp.uint32(index) ^ film.key), 3)
    primary = film.seen[index]
    seen = primary
    at = known
    at.shadows = wp.where(seen.solid == known.solid and seen.solid >= 0, known.shadows, 0)
    smooth = Smooth()
    smooth.kind = _VARIED
    light = wp.vec3()
    if seen.wet == wp.int8(1):
        light = haze_at(medium.haze, pixel, seen.distance)
    share = wp.vec3(1.0)
    to_surface = wp.vec3()
    rays = Split()
    # The primary ray and then, if that hits the surface, the reflected ray and the refracted one.
    leg = int(0)
    while leg < 3:
        if leg > 0:
            ray = wp.where(leg == 1, rays.reflected, rays.refracted)
            share = to_surface * wp.where(leg == 1, rays.reflectance, rays.transmission)
            if not shows(share):
                leg += 1
                continue
            seen.wet = wp.int8(wp.where(ray.direction[2] < 0.0, 1, 0))
            limit = wp.where(ray.direction[2] < 0.0, medium.sight, HORIZON)
            hit = cast(view, ray.env, ray.origin, ray.direction, least(limit, film.max_range))
            seen.distance = wp.where(hit.solid >= 0, hit.distance, limit)
            seen.solid = hit.solid
            seen.face = hit.face
        wet = seen.wet == wp.int8(1)
        path = path_along(medium, ray, seen, dither)
        light += wp.cw_mul(share, path.added)
        share = wp.cw_mul(share, path.passed)
        smooth.added = light
        plain = leg == 0 and path.dye == 0.0
        own = wp.vec3()
        if not shows(share):
            smooth.kind = wp.where(plain, _OPEN_WATER, _VARIED)
        elif seen.solid >= 0:
            surface = surface_at(view, surfaces, ray, seen)
            at.point = surface.lifted
            at.solid = seen.solid
            lit = illuminate(view, medium, surface, at, path.daylight, wet, wp.cw_mul(share, surface.albedo) * gain)
            own = wp.cw_mul(surface.albedo, lit.light)
            primary.shadows = wp.where(leg == 0, lit.shadows, 0)
            smooth.kind = wp.where(plain, surface.axis, _VARIED)
            smooth.reflected = wp.cw_mul(share, own)
            smooth.place = surface.place
            smooth.relief = lit.relief
            smooth.footprint = surface.footprint
            smooth.albedo = surface.albedo
            smooth.normal = surface.normal
            if surface.axis >= 0:
                material = view.scene.solids[seen.solid].material
                own = wp.cw_mul(own, grain_at(surfaces, material, surface.place, surface.footprint, lit.relief))
        elif seen.solid == NOTHING and not wet:
            own = sky(medium.optics, ray.direction, ray.spread)
        light += wp.cw_mul(share, own)
        if leg == 0:
            without = smooth.added + wp.cw_mul(share, backdrop(medium, ray.direction, path.daylight, wet))
            distinct = can_tell(light * gain, without * gain)
            primary.distinct = wp.int8(wp.where(distinct, 1, 0))
            primary.dyed = wp.int8(wp.where(path.dye > 0.3, 1, 0))
            if seen.solid != WATER or not shows(share):
                break
            rays = split(medium.sea, ray, seen)
            to_surface = share
            at.bodies = 1
            at.nearby = wp.vec2()
        leg += 1
    if primary.solid == WATER and primary.wet == wp.int8(1) and smooth.kind == _VARIED and primary.dyed == wp.int8(0):
        smooth.kind = _CEILING
        smooth.added = light
        smooth.footprint = rays.reflected.spread / film.pitch[0]
    film.seen[index] = primary
    film.light[index] = light
    return smooth


@wp.func
def shared_kind(film: Film, cell: Cell, smooths: wp.array(dtype=Smooth)) -> int:
    """The corners' `CoarseSample.kind` if no edge of any sort lies between them, or else _VARIED."""
    own = smooths[cell.number]
    seen = film.seen[cell.first]
    kind = own.kind
    for corner in range(1, 4):
        other = smooths[cell_beside(cell, corner)]
        scout = film.seen[corner_of(film, cell, corner)]
        alike = scout.solid == seen.solid and scout.shadows == seen.shadows and scout.wet == seen.wet
        alike = alike and wp.dot(other.normal, own.normal) > 0.97
        alike = alike and wp.length_sq(other.albedo - own.albedo) <= _SAME_COLOR * wp.length_sq(own.albedo)
        alike = alike and wp.abs(scout.distance - seen.distance) < 0.08 * seen.distance
        if own.kind == _CEILING:
            dull = wp.where(least(own.footprint, other.footprint) > _BLURRED, 4.0 * _DULL, _DULL)
            alike = wp.length_sq(other.added - own.added) < dull * dull * wp.length_sq(own.added)
        kind = wp.where(other.kind == own.kind and (alike or own.kind == _OPEN_WATER), kind, _VARIED)
    return kind


@wp.func
def is_ragged(cell: Cell, smooths: wp.array(dtype=Smooth)) -> bool:
    """Whether the normals of the cell's coarse samples diverge."""
    total = wp.vec3()
    for corner in range(4):
        total += smooths[cell_beside(cell, corner)].normal
    return wp.length_sq(total) < 15.0


@wp.func
def is_plain_ground(view: View, surfaces: Surfaces, seen: Seen, albedo: wp.vec3) -> bool:
    """Whether the hit is on a heightfield face of about this colour."""
    if view.scene.solids[seen.solid].grid < 0:
        return False
    own = surfaces.faces[view.scene.solids[seen.solid].first_face + seen.face].colors[0]
    return wp.length_sq(own - albedo) <= _SAME_COLOR * wp.length_sq(albedo)


@wp.func
def blended(cell: Cell, smooths: wp.array(dtype=Smooth), weights: wp.vec4) -> Smooth:
    blend = Smooth()
    for corner in range(4):
        scout = smooths[cell_beside(cell, corner)]
        blend.reflected += scout.reflected * weights[corner]
        blend.added += scout.added * weights[corner]
        blend.place += scout.place * weights[corner]
    return blend


@wp.kernel
def shade(
    first: int,
    view: View,
    medium: Medium,
    surfaces: Surfaces,
    film: Film,
    smooths: wp.array(dtype=Smooth),
    scouts: bool,
) -> None:
    """Launched over the cells twice: for their coarse samples, and then for the rest of their pixels."""
    cell = cell_at(film, first + wp.tid())
    tile = tile_of(film, cell.env, cell.top, cell.left)
    known = Shaded()
    known.env = cell.env
    known.bodies = film.tiles[tile].bodies
    scout = film.seen[cell.first]
    kind = int(_VARIED)
    faces = wp.vec4i()
    ragged = bool(False)
    if not scouts:
        agreed = agreement(film, cell)
        known.solid = agreed.solid
        known.shadows = agreed.shadows
        faces = agreed.faces
        kind = shared_kind(film, cell, smooths)
        ragged = is_ragged(cell, smooths)
        if ragged:
            for row in range(cell.down):
                for column in range(cell.across):
                    met = film.seen[cell.first + row * film.width + column]
                    if met.solid >= 0:
                        call_for(surfaces.faces, view.scene.solids[met.solid].first_face + met.face)
    for row in range(wp.where(scouts, 1, wp.max(cell.down, 1))):
        for column in range(wp.where(scouts or row > 0, 0, 1), wp.where(scouts, 1, wp.max(cell.across, 1))):
            index = cell.first + row * film.width + column
            seen = film.seen[index]
            among_them = (
                seen.face == faces[0] or seen.face == faces[1] or seen.face == faces[2] or seen.face == faces[3]
            )
            if kind != _VARIED and kind < _OPEN_WATER and seen.solid == scout.solid and not among_them:
                among_them = is_plain_ground(view, surfaces, seen, smooths[cell.number].albedo)
            between = wp.where(
                kind == _OPEN_WATER, seen.distance > medium.sight, seen.solid == scout.solid and among_them
            )
            between = wp.where(kind == _CEILING, seen.solid == WATER, between)
            if kind != _VARIED and between and seen.wet == scout.wet:
                blend = blended(cell, smooths, corner_weights(cell, row, column))
                light = blend.added
                if kind < _OPEN_WATER:
                    own = smooths[cell.number]
                    grain = grain_at(
                        surfaces, view.scene.solids[seen.solid].material, blend.place, own.footprint, own.relief
                    )
                    light += wp.cw_mul(blend.reflected, grain)
                if kind != _OPEN_WATER:
                    seen.distinct = scout.distinct
                    film.seen[index] = seen
                film.light[index] = light
            else:
                pixel = wp.vec3i(cell.env, cell.top + row, cell.left + column)
                if ragged:
                    known.nearby = sunlit_near(film, cell, seen)
                smooth = shade_pixel(view, medium, surfaces, film, pixel, known)
                if scouts:
                    smooths[cell.number] = smooth
