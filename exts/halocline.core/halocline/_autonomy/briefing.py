"""All that a pilot is told before it sets out."""

import math
from dataclasses import dataclass
from typing import Literal

from halocline._frames import Array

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
