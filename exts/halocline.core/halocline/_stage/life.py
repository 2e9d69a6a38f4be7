"""A scenario's `life` as prims, and back as the plain data of a YAML file. Species are written out in full."""

from typing import Any

from halocline._spec.life import LifeSpec
from halocline._stage.attributes import fields_of, kind_of, name_of, read_settings, write_settings
from halocline._stage.authoring import add_group

LIFE_KINDS = ("life", "fish", "mark", "swimmer")


def write_life(scenario_prim: Any, life: LifeSpec) -> None:
    if not (life.fish or life.swimmers):
        return
    holder = add_group(scenario_prim, "life", kind="life", abundance=life.abundance)
    for group in life.fish:
        look = group.species.look
        prim = add_group(holder, group.name, kind="fish")
        write_settings(prim, fields_of(group, ("species",)))
        write_settings(prim, {"species": fields_of(group.species) | {"look": fields_of(look, ("marks",))}})
        for number, mark in enumerate(look.marks, start=1):
            add_group(prim, f"mark{number}", kind="mark", **fields_of(mark))
    for swimmer in life.swimmers:
        write_settings(add_group(holder, swimmer.name, kind="swimmer"), fields_of(swimmer))


def read_life(scenario_prim: Any) -> dict[str, Any]:
    """The key `life`, if the scenario has any."""
    for holder in _children(scenario_prim, "life"):
        fish = {name_of(prim): _read_fish(prim) for prim in _children(holder, "fish")}
        swimmers = [_in_rows(prim, "path", 3) | {"name": name_of(prim)} for prim in _children(holder, "swimmer")]
        return {"life": read_settings(holder) | {"fish": fish, "swimmers": swimmers}}
    return {}


def _children(prim: Any, kind: str) -> list[Any]:
    return [child for child in prim.GetChildren() if kind_of(child) == kind]


def _read_fish(prim: Any) -> dict[str, Any]:
    keys, marks = read_settings(prim), [_in_rows(mark, "line", 2) for mark in _children(prim, "mark")]
    if isinstance(species := keys.get("species"), dict) and isinstance(look := species.get("look"), dict):
        look["marks"] = marks
    return keys


def _in_rows(prim: Any, key: str, width: int) -> dict[str, Any]:
    """Its settings, with the flat array that one of them is stored as cut into points."""
    keys = read_settings(prim)
    if isinstance(flat := keys.get(key), list) and not any(isinstance(each, list) for each in flat):
        keys[key] = [flat[start : start + width] for start in range(0, len(flat), width)]
    return keys
