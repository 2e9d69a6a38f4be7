"""How water dims, tints and veils light. Everything is linear, in red, green and blue (650, 555 and 440 nm)."""

from typing import Any

import numpy as np
import warp as wp

from halocline._spec.scenario import WaterSpec

# Absorption a, scattering b and diffuse attenuation Kd [1/m] for each Jerlov type.
# a and b: measured by Williamson and Hollins (2022); for I, IA and 9C, fitted by Solonenko and Mobley (2015).
# Kd: Jerlov (1976), Table XXVII. The last two sources are read at 650, 550 and 450 nm.
JERLOV = {
    "I": ((0.334, 0.062, 0.018), (0.000899, 0.0017, 0.00381), (0.36, 0.063, 0.019)),
    "IA": ((0.334, 0.0622, 0.0221), (0.00234, 0.00354, 0.00631), (0.37, 0.067, 0.026)),
    "IB": ((0.346, 0.071, 0.042), (0.118, 0.120, 0.135), (0.375, 0.072, 0.036)),
    "II": ((0.353, 0.077, 0.066), (0.164, 0.184, 0.195), (0.40, 0.089, 0.068)),
    "III": ((0.364, 0.091, 0.114), (0.271, 0.306, 0.309), (0.445, 0.12, 0.135)),
    "1C": ((0.366, 0.099, 0.159), (0.412, 0.447, 0.435), (0.45, 0.12, 0.25)),
    "3C": ((0.375, 0.118, 0.231), (0.652, 0.675, 0.636), (0.46, 0.19, 0.39)),
    "5C": ((0.395, 0.157, 0.327), (1.237, 1.267, 1.072), (0.54, 0.30, 0.56)),
    "7C": ((0.415, 0.273, 0.646), (3.45, 3.50, 3.40), (0.63, 0.46, 0.89)),
    "9C": ((0.456, 0.348, 0.943), (2.35, 3.12, 4.39), (0.76, 0.63, 1.6)),
}

# The share of scattered light that turns back: half for pure water, about 1.8 % for particles.
_PURE_WATER_SCATTERING = np.array([0.0009, 0.0017, 0.0038])
_PARTICLE_BACKSCATTER = 0.018


@wp.struct
class Optics:
    attenuation: wp.vec3
    """Along a line of sight, a + b [1/m]."""
    dimming: wp.vec3
    """Of daylight with depth, Kd [1/m]."""
    backscatter: wp.vec3
    """Backward scattering over absorption, which sets the colour of open water."""
    daylight: float
    """On the surface [lx]."""
    level: float


def make_optics(water: WaterSpec, daylight: float) -> Any:
    absorption, scattering, dimming = np.array(JERLOV[water.type])
    backward = 0.5 * _PURE_WATER_SCATTERING + _PARTICLE_BACKSCATTER * (scattering - _PURE_WATER_SCATTERING)
    optics = Optics()
    optics.attenuation = wp.vec3(*(absorption + scattering))
    optics.dimming = wp.vec3(*dimming)
    optics.backscatter = wp.vec3(*(backward / absorption))
    optics.daylight = daylight
    optics.level = water.level
    return optics


@wp.func
def fade(rate: wp.vec3, distance: float) -> wp.vec3:
    return wp.vec3(wp.exp(-rate[0] * distance), wp.exp(-rate[1] * distance), wp.exp(-rate[2] * distance))


@wp.func
def daylight_at(optics: Optics, z: float) -> wp.vec3:
    """Downwelling illuminance [lx]."""
    return fade(optics.dimming, wp.max(optics.level - z, 0.0)) * optics.daylight


@wp.func
def veil(optics: Optics, near: wp.vec3, far: wp.vec3, rise: float, distance: float) -> wp.vec3:
    """Daylight scattered into a path of `distance` that climbs `rise` for each metre, times pi [lx].

    `near` is the daylight at the eye, and `far` the daylight at the path's end times the path's transmittance.
    """
    # Scattering favours small turns, so the veil is brightest looking up. The three numbers are our own choice.
    brightness = 2.6 + rise * (3.4 + 1.5 * rise)
    light = wp.vec3()
    for channel in range(3):
        rate = optics.attenuation[channel] - rise * optics.dimming[channel]
        path = near[channel] * distance
        if wp.abs(rate * distance) > 1.0e-3:
            path = (near[channel] - far[channel]) / rate
        light[channel] = brightness * optics.backscatter[channel] * optics.attenuation[channel] * path
    return light
