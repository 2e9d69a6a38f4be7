"""Keyboard and gamepad teleoperation. Keys and buttons have carb.input's names."""

from collections.abc import Callable
from functools import partial

from halocline_isaac._controls import Controls

DEAD_ZONE = 0.15

# Each axis's positive and negative input: surge, sway, heave, roll, pitch and yaw. Kit also sees every key, so none is
# one that changes the stage, the selection or the view: not Up, P, H, Delete, F, G or Space.
_KEY_AXES = (("W", "S"), ("A", "D"), ("I", "K"), ("O", "U"), ("Z", "X"), ("J", "L"))
_PAD_AXES = (
    ("LEFT_STICK_UP", "LEFT_STICK_DOWN"),
    ("LEFT_STICK_LEFT", "LEFT_STICK_RIGHT"),
    ("RIGHT_STICK_UP", "RIGHT_STICK_DOWN"),
    ("RIGHT_SHOULDER", "LEFT_SHOULDER"),
    ("DPAD_UP", "DPAD_DOWN"),
    ("RIGHT_STICK_LEFT", "RIGHT_STICK_RIGHT"),
)
_LAMP_KEYS = tuple(f"KEY_{number}" for number in range(1, 10))
_LAMP_BUTTONS = ("X", "Y", "DPAD_LEFT", "DPAD_RIGHT")
_MODIFIERS = {f"{side}_{key}" for side in ("LEFT", "RIGHT") for key in ("CONTROL", "SHIFT", "ALT", "SUPER")} | {
    "RIGHT_BUTTON"  # The mouse's, with which the same keys move Kit's camera.
}

LEGEND = (
    ("Ahead, astern", "W S", "Left stick"),
    ("Left, right", "A D", "Left stick"),
    ("Up, down", "I K", "Right stick"),
    ("Turn left, right", "J L", "Right stick"),
    ("Roll left, right", "U O", "Shoulders"),
    ("Nose down, up", "Z X", "Pad up, down"),
    ("Release", "R", "A"),
    ("Mark", "M", "B"),
    ("Lamps", "1-9", "X, Y, pad sides"),
)
"""Each action, with its keys and its gamepad controls."""


class TeleopInput:
    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._key_actions = self._actions("R", "M", _LAMP_KEYS)
        self._pad_actions = self._actions("A", "B", _LAMP_BUTTONS)
        self._keys: set[str] = set()
        self._modifiers: set[str] = set()
        self._pad: dict[str, float] = {}
        self._sticks: tuple[float, ...] = (0.0,) * 6

    def _actions(self, release: str, mark: str, lamps: tuple[str, ...]) -> dict[str, Callable[[], None]]:
        switches = {name: partial(self._controls.toggle_lamp, index) for index, name in enumerate(lamps)}
        return {release: self._controls.release, mark: self._controls.mark, **switches}

    def on_key(self, name: str, pressed: bool) -> None:
        if name in _MODIFIERS:
            (self._modifiers.add if pressed else self._modifiers.discard)(name)
        elif not pressed:
            self._keys.discard(name)
        elif not (self._modifiers or self._controls.typing or name in self._keys):
            self._keys.add(name)
            if name in self._key_actions:
                self._key_actions[name]()
        if self._modifiers or self._controls.typing:
            self._keys.clear()
        self._steer()

    def on_gamepad(self, name: str, value: float) -> None:
        """Each direction of a stick is an input of its own, from 0 to 1."""
        before = self._pad.get(name, 0.0)
        self._pad[name] = now = min((value - DEAD_ZONE) / (1.0 - DEAD_ZONE), 1.0) if value > DEAD_ZONE else 0.0
        if now and not before and name in self._pad_actions:
            self._pad_actions[name]()
        self._steer()

    def release_all(self) -> None:
        """Release all held inputs, for when their release events may never arrive."""
        self._keys.clear()
        self._modifiers.clear()
        self._pad.clear()
        self._steer()

    def _steer(self) -> None:
        keys = [(plus in self._keys) - (minus in self._keys) for plus, minus in _KEY_AXES]
        pad = [self._pad.get(plus, 0.0) - self._pad.get(minus, 0.0) for plus, minus in _PAD_AXES]
        sticks = tuple(max(-1.0, min(first + second, 1.0)) for first, second in zip(keys, pad, strict=True))
        if sticks != self._sticks:
            self._sticks = sticks
            self._controls.steer(sticks)
