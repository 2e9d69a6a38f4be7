"""ROS command handling for one vehicle. The newest command wins, whichever topic or bridge it came by."""

from collections.abc import Callable
from typing import Any

import numpy as np

from halocline._autonomy.control.setpoint_tracking import follower_for
from halocline._autonomy.types import Motion
from halocline._bridges.base import Host
from halocline._frames import Array, matrix_from_quat
from halocline._messages.catalog import Catalog
from halocline._messages.topics import Inlet
from halocline._sim.vehicle import Vehicle

_PERIOD = 0.02
_LARGEST = 1e9
_STICKS = ((1, 1.0), (0, 1.0), (4, 1.0), (6, -1.0), (7, 1.0), (3, 1.0))
"""The axis and sign of surge, sway, heave, roll, pitch and yaw, as joy_node numbers an Xbox pad."""
_RELEASE, _MARK, _LAMPS = range(3)


class RefusedError(Exception):
    """A command is invalid. The text does not vary with its values, so that each reason is logged once."""


def _finite(values: Any) -> Array:
    numbers = np.array(values, dtype=np.float64)
    if not (np.abs(numbers) <= _LARGEST).all():
        raise RefusedError("it holds NaN, infinity or a number beyond 1e9")
    return numbers


def _xyz(*vectors: Any) -> Array:
    return _finite([value for each in vectors for value in (each.x, each.y, each.z)])


def read_command(inlet: Inlet, content: Any, actuators: int) -> Any:
    """Validate an rclpy or rosbags message into numbers. It touches no simulation, so any thread may call it."""
    if inlet.action in ("cmd_vel", "cmd_vel_stamped"):
        twist = content if inlet.action == "cmd_vel" else content.twist
        return _xyz(twist.linear, twist.angular)
    if inlet.action == "wrench":
        return _xyz(content.force, content.torque)
    if inlet.action == "goal_pose":
        turn = content.pose.orientation
        quat = _finite([turn.x, turn.y, turn.z, turn.w])
        # ROS 1 and hand-written JSON leave a quaternion at zero.
        rotation = matrix_from_quat(quat / size) if (size := np.linalg.norm(quat)) > 1e-9 else np.eye(3)
        return content.header.frame_id.lstrip("/"), _xyz(content.pose.position), rotation
    if inlet.action == "joy":
        axes = np.append(_finite(content.axes[:8]), np.zeros(8))
        pressed = {index for index, down in enumerate(content.buttons[:3]) if down}
        return np.array([sign * axes[index] for index, sign in _STICKS]), pressed
    if inlet.action == "thrusters" and len(content.data) != actuators:
        raise RefusedError(f"its data must have {actuators} values, one for each thruster")
    return np.clip(_finite(content.data), -1.0, 1.0)


class Helm:
    """Applies a vehicle's commands. Setpoints are tracked on the true state, as with perfect navigation."""

    def __init__(self, host: Host, vehicle: Vehicle, catalog: Catalog, tell: Callable[[str], None]) -> None:
        self._host, self._vehicle, self._tell = host, vehicle, tell
        self._timeout, self._world_frame = catalog.settings.timeout, catalog.world_frame
        self._odom_frame, self._body_frame = catalog.own_frames[vehicle.name]
        self._follower = follower_for(host.airframe(vehicle.name))
        self._mode: str | None = None
        self._order: Any = None
        self._until = np.zeros(vehicle.num_actuators)
        """When each actuator's command expires."""
        self._flown_at = 0.0
        self._pressed: set[int] = set()

    def command(self, inlet: Inlet, order: Any) -> None:
        host, name, now = self._host, self._vehicle.name, self._host.sim.time
        if (pilot := host.pilot_of(name)) not in ("ros", "none"):
            raise RefusedError(f'the pilot of "{name}" is {pilot}. To fly it, add --set vehicles.{name}.pilot=ros')
        mode = {"cmd_vel_stamped": "cmd_vel", "thruster": "thrusters"}.get(inlet.action, inlet.action)
        if mode == "goal_pose":
            order = self._in_world(*order)
        if pilot == "none":
            host.give(name, "ros")
        if mode == "joy":
            order, pressed = order
            self._press(pressed)
            # A pad at rest goes on sending, and must not take the vehicle from a program that is controlling it.
            if self._mode not in (None, "joy") and not order.any():
                return
        if mode != self._mode:
            self.let_go()
            self._mode, self._order, self._flown_at = mode, np.zeros(len(self._until)), now - _PERIOD
        if inlet.action == "thruster":
            self._order[inlet.part], self._until[inlet.part] = order, now + self._timeout
        else:
            self._order, self._until[:] = order, np.inf if mode == "goal_pose" else now + self._timeout

    def _in_world(self, frame: str, position: Array, rotation: Array) -> tuple[Array, Array]:
        if frame == self._body_frame:
            motion = self._motion()
            return motion.position + motion.rotation @ position, motion.rotation @ rotation
        if frame not in ("", self._world_frame, self._odom_frame):
            raise RefusedError(f"its frame must be {self._world_frame}, {self._odom_frame} or {self._body_frame}")
        return position, rotation

    def _press(self, pressed: set[int]) -> None:
        vehicle, fresh, self._pressed = self._vehicle, pressed - self._pressed, pressed
        if _RELEASE in fresh:
            vehicle.release()
        if _MARK in fresh:
            self._tell(self._host.mark(vehicle.name))
        lit = any(on[0] for on in vehicle.lamps.values()) if _LAMPS in fresh else None
        for lamp in vehicle.lamps if lit is not None else ():
            vehicle.switch_lamp(lamp, not lit)

    def _motion(self) -> Motion:
        vehicle = self._vehicle
        rotation = matrix_from_quat(vehicle.orientation[0])
        rates_b = vehicle.linear_velocity[0] @ rotation, vehicle.angular_velocity[0] @ rotation
        return Motion(vehicle.position[0], rotation, *rates_b)

    def fly(self) -> None:
        vehicle, follower, now = self._vehicle, self._follower, self._host.sim.time
        if self._mode is None:
            return
        live = self._until > now + 1e-9
        if not live.any() or self._host.pilot_of(vehicle.name) != "ros":
            return self.let_go()
        if self._mode == "joy":
            self._host.steer(vehicle.name, self._order)
        elif self._mode == "thrusters":
            vehicle.command(self._order * live)
        elif self._mode == "wrench":
            vehicle.command(follower.push(self._order))
        elif not vehicle.docked[0] and (dt := now - self._flown_at) > _PERIOD - 1e-9:
            motion, dt, self._flown_at = self._motion(), min(dt, 0.1), now
            if self._mode == "cmd_vel":
                vehicle.command(follower.move(self._order, motion, dt))
            else:
                vehicle.command(follower.reach(self._order[0], self._order[1], motion, dt))

    def let_go(self) -> None:
        """Zero the thrust, unless another pilot has taken over."""
        if self._mode is not None and self._host.pilot_of(self._vehicle.name) == "ros":
            self._host.steer(self._vehicle.name, None)
            self._vehicle.command(np.zeros(len(self._until)))
        self._mode, self._until[:] = None, 0.0
        self._follower.forget()
