"""The workbench: the extension's API for the windows, the input devices and users' scripts."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._bridges.base import Progress
from halocline._errors import HaloclineError, InputError
from halocline._ocean.sky import sky_of, under
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import Vehicle
from halocline._spec.scenario import Pilot
from halocline._spec.schema import Place, choose, parse
from halocline._usd.editing import make_float, read_environment, rigid_body_at, scenario_prim, write_environment
from halocline._usd.prims import kind_of
from halocline._usd.rtx_assets import overview_camera
from halocline_isaac import _kit as kit
from halocline_isaac._controls import BRIDGES, BridgeState, Cockpit, Notice
from halocline_isaac._player import Player, stage_name
from halocline_isaac._staging import describe_scenarios, write_stage

_TUNABLE = (
    *(f"water.{key}" for key in ("density", "level", "type", "snow", "current")),
    *(f"water.waves.{key}" for key in ("hs", "tp", "direction_deg", "spread_deg")),
    "daylight",
    *(f"sun.{key}" for key in ("elevation_deg", "azimuth_deg", "cloud")),
)
_WATCHED = 1.0
"""The pilot's panel counts as open for this long after it last polled for telemetry [s]."""


class _Relay(logging.Handler):
    """Logging handler that posts the core's warnings as notices."""

    def __init__(self, post: Callable[[Notice], None]) -> None:
        super().__init__(logging.WARNING)
        self._post = post

    def emit(self, record: logging.LogRecord) -> None:
        self._post(Notice(record.getMessage(), "warning"))


class Workbench:
    """The scripting API, mostly documented on `Controls`. Bad input raises nothing: it sets the next `notice`."""

    def __init__(self) -> None:
        self.notice: Notice | None = None
        self.typing = False
        self._chosen: str | None = None
        self._watched_at = -np.inf
        self._scenario_prim: Any = None
        self._relay = _Relay(self._post)
        logging.getLogger("halocline").addHandler(self._relay)
        self._player = Player(self._post)

    def close(self) -> None:
        self._player.close()
        logging.getLogger("halocline").removeHandler(self._relay)

    def _post(self, notice: Notice) -> None:
        self.notice = notice
        {"info": kit.log_info, "warning": kit.log_warning, "error": kit.log_error}[notice.level](notice.text)

    @contextmanager
    def _told(self) -> Iterator[None]:
        try:
            yield
        except HaloclineError as error:
            self._post(Notice(str(error), "error"))

    def _stage(self) -> Any:
        if (stage := kit.stage()) is None:
            raise InputError("No stage is open.")
        return stage

    @cached_property
    def _scenarios(self) -> dict[str, str]:
        return describe_scenarios()

    def scenarios(self) -> dict[str, str]:
        return self._scenarios

    def load(self, source: str, seed: int | None = None, settings: Sequence[str] = ()) -> None:
        with self._told():
            folder = Path(kit.setting("stage_folder", "") or "~/halocline/stages").expanduser()
            path = write_stage(str(source), seed, settings, folder)
            kit.stop()
            kit.open_stage(path)
            if camera := overview_camera(self._stage()):
                kit.look_through(str(camera.GetPath()))
            self._post(Notice(f"Opened {source} as {path}. Press Play."))

    def has_unsaved_edits(self) -> bool:
        return kit.has_unsaved_edits()

    def environment(self) -> dict[str, Any]:
        if (stage := kit.stage()) is None:
            return {}
        # Finding the prim traverses the whole stage, so it is cached while it is valid.
        if not self._scenario_prim or self._scenario_prim.GetStage() != stage:
            self._scenario_prim = scenario_prim(stage)
        try:
            scenario = read_environment(self._scenario_prim, stage_name(stage))
        except InputError:
            return {}
        scenario = under(sky_of(scenario), scenario)
        return {key: reduce(getattr, key.split("."), scenario) for key in _TUNABLE}

    def tune(self, key: str, value: Any) -> None:
        with self._told():
            stage = self._stage()
            write_environment(stage, stage_name(stage), choose(key, _TUNABLE, Place("tune")), value)
            self._player.retuned(stage, read_environment(scenario_prim(stage), stage_name(stage)))

    def _selected_bodies(self) -> list[Any]:
        stage = kit.stage()
        found = [rigid_body_at(stage.GetPrimAtPath(path)) for path in kit.selection()] if stage else []
        return list({body.GetPath(): body for body in found if body}.values())

    def selection(self) -> list[tuple[str, bool]]:
        return [(str(body.GetPath()), kind_of(body) == "vehicle") for body in self._selected_bodies()]

    def float_selection(self) -> None:
        with self._told():
            name, bodies = stage_name(self._stage()), self._selected_bodies()
            if not bodies:
                raise InputError(
                    "Select a rigid body first. To make one, use Add > Physics > Rigid Body with Colliders."
                )
            lines, faults = [], []
            for body in bodies:
                try:
                    volume, notes = make_float(body, name)
                    lines.append(" ".join([f"{body.GetName()} floats, and displaces {1000 * volume:.4g} L.", *notes]))
                except InputError as error:
                    faults.append(str(error))
            lines += ["That counts from the next Play."] * (bool(lines) and not kit.is_stopped())
            self._post(Notice(" ".join(faults + lines), "error" if faults else "info"))

    def bridge(self, name: str) -> BridgeState:
        return self._player.bridge(name)

    def switch_bridge(self, name: str, on: bool, **options: Any) -> None:
        with self._told():
            self._player.switch_bridge(choose(name, BRIDGES, Place("switch_bridge")), on, options)

    @property
    def simulation(self) -> Simulation | None:
        """The simulation while playing, or None. Isaac Sim steps and resets it."""
        return None if self._player.session is None else self._player.session.sim

    def progress(self) -> Progress | None:
        return None if self._player.session is None else self._player.session.run.progress()

    def summary(self) -> dict[str, Any] | None:
        """The contents of summary.json for this Play, or else for the last."""
        return self._player.last_summary if self._player.session is None else self._player.session.summary()

    def record_to(self, folder: str | Path, force: bool = False) -> None:
        """Have the next Play write what `halocline run` does, when its mission ends or at Stop."""
        self._player.recording = (Path(folder), force)

    def picture(self, sensor: str) -> NDArray[np.uint8] | None:
        """The latest camera or sonar image: the chosen vehicle's, or OWNER/SENSOR. The first takes a few frames."""
        if (session := self._player.session) is None:
            return None
        with self._told():
            sensors = {**self._vehicle(session.sim).sensors, **core_of(session.sim).sensors}
            picture = session.displays.picture(sensors[choose(sensor, sensors, Place("picture"))])
            return None if picture is None else picture.rgb
        return None

    def vehicles(self) -> list[str]:
        return list(self.simulation.vehicles) if self.simulation else []

    def choose(self, vehicle: str) -> None:
        self.steer(np.zeros(6).tolist())
        self._chosen = vehicle

    def _vehicle(self, sim: Simulation) -> Vehicle:
        """The selected vehicle, or else the first that has actuators."""
        if self._chosen in sim.vehicles:
            return sim.vehicles[str(self._chosen)]
        return max(sim.vehicles.values(), key=lambda vehicle: vehicle.num_actuators > 0)

    def cockpit(self, pictures: bool = True) -> Cockpit | None:
        if (session := self._player.session) is None:
            return None
        self._watched_at = time.monotonic()
        return session.displays.cockpit(self._vehicle(session.sim), pictures)

    def give(self, pilot: str) -> None:
        if (session := self._player.session) is not None:
            with self._told():
                name, pilot = self._vehicle(session.sim).name, parse(Pilot, pilot, Place("give"))
                self._player.pilots[name] = pilot
                session.run.give(name, pilot)

    def steer(self, sticks: Sequence[float]) -> None:
        if (session := self._player.session) is None:
            return
        run, name = session.run, self._vehicle(session.sim).name
        # A script may be commanding a vehicle with no pilot, so a key takes it only from the open panel.
        if run.pilot_of(name) == "none" and any(sticks) and time.monotonic() - self._watched_at < _WATCHED:
            run.give(name, "teleop")
        if run.pilot_of(name) == "teleop":
            with self._told():
                run.steer(name, sticks)

    def release(self) -> None:
        if self.simulation is not None:
            self._vehicle(self.simulation).release()

    def mark(self) -> None:
        if (session := self._player.session) is not None:
            self._post(Notice(session.run.mark(self._vehicle(session.sim).name)))

    def toggle_lamp(self, index: int) -> None:
        if self.simulation is not None:
            vehicle = self._vehicle(self.simulation)
            for name, on in list(vehicle.lamps.items())[index : index + 1]:
                vehicle.switch_lamp(name, not on[0])
