"""Marine snow: splatted particles that drift with the current and sink. Every camera sees the same ones."""

from typing import Any

import numpy as np
import warp as wp

from halocline._device import launch
from halocline._ocean.optics import colors, daylight_at, transmittance, veil
from halocline._raycast.fast_math import least, most, within
from halocline._sensors.hash_noise import scramble
from halocline._sensors.render.gbuffer import TILE, Film
from halocline._sensors.render.lights import on_speck
from halocline._sensors.render.medium import Medium
from halocline._spec.environment import WaterSpec

wp.set_module_options({"enable_backward": False})

SIDE = 5.0
"""Side of the periodic cube of particles that tiles the water. A camera sees the nearest copy of each [m]."""
_SINKING = 0.004
_APERTURE = 0.003
"""The lens's diameter, which defocuses the nearest particles [m]."""


@wp.struct
class Speck:
    """A particle projected into screen space."""

    at: wp.vec2
    radius: float
    """Radius [px]; 0 if it is out of view."""
    cover: float
    """Opacity at its centre."""
    distance: float
    light: wp.vec3


@wp.func
def uniform(key: wp.uint32, draw: int) -> float:
    return float(int(scramble(key + wp.uint32(draw) * wp.uint32(0x1E3779B1)) >> wp.uint32(8))) / 16777216.0


@wp.kernel
def project(medium: Medium, film: Film, seed: wp.uint32, drift: wp.vec3, specks: wp.array2d(dtype=Speck)) -> None:
    env, number = wp.tid()
    eye = film.eyes[env]
    key = scramble(wp.uint32(number) ^ seed)
    turns = wp.vec3(uniform(key, 1), uniform(key, 2), uniform(key, 3)) + (drift - eye.position) / SIDE
    offset = (turns - wp.vec3(wp.floor(turns[0] + 0.5), wp.floor(turns[1] + 0.5), wp.floor(turns[2] + 0.5))) * SIDE
    ahead = wp.transpose(eye.rotation) * offset
    p = eye.position + offset
    speck = Speck()
    speck.distance = wp.length(offset)
    optics = medium.optics
    if ahead[0] > most(film.port_radius, 0.02) and speck.distance < 0.5 * SIDE and p[2] < optics.level:
        speck.at = film.center - wp.cw_div(wp.vec2(ahead[1], ahead[2]), film.pitch) / ahead[0]
        # Radii run from 0.4 to 2 mm, and most are small.
        size = 0.0004 / wp.sqrt(0.04 + 0.96 * uniform(key, 4))
        blurred = (size + 0.5 * _APERTURE) / (ahead[0] * film.pitch[0]) + 1.0
        sharp = size / (ahead[0] * film.pitch[0] * blurred)
        if wp.abs(speck.at[0] - 0.5 * float(film.width)) < 0.5 * float(film.width) + blurred:
            speck.radius = blurred
            speck.cover = least(2.0 * sharp * sharp, 1.0) * within(5.0 - 10.0 * speck.distance / SIDE, 0.0, 1.0)
            daylight = colors(daylight_at(optics, p[2]))
            passed = transmittance(optics, speck.distance)
            own = 0.8 * (0.7 * daylight + 1.3 * on_speck(optics, medium.lamps, env, p))
            near = daylight_at(optics, eye.position[2])
            between = veil(optics, near, wp.cw_mul(daylight, passed), offset / speck.distance, speck.distance)
            speck.light = wp.cw_mul(own, passed) + between
    specks[env, number] = speck


@wp.kernel
def paint(film: Film, specks: wp.array2d(dtype=Speck)) -> None:
    """Each thread owns a band of rows."""
    env, band = wp.tid()
    top = band * TILE
    end = wp.min(top + TILE, film.height)
    for number in range(specks.shape[1]):
        speck = specks[env, number]
        if speck.radius == 0.0 or speck.at[1] + speck.radius < float(top) or speck.at[1] - speck.radius > float(end):
            continue
        left = wp.max(int(speck.at[0] - speck.radius), 0)
        right = wp.min(int(speck.at[0] + speck.radius) + 1, film.width)
        for row in range(
            wp.max(int(speck.at[1] - speck.radius), top), wp.min(int(speck.at[1] + speck.radius) + 1, end)
        ):
            for column in range(left, right):
                index = (env * film.height + row) * film.width + column
                out = wp.length_sq(wp.vec2(float(column), float(row)) - speck.at) / (speck.radius * speck.radius)
                seen = film.seen[index]
                if out < 1.0 and seen.distance > speck.distance and seen.wet == wp.int8(1):
                    film.light[index] = wp.lerp(film.light[index], speck.light, speck.cover * (1.0 - out))


def add_snow(medium: Any, film: Any, water: WaterSpec, seed: int, time: float, device: Any) -> None:
    if count := round(water.snow * SIDE**3):
        specks = wp.empty((len(film.eyes), count), dtype=Speck, device=device)
        drift = wp.vec3(*(np.subtract(water.current, (0.0, 0.0, _SINKING)) * time % SIDE))
        launch(project, specks.shape, [medium, film, seed * 0x9E3779B1 % 2**32, drift, specks], device)
        launch(paint, (len(film.eyes), film.tiles_down), [film, specks], device)
