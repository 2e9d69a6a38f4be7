"""The Kit application: its version, settings, log, update events and menu."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from halocline_isaac._kit.events import NAME, Subscription, observe

_MENU = "Window"


def version() -> str:
    from isaacsim.core.version import get_version

    return str(get_version()[0]) or "unknown"


def extension_path() -> Path:
    return Path(__file__).resolve().parents[2]


def setting(name: str, default: Any) -> Any:
    import carb.settings

    value = carb.settings.get_settings().get(f"/exts/{NAME}/{name}")
    return default if value is None else value


def has_screen() -> bool:
    """Whether there is a UI: false in a headless script, and true in a streamed editor, which has no window."""
    import carb.settings

    return not carb.settings.get_settings().get("/app/window/hideUi")


def log_info(text: str) -> None:
    import carb

    carb.log_info(text)


def log_warning(text: str) -> None:
    import carb

    carb.log_warn(text)


def log_error(text: str) -> None:
    import carb

    carb.log_error(text)


def on_update(callback: Callable[[], object]) -> Subscription:
    import omni.kit.app

    return observe(omni.kit.app.GLOBAL_EVENT_UPDATE, callback)


def add_menu_item(name: str, callback: Callable[[], object]) -> Subscription:
    from omni.kit.actions.core import get_action_registry
    from omni.kit.menu.utils import MenuItemDescription, add_menu_items, remove_menu_items

    actions, action = get_action_registry(), f"show:{name}"
    actions.register_action(NAME, action, lambda *_: callback(), description=name)
    items = [MenuItemDescription(name=name, onclick_action=(NAME, action))]
    add_menu_items(items, _MENU)
    return Subscription(lambda: actions.deregister_action(NAME, action), lambda: remove_menu_items(items, _MENU))
