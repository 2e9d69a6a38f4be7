"""The stage that is open in the editor."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pxr import Usd

from halocline._errors import HaloclineError
from halocline_isaac._kit.app import KitSubscription, observe_stage
from halocline_isaac._kit.physics import is_stopped, stop


def _context() -> Any:
    import omni.usd

    return omni.usd.get_context()


def stage() -> Usd.Stage | None:
    return _context().get_stage()


def open_stage(path: str | Path) -> None:
    # Isaac Sim 5.1 warms physics up for a new stage only if it has heard Stop since the last one.
    if not is_stopped():
        stop()
    if not _context().open_stage(str(path)):
        raise HaloclineError(f"{path}: Isaac Sim could not open it. Its console says why.")


def has_unsaved_edits() -> bool:
    return bool(_context().has_pending_edit())


def selection() -> list[str]:
    return list(_context().get_selection().get_selected_prim_paths())


def on_stage_opened(callback: Callable[[], object]) -> KitSubscription:
    return observe_stage("OPENED", callback)


def on_stage_closing(callback: Callable[[], object]) -> KitSubscription:
    return observe_stage("CLOSING", callback)
