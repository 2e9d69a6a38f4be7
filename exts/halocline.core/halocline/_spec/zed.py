"""ZED 2i stereo camera calibration, as the ZED SDK assumes it, and the stereo rig that a stage stores.

The figures are Stereolabs': the calibration of a simulated ZED 2i in zed-isaac-sim, and the frames in
zed-ros2-wrapper's zed_macro.urdf.xacro.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from halocline._frames import Array
from halocline._spec.schema import ConfigPath, Vec3, parse_record

ZED_TYPE = "zed2i"
BASELINE = 0.12
"""[m]"""
SETBACK = 0.01
"""How far the cameras are behind the centre of the ZED's body [m]."""

# Width, height, and how many of the imager's pixels are binned along each side of one of the image's.
_SIZES = {"HD2K": (2208, 1242, 1), "HD1080": (1920, 1080, 1), "HD720": (1280, 720, 2), "VGA": (672, 376, 4)}
_UNBINNED_FOCAL_LENGTHS = {"wide": 1059.6, "narrow": 1952.5}
_UNBINNED_PITCH_MM = 0.002


@dataclass(frozen=True)
class ZedMode:
    resolution: Literal["HD2K", "HD1080", "HD720", "VGA"] = "HD720"
    lens: Literal["wide", "narrow"] = "wide"
    """The 2.1 mm lens or the 4 mm one."""

    @staticmethod
    def from_settings(settings: Mapping[str, Any], place: ConfigPath) -> "ZedMode":
        return parse_record(ZedMode, {key: settings[key] for key in ("resolution", "lens") if key in settings}, place)

    @property
    def width(self) -> int:
        return _SIZES[self.resolution][0]

    @property
    def height(self) -> int:
        return _SIZES[self.resolution][1]

    @property
    def focal_length(self) -> float:
        """The focal length [px]."""
        return _UNBINNED_FOCAL_LENGTHS[self.lens] / _SIZES[self.resolution][2]

    @property
    def pitch_mm(self) -> float:
        """The pixel pitch."""
        return _UNBINNED_PITCH_MM * _SIZES[self.resolution][2]


@dataclass(frozen=True)
class RigCamera:
    """A pinhole camera that looks along its own +x. Intrinsics are in pixels, whose centres are at whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float
    position: Vec3
    """Sensor frame [m]."""
    axes: tuple[Vec3, Vec3, Vec3] = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
    """Its forward, left and up, in the sensor frame."""

    @property
    def rotation(self) -> Array:
        """The rotation from the camera's frame to the sensor's."""
        return np.array(self.axes).T


@dataclass(frozen=True)
class StereoRig:
    mode: ZedMode
    left: RigCamera
    right: RigCamera

    @property
    def eyes(self) -> dict[str, RigCamera]:
        return {"left": self.left, "right": self.right}

    @staticmethod
    def calibrated(mode: ZedMode) -> "StereoRig":
        """The rig that the SDK assumes."""
        optics = (mode.focal_length, mode.focal_length, mode.width / 2, mode.height / 2)
        return StereoRig(mode, *(RigCamera(*optics, (-SETBACK, side * BASELINE / 2, 0.0)) for side in (1, -1)))
