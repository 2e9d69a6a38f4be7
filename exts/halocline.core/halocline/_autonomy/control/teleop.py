"""Teleoperation: manual control with attitude stabilisation, depth hold and heading hold.

On an ROV, three sticks command force, and three turn an attitude that is then held. On other vehicles they command
speed, climb rate and yaw rate. Each hold keeps the value from when its stick came to rest.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from halocline._autonomy.control.allocation import Allocator
from halocline._autonomy.control.controllers import drive_for, hovers
from halocline._autonomy.estimation.eskf import Estimator
from halocline._autonomy.types import Briefing, Drive, Motion, Moving, attitude_bandwidth, clamp
from halocline._frames import GRAVITY, Array, cross, matrix_from_rpy, wrap_angle

_BANDWIDTH = 1.5
"""The depth hold's bandwidth [rad/s]."""
_STOPPING = 0.4
"""A hold aims this far ahead of a moving vehicle, which then need not turn back [s]."""
_MOST_LAG = 1.0
"""The depth error is clamped to this: a vehicle that is forced further drags its setpoint along [m]."""


@dataclass(frozen=True)
class Holds:
    depth: bool
    heading: bool


class DepthHold:
    def __init__(self) -> None:
        self._height: float | None = None
        self._trim = 0.0

    def let_go(self) -> None:
        self._height = None

    def _error(self, state: Estimator) -> float:
        height = state.position[2]
        wanted = height + _STOPPING * state.velocity[2] if self._height is None else self._height
        error = clamp(wanted - height, _MOST_LAG)
        self._height = height + error
        return error

    def climb(self, state: Estimator) -> float:
        """The climb rate from a P controller [m/s]."""
        return 0.5 * self._error(state)

    def acceleration(self, state: Estimator, dt: float) -> float:
        """The upward acceleration from a PID controller, whose integral trims out net buoyancy [m/s^2]."""
        error = self._error(state)
        self._trim = clamp(self._trim + 0.3 * _BANDWIDTH**3 * clamp(error, 0.1) * dt, 1.0)
        return _BANDWIDTH * (_BANDWIDTH * error - 1.8 * state.velocity[2]) + self._trim


class HeadingHold:
    def __init__(self) -> None:
        self._yaw: float | None = None

    def let_go(self) -> None:
        self._yaw = None

    def turn(self, state: Estimator) -> float:
        """The yaw rate from a P controller [rad/s]."""
        if self._yaw is None:
            self._yaw = state.yaw + _STOPPING * state.spin_b[2]
        return 0.8 * wrap_angle(self._yaw - state.yaw)


_NAVIGATION = ("imu", "compass", "pressure", "dvl", "gps")
_FASTEST_TURN = np.array([0.6, 0.6, 0.8])
"""The body rates at full stick [rad/s]."""
_MOST_LEAD = 0.4
"""How far the attitude setpoint may lead the true attitude [rad]."""
LEVELLING = 0.7
"""With the roll and pitch sticks at rest, the vehicle comes back to level at this rate [1/s]."""


class ManualPilot:
    """Stick control with PD attitude hold. With no IMU nothing is held, and the sticks drive the actuators directly."""

    def __init__(self, briefing: Briefing) -> None:
        self._frame = frame = briefing.airframe
        self._mover, self._state = Allocator(frame) if hovers(frame) else drive_for(frame), Estimator(briefing)
        self._mounts = {mount.name: mount for mount in frame.mounts if mount.type in _NAVIGATION}
        self._inertia = frame.inertia + frame.added_mass[3:]
        self._wanted: Any = None
        self._time: float | None = None
        self._sensed = False
        self.sticks: Array = np.zeros(6)
        self.holds = Holds(depth=False, heading=hovers(frame))
        self._depth, self._heading = DepthHold(), HeadingHold()

    def uses(self, name: str) -> bool:
        return name in self._mounts

    def sense(self, name: str, reading: Any) -> None:
        self._state.update(self._mounts[name], reading)
        self._sensed |= self._mounts[name].type == "imu"

    def act(self, time: float) -> Array:
        dt, self._time = 0.0 if self._time is None else time - self._time, time
        if not self._holds_depth:
            self._depth.let_go()
        if not self._holds_heading:
            self._heading.let_go()
        if isinstance(self._mover, Drive):
            return self._driving(self._mover, dt)
        push = self.sticks * self._mover.most
        if self._holds_depth:
            up_b, mass = self._state.rotation[2], self._frame.mass + self._frame.added_mass[2]
            push[:3] += up_b * (mass * self._depth.acceleration(self._state, dt) - push[:3] @ up_b)
        return self._mover.commands(push[:3], self._holding(dt) if self._sensed else 0.25 * push[3:])

    @property
    def _holds_depth(self) -> bool:
        return self.holds.depth and self._sensed and not self.sticks[2]

    @property
    def _holds_heading(self) -> bool:
        return self.holds.heading and self._sensed and not self.sticks[5]

    def _driving(self, drive: Drive, dt: float) -> Array:
        frame, (ahead, left, up, _, _, spin) = self._frame, self.sticks
        if frame.medium == "air" and not self._sensed:
            lift = frame.mass * GRAVITY * (1.0 + 0.4 * up)
            return drive.push(np.array([0.0, 0.0, lift, *(frame.inertia * (-left, ahead, spin))]))
        velocity = self.sticks[:3] * (drive.top_speed, drive.top_speed, drive.handling.climb)
        turn = spin * drive.fastest_turn
        if self._holds_depth:
            velocity[2] = clamp(self._depth.climb(self._state), drive.handling.climb)
        if self._holds_heading:
            turn = clamp(self._heading.turn(self._state), drive.fastest_turn)
        # Without an IMU, the vehicle is assumed to move as commanded.
        state: Moving = (
            self._state if self._sensed else Motion(np.zeros(3), np.eye(3), velocity, np.array([0, 0, turn]))
        )
        commands = drive.move(matrix_from_rpy((0.0, 0.0, state.yaw)) @ velocity, turn, state, dt)
        self._state.reckoning = drive.reckoning
        return commands

    def _holding(self, dt: float) -> Array:
        state, bandwidth = self._state, attitude_bandwidth(self._frame)
        actual = Rotation.from_matrix(state.rotation)
        wanted = actual if self._wanted is None else self._wanted
        rate_b = self.sticks[3:] * _FASTEST_TURN
        if not self.sticks[3:5].any():
            up_b = wanted.as_matrix()[2]
            rate_b = rate_b[2] * up_b + LEVELLING * cross(np.array([0.0, 0.0, 1.0]), up_b)
        error_b = (actual.inv() * wanted * Rotation.from_rotvec(rate_b * dt)).as_rotvec()
        if not self.holds.heading:
            error_b -= state.rotation[2] * (error_b @ state.rotation[2])
        error_b *= min(1.0, _MOST_LEAD / (np.linalg.norm(error_b) + 1e-12))
        self._wanted = actual * Rotation.from_rotvec(error_b)
        velocity_b = np.clip(state.velocity @ state.rotation, -1.0, 1.0)
        munk_b = cross(velocity_b, self._frame.added_mass[:3] * velocity_b)
        return self._inertia * bandwidth * (bandwidth * error_b + 1.6 * (rate_b - state.spin_b)) + munk_b
