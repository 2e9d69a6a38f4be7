"""A scenario's description is kept only while it is true."""

import pytest

from halocline._console.operator.scenario_menu import ScenarioArgs, build_menu, parse_selection
from halocline._sim.scenario_loader import load_scenario
from halocline._usd.editing import write_environment
from halocline._usd.prims import write_settings
from support.common import cli, slab, write_scenario

CALM = "Flat calm water with no bed."
OPEN = "A BlueROV2 Heavy 5 m down in calm water with no bed."
ROV = {"name": "rov", "model": "bluerov2", "sensors": []}


def description_of(source, *settings):
    return load_scenario(source, None, settings).scenario.description


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"props": [slab()]}, ""),
        ({"water": {"waves": {"hs": 1}}}, ""),
        ({"props": [slab()], "description": "A survey."}, "A survey."),
        ({"vehicles": [ROV], "seed": 4, "water": None}, CALM),
    ],
)
def test_a_changed_world_loses_its_description(keys, expected):
    assert description_of({"version": 1, "world": "open-water", **keys}) == expected


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["water.waves.hs=1"], ""),
        (["world=pool", "vehicles.rov.position=[0, 0, -2]"], ""),
        (["vehicles.rov.position.2=-9"], ""),
        (["description=Rough.", "water.waves.hs=1"], "Rough."),
        (["dt=0.005", "recording.readings=false", "vehicles.rov.position=[0, 0, -5]"], OPEN),
    ],
)
def test_a_changed_scenario_loses_its_description(settings, expected):
    assert description_of("open-water", *settings) == expected


def test_another_vehicle_at_the_console_is_not_called_by_the_first_ones_name():
    offers = build_menu(recipe := ScenarioArgs("open-water", None, ()), recipe.prepare())
    assert parse_selection({"scenario": 0}, offers).args.prepare().scenario.description == OPEN
    assert parse_selection({"scenario": 0, "model": "remus100"}, offers).args.prepare().scenario.description == ""


def test_a_saved_stage_keeps_its_description_until_it_is_changed(tmp_path):
    load_scenario("open-water").stage.Export(path := str(tmp_path / "saved.usdc"))
    assert description_of(path) == OPEN and description_of(path, "water.waves.hs=1") == ""
    assert description_of({"version": 1, "world": path, "vehicles": [ROV]}) == ""


def test_a_saved_rover_keeps_its_description(tmp_path):
    keys = {"description": "A rover by the pool.", "vehicles": [{"name": "rover", "model": "rover"}]}
    load_scenario({"version": 1, "world": "pool", **keys}).stage.Export(path := str(tmp_path / "saved.usdc"))
    assert description_of(path) == keys["description"]


def test_a_stage_that_was_saved_under_its_worlds_description_loses_it(tmp_path):
    stage = load_scenario({"version": 1, "world": "open-water", "props": [slab()]}).stage
    write_settings(stage.GetPrimAtPath("/World/Scenario"), {"description": CALM})
    stage.Export(path := str(tmp_path / "saved.usdc"))
    assert description_of(path) == ""


def test_a_report_of_a_seabed_does_not_say_that_there_is_none(tmp_path):
    path = write_scenario(tmp_path / "survey.yaml", vehicles=[ROV], props=[slab(label="terrain")])
    assert cli("run", path, "--duration", 0.1, "--out", tmp_path / "run").returncode == 0
    assert "no bed" not in (tmp_path / "run/report.html").read_text()


def test_a_slider_in_the_editor_ends_the_description(tmp_path):
    write_environment(stage := load_scenario("open-water").stage, "the stage", "water.waves.hs", 1.0)
    stage.Export(path := str(tmp_path / "saved.usdc"))
    assert description_of(path) == ""
