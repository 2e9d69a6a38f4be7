"""Copy a reading for its reader, so that drawing on a picture changes no later read and no recording.

What sensors return. Arrays have the environment as their first axis, unless their shape says otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
T = TypeVar("T")


class Later(Generic[T]):
    """A part of a reading that is worked out when it is first asked for, or when it leaves the process."""

    def __init__(self, work: Callable[[], T] | None, value: Any = None) -> None:
        self._work, self._value = work, value

    def get(self) -> T:
        if self._work is not None:
            self._value = self._work()
            self._work = None
        return self._value

    def __deepcopy__(self, memo: Any) -> "Later[T]":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Later, (None, self.get())


@dataclass(frozen=True)
class Reading:
    time: float
    """When it was sampled [s]."""
    valid: NDArray[np.bool_]
    """Shape (envs,). Where it is false, the measured values are NaN."""


@dataclass(frozen=True)
class ImuReading(Reading):
    """Means over the interval since the previous sample."""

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
class Detection:
    """An object that the camera can make out, with the whole of its box, hidden parts too."""

    name: str
    label: str
    instance: int
    """Its number in `instances`, the same all through a run."""
    center: Floats
    """Camera frame: x ahead, y to the left, z up [m]."""
    orientation: Floats
    """From the box's axes to the camera's, as a quaternion xyzw."""
    size: Floats
    """Along its own axes [m]."""
    pixels: int
    """How many show it."""
    bounds: tuple[int, int, int, int]
    """Of those pixels: first column, first row, last column and last row."""


@dataclass(frozen=True)
class CameraReading(Image):
    """An image with its ground truth."""

    depth: Floats
    """Along the camera's axis [m], shape (envs, height, width). Infinite where nothing is hit."""
    labels: NDArray[np.int32]
    """Indices into `Simulation.labels`, shape (envs, height, width)."""
    instances: NDArray[np.int32]
    """A number for each object, and 0 for scenery, shape (envs, height, width)."""
    _detections: Later[list[list[Detection]]] = field(repr=False, compare=False)

    @property
    def detections(self) -> list[list[Detection]]:
        """For each environment, nearest first."""
        return self._detections.get()


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else ()


def copied(value: Any) -> Any:
    """Like `copy.deepcopy`, but several times as quick, and what is worked out later stays so."""
    kind: Any = type(value)
    if isinstance(value, np.ndarray):
        return value.copy("K")
    if kind is list:
        return [copied(each) for each in value]
    if kind is Later:
        return Later(lambda: copied(value.get()))
    if not (names := _field_names(kind)):
        return value
    result = object.__new__(kind)
    # A reading of another package's may hold more than its fields.
    getattr(result, "__dict__", {}).update(getattr(value, "__dict__", {}))
    for name in names:
        object.__setattr__(result, name, copied(getattr(value, name)))
    return result
