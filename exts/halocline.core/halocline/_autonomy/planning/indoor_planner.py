"""Indoor global planner: Dijkstra on a costmap of the whole building, with unknown space taken as free."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.sparse.csgraph import dijkstra

from halocline._autonomy.behaviors.guidance import Guidance, Manoeuvre
from halocline._autonomy.planning.local_planner import grid_graph
from halocline._autonomy.planning.waypoint_following import (
    BARRED_WAIT,
    BLIND_WAIT,
    MOST_RETREATS,
    Failure,
    Legs,
    Progress,
)
from halocline._autonomy.types import Goal, Handling, Setpoint, clamp, unit
from halocline._frames import Array, wrap_angle

_CELL, _MOST_CELLS = 0.1, 300
_PLAN_PERIOD = 0.5
_FASTEST, _LOOKAHEAD = 0.8, 0.55
_COMFORT = 0.6
"""The preferred clearance between the vehicle's sides and obstacles [m]."""
_WALL = 1000.0
_DEEPER = 0.35
"""The extra distance to go into a room, allowing for estimation error [m]."""
_PULL = 2.5
"""The terminal cost per metre from the middle of a room or a waypoint, in metres of path."""
_ABOVE_AND_BELOW = 0.5


class Indoors:
    def __init__(self, guide: Guidance, handling: Handling, legs: Legs, announce: Callable[[str], None]) -> None:
        assert guide.briefing.building is not None
        self._guide, self._handling, self._legs, self._announce = guide, handling, legs, announce
        self._senses, self._radius = guide.senses, guide.briefing.airframe.radius
        self._low, high = guide.briefing.building[:, :2]
        self._cell = max(_CELL, float((high - self._low).max()) / _MOST_CELLS)
        self._shape = np.ceil((high - self._low) / self._cell).astype(int)
        self._spots = self._low + (np.indices(tuple(self._shape)).reshape(2, -1).T + 0.5) * self._cell

    def nearest(self, goals: Sequence[Goal]) -> int:
        """The index of the goal with the lowest path cost."""
        totals = self._search()[0]
        return int(np.argmin([(totals + self._ends(goal)).min() for goal in goals]))

    def look_about(self) -> Manoeuvre[None]:
        """Wait for the first scans."""
        self._announce("look")
        for _ in self._guide.within(1.0):
            yield Setpoint(np.zeros(3), self._senses.state.yaw)

    def go_to(self, goal: Goal, name: str) -> Manoeuvre[Failure]:
        guide, state, ends = self._guide, self._senses.state, self._ends(goal)
        if np.isinf(ends).all():
            return "it is outside the building"
        progress, height = Progress(4.0, self._radius), guide.here[2]
        planned, open_at, retreats = -math.inf, guide.time, 0
        for _ in guide.within(60.0 + 6.0 * self._cell * self._shape.sum() / min(self._handling.cruise, _FASTEST)):
            here = guide.here
            if guide.time - planned > _PLAN_PERIOD - 1e-3:
                planned, (path, rooms) = guide.time, self._plan(ends)
                barred = rooms.min() < min(self._radius, rooms[0] - 0.5 * self._cell)
            gaps = np.hypot(*(path - here[:2]).T)
            if not barred and np.isfinite(ends[self._node(here)]) and gaps[-1] < _LOOKAHEAD:
                return None
            open_at = open_at if barred else guide.time
            if guide.time - open_at > BARRED_WAIT:
                return "it found no way there"

            first = int(gaps.argmin())
            ahead = first + int(np.append(gaps[first:-1] > _LOOKAHEAD, True).argmax())
            course = math.atan2(*(path[ahead] - here[:2])[::-1])
            speed = 0.0 if barred else self._speed(float(rooms[first : ahead + 4].min()))
            self._announce("blind" if self._senses.blind_for else "barred" if barred else name)
            if progress.stalled(guide.time, here, state.yaw, speed):
                if (retreats := retreats + 1) > MOST_RETREATS:
                    return "it was stuck"
                yield from self._legs.retreat(self._radius + 0.1)
            speed *= math.cos(min(1.5 * abs(wrap_angle(course - state.yaw)), math.pi / 2)) ** 2
            climb = clamp(0.8 * (height - here[2]), self._handling.climb)
            yield Setpoint(np.array([*(speed * unit(course)), climb]), course)
        return "it ran out of time"

    def _speed(self, room: float) -> float:
        if 0.0 < (blind := self._senses.blind_for) < BLIND_WAIT:
            return 0.0
        share = min(max(0.35 + (room - self._radius) / _COMFORT, 0.35), 0.5 if blind else 1.0)
        return share * min(self._handling.cruise, _FASTEST)

    def _node(self, point: Array) -> int:
        i, j = ((point[:2] - self._low) // self._cell).clip(0, self._shape - 1)
        return int(i * self._shape[1] + j)

    def _ends(self, goal: Goal) -> Array:
        """The terminal cost of each node; infinite outside the goal region."""
        assert goal.position is not None
        offsets = self._spots - goal.position[:2]
        distances = np.hypot(*offsets.T)
        if goal.type == "visit":
            half = np.maximum(goal.size[:2] / 2 - goal.radius - _DEEPER, self._cell)
            return np.where((np.abs(offsets) <= half).all(axis=1), _PULL * distances, np.inf)
        return np.where(distances <= max(0.7 * goal.radius, self._cell), _PULL * distances, np.inf)

    def _search(self) -> tuple[Array, Array, Array]:
        """For each node: the path cost, the predecessor, and the distance to the nearest obstacle."""
        here, obstacles = self._guide.here, self._senses.map.occupied
        level = obstacles[np.abs(obstacles[:, 2] - here[2]) < _ABOVE_AND_BELOW + self._radius, :2]
        cells, empty = ((level - self._low) // self._cell).astype(int), np.ones(self._shape, dtype=bool)
        empty[tuple(cells[((cells >= 0) & (cells < self._shape)).all(axis=1)].T)] = False
        room = np.full(empty.shape, 1e6) if empty.all() else distance_transform_edt(empty) * self._cell
        costs = 1.0 + 6.0 * np.maximum(1.0 - (room - self._radius) / _COMFORT, 0.0) ** 2 + _WALL * (room < self._radius)
        ways, before = dijkstra(grid_graph(costs, self._cell), indices=self._node(here), return_predecessors=True)
        return ways, before, room.ravel()

    def _plan(self, ends: Array) -> tuple[Array, Array]:
        """The path, and the clearance at each of its points."""
        totals, before, room = self._search()
        nodes = [int((totals + ends).argmin())]
        while before[nodes[-1]] >= 0:
            nodes.append(int(before[nodes[-1]]))
        return self._spots[nodes[::-1]], room[nodes[::-1]]
