"""The extension's life cycle: always a workbench, and windows and input wherever there is a display."""

from collections.abc import Iterator
from contextlib import ExitStack, closing

from halocline._device import stop_thread_pools
from halocline._errors import HaloclineError
from halocline_isaac import _kit as kit
from halocline_isaac._input import TeleopInput
from halocline_isaac._workbench import Workbench

_running: list[Workbench] = []


def is_running() -> bool:
    return bool(_running)


def workbench() -> Workbench:
    """The workbench of the running extension."""
    if not _running:
        raise HaloclineError(
            "the halocline.isaac extension is not enabled. Start Isaac Sim with --enable halocline.isaac."
        )
    return _running[-1]


class Extension(kit.IExt):
    def on_startup(self, ext_id: str) -> None:
        with ExitStack() as parts:
            parts.callback(stop_thread_pools)
            bench = parts.enter_context(closing(Workbench()))
            _running.append(bench)
            parts.callback(_running.remove, bench)
            for subscription in _open_ui(bench, parts) if kit.has_ui() else ():
                parts.callback(subscription.close)
            self._parts = parts.pop_all()

    def on_shutdown(self) -> None:
        self._parts.close()


def _open_ui(bench: Workbench, parts: ExitStack) -> Iterator[kit.KitSubscription]:
    from halocline_isaac._windows import ControlWindow, PilotWindow

    teleop, control, panel = TeleopInput(bench), ControlWindow(bench), PilotWindow(bench, visible=False)
    parts.callback(control.destroy)
    parts.callback(panel.destroy)
    offered = False

    def offer_panel() -> None:
        """Open the pilot's panel, once only. It is large, so it waits for a vehicle that has actuators."""
        nonlocal offered
        if not offered and bench.simulation and any(each.num_actuators for each in bench.simulation.vehicles.values()):
            offered = True
            panel.show()

    for title, window in (("Halocline", control), ("Halocline pilot", panel)):
        yield kit.on_update(window.refresh)
        yield kit.add_menu_item(title, window.show)
    yield kit.on_update(offer_panel)
    yield kit.on_key(teleop.on_key)
    yield kit.on_gamepad(teleop.on_gamepad)
    yield kit.on_stop(teleop.release_all)
    yield kit.on_stage_closing(teleop.release_all)
