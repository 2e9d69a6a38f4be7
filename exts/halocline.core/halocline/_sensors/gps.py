"""A satellite receiver."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._geodesy import to_geodetic
from halocline._sensors.base import Sample, Sensor, where_valid
from halocline._sensors.navigation import Error
from halocline._sensors.readings import Floats, Reading
from halocline._spec.tasks import Seconds

_FEWEST_SATELLITES = 4
# Twelve, spread evenly over the sky above 15 degrees.
_RISE, _AROUND = np.linspace(0.98, 0.26, 12), np.arange(12) * np.pi * (3 - np.sqrt(5))
_SATELLITES = np.column_stack(
    [np.sqrt(1 - _RISE**2)[:, None] * np.column_stack([np.cos(_AROUND), np.sin(_AROUND)]), _RISE]
)


@dataclass(frozen=True)
class GpsReading(Reading):
    """Valid with the antenna in air and four satellites in sight."""

    latitude: Floats
    """WGS 84 [deg], shape (envs,)."""
    longitude: Floats
    altitude: Floats
    """Over the ellipsoid [m]."""
    position: Floats
    """The same fix in the world frame [m], shape (envs, 3)."""
    velocity: Floats
    """Of the antenna: east, north and up [m/s], shape (envs, 3)."""
    covariance: Floats
    """Of `position` [m^2], shape (envs, 3, 3)."""


class Gps(Sensor):
    @dataclass(frozen=True)
    class Settings:
        """Our estimates for a receiver with no corrections."""

        horizontal_error: Error = 1.2
        """Along each axis [m]."""
        vertical_error: Error = 2.5
        drift_time: Seconds = 60.0
        """After about this long, the error is a new one."""
        velocity_noise: Error = 0.05

    default_rate_hz = 5.0
    _offsets = (("position", 3), ("velocity", 3))
    _JITTER = 0.1
    """The part of the error that is new in each fix."""

    def measure(self, sample: Sample) -> GpsReading:
        settings, world = self.settings, self._world
        sky = np.broadcast_to(_SATELLITES, (world.num_envs, *_SATELLITES.shape))
        in_sight = np.isinf(world.scene.cast(sample._bodies, sample.position[:, None], sky, np.inf)).sum(axis=1)
        valid = ~sample._submerged() & (in_sight >= _FEWEST_SATELLITES)

        # The drift turns from one keyed draw to the next, so it keeps its variance and depends on no earlier read.
        part, knot = math.modf(sample.time / settings.drift_time)
        before, after = (self._normal(0, 2**32 + int(knot) + step, (3,)) for step in (0, 1))
        drift = before * np.cos(part * np.pi / 2) + after * np.sin(part * np.pi / 2)
        spread = np.array([settings.horizontal_error, settings.horizontal_error, settings.vertical_error])
        position = sample.position + spread * (drift * np.sqrt(1 - self._JITTER**2) + self._JITTER * sample.noise(3))
        position += sample._offset("position")
        place = to_geodetic(position, world.origin.latitude_deg, world.origin.longitude_deg, world.origin.altitude)
        velocity = sample.velocity + sample._offset("velocity") + settings.velocity_noise * sample.noise(3)
        covariance = np.tile(np.diag((self._spec.noise * spread) ** 2), (world.num_envs, 1, 1))
        return GpsReading(
            sample.time, valid, *(where_valid(valid, each) for each in (*place, position, velocity, covariance))
        )
