"""Boats, ground vehicles and copters on Rover's and Copter's mixers.

The pulses are those that the real firmwares give for a stick, so each test holds a table against the physics.
"""

import json

import numpy as np
import pytest

from halocline._bridges.ardupilot.vehicle_lookup import find_setup
from support.ardupilot import bench, body_velocity, command, mock_against, quadcopter, rov, scene
from support.common import G, block, slab, write_scenario

AHEAD, DOWN, ROLL, PITCH, YAW = 0, 2, 3, 4, 5
PLACES = {"blueboat": [0, 0, 0], "rover": [0, 0, 1.064], "quadcopter": [0, 0, 1.227], "remus100": [0, 0, -5]}


def fleet_scene(model, dt=0.01, **keys):
    ground = [slab(position=(0, 0, 0.5))] if model in ("rover", "quadcopter") else []
    return scene(rov(model={"extends": model, **keys}, position=PLACES[model]), props=ground, dt=dt)


def vehicle_file(tmp_path, model):
    (path := tmp_path / "own.yaml").write_text(json.dumps({"version": 1, **model}))
    return str(path)


def params(tmp_path, *arguments):
    result = command("params", *arguments, "--out", tmp_path / "p.parm", "--force", "--json")
    return json.loads(result.stdout) | {"told": result.stderr}


@pytest.mark.parametrize("model", ["blueboat", "rover"])
def test_rovers_throttle_drives_ahead_and_its_right_stick_turns_to_starboard(model):
    sim = fleet_scene(model)
    for pwm, axis in [([1680, 0, 1680], AHEAD), ([1680, 0, 1320], YAW)]:
        with bench(sim) as b:
            b.fly(pwm, 80)
            assert body_velocity(b.vehicle)[axis] > 0.1 and not b.said("Hz") and not b.said("frame")


def test_the_remus_has_its_rudder_planes_and_propeller_on_the_first_three_outputs_and_is_said_to_hold_no_depth():
    with bench(fleet_scene("remus100", dt=0.02)) as b:
        b.fly([1500, 1500, 1900], 150)
        b.fly([1700, 1700, 1900], 30, 30_000)
        assert (body_velocity(b.vehicle)[[AHEAD, PITCH, YAW]] > [1, 0.05, 0.05]).all()
        assert b.said("holds no depth") == b.said("Rover needs 100 Hz") == 1


@pytest.mark.parametrize(
    ("frame", "raised"),
    [
        ("quad-x", {ROLL: (2, 3), PITCH: (1, 3), YAW: (1, 2)}),
        ("quad-h", {ROLL: (2, 3), PITCH: (1, 3), YAW: (3, 4)}),
        ("quad-plus", {ROLL: (2,), PITCH: (3,), YAW: (1, 2)}),
    ],
)
def test_copters_outputs_turn_a_quad_as_its_mixer_means(frame, raised):
    sim = scene(rov(model=quadcopter(frame), position=[0, 0, 50]))
    for axis, servos in raised.items():
        with bench(sim) as b:
            b.fly([1700 + 50 * (servo in servos) for servo in (1, 2, 3, 4)], 30)
            spin = body_velocity(b.vehicle)[3:]
            assert spin[axis - 3] > max(0.01, 3 * np.abs(np.delete(spin, axis - 3)).max())
            assert b.bridge._sitls[0].mixer.frame.name == frame and b.said("Copter needs 800 Hz") == 1


def test_a_rotor_is_unipolar_unless_the_profile_says_otherwise(tmp_path):
    outputs = {f"servo{servo}": {"actuator": servo} for servo in (1, 2, 3, 4)}
    wiring = find_setup(
        vehicle_file(tmp_path, {"extends": "quadcopter", "autopilot": {"outputs": outputs}}), None
    ).mixer
    assert wiring.commands([1000, 1250, 2000, 0]) == [0, 0.25, 1, 0] and not wiring.warnings
    outputs["servo1"]["range"], outputs["servo2"]["reversed"] = "bipolar", True
    profile = {"frame": "quad-x", "outputs": outputs}
    assert find_setup(vehicle_file(tmp_path, {"extends": "quadcopter", "autopilot": profile}), None).mixer.warnings == (
        'On servo1 of the frame "quad-x", the output is bipolar, but the mixer\'s is unipolar.',
        'On servo2 of the frame "quad-x", the actuator pushes the wrong way.',
    )


def test_a_copter_that_cannot_fly_is_named(tmp_path):
    def doubts(model):
        return " ".join(find_setup(vehicle_file(tmp_path, model), None).mixer.warnings)

    assert doubts({"extends": "quadcopter", "mass": 4 * 8.549 / G + 0.01}) == "Its rotors cannot lift it."
    (model := quadcopter("quad-x"))["rotors"][0]["spin"] = "cw"
    assert "fit none" in doubts(model)


def test_a_propeller_and_a_rudder_are_a_boat_and_rover_may_do_the_reversing(tmp_path):
    propeller = {"position": [-0.5, 0, 0], "diameter": 0.1, "max_rpm": 2000, "kt": [0.3, -0.3], "kq": [0.04, -0.03]}
    # Astern of the centre, a push to port turns the bow to starboard.
    model = block(propellers=[propeller], fins=[{"position": [-0.6, 0, 0], "direction": [0, 1, 0], "area": 0.01}])
    for parameters, mirrored in [({}, False), ({"SERVO1_REVERSED": 1}, True)]:
        found = params(tmp_path, vehicle_file(tmp_path, model | {"autopilot": {"parameters": parameters}}))
        assert (found["frame"], found["parameters"]["SERVO1_FUNCTION"]) == ("rudder-boat", 26)
        assert found["outputs"] == {
            "servo1": {"actuator": 2, "range": "bipolar", "reversed": mirrored, "sets": "fin angle"},
            "servo3": {"actuator": 1, "range": "bipolar", "reversed": False, "sets": "rpm"},
        }


@pytest.mark.parametrize(
    ("model", "binary", "altitude", "expected"),
    [
        ("bluerov2", "ardusub", 0, {"FRAME_CONFIG": 1}),
        ("blueboat", "ardurover", 432, {"FRAME_CLASS": 2, "SERVO1_FUNCTION": 73, "SERVO3_FUNCTION": 74}),
        ("rover", "ardurover", 432, {"FRAME_CLASS": 1, "SERVO1_MIN": 1100, "SERVO3_MAX": 1900}),
        ("quadcopter", "arducopter", 432, {"FRAME_CLASS": 1, "FRAME_TYPE": 1}),
    ],
)
def test_params_give_each_firmware_its_frame_and_its_home(tmp_path, model, binary, altitude, expected):
    start = [0, 0, 3 if model in ("rover", "quadcopter") else 2]
    keys = {"vehicles": [rov(model=model, position=start)], "origin": {"altitude": 430}, "water": {"level": 2}}
    found = params(tmp_path, "rov", "--scenario", write_scenario(tmp_path / "s.yaml", **keys))
    home = next(word for word in found["command"] if word.startswith("--home="))
    assert (found["command"][0], float(home.split(",")[2])) == (binary, altitude)
    assert found["parameters"].items() >= expected.items()
    assert ("Give the scenario dt: 0.00125" in found["told"]) == (model == "quadcopter")


def test_copters_thrust_curve_and_hover_throttle_carry_the_weight(tmp_path):
    found = params(tmp_path, "quadcopter")
    low, high, expo, hover = (
        found["parameters"][f"MOT_{key}"] for key in ("SPIN_MIN", "SPIN_MAX", "THST_EXPO", "THST_HOVER")
    )
    # Copter sends the output at which its curve gives the thrust that it wants.
    output = low + (high - low) * np.roots([expo, 1 - expo, -hover]).max()
    assert 4 * 8.549 * output**2 == pytest.approx(2.064 * G, rel=0.002)
    assert "dt: 0.00125" in found["told"]


@pytest.mark.parametrize(("model", "axes"), [("blueboat", 2), ("rover", 2), ("remus100", 3), ("quadcopter", 4)])
def test_the_mock_emulates_each_firmware(model, axes):
    sim = fleet_scene(model, dt=0.01 if model == "quadcopter" else 0.02)
    result = mock_against(sim, model)
    assert [each["ok"] for each in json.loads(result.stdout)["axes"]] == [True] * axes
    if model == "quadcopter":
        assert sim.vehicles["rov"].position[0] == pytest.approx(PLACES[model], abs=2.0)
        assert sim.vehicles["rov"].position[0, 2] == pytest.approx(PLACES[model][2], abs=0.01)


def test_the_mock_names_crossed_propellers():
    crossed = {"outputs": {"servo1": {"actuator": 2}, "servo3": {"actuator": 1}}}
    result = mock_against(fleet_scene("blueboat", 0.02, autopilot=crossed), "blueboat")
    assert "pushes: turn to starboard." in str(result.exception)
