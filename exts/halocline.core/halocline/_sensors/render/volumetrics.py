"""Volumetric ray marching: single scattering of lamplight and sun shafts on a coarse grid of rays, and dye plumes."""

from typing import Any

import numpy as np
import warp as wp

from halocline._device import FMA_OPTIONS, launch_on_all_cores, struct_array
from halocline._frames import Array
from halocline._ocean.optics import Optics, daylight_at, deep_radiance, rgb, transmittance, volume_scattering
from halocline._raycast.fast_math import fast_clamp, fast_max, fast_min
from halocline._sensors.hash_noise import value_noise
from halocline._sensors.render.caustics import Caustics, caustic_at
from halocline._sensors.render.gbuffer import GBuffer, camera_ray
from halocline._sensors.render.lights import Lamp, sample_lamp

wp.set_module_options(FMA_OPTIONS)

_SPACING = 0.025
"""Angle between rays [rad], unless that is under eight pixels."""
_MIN_SHAFT_SUNSHINE = 0.25
"""The least share of the daylight in the sun's beam at which its shafts show."""


@wp.struct
class MarchSteps:
    """One environment's ray-march steps. Step n lies at `reach` times the square of n / (steps - 1)."""

    reach: float
    steps: int
    shafts: int
    """1 if sun shafts are visible."""


@wp.struct
class InscatterGrid:
    light: wp.array(dtype=wp.vec3)
    """In-scattered light integrated up to each step, by environment, row, column and step."""
    marches: wp.array(dtype=MarchSteps)
    columns: int
    rows: int
    density: float
    """Rays for each pixel, across or down."""
    steps: int
    """The most steps in any environment; 0 where there is no in-scattering."""


@wp.kernel
def march_inscatter(
    first: int, optics: Optics, lamps: wp.array2d(dtype=Lamp), caustics: Caustics, gbuffer: GBuffer, grid: InscatterGrid
) -> None:
    index = first + wp.tid()
    line = index // grid.columns
    env = line // grid.rows
    ray = camera_ray(
        gbuffer, env, float(line - env * grid.rows) / grid.density, float(index - line * grid.columns) / grid.density
    )
    march = grid.marches[env]
    unit = march.reach / float((march.steps - 1) * (march.steps - 1))
    total = wp.vec3()
    grid.light[index * grid.steps] = total
    for step in range(1, march.steps):
        length = unit * float(2 * step - 1)
        distance = unit * float(step * step) - 0.5 * length
        p = ray.origin + ray.direction * distance
        light = wp.vec3()
        if p[2] < optics.level:
            for number in range(lamps.shape[1]):
                sample = sample_lamp(optics, lamps[env, number], p, True)
                # A sample that falls beside a lamp must not stand for the whole of its step.
                near = sample.distance * sample.distance
                share = wp.pi * near / (near + 0.1 * length * length)
                light += (
                    wp.cw_mul(sample.light, volume_scattering(optics, wp.dot(sample.toward, ray.direction))) * share
                )
            if march.shafts == 1:
                # The veiling light already includes the mean of the sun's beam.
                daylight = daylight_at(optics, p[2])
                excess = daylight[3] * (caustic_at(caustics, env, p, optics.level - p[2]) - 1.0)
                veiling = wp.cw_mul(deep_radiance(optics, ray.direction, daylight[3]), rgb(optics.attenuation))
                light += wp.cw_mul(veiling, rgb(daylight)) * excess
        total += wp.cw_mul(light, transmittance(optics, distance)) * length
        grid.light[index * grid.steps + step] = total


@wp.func
def lerp_step(grid: InscatterGrid, index: int, share: float) -> wp.vec3:
    return wp.lerp(grid.light[index], grid.light[index + 1], share)


@wp.func
def inscatter_at(grid: InscatterGrid, pixel: wp.vec3i, distance: float) -> wp.vec3:
    if grid.steps == 0:
        return wp.vec3()
    y = float(pixel[1]) * grid.density
    x = float(pixel[2]) * grid.density
    march = grid.marches[pixel[0]]
    z = wp.sqrt(fast_min(distance / march.reach, 0.9999)) * float(march.steps - 1)
    index = ((pixel[0] * grid.rows + int(y)) * grid.columns + int(x)) * grid.steps + int(z)
    below = index + grid.columns * grid.steps
    x -= float(int(x))
    z -= float(int(z))
    upper = wp.lerp(lerp_step(grid, index, z), lerp_step(grid, index + grid.steps, z), x)
    lower = wp.lerp(lerp_step(grid, below, z), lerp_step(grid, below + grid.steps, z), x)
    return wp.lerp(upper, lower, y - float(int(y)))


def make_inscatter(medium: Any, gbuffer: Any, heights: Array, reaches: Array, device: Any) -> Any:
    """Ray-march the in-scattering for cameras at these heights, each out to its reach."""
    grid, optics, lamps = InscatterGrid(), medium.optics, medium.lamps
    sunshine = optics.direct_share * np.exp(-optics.kd[3] * np.maximum(optics.level - heights, 0.0))
    shafts = (sunshine > _MIN_SHAFT_SUNSHINE) & (medium.sea.curvature > 0.0)
    if not reaches.any() or not (lamps.shape[1] or (shafts.any() and medium.caustics.max_rays)):
        return grid
    # Lamplight changes slowly along a ray. Shafts are finer.
    steps = np.where(shafts & (reaches > 4.0), 28, 16)
    grid.marches = struct_array(MarchSteps, len(heights), device, reach=reaches + 1e-3, steps=steps, shafts=shafts)
    grid.density, grid.steps = min(gbuffer.pitch[0] / _SPACING, 1 / 8), int(steps.max())
    grid.columns, grid.rows = (int((side - 1) * grid.density + 1e-3) + 2 for side in (gbuffer.width, gbuffer.height))
    rays = len(heights) * grid.columns * grid.rows
    grid.light = wp.empty(rays * grid.steps, dtype=wp.vec3, device=device)
    launch_on_all_cores(march_inscatter, rays, [optics, lamps, medium.caustics, gbuffer, grid], device, 512)
    return grid


RISE_SPEED = 0.25
SOURCE_RADIUS = 0.045
"""Radius at the source [m]."""
SPREAD_RATE = 0.15
"""Growth of the radius with height."""
MAX_DENSITY = 45.0
"""Extinction at the source [1/m]."""
PLUME_STEPS = 10


@wp.struct
class Plume:
    """A leak's plume: dye that rises, leans with the current, spreads and thins."""

    source: wp.vec3
    height: float
    lean: wp.vec2
    """Drift for each metre of rise."""
    color: wp.vec3


@wp.func
def unshear(plume: Plume, v: wp.vec3) -> wp.vec3:
    """Shear a vector so that the plume is upright."""
    return wp.vec3(v[0] - plume.lean[0] * v[2], v[1] - plume.lean[1] * v[2], v[2])


@wp.func
def extinction(plume: Plume, p: wp.vec3, time: float) -> float:
    radius = SOURCE_RADIUS + SPREAD_RATE * fast_max(p[2], 0.0)
    off_axis = (p[0] * p[0] + p[1] * p[1]) / (radius * radius)
    if off_axis > 4.0:
        return 0.0
    carried = wp.vec3(p[0], p[1], p[2] - RISE_SPEED * time)
    billow = value_noise(carried * 6.0) + 0.5 * value_noise(carried * 15.0)
    body = fast_max(1.0 - 0.33 * off_axis + fast_min(0.2 + p[2], 0.9) * billow - 0.25, 0.0) * (1.0 - 0.25 * off_axis)
    thinning = SOURCE_RADIUS / radius
    return (
        MAX_DENSITY * body * body * thinning * wp.sqrt(thinning) * fast_clamp(2.0 - 2.0 * p[2] / plume.height, 0.0, 1.0)
    )


@wp.func
def march_plume(plume: Plume, origin: wp.vec3, direction: wp.vec3, limit: float, time: float, dither: float) -> wp.vec2:
    """The plume's opacity along a ray, and its mean distance."""
    o = unshear(plume, origin - plume.source)
    d = unshear(plume, direction)
    # The ray is inside the plume's cone where a t^2 + 2 b t + c is negative.
    radius = 2.0 * (SOURCE_RADIUS + SPREAD_RATE * o[2])
    widening = 2.0 * SPREAD_RATE * d[2]
    a = d[0] * d[0] + d[1] * d[1] - widening * widening
    b = o[0] * d[0] + o[1] * d[1] - radius * widening
    c = o[0] * o[0] + o[1] * o[1] - radius * radius
    if b * b <= a * c:
        return wp.vec2()
    climb = wp.where(wp.abs(d[2]) < 1.0e-6, 1.0e-6, d[2])
    bottom = -o[2] / climb
    top = (plume.height - o[2]) / climb
    start = fast_max(fast_min(bottom, top), 0.0)
    end = fast_min(fast_max(bottom, top), limit)
    a = wp.where(wp.abs(a) < 1.0e-6, 1.0e-6, a)
    enter = (-b - wp.sqrt(b * b - a * c)) / a
    leave = (-b + wp.sqrt(b * b - a * c)) / a
    if a > 0.0 or d[2] > 0.0:
        start = fast_max(start, enter)
    if a > 0.0 or d[2] < 0.0:
        end = fast_min(end, leave)
    clear = float(1.0)
    distance = float(0.0)
    if end > start:
        step = (end - start) / float(PLUME_STEPS)
        for index in range(PLUME_STEPS):
            t = start + (float(index) + dither) * step
            thickness = extinction(plume, o + d * t, time) * step
            hidden = clear * thickness / (1.0 + 0.5 * thickness + 0.5 * fast_max(thickness - 2.0, 0.0))
            distance += hidden * t
            clear -= hidden
        distance /= fast_max(1.0 - clear, 1.0e-6)
    return wp.vec2(1.0 - clear, distance)
