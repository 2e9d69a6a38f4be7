"""What sensors return. Arrays have the environment as their first axis, unless their shape says otherwise."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Reading:
    time: float
    """When it was sampled [s]."""
    valid: NDArray[np.bool_]
    """Shape (envs,). Where it is false, the measured values are NaN."""


@dataclass(frozen=True)
class ImuReading(Reading):
    angular_velocity: Floats
    """Sensor frame [rad/s], shape (envs, 3)."""
    linear_acceleration: Floats
    """Specific force, so +g upward at rest; sensor frame [m/s^2], shape (envs, 3)."""


@dataclass(frozen=True)
class CompassReading(Reading):
    heading: Floats
    """Of the sensor's x axis, anticlockwise from east [rad], shape (envs,)."""
    magnetic_field: Floats
    """Sensor frame [T], shape (envs, 3)."""


@dataclass(frozen=True)
class PressureReading(Reading):
    pressure: Floats
    """Absolute [Pa], shape (envs,)."""
    depth: Floats
    """The depth of still water that would give this pressure [m], shape (envs,)."""


@dataclass(frozen=True)
class TemperatureReading(Reading):
    temperature: Floats
    """[deg C], shape (envs,)."""


@dataclass(frozen=True)
class RangeReading(Reading):
    """From an altimeter or a proximity sensor."""

    range: Floats
    """To the nearest echo in the beam [m], shape (envs,). Infinite with no echo."""


@dataclass(frozen=True)
class DvlReading(Reading):
    """Bottom track from a four-beam Doppler log; valid when at least three beams find the bed."""

    velocity: Floats
    """Of the sensor over the ground, sensor frame [m/s], shape (envs, 3)."""
    altitude: Floats
    """Along the sensor's axis [m], shape (envs,)."""
    ranges: Floats
    """Along each beam [m], shape (envs, 4). Infinite with no echo."""


@dataclass(frozen=True)
class UsblReading(Reading):
    position: Floats
    """Of the sensor, world frame [m], shape (envs, 3)."""
    range: Floats
    """From the station's transceiver [m], shape (envs,)."""
    covariance: Floats
    """Of `position`, as the instrument would state it [m^2], shape (envs, 3, 3)."""


@dataclass(frozen=True)
class MultibeamReading(Reading):
    """A fan of beams in the sensor's xy plane."""

    ranges: Floats
    """[m], shape (envs, beams). Infinite with no echo."""
    bearings: Floats
    """To port of the sensor's axis, rising [rad], shape (beams,)."""

    def points(self, env: int = 0) -> Floats:
        """The echoes in the sensor frame [m], shape (echoes, 3)."""
        heard = np.isfinite(self.ranges[env])
        bearings = self.bearings[heard]
        return self.ranges[env, heard, None] * np.stack([np.cos(bearings), np.sin(bearings), 0 * bearings], axis=1)


@dataclass(frozen=True)
class Image(Reading):
    """What a real camera would give."""

    rgb: NDArray[np.uint8]
    """sRGB, shape (envs, height, width, 3)."""
    intrinsics: Floats
    """Pinhole matrix, with pixel centres at whole numbers, shape (3, 3)."""


@dataclass(frozen=True)
class CameraReading(Image):
    """An image with its ground truth."""

    depth: Floats
    """Along the camera's axis [m], shape (envs, height, width). Infinite where nothing is hit."""
    labels: NDArray[np.int32]
    """Indices into `Simulation.labels`, shape (envs, height, width)."""
