"""The pilot's panel: camera and sonar images, telemetry, mission status and controls."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import omni.ui as ui

from halocline_isaac._controls import VehicleSnapshot
from halocline_isaac._input import LEGEND
from halocline_isaac._windows.panel import Panel
from halocline_isaac._windows.style import GAP, ROW
from halocline_isaac._windows.widgets import DropDown, ImageView, capitalize, card, dot, update

NO_VALUE = "-"


@dataclass(frozen=True)
class Gauge:
    caption: str
    unit: str
    decimals: int
    read: Callable[[VehicleSnapshot], float]

    def text(self, snapshot: VehicleSnapshot | None) -> str:
        value = math.nan if snapshot is None else float(self.read(snapshot))
        return f"{value:z.{self.decimals}f}" if math.isfinite(value) else NO_VALUE


def _telemetry(caption: str, unit: str, decimals: int, field: str, scale: float = 1.0) -> Gauge:
    return Gauge(caption, unit, decimals, lambda snapshot: scale * getattr(snapshot.telemetry, field)[0])


COLUMNS = (
    (
        _telemetry("Depth", "m", 2, "depth"),
        _telemetry("Altitude", "m", 2, "altitude"),
        _telemetry("Speed", "m/s", 2, "speed"),
        _telemetry("Turn rate", "°/s", 1, "angular_speed", 180 / math.pi),
        _telemetry("Acceleration", "m/s²", 2, "acceleration"),
        _telemetry("To station", "m", 1, "station_distance"),
        _telemetry("Pressure", "kPa", 1, "pressure", 1e-3),
        _telemetry("Temperature", "°C", 1, "temperature"),
        _telemetry("Collisions", "", 0, "collisions"),
    ),
    (
        Gauge("East", "m", 1, lambda snapshot: snapshot.position[0]),
        Gauge("North", "m", 1, lambda snapshot: snapshot.position[1]),
        Gauge("Roll", "°", 1, lambda snapshot: snapshot.rpy_deg[0]),
        Gauge("Pitch", "°", 1, lambda snapshot: snapshot.rpy_deg[1]),
        Gauge("Yaw", "°", 1, lambda snapshot: snapshot.rpy_deg[2]),
        _telemetry("Battery", "%", 0, "battery", 100),
        _telemetry("Voltage", "V", 1, "voltage"),
        _telemetry("Current", "A", 1, "current"),
        _telemetry("Used", "Wh", 1, "energy", 1 / 3600),
    ),
)


def format_clock(seconds: float) -> str:
    minutes, seconds = divmod(math.floor(seconds + 1e-6), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes:02}:{seconds:02}"


_PILOTS = {
    "teleop": "Keyboard or gamepad",
    "mission": "Mission autopilot",
    "ros": "ROS 2",
    "ardupilot": "ArduPilot",
    "none": "Nobody",
}
_WARNINGS = {
    "range": ("warning", "Too far from the station"),
    "proximity": ("warning", "Close to something solid"),
    "collision": ("error", "In contact now, or a moment ago"),
}
_LINE_HEIGHT = 19
_MAX_NAMED_LAMPS = 4
_MAX_SHOWN_TASKS = 40
"""The most tasks listed, of the thousand that a scenario may have."""


class PilotWindow(Panel):
    title = "Halocline pilot"
    rect = (470, 70, 920, 800)
    period = 0.05

    def _build(self) -> None:
        self._gauges: list[tuple[Gauge, Any]] = []
        self._lamps: dict[str, Any] = {}
        self._tasks: tuple[tuple[str, bool], ...] | None = None
        with card(height=0), ui.HStack(height=28, spacing=GAP):
            self._build_header()
        with ui.HStack(spacing=GAP):
            self._cameras = [ImageView(f"camera{number}", "Camera") for number in (1, 2)]
        with ui.HStack(height=0, spacing=GAP):
            self._sonar = ImageView("sonar", "Sonar")
            with card("Telemetry", width=344), ui.HStack(spacing=16):
                for column in COLUMNS:
                    self._build_gauges(column)
            with card("Mission", width=200):
                self._phase = ui.Label("", height=0, word_wrap=True, identifier="phase")
                with ui.ScrollingFrame(horizontal_scrollbar_policy=ui.ScrollBarPolicy.SCROLLBAR_ALWAYS_OFF):
                    self._task_list = ui.VStack(height=0, identifier="tasks")
        with card(height=0):
            self._build_buttons()
            ui.Spacer(height=GAP)
            self._build_legend()

    def _build_header(self) -> None:
        self._clock, self._time_limit = self._build_readout("Time", "clock")
        self._score, self._max_score = self._build_readout("Score", "score")
        self._warnings = {}
        for name, (_, meaning) in _WARNINGS.items():
            with ui.ZStack(width=76):
                lamp = ui.Rectangle(name="unlit", identifier=f"{name}.lamp")
                label = ui.Label(name.capitalize(), name="muted", alignment=ui.Alignment.CENTER, tooltip=meaning)
            self._warnings[name] = (lamp, label)
        ui.Spacer()
        self._vehicle = self._build_drop_down("vehicle", self.controls.choose, 92)
        self._pilot = self._build_drop_down("pilot", self.controls.set_pilot, 160)

    def _build_drop_down(self, name: str, chosen: Any, width: int) -> DropDown:
        ui.Label(name.capitalize(), name="muted", width=0)
        with ui.VStack(width=width):
            ui.Spacer()
            choice = DropDown(name, self.action(chosen), self.subscriptions, height=0)
            ui.Spacer()
        return choice

    def _build_readout(self, caption: str, identifier: str) -> tuple[Any, Any]:
        with ui.HStack(width=146, spacing=GAP):
            ui.Label(caption, name="muted", width=0)
            figure = ui.Label(NO_VALUE, name="figure", width=0, identifier=identifier)
            return figure, ui.Label("", name="muted", identifier=f"{identifier}.most")

    def _build_gauges(self, gauges: tuple[Gauge, ...]) -> None:
        with ui.VStack(height=0):
            for gauge in gauges:
                with ui.HStack(height=_LINE_HEIGHT, spacing=4):
                    ui.Label(gauge.caption, name="muted", width=0)
                    value = ui.Label(NO_VALUE, alignment=ui.Alignment.RIGHT_CENTER, identifier=gauge.caption)
                    ui.Label(gauge.unit, name="muted", width=28)
                self._gauges.append((gauge, value))

    def _build_buttons(self) -> None:
        with ui.HStack(height=ROW + 4, spacing=GAP):
            self._release, self._mark = (
                ui.Button(text, name="primary", width=110, clicked_fn=self.action(act), identifier=text.lower())
                for text, act in (("Release", self.controls.release), ("Mark", self.controls.mark))
            )
            ui.Spacer(width=GAP)
            self._lamp_row = ui.HStack(width=0, spacing=GAP)
            self._hint = ui.Label(
                "", name="muted", alignment=ui.Alignment.RIGHT_CENTER, elided_text=True, identifier="hint"
            )

    def _build_legend(self) -> None:
        with ui.HStack(height=0, spacing=GAP):
            with ui.VStack(width=72, spacing=2):
                ui.Spacer(height=16)
                ui.Label("Keys", name="heading", height=18)
                ui.Label("Gamepad", name="heading", height=16)
            for action, keys, pad in LEGEND:
                with ui.VStack(width=ui.Fraction(max(len(action), len(pad), 9)), spacing=2):
                    ui.Label(action, height=16)
                    with ui.HStack(height=18, spacing=3):
                        for key in keys.split():
                            with ui.ZStack(width=12 + 8 * len(key)):
                                ui.Rectangle(name="key")
                                ui.Label(key, alignment=ui.Alignment.CENTER)
                    ui.Label(pad, name="muted", height=16)

    def _update(self) -> None:
        snapshot = self.controls.snapshot()
        self._vehicle.show({name: name for name in self.controls.vehicles()}, snapshot.vehicle if snapshot else None)
        names = [*self.controls.pilots(), snapshot.pilot] if snapshot else []
        self._pilot.show({name: _PILOTS.get(name, name) for name in names}, snapshot.pilot if snapshot else None)
        images = [*snapshot.cameras, None, None] if snapshot else [None, None]
        for view, image in zip(self._cameras, images, strict=False):
            view.show(image, "No picture" if snapshot else "Press Play in a stage with a vehicle.")
        self._sonar.show(snapshot.sonar if snapshot else None, "No picture" if snapshot else "")
        for gauge, label in self._gauges:
            update(label, text=gauge.text(snapshot))
        for name, (lamp, label) in self._warnings.items():
            lit = snapshot is not None and getattr(snapshot.telemetry, f"{name}_warning")[0]
            update(lamp, name=_WARNINGS[name][0] if lit else "unlit")
            update(label, name="lit" if lit else "muted")
        self._show_mission(snapshot)
        self._show_lamps(snapshot.lamps if snapshot else {})
        update(self._release, enabled=snapshot is not None and bool(snapshot.docked))
        update(self._mark, enabled=snapshot is not None)
        update(self._hint, text=_hint(snapshot))

    def _show_mission(self, snapshot: VehicleSnapshot | None) -> None:
        progress = snapshot.progress if snapshot else None
        tasks, limit = (progress.tasks, progress.time_limit) if progress else ((), None)
        update(self._clock, text=format_clock(snapshot.telemetry.time) if snapshot else NO_VALUE)
        update(self._time_limit, text=f"of {format_clock(limit)}" if limit else "")
        update(self._score, text=f"{progress.score:.10g}" if progress and tasks else NO_VALUE)
        update(self._max_score, text=f"of {progress.max_score:.10g}" if progress and tasks else "")
        phase = _phase(snapshot) if snapshot else ""
        update(self._phase, text=phase, visible=bool(phase))
        if tasks == self._tasks:
            return
        self._tasks = tasks
        self._task_list.clear()
        first_open = next((index for index, (_, done) in enumerate(tasks) if not done), len(tasks))
        start = max(min(first_open - 2, len(tasks) - _MAX_SHOWN_TASKS), 0)
        with self._task_list:
            for title, done in tasks[start : start + _MAX_SHOWN_TASKS]:
                with ui.HStack(height=_LINE_HEIGHT, spacing=GAP):
                    dot(name="good" if done else "")
                    ui.Label(capitalize(title), name="good" if done else "muted", elided_text=True)

    def _show_lamps(self, lamps: dict[str, bool]) -> None:
        if list(lamps) != list(self._lamps):
            self._lamp_row.clear()
            with self._lamp_row:
                self._lamps = {name: self._lamp_button(index, name, len(lamps)) for index, name in enumerate(lamps)}
        for name, on in lamps.items():
            update(self._lamps[name], name="lit" if on else "")

    def _lamp_button(self, index: int, name: str, count: int) -> Any:
        text, width = (f"Lamp {index + 1}: {name}", 110) if count <= _MAX_NAMED_LAMPS else (str(index + 1), 26)
        toggle = self.action(self.controls.toggle_lamp, index)
        return ui.Button(text, width=width, tooltip=name, clicked_fn=toggle, identifier=f"lamp.{name}")


def _phase(snapshot: VehicleSnapshot) -> str:
    progress = snapshot.progress
    if progress.ended_by:
        return f"Over: {progress.ended_by}"
    if snapshot.vehicle in progress.phases:
        return f"Autopilot: {progress.phases[snapshot.vehicle]}"
    return "" if progress.tasks else "No tasks"


def _hint(snapshot: VehicleSnapshot | None) -> str:
    if snapshot is None:
        return ""
    if snapshot.pilot != "teleop":
        return f'To fly it yourself, choose "{_PILOTS["teleop"]}".'
    return "Docked: release it to fly." if snapshot.docked else ""
