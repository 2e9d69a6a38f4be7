"""A leak's plume: dye that rises, leans with the current, spreads and thins."""

import warp as wp

from halocline._geometry.extremes import least, most, within
from halocline._sensors.texture import value_noise

RISE_SPEED = 0.25
NOZZLE = 0.045
"""Radius at the source [m]."""
SPREAD = 0.15
"""Growth of the radius with height."""
DENSEST = 45.0
"""Extinction at the source [1/m]."""
STEPS = 10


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
    radius = NOZZLE + SPREAD * most(p[2], 0.0)
    off_axis = (p[0] * p[0] + p[1] * p[1]) / (radius * radius)
    if off_axis > 4.0:
        return 0.0
    carried = wp.vec3(p[0], p[1], p[2] - RISE_SPEED * time)
    billow = value_noise(carried * 6.0) + 0.5 * value_noise(carried * 15.0)
    body = most(1.0 - 0.33 * off_axis + least(0.2 + p[2], 0.9) * billow - 0.25, 0.0) * (1.0 - 0.25 * off_axis)
    thinning = NOZZLE / radius
    return DENSEST * body * body * thinning * wp.sqrt(thinning) * within(2.0 - 2.0 * p[2] / plume.height, 0.0, 1.0)


@wp.func
def through_plume(
    plume: Plume, origin: wp.vec3, direction: wp.vec3, limit: float, time: float, dither: float
) -> wp.vec2:
    """How much of the view along a ray the plume hides, and at what mean distance."""
    o = upright(plume, origin - plume.source)
    d = upright(plume, direction)
    # The ray is inside the plume's cone where a t^2 + 2 b t + c is negative.
    radius = 2.0 * (NOZZLE + SPREAD * o[2])
    widening = 2.0 * SPREAD * d[2]
    a = d[0] * d[0] + d[1] * d[1] - widening * widening
    b = o[0] * d[0] + o[1] * d[1] - radius * widening
    c = o[0] * o[0] + o[1] * o[1] - radius * radius
    if b * b <= a * c:
        return wp.vec2()
    climb = wp.where(wp.abs(d[2]) < 1.0e-6, 1.0e-6, d[2])
    bottom = -o[2] / climb
    top = (plume.height - o[2]) / climb
    start = most(least(bottom, top), 0.0)
    end = least(most(bottom, top), limit)
    a = wp.where(wp.abs(a) < 1.0e-6, 1.0e-6, a)
    enter = (-b - wp.sqrt(b * b - a * c)) / a
    leave = (-b + wp.sqrt(b * b - a * c)) / a
    if a > 0.0 or d[2] > 0.0:
        start = most(start, enter)
    if a > 0.0 or d[2] < 0.0:
        end = least(end, leave)
    clear = float(1.0)
    distance = float(0.0)
    if end > start:
        step = (end - start) / float(STEPS)
        for index in range(STEPS):
            t = start + (float(index) + dither) * step
            thickness = extinction(plume, o + d * t, time) * step
            hidden = clear * thickness / (1.0 + 0.5 * thickness + 0.5 * most(thickness - 2.0, 0.0))
            distance += hidden * t
            clear -= hidden
        distance /= most(1.0 - clear, 1.0e-6)
    return wp.vec2(1.0 - clear, distance)
