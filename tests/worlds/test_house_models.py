"""Users' own room models, drawn here from boxes."""

import re
from collections import Counter

import pytest
from scipy import stats

from halocline._errors import InputError
from halocline._sim.scenario_loader import load_scenario
from halocline._spec.schema import ConfigPath
from halocline._spec.worlds import HouseSpec, RoomFileSpec
from halocline._usd.read_geometry import read_solids
from halocline._usd.rooms import read_lit_lamps
from halocline._worlds.house.generator import import_rooms
from support.common import cli, write_scenario
from support.house import PIXEL, check_reachability, dilate, footprint, plan
from support.room_models import house_with, room, saved

SAFE = ("Safe", (-2.2, -2.2, 0), (-1.6, -1.6, 1))


@pytest.mark.parametrize(
    ("kind", "boxes", "keys"),
    [
        ("kitchen", room(((-2.5, 0), (0, 2.5))), {"up": "Y", "metres": 0.01, "offset": (7, -3, 0)}),
        ("living", room(((2.5, -2.5), (2.5, 2.5), (0, 5)), (5, 10)), {}),
        pytest.param("office", room(((0, -2.5), (2.5, 0), (0, 2.5))), {"metres": 0.001}, marks=pytest.mark.slow),
    ],
)
def test_a_room_in_any_units_and_any_way_round_is_turned_to_meet_its_neighbours(kind, boxes, keys, tmp_path):
    path = saved(tmp_path / "Mine.usda", [*boxes, SAFE], lamp=(-1.9, -1.9, 2), **keys)
    loaded = house_with(path, kind, seed=3)
    solids, mine = read_solids(loaded.stage.GetPseudoRoot(), "house"), loaded.rooms[kind]
    check_reachability(
        [each.bounds for each in loaded.rooms.values()], dilate(footprint(solids, (15, 15), (0.02, 0.5)), 0.33 + PIXEL)
    )
    ((low, high),) = next(solid for solid in solids if solid.label == "safe").bounds
    assert high - low == pytest.approx([0.6, 0.6, 1], abs=1e-4) and low[2] == pytest.approx(0, abs=1e-4)
    assert mine.attributes.model == "mine" and mine.distance_inside((low + high) / 2) == pytest.approx(0.6, abs=1e-4)
    ((pose, lamp),) = read_lit_lamps({kind: mine}, "house")
    assert (pose @ (*lamp.position, 1))[:3] == pytest.approx([*(low + high)[:2] / 2, 2], abs=1e-4)


def test_an_added_model_comes_as_often_as_each_of_ours(tmp_path):
    spec = HouseSpec(add=(RoomFileSpec("kitchen", saved(tmp_path / "vault.usda", [SAFE]), shell=True),))
    imports = import_rooms(spec, ConfigPath("test"))
    counts = Counter(each.model for seed in range(400) for each in plan(seed, spec, imports) if each.type == "kitchen")
    assert set(counts) == {"farmhouse", "island", "diner", "vault"}
    assert stats.chisquare(list(counts.values())).pvalue > 0.01


def test_a_file_that_is_edited_is_checked_again(tmp_path):
    spec = HouseSpec(add=(RoomFileSpec("kitchen", path := saved(tmp_path / "mine.usda", room())),))
    assert import_rooms(spec, ConfigPath("test"))["kitchen", "mine"].doors == {(1, 0), (0, 1)}
    path.write_bytes(saved(tmp_path / "other.usda", room(((-2.5, 0), (0, 2.5)))).read_bytes())
    assert import_rooms(spec, ConfigPath("test"))["kitchen", "mine"].doors == {(-1, 0), (0, 1)}


BAD = {
    r"has doors at \(-2.5, 0\) and at \(2.5, 0\).*needs 2.*open one at \(0, -?2.5\) and wall up": room(
        ((2.5, 0), (-2.5, 0))
    ),
    "has no door": room(()),
    r"measures 4 by 5 by 2.8 m, but a kitchen room is 5 by 5 m": room(((2, 0), (0, 2.5)), (4, 5)),
    "give it shell: true": [SAFE],
    r"the door at \(2.5, 0\) is blocked by Crate": [*room(), ("Crate", (1.5, 0.2, 0), (1.9, 0.6, 0.4))],
    r"is blocked by part of its walls.*clear for 1 m wide": room(door_width=0.8),
    "cannot be reached from that": [
        *room(),
        ("Counter1", (0.9, 0.9, 0), (2.4, 1.0, 1)),
        ("Counter2", (0.9, -2.4, 0), (1.0, 1.0, 1)),
    ],
    "has no floor at the door": room()[1:],
    "holds no mesh": [],
}


@pytest.mark.parametrize("message", BAD, ids=range(len(BAD)))
def test_a_bad_model_is_refused_with_its_file_and_its_fault(message, tmp_path):
    path = saved(tmp_path / "mine.usda", BAD[message])
    with pytest.raises(InputError, match=f"{re.escape(str(path))}: .*{message}"):
        house_with(path)


def test_a_vehicle_starts_on_a_centre_rooms_floor_whatever_its_label_so_the_middle_must_be_clear(tmp_path):
    (_, *corners), *walls = room(((0, -2.5), (2.5, 0), (0, 2.5), (-2.5, 0)))
    path = saved(tmp_path / "mine.usda", boxes := [("Parquet", *corners), *walls])
    chosen = [f"house={{add: [{{type: centre, file: {path}}}], models: {{centre: mine}}}}"]
    assert load_scenario("house", 0, chosen).scenario.vehicles[0].position == pytest.approx((0, 0, 0.064), abs=1e-3)
    with pytest.raises(InputError, match="to its middle, where vehicles start"):
        house_with(saved(tmp_path / "full.usda", [*boxes, ("Well", (-0.3, -0.3, 0), (0.3, 0.3, 1))]), "centre")


def test_furniture_that_is_too_big_for_a_shell_or_a_name_that_is_taken_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"reaches from -3 to 0 m in x, but the shell .* from -2.42 to 2.42"):
        house_with(saved(tmp_path / "long.usda", [("Bench", (-3, -2, 0), (0, -1.6, 1))]), shell=True)
    with pytest.raises(InputError, match=r'house.add\[0\] repeats the kitchen model "diner"'):
        house_with(saved(tmp_path / "Diner.usda", [SAFE]), shell=True)


@pytest.mark.slow
def test_a_staged_house_needs_its_models_files_no_more(tmp_path):
    model = saved(tmp_path / "vault.usda", [SAFE])
    house = {"add": [{"type": "hall", "file": "vault.usda", "shell": True}], "models": {"hall": "vault"}}
    scenario = write_scenario(tmp_path / "s.yaml", world="house", house=house)
    out = tmp_path / "house.usdc"
    assert cli("stage", scenario, "--out", out).returncode == 0
    model.unlink()
    loaded = load_scenario(out)
    labels = {solid.label for solid in read_solids(loaded.rooms["hall"].prim, "house")}
    assert labels == {"safe", "floor", "wall", "ceiling", "door-frame", "lamp"}
    result = cli("stage", scenario, "--out", tmp_path / "again.usdc")
    assert result.returncode == 2 and "house.add[0].file" in result.stderr and "Traceback" not in result.stderr
