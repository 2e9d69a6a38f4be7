"""The camera's kernels: what each tile of the image may show, and then each pixel."""

import warp as wp

from halocline._geometry.extremes import most, within
from halocline._geometry.queries import Scene, View, everything
from halocline._geometry.tree import Node
from halocline._sensors.shading import Looks, Ray, see
from halocline._sensors.texture import byte, scramble

wp.set_module_options({"enable_backward": False})

TILE = 16
SHORTLIST = 16


@wp.struct
class Eye:
    position: wp.vec3
    rotation: wp.mat33
    gain: float
    """From light to the sensor's full scale."""
    submerged: int


@wp.struct
class Film:
    eyes: wp.array(dtype=Eye)
    width: int
    height: int
    focal_length: wp.vec2
    """[px]"""
    center: wp.vec2
    max_range: float
    noise: float
    """At full scale, as a share of it."""
    key: wp.uint32
    srgb: wp.array(dtype=wp.uint8)
    """Pixel values by the square root of linear light."""
    tiles_across: int
    tiles_down: int
    shortlists: wp.array(dtype=Node)
    """For each tile of pixels, room for the SHORTLIST solids that it may show."""
    counts: wp.array(dtype=int)
    """How many each tile has; above SHORTLIST, its pixels search the whole scene."""
    rgb: wp.array(dtype=wp.vec3ub)
    depth: wp.array(dtype=float)
    labels: wp.array(dtype=int)


@wp.func
def is_behind(box: Node, origin: wp.vec3, normal: wp.vec3) -> bool:
    return wp.dot(box.low + box.high - 2.0 * origin, normal) + wp.dot(box.high - box.low, wp.abs(normal)) < 0.0


@wp.kernel
def list_solids(scene: Scene, film: Film) -> None:
    env, row, column = wp.tid()
    eye = film.eyes[env]
    left = (film.center[0] + 0.5 - float(column * TILE)) / film.focal_length[0]
    top = (film.center[1] + 0.5 - float(row * TILE)) / film.focal_length[1]
    side = float(TILE) / wp.min(film.focal_length)
    tile = (env * film.tiles_down + row) * film.tiles_across + column
    count = int(0)
    index = int(0)
    while index < scene.nodes and count <= SHORTLIST:
        node = scene.tree[index]
        outside = (
            is_behind(node, eye.position, eye.rotation * wp.vec3(left, -1.0, 0.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(side - left, 1.0, 0.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(top, 0.0, -1.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(side - top, 0.0, 1.0))
            or is_behind(node, eye.position, eye.rotation * wp.vec3(1.0, 0.0, 0.0))
        )
        index = wp.where(outside, node.skip, index + 1)
        if not outside and node.solid >= 0:
            if count < SHORTLIST:
                node.skip = tile * SHORTLIST + count + 1
                film.shortlists[tile * SHORTLIST + count] = node
            count += 1
    film.counts[tile] = count


@wp.kernel
def render(first: int, view: View, looks: Looks, film: Film) -> None:
    index = first + wp.tid()
    env = index // (film.width * film.height)
    row = index // film.width - env * film.height
    column = index % film.width
    left = (film.center[0] - float(column)) / film.focal_length[0]
    up = (film.center[1] - float(row)) / film.focal_length[1]
    heading = wp.normalize(wp.vec3(1.0, left, up))
    bits = scramble(scramble(wp.uint32(index)) ^ film.key)
    eye = film.eyes[env]

    among = everything(view.scene)
    tile = (env * film.tiles_down + row // TILE) * film.tiles_across + column // TILE
    if film.counts[tile] <= SHORTLIST:
        among.nodes = film.shortlists
        among.first = tile * SHORTLIST
        among.end = among.first + film.counts[tile]
    ray = Ray()
    ray.env = env
    ray.origin = eye.position
    ray.direction = eye.rotation * heading
    ray.wet = eye.submerged
    ray.max_range = film.max_range
    ray.spread = 1.0 / film.focal_length[0]
    ray.dither = 0.5 + 0.5 * byte(bits, 3)
    sight = see(view, among, looks, ray)

    pixel = wp.vec3ub()
    for channel in range(3):
        # Shot noise grows as the root of the signal, so on the root it is even.
        root = wp.sqrt(most(sight.light[channel] * eye.gain, 0.0)) + 0.866 * film.noise * byte(bits, channel)
        pixel[channel] = film.srgb[int(within(root, 0.0, 1.0) * float(film.srgb.shape[0] - 1) + 0.5)]
    film.rgb[index] = pixel
    film.depth[index] = wp.where(sight.distance < film.max_range, sight.distance * heading[0], wp.inf)
    film.labels[index] = sight.label
