"""Settings for tasks, scoring rules and fault injection. Positions are in the world frame (x east, y north, z up)."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from halocline._spec.schema import (
    ConfigPath,
    Coordinate,
    Length,
    Name,
    Position,
    ReadWith,
    Within,
    describe,
    is_list,
    parse,
)

Time = Annotated[float, Within(0, 1e8)]
_Amount = Annotated[float, Within(-1e9, 1e9)]
_FAULT_KEYS = {"dead": ("actuator",), "lost": ("sensor",), "bias": ("sensor", "offset")}


def _read_offset(value: Any, place: ConfigPath) -> tuple[float, ...]:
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
    """The biased quantity, if the sensor measures several."""
    offset: Annotated[tuple[float, ...], ReadWith(_read_offset)] | None = None
    start: Time = 0.0
    end: Time | None = None

    def check(self, place: ConfigPath) -> None:
        for key in ("actuator", "sensor", "offset", "of"):
            needed, given = key in _FAULT_KEYS[self.type], getattr(self, key) is not None
            if needed and not given:
                (place / key).fail(f'is missing, and a fault of the type "{self.type}" needs it.')
            if given and not needed and (key, self.type) != ("of", "bias"):
                (place / key).fail(f'has no meaning for a fault of the type "{self.type}".')
        if self.end is not None and self.end <= self.start:
            (place / "end").fail(f"must be after start, which is {self.start:g}.")

    def is_active(self, time: float) -> bool:
        return self.start <= time + 1e-9 and (self.end is None or time + 1e-9 < self.end)


Seconds = Annotated[float, Within(1e-3, 1e8)]
_TASK_KEYS = {
    "pass": {"prop"},
    "touch": {"prop"},
    "mark": {"prop", "radius", "area"},
    "reach": {"prop", "position", "radius", "on_bed", "altitude"},
    "surface": {"prop", "position", "radius"},
    "land": {"prop", "position", "radius", "on_bed", "onto"},
    "visit": {"room"},
}


def _read_position(value: Any, place: ConfigPath) -> tuple[float, ...]:
    if not is_list(value) or len(value) < 2:
        place.fail(f"must be a list of 2 or 3 numbers, not {describe(value)}.")
    return tuple(parse(tuple[Coordinate, Coordinate] if len(value) == 2 else Position, value, place))


@dataclass(frozen=True)
class TaskSpec:
    type: Literal["pass", "touch", "mark", "reach", "surface", "land", "visit"]
    prop: Name | None = None
    room: Name | None = None
    position: Annotated[tuple[float, ...], ReadWith(_read_position)] | None = None
    """With only x and y, z is ignored."""
    on_bed: bool | None = None
    """z is measured from the seabed or land."""
    altitude: Annotated[float, Within(0.3, 1000)] | None = None
    """Altitude to hold along the leg [m]."""
    onto: Name | None = None
    """The vehicle to land on."""
    radius: Length | None = None
    area: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    """The pilot's search area for a pipeline: west, south, east and north edges [m]."""
    points: Annotated[float, Within(0, 1e9)] = 100.0
    vehicle: Name | None = None
    """By default the one with the mission pilot, or else the first."""

    def check(self, place: ConfigPath) -> None:
        for key in sorted(
            {"prop", "room", "position", "radius", "area", "on_bed", "onto", "altitude"} - _TASK_KEYS[self.type]
        ):
            if getattr(self, key) is not None:
                (place / key).fail(f"has no meaning for a {self.type} task.")
        if self.prop is not None and self.position is not None:
            place.fail("has both a prop and a position; give one.")
        if self.onto is not None and (self.prop is not None or self.position is not None):
            place.fail(f"has both onto and a {'position' if self.prop is None else 'prop'}; give one.")
        if self.on_bed and len(self.position or ()) != 3:
            (place / "on_bed").fail("needs a position of 3 numbers, the last being the height over the bed.")
        if self.altitude is not None and len(self.position or ()) != 2:
            (place / "altitude").fail("needs a position of 2 numbers, since the bed sets the depth.")
        if self.type == "land" and self.radius is not None and self.position is None:
            (place / "radius").fail("has no meaning for a landing with no position.")
        if self.type == "visit" and self.room is None:
            place.fail("needs a room.")
        if self.type not in ("surface", "land", "visit") and self.prop is None and self.position is None:
            place.fail("needs a prop or a position." if self.type == "reach" else "needs a prop.")
        if self.area is not None and not (self.area[0] < self.area[2] and self.area[1] < self.area[3]):
            (place / "area").fail("must be [west, south, east, north], with east above west and north above south.")

    @property
    def tolerance(self) -> float:
        return self.radius or {"mark": 0.5, "surface": 3.0, "land": 2.0}.get(self.type, 1.0)


@dataclass(frozen=True)
class RulesSpec:
    time_limit: Seconds = 900.0
    """A run with tasks stops after this long [s]."""
    ordered: bool = False
    """A task counts only if it comes after every earlier task that was done."""
    max_collisions: Annotated[int, Within(0, 1e9)] | None = None
    """More than this fails the run. By default there is no limit."""
