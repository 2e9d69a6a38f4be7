"""The G-buffer: camera poses, each pixel's primary hit, and the accumulated light."""

import warp as wp

TILE = 18
"""Tile side in pixels; a whole number of adaptive shading cells."""
HORIZON = 2.0e5
"""The distance given to a ray that hits nothing [m]."""
MISS = -1
WATER = -2
"""With MISS, the sentinel values of a solid's index."""
DRY, WET, AWASH = 0, 1, 2


@wp.struct
class CameraPose:
    position: wp.vec3
    rotation: wp.mat33
    gain: float
    """Exposure gain, from light to the sensor's full scale."""
    medium: int
    """DRY, WET, or AWASH where the surface may cross the port."""
    key: wp.uint32
    """Seed of its noise."""


@wp.struct
class PrimaryHit:
    """The first hit along a ray."""

    distance: float
    solid: int
    face: int
    wet: wp.int8
    """1 if the path to it lies under water."""
    plume: wp.int8
    """1 if a plume hides it."""
    distinct: wp.int8
    """1 if it is distinguishable from open water."""
    waterline: wp.int8
    """Darkening by the meniscus on the port, out of 127."""
    shadows: int
    """Visibility mask: bit 2n if light n is known to reach it, bit 2n + 1 if known not to. The sun is light 0."""


@wp.struct
class Tile:
    """A screen-space tile of pixels."""

    low: wp.vec3
    """With `high`, the bounding box of its hit points."""
    high: wp.vec3
    farthest: float
    """Its longest path under water, up to the visibility limit."""
    end: wp.vec3
    """The point that far along its centre ray."""
    bodies: int
    """1 if a moving body may shadow it."""
    water: int
    """1 if it looks down through the surface."""


@wp.struct
class GBuffer:
    """A frame's geometry buffer (G-buffer): the cameras, and each pixel's primary hit and light."""

    cameras: wp.array(dtype=CameraPose)
    width: int
    height: int
    pitch: wp.vec2
    """Inverse focal length in pixels, across and down."""
    center: wp.vec2
    max_range: float
    """Range limit for solids and the ground truth, but not for the water."""
    port_radius: float
    tiles_across: int
    tiles_down: int
    tiles: wp.array(dtype=Tile)
    hits: wp.array(dtype=PrimaryHit)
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
    """Its pixel's footprint at the origin [m]."""


@wp.func
def pixel_of(gbuffer: GBuffer, index: int) -> wp.vec3i:
    """The environment, row and column of a flat index."""
    line = index // gbuffer.width
    env = line // gbuffer.height
    return wp.vec3i(env, line - env * gbuffer.height, index - line * gbuffer.width)


@wp.func
def tile_of(gbuffer: GBuffer, env: int, row: int, column: int) -> int:
    return (env * gbuffer.tiles_down + row // TILE) * gbuffer.tiles_across + column // TILE


@wp.func
def pixel_dir(gbuffer: GBuffer, row: float, column: float) -> wp.vec3:
    """A pixel's direction in the camera's frame, scaled to unit length along the axis."""
    return wp.vec3(1.0, (gbuffer.center[0] - column) * gbuffer.pitch[0], (gbuffer.center[1] - row) * gbuffer.pitch[1])


@wp.func
def camera_ray(gbuffer: GBuffer, env: int, row: float, column: float) -> Ray:
    camera = gbuffer.cameras[env]
    along = pixel_dir(gbuffer, row, column)
    inverse_length = 1.0 / wp.length(along)
    ray = Ray()
    ray.env = env
    ray.origin = camera.position
    ray.direction = camera.rotation * (along * inverse_length)
    ray.spread = gbuffer.pitch[0] * inverse_length
    return ray
