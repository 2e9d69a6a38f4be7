"""Datasets of the built-in worlds and of a user's own, and the example that learns from one."""

import numpy as np
import pytest

from halocline._datasets.generate import DatasetRequest, make_dataset
from halocline._jobs.backend import ExecutorConfig
from halocline._sim.scenario_loader import load_scenario
from halocline._usd.read_geometry import read_solids
from halocline._worlds.house.generator import MODELS
from support.common import add_mesh, new_stage, write_scenario
from support.dataset import (
    TINY,
    FrameCamera,
    check_labels,
    class_ids,
    labelled_cube,
    make,
    manifest,
    outside_boxes,
    picture,
    records,
    reproject,
)
from support.gym_envs import example

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")]
ONE_SPLIT = {"splits": {"train": 100, "val": 0, "test": 0}}


@pytest.mark.parametrize("world", ["lake", "reef", "house", "house-flooded"])
def test_labels_agree_and_a_clip_reprojects(tmp_path, world):
    camera, path = {"width": 192, "height": 108}, {"frames": 2, "rate_hz": 2}
    make(world, out := tmp_path / "data", 8, TINY | ONE_SPLIT | {"camera": camera, "path": path})
    frames, errors = records(out), []
    assert check_labels(out) >= 6
    assert {each["medium"] for each in frames} == {"air" if world == "house" else "water"}
    assert all(("sonar" in each) == (world != "house") for each in frames)
    if world.startswith("house"):
        assert all(each["light"]["lamps"] for each in frames) == (world == "house-flooded")
    assert max(outside_boxes(out, each) for each in frames) < 0.03
    for first, second in np.reshape(frames, (-1, 2)):
        one, other = FrameCamera(out, first), FrameCamera(out, second, right=True)
        start, there, error = reproject(one, other)
        # Leave out the waves, which move, and the outlines of things, where depth cannot be interpolated.
        solid = ~np.isin(picture(out, first, "semantic"), (0, class_ids(out)["water"]))
        around = [other.depth[tuple((there.astype(int) + corner).T[::-1])] for corner in np.ndindex(2, 2)]
        smooth = np.ptp(around, axis=0) < 0.05 * np.min(around, axis=0)
        errors.append(error[solid[tuple(start.astype(int).T[::-1])] & smooth])
    errors = np.concatenate(errors)
    print(f"{world}: {len(errors):,} pixels, median {np.median(errors):.3f}, {np.mean(errors < 1):.1%} within 1")
    # The rest are hidden from the second camera, or have swum on.
    assert len(errors) > 5000 and np.median(errors) < 0.1 and np.mean(errors < 1) > 0.95


def test_a_house_s_classes_are_those_of_every_room_model_and_not_only_of_the_first_house(tmp_path):
    labelled_cube(stage := new_stage(tmp_path / "vault.usda"), "/Room/Safe", "safe", (-1.9, -1.9, 0.3), 0.6)
    stage.Save()
    own = {
        "add": [{"type": "office", "file": "vault.usda", "shell": True}],
        "models": {"office": next(iter(MODELS["office"]))},
    }
    scenario = write_scenario(tmp_path / "house.yaml", world="house", house=own)
    make(scenario, out := tmp_path / "data", 1, TINY | {"outputs": []})
    stages = [load_scenario("house", seed).stage for seed in range(6)]
    houses = [{each.label for each in read_solids(stage.GetPseudoRoot(), "house")} for stage in stages]
    labels = set.union(*houses) - {"object", "vehicle"}
    assert len(labels) > max(map(len, houses)) and labels | {"safe"} <= set(class_ids(out))


def test_a_user_s_fixed_world_is_split_spatially_and_no_object_is_in_two_splits(tmp_path):
    stage = new_stage(tmp_path / "site.usda")
    add_mesh(stage, "/World/Bed", [[-60, -8, -6], [60, -8, -6], [60, 8, -6], [-60, 8, -6]], [[0, 1, 2, 3]])
    for number, x in enumerate(np.linspace(-57, 57, 40).tolist()):
        labelled_cube(stage, f"/World/Block{number}", "block", (x, number % 5 - 2, -5.6), 0.8)
    stage.Save()
    settings = {"camera": {"width": 96, "height": 64}, "outputs": [], "splits": {"train": 50, "val": 25, "test": 25}}
    make(tmp_path / "site.usda", out := tmp_path / "data", 32, settings)
    assert manifest(out)["split_by"] == "place"
    seen = [
        {found["name"] for each in records(out) if each["split"] == split for found in each["objects"]}
        for split in ("train", "val", "test")
    ]
    assert min(map(len, seen)) >= 3 and sum(map(len, seen)) == len(set.union(*seen))


def test_the_example_beats_its_baselines_on_reefs_that_it_has_not_seen(tmp_path):
    training, small = example("train_segmentation"), ["dataset.camera.width=160", "dataset.camera.height=120"]
    make_dataset(
        DatasetRequest("reef", tmp_path, 300, settings="corals", overrides=small),
        ExecutorConfig(),
        print,
        lambda *_: None,
    )
    means = {
        name: np.mean(list(training.score(tmp_path, label).values()))
        for name, label in training.train(tmp_path).items()
    }
    print(means)
    assert means["model"] > 1.5 * max(means["commonest class"], means["nearest colour"])
