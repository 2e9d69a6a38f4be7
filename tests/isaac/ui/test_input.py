"""Keyboard and gamepad teleoperation."""

import inspect
import math

import numpy as np
import pytest
from fake_controls import FakeControls
from hypothesis import given
from hypothesis import strategies as st

import halocline
from halocline._frames import matrix_from_quat
from halocline._runner.run import Run
from halocline_isaac._controls import Controls
from halocline_isaac._input import DEAD_ZONE, LEGEND, TeleopInput

REST = (0.0,) * 6
PAD = [f"{side}_STICK_{way}" for side in ("LEFT", "RIGHT") for way in ("UP", "DOWN", "LEFT", "RIGHT")]
PAD += ["DPAD_UP", "DPAD_DOWN", "LEFT_SHOULDER", "RIGHT_SHOULDER", "LEFT_TRIGGER", "MENU1"]


@pytest.fixture
def controls():
    return FakeControls()


@pytest.fixture
def teleop(controls):
    return TeleopInput(controls)


def sticks(controls):
    return next((deed[1] for deed in reversed(controls.deeds) if deed[0] == "steer"), REST)


def tap(teleop, *keys):
    for key in keys:
        teleop.on_key(key, True)
        teleop.on_key(key, False)


def test_the_fake_has_the_protocols_methods():
    def parameters(owner):
        methods = {name: each for name, each in vars(owner).items() if inspect.isfunction(each) and name[0] != "_"}
        return {
            name: [(each.name, each.default) for each in inspect.signature(method).parameters.values()]
            for name, method in methods.items()
        }

    assert parameters(FakeControls) == parameters(Controls)


@pytest.fixture(scope="module")
def sea():
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -5], "pilot": "teleop"}
    return halocline.load({"version": 1, "world": "open-water", "vehicles": [rov]})


# It starts level and facing east. Each case names a part of it, and the way that the legend says that part goes.
ORIGIN, NOSE, MAST = (0, 0, 0), (1, 0, 0), (0, 0, 1)
EAST, NORTH, UP = np.eye(3)


@pytest.mark.parametrize(
    ("deed", "pad", "part", "way"),
    [
        ("Ahead, astern", ("LEFT_STICK_UP", "LEFT_STICK_DOWN"), ORIGIN, EAST),
        ("Left, right", ("LEFT_STICK_LEFT", "LEFT_STICK_RIGHT"), ORIGIN, NORTH),
        ("Up, down", ("RIGHT_STICK_UP", "RIGHT_STICK_DOWN"), ORIGIN, UP),
        ("Turn left, right", ("RIGHT_STICK_LEFT", "RIGHT_STICK_RIGHT"), NOSE, NORTH),
        ("Roll left, right", ("LEFT_SHOULDER", "RIGHT_SHOULDER"), MAST, NORTH),
        ("Nose down, up", ("DPAD_UP", "DPAD_DOWN"), NOSE, -UP),
    ],
)
def test_a_real_vehicle_moves_as_the_legend_says(sea, controls, teleop, deed, pad, part, way):
    (keys,) = (keys.split() for name, keys, _ in LEGEND if name == deed)
    for key, button, sign in zip(keys, pad, (1, -1), strict=True):
        teleop.on_gamepad(button, 1.0)
        by_pad = sticks(controls)
        teleop.on_gamepad(button, 0.0)
        teleop.on_key(key, True)
        assert sticks(controls) == by_pad
        sea.reset()
        run, rov = Run(sea, duration=0.8), sea.vehicles["rov"]
        start = rov.position[0]
        run.pilot_of("rov").steer(by_pad)
        run.play(None)
        moved = rov.position[0] - start if part is ORIGIN else matrix_from_quat(rov.orientation[0]) @ part - part
        assert sign * moved @ way > max(0.1, 0.9 * np.linalg.norm(moved))
        teleop.on_key(key, False)
        assert sticks(controls) == REST


def test_keys_combine_and_opposites_cancel(controls, teleop):
    for key in "WADL":
        teleop.on_key(key, True)
    assert sticks(controls) == (1, 0, 0, 0, 0, -1)


def test_a_stick_is_silent_in_its_dead_zone_and_proportional_beyond(controls, teleop):
    for value in (0.02, DEAD_ZONE, -1.0, math.nan):
        teleop.on_gamepad("LEFT_STICK_UP", value)
    assert controls.deeds == []
    teleop.on_gamepad("LEFT_STICK_UP", (1 + DEAD_ZONE) / 2)
    assert sticks(controls) == pytest.approx((0.5, 0, 0, 0, 0, 0))


def test_keys_and_buttons_release_mark_and_switch_lamps_once_for_each_press(controls, teleop):
    expected = [("release",), ("mark",), *(("lamp", index) for index in range(4))]
    teleop.on_key("R", True)
    tap(teleop, "R", "M", "KEY_1", "KEY_2", "KEY_3", "KEY_4")
    assert controls.deeds == expected
    for button in ("A", "B", "X", "Y", "DPAD_LEFT", "DPAD_RIGHT"):
        for value in (0.6, 1.0, 0.0):
            teleop.on_gamepad(button, value)
    tap(teleop, "KEY_9")
    assert controls.deeds == [*expected, *expected, ("lamp", 8)]


def test_kits_own_keys_do_nothing(controls, teleop):
    tap(teleop, "SPACE", "UP", "P", "H", "DEL", "F", "G", "Q", "E", "ESCAPE", "F2", "F10", "UNKNOWN")
    assert controls.deeds == []


@pytest.mark.parametrize("held", ["LEFT_CONTROL", "RIGHT_SHIFT", "LEFT_ALT", "LEFT_SUPER", "RIGHT_BUTTON"])
def test_a_chord_is_not_for_the_vehicle(controls, teleop, held):
    teleop.on_key("W", True)
    teleop.on_key(held, True)
    tap(teleop, "R", "M", "KEY_1")
    teleop.on_key("S", True)
    teleop.on_key(held, False)
    assert controls.deeds == [("steer", (1, 0, 0, 0, 0, 0)), ("steer", REST)]
    tap(teleop, "M")
    assert controls.deeds[-1] == ("mark",)


def test_letting_go_stops_keys_and_sticks(controls, teleop):
    teleop.on_key("W", True)
    teleop.on_gamepad("RIGHT_STICK_UP", 1.0)
    teleop.release_all()
    assert sticks(controls) == REST
    teleop.on_key("A", True)
    assert sticks(controls) == (0, 1, 0, 0, 0, 0)


KEYS = [*"WASDIJKLUOZX", "LEFT_CONTROL"]


@given(st.lists(st.tuples(st.sampled_from(KEYS), st.booleans(), st.sampled_from(PAD), st.floats(), st.booleans())))
def test_whatever_was_pressed_the_vehicle_rests_once_all_is_released(events):
    controls = FakeControls()
    teleop = TeleopInput(controls)
    for key, pressed, button, value, typing in events:
        controls.typing = typing
        teleop.on_key(key, pressed)
        teleop.on_gamepad(button, value)
    for key in KEYS:
        teleop.on_key(key, False)
    for button in PAD:
        teleop.on_gamepad(button, 0.0)
    assert sticks(controls) == REST
