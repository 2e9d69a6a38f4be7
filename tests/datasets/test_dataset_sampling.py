"""Viewpoint and scene sampling follow a dataset's settings, and its clear and underwater images show one scene."""

import json
import re

import numpy as np
import pytest
from scipy.stats import kstest

from halocline._datasets.generate import DatasetRequest
from halocline._datasets.scenes import DatasetScene
from halocline._device import get_device
from halocline._errors import InputError
from halocline._sim.simulation import core_of
from support.common import DEVICE, add_mesh, new_stage, slab
from support.dataset import (
    CRATE,
    FLOOR,
    TINY,
    FrameCamera,
    contents,
    labelled_cube,
    make,
    manifest,
    picture,
    records,
    yard,
)

BARE = {"outputs": [], "views_per_scene": 100, "splits": {"train": 100, "val": 0, "test": 0}}
SMALL = BARE | {"camera": {"width": 96, "height": 64}}
RED_CRATE = CRATE | {"color": [0.8, 0.1, 0.1]}
PLAIN = [slab(position=(0, 0, -5.5), size=(30, 30, 1), label="terrain"), RED_CRATE]


def distances(out):
    """To the middle of the one object's box in each frame; NaN where it is not annotated."""
    boxes = ([found["box3d"]["center"] for found in each["objects"]] for each in records(out))
    return np.array([np.linalg.norm(each[0]) if each else np.nan for each in boxes])


@pytest.mark.parametrize(("least", "most", "water"), [(1, 7, "IB"), (6, 8, "IB"), (1, 7, "3C")])
def test_aimed_frames_show_their_target_at_uniformly_distributed_distances(tmp_path, least, most, water):
    scenario = yard(tmp_path, props=PLAIN, water={"type": water})
    make(scenario, out := tmp_path / "data", 40, SMALL | {"view": {"distance": [least, most], "aimed": 1}})
    found = distances(out)
    assert least - 0.001 < found.min() and found.max() < most + 0.001
    assert kstest(found, "uniform", (least, most - least)).pvalue > 0.01
    assert [each["target"]["distance"] for each in records(out)] == pytest.approx(found, abs=0.002)


def test_a_target_too_small_for_a_thumbnail_is_still_shown_from_afar(tmp_path):
    can = RED_CRATE | {"size": [0.15, 0.15, 0.15], "position": [0, 0, -4.925]}
    settings = BARE | {"camera": {"width": 320, "height": 180}, "view": {"distance": [4, 5], "aimed": 1}}
    make(yard(tmp_path, props=[PLAIN[0], can]), out := tmp_path / "data", 6, settings)
    assert ((distances(out) >= 4) & (distances(out) <= 5)).all()


def test_with_no_distance_range_the_camera_comes_as_near_as_turbid_water_needs(tmp_path):
    can = RED_CRATE | {"size": [0.15, 0.15, 0.15], "position": [0, 0, -1.5]}
    settings = SMALL | {"water": {"type": "5C", "turbidity": 4}, "view": {"aimed": 1}, "light": {"lamps": 0}}
    make(yard(tmp_path, props=[FLOOR, can]), out := tmp_path / "data", 6, settings)
    # Three and a half attenuation lengths, at 1.4 + 4 x 0.93 per metre.
    assert (distances(out) < 3.5 / 5.1).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"view": {"distance": [1, 6]}, "water": {"type": ["II", "5C"]}}, "type 5C with turbidity 0 hides all beyond"),
        ({"view": {"distance": [1, 6]}, "water": {"turbidity": [0, 3]}}, "with turbidity 3 hides all beyond"),
        ({"view": {"distance": [1, 14]}}, "there is no room for a camera"),
        ({"view": {"distance": 3, "pitch_deg": [-90, -80]}}, "there is no room for a camera"),
        ({"view": {"distance": [1, 6]}, "labels": {"min_pixels": 500}}, "none covers 500 pixels"),
        ({"view": {"aimed": 1}, "objects": {"count": 0}, "labels": {"classes": {"bed": "terrain"}}}, "no labelled"),
        ({"objects": {"count": 99}, "view": {"area": [-2, -2, 2, 2]}}, "asks for at least 99, but a scene has room"),
        ({"scenario": {"sun.cloud": {"between": [0, 0.1]}}}, "each view draws its own light.cloud"),
    ],
)
def test_settings_that_the_world_or_the_water_cannot_meet_are_refused_before_any_frame(tmp_path, settings, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        make(yard(tmp_path, props=[FLOOR, RED_CRATE]), tmp_path / "data", 1, SMALL | settings)
    assert not (tmp_path / "data").exists()


def test_a_scene_has_as_many_objects_as_were_asked_for(tmp_path):
    order = DatasetRequest(
        str(yard(tmp_path, props=[FLOOR])), tmp_path / "data", 1, overrides=["dataset.objects.count=70"]
    )
    things = core_of(DatasetScene(order.source(), "train", 0, get_device(DEVICE)).sim).scene.objects
    assert len({things[number].name.split("/")[0] for number in range(1, things.count + 1)} - {""}) == 70


def test_only_the_listed_water_types_are_sampled(tmp_path):
    make(yard(tmp_path), out := tmp_path / "data", 6, BARE | TINY | {"scenario": {"water.type": ["III"]}})
    assert {each["water"]["type"] for each in records(out)} == {"III"}


def test_a_clip_keeps_within_the_ranges_of_pitch_and_roll(tmp_path):
    settings = {"view": {"pitch_deg": 20, "roll_deg": 0}, "path": {"frames": 4, "rate_hz": 1}}
    make(yard(tmp_path), out := tmp_path / "data", 4, BARE | TINY | settings)
    # How far the camera's right and its axis rise.
    rises = np.array([each["camera_to_world"] for each in records(out)])[:, 2, [0, 2]]
    assert rises == pytest.approx(np.tile([0, -np.sin(np.radians(20))], (4, 1)), abs=1e-6)


def test_a_frame_made_alone_is_the_one_made_among_the_others(tmp_path):
    settings = SMALL | {"view": {"distance": [2, 6]}, "path": {"frames": 2}, "outputs": ["clear"]}
    make(scenario := yard(tmp_path), tmp_path / "all", 6, settings)
    make(scenario, tmp_path / "some", None, settings, only=[2, 5])
    some = {name: digest for name, digest in contents(tmp_path / "some").items() if "/train/" in name}
    assert len(some) == 6 and some.items() <= contents(tmp_path / "all").items()


def test_a_dataset_begun_with_another_sampler_is_not_resumed(tmp_path):
    make(scenario := yard(tmp_path), out := tmp_path / "data", 1, BARE | TINY)
    (out / "manifest.json").write_text(json.dumps({key: v for key, v in manifest(out).items() if key != "sampler"}))
    with pytest.raises(InputError, match="holds a dataset that was made"):
        make(scenario, out, 2, BARE | TINY)
    assert len(records(out)) == 1


def pairs(folder, props, pitch, **light):
    settings = SMALL | {
        "camera": {"width": 96, "height": 64, "noise": 0, "white_balance": 0, "exposure": 0.7},
        "outputs": ["clear", "depth"],
        "view": {"pitch_deg": pitch, "distance": 2.5, "aimed": 1},
        "water": {"type": "IB", "snow": 0},
        "light": {"lamps": 0, "cloud": 0} | light,
    }
    make(yard(folder, props=props), out := folder / "data", 3, settings)
    return [
        (FrameCamera(out, each), picture(out, each, "images"), picture(out, each, "clear")) for each in records(out)
    ]


@pytest.mark.parametrize("pitch", [-35, 0])
def test_outside_snell_s_window_the_clear_picture_mirrors_the_bed_and_shows_no_sky(tmp_path, pitch):
    bed = slab(position=(0, 0, -5.5), size=(400, 400, 1), label="terrain") | {"color": [0.6, 0.05, 0.05]}
    for eye, _, clear in pairs(tmp_path, [bed, RED_CRATE | {"position": [0, 0, -2]}], pitch):
        rays = eye.rays(eye.pixels)
        zenith = np.degrees(np.arccos(rays[..., 2] / np.linalg.norm(rays, axis=-1)))
        surface, red = np.abs(eye.points()[..., 2]) < 0.01, clear[..., 0] > 1.5 * clear[..., 2]
        critical = np.degrees(np.arcsin(1 / 1.333))
        mirror, window = surface & (zenith > critical + 2) & (zenith < 80), surface & (zenith < critical - 4)
        assert mirror.sum() > 300 and red[mirror].mean() > 0.99
        assert not red[window].any() and (window.sum() > 300 or pitch == 0)


def test_shadows_fall_in_the_same_place_with_and_without_the_water(tmp_path):
    for eye, wet, clear in pairs(tmp_path, PLAIN, 80, elevation_deg=25):
        bed = np.abs(eye.points()[..., 2] + 5) < 0.005
        # The water dims the bed smoothly, so the steps between neighbours are those of the shadow's edge.
        steps = [np.diff(each[..., 1].astype(float))[bed[:, 1:] & bed[:, :-1]] for each in (wet, clear)]
        assert np.abs(steps[1]).max() > 10 and np.corrcoef(*steps)[0, 1] > 0.9


@pytest.mark.parametrize("path", [{}, {"frames": 8, "speed": 2, "rate_hz": 2}])
def test_no_frame_shows_an_object_of_another_split(tmp_path, path):
    stage = new_stage(tmp_path / "site.usda")
    add_mesh(stage, "/World/Bed", [[-21, -8, -6], [21, -8, -6], [21, 8, -6], [-21, 8, -6]], [[0, 1, 2, 3]])
    for number, x in enumerate(np.linspace(-20.5, 20.5, 60).tolist()):
        labelled_cube(stage, f"/World/Block{number}", "block", (x, 2 * (number % 5) - 4, -5.6), 0.8)
    stage.Save()
    settings = {"camera": {"width": 96, "height": 64}, "outputs": [], "water": {"type": ["I"]}, "path": path}
    make(tmp_path / "site.usda", out := tmp_path / "data", 40, settings)
    seen = [
        {found["name"] for each in records(out) if each["split"] == split for found in each["objects"]}
        for split in ("train", "val", "test")
    ]
    assert manifest(out)["split_by"] == "place" and all(seen)
    assert sum(map(len, seen)) == len(set.union(*seen))
