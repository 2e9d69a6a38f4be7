"""How an autopilot is wired to a vehicle. Both tables are mappings, so that each value is one USD attribute."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from halocline._spec.schema import Place, ReadWith, Within, mapping, parse, parse_record

MOST_SERVOS = 32
FrameName = Literal[
    "bluerov1",
    "vectored",
    "vectored-6dof",
    "vectored-6dof-90deg",
    "simplerov-3",
    "simplerov-4",
    "simplerov-5",
    "skid-boat",
    "rudder-boat",
    "torpedo",
    "skid-rover",
    "quad-x",
    "quad-h",
    "quad-plus",
]
Range = Literal["bipolar", "unipolar"]


@dataclass(frozen=True)
class OutputSpec:
    """Turns a pulse into a command. What a command means, such as thrust, is the actuator's own affair."""

    actuator: Annotated[int, Within(1, 64)]
    """Its entry in a command, counted from 1."""
    range: Range | None = None
    """1100 to 1900 us is -1 to 1, or 1000 to 2000 us is 0 to 1. By default, only a rotor is unipolar."""
    reversed: bool = False


def servo_number(key: str) -> int:
    return int(key.removeprefix("servo"))


def _outputs(value: Any, place: Place) -> dict[str, OutputSpec]:
    outputs: dict[str, OutputSpec] = {}
    for key, item in mapping({} if value is None else value, place).items():
        if not re.fullmatch(r"servo[1-9][0-9]?", key) or servo_number(key) > MOST_SERVOS:
            (place / key[:60]).fail(f"is not an output. They are servo1 to servo{MOST_SERVOS}.")
        output = parse_record(OutputSpec, item, place / key)
        for other, taken in outputs.items():
            if taken.actuator == output.actuator:
                (place / key / "actuator").fail(f"is {output.actuator}, which {other} drives already.")
        outputs[key] = output
    return outputs


def _parameters(value: Any, place: Place) -> dict[str, float]:
    parameters = {}
    for key, item in mapping({} if value is None else value, place).items():
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,15}", key):
            (place / key[:60]).fail("is not a parameter's name, which is a letter and up to 15 letters, digits or _.")
        parameters[key.upper()] = parse(Annotated[float, Within(-1e30, 1e30)], item, place / key)
    return parameters


Parameters = Annotated[dict[str, float], ReadWith(_parameters)]


@dataclass(frozen=True)
class AutopilotSpec:
    frame: FrameName | None = None
    """It settles the firmware too. By default, the one that the actuators fit."""
    outputs: Annotated[dict[str, OutputSpec], ReadWith(_outputs)] = field(default_factory=dict)
    """By default, each of the frame's motors drives the actuator that pushes as it should."""
    warm_up: Annotated[float, Within(0, 600)] = 3.0
    """Outputs are held at zero for this long after the autopilot starts [s]."""
    parameters: Parameters = field(default_factory=dict)
    """Written into the parameter file, over ours."""

    def check(self, place: Place) -> None:
        for name in ("FRAME_CONFIG", "FRAME_CLASS", "FRAME_TYPE"):
            if name in self.parameters:
                (place / "parameters" / name).fail('is set by the key "frame". Give the frame\'s name there.')
