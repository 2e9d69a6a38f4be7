"""Light sources: the spotlights of vehicles and rooms, and a procedural sky with clouds and the sun."""

import warp as wp

from halocline._ocean.optics import Optics, transmittance
from halocline._raycast.fast_math import fast_clamp, fast_max
from halocline._sensors.hash_noise import value_noise

ROOM_BODY = 1 << 20
"""The `body` of a lamp that is fixed in a room."""


@wp.struct
class Lamp:
    position: wp.vec3
    axis: wp.vec3
    intensity: float
    """Luminous intensity on the axis [cd]."""
    sharpness: float
    body: int
    """The body that carries it, which casts no shadow from it."""


@wp.struct
class LightSample:
    """A lamp's light at a point."""

    light: wp.vec3
    """Illuminance on a surface that faces the lamp [lx]."""
    toward: wp.vec3
    distance: float


@wp.func
def sample_lamp(optics: Optics, lamp: Lamp, p: wp.vec3, wet: bool) -> LightSample:
    sample = LightSample()
    sample.distance = fast_max(wp.length(lamp.position - p), 0.02)
    inverse_distance = 1.0 / sample.distance
    sample.toward = (lamp.position - p) * inverse_distance
    ahead = -wp.dot(sample.toward, lamp.axis)
    if ahead > 0.0 and lamp.intensity > 0.0:
        strength = lamp.intensity * wp.pow(ahead, lamp.sharpness) * inverse_distance * inverse_distance
        sample.light = transmittance(optics, wp.where(wet, sample.distance, 0.0)) * strength
    return sample


@wp.func
def particle_light(optics: Optics, lamps: wp.array2d(dtype=Lamp), env: int, p: wp.vec3) -> wp.vec3:
    """The mean illuminance on the lit side of a small sphere, with no shadows."""
    light = wp.vec3()
    for index in range(lamps.shape[1]):
        light += 0.5 * sample_lamp(optics, lamps[env, index], p, True).light
    return light


_SUN_RADIUS = 0.0047


@wp.func
def sky_light(optics: Optics, direction: wp.vec3, spread: float) -> wp.vec3:
    """The sky's light in a direction, averaged over `spread` radians."""
    rise = fast_clamp(direction[2], 0.0, 1.0)
    low = (1.0 - rise) * (1.0 - rise)
    light = wp.lerp(wp.vec3(0.13, 0.27, 0.62), wp.vec3(0.62, 0.71, 0.8), low * low)
    off_sun = wp.length_sq(direction - optics.sun)
    cloud_color = wp.vec3(0.8, 0.81, 0.83)
    if optics.dusk > 0.0:
        # The glow lies along the horizon, and most of it on the sun's side.
        glow = low * low * low * (0.25 + 2.4 / (1.0 + 2.5 * off_sun))
        evening = wp.lerp(wp.vec3(0.2, 0.3, 0.62), wp.vec3(0.62, 0.5, 0.56), low) + wp.vec3(1.5, 0.62, 0.08) * glow
        light = wp.lerp(light, evening, optics.dusk)
        lit = wp.vec3(0.46, 0.42, 0.52) + wp.vec3(1.5, 0.62, 0.2) * ((1.0 - optics.cloud) / (1.0 + 1.5 * off_sun))
        cloud_color = wp.lerp(cloud_color, lit, optics.dusk)
    light += wp.cw_mul(wp.vec3(1.0, 0.95, 0.85), optics.beam) * (optics.direct_share * 1.2 / (1.0 + 60.0 * off_sun))
    if optics.cloud > 0.0:
        overhead = wp.vec3(direction[0], direction[1], 0.0) * (1.6 / (rise + 0.15))
        billow = value_noise(overhead) + 0.45 * value_noise(overhead * 2.7) + 0.2 * value_noise(overhead * 7.1)
        cover = fast_clamp(1.6 * billow + 4.0 * optics.cloud - 1.5, 0.0, 1.0)
        cover = wp.lerp(optics.cloud, cover, fast_clamp(rise * 8.0, 0.0, 1.0) / (1.0 + 8.0 * spread))
        light = wp.lerp(light, cloud_color * (1.0 - 0.15 * billow * rise), cover)
    # The blurred disc is normalised to the sun's illuminance.
    size = _SUN_RADIUS * _SUN_RADIUS + spread * spread
    if off_sun < 16.0 * size:
        light += optics.beam * (optics.direct_share / (fast_max(optics.sun[2], 0.01) * size) * wp.exp(-off_sun / size))
    return light * optics.daylight
