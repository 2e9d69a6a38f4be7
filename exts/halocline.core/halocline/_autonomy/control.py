"""What guidance asks of any vehicle, and what it must know of how the vehicle answers."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from halocline._autonomy.briefing import Airframe
from halocline._frames import Array, wrap_angle


@dataclass(frozen=True)
class Setpoint:
    velocity: Array
    """Over the ground, world frame [m/s]."""
    yaw: float
    """A vehicle that cannot move sideways makes this its course, and goes ahead or astern along it."""


@dataclass(frozen=True)
class Handling:
    cruise: float
    """The speed that leaves thrust to steer with [m/s]."""
    climb: float
    """The fastest; 0 if it cannot choose its height [m/s]."""
    braking: float
    """[m/s^2]"""
    lookahead: float
    """How far along its track it aims [m]."""
    turn_radius: float = 0.0
    """0 if it can stop and turn on the spot [m]."""

    def margin(self, airframe: Airframe) -> float:
        """How far it keeps its middle from obstacles [m]."""
        return airframe.radius + 0.25 + 0.35 * self.lookahead


@dataclass(frozen=True)
class Reckoning:
    """The velocity that the commands should be giving, for when no sensor measures it."""

    velocity: Array
    """World frame [m/s]."""
    error: float


class Moving(Protocol):
    @property
    def rotation(self) -> Array: ...
    @property
    def velocity(self) -> Array: ...
    @property
    def spin_b(self) -> Array: ...
    @property
    def yaw(self) -> float: ...
    @property
    def aided(self) -> bool: ...


@dataclass(frozen=True)
class Motion:
    position: Array
    """World frame [m]."""
    rotation: Array
    """From the body's frame to the world's."""
    velocity_b: Array
    """Over the ground [m/s]."""
    spin_b: Array
    aided: bool = True
    """Whether the velocity is measured, and not only reckoned."""

    @property
    def velocity(self) -> Array:
        return self.rotation @ self.velocity_b

    @property
    def yaw(self) -> float:
        return math.atan2(self.rotation[1, 0], self.rotation[0, 0])


def unit(angle: float) -> Array:
    return np.array([math.cos(angle), math.sin(angle)])


def clamp(value: float, most: float) -> float:
    return min(max(value, -most), most)


def limited(vector: Array, most: float) -> Array:
    return vector * (most / max(math.hypot(*vector), most, 1e-12))


def attitude_bandwidth(airframe: Airframe) -> float:
    """As fast as the thrusters' lag allows [rad/s]."""
    return min(6.0, 0.35 / max(airframe.lag, 1e-3))


class Drive:
    """A vehicle whose attitude follows from how it moves. This one has nothing to move it with."""

    def __init__(self, airframe: Airframe) -> None:
        self._frame = airframe
        self.handling = Handling(0.0, 0.0, 0.0, 1.0)
        self.reckoning = Reckoning(np.zeros(3), 1.0)
        self.top_speed = self.fastest_turn = 0.0
        self._turn_gain = 1.0

    def commands(self, setpoint: Setpoint, state: Moving, dt: float) -> Array:
        speed = float(setpoint.velocity[:2] @ unit(setpoint.yaw))
        velocity = np.array([*(speed * unit(state.yaw)), setpoint.velocity[2]])
        return self.move(velocity, self._turn_to(setpoint.yaw, state), state, dt)

    def _turn_to(self, yaw: float, state: Moving) -> float:
        return clamp(self._turn_gain * wrap_angle(yaw - state.yaw), self.fastest_turn)

    def move(self, velocity: Array, yaw_rate: float, state: Moving, dt: float) -> Array:
        """Hold what it can of a world velocity, and a rate of turn."""
        return np.zeros(self._frame.actuators)

    def push(self, wrench_b: Array) -> Array:
        """Give what it can of a wrench."""
        return np.zeros(self._frame.actuators)
