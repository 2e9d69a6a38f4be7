"""Sensor reading types. Arrays have the environment as their first axis, unless their shape says otherwise."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
T = TypeVar("T")


class Lazy(Generic[T]):
    """A lazily evaluated part of a reading, computed on first access or when pickled."""

    def __init__(self, compute: Callable[[], T] | None, value: Any = None) -> None:
        self._compute, self._value = compute, value

    def get(self) -> T:
        if self._compute is not None:
            self._value = self._compute()
            self._compute = None
        return self._value

    def __deepcopy__(self, memo: Any) -> "Lazy[T]":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, (None, self.get())


@dataclass(frozen=True)
class Reading:
    time: float
    """When it was sampled [s]."""
    valid: NDArray[np.bool_]
    """Validity, shape (envs,). Where it is false, the measured values are NaN."""


@dataclass(frozen=True)
class ImuReading(Reading):
    """IMU rates, averaged over the interval since the previous sample."""

    angular_velocity: Floats
    """Sensor frame [rad/s], shape (envs, 3)."""
    linear_acceleration: Floats
    """Specific force, so +g upward at rest; sensor frame [m/s^2], shape (envs, 3)."""


@dataclass(frozen=True)
class CompassReading(Reading):
    heading: Floats
    """Heading of the sensor's x axis, anticlockwise from east [rad], shape (envs,)."""
    magnetic_field: Floats
    """Sensor frame [T], shape (envs, 3)."""


@dataclass(frozen=True)
class PressureReading(Reading):
    pressure: Floats
    """Absolute pressure [Pa], shape (envs,)."""
    depth: Floats
    """The depth of still water that would give this pressure [m], shape (envs,)."""


@dataclass(frozen=True)
class TemperatureReading(Reading):
    temperature: Floats
    """Water temperature [deg C], shape (envs,)."""


@dataclass(frozen=True)
class RangeReading(Reading):
    """A single range, from an altimeter or a proximity sensor."""

    range: Floats
    """Range to the nearest echo in the beam [m], shape (envs,). Infinite with no echo."""


@dataclass(frozen=True)
class DvlReading(Reading):
    """Bottom track from a four-beam Doppler velocity log; valid when at least three beams reach the seabed."""

    velocity: Floats
    """The sensor's velocity over the ground, sensor frame [m/s], shape (envs, 3)."""
    altitude: Floats
    """Distance to the seabed along the sensor's axis [m], shape (envs,)."""
    ranges: Floats
    """Range along each beam [m], shape (envs, 4). Infinite with no echo."""


@dataclass(frozen=True)
class UsblReading(Reading):
    position: Floats
    """The sensor's position, world frame [m], shape (envs, 3)."""
    range: Floats
    """Range from the station's transceiver [m], shape (envs,)."""
    covariance: Floats
    """Covariance of `position`, as the instrument would report it [m^2], shape (envs, 3, 3)."""


@dataclass(frozen=True)
class MultibeamReading(Reading):
    """Multibeam ranges, for a fan of beams in the sensor's xy plane."""

    ranges: Floats
    """Ranges [m], shape (envs, beams). Infinite with no echo."""
    bearings: Floats
    """Angles to port of the sensor's axis, ascending [rad], shape (beams,)."""

    def points(self, env: int = 0) -> Floats:
        """The echoes in the sensor frame [m], shape (echoes, 3)."""
        has_echo = np.isfinite(self.ranges[env])
        bearings = self.bearings[has_echo]
        return self.ranges[env, has_echo, None] * np.stack([np.cos(bearings), np.sin(bearings), 0 * bearings], axis=1)


@dataclass(frozen=True)
class Image(Reading):
    """A camera image without ground truth, as a real camera would give."""

    rgb: NDArray[np.uint8]
    """sRGB, shape (envs, height, width, 3)."""
    intrinsics: Floats
    """Pinhole matrix, with pixel centres at integers, shape (3, 3)."""


@dataclass(frozen=True)
class Detection:
    """Ground-truth detection of a visible object, with its whole 3D bounding box, occluded parts included."""

    name: str
    label: str
    instance: int
    """Its ID in `instances`, constant through a run."""
    center: Floats
    """Camera frame: x ahead, y to the left, z up [m]."""
    orientation: Floats
    """From the box's axes to the camera's, as a quaternion xyzw."""
    size: Floats
    """Extent along its own axes [m]."""
    pixels: int
    """Number of pixels that show it."""
    bounds: tuple[int, int, int, int]
    """2D bounding box of those pixels: first column, first row, last column and last row."""


@dataclass(frozen=True)
class CameraReading(Image):
    """An image with its ground truth."""

    depth: Floats
    """Depth along the camera's axis [m], shape (envs, height, width). Infinite where nothing is hit."""
    labels: NDArray[np.int32]
    """Semantic segmentation, as indices into `Simulation.labels`, shape (envs, height, width)."""
    instances: NDArray[np.int32]
    """Instance segmentation: an ID for each object, and 0 for scenery, shape (envs, height, width)."""
    _detections: Lazy[list[list[Detection]]] = field(repr=False, compare=False)

    @property
    def detections(self) -> list[list[Detection]]:
        """A list for each environment, nearest first."""
        return self._detections.get()


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else ()


def copy_reading(value: Any) -> Any:
    """Copy a reading, so that a reader who draws on an image changes no later read and no recording.

    Like `copy.deepcopy`, but several times faster, and lazy parts stay lazy.
    """
    kind: Any = type(value)
    if isinstance(value, np.ndarray):
        return value.copy("K")
    if kind is list:
        return [copy_reading(each) for each in value]
    if kind is Lazy:
        return Lazy(lambda: copy_reading(value.get()))
    if not (names := _field_names(kind)):
        return value
    result = object.__new__(kind)
    # A third-party reading may have attributes beyond its fields.
    getattr(result, "__dict__", {}).update(getattr(value, "__dict__", {}))
    for name in names:
        object.__setattr__(result, name, copy_reading(getattr(value, name)))
    return result
