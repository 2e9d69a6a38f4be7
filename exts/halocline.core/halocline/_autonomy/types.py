"""What guidance asks of any vehicle, and what it must know of how the vehicle answers.

All that a pilot is told before it sets out.
"""

import math
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from halocline._frames import Array, wrap_angle

Medium = Literal["underwater", "surface", "air", "ground"]


@dataclass(frozen=True)
class Mount:
    name: str
    type: str
    position: Array
    """Body frame [m]."""
    rotation: Array
    """From the sensor's frame to the body's."""
    max_range: float = math.inf
    measures_depth: bool = False
    """Whether it is an RGB-D camera."""

    @property
    def looks_down(self) -> bool:
        return bool(self.rotation[2, 0] < -0.7)

    @property
    def looks_ahead(self) -> bool:
        return bool(self.rotation[0, 0] > 0.9)


@dataclass(frozen=True)
class Airframe:
    """The vehicle's data sheet. Six-vectors are in the body frame, linear before angular."""

    medium: Medium
    mass: float
    inertia: Array
    """The diagonal, shape (3,)."""
    added_mass: Array
    """The diagonal, shape (6,)."""
    linear_damping: Array
    quadratic_damping: Array
    radius: float
    bounds: Array
    """The least and the greatest corner, wheels and all [m], shape (2, 3)."""
    actuators: int
    """The length of a command."""
    wrenches: Array
    """For each newton of each thruster, shape (6, thrusters). Propellers, rotors and wheels count as thrusters."""
    commands: Array
    """Where `thrusts` is sampled, rising from -1 to 1."""
    thrusts: Array
    """At rest [N], shape (thrusters, commands)."""
    thrust_losses: Array
    """At full command, for each m/s ahead [N s/m], shape (thrusters,)."""
    rim_speeds: Array
    """At full command [m/s], shape (thrusters,); 0 for what is not a wheel."""
    channels: list[int]
    fins: Array
    """The wrench of a full command at 1 m/s, shape (6, actuators)."""
    fin_damping: Array
    """The torque with which all the fins resist 1 rad/s at 1 m/s, shape (3,)."""
    lag: float
    mounts: tuple[Mount, ...]


@dataclass(frozen=True)
class Deck:
    """The flat top of another vehicle."""

    vehicle: str
    center: Array
    """In that vehicle's body frame [m]."""
    size: Array
    """Length and width [m]."""


@dataclass(frozen=True)
class Goal:
    """A task, with only a rough idea of where its prop is."""

    type: str
    model: str | None
    position: Array | None
    yaw: float
    size: Array
    radius: float
    area: tuple[float, float, float, float] | None
    any_height: bool = False
    pinger_khz: float | None = None
    deck: Deck | None = None
    altitude: float | None = None
    room: str | None = None
    """For a visit, which has the middle and the size of the room's outline, and as `radius` how far in to go."""


@dataclass(frozen=True)
class Briefing:
    airframe: Airframe
    start: Array
    """Where the vehicle was launched [m]."""
    water_level: float
    time_limit: float
    goals: tuple[Goal, ...]
    ordered: bool = False
    building: Array | None = None
    """The least and the greatest corner of the one that it starts in, shape (2, 3)."""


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
