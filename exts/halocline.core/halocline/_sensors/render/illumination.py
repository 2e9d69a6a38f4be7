"""Illumination of a surface point: sun, sky and lamps, with shadow rays."""

import warp as wp

from halocline._ocean.optics import Optics, colors, transmittance
from halocline._raycast.fast_math import most
from halocline._raycast.queries import View
from halocline._sensors.render.caustics import focus_at
from halocline._sensors.render.lights import IN_A_ROOM, Lamp, beam_at
from halocline._sensors.render.materials import Surface
from halocline._sensors.render.medium import Medium
from halocline._sensors.render.shadows import TO_THE_SUN, Shaded, is_blocked

_FAINTEST_SHADOW = 0.001
"""As a share of full scale. No shadow ray is cast for a light that adds less."""


@wp.struct
class Lit:
    light: wp.vec3
    """Illuminance [lx]."""
    relief: wp.vec2
    """Bump mapping gradient, as `procedural_at` takes it."""
    shadows: int
    """As `PrimaryHit.shadows`."""


@wp.func
def bounced(optics: Optics, lamp: Lamp, surface: Surface, wet: bool) -> wp.vec3:
    """Indirect light from a room's lamp by way of the walls and the floor, plus a glow on its own fitting [lx].

    Our own curve, which no wall stops. Among others 5 m apart, it gives about what an integrating sphere of a room's
    area and an albedo of 0.6 would.
    """
    offset = lamp.position - surface.lifted
    square = wp.length_sq(offset)
    facing = wp.dot(surface.normal, offset) / wp.sqrt(square + 1.0e-4)
    spread = (0.8 + 0.3 * facing - 0.3 * surface.normal[2]) * 4.0 / ((square + 12.0) * (square + 12.0))
    glow = 2.0e-3 / (square + 0.02)
    lumens = 2.0 * wp.pi * lamp.intensity / (lamp.sharpness + 1.0)
    return transmittance(optics, wp.where(wet, 3.0 + wp.sqrt(square), 0.0)) * (lumens * (spread * 0.6 + glow))


@wp.func
def illuminate(
    view: View,
    medium: Medium,
    surface: Surface,
    at: Shaded,
    daylight: wp.vec4,
    wet: bool,
    worth: wp.vec3,
) -> Lit:
    """`importance` is what one lux here adds to the pixel."""
    optics = medium.optics
    # Of the skylight on level ground, a wall gets 0.6 and a ceiling 0.2, counting what comes back up.
    sunlight = wp.cw_mul(colors(daylight), optics.beam) * daylight[3]
    light = (colors(daylight) - sunlight) * (0.6 + 0.4 * surface.normal[2])
    # Gradient of the green light with respect to the normal.
    pull = wp.vec3(0.0, 0.0, 0.4 * daylight[1] * (1.0 - daylight[3]))
    shadows = int(0)
    for number in range(medium.lamps.shape[1] + 1):
        toward = wp.where(wet, optics.refracted_sun, optics.sun)
        distance = TO_THE_SUN
        carrier = view.scene.bodies
        direct = wp.vec3()
        if number == 0:
            direct = sunlight / most(toward[2], 0.01)
            if wet:
                direct *= focus_at(medium.caustics, at.env, at.point, optics.level - at.point[2])
        else:
            lamp = medium.lamps[at.env, number - 1]
            beam = beam_at(optics, lamp, at.point, wet)
            direct = beam.light
            toward = beam.toward
            distance = beam.distance
            carrier = lamp.body
            if lamp.body == IN_A_ROOM:
                light += bounced(optics, lamp, surface, wet)
        facing = wp.dot(surface.normal, toward)
        reaches = wp.where(number < 15, 1 << (2 * wp.min(number, 14)), 0)
        hidden = facing <= 0.0 or wp.dot(surface.flat, toward) < -0.25 or (at.shadows & (2 * reaches)) != 0
        if not hidden and (at.shadows & reaches) == 0 and wp.dot(direct, worth) * facing > _FAINTEST_SHADOW:
            all_agree = at.nearby[0] > 1.0 and at.nearby[1] * (at.nearby[0] - at.nearby[1]) == 0.0
            if number == 0 and (all_agree or (surface.speck == 1 and at.nearby[0] > 0.0)):
                # In subpixel geometry, one shadow ray is no better an estimate than its neighbours' mean.
                direct *= at.nearby[1] / at.nearby[0]
            else:
                hidden = is_blocked(view, at, toward, distance, carrier)
                shadows += wp.where(hidden, 2 * reaches, reaches)
        if not hidden:
            light += direct * facing
            pull += toward * direct[1]
    lit = Lit()
    lit.light = light
    pull = (surface.normal * wp.dot(pull, surface.normal) - pull) / (light[1] + 1.0e-9)
    lit.relief = wp.vec2(wp.dot(pull, surface.east), wp.dot(pull, surface.north))
    lit.shadows = shadows
    return lit
