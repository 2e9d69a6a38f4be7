import gc
import math
import weakref
from dataclasses import fields, replace

import numpy as np
import omni.ui as ui
import pytest
from desk import descendants
from fake_controls import FakeControls, make_snapshot, telemetry

from halocline._bridges.base import MissionProgress
from halocline._sim.vehicle import Telemetry
from halocline_isaac._controls import Notice, PanelImage
from halocline_isaac._windows import PilotWindow
from halocline_isaac._windows.pilot import format_clock

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
TASKS = (("mark pipeline", True), ("pass gate1", False))


def plain(color, title="plain"):
    return PanelImage(title, np.full((90, 160, 3), color, dtype=np.uint8))


@pytest.fixture
def controls():
    return FakeControls(make_snapshot())


@pytest.fixture
def window(desk, controls):
    return desk.open(PilotWindow, controls)


def see(desk, controls, **changes):
    controls.now = replace(controls.now, **changes)
    desk.frames(3)


def test_all_the_telemetry_is_shown_in_the_units_beside_it(desk, controls, window):
    values = {
        "speed": (0.456, "Speed", "0.46 m/s"),
        "angular_speed": (math.pi / 4, "Turn rate", "45.0 °/s"),
        "acceleration": (1.5, "Acceleration", "1.50 m/s²"),
        "temperature": (8.26, "Temperature", "8.3 °C"),
        "pressure": (199391.5, "Pressure", "199.4 kPa"),
        "depth": (-0.001, "Depth", "0.00 m"),
        "altitude": (math.inf, "Altitude", "- m"),
        "station_distance": (41.04, "To station", "41.0 m"),
        "battery": (0.87, "Battery", "87 %"),
        "voltage": (15.9, "Voltage", "15.9 V"),
        "current": (6.2, "Current", "6.2 A"),
        "energy": (9000.0, "Used", "2.5 Wh"),
        "collisions": (3, "Collisions", "3"),
    }
    assert set(values) == {each.name for each in fields(Telemetry) if not each.name.endswith(("time", "warning"))}
    readings = telemetry(**{name: value for name, (value, _, _) in values.items()})
    see(desk, controls, telemetry=readings, position=(1, -2, -10), rpy_deg=(3, -4, 175))
    expected = {caption: text for _, caption, text in values.values()}
    expected |= {"East": "1.0 m", "North": "-2.0 m", "Roll": "3.0 °", "Pitch": "-4.0 °", "Yaw": "175.0 °"}
    texts = [label.text for label in desk.labels()]
    assert {name: " ".join(texts[texts.index(name) + 1 :][:2]).strip() for name in expected} == expected


@pytest.mark.parametrize("name", ["range", "proximity", "collision"])
def test_each_warning_lights_its_own_lamp(desk, controls, window, name):
    def lit():
        names = ("range", "proximity", "collision")
        colors = desk.colors(*(desk.point(f"{each}.lamp", down=0.12) for each in names))
        return [each for each, color in zip(names, colors, strict=True) if color[0] > 200]

    see(desk, controls, telemetry=telemetry(**{f"{name}_warning": True}))
    assert lit() == [name]
    see(desk, controls, telemetry=telemetry())
    assert lit() == []


@pytest.mark.parametrize("size", [(90, 160), (1242, 2208), (181, 321)])
def test_pictures_reach_the_screen_upright_and_in_their_own_colours(desk, controls, window, size):
    quarters = np.array([[RED, GREEN], [BLUE, WHITE]], dtype=np.uint8)
    rgb = quarters[np.arange(size[0])[:, None] * 2 // size[0], np.arange(size[1]) * 2 // size[1]]
    see(desk, controls, cameras=(PanelImage("front", rgb), plain(BLUE, "down")), sonar=plain(GREEN, "multibeam"))
    corners = [desk.point("camera1", across, down) for down in (0.3, 0.7) for across in (0.3, 0.7)]
    assert desk.colors(*corners, desk.point("camera2"), desk.point("sonar")) == [RED, GREEN, BLUE, WHITE, BLUE, GREEN]
    assert [desk.text(f"{name}.title") for name in ("camera1", "camera2", "sonar")] == ["Front", "Down", "Multibeam"]
    see(desk, controls, cameras=(plain(GREEN),))
    first, second = desk.colors(corners[0], desk.point("camera2.absent", 0.2))
    assert first == GREEN and max(second) < 40 and desk.text("camera2.absent") == "No picture"


def test_the_mission_has_a_clock_tasks_and_a_score(desk, controls, window):
    assert (desk.text("phase"), desk.text("score")) == ("No tasks", "-")
    progress = MissionProgress(900.0, 500.0, 600.0, TASKS, 0, 0, {"boat": "wait", "rov": "gates"}, None)
    see(desk, controls, progress=progress, telemetry=telemetry(time=125.9))
    shown = [desk.text(name) for name in ("clock", "clock.most", "score", "score.most", "phase")]
    assert shown == ["02:05", "of 15:00", "500", "of 600", "Autopilot: gates"]
    assert [(each.text, each.name) for each in desk.labels("tasks")] == [
        ("Mark pipeline", "good"),
        ("Pass gate1", "muted"),
    ]
    see(desk, controls, progress=replace(progress, ended_by="time limit"))
    assert desk.text("phase") == "Over: time limit"


def test_of_a_thousand_tasks_the_next_is_in_view(desk, controls, window):
    tasks = tuple((f"pass gate{number}", number < 700) for number in range(1000))
    see(desk, controls, progress=MissionProgress(900.0, 700.0, 1000.0, tasks, 700, 0, {}, None))
    assert "Pass gate700" in [each.text for each in desk.labels("tasks")[:5]]


def test_the_clock_counts_whole_seconds():
    assert [format_clock(each) for each in (0, 59.99, 0.1 * 600, 3661)] == ["00:00", "00:59", "01:00", "1:01:01"]


def test_the_buttons_release_mark_and_switch_each_lamp(desk, controls, window):
    for name in ("release", "mark", "release", "lamp.right"):
        desk.click(name)
    assert controls.deeds == [("release",), ("mark",), ("lamp", 1)]
    left, right = desk.colors(desk.point("lamp.left", 0.05), desk.point("lamp.right", 0.05))
    assert left[0] < 100 and right[0] > 200
    controls.notice = Notice("Marked 0.10 m from the truth: a hit.")
    desk.frames(1)
    assert desk.text("notice") == "Marked 0.10 m from the truth: a hit."


def test_many_lamps_stay_within_the_window(desk, controls, window):
    see(desk, controls, lamps={f"floodlight{number}": False for number in range(12)})
    assert desk.point("lamp.floodlight11", 1)[0] < desk.window.width
    desk.click("lamp.floodlight11")
    assert controls.deeds == [("lamp", 11)]


def test_the_vehicle_and_its_pilot_are_chosen(desk, controls, window):
    desk.choose("pilot", 1)
    assert "Keyboard or gamepad" in desk.text("hint")
    desk.choose("vehicle", 1)
    assert (desk.text("vehicle"), desk.text("pilot"), desk.text("lamp.mast")) == ("boat", "Nobody", "Lamp 1: mast")
    desk.choose("pilot", 0)
    assert controls.deeds == [("give", "mission"), ("choose", "boat"), ("give", "teleop")]


def test_stop_empties_the_panel_and_play_fills_it_without_commanding_anything(desk, controls, window):
    playing = make_snapshot(
        vehicle="boat", pilot="ros", cameras=(plain(RED),), telemetry=telemetry(collision_warning=True)
    )
    for _ in range(2):
        controls.now = playing
        desk.frames(3)
        assert (desk.text("vehicle"), desk.text("pilot")) == ("boat", "ROS 2")
        assert desk.colors(desk.point("camera1")) == [RED]
        controls.now = None
        desk.frames()
        desk.click("mark")
        assert (desk.text("Depth"), desk.text("clock"), desk.text("vehicle")) == ("-", "-", "")
        assert desk.pixels()[40:, :, 0].max() < 235
    assert controls.deeds == []


def test_nothing_is_rebuilt_or_sent_again_until_it_changes(desk, controls, monkeypatch):
    sent, send = [], ui.ByteImageProvider.set_data_array
    monkeypatch.setattr(ui.ByteImageProvider, "set_data_array", lambda *given: (sent.append(given[2]), send(*given)))
    desk.open(PilotWindow, controls)
    see(
        desk, controls, cameras=(plain(RED), plain(RED)), progress=MissionProgress(9.0, 0.0, 1.0, TASKS, 0, 0, {}, None)
    )
    widgets = list(descendants(desk.window.frame))
    see(desk, controls, telemetry=telemetry(time=3.0), cameras=(controls.now.cameras[0], plain(BLUE)))
    assert len(sent) == 3
    assert all(now is then for now, then in zip(descendants(desk.window.frame), widgets, strict=True))


def test_no_pictures_are_asked_for_while_it_is_closed(desk, controls, window):
    def looks():
        desk.frames(3)
        controls.looks = 0
        desk.frames(2)
        return controls.looks

    desk.window.visible = False
    assert looks() == 0
    window.show()
    assert looks() == 2


def test_a_destroyed_panel_leaks_no_references(desk):
    controls = FakeControls(make_snapshot(cameras=(plain(RED),)))
    desk.open(PilotWindow, controls)
    see(desk, controls, lamps={"mast": True})
    alive = weakref.ref(controls)
    desk.clear()
    del controls
    gc.collect()
    assert alive() is None
