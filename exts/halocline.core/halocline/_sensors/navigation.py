"""Sensors of the vehicle's own motion and of the water around it. Each error setting is a standard deviation."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from halocline._frames import GRAVITY, Array, unrotate
from halocline._sensors.base import Sample, Sensor, always
from halocline._sensors.readings import CompassReading, ImuReading, PressureReading, TemperatureReading
from halocline._spec.schema import Within

Error = Annotated[float, Within(0, 1e6)]
ATMOSPHERE = 101325.0
_UP = np.array([0.0, 0.0, 1.0])


def air_pressure(height: Array) -> Array:
    """The standard atmosphere, from the water's level up [Pa]."""
    return ATMOSPHERE * (1.0 - 2.25577e-5 * np.clip(height, 0.0, 4e4)) ** 5.25588


class Imu(Sensor):
    """An integrating IMU: each reading is the mean over the interval since the one before."""

    @dataclass(frozen=True)
    class Settings:
        """Noise densities are the ICM-20602's. Biases are our estimate of what a start-up calibration leaves."""

        gyro_noise: Error = 7.0e-5
        """[rad/s/sqrt(Hz)]"""
        gyro_bias: Error = 1.0e-3
        accelerometer_noise: Error = 9.8e-4
        """[m/s^2/sqrt(Hz)]"""
        accelerometer_bias: Error = 0.03

    default_rate_hz = 100.0
    _offsets = (("angular_velocity", 3), ("linear_acceleration", 3))
    _is_inertial = True

    def measure(self, sample: Sample) -> ImuReading:
        settings, noise = self.settings, sample.noise(2, 3) * self.rate_hz**0.5
        gyro_error = settings.gyro_bias * self.bias("gyro", 3) + settings.gyro_noise * noise[:, 0]
        error = settings.accelerometer_bias * self.bias("accelerometer", 3) + settings.accelerometer_noise * noise[:, 1]
        if self._carrier.faults:
            gyro_error += sample._offset("angular_velocity")
            error += sample._offset("linear_acceleration")
        acceleration, angular_velocity = sample._mean_rates()
        return ImuReading(
            sample.time,
            always(sample),
            angular_velocity=angular_velocity + gyro_error,
            linear_acceleration=unrotate(sample.rotation, acceleration + GRAVITY * _UP) + error,
        )


class Compass(Sensor):
    @dataclass(frozen=True)
    class Settings:
        heading_bias_deg: Error = 1.0
        heading_noise_deg: Error = 0.5

    default_rate_hz = 20.0
    _offsets = (("heading_deg", 1),)
    # A mid-northern field, with no declination [T].
    _LEVEL_FIELD, _DOWN_FIELD = 20e-6, 44e-6

    def measure(self, sample: Sample) -> CompassReading:
        settings = self.settings
        error = np.radians(
            settings.heading_bias_deg * self.bias("heading")
            + settings.heading_noise_deg * sample.noise()
            + sample._offset("heading_deg")
        )
        heading = np.arctan2(sample.rotation[:, 1, 0], sample.rotation[:, 0, 0]) + error
        # North as this unit feels it, so that the field gives the same wrong heading.
        field = np.stack([np.sin(error), np.cos(error), 0 * error], axis=1) * self._LEVEL_FIELD - self._DOWN_FIELD * _UP
        return CompassReading(
            sample.time, always(sample), (heading + np.pi) % (2 * np.pi) - np.pi, unrotate(sample.rotation, field)
        )


class Pressure(Sensor):
    @dataclass(frozen=True)
    class Settings:
        """The noise is a Bar30's. The bias is our estimate of what zeroing at the surface leaves."""

        pressure_noise: Error = 22.0
        """[Pa]"""
        pressure_bias: Error = 100.0

    default_rate_hz = 20.0
    _offsets = (("pressure", 1),)

    def measure(self, sample: Sample) -> PressureReading:
        water = self._world.water
        weight = water.spec.density * GRAVITY
        error = self.settings.pressure_bias * self.bias("pressure") + self.settings.pressure_noise * sample.noise()
        gauge = weight * water.flow(sample.position, sample.time)[1] + error + sample._offset("pressure")
        gauge += air_pressure(sample.position[:, 2] - water.spec.level) - ATMOSPHERE
        return PressureReading(sample.time, always(sample), ATMOSPHERE + gauge, gauge / weight)


class Thermometer(Sensor):
    @dataclass(frozen=True)
    class Settings:
        temperature_noise: Error = 0.01
        temperature_bias: Error = 0.05

    default_rate_hz = 2.0
    _offsets = (("temperature", 1),)

    def measure(self, sample: Sample) -> TemperatureReading:
        settings = self.settings
        error = settings.temperature_bias * self.bias("temperature") + settings.temperature_noise * sample.noise()
        error += sample._offset("temperature")
        return TemperatureReading(
            sample.time, always(sample), self._world.water.temperature(sample.position[:, 2]) + error
        )
