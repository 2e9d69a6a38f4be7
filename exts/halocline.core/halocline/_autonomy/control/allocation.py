"""Thrust allocation: from a body wrench to actuator commands, by pseudo-inverse with prioritised saturation."""

from functools import cached_property

import numpy as np

from halocline._autonomy.types import VehicleParams
from halocline._frames import Array

SURGE, SWAY, HEAVE, ROLL, PITCH, YAW = range(6)


def is_controllable(allocation: Array, axis: int, among: list[int]) -> bool:
    """Whether the actuators can act on `axis` independently of the other axes in `among`."""
    others = [each for each in among if each != axis]
    if not allocation.size:
        return False
    return bool(np.linalg.matrix_rank(allocation[among], 1e-4) > np.linalg.matrix_rank(allocation[others], 1e-4))


def add_saturated(first: Array, second: Array, low: Array, high: Array) -> Array:
    """Return `first` plus the largest fraction of `second` that fits within the limits."""
    headroom = (np.where(second > 0, high - first, first - low)) / (np.abs(second) + 1e-9)
    return first + second * min(max(headroom[np.abs(second) > 1e-9].min(initial=1.0), 0.0), 1.0)


class InverseThrustCurves:
    """Inverse thrust curves: the command that gives each thruster a thrust."""

    def __init__(self, params: VehicleParams) -> None:
        self._params = params
        self._curves = []
        for thrusts in params.thrusts:
            # Leaving out the dead band makes the curve one to one.
            keep = (thrusts != 0) | (params.commands == 0)
            self._curves.append((np.maximum.accumulate(thrusts[keep]), params.commands[keep]))

    def commands(self, thrusts: Array) -> Array:
        commands = np.zeros(self._params.num_actuators)
        commands[self._params.channels] = [np.interp(f, *curve) for f, curve in zip(thrusts, self._curves, strict=True)]
        return commands


class ThrustAllocator:
    """Pseudo-inverse thrust allocation. On saturation, force is scaled down so that attitude is held."""

    def __init__(self, params: VehicleParams) -> None:
        allocation = params.allocation.copy()
        self.controls_pitch = is_controllable(allocation, PITCH, list(range(6)))
        allocation[PITCH] *= self.controls_pitch
        self._pseudo_inverse = np.linalg.pinv(allocation, 1e-4)
        self._limits = np.abs(params.thrusts[:, [0, -1]]).min(axis=1)
        self._curves = InverseThrustCurves(params)

    @cached_property
    def max_wrench(self) -> Array:
        """The maximum force or torque on each axis alone; 0 on an unactuated axis."""
        load = np.abs(self._pseudo_inverse / self._limits[:, None]).max(axis=0)
        return np.where(load > 1e-9, 1.0 / np.maximum(load, 1e-9), 0.0)

    def allocate(self, force_b: Array, torque_b: Array) -> Array:
        turning, pushing = self._pseudo_inverse[:, 3:] @ torque_b, self._pseudo_inverse[:, :3] @ force_b
        headroom = (self._limits - np.sign(pushing) * turning) / (np.abs(pushing) + 1e-9)
        return self._curves.commands(turning + pushing * min(max(headroom.min(), 0.0), 1.0))
