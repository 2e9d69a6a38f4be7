"""Scoring from the ground truth: the referee, navigation metrics, transect statistics and room snapshots.

The referee shares nothing with the pilots.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array, matrix_from_quat
from halocline._sensors.base import sampler_of
from halocline._sensors.camera import Camera
from halocline._sensors.readings import CameraReading
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import Vehicle, handle_of
from halocline._sim.vehicle_params import infer_medium
from halocline._spec.scenario import Scenario
from halocline._spec.tasks import TaskSpec
from halocline._usd.props import PropPrim
from halocline._usd.rooms import Room

_MAX_SNAPSHOTS = 12


@dataclass(frozen=True)
class RoomSnapshot:
    room: Room
    frame: CameraReading


class RoomTour:
    def __init__(self, vehicle: Vehicle) -> None:
        cameras = [each for each in vehicle.sensors.values() if isinstance(each, Camera)]
        self.camera = max(cameras, key=lambda each: sampler_of(each).rotation_b[0, 0], default=None)
        """The camera that looks most nearly ahead."""
        self.snapshots: dict[str, RoomSnapshot] = {}

    def enter(self, room: Room) -> None:
        wanted = room.name not in self.snapshots and len(self.snapshots) < _MAX_SNAPSHOTS
        if wanted and self.camera is not None and (frame := self.camera.read()).valid[0]:
            self.snapshots[room.name] = RoomSnapshot(room, frame)


_DIVED_DEPTH = 1.0
_SURFACED_DEPTH = 0.3
"""Depths [m]. A vehicle can only surface once it has dived."""
_LANDED_TIME = 1.0
"""A landing counts once the vehicle has stayed down this long [s]."""
_LANDED_SPEED = 0.4
"""The maximum speed relative to the landing surface, which may be rolling [m/s]."""
_MAX_GATE_STEP = 0.2
"""A gate that moves further than this between two observations has been teleported [m]."""
_UPRIGHT = math.cos(math.radians(35.0))


@dataclass
class TaskStatus:
    """One vehicle's progress on one task, as the referee tracks it."""

    task: TaskSpec
    vehicle: str
    prop: PropPrim | None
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
            return self.prop.target
        if self.room is not None:
            return self.room.center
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
        prop_prims, rooms = self._core.loaded.prop_prims, self._core.loaded.rooms
        self.statuses = [
            TaskStatus(
                task, self._scenario.vehicle_for(task), prop_prims.get(task.prop or ""), rooms.get(task.room or "")
            )
            for task in self._scenario.tasks
        ]
        self._previous = {name: vehicle.position[0] for name, vehicle in sim.vehicles.items()}
        for status in self.statuses:
            status.height = float(self._previous[status.vehicle][2])
        self._planar = {
            name for name, each in sim.vehicles.items() if infer_medium(handle_of(each).body) in ("surface", "ground")
        }
        self.tours = {each.vehicle: RoomTour(sim.vehicles[each.vehicle]) for each in self.statuses if each.room}
        self._tick = 0
        self.collisions = 0

    @property
    def _scenario(self) -> Scenario:
        return self._core.scenario

    def observe(self) -> None:
        engine, names = self._core.engine, list(self._sim.vehicles)
        now = {name: vehicle.position[0] for name, vehicle in self._sim.vehicles.items()}
        touched = engine.fetch(engine.prop_contact_ticks)[0] > self._tick
        self.collisions = int(engine.fetch(engine.records)["collisions"][0].sum())
        # One event must not complete two identical tasks, such as two laps through one gate.
        used = []
        for status in self.statuses:
            name, task, earlier = status.vehicle, status.task, status.prop
            if status.done_at is not None or not self._follow_prop(status) or (task, name) in used:
                continue
            if task.type == "touch":
                props = self._core.scene.props
                achieved = task.prop in props and touched[names.index(name), props.index(task.prop)]
            elif task.type == "land":
                achieved = self._has_landed(status, touched[names.index(name)])
            else:
                achieved = self._is_achieved(status, self._previous[name], now[name], earlier)
            if achieved:
                self._award(status)
                if status.room is not None and name in self.tours:
                    self.tours[name].enter(status.room)
                for each in self.statuses:
                    each.flown &= task.type != "land" or each.vehicle != name
                used.append((task, name))
        self._previous, self._tick = now, engine.tick

    def _follow_prop(self, status: TaskStatus) -> bool:
        """Bring a task's prop up to date, and say whether it is there. One that has been marked stays where it was."""
        if status.prop is not None and status.marked is None:
            status.prop = self._core.prop_states.placed(status.prop.name)
        return status.prop is None or status.prop.visible

    def _is_achieved(self, status: TaskStatus, before: Array, now: Array, earlier: PropPrim | None) -> bool:
        """Whether the move from `before` to `now` does the task. `earlier` is its prop as it was at the first."""
        task, target = status.task, status.target
        if task.type == "pass" and status.prop is not None and earlier is not None:
            start, end = ((point - status.prop.position) @ status.prop.pose[:3, :3] for point in (before, now))
            # A gate that moves in small steps may cross the vehicle, but a teleport past it is no pass.
            if math.dist(seen := (before - earlier.position) @ earlier.pose[:3, :3], start) < _MAX_GATE_STEP:
                start = seen
            if (start[0] < 0) == (end[0] < 0):
                return False
            crossing = start + (end - start) * start[0] / (start[0] - end[0])
            return bool((np.abs(crossing[1:]) < status.prop.size[1:] / 2).all())
        if task.type == "reach" and target is not None:
            if len(task.position or ()) == 2 or status.vehicle in self._planar:
                before, now, target = before[:2], now[:2], target[:2]
            path = now - before
            nearest = before + path * np.clip((target - before) @ path / (path @ path + 1e-18), 0.0, 1.0)
            return math.dist(nearest, target) <= task.tolerance
        if status.room is not None:
            return status.room.distance_inside(now) >= status.room.entry_margin
        if task.type == "surface":
            depth = self._scenario.water.level - now[2]
            status.dived |= bool(depth > _DIVED_DEPTH)
            return (
                status.dived
                and depth < _SURFACED_DEPTH
                and (target is None or math.dist(now[:2], target[:2]) <= task.tolerance)
            )
        return False

    def _has_landed(self, status: TaskStatus, touched: Array) -> bool:
        """Whether the vehicle has landed. `touched` flags its recent contact with each prop; entry 0 is all else."""
        sim, task, names, engine = self._sim, status.task, list(self._sim.vehicles), self._core.engine
        if engine.tick == self._tick:
            return False
        vehicle, props = sim.vehicles[status.vehicle], self._core.scene.props
        met = engine.fetch(engine.body_contact_ticks)[0, names.index(vehicle.name)] > self._tick
        status.flown |= not (touched.any() or met.any()) and math.hypot(*vehicle.linear_velocity[0]) > _LANDED_SPEED
        if task.onto is not None:
            down = met[names.index(task.onto)]
        elif task.prop is not None:
            down = task.prop in props and touched[props.index(task.prop)]
        else:
            down = touched.any()
            down &= task.position is None or math.dist(vehicle.position[0, :2], task.position[:2]) <= task.tolerance
        under = sim.vehicles[task.onto].linear_velocity[0] if task.onto else np.zeros(3)
        at_rest = math.dist(vehicle.linear_velocity[0], under) < _LANDED_SPEED
        if not (status.flown and down and at_rest and matrix_from_quat(vehicle.orientation[0])[2, 2] > _UPRIGHT):
            status.down_since = None
        elif status.down_since is None:
            status.down_since = sim.time
        return status.down_since is not None and sim.time - status.down_since > _LANDED_TIME - 1e-6

    def mark(self, status: TaskStatus, position: Array) -> None:
        """Record a mark, and award the task if it is within tolerance. Only the first mark for a task counts."""
        if status.marked is None:
            is_there, status.marked = self._follow_prop(status), np.array(position)
            if is_there and status.error is not None and status.error <= status.task.tolerance:
                self._award(status)

    def _award(self, status: TaskStatus) -> None:
        status.done_at = self._sim.time
        if self._scenario.rules.ordered:
            place = next(index for index, each in enumerate(self.statuses) if each is status)
            for later in self.statuses[place + 1 :]:
                if later.vehicle == status.vehicle:
                    later.done_at = None

    @property
    def all_done(self) -> bool:
        return bool(self.statuses) and all(status.done_at is not None for status in self.statuses)

    @property
    def score(self) -> float:
        return sum(status.task.points for status in self.statuses if status.done_at is not None)

    @property
    def max_score(self) -> float:
        return sum(status.task.points for status in self.statuses)

    @property
    def gates_passed(self) -> int:
        return sum(each.task.type == "pass" and each.done_at is not None for each in self.statuses)

    def failures(self) -> list[str]:
        """Why the mission has not succeeded, if it has not."""
        faults, undone = [], []
        for status in self.statuses:
            if status.done_at is None and (status.error or 0.0) > status.task.tolerance:
                error, limit = status.error or 0.0, status.task.tolerance
                faults.append(
                    f"the mark is {error:.{2 if error > limit + 0.01 else 4}f} m off, and {limit:g} m is allowed"
                )
            elif status.done_at is None:
                undone.append(status.title)
        allowed = self._scenario.rules.max_collisions
        if allowed is not None and self.collisions > allowed:
            faults.append(f"{self.collisions} collision(s), and {allowed} allowed")
        return ([f"not done: {', '.join(undone)}"] if undone else []) + faults


@dataclass
class ErrorStats:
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


def _cross_track_distance(point: Array, start: Array, end: Array) -> float:
    """The horizontal distance from a point to a line segment."""
    offset, leg = (point - start)[:2], (end - start)[:2]
    return math.dist(offset, leg * np.clip(offset @ leg / (leg @ leg + 1e-18), 0.0, 1.0))


class TrackMetrics:
    """Cross-track error, estimate error and distance. A leg runs to each `reach` task from the task before it."""

    def __init__(self, statuses: Sequence[TaskStatus], start: Array) -> None:
        self.cross_track, self.estimate_error = ErrorStats(), ErrorStats()
        self.distance = 0.0
        """The length of the true track [m]."""
        self._pending, self._position = list(statuses), start
        self._leg_start, self._leg_time = start, 0.0
        self._last_leg: tuple[Array, Array, float] | None = None
        """The previous leg's ends, and its waypoint's radius."""

    def observe(self, time: float, position: Array, estimate: Array | None) -> float:
        """Update the metrics. Returns the cross-track error, which is NaN unless the next task is a `reach`."""
        self.distance += math.dist(position, self._position)
        self._position = position
        if estimate is not None:
            self.estimate_error.add(math.dist(position, estimate))
        while self._pending and self._is_over(self._pending[0]):
            done = self._pending.pop(0)
            end = position if done.target is None else done.target
            self._last_leg = (self._leg_start, end, done.task.tolerance) if done.task.type == "reach" else None
            self._leg_start, self._leg_time = end, time
        if not self._pending or self._pending[0].task.type != "reach" or (target := self._pending[0].target) is None:
            return math.nan
        error = _cross_track_distance(position, self._leg_start, target)
        if self._last_leg is not None and math.dist(position[:2], self._leg_start[:2]) <= self._last_leg[2]:
            # A waypoint counts from its edge, where the vehicle is still rightly on the leg that led there.
            error = min(error, _cross_track_distance(position, *self._last_leg[:2]))
        self.cross_track.add(error)
        return error

    @property
    def altitude(self) -> float | None:
        """The altitude required on the present leg."""
        return self._pending[0].task.altitude if self._pending else None

    def _is_over(self, status: TaskStatus) -> bool:
        if status.done_at is None:
            return status.marked is not None
        if status.task.type != "reach" or status.target is None or status.done_at >= self._leg_time:
            return True
        # A waypoint that was passed by chance before its turn is still visited.
        return math.dist(self._position[:2], status.target[:2]) <= status.task.tolerance


_PHOTO_SPACING = 1.0
"""The distance between photographs, along the track [m]."""
_ALTITUDE_TOLERANCE = 0.5
"""The transect starts once the vehicle is this near its altitude [m]."""

_NO_COVER = ("none", "water", "vehicle")


@dataclass(frozen=True)
class TransectPhoto:
    along: float
    depth: float
    """The depth of the bed [m]."""
    rgb: NDArray[np.uint8]


class TransectSurvey:
    def __init__(self, sim: Simulation, vehicle: Vehicle) -> None:
        self._sim, self._vehicle = sim, vehicle
        cameras = [each for each in vehicle.sensors.values() if isinstance(each, Camera)]
        self._down = next((each for each in cameras if sampler_of(each).rotation_b[2, 0] < -0.7), None)
        self._ahead = next((each for each in cameras if each is not self._down), None)
        self._last: Array | None = None
        self._pixels: Counter[str] = Counter()
        self._seen: defaultdict[str, set[int]] = defaultdict(set)
        self._error, self._length, self._frames, self._stride = ErrorStats(), 0.0, 0, 1
        self.photos: dict[str, list[TransectPhoto]] = defaultdict(list)
        """The photographs of each camera, evenly spaced."""

    def observe(self, altitude: float | None) -> None:
        """Update the transect's statistics. `altitude` is the one that the present task requires."""
        if altitude is None:
            self._last = None
            return
        position, state = self._vehicle.position[0], self._vehicle.telemetry()
        if self._last is None and not abs(state.altitude[0] - altitude) < _ALTITUDE_TOLERANCE:
            return
        self._length += 0.0 if self._last is None else math.dist(position[:2], self._last[:2])
        self._last = position
        self._error.add(abs(state.altitude[0] - altitude))
        if self._length >= self._frames * _PHOTO_SPACING:
            self._take_photos(float(state.depth[0] + state.altitude[0]))

    def _take_photos(self, depth: float) -> None:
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
                self.photos[camera.name].append(TransectPhoto(self._length, depth, frame.rgb[0]))
        self._frames += 1
        if any(len(photos) > _MAX_SNAPSHOTS for photos in self.photos.values()):
            self.photos.update({name: photos[::2] for name, photos in self.photos.items()})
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
