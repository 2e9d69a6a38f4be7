"""Sweeps over settings and with users' pilots: the grid, the table, the plots, resuming and comparing."""

import csv
import json
import re
import shlex
import shutil
import sys
from contextlib import chdir, suppress
from pathlib import Path

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from halocline import InputError
from halocline._cli.main import app
from halocline._cli.sweep import compare, sweep
from halocline._jobs.file_staging import StagedFiles
from halocline._report.html import page
from halocline._report.outcomes import Outcome
from halocline._report.parameter_plots import parameter_sections
from halocline._runner.pilot_loading import load_pilots
from halocline._spec.overrides import parse_override
from halocline._sweep.grid import Case, combinations, parse_grid, to_flow
from halocline._sweep.pilot_files import fresh_user_modules, tracking_pilot_files
from halocline._sweep.results import Course, SeedResult, as_csv, tabulate
from halocline._sweep.sweep import result_from_summary
from support.common import cli
from support.pages import ReportPage
from support.ray_cluster import cluster
from support.sweep import course_file, pilot_folder

CURRENTS, LIMITS = "water.current=[[0,0,0], [0.25,0,0]]", "rules.time_limit=[0.2, 6]"
FILES = ("journal.jsonl", "sweep.json", "sweep.csv", "sweep.html")
TEXT = st.text(st.characters(exclude_categories=["Cs"]))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab1: ", max_size=3), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def run_sweep(out, seeds, vary, pilot="rov=pilots/push.py:Push", **options):
    with suppress(typer.Exit):
        sweep("s.yaml", seeds, Path(out), vary=vary, pilots=[pilot], **{"workers": 1} | options)
    return {name: Path(out, name).read_bytes() for name in FILES}


@given(VALUES | st.sampled_from(["1e3", "null", "True", "1", ".5", "-", "a: b", "#", "~", "../a b.stl", "<<"]))
def test_a_value_reaches_set_as_the_same_value(value):
    (parameter,) = parse_grid([f"a.b=[{to_flow(value)}]"], [], 1)
    parsed = parse_override(f"a.b={parameter.texts[0]}")[1]
    assert repr(parsed) == repr(value) and len(parameter.texts[0].splitlines()) == 1


def test_the_grid_is_every_combination_of_numbers_vectors_words_and_mappings():
    grid = parse_grid([" a = [1e-3, 2] ", "b=[[0,0.5],fresh, {x: null},'1']"], ["b2=1"], 1)
    assert [each.key for each in grid] == ["a", "b"] and len(combinations(grid)) == 8
    assert combinations(grid)[:5] == [
        *(("0.001", b) for b in ("[0, 0.5]", "fresh", "{x: null}", '"1"')),
        ("2", "[0, 0.5]"),
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        *(
            ({"vary": [text]}, "expected KEY=[A, B]")
            for text in ("dt", "dt=0.01", "dt=1,2", "dt=[]", "=[1]", "dt={a: 1}")
        ),
        ({"vary": ["dt=[0.01, 0.02"]}, "--vary dt: line 1"),
        ({"vary": ["dt=[!!binary aGk=]"]}, "cannot be of the type bytes"),
        ({"vary": ["water.current=[0.2, 0, 0]"]}, "has the value 0 twice. A vector needs brackets of its own"),
        ({"vary": ["Seed=[1, 2]"]}, "come from --seeds"),
        ({"vary": ["dt=[0.01]", "DT=[0.02]"]}, "--vary DT: would override --vary dt"),
        ({"vary": ["water=[{}]"], "settings": ["water.level=1"]}, "would override --set water.level"),
        ({"vary": [f"{key}={list(range(11))}" for key in "abc"]}, "gives 1,331 combinations, and the limit is 1,000"),
        ({"vary": [f"a={list(range(1000))}"], "seeds": "0-100"}, "over the limit of 100,000 runs"),
        (
            {"vary": ["water.curent=[1, 2]"]},
            "--vary water.curent=1: s.yaml: water.curent is not a known key. Did you mean",
        ),
        ({"vary": ["vehicles.auv.docked=[true]"]}, '--vary vehicles.auv.docked=true: there is no entry "auv"'),
        ({"vary": [LIMITS, "dt=[0.01, -1]"]}, "--vary rules.time_limit=0.2, dt=-1: s.yaml: dt "),
        (
            {"vary": ["vehicles.rov.pilot=[mission, teleop]"]},
            'pilot=teleop: s.yaml: "rov" has tasks, and its pilot needs',
        ),
        ({"vary": ["vehicles.0.pilot=[none]"], "pilots": ["rov=mission"]}, "does nothing, since --pilot gives rov"),
        ({"pilots": ["rov=ros"]}, "needs a ROS bridge"),
        ({"pilots": ["rov=absent.py:A"]}, "absent.py cannot be read"),
        ({"pilots": ["auv=mission"]}, 'no vehicle "auv"'),
    ],
)
def test_a_grid_with_any_bad_combination_is_refused_before_anything_is_written(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    course_file(Path("s.yaml"))
    with pytest.raises(InputError, match=re.escape(words)):
        sweep("s.yaml", **{"seeds": "1-2"} | options)
    assert not Path("runs").exists()


def test_combinations_with_other_tasks_are_counted_apart_and_a_word_is_no_formula():
    grid = parse_grid(["description=['=A1', -1, a b]"], [], 1)
    courses = {(text,): Course([{"type": "reach"}] * n, 100.0 * n) for n, text in enumerate(grid[0].texts, start=1)}
    rows = {
        Case(key, 5): SeedResult(5, True, "", (), each.max_score, 1.0, done_at=(1.0,) * len(each.tasks))
        for key, each in courses.items()
    }
    table = tabulate(rows, grid, courses, {}, str)
    assert (table["tasks"], table["max_score"], table["seeds"], table["runs"]) == ([], 300, 1, 3)
    assert [len(each["tasks"]) for each in table["combinations"]] == [1, 2, 3]
    assert [row[0] for row in csv.reader(as_csv(table, grid).splitlines())] == ["description", "'=A1", "-1", "a b"]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Three seeds of two currents and two time limits. The shorter is too short, and the pilot fails for seed 1."""
    with chdir(folder := tmp_path_factory.mktemp("swept")):
        course_file(Path("s.yaml"))
        pilot_folder(Path("pilots"))
        done = cli(
            "sweep",
            "s.yaml",
            "--seeds",
            "0-2",
            "--vary",
            CURRENTS,
            "--vary",
            LIMITS,
            "--out",
            "all",
            "--workers",
            1,
            "--pilot",
            "rov=pilots/push.py:Push",
        )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return folder, done.stdout, json.loads((folder / "all/sweep.json").read_text())


@pytest.fixture
def beside(swept, tmp_path, monkeypatch):
    """Work in a copy of that sweep's folder."""
    monkeypatch.chdir(shutil.copytree(swept[0], tmp_path / "copy"))


def test_the_table_has_a_column_for_each_key_and_statistics_by_parameter(swept):
    folder, printed, table = swept
    rows = list(csv.DictReader((folder / "all/sweep.csv").read_text().splitlines()))
    assert [
        (json.loads(row["water.current"])[0], row["rules.time_limit"], row["seed"], row["success"]) for row in rows
    ] == [
        (east, limit, seed, str(int(limit == "6" and seed != "1")))
        for east in (0, 0.25)
        for limit in ("0.2", "6")
        for seed in "012"
    ]
    short, long = table["by_parameter"]["rules.time_limit"]
    assert (short["succeeded"], short["time_to_succeed"], long["succeeded"], long["runs"]) == (0, None, 4, 6)
    assert long["success_interval"] == pytest.approx(tuple(binomtest(4, 6).proportion_ci(0.95, "wilson")), abs=1e-6)
    still, carried = (each["time_to_succeed"]["mean"] for each in table["by_parameter"]["water.current"])
    assert carried < still == pytest.approx((float(rows[3]["sim_time"]) + float(rows[5]["sim_time"])) / 2)
    assert re.search(r"^6 +4 of 6 +66.7 % \(30 to 90.3\)", printed, re.MULTILINE) and "starting" not in printed
    assert re.search(r"^\[0.25, 0, 0\] +6 +2 of 3", printed, re.MULTILINE) and "Success in 4 of 12 runs" in printed
    shown = ReportPage(folder / "all/sweep.html")
    assert shown.stands_alone() and ["6", "2 of 3", "2 of 3"] in shown.rows and "water.current[0]" in shown.text


def test_an_exception_in_a_pilot_fails_its_run_with_the_cause_and_the_place(swept):
    row = swept[2]["rows"][4]
    assert (row["seed"], row["stopped_by"], row["vehicles"]["rov"]["pilot"]) == (1, "pilot error", "Push")
    assert re.search(r"ZeroDivisionError: division by zero \(\w+\.py, line \d+\)", row["faults"][0])


def test_a_replay_repeats_a_row_that_its_worker_ran_after_others(swept, beside, capsys):
    row = swept[2]["rows"][-1]
    with fresh_user_modules():
        app([*shlex.split(row["replay"])[1:], "--json"], standalone_mode=False)
    replayed = json.loads(json.dumps(vars(result_from_summary(json.loads(capsys.readouterr().out)))))
    assert row["success"] and replayed == {key: row[key] for key in row.keys() - {"values", "replay"}}


def test_a_sweep_resumes_with_more_values_and_seeds_but_not_across_a_change_to_the_pilot(swept, beside, capsys):
    expected = {name: Path("all", name).read_bytes() for name in FILES}
    run_sweep("part", "2-2", ["water.current=[[0.25, 0, 0]]", "rules.time_limit=[6, 0.2]"])
    capsys.readouterr()
    assert run_sweep("part", "0-2", [CURRENTS, LIMITS], as_json=True) == expected
    printed, notes = capsys.readouterr()
    assert "2 of 12 runs done" in notes and json.loads(printed) == swept[2] | {"out": "part"}
    with pytest.raises(InputError, match=r"holds runs with .* and rules.time_limit=0.2, which --vary leaves out"):
        run_sweep("part", "0-2", [CURRENTS, "rules.time_limit=[6]"])
    for name in ("force.txt", "late.py"):
        (path := Path("pilots", name)).write_text((text := path.read_text()) + "\n")
        with pytest.raises(InputError, match="before a change to one of its files or a pilot's"):
            run_sweep("part", "0-2", ["water.current=[[0, 0, 0]]", "rules.time_limit=[6]"])
        path.write_text(text)


@pytest.mark.parametrize("source", ["pilots/push.py:Push", "push:Push"])
def test_a_pilots_modules_and_data_are_staged_but_not_its_logs_secrets_or_neighbours(tmp_path, monkeypatch, source):
    folder, staged = pilot_folder(tmp_path / "pilots").parent, StagedFiles()
    monkeypatch.chdir(tmp_path if "/" in source else folder)
    with fresh_user_modules(), tracking_pilot_files([source], staged):
        load_pilots({"rov": source}, ["rov"])["rov"].make().start(type("Briefing", (), {"seed": 0}))
    found = {path.relative_to(folder).as_posix() for path in staged.files}
    assert found == {"push.py", "late.py", "lib/__init__.py", "lib/gains.py", "force.txt"}
    assert staged.import_paths == [folder] and not {"lib", "lib.gains", "push"} & sys.modules.keys()


def test_compare_reads_sweeps_by_combination_and_draws_alike_ones_together(swept, beside, capsys):
    other = shutil.copytree("all", "<i>other")
    table = json.loads(json.dumps(swept[2]))
    table["rows"][3] |= {"success": False, "stopped_by": "crash", "sim_time": None, "vehicles": {}}
    Path(other, "sweep.json").write_text(json.dumps(table))
    compare([Path("all"), Path("all/sweep.csv"), Path(other)], Path("both.html"), as_json=True)
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [each["successes"] for each in groups] == [0, 2, 0, 2, 0, 1, 0, 2] and groups[5]["seeds"] == [0, 1, 2]
    assert (groups[1]["settings"], groups[1]["pilot"]) == (["water.current=[0, 0, 0]", "rules.time_limit=6"], "Push")
    assert groups[1]["time"]["mean"] == swept[2]["combinations"][1]["time_to_succeed"]["mean"]
    shown = ReportPage(Path("both.html"))
    assert "24 runs compared" in shown.text and "Sweeps all, <i>other" in shown.text and "i" not in dict(shown.tags)
    Path(other, "sweep.json").unlink()
    with pytest.raises(InputError, match="has not finished"):
        compare([Path(other)], Path("none.html"))


@given(st.data())
def test_a_damaged_table_is_compared_or_refused_but_never_crashes(swept, tmp_path_factory, data):
    parent = table = json.loads(json.dumps(swept[2]))
    key = data.draw(st.sampled_from(["rows", "rows", "rows", "vary", "tasks", "settings"]))
    while isinstance(parent[key], list | dict) and parent[key] and data.draw(st.integers(0, 3)):
        parent = parent[key]
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
    parent[key] = data.draw(VALUES)
    ((folder := tmp_path_factory.mktemp("damaged")) / "sweep.json").write_text(json.dumps(table))
    try:
        compare([folder], folder / "out.html")
    except InputError as error:
        assert str(error).startswith(str(folder))


def dots(tmp_path, vary):
    """The success rate chart's dots, where the nth value succeeds in n of 4 runs; and the page's text."""
    (parameter,) = parse_grid([vary], [], 1)
    outcomes = [Outcome({"a": text}, run < n, 1.0, 2.0) for n, text in enumerate(parameter.texts) for run in range(4)]
    (path := tmp_path / "page.html").write_bytes(page("", parameter_sections([parameter], outcomes), 1))
    shown = ReportPage(path)
    found = sorted((float(keys["cx"]), float(keys["cy"])) for name, keys in shown.tags if name == "circle")
    return sorted({x for x, _ in found}), [float(k["cy"]) for name, k in shown.tags if name == "circle"][:3], shown.text


@pytest.mark.parametrize(
    ("values", "middle", "title"),
    [
        ("[0, 1, 4]", 0.25, "a"),
        ("[0.001, 0.01, 1]", 1 / 3, "a (log scale)"),
        ("[[1, 0], [1, 3], [1, 4]]", 0.75, "a[1]"),
        ("[[1, 0], [2, 3], [1, 4]]", 0.5, "[2, 3]"),
        ("[<b>, true, 7]", 0.5, "<b>"),
    ],
)
def test_a_plot_places_numbers_and_one_changing_component_to_scale_and_the_rest_evenly(tmp_path, values, middle, title):
    (left, between, right), heights, text = dots(tmp_path, f"a={values}")
    assert (between - left) / (right - left) == pytest.approx(middle, abs=0.002) and title in text
    assert heights[0] - heights[1] == pytest.approx(heights[1] - heights[2], abs=0.2) and heights[0] > heights[1]


@given(st.lists(st.lists(VALUES, min_size=1, max_size=8), min_size=1, max_size=3), st.floats(-1e14, 1e14))
def test_any_values_can_be_plotted(lists, score):
    with suppress(InputError):
        grid = parse_grid([f"k{n}={to_flow(values)}" for n, values in enumerate(lists)], [], 1)
        keys = [each.key for each in grid]
        runs = [
            Outcome(dict(zip(keys, each, strict=True)), n % 2, score, abs(score))
            for n, each in enumerate(combinations(grid))
        ]
        assert not re.search(r'"[^"<>]*\b(nan|inf)\b[^"<>]*"', "".join(parameter_sections(grid, runs)))


@pytest.mark.slow
@pytest.mark.parametrize("source", ["pilots/push.py:Push", "push:Push"])
def test_a_cluster_that_cannot_see_the_pilots_folder_gives_the_same_rows(swept, tmp_path, source):
    team = shutil.copytree(swept[0], tmp_path / "team")
    command = ["sweep", team / "s.yaml", "--seeds", "0-2", "--vary", CURRENTS, "--vary", LIMITS, "--json"]
    with cluster(hidden=[team]) as ray:
        options = ["--pilot", f"rov={source}", "--out", tmp_path / "there", "--ray", ray.address]
        done = ray.halocline(*command, *options, cwd=team if "/" in source else team / "pilots")
    assert done.stdout, done.stderr
    there, here = ([row | {"replay": ""} for row in table["rows"]] for table in (json.loads(done.stdout), swept[2]))
    assert there == here
