"""halocline render, and the perception sensors' messages in the bag."""

import json

import av
import numpy as np
import PIL.Image
import pytest
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory

import halocline
from support.common import advance, block, cli, slab, write_scenario

SENSORS = [
    {"name": "fls", "type": "imaging-sonar", "beams": 64, "bins": 100, "max_range": 10},
    {"name": "eye", "type": "camera", "width": 65, "height": 49, "rate_hz": 60},
    {"name": "scan", "type": "scanning-sonar", "bins": 50, "max_range": 6},
    {"name": "imu", "type": "imu"},
]


@pytest.fixture
def drifting(tmp_path):
    vehicle = {"name": "v", "model": block(), "position": [0, 0, -3], "sensors": SENSORS}
    props = [slab("wall", (3.5, 0, -3), (1, 2, 2), color=(0.8, 0.6, 0.2))]
    return write_scenario(tmp_path / "s.yaml", vehicles=[vehicle], props=props, water={"current": [0, 0.5, 0]})


def test_a_still_is_the_sensors_own_picture_at_that_time(drifting, tmp_path):
    sim = halocline.load(drifting)
    advance(sim, 1.5)
    sensors = sim.vehicles["v"].sensors
    for options, expected in (
        ([], sensors["eye"].read().rgb[0]),
        (["--sensor", "V/fls"], sensors["fls"].read().draw()),
    ):
        done = cli("render", drifting, "--out", tmp_path / "new/a.png", "--at", 1.5, "--force", "--json", *options)
        assert json.loads(done.stdout)["time"] == 1.5
        assert np.array_equal(PIL.Image.open(tmp_path / "new/a.png"), expected)


def test_a_video_plays_in_simulated_time_and_in_the_cameras_colours(drifting, tmp_path):
    assert cli("render", drifting, "--out", tmp_path / "a.mp4", "--at", 1, "--duration", 2).returncode == 0
    with av.open(str(tmp_path / "a.mp4")) as file:
        frames = list(file.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(60) / 30)
    sim = halocline.load(drifting)
    for frame in frames[::30]:
        advance(sim, 1)
        expected = sim.vehicles["v"].sensors["eye"].read().rgb[0].astype(int)
        assert np.abs(frame.to_ndarray(format="rgb24")[:49, :65] - expected).mean() < 3


def test_a_scanning_sonars_still_waits_for_a_whole_turn(drifting, tmp_path):
    done = cli("render", drifting, "--out", tmp_path / "a.jpg", "--sensor", "scan", "--json")
    assert 10 < json.loads(done.stdout)["time"] < 16 and PIL.Image.open(tmp_path / "a.jpg").format == "JPEG"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "a.gif"], "must end in .png, .jpg, .jpeg or .mp4"),
        (["--out", "kept.png"], "exists already"),
        (["--out", "a.png", "--duration", 3], "--duration is for a video"),
        (["--out", "a.png", "--at", "nan"], "--at must be between"),
        (["--out", "a.png", "--sensor", "eyes"], 'Did you mean "eye"'),
        (["--out", "a.png", "--sensor", "fls", "--view", "depth"], "is for cameras"),
    ],
)
def test_a_bad_request_gets_one_line_and_writes_nothing(drifting, tmp_path, options, message):
    (tmp_path / "kept.png").write_text("mine")
    done = cli("render", drifting, *options, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr and len(done.stderr.splitlines()) == 1
    assert {each.name for each in tmp_path.iterdir()} == {"s.yaml", "kept.png"}
    assert (tmp_path / "kept.png").read_text() == "mine"


def test_an_independent_reader_finds_the_wall_in_each_perception_topic(tmp_path):
    mast = {"position": [0, 0, 4], "noise": 0}
    sensors = [
        SENSORS[0] | {"noise": 0, "fov_deg": 40},
        {"name": "zed", "type": "zed2i", "resolution": "VGA"},
        {"name": "flat", "type": "lidar"} | mast,
        {"name": "cloud", "type": "lidar", "channels": 4, "vertical_fov_deg": 10} | mast,
        {"name": "gps", "type": "gps"} | mast,
        {"name": "sunk", "type": "gps"},
    ]
    vehicle = {"name": "v", "model": block(), "position": [0, 0, -3], "sensors": sensors, "docked": True}
    keys = {"props": [slab("wall", (3.5, 0, -3), (1, 8, 10))], "origin": {"latitude_deg": 43, "longitude_deg": 5}}
    scenario = write_scenario(tmp_path / "s.yaml", vehicles=[vehicle], **keys)
    assert cli("run", scenario, "--duration", 0.1, "--out", tmp_path / "run").returncode == 0
    with (tmp_path / "run/bag/bag.mcap").open("rb") as file:
        messages = make_reader(file, decoder_factories=[DecoderFactory()]).iter_decoded_messages()
        last = {channel.topic: message for _, channel, _, message in messages}

    def points(topic):
        return np.frombuffer(last[topic].data, "<f4").reshape(last[topic].width, -1)

    assert points("/v/cloud/points")[:, 0] == pytest.approx(3, abs=1e-3) and min(
        last["/v/flat/scan"].ranges
    ) == pytest.approx(3)
    polar = np.frombuffer(last["/v/fls/polar"].data, np.uint8).reshape(64, 100)
    assert abs(polar[32].argmax() - 29.5) <= 1 and points("/v/fls/peaks")[:, 0] == pytest.approx(3, abs=0.15)
    fix = last["/v/gps"]
    assert (fix.status.status, fix.latitude, fix.longitude, fix.altitude) == pytest.approx((0, 43, 5, 1))
    assert last["/v/sunk"].status.status == -1
    assert [last[f"/v/zed/{side}/camera_info"].p[3] for side in ("left", "right")] == pytest.approx([0, -264.9 * 0.12])
    mounts = {each.child_frame_id: each.transform.translation for each in last["/tf_static"].transforms}
    eye = mounts[last["/v/zed/right/image/compressed"].header.frame_id]
    assert (eye.x, eye.y, eye.z) == pytest.approx((-0.01, -0.06, 0))
    assert last["/v/zed/imu"].linear_acceleration.z == pytest.approx(9.8, abs=0.2)
