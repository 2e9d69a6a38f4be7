"""Sensors that are fixed to a prop."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from pxr import Gf, Usd
from scipy.spatial.transform import Rotation

import halocline
from halocline._recording.recorder import Recorder
from halocline._runner.run import Run
from halocline._sensors.base import sampler_of
from halocline._sensors.registry import type_names
from support.common import block, cli, slab, world

SOUNDER = {"name": "down", "type": "altimeter", "position": [0, 0, -0.6], "rpy_deg": [0, 90, 0], "noise": 0}
EYE = {"name": "eye", "type": "camera", "position": [0, 0, -0.6], "rpy_deg": [0, 90, 0], "width": 48, "height": 48}


def post(*sensors, **keys):
    return {"name": "post", "model": "box", "sensors": list(sensors), **keys}


@given(rpy=st.tuples(*[st.integers(-180, 180)] * 3), east=st.sampled_from([0, 5e5]))
def test_a_gauge_feels_the_depth_of_its_mount_and_an_imu_only_gravity(rpy, east):
    gauge = {"name": "gauge", "type": "pressure", "position": [1, 2, 0.5], "noise": 0}
    imu = {"name": "imu", "type": "imu", "noise": 0}
    sensors = world([], props=[post(gauge, imu, position=[east, 0, -9], rpy_deg=rpy)]).props["post"].sensors
    turn = Rotation.from_euler("xyz", rpy, degrees=True)
    depth = 9 - turn.apply([1, 2, 0.5])[2]
    assert sensors["gauge"].read().pressure[0] == pytest.approx(101325 + 9806.65 * depth, abs=5)
    assert sensors["imu"].read().linear_acceleration[0] == pytest.approx(turn.inv().apply([0, 0, 9.80665]), abs=1e-3)


def test_a_sounder_sees_each_environments_own_vehicle_pass_beneath_it():
    diver = {"name": "diver", "model": block(), "position": [0, 0, -6]}
    sim = world([diver], props=[slab(position=(0, 0, -10.5)), post(SOUNDER, position=[0, 0, -2])], num_envs=2)
    sounder = sim.props["post"].sensors["down"]
    first = sounder.read().range
    assert first[0] == first[1] < 3.4
    sim.vehicles["diver"].apply_wrench([[0] * 6, [1e4, 0, 0, 0, 0, 0]])
    sim.step(800)
    assert sounder.read().time == pytest.approx(2) and sounder.read().range[1] == pytest.approx(7.4, abs=1e-3)
    assert sounder.read().range[0] < 7


@pytest.mark.parametrize("kind", sorted(set(type_names()) - {"zed2i"}))
def test_every_type_reads_in_a_world_with_no_vehicle(kind):
    sensor = {"name": "it", "type": kind, "position": [0, 0, -0.6], "rpy_deg": [0, 90, 0]}
    sim = world([], props=[slab(position=(0, 0, -10.5)), post(sensor, position=[0, 0, -6])])
    sim.step(400)
    assert sim.props["post"].sensors["it"].read().valid[0] == (kind not in ("gps", "hydrophone", "lidar", "usbl"))


def test_a_camera_in_air_sees_the_part_of_a_hull_that_is_under_water():
    def brightness(vehicles):
        sim = world(vehicles, props=[post(EYE, position=[0, 0, 2.6])], water={"type": "I"})
        return sim.props["post"].sensors["eye"].read().rgb[0, 20:28, 20:28].astype(float).mean()

    # Awash, so that the rays cross the surface within its bounds.
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -0.13], "docked": True, "sensors": []}
    assert brightness([rov]) > brightness([]) + 10


def test_prop_sensors_survive_a_stage_and_follow_an_edit_to_it(tmp_path):
    path = tmp_path / "lake.usdc"
    assert cli("stage", "lake", "--out", path).returncode == 0
    stage = Usd.Stage.Open(str(path))
    assert stage.GetPrimAtPath("/World/Station/Deck/Lens").GetTypeName() == "Camera"
    stage.GetAttributeAtPath("/World/Station/Berth.xformOp:translate").Set(Gf.Vec3d(9, 0, -3))
    stage.GetAttributeAtPath("/World/Station/Berth.halocline:width").Set(64)
    stage.Save()
    sensors = halocline.load(path).props["station"].sensors
    assert list(sensors) == ["deck", "berth"] and sensors["berth"].read().rgb.shape[2] == 64
    assert sampler_of(sensors["berth"]).latest()[0].position[0] == pytest.approx([-31, -14, -3])


@pytest.mark.parametrize("cameras", [False, True])
def test_the_bag_has_their_readings_and_their_cameras_only_if_asked(tmp_path, cameras):
    scenario = {"version": 1, "world": "pool", "props": [post(SOUNDER, EYE, position=[0, 0, -2])]}
    (tmp_path / "s.yaml").write_text(str(scenario))
    options = ["--duration", 0.2, "--out", tmp_path / "run", "--set", f"recording.prop_cameras={cameras}"]
    assert (done := cli("run", tmp_path / "s.yaml", *options)).returncode == 0, done.stderr
    with (tmp_path / "run/bag/bag.mcap").open("rb") as file:
        topics = {channel.topic for _, channel, _ in make_reader(file).iter_messages()}
    assert "/post/down" in topics and ("/post/eye/image/compressed" in topics) == cameras


def test_with_readings_off_the_bag_keeps_only_the_true_state(tmp_path):
    def topics(readings):
        vehicle = {"name": "v", "model": block(), "sensors": [SOUNDER]}
        run = Run(world([vehicle], recording={"readings": readings}), 0.2)
        run.play(recorder := Recorder(tmp_path / str(readings), run.sim))
        recorder.close_streams()
        with (tmp_path / str(readings) / "bag/bag.mcap").open("rb") as file:
            return {channel.topic for _, channel, _ in make_reader(file).iter_messages()}

    assert topics(True) - (without := topics(False)) == {"/v/down"} and "/v/ground_truth" in without


@pytest.mark.parametrize(
    ("sensors", "vehicles", "words"),
    [
        ([{"name": "z", "type": "zed2i"}], [], r"props\[0\].sensors\[0\].type cannot be on a prop"),
        ([SOUNDER | {"max_rnage": 3}], [], 'Did you mean "max_range"'),
        ([SOUNDER, SOUNDER], [], "down"),
        ([SOUNDER], [{"name": "Post", "model": block()}], "also the name of a vehicle"),
    ],
)
def test_a_bad_prop_sensor_is_refused_with_its_place(sensors, vehicles, words):
    with pytest.raises(halocline.InputError, match=words):
        world(vehicles, props=[post(*sensors)])
