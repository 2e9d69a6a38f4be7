"""What an earlier release stored still opens, whole. `stored/N` holds a sample of each format at version N.

The survey is a plane, 6 m deep in its middle, that falls by 0.1 m for each metre east.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import halocline
from support.survey import command


@pytest.fixture(params=sorted(each.name for each in (Path(__file__).parents[1] / "stored").iterdir()))
def run_json(request, tmp_path, monkeypatch, capsys):
    """Runs a command among copies of the samples, and gives its JSON."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parents[1] / "stored" / request.param, tmp_path / "stored"))

    def run_json(line):
        status, out, errors = command(capsys, *line.split(), "--json")
        assert status == 0, errors
        return json.loads(out)

    return run_json


@pytest.mark.parametrize("name", ["scenario.yaml", "stage.usdc"])
def test_scenario_opens_with_its_vehicle_survey_species_and_observations(run_json, name):
    sim = halocline.load(name)
    rov = sim.vehicles["rov"]
    rov.command(np.zeros(8))
    sim.step(10)
    assert set(rov.sensors) == {"imu", "compass", "pressure", "dvl"}
    assert rov.position[0] == pytest.approx([0, 0, -2], abs=0.02)
    assert list(sim.fish.species) == ["snapper"] * 12
    assert run_json("trim rov.yaml")["mass"] == 17.4
    (point,) = run_json(f"measure {name} 5,0")["points"]
    assert (point["bed_depth"], point["measured"]) == (pytest.approx(6.5, abs=0.01), True)
    assert [each["title"] for each in run_json(f"map {name} --out map.png --resolution 0.4")["markers"]] == [
        "Pale colony"
    ]


def test_run_is_compared_and_its_bag_replayed(run_json):
    (group,) = run_json("compare run --out runs.html")["groups"]
    assert (group["seeds"], group["successes"], group["time"]["mean"]) == ([7], 1, 0.9)
    replay = run_json("navigate scenario.yaml --bag run/bag --out replay")
    assert replay["topics"]["/rov/imu"]["messages"] == 46 and replay["estimate_error"]["worst"] < 0.05


def test_dataset_settings_are_followed(run_json):
    assert run_json("dataset scenario.yaml --settings settings.yaml --frames 1 --workers 1 --out data")["frames"] == 1
    coco = json.loads(Path("data/annotations.json").read_text())
    assert [each["name"] for each in coco["categories"]] == ["litter", "fish"] and coco["images"][0]["width"] == 32


def test_site_is_known_for_an_export_and_replaced(run_json):
    Path("site/index.html").write_text("old")
    run_json("export survey.usdc --out site --force")
    assert Path("site/index.html").read_text().startswith("<!doctype")


def test_an_empty_list_of_observations_leaves_a_saved_stage_no_markers(run_json):
    assert run_json("map stage.usdc --out map.png --resolution 0.4 --set observations=[]")["markers"] == []
