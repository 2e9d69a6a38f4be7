"""Selection of five pixels at which a stereo depth map can fairly be compared with the ground truth."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from halocline._frames import Array
from halocline._raycast.scene import FIXED_LABELS
from halocline._sensors.zed import StereoReading
from halocline._spec.zed import BASELINE, SETBACK, Mode, Rig

PIXELS = 5
_PATCH, _BIN = 21, 3
"""The side of the square that is compared around each pixel, and of the cells in which its texture is judged [px]."""
_NEAREST = 0.7
"""[m]"""
_LEAST_DISPARITY = 8.0
"""[px]"""
_MOST_BULGE = 0.02
"""How far a patch may deviate from its own plane, as a fraction of its depth."""
_LEAST_MATCHED = 0.8
"""The fraction of a patch's pixels that must have a match."""
_LEAST_CORRELATION = 0.85
"""The normalised cross-correlation between the eyes' views of a patch. Noise, haze and occlusion all lower it."""
_SEEN_THROUGH = [FIXED_LABELS.index(name) for name in ("water", "leak")]
"""Labels on which a matcher finds a reflection, or what lies behind."""


@dataclass(frozen=True)
class Pixel:
    u: int
    v: int
    true: float
    """Depth from the left eye's nominal position on its mount, which is where a user takes it to be [m]."""
    measured: float
    """[m]"""


def usable_range(mode: Mode) -> tuple[float, float]:
    return _NEAREST, mode.focal_length * BASELINE / _LEAST_DISPARITY


def choose_pixels(pair: StereoReading, rig: Rig, measured: Array) -> list[Pixel]:
    """From near to far, on flat patches whose texture both eyes see; or none, if there are not five.

    Whether a patch's depth is right plays no part in the choice.
    """
    points = _points_seen(pair, rig)
    truths = _patches(points[..., 0] + SETBACK)
    measures = _patches(np.where(np.isfinite(measured) & (measured > 0), measured, np.nan))
    centers, (nearest, farthest) = truths[:, _PATCH**2 // 2], usable_range(rig.mode)
    whole = (truths > 0).all(axis=1) & (np.isfinite(measures).mean(axis=1) >= _LEAST_MATCHED)
    places = np.flatnonzero(whole & (centers >= nearest) & (centers <= farthest))
    # Inverse depth is linear over a plane, so pixels opposite each other average to the centre's.
    inverse = centers[places, None] / truths[places]
    places = places[np.abs((inverse + inverse[:, ::-1]) / 2 - 1).max(axis=1) < _MOST_BULGE]
    places = places[_correlations(pair, rig, points)[places] >= _LEAST_CORRELATION]
    if len(places) < PIXELS:
        return []

    depths, ratios = centers[places].astype(float), np.nanmedian(measures[places] / truths[places], axis=1)
    pixels = []
    for index in _spread(depths, ratios):
        v, u = (_PATCH * each + _PATCH // 2 for each in divmod(int(places[index]), rig.mode.width // _PATCH))
        pixels.append(Pixel(u, v, float(depths[index]), float(depths[index] * ratios[index])))
    return pixels


def _spread(depths: Array, ratios: Array) -> list[int]:
    """Indices at even steps of the depth's logarithm."""
    chosen: list[int] = []
    few = min(4, len(depths) // 20)
    for target in np.geomspace(np.sort(depths)[few], np.sort(depths)[-1 - few], PIXELS):
        distance = np.abs(np.log(depths / target))
        distance[chosen] = np.inf
        alike = np.flatnonzero(distance <= distance.min() + 0.1)
        # The median at this depth, so that no single false match decides.
        chosen.append(int(alike[np.argsort(ratios[alike])[len(alike) // 2]]))
    return sorted(chosen, key=depths.__getitem__)


def _points_seen(pair: StereoReading, rig: Rig) -> Array:
    """The solid surface point in each left pixel, in the sensor's frame; NaN for none. Shape (height, width, 3)."""
    eye, depth = rig.left, pair.left.depth[0]
    solid = np.isfinite(depth) & ~np.isin(pair.left.labels[0], _SEEN_THROUGH)
    columns, rows = np.meshgrid(np.arange(rig.mode.width), np.arange(rig.mode.height))
    rays = np.stack([np.ones(depth.shape), (eye.cx - columns) / eye.fx, (eye.cy - rows) / eye.fy], axis=-1)
    return np.where(solid, depth, np.nan)[..., None] * (rays @ eye.rotation.T) + eye.position


def _correlations(pair: StereoReading, rig: Rig, points: Array) -> Array:
    """For each patch, the correlation of its horizontal gradients with those at its true place in the right eye."""
    eye = rig.right
    ahead, leftward, up = np.moveaxis((points - eye.position) @ eye.rotation, -1, 0)
    ahead = np.where(ahead > 0, ahead, np.nan)
    places = np.nan_to_num([eye.cy - eye.fy * up / ahead, eye.cx - eye.fx * leftward / ahead], nan=-1.0)
    left = _detail(_grey(pair.left.rgb[0]))
    right = _detail(map_coordinates(_grey(pair.right.rgb[0]), places, order=1))
    return (left * right).sum(axis=1) / (np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1) + 1e-6)


def _grey(rgb: NDArray[np.uint8]) -> Array:
    return rgb @ np.array([0.299, 0.587, 0.114])


def _detail(image: Array) -> Array:
    side = _PATCH // _BIN
    cells = _patches(image).reshape(-1, side, _BIN, side, _BIN).mean(axis=(2, 4))
    steps = np.diff(cells, axis=2).reshape(len(cells), -1)
    return steps - steps.mean(axis=1, keepdims=True)


def _patches(image: Array) -> Array:
    """Split an image into patches, shape (patches, pixels), each row by row."""
    down, across = (size // _PATCH for size in image.shape)
    tiles = image[: down * _PATCH, : across * _PATCH].reshape(down, _PATCH, across, _PATCH)
    return tiles.swapaxes(1, 2).reshape(down * across, -1)
