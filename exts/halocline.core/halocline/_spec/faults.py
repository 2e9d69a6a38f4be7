"""Faults that a scenario schedules."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from halocline._spec.schema import Name, Place, ReadWith, Within, is_list, parse

Time = Annotated[float, Within(0, 1e8)]
_Amount = Annotated[float, Within(-1e9, 1e9)]
_KEYS = {"dead": ("actuator",), "lost": ("sensor",), "bias": ("sensor", "offset")}


def _offset(value: Any, place: Place) -> tuple[float, ...]:
    return tuple(parse(tuple[_Amount, ...], value, place)) if is_list(value) else (parse(_Amount, value, place),)


@dataclass(frozen=True)
class FaultSpec:
    type: Literal["dead", "lost", "bias"]
    vehicle: Name | None = None
    """By default the one with the mission pilot, or else the first."""
    actuator: Annotated[int, Within(1, 64)] | None = None
    """Its entry in a command, counted from 1."""
    sensor: Name | None = None
    of: Name | None = None
    """What is biased, where the sensor measures more than one thing."""
    offset: Annotated[tuple[float, ...], ReadWith(_offset)] | None = None
    start: Time = 0.0
    end: Time | None = None

    def check(self, place: Place) -> None:
        for key in ("actuator", "sensor", "offset", "of"):
            needed, given = key in _KEYS[self.type], getattr(self, key) is not None
            if needed and not given:
                (place / key).fail(f'is missing, and a fault of the type "{self.type}" needs it.')
            if given and not needed and (key, self.type) != ("of", "bias"):
                (place / key).fail(f'has no meaning for a fault of the type "{self.type}".')
        if self.end is not None and self.end <= self.start:
            (place / "end").fail(f"must be after start, which is {self.start:g}.")

    def holds_at(self, time: float) -> bool:
        return self.start <= time + 1e-9 and (self.end is None or time + 1e-9 < self.end)
