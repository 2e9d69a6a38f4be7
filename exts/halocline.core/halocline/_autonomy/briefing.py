"""All that a pilot is told before the dive."""

from dataclasses import dataclass

from halocline._frames import Array


@dataclass(frozen=True)
class Mount:
    name: str
    type: str
    position: Array
    """Body frame [m]."""
    rotation: Array
    """From the sensor's frame to the body's."""

    @property
    def looks_down(self) -> bool:
        return bool(self.rotation[2, 0] < -0.7)

    @property
    def looks_ahead(self) -> bool:
        return bool(self.rotation[0, 0] > 0.9)


@dataclass(frozen=True)
class Airframe:
    """The vehicle's data sheet. Six-vectors are in the body frame, linear before angular."""

    mass: float
    inertia: Array
    """The diagonal, shape (3,)."""
    added_mass: Array
    """The diagonal, shape (6,)."""
    linear_damping: Array
    quadratic_damping: Array
    radius: float
    wrenches: Array
    """Force and torque for each newton of each thruster, shape (6, thrusters)."""
    commands: Array
    """Where `thrusts` is sampled, rising from -1 to 1."""
    thrusts: Array
    """[N], shape (thrusters, commands)."""
    channels: list[int]
    lag: float
    mounts: tuple[Mount, ...]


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


@dataclass(frozen=True)
class Briefing:
    airframe: Airframe
    start: Array
    """Where the vehicle was put in the water [m]."""
    water_level: float
    time_limit: float
    goals: tuple[Goal, ...]
