"""Stereo calibration check: measures a rig against the calibration that the SDK assumes."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._spec.zed import BASELINE, StereoRig

_SCALE_TOLERANCE = 0.001
"""The relative tolerance of the baseline and the focal length, and so of every depth."""
_DISPARITY_TOLERANCE = 0.05
"""[px]; 0.4 % of a depth of 5 m in HD720 with the wide lens."""
_ROW_TOLERANCE = 0.25
"""[px]"""
_CENTER_TOLERANCE = 1.0
"""[px]. It admits a USD camera with no aperture offset, whose axis is half a pixel from the SDK's."""
_UNMATCHED = "so rows would not match between the eyes"


@dataclass(frozen=True)
class RigMeasurement:
    name: str
    value: float
    expected: float
    tolerance: float
    unit: str
    effect: str
    """The consequence of its being wrong."""

    @property
    def ok(self) -> bool:
        return abs(self.value - self.expected) <= self.tolerance

    def show(self, value: float) -> str:
        return f"{round(value, 3) + 0.0:.10g} {self.unit}"

    def __str__(self) -> str:
        return f"{self.name} is {self.show(self.value)} where the SDK assumes {self.show(self.expected)}, {self.effect}"


def measure_rig(rig: StereoRig) -> list[RigMeasurement]:
    """Measure the rig. The likeliest causes come before their consequences."""
    return [*_measure_extrinsics(rig), *_measure_intrinsics(rig), *_measure_mount(rig)]


def find_rig_fault(rig: StereoRig) -> str | None:
    """Why the rig must not be streamed, or None if it may be."""
    if not (wrong := [each for each in measure_rig(rig) if not each.ok]):
        return None
    others = ", ".join(f"{each.name} ({each.show(each.value)})" for each in wrong[1:])
    return f"{wrong[0]}." + (f" Also wrong: {others}." if others else "")


def _scale_error(assumed: float, actual: float) -> str:
    return f"so every depth would read {assumed / actual:.3f} times the truth" if actual else "so there is no depth"


def _rotation_angle_deg(rotation: Array) -> float:
    return math.degrees(2 * math.asin(min(float(np.linalg.norm(rotation - np.eye(3))) / math.sqrt(8), 1.0)))


def _measure_extrinsics(rig: StereoRig) -> list[RigMeasurement]:
    # In the left eye's frame, so that a rig which is turned as a whole is still rectified.
    ahead, leftward, above = (1e3 * np.subtract(rig.right.position, rig.left.position) @ rig.left.rotation).tolist()
    baseline, separation = 1e3 * BASELINE, math.hypot(ahead, leftward, above)
    slack = _SCALE_TOLERANCE * baseline
    if leftward > 0:
        apart = RigMeasurement("eye separation", -separation, baseline, slack, "mm", "so the eyes are swapped")
    else:
        apart = RigMeasurement("eye separation", separation, baseline, slack, "mm", _scale_error(baseline, separation))
    angle = _rotation_angle_deg(rig.left.rotation.T @ rig.right.rotation)
    max_angle = math.degrees(_DISPARITY_TOLERANCE / rig.mode.focal_length)
    return [
        RigMeasurement("angle between the eyes", angle, 0.0, max_angle, "deg", "so the pair is not rectified"),
        apart,
        RigMeasurement("right eye's height over the left", above, 0.0, slack, "mm", _UNMATCHED),
        RigMeasurement("right eye's lead over the left", ahead, 0.0, slack, "mm", _UNMATCHED),
    ]


def _measure_intrinsics(rig: StereoRig) -> list[RigMeasurement]:
    ideal, rows = StereoRig.calibrated(rig.mode).left, []
    slack, skewed = _SCALE_TOLERANCE * ideal.fx, "so every point would be seen in the wrong direction"
    for side, eye in rig.eyes.items():
        rows += [
            RigMeasurement(f"{side} fx", eye.fx, ideal.fx, slack, "px", _scale_error(ideal.fx, eye.fx)),
            RigMeasurement(f"{side} fy", eye.fy, ideal.fy, slack, "px", "so heights would be stretched"),
            RigMeasurement(f"{side} cx", eye.cx, ideal.cx, _CENTER_TOLERANCE, "px", skewed),
            RigMeasurement(f"{side} cy", eye.cy, ideal.cy, _CENTER_TOLERANCE, "px", skewed),
        ]
    left, right, shifted = rig.left, rig.right, "so depths would be wrong, and more so with range"
    # A difference in focal length shifts the disparity most at the image's edge.
    focal_slack = _ROW_TOLERANCE * ideal.fx / ideal.cx
    return [
        *rows,
        RigMeasurement("left fx less right fx", left.fx - right.fx, 0.0, focal_slack, "px", shifted),
        RigMeasurement("left cx less right cx", left.cx - right.cx, 0.0, _DISPARITY_TOLERANCE, "px", shifted),
        RigMeasurement("left cy less right cy", left.cy - right.cy, 0.0, _ROW_TOLERANCE, "px", _UNMATCHED),
    ]


def _measure_mount(rig: StereoRig) -> list[RigMeasurement]:
    ideal = StereoRig.calibrated(rig.mode)
    middle, ideal_middle = (np.add(each.left.position, each.right.position) / 2 for each in (rig, ideal))
    shift, moved = 1e3 * math.dist(middle, ideal_middle), "so every point would be misplaced on the vehicle"
    return [
        RigMeasurement("rig's shift on its mount", shift, 0.0, 2.0, "mm", moved),
        RigMeasurement("rig's turn on its mount", _rotation_angle_deg(rig.left.rotation), 0.0, 0.1, "deg", moved),
    ]
