"""Start placement: default positions for vehicles, and which given positions are refused."""

import itertools

import numpy as np
import pytest
import trimesh
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pxr import Sdf
from scipy.optimize import linprog
from scipy.spatial.transform import Rotation

import halocline
from halocline import InputError
from halocline._console.operator.scenario_menu import ScenarioArgs, build_menu, parse_selection
from halocline._resources import built_in
from halocline._sim.scenario_loader import load_scenario
from support.common import add_mesh, advance, block, cli, grid_faces, new_stage, slab, world, write_scenario

CUBE = block((0.4, 0.4, 0.4))


def vehicle(model="bluerov2-heavy", name="v", **keys):
    return {"name": name, "model": model, "sensors": [], **keys}


def prepared(vehicles, **keys):
    return load_scenario({"version": 1, "world": "open-water", "vehicles": vehicles, **keys})


def usd_world(path, *meshes, label=None):
    stage = new_stage(path)
    for number, mesh in enumerate(meshes):
        prim = add_mesh(stage, f"/Mesh{number}", mesh.vertices, mesh.faces).GetPrim()
        if label:
            prim.CreateAttribute("halocline:label", Sdf.ValueTypeNames.String).Set(label)
    stage.Save()
    return str(path)


def sheet(height):
    x, y = np.meshgrid(*[np.linspace(-20, 20, 41)] * 2)
    points = np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3)
    return trimesh.Trimesh(points, trimesh.geometry.triangulate_quads(grid_faces(41, 41)))


@pytest.mark.parametrize("model", ["quadcopter", "rover"])
@pytest.mark.parametrize("place", ["pool", "lake", "quay"])
def test_an_air_or_ground_vehicle_with_no_position_stands_dry_and_stays(place, model):
    keys = {"props": [slab("quay", (30, 5, 0), (3, 3, 2))]} if place == "quay" else {"world": place}
    sim = world([vehicle(model)], **keys)
    start = sim.vehicles["v"].position[0]
    advance(sim, 1.5)
    assert start[2] > sim.water.level and np.linalg.norm(sim.vehicles["v"].position[0] - start) < 0.1


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        ("quadcopter", {}, "no clear, level, dry ground or deck"),
        ("rover", {"props": [slab()]}, "no clear, level, dry ground or deck"),
        ("rover", {"world": "house", "water": {"level": 1.2}}, "water at z = 1.2 there is no clear, level, dry"),
        ("bluerov2", {"world": "house"}, "no clear water deep enough"),
        ("bluerov2", {"world": "pool", "water": {"level": -4.9}}, "no clear water deep enough"),
    ],
)
def test_a_world_with_no_place_for_a_vehicle_says_so(model, keys, message):
    with pytest.raises(InputError, match=rf"vehicles\[0\].position is missing, .*{message}.*Give it a position"):
        prepared([vehicle(model)], **keys)


@pytest.mark.parametrize(
    "keys", [{}, {"world": "pool"}, {"world": "lake"}, {"world": "house", "water": {"level": 6}}], ids=str
)
def test_rovs_with_no_position_start_apart_and_touch_nothing(keys):
    sim = world([vehicle(name=name) for name in "abc"], **keys)
    starts = [each.position[0] for each in sim.vehicles.values()]
    # A BlueROV2 Heavy is 0.46 by 0.58 m.
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(starts, 2)) > np.hypot(0.46, 0.58)
    advance(sim, 0.5)
    assert [each.telemetry().collisions[0] for each in sim.vehicles.values()] == [0, 0, 0]
    assert all(start[2] < sim.water.level for start in starts)


def test_the_dock_goes_to_the_docked_vehicle_and_a_given_position_is_kept():
    first, second = prepared([vehicle(name="a"), vehicle(name="b", docked=True)], world="lake").scenario.vehicles
    assert second.position == pytest.approx((-37, -14, -0.12)) and first.position != pytest.approx(second.position)
    first, second = prepared([vehicle(name="a"), vehicle(name="b", position=[0, 0, -2])]).scenario.vehicles
    assert second.position == (0, 0, -2) and np.hypot(*first.position[:2]) > 0.7


def test_an_auv_does_not_start_between_a_catamarans_hulls():
    boat, auv = prepared([vehicle("blueboat", "boat"), vehicle("remus100", "auv")], world="lake").scenario.vehicles
    assert np.linalg.norm(np.subtract(boat.position, auv.position)) > 1.5


def test_a_default_start_avoids_a_prop_and_fits_shallow_water(tmp_path):
    x, y, _ = prepared([vehicle(CUBE)], props=[slab("pier", (0, 0, -2), (6, 6, 6))]).scenario.vehicles[0].position
    assert 3.2 < max(abs(x), abs(y)) < 5
    beach = usd_world(tmp_path / "beach.usda", sheet(lambda x, y: 0.5 + 0.1 * x))
    x, _, z = prepared([vehicle(CUBE)], world=beach).scenario.vehicles[0].position
    assert 0.5 + 0.1 * x + 0.2 < z < -0.2


@pytest.mark.parametrize(("keys", "level"), [({"world": "house"}, 1.9), ({}, 0.0)])
def test_a_boat_with_no_position_floats_on_the_tide_at_its_draft(keys, level):
    water = {"level": level, "tide": {"range": 0.4, "phase_deg": 90}}
    boat = prepared([vehicle(block((0.8, 0.5, 0.2), mass=20))], water=water, **keys).scenario.vehicles[0]
    assert boat.position[2] == pytest.approx(level + 0.2 + 0.1 - 20 / (1000 * 0.8 * 0.5), abs=1e-3)


@pytest.mark.parametrize(
    ("position", "keys", "message"),
    [
        ([0, 0, -5], {"props": [slab("rock", (0, 0, -5), (4, 4, 4))]}, r'the prop "rock", at \(0.00, 0.00, -5.00\)'),
        ([0, 0, -2.9], {"props": [slab("rock", (0, 0, -5), (4, 4, 4))]}, 'the prop "rock"'),
        ([0, 0, -5], {"props": [slab("rod", (0.1, 0.05, -5), (0.01, 0.01, 9))]}, 'the prop "rod"'),
        ([0, 0, -5], {"props": [slab("pebble", (0, 0, -5), (0.05, 0.05, 0.05))]}, 'the prop "pebble"'),
        ([14, 0, -2], {"world": "pool"}, "the world's wall"),
        ([0, 0, -4.95], {"world": "pool"}, "the bed"),
    ],
)
def test_a_start_in_a_solid_is_refused(position, keys, message):
    with pytest.raises(InputError, match=rf'vehicles\[0\].position puts "v" into {message}'):
        prepared([vehicle(CUBE, position=position)], **keys)


@pytest.mark.parametrize("shift", [0.0, 0.3])
def test_a_start_in_another_vehicle_is_refused(shift):
    with pytest.raises(InputError, match=r'vehicles\[1\].position puts "b" into the vehicle "a"'):
        prepared([vehicle(name="a", position=[0, 0, -2]), vehicle(name="b", position=[shift, 0, -2])])


def test_a_start_in_a_coral_of_a_saved_reef_is_refused(tmp_path):
    bed = usd_world(tmp_path / "bed.usda", sheet(lambda x, y: 0 * x - 5), label="terrain")
    prepared([], world=bed, reef={}).stage.Export(path := str(tmp_path / "reef.usdc"))
    x, y = (each.ravel() for each in np.meshgrid(*[np.linspace(-15, 15, 100)] * 2))
    drops = world(world=path).raycast(np.column_stack([x, y, 0 * x]), [0, 0, -1])
    top = drops.argmin()
    assert drops[top] < 4.5
    with pytest.raises(InputError, match='puts "v" into the world'):
        prepared([vehicle(CUBE, position=[x[top], y[top], -drops[top]])], world=path)


def test_a_usd_world_has_an_underside_and_insides(tmp_path):
    boulder = trimesh.creation.icosphere(2, 2.0).apply_translation([8, 0, -4])
    path = usd_world(tmp_path / "bed.usda", sheet(lambda x, y: 0.1 * x - 8), boulder)
    with pytest.raises(InputError, match=r"is under the bed, which is at z = -7.70 there"):
        prepared([vehicle(CUBE, position=[3, 0, -12])], world=path)
    with pytest.raises(InputError, match="into a mesh of the world"):
        prepared([vehicle(CUBE, position=[8, 0, -4])], world=path)
    assert prepared([vehicle(CUBE, position=[8, 0, -6.6])], world=path).scenario.vehicles[0].position == (8, 0, -6.6)


def test_a_hollow_and_a_resting_place_are_starts(tmp_path):
    tank = trimesh.creation.box((3, 3, 3)).apply_translation([0, 0, -5])
    tank.invert()
    pipe = trimesh.creation.cylinder(0.6, 30).apply_transform(trimesh.transformations.rotation_matrix(1.5, [1, 1, 0]))
    pipe.update_faces(pipe.area_faces > 0.1)
    places = [
        {"world": usd_world(tmp_path / "tank.usda", tank)},
        {"world": usd_world(tmp_path / "pipe.usda", pipe.apply_translation([0, 0, -5]))},
        {"props": [{"name": "bin", "model": "bin", "position": [0, 0, -5], "size": [1, 1, 1]}]},
        {"props": [{"name": "gate", "model": "gate", "position": [0, 0, -5]}]},
        {"props": [slab(position=(0, 0, -5.7))]},
    ]
    for keys in places:
        stack = [vehicle(CUBE, position=[0, 0, -5]), vehicle(block((0.1,) * 3), "on-top", position=[0, 0, -4.75])]
        assert prepared(stack, **keys).scenario.vehicles[0].position == (0, 0, -5)


def test_a_vehicle_on_the_bed_rests_on_a_hump_between_its_corners(tmp_path):
    path = usd_world(tmp_path / "hump.usda", sheet(lambda x, y: -5 + 0.4 * ((x == 0) & (y == 0))))
    start = prepared([vehicle(block((2, 2, 0.4)), position=[0, 0, 0], on_bed=True)], world=path).scenario.vehicles[0]
    assert start.position[2] - 0.2 == pytest.approx(-4.6, abs=0.06)


def penetration_depth(boxes):
    """The radius of the largest ball in both, by linear programming; negative if they are apart."""
    rows, limits = [], []
    for size, position, rpy in boxes:
        for axis, length in zip(Rotation.from_euler("xyz", rpy, degrees=True).as_matrix().T, size, strict=True):
            rows += [[*axis, 1], [*-axis, 1]]
            limits += [length / 2 + axis @ position, length / 2 - axis @ position]
    return -linprog([0, 0, 0, -1], rows, limits, bounds=(None, None)).fun


def triples(low, high):
    return st.tuples(*[st.floats(low, high)] * 3)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(triples(0.15, 3), triples(-1.2, 1.2), triples(-80, 80), triples(-80, 80))
def test_a_box_is_refused_just_where_it_overlaps_another(size, position, rpy, own_rpy):
    depth = penetration_depth([(size, position, rpy), ((0.4,) * 3, (0, 0, 0), own_rpy)])
    assume(not 0 < depth < 0.04)
    try:
        prepared([vehicle(CUBE, position=[0, 0, 0], rpy_deg=own_rpy)], props=[slab("it", position, size, rpy_deg=rpy)])
    except InputError as error:
        assert depth > 0 and 'into the prop "it"' in str(error)
    else:
        assert depth <= 0


def test_only_a_crawler_on_the_bed_may_start_under_water():
    with pytest.raises(InputError, match=r"under the water, which is at z = 0, where it cannot fly"):
        prepared([vehicle("quadcopter", position=[0, 0, -2])], world="pool")
    with pytest.raises(InputError, match=r"under the water, which is at z = 0, with nothing to drive on"):
        prepared([vehicle("rover", position=[0, 0, -2])], world="pool")
    for keys in ({"position": [0, 0, 0], "on_bed": True}, {"position": [0, 0, -4.9]}):
        assert prepared([vehicle("rover", **keys)], world="pool").scenario.vehicles[0].position[2] < -4.8


@pytest.mark.parametrize(("model", "cause"), [("quadcopter", "where it cannot fly"), ("rover", "nothing to drive on")])
def test_a_vehicle_that_would_sink_may_not_start_at_the_surface(model, cause):
    with pytest.raises(InputError, match=cause):
        prepared([vehicle(model, position=[0, 0, 0])], world="pool")


def test_a_saved_stage_keeps_its_starts_and_refuses_a_prop_put_over_one(tmp_path):
    first = prepared([vehicle("rover", "a"), vehicle("quadcopter", "b"), vehicle(name="c")], world="pool")
    first.stage.Export(path := str(tmp_path / "pool.usdc"))
    sim = halocline.load(path)
    for each in first.scenario.vehicles:
        assert sim.vehicles[each.name].position[0] == pytest.approx(each.position)
    with pytest.raises(InputError, match='puts "c" into the prop "crate"'):
        load_scenario({"version": 1, "world": path, "props": [slab("crate", (0, 0, -2), (1, 1, 1))]})


def test_a_run_that_starts_in_a_solid_fails_in_one_line(tmp_path):
    path = write_scenario(tmp_path / "in.yaml", vehicles=[vehicle(position=[0, 0, -10.5])], props=[slab()])
    done = cli("run", path, "--duration", 0.1, "--out", tmp_path / "run")
    assert done.returncode != 0 and 'into the prop "floor"' in done.stderr and done.stderr.count("\n") == 1


@pytest.mark.slow
@pytest.mark.parametrize("name", built_in("scenarios"))
def test_every_vehicle_that_the_console_offers_can_start(name):
    for seed in range(3):
        recipe = ScenarioArgs(name, seed, ())
        offers = build_menu(recipe, recipe.prepare())
        for model in offers[0].models:
            assert parse_selection({"scenario": 0, "model": model}, offers).args.prepare().scenario.vehicles
