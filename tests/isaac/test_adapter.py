"""The adapter, against both profiles of the stand-ins and real PhysX."""

import gc

import numpy as np
import pytest
import warp as wp
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics
from scipy.spatial.transform import Rotation
from standins import Kit
from standins.replicator import LAG

from halocline import HaloclineError
from halocline_isaac import _kit as adapter


def add_scene(stage, gravity=0.0, rate=120):
    scene = UsdPhysics.Scene.Define(stage, "/Physics")
    scene.CreateGravityDirectionAttr((0, 0, -1))
    scene.CreateGravityMagnitudeAttr(gravity)
    scene.GetPrim().AddAppliedSchema("PhysxSceneAPI")
    scene.GetPrim().CreateAttribute("physxScene:timeStepsPerSecond", Sdf.ValueTypeNames.UInt).Set(rate)


def add_box(stage, path, position=(0, 0, 0), mass=10.0, center=(0, 0, 0), inertia=(2, 3, 4), yaw=0.0):
    box = UsdGeom.Cube.Define(stage, path)
    box.CreateSizeAttr(0.5)
    box.AddTranslateOp().Set(Gf.Vec3d(*position))
    box.AddRotateZOp().Set(yaw)
    prim = box.GetPrim()
    UsdPhysics.RigidBodyAPI.Apply(prim)
    UsdPhysics.CollisionAPI.Apply(prim)
    masses = UsdPhysics.MassAPI.Apply(prim)
    masses.CreateMassAttr(mass)
    masses.CreateCenterOfMassAttr(center)
    masses.CreateDiagonalInertiaAttr(inertia)
    masses.CreatePrincipalAxesAttr(Gf.Quatf(1))
    prim.AddAppliedSchema("PhysxRigidBodyAPI")
    prim.CreateAttribute("physxRigidBody:angularDamping", Sdf.ValueTypeNames.Float).Set(0)
    return prim


def saved_stage(folder):
    stage = Usd.Stage.CreateNew(str(folder / "other.usda"))
    add_scene(stage, rate=240)
    add_box(stage, "/Other")
    stage.Save()
    return folder / "other.usda"


def pushing(bodies, forces, torques):
    arrays = [wp.array(np.array(rows, np.float32), device=bodies.device) for rows in (forces, torques)]
    return adapter.before_step(lambda dt: bodies.apply(*arrays))


class EventRecorder:
    """Notes each event. Only its subscriptions keep it alive."""

    def __init__(self, heard):
        self.heard = heard

    def subscribe(self):
        return [
            adapter.on_physics_ready(lambda: self.heard.append("ready")),
            adapter.before_step(self.before),
            adapter.after_step(lambda dt: self.heard.append("after")),
            adapter.on_stop(lambda: self.heard.append("stop")),
        ]

    def before(self, dt):
        self.heard.append(round(1 / dt))


def test_step_callbacks_fire_after_the_warm_up_through_stop_and_a_new_stage(kit, tmp_path):
    add_scene(kit.stage)
    heard = []
    subscriptions = EventRecorder(heard).subscribe()
    gc.collect()
    for _ in range(2):
        adapter.play()
        assert adapter.physics_is_ready() and adapter.is_playing()
        assert adapter.simulation_time() == pytest.approx(2 / 120)
        kit.step()
        adapter.stop()
        assert adapter.is_stopped() and not adapter.physics_is_ready()
    adapter.play()
    adapter.open_stage(saved_stage(tmp_path))
    adapter.play()
    kit.step()
    assert heard == [*["ready", 120, "after", "stop"] * 2, "ready", "stop", "ready", 240, "after"]
    for subscription in subscriptions * 2:
        subscription.close()
    assert kit.live() == kit.log == []


@settings(max_examples=12)
@given(st.lists(st.sampled_from(["play", "pause", "stop", "new stage", "update", "subscribe", "close"]), max_size=12))
def test_a_subscription_gets_each_step_once_whatever_came_before(profile, actions):
    with Kit(profile) as kit:
        steps = []
        subscriptions = [adapter.before_step(steps.append)]
        moves = {
            "new stage": kit.usd.new_stage,
            "subscribe": lambda: subscriptions.append(adapter.before_step(steps.append)),
            "close": lambda: subscriptions and subscriptions.pop(0).close(),
        }
        for action in [*actions, "play"]:
            (moves.get(action) or getattr(kit, action))()
        steps.clear()
        kit.step()
        assert len(steps) == len(subscriptions)
        for subscription in subscriptions:
            subscription.close()
        assert kit.live() == kit.log == []


def test_a_step_may_stop_the_run_and_close_its_own_subscription(kit):
    steps = []

    def once(dt):
        steps.append(dt)
        subscription.close()
        adapter.stop()

    subscription = adapter.after_step(once)
    kit.play()
    kit.step(3)
    kit.update()
    assert len(steps) == 1 and adapter.is_stopped() and kit.live() == []


def test_step_callbacks_fire_for_a_world_that_never_updates_the_application():
    with Kit("5.1"):
        from omni.isaac.core import World

        heard = []
        subscriptions = EventRecorder(heard).subscribe()
        for _ in range(2):
            world = World(physics_dt=1 / 200)
            world.reset()
            world.step(render=False)
            world.reset()
            world.step(render=False)
            world.stop()
            World.clear_instance()
        assert heard == ["ready", 200, "after", "stop"] * 4
        for subscription in subscriptions:
            subscription.close()


def test_forces_and_torques_act_in_the_world_frame_about_the_centre_of_mass(kit):
    add_scene(kit.stage)
    add_box(kit.stage, "/A", (5, 0, 0), center=(0.2, 0, 0), yaw=90)
    add_box(kit.stage, "/B", (0, 5, 0), yaw=90)
    kit.play()
    bodies = adapter.PhysxBodies(["/B", "/A"])
    assert bodies.transforms().numpy()[0] == pytest.approx([0, 5, 0, 0, 0, 0.5**0.5, 0.5**0.5], abs=1e-6)
    subscription = pushing(bodies, [(0, 0, 0), (10, 0, 0)], [(6, 0, 0), (0, 0, 0)])
    kit.step(120)
    subscription.close()
    kit.step(10)
    # The world's x is the yawed body's -y, about which its inertia is 3.
    assert bodies.velocities().numpy() == pytest.approx(np.array([[0, 0, 0, 2, 0, 0], [1, 0, 0, 0, 0, 0]]), abs=1e-3)
    assert bodies.transforms().ptr == bodies.transforms().ptr


@pytest.mark.parametrize("articulated", [False, True])
def test_a_force_on_one_of_two_jointed_bodies_moves_both(kit, articulated):
    add_scene(kit.stage)
    root = UsdGeom.Xform.Define(kit.stage, "/Pair").GetPrim()
    add_box(kit.stage, "/Pair/A", mass=30)
    add_box(kit.stage, "/Pair/B", (1, 0, 0), mass=10)
    add_box(kit.stage, "/Free", (0, 5, 0))
    joint = UsdPhysics.RevoluteJoint.Define(kit.stage, "/Pair/Joint")
    joint.CreateBody0Rel().SetTargets(["/Pair/A"])
    joint.CreateBody1Rel().SetTargets(["/Pair/B"])
    joint.CreateLocalPos0Attr((1, 0, 0))
    if articulated:
        UsdPhysics.ArticulationRootAPI.Apply(root)
    kit.play()
    bodies = adapter.PhysxBodies(["/Pair/B", "/Free", "/Pair/A"])
    subscription = pushing(bodies, [(40, 0, 0), (0, 0, 0), (0, 0, 0)], [(0, 0, 0), (0, 0, 0), (1, 0, 0)])
    kit.step(120)
    assert bodies.velocities().numpy()[:, 0] == pytest.approx([1, 0, 1], abs=0.01)
    assert bodies.velocities().numpy()[:, 3] == pytest.approx([0, 0, 0.5], abs=0.02)
    assert bodies.mass_properties()[0] == pytest.approx([10, 10, 30])
    subscription.close()


def test_mass_properties_are_in_the_prims_own_axes_and_physx_obeys_new_ones(kit):
    add_scene(kit.stage)
    add_box(kit.stage, "/A", center=(0.1, 0, 0), yaw=30)
    add_box(kit.stage, "/B", (0, 5, 0))
    kit.play()
    bodies = adapter.PhysxBodies(["/A", "/B"])
    axes = Rotation.from_euler("xyz", (20, 30, 40), degrees=True).as_matrix()
    inertia = axes @ np.diag([3.0, 4.0, 6.0]) @ axes.T
    bodies.set_mass_properties(1, 20.0, (0, 0.2, 0), inertia)
    masses, centers, inertias = bodies.mass_properties()
    assert masses == pytest.approx([10, 20])
    assert centers == pytest.approx(np.array([[0.1, 0, 0], [0, 0.2, 0]]))
    assert inertias == pytest.approx(np.array([np.diag([2, 3, 4]), inertia]), abs=1e-4)
    subscription = pushing(bodies, [(0, 0, 0), (120, 0, 0)], [(0, 0, 0), (0, 0, 120)])
    kit.step()
    assert bodies.velocities().numpy()[1] == pytest.approx([0.05, 0, 0, *np.linalg.inv(inertia)[2]], abs=1e-3)
    subscription.close()


def test_rows_that_a_loose_match_adds_are_left_out(kit):
    add_scene(kit.stage)
    for index, path in enumerate(["/World/Spare/Hull", "/World/Hull", "/World/Buoy"]):
        add_box(kit.stage, path, (0, 2 * index, 0), mass=index + 1)
    kit.settings.set("/physics/tensors/recursiveLeafPatternMatch", True)
    kit.play()
    bodies = adapter.PhysxBodies(["/World/Hull", "/World/Buoy"])
    subscription = pushing(bodies, [(2, 0, 0), (6, 0, 0)], np.zeros((2, 3)))
    kit.step(120)
    assert bodies.transforms().numpy()[:, 1] == pytest.approx([2, 4])
    assert bodies.velocities().numpy()[:, 0] == pytest.approx([1, 2], abs=1e-3)
    assert bodies.mass_properties()[0] == pytest.approx([2, 3])
    assert kit.pose("/World/Spare/Hull")[0] == 0
    subscription.close()


def test_bodies_exist_only_from_play_until_stop(kit):
    add_box(kit.stage, "/A")
    with pytest.raises(HaloclineError, match="Press Play"):
        adapter.PhysxBodies(["/A"])
    kit.play()
    for paths in (["/A", "/Missing"], ["/Missing"]):
        with pytest.raises(HaloclineError, match="/Missing: PhysX has no rigid body"):
            adapter.PhysxBodies(paths)
    bodies = adapter.PhysxBodies(["/A"])
    kit.stop()
    with pytest.raises(Exception, match="died at Stop"):
        bodies.transforms()
    bodies.close()


def test_a_frame_comes_once_and_carries_the_time_that_it_shows(kit):
    add_scene(kit.stage, gravity=10.0)
    add_box(kit.stage, "/A")
    UsdGeom.Camera.Define(kit.stage, "/A/Eye")

    def pixels(shot):
        fallen = -shot.camera.transform.ExtractTranslation()[2]
        return np.full((shot.height, shot.width, 4), 7), np.full((shot.height, shot.width), fallen)

    kit.pixels = pixels
    kit.play()
    product = adapter.RenderProduct("/A/Eye", 8, 6, "cpu")
    for _ in range(LAG + 1):
        assert product.frame() is None
        kit.update()
    kit.run(1.0)
    frame = product.frame()
    assert product.frame() is None
    assert frame.time == pytest.approx(adapter.simulation_time() - LAG / 60)
    kit.update(10)
    assert product.frame().time > frame.time
    assert (frame.rgba.shape, frame.rgba.dtype, frame.depth.shape) == ((6, 8, 4), wp.uint8, (6, 8))
    assert frame.depth.numpy() == pytest.approx(5 * frame.time**2, rel=0.01)
    product.close()
    product.close()
    assert product.frame() is None and kit.live() == []
    kit.stop()
    assert UsdGeom.XformCache().GetLocalToWorldTransform(kit.stage.GetPrimAtPath("/A")) == Gf.Matrix4d(1)


def test_two_render_products_of_one_camera_are_independent_and_leave_the_file_alone(kit, tmp_path):
    UsdGeom.Camera.Define(kit.stage, "/Eye")
    kit.stage.Export(str(tmp_path / "eye.usda"))
    adapter.open_stage(tmp_path / "eye.usda")
    first, second = (adapter.RenderProduct("/Eye", 8, 6, "cpu") for _ in range(2))
    first.close()
    kit.update(LAG + 1)
    assert second.frame() is not None and not adapter.has_unsaved_edits()
    second.close()
    with pytest.raises(HaloclineError, match="/Nothing: there is no camera"):
        adapter.RenderProduct("/Nothing", 8, 6, "cpu")


def test_stages_open_close_and_are_edited(kit, tmp_path):
    heard = []
    subscriptions = [
        adapter.on_stage_closing(lambda: heard.append(("closing", bool(adapter.stage().GetPrimAtPath("/Other"))))),
        adapter.on_stage_opened(lambda: heard.append(("opened", bool(adapter.stage().GetPrimAtPath("/Other"))))),
    ]
    adapter.open_stage(saved_stage(tmp_path))
    assert heard == [("closing", False), ("opened", True)] and not adapter.has_unsaved_edits()
    add_box(adapter.stage(), "/New")
    kit.select("/New")
    assert adapter.has_unsaved_edits() and adapter.selection() == ["/New"]
    with pytest.raises(HaloclineError, match=r"missing\.usda: Isaac Sim could not open it"):
        adapter.open_stage(tmp_path / "missing.usda")
    for subscription in subscriptions:
        subscription.close()


def test_keys_the_gamepad_the_menu_and_updates_reach_their_callbacks(kit):
    heard = []
    subscriptions = [
        adapter.on_key(lambda *event: heard.append(event)),
        adapter.on_gamepad(lambda *event: heard.append(event)),
        adapter.add_menu_item("Halocline", lambda: heard.append("menu")),
        adapter.on_update(lambda: heard.append("update")),
    ]
    kit.press("W")
    kit.release("W")
    kit.right_button(True)
    kit.move("LEFT_STICK_UP", 0.5)
    kit.click_menu("Window/Halocline")
    kit.update()
    assert heard == [("W", True), ("W", False), ("RIGHT_BUTTON", True), ("LEFT_STICK_UP", 0.5), "menu", "update"]
    assert len(kit.live()) == 6
    for subscription in subscriptions:
        subscription.close()
    assert kit.live() == []
    adapter.set_viewport_camera("/Eye")
    assert kit.viewport.camera_path == "/Eye"


@pytest.mark.parametrize("options", [{"headless": True}, {"bare": True}])
def test_input_and_the_viewport_are_optional(profile, options):
    with Kit(profile, **options) as kit:
        subscriptions = [adapter.on_key(print), adapter.on_gamepad(print)]
        adapter.set_viewport_camera("/Eye")
        assert kit.live() == [] and adapter.has_ui() != kit.headless
        for subscription in subscriptions:
            subscription.close()


def test_version_settings_and_log(kit):
    assert adapter.version().startswith(kit.profile)
    assert (adapter.extension_path() / "config/extension.toml").is_file()
    kit.settings.set("/exts/halocline.isaac/shown", False)
    assert (adapter.get_setting("shown", True), adapter.get_setting("unset", 3)) == (False, 3)
    adapter.log_info("a")
    adapter.log_warning("b")
    adapter.log_error("c")
    assert kit.log == [("info", "a"), ("warning", "b"), ("error", "c")]
