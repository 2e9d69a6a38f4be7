"""The generated house: its plans, its furniture, its stage and its light."""

import itertools
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pxr import Usd, UsdLux
from scipy import stats

import halocline
from halocline._cli.scene import stage as save
from halocline._errors import InputError
from halocline._raycast.instances import ObjectTable
from halocline._sim.scenario_loader import load_scenario
from halocline._spec.worlds import ROOM_TYPES, HouseSpec
from halocline._usd.read_geometry import read_solids
from halocline._worlds.house.generator import MODELS, layout_of
from support.house import (
    CELLS,
    EVERY_MODEL,
    PIXEL,
    check_reachability,
    dilate,
    footprint,
    house_mask,
    model_solids,
    outlines,
    plan,
)

# Clearpath's Jackal is 508 by 430 mm, and a BlueROV2 Heavy 457 by 575 mm. Each turns within half its diagonal.
ROVER = (0.02, 0.5), np.hypot(0.508, 0.43) / 2 + 1.5 * PIXEL
ROV = (1.3, 1.9), np.hypot(0.457, 0.575) / 2 + 1.5 * PIXEL
FLOORS = (-0.01, 0.001), 0.0


@pytest.fixture(scope="module")
def plans():
    return [plan(seed) for seed in range(1000)]


def house(seed=0, **keys):
    return load_scenario({"version": 1, "world": "house"} | keys, seed)


def check_plan(placements):
    rooms = {each.type: each.slot.cells for each in placements}
    assert len(placements) == 8 and set(rooms) == set(ROOM_TYPES)
    assert sorted(cell for cells in rooms.values() for cell in cells) == CELLS
    steps_out = {kind: sorted(np.count_nonzero(cells, axis=1)) for kind, cells in rooms.items()}
    sides, corners = ("hall", "free-use", "office"), ("kitchen", "bathroom", "bedroom")
    assert steps_out == {"centre": [0], "living": [1, 2]} | {each: [1 + (each in corners)] for each in sides + corners}
    assert np.abs(np.subtract(*rooms["living"])).sum() == 2


def test_the_checked_footprint_holds_the_rover_and_its_sensors():
    model = load_scenario("house").scenario.vehicles[0].model
    points = np.concatenate([part.points for part in (*model.collision.parts, *model.visual.parts)])
    points = np.concatenate([points, [sensor.position for sensor in model.sensors]])
    assert 0.25 < np.hypot(*points[:, :2].T).max() < ROVER[1] - PIXEL and np.ptp(points[:, 2]) < ROVER[0][1]


@pytest.mark.parametrize("count", [50, pytest.param(1000, marks=pytest.mark.slow)])
def test_houses_are_valid_and_the_rover_can_reach_every_room(plans, count):
    for placements in plans[:count]:
        check_plan(placements)
        reached = check_reachability(outlines(placements), house_mask(placements, *ROVER))
        assert house_mask(placements, *FLOORS)[reached].all()


@pytest.mark.slow
def test_an_rov_can_reach_every_room_over_the_furniture(plans):
    for placements in plans:
        check_reachability(outlines(placements), house_mask(placements, *ROV))


def test_a_misrotated_room_or_a_wider_rover_fails_the_reachability_check(plans):
    with pytest.raises(AssertionError, match="no door"):
        check_reachability(outlines(plans[0]), house_mask(plans[0], ROVER[0], 0.65))
    wrong = [replace(each, turns=each.turns + (each.type == "kitchen")) for each in plans[0]]
    with pytest.raises(AssertionError, match="get out"):
        check_reachability(outlines(wrong), house_mask(wrong, *ROVER))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))])
def test_a_whole_stage_is_the_picture_that_its_models_add_up_to(seed):
    stage = house(seed).stage
    solids = read_solids(stage.GetPseudoRoot(), "house")
    drawn, joined = footprint(solids, (15, 15), ROVER[0]), house_mask(plan(seed), ROVER[0], 0.0)
    assert dilate(drawn, 1.5 * PIXEL)[joined].all() and dilate(joined, 1.5 * PIXEL)[drawn].all()
    check_reachability(outlines(plan(seed)), dilate(drawn, ROVER[1]))


def test_models_and_places_come_equally_often(plans):
    for kind in ROOM_TYPES:
        rooms = [each for placements in plans for each in placements if each.type == kind]
        models, slots = Counter(each.model for each in rooms), Counter(each.slot for each in rooms)
        assert set(models) == set(MODELS[kind]) and len(models) >= 3
        assert len(slots) == {"living": 8, "centre": 1}.get(kind, 4)
        # Fifteen tests, which together would fail a fair generator one time in twenty.
        for counts in (models, slots):
            assert len(counts) == 1 or stats.chisquare(list(counts.values())).pvalue > 0.05 / 15


@given(st.integers(0, 2**63 - 1), st.sampled_from(EVERY_MODEL))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_choosing_one_model_changes_no_other(seed, choice):
    free, chosen = plan(seed), plan(seed, HouseSpec(models=(choice,)))
    check_plan(chosen)
    assert {each.type: each.model for each in chosen} == {each.type: each.model for each in free} | dict([choice])


def overlap(a, b):
    """How deep two upright boxes lie in each other, by separating axes."""
    axes = np.concatenate([a.rotation.T, b.rotation.T])
    reach = sum(np.abs(axes @ each.rotation) @ each.size / 2 for each in (a, b))
    return (reach - np.abs(axes @ (a.center - b.center))).min()


@pytest.mark.parametrize(("kind", "name"), EVERY_MODEL)
def test_furniture_stands_clear_of_walls_doors_windows_and_itself(kind, name):
    layout, counted = layout_of(kind, name), ObjectTable(model_solids(kind, name), {})
    things = [counted[number + 1] for number in range(counted.count)]
    assert len(things) == len(layout.furniture) + len(layout.windows) + len(layout.slot.doors) + len(layout.slot.cells)
    faults = [f"{a.name} is in {b.name}" for a, b in itertools.combinations(things, 2) if overlap(a, b) > 1e-4]
    inside = np.array(layout.size) / 2 - 0.08
    for each in (each for each in things if each.label not in ("door-frame", "window")):
        half = np.abs(each.rotation) @ each.size / 2
        gap, foot = (inside - np.abs(each.center[:2]) - half[:2]).min(), each.center[2] - half[2]
        faults += [f"{each.name} is in a wall"] * bool(gap < (0.013 if foot < 0.1 else 0.0))
        under = [other for other in things if other is not each and overlap(each, other) > -1e-4]
        faults += [f"{each.name} floats"] * bool(1e-4 < foot < 2.5 and gap > 0.002 and not under)
        for door in 2.5 * np.array(sorted(layout.slot.doors)):
            keep_out = np.where(np.abs(door) > inside, 1.0, 0.6)
            if (np.abs(each.center[:2] - door) < half[:2] + keep_out).all() and each.label != "rug" and foot < 2.1:
                faults.append(f"{each.name} is in a doorway")
        for window in (other for other in things if other.label == "window"):
            before = type(window)("", "", window.center, window.rotation, np.add(window.size, (0.3, 0.0, -0.3)))
            faults += [f"{each.name} hides {window.name}"] * bool(overlap(each, before) > 0.03 and half[2] > 0.3)
    assert faults == []


def test_each_type_of_room_has_the_furniture_that_makes_it_one():
    needs = {"kitchen": {"fridge", "cooker", "sink"}, "bathroom": {"toilet", "sink"}, "bedroom": {"bed", "wardrobe"}}
    needs |= {"office": {"desk", "chair"}, "living": {"sofa", "coffee-table"}, "hall": {"coat-stand"}}
    for kind, names in MODELS.items():
        labels = [frozenset(solid.label for solid in model_solids(kind, name)) for name in names]
        assert len(set(labels)) == len(labels)
        assert all(each >= {"floor", "wall", "ceiling", "door-frame"} | needs.get(kind, set()) for each in labels)


def test_a_saved_house_names_its_rooms_has_lights_and_loads_as_it_was(tmp_path):
    save("house", path := tmp_path / "house.usdc", seed=5, settings=["house.models.kitchen=Diner"])
    stage, loaded = Usd.Stage.Open(str(path)), load_scenario(path)
    assert stage.GetPrimAtPath("/World/House/Kitchen").GetAttribute("halocline:model").Get() == "diner"
    assert len([prim for prim in stage.Traverse() if prim.IsA(UsdLux.SphereLight)]) == 9
    assert set(loaded.rooms) == set(ROOM_TYPES) == {task.room for task in loaded.scenario.tasks}
    for room in loaded.rooms.values():
        words = room.attributes.cell.split()
        places = [[("east" in each) - ("west" in each), ("north" in each) - ("south" in each)] for each in words]
        assert room.center[:2] == pytest.approx(5 * np.mean(places, axis=0))


def eye(position, rpy_deg=(0, 0, 0)):
    camera = {"name": "eye", "type": "camera", "width": 96, "height": 72, "fov_deg": 100, "noise": 0}
    model = {"hull": {"box": [0.01] * 3}, "mass": 1, "sensors": [camera]}
    return {"model": model, "position": position, "rpy_deg": rpy_deg, "docked": True}


@pytest.mark.slow
def test_a_dry_house_is_closed_and_well_lit_and_its_furniture_is_counted():
    eyes = [eye([2.5 * x, 2.5 * y, 1.7], [0, 10, 45 * n]) | {"name": f"v{n}"} for n, (x, y) in enumerate(CELLS)]
    sim = halocline.load({"version": 1, "world": "house", "vehicles": eyes})
    frames = [each.sensors["eye"].read() for each in sim.vehicles.values()]
    for frame in frames:
        assert np.isfinite(frame.depth).all() and (frame.labels != sim.labels.index("water")).all()
        assert 110 < np.median(frame.rgb) < 235
        assert not frame.instances[
            np.isin(frame.labels, [sim.labels.index(each) for each in ("floor", "wall", "ceiling")])
        ].any()
    assert len({found.label for frame in frames for found in frame.detections[0]}) > 12


def test_a_ceiling_light_gives_the_floor_what_its_lumens_should():
    """Straight under a lamp whose beam is cos^n: (n + 1) F / (2 pi h^2), and then what the room gives back."""
    keys = {"version": 1, "world": "house", "daylight": 0, "house": {"models": {"centre": "atrium"}}}
    keys["props"] = [{"name": "card", "model": "box", "size": [2, 2, 0.01], "color": [0.2] * 3, "material": "flesh"}]
    frame = halocline.load(keys | {"vehicles": [eye([0, 0, 0.1], [0, 90, 0]) | {"name": "v"}]}).vehicles["v"]
    shown = ((frame.sensors["eye"].read().rgb.mean() / 255 + 0.055) / 1.055) ** 2.4
    direct = (np.log(0.5) / np.log(np.cos(np.radians(75))) + 1) * 3600 / (2 * np.pi * 2.555**2)
    sphere = 3600 * 0.6 / (1 - 0.6) / (2 * 4.84**2 + 4 * 4.84 * 2.7)
    assert shown * (150 / 1.2) / 0.2 - direct == pytest.approx(sphere, rel=0.35)


def test_water_over_the_floor_puts_the_lights_out_unless_they_are_asked_for():
    def lit(**keys):
        stage = house(**keys).stage
        return {prim.GetAttribute("halocline:on").Get() for prim in stage.Traverse() if "Light" in prim.GetName()}

    assert lit(water={"level": 1}) == {False} and lit(water={"level": 1}, house={"lights": True}) == {True}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"house": {"models": {"kitchen": "dinner"}}}, 'house.models.kitchen cannot be "dinner". Did you mean "diner"'),
        ({"house": {"models": {"center": "atrium"}}}, 'Did you mean "centre"'),
        ({"world": "pool", "house": {"lights": True}}, 'house is only for "world: house"'),
        ({"tasks": [{"type": "visit"}]}, r"tasks\[0\] needs a room"),
        ({"tasks": [{"type": "visit", "room": "kitchn"}]}, 'names no room: "kitchn". Did you mean "kitchen"'),
        ({"tasks": [{"type": "reach", "room": "hall"}]}, "room has no meaning for a reach task"),
    ],
)
def test_bad_settings_are_refused_with_their_remedy(keys, message):
    with pytest.raises(InputError, match=message):
        house(vehicles=[{"name": "rover", "model": "rover"}], **keys)
