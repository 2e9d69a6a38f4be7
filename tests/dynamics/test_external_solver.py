"""The step under another solver, here a few lines of NumPy. tests/isaac has the same against PhysX."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Gf, Usd, UsdGeom, UsdPhysics

import halocline
from halocline._sensors.base import sampler_of
from halocline._sim.simulation import core_of
from halocline._usd.editing import make_buoyant, write_environment
from support.common import DEVICE, UNDAMPED, G, block, new_stage, slab
from support.external_solver import coupled_sim, one_vehicle, steps


@settings(max_examples=6)
@given(st.lists(st.floats(0, 20), min_size=6, max_size=6), st.lists(st.floats(-1, 1), min_size=6, max_size=6))
def test_any_added_mass_gives_the_headless_integrators_motion(shares, push):
    model = block(added_mass=np.multiply(shares, [10, 10, 10, 0.08, 0.08, 0.07]).tolist(), **UNDAMPED)
    document = {"vehicles": one_vehicle(model, rpy_deg=[10, 20, 30]), "water": {"current": [0.2, 0, 0]}}
    ours, (theirs, _) = (
        halocline.load({"version": 1, "world": "open-water", "dt": 0.01, **document}),
        coupled_sim(document),
    )
    for sim in (ours, theirs):
        sim.vehicles["v"].apply_wrench(np.multiply(push, [5, 5, 5, 0.05, 0.05, 0.05]))
    ours.step(40)
    steps(theirs, 40)
    for name in ("position", "orientation", "linear_velocity", "angular_velocity"):
        assert getattr(theirs.vehicles["v"], name) == pytest.approx(getattr(ours.vehicles["v"], name), abs=2e-3)


def test_a_body_on_the_floor_presses_with_its_weight_in_water_and_has_collided_once():
    stone = block(mass=25, added_mass=[250] * 3 + [1] * 3)
    sim, _ = coupled_sim({"vehicles": one_vehicle(stone, (0, 0, -9.85)), "props": [slab()]}, floor=-9.875)
    steps(sim, 200)
    assert 25 * G - sim._view.force[0, 2] == pytest.approx(15 * G, rel=1e-4)
    assert sim.vehicles["v"].telemetry().collisions[0] == 1


@pytest.mark.parametrize("late", [False, True])
def test_an_imu_integrates_to_rest_through_a_landing(late):
    imu = {"name": "imu", "type": "imu", "noise": 0, "rate_hz": 20}
    sim, _ = coupled_sim(
        {"vehicles": one_vehicle(block(mass=25, **UNDAMPED), (0, 0, -9.5), sensors=[imu])}, floor=-9.875
    )
    sensor, speeds = sim.vehicles["v"].sensors["imu"], [0.0]
    read = (lambda: sensor.measure(sampler_of(sensor).sample_at(sim.time))) if late else sensor.read
    read()
    for _ in range(20):
        steps(sim, 5)
        speeds.append(speeds[-1] + (read().linear_acceleration[0, 2] - G) * 0.05)
    assert min(speeds) < -1.5 and speeds[-1] == pytest.approx(0, abs=1e-4)


def test_a_late_picture_gets_the_pose_of_its_own_time():
    sim, _ = coupled_sim({"vehicles": one_vehicle(block(**UNDAMPED), sensors=[{"name": "imu", "type": "imu"}])})
    sim.vehicles["v"].apply_wrench([10, 0, 0, 0, 0, 0])
    steps(sim, 130)
    imu = sim.vehicles["v"].sensors["imu"]
    assert sampler_of(imu).sample_at(1.0).position[0, 0] == pytest.approx(0.5 * 1.0 * 1.01, abs=1e-4)
    assert sampler_of(imu).sample_at(0.1) is None and sampler_of(imu).sample_at(1.4) is None


def test_sensors_follow_edits_to_the_stage():
    down = {"name": "down", "type": "altimeter", "rpy_deg": [0, 90, 0], "rate_hz": 100, "noise": 0}
    sim, stage = coupled_sim({"vehicles": one_vehicle(block(), (0, 0, -5), sensors=[down]), "props": [slab()]})

    def altitude():
        sim._next_scan = 0.0
        steps(sim, 2)
        return sim.vehicles["v"].sensors["down"].read().range[0]

    assert altitude() == pytest.approx(5, abs=0.01)
    for z in (-9.5, -8.5):
        stage.GetAttributeAtPath("/World/Floor.xformOp:translate").Set(Gf.Vec3d(0, 0, z))
        assert altitude() == pytest.approx(-5.5 - z, abs=0.01)
    scene = core_of(sim).scene
    stage.GetAttributeAtPath("/World/Floor.xformOp:translate").Set(Gf.Vec3d(0, 0, -12.5))
    assert altitude() == pytest.approx(7, abs=0.01) and core_of(sim).scene is scene
    UsdGeom.Cube.Define(stage, "/World/Crate").AddTranslateOp().Set((0, 0, -8))
    assert altitude() == pytest.approx(2, abs=0.01)
    stage.RemovePrim("/World/Crate")
    assert altitude() == pytest.approx(7, abs=0.01)
    UsdGeom.Imageable(stage.GetPrimAtPath("/World/Floor")).MakeInvisible()
    assert altitude() == np.inf


def test_water_that_is_tuned_acts_at_once_and_its_surface_does_not_jump():
    sim, stage = coupled_sim({"vehicles": one_vehicle(block(**UNDAMPED), (0, 0, -60)), "water": {"waves": {"hs": 0.5}}})
    steps(sim, 50)
    points = np.random.default_rng(0).uniform(-20, 20, (30, 2))
    before = sim.water.height(points)
    write_environment(stage, "test", "water.density", 1100)
    write_environment(stage, "test", "water.current", (1.0, 0.0, 0.0))
    sim.sync_stage()
    assert sim.water.height(points) == pytest.approx(before, abs=1e-4)
    steps(sim, 10)
    assert sim.vehicles["v"].linear_velocity[0, 2] == pytest.approx(0.1 * G * 0.1, rel=0.01)


def test_an_invalid_setting_is_reported_and_changes_nothing(caplog):
    sim, stage = coupled_sim({"vehicles": one_vehicle(block())})
    stage.GetAttributeAtPath("/World/Scenario.halocline:water:density").Set(5.0)
    steps(sim, 2)
    assert sim.water.density == 1000 and "water.density" in caplog.text


def rigid_cube(stage, path, z, y=0):
    shape = UsdGeom.Cube.Define(stage, path)
    shape.AddTranslateOp().Set((0, y, z))
    shape.AddScaleOp().Set((1.0, 0.5, 0.25))
    UsdPhysics.RigidBodyAPI.Apply(shape.GetPrim())
    UsdPhysics.MassAPI.Apply(shape.GetPrim()).CreateDensityAttr(400)
    return shape.GetPrim()


def test_bodies_that_were_made_to_float_do_so_without_isaac_sim_too(tmp_path):
    stage = new_stage(tmp_path / "mine.usda")
    for path, z, y in (("/A/Box", 0.0, 0), ("/B/Box", 0.1, 5)):
        assert make_buoyant(rigid_cube(stage, path, z, y), "mine.usda") == (pytest.approx(1.0), [])
    stage.Save()
    sim = halocline.load(tmp_path / "mine.usda", device=DEVICE)
    sim.step(8000)
    assert [sim.vehicles[name].position[0, 2] for name in ("box", "box_2")] == pytest.approx([0.05, 0.05], abs=1e-4)


def test_a_body_that_cannot_float_is_refused_and_left_as_it_was():
    stage = Usd.Stage.CreateInMemory()
    body = rigid_cube(stage, "/Box", 0)
    empty = UsdGeom.Xform.Define(stage, "/Empty").GetPrim()
    with pytest.raises(halocline.InputError, match="metres with z up"):
        make_buoyant(body, "mine.usda")
    UsdGeom.SetStageUpAxis(stage, "Z")
    UsdGeom.SetStageMetersPerUnit(stage, 1)
    UsdPhysics.RigidBodyAPI(body).CreateKinematicEnabledAttr(True)
    text = stage.GetRootLayer().ExportToString()
    for prim, cause in ((body, "/Box is kinematic"), (empty, "/Empty has no hull, collider or mesh")):
        with pytest.raises(halocline.InputError, match=cause):
            make_buoyant(prim, "mine.usda")
    assert stage.GetRootLayer().ExportToString() == text
