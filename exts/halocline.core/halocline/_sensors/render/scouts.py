"""Every third pixel each way is worked out first. Where four such scouts agree, the pixels between are spared rays."""

from typing import Any

import warp as wp

from halocline._sensors.render.film import Film, Seen, heading, pixel_of

SPACING = 3


def count_scouts(film: Any) -> int:
    across, down = ((side + 2 * SPACING - 2) // SPACING for side in (film.width, film.height))
    return len(film.eyes) * across * down


@wp.func
def pixel_for(film: Film, index: int, scouts: bool) -> wp.vec3i:
    """Among the scouts, or among all pixels; there, a scout has the environment -1. The last row and column scout."""
    if scouts:
        across = (film.width + 2 * SPACING - 2) // SPACING
        down = (film.height + 2 * SPACING - 2) // SPACING
        line = index // across
        env = line // down
        row = wp.min((line - env * down) * SPACING, film.height - 1)
        return wp.vec3i(env, row, wp.min((index - line * across) * SPACING, film.width - 1))
    pixel = pixel_of(film, index)
    in_row = pixel[1] % SPACING == 0 or pixel[1] == film.height - 1
    in_column = pixel[2] % SPACING == 0 or pixel[2] == film.width - 1
    return wp.vec3i(wp.where(in_row and in_column, -1, pixel[0]), pixel[1], pixel[2])


@wp.func
def index_of(film: Film, pixel: wp.vec3i) -> int:
    return (pixel[0] * film.height + pixel[1]) * film.width + pixel[2]


@wp.func
def scout_beside(film: Film, pixel: wp.vec3i, corner: int) -> wp.vec3i:
    row = wp.min(pixel[1] - pixel[1] % SPACING + SPACING * (corner >> 1), film.height - 1)
    return wp.vec3i(pixel[0], row, wp.min(pixel[2] - pixel[2] % SPACING + SPACING * (corner & 1), film.width - 1))


@wp.func
def agreed_shadows(film: Film, pixel: wp.vec3i, solid: int) -> int:
    """As `Seen.shadows`, if the scouts all met the same solid as this pixel did."""
    agreed = int(-1)
    for corner in range(4):
        scout = film.seen[index_of(film, scout_beside(film, pixel, corner))]
        agreed = wp.where(scout.solid == solid, agreed & scout.shadows, 0)
    return agreed


@wp.func
def agreed_face(film: Film, pixel: wp.vec3i) -> Seen:
    """The solid and the face that the scouts all met, and this pixel's distance to it; or a solid below 0."""
    first = scout_beside(film, pixel, 0)
    last = scout_beside(film, pixel, 3)
    agreed = film.seen[index_of(film, first)]
    nearness = wp.vec4()
    for corner in range(4):
        place = scout_beside(film, pixel, corner)
        scout = film.seen[index_of(film, place)]
        agreed.solid = wp.where(scout.solid == agreed.solid and scout.face == agreed.face, agreed.solid, -1)
        nearness[corner] = wp.length(heading(film, float(place[1]), float(place[2]))) / scout.distance
    # Over a plane, the inverse of depth is linear in the picture.
    across = float(pixel[2] - first[2]) / float(wp.max(last[2] - first[2], 1))
    down = float(pixel[1] - first[1]) / float(wp.max(last[1] - first[1], 1))
    own = wp.lerp(wp.lerp(nearness[0], nearness[1], across), wp.lerp(nearness[2], nearness[3], across), down)
    agreed.distance = wp.length(heading(film, float(pixel[1]), float(pixel[2]))) / own
    return agreed
