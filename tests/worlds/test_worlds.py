import numpy as np
import pytest
import trimesh
from pxr import UsdGeom

import halocline
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import core_of
from halocline._worlds.noise import SimplexNoise
from support.common import alone, block, world


def points_of(stage, path):
    mesh = UsdGeom.Mesh(stage.GetPrimAtPath(path))
    matrix = np.array(mesh.ComputeLocalToWorldTransform(0))
    return np.array(mesh.GetPointsAttr().Get()) @ matrix[:3, :3] + matrix[3, :3]


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_lake_has_what_the_mission_needs(seed):
    sim = halocline.load("lake-pipeline", seed=seed)
    stage, marks, rov = core_of(sim).loaded.stage, core_of(sim).loaded.prop_prims, sim.vehicles["rov"]
    heights = points_of(stage, "/World/Terrain")[:, 2]
    assert heights.min() < -10 and heights.max() > 8

    line = points_of(stage, "/World/Pipeline/Pipe")[1:-1].reshape(-1, 16, 3).mean(axis=1)
    chord = (line[-1] - line[0])[:2] / np.linalg.norm((line[-1] - line[0])[:2])
    assert np.linalg.norm(np.diff(line, axis=0), axis=1).sum() >= 60
    assert np.ptp(line[:, :2] @ [-chord[1], chord[0]]) > 2
    west, south, east, north = core_of(sim).scenario.tasks[0].area
    assert ((line[:, :2] > (west, south)) & (line[:, :2] < (east, north))).all()

    leak = np.array(UsdGeom.Xformable(stage.GetPrimAtPath("/World/Pipeline/Leak")).ComputeLocalToWorldTransform(0))[
        3, :3
    ]
    assert sim.raycast(leak + np.array([0, 0, 3]), [0, 0, -1]) == pytest.approx(3, abs=0.07)
    for number in range(1, 5):
        gate = marks[f"gate{number}"].position
        assert gate[2] < -2.5 and sim.raycast(gate + marks[f"gate{number}"].pose[:3, 0], [0, 0, -1]) > 3
    assert rov.docked[0] and -0.2 < rov.position[0, 2] < 0 and rov.telemetry().station_distance[0] < 1e-6


def test_the_seed_moves_the_pipeline_the_leak_and_the_gates():
    first, again, other = (load_scenario("lake", seed) for seed in (1, 1, 2))
    assert np.array_equal(points_of(first.stage, "/World/Terrain"), points_of(again.stage, "/World/Terrain"))
    for name in ("pipeline", "gate1", "gate2", "gate3", "gate4"):
        assert np.array_equal(first.prop_prims[name].target, again.prop_prims[name].target)
        assert np.linalg.norm(first.prop_prims[name].target - other.prop_prims[name].target) > 0.1


def test_the_pool_is_25_by_12_and_a_half_by_5():
    sim = world(world="pool")
    assert sim.raycast([0, 0, -1], [[1, 0, 0], [0, -1, 0], [0, 0, -1], [0, 0, 1]]) == pytest.approx(
        [12.5, 6.25, 4, np.inf]
    )


def test_jitter_stays_within_its_bounds_and_ignores_other_props():
    gate = {"name": "start", "model": "gate", "position": [10, 0, -3], "jitter": [1, 2, 0.3]}

    def placed(seed, *others):
        return (
            load_scenario({"version": 1, "world": "open-water", "props": [*others, gate]}, seed)
            .prop_prims["start"]
            .position
        )

    shifts = np.array([placed(seed) for seed in range(25)]) - [10, 0, -3]
    assert (np.abs(shifts) <= [1, 2, 0.3]).all() and (np.ptp(shifts, axis=0) > [1, 2, 0.3]).all()
    assert np.array_equal(placed(3), placed(3, {"name": "other", "model": "buoy", "jitter": [1, 1, 1]}))


def test_a_users_mesh_stands_on_the_bed(tmp_path):
    trimesh.creation.box((1000, 1000, 600)).export(tmp_path / "crate.stl")
    crate = {
        "name": "crate",
        "model": str(tmp_path / "crate.stl"),
        "units": "mm",
        "position": [3, 1, 0.3],
        "on_bed": True,
    }
    sim = world(world="pool", props=[crate])
    assert sim.raycast([3, 1, 0], [0, 0, -1]) == pytest.approx(4.4) and "crate" in sim.labels


def test_a_start_under_the_bed_is_refused():
    with pytest.raises(halocline.InputError, match=r"position is under the bed, which is at z = -5.00"):
        alone(block(), (0, 0, -6), world="pool")


def test_simplex_noise_is_continuous_bounded_and_centred():
    noise, (x, y) = SimplexNoise(np.random.default_rng(0)), np.random.default_rng(1).uniform(-50, 50, (2, 100_000))
    values = noise(x, y)
    assert 0.9 < np.abs(values).max() <= 1 and abs(values.mean()) < 0.02
    assert np.abs(noise(x + 1e-3, y + 1e-3) - values).max() < 0.02


@pytest.mark.parametrize(("model", "width", "actuators"), [("bluerov2", 0.338, 6), ("bluerov2-heavy", 0.575, 8)])
def test_the_visual_models_have_the_vehicles_size(model, width, actuators):
    sim, rov = alone(model)
    extent = np.ptp(core_of(sim).scene.meshes[0].points, axis=0)
    assert extent[:2] == pytest.approx([0.457, width], abs=0.015) and rov.num_actuators == actuators


def test_with_no_position_a_boat_starts_at_its_draft_and_a_submersible_under_water():
    def start(mass):
        vehicle = {"name": "v", "model": {"hull": {"box": [2, 1, 0.5]}, "mass": mass}}
        scenario = {"version": 1, "world": "open-water", "water": {"level": 3}, "vehicles": [vehicle]}
        return halocline.load(scenario).vehicles["v"].position[0, 2]

    assert (start(200), start(1000)) == pytest.approx((3 + 0.25 - 0.1, 1))
