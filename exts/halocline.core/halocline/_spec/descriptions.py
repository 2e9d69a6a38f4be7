"""Drop a scenario's description once overrides have made it stale."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from halocline._resources import built_in
from halocline._spec.files import read_document

_UNDESCRIBED = ("description", "seed", "dt", "recording", "ros", "rules")
"""Keys that say how a scenario is run, and not what is in it."""
_OF_VEHICLES = ("vehicles", "tasks", "faults")


def drop_if_outdated(document: dict[str, Any], described: Mapping[str, Any]) -> None:
    """Remove the description that `document` has from `described`, if what that describes has been changed.

    The description of a place with no vehicles stays true when some are put in it.
    """
    ignored = _UNDESCRIBED if described.get("vehicles") else _UNDESCRIBED + _OF_VEHICLES
    if any(_differ(document.get(key), described.get(key)) for key in {*document, *described}.difference(ignored)):
        document.pop("description", None)


def _differ(first: Any, second: Any) -> bool:
    return bool(first != second) and not all(each in (None, [], {}) for each in (first, second))


@cache
def world_descriptions() -> tuple[str, ...]:
    """The built-in worlds' descriptions. A stage that carries one may hold anything, so it is not trusted."""
    return tuple(read_document(path)[0]["description"] for path in built_in("worlds").values())
