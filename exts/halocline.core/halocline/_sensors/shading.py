"""What is seen along a ray. Light is linear, and carried as pi times radiance: white paper reads its illuminance."""

import warp as wp

from halocline._geometry.extremes import least, most, within
from halocline._geometry.queries import Branch, View, cast, everything
from halocline._geometry.scene import FIXED_LABELS
from halocline._geometry.terrain import Hit
from halocline._ocean.optics import Optics, daylight_at, fade, veil
from halocline._ocean.waves import Sea, surface_normal
from halocline._sensors.plume import Plume, through_plume
from halocline._sensors.texture import value_noise

WATER_LABEL = FIXED_LABELS.index("water")
LEAK_LABEL = FIXED_LABELS.index("leak")
REFRACTIVE_INDEX = 1.333
SUN = wp.constant(wp.vec3(0.369, -0.439, 0.819))


@wp.struct
class Face:
    """One row for each corner, in the mesh's own frame."""

    corners: wp.mat33
    normals: wp.mat33
    colors: wp.mat33


@wp.struct
class Lamp:
    position: wp.vec3
    axis: wp.vec3
    intensity: float
    """On the axis [cd]."""
    sharpness: float


@wp.struct
class Looks:
    optics: Optics
    sea: Sea
    faces: wp.array(dtype=Face)
    lamps: wp.array2d(dtype=Lamp)
    plumes: wp.array(dtype=Plume)
    plume_count: int
    time: float


@wp.struct
class Ray:
    env: int
    origin: wp.vec3
    direction: wp.vec3
    wet: int
    """1 if it starts under water."""
    max_range: float
    spread: float
    """The angle that its pixel spans [rad]."""
    dither: float
    """A random number from 0 to 1."""


@wp.struct
class Surface:
    albedo: wp.vec3
    normal: wp.vec3


@wp.struct
class Sight:
    light: wp.vec3
    distance: float
    label: int
    passed: wp.vec3
    """The share of light that survives the distance."""


@wp.func
def shows(passed: wp.vec3) -> bool:
    """Whether enough light comes through the water to change a pixel."""
    return passed[0] + passed[1] + passed[2] > 1.0e-3


@wp.func
def surface_at(view: View, looks: Looks, env: int, hit: Hit, p: wp.vec3, footprint: float) -> Surface:
    solid = view.scene.solids[hit.solid]
    moving = hit.solid < view.scene.bodies
    if moving:
        solid.to_local = wp.transpose(wp.quat_to_matrix(wp.transform_get_rotation(view.poses[env, hit.solid])))
        solid.position = wp.transform_get_translation(view.poses[env, hit.solid])
    face = looks.faces[solid.first_face + hit.face]
    local = solid.to_local * (p - solid.position)
    a = face.corners[0] - local
    b = face.corners[1] - local
    c = face.corners[2] - local
    across = wp.cross(b - a, c - a)
    weights = wp.vec3(wp.dot(wp.cross(b, c), across), wp.dot(wp.cross(c, a), across), wp.dot(wp.cross(a, b), across))
    weights *= 1.0 / most(wp.length_sq(across), 1.0e-30)
    normal = wp.normalize(wp.transpose(solid.to_local) * (weights * face.normals))

    # Mottling, which fades out before it gets finer than a pixel.
    spot = local * solid.scale
    mottle = 0.16 * value_noise(spot * 3.1) * within(1.5 - 4.0 * footprint, 0.0, 1.0)
    if footprint < 0.06:
        grain = wp.vec3(0.8 * spot[0] + 0.6 * spot[1], 0.8 * spot[1] - 0.6 * spot[0], spot[2]) * 23.0
        mottle += 0.13 * value_noise(grain) * least(2.0 - footprint / 0.03, 1.0)
    surface = Surface()
    surface.normal = normal * wp.sign(wp.dot(normal, hit.normal))
    surface.albedo = (weights * face.colors) * (1.0 + wp.where(moving, 0.0, mottle))
    return surface


@wp.func
def lamplight(looks: Looks, env: int, p: wp.vec3, normal: wp.vec3) -> wp.vec3:
    """Illuminance on a surface or, with a zero normal, on a speck."""
    light = wp.vec3()
    for index in range(looks.lamps.shape[1]):
        lamp = looks.lamps[env, index]
        distance = most(wp.length(p - lamp.position), 0.02)
        nearness = 1.0 / distance
        outward = (p - lamp.position) * nearness
        facing = wp.where(wp.length_sq(normal) > 0.0, -wp.dot(outward, normal), 0.5)
        ahead = wp.dot(outward, lamp.axis)
        if facing > 0.0 and ahead > 0.0:
            beam = lamp.intensity * wp.pow(ahead, lamp.sharpness)
            wet = wp.where(p[2] < looks.optics.level, distance, 0.0)
            light += fade(looks.optics.attenuation, wet) * (beam * facing * nearness * nearness)
    return light


@wp.func
def daylight_share(normal: wp.vec3) -> float:
    """Of the light on level ground, what a surface facing this way gets: most from the sky, some from the sun."""
    return 0.42 + 0.28 * normal[2] + 0.366 * most(wp.dot(normal, SUN), 0.0)


@wp.func
def sky(optics: Optics, direction: wp.vec3) -> wp.vec3:
    low = 1.0 - within(direction[2], 0.0, 1.0)
    return wp.lerp(wp.vec3(0.22, 0.4, 0.75), wp.vec3(0.68, 0.76, 0.84), low * low * low * low) * optics.daylight


@wp.func
def look(view: View, among: Branch, looks: Looks, ray: Ray) -> Sight:
    """Along a ray within one medium. If it reaches the water's surface, the light from there is left out."""
    optics = looks.optics
    env = ray.env
    origin = ray.origin
    direction = ray.direction
    wet = ray.wet == 1
    limit = ray.max_range
    crossing = wp.where(wet, direction[2] > 0.0, direction[2] < 0.0)
    if crossing:
        limit = least(most((optics.level - origin[2]) / direction[2], 1.0e-3), limit)
    hit = cast(view, among, env, origin, direction, limit)
    end = origin + direction * hit.distance
    daylight = daylight_at(optics, end[2])

    sight = Sight()
    sight.distance = hit.distance
    sight.passed = wp.vec3(1.0)
    if wet:
        sight.passed = fade(optics.attenuation, hit.distance)
    if hit.solid >= 0:
        solid = view.scene.solids[hit.solid]
        sight.label = solid.label
        if shows(sight.passed):
            surface = surface_at(view, looks, env, hit, end, hit.distance * ray.spread)
            lit = daylight * daylight_share(surface.normal) + lamplight(looks, env, end, surface.normal)
            sight.light = wp.cw_mul(surface.albedo, lit)
    elif crossing and (limit < ray.max_range or not wet):
        sight.label = WATER_LABEL
    elif not wet:
        sight.light = sky(optics, direction)
    if not wet:
        return sight

    near = daylight_at(optics, origin[2])
    passed = sight.passed
    sight.light = wp.cw_mul(sight.light, passed) + veil(
        optics, near, wp.cw_mul(daylight, passed), direction[2], hit.distance
    )
    for index in range(looks.plume_count):
        plume = looks.plumes[index]
        cloud = through_plume(plume, origin, direction, hit.distance, looks.time, ray.dither)
        if cloud[0] > 0.002:
            p = origin + direction * cloud[1]
            daylight = daylight_at(optics, p[2])
            passed = fade(optics.attenuation, cloud[1])
            # The dye fluoresces, as rhodamine does: green light makes it glow red.
            glow = plume.color * (0.9 * (daylight + lamplight(looks, env, p, wp.vec3()))[1])
            seen = wp.cw_mul(glow, passed) + veil(optics, near, wp.cw_mul(daylight, passed), direction[2], cloud[1])
            sight.light = wp.lerp(sight.light, seen, cloud[0])
            sight.label = wp.where(cloud[0] > 0.3, LEAK_LABEL, sight.label)
    return sight


@wp.func
def see(view: View, shortlist: Branch, looks: Looks, primary: Ray) -> Sight:
    """Follows a ray through the surface once. Distance and label are those of the first thing that it meets."""
    ray = primary
    among = shortlist
    share = wp.vec3(1.0)
    first = Sight()
    leg = int(0)
    while leg < 2:
        sight = look(view, among, looks, ray)
        first.light += wp.cw_mul(share, sight.light)
        if leg == 0:
            first.distance = sight.distance
            first.label = sight.label
        share = sight.passed
        if sight.label != WATER_LABEL or leg == 1 or not shows(share):
            break
        wet = ray.wet == 1
        p = ray.origin + ray.direction * sight.distance
        # Far off, a pixel spans many waves, and their slopes even out.
        detail = 1.0 / (1.0 + sight.distance * sight.distance * ray.spread / 6.0)
        normal = wp.normalize(wp.lerp(wp.vec3(0.0, 0.0, 1.0), surface_normal(looks.sea, p), detail))
        normal *= wp.where(wet, -1.0, 1.0)
        incidence = most(-wp.dot(ray.direction, normal), 0.0)
        ratio = wp.where(wet, REFRACTIVE_INDEX, 1.0 / REFRACTIVE_INDEX)
        remainder = 1.0 - ratio * ratio * (1.0 - incidence * incidence)
        onward = ray.direction + normal * (2.0 * incidence)
        if remainder > 0.0:
            # Schlick's form of Fresnel's equations, by the angle on the side of the air.
            grazing = 1.0 - wp.where(wet, wp.sqrt(remainder), incidence)
            reflected = 0.02 + 0.98 * grazing * grazing * grazing * grazing * grazing
            if not wet:
                first.light += sky(looks.optics, onward) * reflected
            share *= 1.0 - reflected
            onward = wp.normalize(ray.direction * ratio + normal * (ratio * incidence - wp.sqrt(remainder)))
            ray.wet = 1 - ray.wet
        ray.direction = wp.vec3(onward[0], onward[1], wp.abs(onward[2]) * wp.where(ray.wet == 1, -1.0, 1.0))
        ray.origin = wp.vec3(p[0], p[1], looks.optics.level)
        among = everything(view.scene)
        leg += 1
    return first
