"""Time-stepping of fish and swimmers, and their public views. All environments share them: there is no env axis."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._device import Mirror
from halocline._errors import SetOnce
from halocline._frames import Array, matrix_from_quat, rotate
from halocline._life.fish import Shoal, between, group_of
from halocline._life.paths import Loop, plan_loop
from halocline._life.placement import Places, Waters
from halocline._life.types import LONGEST_BEAT, Hazard
from halocline._raycast.animated import Poses, Troupe
from halocline._raycast.instances import Solid
from halocline._sensors.base import Surroundings
from halocline._sim.engine import Engine
from halocline._sim.scenario_loader import Prepared
from halocline._sim.state_arrays import read_only
from halocline._spec.environment import WaterSpec
from halocline._spec.schema import Place
from halocline._worlds.animals.catalog import STRIDES

_MEMORY = 1.5
"""How long every frame is retained, for images that are rendered late [s]."""
_DEEPEST_TROUGH = 2.0
"""Deepest wave trough, in significant heights. A sea of up to 32 components can make none deeper."""
_ROUTE_STEP = 2.0
_MOST_ROUTE_POINTS = 64
"""Limit for each leg of a route."""
_LOG = logging.getLogger("halocline")


class Life:
    """Animal simulation, as a `PeriodicTask`. Each update computes the next keyframe; fish move linearly to it.

    `settings` returns the water's settings, whose level is the tide's mean.
    """

    def __init__(
        self,
        prepared: Prepared,
        troupe: Troupe,
        solids: Sequence[Solid],
        world: Surroundings,
        engine: Engine,
        settings: Callable[[], WaterSpec],
    ) -> None:
        self.troupe, self._world, self._engine, self._settings = troupe, world, engine, settings
        self.spec, self._place = prepared.scenario.life.present, Place(prepared.source) / "life"
        self._stride = max(math.floor(LONGEST_BEAT / world.dt + 1e-9), 1)
        self.count = sum(group.count for group in self.spec.fish)
        """The number of fish, which come first among the animals."""
        self._measure_boxes()
        starts = engine.fetch(engine.motion)["origin"][0, : len(engine.bodies)] + world.scene.origin
        sizes = np.linalg.norm(np.abs(self._boxes[: len(starts)]).max(axis=1), axis=1)
        places = Places(solids, world.scene.things.numbers, _route(prepared, solids), np.column_stack([starts, sizes]))
        self._waters = Waters(world.scene, places, *self._levels())
        self.loops = [self._plan(number) for number in range(len(self.spec.swimmers))]
        self._shoal = None
        if self.count:
            groups = [group_of(*each) for each in zip(self.spec.fish, troupe.bands, strict=False)]
            self._shoal = Shoal(groups, world.seed, self._stride * world.dt, world.scene.device)
        self.restart()
        self._frames: dict[int, Any] = self._start(judge=True)
        """Keyframes, by update number."""

    def _levels(self) -> tuple[float, float]:
        settings, water = self._settings(), self._world.water
        low_water = settings.level - settings.tide.range / 2
        trough = min(water.spec.level - water.lowest_trough, _DEEPEST_TROUGH * water.spec.waves.hs)
        return low_water, round(low_water - trough, 6)

    def _measure_boxes(self) -> None:
        """Compute the bounding boxes of what fish avoid: the scene's moving bodies, and then the swimmers."""
        scene = self._world.scene.data
        moving = scene.moving.numpy()[: scene.bodies]
        bodies = np.stack([moving["low"], moving["high"]], axis=1) if scene.bodies else np.zeros((0, 2, 3))
        swimmers = [band.figure.bounds * band.lengths[0] for band in self.troupe.bands[len(self.spec.fish) :]]
        self._boxes = np.concatenate(
            [bodies, *([[each[:, 0].min(axis=0), each[:, 1].max(axis=0)]] for each in swimmers)]
        )
        self._hazard_rows = Mirror.zeros(len(self._boxes), Hazard, self._world.scene.device)

    def _plan(self, number: int) -> Loop:
        spec, place = self.spec.swimmers[number], self._place / "swimmers" / number
        girth = float(np.abs(self._boxes[number - len(self.spec.swimmers), :, 1:]).max())
        random = np.random.default_rng([self._world.seed, *spec.name.encode()])
        loop, note = plan_loop(spec, girth, self._waters, random, place)
        if note:
            _LOG.warning("%s: %s.path %s", place.source, place.keys, note)
        return loop

    def _start(self, judge: bool = False) -> dict[int, Any]:
        if self._shoal is None:
            return {}
        frame, found = self._shoal.start(self._waters)
        for spec, homes in zip(self.spec.fish, found, strict=True) if judge else ():
            place = self._place / "fish" / spec.name
            if homes is None:
                bed = "" if spec.species.habitat.height[1] >= 1e4 else " over a bed"
                cure = "Move it" if spec.position else "Give it a position"
                place.fail(f"finds no water{bed} that is deep enough under the waves. {cure}, or a count of 0.")
            if homes.note:
                _LOG.warning("%s: %s %s", place.source, place.keys, homes.note)
        return {0: frame}

    def set_route(self, points: Array) -> None:
        """Spawn fish around these points, shape (points, 3), from the next restart on."""
        self._waters = replace(self._waters, places=replace(self._waters.places, route=points))

    def restart(self) -> None:
        self.due: float = 0 if self.count else math.inf
        self._frames = {}
        self._latest: tuple[int, Callable[[], Poses]] | None = None

    def beat(self, tick: int) -> None:
        assert self._shoal is not None
        beat, self._frames = tick // self._stride, self._frames or self._start()
        self._frames[beat + 1] = self._shoal.advance(self._frames[beat], beat, self._hazards(tick))
        self.due, self._latest = (beat + 1) * self._stride, None
        # A slow sensor's sample is from an earlier tick.
        sampled = {each // self._stride + step for each in self._engine.old_samples(_MEMORY) for step in (0, 1)}
        oldest = (tick - _MEMORY / self._world.dt) // self._stride
        self._frames = {key: frame for key, frame in self._frames.items() if key >= oldest or key in sampled}

    def adapt(self, solids: Sequence[Solid] | None = None) -> None:
        """Adapt to the current water level, and to the scene if that is now made of other `solids`."""
        low_water, ceiling = self._levels()
        if solids is None and (low_water, ceiling) == (self._waters.low_water, self._waters.ceiling):
            return
        self._waters, self._latest = replace(self._waters, low_water=low_water, ceiling=ceiling), None
        if solids is not None:
            self._waters = self._waters.among(self._world.scene, solids)
            self._measure_boxes()
        if self._shoal is not None and self._frames:
            beat = self._engine.tick // self._stride
            beats = [each for each in (beat, beat + 1) if each in self._frames]
            moved = self._shoal.move_into(self._waters, [self._frames[each] for each in beats], beat)
            self._frames.update(zip(beats, moved, strict=True))

    def _swimmers(self, tick: int) -> tuple[Poses, Array]:
        """The swimmers' poses and velocities."""
        rows = np.zeros((len(self.loops), 11))
        for row, spec, loop in zip(rows, self.spec.swimmers, self.loops, strict=True):
            distance = spec.speed * tick * self._world.dt
            position, way, orientation = loop.at(distance)
            phase = distance / STRIDES[spec.model] % 1.0
            row[:] = (*(position - self._world.scene.origin), *orientation, phase, *(way * spec.speed))
        return Poses(rows[:, :3], rows[:, 3:7], rows[:, 7]), rows[:, 8:]

    def _hazards(self, tick: int) -> Any:
        """The boxes that fish avoid. The bodies are those of the first environment."""
        bodies = self._engine.fetch(self._engine.motion)[0, : len(self._boxes) - len(self.loops)]
        (swimmers, velocities), rows = self._swimmers(tick), self._hazard_rows.host
        rows["orientation"] = orientations = np.concatenate([bodies["orientation"], swimmers.orientations])
        middles = rotate(matrix_from_quat(orientations), self._boxes.mean(axis=1))
        rows["center"] = np.concatenate([bodies["origin"], swimmers.positions]) + middles
        rows["half"], rows["velocity"] = (
            np.ptp(self._boxes, axis=1) / 2,
            np.concatenate([bodies["velocity"], velocities]),
        )
        self._hazard_rows.push()
        return self._hazard_rows.array

    def _frames_at(self, tick: int) -> tuple[Any, Any, float]:
        beat, into = divmod(tick, self._stride)
        # Only an image that is rendered very late needs a frame that has been evicted.
        beat = beat if beat in self._frames else min(key for key in self._frames if key > beat)
        return self._frames[beat], self._frames.get(beat + 1, self._frames[beat]), into / self._stride

    def at(self, tick: int) -> Callable[[], Poses]:
        """A lazy, cached getter of every animal's pose at a recent tick."""
        if self._latest is None or self._latest[0] != tick:
            self._latest = tick, cache(partial(self._poses, tick, self._frames_at(tick) if self.count else None))
        return self._latest[1]

    def _poses(self, tick: int, frames: tuple[Any, Any, float] | None) -> Poses:
        parts = [*([between(*frames)] if frames else []), self._swimmers(tick)[0]]
        return Poses(*(np.concatenate(each) for each in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def poses(self) -> Poses:
        return self.at(self._engine.tick)()

    @property
    def velocities(self) -> Array:
        """The current velocity of every animal."""
        swimmers = self._swimmers(self._engine.tick)[1]
        if not self.count:
            return swimmers
        now, then = (frame.positions.numpy().astype(np.float64) for frame in self._frames_at(self._engine.tick)[:2])
        return np.concatenate([(then - now) / (self._stride * self._world.dt), swimmers])


def _route(prepared: Prepared, solids: Sequence[Solid]) -> Array:
    """Points along each vehicle's route from its start through its tasks, and at each prop that has sensors."""
    scenario, points = prepared.scenario, [np.array([prop.position]) for prop in prepared.scenario.props]
    for vehicle in scenario.vehicles:
        stops = [np.array(vehicle.position)]
        for task in (each for each in scenario.tasks if scenario.vehicle_for(each) == vehicle.name):
            if task.prop is not None:
                stops.append(prepared.landmarks[task.prop].position)
            elif task.position is not None:
                stops.append(np.array([*task.position, stops[-1][2]][:3]))
        points.append(stops[0][None])
        for start, end in pairwise(stops):
            steps = min(math.ceil(np.linalg.norm(end - start) / _ROUTE_STEP), _MOST_ROUTE_POINTS)
            points.append(np.linspace(start, end, steps + 1)[1:])
    if points:
        return np.concatenate(points)
    corners = np.concatenate([solid.bounds.reshape(-1, 3) for solid in solids]) if solids else np.zeros((1, 3))
    return np.array([[*(corners.min(axis=0) + corners.max(axis=0))[:2] / 2, np.nan]])


class FishView(SetOnce):
    """The state of the fish. Each has the same row throughout a run; one with no water left to be in is at NaN."""

    def __init__(self, life: Life | None, origin: Array) -> None:
        self._life, self._origin, groups = life, origin, life.spec.fish if life else ()
        names = np.array([group.species.name for group in groups], dtype=str)
        self.species: NDArray[np.str_] = np.repeat(names, np.array([group.count for group in groups], dtype=int))
        """The label of each fish, shape (fish,)."""
        self.species.flags.writeable = False

    @property
    def position(self) -> NDArray[np.float64]:
        """The centre of each fish, world frame [m], shape (fish, 3)."""
        life = self._life
        return read_only(life.poses.positions[: life.count] + self._origin if life else np.zeros((0, 3)))

    @property
    def velocity(self) -> NDArray[np.float64]:
        """World frame [m/s], shape (fish, 3)."""
        return read_only(self._life.velocities[: self._life.count].copy() if self._life else np.zeros((0, 3)))


class Swimmer(SetOnce):
    """A turtle or a diver."""

    def __init__(self, life: Life, number: int, origin: Array) -> None:
        self._life, self._row, self._origin = life, life.count + number, origin

    @property
    def position(self) -> NDArray[np.float64]:
        """World frame [m], shape (3,)."""
        return read_only(self._life.poses.positions[self._row] + self._origin)

    @property
    def velocity(self) -> NDArray[np.float64]:
        """World frame [m/s], shape (3,)."""
        return read_only(self._life.velocities[self._row].copy())
