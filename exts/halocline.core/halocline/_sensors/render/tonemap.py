"""Tone mapping (exposure, sensor noise, white balance and sRGB encoding), and the ground-truth annotation pass."""

import numpy as np
import warp as wp

from halocline._device import FUSED
from halocline._imaging import decode_srgb, encode_srgb
from halocline._raycast.fast_math import least, most, within
from halocline._raycast.queries import Scene
from halocline._raycast.scene import FIXED_LABELS
from halocline._sensors.hash_noise import byte, scramble, value_noise
from halocline._sensors.render.gbuffer import NOTHING, WATER, Film, heading

wp.set_module_options(FUSED)

_WATER_LABEL, _LEAK_LABEL = FIXED_LABELS.index("water"), FIXED_LABELS.index("leak")
LINEAR = decode_srgb(np.arange(256) / 255)
"""Lookup table from sRGB byte to linear light."""
SRGB = np.rint(255 * encode_srgb(np.linspace(0.0, 1.0, 2048) ** 2)).astype(np.uint8)
"""Lookup table from the square root of linear light to sRGB byte."""

# Our own figures for a small sensor at a sixtieth of a second and f/2. In less light its gain rises, and its noise.
_ELECTRONS_PER_LUX = 40.0
_FULL_WELL = 16000.0
_READ_NOISE = 2.5


@wp.struct
class Print:
    width: int
    height: int
    samples: int
    """Supersampling: rays a side for each pixel; an odd number."""
    noise: float
    shimmer: float
    """Angular jitter from turbulence [rad]."""
    time: float
    balance: wp.array(dtype=wp.vec3)
    """White balance gain for each channel, in each environment."""
    srgb: wp.array(dtype=wp.uint8)
    rgb: wp.array(dtype=wp.vec3ub)


@wp.struct
class Truth:
    face_things: wp.array(dtype=int)
    depth: wp.array(dtype=float)
    labels: wp.array(dtype=int)
    instances: wp.array(dtype=int)
    distinct: wp.array(dtype=wp.bool)


@wp.func
def middle_ray(film: Film, photo: Print, index: int) -> wp.vec3i:
    """The environment, row and column in the G-buffer of an output pixel's centre."""
    line = index // photo.width
    env = line // photo.height
    half = photo.samples >> 1
    return wp.vec3i(
        env, (line - env * photo.height) * photo.samples + half, (index - line * photo.width) * photo.samples + half
    )


@wp.func
def shimmered(film: Film, photo: Print, env: int, row: int, column: int, distance: float) -> wp.vec3:
    """Thermal turbulence deflects a ray by a random walk, so as the square root of its path, up to 5 m."""
    eddy = (film.eyes[env].rotation * wp.normalize(heading(film, float(row), float(column)))) * 22.0
    eddy[2] = eddy[2] - 1.5 * photo.time
    # Value noise has a standard deviation of 0.37.
    turn = photo.shimmer / 0.37 * wp.sqrt(least(distance * 0.2, 1.0))
    x = within(float(column) + value_noise(eddy) * turn / film.pitch[0], 0.0, float(film.width - 1))
    y = within(float(row) + value_noise(eddy + wp.vec3(31.4)) * turn / film.pitch[1], 0.0, float(film.height - 1))
    index = (env * film.height + int(y)) * film.width + int(x)
    right = wp.where(int(x) + 1 < film.width, 1, 0)
    below = index + wp.where(int(y) + 1 < film.height, film.width, 0)
    upper = wp.lerp(film.light[index], film.light[index + right], x - float(int(x)))
    lower = wp.lerp(film.light[below], film.light[below + right], x - float(int(x)))
    return wp.lerp(upper, lower, y - float(int(y)))


@wp.kernel
def develop(first: int, film: Film, photo: Print) -> None:
    index = first + wp.tid()
    middle = middle_ray(film, photo, index)
    gain = film.eyes[middle[0]].gain
    half = photo.samples >> 1
    signal = wp.vec3()
    for row in range(middle[1] - half, middle[1] + half + 1):
        for column in range(middle[2] - half, middle[2] + half + 1):
            ray = (middle[0] * film.height + row) * film.width + column
            seen = film.seen[ray]
            light = film.light[ray]
            if photo.shimmer > 0.0 and seen.wet == wp.int8(1):
                light = shimmered(film, photo, middle[0], row, column, seen.distance)
            signal += light * (1.0 - float(seen.waterline) / 127.0)
    signal *= gain / float(photo.samples * photo.samples)

    electron = most(gain / _ELECTRONS_PER_LUX, 1.0 / _FULL_WELL)
    one = scramble(scramble(wp.uint32(index)) ^ film.key)
    two = scramble(one)
    three = scramble(two)
    pixel = wp.vec3ub()
    balance = photo.balance[middle[0]]
    for channel in range(3):
        level = most(signal[channel], 0.0)
        # The sum of three uniform draws from -1 to 1 is close to a standard normal.
        normal = byte(one, channel) + byte(two, channel) + byte(three, channel)
        level += photo.noise * normal * wp.sqrt(electron * (level + _READ_NOISE * _READ_NOISE * electron))
        level *= balance[channel]
        pixel[channel] = photo.srgb[int(wp.sqrt(within(level, 0.0, 1.0)) * float(photo.srgb.shape[0] - 1) + 0.5)]
    photo.rgb[index] = pixel


@wp.kernel
def annotate(first: int, scene: Scene, film: Film, photo: Print, truth: Truth) -> None:
    index = first + wp.tid()
    middle = middle_ray(film, photo, index)
    seen = film.seen[(middle[0] * film.height + middle[1]) * film.width + middle[2]]
    met = seen.solid != NOTHING and seen.distance < film.max_range
    label = wp.where(seen.solid == WATER and met, _WATER_LABEL, 0)
    thing = int(0)
    if seen.solid >= 0:
        solid = scene.solids[seen.solid]
        label = solid.label
        thing = solid.thing
        if thing < 0:
            thing = truth.face_things[solid.first_face + seen.face]
    dyed = seen.dyed == wp.int8(1)
    depth = seen.distance / wp.length(heading(film, float(middle[1]), float(middle[2])))
    truth.depth[index] = wp.where(met, depth, wp.inf)
    truth.labels[index] = wp.where(dyed, _LEAK_LABEL, label)
    truth.instances[index] = wp.where(dyed, 0, thing)
    truth.distinct[index] = seen.distinct == wp.int8(1)
