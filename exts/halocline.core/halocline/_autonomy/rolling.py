"""A rover, which steers by the difference between its wheels' speeds."""

import numpy as np

from halocline._autonomy.allocation import SURGE, YAW, controls, with_what_fits
from halocline._autonomy.briefing import Airframe
from halocline._autonomy.control import Drive, Handling, Moving, Reckoning, clamp
from halocline._frames import Array

_MOST_ACCELERATION = 1.5
_SKID = 1.4
"""Wheels that must slide to turn it act as if they were about this much further apart."""


class Rolling(Drive):
    def __init__(self, airframe: Airframe) -> None:
        super().__init__(airframe)
        # The command for each m/s ahead, and for each rad/s.
        self._ahead, self._round = airframe.wrenches[[SURGE, YAW]] / airframe.rim_speeds
        self._full = np.ones(len(airframe.channels))
        self.top_speed = 1.0 / max(float(np.abs(self._ahead).max()), 1e-3)
        if controls(airframe.wrenches, YAW, [SURGE, YAW]):
            self.fastest_turn = min(1.2, 0.6 / (_SKID * float(np.abs(self._round).max())))
        self._turn_gain = min(2.5, 0.3 / max(airframe.lag, 1e-3))
        cruise = min(0.6 * self.top_speed, 2.0)
        self.handling = Handling(cruise, 0.0, 0.8, max(cruise, 3.0 * airframe.radius))
        self._speed = self._turn_bias = 0.0

    def move(self, velocity: Array, yaw_rate: float, state: Moving, dt: float) -> Array:
        wanted = clamp(velocity[0] * np.cos(state.yaw) + velocity[1] * np.sin(state.yaw), self.top_speed)
        self._speed += clamp(wanted - self._speed, _MOST_ACCELERATION * dt)
        error = yaw_rate - state.spin_b[2]
        # With nothing asked for, the wheels are held still, whatever the gyro says.
        moving = abs(self._speed) + abs(yaw_rate) > 1e-3
        self._turn_bias = clamp(self._turn_bias + 2.0 * error * dt, self.fastest_turn) * moving
        turn = _SKID * yaw_rate + self._turn_bias
        self.reckoning = Reckoning(state.rotation[:, 0] * self._speed, 0.1)
        return self._commands(self._round * turn, self._ahead * self._speed)

    def push(self, wrench_b: Array) -> Array:
        """A wheel holds a speed, so each gets the share of its speed that it would have of its force."""
        shares = np.linalg.pinv(self._frame.wrenches[[SURGE, YAW]], 1e-4) / self._frame.thrusts[:, -1:]
        return self._commands(shares[:, 1] * wrench_b[YAW], shares[:, 0] * wrench_b[SURGE])

    def _commands(self, turning: Array, ahead: Array) -> Array:
        commands = np.zeros(self._frame.actuators)
        commands[self._frame.channels] = with_what_fits(turning, ahead, -self._full, self._full).clip(-1.0, 1.0)
        return commands
