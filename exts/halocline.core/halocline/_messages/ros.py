"""Build and serialise ROS 2 messages, with no ROS installed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from numpy.typing import ArrayLike
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from halocline._messages.definitions import FIELDS

_STORES = {
    "humble": Stores.ROS2_HUMBLE,
    "jazzy": Stores.ROS2_JAZZY,
    "kilted": Stores.ROS2_KILTED,
    "lyrical": Stores.ROS2_LYRICAL,
}


@dataclass(frozen=True)
class Message:
    topic: str
    type: str
    nanoseconds: int
    data: bytes
    """The message, serialised as CDR."""
    latched: bool = False


def choose_distro(setting: str) -> str:
    if setting != "auto":
        return setting
    found = os.environ.get("ROS_DISTRO", "").strip().lower()
    return found if found in _STORES else "jazzy"


def register(store: Any, definitions: Mapping[str, str]) -> None:
    types: dict[str, Any] = {}
    for name, fields in definitions.items():
        types |= get_types_from_msg("\n".join(field.strip() for field in fields.split(";")), name)
    store.register(types)


@cache
def typestore(distro: str) -> Any:
    store = get_typestore(_STORES[distro])
    register(store, FIELDS)
    return store


def full_name(name: str) -> str:
    """From sensor_msgs/Imu to sensor_msgs/msg/Imu."""
    return name.replace("/", "/msg/")


def make(name: str, /, *args: Any, **fields: Any) -> Any:
    """Build a message with Jazzy's fields. A distribution that has fewer leaves the others out when it serialises."""
    return typestore("jazzy").types[full_name(name)](*args, **fields)


def nanoseconds(time: float) -> int:
    return round(time * 1e9)


def stamp(time: float) -> Any:
    return make("builtin_interfaces/Time", *divmod(nanoseconds(time), 10**9))


def header(time: float, frame: str) -> Any:
    return make("std_msgs/Header", stamp(time), frame)


def geometry(kind: str, values: ArrayLike) -> Any:
    """A Vector3, Point or Quaternion."""
    return make(f"geometry_msgs/{kind}", *map(float, values))  # type: ignore[arg-type]


def pose(position: ArrayLike, orientation: ArrayLike) -> Any:
    return make("geometry_msgs/Pose", geometry("Point", position), geometry("Quaternion", orientation))


def twist(linear: ArrayLike, angular: ArrayLike) -> Any:
    return make("geometry_msgs/Twist", geometry("Vector3", linear), geometry("Vector3", angular))
