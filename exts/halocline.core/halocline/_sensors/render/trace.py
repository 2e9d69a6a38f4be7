"""Primary ray pass: fills the G-buffer with each pixel's first hit, by packet ray tracing."""

from typing import Any

import warp as wp

from halocline._device import FUSED
from halocline._ocean.waves import Sea
from halocline._raycast.fast_math import least, most
from halocline._raycast.queries import Bundle, View, met_by, strand, through_together
from halocline._sensors.render.gbuffer import (
    AWASH,
    HORIZON,
    NOTHING,
    WATER,
    WET,
    Film,
    Ray,
    Seen,
    heading,
    pixel_of,
    ray_through,
)
from halocline._sensors.surface import certain_crossing, height_over, to_surface

wp.set_module_options(FUSED | {"optimization_level": 2})

_MENISCUS = 0.0012
"""Half-height of the meniscus on the port [m]."""


@wp.func
def at_port(film: Film, sea: Sea, ray: Ray) -> Seen:
    """The medium that a ray starts in. The port is a dome about the pinhole, so it bends no ray."""
    seen = Seen()
    medium = film.eyes[ray.env].medium
    seen.wet = wp.int8(wp.where(medium == WET, 1, 0))
    if medium == AWASH:
        height = height_over(sea, ray.origin + ray.direction * film.port_radius)
        seen.wet = wp.int8(wp.where(height < 0.0, 1, 0))
        seen.waterline = wp.int8(100.0 * most(1.0 - wp.abs(height) / least(_MENISCUS, 0.04 * film.port_radius), 0.0))
    return seen


def count_blocks(film: Any, block: tuple[int, int]) -> int:
    return len(film.eyes) * -(-film.height // block[0]) * -(-film.width // block[1])


@wp.kernel
def trace(first: int, view: View, sea: Sea, film: Film, block: wp.vec2i) -> None:
    """Each thread traces a block of this many rows and columns as one ray packet."""
    across = (film.width + block[1] - 1) // block[1]
    down = (film.height + block[0] - 1) // block[0]
    line = (first + wp.tid()) // across
    env = line // down
    top = (line - env * down) * block[0]
    left = (first + wp.tid() - line * across) * block[1]
    bottom = wp.min(top + block[0], film.height)
    right = wp.min(left + block[1], film.width)
    bundle = Bundle()
    count = int(0)
    for row in range(top, bottom):
        for column in range(left, right):
            ray = ray_through(film, env, float(row), float(column))
            seen = at_port(film, sea, ray)
            film.seen[(env * film.height + row) * film.width + column] = seen
            limit = certain_crossing(sea, ray.origin, ray.direction, 1.0 - 2.0 * float(seen.wet), film.max_range)
            bundle[count] = strand(ray.direction, limit)
            count += 1
    origin = film.eyes[env].position
    finds = through_together(view.scene, origin, bundle, count)
    number = int(0)
    for row in range(top, bottom):
        for column in range(left, right):
            index = (env * film.height + row) * film.width + column
            own = bundle[number]
            hit = met_by(view, env, origin, own, finds[number], count)
            seen = film.seen[index]
            seen.distance = wp.where(hit.solid >= 0, hit.distance, HORIZON)
            seen.solid = hit.solid
            seen.face = hit.face
            side = 1.0 - 2.0 * float(seen.wet)
            direction = wp.vec3(own[0], own[1], own[2])
            water = to_surface(sea, origin, direction, side, film.port_radius, seen.distance, film.pitch[1])
            if water >= 0.0 and water < seen.distance:
                seen.distance = water
                seen.solid = WATER
            film.seen[index] = seen
            number += 1


@wp.kernel
def adopt_depth(first: int, sea: Sea, film: Film, depth: wp.array(dtype=float)) -> None:
    """Replaces `trace` for an externally rendered image: fills the G-buffer from its depth."""
    index = first + wp.tid()
    pixel = pixel_of(film, index)
    ray = ray_through(film, pixel[0], float(pixel[1]), float(pixel[2]))
    seen = at_port(film, sea, ray)
    distance = depth[index] * wp.length(heading(film, float(pixel[1]), float(pixel[2])))
    known = distance > 0.0 and distance < film.max_range
    seen.distance = wp.where(known, distance, HORIZON)
    seen.solid = wp.where(known, 0, NOTHING)
    water = to_surface(sea, ray.origin, ray.direction, 1.0 - 2.0 * float(seen.wet), film.port_radius, seen.distance)
    if water >= 0.0 and water < seen.distance and seen.wet == wp.int8(1):
        seen.distance = water
        seen.solid = WATER
    film.seen[index] = seen
