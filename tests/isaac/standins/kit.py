"""A running Kit, and what a test can do to it."""

import contextlib
import gc
from pathlib import Path

from standins import desktop, modules, simulation_manager
from standins.events import Dispatcher, Timeline
from standins.extensions import ExtensionManager
from standins.physx import Physics
from standins.replicator import Replicator, grey_wall
from standins.usd import UsdContext
from standins.world import World

PROFILES = tuple(modules.VERSIONS)
EXTENSIONS = Path(__file__).resolve().parents[3] / "exts"


class Settings:
    def __init__(self):
        self._values = {simulation_manager.PLAY_SIMULATIONS: True}

    def get(self, path):
        return self._values.get(path)

    def set(self, path, value):
        self._values[path] = value

    def _take_defaults(self, table, prefix=""):
        for key, value in table.items():
            if isinstance(value, dict):
                self._take_defaults(value, f"{prefix}/{key}")
            else:
                self._values.setdefault(f"{prefix}/{key}", value)


class App:
    def __init__(self, kit):
        self._kit = kit

    def get_extension_manager(self):
        return self._kit.extensions

    def update(self):
        self._kit.update()


class Kit:
    """Starts with an empty stage and Isaac Sim's extensions, or with none of them if `bare`. One at a time."""

    def __init__(self, profile, *, headless=False, bare=False, folders=(EXTENSIONS,)):
        # The real omni.ui looks for carb, to tell whether it is in Kit, so it goes first.
        with contextlib.suppress(ImportError):
            import omni.ui  # noqa: F401
        self.profile, self.headless = profile, headless
        self.log = []
        """Pairs of level (info, warning or error) and text."""
        self.pixels = grey_wall
        """Gives a `Shot`'s uint8 RGBA and float32 depth. It is called when the frame is read."""
        self.frame = 1000
        self.app, self.settings, self.dispatcher = App(self), Settings(), Dispatcher()
        self.settings.set("/app/window/hideUi", headless)
        self.timeline, self.usd, self.physics = Timeline(self), UsdContext(self), Physics(self)
        self.replicator, self.input = Replicator(self), desktop.Input()
        self.actions, self.menus = desktop.ActionRegistry(), desktop.Menus()
        self.viewport = None if headless else desktop.Viewport()
        is_5 = profile == "5.1"
        self.manager = simulation_manager.SimulationManager5 if is_5 else simulation_manager.SimulationManager6
        self.manager._start(self)
        World._kit = self
        self.modules, self.extensions = modules.Installed(), ExtensionManager(self)
        for name, contents in modules.kernel(self).items():
            self.modules.add(name, contents)
        for folder in folders:
            self.extensions.add_path(folder)
        for name in () if bare else modules.built_in(self):
            self.enable(name)
        self.usd.new_stage()

    def close(self):
        try:
            for name in reversed(list(self.extensions._running)):
                self.disable(name)
            self.usd.close_stage()
        finally:
            self.physics.unload()
            self.modules.remove()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    @property
    def stage(self):
        return self.usd.get_stage()

    def enable(self, name="halocline.isaac"):
        assert self.extensions.set_extension_enabled_immediate(name, True), self.log[-1][1]

    def disable(self, name="halocline.isaac"):
        self.extensions.set_extension_enabled_immediate(name, False)

    def open(self, path):
        """File > Open, which unlike the adapter does not press Stop first."""
        assert self.usd.open_stage(str(path)), f"{path} did not open"

    def update(self, count=1):
        """Frames of the application. While playing, each lasts one of the stage's time codes."""
        for _ in range(count):
            self.frame += 1
            self.timeline.commit()
            if self.timeline.is_playing() and self.settings.get(simulation_manager.PLAY_SIMULATIONS):
                self.physics.advance(1 / self.stage.GetTimeCodesPerSecond())
            self.dispatcher.dispatch_event(modules.UPDATE)
            self.replicator.render()

    def run(self, seconds):
        """Updates, until physics has gone on for this long or the timeline no longer plays."""
        end = self.physics.time + seconds
        while self.timeline.is_playing() and self.physics.time < end - self.physics.dt / 2:
            self.update()

    def step(self, count=1):
        """Physics steps with no update between them."""
        assert self.timeline.is_playing()
        for _ in range(count):
            self.physics.step()

    def play(self):
        """Press Play, which takes the two warm-up steps."""
        self.timeline.play()
        self.timeline.commit()

    def pause(self):
        self.timeline.pause()
        self.timeline.commit()

    def stop(self):
        self.timeline.stop()
        self.timeline.commit()

    def pose(self, path):
        """Where PhysX has a body: its origin, then xyzw."""
        return self.physics.poses()[path]

    def select(self, *paths):
        self.usd.get_selection().set_selected_prim_paths(paths, False)

    def press(self, key):
        """Press a key, and hold it long enough to repeat."""
        kinds = desktop.KeyboardEventType
        for kind in (kinds.KEY_PRESS, kinds.KEY_REPEAT):
            self.input._send("keyboard", desktop.KeyboardEvent(kind, desktop.KeyboardInput[key]))
            if len(key) == 1:
                self.input._send("keyboard", desktop.KeyboardEvent(kinds.CHAR, key.lower()))

    def release(self, key):
        event = desktop.KeyboardEvent(desktop.KeyboardEventType.KEY_RELEASE, desktop.KeyboardInput[key])
        self.input._send("keyboard", event)

    def right_button(self, down):
        kinds = desktop.MouseEventType
        for kind in (kinds.RIGHT_BUTTON_DOWN if down else kinds.RIGHT_BUTTON_UP, kinds.MOVE):
            self.input._send("mouse", desktop.MouseEvent(kind))

    def move(self, control, value):
        """Move a gamepad's stick or button."""
        self.input._send("gamepad", desktop.GamepadEvent(desktop.GamepadInput[control], value))

    def click_menu(self, path):
        (item,) = (item for item, where in self.menus.items.items() if where == path)
        self.actions._actions[item.onclick_action]()

    def errors(self):
        return [text for level, text in self.log if level == "error"]

    def live(self):
        """Every subscription, render product, annotator, action and menu item that is not Isaac Sim's own."""
        gc.collect()
        groups = {
            **self.dispatcher._listeners,
            **{f"timeline {kind}": group for kind, group in self.timeline._stream._listeners.items()},
            "before step": self.physics.before,
            "after step": self.physics.after,
        }
        return sorted(
            [
                *(name for name, group in groups.items() for each in group.all if each.name != simulation_manager.NAME),
                *(kind for kind, listeners in self.input._listeners.items() for _ in listeners),
                *(f"render product {path}" for path in self.replicator.products),
                *(f"annotator {annotator._name}" for annotator in self.replicator.attached),
                *(f"action {action}" for _, action in self.actions._actions),
                *(f"menu item {path}" for path in self.menus.items.values()),
            ]
        )
