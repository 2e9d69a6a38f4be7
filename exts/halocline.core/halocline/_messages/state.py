"""ROS messages for the ground-truth state: poses, TF frames, actuators and the battery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from halocline._frames import Array, cross, matrix_from_quat, quat_from_matrix
from halocline._messages.ros import geometry, header, make, pose, stamp, twist
from halocline._messages.vehicle_probe import Output
from halocline._sensors.base import Sensor
from halocline._sim.vehicle import Vehicle

T = TypeVar("T")
_UNKNOWN = np.zeros(36)


@dataclass(frozen=True, eq=False)
class SimSnapshot:
    """The state at one time, which state topics take in place of a reading."""

    time: float
    streamed: frozenset[Sensor] = frozenset()
    """The ZEDs whose frames a real wrapper is sending."""
    text: str = ""
    _results: dict[Any, Any] = field(default_factory=dict)

    def get(self, read: Callable[[], T]) -> T:
        """The result of a method that reads the state, which is called only once for this snapshot."""
        if (result := self._results.get(read)) is None:
            result = self._results[read] = read()
        return result


@dataclass(frozen=True)
class TfLink:
    """A TF frame's transform in its parent."""

    parent: str
    child: str
    transform: Any
    emulated_zed: Sensor | None = None

    def stamped(self, time: float) -> Any:
        return make("geometry_msgs/TransformStamped", header(time, self.parent), self.child, self.transform)


def transform(offset: Any = (0.0, 0.0, 0.0), rotation: Array | None = None) -> Any:
    return _transform(offset, (0.0, 0.0, 0.0, 1.0) if rotation is None else quat_from_matrix(rotation))


def _transform(offset: Any, orientation: Any) -> Any:
    return make("geometry_msgs/Transform", geometry("Vector3", offset), geometry("Quaternion", orientation))


def tf_message(fixed: list[TfLink], moving: list[tuple[Vehicle, str, str]], snapshot: SimSnapshot) -> Any:
    """A TFMessage. `moving` has each vehicle with its parent frame and its own."""
    links = [link for link in fixed if link.emulated_zed not in snapshot.streamed]
    links += [TfLink(odom, body, _transform(each.position[0], each.orientation[0])) for each, odom, body in moving]
    return make("tf2_msgs/TFMessage", [link.stamped(snapshot.time) for link in links])


def clock(snapshot: SimSnapshot) -> Any:
    return make("rosgraph_msgs/Clock", stamp(snapshot.time))


def odometry(frames: tuple[str, str], time: float, numbers: Sequence[float]) -> Any:
    """Odometry from a position, a quaternion and a twist in the child frame."""
    return make(
        "nav_msgs/Odometry",
        header(time, frames[0]),
        frames[1],
        make("geometry_msgs/PoseWithCovariance", pose(numbers[:3], numbers[3:7]), _UNKNOWN),
        make("geometry_msgs/TwistWithCovariance", twist(numbers[7:10], numbers[10:]), _UNKNOWN),
    )


def mounted_odometry(
    vehicle: Vehicle, frames: tuple[str, str], mount: tuple[Array, Array], snapshot: SimSnapshot
) -> Any:
    """Odometry of a frame with this position and rotation on the body."""
    position, orientation = vehicle.position[0], vehicle.orientation[0]
    velocity, omega, rotation = vehicle.linear_velocity[0], vehicle.angular_velocity[0], matrix_from_quat(orientation)
    arm, rotation = rotation @ mount[0], rotation @ mount[1]
    position, velocity, orientation = position + arm, velocity + cross(omega, arm), quat_from_matrix(rotation)
    return odometry(frames, snapshot.time, [*position, *orientation, *velocity @ rotation, *omega @ rotation])


def pose_stamped(vehicle: Vehicle, frame: str, mount: tuple[Array, Array], snapshot: SimSnapshot) -> Any:
    whole = mounted_odometry(vehicle, (frame, ""), mount, snapshot)
    return make("geometry_msgs/PoseStamped", whole.header, whole.pose.pose)


def actuator_commands(frame: str, time: float, numbers: Sequence[float]) -> Any:
    """Each channel's command, as the `effort` of the joints u1, u2 and so on."""
    names, none = [f"u{index + 1}" for index in range(len(numbers))], np.zeros(0)
    return make("sensor_msgs/JointState", header(time, frame), names, none, none, np.array(numbers, dtype=np.float64))


def actuator_outputs(outputs: Sequence[Output], frame: str, time: float, numbers: Sequence[float]) -> Any:
    """Actuator outputs: angles as `position`, speeds as `velocity` and thrusts as `effort`.

    An actuator has NaN for a quantity that it lacks, and a list is empty if they all lack it.
    """
    names = list(dict.fromkeys(each.actuator for each in outputs))

    def column(quantity: str) -> Array:
        found = {each.actuator: n for each, n in zip(outputs, numbers, strict=True) if each.quantity == quantity}
        return np.array([found.get(name, np.nan) for name in names] if found else [], dtype=np.float64)

    return make("sensor_msgs/JointState", header(time, frame), names, *map(column, ("angle", "speed", "thrust")))


def _wrench(numbers: Sequence[float]) -> Any:
    return make("geometry_msgs/Wrench", geometry("Vector3", numbers[:3]), geometry("Vector3", numbers[3:]))


SETPOINTS: dict[str, tuple[str, int, Callable[[Sequence[float]], Any]]] = {
    "wrench": ("geometry_msgs/WrenchStamped", 6, _wrench),
    "velocity": ("geometry_msgs/TwistStamped", 6, lambda numbers: twist(numbers[:3], numbers[3:])),
    "pose": ("geometry_msgs/PoseStamped", 7, lambda numbers: pose(numbers[:3], numbers[3:])),
}
"""By mode: the message type, the count of numbers, and a builder of what follows the header."""


def setpoint(mode: str, frame: str, time: float, numbers: Sequence[float]) -> Any:
    kind, _, build = SETPOINTS[mode]
    return make(kind, header(time, frame), build(numbers))


def battery(vehicle: Vehicle, frame: str, snapshot: SimSnapshot) -> Any:
    telemetry = snapshot.get(vehicle.telemetry)
    return make(
        "sensor_msgs/BatteryState",
        header(snapshot.time, frame),
        voltage=float(telemetry.voltage[0]),
        current=-float(telemetry.current[0]),
        percentage=float(telemetry.battery[0]),
        **dict.fromkeys(("temperature", "charge", "capacity", "design_capacity"), np.nan),
        power_supply_status=2,
        power_supply_health=0,
        power_supply_technology=0,
        present=True,
        **dict.fromkeys(("cell_voltage", "cell_temperature"), np.zeros(0, dtype=np.float32)),
        location="",
        serial_number="",
    )
