"""Error-state extended Kalman filter (ESKF, EKF) for aided inertial navigation, with innovation gating."""

import math
from typing import Any, Literal

import numpy as np

from halocline._autonomy.types import MissionConfig, ModelVelocity, Mount
from halocline._frames import GRAVITY, Array, cross, matrix_from_rpy, wrap_angle
from halocline._sensors.readings import ImuReading

GateResult = Literal["good", "outlier", "jumped", "drifted"]

_GATE_THRESHOLD = 36.0
"""The threshold on the squared Mahalanobis distance: six standard deviations."""
_MAX_GAP = 2.5
"""After a longer gap between good readings, an error is blamed on the estimate and not on the sensor [s]."""


class InnovationGate:
    """Mahalanobis outlier gate for one quantity of one sensor.

    An error under `min_error` always passes, since no noise model is exact. With `steady`, the quantity cannot truly
    jump, so a jump is subtracted from the sensor's later readings.
    """

    def __init__(self, min_error: float, max_rejections: int, steady: bool) -> None:
        self._min_error, self._max_rejections, self._steady = min_error, max_rejections, steady
        self._last_accepted: tuple[float, Array] | None = None
        self._rejections: list[Array] = []
        self._sudden = False
        self.offset: Array | float = 0.0
        """How far the sensor has jumped. The caller subtracts this from each innovation."""

    def classify(self, time: float, error: Array, covariance: Array) -> GateResult:
        """Classify an innovation. One that persists for `max_rejections` readings is a jump or a drift."""

        def mahalanobis2(vector: Array) -> float:
            return float(vector @ np.linalg.solve(covariance, vector))

        if error @ error < self._min_error**2 or mahalanobis2(error) < _GATE_THRESHOLD:
            self._last_accepted, self._rejections = (time, error), []
            return "good"
        if not self._rejections:
            last = self._last_accepted
            recent = last is not None and time - last[0] < _MAX_GAP
            self._sudden = last is not None and recent and mahalanobis2(error - last[1]) > 0.6 * mahalanobis2(error)
        self._rejections.append(error)
        if len(self._rejections) < self._max_rejections:
            return "outlier"
        jump, self._rejections, self._last_accepted = np.median(self._rejections, axis=0), [], (time, 0.0 * error)
        if self._sudden and self._steady:
            # A sensor that jumps back has recovered.
            self.offset = 0.0 if mahalanobis2(self.offset + jump) < 0.25 * mahalanobis2(jump) else self.offset + jump
            return "outlier"
        return "jumped" if self._sudden else "drifted"


NAV_SENSORS = ("imu", "compass", "pressure", "dvl", "usbl", "gps")

# Slices of the error state. The attitude error is a small rotation in the world frame.
_POSITION, _VELOCITY, _ATTITUDE, _GYRO, _ACCELEROMETER = (slice(start, start + 3) for start in range(0, 15, 3))
_COMPASS, _DVL_SCALE, _DVL_BIAS, _GPS, _BAROMETER, _SIZE = 15, 16, slice(17, 20), slice(20, 23), 23, 24
_START_SIGMA = np.array(
    [0.1] * 3 + [0.1] * 3 + [0.02, 0.02, 0.1] + [2e-3] * 3 + [0.05] * 3 + [0.02, 0.012] + [0.0] * 6 + [50.0]
)
_PROCESS_NOISE = np.array(
    [3e-3] * 3 + [0.02] * 3 + [4e-4] * 3 + [1e-6] * 3 + [1e-4] * 3 + [1e-5, 1e-6] + [0.0] * 6 + [0.01]
)
"""Process noise: the standard deviation gained in one second."""
_GRAVITY_W = np.array([0.0, 0.0, -GRAVITY])
_IDENTITY = np.eye(_SIZE)
_GPS_CORRELATION_TIME = 120.0
"""The correlation time of the GPS error, modelled as a first-order Gauss-Markov process [s]."""
_GPS_WHITE_NOISE = 0.12
"""The fraction of that error that is white noise."""
_DEFAULT_GPS_VARIANCE = np.array([1.5, 1.5, 3.0]) ** 2
_MAX_DT = 0.25
"""The IMU is not trusted over a longer gap [s]."""


def _inflation(*parts: tuple[slice | int, float]) -> Array:
    variances = np.zeros(_SIZE)
    for part, sigma in parts:
        variances[part] = sigma**2
    return variances


# For each quantity: its gate's settings, the states that it measures, and the variances to add if they drift from it.
_GATES = {
    "heading": ((0.08, 10, True), slice(8, 9), _inflation((_GYRO, 0.02))),
    "height": ((0.5, 10, True), slice(2, 3), _inflation((5, 0.3))),
    "position": ((0.5, 4, True), _POSITION, _inflation((_VELOCITY, 0.1), (_DVL_BIAS, 0.2))),
    "velocity": ((0.15, 2, False), _VELOCITY, _inflation((slice(6, 8), 0.03), (_GYRO, 0.01), (_ACCELEROMETER, 0.2))),
}


def _skew(v: Array) -> Array:
    x, y, z = v.tolist()
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def _exp_so3(angles: Array) -> Array:
    """The SO(3) exponential map, by Rodrigues' formula."""
    angle, k = math.sqrt(angles @ angles) + 1e-12, _skew(angles)
    return _IDENTITY[:3, :3] + math.sin(angle) / angle * k + 2.0 * (math.sin(angle / 2) / angle) ** 2 * (k @ k)


class ErrorStateKalmanFilter:
    """Error-state Kalman filter. It also estimates sensor errors, such as compass offset, DVL scale and GPS bias."""

    def __init__(self, config: MissionConfig) -> None:
        self._water_level, self._medium = config.water_level, config.vehicle.medium
        self._state, self._covariance = np.zeros(_SIZE), np.diag(_START_SIGMA**2)
        self._state[_POSITION] = config.start
        afloat = float(np.clip(config.start[2], *(self._water_level - config.vehicle.bounds[::-1, 2])))
        on_floor = None if config.building is None else (float(config.start[2]), 0.01, 0.2)
        self._height = {"surface": (afloat, 0.2, 1.0), "ground": on_floor}.get(self._medium)
        """Height pseudo-measurement, afloat or on a floor: z, its standard deviation [m], and its period [s]."""
        self.rotation: Array = np.eye(3)
        self.angular_velocity_b: Array = np.zeros(3)
        self._time = self._covariance_time = self._velocity_time = 0.0
        self._has_tilt = self._has_heading = False
        self._process_noise = _PROCESS_NOISE.copy()
        if self._medium != "underwater":
            # Waves, gusts and bumps cause vibration above the IMU's sample rate.
            self._process_noise[_VELOCITY], self._process_noise[_ATTITUDE] = 0.05, 1e-3
        self._gates: dict[tuple[str, str], InnovationGate] = {}
        self._aided_time = self._fix_time = self._usbl_time = self._height_time = -math.inf
        self._altitude: float | None = None
        self._altitude_noise = 2.0**2
        self.model_velocity = ModelVelocity(np.zeros(3), 1.0)
        """Pseudo-measurement for when no velocity is measured. Even a zero-velocity prior bounds the tilt error."""

    @property
    def ready(self) -> bool:
        """Whether tilt and heading are initialised. A multirotor must also have had a GPS fix."""
        return self._has_tilt and self._has_heading and (self._medium != "air" or self._fix_time > -math.inf)

    @property
    def time(self) -> float:
        """The time of the latest IMU sample."""
        return self._time

    @property
    def unaided_for(self) -> float:
        """The time since the last update from a GPS, a DVL or scan matching [s]."""
        return self._time - self._aided_time

    @property
    def aided(self) -> bool:
        return self.unaided_for < 1.5

    @property
    def is_dead_reckoning(self) -> bool:
        """Whether neither velocity nor position has been measured lately."""
        return min(self.unaided_for, self._time - self._usbl_time) > 3.0

    @property
    def uncertainty(self) -> float:
        """The standard deviation of x or y, whichever is greater [m]."""
        return math.sqrt(max(self._covariance[0, 0], self._covariance[1, 1], 0.0))

    @property
    def position(self) -> Array:
        return self._state[_POSITION].copy()

    @property
    def velocity(self) -> Array:
        return self._state[_VELOCITY]

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])

    def sensor_pose(self, mount: Mount) -> tuple[Array, Array]:
        return self._state[_POSITION] + self.rotation @ mount.position, self.rotation @ mount.rotation

    def update(self, mount: Mount, reading: Any) -> None:
        if not reading.valid[0]:
            return
        if mount.type == "imu":
            self._predict(mount, reading)
        elif mount.type == "compass":
            self._fuse_heading(mount, float(reading.heading[0]))
        elif mount.type == "pressure" and self._medium == "underwater":
            # Generous, because passing waves add pressure that is not depth.
            error = self._water_level - reading.depth[0] - self.sensor_pose(mount)[0][2]
            self._fuse(mount, "height", _IDENTITY[2:3], np.array([error]), np.array([[0.03**2]]))
        elif mount.type == "pressure" and self._medium != "surface":
            self._fuse_barometer(mount, float(reading.pressure[0]))
        elif mount.type == "dvl" and self.ready:
            self._fuse_dvl(mount, reading.velocity[0])
        elif mount.type == "usbl":
            noise = reading.covariance[0] + 0.05**2 * np.eye(3)
            error = reading.position[0] - self.sensor_pose(mount)[0]
            if self._fuse(mount, "position", _IDENTITY[_POSITION], error, noise):
                self._usbl_time = self._time
        elif mount.type == "gps" and self._has_tilt:
            self._fuse_gps(mount, reading)

    def _predict(self, mount: Mount, reading: ImuReading) -> None:
        state, first = self._state, not self._has_tilt
        rate_b = mount.rotation @ reading.angular_velocity[0] - state[_GYRO]
        force_b = mount.rotation @ reading.linear_acceleration[0] - state[_ACCELEROMETER]
        if not math.isfinite(rate_b @ force_b) or (reading.time < self._time and not first):
            return
        if first:
            self._time = self._covariance_time = self._velocity_time = self._aided_time = reading.time
        dt, self._has_tilt = reading.time - self._time, True
        if dt > _MAX_DT:
            self._covariance += np.diag(_inflation((_POSITION, dt), (_VELOCITY, 1.0), (_ATTITUDE, 0.2)))
            self._covariance_time, dt = reading.time, 0.0
        # A vehicle in free fall measures no gravity, and is taken to be level.
        if first and math.hypot(*force_b) > 0.5 * GRAVITY:
            tilt = math.atan2(force_b[1], force_b[2]), math.atan2(-force_b[0], math.hypot(*force_b[1:]))
            self.rotation = matrix_from_rpy((*tilt, self.yaw))
        self.rotation = self.rotation @ _exp_so3(rate_b * dt)
        state[_VELOCITY] += (self.rotation @ force_b + _GRAVITY_W) * dt
        state[_POSITION] += state[_VELOCITY] * dt
        self.angular_velocity_b, self._time = rate_b, reading.time
        if self._time - self._velocity_time > 1.0:
            self._velocity_time, model = self._time, self.model_velocity
            self._correct(_IDENTITY[_VELOCITY], model.velocity - state[_VELOCITY], model.sigma**2 * np.eye(3))
        if self._height is not None and self._time - self._height_time > self._height[2]:
            self._height_time = self._time
            self._correct(_IDENTITY[2:3], self._height[0] - state[2:3], np.array([[self._height[1] ** 2]]))

    def fuse_scan_match(self, change: Array, sqrt_information: Array) -> None:
        """Update from scan matching: the east, north and yaw correction, and its square-root information matrix."""
        self._correct(sqrt_information @ _IDENTITY[[0, 1, 8]], sqrt_information @ change, np.eye(3))
        self._aided_time = self._time

    def _fuse_heading(self, mount: Mount, heading: float) -> None:
        axis = self.rotation @ mount.rotation[:, 0]
        error = wrap_angle(heading - math.atan2(axis[1], axis[0]) - self._state[_COMPASS])
        if not self._has_heading and math.isfinite(error):
            self.rotation, error, self._has_heading = matrix_from_rpy((0, 0, error)) @ self.rotation, 0.0, True
        self._fuse(mount, "heading", _IDENTITY[8:9] + _IDENTITY[_COMPASS], np.array([error]), np.array([[0.015**2]]))

    def _fuse_dvl(self, mount: Mount, measured: Array) -> None:
        scale, velocity = 1.0 + self._state[_DVL_SCALE], self._state[_VELOCITY]
        expected_b = self.rotation.T @ velocity + cross(self.angular_velocity_b, mount.position)
        jacobian = np.zeros((3, _SIZE))
        jacobian[:, _VELOCITY] = scale * self.rotation.T
        jacobian[:, _ATTITUDE] = scale * self.rotation.T @ _skew(velocity)
        jacobian[:, _DVL_SCALE] = expected_b
        jacobian[:, _DVL_BIAS] = _IDENTITY[:3, :3]
        error = mount.rotation @ measured - scale * expected_b - self._state[_DVL_BIAS]
        if self._fuse(mount, "velocity", jacobian, error, 0.01**2 * np.eye(3)):
            self._velocity_time = self._aided_time = self._time

    def _fuse_barometer(self, mount: Mount, pressure: float) -> None:
        """Update by the standard atmosphere, with an unknown offset. Noise is estimated from successive readings."""
        if not pressure > 0.0:
            return
        altitude = (1.0 - (pressure / 101325.0) ** (1.0 / 5.25588)) / 2.25577e-5
        error = altitude - self.sensor_pose(mount)[0][2]
        if self._altitude is None:
            self._state[_BAROMETER] = error
        else:
            change = min((error - self._altitude) ** 2 / 2, 9.0 * self._altitude_noise)
            self._altitude_noise += 0.05 * (change + 1e-4 - self._altitude_noise)
        self._altitude, noise = error, np.array([[self._altitude_noise + 0.1**2]])
        self._fuse(mount, "height", _IDENTITY[2:3] + _IDENTITY[_BAROMETER], error - self._state[_BAROMETER:], noise)

    def _fuse_gps(self, mount: Mount, reading: Any) -> None:
        stated = reading.covariance[0].diagonal()
        variances = np.where(np.isfinite(stated) & (stated >= 0.0), stated, _DEFAULT_GPS_VARIANCE)
        decay, self._fix_time = math.exp(min(self._fix_time - self._time, 0.0) / _GPS_CORRELATION_TIME), self._time
        self._state[_GPS] *= decay
        self._covariance[_GPS] *= decay
        self._covariance[:, _GPS] *= decay
        self._covariance[_GPS, _GPS] += np.diag(variances * (1.0 - decay**2))

        error = reading.position[0] - self.sensor_pose(mount)[0] - self._state[_GPS]
        noise = np.diag(_GPS_WHITE_NOISE**2 * variances + 0.05**2)
        used = self._fuse(mount, "position", _IDENTITY[_POSITION] + _IDENTITY[_GPS], error, noise)
        error = reading.velocity[0] - self.velocity - self.rotation @ cross(self.angular_velocity_b, mount.position)
        if self._fuse(mount, "velocity", _IDENTITY[_VELOCITY], error, 0.07**2 * np.eye(3)) or used:
            self._velocity_time = self._aided_time = self._time

    def _fuse(self, mount: Mount, quantity: str, jacobian: Array, error: Array, noise: Array) -> bool:
        """Apply a measurement update, unless its gate rejects it. Returns whether it was applied."""
        if not math.isfinite(error.sum() + noise.sum()):
            return False
        settings, measured, causes = _GATES[quantity]
        if (gate := self._gates.get((mount.name, quantity))) is None:
            gate = self._gates[mount.name, quantity] = InnovationGate(*settings)
        error = error - gate.offset
        if quantity == "heading" and abs(error[0]) > math.pi:
            error[0] = wrap_angle(error[0])
        self._propagate_covariance()
        result = gate.classify(self._time, error, jacobian @ self._covariance @ jacobian.T + noise)
        if result in ("jumped", "drifted"):
            self._covariance += np.diag(_inflation((measured, math.hypot(*error))) + causes * (result == "drifted"))
        if result == "jumped" and mount.type == "dvl" and self._time - self._usbl_time < 3.0:
            # Either a knock that the IMU missed or a fault, and the next fixes will tell which.
            self._covariance += np.diag(_inflation((_DVL_BIAS, math.hypot(*error))))
        if result != "outlier":
            self._correct(jacobian, error, noise)
        return result != "outlier"

    def _propagate_covariance(self) -> None:
        """Propagate the covariance to now. It is only needed at updates, which are rarer than IMU samples."""
        if (dt := self._time - self._covariance_time) > 0.0:
            step = _IDENTITY.copy()
            step[_POSITION, _VELOCITY] = dt * _IDENTITY[:3, :3]
            step[_VELOCITY, _ATTITUDE] = -dt * _skew(-_GRAVITY_W)
            step[_VELOCITY, _ACCELEROMETER] = step[_ATTITUDE, _GYRO] = -dt * self.rotation
            self._covariance = step @ self._covariance @ step.T + np.diag(self._process_noise**2 * dt)
            self._covariance_time = self._time

    def _correct(self, jacobian: Array, error: Array, noise: Array) -> None:
        self._propagate_covariance()
        cross_covariance = jacobian @ self._covariance
        gain = np.linalg.solve(cross_covariance @ jacobian.T + noise, cross_covariance).T
        change, covariance = gain @ error, self._covariance - gain @ cross_covariance
        self._covariance = (covariance + covariance.T) / 2
        self._state += change
        self.rotation = _exp_so3(change[_ATTITUDE]) @ self.rotation
