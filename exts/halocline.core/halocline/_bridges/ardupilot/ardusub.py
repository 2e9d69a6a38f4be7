"""ArduSub's frames and our parameters for it, from config/autopilot/ardusub.yaml."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

from halocline._resources import resource
from halocline._spec.autopilot import FrameName, read_parameters
from halocline._spec.documents import read_document
from halocline._spec.schema import ReadWith, parse_record

AXES = ("ahead", "to starboard", "down", "roll to starboard", "nose up", "turn to starboard")
LOOP_RATE = 400
"""Of its main loop, by default [Hz]."""


@dataclass(frozen=True)
class Frame:
    name: FrameName
    config: int
    """The value of FRAME_CONFIG."""
    motors: tuple[tuple[int, int, int, int, int, int], ...]
    """For each output, the sign of its push on each of AXES above 1500 us."""


@dataclass(frozen=True)
class Firmware:
    parameters: Annotated[dict[str, float], ReadWith(read_parameters)]
    frames: tuple[Frame, ...]

    def frame(self, name: str) -> Frame:
        return next(frame for frame in self.frames if frame.name == name)


@cache
def ardusub() -> Firmware:
    return parse_record(Firmware, *read_document(resource("config", "autopilot", "ardusub.yaml")))
