"""Stereo depth by OpenCV's semi-global block matching (SGBM), which trusts the calibration as the SDK does."""

import math

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array
from halocline._resources import optional
from halocline._spec.zed import BASELINE, Mode

_NEAREST = 0.6
"""The disparity search reaches down to this depth [m]."""
_BLOCK = 11
_SHIFTS = (-1 / 3, 0.0, 1 / 3)
"""The matcher is biased to whole pixels. Matching again with the right eye shifted by these averages that out [px]."""


def match(left: NDArray[np.uint8], right: NDArray[np.uint8], mode: Mode) -> Array:
    """From RGB images to the left eye's depth [m]; NaN where there is no match."""
    cv2 = optional("cv2", "stereo")
    product = mode.focal_length * BASELINE
    matcher = cv2.StereoSGBM_create(
        minDisparity=0,
        numDisparities=16 * math.ceil(product / _NEAREST / 16),
        blockSize=_BLOCK,
        P1=8 * _BLOCK**2,
        P2=32 * _BLOCK**2,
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
