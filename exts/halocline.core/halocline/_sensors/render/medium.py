"""Underwater light transport for any renderer: attenuation, backscatter, and Fresnel reflection and refraction."""

import warp as wp

from halocline._ocean.optics import REFRACTIVE_INDEX, Optics, colors, daylight_at, transmittance, veil
from halocline._ocean.waves import Sea
from halocline._raycast.fast_math import most
from halocline._sensors.render.caustics import Caustics, focus_at
from halocline._sensors.render.gbuffer import WATER, Film, Ray, Seen, pixel_of, ray_through
from halocline._sensors.render.lights import Lamp, on_speck, sky
from halocline._sensors.render.volumetrics import Haze, Plume, haze_at, through_plume
from halocline._sensors.surface import blurred_slope

wp.set_module_options({"enable_backward": False})


@wp.struct
class Medium:
    optics: Optics
    sea: Sea
    lamps: wp.array2d(dtype=Lamp)
    caustics: Caustics
    haze: Haze
    plumes: wp.array(dtype=Plume)
    time: float
    sight: float
    """Visibility limit under water [m]."""


@wp.struct
class Path:
    """A ray segment through water. Its end shows as its own light times `throughput`, plus `added`."""

    passed: wp.vec3
    added: wp.vec3
    daylight: wp.vec4
    """The daylight at its end, from `daylight_at`."""
    dye: float
    """Opacity of the plumes along it."""


@wp.struct
class Split:
    """The reflected and refracted rays at the surface, with their Fresnel weights."""

    reflected: Ray
    refracted: Ray
    reflectance: float
    transmission: float
    """Includes the change of radiance between the two media."""


@wp.func
def shows(passed: wp.vec3) -> bool:
    """Whether enough light comes through to change a pixel."""
    return passed[0] + passed[1] + passed[2] > 1.0e-3


@wp.func
def path_along(medium: Medium, ray: Ray, seen: Seen, dither: float) -> Path:
    optics = medium.optics
    path = Path()
    if seen.wet == wp.int8(0):
        path.passed = wp.vec3(1.0)
        path.daylight = optics.surface
        return path
    near = daylight_at(optics, ray.origin[2])
    path.passed = transmittance(optics, seen.distance)
    path.daylight = daylight_at(optics, ray.origin[2] + ray.direction[2] * seen.distance)
    path.added = veil(optics, near, wp.cw_mul(colors(path.daylight), path.passed), ray.direction, seen.distance)
    for index in range(medium.plumes.shape[0]):
        plume = medium.plumes[index]
        cloud = through_plume(plume, ray.origin, ray.direction, seen.distance, medium.time, dither)
        if cloud[0] > 0.002:
            p = ray.origin + ray.direction * cloud[1]
            daylight = colors(daylight_at(optics, p[2]))
            passed = transmittance(optics, cloud[1])
            # The dye fluoresces, as rhodamine does: green light makes it glow red.
            own = plume.color * (0.9 * (daylight + on_speck(optics, medium.lamps, ray.env, p))[1])
            dyed = wp.cw_mul(own, passed) + veil(optics, near, wp.cw_mul(daylight, passed), ray.direction, cloud[1])
            path.added = wp.lerp(path.added, dyed, cloud[0])
            path.passed *= 1.0 - cloud[0]
            path.dye = most(path.dye, cloud[0])
    return path


@wp.func
def leaving(ray: Ray, seen: Seen, direction: wp.vec3, upward: bool, roughness: float) -> Ray:
    """A ray leaving the surface. It is not tested against it again, so one that a wave would turn back is flipped."""
    onward = ray
    onward.direction = wp.vec3(direction[0], direction[1], wp.abs(direction[2]) * wp.where(upward, 1.0, -1.0))
    onward.origin = ray.origin + ray.direction * seen.distance
    onward.width = seen.distance * ray.spread
    onward.spread = ray.spread + roughness
    return onward


@wp.func
def split(sea: Sea, ray: Ray, seen: Seen) -> Split:
    wet = seen.wet == wp.int8(1)
    # Far off, a pixel spans many waves. Their slopes average out, and become roughness that blurs the reflection.
    blur = seen.distance * ray.spread / most(wp.abs(ray.direction[2]), 0.02)
    slope = blurred_slope(sea, ray.origin + ray.direction * seen.distance, blur)
    lost = 0.4 * blur * sea.curvature
    roughness = sea.slope * lost / (lost + sea.slope + 1.0e-9)
    normal = wp.normalize(wp.vec3(-slope[0], -slope[1], 1.0)) * wp.where(wet, -1.0, 1.0)
    incidence = most(-wp.dot(ray.direction, normal), 0.0)
    ratio = wp.where(wet, REFRACTIVE_INDEX, 1.0 / REFRACTIVE_INDEX)
    remainder = 1.0 - ratio * ratio * (1.0 - incidence * incidence)
    result = Split()
    result.reflected = leaving(ray, seen, ray.direction + normal * (2.0 * incidence), not wet, 2.0 * roughness)
    result.reflectance = 1.0
    if remainder > 0.0:
        # Fresnel's equations, for unpolarised light.
        onward = wp.sqrt(remainder)
        across = (ratio * incidence - onward) / (ratio * incidence + onward)
        along = (incidence - ratio * onward) / (incidence + ratio * onward)
        result.reflectance = 0.5 * (across * across + along * along)
        result.transmission = (1.0 - result.reflectance) * ratio * ratio
        bent = wp.normalize(ray.direction * ratio + normal * (ratio * incidence - onward))
        result.refracted = leaving(ray, seen, bent, wet, 0.3 * roughness)
    return result


@wp.kernel
def flood(first: int, medium: Medium, film: Film, picture: wp.array(dtype=wp.vec3)) -> None:
    """Replaces `shade` for an image of a dry scene in which white is 1."""
    index = first + wp.tid()
    pixel = pixel_of(film, index)
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    seen = film.seen[index]
    optics = medium.optics
    path = path_along(medium, ray, seen, 0.5)
    p = ray.origin + ray.direction * seen.distance
    light = wp.cw_mul(picture[index], colors(path.daylight))
    if seen.wet == wp.int8(1):
        if seen.solid == WATER:
            rays = split(medium.sea, ray, seen)
            depths = seen
            depths.distance = medium.sight
            light = path_along(medium, rays.reflected, depths, 0.5).added * rays.reflectance
            if rays.transmission > 0.0:
                light += sky(optics, rays.refracted.direction, rays.refracted.spread) * rays.transmission
        else:
            light *= 1.0 + path.daylight[3] * (focus_at(medium.caustics, ray.env, p, optics.level - p[2]) - 1.0)
        light = wp.cw_mul(light, path.passed) + path.added + haze_at(medium.haze, pixel, seen.distance)
    film.light[index] = light
