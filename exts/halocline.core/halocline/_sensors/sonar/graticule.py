"""Range lines and their figures in metres, drawn over a sonar's picture."""

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array

Picture = NDArray[np.uint8]

# Five rows of three pixels, as an octal digit a row.
_DIGITS = ["75557", "26227", "71747", "71717", "55711", "74717", "74757", "71111", "75757", "75717"]
_GLYPHS = {".": "00002"} | {str(digit): rows for digit, rows in enumerate(_DIGITS)}
_SCALE = 2
_INK = 205


def _round_ranges(max_range: float) -> Array:
    """Two to six of them, short of the end."""
    decade = 10.0 ** np.floor(np.log10(max_range / 2.5))
    step = decade * max(each for each in (1, 2, 5) if each * decade <= max_range / 2.5 * 1.0001)
    return np.arange(step, 0.97 * max_range, step)


def _write(picture: Picture, text: str, row: int, column: int) -> None:
    rows = np.array([[int(digit) for digit in _GLYPHS[letter]] for letter in text]).T
    lit = (rows[..., None] & [4, 2, 1, 0]).astype(bool).reshape(5, -1).repeat(_SCALE, axis=0).repeat(_SCALE, axis=1)
    patch = picture[row : row + lit.shape[0], column : column + lit.shape[1]]
    patch //= 2
    patch[lit[: patch.shape[0], : patch.shape[1]]] = _INK


def _veiled(colors: Picture) -> Picture:
    return (0.8 * colors + 0.2 * _INK).astype(np.uint8)


def range_rings(
    picture: Picture, distance: Array, inside: NDArray[np.bool_], apex: tuple[int, int], radius: int, max_range: float
) -> None:
    for metres in _round_ranges(max_range):
        pixels = radius * metres / max_range
        ring = inside & (np.abs(distance - np.float32(pixels)) < 0.5)
        picture[ring] = _veiled(picture[ring])
        _write(picture, f"{metres:g}", apex[0] - int(pixels) + 4, apex[1] + 3)


def mark_ranges(picture: Picture, max_range: float) -> None:
    """For range that runs down the picture."""
    for metres in _round_ranges(max_range):
        row = int(len(picture) * metres / max_range)
        picture[row] = _veiled(picture[row])
        _write(picture, f"{metres:g}", row + 3, 4)
