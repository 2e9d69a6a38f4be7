"""Keyboard and gamepad events. Without a window there are no devices, and a subscription never fires."""

from collections.abc import Callable
from typing import Any

from halocline_isaac._kit.events import Subscription


def _device(get: Callable[[Any], Any]) -> Any:
    try:
        import omni.appwindow
    except ImportError:
        return None
    window = omni.appwindow.get_default_app_window()
    return None if window is None else get(window)


def on_key(callback: Callable[[str, bool], object]) -> Subscription:
    """Subscribe to keys and to the mouse's RIGHT_BUTTON, during which the keys move Kit's own camera."""
    keyboard, mouse = _device(lambda window: window.get_keyboard()), _device(lambda window: window.get_mouse())
    if keyboard is None or mouse is None:
        return Subscription()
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
    return Subscription(
        lambda: inputs.unsubscribe_to_keyboard_events(keyboard, keys),
        lambda: inputs.unsubscribe_to_mouse_events(mouse, buttons),
    )


def on_gamepad(callback: Callable[[str, float], object]) -> Subscription:
    gamepad = _device(lambda window: window.get_gamepad(0))
    if gamepad is None:
        return Subscription()
    import carb.input

    inputs = carb.input.acquire_input_interface()

    def on_event(event: Any) -> bool:
        callback(event.input.name, float(event.value))
        return True

    handle = inputs.subscribe_to_gamepad_events(gamepad, on_event)
    return Subscription(lambda: inputs.unsubscribe_to_gamepad_events(gamepad, handle))
