"""Scoring from the ground truth: the referee, navigation metrics, transect statistics and room snapshots.

The referee shares nothing with the pilots but their marks.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array, matrix_from_quat
from halocline._runner.mission_config import medium_of
from halocline._sensors.base import sampler_of
from halocline._sensors.camera import Camera
from halocline._sensors.readings import CameraReading
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import Vehicle, handle_of
from halocline._spec.scenario import Scenario
from halocline._spec.tasks import TaskSpec
from halocline._usd.props import Landmark
from halocline._usd.rooms import Room

_MOST_KEPT = 12


@dataclass(frozen=True)
class Arrival:
    room: Room
    frame: CameraReading


class Tour:
    def __init__(self, vehicle: Vehicle) -> None:
        cameras = [each for each in vehicle.sensors.values() if isinstance(each, Camera)]
        self.camera = max(cameras, key=lambda each: sampler_of(each).rotation_b[0, 0], default=None)
        """The camera that looks most nearly ahead."""
        self.arrivals: dict[str, Arrival] = {}

    def enter(self, room: Room) -> None:
        wanted = room.name not in self.arrivals and len(self.arrivals) < _MOST_KEPT
        if wanted and self.camera is not None and (frame := self.camera.read()).valid[0]:
            self.arrivals[room.name] = Arrival(room, frame)


_DIVED = 1.0
_SURFACED = 0.3
"""Depths [m]. A vehicle can only surface once it has dived."""
_RESTED = 1.0
"""A landing counts once the vehicle has stayed down this long [s]."""
_AT_REST = 0.4
"""The maximum speed relative to the landing surface, which may be rolling [m/s]."""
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
    """The z used for a task position that has none: that of the vehicle's start."""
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
    """Scores a scenario's tasks from the true state."""

    def __init__(self, sim: Simulation) -> None:
        self._sim, self._core = sim, core_of(sim)
        landmarks, rooms = self._core.loaded.landmarks, self._core.loaded.rooms
        self.standings = [
            Standing(task, self._scenario.vehicle_for(task), landmarks.get(task.prop or ""), rooms.get(task.room or ""))
            for task in self._scenario.tasks
        ]
        self._before = {name: vehicle.position[0] for name, vehicle in sim.vehicles.items()}
        for standing in self.standings:
            standing.height = float(self._before[standing.vehicle][2])
        self._level_only = {
            name for name, each in sim.vehicles.items() if medium_of(handle_of(each).body) in ("surface", "ground")
        }
        self.tours = {each.vehicle: Tour(sim.vehicles[each.vehicle]) for each in self.standings if each.room}
        self._tick = 0
        self.collisions = 0

    @property
    def _scenario(self) -> Scenario:
        return self._core.scenario

    def observe(self) -> None:
        engine, names = self._core.engine, list(self._sim.vehicles)
        now = {name: vehicle.position[0] for name, vehicle in self._sim.vehicles.items()}
        touched = engine.fetch(engine.touches)[0] > self._tick
        self.collisions = int(engine.fetch(engine.records)["collisions"][0].sum())
        # One event must not complete two identical tasks, such as two laps through one gate.
        used = []
        for standing in self.standings:
            name, task = standing.vehicle, standing.task
            if standing.done_at is not None or (task, name) in used:
                continue
            if task.type == "touch":
                props = self._core.scene.props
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
        """`touched` says whether the vehicle has lately touched each prop; entry 0 is everything that is not a prop."""
        sim, task, names, engine = self._sim, standing.task, list(self._sim.vehicles), self._core.engine
        if engine.tick == self._tick:
            return False
        vehicle, props = sim.vehicles[standing.vehicle], self._core.scene.props
        met = engine.fetch(engine.encounters)[0, names.index(vehicle.name)] > self._tick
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


@dataclass
class Spread:
    """The running RMS and maximum of an error."""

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
    """The horizontal distance from a point to a line segment."""
    offset, leg = (point - start)[:2], (end - start)[:2]
    return math.dist(offset, leg * np.clip(offset @ leg / (leg @ leg + 1e-18), 0.0, 1.0))


class Tally:
    """Cross-track error, estimate error and distance. A leg runs to each `reach` task from the task before it."""

    def __init__(self, standings: Sequence[Standing], start: Array) -> None:
        self.cross_track, self.estimate_error = Spread(), Spread()
        self.distance = 0.0
        """The length of the true track [m]."""
        self._left, self._position = list(standings), start
        self._from, self._since = start, 0.0
        self._last_leg: tuple[Array, Array, float] | None = None
        """The previous leg's ends, and its waypoint's radius."""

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
        """The altitude required on the present leg."""
        return self._left[0].task.altitude if self._left else None

    def _is_over(self, standing: Standing) -> bool:
        if standing.done_at is None:
            return standing.marked is not None
        if standing.task.type != "reach" or standing.target is None or standing.done_at >= self._since:
            return True
        # A waypoint that was passed by chance before its turn is still visited.
        return math.dist(self._position[:2], standing.target[:2]) <= standing.task.tolerance


_SPACING = 1.0
"""The distance between photographs, along the track [m]."""
_SETTLED = 0.5
"""The transect starts once the vehicle is this near its altitude [m]."""

_NO_COVER = ("none", "water", "vehicle")


@dataclass(frozen=True)
class Photograph:
    along: float
    depth: float
    """The depth of the bed [m]."""
    rgb: NDArray[np.uint8]


class Transect:
    def __init__(self, sim: Simulation, vehicle: Vehicle) -> None:
        self._sim, self._vehicle = sim, vehicle
        cameras = [each for each in vehicle.sensors.values() if isinstance(each, Camera)]
        self._down = next((each for each in cameras if sampler_of(each).rotation_b[2, 0] < -0.7), None)
        self._ahead = next((each for each in cameras if each is not self._down), None)
        self._last: Array | None = None
        self._pixels: Counter[str] = Counter()
        self._seen: defaultdict[str, set[int]] = defaultdict(set)
        self._error, self._length, self._frames, self._stride = Spread(), 0.0, 0, 1
        self.photographs: dict[str, list[Photograph]] = defaultdict(list)
        """The photographs of each camera, evenly spaced."""

    def observe(self, altitude: float | None) -> None:
        """`altitude` is the one that the present task requires."""
        if altitude is None:
            self._last = None
            return
        position, state = self._vehicle.position[0], self._vehicle.telemetry()
        if self._last is None and not abs(state.altitude[0] - altitude) < _SETTLED:
            return
        self._length += 0.0 if self._last is None else math.dist(position[:2], self._last[:2])
        self._last = position
        self._error.add(abs(state.altitude[0] - altitude))
        if self._length >= self._frames * _SPACING:
            self._photograph(float(state.depth[0] + state.altitude[0]))

    def _photograph(self, depth: float) -> None:
        for camera in filter(None, (self._ahead, self._down)):
            if not (frame := camera.read()).valid[0]:
                continue
            if camera is self._down:
                self._pixels.update(
                    dict(zip(self._sim.labels, np.bincount(frame.labels[0].ravel()).tolist(), strict=False))
                )
            for found in frame.detections[0]:
                self._seen[found.label].add(found.instance)
            if self._frames % self._stride == 0:
                self.photographs[camera.name].append(Photograph(self._length, depth, frame.rgb[0]))
        self._frames += 1
        if any(len(kept) > _MOST_KEPT for kept in self.photographs.values()):
            self.photographs.update({name: kept[::2] for name, kept in self.photographs.items()})
            self._stride *= 2

    def report(self) -> dict[str, Any] | None:
        cover = {label: count for label, count in self._pixels.most_common() if count and label not in _NO_COVER}
        if not self._frames:
            return None
        return {
            "length": round(self._length, 2),
            "altitude_error": self._error.report(),
            "frames": self._frames,
            "cover": {label: round(count / sum(cover.values()), 5) for label, count in cover.items()},
            "seen": dict(Counter({label: len(numbers) for label, numbers in self._seen.items()}).most_common()),
        }
