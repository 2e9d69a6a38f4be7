"""Lamplight and shafts of sunlight scattered into the view, summed along a coarse lattice of rays."""

from typing import Any

import numpy as np
import warp as wp

from halocline._device import FUSED, launch_on_all_cores, struct_array
from halocline._frames import Array
from halocline._geometry.extremes import least
from halocline._ocean.optics import Optics, colors, daylight_at, glow, scattered, transmittance
from halocline._sensors.render.caustics import Caustics, focus_at
from halocline._sensors.render.film import Film, ray_through
from halocline._sensors.render.lamps import Lamp, beam_at

wp.set_module_options(FUSED)

_SPACING = 0.025
"""Between rays [rad], unless that is under eight pixels."""
_FAINTEST_SHAFTS = 0.25
"""The least share of the daylight in the sun's beam at which its shafts show."""


@wp.struct
class Ladder:
    """Where one environment's rays are sampled. Station n lies at `reach` times the square of n / (stations - 1)."""

    reach: float
    stations: int
    shafts: int
    """1 if they show."""


@wp.struct
class Haze:
    light: wp.array(dtype=wp.vec3)
    """Gathered up to each station, by environment, row, column and station."""
    ladders: wp.array(dtype=Ladder)
    columns: int
    rows: int
    density: float
    """Rays for each pixel, across or down."""
    stations: int
    """The most that any ladder has; 0 where there is no haze."""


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
                # A station that falls beside a lamp must not stand for the whole of its step.
                near = beam.distance * beam.distance
                share = wp.pi * near / (near + 0.1 * step * step)
                light += wp.cw_mul(beam.light, scattered(optics, wp.dot(beam.toward, ray.direction))) * share
            if ladder.shafts == 1:
                # The veil holds the mean of the sun's beam already.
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
    """For eyes at these heights, each of which sees no further than its reach."""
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
