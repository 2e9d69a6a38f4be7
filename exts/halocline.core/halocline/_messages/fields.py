"""ROS messages in standard types for a pilot's own values, and for each field of a custom sensor's reading."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._messages.cameras import make_image
from halocline._messages.ros import make
from halocline._messages.topics import TopicFormat
from halocline._sensors.lazy import Lazy

FLOAT, BOOL, TEXT, IMAGE = "std_msgs/Float64", "std_msgs/Bool", "std_msgs/String", "sensor_msgs/Image"
FLOATS = "std_msgs/Float64MultiArray"
_ARRAYS = {
    np.dtype(name.lower()): f"std_msgs/{name}MultiArray"
    for name in ("Float32", "Float64", "Int8", "Int16", "Int32", "Int64", "UInt8", "UInt16", "UInt32", "UInt64")
}
_DTYPES = {kind: dtype for dtype, kind in _ARRAYS.items()}
_MAX_DEPTH = 4
_LOG = logging.getLogger("halocline")


def multi_array(values: Any, kind: str = FLOATS) -> Any:
    """A MultiArray in row-major order. A flat one needs no layout."""
    array = np.asarray(values, dtype=_DTYPES[kind])
    shape = array.shape if array.ndim > 1 else ()
    axes = [
        make("std_msgs/MultiArrayDimension", f"axis{n}", size, int(np.prod(shape[n:]))) for n, size in enumerate(shape)
    ]
    return make(kind, make("std_msgs/MultiArrayLayout", axes, 0), array.ravel())


def _message_type(value: NDArray[Any]) -> str | None:
    if value.dtype.kind == "U":
        return None if value.ndim else TEXT
    if value.dtype.kind not in "biuf":
        return None
    if not value.ndim:
        return BOOL if value.dtype.kind == "b" else FLOAT
    if value.dtype == np.uint8 and value.size and value.shape[2:] == (3,):
        return IMAGE
    return _ARRAYS.get(np.dtype(np.uint8) if value.dtype.kind == "b" else value.dtype, FLOATS)


def _attribute(record: Any, name: str) -> Any:
    value = getattr(record, name, None)
    return value.get() if isinstance(value, Lazy) else value


def _first_environment(value: Any, envs: int) -> NDArray[Any]:
    """A field as an array, less its environment axis. What cannot be one gives an array of objects."""
    if isinstance(value, list) and len(value) == envs:
        value, envs = value[0], -1
    with suppress(TypeError, ValueError, RuntimeError):
        array = np.asarray(np.nan if value is None else value)
        return array[0, ...] if isinstance(value, np.ndarray) and array.shape[:1] == (envs,) else array
    return np.asarray(None)


@dataclass
class Field:
    """One field of a custom sensor's readings. The first reading decides its message type."""

    sensor: str
    path: tuple[str, ...]
    envs: int
    type: str
    shape: tuple[int, ...]
    _warned: bool = False

    def read(self, reading: Any) -> NDArray[Any] | None:
        """The field's value, or None if it is missing or no longer fits the message type."""
        for name in self.path:
            reading = _attribute(reading, name)
        if reading is None:
            return None
        value = _first_environment(reading, self.envs)
        kind = _message_type(value)
        if kind == self.type or (kind and self.type in (FLOATS, "std_msgs/Float32MultiArray") and kind in _DTYPES):
            return value
        if not self._warned:
            self._warned = True
            _LOG.warning(f"{self.sensor}: {'.'.join(self.path)} is left out whenever it does not fit {self.type}.")
        return None

    def build(self, reading: Any, sensor: Any, header: Any) -> Any:
        if (value := self.read(reading)) is None:
            return None
        if self.type == IMAGE:
            return make_image(header, value, "rgb8")
        if self.type == TEXT:
            return make(TEXT, value.item().encode(errors="replace").decode())
        if self.type in _DTYPES:
            return multi_array(value, self.type)
        return make(self.type, bool(value) if self.type == BOOL else float(value))

    @property
    def format(self) -> TopicFormat:
        return TopicFormat("".join(f"/{name}" for name in self.path), self.type, self.build, recorded=True)


def find_fields(sensor: str, record: Any, envs: int, path: tuple[str, ...] = ()) -> Iterator[Field]:
    """The public fields of a reading, and of the dataclasses in it. One that no message can carry is reported."""
    for name in (each.name for each in fields(record) if not each.name.startswith("_")):
        value, place = _attribute(record, name), (*path, name)
        if place == ("time",):
            continue
        if not re.fullmatch(r"[A-Za-z0-9_]+", name):
            _LOG.warning(f"{sensor}: {'.'.join(place)} is not recorded, since ROS takes only ASCII names.")
        elif is_dataclass(value) and len(place) < _MAX_DEPTH:
            yield from find_fields(sensor, value, envs, place)
        elif kind := _message_type(array := _first_environment(value, envs)):
            yield Field(sensor, place, envs, kind, array.shape)
        else:
            _LOG.warning(f"{sensor}: {'.'.join(place)} is not recorded, since it is not numbers, bools or a text.")
