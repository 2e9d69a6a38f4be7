"""Assignment of ArduPilot's mixer outputs to actuators: from the vehicle's profile, or by matching a frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment

from halocline._bridges.ardupilot.firmware import Firmware, Frame, Signs, frames
from halocline._dynamics.builder import Body
from halocline._errors import InputError
from halocline._frames import GRAVITY, Array, frd_from_flu
from halocline._spec.vehicle import (
    ActuatorSpec,
    AutopilotSpec,
    FinSpec,
    OutputSpec,
    PropellerSpec,
    Range,
    RotorSpec,
    ThrusterSpec,
    WheelSpec,
    servo_number,
)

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
    """The direction of a positive command's force and torque, FRD, with the longest arm as the unit of length."""

    def agreement(self, motor: Signs, drive: str) -> float:
        """Positive if every sign is as the mixer expects, negative if every sign is opposite, or else 0."""
        signs = np.array(motor)
        if self.drive != (drive if signs[:3].any() else "fin"):
            return 0.0
        # A rotor's bearing from the centre is all that distinguishes an X from a plus.
        parts = {"fin": [slice(3, 6)], "rotor": [slice(0, 3), slice(3, 5)]}.get(self.drive, [slice(0, 3)])
        along = all(_is_along(signs[part], self.wrench[part]) for part in parts)
        shares = (signs * self.wrench)[signs != 0]
        return float(shares.sum()) if along and max(shares.min(), -shares.max()) > _LEAST_PUSH else 0.0


def _is_along(a: Array, b: Array) -> bool:
    return bool(abs(a @ b) > _LEAST_ALIGNMENT * np.linalg.norm(a) * np.linalg.norm(b))


def pushes_of(body: Body) -> dict[int, Push]:
    """Effects by channel, from 1. A channel that drives actuators of several kinds counts as the first of them."""
    driven = [(each, index + 1) for each, index in body.model.wired(ActuatorSpec) if each.is_driven]
    arms = [each.position - body.center_of_mass for each, _ in driven]
    unit = max([1e-9, *(float(np.linalg.norm(arm)) for arm in arms)])
    pushes: dict[int, Push] = {}
    for (each, channel), arm in zip(driven, arms, strict=True):
        torque = np.cross(arm / unit, each.axis)
        if isinstance(each, RotorSpec):
            # Reaction torque. Only the sign matters, so it is as large as that of a tilt.
            torque += each.axis * (-1.0 if each.spin == "ccw" else 1.0)
        push = pushes.setdefault(channel, Push(*_KINDS[type(each)], np.zeros(6)))
        push.wrench[:] += [*frd_from_flu(each.axis.tolist()), *frd_from_flu(torque.tolist())]
    return dict(sorted(pushes.items()))


def hover_command(body: Body) -> float:
    """The fraction of full speed at which the rotors carry the vehicle. Above 1, they cannot."""
    lift = sum(each.max_thrust * each.axis[2] for each in body.model.rotors)
    return math.sqrt(body.model.mass * GRAVITY / lift) if lift > 0 else math.inf


SCALES = {"bipolar": (1500, 400, -1.0), "unipolar": (1000, 1000, 0.0)}
"""The pulse for a command of zero, how much longer it is for full, and the lowest command."""
_SHORTEST, _LONGEST = 800, 2200
"""Any other pulse is no signal [us]. SITL sends 0 for an output that is not set up."""


@dataclass(frozen=True)
class Wiring:
    profile: AutopilotSpec
    pushes: dict[int, Push]
    """By channel, from 1."""
    outputs: dict[int, OutputSpec]
    """By servo number, from 1. Each has its range."""
    firmware: Firmware | None = None
    frame: Frame | None = None
    doubts: tuple[str, ...] = ()
    """Why ArduPilot may be unable to control the vehicle, each as a sentence."""

    @cached_property
    def actuators(self) -> int:
        return max(self.pushes)

    @cached_property
    def _rows(self) -> list[tuple[int, int, int, int, float, float]]:
        return [
            (servo - 1, output.actuator - 1, *SCALES[str(output.range)], -1.0 if output.reversed else 1.0)
            for servo, output in self.outputs.items()
        ]

    def commands(self, pwm: Sequence[int]) -> list[float]:
        commands, sent = [0.0] * self.actuators, len(pwm)
        for index, channel, zero, span, lowest, sign in self._rows:
            if index < sent and _SHORTEST <= (pulse := pwm[index]) <= _LONGEST:
                share = (pulse - zero) / span
                commands[channel] = sign * (lowest if share < lowest else 1.0 if share > 1.0 else share)
        return commands

    def sense(self, servo: int) -> int:
        """-1 if the profile's parameters make the autopilot reverse this output, or else 1."""
        if self.firmware is None or (reversal := self.firmware.reversal) is None:
            return 1
        return -1 if self.profile.parameters.get(reversal.name.format(servo)) == reversal.mirrored else 1


def wire(body: Body, name: str) -> Wiring:
    profile, pushes = body.model.autopilot or AutopilotSpec(), pushes_of(body)
    if not pushes:
        raise InputError(f"{name}: has no actuators for ArduPilot to drive.")
    given = {}
    for servo, output in sorted((servo_number(key), output) for key, output in profile.outputs.items()):
        if output.actuator not in pushes:
            raise InputError(
                f"{name}: autopilot.outputs.servo{servo}.actuator is {output.actuator}, but no actuator has that "
                "channel. Mend it, or leave out autopilot.outputs to have them found."
            )
        given[servo] = replace(output, range=output.range or _usual_range(pushes[output.actuator]))
    for firmware, frame in frames():
        if profile.frame not in (None, frame.name):
            continue
        wiring = Wiring(profile, pushes, given, firmware, frame)
        wiring = replace(wiring, outputs=given or _fit(wiring, frame))
        if profile.frame is not None and not wiring.outputs:
            raise InputError(
                f'{name}: its actuators do not push as the {len(frame.motors)} of the frame "{frame.name}" do. '
                "Leave out autopilot.frame to have one found, or give autopilot.outputs."
            )
        faults = _faults(wiring, frame)
        if profile.frame is not None or (not faults and len(frame.motors) == len(given or pushes)):
            return replace(wiring, doubts=(*faults, *_caveats(body, frame)))
    doubt = "Its actuators fit none of ArduPilot's frames" + ("." if given else ", so output n drives channel n.")
    direct = {channel: OutputSpec(channel, _usual_range(push)) for channel, push in pushes.items()}
    return Wiring(profile, pushes, given or direct, doubts=(doubt,))


def _usual_range(push: Push) -> Range:
    return "unipolar" if push.drive == "rotor" else "bipolar"


def _fit(wiring: Wiring, frame: Frame) -> dict[int, OutputSpec]:
    """Match motors to actuators by linear sum assignment. Empty unless every motor gets one."""
    channels, pushes = list(wiring.pushes), list(wiring.pushes.values())
    scores = np.array([[push.agreement(motor, frame.drive) for push in pushes] for motor in frame.motors.values()])
    if frame.drive == "rotor":
        scores = scores.clip(min=0.0)  # A rotor cannot be run backwards.
    rows, chosen = linear_sum_assignment(np.where(scores == 0, -1e6, np.abs(scores)), maximize=True)
    if len(rows) < len(frame.motors) or not scores[rows, chosen].all():
        return {}
    return {
        servo: OutputSpec(channels[index], _usual_range(pushes[index]), bool(score * wiring.sense(servo) < 0))
        for servo, index, score in zip(frame.motors, chosen.tolist(), scores[rows, chosen], strict=True)
    }


def _faults(wiring: Wiring, frame: Frame) -> list[str]:
    faults: dict[str, list[str]] = {}
    for servo, motor in frame.motors.items():
        if (output := wiring.outputs.get(servo)) is None:
            fault = "there is no actuator"
        elif not (score := (push := wiring.pushes[output.actuator]).agreement(motor, frame.drive)):
            fault = "the actuator does not push as the mixer expects"
        elif output.range != _usual_range(push):
            fault = f"the output is {output.range}, but the mixer's is {_usual_range(push)}"
        elif (score * wiring.sense(servo) < 0) != output.reversed or (frame.drive == "rotor" and score < 0):
            fault = "the actuator pushes the wrong way"
        else:
            continue
        faults.setdefault(fault, []).append(f"servo{servo}")
    return [f'On {", ".join(where)} of the frame "{frame.name}", {fault}.' for fault, where in faults.items()]


def _caveats(body: Body, frame: Frame) -> list[str]:
    too_heavy = frame.drive == "rotor" and hover_command(body) >= 1.0
    return ([frame.caveat] if frame.caveat else []) + (["Its rotors cannot lift it."] if too_heavy else [])
