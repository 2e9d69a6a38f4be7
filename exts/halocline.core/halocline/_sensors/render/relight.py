"""Relighting, after `shade`: replaces our solids with those of an external renderer, which lit them as if dry.

Its image divided by the light that it used is each pixel's albedo, including its specular and indirect light. That is
then lit as under water. Pixels that show the surface, or anything through it, stay ours.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp

from halocline._ocean.optics import colors, daylight_at
from halocline._ocean.sky import RTX_WHITE, DryLight
from halocline._raycast.fast_math import most, within
from halocline._raycast.queries import View
from halocline._sensors.render.caustics import focus_at
from halocline._sensors.render.gbuffer import HORIZON, NOTHING, Film, Ray, Seen, heading, pixel_of, ray_through
from halocline._sensors.render.illumination import bounced, illuminate
from halocline._sensors.render.lights import IN_A_ROOM, beam_at, sky
from halocline._sensors.render.materials import Surface, Surfaces, grain_at, surface_at
from halocline._sensors.render.medium import Medium, path_along
from halocline._sensors.render.shadows import TO_THE_SUN, Shaded, is_blocked
from halocline._sensors.render.tonemap import LINEAR
from halocline._sensors.render.volumetrics import haze_at
from halocline._sensors.surface import to_surface

wp.set_module_options({"enable_backward": False})

_OURS, _EMPTY, _SHARED, _THEIRS = 0, 1, 2, 3
"""A pixel stays ours, or shows nothing, a solid that both renderers see, or one that only the other does."""
_UNKNOWN = -3
"""The solid index of a pixel that only the external renderer sees."""
_BLUR = 3
"""How far the external renderer may blur the edge of a shadow [px]."""


def _before_tone_curve(shown: Any) -> Any:
    """Invert RTX's default tone mapping, its "ACES approximation", which is taken to be Narkowicz's."""
    # The root of shown = x (2.51 x + 0.03) / (x (2.43 x + 0.59) + 0.14).
    a, b = 2.51 - 2.43 * shown, 0.03 - 0.59 * shown
    return (np.sqrt(b * b + 0.56 * a * shown) - b) / (2 * a)


_LIGHTS = (RTX_WHITE * _before_tone_curve(LINEAR)).astype(np.float32)


@dataclass(frozen=True)
class DryPicture:
    rgba: Any
    """On the device: uint8 as RTX tone-maps it, shape (height, width, 4)."""
    depth: Any
    """On the device: along the axis, shape (height, width); 0, NaN or inf for nothing."""
    light: DryLight
    plain: bool
    """Whether it shows the plain colours to which we would apply a procedural texture."""


@wp.struct
class Find:
    kind: int
    shaded: int
    """1 if a solid occludes the dry sun."""
    distance: float
    sun: float
    """Unoccluded illuminance from the dry sun [lx]."""
    rest: wp.vec3
    """Illuminance from the dry sky and lamps [lx]."""
    shown: wp.vec3
    """Its albedo times the whole dry illuminance [lx]."""
    wet: wp.vec3
    """Illuminance in the water, times its procedural texture [lx]."""


@wp.struct
class Dry:
    rgba: wp.array3d(dtype=wp.uint8)
    depth: wp.array2d(dtype=float)
    lights: wp.array(dtype=float)
    """Lookup table from byte to light [lx]."""
    sun: wp.vec3
    beam: float
    sky: wp.vec3
    lamp_gain: float
    baked: int
    plain: int
    finds: wp.array(dtype=Find)


def pack_dry(picture: DryPicture, device: Any) -> Any:
    dry, light = Dry(), picture.light
    dry.rgba, dry.depth, dry.lights = picture.rgba, picture.depth, wp.array(_LIGHTS, device=device)
    dry.sun, dry.beam, dry.sky = wp.vec3(*light.sun), light.beam, wp.vec3(*light.sky)
    dry.lamp_gain, dry.baked, dry.plain = light.lamp_gain, int(light.baked), int(picture.plain)
    dry.finds = wp.empty(picture.depth.size, dtype=Find, device=device)
    return dry


@wp.func
def point_at(film: Film, dry: Dry, row: int, column: int) -> wp.vec3:
    """A pixel's point in the camera's frame; very far where there is none."""
    depth = float(HORIZON)
    if wp.min(row, column) >= 0 and row < film.height and column < film.width:
        given = dry.depth[row, column]
        depth = wp.where(given > 0.0 and given < HORIZON, given, HORIZON)
    return heading(film, float(row), float(column)) * depth


@wp.func
def tangent(film: Film, dry: Dry, row: int, column: int, down: int, right: int) -> wp.vec3:
    """The tangent towards whichever neighbour is nearer, since the other may lie across an edge."""
    own = point_at(film, dry, row, column)
    ahead = point_at(film, dry, row + down, column + right) - own
    behind = own - point_at(film, dry, row - down, column - right)
    return wp.normalize(wp.where(wp.length_sq(ahead) < wp.length_sq(behind), ahead, behind))


@wp.func
def surface_from_depth(film: Film, dry: Dry, pixel: wp.vec3i, ray: Ray, distance: float) -> Surface:
    across = wp.cross(tangent(film, dry, pixel[1], pixel[2], 1, 0), tangent(film, dry, pixel[1], pixel[2], 0, 1))
    normal = wp.normalize(film.eyes[ray.env].rotation * across - ray.direction * 1.0e-4)
    surface = Surface()
    surface.normal = normal * -wp.sign(wp.dot(normal, ray.direction))
    surface.flat = surface.normal
    surface.lifted = ray.origin + ray.direction * distance + surface.normal * (0.002 + 0.001 * distance)
    surface.axis = -1
    return surface


@wp.func
def sort_pixel(medium: Medium, film: Film, dry: Dry, ray: Ray, seen: Seen, distance: float) -> int:
    if seen.solid >= 0 and wp.abs(seen.distance - distance) < 0.01 + 0.01 * distance:
        return _SHARED
    sea = medium.sea
    water = to_surface(sea, ray.origin, ray.direction, 1.0 - 2.0 * float(seen.wet), film.port_radius, distance)
    if water >= 0.0 and water < distance:
        return _OURS
    if distance >= HORIZON:
        own_backdrop = seen.wet == wp.int8(1) or dry.baked == 0
        return wp.where(seen.solid == NOTHING and own_backdrop, _OURS, _EMPTY)
    # A hit among the waves is taken to be the surface mesh, whose triangles deviate from the true surface.
    height = ray.origin[2] + ray.direction[2] * distance - sea.level
    return wp.where(wp.abs(height) < sea.swell + 0.005 + 1.0e-4 * distance, _OURS, _THEIRS)


@wp.func
def dry_lamps(medium: Medium, env: int, surface: Surface, shadows: int) -> wp.vec3:
    """The lamps' illuminance with no water. `shadows` is as `PrimaryHit.shadows`."""
    light = wp.vec3()
    for index in range(medium.lamps.shape[1]):
        lamp = medium.lamps[env, index]
        if lamp.body == IN_A_ROOM:
            light += bounced(medium.optics, lamp, surface, False)
        if index >= 14 or (shadows & (8 << (2 * wp.min(index, 13)))) == 0:
            beam = beam_at(medium.optics, lamp, surface.lifted, False)
            light += beam.light * most(wp.dot(surface.normal, beam.toward), 0.0)
    return light


@wp.kernel
def find_lights(first: int, view: View, medium: Medium, surfaces: Surfaces, film: Film, dry: Dry) -> None:
    index = first + wp.tid()
    pixel = pixel_of(film, index)
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    seen = film.seen[index]
    find = Find()
    find.distance = wp.length(point_at(film, dry, pixel[1], pixel[2]))
    find.distance = wp.where(find.distance < film.max_range, find.distance, HORIZON)
    find.kind = sort_pixel(medium, film, dry, ray, seen, find.distance)
    for channel in range(3):
        find.shown[channel] = dry.lights[int(dry.rgba[pixel[1], pixel[2], channel])]
    if find.kind >= _SHARED:
        at = Shaded()
        at.bodies = 1
        at.solid = _UNKNOWN
        surface = Surface()
        if find.kind == _SHARED:
            surface = surface_at(view, surfaces, ray, seen)
            at.solid = seen.solid
        else:
            surface = surface_from_depth(film, dry, pixel, ray, find.distance)
        at.point = surface.lifted
        optics = medium.optics
        wet = seen.wet == wp.int8(1)
        daylight = daylight_at(optics, wp.where(wet, at.point[2], optics.level))
        unshaded = wp.vec3()
        if dry.baked == 1:
            focus = wp.where(wet, focus_at(medium.caustics, 0, at.point, optics.level - at.point[2]), 1.0)
            unshaded = colors(daylight) * (1.0 + daylight[3] * (focus - 1.0))
            daylight = wp.vec4()
        lit = illuminate(view, medium, surface, at, daylight, wet, wp.vec3(film.eyes[0].gain))
        find.wet = lit.light + unshaded
        if dry.plain == 1 and surface.axis >= 0:
            relief = lit.relief * (lit.light[1] / (find.wet[1] + 1.0e-9))
            material = view.scene.solids[seen.solid].material
            find.wet = wp.cw_mul(find.wet, grain_at(surfaces, material, surface.place, surface.footprint, relief))
        find.rest = dry.sky + dry_lamps(medium, 0, surface, lit.shadows) * dry.lamp_gain + wp.vec3(1.0e-3)
        find.sun = dry.beam * most(wp.dot(surface.normal, dry.sun), 0.0)
        if find.sun > 0.0:
            find.shaded = wp.where(is_blocked(view, at, dry.sun, TO_THE_SUN, view.scene.bodies), 1, 0)
    dry.finds[index] = find


@wp.func
def neighbour(film: Film, dry: Dry, pixel: wp.vec3i, turn: int, reach: int) -> Find:
    """The pixel `reach` away in one of eight directions."""
    way = wp.where(turn < 4, turn, turn + 1)
    row = wp.clamp(pixel[1] + reach * (way // 3 - 1), 0, film.height - 1)
    return dry.finds[row * film.width + wp.clamp(pixel[2] + reach * (way % 3 - 1), 0, film.width - 1)]


@wp.func
def dry_sun(film: Film, dry: Dry, pixel: wp.vec3i, own: Find) -> float:
    """The dry sun's light on a pixel. At a shadow's edge it is unknown, so it is solved from the albedo around."""
    certain = own.sun * float(1 - own.shaded)
    if own.sun <= 0.0:
        return certain
    edge = int(0)
    for step in range(16):
        other = neighbour(film, dry, pixel, step & 7, wp.where(step < 8, 1, _BLUR))
        edge = wp.where(other.sun > 0.0 and other.shaded != own.shaded, 1, edge)
    if edge == 0:
        return certain
    # A geometric mean, so that pixels on the edge itself, which err both ways, do not brighten it.
    summed = wp.vec2()
    for turn in range(8):
        around = neighbour(film, dry, pixel, turn, 2 * _BLUR + 1)
        if around.kind >= _SHARED and wp.abs(around.distance - own.distance) < 0.2 * own.distance:
            albedo = around.shown[1] / (around.rest[1] + around.sun * float(1 - around.shaded))
            summed += wp.vec2(wp.log(albedo + 1.0e-6), 1.0)
    if summed[1] == 0.0:
        return certain
    return within(own.shown[1] * wp.exp(-summed[0] / summed[1]) - own.rest[1], 0.0, own.sun)


@wp.kernel
def relight(first: int, medium: Medium, film: Film, dry: Dry) -> None:
    index = first + wp.tid()
    find = dry.finds[index]
    if find.kind == _OURS:
        return
    pixel = pixel_of(film, index)
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    seen = film.seen[index]
    seen.distance = find.distance
    if find.kind != _SHARED:
        seen.solid = wp.where(find.kind == _EMPTY, NOTHING, _UNKNOWN)
    own = wp.vec3()
    if find.kind != _EMPTY:
        own = wp.cw_mul(wp.cw_div(find.shown, find.rest + wp.vec3(dry_sun(film, dry, pixel, find))), find.wet)
    elif seen.wet == wp.int8(0):
        own = sky(medium.optics, ray.direction, ray.spread)
        if dry.baked == 1:
            own = find.shown * (medium.optics.daylight / (dry.sky[1] + 1.0e-3))
    path = path_along(medium, ray, seen, 0.5)
    light = wp.cw_mul(own, path.passed) + path.added
    if seen.wet == wp.int8(1):
        light += haze_at(medium.haze, pixel, seen.distance)
    seen.dyed = wp.int8(wp.where(path.dye > 0.3, 1, 0))
    film.seen[index] = seen
    film.light[index] = light
