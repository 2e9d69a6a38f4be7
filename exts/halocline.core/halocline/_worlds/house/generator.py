"""House generator: sample a floor plan from the seed, and write its rooms, built-in or imported."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pxr import Usd

from halocline._errors import suggest
from halocline._spec.schema import ConfigPath
from halocline._spec.worlds import HouseSpec
from halocline._usd.prims import add_group, add_xform, get_kind, write_settings
from halocline._usd.stage import WORLD, new_stage
from halocline._worlds.house import corner_rooms, shared_rooms, side_rooms
from halocline._worlds.house.floor_plan import CELL, GridPoint, RoomPlacement, sample_floor_plan
from halocline._worlds.house.imported import ImportedRoom, import_room
from halocline._worlds.house.layout import RoomLayout
from halocline._worlds.house.shell import CEILING, cell_middles, set_pose, write_layout

MODELS = {
    kind: {build.__name__: build for build in builders}
    for kind, builders in (corner_rooms.MODELS | side_rooms.MODELS | shared_rooms.MODELS).items()
}


@cache
def layout_of(kind: str, name: str) -> RoomLayout:
    return MODELS[kind][name]()


WIDTH = 3 * CELL
_LAMP = {"lumens": 3600.0, "beam_deg": 150.0}
_LAMP_HEIGHT = 2.56
Imports = Mapping[tuple[str, str], ImportedRoom]
"""Imported rooms, by type and name."""


def import_rooms(spec: HouseSpec, place: ConfigPath) -> Imports:
    """Import every room, so that a broken model is rejected whatever the seed."""
    rooms: dict[tuple[str, str], ImportedRoom] = {}
    for index, each in enumerate(spec.add):
        if (each.type, each.model) in rooms or each.model in MODELS[each.type]:
            (place / "add" / index).fail(f'repeats the {each.type} model "{each.model}". Give it a name of its own.')
        rooms[each.type, each.model] = import_room(each)
    return rooms


def plan_house(spec: HouseSpec, seed: int, imports: Imports, place: ConfigPath) -> list[RoomPlacement]:
    names = {kind: [*ours, *(name for other, name in imports if other == kind)] for kind, ours in MODELS.items()}
    for kind, name in spec.models:
        if name.lower() not in names[kind]:
            (place / "models" / kind).fail(f'cannot be "{name[:60]}". {suggest(name, names[kind])}')
        names[kind] = [name.lower()]

    def doors_of(kind: str, name: str) -> frozenset[GridPoint]:
        return imports[kind, name].doors if (kind, name) in imports else layout_of(kind, name).slot.doors

    return sample_floor_plan(seed, names, doors_of)


def build_house(spec: HouseSpec, seed: int, water_level: float, place: ConfigPath) -> Any:
    """A new stage, with the top of the floors at z = 0."""
    imports, stage = import_rooms(spec, place), new_stage()
    house, rooms = add_group(stage.GetPrimAtPath(WORLD), "house"), {}
    for each in plan_house(spec, seed, imports, place):
        cells = len(each.slot.cells)
        room = add_group(house, each.type.title().replace("-", ""), kind="room", model=each.model)
        write_settings(room, {"name": each.type, "cell": each.slot.name, "size": (CELL * cells, CELL, CEILING)})
        set_pose(room, (*(CELL / 2 * half for half in each.slot.middle), 0.0), 90.0 * each.turns)
        if imported := imports.get((each.type, each.model)):
            room.GetReferences().AddReference(imported.stage.GetRootLayer().identifier, WORLD)
        else:
            write_layout(room, layout_of(each.type, each.model), spec.movable)
        rooms[room.GetPath()] = cells
    stage = new_stage(stage.Flatten(False)) if imports else stage
    for path, cells in rooms.items():
        _add_lights(stage.GetPrimAtPath(path), cells, water_level <= 0.0 if spec.lights is None else spec.lights)
    return stage


def _add_lights(room: Any, cells: int, on: bool) -> None:
    """Add a lamp over the middle of each cell, unless the model has its own."""
    if not (lamps := [prim for prim in Usd.PrimRange(room) if get_kind(prim) == "lamp"]):
        for number, x in enumerate(cell_middles(cells), start=1):
            lamps.append(add_xform(room, f"light{number}", "lamp", (x, 0.0, _LAMP_HEIGHT), (0, 90, 0)))
            write_settings(lamps[-1], _LAMP)
    for lamp in lamps:
        write_settings(lamp, {"on": on})
