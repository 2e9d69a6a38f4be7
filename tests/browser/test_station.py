"""The operator station's WebSocket, with no browser."""

import io
import json
import math
import socket

import numpy as np
import PIL.Image
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from support.common import cli
from support.console import ConsoleClient, station

REST, AHEAD, DOWN, LEFT_TURN = [0] * 6, [1, 0, 0, 0, 0, 0], [0, 0, -1, 0, 0, 0], [0, 0, 0, 0, 0, 1]


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Its vehicle is a kilogram heavy, and sinks when nothing holds it."""
    with station(tmp_path_factory.mktemp("pool"), "pool", "--set", "vehicles.rov.model.mass=14.5") as process:
        yield process


@pytest.fixture
def page(pool):
    """At the start of a mission."""
    with ConsoleClient(pool.url) as page:
        if (fittings := page.wait("screen"))["screen"] == "start":
            fittings = page.start()
        page.fittings = fittings
        page.readouts(lambda now: now["time"] > 0.3)
        page.order("kinematic", on=False)
        page.order("hold", what="depth", on=True)
        page.order("restart")
        page.wait("cells", lambda message: message.get("anew"))
        page.order("lamp", name=fittings["vehicles"][0]["lamps"][0], on=True)
        page.readouts(lambda now: now["lamps"][0])
        yield page


def thrust(now):
    return max(map(abs, now["commands"]))


def test_depth_hold_and_heading_hold_keep_their_setpoints_and_switch_off(page):
    page.fly(1.0, LEFT_TURN)
    before, after = page.fly(2.5, REST), page.fly(2.0, AHEAD)
    assert before["rpy"][2] > 0.5
    assert math.dist(after["position"][:2], before["position"][:2]) > 0.8
    assert after["depth"] == pytest.approx(before["depth"], abs=0.1)
    assert after["rpy"][2] == pytest.approx(before["rpy"][2], abs=math.radians(3))
    page.order("hold", what="depth", on=False)
    assert page.fly(3.0, REST)["depth"] > after["depth"] + 0.25


def test_the_kinematic_mode_ignores_mass(page):
    page.order("kinematic", on=True)
    still = page.readouts(lambda now: now["kinematic"] and now["speed"] == 0, REST)
    assert page.fly(0.5, REST)["position"] == still["position"]
    first = page.fly(0.7, AHEAD)
    last = page.fly(0.5, AHEAD)
    assert first["speed"] == pytest.approx(1.5, abs=0.01)
    assert math.dist(first["position"], last["position"]) == pytest.approx(1.5 * (last["time"] - first["time"]), 0.02)
    assert thrust(last) == 0


def test_a_key_is_answered_by_thrust_in_the_same_readouts(page):
    page.order("sticks", sticks=AHEAD, number=41)
    assert thrust(page.readouts(lambda now: now["answered"] == 41)) > 0.3


@pytest.mark.parametrize("how", ["lets go", "closes", "falls silent"])
def test_the_thrust_stops_when_the_page(page, pool, how):
    with ConsoleClient(pool.url) as pilot:
        pilot.readouts(lambda now: thrust(now) > 0.3, AHEAD)
        began = page.readouts(lambda now: thrust(now) > 0.3)["time"]
        if how != "falls silent":
            pilot.order("let_go") if how == "lets go" else pilot.socket.close()
        assert page.readouts(lambda now: thrust(now) == 0 and now["time"] > began)["speed"] > 0


def test_pictures_come_at_the_width_asked_for(page):
    feeds = {each["name"]: each["feed"] for each in page.fittings["feeds"]}
    page.order("watch", feeds={feeds["down"]: 160})
    picture = PIL.Image.open(io.BytesIO(page.wait("picture")["body"]))
    assert picture.size == (160, 120)
    assert np.asarray(picture).std() > 2


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "[" * 2000,
        '{"do": "hello"}',
        '{"do": "sticks", "sticks": [NaN, 0, 0, 0, 0, 0]}',
        '{"do": "sticks", "sticks": [2, 0, 0, 0, 0, 0]}',
        '{"do": "lamp", "name": "moon", "on": true}',
        '{"do": "pilot", "pilot": "mission"}',
        '{"do": "watch", "feeds": {"../secret": 100}}',
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_command_gets_a_note_and_the_mission_goes_on(page, text):
    page.socket.send(text)
    assert page.wait("note")["text"].endswith(".")
    assert thrust(page.readouts()) == 0


def test_the_start_screen_refuses_what_is_not_on_it(pool):
    with ConsoleClient(pool.url) as page:
        page.order("back")
        page.screen("start")
        for choice, cause in [
            ({"scenario": "/etc/hosts"}, "Choose a scenario"),
            ({"scenario": 0, "model": "../mine.yaml"}, "Choose a vehicle"),
            ({"scenario": 0, "seconds": -1}, "mission time"),
            ({"scenario": 0, "join": "127.0.0.1:0"}, "The server to join needs HOST"),
        ]:
            page.order("start", **choice)
            assert cause in page.wait("screen", lambda message: message.get("error"))["error"]


def test_the_socket_refuses_other_origins_large_messages_and_a_ninth_page(pool):
    address = f"{pool.url.replace('http', 'ws')}socket"
    with pytest.raises(InvalidStatus, match="403"), connect(address, origin="http://example.org", proxy=None):
        pass
    pages = [ConsoleClient(pool.url) for _ in range(8)]
    with pytest.raises(ConnectionClosed, match="8 pages are open"), ConsoleClient(pool.url) as ninth:
        ninth.wait("screen")
    pages[0].socket.send("x" * 5000)
    with pytest.raises(ConnectionClosed, match="1009"):
        pages[0].wait("nothing")
    for each in pages:
        each.socket.close()


def test_another_vehicle_and_time_are_flown_to_a_result(tmp_path):
    with station(tmp_path, "pool", "--out", "dive", "--json") as process, ConsoleClient(process.url) as page:
        page.start(model="bluerov2", seconds=1)
        assert len(page.readouts()["commands"]) == 6
        assert page.screen("result")["folder"] == "dive"
        page.order("restart")
        page.screen("mission")
        page.order("ready")
        assert page.screen("result")["folder"] == "dive-2"
    summary = json.loads(process.said)
    assert (process.returncode, summary["sim_time"], summary["stopped_by"]) == (0, 1, "duration")
    assert summary == json.loads((tmp_path / "dive-2/summary.json").read_text())


def test_a_users_pilot_flies_until_the_operator_takes_over_and_is_read_again_at_each_start(tmp_path):
    code = "import halocline\nclass Own(halocline.Pilot):\n    def control(self, vehicle, time):\n"
    (tmp_path / "own.py").write_text(f"{code}        vehicle.command([0.25] * 8)\n")
    with station(tmp_path, "pool", "--pilot", "rov=own.py:Own") as process, ConsoleClient(process.url) as page:
        assert page.start()["vehicles"][0]["pilots"] == ["teleop", "Own"]
        assert page.readouts(lambda now: now["time"] > 0)["commands"] == [0.25] * 8
        page.order("pilot", pilot="teleop")
        assert page.readouts(lambda now: now["pilot"] == "teleop")["commands"] == [0] * 8
        page.order("pilot", pilot="Own")
        page.readouts(lambda now: now["commands"] == [0.25] * 8)
        (tmp_path / "own.py").write_text(f"{code}        vehicle.command([-0.5] * 8)\n")
        page.order("back")
        page.screen("start")
        page.start()
        page.readouts(lambda now: now["commands"] == [-0.5] * 8)


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("run", "pool", "--console", "--console-port", taken.getsockname()[1])
    assert done.returncode == 2
    assert "Try another --console-port" in done.stderr
