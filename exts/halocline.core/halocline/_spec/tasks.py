"""What a scenario asks of its vehicles. Positions are in the world frame (x east, y north, z up)."""

from dataclasses import dataclass
from typing import Annotated, Literal

from halocline._spec.schema import Coordinate, Length, Name, Place, Position, Within

Seconds = Annotated[float, Within(1e-3, 1e8)]
_TASK_KEYS = {
    "pass": {"prop"},
    "touch": {"prop"},
    "mark": {"prop", "radius", "area"},
    "reach": {"prop", "position", "radius"},
    "surface": {"prop", "position", "radius"},
}


@dataclass(frozen=True)
class TaskSpec:
    type: Literal["pass", "touch", "mark", "reach", "surface"]
    prop: Name | None = None
    position: Position | None = None
    radius: Length | None = None
    area: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    """Where the pilot is told to search: west, south, east and north edges [m]."""
    points: Annotated[float, Within(0, 1e9)] = 100.0
    vehicle: Name | None = None
    """Whose task it is; by default the one with the mission pilot, or else the first."""

    def check(self, place: Place) -> None:
        for key in {"position", "radius", "area"} - _TASK_KEYS[self.type]:
            if getattr(self, key) is not None:
                (place / key).fail(f"has no meaning for a {self.type} task.")
        if self.prop is not None and self.position is not None:
            place.fail("has both a prop and a position; give one.")
        if self.type != "surface" and self.prop is None and self.position is None:
            place.fail("needs a prop or a position." if self.type == "reach" else "needs a prop.")
        if self.area is not None and not (self.area[0] < self.area[2] and self.area[1] < self.area[3]):
            (place / "area").fail("must be [west, south, east, north], with east above west and north above south.")

    @property
    def tolerance(self) -> float:
        return self.radius or {"mark": 0.5, "surface": 3.0}.get(self.type, 1.0)


@dataclass(frozen=True)
class RulesSpec:
    time_limit: Seconds = 900.0
    ordered: bool = False
    """A task counts only if it comes after every earlier task that was done."""
    max_collisions: Annotated[int, Within(0, 1e9)] | None = None
