"""Relocation: what Halocline writes still opens whole once its folder has moved and the original is gone."""

import json
import shutil
from pathlib import Path

import PIL.Image
import pytest
from pxr import Sdf, UsdGeom, UsdUtils

import halocline
from halocline._resources import resource
from support.common import block, write_scenario
from support.survey import command
from support.textures import LIGHT, QUARTERS, SQUARE, poster

EYE = {"name": "eye", "type": "camera", "noise": 0, **SQUARE}
WATCHER = {"name": "watcher", "model": block((0.01,) * 3), "position": [0, 0, 0], "sensors": [EYE]}


@pytest.fixture
def project(tmp_path):
    """With a textured poster in `meshes`."""
    (meshes := tmp_path / "my project é/meshes").mkdir(parents=True)
    poster(meshes)
    return meshes.parent


def moved(folder):
    """To another depth, under another name."""
    return Path(shutil.move(folder, Path(folder.parent, "elsewhere/deeper/renamed")))


def run(source):
    """The picture of the poster at the start, and where the watcher has fallen to a little later."""
    sim = halocline.load(source)
    rgb = sim.vehicles["watcher"].sensors["eye"].read().rgb[0]
    assert rgb[10::20, 10::20].astype(int) == pytest.approx(QUARTERS, abs=1)
    sim.step(40)
    return rgb.tolist(), sim.vehicles["watcher"].position.tolist()


def save(capsys, scenario, out, *flags):
    status, _, errors = command(capsys, "stage", scenario, "--out", out, *flags)
    assert status == 0, errors


def named_by(stage):
    names = []
    UsdUtils.ModifyAssetPaths(Sdf.Layer.OpenAsAnonymous(str(stage)), lambda name: names.append(name) or name)
    return names


def photos_of(capsys, stage):
    status, output, errors = command(capsys, "map", stage, "--out", stage.with_suffix(".png"), "--json", "--force")
    assert status == 0, errors
    return [Path(photo) for marker in json.loads(output)["markers"] for photo in marker["photos"]]


@pytest.mark.parametrize(
    ("out", "keys"),
    [
        ("s.usda", {"world": "meshes/poster.usda"}),
        ("out/new/s.usdc", {"world": "layered.usda"}),
        ("out/s.usd", {"props": [{"name": "p", "model": "meshes/poster.usda"}]}),
        ("out/s.usda", {"world": "meshes/poster.usdz"}),
        ("out/s.usdz", {"world": "meshes/poster.usdz"}),
        ("out/s.usdz", {"world": "layered.usda"}),
    ],
)
def test_a_saved_stage_moves_with_its_project(project, capsys, monkeypatch, out, keys):
    monkeypatch.chdir(project)
    UsdUtils.CreateNewUsdzPackage(str(project / "meshes/poster.usda"), str(project / "meshes/poster.usdz"))
    Path("layered.usda").write_text(
        '#usda 1.0\n(\nupAxis = "Z"\nmetersPerUnit = 1\nsubLayers = [@meshes/poster.usda@]\n)'
    )
    before = run(write_scenario(Path("s.yaml"), vehicles=[WATCHER], **keys | LIGHT))
    save(capsys, "s.yaml", out)
    monkeypatch.chdir(project.parent)
    project = moved(project)
    if out.endswith("z"):
        shutil.rmtree(project / "meshes")
    assert run(project / out) == before


def test_a_moved_stage_can_be_saved_again_and_moved_again(project, capsys):
    scenario = write_scenario(project / "s.yaml", world="meshes/poster.usda", vehicles=[WATCHER], **LIGHT)
    save(capsys, scenario, project / "out/first.usda")
    project = moved(project)
    save(capsys, project / "out/first.usda", project / "second.usda")
    assert named_by(project / "out/first.usda") == ["../meshes/quarters.png"]
    assert named_by(project / "second.usda") == ["./meshes/quarters.png"]
    run(moved(project) / "second.usda")


def test_a_stage_in_a_linked_folder_opens_by_either_name(project, tmp_path, capsys):
    (real := tmp_path / "scratch/disk/out").mkdir(parents=True)
    (project / "out").symlink_to(real)
    scenario = write_scenario(project / "s.yaml", world="meshes/poster.usda", vehicles=[WATCHER], **LIGHT)
    save(capsys, scenario, project / "out/s.usda")
    assert run(project / "out/s.usda") == run(real / "s.usda")


def test_a_stage_saved_straight_into_the_home_folder_still_finds_its_project(project, capsys, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent))
    scenario = write_scenario(project / "s.yaml", world="meshes/poster.usda", vehicles=[WATCHER], **LIGHT)
    save(capsys, scenario, project.parent / "Desktop/s.usda")
    run(moved(project.parent / "Desktop") / "s.usda")


def test_photos_move_and_nothing_is_left_in_halocline_s_install(project, capsys):
    shipped = resource("config", "observations", "photos", "table.jpg")
    PIL.Image.new("RGB", (8, 8)).save(project / "own.png")
    (project / "notes.csv").write_text(f"title,x,y,photo\nOurs,1,1,{shipped}\nOwn,2,2,own.png\n")
    rov, life = {"name": "rov", "model": "bluerov2"}, {"fish": {"fusilier": 3}}
    scenario = write_scenario(project / "s.yaml", world="pool", observations="notes.csv", vehicles=[rov], life=life)
    (project / "s-files").mkdir()
    (project / "s-files/table.jpg").write_text("the user's")
    for _ in range(2):
        save(capsys, scenario, project / "s.usda", "--force")
    text = (project / "s.usda").read_text()
    assert str(resource()) not in text and str(project.parent) not in text
    project = moved(project)
    ours, own = photos_of(capsys, project / "s.usda")
    assert (ours, own) == (project / "s-files/table-2.jpg", project / "own.png")
    assert ours.read_bytes() == shipped.read_bytes() and (project / "s-files/table.jpg").read_text() == "the user's"
    assert len(list((project / "s-files").iterdir())) == 2


@pytest.mark.parametrize("source", ["poster.usda", "poster.usdz"])
def test_an_imported_vehicle_takes_its_textures_with_it(tmp_path, capsys, source):
    (cad := tmp_path / "cad").mkdir()
    stage, _ = poster(cad)
    body = UsdGeom.Cube.Define(stage, "/Body")
    body.AddTranslateOp().Set((2.1, 0, 0))
    stage.Save()
    UsdUtils.CreateNewUsdzPackage(str(cad / "poster.usda"), str(cad / "poster.usdz"))
    status, _, errors = command(
        capsys, "import", "vehicle", cad / source, "--neutral", "--out", tmp_path / "v/sub.yaml"
    )
    assert status == 0, errors
    shutil.rmtree(cad)
    folder = moved(tmp_path / "v")
    vehicles = [{"name": "sub", "model": "sub.yaml", "position": [0, 0, 0], "sensors": []}, WATCHER]
    run(write_scenario(folder / "s.yaml", vehicles=vehicles, **LIGHT))
