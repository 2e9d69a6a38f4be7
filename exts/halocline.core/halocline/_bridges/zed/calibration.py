"""Stereo calibration check: measures a rig against the calibration that the SDK assumes."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._spec.zed import BASELINE, Rig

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
class Measurement:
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


def measure_rig(rig: Rig) -> list[Measurement]:
    """Measure the rig. The likeliest causes come before their consequences."""
    return [*_placement(rig), *_optics(rig), *_mounting(rig)]


def refusal(rig: Rig) -> str | None:
    """Why the rig must not be streamed, or None if it may be."""
    if not (wrong := [each for each in measure_rig(rig) if not each.ok]):
        return None
    others = ", ".join(f"{each.name} ({each.show(each.value)})" for each in wrong[1:])
    return f"{wrong[0]}." + (f" Also wrong: {others}." if others else "")


def _scaling(assumed: float, actual: float) -> str:
    return f"so every depth would read {assumed / actual:.3f} times the truth" if actual else "so there is no depth"


def _degrees_turned(rotation: Array) -> float:
    return math.degrees(2 * math.asin(min(float(np.linalg.norm(rotation - np.eye(3))) / math.sqrt(8), 1.0)))


def _placement(rig: Rig) -> list[Measurement]:
    # In the left eye's frame, so that a rig which is turned as a whole is still rectified.
    ahead, leftward, above = (1e3 * np.subtract(rig.right.position, rig.left.position) @ rig.left.rotation).tolist()
    baseline, separation = 1e3 * BASELINE, math.hypot(ahead, leftward, above)
    slack = _SCALE_TOLERANCE * baseline
    if leftward > 0:
        apart = Measurement("eye separation", -separation, baseline, slack, "mm", "so the eyes are swapped")
    else:
        apart = Measurement("eye separation", separation, baseline, slack, "mm", _scaling(baseline, separation))
    turn = _degrees_turned(rig.left.rotation.T @ rig.right.rotation)
    most_turn = math.degrees(_DISPARITY_TOLERANCE / rig.mode.focal_length)
    return [
        Measurement("angle between the eyes", turn, 0.0, most_turn, "deg", "so the pair is not rectified"),
        apart,
        Measurement("right eye's height over the left", above, 0.0, slack, "mm", _UNMATCHED),
        Measurement("right eye's lead over the left", ahead, 0.0, slack, "mm", _UNMATCHED),
    ]


def _optics(rig: Rig) -> list[Measurement]:
    ideal, rows = Rig.calibrated(rig.mode).left, []
    slack, skewed = _SCALE_TOLERANCE * ideal.fx, "so every point would be seen in the wrong direction"
    for side, eye in rig.eyes.items():
        rows += [
            Measurement(f"{side} fx", eye.fx, ideal.fx, slack, "px", _scaling(ideal.fx, eye.fx)),
            Measurement(f"{side} fy", eye.fy, ideal.fy, slack, "px", "so heights would be stretched"),
            Measurement(f"{side} cx", eye.cx, ideal.cx, _CENTER_TOLERANCE, "px", skewed),
            Measurement(f"{side} cy", eye.cy, ideal.cy, _CENTER_TOLERANCE, "px", skewed),
        ]
    left, right, shifted = rig.left, rig.right, "so depths would be wrong, and more so with range"
    # A difference in focal length shifts the disparity most at the image's edge.
    focal_slack = _ROW_TOLERANCE * ideal.fx / ideal.cx
    return [
        *rows,
        Measurement("left fx less right fx", left.fx - right.fx, 0.0, focal_slack, "px", shifted),
        Measurement("left cx less right cx", left.cx - right.cx, 0.0, _DISPARITY_TOLERANCE, "px", shifted),
        Measurement("left cy less right cy", left.cy - right.cy, 0.0, _ROW_TOLERANCE, "px", _UNMATCHED),
    ]


def _mounting(rig: Rig) -> list[Measurement]:
    ideal = Rig.calibrated(rig.mode)
    middle, ideal_middle = (np.add(each.left.position, each.right.position) / 2 for each in (rig, ideal))
    shift, moved = 1e3 * math.dist(middle, ideal_middle), "so every point would be misplaced on the vehicle"
    return [
        Measurement("rig's shift on its mount", shift, 0.0, 2.0, "mm", moved),
        Measurement("rig's turn on its mount", _degrees_turned(rig.left.rotation), 0.0, 0.1, "deg", moved),
    ]
