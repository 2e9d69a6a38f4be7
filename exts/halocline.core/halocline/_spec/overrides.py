"""Command-line overrides (`--set KEY=VALUE`), applied to a scenario before it is validated."""

import re
from typing import Any

from halocline._errors import InputError, suggest
from halocline._spec.files import parse_yaml
from halocline._spec.schema import Place
from halocline._spec.vehicle import model_document


def split_setting(setting: str) -> tuple[list[str], Any]:
    key, equals, text = setting.partition("=")
    steps = [step for step in re.split(r"[.\[\]]", key.strip().lower()) if step]
    if not equals or not steps:
        raise InputError(f'--set {setting}: expected KEY=VALUE, such as "water.waves.hs=0.5".')
    return steps, parse_yaml(text, f"--set {key}")


def apply_setting(document: dict[str, Any], setting: str, place: Place) -> None:
    """Apply one override. List entries go by name or by number from 0. The value `null` removes a key or an entry.

    A whole entry that is given under a name keeps that name, and is added if the name is new.
    """
    steps, value = split_setting(setting)
    source = f"--set {setting.partition('=')[0]}"
    parent: Any = document
    for depth, step in enumerate(steps):
        if not isinstance(parent, dict | list):
            raise InputError(f"{source}: {'.'.join(steps[:depth])} is a single value, with nothing inside it.")
        if depth == len(steps) - 1 and isinstance(parent, list) and isinstance(value, dict) and step[0].isalpha():
            value = {"name": step} | value
            if step not in _names(parent):
                parent.append(value)
                return
        key: Any = step if isinstance(parent, dict) else _index(parent, step, source)
        if depth == len(steps) - 1:
            if value is not None:
                parent[key] = value
            elif isinstance(parent, list) or key in parent:
                del parent[key]
            else:
                raise InputError(f"{source}: is not set, so it cannot be removed. {suggest(step, parent)}")
            return
        if depth == 2 and steps[0] == "vehicles" and isinstance(parent, dict):
            _spell_out(parent, step, place / "vehicles" / steps[1] / "model")
        parent = parent.setdefault(key, {}) if isinstance(parent, dict) else parent[key]


def _names(entries: list[Any]) -> dict[str, int]:
    return {str(each["name"]).lower(): i for i, each in enumerate(entries) if isinstance(each, dict) and "name" in each}


def _index(entries: list[Any], step: str, source: str) -> Any:
    if step in (names := _names(entries)):
        return names[step]
    if step.isdecimal() and int(step) < len(entries):
        return int(step)
    cure = suggest(step, names) if names else f"The list has {len(entries)}, numbered from 0."
    raise InputError(f'{source}: there is no entry "{step}". {cure}')


def _spell_out(vehicle: dict[str, Any], key: str, place: Place) -> None:
    """Inline what the vehicle inherits from its model, so that one value of it can be overridden."""
    if key == "model" and "model" in vehicle:
        vehicle["model"], _ = model_document(vehicle["model"], place)
    elif key == "sensors" and "model" in vehicle and vehicle.get("sensors") is None:
        vehicle["sensors"] = model_document(vehicle["model"], place)[0].get("sensors", [])
