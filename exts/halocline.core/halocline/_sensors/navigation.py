"""Navigation sensors: IMU, compass, pressure, temperature and GPS. Each error setting is a standard deviation."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from halocline._frames import GRAVITY, Array, unrotate
from halocline._geodesy import to_geodetic
from halocline._sensors.base import BuiltInSensor, FullSample, all_valid, sampler_of, where_valid
from halocline._sensors.readings import CompassReading, Floats, ImuReading, PressureReading, Reading, TemperatureReading
from halocline._spec.schema import Within
from halocline._spec.tasks import Seconds

StdDev = Annotated[float, Within(0, 1e6)]
ATMOSPHERE = 101325.0
_UP = np.array([0.0, 0.0, 1.0])


def air_pressure(height: Array) -> Array:
    """Air pressure in the standard atmosphere, at a height above the water's level [Pa]."""
    return ATMOSPHERE * (1.0 - 2.25577e-5 * np.clip(height, 0.0, 4e4)) ** 5.25588


class Imu(BuiltInSensor):
    """An integrating IMU: each reading is the mean over the interval since the one before."""

    @dataclass(frozen=True)
    class Settings:
        """IMU noise. Densities are the ICM-20602's; biases are our estimate of what start-up calibration leaves."""

        gyro_noise: StdDev = 7.0e-5
        """Noise density [rad/s/sqrt(Hz)]."""
        gyro_bias: StdDev = 1.0e-3
        """[rad/s]"""
        accelerometer_noise: StdDev = 9.8e-4
        """Noise density [m/s^2/sqrt(Hz)]."""
        accelerometer_bias: StdDev = 0.03
        """[m/s^2]"""

    default_rate_hz = 100.0
    fault_quantities = (("angular_velocity", 3), ("linear_acceleration", 3))
    is_inertial = True

    def measure(self, sample: FullSample) -> ImuReading:
        settings, noise = self.settings, sample.noise(2, 3) * self.rate_hz**0.5
        gyro_error = settings.gyro_bias * self.bias("gyro", 3) + settings.gyro_noise * noise[:, 0]
        error = settings.accelerometer_bias * self.bias("accelerometer", 3) + settings.accelerometer_noise * noise[:, 1]
        if self._mount.faults:
            gyro_error += sample.fault_offset("angular_velocity")
            error += sample.fault_offset("linear_acceleration")
        acceleration, angular_velocity = sample.mean_rates()
        return ImuReading(
            sample.time,
            all_valid(sample),
            angular_velocity=angular_velocity + gyro_error,
            linear_acceleration=unrotate(sample.rotation, acceleration + GRAVITY * _UP) + error,
        )


class Compass(BuiltInSensor):
    @dataclass(frozen=True)
    class Settings:
        heading_bias_deg: StdDev = 1.0
        heading_noise_deg: StdDev = 0.5

    default_rate_hz = 20.0
    fault_quantities = (("heading_deg", 1),)
    # A mid-northern field, with no declination [T].
    _NORTH_FIELD, _DOWN_FIELD = 20e-6, 44e-6

    def measure(self, sample: FullSample) -> CompassReading:
        settings = self.settings
        error = np.radians(
            settings.heading_bias_deg * self.bias("heading")
            + settings.heading_noise_deg * sample.noise()
            + sample.fault_offset("heading_deg")
        )
        heading = np.arctan2(sample.rotation[:, 1, 0], sample.rotation[:, 0, 0]) + error
        # North is rotated by the error, so that the field gives the same wrong heading.
        field = np.stack([np.sin(error), np.cos(error), 0 * error], axis=1) * self._NORTH_FIELD - self._DOWN_FIELD * _UP
        return CompassReading(
            sample.time, all_valid(sample), (heading + np.pi) % (2 * np.pi) - np.pi, unrotate(sample.rotation, field)
        )


class Pressure(BuiltInSensor):
    @dataclass(frozen=True)
    class Settings:
        """Pressure errors. The noise is a Bar30's; the bias is our estimate of what zeroing at the surface leaves."""

        pressure_noise: StdDev = 22.0
        """Noise of each reading [Pa]."""
        pressure_bias: StdDev = 100.0
        """[Pa]"""

    default_rate_hz = 20.0
    fault_quantities = (("pressure", 1),)

    def measure(self, sample: FullSample) -> PressureReading:
        water = self._context.water
        weight = water.spec.density * GRAVITY
        error = self.settings.pressure_bias * self.bias("pressure") + self.settings.pressure_noise * sample.noise()
        gauge = weight * water.flow(sample.position, sample.time)[1] + error + sample.fault_offset("pressure")
        gauge += air_pressure(sample.position[:, 2] - water.spec.level) - ATMOSPHERE
        return PressureReading(sample.time, all_valid(sample), ATMOSPHERE + gauge, gauge / weight)


class Thermometer(BuiltInSensor):
    @dataclass(frozen=True)
    class Settings:
        temperature_noise: StdDev = 0.01
        temperature_bias: StdDev = 0.05

    default_rate_hz = 2.0
    fault_quantities = (("temperature", 1),)

    def measure(self, sample: FullSample) -> TemperatureReading:
        settings = self.settings
        error = settings.temperature_bias * self.bias("temperature") + settings.temperature_noise * sample.noise()
        error += sample.fault_offset("temperature")
        return TemperatureReading(
            sample.time, all_valid(sample), self._context.water.temperature(sample.position[:, 2]) + error
        )


_MIN_SATELLITES = 4
# Twelve, spread evenly over the sky above 15 degrees.
_RISE, _AROUND = np.linspace(0.98, 0.26, 12), np.arange(12) * np.pi * (3 - np.sqrt(5))
_SATELLITES = np.column_stack(
    [np.sqrt(1 - _RISE**2)[:, None] * np.column_stack([np.cos(_AROUND), np.sin(_AROUND)]), _RISE]
)


@dataclass(frozen=True)
class GpsReading(Reading):
    """A GPS fix; valid with the antenna in air and four satellites in sight."""

    latitude: Floats
    """WGS 84 [deg], shape (envs,)."""
    longitude: Floats
    altitude: Floats
    """Height over the ellipsoid [m]."""
    position: Floats
    """The same fix in the world frame [m], shape (envs, 3)."""
    velocity: Floats
    """The antenna's velocity: east, north and up [m/s], shape (envs, 3)."""
    covariance: Floats
    """Covariance of `position` [m^2], shape (envs, 3, 3)."""


class Gps(BuiltInSensor):
    @dataclass(frozen=True)
    class Settings:
        """GPS errors: our estimates for a receiver with no corrections."""

        horizontal_error: StdDev = 1.2
        """Error along each axis [m]."""
        vertical_error: StdDev = 2.5
        drift_time: Seconds = 60.0
        """Correlation time of the error [s]."""
        velocity_noise: StdDev = 0.05

    default_rate_hz = 5.0
    fault_quantities = (("position", 3), ("velocity", 3))
    _JITTER = 0.1
    """The share of the error that is white noise."""

    def measure(self, sample: FullSample) -> GpsReading:
        settings, world = self.settings, self._context
        sky = np.broadcast_to(_SATELLITES, (world.num_envs, *_SATELLITES.shape))
        in_sight = np.isinf(world.scene.cast(sample.bodies, sample.position[:, None], sky, np.inf)).sum(axis=1)
        valid = ~sample.submerged() & (in_sight >= _MIN_SATELLITES)

        # The drift rotates from one keyed draw to the next, so its variance is constant and no earlier read affects it.
        part, knot = math.modf(sample.time / settings.drift_time)
        before, after = (sampler_of(self).normal(0, 2**32 + int(knot) + step, (3,)) for step in (0, 1))
        drift = before * np.cos(part * np.pi / 2) + after * np.sin(part * np.pi / 2)
        sigma = np.array([settings.horizontal_error, settings.horizontal_error, settings.vertical_error])
        position = sample.position + sigma * (drift * np.sqrt(1 - self._JITTER**2) + self._JITTER * sample.noise(3))
        position += sample.fault_offset("position")
        geodetic = to_geodetic(position, world.origin.latitude_deg, world.origin.longitude_deg, world.origin.altitude)
        velocity = sample.velocity + sample.fault_offset("velocity") + settings.velocity_noise * sample.noise(3)
        covariance = np.tile(np.diag((self._spec.noise * sigma) ** 2), (world.num_envs, 1, 1))
        return GpsReading(
            sample.time, valid, *(where_valid(valid, each) for each in (*geodetic, position, velocity, covariance))
        )
