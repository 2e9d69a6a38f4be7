"""The pilot over a bag, with no simulator. tests/ros2 has it as a node."""

import csv
import json
import math
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import Reader, Writer

import halocline
from halocline._cli.navigate import navigate
from halocline._messages.decode import DecodeError
from halocline._messages.ros import typestore
from halocline._onboard.driver import ReorderBuffer
from halocline._recording.recorder import Recorder
from halocline._runner.run import Run, SensorCallback
from halocline._runner.summary import summarise
from halocline._sim.engine import Engine
from halocline._sim.vehicle import handle_of
from support.common import cli, slab, write_scenario
from support.ros_bridge import rov

SECOND, EPOCH = 10**9, 1_790_000_000 * 10**9
STORE = typestore("jazzy")
SENSORS = [
    {"name": "compass", "type": "compass", "rpy_deg": [10, -20, 30], "rate_hz": 10},
    {"name": "imu", "type": "imu", "rate_hz": 50},
    {"name": "pressure", "type": "pressure", "rate_hz": 7},
    {"name": "dvl", "type": "dvl", "position": [-0.15, 0, -0.17], "rpy_deg": [0, 90, 0], "rate_hz": 5},
    {"name": "usbl", "type": "usbl"},
]


def columns(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {key: np.array([float(row[key]) for row in rows]) for key in rows[0] if key not in ("vehicle", "phase")}


def points(log, prefix=""):
    return np.column_stack([log[f"{prefix}{axis}"] for axis in "xyz"])


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    """Four seconds of a flight, in which the DVL is lost for a while."""
    folder = tmp_path_factory.mktemp("flown")
    scenario = write_scenario(
        folder / "s.yaml",
        vehicles=[rov(SENSORS, position=[3, 0, -5], rpy_deg=[0, 0, 40], pilot="mission")],
        props=[slab()],
        tasks=[{"type": "reach", "position": [6, 4, -6]}],
        faults=[{"type": "lost", "sensor": "dvl", "start": 1, "end": 2.5}],
    )
    run, commands = Run(sim := halocline.load(scenario), 4.0), []
    vehicle, recorder = sim.vehicles["rov"], Recorder(folder, sim)
    # A sample comes just before each control step, and so finds the command of the one before.
    run.callbacks.append(
        SensorCallback(vehicle.sensors["imu"], lambda _: commands.append(handle_of(vehicle).commands[0].copy()))
    )
    run.play(recorder)
    recorder.close_streams()
    summary, log = summarise(run, "s", np.zeros(3), []), columns(folder / "trajectory.csv")
    return SimpleNamespace(folder=folder, scenario=str(scenario), summary=summary, log=log, commands=commands[1:])


def replayed(flown, bag, out, *settings, **options):
    try:
        navigate(flown.scenario, bag=bag, out=out, settings=list(settings), **options)
        failed = False
    except typer.Exit as status:
        failed = status.exit_code == 1
    summary = json.loads((out / "navigation.json").read_text())
    assert summary["version"] == 1 and summary["success"] != failed
    return summary


def rewritten(flown, path, change):
    """The bag again, in sqlite3. `change` takes a topic, a time and a message, and gives those to write, or None."""
    with Reader(flown.folder / "bag") as bag, Writer(path, version=9) as writer:
        connections = {}
        for connection, filed, data in bag.messages():
            kind = connection.msgtype
            if connection.topic != "/tf_static" and (
                new := change(connection.topic, filed, STORE.deserialize_cdr(data, kind))
            ):
                topic, filed, content = new
                if topic not in connections:
                    connections[topic] = writer.add_connection(topic, kind, typestore=STORE)
                data = content if isinstance(content, bytes) else STORE.serialize_cdr(content, kind)
                writer.write(connections[topic], filed, data)
    return path


def stamped(content, stamp):
    content.header.stamp.sec, content.header.stamp.nanosec = divmod(stamp, SECOND)
    return content


def test_bag_replay_reproduces_the_kalman_estimates_and_commands_with_no_simulation(flown, tmp_path, monkeypatch):
    monkeypatch.setattr(Engine, "__init__", lambda *_: pytest.fail("a physics engine was made"))
    monkeypatch.setattr(halocline.Simulation, "__init__", lambda *_: pytest.fail("a simulation was made"))
    summary = replayed(flown, flown.folder, tmp_path)
    estimate, commands = columns(tmp_path / "estimate.csv"), columns(tmp_path / "commands.csv")
    assert np.ptp(flown.log["x"]) > 0.5 and (summary["time"], summary["notes"]) == (4, [])
    assert points(estimate) == pytest.approx(points(flown.log, "estimated_"), abs=2e-6)
    assert points(estimate, "true_") == pytest.approx(points(flown.log), abs=2e-6)
    thrust = np.column_stack([commands[f"u{number}"] for number in range(1, 9)])
    assert thrust[:-1] == pytest.approx(np.array(flown.commands), abs=1e-4)

    errors = np.linalg.norm(points(flown.log) - points(flown.log, "estimated_"), axis=1)
    expected = pytest.approx({"rms": math.sqrt(np.mean(errors**2)), "worst": errors.max()}, abs=1e-4)
    assert summary["estimate_error"] == expected and flown.summary["vehicles"]["rov"]["estimate_error"] == expected
    with pytest.raises(halocline.InputError, match="--force"):
        navigate(flown.scenario, bag=flown.folder, out=tmp_path)


OWN_PILOTS = """
import halocline

class Depth(halocline.Pilot):
    rate_hz = 10

    def control(self, vehicle, time):
        vehicle.record("pressure", vehicle.sensors["pressure"].read().pressure)
        vehicle.report_phase("=1+1")
        vehicle.command_velocity([0, 0, 3, 0, 0, 0])

class Broken(halocline.Pilot):
    def control(self, vehicle, time):
        vehicle.command([1 / (time < 1)] * 8)
"""


def test_a_users_pilot_reads_a_bags_sensors_and_its_velocity_command_is_tracked_on_the_estimate(flown, tmp_path):
    (tmp_path / "own.py").write_text(OWN_PILOTS)
    summary = replayed(flown, flown.folder, tmp_path / "out", pilots=[f"rov={tmp_path / 'own.py'}:Depth"])
    assert summary["success"] and summary["pilot"] == "Depth" and summary["estimate_error"]["worst"] < 0.3
    with (tmp_path / "out/values.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["time"]) for row in rows] == pytest.approx(np.arange(41) / 10)
    depths = (np.array([float(row["value"]) for row in rows]) - 101325) / (1000 * 9.80665)
    assert depths == pytest.approx(-flown.log["z"], abs=0.2)
    commands = columns(tmp_path / "out/commands.csv")
    thrust = np.array([commands[f"u{number}"][-1] for number in range(1, 9)])
    # The recorded vehicle never rises at 3 m/s, so the controller pushes up as hard as it can.
    assert (halocline.load(flown.scenario).vehicles["rov"].model.allocation_matrix @ thrust)[2] > 3
    assert ",=1+1" not in (tmp_path / "out/commands.csv").read_text()


def test_an_exception_in_a_users_pilot_ends_a_replay_with_zero_commands_and_its_traceback(flown, tmp_path):
    (tmp_path / "own.py").write_text(OWN_PILOTS)
    summary = replayed(flown, flown.folder, tmp_path / "out", pilots=[f"rov={tmp_path / 'own.py'}:Broken"])
    assert (summary["stopped_by"], summary["time"]) == ("pilot error", 1) and "own.py, line 14" in summary["faults"][0]
    assert "1 / (time < 1)" in summary["traceback"] and list(columns(tmp_path / "out/commands.csv")["u1"][-2:]) == [
        1,
        0,
    ]


def test_a_bag_as_a_real_vehicle_records_it_gives_nearly_the_same_track(flown, tmp_path):
    random = np.random.default_rng(0)

    def change(topic, time, content):
        if topic in ("/rov/compass/heading", "/rov/usbl/pose", "/rov/ground_truth"):
            return None
        # The pressure sensor's clock was never set.
        stamped(content, time if topic == "/rov/pressure" else EPOCH + time + int(random.uniform(0, 1e6)))
        if topic == "/rov/imu" and time == SECOND:
            content = b"\0\1\0\0cut"
        elif topic == "/rov/imu" and time == 2 * SECOND:
            content.angular_velocity.z = math.nan
        elif topic == "/rov/imu" and time == 3 * SECOND:
            stamped(content, EPOCH + 5000 * SECOND)
        return {"/rov/imu": "/imu/data"}.get(topic, topic), EPOCH + time + int(random.uniform(2e6, 8e7)), content

    bag = rewritten(flown, tmp_path / "real", change)
    with pytest.raises(halocline.InputError, match=r"nothing on /rov/imu .*add /rov/imu:=/imu/data to ros\.topics"):
        navigate(flown.scenario, bag=bag, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    summary = replayed(flown, bag / "real.db3", tmp_path / "out", "ros.topics=[/rov/imu:=/imu/data]")
    estimate, imu = columns(tmp_path / "out/estimate.csv"), summary["topics"]["/imu/data"]
    assert summary["success"] and summary["estimate_error"] is None and len(estimate["time"]) >= 39
    assert points(estimate) == pytest.approx(points(flown.log, "estimated_")[: len(estimate["time"])], abs=0.1)
    assert estimate["stamp"] - estimate["time"] == pytest.approx(EPOCH / SECOND, abs=0.1, rel=0)
    assert (imu["messages"], imu["invalid"]) == (201, 1) and 2 <= imu["left_out"] <= 5
    for words in (
        "not whole sensor_msgs/msg/Imu",
        "far from those before",
        "/rov/pressure were timed by their arrival",
    ):
        assert any(words in note for note in summary["notes"]), words


def test_commands_are_zero_while_the_imu_is_silent_and_missing_topics_are_named(flown, tmp_path):
    def change(topic, time, content):
        gone = "usbl" in topic or "altitude" in topic or (topic == "/rov/imu" and SECOND < time < 3 * SECOND)
        return None if gone else (topic, time, content)

    notes = replayed(flown, rewritten(flown, tmp_path / "gap", change), tmp_path)["notes"]
    commands = columns(tmp_path / "commands.csv")
    assert ((commands["u1"] == 0) == ((commands["time"] > 1.51) & (commands["time"] < 2.99))).all()
    assert (commands["u1"] == 0).any() and len(notes) == 3
    for words in ("nothing on /rov/dvl/altitude", "nothing on /rov/usbl", "/rov/imu was silent for 2.00 s"):
        assert any(words in note for note in notes), words


def test_an_imu_whose_stamps_stand_still_fails_and_says_so(flown, tmp_path):
    bag = rewritten(flown, tmp_path / "still", lambda topic, time, content: (topic, time, stamped(content, 0)))
    summary = replayed(flown, bag, tmp_path)
    assert "/rov/imu" in summary["faults"][0] and any("no later than" in note for note in summary["notes"])


def test_a_bag_that_is_damaged_in_the_middle_fails_and_names_itself(flown, tmp_path):
    data = bytearray((flown.folder / "bag/bag.mcap").read_bytes())
    data[120_000:121_000] = b"\5" * 1000
    (bag := tmp_path / "worn.mcap").write_bytes(data)
    summary = replayed(flown, bag, tmp_path)
    assert summary["stopped_by"] == "damage" and "worn.mcap cannot be read beyond" in summary["faults"][0]
    assert 0 < columns(tmp_path / "estimate.csv")["time"][-1] < 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either --ros2 or --bag"),
        ({"bag": "gone"}, "gone: there is no such bag"),
        ({"bag": "old.bag"}, "ROS 1 bag"),
        ({"bag": "cut.mcap"}, "cut.mcap: was cut short"),
        ({"bag": "noise.db3"}, "noise.db3: cannot be read as a bag"),
        ({"bag": "empty"}, "holds no metadata.yaml"),
        ({"bag": "bag", "vehicle": "rob"}, 'Did you mean "rov"'),
        ({"bag": "bag", "settings": ["ros.topics=[/rov/imv:=/a]"]}, 'Did you mean "/rov/imu"'),
        ({"bag": "bag", "settings": ["ros.topics=[/rov/imu:=/rov/battery]"]}, "BatteryState, not sensor_msgs/Imu"),
        ({"bag": "bag", "settings": ["vehicles.rov.sensors.imu=null"]}, "cannot fly without"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_writes_nothing(flown, tmp_path, options, words):
    shutil.copytree(flown.folder / "bag", tmp_path / "bag")
    (tmp_path / "empty").mkdir()
    for name in ("old.bag", "cut.mcap", "noise.db3"):
        (tmp_path / name).write_bytes((tmp_path / "bag/bag.mcap").read_bytes()[:50_000])
    bag = {"bag": tmp_path / options["bag"]} if options else {}
    with pytest.raises(halocline.InputError, match=words):
        navigate(flown.scenario, out=tmp_path / "out", **options | bag)
    assert not (tmp_path / "out").exists()


IMU, OTHER = SimpleNamespace(rank=1), SimpleNamespace(rank=3)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 90)), min_size=1, max_size=60))
def test_the_reorder_buffer_delivers_late_messages_in_stamp_order(messages):
    timeline, out = ReorderBuffer(hold=100, lag=0), []
    timeline.put_imu(IMU, EPOCH, 0, None)
    for arrived, sent, is_imu in sorted((10 * n + late, 10 * n, imu) for n, (imu, late) in enumerate(messages, 1)):
        (timeline.put_imu if is_imu else timeline.put)(IMU if is_imu else OTHER, EPOCH + sent, arrived, None)
        out += [time for time, _, _ in timeline.pop_due()]
    assert out + [time for time, _, _ in timeline.pop_due(flush=True)] == list(range(0, 10 * len(messages) + 1, 10))


@pytest.mark.parametrize("jump", [3600 * SECOND, -3600 * SECOND, -EPOCH - SECOND // 10])
def test_time_continues_across_a_clock_jump_but_not_across_a_reset(jump):
    timeline, refused, step = ReorderBuffer(hold=0, lag=0), 0, SECOND // 100
    for number in range(13):
        try:
            timeline.put_imu(IMU, EPOCH + number * step + jump * (number >= 10), number * step, None)
        except DecodeError:
            refused += 1
    is_reset = jump < -EPOCH
    assert (refused, timeline.restarted) == (2, is_reset)
    assert [time // step for time, _, _ in timeline.pop_due()] == [*range(10), *[12] * (not is_reset)]


@pytest.mark.slow
def test_from_the_command_line_a_run_with_cameras_and_sonars_replays_to_its_own_error(tmp_path):
    keys = {"vehicles": [{"name": "rov", "model": "bluerov2-heavy", "pilot": "mission"}], "world": "pool"}
    scenario = write_scenario(tmp_path / "s.yaml", tasks=[{"type": "reach", "position": [3, 1, -3]}], **keys)
    ran = json.loads(cli("run", scenario, "--out", tmp_path, "--json").stdout)
    result = cli("navigate", scenario, "--bag", tmp_path / "bag", "--out", tmp_path, "--json")
    summary = json.loads(result.stdout)
    assert result.returncode == 0 and summary["notes"] == [] and summary["topics"]["/rov/obstacle"]["messages"] > 10
    assert summary["estimate_error"] == pytest.approx(ran["vehicles"]["rov"]["estimate_error"], abs=1e-3)
