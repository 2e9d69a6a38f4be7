"""The Kit application: its events, version, settings, log, menu, keyboard and gamepad."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

EXT_NAME = "halocline.isaac"


class KitSubscription:
    """Handle that keeps a callback registered until it is closed. The subscriber owns it, and closes it."""

    def __init__(self, *releases: Callable[[], object]) -> None:
        self._releases = list(releases)

    def close(self) -> None:
        while self._releases:
            self._releases.pop()()


def observe(event_name: str, callback: Callable[[], object]) -> KitSubscription:
    import carb.eventdispatcher

    guard = carb.eventdispatcher.get_eventdispatcher().observe_event(
        event_name=event_name, on_event=lambda _event: callback(), observer_name=EXT_NAME
    )
    return KitSubscription(guard.reset)


def observe_stage(kind: str, callback: Callable[[], object]) -> KitSubscription:
    import omni.usd

    return observe(omni.usd.get_context().stage_event_name(getattr(omni.usd.StageEventType, kind)), callback)


_MENU = "Window"


def version() -> str:
    from isaacsim.core.version import get_version

    return str(get_version()[0]) or "unknown"


def extension_path() -> Path:
    return Path(__file__).resolve().parents[2]


def get_setting(name: str, default: Any) -> Any:
    import carb.settings

    value = carb.settings.get_settings().get(f"/exts/{EXT_NAME}/{name}")
    return default if value is None else value


def has_ui() -> bool:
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


def on_update(callback: Callable[[], object]) -> KitSubscription:
    import omni.kit.app

    return observe(omni.kit.app.GLOBAL_EVENT_UPDATE, callback)


def add_menu_item(name: str, callback: Callable[[], object]) -> KitSubscription:
    from omni.kit.actions.core import get_action_registry
    from omni.kit.menu.utils import MenuItemDescription, add_menu_items, remove_menu_items

    actions, action = get_action_registry(), f"show:{name}"
    actions.register_action(EXT_NAME, action, lambda *_: callback(), description=name)
    items = [MenuItemDescription(name=name, onclick_action=(EXT_NAME, action))]
    add_menu_items(items, _MENU)
    return KitSubscription(lambda: actions.deregister_action(EXT_NAME, action), lambda: remove_menu_items(items, _MENU))


def _device(get: Callable[[Any], Any]) -> Any:
    try:
        import omni.appwindow
    except ImportError:
        return None
    window = omni.appwindow.get_default_app_window()
    return None if window is None else get(window)


def on_key(callback: Callable[[str, bool], object]) -> KitSubscription:
    """Subscribe to keys and to the mouse's RIGHT_BUTTON, during which the keys move Kit's own camera."""
    keyboard, mouse = _device(lambda window: window.get_keyboard()), _device(lambda window: window.get_mouse())
    if keyboard is None or mouse is None:
        return KitSubscription()
    import carb.input

    kinds, clicks = carb.input.KeyboardEventType, carb.input.MouseEventType
    inputs = carb.input.acquire_input_interface()

    def on_event(event: Any) -> bool:
        if event.type in (kinds.KEY_PRESS, kinds.KEY_RELEASE):
            callback(event.input.name, event.type == kinds.KEY_PRESS)
        return True

    def on_click(event: Any) -> bool:
        if event.type in (clicks.RIGHT_BUTTON_DOWN, clicks.RIGHT_BUTTON_UP):
            callback("RIGHT_BUTTON", event.type == clicks.RIGHT_BUTTON_DOWN)
        return True

    keys = inputs.subscribe_to_keyboard_events(keyboard, on_event)
    buttons = inputs.subscribe_to_mouse_events(mouse, on_click)
    return KitSubscription(
        lambda: inputs.unsubscribe_to_keyboard_events(keyboard, keys),
        lambda: inputs.unsubscribe_to_mouse_events(mouse, buttons),
    )


def on_gamepad(callback: Callable[[str, float], object]) -> KitSubscription:
    gamepad = _device(lambda window: window.get_gamepad(0))
    if gamepad is None:
        return KitSubscription()
    import carb.input

    inputs = carb.input.acquire_input_interface()

    def on_event(event: Any) -> bool:
        callback(event.input.name, float(event.value))
        return True

    handle = inputs.subscribe_to_gamepad_events(gamepad, on_event)
    return KitSubscription(lambda: inputs.unsubscribe_to_gamepad_events(gamepad, handle))
