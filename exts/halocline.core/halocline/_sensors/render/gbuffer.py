"""A picture in the making: where it is taken from, what each pixel has met, and the light gathered so far."""

import warp as wp

TILE = 18
"""Pixels a side; a whole number of the scouts' cells."""
HORIZON = 2.0e5
"""How far a ray that meets nothing goes [m]."""
NOTHING = -1
WATER = -2
"""With NOTHING, what stands in place of a solid's index."""
DRY, WET, AWASH = 0, 1, 2


@wp.struct
class Eye:
    position: wp.vec3
    rotation: wp.mat33
    gain: float
    """From light to the sensor's full scale."""
    medium: int
    """DRY, WET, or AWASH where the surface may cross the port."""


@wp.struct
class Seen:
    """The first thing along a ray."""

    distance: float
    solid: int
    face: int
    wet: wp.int8
    """1 if the way there lies under water."""
    dyed: wp.int8
    """1 if a plume hides it."""
    distinct: wp.int8
    """1 if it can be told from open water."""
    waterline: wp.int8
    """Of 127, how much the meniscus on the port darkens it."""
    shadows: int
    """Bit 2n is set if light n is known to reach it, and bit 2n + 1 if it is known not to. The sun is light 0."""


@wp.struct
class Tile:
    """A square of pixels."""

    low: wp.vec3
    """With `high`, the bounds of the solids that it shows."""
    high: wp.vec3
    farthest: float
    """Of the paths under water, up to the limit of sight."""
    end: wp.vec3
    """That far along its middle ray."""
    bodies: int
    """1 if a moving body may shade it."""
    water: int
    """1 if it looks down through the surface."""


@wp.struct
class Film:
    eyes: wp.array(dtype=Eye)
    width: int
    height: int
    pitch: wp.vec2
    """One over the focal length in pixels, across and down."""
    center: wp.vec2
    max_range: float
    """Of solids, and of the ground truth. The water goes on."""
    port_radius: float
    key: wp.uint32
    tiles_across: int
    tiles_down: int
    tiles: wp.array(dtype=Tile)
    seen: wp.array(dtype=Seen)
    light: wp.array(dtype=wp.vec3)
    """Pi times radiance, so that white paper reads its illuminance [lx]."""


@wp.struct
class Ray:
    env: int
    origin: wp.vec3
    direction: wp.vec3
    spread: float
    """The angle that its pixel spans [rad]."""
    width: float
    """Of its pixel at the origin [m]."""


@wp.func
def pixel_of(film: Film, index: int) -> wp.vec3i:
    """Environment, row and column."""
    line = index // film.width
    env = line // film.height
    return wp.vec3i(env, line - env * film.height, index - line * film.width)


@wp.func
def tile_of(film: Film, env: int, row: int, column: int) -> int:
    return (env * film.tiles_down + row // TILE) * film.tiles_across + column // TILE


@wp.func
def heading(film: Film, row: float, column: float) -> wp.vec3:
    """In the camera's frame, and one long along its axis."""
    return wp.vec3(1.0, (film.center[0] - column) * film.pitch[0], (film.center[1] - row) * film.pitch[1])


@wp.func
def ray_through(film: Film, env: int, row: float, column: float) -> Ray:
    eye = film.eyes[env]
    along = heading(film, row, column)
    shortening = 1.0 / wp.length(along)
    ray = Ray()
    ray.env = env
    ray.origin = eye.position
    ray.direction = eye.rotation * (along * shortening)
    ray.spread = film.pitch[0] * shortening
    return ray
