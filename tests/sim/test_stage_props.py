"""Props under an external solver, where the stage must agree with the simulation."""

import numpy as np
import pytest
from pxr import Gf, UsdGeom, UsdPhysics

from halocline import InputError
from halocline._device import get_device
from halocline._sim.external.simulation import ExternalSimulation
from halocline._sim.scenario_loader import load_scenario
from halocline._sim.simulation import core_of
from support.common import DEVICE, G, block, slab
from support.external_solver import EulerSolver, coupled_sim, one_vehicle, steps

SCENE = {"vehicles": one_vehicle(block()), "props": [slab("crate", (4, 0, -5), (1, 1, 1))]}
QUARTER = [0, 0, 0.5**0.5, 0.5**0.5]


def ahead(sim):
    return float(sim.raycast([0, 0, -5], [1, 0, 0])[0])


def on_stage(stage, point=(0, 0, 0)):
    to_world = UsdGeom.Xformable(stage.GetPrimAtPath("/World/Crate")).ComputeLocalToWorldTransform(0)
    return list(to_world.Transform(Gf.Vec3d(*point)))


def test_a_scripts_changes_reach_the_session_layer_with_no_rebuild_and_end_with_the_run():
    sim, stage = coupled_sim(SCENE)
    crate, scene, saved = sim.props["crate"], core_of(sim).scene, stage.GetRootLayer().ExportToString()
    body = stage.GetPrimAtPath("/World/Crate/Body")
    crate.set_state([9, 0, -5], QUARTER)
    steps(sim, 2)
    assert on_stage(stage, (1, 0, 0)) == pytest.approx([9, 1, -5]) and ahead(sim) == pytest.approx(8.5)
    crate.hide()
    steps(sim, 2)
    assert UsdGeom.Imageable(body).ComputeVisibility() == "invisible" and ahead(sim) == np.inf
    assert UsdPhysics.CollisionAPI(body).GetCollisionEnabledAttr().Get() is False
    crate.show()
    steps(sim, 2)
    assert UsdPhysics.CollisionAPI(body).GetCollisionEnabledAttr().Get() and ahead(sim) == pytest.approx(8.5)
    assert core_of(sim).scene is scene and stage.GetRootLayer().ExportToString() == saved
    sim.close()
    assert on_stage(stage) == [4, 0, -5] and not stage.GetSessionLayer().rootPrims


def test_a_prop_that_is_dragged_or_hidden_in_the_editor_follows_with_no_rebuild():
    sim, stage = coupled_sim(SCENE)
    prim, scene = stage.GetPrimAtPath("/World/Crate"), core_of(sim).scene
    prim.GetAttribute("xformOp:translate").Set(Gf.Vec3d(7, 0, -5))
    steps(sim, 1)
    assert sim.props["crate"].position[0].tolist() == [7, 0, -5] and ahead(sim) == pytest.approx(6.5)
    UsdGeom.Imageable(prim).MakeInvisible()
    steps(sim, 1)
    assert not sim.props["crate"].visible[0] and ahead(sim) == np.inf and core_of(sim).scene is scene


@pytest.mark.parametrize("hidden", [False, True])
def test_a_moved_prop_stays_put_when_another_edit_reloads_the_scene(hidden):
    sim, stage = coupled_sim(SCENE)
    crate, scene = sim.props["crate"], core_of(sim).scene
    crate.set_state([9, 0, -5], QUARTER)
    if hidden:
        crate.hide()
    UsdGeom.Cube.Define(stage, "/World/Added").AddTranslateOp().Set(Gf.Vec3d(30, 0, -5))
    steps(sim, 1)
    assert core_of(sim).scene is not scene and ahead(sim) == pytest.approx(29 if hidden else 8.5)
    crate.show()
    crate.set_state([2, 0, -5])
    assert ahead(sim) == pytest.approx(1.5)


def test_a_prop_that_is_a_rigid_body_has_the_solvers_pose_and_cannot_be_set():
    loaded = load_scenario({"version": 1, "world": "open-water", "props": SCENE["props"]})
    UsdPhysics.RigidBodyAPI.Apply(loaded.stage.GetPrimAtPath("/World/Crate"))
    view = lambda paths: EulerSolver(loaded.stage, paths)  # noqa: E731
    sim = ExternalSimulation(loaded.stage, "test", 0.01, view, get_device(DEVICE))
    steps(sim, 100)
    assert sim.props["crate"].position[0] == pytest.approx([4, 0, -5 - G * 1.01 / 2], abs=1e-3)
    with pytest.raises(InputError, match="moves with /World/Crate, which is a rigid body"):
        sim.props["crate"].set_state([0, 0, 0])
    assert not loaded.stage.GetSessionLayer().rootPrims
