"""Square images with their smaller copies, end to end in one array, and filtered reads from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

_LOW_BYTES = wp.constant(wp.uint64(0x00FF00FF00FF00FF))


@wp.struct
class Sheet:
    first: int
    size: int
    """A power of two."""


@wp.func
def spread(texel: wp.uint32) -> wp.uint64:
    """Sixteen bits for each of the four bytes, so that one multiplication weighs them all. The middle two swap."""
    wide = wp.uint64(texel)
    return (wide | (wide << wp.uint64(24))) & _LOW_BYTES


@wp.func
def bilinear(texels: wp.array(dtype=wp.uint32), first: int, size: int, uv: wp.vec2, weight: int) -> wp.uint64:
    """As `spread`, times a weight of up to 256."""
    # In 256ths of a texel. One repeat is added, so that they are never negative.
    x = int((uv[0] + 1.0) * float(size << 8)) - 128
    y = int((uv[1] + 1.0) * float(size << 8)) - 128
    west = (x >> 8) & (size - 1)
    east = (west + 1) & (size - 1)
    south = first + ((y >> 8) & (size - 1)) * size
    north = first + (((y >> 8) + 1) & (size - 1)) * size
    upper = (weight * (y & 255)) >> 8
    upper_east = (upper * (x & 255)) >> 8
    lower_east = ((weight - upper) * (x & 255)) >> 8
    return (
        spread(texels[south + west]) * wp.uint64(weight - upper - lower_east)
        + spread(texels[south + east]) * wp.uint64(lower_east)
        + spread(texels[north + west]) * wp.uint64(upper - upper_east)
        + spread(texels[north + east]) * wp.uint64(upper_east)
    )


@wp.func
def lane(packed: wp.uint64, index: int) -> float:
    return float(int((packed >> wp.uint64(16 * index)) & wp.uint64(0xFFFF)))


@wp.func
def sample(texels: wp.array(dtype=wp.uint32), sheet: Sheet, place: wp.vec2, footprint: float) -> wp.vec4:
    """From 0 to 255. The image repeats every unit, and is averaged over `footprint` of one."""
    uv = wp.vec2(place[0] - wp.floor(place[0]), place[1] - wp.floor(place[1]))
    first = sheet.first
    size = sheet.size
    covered = footprint * float(size)
    while covered >= 2.0 and size > 1:
        first += size * size
        size = size >> 1
        covered *= 0.5
    coarser = wp.where(covered > 1.0 and size > 1, int(256.0 * (covered - 1.0)), 0)
    value = bilinear(texels, first, size, uv, 256 - coarser)
    if coarser > 0:
        value += bilinear(texels, first + size * size, size >> 1, uv, coarser)
    return wp.vec4(lane(value, 0), lane(value, 2), lane(value, 1), lane(value, 3)) * (1.0 / 256.0)


def pyramid(image: NDArray[np.float32], squared: bool = False) -> NDArray[np.uint8]:
    """An image of shape (size, size, 4), from 0 to 1, and each halving of it, as bytes of shape (texels, 4).

    With `squared`, the bytes hold the square root, which keeps dark colours apart.
    """
    levels = []
    while True:
        stored = np.clip(image.reshape(-1, 4), 0.0, 1.0)
        levels.append(np.rint(255 * (np.sqrt(stored) if squared else stored)).astype(np.uint8))
        if len(image) == 1:
            return np.concatenate(levels)
        image = 0.25 * (image[::2, ::2] + image[1::2, ::2] + image[::2, 1::2] + image[1::2, 1::2])


def pack(pyramids: Sequence[NDArray[np.uint8]], device: Any) -> tuple[Any, NDArray[np.integer], NDArray[np.integer]]:
    """The texels, and each image's `first` and `size`."""
    lengths = np.array([len(each) for each in pyramids])
    texels = wp.array(np.concatenate(pyramids).view("<u4").ravel(), dtype=wp.uint32, device=device)
    return texels, np.cumsum(lengths) - lengths, np.rint(np.sqrt((3 * lengths + 1) / 4)).astype(int)
