"""Adapter for Kit and Isaac Sim: every call but omni.ui's, and every difference between 5.1 and 6.x.

Kit's modules are imported where they are used, so this package imports anywhere.
"""

from typing import Any

from halocline_isaac._kit.app import (
    add_menu_item,
    extension_path,
    has_screen,
    log_error,
    log_info,
    log_warning,
    on_update,
    setting,
    version,
)
from halocline_isaac._kit.bodies import RigidBodies
from halocline_isaac._kit.devices import on_gamepad, on_key
from halocline_isaac._kit.events import Subscription
from halocline_isaac._kit.physics import (
    after_step,
    before_step,
    is_playing,
    is_stopped,
    on_physics_ready,
    on_stop,
    pause,
    physics_is_ready,
    play,
    simulation_time,
    stop,
)
from halocline_isaac._kit.rendering import Frame, RenderProduct, look_through, render_still
from halocline_isaac._kit.usd import has_unsaved_edits, on_stage_closing, on_stage_opened, open_stage, selection, stage

__all__ = [
    "Frame",
    "RenderProduct",
    "RigidBodies",
    "Subscription",
    "add_menu_item",
    "after_step",
    "before_step",
    "extension_path",
    "has_screen",
    "has_unsaved_edits",
    "is_playing",
    "is_stopped",
    "log_error",
    "log_info",
    "log_warning",
    "look_through",
    "on_gamepad",
    "on_key",
    "on_physics_ready",
    "on_stage_closing",
    "on_stage_opened",
    "on_stop",
    "on_update",
    "open_stage",
    "pause",
    "physics_is_ready",
    "play",
    "render_still",
    "selection",
    "setting",
    "simulation_time",
    "stage",
    "stop",
    "version",
]


def __getattr__(name: str) -> Any:
    """`IExt`, the base of an extension's class, which exists only in Kit."""
    if name != "IExt":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import omni.ext

    return omni.ext.IExt
