"""A run's figures for each vehicle, its report, and the page that compares runs."""

import csv
import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import halocline
from halocline._bridges.ros.rosbridge.dialect import Dialect
from halocline._cli.sweep import compare
from halocline._device import get_device
from halocline._recording.recorder import Recorder
from halocline._report.plots import _panels
from halocline._report.run_outputs import finish_attempt
from halocline._runner.run import Run
from halocline._runner.scoring import TaskStatus, TrackMetrics
from halocline._runner.summary import summarise
from halocline._sensors.registry import type_names
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import Simulation
from halocline._spec.tasks import TaskSpec
from support.common import slab, world
from support.pages import ReportPage
from support.ros_bridge import SMALL, RosBench, rov

SHORE = slab("shore", (0, 25, -1), (60, 30, 4), label="terrain")
FLEET = [
    {"name": "auv", "model": "remus100", "position": [-8, -8, -3]},
    {"name": "boat", "model": "blueboat", "position": [0, 0, 0]},
    {"name": "drone", "model": "quadcopter", "position": [5, 15, 2]},
    {"name": "rover", "model": "rover", "position": [-5, 15, 1.07]},
]
NASTY = "<script>alert(1)</script> $\\frac$ \N{CJK UNIFIED IDEOGRAPH-6D77}"


def waypoint(x, y, radius=1.0):
    return TaskStatus(TaskSpec("reach", position=(x, y, -3.0), radius=radius), "v", None)


@given(st.floats(-3, 3), st.floats(0.1, 5))
def test_cross_track_error_of_a_weave_peaks_at_its_amplitude_with_rms_over_root_two(heading, amplitude):
    turn, along = Rotation.from_euler("z", heading), np.arange(40) * 2.5
    tally = TrackMetrics([waypoint(*turn.apply([100, 0, 0])[:2])], np.zeros(3))
    for point in turn.apply(np.column_stack([along, amplitude * np.sin(along * math.pi / 10), along])):
        tally.observe(0.0, point, point + np.array([0.3, 0, 0.4]))
    assert tally.cross_track.report() == pytest.approx({"rms": amplitude / math.sqrt(2), "worst": amplitude}, abs=1e-4)
    assert tally.estimate_error.report() == {"rms": 0.5, "worst": 0.5}


def test_a_square_flown_exactly_has_no_cross_track_error_though_its_last_corner_counted_at_the_start():
    corners = [(10, 0), (10, 10), (0, 10), (0, 0)]
    standings = [waypoint(*each, radius=3) for each in corners]
    tally, errors = TrackMetrics(standings, np.zeros(3)), []
    track = np.concatenate(
        [np.linspace(a, b, 10, endpoint=False) for a, b in zip([(0, 0), *corners], corners, strict=False)]
    )
    for time, point in enumerate(track):
        for each in standings:
            if each.done_at is None and math.dist(point, each.target[:2]) <= 3:
                each.done_at = time
        errors.append(tally.observe(time, np.append(point, 0.0), None))
    assert errors[:37] == pytest.approx([0] * 37) and np.isnan(errors[37:]).all() and tally.distance == 39
    assert tally.estimate_error.report() is None


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """With no pilots: the boat drives past its waypoint's side, and the drone falls."""
    tasks = [{"type": "reach", "position": [0.2, 20, 0], "vehicle": "boat"}]
    faults = [{"type": "dead", "actuator": 2, "vehicle": "rover", "start": 0.5}]
    sim = world(
        [each | {"sensors": []} for each in FLEET], props=[SHORE], tasks=tasks, faults=faults, description=NASTY
    )
    sim.vehicles["boat"].command([1, 1])
    run, folder = Run(sim, 1.5), tmp_path_factory.mktemp("fleet")
    run.play(recorder := Recorder(folder, sim), lambda _: sim.vehicles["boat"].command([1, 1]))
    recorder.close_streams()
    return run, folder, summarise(run, NASTY, np.zeros(3), [])


def test_each_vehicle_has_its_own_figures(fleet):
    _, folder, summary = fleet
    vehicles = summary["vehicles"]
    assert [each["domain"] for each in vehicles.values()] == ["underwater", "surface", "air", "ground"]
    assert [each["collisions"] for each in vehicles.values()] == [0, 0, 1, 0]
    assert vehicles["rover"]["energy_wh"] == pytest.approx(30 * 1.5 / 3600, abs=1e-3)
    assert sum(each["energy_wh"] for each in vehicles.values()) == pytest.approx(summary["energy_wh"], abs=3e-4)
    with (folder / "trajectory.csv").open() as file:
        east = np.array([float(row["x"]) for row in csv.DictReader(file) if row["vehicle"] == "boat"])
    assert east.max() > 1 and (vehicles["boat"]["time"], vehicles["auv"]["cross_track"]) == (None, None)
    assert vehicles["boat"]["cross_track"] == pytest.approx({"rms": np.mean(east**2) ** 0.5, "worst": east.max()}, 0.01)


def test_aircraft_and_rovers_are_plotted_by_height_and_only_underwater_vehicles_by_depth(fleet):
    run, _, summary = fleet
    panels = {
        s.vehicle.name: _panels(s.history.columns(), summary["vehicles"][s.vehicle.name]["domain"]) for s in run.slots
    }
    assert [name for name, each in panels.items() if "Depth (m)" in each] == ["auv"]
    assert panels["drone"]["Height over the water (m)"][""][[0, -1]] == pytest.approx([2, 1.227], abs=0.02)
    assert "Cross-track error (m)" in panels["boat"] and all(len(each) == 8 for each in panels.values())


def written(folder, summary, seed, success=True, settings=(), **figures):
    boat = summary["vehicles"]["boat"] | figures
    keys = {
        "seed": seed,
        "success": success,
        "settings": list(settings),
        "vehicles": summary["vehicles"] | {"boat": boat},
    }
    folder.mkdir()
    (folder / "summary.json").write_text(json.dumps(summary | keys))
    return folder


def test_seeds_are_grouped_other_settings_are_not_and_text_is_escaped(fleet, tmp_path, capsys):
    _, flown, summary = fleet
    runs = [
        written(tmp_path / "a", summary, 2, time=30.0, energy_wh=1.0),
        written(tmp_path / "<i>b", summary, 1, False, ["seed=1"], energy_wh=4.0),
        written(tmp_path / "c", summary, 1, settings=["description=<u>"], time=50.0),
    ]
    (runs[0] / "trajectory.csv").write_bytes((flown / "trajectory.csv").read_bytes())
    compare([*runs, runs[0] / "summary.json"], out := tmp_path / "all.html", as_json=True)
    first, second = json.loads(capsys.readouterr().out)["groups"]
    assert (first["vehicle"], first["seeds"], first["successes"], second["seeds"]) == ("boat", [1, 2], 1, [1])
    assert first["energy_wh"] == {"mean": 2.5, "min": 1, "max": 4, "runs": 2} and first["time"]["mean"] == 30
    page = ReportPage(out)
    assert page.stands_alone() and not {"i", "u"} & dict(page.tags).keys() and page.rows[1][:2] == ["1", NASTY]
    assert {"1 of 2", "2.50", "1.00\N{EN DASH}4.00"} < set(page.rows[1]) and "polyline" in dict(page.tags)
    with pytest.raises(halocline.InputError, match="--force"):
        compare(runs, out)
    compare([*runs[:1], out], out, force=True)
    assert "1 run compared" in ReportPage(out).text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "holds no summary.json"),
        ('{"version": 1,\n', "is not JSON.*line 2"),
        ("[]", "is not a run's summary"),
        ('{"version": 2}', "version is 2, but"),
        ('{"version": 1}', "vehicles is missing"),
        ({"energy_wh": math.nan}, r"vehicles\.boat\.energy_wh cannot be"),
        ({"cross_track": {"rms": "1"}}, r"vehicles\.boat\.cross_track\.rms cannot be"),
        ({}, "trajectory.csv: line 3"),
    ],
)
def test_a_folder_that_cannot_be_compared_is_refused_with_the_place(fleet, tmp_path, text, words):
    folder = written(tmp_path / "run", fleet[2], 0, **text if isinstance(text, dict) else {})
    (folder / "trajectory.csv").write_text("time,vehicle,x,y\n0,boat,1,2\n0.1,boat,1\n")
    if not isinstance(text, dict):
        (folder / "summary.json").unlink() if text is None else (folder / "summary.json").write_text(text)
    with pytest.raises(halocline.InputError, match=words):
        compare([folder], tmp_path / "all.html")
    assert not (tmp_path / "all.html").exists()


def recorded_while_lost(folder, vehicles, settings=()):
    """Every sensor works, is lost, and works again, with every topic spelt for rosbridge. Returns the report."""
    scenario = {
        "version": 1,
        "world": "open-water",
        "description": NASTY,
        "vehicles": vehicles,
        "props": [SHORE, slab()],
    }
    names = [
        (each.name, sensor.name) for each in load_scenario(scenario).scenario.vehicles for sensor in each.model.sensors
    ]
    faults = [{"type": "lost", "vehicle": own, "sensor": name, "start": 0.1, "end": 1.1} for own, name in names]
    sim = Simulation(load_scenario(scenario | {"faults": faults}, None, settings), 1, get_device("cpu"))
    bench = RosBench(sim, all, recorder=(recorder := Recorder(folder, sim)))
    bench.go(1.2)
    for dialect in (Dialect("ros2", "jazzy"), Dialect("ros1", "jazzy")):
        for messages in bench.wire.sent.values():
            if dialect.has_type((lost := messages[len(messages) // 2]).type):
                assert json.loads(dialect.encode(lost, "none"), parse_constant=pytest.fail)["topic"] == lost.topic
                assert dialect.encode(lost, "cbor-raw")
    bench.run.stopped_by = "duration"
    summary = finish_attempt(bench.run, recorder, NASTY)
    json.dumps(summary, allow_nan=False)
    assert summary["success"] and bench.bridge.report()["error"] is None and (folder / "map.bt").exists()
    page = ReportPage(folder / "report.html")
    assert page.stands_alone() and NASTY in page.text
    assert all([own, f"{name} lost", "0.1 s", "1.1 s"] in page.rows for own, name in names)
    return page


@pytest.mark.slow
def test_every_type_of_sensor_may_be_lost_while_it_is_recorded_and_bridged(tmp_path):
    keys = {"camera": SMALL, "zed2i": {"resolution": "VGA"}, "lidar": {"position": [0, 0, 9], "beams": 16}}
    keys |= {"gps": {"position": [0, 0, 9]}}
    sensors = [
        {"name": kind, "type": kind, "rpy_deg": [0, 60, 0], "rate_hz": 2} | keys.get(kind, {}) for kind in type_names()
    ]
    assert "occupied cells" in recorded_while_lost(tmp_path, [rov(sensors)]).text


@pytest.mark.slow
def test_the_fleet_is_recorded_bridged_and_reported_while_its_sensors_are_lost(tmp_path):
    small = ["vehicles.boat.sensors.zed.resolution=VGA", "vehicles.boat.sensors.zed.rate_hz=2"]
    page = recorded_while_lost(tmp_path, FLEET, [*small, "vehicles.rover.sensors.front.rate_hz=2"])
    assert all(f"Telemetry of {each['name']}" in page.text for each in FLEET)
