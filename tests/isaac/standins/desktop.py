"""The keyboard, the gamepad, the menus and the viewport."""

from dataclasses import dataclass
from enum import Enum
from string import ascii_uppercase, digits

KeyboardEventType = Enum("KeyboardEventType", "KEY_PRESS KEY_REPEAT KEY_RELEASE CHAR")
MouseEventType = Enum("MouseEventType", "RIGHT_BUTTON_DOWN RIGHT_BUTTON_UP MOVE")
KeyboardInput = Enum(
    "KeyboardInput",
    [
        *ascii_uppercase,
        *(f"{row}_{digit}" for row in ("KEY", "NUMPAD") for digit in digits),
        *(f"F{number}" for number in range(1, 13)),
        *(f"{side}_{key}" for side in ("LEFT", "RIGHT") for key in ("SHIFT", "CONTROL", "ALT", "SUPER", "BRACKET")),
        *("UP", "DOWN", "LEFT", "RIGHT", "PAGE_UP", "PAGE_DOWN", "HOME", "END", "INSERT", "DEL"),
        *("SPACE", "ENTER", "ESCAPE", "TAB", "BACKSPACE", "COMMA", "PERIOD", "SLASH", "SEMICOLON", "MINUS", "EQUAL"),
    ],
)
GamepadInput = Enum(
    "GamepadInput",
    [
        *(f"{pad}_{way}" for pad in ("LEFT_STICK", "RIGHT_STICK", "DPAD") for way in ("UP", "DOWN", "LEFT", "RIGHT")),
        *(f"{side}_{part}" for side in ("LEFT", "RIGHT") for part in ("TRIGGER", "SHOULDER", "STICK")),
        *("A", "B", "X", "Y", "MENU1", "MENU2"),
    ],
)


@dataclass(frozen=True)
class KeyboardEvent:
    type: KeyboardEventType
    input: KeyboardInput | str
    """The character itself, in a CHAR event."""


@dataclass(frozen=True)
class MouseEvent:
    type: MouseEventType


@dataclass(frozen=True)
class GamepadEvent:
    input: GamepadInput
    value: float


class Input:
    """Unlike Kit's other subscriptions, these last until they are given back."""

    def __init__(self):
        self._listeners, self._made = {"keyboard": {}, "mouse": {}, "gamepad": {}}, 0

    def _subscribe(self, kind, device, fn):
        if device != kind:
            raise TypeError(f"{device!r} is no {kind}")
        self._made += 1
        self._listeners[kind][self._made] = fn
        return self._made

    def _send(self, kind, event):
        for listener in list(self._listeners[kind].values()):
            if not isinstance(listener(event), bool):
                raise TypeError("an input callback must return a bool")

    def subscribe_to_keyboard_events(self, keyboard, fn, /):
        return self._subscribe("keyboard", keyboard, fn)

    def subscribe_to_mouse_events(self, mouse, fn, /):
        return self._subscribe("mouse", mouse, fn)

    def subscribe_to_gamepad_events(self, gamepad, fn, /):
        return self._subscribe("gamepad", gamepad, fn)

    def unsubscribe_to_keyboard_events(self, keyboard, handle, /):
        del self._listeners[keyboard][handle]

    def unsubscribe_to_mouse_events(self, mouse, handle, /):
        del self._listeners[mouse][handle]

    def unsubscribe_to_gamepad_events(self, gamepad, handle, /):
        del self._listeners[gamepad][handle]


class AppWindow:
    def __init__(self, headless):
        self._headless = headless

    def get_keyboard(self):
        return None if self._headless else "keyboard"

    def get_mouse(self):
        return None if self._headless else "mouse"

    def get_gamepad(self, index):
        return None if self._headless or index else "gamepad"


class ActionRegistry:
    def __init__(self):
        self._actions = {}

    def register_action(self, extension_id, action_id, python_object, display_name="", description=""):
        assert (extension_id, action_id) not in self._actions, f"{action_id} is registered twice"
        self._actions[extension_id, action_id] = python_object

    def deregister_action(self, extension_id, action_id):
        del self._actions[extension_id, action_id]


@dataclass(frozen=True, kw_only=True, eq=False)
class MenuItemDescription:
    name: str
    onclick_action: tuple[str, str]


class Menus:
    def __init__(self):
        self.items = {}

    def add_menu_items(self, menu, name):
        self.items.update({item: f"{name}/{item.name}" for item in menu})

    def remove_menu_items(self, menu, name):
        for item in menu:
            assert self.items.pop(item) == f"{name}/{item.name}"


class Viewport:
    __slots__ = ("camera_path",)

    def __init__(self):
        self.camera_path = "/OmniverseKit_Persp"
