"""From a wanted velocity and heading to thruster commands, keeping the vehicle level."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from halocline._autonomy.briefing import Airframe
from halocline._autonomy.estimator import Estimator
from halocline._frames import Array, cross, wrap_angle

_PITCH = 4
_SPEED_GAIN = 2.5
"""[1/s]"""
_MOST_ACCELERATION = 0.6
_FASTEST_TURN = 0.7


@dataclass(frozen=True)
class Setpoint:
    velocity: Array
    """World frame [m/s]."""
    yaw: float


def attitude_bandwidth(airframe: Airframe) -> float:
    """As fast as the thrusters' lag allows [rad/s]."""
    return min(6.0, 0.35 / max(airframe.lag, 1e-3))


class Allocator:
    """Shares a wrench among thrusters. When they saturate, force gives way so that attitude is held."""

    def __init__(self, airframe: Airframe) -> None:
        self._airframe = airframe
        wrenches = airframe.wrenches.copy()
        self.controls_pitch = bool(
            np.linalg.matrix_rank(wrenches, 1e-4) > np.linalg.matrix_rank(np.delete(wrenches, _PITCH, 0), 1e-4)
        )
        wrenches[_PITCH] *= self.controls_pitch
        self._shares = np.linalg.pinv(wrenches, 1e-4)
        self._limits = np.abs(airframe.thrusts[:, [0, -1]]).min(axis=1)
        self._curves = []
        for thrusts in airframe.thrusts:
            # Leaving out the dead band makes the curve one to one.
            kept = (thrusts != 0) | (airframe.commands == 0)
            self._curves.append((np.maximum.accumulate(thrusts[kept]), airframe.commands[kept]))

    @cached_property
    def most(self) -> Array:
        """The force or torque that it can give on each axis alone; 0 where it has no thruster for that."""
        load = np.abs(self._shares / self._limits[:, None]).max(axis=0)
        return np.where(load > 1e-9, 1.0 / np.maximum(load, 1e-9), 0.0)

    def commands(self, force_b: Array, torque_b: Array) -> Array:
        turning, pushing = self._shares[:, 3:] @ torque_b, self._shares[:, :3] @ force_b
        room = (self._limits - np.sign(pushing) * turning) / (np.abs(pushing) + 1e-9)
        thrusts = turning + pushing * min(max(room.min(), 0.0), 1.0)
        commands = np.zeros(max(self._airframe.channels) + 1)
        commands[self._airframe.channels] = [
            np.interp(f, *curve) for f, curve in zip(thrusts, self._curves, strict=True)
        ]
        return commands


class Controller:
    def __init__(self, airframe: Airframe) -> None:
        self._airframe, self._allocator = airframe, Allocator(airframe)
        self._mass = airframe.mass + airframe.added_mass[:3]
        self._inertia = airframe.inertia + airframe.added_mass[3:]
        self._bandwidth = attitude_bandwidth(airframe)
        self._velocity, self._force_bias, self._torque_bias = np.zeros(3), np.zeros(3), np.zeros(3)
        self._yaw: float | None = None

        speeds = np.linspace(0.05, 0.6 if self._allocator.controls_pitch else 0.3, 56)
        drag = airframe.linear_damping[0] * speeds + airframe.quadratic_damping[0] * speeds**2
        self.cruise = float(speeds[max(int(np.searchsorted(drag, 0.75 * self._allocator.most[0])) - 1, 0)])
        """The speed that leaves thrust to steer with [m/s]."""

    def commands(self, setpoint: Setpoint, state: Estimator, dt: float) -> Array:
        frame, rotation, yaw = self._airframe, state.rotation, state.yaw
        change = setpoint.velocity - self._velocity
        self._velocity += change * min(1.0, _MOST_ACCELERATION * dt / (math.hypot(*change) + 1e-9))
        wanted_b, velocity_b = self._velocity @ rotation, state.velocity @ rotation
        push_b = self._mass * _SPEED_GAIN * (wanted_b - velocity_b)
        self._force_bias = np.clip(self._force_bias + rotation @ push_b * (0.5 * dt), -frame.mass, frame.mass)
        drag_b = (frame.linear_damping[:3] + frame.quadratic_damping[:3] * np.abs(wanted_b)) * wanted_b

        aimed = yaw if self._yaw is None else self._yaw
        yaw_rate = min(max(2.0 * wrap_angle(setpoint.yaw - aimed), -_FASTEST_TURN), _FASTEST_TURN)
        self._yaw = yaw + min(max(wrap_angle(aimed + yaw_rate * dt - yaw), -0.5), 0.5)
        error_b = np.array([-rotation[2, 1], rotation[2, 0], self._yaw - yaw])
        spring_b = self._inertia * self._bandwidth**2 * error_b
        self._torque_bias = np.clip(self._torque_bias + spring_b * (0.5 * dt), -5 * self._inertia, 5 * self._inertia)
        damper_b = self._inertia * 1.6 * self._bandwidth * (yaw_rate * rotation[2] - state.spin_b)
        # Unequal added masses turn a moving body broadside on; this cancels that Munk moment.
        munk_b = cross(velocity_b, frame.added_mass[:3] * velocity_b)
        torque_b = spring_b + damper_b + self._torque_bias + munk_b
        return self._allocator.commands(push_b + drag_b + self._force_bias @ rotation, torque_b)
