"""Cameras drawn by an external renderer. Its frames arrive late, so each is matched to the state at its timestamp."""

import copy
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from pxr import UsdGeom, UsdLux

from halocline._ocean.sky import DryLight
from halocline._sensors.base import Sensor, Surroundings, sampler_of
from halocline._sensors.camera import Imager, Rendering
from halocline._sensors.render.relight import DryPicture
from halocline._sim.simulation import Simulation, core_of
from halocline._usd.materials import has_mdl
from halocline._usd.prims import look_of
from halocline._usd.rtx_assets import find_daylights, lenses_of, paired, read_daylight
from halocline._usd.session_layer import SessionEdits, find_plumes

PATIENCE = 180
"""For how many updates an unused camera retains its render products, which are slow to create."""
_MEMORY = 1.5
"""How long snapshots of the world are retained [s]."""
_MOST_WAITING = 4
"""How many frames of one stereo camera may wait for the other's."""


class Product(Protocol):
    def frame(self) -> Any:
        """The new frame, with `time` and its own `rgba` and `depth`; None if there is none yet."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class _Moment:
    tick: int
    world: Surroundings
    lit: NDArray[np.bool_]
    light: DryLight


@dataclass
class _Feed:
    products: list[Product] = field(default_factory=list)
    waiting: dict[int, dict[int, tuple[Any, Any]]] = field(default_factory=dict)
    """By tick, the RGBA and depth arrays of each camera that has rendered it."""
    slot: int = -1
    """The last sample period for which a reading was delivered."""
    idle: int = 0


class RenderedCameras:
    """Turns an external renderer's frames into camera readings.

    `open_product` takes a camera's path, a width, a height and a device. `clock` is the one that stamps frames.
    """

    def __init__(
        self,
        sim: Simulation,
        stage: Any,
        wanted: Callable[[Sensor], bool],
        deliver: Callable[[Sensor, Any], None],
        open_product: Callable[[str, int, int, Any], Product],
        clock: Callable[[], float],
    ) -> None:
        self._sim, self._stage, self._wanted, self._deliver = sim, stage, wanted, deliver
        self._open_product, self._clock, self._context = open_product, clock, core_of(sim).context
        self._cameras: dict[Imager, list[Any]] = {}
        for kind, owners in (("vehicle", sim.vehicles), ("prop", sim.props)):
            for prim, owner in paired(stage.GetPseudoRoot(), kind, list(owners.values())):
                for fitting, sensor in paired(prim, "sensor", list(owner.sensors.values())):
                    if isinstance(sensor, Imager) and (lenses := lenses_of(fitting)):
                        self._cameras[sensor] = lenses
        self._feeds: dict[Imager, _Feed] = {}
        self._moments: deque[_Moment] = deque()
        self._edits = SessionEdits(stage)

    @property
    def sensors(self) -> set[Sensor]:
        """The sensors that it renders on demand."""
        return set(self._cameras)

    def update(self) -> None:
        """Call in each of the editor's frames, after `SceneSync.update`."""
        wanted = [sensor for sensor in list(self._cameras) if self._is_whole(sensor) and self._wanted(sensor)]
        for sensor in wanted:
            if sensor not in self._feeds:
                self._open(sensor)
        if self._feeds:
            self._remember()
        for sensor, feed in list(self._feeds.items()):
            feed.idle = 0 if sensor in wanted else feed.idle + 1
            if feed.idle > PATIENCE:
                self._drop(sensor)
            elif not feed.idle and sensor in self._feeds:
                self._collect(sensor, feed)

    def close(self) -> None:
        for sensor in list(self._feeds):
            self._drop(sensor)
        self._cameras.clear()

    def _is_whole(self, sensor: Imager) -> bool:
        """Whether the sensor's camera prims still exist. If not, it falls back to the core's renderer."""
        if all(self._cameras[sensor]):
            return True
        del self._cameras[sensor]
        if sensor in self._feeds:
            self._drop(sensor)
        return False

    def _open(self, sensor: Imager) -> None:
        self._survey()
        feed = self._feeds[sensor] = _Feed()
        try:
            for prim, lens in zip(self._cameras[sensor], sensor.lenses, strict=True):
                device = self._context.water.device
                feed.products.append(self._open_product(str(prim.GetPath()), lens.width, lens.height, device))
        except BaseException:
            del self._cameras[sensor]
            self._drop(sensor)
            raise

    def _drop(self, sensor: Imager) -> None:
        for product in self._feeds.pop(sensor).products:
            product.close()
        if not self._feeds:
            self._moments.clear()
            self._edits.undo()

    def _survey(self) -> None:
        prims = list(self._stage.Traverse())
        self._daylights = find_daylights(self._stage)
        self._lamp = next((prim for prim in prims if look_of(prim) == "lamp"), None)
        # We cannot tell which solids an MDL material colours, and a procedural texture would spoil its textures.
        self._plain = not has_mdl(self._stage)
        # The water model renders the plume itself.
        for plume in find_plumes(self._stage):
            self._edits.put(UsdGeom.Imageable(plume).GetVisibilityAttr(), UsdGeom.Tokens.invisible)

    def _remember(self) -> None:
        sim, moments = self._sim, self._moments
        tick = round(sim.time / sim.dt)
        if moments and tick < moments[-1].tick:
            moments.clear()
            for feed in self._feeds.values():
                feed.waiting, feed.slot = {}, -1
        if moments and tick == moments[-1].tick:
            moments.pop()
        stops = UsdLux.LightAPI(self._lamp).GetExposureAttr().Get() if self._lamp else 0.0
        light = read_daylight(self._daylights, stops)
        moments.append(_Moment(tick, copy.copy(self._context), self._context.lighting.lit.copy(), light))
        while len(moments) > 1 and (tick - moments[1].tick) * sim.dt > _MEMORY:
            moments.popleft()

    def _collect(self, sensor: Imager, feed: _Feed) -> None:
        sim = self._sim
        offset = self._clock() - sim.time

        def slot_of(tick: int) -> int:
            return math.floor((tick + 0.5) * sim.dt * sensor.rate_hz)

        for number, (product, lens) in enumerate(zip(feed.products, sensor.lenses, strict=True)):
            frame = product.frame()
            if frame is not None and tuple(frame.depth.shape) == (lens.height, lens.width):
                tick = round((frame.time - offset) / sim.dt)
                if slot_of(tick) > feed.slot and tick <= self._moments[-1].tick:
                    feed.waiting.setdefault(tick, {})[number] = frame.rgba, frame.depth
        whole = max((tick for tick, shown in feed.waiting.items() if len(shown) == len(feed.products)), default=None)
        if whole is not None and (reading := self._develop(sensor, whole, feed.waiting.pop(whole))) is not None:
            feed.slot = slot_of(whole)
            self._deliver(sensor, reading)
        kept = [tick for tick in sorted(feed.waiting) if slot_of(tick) > feed.slot][-_MOST_WAITING:]
        feed.waiting = {tick: feed.waiting[tick] for tick in kept}

    def _develop(self, sensor: Imager, tick: int, shown: dict[int, tuple[Any, Any]]) -> Any:
        """The reading for a tick's frames; None if that tick's snapshot has been evicted."""
        moment = next((each for each in reversed(self._moments) if each.tick <= tick), None)
        if moment is None or (sample := sampler_of(sensor).sample_at(tick * self._sim.dt)) is None:
            return None
        pictures = [DryPicture(*shown[number], moment.light, self._plain) for number in sorted(shown)]
        return sampler_of(sensor).apply_dropout(sensor.capture(sample, Rendering(moment.world, moment.lit, pictures)))
