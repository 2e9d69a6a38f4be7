"""Adapter for Kit and Isaac Sim: every call but omni.ui's, and every difference between 5.1 and 6.x.

Kit's modules are imported where they are used, so this package imports anywhere.
"""

from typing import Any

from halocline_isaac._kit.app import (
    KitSubscription,
    add_menu_item,
    extension_path,
    get_setting,
    has_ui,
    log_error,
    log_info,
    log_warning,
    on_gamepad,
    on_key,
    on_update,
    version,
)
from halocline_isaac._kit.bodies import PhysxBodies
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
from halocline_isaac._kit.rendering import RenderProduct, RtxFrame, render_still, set_viewport_camera
from halocline_isaac._kit.usd import has_unsaved_edits, on_stage_closing, on_stage_opened, open_stage, selection, stage

__all__ = [
    "KitSubscription",
    "PhysxBodies",
    "RenderProduct",
    "RtxFrame",
    "add_menu_item",
    "after_step",
    "before_step",
    "extension_path",
    "get_setting",
    "has_ui",
    "has_unsaved_edits",
    "is_playing",
    "is_stopped",
    "log_error",
    "log_info",
    "log_warning",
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
    "set_viewport_camera",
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
