"""Each standalone script, in a process of its own, under both profiles."""

import json
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.zed import VGA, MockLibrary, free_ports

HERE = Path(__file__).resolve().parent
SCRIPTS = HERE.parents[1] / "scripts/standalone"
DROP = """
version: 1
world: open-water
vehicles:
  - {name: rov, model: bluerov2-heavy, position: [0, 0, -3], sensors: [{name: imu, type: imu}]}
props:
  - {name: home, model: buoy, position: [1.5, 0, -3]}
rules: {time_limit: 1}
tasks:
  - {type: reach, prop: home, radius: %g, points: 100}
"""


@pytest.fixture(params=[pytest.param("5.1", marks=pytest.mark.slow), "6.0"])
def profile(request):
    return request.param


@pytest.mark.parametrize("profile", ["5.1", "6.0"])
def test_the_smoke_script_passes_all_but_ros_which_is_not_here(run):
    out, _ = run(1, "smoke.py")
    rows = [line for line in out.splitlines() if line.startswith(("pass", "FAIL"))]
    assert [row[:4] for row in rows] == ["pass"] * 7 + ["FAIL"], out
    assert "no rclpy:" in rows[-1]


def test_a_mission_writes_what_the_command_line_does(run, tmp_path):
    (tmp_path / "drop.yaml").write_text(DROP % 3)
    out, _ = run(0, "mission.py", "drop.yaml", "--out", "run")
    summary = json.loads(out.splitlines()[-1])
    assert summary["success"] and summary == json.loads((tmp_path / "run/summary.json").read_text())
    assert {"bag", "report.html", "trajectory.csv"} <= {path.name for path in (tmp_path / "run").iterdir()}


def test_a_failed_mission_has_status_1(run, tmp_path):
    (tmp_path / "drop.yaml").write_text(DROP % 0.1)
    summary = json.loads(run(1, "mission.py", "drop.yaml")[0].splitlines()[-1])
    assert not summary["success"] and summary["sim_time"] == pytest.approx(1, abs=0.1)


PILOTS = """
import halocline

class Ahead(halocline.Pilot):
    def control(self, vehicle, time):
        print("chatter")
        vehicle.command_velocity([0.5, 0, 0, 0, 0, 0])

class Faulty(Ahead):
    def control(self, vehicle, time):
        assert time < 0.2, "out of luck"

class Unready(Ahead):
    def start(self, briefing):
        raise ValueError("out of luck")
"""


def test_a_user_s_pilot_flies_the_mission_and_prints_to_standard_error(run, tmp_path):
    (tmp_path / "drop.yaml").write_text(DROP % 1.35)
    (tmp_path / "pilots.py").write_text(PILOTS)
    out, err = run(0, "mission.py", "drop.yaml", "--pilot", "rov=pilots.py:Ahead")
    assert json.loads(out.splitlines()[-1])["success"] and "chatter" in err and "chatter" not in out


@pytest.mark.parametrize("pilot", ["Faulty", "Unready"])
def test_a_pilot_s_exception_gives_the_summary_the_outputs_and_status_1(run, tmp_path, pilot):
    (tmp_path / "drop.yaml").write_text(DROP % 0.1)
    (tmp_path / "pilots.py").write_text(PILOTS)
    out, err = run(1, "mission.py", "drop.yaml", "--pilot", f"rov=pilots.py:{pilot}", "--out", "run")
    summary = json.loads(out.splitlines()[-1])
    assert summary["stopped_by"] == "pilot error" and "out of luck" in err
    assert summary == json.loads((tmp_path / "run/summary.json").read_text())


@pytest.mark.slow
def test_the_lake_mission_succeeds(run):
    assert json.loads(run(0, "mission.py", "--seed", 1)[0].splitlines()[-1])["gates_passed"] == 4


def test_a_capture_is_a_picture_through_water(run, tmp_path):
    small = [f"--set=vehicles.rov.sensors.front.{size}" for size in ("width=160", "height=90")]
    run(0, "capture.py", "--out", "front.png", "--duration", 0.2, *small)
    picture = np.asarray(Image.open(tmp_path / "front.png"), float)
    assert picture.shape == (90, 160, 3) and picture[..., 1].std() > 5
    # The frames are grey, and red is what water takes first.
    assert picture[..., 0].mean() < 0.7 * picture[..., 2].mean()


def test_the_zed_streams_and_ros_says_what_it_lacks(run, tmp_path, monkeypatch):
    library = MockLibrary(tmp_path / "zed", monkeypatch)
    _, err = run(1, "ros2_zed.py", "--set", VGA, "--zed-port", library.port, "--duration", 0.4)
    assert "needs rclpy" in err and library.calls("frame")
    left, right = library.last_frame()
    assert left.shape == (376, 672, 4) and (left != right).any()
    assert library.story()[-1].startswith(("close", "destroy"))


def test_an_autopilot_flies_in_lockstep_until_ctrl_c(start):
    port, states = free_ports(1)[0], []
    options = ["--ardupilot-port", port, "--set", "vehicles.rov.model.autopilot.warm_up=0"]
    with start("ardupilot.py", *options) as process, socket.socket(type=socket.SOCK_DGRAM) as sitl:
        sitl.settimeout(0.5)
        deadline, dive = time.monotonic() + 600, [1500] * 4 + [1700] * 4 + [1500] * 8
        while len(states) < 400:
            assert process.poll() is None and time.monotonic() < deadline, process.kill() or process.communicate()
            sitl.sendto(struct.pack("<HHI16H", 18458, 400, len(states), *dive), ("127.0.0.1", port))
            with suppress(TimeoutError):
                state = json.loads(sitl.recv(4096))
                states += [state] * (not states or state["timestamp"] > states[-1]["timestamp"])
        process.send_signal(signal.SIGINT)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 0 and "ardupilot: rov" in err, err
    assert np.diff([state["timestamp"] for state in states[-300:]]) == pytest.approx(0.0025, abs=1e-6)
    assert states[-1]["velocity"][2] > 0.1


@pytest.mark.parametrize(
    ("profile", "arguments", "message"),
    [
        ("5.1", ["mission.py", "lake-pipelin"], 'Did you mean "lake-pipeline"?'),
        ("6.0", ["mission.py", "open-water"], "Give --duration"),
        ("6.0", ["mission.py", "open-water", "--pilot", "rvo=mission"], 'Did you mean "rov"?'),
        ("6.0", ["mission.py", "--pilot", "gate.py"], "must be VEHICLE=FILE.py:CLASS"),
        ("6.0", ["capture.py", "--out", "a.png", "--sensor", "rear"], "It has: rov/front"),
        ("5.1", ["capture.py", "--out", "a.jpg"], "give a .png file"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, arguments, message):
    assert message in run(2, *arguments)[1].splitlines()[-1]


def test_another_python_is_told_which_to_use():
    result = subprocess.run([sys.executable, SCRIPTS / "smoke.py"], capture_output=True, text=True)
    assert (
        result.returncode == 2 and result.stderr == "This needs Isaac Sim's Python. Run it through scripts/isaac.py.\n"
    )


BARE = """
import sys
sys.modules.update(dict.fromkeys(["rosbags", "octomap", "PIL", "matplotlib", "typer", "rich", "rclpy", "pymavlink"]))
from isaacsim import SimulationApp
app = SimulationApp({"headless": False, "extra_args": ["--ext-folder", %r, "--enable", "halocline.isaac"]})
import omni.timeline, halocline_isaac
bench = halocline_isaac.workbench()
bench.load("open-water")
bench.switch_bridge("ros2", True)
omni.timeline.get_timeline_interface().play()
for _ in range(30):
    app.update()
    bench.snapshot(images=False)
assert bench.simulation.time > 0.4 and bench.simulation.vehicles["rov"].position[0, 2] > -5.05
assert bench.bridge("ros2").failed
print(bench.bridge("ros2").text, flush=True)
app.close()
"""


def test_the_extension_loads_and_floats_things_with_no_optional_package(run, tmp_path):
    (tmp_path / "bare.py").write_text(BARE % str(HERE.parents[1] / "exts"))
    assert "needs rosbags" in run(0, tmp_path / "bare.py")[0]
