"""A multirotor, which tilts its thrust to go where it is asked."""

import math

import numpy as np

from halocline._autonomy.allocation import HEAVE, PITCH, ROLL, YAW, Curves, controls, with_what_fits
from halocline._autonomy.briefing import Airframe
from halocline._autonomy.control import Drive, Handling, Moving, Reckoning, Setpoint, clamp, limited
from halocline._frames import GRAVITY, Array, cross

_AXES = [HEAVE, ROLL, PITCH, YAW]
_STEEPEST = 0.6
"""The tangent of the tilt."""
_BORNE = 1.3
"""When something other than the rotors holds up this much of it, it has come down [m/s^2]."""


class Flying(Drive):
    def __init__(self, airframe: Airframe) -> None:
        super().__init__(airframe)
        self._curves, self._shares = Curves(airframe), np.linalg.pinv(airframe.wrenches[_AXES], 1e-4)
        self._most = airframe.thrusts[:, -1]
        self._bandwidth = min(7.0, 0.35 / (airframe.lag + 0.03))
        self._gains = self._bandwidth * np.array([0.28, 0.28, 0.45])
        lift = float(airframe.wrenches[HEAVE] @ self._most) / (airframe.mass * GRAVITY)
        self._acceleration = min(2.5, 0.5 * GRAVITY * math.sqrt(max(lift**2 - 1.0, 0.0)))
        if lift > 1.05 and all(controls(airframe.wrenches, axis, _AXES) for axis in _AXES):
            self.top_speed, self.fastest_turn, self._turn_gain = 5.0, 1.2, 0.3 * self._bandwidth
            self.handling = Handling(3.0, 1.5, 0.5 * self._acceleration, max(5.0 / self._gains[0], 3 * airframe.radius))
        # The wind may be carrying it anywhere.
        self.reckoning = Reckoning(np.zeros(3), 30.0)
        self._wanted: Array | None = None
        self._bias, self._torque_bias = np.zeros(3), np.zeros(3)
        self._climb, self._lift, self._asked, self._borne, self._borne_for = 0.0, GRAVITY, GRAVITY, 0.0, 0.0
        self.landed = False
        """Its rotors then stay off until it is asked to climb, or falls."""

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
        return self.move(setpoint.velocity, self._turn_to(setpoint.yaw, state), state, dt)

    def move(self, velocity: Array, yaw_rate: float, state: Moving, dt: float) -> Array:
        frame, rotation = self._frame, state.rotation
        if self._wanted is None:
            self._wanted, self._climb = state.velocity[:2].copy(), float(state.velocity[2])
        self._feel_for_ground(float(velocity[2]), state, dt)
        if self.landed:
            self._wanted, self._bias, self._torque_bias = state.velocity[:2].copy(), np.zeros(3), np.zeros(3)
            self._asked = 0.0
            return np.zeros(frame.actuators)

        ahead = limited(
            2.0 * self._gains[0] * (limited(velocity[:2], self.top_speed) - self._wanted), self._acceleration
        )
        self._wanted = self._wanted + ahead * dt
        error = np.array([*self._wanted, clamp(velocity[2], 2.0 * self.handling.climb)]) - state.velocity
        self._bias = np.clip(self._bias + 0.3 * self._gains**2 * limited(error, 0.5) * dt, -4.0, 4.0)
        wanted = self._gains * error + self._bias
        upward = GRAVITY + clamp(wanted[2], 4.0)
        thrust = np.array([*limited(wanted[:2] + ahead, _STEEPEST * upward), upward])

        tilt_b = cross(np.array([0.0, 0.0, 1.0]), thrust @ rotation / math.hypot(*thrust))
        rate_b = clamp(yaw_rate, 2.0 * self.fastest_turn) * rotation[2] - state.spin_b
        turning_b = self._bandwidth * (self._bandwidth * tilt_b + 1.6 * rate_b * (1.0, 1.0, 0.5))
        self._torque_bias = np.clip(self._torque_bias + self._bandwidth**2 * tilt_b * (0.7 * dt), -20.0, 20.0)
        collective = upward / max(rotation[2, 2], 0.7)
        thrusts = self._thrusts(frame.mass * collective, frame.inertia * (turning_b + self._torque_bias))
        self._asked = float(frame.wrenches[HEAVE] @ thrusts) * rotation[2, 2] / frame.mass
        return self._curves.commands(thrusts)

    def _feel_for_ground(self, climb: float, state: Moving, dt: float) -> None:
        if dt > 0.0:
            self._lift += (self._asked - self._lift) * dt / (self._frame.lag + dt)
            borne = (state.velocity[2] - self._climb) / dt + GRAVITY - self._lift
            self._borne += (clamp(borne, 2.0 * GRAVITY) - self._borne) * dt / (0.08 + dt)
            self._climb = float(state.velocity[2])
        self._borne_for = self._borne_for + dt if self._borne > _BORNE else 0.0
        if self.landed:
            self.landed = climb < 0.05 and self._borne > 0.5 * _BORNE
        else:
            self.landed = climb < -0.05 and self._borne_for > 0.25

    def push(self, wrench_b: Array) -> Array:
        return self._curves.commands(self._thrusts(wrench_b[HEAVE], wrench_b[ROLL:]))

    def _thrusts(self, lift: float, torque_b: Array) -> Array:
        """Tilt comes first, then lift, then heading."""
        low, high = np.zeros(len(self._most)), self._most
        tilting, lifting = self._shares[:, 1:3] @ torque_b[:2], self._shares[:, 0] * lift
        thrusts = with_what_fits(tilting, lifting, low, high)
        return with_what_fits(thrusts, self._shares[:, 3] * torque_b[2], low, high).clip(low, high)
