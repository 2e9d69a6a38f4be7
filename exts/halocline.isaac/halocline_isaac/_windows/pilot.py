"""The pilot's panel: camera and sonar images, telemetry, mission status and controls."""

from typing import Any

import omni.ui as ui

from halocline_isaac._controls import Cockpit
from halocline_isaac._input import LEGEND
from halocline_isaac._windows.gauges import COLUMNS, NOTHING, Gauge, clock
from halocline_isaac._windows.panel import Panel
from halocline_isaac._windows.style import GAP, ROW
from halocline_isaac._windows.widgets import Choice, Screen, card, dot, sentence, update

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
_LINE = 19
_NAMED_LAMPS = 4
_SHOWN_TASKS = 40
"""The most tasks listed, of the thousand that a scenario may have."""


class PilotWindow(Panel):
    title = "Halocline pilot"
    place = (470, 70, 920, 800)
    period = 0.05

    def _build(self) -> None:
        self._gauges: list[tuple[Gauge, Any]] = []
        self._lamps: dict[str, Any] = {}
        self._tasks: tuple[tuple[str, bool], ...] | None = None
        with card(height=0), ui.HStack(height=28, spacing=GAP):
            self._build_header()
        with ui.HStack(spacing=GAP):
            self._cameras = [Screen(f"camera{number}", "Camera") for number in (1, 2)]
        with ui.HStack(height=0, spacing=GAP):
            self._sonar = Screen("sonar", "Sonar")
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
        self._clock, self._time_limit = self._figure("Time", "clock")
        self._score, self._max_score = self._figure("Score", "score")
        self._warnings = {}
        for name, (_, meaning) in _WARNINGS.items():
            with ui.ZStack(width=76):
                lamp = ui.Rectangle(name="unlit", identifier=f"{name}.lamp")
                label = ui.Label(name.capitalize(), name="muted", alignment=ui.Alignment.CENTER, tooltip=meaning)
            self._warnings[name] = (lamp, label)
        ui.Spacer()
        self._vehicle = self._choice("vehicle", self.controls.choose, 92)
        self._pilot = self._choice("pilot", self.controls.give, 160)

    def _choice(self, name: str, chosen: Any, width: int) -> Choice:
        ui.Label(name.capitalize(), name="muted", width=0)
        with ui.VStack(width=width):
            ui.Spacer()
            choice = Choice(name, self.action(chosen), self.subscriptions, height=0)
            ui.Spacer()
        return choice

    def _figure(self, caption: str, identifier: str) -> tuple[Any, Any]:
        with ui.HStack(width=146, spacing=GAP):
            ui.Label(caption, name="muted", width=0)
            figure = ui.Label(NOTHING, name="figure", width=0, identifier=identifier)
            return figure, ui.Label("", name="muted", identifier=f"{identifier}.most")

    def _build_gauges(self, gauges: tuple[Gauge, ...]) -> None:
        with ui.VStack(height=0):
            for gauge in gauges:
                with ui.HStack(height=_LINE, spacing=4):
                    ui.Label(gauge.caption, name="muted", width=0)
                    value = ui.Label(NOTHING, alignment=ui.Alignment.RIGHT_CENTER, identifier=gauge.caption)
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
            for deed, keys, pad in LEGEND:
                with ui.VStack(width=ui.Fraction(max(len(deed), len(pad), 9)), spacing=2):
                    ui.Label(deed, height=16)
                    with ui.HStack(height=18, spacing=3):
                        for key in keys.split():
                            with ui.ZStack(width=12 + 8 * len(key)):
                                ui.Rectangle(name="key")
                                ui.Label(key, alignment=ui.Alignment.CENTER)
                    ui.Label(pad, name="muted", height=16)

    def _update(self) -> None:
        cockpit = self.controls.cockpit()
        self._vehicle.show({name: name for name in self.controls.vehicles()}, cockpit.vehicle if cockpit else None)
        self._pilot.show(_PILOTS if cockpit else {}, cockpit.pilot if cockpit else None)
        pictures = [*cockpit.cameras, None, None] if cockpit else [None, None]
        for screen, picture in zip(self._cameras, pictures, strict=False):
            screen.show(picture, "No picture" if cockpit else "Press Play in a stage with a vehicle.")
        self._sonar.show(cockpit.sonar if cockpit else None, "No picture" if cockpit else "")
        for gauge, label in self._gauges:
            update(label, text=gauge.text(cockpit))
        for name, (lamp, label) in self._warnings.items():
            lit = cockpit is not None and getattr(cockpit.telemetry, f"{name}_warning")[0]
            update(lamp, name=_WARNINGS[name][0] if lit else "unlit")
            update(label, name="lit" if lit else "muted")
        self._show_mission(cockpit)
        self._show_lamps(cockpit.lamps if cockpit else {})
        update(self._release, enabled=cockpit is not None and bool(cockpit.docked))
        update(self._mark, enabled=cockpit is not None)
        update(self._hint, text=_hint(cockpit))

    def _show_mission(self, cockpit: Cockpit | None) -> None:
        progress = cockpit.progress if cockpit else None
        tasks, limit = (progress.tasks, progress.time_limit) if progress else ((), None)
        update(self._clock, text=clock(cockpit.telemetry.time) if cockpit else NOTHING)
        update(self._time_limit, text=f"of {clock(limit)}" if limit else "")
        update(self._score, text=f"{progress.score:.10g}" if progress and tasks else NOTHING)
        update(self._max_score, text=f"of {progress.max_score:.10g}" if progress and tasks else "")
        phase = _phase(cockpit) if cockpit else ""
        update(self._phase, text=phase, visible=bool(phase))
        if tasks == self._tasks:
            return
        self._tasks = tasks
        self._task_list.clear()
        first_open = next((index for index, (_, done) in enumerate(tasks) if not done), len(tasks))
        start = max(min(first_open - 2, len(tasks) - _SHOWN_TASKS), 0)
        with self._task_list:
            for title, done in tasks[start : start + _SHOWN_TASKS]:
                with ui.HStack(height=_LINE, spacing=GAP):
                    dot(name="good" if done else "")
                    ui.Label(sentence(title), name="good" if done else "muted", elided_text=True)

    def _show_lamps(self, lamps: dict[str, bool]) -> None:
        if list(lamps) != list(self._lamps):
            self._lamp_row.clear()
            with self._lamp_row:
                self._lamps = {name: self._lamp_button(index, name, len(lamps)) for index, name in enumerate(lamps)}
        for name, on in lamps.items():
            update(self._lamps[name], name="lit" if on else "")

    def _lamp_button(self, index: int, name: str, count: int) -> Any:
        text, width = (f"Lamp {index + 1}: {name}", 110) if count <= _NAMED_LAMPS else (str(index + 1), 26)
        toggle = self.action(self.controls.toggle_lamp, index)
        return ui.Button(text, width=width, tooltip=name, clicked_fn=toggle, identifier=f"lamp.{name}")


def _phase(cockpit: Cockpit) -> str:
    progress = cockpit.progress
    if progress.ended_by:
        return f"Over: {progress.ended_by}"
    if cockpit.vehicle in progress.phases:
        return f"Autopilot: {progress.phases[cockpit.vehicle]}"
    return "" if progress.tasks else "No tasks"


def _hint(cockpit: Cockpit | None) -> str:
    if cockpit is None:
        return ""
    if cockpit.pilot != "teleop":
        return f'To fly it yourself, choose "{_PILOTS["teleop"]}".'
    return "Docked: release it to fly." if cockpit.docked else ""
