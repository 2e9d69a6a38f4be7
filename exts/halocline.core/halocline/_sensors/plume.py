"""A leak's plume: dye that rises, leans with the current, spreads and thins."""

import warp as wp

from halocline._sensors.texture import value_noise

RISE_SPEED = 0.25
NOZZLE = 0.045
"""Radius at the source [m]."""
SPREAD = 0.15
"""Growth of the radius with height."""
DENSEST = 45.0
"""Extinction at the source [1/m]."""
STEPS = 20


@wp.struct
class Plume:
    source: wp.vec3
    height: float
    lean: wp.vec2
    """Drift for each metre of rise."""
    color: wp.vec3


@wp.func
def upright(plume: Plume, v: wp.vec3) -> wp.vec3:
    """Shears the lean out."""
    return wp.vec3(v[0] - plume.lean[0] * v[2], v[1] - plume.lean[1] * v[2], v[2])


@wp.func
def extinction(plume: Plume, p: wp.vec3, time: float) -> float:
    radius = NOZZLE + SPREAD * wp.max(p[2], 0.0)
    off_axis = (p[0] * p[0] + p[1] * p[1]) / (radius * radius)
    if off_axis > 4.0:
        return 0.0
    carried = wp.vec3(p[0], p[1], p[2] - RISE_SPEED * time)
    billow = value_noise(carried * 6.0) + 0.5 * value_noise(carried * 15.0)
    body = wp.max(1.0 - 0.33 * off_axis + wp.min(0.2 + p[2], 0.9) * billow - 0.25, 0.0) * (1.0 - 0.25 * off_axis)
    thinning = NOZZLE / radius
    return DENSEST * body * body * thinning * wp.sqrt(thinning) * wp.clamp(2.0 - 2.0 * p[2] / plume.height, 0.0, 1.0)


@wp.func
def through_plume(plume: Plume, origin: wp.vec3, direction: wp.vec3, limit: float, time: float, dither: float) -> wp.vec2:
    """How much of the view along a ray the plume hides, and at what mean distance."""
    o = upright(plume, origin - plume.source)
    d = upright(plume, direction)
    widest = 2.0 * (NOZZLE + SPREAD * plume.height)
    level = wp.max(d[0] * d[0] + d[1] * d[1], 1.0e-12)
    middle = -(o[0] * d[0] + o[1] * d[1]) / level
    room = widest * widest - wp.length_sq(wp.vec2(o[0] + d[0] * middle, o[1] + d[1] * middle))
    if room <= 0.0:
        return wp.vec2()
    climb = wp.where(wp.abs(d[2]) < 1.0e-6, 1.0e-6, d[2])
    bottom = -o[2] / climb
    top = (plume.height - o[2]) / climb
    start = wp.max(wp.max(middle - wp.sqrt(room / level), wp.min(bottom, top)), 0.0)
    end = wp.min(wp.min(middle + wp.sqrt(room / level), wp.max(bottom, top)), limit)
    clear = float(1.0)
    distance = float(0.0)
    if end > start:
        step = (end - start) / float(STEPS)
        for index in range(STEPS):
            t = start + (float(index) + dither) * step
            thickness = extinction(plume, o + d * t, time) * step
            hidden = clear * thickness / (1.0 + 0.5 * thickness + 0.5 * wp.max(thickness - 2.0, 0.0))
            distance += hidden * t
            clear -= hidden
    return wp.vec2(1.0 - clear, distance / wp.max(1.0 - clear, 1.0e-6))
