"""The operator console's main loop: start screen, loading, mission and result."""

import itertools
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halocline._autonomy.pilot import PilotFactory
from halocline._bridges.base import Bridge
from halocline._console.bundler import page_files
from halocline._console.operator.connections import ClientHub
from halocline._console.operator.feeds import FeedScheduler
from halocline._console.operator.mission_session import MissionSession
from halocline._console.operator.scenario_menu import MenuSelection, ScenarioArgs, build_menu, parse_selection
from halocline._console.scene.packing import pack_scene
from halocline._console.server import WebServer
from halocline._device import kernels_are_cached
from halocline._errors import HaloclineError
from halocline._report.run_outputs import RunOutputs
from halocline._runner.run import Run
from halocline._sensors.camera import Imager
from halocline._sensors.sonar.sensors import ImagingSonar
from halocline._sim.scenario_loader import LoadedScenario
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import KinematicControl

_MAX_LAG = 0.5
"""Maximum lag to catch up on [s]. After a longer stall the vehicle would run ahead of the operator's input."""


@dataclass(frozen=True)
class CliCallbacks:
    """Callbacks that the command line supplies to the console."""

    log: Callable[[str], None]
    bridges: Callable[[Simulation, str | None, Callable[[str], None]], list[Bridge]]
    """Creates the other bridges, given the address of a rosbridge server to join and a message callback."""
    pilots: Callable[[Collection[str]], Mapping[str, PilotFactory | None]]
    """Loads the user's pilots afresh, given the scenario's vehicles."""
    recording: Callable[[Run, str, Sequence[str]], AbstractContextManager[RunOutputs]]
    """Begins to record a run in a folder of its own, given its scenario's name and its settings."""
    progress: Callable[[Run], AbstractContextManager[Callable[[Run], None]]]


@dataclass(frozen=True)
class MissionResult:
    name: str
    summary: dict[str, Any]
    folder: Path


class _LoadedSimulation:
    """A simulation with its feeds and scene files. It is reused while the selection stays the same."""

    def __init__(self, args: ScenarioArgs, loaded: LoadedScenario | None, device: Any, feeds: FeedScheduler) -> None:
        self.args, self.feeds = args, feeds
        self.sim = Simulation(loaded or args.prepare(), 1, device)
        self.kinematics = KinematicControl(core_of(self.sim).engine)
        self.files = pack_scene(self.sim, twin=False)


class OperatorStation:
    def __init__(self, requested: ScenarioArgs, device: Any, port: int | None, cli: CliCallbacks) -> None:
        self._requested, self._device, self._cli = requested, device, cli
        self._prepared: LoadedScenario | None = requested.prepare()
        self._menu = build_menu(
            requested, self._prepared, cli.pilots([e.name for e in self._prepared.scenario.vehicles])
        )
        self._hub, self._pages = ClientHub(), page_files("operator")
        self._server = WebServer(port, "--console-port", self._hub.handle)
        self._server.files, self.url = self._pages, self._server.url
        self._loaded: _LoadedSimulation | None = None
        self._numbers = itertools.count(1)
        self._run: Run | None = None
        self._stopped_by: str | None = None

    @property
    def stopped_by(self) -> str | None:
        return self._stopped_by

    @stopped_by.setter
    def stopped_by(self, reason: str | None) -> None:
        self._stopped_by = reason
        if self._run is not None:
            self._run.stopped_by = self._run.stopped_by or reason

    @property
    def is_in_pilot(self) -> bool:
        return self._run is not None and self._run.is_in_pilot

    @contextmanager
    def serving(self, seconds: float | None, join: str | None) -> Iterator[Iterator[MissionResult]]:
        """Serve the console, yielding each mission's result. The arguments are the start screen's defaults."""
        seconds = seconds or self._menu[0].time_limit
        self._form: dict[str, Any] = {"scenario": 0, "model": None, "seconds": seconds, "join": join}
        self._show_start()
        try:
            with self._server:
                yield self._run_missions()
        finally:
            self._unload()

    def _show_start(self, error: str | None = None) -> None:
        self._hub.show("start", offers=[each.to_dict() for each in self._menu], asked=self._form, error=error)

    def _log(self, text: str) -> None:
        self._cli.log(text)
        self._hub.notify(text)

    def _run_missions(self) -> Iterator[MissionResult]:
        while (choice := self._wait_for_start()) is not None:
            try:
                result = self._run_mission(choice)
            except HaloclineError as error:
                self._cli.log(str(error))
                self._show_start(str(error).replace("--rosbridge-join", "The server to join"))
                continue
            finally:
                self._run = None
            if result is not None:
                self._show_result(result)
                yield result

    def _wait_for_start(self) -> MenuSelection | None:
        while not self._stopped_by:
            for _, command in self._hub.pop_commands():
                if command["do"] == "back":
                    self._show_start()
                elif command["do"] in ("start", "restart"):
                    try:
                        choice = parse_selection(
                            form := command if command["do"] == "start" else self._form, self._menu
                        )
                    except HaloclineError as error:
                        self._show_start(str(error))
                        continue
                    self._form = {key: form.get(key) for key in self._form}
                    return choice
            time.sleep(0.02)
        return None

    def _load(self, args: ScenarioArgs) -> _LoadedSimulation:
        if self._loaded is not None and self._loaded.args == args:
            self._loaded.sim.reset()
            return self._loaded
        self._unload()
        loaded, self._prepared = self._prepared if args == self._requested else None, None
        feeds = FeedScheduler(args, str(self._device), self._hub, self._log)
        try:
            self._loaded = _LoadedSimulation(args, loaded, self._device, feeds)
        except BaseException:
            feeds.close()
            raise
        return self._loaded

    def _unload(self) -> None:
        if self._loaded is not None:
            self._loaded.feeds.close()
            self._loaded = None

    def _run_mission(self, choice: MenuSelection) -> MissionResult | None:
        name, cli = choice.entry.name, self._cli
        self._hub.show("loading", name=name, compiling=not kernels_are_cached())
        loaded = self._load(choice.args)
        sim, about = loaded.sim, {"name": name, "number": next(self._numbers)}
        session = MissionSession(self._hub, loaded.feeds, loaded.kinematics, choice.entry.vehicle or 0, about)
        pilots = cli.pilots(sim.vehicles) if choice.entry is self._menu[0] else {}
        bridges = [*cli.bridges(sim, choice.join, self._log), session]
        self._run = run = Run(sim, choice.duration, True, bridges, pilots)
        run.max_lag = _MAX_LAG
        if not any(each.strip().lower().startswith("recording.camera_rate_hz") for each in choice.args.settings):
            run.unrecorded = {each for each in core_of(sim).sensors.values() if isinstance(each, Imager | ImagingSonar)}
        run.warm_up()
        if self._stopped_by:
            return None
        self._server.files = self._pages | loaded.files
        with cli.recording(run, name, choice.args.settings) as recording:
            with run.connected(), cli.progress(run) as show:
                run.play(run.recorder, show)
            self._hub.show("saving")
            return MissionResult(name, recording.finish(run), recording.folder.path)

    def _show_result(self, result: MissionResult) -> None:
        if result.summary["stopped_by"] == "operator":
            return self._show_start()
        names = ["report.html", *(f"{each['folder']}/report.html" for each in result.summary["earlier_attempts"])]
        reports = {name: path.read_bytes() for name in names if (path := result.folder / name).is_file()}
        self._server.files = self._pages | reports
        self._hub.show("result", summary=result.summary, folder=str(result.folder), has_report=names[0] in reports)
