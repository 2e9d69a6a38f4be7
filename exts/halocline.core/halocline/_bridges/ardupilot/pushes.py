"""What each entry of a command does to a vehicle, in the terms of an autopilot's mixer."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._bridges.ardupilot.firmware import Signs
from halocline._dynamics.body import Body
from halocline._frames import GRAVITY, Array, frd_from_flu
from halocline._spec.actuators import ActuatorSpec, FinSpec, PropellerSpec, RotorSpec, ThrusterSpec, WheelSpec

_KINDS: dict[type[ActuatorSpec], tuple[str, str]] = {
    ThrusterSpec: ("thrust", "thrust"),
    PropellerSpec: ("thrust", "rpm"),
    RotorSpec: ("rotor", "rpm"),
    FinSpec: ("fin", "fin angle"),
    WheelSpec: ("wheel", "wheel speed"),
}
_LEAST_PUSH = 0.05
_LEAST_ALIGNMENT = 0.75


@dataclass(frozen=True)
class Push:
    drive: str
    """A frame's `drive`, or "fin"."""
    quantity: str
    """What the command sets."""
    wrench: Array
    """The way that a positive command pushes and turns, FRD, with the longest arm as the unit of length."""

    def agreement(self, motor: Signs, drive: str) -> float:
        """Positive if it has each sign that the mixer counts on, negative if it has each opposite, or else 0."""
        signs = np.array(motor)
        if self.drive != (drive if signs[:3].any() else "fin"):
            return 0.0
        # A rotor's bearing from the centre is all that tells an X from a plus.
        parts = {"fin": [slice(3, 6)], "rotor": [slice(0, 3), slice(3, 5)]}.get(self.drive, [slice(0, 3)])
        along = all(_is_along(signs[part], self.wrench[part]) for part in parts)
        shares = (signs * self.wrench)[signs != 0]
        return float(shares.sum()) if along and max(shares.min(), -shares.max()) > _LEAST_PUSH else 0.0


def _is_along(a: Array, b: Array) -> bool:
    return bool(abs(a @ b) > _LEAST_ALIGNMENT * np.linalg.norm(a) * np.linalg.norm(b))


def pushes_of(body: Body) -> dict[int, Push]:
    """By channel, from 1. One that drives actuators of several kinds counts as the first of them."""
    driven = [(each, index + 1) for each, index in body.model.wired(ActuatorSpec) if each.is_driven]
    arms = [each.position - body.center_of_mass for each, _ in driven]
    unit = max([1e-9, *(float(np.linalg.norm(arm)) for arm in arms)])
    pushes: dict[int, Push] = {}
    for (each, channel), arm in zip(driven, arms, strict=True):
        torque = np.cross(arm / unit, each.axis)
        if isinstance(each, RotorSpec):
            # The body turns against the blades. Only the sign matters, so it is as large as that of a tilt.
            torque += each.axis * (-1.0 if each.spin == "ccw" else 1.0)
        push = pushes.setdefault(channel, Push(*_KINDS[type(each)], np.zeros(6)))
        push.wrench[:] += [*frd_from_flu(each.axis.tolist()), *frd_from_flu(torque.tolist())]
    return dict(sorted(pushes.items()))


def hover_command(body: Body) -> float:
    """The share of full speed at which the rotors carry the vehicle. Above 1, they cannot."""
    lift = sum(each.max_thrust * each.axis[2] for each in body.model.rotors)
    return math.sqrt(body.model.mass * GRAVITY / lift) if lift > 0 else math.inf
