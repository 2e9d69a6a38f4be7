"""Square images with their smaller copies, end to end in one array, and filtered reads from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray


@wp.struct
class Sheet:
    first: int
    size: int
    """A power of two."""


@wp.func
def texel(texels: wp.array(dtype=wp.vec4ub), index: int) -> wp.vec4:
    value = texels[index]
    return wp.vec4(float(value[0]), float(value[1]), float(value[2]), float(value[3]))


@wp.func
def bilinear(texels: wp.array(dtype=wp.vec4ub), first: int, size: int, uv: wp.vec2) -> wp.vec4:
    # One repeat is added, so that cutting off the fraction rounds down.
    x = (uv[0] + 1.0) * float(size) - 0.5
    y = (uv[1] + 1.0) * float(size) - 0.5
    west = int(x) & (size - 1)
    east = (west + 1) & (size - 1)
    south = first + (int(y) & (size - 1)) * size
    north = first + ((int(y) + 1) & (size - 1)) * size
    across = x - float(int(x))
    lower = wp.lerp(texel(texels, south + west), texel(texels, south + east), across)
    upper = wp.lerp(texel(texels, north + west), texel(texels, north + east), across)
    return wp.lerp(lower, upper, y - float(int(y)))


@wp.func
def sample(texels: wp.array(dtype=wp.vec4ub), sheet: Sheet, place: wp.vec2, footprint: float) -> wp.vec4:
    """From 0 to 255. The image repeats every unit, and is averaged over `footprint` of one."""
    uv = wp.vec2(place[0] - wp.floor(place[0]), place[1] - wp.floor(place[1]))
    first = sheet.first
    size = sheet.size
    covered = footprint * float(size)
    while covered >= 2.0 and size > 1:
        first += size * size
        size = size >> 1
        covered *= 0.5
    value = bilinear(texels, first, size, uv)
    if covered > 1.0 and size > 1:
        value = wp.lerp(value, bilinear(texels, first + size * size, size >> 1, uv), covered - 1.0)
    return value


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
    texels = wp.array(np.concatenate(pyramids), dtype=wp.vec4ub, device=device)
    return texels, np.cumsum(lengths) - lengths, np.rint(np.sqrt((3 * lengths + 1) / 4)).astype(int)
