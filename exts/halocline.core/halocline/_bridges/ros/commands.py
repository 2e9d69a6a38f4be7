"""ROS commands: the validation of their messages, and their routing to each vehicle's pilot."""

from collections.abc import Callable
from typing import Any, get_args

import numpy as np

from halocline._bridges.base import BridgeHost
from halocline._bridges.ros.pilot import Mode, RosPilot
from halocline._frames import Array, matrix_from_quat, quat_from_matrix
from halocline._messages.catalog import TopicCatalog
from halocline._messages.topics import Endpoint
from halocline._sim.vehicle import Vehicle

_MODES: dict[str, Mode] = {mode: mode for mode in get_args(Mode)} | {
    "cmd_vel_stamped": "cmd_vel",
    "thruster": "thrusters",
}
_MAX_VALUE = 1e9
_JOY_AXES = ((1, 1.0), (0, 1.0), (4, 1.0), (6, -1.0), (7, 1.0), (3, 1.0))
"""The axis and sign of surge, sway, heave, roll, pitch and yaw, as joy_node numbers an Xbox pad."""
_RELEASE, _MARK, _LAMPS = range(3)


class CommandError(Exception):
    """A command is invalid. The text does not vary with its values, so that each reason is logged once."""


def _check_finite(values: Any) -> Array:
    numbers = np.array(values, dtype=np.float64)
    if not (np.abs(numbers) <= _MAX_VALUE).all():
        raise CommandError("it holds NaN, infinity or a number beyond 1e9")
    return numbers


def _xyz(*vectors: Any) -> Array:
    return _check_finite([value for each in vectors for value in (each.x, each.y, each.z)])


def parse_command(endpoint: Endpoint, content: Any, actuators: int) -> Any:
    """Validate an rclpy or rosbags message into numbers. It touches no simulation, so any thread may call it."""
    if endpoint.action in ("cmd_vel", "cmd_vel_stamped"):
        twist = content if endpoint.action == "cmd_vel" else content.twist
        return _xyz(twist.linear, twist.angular)
    if endpoint.action == "wrench":
        return _xyz(content.force, content.torque)
    if endpoint.action == "goal_pose":
        q = content.pose.orientation
        quat = _check_finite([q.x, q.y, q.z, q.w])
        # ROS 1 and hand-written JSON leave a quaternion at zero.
        rotation = matrix_from_quat(quat / size) if (size := np.linalg.norm(quat)) > 1e-9 else np.eye(3)
        return content.header.frame_id.lstrip("/"), _xyz(content.pose.position), rotation
    if endpoint.action == "joy":
        axes = np.append(_check_finite(content.axes[:8]), np.zeros(8))
        pressed = {index for index, down in enumerate(content.buttons[:3]) if down}
        return np.array([sign * axes[index] for index, sign in _JOY_AXES]), pressed
    if endpoint.action == "thrusters" and len(content.data) != actuators:
        raise CommandError(f"its data must have {actuators} values, one for each thruster")
    return np.clip(_check_finite(content.data), -1.0, 1.0)


class CommandRouter:
    """Hands each command to its vehicle's `RosPilot`. A vehicle that has no pilot is given one."""

    def __init__(self, host: BridgeHost, catalog: TopicCatalog, log: Callable[[str], None]) -> None:
        self._host, self._catalog, self._log = host, catalog, log

    def route(self, endpoint: Endpoint, value: Any) -> None:
        host, vehicle = self._host, self._host.sim.vehicles[name := endpoint.vehicle]
        if (pilot := host.pilot_of(name)) is not None and not isinstance(pilot, RosPilot):
            cure = f"To fly it, add --set vehicles.{name}.pilot=ros"
            raise CommandError(f'the pilot of "{name}" is {host.pilot_name(name)}. {cure}')
        mode = _MODES[endpoint.action]
        if mode == "goal_pose":
            value = self._to_world(vehicle, *value)
        if pilot is None:
            host.set_pilot(name, "ros")
        pilot = host.pilot_of(name)
        assert isinstance(pilot, RosPilot)
        pilot.count += 1
        expiry = np.inf if mode == "goal_pose" else host.sim.time + self._catalog.settings.timeout
        if mode == "joy":
            value, pressed = value
            self._press(vehicle, pressed - pilot.pressed)
            pilot.pressed = pressed
            # A pad at rest goes on sending, and must not take the vehicle from a program that is controlling it.
            if pilot.mode not in (None, "joy") and not value.any():
                return
        if endpoint.action == "thruster":
            pilot.set_thruster(endpoint.part, vehicle.num_actuators, float(value), expiry)
        else:
            pilot.set_command(mode, value, expiry)

    def _to_world(self, vehicle: Vehicle, frame: str, position: Array, rotation: Array) -> tuple[Array, Array]:
        world, (odom, body) = self._catalog.world_frame, self._catalog.vehicle_frames[vehicle.name]
        if frame == body:
            attitude = matrix_from_quat(vehicle.orientation[0])
            position, rotation = vehicle.position[0] + attitude @ position, attitude @ rotation
        elif frame not in ("", world, odom):
            raise CommandError(f"its frame must be {world}, {odom} or {body}")
        return position, quat_from_matrix(rotation)

    def _press(self, vehicle: Vehicle, buttons: set[int]) -> None:
        if _RELEASE in buttons:
            vehicle.release()
        if _MARK in buttons:
            self._log(self._host.mark(vehicle.name))
        lit = any(on[0] for on in vehicle.lamps.values()) if _LAMPS in buttons else None
        for lamp in vehicle.lamps if lit is not None else ():
            vehicle.switch_lamp(lamp, not lit)

    def stop_motors(self) -> None:
        """Zero the thrust of every vehicle that ROS flies."""
        for name in self._host.sim.vehicles:
            if isinstance(pilot := self._host.pilot_of(name), RosPilot):
                pilot.stop_motors()
                self._host.control_now(name)
