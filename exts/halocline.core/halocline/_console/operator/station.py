"""The operator console's main loop: start screen, loading, mission and result."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from halocline._bridges.base import Bridge
from halocline._console.bundler import page_files
from halocline._console.operator.connections import Switchboard
from halocline._console.operator.feeds import Feeds
from halocline._console.operator.mission_session import Desk
from halocline._console.operator.scenario_menu import Choice, Recipe, offers_for, read_choice
from halocline._console.scene.packing import scene_files
from halocline._console.server import WebServer
from halocline._device import kernels_are_cached
from halocline._errors import HaloclineError
from halocline._report.run_outputs import Recording
from halocline._runner.run import Run
from halocline._sensors.camera import Imager
from halocline._sensors.sonar.sensors import ImagingSonar
from halocline._sim.scenario_loader import Prepared
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import Kinematics

_MOST_LAG = 0.5
"""Maximum lag to catch up on [s]. After a longer stall the vehicle would run ahead of the operator's input."""


@dataclass(frozen=True)
class Terminal:
    """Callbacks that the command line supplies to the console."""

    tell: Callable[[str], None]
    bridges: Callable[[Simulation, str | None, Callable[[str], None]], list[Bridge]]
    """Creates the other bridges, given the address of a rosbridge server to join and a message callback."""
    recording: Callable[[Run, str, Sequence[str]], AbstractContextManager[Recording]]
    """Begins to record a run in a folder of its own, given its scenario's name and its settings."""
    progress: Callable[[Run], AbstractContextManager[Callable[[Run], None]]]


@dataclass(frozen=True)
class Flight:
    name: str
    summary: dict[str, Any]
    folder: Path


class _Loaded:
    """A simulation with its feeds and scene files. It is reused while the selection stays the same."""

    def __init__(self, recipe: Recipe, prepared: Prepared | None, device: Any, feeds: Feeds) -> None:
        self.recipe, self.feeds = recipe, feeds
        self.sim = Simulation(prepared or recipe.prepare(), 1, device)
        self.kinematics = Kinematics(core_of(self.sim).engine)
        self.files = scene_files(self.sim, twin=False)


class Station:
    def __init__(self, given: Recipe, device: Any, port: int | None, terminal: Terminal) -> None:
        self._given, self._device, self._terminal = given, device, terminal
        self._prepared: Prepared | None = given.prepare()
        self._offers = offers_for(given, self._prepared)
        self._board, self._pages = Switchboard(), page_files("operator")
        self._server = WebServer(port, "--console-port", self._board.attend)
        self._server.files, self.url = self._pages, self._server.url
        self._loaded: _Loaded | None = None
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

    @contextmanager
    def serving(self, seconds: float | None, join: str | None) -> Iterator[Iterator[Flight]]:
        """Serve the console, yielding each mission's result. The arguments are the start screen's defaults."""
        seconds = seconds or self._offers[0].time_limit
        self._asked: dict[str, Any] = {"scenario": 0, "model": None, "seconds": seconds, "join": join}
        self._show_start()
        try:
            with self._server:
                yield self._flights()
        finally:
            self._unload()

    def _show_start(self, error: str | None = None) -> None:
        self._board.show("start", offers=[each.shown() for each in self._offers], asked=self._asked, error=error)

    def _tell(self, text: str) -> None:
        self._terminal.tell(text)
        self._board.note(text)

    def _flights(self) -> Iterator[Flight]:
        while (choice := self._wait_for_start()) is not None:
            try:
                flight = self._fly(choice)
            except HaloclineError as error:
                self._terminal.tell(str(error))
                self._show_start(str(error).replace("--rosbridge-join", "The server to join"))
                continue
            finally:
                self._run = None
            if flight is not None:
                self._show_result(flight)
                yield flight

    def _wait_for_start(self) -> Choice | None:
        while not self._stopped_by:
            for _, order in self._board.orders():
                if order["do"] == "back":
                    self._show_start()
                elif order["do"] in ("start", "restart"):
                    try:
                        choice = read_choice(asked := order if order["do"] == "start" else self._asked, self._offers)
                    except HaloclineError as error:
                        self._show_start(str(error))
                        continue
                    self._asked = {key: asked.get(key) for key in self._asked}
                    return choice
            time.sleep(0.02)
        return None

    def _load(self, recipe: Recipe) -> _Loaded:
        if self._loaded is not None and self._loaded.recipe == recipe:
            self._loaded.sim.reset()
            return self._loaded
        self._unload()
        prepared, self._prepared = self._prepared if recipe == self._given else None, None
        feeds = Feeds(recipe, str(self._device), self._board, self._tell)
        try:
            self._loaded = _Loaded(recipe, prepared, self._device, feeds)
        except BaseException:
            feeds.close()
            raise
        return self._loaded

    def _unload(self) -> None:
        if self._loaded is not None:
            self._loaded.feeds.close()
            self._loaded = None

    def _fly(self, choice: Choice) -> Flight | None:
        name, terminal = choice.offer.name, self._terminal
        self._board.show("loading", name=name, compiling=not kernels_are_cached())
        loaded = self._load(choice.recipe)
        sim, about = loaded.sim, {"name": name, "number": next(self._numbers)}
        desk = Desk(self._board, loaded.feeds, loaded.kinematics, choice.offer.vehicle or 0, about)
        self._run = run = Run(sim, choice.duration, True, [*terminal.bridges(sim, choice.join, self._tell), desk])
        run.most_lag = _MOST_LAG
        if not any(each.strip().lower().startswith("recording.camera_rate_hz") for each in choice.recipe.settings):
            run.unrecorded = {each for each in core_of(sim).sensors.values() if isinstance(each, Imager | ImagingSonar)}
        run.warm_up()
        if self._stopped_by:
            return None
        self._server.files = self._pages | loaded.files
        with terminal.recording(run, name, choice.recipe.settings) as recording:
            with run.connected(), terminal.progress(run) as show:
                run.play(run.recorder, show)
            self._board.show("saving")
            return Flight(name, recording.finish(run), recording.folder.path)

    def _show_result(self, flight: Flight) -> None:
        if flight.summary["stopped_by"] == "operator":
            return self._show_start()
        names = ["report.html", *(f"{each['folder']}/report.html" for each in flight.summary["earlier_attempts"])]
        reports = {name: path.read_bytes() for name in names if (path := flight.folder / name).is_file()}
        self._server.files = self._pages | reports
        self._board.show("result", summary=flight.summary, folder=str(flight.folder), has_report=names[0] in reports)
