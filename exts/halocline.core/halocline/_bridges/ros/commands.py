"""ROS command handling for one vehicle. The newest command wins, whichever topic or bridge it came by."""

from collections.abc import Callable
from typing import Any

import numpy as np

from halocline._autonomy.control.setpoint_tracking import make_tracker
from halocline._autonomy.types import NavState
from halocline._bridges.base import BridgeHost
from halocline._frames import Array, matrix_from_quat
from halocline._messages.catalog import TopicCatalog
from halocline._messages.topics import Endpoint
from halocline._sim.vehicle import Vehicle

_PERIOD = 0.02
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


class CommandHandler:
    """Applies a vehicle's commands. Setpoints are tracked on the true state, as with perfect navigation."""

    def __init__(self, host: BridgeHost, vehicle: Vehicle, catalog: TopicCatalog, log: Callable[[str], None]) -> None:
        self._host, self._vehicle, self._log = host, vehicle, log
        self._timeout, self._world_frame = catalog.settings.timeout, catalog.world_frame
        self._odom_frame, self._body_frame = catalog.vehicle_frames[vehicle.name]
        self._tracker = make_tracker(host.vehicle_params(vehicle.name))
        self._mode: str | None = None
        self._command: Any = None
        self._expiry = np.zeros(vehicle.num_actuators)
        """When each actuator's command expires."""
        self._updated_at = 0.0
        self._pressed: set[int] = set()

    def command(self, endpoint: Endpoint, value: Any) -> None:
        host, name, now = self._host, self._vehicle.name, self._host.sim.time
        if (pilot := host.pilot_of(name)) not in ("ros", "none"):
            raise CommandError(f'the pilot of "{name}" is {pilot}. To fly it, add --set vehicles.{name}.pilot=ros')
        mode = {"cmd_vel_stamped": "cmd_vel", "thruster": "thrusters"}.get(endpoint.action, endpoint.action)
        if mode == "goal_pose":
            value = self._to_world(*value)
        if pilot == "none":
            host.set_pilot(name, "ros")
        if mode == "joy":
            value, pressed = value
            self._handle_buttons(pressed)
            # A pad at rest goes on sending, and must not take the vehicle from a program that is controlling it.
            if self._mode not in (None, "joy") and not value.any():
                return
        if mode != self._mode:
            self.stop()
            self._mode, self._command, self._updated_at = mode, np.zeros(len(self._expiry)), now - _PERIOD
        if endpoint.action == "thruster":
            self._command[endpoint.part], self._expiry[endpoint.part] = value, now + self._timeout
        else:
            self._command, self._expiry[:] = value, np.inf if mode == "goal_pose" else now + self._timeout

    def _to_world(self, frame: str, position: Array, rotation: Array) -> tuple[Array, Array]:
        if frame == self._body_frame:
            motion = self._motion()
            return motion.position + motion.rotation @ position, motion.rotation @ rotation
        if frame not in ("", self._world_frame, self._odom_frame):
            raise CommandError(f"its frame must be {self._world_frame}, {self._odom_frame} or {self._body_frame}")
        return position, rotation

    def _handle_buttons(self, pressed: set[int]) -> None:
        vehicle, new, self._pressed = self._vehicle, pressed - self._pressed, pressed
        if _RELEASE in new:
            vehicle.release()
        if _MARK in new:
            self._log(self._host.mark(vehicle.name))
        lit = any(on[0] for on in vehicle.lamps.values()) if _LAMPS in new else None
        for lamp in vehicle.lamps if lit is not None else ():
            vehicle.switch_lamp(lamp, not lit)

    def _motion(self) -> NavState:
        vehicle = self._vehicle
        rotation = matrix_from_quat(vehicle.orientation[0])
        rates_b = vehicle.linear_velocity[0] @ rotation, vehicle.angular_velocity[0] @ rotation
        return NavState(vehicle.position[0], rotation, *rates_b)

    def update(self) -> None:
        vehicle, tracker, now = self._vehicle, self._tracker, self._host.sim.time
        if self._mode is None:
            return
        live = self._expiry > now + 1e-9
        if not live.any() or self._host.pilot_of(vehicle.name) != "ros":
            return self.stop()
        if self._mode == "joy":
            self._host.steer(vehicle.name, self._command)
        elif self._mode == "thrusters":
            vehicle.command(self._command * live)
        elif self._mode == "wrench":
            vehicle.command(tracker.allocate(self._command))
        elif not vehicle.docked[0] and (dt := now - self._updated_at) > _PERIOD - 1e-9:
            motion, dt, self._updated_at = self._motion(), min(dt, 0.1), now
            if self._mode == "cmd_vel":
                vehicle.command(tracker.track_twist(self._command, motion, dt))
            else:
                vehicle.command(tracker.track_pose(self._command[0], self._command[1], motion, dt))

    def stop(self) -> None:
        """Zero the thrust, unless another pilot has taken over."""
        if self._mode is not None and self._host.pilot_of(self._vehicle.name) == "ros":
            self._host.steer(self._vehicle.name, None)
            self._vehicle.command(np.zeros(len(self._expiry)))
        self._mode, self._expiry[:] = None, 0.0
        self._tracker.reset()
