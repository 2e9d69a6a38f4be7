"""The depth that an RGB-D camera measures, as against the depth that is true."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array
from halocline._sensors.readings import CameraReading, Floats, Image

DEPTH_UNIT = 0.001
"""Depth comes in whole numbers of this [m]."""
DEPTH_ERROR = 0.004
"""The standard deviation at 1 m. As in any triangulation, it grows with the square of the depth [m]."""


@dataclass(frozen=True)
class RgbdImage(Image):
    """What a real RGB-D camera would give."""

    measured_depth: Floats
    """Along the camera's axis [m], shape (envs, height, width). NaN where it has none."""


@dataclass(frozen=True)
class RgbdReading(CameraReading, RgbdImage):
    """The same, with its ground truth."""


def from_counts(counts: NDArray[np.number]) -> Floats:
    """A count of 0 stands for no depth."""
    return np.where(counts > 0, counts * DEPTH_UNIT, np.nan).astype(np.float32)


def with_measured_depth(frame: CameraReading, limits: tuple[float, float], noise: Array) -> RgbdReading:
    """`noise` has a normal number for each pixel."""
    depth = np.where((frame.depth >= limits[0]) & (frame.depth <= limits[1]), frame.depth, 0.0)
    counts = np.rint((depth + DEPTH_ERROR * depth**2 * noise) / DEPTH_UNIT).clip(0, 2**16 - 1)
    return RgbdReading(**vars(frame), measured_depth=from_counts(counts))
