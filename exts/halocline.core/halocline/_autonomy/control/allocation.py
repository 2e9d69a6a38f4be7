"""From forces and torques to actuators' commands."""

from functools import cached_property

import numpy as np

from halocline._autonomy.types import Airframe
from halocline._frames import Array

SURGE, SWAY, HEAVE, ROLL, PITCH, YAW = range(6)


def controls(wrenches: Array, axis: int, among: list[int]) -> bool:
    """Whether these actuators can act on an axis while leaving the others among those alone."""
    others = [each for each in among if each != axis]
    if not wrenches.size:
        return False
    return bool(np.linalg.matrix_rank(wrenches[among], 1e-4) > np.linalg.matrix_rank(wrenches[others], 1e-4))


def with_what_fits(first: Array, second: Array, low: Array, high: Array) -> Array:
    """The first thrusts, and as much of the second as the limits leave room for."""
    room = (np.where(second > 0, high - first, first - low)) / (np.abs(second) + 1e-9)
    return first + second * min(max(room[np.abs(second) > 1e-9].min(initial=1.0), 0.0), 1.0)


class Curves:
    """The command that gives each thruster a thrust."""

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
    """Shares a wrench among thrusters. When they saturate, force gives way so that attitude is held."""

    def __init__(self, airframe: Airframe) -> None:
        wrenches = airframe.wrenches.copy()
        self.controls_pitch = controls(wrenches, PITCH, list(range(6)))
        wrenches[PITCH] *= self.controls_pitch
        self._shares = np.linalg.pinv(wrenches, 1e-4)
        self._limits = np.abs(airframe.thrusts[:, [0, -1]]).min(axis=1)
        self._curves = Curves(airframe)

    @cached_property
    def most(self) -> Array:
        """The force or torque that it can give on each axis alone; 0 where it has no thruster for that."""
        load = np.abs(self._shares / self._limits[:, None]).max(axis=0)
        return np.where(load > 1e-9, 1.0 / np.maximum(load, 1e-9), 0.0)

    def commands(self, force_b: Array, torque_b: Array) -> Array:
        turning, pushing = self._shares[:, 3:] @ torque_b, self._shares[:, :3] @ force_b
        room = (self._limits - np.sign(pushing) * turning) / (np.abs(pushing) + 1e-9)
        return self._curves.commands(turning + pushing * min(max(room.min(), 0.0), 1.0))
