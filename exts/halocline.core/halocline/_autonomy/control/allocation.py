"""Thrust allocation: from a body wrench to actuator commands, by pseudo-inverse with prioritised saturation."""

from functools import cached_property

import numpy as np

from halocline._autonomy.types import Airframe
from halocline._frames import Array

SURGE, SWAY, HEAVE, ROLL, PITCH, YAW = range(6)


def controls(wrenches: Array, axis: int, among: list[int]) -> bool:
    """Whether the actuators can act on `axis` independently of the other axes in `among`."""
    others = [each for each in among if each != axis]
    if not wrenches.size:
        return False
    return bool(np.linalg.matrix_rank(wrenches[among], 1e-4) > np.linalg.matrix_rank(wrenches[others], 1e-4))


def with_what_fits(first: Array, second: Array, low: Array, high: Array) -> Array:
    """Return `first` plus the largest fraction of `second` that fits within the limits."""
    room = (np.where(second > 0, high - first, first - low)) / (np.abs(second) + 1e-9)
    return first + second * min(max(room[np.abs(second) > 1e-9].min(initial=1.0), 0.0), 1.0)


class Curves:
    """Inverse thrust curves: the command that gives each thruster a thrust."""

    def __init__(self, airframe: Airframe) -> None:
        self._airframe = airframe
        self._curves = []
        for thrusts in airframe.thrusts:
            # Leaving out the dead band makes the curve one to one.
            kept = (thrusts != 0) | (airframe.commands == 0)
            self._curves.append((np.maximum.accumulate(thrusts[kept]), airframe.commands[kept]))

    def commands(self, thrusts: Array) -> Array:
        commands = np.zeros(self._airframe.actuators)
        commands[self._airframe.channels] = [
            np.interp(f, *curve) for f, curve in zip(thrusts, self._curves, strict=True)
        ]
        return commands


class Allocator:
    """Pseudo-inverse thrust allocation. On saturation, force is scaled down so that attitude is held."""

    def __init__(self, airframe: Airframe) -> None:
        wrenches = airframe.wrenches.copy()
        self.controls_pitch = controls(wrenches, PITCH, list(range(6)))
        wrenches[PITCH] *= self.controls_pitch
        self._shares = np.linalg.pinv(wrenches, 1e-4)
        self._limits = np.abs(airframe.thrusts[:, [0, -1]]).min(axis=1)
        self._curves = Curves(airframe)

    @cached_property
    def most(self) -> Array:
        """The maximum force or torque on each axis alone; 0 on an unactuated axis."""
        load = np.abs(self._shares / self._limits[:, None]).max(axis=0)
        return np.where(load > 1e-9, 1.0 / np.maximum(load, 1e-9), 0.0)

    def commands(self, force_b: Array, torque_b: Array) -> Array:
        turning, pushing = self._shares[:, 3:] @ torque_b, self._shares[:, :3] @ force_b
        room = (self._limits - np.sign(pushing) * turning) / (np.abs(pushing) + 1e-9)
        return self._curves.commands(turning + pushing * min(max(room.min(), 0.0), 1.0))
