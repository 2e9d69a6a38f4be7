"""Score a scenario's tasks from the true state. It shares nothing with the pilots but their marks."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._sim.simulation import Simulation
from halocline._spec.scenario import Scenario
from halocline._spec.tasks import TaskSpec
from halocline._stage.landmarks import Landmark

_DIVED = 1.0
_SURFACED = 0.3
"""Depths [m]. A vehicle can only surface once it has dived."""


@dataclass
class Standing:
    task: TaskSpec
    vehicle: str
    prop: Landmark | None
    done_at: float | None = None
    marked: Array | None = None
    dived: bool = False

    @property
    def target(self) -> Array | None:
        if self.prop is not None:
            return self.prop.focus
        return None if self.task.position is None else np.array(self.task.position)

    @property
    def error(self) -> float | None:
        return None if self.marked is None or self.target is None else math.dist(self.marked, self.target)

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.task.type, self.task.prop]))


class Referee:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        landmarks = sim._prepared.landmarks
        self.standings = [
            Standing(task, self._scenario.vehicle_for(task), landmarks.get(task.prop or ""))
            for task in self._scenario.tasks
        ]
        self._before = {name: vehicle.position[0] for name, vehicle in sim.vehicles.items()}
        self._tick = 0
        self.collisions = 0

    @property
    def _scenario(self) -> Scenario:
        return self._sim._prepared.scenario

    def observe(self) -> None:
        engine, names = self._sim._engine, list(self._sim.vehicles)
        now = {name: vehicle.position[0] for name, vehicle in self._sim.vehicles.items()}
        touched = engine.fetch(engine.touches)[0] > self._tick
        self.collisions = int(engine.fetch(engine.records)["collisions"][0].sum())
        # The same event does not do for two tasks that are alike, such as two laps through one gate.
        used = []
        for standing in self.standings:
            name, task = standing.vehicle, standing.task
            if standing.done_at is not None or (task, name) in used:
                continue
            if task.type == "touch":
                props = self._sim._scene.props
                happened = task.prop in props and touched[names.index(name), props.index(task.prop)]
            else:
                happened = self._happened(standing, self._before[name], now[name])
            if happened:
                self._award(standing)
                used.append((task, name))
        self._before, self._tick = now, engine.tick

    def _happened(self, standing: Standing, before: Array, now: Array) -> bool:
        task, target = standing.task, standing.target
        if task.type == "pass" and standing.prop is not None:
            start, end = ((point - standing.prop.position) @ standing.prop.pose[:3, :3] for point in (before, now))
            if (start[0] < 0) == (end[0] < 0):
                return False
            crossing = start + (end - start) * start[0] / (start[0] - end[0])
            return bool((np.abs(crossing[1:]) < standing.prop.size[1:] / 2).all())
        if task.type == "reach" and target is not None:
            path = now - before
            nearest = before + path * np.clip((target - before) @ path / (path @ path + 1e-18), 0.0, 1.0)
            return math.dist(nearest, target) <= task.tolerance
        if task.type == "surface":
            depth = self._scenario.water.level - now[2]
            standing.dived |= bool(depth > _DIVED)
            return (
                standing.dived
                and depth < _SURFACED
                and (target is None or math.dist(now[:2], target[:2]) <= task.tolerance)
            )
        return False

    def mark(self, standing: Standing, position: Array) -> None:
        """Only the first mark for a task counts."""
        if standing.marked is None:
            standing.marked = np.array(position)
            if standing.error is not None and standing.error <= standing.task.tolerance:
                self._award(standing)

    def _award(self, standing: Standing) -> None:
        standing.done_at = self._sim.time
        if self._scenario.rules.ordered:
            place = next(index for index, each in enumerate(self.standings) if each is standing)
            for later in self.standings[place + 1 :]:
                if later.vehicle == standing.vehicle:
                    later.done_at = None

    @property
    def all_done(self) -> bool:
        return bool(self.standings) and all(standing.done_at is not None for standing in self.standings)

    @property
    def score(self) -> float:
        return sum(standing.task.points for standing in self.standings if standing.done_at is not None)

    @property
    def max_score(self) -> float:
        return sum(standing.task.points for standing in self.standings)

    @property
    def gates_passed(self) -> int:
        return sum(each.task.type == "pass" and each.done_at is not None for each in self.standings)

    def faults(self) -> list[str]:
        """Why the mission has not succeeded, if it has not."""
        faults, undone = [], []
        for standing in self.standings:
            if standing.done_at is None and (standing.error or 0.0) > standing.task.tolerance:
                faults.append(f"the mark is {standing.error:.2f} m off, and {standing.task.tolerance:g} m is allowed")
            elif standing.done_at is None:
                undone.append(standing.title)
        allowed = self._scenario.rules.max_collisions
        if allowed is not None and self.collisions > allowed:
            faults.append(f"{self.collisions} collision(s), and {allowed} allowed")
        return ([f"not done: {', '.join(undone)}"] if undone else []) + faults
