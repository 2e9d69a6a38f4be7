"""An ROV, which pushes any way that it likes and is kept level."""

import math

import numpy as np

from halocline._autonomy.allocation import Allocator
from halocline._autonomy.briefing import Airframe
from halocline._autonomy.control import Handling, Moving, Reckoning, Setpoint, attitude_bandwidth
from halocline._frames import Array, cross, wrap_angle

_SPEED_GAIN = 2.5
"""[1/s]"""
_MOST_ACCELERATION = 0.6
_FASTEST_TURN = 0.7


class Hovering:
    def __init__(self, airframe: Airframe) -> None:
        self._airframe, self._allocator = airframe, Allocator(airframe)
        self._mass = airframe.mass + airframe.added_mass[:3]
        self._inertia = airframe.inertia + airframe.added_mass[3:]
        self._bandwidth = attitude_bandwidth(airframe)
        self._velocity, self._force_bias, self._torque_bias = np.zeros(3), np.zeros(3), np.zeros(3)
        self._yaw: float | None = None

        speeds = np.linspace(0.05, 0.6 if self._allocator.controls_pitch else 0.3, 56)
        drag = airframe.linear_damping[0] * speeds + airframe.quadratic_damping[0] * speeds**2
        cruise = float(speeds[max(int(np.searchsorted(drag, 0.75 * self._allocator.most[0])) - 1, 0)])
        self.handling = Handling(cruise, min(0.35, cruise), 0.3, max(1.5 * cruise, 2.0 * airframe.radius))
        self.reckoning = Reckoning(np.zeros(3), 1.0)

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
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
