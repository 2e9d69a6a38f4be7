"""Compare a stereo depth map with the truth at five pixels."""

from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._geometry.scene import FIXED_LABELS
from halocline._sensors.readings import CameraReading
from halocline._spec.zed import BASELINE, SETBACK, Mode, Rig

PIXELS = 5
_PATCH = 21
"""The side of the square that is compared around each pixel [px]."""
_NEAREST = 0.7
"""[m]"""
_LEAST_DISPARITY = 8.0
"""[px]"""
_MOST_BULGE = 0.02
"""How far a patch may stand off its own plane, as a share of its depth."""
_LEAST_MATCHED = 0.8
"""Of a patch's pixels."""
_SEEN_THROUGH = [FIXED_LABELS.index(name) for name in ("water", "leak")]


@dataclass(frozen=True)
class Pixel:
    u: int
    v: int
    true: float
    """[m]"""
    measured: float
    """[m]"""


def true_depth(left: CameraReading, rig: Rig) -> Array:
    """How far each pixel's solid is ahead of where the left eye belongs, which is where users take it to be [m].

    NaN for the water's surface and for dye, where a matcher finds what is mirrored or lies behind.
    """
    solid = np.isfinite(left.depth[0]) & ~np.isin(left.labels[0], _SEEN_THROUGH)
    eye, rows, columns = rig.left, np.arange(rig.mode.height)[:, None], np.arange(rig.mode.width)
    forward = eye.rotation[0]
    slope = forward[0] + forward[1] * (eye.cx - columns) / eye.fx + forward[2] * (eye.cy - rows) / eye.fy
    return np.where(solid, left.depth[0], np.nan) * slope + eye.position[0] + SETBACK


def usable_range(mode: Mode) -> tuple[float, float]:
    return _NEAREST, mode.focal_length * BASELINE / _LEAST_DISPARITY


def choose_pixels(true: Array, measured: Array, mode: Mode) -> list[Pixel]:
    """Five from near to far, on flat patches whose measured depth is steady; or none, if there are not five.

    Whether a patch is right plays no part in the choice.
    """
    truths, measures = _patches(true), _patches(np.where(np.isfinite(measured) & (measured > 0), measured, np.nan))
    centers, (nearest, farthest) = truths[:, _PATCH**2 // 2], usable_range(mode)
    whole = (truths > 0).all(axis=1) & (np.isfinite(measures).mean(axis=1) >= _LEAST_MATCHED)
    places = np.flatnonzero(whole & (centers >= nearest) & (centers <= farthest))
    # Inverse depth is linear over a plane, so pixels opposite each other average to the centre's.
    inverse = centers[places, None] / truths[places]
    places = places[np.abs((inverse + inverse[:, ::-1]) / 2 - 1).max(axis=1) < _MOST_BULGE]
    if len(places) < PIXELS:
        return []

    depths, product = centers[places], mode.focal_length * BASELINE
    errors = product / measures[places] - product / truths[places]
    error, unsteadiness = np.nanmedian(errors, axis=1), np.nanstd(errors, axis=1)
    chosen: list[int] = []
    for target in np.geomspace(np.quantile(depths, 0.02), np.quantile(depths, 0.98), PIXELS):
        distance = np.abs(np.log(depths / target))
        distance[chosen] = np.inf
        alike = np.flatnonzero(distance <= distance.min() + 0.05)
        # Of the steadier half at this depth, the typical one, so that no single false match decides.
        steady = alike[unsteadiness[alike] <= np.median(unsteadiness[alike])]
        chosen.append(int(steady[np.argsort(error[steady])[len(steady) // 2]]))

    pixels = []
    for index in sorted(chosen, key=depths.__getitem__):
        v, u = (_PATCH * each + _PATCH // 2 for each in divmod(int(places[index]), true.shape[1] // _PATCH))
        depth = float(depths[index])
        pixels.append(Pixel(u, v, depth, depth * float(np.nanmedian(measures[places[index]] / truths[places[index]]))))
    return pixels


def _patches(image: Array) -> Array:
    """Shape (patches, pixels), each row by row."""
    down, across = (size // _PATCH for size in image.shape)
    tiles = image[: down * _PATCH, : across * _PATCH].reshape(down, _PATCH, across, _PATCH)
    return tiles.swapaxes(1, 2).reshape(down * across, -1)
