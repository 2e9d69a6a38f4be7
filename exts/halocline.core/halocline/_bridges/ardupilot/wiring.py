"""Which output drives which actuator: as the vehicle's profile says, or else as its thrusters fit a frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from halocline._bridges.ardupilot.ardusub import Frame, ardusub
from halocline._dynamics.body import Body
from halocline._errors import InputError
from halocline._frames import Array, frd_from_flu
from halocline._spec.autopilot import AutopilotSpec, OutputSpec, servo_number

_SCALES = {"bipolar": (1500, 400, -1.0), "unipolar": (1000, 1000, 0.0)}
"""The pulse for a command of zero, how much longer it is for full, and the lowest command."""
_SHORTEST, _LONGEST = 800, 2200
"""Any other pulse is no signal [us]. SITL sends 0 for an output that is not set up."""
_LEAST_PUSH = 0.05
_LEAST_ALIGNMENT = 0.75


@dataclass(frozen=True)
class Wiring:
    profile: AutopilotSpec
    frame: Frame | None
    outputs: dict[int, OutputSpec]
    """By servo number, from 1."""
    actuators: int
    doubts: tuple[str, ...]
    """Why ArduSub may not fly it, each as a sentence."""

    def commands(self, pwm: Sequence[int]) -> list[float]:
        commands = [0.0] * self.actuators
        for servo, output in self.outputs.items():
            if servo <= len(pwm) and _SHORTEST <= (pulse := pwm[servo - 1]) <= _LONGEST:
                zero, span, lowest = _SCALES[output.range]
                command = max(lowest, min((pulse - zero) / span, 1.0))
                commands[output.actuator - 1] = -command if output.reversed else command
        return commands

    def motor_direction(self, servo: int) -> int:
        """What the profile takes MOT_n_DIRECTION to be."""
        return _motor_direction(self.profile, servo)


def wire(body: Body, name: str) -> Wiring:
    profile, pushes = body.model.autopilot or AutopilotSpec(), _pushes(body)
    if not body.actuators:
        raise InputError(f"{name}: has no thrusters for ArduPilot to drive.")
    given = dict(sorted((servo_number(key), output) for key, output in profile.outputs.items()))
    for servo, output in given.items():
        if output.actuator not in pushes:
            raise InputError(
                f"{name}: autopilot.outputs.servo{servo}.actuator is {output.actuator}, but no thruster has that "
                "channel. Mend it, or leave out autopilot.outputs to have them found."
            )
    if profile.frame is not None:
        frame = ardusub().frame(profile.frame)
        if not (outputs := given or _fit(frame, pushes, profile)):
            raise InputError(
                f'{name}: its thrusters do not push as the {len(frame.motors)} of the frame "{frame.name}" do. '
                "Leave out autopilot.frame to have one found, or give autopilot.outputs."
            )
        return Wiring(profile, frame, outputs, body.actuators, _doubts(frame, outputs, pushes, profile))
    for frame in ardusub().frames:
        outputs = given or _fit(frame, pushes, profile)
        if len(outputs) == len(frame.motors) and (given or len(outputs) == len(pushes)):  # noqa: SIM102
            if not _doubts(frame, outputs, pushes, profile):
                return Wiring(profile, frame, outputs, body.actuators, ())
    doubt = "Its thrusters fit none of ArduSub's frames" + ("." if given else ", so output n drives channel n.")
    return Wiring(profile, None, given or {n: OutputSpec(n) for n in pushes}, body.actuators, (doubt,))


def _pushes(body: Body) -> dict[int, Array]:
    """By actuator: the force and torque of a positive command, FRD, with the longest arm as the unit of length."""
    model, pushes = body.model, dict[int, Array]()
    arms = [each.position - body.center_of_mass for each in model.thrusters]
    unit = max([1e-9, *(float(np.linalg.norm(arm)) for arm in arms)])
    for channel, arm, direction in zip(model.channels, arms, model.directions, strict=True):
        push = np.array([*frd_from_flu(direction), *frd_from_flu(np.cross(arm / unit, direction).tolist())])
        pushes[channel + 1] = pushes.get(channel + 1, 0.0) + push
    return dict(sorted(pushes.items()))


def _motor_direction(profile: AutopilotSpec, servo: int) -> int:
    return -1 if profile.parameters.get(f"MOT_{servo}_DIRECTION", 1) < 0 else 1


def _agreement(motor: Sequence[int], push: Array) -> float:
    """Positive if the push has each sign that the mixer counts on, negative if it has each opposite, or else 0."""
    signs = np.array(motor)
    shares = (signs * push)[signs != 0]
    along = abs(signs[:3] @ push[:3]) > _LEAST_ALIGNMENT * np.linalg.norm(signs[:3]) * np.linalg.norm(push[:3])
    return float(shares.sum()) if along and max(shares.min(), -shares.max()) > _LEAST_PUSH else 0.0


def _fit(frame: Frame, pushes: dict[int, Array], profile: AutopilotSpec) -> dict[int, OutputSpec]:
    """Empty unless every motor finds a thruster."""
    scores = np.array([[_agreement(motor, push) for push in pushes.values()] for motor in frame.motors])
    motors, chosen = linear_sum_assignment(np.where(scores == 0, -1e6, np.abs(scores)), maximize=True)
    if len(motors) < len(frame.motors) or not scores[motors, chosen].all():
        return {}
    actuators = list(pushes)
    return {
        motor + 1: OutputSpec(
            actuators[index], reversed=bool(scores[motor, index] * _motor_direction(profile, motor + 1) < 0)
        )
        for motor, index in enumerate(chosen.tolist())
    }


def _doubts(
    frame: Frame, outputs: dict[int, OutputSpec], pushes: dict[int, Array], profile: AutopilotSpec
) -> tuple[str, ...]:
    faults: dict[str, list[str]] = {}
    for servo, motor in enumerate(frame.motors, start=1):
        if (output := outputs.get(servo)) is None:
            fault = "there is no thruster"
        elif output.range != "bipolar":
            fault = "the output is unipolar, so it thrusts at ArduSub's neutral"
        elif not (score := _agreement(motor, pushes[output.actuator])):
            fault = "the thruster does not push as the mixer expects"
        elif (score * _motor_direction(profile, servo) < 0) != output.reversed:
            fault = "the thruster pushes the wrong way"
        else:
            continue
        faults.setdefault(fault, []).append(f"servo{servo}")
    return tuple(f'On {", ".join(where)} of the frame "{frame.name}", {fault}.' for fault, where in faults.items())
