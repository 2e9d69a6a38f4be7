"""The scatter rules, on beds whose shape is known."""

import logging

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import UsdGeom
from scipy.spatial.distance import pdist

import halocline
from halocline._errors import InputError
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import core_of
from halocline._spec.schema import ConfigPath, parse_record
from halocline._spec.worlds import SCATTER_KINDS, ReefSpec
from halocline._usd.prims import add_polygons, write_settings
from halocline._usd.stage import new_stage, save_stage
from halocline._worlds.reef import populate, scatter
from halocline._worlds.reef.kinds import prototype
from support.common import DEVICE, block

ANYWHERE = {"bottom": "any", "zones": ["flat", "crest", "slope", "lagoon"], "patchiness": 0, "slope_deg": [0, 90]}


def ramp(side=40.0, depth=10.0, rise=0.0, middle=(0.0, 0.0), label="terrain"):
    """A square plane that rises eastward."""
    stage, half = new_stage(), side / 2
    points = np.array(
        [[x, y, rise * x - depth] for x, y in ((-half, -half), (half, -half), (half, half), (-half, half))]
    )
    bed = add_polygons(stage.GetDefaultPrim(), "bed", points, np.array([[0, 1, 2, 3]]), [0.4] * 3, "constant")
    UsdGeom.Xformable(bed).AddTranslateOp().Set((*middle, 0.0))
    write_settings(bed, {"label": label})
    return stage


def only(name, **keys):
    return {"scatter": {kind: {"density": 0} for kind in SCATTER_KINDS} | {name: ANYWHERE | keys}, "health": "healthy"}


def scatter_poses(stage, keys, seed=0, level=0.0):
    populate(stage, parse_record(ReefSpec, keys, ConfigPath("test")), seed, level)
    return poses(stage)


def poses(stage):
    """For each label, its instances' matrices as USD works them out, with a row for each axis and one for the place."""
    return {
        prim.GetAttribute("halocline:label").Get(): np.array(instancer.ComputeInstanceTransformsAtTime(0, 0))
        @ np.array(instancer.ComputeLocalToWorldTransform(0))
        for prim in stage.Traverse()
        if (instancer := UsdGeom.PointInstancer(prim))
    }


@pytest.mark.parametrize("patchiness", [0, 1])
def test_density_and_health_are_as_asked(patchiness):
    keys = only(
        "columnar", density=0.5, size=[0.02, 0.02], patchiness=patchiness, health={"bleached": 0.3, "dead": 0.1}
    )
    found = scatter_poses(ramp(150.0), keys)
    counts = np.array([len(found[f"{state}columnar-coral"]) for state in ("", "bleached-", "dead-")])
    assert counts.sum() == pytest.approx(0.5 * 149**2, rel=0.05)
    assert counts / counts.sum() == pytest.approx([0.6, 0.3, 0.1], abs=0.02)
    # The counts of points that fall at random have a variance equal to their mean.
    squares = np.histogram2d(*np.concatenate(list(found.values()))[:, 3, :2].T, 40, [(-70, 70)] * 2)[0]
    dispersion = squares.var() / squares.mean()
    assert dispersion > 2.5 if patchiness else dispersion == pytest.approx(1.0, abs=0.15)


@settings(max_examples=8)
@given(st.floats(0.2, 0.6), st.floats(6, 10), st.floats(-50, 50), st.integers(0, 2**63 - 1))
def test_instances_stand_on_the_bed_within_their_depths_and_sizes(rise, shallowest, level, seed):
    keys = only("rock", density=1.0, depth=[shallowest, shallowest + 2], size=[0.2, 0.5])
    found = scatter_poses(ramp(30.0, 9.0 - level, rise), keys, seed, level)["rock"]
    x, _, z = found[:, 3, :3].T
    assert z == pytest.approx(rise * x - 9.0 + level, abs=0.003)
    assert shallowest - 0.002 < (level - z).min() < shallowest + 0.3 and (level - z).max() < shallowest + 2.002
    sizes = np.linalg.norm(found[:, :3, :3], axis=2)
    assert 0.199 < sizes.min() < 0.23 and 0.43 < sizes.max() < 0.501


@pytest.mark.parametrize(("span", "grows"), [([0, 25], False), ([25, 28], True), ([28, 90], False)])
def test_a_rule_keeps_to_its_slopes(span, grows):
    assert bool(scatter_poses(ramp(20.0, rise=0.5), only("rock", density=1.0, slope_deg=span))) == grows


def test_orientation_follows_heading_lean_and_tilt():
    def axes(kind="rock", **keys):
        (found,) = scatter_poses(ramp(20.0, rise=0.5), only(kind, density=1.0, size=[0.1, 0.1], **keys)).values()
        return found[:, :3, :3] / 0.1

    turned = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    assert np.abs(axes(heading_deg=90, lean=0, tilt_deg=0) - turned).max() < 1e-3
    assert np.abs(axes(lean=1, tilt_deg=0)[:, 2] - np.array([-1, 0, 2]) / 5**0.5).max() < 3e-3
    assert 19.0 < np.degrees(np.arccos(axes(lean=0, tilt_deg=20)[:, 2, 2])).max() < 20.1
    assert axes("fan", lean=0, tilt_deg=0)[:, 0, 0].max() < -0.85


def test_colonies_crowd_each_other_out():
    found = scatter_poses(ramp(15.0), only("massive", density=3.0, size=[1, 1]))["massive-coral"]
    assert len(found) > 130 and pdist(found[:, 3, :3]).min() > 0.6


def test_bleaching_whitens_the_same_colonies():
    healthy, bleached = (
        scatter_poses(ramp(20.0), only("table", density=0.3) | {"health": each}) for each in ("healthy", "bleached")
    )
    assert np.array_equal(healthy["table-coral"], bleached["bleached-table-coral"])
    live, white, dead = (prototype("table", 0, state)[2].mean(axis=0) for state in ("healthy", "bleached", "dead"))
    assert (white > live).all() and (live > dead).all() and np.ptp(white) < 0.1


def test_a_rule_with_a_new_name_adds_to_the_built_in_one():
    keys = only("deep", kind="rock", density=1.0, depth=[12, 14])
    keys["scatter"]["rock"] = ANYWHERE | {"density": 1.0, "depth": [6, 8]}
    depths = -scatter_poses(ramp(20.0, rise=0.5), keys)["rock"][:, 3, 2]
    assert np.histogram(depths, [5.9, 8.1, 11.9, 14.1])[0].astype(bool).tolist() == [True, False, True]


def test_a_huge_bed_in_map_coordinates_is_thinned_to_the_limit(monkeypatch):
    monkeypatch.setattr(scatter, "MAX_INSTANCES", 3000)
    middle = (512_345.0, 9_380_000.0)
    x, y, z = scatter_poses(ramp(4000.0, 20.0, 0.002, middle), only("rock", density=5.0))["rock"][:, 3, :3].T
    assert 2700 < len(x) <= 3000 and np.ptp(x) > 3000 and np.abs(y - middle[1]).max() < 2000
    assert z == pytest.approx(0.002 * (x - middle[0]) - 20.0, abs=0.003)


def test_a_users_bed_gets_invented_life_once_and_room_for_what_stands_there(tmp_path):
    save_stage(ramp(24.0, rise=0.2), tmp_path / "bed.usda")
    scenario = {
        "version": 1,
        "world": str(tmp_path / "bed.usda"),
        "reef": {"density": 3},
        "vehicles": [{"name": "v", "model": block((0.6, 0.6, 0.3)), "position": [0, 0, -9.6]}],
        "props": [{"name": "pipe", "model": "box", "position": [0, 6, 0], "size": [14, 0.4, 0.4], "on_bed": True}],
    }
    sim = halocline.load(scenario, device=DEVICE)
    stage = core_of(sim).loaded.stage
    marks = [prim.GetAttribute("halocline:invented").Get() for prim in stage.Traverse() if UsdGeom.PointInstancer(prim)]
    assert len(marks) > 10 and all(marks)
    assert sim.raycast([0, 0, -9.6], [0, 0, -1]) == pytest.approx(0.4, abs=1e-3)
    x, y, _ = np.concatenate(list(poses(stage).values()))[:, 3, :3].T
    assert np.hypot(x, y).min() > 0.8 and np.abs(y - 6)[np.abs(x) < 7].min() > 0.6

    save_stage(stage, tmp_path / "grown.usdc")
    again = load_scenario(
        scenario | {"world": str(tmp_path / "grown.usdc"), "reef": {"density": 3, "health": "dead"}}
    ).stage
    assert sum(map(len, poses(again).values())) == len(x)
    assert all(label.startswith("dead-") for label in poses(again) if label.endswith("coral"))
    with pytest.raises(InputError, match=r'reef\.shape is only for "world: reef"'):
        load_scenario(scenario | {"reef": {"shape": "atoll"}})


def test_a_stage_with_no_bed_is_refused_and_one_too_deep_gets_a_warning(caplog):
    with pytest.raises(InputError, match="has no bed for a reef to grow on"):
        scatter_poses(ramp(label="wall"), {})
    with caplog.at_level(logging.WARNING, "halocline"):
        assert not scatter_poses(ramp(depth=900.0), {})
    assert "900.0 to 900.0 m deep" in caplog.text
