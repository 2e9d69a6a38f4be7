"""Tracking of another program's setpoints: a body-frame twist, or a world-frame pose."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from halocline._autonomy.control.allocation import ThrustAllocator
from halocline._autonomy.control.controllers import is_rov, make_controller
from halocline._autonomy.types import NavState, Setpoint, VehicleParams, attitude_bandwidth, clamp, clamp_norm, unit
from halocline._frames import Array, cross, matrix_from_rpy

_SPEED_GAIN, _APPROACH_GAIN, _TURN_GAIN = 2.5, 0.7, 1.5
"""Proportional gains [1/s]."""
_CRUISE, _MAX_TURN_RATE = 0.5, 0.7
"""The speed and turn-rate limits on the way to a pose [m/s], [rad/s]."""
_MAX_SPEED, _MAX_RATE = 10.0, 3.0
_MAX_ATTITUDE_ERROR = 0.4
"""How far the attitude setpoint may lead the true attitude [rad]."""
_LEVELLING_GAIN = 0.7
"""With no roll or pitch rate asked for, the vehicle comes back to level at this rate [1/s]."""
_UP = np.array([0.0, 0.0, 1.0])


def _attitude_error(target: Array, rotation: Array) -> Array:
    """The attitude error, as a rotation vector in the body frame."""
    return Rotation.from_matrix(rotation.T @ target).as_rotvec()


def make_tracker(params: VehicleParams) -> "RovTracker | UnderactuatedTracker":
    """The tracker for this vehicle. Its `allocate`, `track_twist` and `track_pose` return actuator commands."""
    return RovTracker(params) if is_rov(params) else UnderactuatedTracker(params)


class UnderactuatedTracker:
    """Setpoint tracker over a `Controller`: never roll or pitch, and sway or heave only if the vehicle has them."""

    def __init__(self, params: VehicleParams) -> None:
        self._params = params
        self.reset()

    def reset(self) -> None:
        self._controller, self._arrived = make_controller(self._params), False

    def allocate(self, wrench_b: Array) -> Array:
        return self._controller.allocate(wrench_b)

    def track_twist(self, twist_b: Array, state: NavState, dt: float) -> Array:
        """Track a twist. Its velocity is taken in the level frame, since such a vehicle must tilt to move."""
        velocity = matrix_from_rpy((0.0, 0.0, state.yaw)) @ clamp_norm(twist_b[:3], _MAX_SPEED)
        return self._controller.track_velocity(velocity, clamp(twist_b[5], _MAX_RATE), state, dt)

    def track_pose(self, position: Array, rotation: Array, state: NavState, dt: float) -> Array:
        limits, offset = self._controller.limits, position - state.position
        yaw, climb = math.atan2(rotation[1, 0], rotation[0, 0]), clamp(_APPROACH_GAIN * offset[2], limits.climb)
        if self._params.medium == "air":
            velocity = clamp_norm(_APPROACH_GAIN * offset[:2], limits.cruise)
            return self._controller.update(Setpoint(np.array([*velocity, climb]), yaw), state, dt)
        distance, near = math.hypot(*offset[:2]), max(0.5 * self._params.radius, 0.5 * limits.turn_radius)
        self._arrived = distance < near * (2.5 if self._arrived else 1.0)
        if self._arrived:
            return self._controller.update(Setpoint(np.zeros(3), state.yaw if limits.turn_radius else yaw), state, dt)
        course, speed = math.atan2(offset[1], offset[0]), limits.cruise
        if not limits.turn_radius:
            speed = min(speed, 0.7 * _APPROACH_GAIN * distance) * max(math.cos(course - state.yaw), 0.0) ** 2
        return self._controller.update(Setpoint(np.array([*(speed * unit(course)), climb]), course), state, dt)


class RovTracker:
    """Six-axis setpoint tracker for an ROV: PI velocity and PID attitude control, with drag feed-forward."""

    def __init__(self, params: VehicleParams) -> None:
        self._params, self._allocator = params, ThrustAllocator(params)
        self._mass = params.mass + params.added_mass[:3]
        self._inertia = params.inertia + params.added_mass[3:]
        self._bandwidth = attitude_bandwidth(params)
        self.reset()

    def reset(self) -> None:
        self._force_bias, self._torque_bias = np.zeros(3), np.zeros(3)
        self._target: Array | None = None

    def allocate(self, wrench_b: Array) -> Array:
        return self._allocator.allocate(wrench_b[:3], wrench_b[3:])

    def track_twist(self, twist_b: Array, state: NavState, dt: float) -> Array:
        rate_b = clamp_norm(twist_b[3:], _MAX_RATE)
        if not rate_b[:2].any():
            up_b = (state.rotation if self._target is None else self._target)[2]
            rate_b = rate_b[2] * up_b + _LEVELLING_GAIN * cross(_UP, up_b)
        return self._track(clamp_norm(twist_b[:3], _MAX_SPEED), rate_b, state, dt)

    def track_pose(self, position: Array, rotation: Array, state: NavState, dt: float) -> Array:
        velocity = clamp_norm(_APPROACH_GAIN * (position - state.position), _CRUISE)
        if not self._allocator.controls_pitch:
            rotation = matrix_from_rpy((0.0, 0.0, math.atan2(rotation[1, 0], rotation[0, 0])))
        turn_b = _attitude_error(rotation, state.rotation if self._target is None else self._target)
        return self._track(velocity @ state.rotation, clamp_norm(_TURN_GAIN * turn_b, _MAX_TURN_RATE), state, dt)

    def _track(self, target_b: Array, rate_b: Array, state: NavState, dt: float) -> Array:
        params, rotation = self._params, state.rotation
        error_b = target_b - state.velocity_b
        # Anti-windup: a large error comes from starting or from saturation, and must not be integrated.
        increment = rotation @ (self._mass * _SPEED_GAIN * clamp_norm(error_b, 0.05)) * dt
        self._force_bias = np.clip(self._force_bias + increment, -3 * params.mass, 3 * params.mass)
        drag_b = (params.linear_damping[:3] + params.quadratic_damping[:3] * np.abs(target_b)) * target_b
        force_b = self._mass * _SPEED_GAIN * error_b + drag_b + self._force_bias @ rotation

        target = (rotation if self._target is None else self._target) @ Rotation.from_rotvec(rate_b * dt).as_matrix()
        lead_b = clamp_norm(_attitude_error(target, rotation), _MAX_ATTITUDE_ERROR)
        self._target = rotation @ Rotation.from_rotvec(lead_b).as_matrix()
        spring_b = self._inertia * self._bandwidth**2 * lead_b
        self._torque_bias = np.clip(self._torque_bias + spring_b * (0.5 * dt), -5 * self._inertia, 5 * self._inertia)
        damper_b = self._inertia * 1.6 * self._bandwidth * (rate_b - state.angular_velocity_b)
        # Unequal added masses turn a moving body broadside on; this cancels that Munk moment.
        munk_b = cross(state.velocity_b, params.added_mass[:3] * state.velocity_b)
        return self._allocator.allocate(force_b, spring_b + damper_b + self._torque_bias + munk_b)
