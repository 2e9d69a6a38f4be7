"""What moves and steers a vehicle. Points and directions are in the body frame (x forward, y left, z up)."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from halocline._frames import Array
from halocline._spec.schema import BodyPoint, Fraction, Place, Within

Lag = Annotated[float, Within(0, 10)]
Size = Annotated[float, Within(1e-3, 100)]
Rpm = Annotated[float, Within(1, 1e5)]
Efficiency = Annotated[float, Within(0.01, 1)]
LineInJ = tuple[Annotated[float, Within(0, 10)], Annotated[float, Within(-100, 0)]]
Spin = Literal["ccw", "cw"]
"""As seen from where `direction` points to, for a positive command."""


@dataclass(frozen=True, kw_only=True)
class ActuatorSpec:
    position: BodyPoint
    direction: BodyPoint
    """Of the force on the vehicle for a positive command."""
    channel: Annotated[int, Within(1, 64)] | None = None
    """Its entry in a command, counted from 1. By default, its place among the vehicle's actuators."""

    def check(self, place: Place) -> None:
        if np.linalg.norm(self.direction) < 1e-9:
            (place / "direction").fail("must not be zero.")

    @property
    def axis(self) -> Array:
        """`direction`, of unit length."""
        return np.divide(self.direction, np.linalg.norm(self.direction))

    @property
    def is_driven(self) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class ThrusterSpec(ActuatorSpec):
    """One with a table of bollard thrust. Its command is the pulse width."""

    model: Literal["t200", "t200-von-benzon"] = "t200"
    lag: Lag | None = None
    """Time constant [s], in place of the model's."""


@dataclass(frozen=True, kw_only=True)
class PropellerSpec(ActuatorSpec):
    """In water. Its command is a share of `max_rpm`."""

    direction: BodyPoint = (1.0, 0.0, 0.0)
    diameter: Size
    max_rpm: Rpm
    kt: LineInJ
    """The thrust coefficient at rest, and its slope with the advance ratio."""
    kq: LineInJ
    """The same for torque."""
    wake: Fraction = 0.0
    thrust_deduction: Fraction = 0.0
    astern: Fraction = 1.0
    """Thrust astern as a share of thrust ahead."""
    spin: Spin = "ccw"
    efficiency: Efficiency = 0.8
    """From the battery to the shaft."""
    lag: Lag = 0.1

    def at_full_speed(self, density: float) -> tuple[Array, Array]:
        """Thrust [N] and torque [N m]: each at rest, and its change for each m/s of the vehicle's speed."""
        rate = self.max_rpm / 60.0
        scale = density * rate**2 * self.diameter**4 * np.array([1.0, (1.0 - self.wake) / (rate * self.diameter)])
        return scale * self.kt * (1.0 - self.thrust_deduction), scale * self.kq * self.diameter


@dataclass(frozen=True, kw_only=True)
class RotorSpec(ActuatorSpec):
    """In air. Its command is a share of `max_rpm`, from 0 to 1."""

    direction: BodyPoint = (0.0, 0.0, 1.0)
    max_rpm: Rpm
    max_thrust: Annotated[float, Within(1e-4, 1e6)]
    torque_ratio: Annotated[float, Within(0, 10)] = 0.016
    """Torque over thrust [m]."""
    drag: Annotated[float, Within(0, 1e4)] = 0.0
    """Against flow across the disc, at `max_rpm` [N s/m]."""
    spin: Spin = "ccw"
    efficiency: Efficiency = 0.85
    lag: Lag = 0.02


@dataclass(frozen=True, kw_only=True)
class FinSpec(ActuatorSpec):
    """In water, with its chord along x. Its command is a share of `limit_deg`."""

    area: Annotated[float, Within(1e-6, 1e4)]
    aspect_ratio: Annotated[float, Within(0.05, 50)] = 2.0
    stall_deg: Annotated[float, Within(1, 60)] = 20.0
    limit_deg: Annotated[float, Within(0, 60)] = 15.0
    """With 0 it is fixed, and has no channel."""
    rate_deg: Annotated[float, Within(0.01, 1e5)] = 120.0
    """The fastest that it turns [deg/s]."""
    lag: Lag = 0.1

    def check(self, place: Place) -> None:
        super().check(place)
        if abs(self.axis[0]) > 0.5:
            (place / "direction").fail(
                "is that of the lift, so it must lie across the vehicle: [0, 1, 0] for a rudder."
            )
        if self.channel is not None and not self.is_driven:
            (place / "channel").fail("has no meaning for a fin whose limit_deg is 0.")

    @property
    def is_driven(self) -> bool:
        return self.limit_deg > 0

    @property
    def lift_slope(self) -> float:
        """Helmbold's formula [1/rad]."""
        return math.tau * self.aspect_ratio / (2.0 + math.hypot(self.aspect_ratio, 2.0))


@dataclass(frozen=True, kw_only=True)
class WheelSpec(ActuatorSpec):
    """`position` is its hub. Its command is a share of `max_speed`, which its motor holds up to `max_torque`."""

    direction: BodyPoint = (1.0, 0.0, 0.0)
    radius: Size
    max_speed: Annotated[float, Within(1e-3, 100)]
    """Of the rim [m/s]."""
    max_torque: Annotated[float, Within(1e-6, 1e7)]
    friction: Annotated[float, Within(0, 10)] = 0.8
    efficiency: Efficiency = 0.6
    lag: Lag = 0.1

    def check(self, place: Place) -> None:
        super().check(place)
        if abs(self.axis[2]) > 0.5:
            (place / "direction").fail("is the way that the wheel rolls, so it must be about level.")


KINDS = ("thruster", "propeller", "rotor", "fin", "wheel")
"""In the order of their default channels. A vehicle's list of each has the plural for its key."""
