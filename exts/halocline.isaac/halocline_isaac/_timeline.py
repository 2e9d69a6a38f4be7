"""Timeline controller: creates a session on each Play, and releases it on Stop."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import warp as wp

from halocline._device import get_device, start_warp
from halocline._errors import HaloclineError
from halocline._runner.pilot_loading import PilotImportError, PilotSource
from halocline._sim.external.scene_sync import SceneSync
from halocline._usd.physics import physics_dt
from halocline._usd.scenario import find_prims
from halocline_isaac import _kit as kit
from halocline_isaac._controls import BRIDGES, BridgeState, Notice
from halocline_isaac._session import PlaySession


def stage_name(stage: Any) -> str:
    layer = stage.GetRootLayer()
    return "the stage" if layer.anonymous else Path(layer.identifier).name


class TimelineController:
    def __init__(self, post: Callable[[Notice], None]) -> None:
        self._post = post
        self.session: PlaySession | None = None
        self.last_summary: dict[str, Any] | None = None
        self.pilots: dict[str, PilotSource] = {}
        """The pilots selected by the user, which last until another stage is opened."""
        self.recording: tuple[Path, bool] | None = None
        """The folder for the next Play's outputs, and whether to replace what it holds."""
        self._restarted_recording: Any = None
        """The recording of a restarted run, which the next session continues."""
        self._output_lock = ExitStack()
        self._bridge_options: dict[str, dict[str, Any]] = {}
        self._bridge_errors: dict[str, str] = {}
        self._scene_sync: SceneSync | None = None
        self._next_frame: Callable[[], None] | None = None
        self._subscriptions = [
            kit.on_physics_ready(self._start),
            kit.before_step(self._before_step),
            kit.after_step(self._after_step),
            kit.on_update(self._update),
            kit.on_stop(self._stop),
            kit.on_stage_closing(self._leave_stage),
        ]
        if kit.physics_is_ready():
            self._start()

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.close()
        self._leave_stage()

    @contextmanager
    def _pause_on_error(self) -> Iterator[None]:
        """Report an exception once and pause, since Kit would call a failing callback again at each step."""
        try:
            yield
        except Exception as error:
            cause = str(error)
            if isinstance(error, PilotImportError):
                kit.log_error(error.traceback)
            elif not isinstance(error, HaloclineError):
                kit.log_error(traceback.format_exc())
                cause = f"{type(error).__name__}: {error}. Was a rigid body deleted or changed while playing?"
            if self.session is not None:
                self.session.run.stopped_by, self.session.run.error = "error", cause
            self._stop()
            self._next_frame = kit.pause
            self._post(Notice(f"The water has stopped acting: {cause}", "error"))

    def _start(self, dt: float | None = None) -> None:
        self._stop()
        stage = kit.stage()
        # A stage with no Halocline vehicle is ignored.
        if stage is None or next(find_prims(stage.GetPseudoRoot(), "vehicle"), None) is None:
            return
        with self._pause_on_error():
            self.session = session = PlaySession(
                stage, stage_name(stage), dt or physics_dt(stage), _device(), self._post, self.pilots
            )
            self.last_summary = None
            self._scene_sync = self._scene_sync or SceneSync(stage)
            session.recording, self._restarted_recording = self._restarted_recording, None
            if self.recording is not None:
                (folder, force), self.recording = self.recording, None
                self._output_lock.close()
                session.recording = session.start_recording(folder, force, self._output_lock)
            for name in self._bridge_options:
                self._open_bridge(session, name)

    def _before_step(self, dt: float) -> None:
        if self.session is not None and abs(dt / self.session.sim.dt - 1.0) > 1e-4:
            if self.session.sim.time > 0:
                self._post(Notice(f"The physics step is now {dt:g} s, so the run starts over from here.", "warning"))
            with self._pause_on_error():
                self._restarted_recording = self.session.end_attempt()
            self._start(1.0 / round(1.0 / dt) if abs(round(1.0 / dt) * dt - 1.0) < 1e-4 else dt)
        if self.session is not None:
            with self._pause_on_error():
                self.session.before_step()

    def _after_step(self, dt: float) -> None:
        if self.session is not None:
            with self._pause_on_error():
                self.session.after_step()

    def _update(self) -> None:
        if (act := self._next_frame) is not None:
            self._next_frame = None
            act()
        if self.session is not None and self._scene_sync is not None:
            with self._pause_on_error():
                self._scene_sync.update(self.session.sim)
                if self.session.update():
                    self._restarted_recording = self.session.end_attempt()
                    kit.stop()
                    self._next_frame = kit.play

    def _stop(self) -> None:
        session, self.session = self.session, None
        if self._scene_sync is not None:
            self._scene_sync.on_stop()
        try:
            if session is not None:
                self.last_summary = session.close()
        finally:
            if self._restarted_recording is None:
                self._output_lock.close()

    def _leave_stage(self) -> None:
        self._restarted_recording = None
        self._stop()
        if self._scene_sync is not None:
            self._scene_sync.close()
        self._scene_sync, self._next_frame = None, None
        self.pilots.clear()

    def apply_settings(self, stage: Any, scenario: Any) -> None:
        self._scene_sync = self._scene_sync or SceneSync(stage)
        self._scene_sync.apply_settings(scenario)

    def switch_bridge(self, name: str, on: bool, options: dict[str, Any]) -> None:
        self._bridge_options.pop(name, None)
        self._bridge_errors.pop(name, None)
        if self.session is not None:
            self.session.close_bridge(name)
        if on:
            self._bridge_options[name] = options
            if self.session is not None:
                self._open_bridge(self.session, name)

    def _open_bridge(self, session: PlaySession, name: str) -> None:
        self._bridge_errors.pop(name, None)
        try:
            session.open_bridge(name, self._bridge_options[name])
        except HaloclineError as error:
            self._bridge_errors[name] = str(error)
            self._post(Notice(f"{BRIDGES[name]}: {error}", "warning"))

    def bridge(self, name: str) -> BridgeState:
        if name not in self._bridge_options:
            return BridgeState(False, False, "Off")
        if name in self._bridge_errors:
            return BridgeState(True, True, self._bridge_errors[name])
        if self.session is None or name not in self.session.bridges:
            return BridgeState(True, False, "Opens on Play")
        bridge = self.session.bridges[name]
        return BridgeState(True, bridge.failed, bridge.describe())


def _device() -> Any:
    start_warp()
    name = kit.get_setting("device", "auto")
    return get_device(("cuda" if wp.is_cuda_available() else "cpu") if name == "auto" else name)
