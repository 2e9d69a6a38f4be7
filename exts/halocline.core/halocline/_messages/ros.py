"""Build and serialise standard ROS 2 messages, with the definitions of ROS 2 Jazzy."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from numpy.typing import ArrayLike
from rosbags.typesys import Stores, get_typestore

Contents = dict[str, Any]
"""Messages by what their topic adds to a sensor's name."""


@dataclass(frozen=True)
class Message:
    topic: str
    type: str
    nanoseconds: int
    data: bytes
    """CDR."""
    latched: bool = False


@cache
def typestore() -> Any:
    return get_typestore(Stores.ROS2_JAZZY)


def make(name: str, /, *args: Any, **fields: Any) -> Any:
    """`name` is such as sensor_msgs/Imu."""
    return typestore().types[name.replace("/", "/msg/")](*args, **fields)


def nanoseconds(time: float) -> int:
    return round(time * 1e9)


def header(time: float, frame: str) -> Any:
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(nanoseconds(time), 10**9)), frame)


def geometry(kind: str, values: ArrayLike) -> Any:
    """A Vector3, Point or Quaternion."""
    return make(f"geometry_msgs/{kind}", *map(float, values))  # type: ignore[arg-type]


def pose(position: ArrayLike, orientation: ArrayLike) -> Any:
    return make("geometry_msgs/Pose", geometry("Point", position), geometry("Quaternion", orientation))


def twist(linear: ArrayLike, angular: ArrayLike) -> Any:
    return make("geometry_msgs/Twist", geometry("Vector3", linear), geometry("Vector3", angular))


def encode(topic: str, time: float, content: Any, latched: bool = False) -> Message:
    kind = content.__msgtype__
    return Message(topic, kind, nanoseconds(time), bytes(typestore().serialize_cdr(content, kind)), latched)
