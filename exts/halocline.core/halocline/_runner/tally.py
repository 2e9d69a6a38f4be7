"""How well a vehicle keeps to its route, and how well its pilot knows where it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._runner.referee import Standing


@dataclass
class Spread:
    """Of errors that come one at a time."""

    count: int = 0
    squares: float = 0.0
    worst: float = 0.0

    def add(self, error: float) -> None:
        if math.isfinite(error):
            self.count, self.squares, self.worst = self.count + 1, self.squares + error**2, max(self.worst, error)

    def report(self) -> dict[str, float] | None:
        if not self.count:
            return None
        return {"rms": round(math.sqrt(self.squares / self.count), 4), "worst": round(self.worst, 4)}


def level_distance(point: Array, start: Array, end: Array) -> float:
    """From the nearest point of a straight leg, as seen from above."""
    offset, leg = (point - start)[:2], (end - start)[:2]
    return math.dist(offset, leg * np.clip(offset @ leg / (leg @ leg + 1e-18), 0.0, 1.0))


class Tally:
    """A leg leads to each `reach` task, from the place of the task before it or from the start."""

    def __init__(self, standings: Sequence[Standing], start: Array) -> None:
        self.cross_track, self.estimate_error = Spread(), Spread()
        self.distance = 0.0
        """Along the true track [m]."""
        self._left, self._position = list(standings), start
        self._from, self._since = start, 0.0
        self._last_leg: tuple[Array, Array, float] | None = None
        """Its ends, and its waypoint's radius."""

    def observe(self, time: float, position: Array, estimate: Array | None) -> float:
        """Returns the cross-track error, which is NaN on the way to any other kind of task."""
        self.distance += math.dist(position, self._position)
        self._position = position
        if estimate is not None:
            self.estimate_error.add(math.dist(position, estimate))
        while self._left and self._is_over(self._left[0]):
            done = self._left.pop(0)
            end = position if done.target is None else done.target
            self._last_leg = (self._from, end, done.task.tolerance) if done.task.type == "reach" else None
            self._from, self._since = end, time
        if not self._left or self._left[0].task.type != "reach" or (target := self._left[0].target) is None:
            return math.nan
        error = level_distance(position, self._from, target)
        if self._last_leg is not None and math.dist(position[:2], self._from[:2]) <= self._last_leg[2]:
            # A waypoint counts from its edge, where the vehicle is still rightly on the leg that led there.
            error = min(error, level_distance(position, *self._last_leg[:2]))
        self.cross_track.add(error)
        return error

    @property
    def altitude(self) -> float | None:
        """That which the present leg is to be flown at."""
        return self._left[0].task.altitude if self._left else None

    def _is_over(self, standing: Standing) -> bool:
        if standing.done_at is None:
            return standing.marked is not None
        if standing.task.type != "reach" or standing.target is None or standing.done_at >= self._since:
            return True
        # One that was passed by chance before its turn is still flown to.
        return math.dist(self._position[:2], standing.target[:2]) <= standing.task.tolerance
