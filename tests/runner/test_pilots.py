"""Users' pilots: what they are given, how they are scored, and what happens when they fail."""

import csv
import errno
import functools
import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.rosbag2 import Reader

import halocline
from halocline._recording.recorder import Recorder
from halocline._runner.pilot_loading import load_pilot, load_pilots, parse_pilot_options
from support.common import cli, slab, write_scenario
from support.navigation import BASICS, DVL, KINDS, PRESSURE, reach

MANUAL = re.findall(r"```\w+\n(.*?)```", (Path(__file__).parents[2] / "docs/how-to/pilots.md").read_text(), re.S)
COURSE, GATE, COMMANDS, SCRIPT, DETOUR, *_ = MANUAL
SENSORS = [*BASICS, PRESSURE, DVL]
EYE = {"name": "eye", "type": "camera", "width": 32, "height": 24, "rate_hz": 10, "rpy_deg": [0, 90, 0]}


def scenario(sensors=SENSORS, vehicle=(), **keys):
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -7], "sensors": sensors, **dict(vehicle)}
    return {"version": 1, "world": "open-water", "dt": 0.01, "vehicles": [rov], "props": [slab()], **keys}


def pilot(control, **members):
    return type("Own", (halocline.Pilot,), {"control": control, **members})


def fly(control, seconds=1.0, course=None, out=None, **members):
    return halocline.run(course or scenario(), {"rov": pilot(control, **members)}, duration=seconds, out=out)


def trajectory(folder):
    with (folder / "trajectory.csv").open() as file:
        return list(csv.DictReader(file))


def stamps(folder, topic):
    with Reader(folder / "bag") as bag:
        return [stamp / 1e9 for each, stamp, _ in bag.messages() if each.topic == topic]


@pytest.fixture
def manual(tmp_path, monkeypatch):
    for name, text in {"course.yaml": COURSE, "gate.py": GATE, "detour.py": DETOUR}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def test_the_manuals_pilot_passes_the_gate_and_gives_the_same_summary_from_python_and_the_command_line(manual):
    assert len(GATE.splitlines()) <= 30
    done = cli(*COMMANDS.splitlines()[0].split()[1:], "--seed", 3, "--json", "--out", "a")
    first, second = json.loads(done.stdout), halocline.run("course.yaml", {"rov": "gate.py:Gate"}, 3, "b")
    assert second == json.loads((manual / "b/summary.json").read_text())
    assert first | {"wall_time": 0} == second | {"wall_time": 0} and first["success"] and first["gates_passed"] == 1
    assert (manual / "a/trajectory.csv").read_bytes() == (manual / "b/trajectory.csv").read_bytes()
    end = np.array([float(trajectory(manual / "a")[-1][axis]) for axis in "xyz"])
    assert np.linalg.norm(end - [2, 0, -2]) < 0.5 and first["vehicles"]["rov"]["pilot"] == "Gate"
    assert "line up" in (manual / "a/report.html").read_text()
    unrecorded = halocline.run("course.yaml", {"rov": "gate.py:Gate"}, 3)
    assert unrecorded.keys() == second.keys() and unrecorded["vehicles"] == second["vehicles"]


def test_the_manuals_navigator_makes_its_detour_and_then_passes_the_gate(manual):
    summary = halocline.run("course.yaml", {"rov": "detour.py:Detour"}, out="out")
    track = np.array([[float(row[axis]) for axis in "xyz"] for row in trajectory(manual / "out")])
    assert summary["success"] and np.linalg.norm(track - [-4, -2, -2], axis=1).min() < 0.7


@pytest.mark.slow
def test_the_manuals_sweep_flies_ten_seeds_in_three_currents(manual):
    command = COMMANDS.splitlines()[1].replace("halocline", f"{sys.executable} -m halocline", 1)
    assert subprocess.run(f"{command} --out swept", shell=True).returncode == 0
    with next((manual / "swept").glob("*.csv")).open() as file:
        rows = list(csv.DictReader(file))
    assert len({(row["seed"], row["water.current"]) for row in rows}) == 30
    assert subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True).stdout.startswith("100")


def test_a_pilot_is_started_controlled_at_its_own_rate_and_stopped():
    calls = []
    hooks = {"start": lambda self, briefing: calls.append(briefing), "stop": lambda self: calls.append("stop")}
    course = scenario(tasks=[reach(5, 0, -7) | {"points": 7}], rules={"time_limit": 30}, seed=11)
    fly(lambda self, vehicle, time: calls.append(time), 0.2, course, rate_hz=20, **hooks)
    briefing = calls[0]
    assert calls[1:-1] == pytest.approx([0, 0.05, 0.1, 0.15, 0.2]) and calls[-1] == "stop"
    assert (list(briefing.start), briefing.time_limit, briefing.seed) == ([0, 0, -7], 30, 11)
    assert [(task.type, list(task.position), task.points) for task in briefing.tasks] == [("reach", [5, 0, -7], 7)]


def test_a_pilot_has_no_true_state():
    seen = {}

    def control(self, vehicle, time):
        seen.update(vehicle=vehicle, frame=vehicle.sensors["eye"].read())

    fly(control, 0, scenario([EYE]))
    for name in ("position", "orientation", "linear_velocity", "telemetry", "set_state", "apply_wrench"):
        with pytest.raises(AttributeError, match="a pilot"):
            getattr(seen["vehicle"], name)
    assert seen["frame"].rgb.shape == (1, 24, 32, 3)
    assert not any(hasattr(seen["frame"], name) for name in ("depth", "labels", "detections"))


def test_a_subscription_gets_every_sample_once_and_cannot_spoil_the_reading_for_others():
    times, later = [], []

    def spoil(reading):
        times.append(reading.time)
        reading.linear_acceleration[:] = 0

    def control(self, vehicle, time):
        if time == 0:
            vehicle.sensors["imu"].subscribe(spoil)
        later.append(vehicle.sensors["imu"].read().linear_acceleration[0, 2])

    fly(control, 0.2, scenario([{"name": "imu", "type": "imu", "rate_hz": 100}]), rate_hz=10)
    assert times == pytest.approx(np.arange(21) / 100) and later == pytest.approx([9.8] * 3, abs=0.3)


def test_each_frame_that_a_pilot_reads_is_in_the_bag_once(tmp_path):
    def control(self, vehicle, time):
        if 0.25 < time < 0.45:
            vehicle.sensors["eye"].read()

    fly(control, 1.0, scenario([EYE]), tmp_path)
    assert stamps(tmp_path, "/rov/eye/image/compressed") == pytest.approx([0, 0.2, 0.3, 0.4, 1.0])


def test_a_reported_estimate_is_scored_against_the_truth_and_a_reported_fault_fails_the_run():
    def control(self, vehicle, time):
        vehicle.report_estimate([3, 4, -7])
        vehicle.report_fault("low\nbattery.")
        if time > 0.49:
            vehicle.finish()

    summary = fly(control, None, scenario(vehicle={"docked": True}))
    assert summary["vehicles"]["rov"]["estimate_error"] == {"rms": 5, "worst": 5}
    assert (summary["faults"], summary["stopped_by"], summary["sim_time"]) == (["low battery"], "pilot finished", 0.5)


def test_the_estimator_follows_the_true_track_whatever_the_control_rate():
    def start(self, briefing):
        self.estimator = halocline.Estimator(briefing)

    def control(self, vehicle, time):
        states.append(self.estimator.update(vehicle))
        vehicle.command_velocity([0.4, 0, 0, 0, 0, 0.2])

    states = []
    summary = fly(control, 10, start=start, rate_hz=1)
    assert summary["vehicles"]["rov"]["distance"] > 3.5 and summary["vehicles"]["rov"]["estimate_error"]["worst"] < 0.2
    assert states[-1].linear_velocity_b == pytest.approx([0.4, 0, 0], abs=0.05)
    assert states[-1].yaw == pytest.approx(2.0, abs=0.15)


@pytest.mark.parametrize(
    ("kind", "goals"),
    [
        ("rov", [(3, 0, -6), (3, 3, -5)]),
        pytest.param("blueboat", [(10, 0), (10, 10)], marks=pytest.mark.slow),
        pytest.param("quadcopter", [(8, 0, 4), (8, 8, 5)], marks=pytest.mark.slow),
    ],
)
def test_a_navigator_takes_new_waypoints_after_it_has_finished_the_last(kind, goals):
    class Legs(halocline.Pilot):
        def start(self, briefing):
            self.navigator, self.left = halocline.Navigator(briefing), list(goals)

        def control(self, vehicle, time):
            if self.navigator.update(vehicle, time) and self.left and time > 2:
                self.navigator.go_to(self.left.pop(0), radius=0.5 if kind == "rov" else 1.5)

    model, start, floor = KINDS[kind]
    tasks = [reach(*goal, radius=1 if kind == "rov" else 3) for goal in goals]
    course = scenario(
        vehicle={"model": model, **start}, props=floor, tasks=tasks, rules={"ordered": True, "time_limit": 60}
    )
    assert halocline.run(course, {"rov": Legs})["faults"] == []


def test_an_idle_navigator_holds_an_rov_in_a_current(tmp_path):
    def start(self, briefing):
        self.navigator = halocline.Navigator(briefing)

    course = scenario(water={"current": [0.3, 0, 0]})
    fly(lambda self, vehicle, time: self.navigator.update(vehicle, time), 15, course, tmp_path, start=start)
    assert abs(float(trajectory(tmp_path)[-1]["x"])) < 0.3


def test_a_prop_that_is_moved_in_a_run_is_scored_where_it_is_and_the_pilot_is_not_told():
    def move(sim):
        if sim.time > 0.99:
            sim.props["ball"].set_state(position=[0.8, 0, -7])

    ball, told = {"name": "ball", "model": "sphere", "size": [0.1] * 3, "position": [9, 0, -7]}, []
    course = scenario(props=[ball], tasks=[{"type": "reach", "prop": "ball", "radius": 1}])
    own = pilot(lambda *_: None, start=lambda self, briefing: told.append(briefing))
    summary = halocline.run(course, {"rov": own}, duration=3, on_step=move)
    assert (summary["score"], summary["sim_time"], list(told[0].tasks[0].position)) == (100, 1, [9, 0, -7])


@pytest.mark.parametrize(
    ("hook", "kind"),
    [(lambda sim: 1 / (sim.time < 0.5), ZeroDivisionError), (lambda sim: sim.step(), halocline.InputError)],
)
def test_an_exception_in_on_step_or_a_step_there_ends_the_run_with_whole_outputs(tmp_path, hook, kind):
    with pytest.raises(kind):
        halocline.run(scenario(), duration=3, out=tmp_path, on_step=hook)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["sim_time"] <= 0.5 and summary["faults"][0].startswith("on_step failed")


# One rule for marks.

SPOTS = [slab(name, (x, 0, -9.99), (0.02, 0.02, 0.02)) for name, x in (("a", 4), ("b", 0.3))]


@pytest.mark.parametrize(("props", "errors", "score"), [("a", [4.0], 0), ("b", [0.3], 100), ("ab", [None, 0.3], 100)])
def test_a_mark_is_of_what_lies_below_and_counts_for_the_task_that_it_hits(props, errors, score):
    course = scenario(props=[slab(), *SPOTS], tasks=[{"type": "mark", "prop": name} for name in props])
    summary = fly(lambda self, vehicle, time: vehicle.mark(), 0, course)
    assert [task["error"] for task in summary["tasks"]] == pytest.approx(errors, abs=1e-6)
    assert summary["score"] == score


def test_the_mission_pilot_scores_a_mark_only_from_above_its_target(tmp_path):
    sonar = {"name": "sonar", "type": "multibeam", "rate_hz": 5, "beams": 64, "max_range": 15}
    buoy = {"name": "buoy", "model": "buoy", "position": [5, 1, -7]}
    course = scenario(
        [*SENSORS, sonar], {"pilot": "mission"}, props=[slab(), buoy], tasks=[{"type": "mark", "prop": "buoy"}]
    )
    summary = halocline.run(course, out=tmp_path)
    x, y, z = (float(trajectory(tmp_path)[-1][axis]) for axis in "xyz")
    assert summary["success"] and np.hypot(x - 5, y - 1) < 0.5 and z > -6.6 and summary["collisions"] == 0
    assert summary["tasks"][0]["marked"][:2] == pytest.approx([x, y], abs=0.02)


# Failures.

BROKEN = """
import sys
import halocline

def divide(time):
    return 1 / (time < 0.5)

class Late(halocline.Pilot):
    def control(self, vehicle, time):
        print("chatter")
        vehicle.command([0.1 * divide(time)] * 8)

class Stuck(halocline.Pilot):
    def control(self, vehicle, time):
        if time > 0.3:
            print("stuck", file=sys.stderr, flush=True)
            while True:
                pass
"""


@pytest.fixture
def broken(tmp_path):
    (tmp_path / "own.py").write_text(BROKEN)
    write_scenario(tmp_path / "s.yaml", **scenario())
    return tmp_path


def test_an_exception_stops_the_run_with_the_users_traceback_and_whole_outputs(broken):
    done = cli("run", "s.yaml", "--pilot", "rov=own.py:Late", "--duration", 9, "--out", "out", "--json", cwd=broken)
    summary = json.loads(done.stdout)
    assert (done.returncode, summary["stopped_by"], summary["sim_time"]) == (1, "pilot error", 0.5)
    assert summary["faults"] == [
        'the pilot of "rov" failed at t = 0.50 s: ZeroDivisionError: division by zero (own.py, line 6)'
    ]
    assert summary["traceback"] in done.stderr and re.findall(r'File ".*/(.*)", line (\d+)', done.stderr) == [
        ("own.py", "11"),
        ("own.py", "6"),
    ]
    assert float(trajectory(broken / "out")[-1]["time"]) == 0.5 == stamps(broken / "out", "/rov/imu")[-1]
    assert "ZeroDivisionError" in (broken / "out/report.html").read_text()


def test_a_second_interrupt_stops_a_pilot_that_never_returns_and_shows_where_it_was(broken):
    command = [sys.executable, "-m", "halocline", "run", "s.yaml", "--pilot", "rov=own.py:Stuck", "--out", "out"]
    with subprocess.Popen(command, cwd=broken, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any(line == "stuck\n" for line in process.stderr)
            for _ in range(2):
                process.send_signal(signal.SIGINT)
                time.sleep(0.5)
            assert "in control" in process.communicate(timeout=300)[1]
        finally:
            process.kill()
    assert json.loads((broken / "out/summary.json").read_text())["stopped_by"] == "interrupt"


def fail(*_):
    raise KeyError("mine")


@pytest.mark.parametrize(
    ("members", "kind", "cause"),
    [
        ({"__init__": lambda self: fail()}, KeyError, "mine"),
        ({"start": fail}, KeyError, "mine"),
        ({"stop": fail}, KeyError, "mine"),
        ({"control": lambda self, vehicle, time: time or vehicle.sensors["imu"].subscribe(fail)}, KeyError, "mine"),
        ({"control": lambda *_: sys.exit(3)}, SystemExit, "3"),
        ({"control": lambda self, vehicle, time: vehicle.command([np.nan] * 8)}, halocline.InputError, "finite"),
        ({"control": lambda self, vehicle, time: vehicle.sensors["dlv"]}, KeyError, 'Did you mean "dvl"'),
        ({"control": lambda self, vehicle, time: vehicle.sensors["imu"].subscribe(id)}, halocline.InputError, "once"),
        ({"control": lambda *_: np.zeros(8)}, halocline.InputError, "returned numbers"),
        ({"rate_hz": 0}, halocline.InputError, "rate_hz must be positive"),
    ],
)
def test_run_raises_a_pilots_own_exception_once_the_summary_is_written(tmp_path, members, kind, cause):
    with pytest.raises(kind, match=cause):
        fly(**{"control": lambda *_: None} | members, seconds=3, out=tmp_path)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert not summary["success"] and kind.__name__ in summary["faults"][0] and (tmp_path / "report.html").exists()


def test_a_full_disk_under_a_pilots_call_is_not_blamed_on_the_pilot(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Recorder, "record_value", full)
    summary = fly(lambda self, vehicle, time: vehicle.record("time", time), out=tmp_path)
    assert summary["stopped_by"] == "output" and "No space" in summary["faults"][0] and "traceback" not in summary


# Loading.


def test_an_installed_pilot_is_named_by_a_scenario_and_takes_its_tasks(tmp_path, monkeypatch):
    (folder := tmp_path / "team-1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: team\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text("[halocline.pilots]\nahead = team_pilots:Ahead\n")
    (tmp_path / "team_pilots.py").write_text(
        "import halocline\nclass Ahead(halocline.Pilot):\n"
        "    def control(self, vehicle, time): vehicle.command_velocity([0.5, 0, 0, 0, 0, 0])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    course = scenario(vehicle={"pilot": "Ahead"}, tasks=[reach(2, 0, -7, radius=0.5)])
    course["vehicles"].insert(0, {"name": "other", "model": "bluerov2", "position": [0, 9, -7]})
    summary = halocline.run(course)
    assert summary["success"] and summary["vehicles"]["rov"]["pilot"] == "ahead"
    assert summary["sim_time"] == pytest.approx(1.5 / 0.5, abs=0.6)


@pytest.mark.parametrize("name", ["own.py:Late", "own:Late", "own.py"])
def test_a_scenario_never_runs_code_by_its_path(tmp_path, monkeypatch, name):
    (tmp_path / "own.py").write_text("open('ran', 'w')")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(halocline.InputError, match=r"vehicles\[0\].pilot .* never runs code by its path"):
        halocline.run(write_scenario(tmp_path / "s.yaml", **scenario(vehicle={"pilot": name})), duration=0)
    assert not (tmp_path / "ran").exists()


HEAD = "import halocline\nclass A(halocline.Pilot):\n"
CONTROL = "    def control(self, vehicle, time): pass\n"


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("", "gone.py:A", "gone.py cannot be read: No such file"),
        ("", "no_such_module:A", "No module named 'no_such_module'"),
        ("", "a/b:A", "neither a .py file nor a module"),
        ("", "misson", 'Did you mean "mission"'),
        (HEAD + CONTROL, "p.py", "give p.py:CLASS. Choose from A"),
        (HEAD + CONTROL, "p.py:a", 'no pilot "a". Did you mean "A"'),
        (HEAD + "    def contol(self, vehicle, time): pass", "p.py:A", "has no control"),
        (HEAD + CONTROL + "    def __init__(self, gain): pass", "p.py:A", "made with no arguments, but .* 'gain'"),
        (HEAD + CONTROL.replace("def", "async def"), "p.py:A", "cannot be async"),
        ("class A: pass", "p.py:A", "not a subclass of halocline.Pilot"),
        ("A = 3", "p.py:A", "expected a subclass"),
        ("x = 1\ndef (", "p.py:A", r"SyntaxError: .*\(p.py, line 2\)"),
        ("\n\n1 / 0", "p.py:A", r"ZeroDivisionError: division by zero \(p.py, line 3\)"),
    ],
)
def test_a_pilot_that_cannot_be_loaded_is_refused_with_the_cause(manual, text, source, message):
    (manual / "p.py").write_text(text)
    with pytest.raises(halocline.InputError, match=message):
        load_pilots({"rov": source}, ["rov"])


@pytest.mark.parametrize("encode", [lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), str.encode])
def test_a_file_is_read_afresh_and_may_import_its_neighbours_and_share_a_standard_modules_name(manual, encode):
    (folder := manual / "my pilots").mkdir()
    (folder / "pilot_gains.py").write_text("GAIN = 2")
    for rate in (5, 7):
        text = f"import dataclasses, pilot_gains\n{HEAD}{CONTROL}    rate_hz = {rate} * pilot_gains.GAIN\n"
        (folder / "signal.py").write_bytes(encode(text + "@dataclasses.dataclass\nclass B:\n    x: 'int'\n"))
        assert load_pilot(f"{folder}/signal.py:A", "test").make().rate_hz == 2 * rate
    assert sys.modules["signal"] is signal


GAINED = (
    f"import gains\n{HEAD}    def control(self, vehicle, time): vehicle.report_fault(f'{{vehicle.name}} {{gains.K}}')\n"
)


def test_each_pilot_gets_the_modules_beside_its_own_file_as_they_are_now(manual):
    for folder, gain in (("A", 1), ("B", 2)):
        (manual / folder).mkdir()
        (manual / folder / "pilot.py").write_text(GAINED)
        (manual / folder / "gains.py").write_text(f"K = {gain}")
    course = scenario([])
    course["vehicles"].append(course["vehicles"][0] | {"name": "other", "position": [5, 0, -7]})

    def gains(**folders):
        return halocline.run(course, {name: f"{each}/pilot.py:A" for name, each in folders.items()}, duration=0)[
            "faults"
        ]

    assert gains(rov="A", other="B") == ["rov 1", "other 2"] and gains(rov="A") == ["rov 1"]
    (manual / "A/gains.py").write_text("K = 3")
    assert gains(rov="A") == ["rov 3"]
    (manual / "A/pilot.py").write_text(
        f"{HEAD}    def control(self, vehicle, time):\n        import gains\n        vehicle.report_fault(str(gains.K))"
    )
    assert gains(rov="B") == ["rov 2"] and gains(rov="A") == ["3"]
    with pytest.raises(halocline.InputError, match='each have a module "gains"'):
        gains(rov="A", other="B")


def test_force_does_not_replace_a_file_that_a_pilot_reads_as_it_starts(tmp_path):
    fly(lambda *_: None, 0.2, out=tmp_path)
    truth, replay = (
        (tmp_path / "truth.csv").read_text(),
        pilot(lambda *_: None, start=lambda *_: (tmp_path / "truth.csv").read_text()),
    )
    with pytest.raises(halocline.InputError, match=r"truth\.csv"):
        halocline.run(scenario(), {"rov": replay}, duration=0, out=tmp_path, force=True)
    assert (tmp_path / "truth.csv").read_text() == truth


def test_overrides_may_be_numpy_numbers_and_are_reported_as_set_takes_them():
    summary = halocline.run(
        scenario(), duration=0, overrides={"seed": np.int64(3), "water.current": [np.float32(0.5), 0, 0]}
    )
    assert (summary["seed"], summary["settings"]) == (3, ["seed=3", "water.current=[0.5, 0, 0]"])


def test_one_instance_cannot_fly_two_vehicles_nor_the_estimator_run_without_an_imu():
    with pytest.raises(halocline.InputError, match="two vehicles"):
        load_pilots(dict.fromkeys("ab", pilot(fail)()), "ab")
    with pytest.raises(halocline.InputError, match="no imu and no compass among"):
        fly(fail, 0, scenario([PRESSURE]), start=lambda self, briefing: halocline.Estimator(briefing))


def test_a_partial_and_an_instance_are_pilots_too():
    class Tuned(halocline.Pilot):
        def __init__(self, speed):
            self.speed, self.calls = speed, 0

        def control(self, vehicle, time):
            self.calls += 1
            vehicle.command_velocity([self.speed, 0, 0, 0, 0, 0])

    made = Tuned(0.2)
    slow, fast = (
        halocline.run(scenario(), {"rov": each}, duration=6) for each in (made, functools.partial(Tuned, 0.4))
    )
    assert made.calls == 301 and fast["vehicles"]["rov"]["pilot"] == "Tuned"
    assert fast["vehicles"]["rov"]["distance"] / slow["vehicles"]["rov"]["distance"] == pytest.approx(2, rel=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pilots": {"row": halocline.MissionPilot}}, 'no vehicle "row". Did you mean "rov"'),
        ({"pilots": halocline.MissionPilot}, "expected a mapping"),
        ({"duration": -1}, "must not be negative"),
        ({}, "would never end"),
    ],
)
def test_run_refuses_bad_arguments_and_leaves_no_folder(tmp_path, keys, message):
    with pytest.raises(halocline.InputError, match=message):
        halocline.run(scenario(), out=tmp_path / "out", **keys)
    assert not list(tmp_path.glob("out/*"))


@given(st.text(st.sampled_from("ab=:./ \\\0é"), max_size=12))
def test_any_pilot_option_gives_a_pilot_or_a_message(option):
    with pytest.raises(halocline.InputError):
        load_pilots(parse_pilot_options([option]), ["a"])
