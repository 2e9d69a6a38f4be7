"""Against the real ArduSub, with its real EKF. ARDUPILOT_SITL names the folder that holds `ardusub`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ISOLATED = ["unshare", "--map-root-user", "--net"]
EKF3 = 3
FAR_OUT = [
    "water.current=[0.24, -0.18, 0]",
    "origin={latitude_deg: -41.3, longitude_deg: 174.8}",
    "vehicles.rov.position=[120, 150, -0.1]",
    # On a mast that stays in air, straight over the centre of mass of a level vehicle.
    "vehicles.rov.sensors.gps={type: gps, noise: 0, position: [0, 0, 4]}",
]


@pytest.fixture
def fly(tmp_path):
    if not (folder := os.environ.get("ARDUPILOT_SITL")):
        pytest.skip("ARDUPILOT_SITL does not name a folder of SITL binaries")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("SITL listens on every interface, and no network namespace can be made for it")
    binary = Path(folder, "ardusub").resolve(strict=True)

    def flown(name, *settings):
        command = [*ISOLATED, sys.executable, Path(__file__).with_name("ardusub_flights.py"), binary, name, *settings]
        figures = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
        print(name, *settings, figures)
        return figures

    return flown


@pytest.mark.parametrize("model", ["bluerov2-heavy", "bluerov2"])
def test_ardusub_arms_and_moves_the_right_way_on_every_axis(fly, model):
    responses = fly("axes", f"vehicles.rov.model={model}")["responses"]
    assert len(responses) == 12
    for name, (along, across) in responses.items():
        if not (model == "bluerov2" and name.startswith("pitch")):
            assert along > max(0.05, 2 * across), name


@pytest.mark.parametrize("model", ["bluerov2-heavy", "bluerov2-heavy-wu", "bluerov2"])
def test_ardusub_holds_depth_and_position_in_a_current_and_its_sensors_agree_with_ours(fly, model):
    figures = fly("holding", f"vehicles.rov.model={model}", *FAR_OUT)
    assert figures["ekf_type"] == EKF3 and figures["still_armed"]
    assert figures["depth_error"] < 0.1
    assert figures["position_error"] < 0.5  # Adrift it would go 18 m.
    assert figures["gps_apart"] < 0.3  # True metres on ArduPilot's sphere would be 0.4 m out here.
    assert figures["depth"][0] == pytest.approx(figures["depth"][1], abs=0.2)
    assert figures["range"][0] == pytest.approx(figures["range"][1], abs=0.1)
    if figures["version"] >= "4.7":
        assert figures["voltage"][0] == pytest.approx(figures["voltage"][1], abs=0.1)


def test_a_run_survives_a_restart_of_sitl(fly):
    figures = fly("restart")
    assert figures["thrust_before"] > 0.1 and figures["thrust_after"] == 0 and not figures["armed_after"]
    assert figures["restarts"] == 1 and figures["depth_error"] < 0.1


def test_the_documented_commands_fly_the_example_and_the_monitor_knows_a_wrong_frame(fly):
    figures = fly("as_documented")
    east, north, down = figures["extent"]
    assert figures["example_status"] == 0 and east > 1.5 and north > 1.5 and down == pytest.approx(2, abs=0.4)
    assert abs(complex(*figures["end"][:2])) < 0.3 * east
    right, wrong = figures["monitor"]
    assert right["ok"] and right["servos"][:8] == [1500] * 8 and (right["mode"], right["armed"]) == ("MANUAL", False)
    assert wrong["warnings"][0].startswith("FRAME_CONFIG is 2 (vectored-6dof), but bluerov2 needs 1")
