"""Volumetric ray marching: single scattering of lamplight and sun shafts on a coarse grid of rays, and dye plumes."""

from typing import Any

import numpy as np
import warp as wp

from halocline._device import FUSED, launch_on_all_cores, struct_array
from halocline._frames import Array
from halocline._ocean.optics import Optics, colors, daylight_at, glow, scattered, transmittance
from halocline._raycast.fast_math import least, most, within
from halocline._sensors.hash_noise import value_noise
from halocline._sensors.render.caustics import Caustics, focus_at
from halocline._sensors.render.gbuffer import Film, ray_through
from halocline._sensors.render.lights import Lamp, beam_at

wp.set_module_options(FUSED)

_SPACING = 0.025
"""Angle between rays [rad], unless that is under eight pixels."""
_FAINTEST_SHAFTS = 0.25
"""The least share of the daylight in the sun's beam at which its shafts show."""


@wp.struct
class Ladder:
    """One environment's ray-march steps. Step n lies at `reach` times the square of n / (steps - 1)."""

    reach: float
    stations: int
    shafts: int
    """1 if sun shafts are visible."""


@wp.struct
class Haze:
    light: wp.array(dtype=wp.vec3)
    """In-scattered light integrated up to each step, by environment, row, column and step."""
    ladders: wp.array(dtype=Ladder)
    columns: int
    rows: int
    density: float
    """Rays for each pixel, across or down."""
    stations: int
    """The most steps in any environment; 0 where there is no in-scattering."""


@wp.kernel
def sum_haze(
    first: int, optics: Optics, lamps: wp.array2d(dtype=Lamp), caustics: Caustics, film: Film, haze: Haze
) -> None:
    index = first + wp.tid()
    line = index // haze.columns
    env = line // haze.rows
    ray = ray_through(
        film, env, float(line - env * haze.rows) / haze.density, float(index - line * haze.columns) / haze.density
    )
    ladder = haze.ladders[env]
    unit = ladder.reach / float((ladder.stations - 1) * (ladder.stations - 1))
    gathered = wp.vec3()
    haze.light[index * haze.stations] = gathered
    for station in range(1, ladder.stations):
        step = unit * float(2 * station - 1)
        distance = unit * float(station * station) - 0.5 * step
        p = ray.origin + ray.direction * distance
        light = wp.vec3()
        if p[2] < optics.level:
            for number in range(lamps.shape[1]):
                beam = beam_at(optics, lamps[env, number], p, True)
                # A sample that falls beside a lamp must not stand for the whole of its step.
                near = beam.distance * beam.distance
                share = wp.pi * near / (near + 0.1 * step * step)
                light += wp.cw_mul(beam.light, scattered(optics, wp.dot(beam.toward, ray.direction))) * share
            if ladder.shafts == 1:
                # The veiling light already includes the mean of the sun's beam.
                daylight = daylight_at(optics, p[2])
                excess = daylight[3] * (focus_at(caustics, env, p, optics.level - p[2]) - 1.0)
                veiling = wp.cw_mul(glow(optics, ray.direction, daylight[3]), colors(optics.attenuation))
                light += wp.cw_mul(veiling, colors(daylight)) * excess
        gathered += wp.cw_mul(light, transmittance(optics, distance)) * step
        haze.light[index * haze.stations + station] = gathered


@wp.func
def along_one(haze: Haze, index: int, share: float) -> wp.vec3:
    return wp.lerp(haze.light[index], haze.light[index + 1], share)


@wp.func
def haze_at(haze: Haze, pixel: wp.vec3i, distance: float) -> wp.vec3:
    if haze.stations == 0:
        return wp.vec3()
    y = float(pixel[1]) * haze.density
    x = float(pixel[2]) * haze.density
    ladder = haze.ladders[pixel[0]]
    z = wp.sqrt(least(distance / ladder.reach, 0.9999)) * float(ladder.stations - 1)
    index = ((pixel[0] * haze.rows + int(y)) * haze.columns + int(x)) * haze.stations + int(z)
    below = index + haze.columns * haze.stations
    x -= float(int(x))
    z -= float(int(z))
    upper = wp.lerp(along_one(haze, index, z), along_one(haze, index + haze.stations, z), x)
    lower = wp.lerp(along_one(haze, below, z), along_one(haze, below + haze.stations, z), x)
    return wp.lerp(upper, lower, y - float(int(y)))


def make_haze(medium: Any, film: Any, heights: Array, reaches: Array, device: Any) -> Any:
    """Ray-march the in-scattering for cameras at these heights, each out to its reach."""
    haze, optics, lamps = Haze(), medium.optics, medium.lamps
    sunshine = optics.sunshine * np.exp(-optics.dimming[3] * np.maximum(optics.level - heights, 0.0))
    shafts = (sunshine > _FAINTEST_SHAFTS) & (medium.sea.curvature > 0.0)
    if not reaches.any() or not (lamps.shape[1] or (shafts.any() and medium.caustics.most_rays)):
        return haze
    # Lamplight changes slowly along a ray. Shafts are finer.
    stations = np.where(shafts & (reaches > 4.0), 28, 16)
    haze.ladders = struct_array(Ladder, len(heights), device, reach=reaches + 1e-3, stations=stations, shafts=shafts)
    haze.density, haze.stations = min(film.pitch[0] / _SPACING, 1 / 8), int(stations.max())
    haze.columns, haze.rows = (int((side - 1) * haze.density + 1e-3) + 2 for side in (film.width, film.height))
    rays = len(heights) * haze.columns * haze.rows
    haze.light = wp.empty(rays * haze.stations, dtype=wp.vec3, device=device)
    launch_on_all_cores(sum_haze, rays, [optics, lamps, medium.caustics, film, haze], device, 512)
    return haze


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
    """A leak's plume: dye that rises, leans with the current, spreads and thins."""

    source: wp.vec3
    height: float
    lean: wp.vec2
    """Drift for each metre of rise."""
    color: wp.vec3


@wp.func
def upright(plume: Plume, v: wp.vec3) -> wp.vec3:
    """Shear a vector so that the plume is upright."""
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
    """The plume's opacity along a ray, and its mean distance."""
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
