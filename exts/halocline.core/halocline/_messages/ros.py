"""Define, build and serialise ROS 2 messages, with no ROS installed."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from numpy.typing import ArrayLike
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

# The types that rosbags lacks, in wire order: marine_acoustic_msgs 2.1.0, vision_msgs 4.1.1 and octomap_msgs 2.0.0.
_HEADER = "std_msgs/Header header"
_DTYPES = ("UINT8", "INT8", "UINT16", "INT16", "UINT32", "INT32", "UINT64", "INT64", "FLOAT32", "FLOAT64")

DEFINITIONS = {
    "marine_acoustic_msgs/msg/Dvl": f"""
        uint8 DVL_MODE_BOTTOM=1; uint8 DVL_MODE_WATER=2; uint8 DVL_TYPE_PISTON=0; uint8 DVL_TYPE_PHASED_ARRAY=1;
        {_HEADER}; uint8 velocity_mode; uint8 dvl_type; geometry_msgs/Vector3 velocity; float64[9] velocity_covar;
        float64 altitude; float64 course_gnd; float64 speed_gnd; uint8 num_good_beams; float32 sound_speed;
        bool beam_ranges_valid; bool beam_velocities_valid; geometry_msgs/Vector3[4] beam_unit_vec; float64[4] range;
        float32[4] range_covar; float32[4] beam_quality; float32[4] beam_velocity; float32[4] beam_velocity_covar""",
    "marine_acoustic_msgs/msg/PingInfo": """
        float32 frequency; float32 sound_speed; float32[] tx_beamwidths; float32[] rx_beamwidths""",
    "marine_acoustic_msgs/msg/SonarImageData": "".join(f"uint32 DTYPE_{name}={n};" for n, name in enumerate(_DTYPES))
    + "bool is_bigendian; uint32 dtype; uint32 beam_count; uint8[] data",
    "marine_acoustic_msgs/msg/ProjectedSonarImage": f"""
        {_HEADER}; PingInfo ping_info; geometry_msgs/Vector3[] beam_directions; float32[] ranges;
        SonarImageData image""",
    "marine_acoustic_msgs/msg/DetectionFlag": """
        uint8 DETECT_OK=0; uint8 DETECT_BAD_SONAR=1; uint8 DETECT_BAD_FILTER=2; uint8 DETECT_BAD_USER=4; uint8 flag""",
    "marine_acoustic_msgs/msg/SonarDetections": f"""
        {_HEADER}; PingInfo ping_info; DetectionFlag[] flags; float32[] two_way_travel_times; float32[] tx_delays;
        float32[] intensities; float32[] tx_angles; float32[] rx_angles""",
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": f"{_HEADER}; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id",
    "vision_msgs/msg/Detection3DArray": f"{_HEADER}; Detection3D[] detections",
    "octomap_msgs/msg/Octomap": f"{_HEADER}; bool binary; string id; float64 resolution; int8[] data",
}


_STORES = {
    "humble": Stores.ROS2_HUMBLE,
    "jazzy": Stores.ROS2_JAZZY,
    "kilted": Stores.ROS2_KILTED,
    "lyrical": Stores.ROS2_LYRICAL,
}


@dataclass(frozen=True)
class RosMessage:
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
    register(store, DEFINITIONS)
    return store


def full_name(name: str) -> str:
    """The full type name: sensor_msgs/msg/Imu for sensor_msgs/Imu."""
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
