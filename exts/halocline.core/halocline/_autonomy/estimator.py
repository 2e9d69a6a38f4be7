"""Inertial navigation, corrected by an error-state Kalman filter."""

import math
from typing import Any

import numpy as np

from halocline._autonomy.briefing import Briefing, Mount
from halocline._frames import GRAVITY, Array, cross, matrix_from_rpy, wrap_angle
from halocline._sensors.readings import CompassReading, DvlReading, ImuReading, PressureReading, UsblReading

# Slices of the error state. The attitude error is a small turn in the world frame.
_POSITION, _VELOCITY, _ATTITUDE, _GYRO, _ACCELEROMETER = (slice(start, start + 3) for start in range(0, 15, 3))
_COMPASS, _DVL_SCALE, _SIZE = 15, 16, 17
_START_SIGMA = np.array([0.1] * 3 + [0.1] * 3 + [0.02, 0.02, 0.1] + [2e-3] * 3 + [0.05] * 3 + [0.02, 0.012])
_DRIFT = np.array([3e-3] * 3 + [0.02] * 3 + [4e-4] * 3 + [1e-6] * 3 + [1e-4] * 3 + [1e-5, 1e-6])
"""Standard deviation gained in a second."""
_WEIGHT = np.array([0.0, 0.0, -GRAVITY])
_IDENTITY = np.eye(_SIZE)


def _skew(v: Array) -> Array:
    x, y, z = v.tolist()
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def _turn(angles: Array) -> Array:
    """Rodrigues' formula."""
    angle, k = math.sqrt(angles @ angles) + 1e-12, _skew(angles)
    return _IDENTITY[:3, :3] + math.sin(angle) / angle * k + 2.0 * (math.sin(angle / 2) / angle) ** 2 * (k @ k)


class Estimator:
    """Also learns the compass's offset and the DVL's scale, which the USBL's fixes reveal as the vehicle moves."""

    def __init__(self, briefing: Briefing) -> None:
        self._level = briefing.water_level
        self._state, self._covariance = np.zeros(_SIZE), np.diag(_START_SIGMA**2)
        self._state[_POSITION] = briefing.start
        self.rotation: Array = np.eye(3)
        self.spin_b: Array = np.zeros(3)
        self._time = self._spread_time = self._velocity_time = 0.0
        self._has_tilt = self._has_heading = False

    @property
    def position(self) -> Array:
        return self._state[_POSITION].copy()

    @property
    def velocity(self) -> Array:
        return self._state[_VELOCITY]

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def pose_of(self, mount: Mount) -> tuple[Array, Array]:
        return self._state[_POSITION] + self.rotation @ mount.position, self.rotation @ mount.rotation

    def update(self, mount: Mount, reading: Any) -> None:
        if not reading.valid[0]:
            return
        if isinstance(reading, ImuReading):
            self._integrate(mount, reading)
        elif isinstance(reading, CompassReading):
            self._use_heading(mount, float(reading.heading[0]))
        elif isinstance(reading, PressureReading):
            # Generous, because passing waves add pressure that is not depth.
            error = self._level - reading.depth[0] - self.pose_of(mount)[0][2]
            self._correct(_IDENTITY[2:3], np.array([error]), np.array([[0.03**2]]))
        elif isinstance(reading, DvlReading):
            self._use_velocity(mount, reading.velocity[0])
        elif isinstance(reading, UsblReading):
            noise = reading.covariance[0] + 0.05**2 * np.eye(3)
            self._correct(_IDENTITY[_POSITION], reading.position[0] - self.pose_of(mount)[0], noise)

    def _integrate(self, mount: Mount, reading: ImuReading) -> None:
        state, first = self._state, not self._has_tilt
        if first:
            self._time = self._spread_time = self._velocity_time = reading.time
        dt, self._has_tilt = reading.time - self._time, True
        spin_b = mount.rotation @ reading.angular_velocity[0] - state[_GYRO]
        force_b = mount.rotation @ reading.linear_acceleration[0] - state[_ACCELEROMETER]
        if first:
            tilt = math.atan2(force_b[1], force_b[2]), math.atan2(-force_b[0], math.hypot(*force_b[1:]))
            self.rotation = matrix_from_rpy((*tilt, self.yaw))
        self.rotation = self.rotation @ _turn((self.spin_b + spin_b) * (dt / 2))
        # A knock lasts far less than a sample, so its spike would be counted many times over.
        state[_VELOCITY] += np.clip(self.rotation @ force_b + _WEIGHT, -5.0, 5.0) * dt
        state[_POSITION] += state[_VELOCITY] * dt
        self.spin_b, self._time = spin_b, reading.time
        if self._time - self._velocity_time > 1.0:
            # With no bottom lock, knowing only that an ROV is slow keeps the tilt from wandering.
            self._velocity_time = self._time
            self._correct(_IDENTITY[_VELOCITY], -state[_VELOCITY], np.eye(3))

    def _use_heading(self, mount: Mount, heading: float) -> None:
        axis = self.rotation @ mount.rotation[:, 0]
        error = wrap_angle(heading - math.atan2(axis[1], axis[0]) - self._state[_COMPASS])
        if not self._has_heading:
            self.rotation, error, self._has_heading = matrix_from_rpy((0, 0, error)) @ self.rotation, 0.0, True
        self._correct(_IDENTITY[8:9] + _IDENTITY[_COMPASS], np.array([error]), np.array([[0.015**2]]))

    def _use_velocity(self, mount: Mount, measured: Array) -> None:
        scale, velocity = 1.0 + self._state[_DVL_SCALE], self._state[_VELOCITY]
        expected_b = self.rotation.T @ velocity + cross(self.spin_b, mount.position)
        jacobian = np.zeros((3, _SIZE))
        jacobian[:, _VELOCITY] = scale * self.rotation.T
        jacobian[:, _ATTITUDE] = scale * self.rotation.T @ _skew(velocity)
        jacobian[:, _DVL_SCALE] = expected_b
        self._velocity_time = self._time
        self._correct(jacobian, mount.rotation @ measured - scale * expected_b, 0.01**2 * np.eye(3))

    def _spread(self) -> None:
        """Grow the covariance up to now. It is only needed at corrections, which are rarer than IMU samples."""
        if (dt := self._time - self._spread_time) > 0.0:
            step = _IDENTITY.copy()
            step[_POSITION, _VELOCITY] = dt * _IDENTITY[:3, :3]
            step[_VELOCITY, _ATTITUDE] = -dt * _skew(-_WEIGHT)
            step[_VELOCITY, _ACCELEROMETER] = step[_ATTITUDE, _GYRO] = -dt * self.rotation
            self._covariance = step @ self._covariance @ step.T + np.diag(_DRIFT**2 * dt)
            self._spread_time = self._time

    def _correct(self, jacobian: Array, error: Array, noise: Array) -> None:
        self._spread()
        shared = jacobian @ self._covariance
        gain = np.linalg.solve(shared @ jacobian.T + noise, shared).T
        change, covariance = gain @ error, self._covariance - gain @ shared
        self._covariance = (covariance + covariance.T) / 2
        self._state += change
        self.rotation = _turn(change[_ATTITUDE]) @ self.rotation
