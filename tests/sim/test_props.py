"""Moving, hiding and showing props, against closed forms and scenarios that are loaded with them already so."""

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Gf, Sdf, UsdGeom
from scipy.spatial.transform import Rotation

import halocline
from halocline import InputError
from halocline._sim.simulation import core_of
from support.common import DEVICE, UNDAMPED, add_mesh, advance, alone, block, grid_faces, new_stage, slab, world
from support.life import BED, life_scene, track, variant


def quat(rpy_deg):
    return Rotation.from_euler("xyz", rpy_deg, degrees=True).as_quat()


def crate(position=(4, 0, -5), size=(1, 1, 1), name="crate", **keys):
    return slab(name, position, size, **keys)


def ahead(sim, env=0, start=(0, 0, -5)):
    return float(sim.raycast(start, [1, 0, 0], env=env)[0])


def test_each_environment_has_its_own_pose_and_visibility():
    sim = world(props=[crate()], num_envs=4)
    prop = sim.props["crate"]
    prop.set_state(position=[[7, 0, -5], [9, 0, -5]], envs=[2, 1])
    prop.set_state(orientation=quat([0, 0, 45]), envs=1)
    prop.hide([False, False, False, True])
    assert [ahead(sim, env) for env in range(4)] == pytest.approx([3.5, 9 - 0.5**0.5, 6.5, np.inf], abs=1e-5)
    assert prop.position[:, 0].tolist() == [4, 9, 7, 4] and prop.visible.tolist() == [True, True, True, False]
    assert prop.orientation[1] == pytest.approx(quat([0, 0, 45]))
    prop.set_state(position=[20, 0, -5])
    assert ahead(sim, 3) == np.inf
    prop.show()
    assert ahead(sim, 3) == pytest.approx(19.5)


_POINT = st.tuples(*[st.floats(-4, 4)] * 3)
_CHANGE = st.tuples(st.integers(0, 10), st.integers(0, 1), st.sampled_from(["hide", "show", "reset"]) | _POINT)


@pytest.fixture(scope="module", params=[0, 5e5])
def many(request):
    """Eleven boxes in two environments, and the point that they lie about, which may be in map coordinates."""
    middle = np.array([request.param, request.param, -20])
    props = [
        crate(np.add(middle, [n - 5, n % 3, 0]), (0.5, 1, 1.5), f"p{n}", rpy_deg=[n, 0, 30 * n]) for n in range(11)
    ]
    return world(props=props, num_envs=2), middle


@settings(max_examples=25)
@given(changes=st.lists(_CHANGE, max_size=25))
def test_after_any_changes_rays_and_clearances_are_those_of_the_boxes_closed_forms(many, changes):
    (sim, middle), random = many, np.random.default_rng(len(changes))
    sim.reset()
    for number, env, change in changes:
        if change == "reset":
            sim.reset(env)
        elif isinstance(change, str):
            getattr(sim.props[f"p{number}"], change)(env)
        else:
            sim.props[f"p{number}"].set_state(middle + change, random.normal(size=4), env)
    origins, half = random.uniform([-6, -6, 6], [6, 6, 18], (2, 3)), np.array([0.25, 0.5, 0.75])
    clearances = core_of(sim).scene.clearance(middle + origins, 100.0, batched=True)
    for env, origin in enumerate(origins):
        rays = random.uniform(-4, 4, (300, 3)) - origin
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        ranges, nearest = np.full(len(rays), np.inf), np.inf
        for prop in (each for each in sim.props.values() if each.visible[env]):
            back = Rotation.from_quat(prop.orientation[env]).inv()
            start = back.apply(middle + origin - prop.position[env])
            planes = (np.array([-half, half])[:, None] - start) / back.apply(rays)
            enter, leave = planes.min(axis=0).max(axis=1), planes.max(axis=0).min(axis=1)
            ranges = np.minimum(ranges, np.where(enter < leave, enter, np.inf))
            nearest = min(nearest, np.linalg.norm(np.maximum(np.abs(start) - half, 0)))
        # A ray that grazes an edge may go either way.
        assert np.isclose(sim.raycast(middle + origin, rays, env=env), ranges, rtol=0, atol=2e-3).mean() > 0.99
        assert clearances[env] == pytest.approx(nearest, abs=1e-3)


QUIET = {"noise": 0, "position": [0.2, 0, 0], "rpy_deg": [0, 25, 0]}
SENSORS = [
    {"name": "camera", "type": "camera", "width": 160, "height": 120, **QUIET},
    {"name": "fls", "type": "imaging-sonar", "max_range": 12, **QUIET},
    {"name": "multibeam", "type": "multibeam", **QUIET},
    {"name": "dvl", "type": "dvl", **QUIET},
    {"name": "proximity", "type": "proximity", "max_range": 20, **QUIET},
]
SUNNY = {"sun": {"elevation_deg": 70, "azimuth_deg": 20}, "daylight": 50000}
THERE = {"position": [3, 0.3, -6], "rpy_deg": [10, 20, 35]}


def sensed(target, num_envs=1):
    props = [slab(position=(0, 0, -8), material="plastic", label="terrain"), *target]
    return alone(block(), (0, 0, -5), sensors=SENSORS, docked=True, props=props, num_envs=num_envs, **SUNNY)


def assert_senses_alike(sim, env, reference):
    own, theirs = ({name: each.read() for name, each in one.vehicles["v"].sensors.items()} for one in (sim, reference))
    for name, field in (("camera", "depth"), ("multibeam", "ranges"), ("dvl", "ranges"), ("proximity", "range")):
        same = np.isclose(getattr(own[name], field)[env], getattr(theirs[name], field)[env], rtol=1e-4, equal_nan=True)
        assert same.mean() > 0.999, name
    seen, expected = own["camera"], theirs["camera"]
    assert (np.array(sim.labels)[seen.labels[env]] == np.array(reference.labels)[expected.labels[env]]).mean() > 0.999
    # A moved prop's procedural texture goes with it, while that of one loaded there is cut from the world's.
    assert (np.abs(seen.rgb[env].astype(int) - expected.rgb[env]).max(axis=-1) > 8).mean() < 0.002
    found, wanted = seen.detections[env], expected.detections[env]
    assert [(each.name, each.bounds) for each in found] == [(each.name, each.bounds) for each in wanted]
    for one, other in zip(found, wanted, strict=True):
        assert [*one.center, *one.orientation] == pytest.approx([*other.center, *other.orientation], abs=1e-5)
    echoes, other = own["fls"].intensity[env], theirs["fls"].intensity[env]
    assert np.abs(echoes - other).mean() < 0.02 * np.abs(other).mean()
    altitudes = [one.vehicles["v"].telemetry().altitude[env] for one in (sim, reference)]
    assert altitudes[0] == pytest.approx(altitudes[1], abs=1e-4)


@pytest.mark.parametrize("model", ["box", "bin", "pipeline"])
def test_every_sensor_reads_as_if_the_prop_had_been_loaded_there_or_left_out(model):
    size = [6, 1, 0.4] if model == "pipeline" else [1, 1.4, 0.8]
    prop = {"name": "it", "model": model, "size": size, "material": "plastic", "position": [5, -2, -6.5]}
    sim, vehicle = sensed([prop], 3)
    before = vehicle.sensors["camera"].read()
    sim.props["it"].set_state(THERE["position"], quat(THERE["rpy_deg"]), envs=1)
    sim.props["it"].hide(2)
    for env, target in enumerate([[prop], [prop | THERE], []]):
        assert_senses_alike(sim, env, sensed(target, 3)[0])
    assert np.array_equal(before.depth[2], before.depth[0]) and before.detections[1][0].center == pytest.approx(
        before.detections[0][0].center
    )


def test_a_moved_props_shadow_falls_where_the_sun_puts_it():
    eye = {"name": "eye", "type": "camera", "rpy_deg": [0, 90, 0], "width": 33, "height": 33, "noise": 0}
    keys = {"sun": {"elevation_deg": 90, "azimuth_deg": 0}, "daylight": 50000, "num_envs": 3}
    props = [slab(position=(0, 0, 1), material="plastic"), crate((30, 0, 9), (9, 9, 0.1))]
    sim = world(props=[*props, {"name": "post", "model": "box", "position": [0, 0, 4], "sensors": [eye]}], **keys)
    sim.props["post"].hide()
    sim.props["crate"].set_state([0, 0, 9], envs=[1, 2])
    sim.props["crate"].hide(2)
    lit, shaded, hidden = sim.props["post"].sensors["eye"].read().rgb.mean(axis=(1, 2, 3))
    assert shaded < 0.8 * lit and hidden == pytest.approx(lit, abs=0.5)


def test_lidar_ranges_and_labels_follow_a_prop():
    lidar = {"name": "lidar", "type": "lidar", "beams": 4, "noise": 0}
    sim, vehicle = alone(block(), (0, 0, 5), sensors=[lidar], docked=True, props=[crate((4, 0, 5))], num_envs=2)
    sim.props["crate"].set_state([0, 6, 5], envs=1)
    scan = vehicle.sensors["lidar"].read()
    assert scan.ranges[:, 0] == pytest.approx(np.array([[np.inf, np.inf, 3.5, np.inf], [np.inf, np.inf, np.inf, 5.5]]))
    assert sim.labels[scan.labels[1, 0, 3]] == "box"


def test_sensors_ride_on_their_prop():
    gauge = {"name": "gauge", "type": "pressure", "position": [1, 0, 0], "noise": 0}
    sounder = {"name": "down", "type": "altimeter", "position": [0, 0, -0.6], "rpy_deg": [0, 90, 0], "noise": 0}
    sim = world(props=[slab(), crate(sensors=[gauge, sounder])], num_envs=3)
    sensors = sim.props["crate"].sensors
    assert sensors["gauge"].read().depth == pytest.approx([5] * 3, abs=1e-3)
    sim.props["crate"].set_state([[0, 0, -3], [0, 0, -3]], [[0, 0, 0, 1], quat([0, 90, 0])], envs=[1, 2])
    assert sensors["gauge"].read().depth == pytest.approx([5, 3, 4], abs=1e-3)
    assert sensors["down"].read().range[:2] == pytest.approx([4.4, 6.4], abs=1e-3)


def test_a_pinger_is_heard_from_where_its_prop_is_and_not_when_it_is_hidden():
    ears = {"name": "ears", "type": "hydrophone", "noise": 0}
    pinger = crate((30, 0, -5), (0.1, 0.1, 0.1), pinger={"frequency_khz": 30, "source_level": 170})
    sim, vehicle = alone(block(), (0, 0, -5), sensors=[ears], docked=True, props=[pinger], num_envs=3)
    sim.props["crate"].set_state([0, 10, -5], envs=1)
    sim.props["crate"].hide(2)
    advance(sim, 0.5)
    reading = vehicle.sensors["ears"].read()
    assert reading.heard[:, 1].tolist() == [True, True, False]
    assert reading.directions[:2, 1] == pytest.approx(np.eye(3)[:2], abs=0.01)
    assert reading.levels[1, 1] == pytest.approx(170 - 20, abs=0.05)


def test_the_dock_and_the_usbl_head_go_with_the_station():
    usbl, station = {"name": "usbl", "type": "usbl", "noise": 0}, {"name": "station", "model": "station"}
    sim, vehicle = alone(block(), (20, 0, -9), sensors=[usbl], docked=True, props=[station], num_envs=3)
    sim.props["station"].set_state([10, 5, 0], quat([0, 0, 90]), envs=1)
    sim.props["station"].hide(2)
    fix = vehicle.sensors["usbl"].read()
    heads, docks = np.array([[1.8, -2.3, -1.5], [12.3, 6.8, -1.5]]), np.array([[3, 0, -0.12], [10, 8, -0.12]])
    assert fix.valid.tolist() == [True, True, False]
    assert fix.range[:2] == pytest.approx(np.linalg.norm(heads - [20, 0, -9], axis=1), abs=1e-3)
    assert vehicle.telemetry().station_distance[:2] == pytest.approx(np.linalg.norm(docks - [20, 0, -9], axis=1))


def test_a_plume_rises_from_where_its_pipeline_is():
    def frames(position, change=lambda prop: None):
        pipe = {"name": "pipe", "model": "pipeline", "size": [3, 0.1, 0.2], "leak": True, "position": position}
        eye = {"name": "eye", "type": "camera", "width": 96, "height": 72}
        sim, vehicle = alone(block(), (0, -4, -5), (0, 0, 90), [eye], True, props=[pipe], num_envs=3)
        change(sim.props["pipe"])
        return vehicle.sensors["eye"].read().labels == sim.labels.index("leak")

    moved = frames([-1, 0, -6], lambda prop: (prop.set_state([1, 0, -5.5], envs=1), prop.hide(2)))
    assert moved[1].sum() > 20 and not moved[2].any()
    assert np.array_equal(moved[0], frames([-1, 0, -6])[0]) and (moved[1] != frames([1, 0, -5.5])[1]).sum() <= 2


def test_the_proximity_warning_is_of_each_environments_own_props():
    sim, vehicle = alone(block(), (0, 0, -5), props=[crate((50, 0, -5))], num_envs=2)
    sim.props["crate"].set_state([0, 0, -6], envs=1)
    status = vehicle.telemetry()
    assert status.proximity_warning.tolist() == [False, True] and status.altitude == pytest.approx([np.inf, 0.5])


def test_a_sinker_lands_on_a_floor_that_is_put_within_its_cached_clearance_and_falls_through_a_hidden_one():
    sim, body = alone(block(mass=20), (0, 0, -5), props=[slab(position=(0, 0, -60))], num_envs=3)
    sim.step(4)
    sim.props["floor"].set_state([0, 0, -5.7], envs=[1, 2])
    advance(sim, 1.5)
    assert body.position[1:, 2] == pytest.approx([-5.2 + 0.125] * 2, abs=2e-3) and body.position[0, 2] < -6
    sim.props["floor"].hide(2)
    advance(sim, 1.5)
    assert body.position[1, 2] == pytest.approx(-5.075, abs=2e-3) and body.position[2, 2] < -6
    assert body.telemetry().collisions.tolist() == [0, 1, 1]


def test_a_body_slides_down_a_moved_ramp_as_down_one_that_was_loaded_there():
    def slide(floor, change=lambda prop: None):
        sim, body = alone(block(mass=20, friction=0.1), (0, 0, -5), (0, 20, 0), props=[floor])
        change(sim.props["floor"])
        advance(sim, 2)
        return body.position[0]

    moved = slide(slab(size=(9, 9, 1)), lambda prop: prop.set_state([0, 0, -5.75], quat([0, 20, 0])))
    assert moved[0] > 0.5
    assert moved == pytest.approx(slide(slab(position=(0, 0, -5.75), size=(9, 9, 1), rpy_deg=[0, 20, 0])), abs=2e-3)


def test_wheels_drive_on_a_moved_deck_as_on_one_that_was_loaded_there():
    def drive(z, change=lambda prop: None):
        sim, rover = alone("rover", (0, 0, 3.4), sensors=[], props=[slab(position=(0, 0, z))], dt=0.005)
        change(sim.props["floor"])
        rover.command(np.full(rover.num_actuators, 0.5))
        advance(sim, 3)
        return rover.position[0]

    moved = drive(-9, lambda prop: prop.set_state([3, 2, 2.5], quat([0, 0, 70])))
    assert np.hypot(*moved[:2]) > 1 and moved == pytest.approx(drive(2.5), abs=0.01)


def test_a_wall_that_advances_in_small_steps_pushes_a_body_ahead_of_it():
    sim, body = alone(block(), (0, 0, -5), props=[crate((-0.7, 0, -5))])
    for x in np.arange(-0.7, -0.3, 0.004):
        sim.props["crate"].set_state([x, 0, -5])
        advance(sim, 0.02)
    assert body.position[0, 0] > x + 0.5 + 0.1 - 0.005 and np.linalg.norm(body.linear_velocity) < 0.31


@pytest.mark.parametrize(("model", "z"), [("bluerov2", -5), ("rover", 3.3), ("quadcopter", 3.3)])
def test_props_that_are_put_into_a_vehicle_from_all_sides_do_not_throw_it(model, z):
    shapes = [crate((40, 0, z), (0.02, 2, 2), "sheet"), crate((50, 0, z), [0.3] * 3), crate((60, 0, z), name="big")]
    sim, vehicle = alone(model, (0, 0, z), sensors=[], props=[slab(position=(0, 0, z - 0.8)), *shapes], num_envs=12)
    random, fastest = np.random.default_rng(0), 0.0
    advance(sim, 0.4)
    for _ in range(4):
        for prop in (sim.props[each["name"]] for each in shapes):
            prop.set_state(vehicle.position + random.normal(0, 0.2, (12, 3)), random.normal(size=(12, 4)))
        for _ in range(10):
            advance(sim, 0.01)
            fastest = max(fastest, np.linalg.norm(vehicle.linear_velocity, axis=1).max())
    assert fastest < 1.5


def test_a_reset_puts_props_back_and_the_run_repeats_bit_for_bit():
    sim, body = alone(block(mass=20), (4, 0, -4), props=[crate()], num_envs=2)
    advance(sim, 1.5)
    first, prop = body.position, sim.props["crate"]
    prop.set_state([9, 0, -5])
    prop.hide(1)
    sim.reset(1)
    assert prop.position[:, 0].tolist() == [9, 4] and prop.visible.all()
    assert [ahead(sim, env) for env in range(2)] == pytest.approx([8.5, 3.5])
    sim.reset()
    advance(sim, 1.5)
    assert np.array_equal(body.position, first)


def test_a_snapshot_holds_the_props_and_one_environments_can_be_copied_to_all():
    def make(num_envs):
        return alone(block(mass=20), (7, 0, -4), props=[crate(), crate((2, 0, -5), name="other")], num_envs=num_envs)

    (sim, body), (wider, twin) = make(2), make(3)
    sim.props["crate"].set_state([7, 0, -5], quat([5, 0, 0]), envs=1)
    sim.props["other"].hide(1)
    sim.step(50)
    saved = sim.snapshot()
    advance(sim, 1.5)
    end = body.position
    sim.props["crate"].hide()
    sim.props["other"].set_state([7, 0, -4.6])
    sim.restore(saved)
    wider.restore(saved, source=1)
    assert wider.props["crate"].position[:, 0].tolist() == [7] * 3 and not wider.props["other"].visible.any()
    advance(sim, 1.5)
    advance(wider, 1.5)
    assert end[1, 2] > -4.5 and np.array_equal(body.position, end) and np.array_equal(twin.position, end[[1, 1, 1]])


def test_a_move_rebuilds_nothing():
    sim, _ = alone(block(**UNDAMPED), props=[crate()])
    sim.step()
    core = core_of(sim)
    built = core.scene, core.engine.slices, core.engine.arrays[0]
    sim.props["crate"].set_state([9, 0, -5])
    sim.props["crate"].hide()
    sim.step()
    assert all(a is b for a, b in zip(built, (core.scene, core.engine.slices, core.engine.arrays[0]), strict=True))


def test_fish_are_held_by_walls_that_are_moved_round_them():
    sides = [(1, 0), (-1, 0), (0, 1), (0, -1)]
    walls = [crate((30, 0, -3), (0.1 + 3 * abs(y), 0.1 + 3 * abs(x), 6), f"w{n}") for n, (x, y) in enumerate(sides)]
    fish = {"fusilier": variant(count=20, speed=5, habitat={"range": 30}) | {"position": [0, 0, -3]}}
    sim = life_scene(fish, props=[BED, *walls])
    inside = np.abs(sim.fish.position[:, :2]).max(axis=1) < 1.2
    assert inside.sum() > 10 and np.abs(track(sim, 15)[:, inside, :2]).max() > 2
    sim.reset()
    for number, (x, y) in enumerate(sides):
        sim.props[f"w{number}"].set_state([1.5 * x, 1.5 * y, -3])
    assert np.abs(track(sim, 15)[:, inside, :2]).max() < 1.45


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "give at least one"),
        ({"position": [1, 2]}, r"position: expected shape \(3,\) or \(2, 3\)"),
        ({"position": [0, 0, np.nan]}, "finite"),
        ({"position": [1e9, 0, 0]}, "call hide"),
        ({"position": [9, 0, -5], "orientation": [0, 0, 0, 0]}, "must not be zero"),
        ({"position": [9, 0, -5], "envs": [2]}, "numbered from 0 to 1"),
        ({"position": [9, 0, -5], "envs": [1, 1]}, "more than once"),
    ],
)
def test_a_bad_state_is_refused_and_changes_nothing(keys, message):
    sim = world(props=[crate()], num_envs=2)
    with pytest.raises(InputError, match=message):
        sim.props["crate"].set_state(**keys)
    assert sim.props["crate"].position[:, 0].tolist() == [4, 4] and ahead(sim, 1) == pytest.approx(3.5)


def test_writing_to_a_props_properties_says_what_to_call():
    prop = world(props=[crate()]).props["crate"]
    with pytest.raises(InputError, match="set_state"):
        prop.position[0, 0] = 1
    with pytest.raises(AttributeError, match="hide"):
        prop.visible = False


def as_prop(prim, **settings):
    for key, value in ({"kind": "prop"} | settings).items():
        if value:
            prim.GetPrim().CreateAttribute(f"halocline:{key}", Sdf.ValueTypeNames.String).Set(value)
    return prim


def cube(stage, path, position, size=1.0):
    shape = UsdGeom.Cube.Define(stage, path)
    shape.CreateSizeAttr(size)
    shape.AddTranslateOp().Set(Gf.Vec3d(*position))
    return shape


def opened(stage):
    stage.Save()
    return halocline.load(stage.GetRootLayer().realPath, device=DEVICE)


def test_a_prop_of_a_stage_in_centimetres_carries_the_props_inside_it(tmp_path):
    stage = new_stage(tmp_path / "site.usda", metres=0.01)
    as_prop(cube(stage, "/Table", (400, 0, -500), 100))
    as_prop(cube(stage, "/Table/Cup", (200, 0, 0), 20))
    sim = opened(stage)
    table, cup = sim.props["table"], sim.props["cup"]
    table.set_state([8, -2, -5], quat([0, 0, 90]))
    assert cup.position[0] == pytest.approx([8, 0, -5]) and ahead(sim) == pytest.approx(7.9)
    cup.set_state([3, 0, -5])
    assert table.position[0] == pytest.approx([8, -2, -5]) and ahead(sim) == pytest.approx(2.9)
    table.hide()
    assert not cup.visible[0] and ahead(sim) == np.inf


@pytest.mark.parametrize("invisible", ["/Group", "/Group/Target"])
def test_a_prop_that_is_invisible_on_its_stage_starts_hidden_and_can_be_shown(tmp_path, invisible):
    stage = new_stage(tmp_path / "site.usda")
    as_prop(UsdGeom.Xform.Define(stage, "/Group"), kind=None, label="treasure").AddTranslateOp().Set(Gf.Vec3d(1, 0, 0))
    as_prop(cube(stage, "/Group/Target", (3, 0, -5)))
    cube(stage, "/Group/Target/Unseen", (-1, 0, 0)).MakeInvisible()
    UsdGeom.Imageable(stage.GetPrimAtPath(invisible)).MakeInvisible()
    sim = opened(stage)
    assert not sim.props["target"].visible[0] and ahead(sim) == np.inf
    sim.props["target"].show()
    assert ahead(sim) == pytest.approx(3.5) and "treasure" in sim.labels
    sim.reset()
    assert not sim.props["target"].visible[0] and ahead(sim) == np.inf


def test_props_that_are_height_fields_or_share_an_instanced_mesh_move_alone(tmp_path):
    stage, (x, y) = new_stage(tmp_path / "site.usda"), np.meshgrid(*[np.linspace(-3, 3, 13)] * 2)
    faces = trimesh.geometry.triangulate_quads(grid_faces(13, 13))
    as_prop(add_mesh(stage, "/Bank", np.stack([x, y, 0.5 * x - 9], axis=-1).reshape(-1, 3), faces))
    stage.CreateClassPrim("/Pair")
    for name, offset in (("A", 0), ("B", 2)):
        cube(stage, f"/Pair/{name}", (offset, 0, 0))
    for name, east in (("Near", 4), ("Far", 14)):
        pair = as_prop(UsdGeom.Xform.Define(stage, f"/{name}"))
        pair.AddTranslateOp().Set(Gf.Vec3d(east, 0, -5))
        pair.GetPrim().GetReferences().AddInternalReference("/Pair")
        pair.GetPrim().SetInstanceable(True)
    sim = opened(stage)
    assert len(core_of(sim).scene.data.terrain.grids) == 1
    sim.props["near"].set_state([24, 0, -5], quat([0, 0, 180]))
    assert [ahead(sim), ahead(sim, start=(18, 0, -5))] == pytest.approx([13.5, 3.5])
    sim.props["bank"].set_state([50, 0, 0], quat([0, 0, 90]))
    assert sim.raycast([[1, 0, 0], [50, 2, 0]], [0, 0, -1]) == pytest.approx([np.inf, 8])
    assert core_of(sim).scene.clearance(np.array([[50.0, 0, -8]]), 2.0) == pytest.approx(1 / np.hypot(1, 0.5), abs=1e-4)


def test_a_movable_house_has_the_same_shape_and_its_furniture_as_props():
    plain, sim = (world(world="house", house={"movable": each}) for each in (False, True))
    fridge, rays = sim.props["kitchen-fridge-1"], np.random.default_rng(0).normal(size=(2000, 3))
    assert not plain.props and len(sim.props) > 80
    over = fridge.position[0] + [0, 0, 2.6]
    assert np.isclose(sim.raycast(over, rays), plain.raycast(over, rays), rtol=0, atol=1e-4).mean() > 0.999
    assert sim.raycast(over, [0, 0, -1]) < 1.2
    fridge.hide()
    assert sim.raycast(over, [0, 0, -1]) == pytest.approx(2.6, abs=0.01)
