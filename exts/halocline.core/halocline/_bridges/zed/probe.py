"""The stereo depth probe: semi-global block matching (SGBM), selection of test pixels, and fault diagnosis."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from halocline._frames import Array
from halocline._raycast.scene import FIXED_LABELS
from halocline._resources import import_optional
from halocline._sensors.camera import StereoReading
from halocline._spec.zed import BASELINE, SETBACK, StereoRig, ZedMode

_MIN_MATCH_DEPTH = 0.6
"""The disparity search reaches down to this depth [m]."""
_BLOCK_SIZE = 11
_SHIFTS = (-1 / 3, 0.0, 1 / 3)
"""The matcher is biased to whole pixels. Matching again with the right eye shifted by these averages that out [px]."""


def compute_stereo_depth(left: NDArray[np.uint8], right: NDArray[np.uint8], mode: ZedMode) -> Array:
    """The left eye's depth [m] from two RGB images; NaN where there is no match."""
    cv2 = import_optional("cv2", "stereo")
    product = mode.focal_length * BASELINE
    matcher = cv2.StereoSGBM_create(
        minDisparity=0,
        numDisparities=16 * math.ceil(product / _MIN_MATCH_DEPTH / 16),
        blockSize=_BLOCK_SIZE,
        P1=8 * _BLOCK_SIZE**2,
        P2=32 * _BLOCK_SIZE**2,
        disp12MaxDiff=1,
        uniquenessRatio=5,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    left, right = (cv2.cvtColor(eye, cv2.COLOR_RGB2GRAY) for eye in (left, right))
    total = np.zeros(left.shape)
    for shift in _SHIFTS:
        motion = np.array([[1.0, 0.0, shift], [0.0, 1.0, 0.0]])
        shifted = cv2.warpAffine(right, motion, right.shape[::-1], flags=cv2.INTER_LANCZOS4)
        sixteenths = matcher.compute(left, shifted)
        total += np.where(sixteenths >= 16, sixteenths / 16 + shift, np.nan)
    return product / (total / len(_SHIFTS))


NUM_PIXELS = 5
_PATCH, _BIN = 21, 3
"""The side of the square that is compared around each pixel, and of the cells in which its texture is judged [px]."""
_MIN_DEPTH = 0.7
"""[m]"""
_MIN_DISPARITY = 8.0
"""[px]"""
_MAX_PLANE_ERROR = 0.02
"""How far a patch may deviate from its own plane, as a fraction of its depth."""
_MIN_MATCHED = 0.8
"""The fraction of a patch's pixels that must have a match."""
_MIN_CORRELATION = 0.85
"""The normalised cross-correlation between the eyes' views of a patch. Noise, haze and occlusion all lower it."""
_TRANSPARENT_LABELS = [FIXED_LABELS.index(name) for name in ("water", "leak")]
"""Labels on which a matcher finds a reflection, or what lies behind."""


@dataclass(frozen=True)
class DepthSample:
    u: int
    v: int
    true: float
    """Depth from the left eye's nominal position on its mount, which is where a user takes it to be [m]."""
    measured: float
    """[m]"""


def usable_range(mode: ZedMode) -> tuple[float, float]:
    return _MIN_DEPTH, mode.focal_length * BASELINE / _MIN_DISPARITY


def choose_pixels(pair: StereoReading, rig: StereoRig, measured: Array) -> list[DepthSample]:
    """Choose five pixels, near to far, on flat patches whose texture both eyes see; or none, if there are fewer.

    Whether a patch's depth is right plays no part in the choice.
    """
    points = _unproject(pair, rig)
    truths = _patches(points[..., 0] + SETBACK)
    measures = _patches(np.where(np.isfinite(measured) & (measured > 0), measured, np.nan))
    centers, (nearest, farthest) = truths[:, _PATCH**2 // 2], usable_range(rig.mode)
    whole = (truths > 0).all(axis=1) & (np.isfinite(measures).mean(axis=1) >= _MIN_MATCHED)
    indices = np.flatnonzero(whole & (centers >= nearest) & (centers <= farthest))
    # Inverse depth is linear over a plane, so pixels opposite each other average to the centre's.
    inverse = centers[indices, None] / truths[indices]
    indices = indices[np.abs((inverse + inverse[:, ::-1]) / 2 - 1).max(axis=1) < _MAX_PLANE_ERROR]
    indices = indices[_correlations(pair, rig, points)[indices] >= _MIN_CORRELATION]
    if len(indices) < NUM_PIXELS:
        return []

    depths, ratios = centers[indices].astype(float), np.nanmedian(measures[indices] / truths[indices], axis=1)
    pixels = []
    for index in _sample_by_depth(depths, ratios):
        v, u = (_PATCH * each + _PATCH // 2 for each in divmod(int(indices[index]), rig.mode.width // _PATCH))
        pixels.append(DepthSample(u, v, float(depths[index]), float(depths[index] * ratios[index])))
    return pixels


def _sample_by_depth(depths: Array, ratios: Array) -> list[int]:
    """Indices at even steps of the depth's logarithm."""
    chosen: list[int] = []
    few = min(4, len(depths) // 20)
    for target in np.geomspace(np.sort(depths)[few], np.sort(depths)[-1 - few], NUM_PIXELS):
        distance = np.abs(np.log(depths / target))
        distance[chosen] = np.inf
        alike = np.flatnonzero(distance <= distance.min() + 0.1)
        # The median at this depth, so that no single false match decides.
        chosen.append(int(alike[np.argsort(ratios[alike])[len(alike) // 2]]))
    return sorted(chosen, key=depths.__getitem__)


def _unproject(pair: StereoReading, rig: StereoRig) -> Array:
    """The solid surface point in each left pixel, in the sensor's frame; NaN for none. Shape (height, width, 3)."""
    eye, depth = rig.left, pair.left.depth[0]
    solid = np.isfinite(depth) & ~np.isin(pair.left.labels[0], _TRANSPARENT_LABELS)
    columns, rows = np.meshgrid(np.arange(rig.mode.width), np.arange(rig.mode.height))
    rays = np.stack([np.ones(depth.shape), (eye.cx - columns) / eye.fx, (eye.cy - rows) / eye.fy], axis=-1)
    return np.where(solid, depth, np.nan)[..., None] * (rays @ eye.rotation.T) + eye.position


def _correlations(pair: StereoReading, rig: StereoRig, points: Array) -> Array:
    """For each patch, the correlation of its horizontal gradients with those at its true place in the right eye."""
    eye = rig.right
    ahead, leftward, up = np.moveaxis((points - eye.position) @ eye.rotation, -1, 0)
    ahead = np.where(ahead > 0, ahead, np.nan)
    coords = np.nan_to_num([eye.cy - eye.fy * up / ahead, eye.cx - eye.fx * leftward / ahead], nan=-1.0)
    left = _patch_gradients(_grey(pair.left.rgb[0]))
    right = _patch_gradients(map_coordinates(_grey(pair.right.rgb[0]), coords, order=1))
    return (left * right).sum(axis=1) / (np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1) + 1e-6)


def _grey(rgb: NDArray[np.uint8]) -> Array:
    return rgb @ np.array([0.299, 0.587, 0.114])


def _patch_gradients(image: Array) -> Array:
    side = _PATCH // _BIN
    cells = _patches(image).reshape(-1, side, _BIN, side, _BIN).mean(axis=(2, 4))
    steps = np.diff(cells, axis=2).reshape(len(cells), -1)
    return steps - steps.mean(axis=1, keepdims=True)


def _patches(image: Array) -> Array:
    """Split an image into patches, shape (patches, pixels), each row by row."""
    down, across = (size // _PATCH for size in image.shape)
    tiles = image[: down * _PATCH, : across * _PATCH].reshape(down, _PATCH, across, _PATCH)
    return tiles.swapaxes(1, 2).reshape(down * across, -1)


_RELATIVE_NOISE = 0.015
_DISPARITY_NOISE = 0.3
"""[px]. With the fraction above, the error allowed to a correct matcher."""
_MAX_RESIDUAL, _MAX_RESIDUAL_RATIO = 1.2, 4.0
"""A fault is ruled out if its residual exceeds this many tolerances in all, and this many times the best fit's."""
_MIN_DEPTH_RATIO = 3.0
"""The ratio of the farthest depth to the nearest that is needed to distinguish faults."""

_CAUSES = {
    "ratio": "the baseline or the focal length is wrong",
    "offset": "the rig's origin is not where its mount says",
    "disparity": "one eye is turned, or the principal points differ",
}


@dataclass(frozen=True)
class Diagnosis:
    verdict: str
    """agrees, ratio, offset, disparity, ambiguous, mixed or blind."""
    fits: dict[str, float]
    """The faults that explain every depth, each with its size: a ratio, an offset [m] or a disparity [px]."""
    message: str


def diagnose(pixels: Sequence[DepthSample], mode: ZedMode) -> Diagnosis:
    if not pixels:
        nearest, farthest = usable_range(mode)
        message = (
            f"Too little could be matched to judge. The probe needs lit, textured surfaces {nearest:g} to "
            f"{farthest:.1f} m away, in water that is clear enough to show them."
        )
        return Diagnosis("blind", {}, message)
    z, depth = np.array([(pixel.true, pixel.measured) for pixel in pixels]).T
    product = mode.focal_length * BASELINE
    tolerance = np.hypot(_RELATIVE_NOISE * depth, _DISPARITY_NOISE * depth**2 / product)
    span = f"{z.min():.2f} to {z.max():.2f} m"
    if (np.abs(depth - z) <= tolerance).all():
        return Diagnosis("agrees", {}, f"Depth agrees with the truth from {span}.")

    shift, shift_tolerance = product / depth - product / z, tolerance * product / depth**2
    # A turned eye shifts the sides of the image further than its centre, by the secant squared.
    widening = 1 + ((np.array([pixel.u for pixel in pixels]) - mode.width / 2) / mode.focal_length) ** 2
    fits = _fit_faults(
        ("ratio", depth / z, tolerance / z),
        ("offset", depth - z, tolerance),
        ("disparity", shift, shift_tolerance),
        ("disparity", shift / widening, shift_tolerance / widening),
    )
    if not fits:
        return Diagnosis("mixed", fits, "Depth is wrong, but by no constant ratio, offset or disparity.")
    if len(fits) > 1:
        options = " from ".join(_describe_fault(*fit) for fit in list(fits.items())[:2])
        if z.max() < _MIN_DEPTH_RATIO * z.min():
            why = f"depths of {span} are too alike to tell {options}. Put both near and far surfaces in view"
        else:
            why = f"by too little to tell {options}"
        return Diagnosis("ambiguous", fits, f"Depth is wrong, but {why}.")
    ((name, size),) = fits.items()
    return Diagnosis(name, fits, f"Depth is wrong by {_describe_fault(name, size)}: {_CAUSES[name]}.")


def _fit_faults(*models: tuple[str, Array, Array]) -> dict[str, float]:
    """Fit each model: a fault, each pixel's estimate of its size, and their tolerances. The best comes first."""
    found = []
    for fault, sizes, slack in models:
        if (sizes - slack).max() <= (sizes + slack).min():
            size = float(np.average(sizes, weights=slack**-2.0))
            found.append((float(np.linalg.norm((sizes - size) / slack)), fault, size))
    fits: dict[str, float] = {}
    for residual, fault, size in sorted(found):
        if residual <= max(_MAX_RESIDUAL, _MAX_RESIDUAL_RATIO * min(found)[0]):
            fits.setdefault(fault, size)
    return fits


def _describe_fault(fault: str, size: float) -> str:
    amount = {"ratio": f"{size:.3f}", "offset": f"{size:+.3f} m", "disparity": f"{size:+.2f} px"}[fault]
    return f"a constant {fault} of {amount}"
