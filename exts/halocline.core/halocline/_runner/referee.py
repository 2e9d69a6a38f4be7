"""Score a scenario's tasks from the true state. It shares nothing with the pilots but their marks."""

import math
from dataclasses import dataclass

import numpy as np

from halocline._frames import Array, matrix_from_quat
from halocline._runner.datasheet import medium_of
from halocline._runner.tour import Tour
from halocline._sim.simulation import Simulation
from halocline._spec.scenario import Scenario
from halocline._spec.tasks import TaskSpec
from halocline._stage.landmarks import Landmark
from halocline._stage.rooms import Room

_DIVED = 1.0
_SURFACED = 0.3
"""Depths [m]. A vehicle can only surface once it has dived."""
_RESTED = 1.0
"""A landing counts once the vehicle has stayed down this long [s]."""
_AT_REST = 0.4
"""Beside what it is on, which may be rolling [m/s]."""
_UPRIGHT = math.cos(math.radians(35.0))


@dataclass
class Standing:
    task: TaskSpec
    vehicle: str
    prop: Landmark | None
    room: Room | None = None
    done_at: float | None = None
    marked: Array | None = None
    dived: bool = False
    height: float = 0.0
    """Stands for the height of a position that has none: that of the vehicle's start."""
    flown: bool = False
    down_since: float | None = None

    @property
    def target(self) -> Array | None:
        if self.prop is not None:
            return self.prop.focus
        if self.room is not None:
            return self.room.middle
        return None if self.task.position is None else np.array([*self.task.position, self.height][:3])

    @property
    def error(self) -> float | None:
        return None if self.marked is None or self.target is None else math.dist(self.marked, self.target)

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.task.type, self.task.prop or self.task.onto or self.task.room]))


class Referee:
    def __init__(self, sim: Simulation) -> None:
        self._sim = sim
        landmarks, rooms = sim._prepared.landmarks, sim._prepared.rooms
        self.standings = [
            Standing(task, self._scenario.vehicle_for(task), landmarks.get(task.prop or ""), rooms.get(task.room or ""))
            for task in self._scenario.tasks
        ]
        self._before = {name: vehicle.position[0] for name, vehicle in sim.vehicles.items()}
        for standing in self.standings:
            standing.height = float(self._before[standing.vehicle][2])
        self._level_only = {
            name for name, each in sim.vehicles.items() if medium_of(each._body) in ("surface", "ground")
        }
        self.tours = {each.vehicle: Tour(sim.vehicles[each.vehicle]) for each in self.standings if each.room}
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
            elif task.type == "land":
                happened = self._has_landed(standing, touched[names.index(name)])
            else:
                happened = self._happened(standing, self._before[name], now[name])
            if happened:
                self._award(standing)
                if standing.room is not None and name in self.tours:
                    self.tours[name].enter(standing.room)
                for each in self.standings:
                    each.flown &= task.type != "land" or each.vehicle != name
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
            if len(task.position or ()) == 2 or standing.vehicle in self._level_only:
                before, now, target = before[:2], now[:2], target[:2]
            path = now - before
            nearest = before + path * np.clip((target - before) @ path / (path @ path + 1e-18), 0.0, 1.0)
            return math.dist(nearest, target) <= task.tolerance
        if standing.room is not None:
            return standing.room.depth_of(now) >= standing.room.way_in
        if task.type == "surface":
            depth = self._scenario.water.level - now[2]
            standing.dived |= bool(depth > _DIVED)
            return (
                standing.dived
                and depth < _SURFACED
                and (target is None or math.dist(now[:2], target[:2]) <= task.tolerance)
            )
        return False

    def _has_landed(self, standing: Standing, touched: Array) -> bool:
        """`touched` is whether it has lately touched each prop, the first being all that is no prop."""
        sim, task, names = self._sim, standing.task, list(self._sim.vehicles)
        if sim._engine.tick == self._tick:
            return False
        vehicle, props = sim.vehicles[standing.vehicle], sim._scene.props
        met = sim._engine.fetch(sim._engine.encounters)[0, names.index(vehicle.name)] > self._tick
        standing.flown |= not (touched.any() or met.any()) and math.hypot(*vehicle.linear_velocity[0]) > _AT_REST
        if task.onto is not None:
            down = met[names.index(task.onto)]
        elif task.prop is not None:
            down = task.prop in props and touched[props.index(task.prop)]
        else:
            down = touched.any()
            down &= task.position is None or math.dist(vehicle.position[0, :2], task.position[:2]) <= task.tolerance
        under = sim.vehicles[task.onto].linear_velocity[0] if task.onto else np.zeros(3)
        at_rest = math.dist(vehicle.linear_velocity[0], under) < _AT_REST
        if not (standing.flown and down and at_rest and matrix_from_quat(vehicle.orientation[0])[2, 2] > _UPRIGHT):
            standing.down_since = None
        elif standing.down_since is None:
            standing.down_since = sim.time
        return standing.down_since is not None and sim.time - standing.down_since > _RESTED - 1e-6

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
                error, room = standing.error or 0.0, standing.task.tolerance
                faults.append(
                    f"the mark is {error:.{2 if error > room + 0.01 else 4}f} m off, and {room:g} m is allowed"
                )
            elif standing.done_at is None:
                undone.append(standing.title)
        allowed = self._scenario.rules.max_collisions
        if allowed is not None and self.collisions > allowed:
            faults.append(f"{self.collisions} collision(s), and {allowed} allowed")
        return ([f"not done: {', '.join(undone)}"] if undone else []) + faults
