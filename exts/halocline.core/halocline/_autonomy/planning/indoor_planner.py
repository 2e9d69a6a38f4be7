"""Indoor global planner: Dijkstra on a costmap of the whole building, with unknown space taken as free."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.sparse.csgraph import dijkstra

from halocline._autonomy.behaviors.guidance import Behavior, Guidance
from halocline._autonomy.planning.local_planner import grid_graph
from halocline._autonomy.planning.waypoint_following import (
    BLOCKED_TIMEOUT,
    DROPOUT_WAIT,
    MAX_RECOVERIES,
    FailureReason,
    StallDetector,
    WaypointFollower,
)
from halocline._autonomy.types import Goal, MotionLimits, Setpoint, clamp, unit
from halocline._frames import Array, wrap_angle

_CELL, _MAX_CELLS = 0.1, 300
_PLAN_PERIOD = 0.5
_MAX_SPEED, _LOOKAHEAD = 0.8, 0.55
_INFLATION = 0.6
"""The preferred clearance between the vehicle's sides and obstacles [m]."""
_LETHAL = 1000.0
_ENTRY_MARGIN = 0.35
"""The extra distance to go into a room, allowing for estimation error [m]."""
_GOAL_COST = 2.5
"""The terminal cost per metre from the middle of a room or a waypoint, in metres of path."""
_HEIGHT_BAND = 0.5


class IndoorPlanner:
    def __init__(
        self, guide: Guidance, limits: MotionLimits, follower: WaypointFollower, set_phase: Callable[[str], None]
    ) -> None:
        assert guide.config.building is not None
        self._guide, self._limits, self._follower, self._set_phase = guide, limits, follower, set_phase
        self._world, self._radius = guide.world, guide.config.vehicle.radius
        self._low, high = guide.config.building[:, :2]
        self._cell = max(_CELL, float((high - self._low).max()) / _MAX_CELLS)
        self._shape = np.ceil((high - self._low) / self._cell).astype(int)
        self._centers = self._low + (np.indices(tuple(self._shape)).reshape(2, -1).T + 0.5) * self._cell

    def nearest_goal(self, goals: Sequence[Goal]) -> int:
        """The index of the goal with the lowest path cost."""
        totals = self._search()[0]
        return int(np.argmin([(totals + self._terminal_costs(goal)).min() for goal in goals]))

    def wait_for_scans(self) -> Behavior[None]:
        """Wait for the first scans."""
        self._set_phase("look")
        for _ in self._guide.timeout(1.0):
            yield Setpoint(np.zeros(3), self._world.state.yaw)

    def go_to(self, goal: Goal, name: str) -> Behavior[FailureReason]:
        guide, state, terminal = self._guide, self._world.state, self._terminal_costs(goal)
        if np.isinf(terminal).all():
            return "it is outside the building"
        stall, height = StallDetector(4.0, self._radius), guide.position[2]
        planned, clear_at, recoveries = -math.inf, guide.time, 0
        for _ in guide.timeout(60.0 + 6.0 * self._cell * self._shape.sum() / min(self._limits.cruise, _MAX_SPEED)):
            here = guide.position
            if guide.time - planned > _PLAN_PERIOD - 1e-3:
                planned, (path, clearances) = guide.time, self._plan(terminal)
                blocked = clearances.min() < min(self._radius, clearances[0] - 0.5 * self._cell)
            gaps = np.hypot(*(path - here[:2]).T)
            if not blocked and np.isfinite(terminal[self._node(here)]) and gaps[-1] < _LOOKAHEAD:
                return None
            clear_at = clear_at if blocked else guide.time
            if guide.time - clear_at > BLOCKED_TIMEOUT:
                return "it found no way there"

            first = int(gaps.argmin())
            ahead = first + int(np.append(gaps[first:-1] > _LOOKAHEAD, True).argmax())
            course = math.atan2(*(path[ahead] - here[:2])[::-1])
            speed = 0.0 if blocked else self._speed(float(clearances[first : ahead + 4].min()))
            self._set_phase("blind" if self._world.dropout_time else "barred" if blocked else name)
            if stall.is_stalled(guide.time, here, state.yaw, speed):
                if (recoveries := recoveries + 1) > MAX_RECOVERIES:
                    return "it was stuck"
                yield from self._follower.back_up(self._radius + 0.1)
            speed *= math.cos(min(1.5 * abs(wrap_angle(course - state.yaw)), math.pi / 2)) ** 2
            climb = clamp(0.8 * (height - here[2]), self._limits.climb)
            yield Setpoint(np.array([*(speed * unit(course)), climb]), course)
        return "it ran out of time"

    def _speed(self, clearance: float) -> float:
        if 0.0 < (dropout := self._world.dropout_time) < DROPOUT_WAIT:
            return 0.0
        scale = min(max(0.35 + (clearance - self._radius) / _INFLATION, 0.35), 0.5 if dropout else 1.0)
        return scale * min(self._limits.cruise, _MAX_SPEED)

    def _node(self, point: Array) -> int:
        i, j = ((point[:2] - self._low) // self._cell).clip(0, self._shape - 1)
        return int(i * self._shape[1] + j)

    def _terminal_costs(self, goal: Goal) -> Array:
        """The terminal cost of each node; infinite outside the goal region."""
        assert goal.position is not None
        offsets = self._centers - goal.position[:2]
        distances = np.hypot(*offsets.T)
        if goal.type == "visit":
            half = np.maximum(goal.size[:2] / 2 - goal.radius - _ENTRY_MARGIN, self._cell)
            return np.where((np.abs(offsets) <= half).all(axis=1), _GOAL_COST * distances, np.inf)
        return np.where(distances <= max(0.7 * goal.radius, self._cell), _GOAL_COST * distances, np.inf)

    def _search(self) -> tuple[Array, Array, Array]:
        """Dijkstra search. For each node: the path cost, the predecessor, and the distance to the nearest obstacle."""
        here, obstacles = self._guide.position, self._world.map.occupied
        level = obstacles[np.abs(obstacles[:, 2] - here[2]) < _HEIGHT_BAND + self._radius, :2]
        cells, empty = ((level - self._low) // self._cell).astype(int), np.ones(self._shape, dtype=bool)
        empty[tuple(cells[((cells >= 0) & (cells < self._shape)).all(axis=1)].T)] = False
        clearance = np.full(empty.shape, 1e6) if empty.all() else distance_transform_edt(empty) * self._cell
        costs = (
            1.0
            + 6.0 * np.maximum(1.0 - (clearance - self._radius) / _INFLATION, 0.0) ** 2
            + _LETHAL * (clearance < self._radius)
        )
        totals, parents = dijkstra(grid_graph(costs, self._cell), indices=self._node(here), return_predecessors=True)
        return totals, parents, clearance.ravel()

    def _plan(self, terminal: Array) -> tuple[Array, Array]:
        """The path, and the clearance at each of its points."""
        totals, parents, clearance = self._search()
        nodes = [int((totals + terminal).argmin())]
        while parents[nodes[-1]] >= 0:
            nodes.append(int(parents[nodes[-1]]))
        return self._centers[nodes[::-1]], clearance[nodes[::-1]]
