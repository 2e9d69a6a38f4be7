"""The key `life`, species files, and the animals on a stage."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Usd, UsdGeom

import halocline
from halocline import InputError
from halocline._sim.export import prepare_export
from halocline._sim.external.scene_sync import SceneSync
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import core_of
from halocline._usd.stage import save_stage
from halocline._worlds.animals.fish import fish_mesh
from support.common import advance, write_scenario
from support.external_solver import coupled_sim, steps
from support.life import BED, life_scene, track, watcher

SARDINE = """\
version: 1
length: [0.15, 0.2]
school: 10
look:
  height: 0.18
  marks: [{line: [[0.2, 0.01], [0.8, 0]], width: 0.02, color: [0, 0, 0.2]}]
"""
TURTLE = {"name": "Tess-1", "model": "turtle", "path": [[1, 2, 1], [3, 0, 2], [1, -2, 1]], "on_bed": True}


def life_of(life, settings=()):
    return load_scenario({"version": 1, "world": "open-water", "life": life}, settings=settings).scenario.life


def test_a_saved_stage_is_the_same_simulation_without_its_species_file_and_shows_its_animals(tmp_path):
    (tmp_path / "sardine.yaml").write_text(SARDINE)
    life = {"fish": {"bait-ball": {"species": "sardine.yaml", "count": 20, "position": [1, 2]}}, "swimmers": [TURTLE]}
    scenario = write_scenario(tmp_path / "s.yaml", life=life, props=[BED], vehicles=[watcher()], dt=0.02, seed=5)
    sim, loaded = halocline.load(scenario), load_scenario(scenario)
    prepare_export(loaded)
    save_stage(loaded.stage, tmp_path / "s.usdc")
    (tmp_path / "sardine.yaml").unlink()

    stage = Usd.Stage.Open(str(tmp_path / "s.usdc"))
    shown = np.array(UsdGeom.PointInstancer.Get(stage, "/World/Animals").GetPositionsAttr().Get())
    assert shown[:21] == pytest.approx(np.vstack([sim.fish.position, sim.swimmers["Tess-1"].position]), abs=1e-5)
    again = halocline.load(tmp_path / "s.usdc")
    assert set(again.fish.species) == {"sardine"} and again.labels == sim.labels
    assert np.array_equal(track(again, 3), track(sim, 3))
    assert np.array_equal(again.swimmers["Tess-1"].position, sim.swimmers["Tess-1"].position)

    emptied = load_scenario(tmp_path / "s.usdc", settings=["life.abundance=0"])
    assert emptied.scenario.life.is_empty and not emptied.stage.GetPrimAtPath("/World/Animals")


@settings(max_examples=6)
@given(st.integers(0, 5000), st.integers(0, 5000), st.sampled_from([0, 0.5, 1, 3]))
def test_abundance_scales_every_count(many, few, abundance):
    life = life_of({"fish": {"Fusilier": many, "clownfish": {"count": few}}}, [f"life.abundance={abundance}"])
    counts = {group.species.name: group.count for group in life.scaled.fish}
    assert counts.get("fusilier", 0) == pytest.approx(many * abundance, abs=0.5)
    assert counts.get("clownfish", 0) == pytest.approx(few * abundance, abs=0.5)


def test_a_species_that_extends_another_keeps_its_other_keys_and_has_its_own_label():
    group = life_of(
        {"fish": {"tiddler": {"count": 1, "species": {"extends": "clownfish", "habitat": {"host": "buoy"}}}}}
    ).fish[0]
    assert (group.species.name, group.species.habitat.host, group.species.habitat.range) == ("tiddler", "buoy", 0.6)
    assert len(group.species.look.marks) == 3


@settings(max_examples=10)
@given(st.floats(0.08, 0.6), st.floats(0.04, 0.4), st.floats(0, 1), st.floats(-1, 1), st.floats(-1, 1))
def test_any_look_makes_a_fish_one_unit_long_and_as_tall_as_it_says(height, width, snout, fork, taper):
    look = {
        "height": height,
        "width": width,
        "snout": snout,
        "fork": fork,
        "dorsal": {"span": [0.3, 0.7], "taper": taper},
    }
    species = life_of({"fish": {"a": {"count": 1, "species": {"length": [0.1, 0.1], "look": look}}}}).fish[0].species
    mesh = fish_mesh("a", species.look).meshes[0]
    assert np.isfinite(mesh.points).all() and mesh.colors.min() >= 0 and mesh.colors.max() <= 1
    assert mesh.bounds[:, 0] == pytest.approx([-0.5, 0.5], abs=0.01)
    assert height <= np.ptp(mesh.points[:, 2]) < max(height + 0.15, 0.26)


@pytest.mark.parametrize(
    ("life", "message"),
    [
        (
            {"fish": {"fusiler": 3}},
            'life.fish.fusiler is neither a built-in species nor a file: "fusiler". Did you mean',
        ),
        ({"fish": ["fusilier"]}, "life.fish must be a mapping"),
        ({"fish": {"fusilier": -1}}, "life.fish.fusilier must not be negative"),
        ({"fish": {"fusilier": {"school": 3}}}, "life.fish.fusilier.count is missing"),
        ({"fish": {"fusilier": {"count": 3, "radius": 2}}}, "radius needs a position"),
        ({"fish": {"fusilier": {"count": 3, "position": [1]}}}, "position must be a list of 2 or 3 numbers"),
        ({"fish": {"fusilier": 150_000}, "abundance": 2}, "life has 300,000 fish; the limit is 200,000"),
        ({"fish": {"a": {"count": 1, "species": "none.yaml"}}}, "life.fish.a.species names a file that does not exist"),
        ({"fish": {"a": {"count": 1, "species": {"length": [0.3, 0.2]}}}}, "species.length must go from the least"),
        ({"fish": {"a": {"count": 1, "species": {"extends": "parrotfish", "speed": 4}}}}, "must not exceed top_speed"),
        ({"swimmers": [TURTLE | {"path": [[0, 0, 0], [1, 0, 0]]}]}, "needs at least three different points"),
        ({"swimmers": [TURTLE, TURTLE]}, 'repeats "Tess-1"'),
    ],
)
def test_bad_life_is_refused_with_its_place(life, message):
    with pytest.raises(InputError) as error:
        life_of(life)
    assert message in str(error.value) and "\n" not in str(error.value)


def test_a_mistake_in_a_species_file_is_reported_in_that_file(tmp_path):
    (tmp_path / "sardine.yaml").write_text(SARDINE.replace("width", "widht"))
    scenario = write_scenario(tmp_path / "s.yaml", life={"fish": {"a": {"species": "sardine.yaml", "count": 1}}})
    with pytest.raises(
        InputError, match=r'sardine.yaml: look.marks\[0\].widht is not a known key. Did you mean "width"'
    ):
        load_scenario(scenario)


def test_scene_sync_moves_the_fish_in_the_session_layer_and_leaves_nothing():
    sim = life_scene({"fusilier": 12})
    stage = core_of(sim).loaded.stage
    prepare_export(core_of(sim).loaded)
    layers, saved = (stage.GetRootLayer(), stage.GetSessionLayer()), UsdGeom.Imageable.Get(stage, "/World/Animals")
    before, scenery = [layer.ExportToString() for layer in layers], SceneSync(stage)
    for _ in range(2):
        advance(sim, 1.04)
        scenery.update(sim)
        shown = UsdGeom.PointInstancer.Get(stage, "/HaloclineAnimals").GetPositionsAttr().Get()
        assert (
            np.array(shown) == pytest.approx(sim.fish.position, abs=1e-5) and saved.ComputeVisibility() == "invisible"
        )
        del stage.GetSessionLayer().rootPrims["HaloclineAnimals"]
    scenery.update(sim)
    scenery.on_stop()
    assert not stage.GetPrimAtPath("/HaloclineAnimals") and saved.ComputeVisibility() == "inherited"
    scenery.close()
    assert [layer.ExportToString() for layer in layers] == before


def test_under_another_solver_fish_swim_and_are_seen_after_a_solid_is_added():
    eye = {"name": "eye", "type": "camera", "width": 80, "height": 60}
    life = {"fish": {"fusilier": {"count": 30, "position": [0, 0, -3], "radius": 1.5}}}
    sim, stage = coupled_sim({"life": life, "props": [BED], "vehicles": [watcher(eye)]})
    start, scene, scenery = sim.fish.position, core_of(sim).scene, SceneSync(stage)
    for _ in range(3):
        scenery.update(sim)
        steps(sim, 20)
    assert core_of(sim).scene is scene and np.linalg.norm(sim.fish.position - start, axis=1).mean() > 0.1
    cube = UsdGeom.Cube.Define(stage, "/World/Crate")
    cube.CreateSizeAttr(0.5)
    cube.AddTranslateOp().Set(tuple(middle := sim.fish.position.mean(axis=0)))
    steps(sim, 20)
    assert core_of(sim).scene is not scene and (np.abs(sim.fish.position - middle).max(axis=1) > 0.3).all()
    assert sim.labels.index("fusilier") in sim.vehicles["v"].sensors["eye"].read().labels


def test_list_names_the_species(capsys):
    from halocline._cli.info import list_built_ins

    list_built_ins(as_json=True)
    assert json.loads(capsys.readouterr().out)["species"] == ["clownfish", "fusilier", "parrotfish", "surgeonfish"]
