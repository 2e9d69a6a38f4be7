"""Tracking of another program's setpoints: a body-frame twist, or a world-frame pose."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from halocline._autonomy.control.allocation import Allocator
from halocline._autonomy.control.controllers import drive_for, hovers
from halocline._autonomy.types import Airframe, Motion, Setpoint, attitude_bandwidth, clamp, limited, unit
from halocline._frames import Array, cross, matrix_from_rpy

_SPEED_GAIN, _APPROACH_GAIN, _TURN_GAIN = 2.5, 0.7, 1.5
"""Proportional gains [1/s]."""
_CRUISE, _FASTEST_TURN = 0.5, 0.7
"""The speed and turn-rate limits on the way to a pose [m/s], [rad/s]."""
_MOST_SPEED, _MOST_SPIN = 10.0, 3.0
_MOST_LEAD = 0.4
"""How far the attitude setpoint may lead the true attitude [rad]."""
_LEVELLING = 0.7
"""With no roll or pitch rate asked for, the vehicle comes back to level at this rate [1/s]."""
_UP = np.array([0.0, 0.0, 1.0])


def _turn_to(wanted: Array, rotation: Array) -> Array:
    """The attitude error, as a rotation vector in the body frame."""
    return Rotation.from_matrix(rotation.T @ wanted).as_rotvec()


def follower_for(airframe: Airframe) -> "HoveringFollower | DrivenFollower":
    """The tracker for this vehicle. Its `push`, `move` and `reach` return actuator commands."""
    return HoveringFollower(airframe) if hovers(airframe) else DrivenFollower(airframe)


class DrivenFollower:
    """Setpoint tracker over a `Controller`: never roll or pitch, and sway or heave only if the vehicle has them."""

    def __init__(self, airframe: Airframe) -> None:
        self._frame = airframe
        self.forget()

    def forget(self) -> None:
        self._drive, self._arrived = drive_for(self._frame), False

    def push(self, wrench_b: Array) -> Array:
        return self._drive.push(wrench_b)

    def move(self, twist_b: Array, motion: Motion, dt: float) -> Array:
        """The velocity is taken in the level frame, since such a vehicle must tilt to move."""
        velocity = matrix_from_rpy((0.0, 0.0, motion.yaw)) @ limited(twist_b[:3], _MOST_SPEED)
        return self._drive.move(velocity, clamp(twist_b[5], _MOST_SPIN), motion, dt)

    def reach(self, position: Array, rotation: Array, motion: Motion, dt: float) -> Array:
        handling, offset = self._drive.handling, position - motion.position
        yaw, climb = math.atan2(rotation[1, 0], rotation[0, 0]), clamp(_APPROACH_GAIN * offset[2], handling.climb)
        if self._frame.medium == "air":
            velocity = limited(_APPROACH_GAIN * offset[:2], handling.cruise)
            return self._drive.commands(Setpoint(np.array([*velocity, climb]), yaw), motion, dt)
        distance, near = math.hypot(*offset[:2]), max(0.5 * self._frame.radius, 0.5 * handling.turn_radius)
        self._arrived = distance < near * (2.5 if self._arrived else 1.0)
        if self._arrived:
            return self._drive.commands(Setpoint(np.zeros(3), motion.yaw if handling.turn_radius else yaw), motion, dt)
        course, speed = math.atan2(offset[1], offset[0]), handling.cruise
        if not handling.turn_radius:
            speed = min(speed, 0.7 * _APPROACH_GAIN * distance) * max(math.cos(course - motion.yaw), 0.0) ** 2
        return self._drive.commands(Setpoint(np.array([*(speed * unit(course)), climb]), course), motion, dt)


class HoveringFollower:
    """Six-axis setpoint tracker for an ROV: PI velocity and PID attitude control, with drag feed-forward."""

    def __init__(self, airframe: Airframe) -> None:
        self._frame, self._allocator = airframe, Allocator(airframe)
        self._mass = airframe.mass + airframe.added_mass[:3]
        self._inertia = airframe.inertia + airframe.added_mass[3:]
        self._bandwidth = attitude_bandwidth(airframe)
        self.forget()

    def forget(self) -> None:
        self._force_bias, self._torque_bias = np.zeros(3), np.zeros(3)
        self._wanted: Array | None = None

    def push(self, wrench_b: Array) -> Array:
        return self._allocator.commands(wrench_b[:3], wrench_b[3:])

    def move(self, twist_b: Array, motion: Motion, dt: float) -> Array:
        rate_b = limited(twist_b[3:], _MOST_SPIN)
        if not rate_b[:2].any():
            up_b = (motion.rotation if self._wanted is None else self._wanted)[2]
            rate_b = rate_b[2] * up_b + _LEVELLING * cross(_UP, up_b)
        return self._follow(limited(twist_b[:3], _MOST_SPEED), rate_b, motion, dt)

    def reach(self, position: Array, rotation: Array, motion: Motion, dt: float) -> Array:
        velocity = limited(_APPROACH_GAIN * (position - motion.position), _CRUISE)
        if not self._allocator.controls_pitch:
            rotation = matrix_from_rpy((0.0, 0.0, math.atan2(rotation[1, 0], rotation[0, 0])))
        turn_b = _turn_to(rotation, motion.rotation if self._wanted is None else self._wanted)
        return self._follow(velocity @ motion.rotation, limited(_TURN_GAIN * turn_b, _FASTEST_TURN), motion, dt)

    def _follow(self, wanted_b: Array, rate_b: Array, motion: Motion, dt: float) -> Array:
        frame, rotation = self._frame, motion.rotation
        error_b = wanted_b - motion.velocity_b
        # Anti-windup: a large error comes from starting or from saturation, and must not be integrated.
        learned = rotation @ (self._mass * _SPEED_GAIN * limited(error_b, 0.05)) * dt
        self._force_bias = np.clip(self._force_bias + learned, -3 * frame.mass, 3 * frame.mass)
        drag_b = (frame.linear_damping[:3] + frame.quadratic_damping[:3] * np.abs(wanted_b)) * wanted_b
        force_b = self._mass * _SPEED_GAIN * error_b + drag_b + self._force_bias @ rotation

        wanted = (rotation if self._wanted is None else self._wanted) @ Rotation.from_rotvec(rate_b * dt).as_matrix()
        lead_b = limited(_turn_to(wanted, rotation), _MOST_LEAD)
        self._wanted = rotation @ Rotation.from_rotvec(lead_b).as_matrix()
        spring_b = self._inertia * self._bandwidth**2 * lead_b
        self._torque_bias = np.clip(self._torque_bias + spring_b * (0.5 * dt), -5 * self._inertia, 5 * self._inertia)
        damper_b = self._inertia * 1.6 * self._bandwidth * (rate_b - motion.spin_b)
        # Unequal added masses turn a moving body broadside on; this cancels that Munk moment.
        munk_b = cross(motion.velocity_b, frame.added_mass[:3] * motion.velocity_b)
        return self._allocator.commands(force_b, spring_b + damper_b + self._torque_bias + munk_b)
