"""Copy a reading for its reader, so that drawing on a picture changes no later read and no recording."""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

from halocline._sensors.readings import Later


@cache
def _field_names(kind: type) -> tuple[str, ...]:
    return tuple(each.name for each in fields(kind)) if is_dataclass(kind) else ()


def copied(value: Any) -> Any:
    """Like `copy.deepcopy`, but several times as quick, and what is worked out later stays so."""
    kind: Any = type(value)
    if isinstance(value, np.ndarray):
        return value.copy("K")
    if kind is list:
        return [copied(each) for each in value]
    if kind is Later:
        return Later(lambda: copied(value.get()))
    if not (names := _field_names(kind)):
        return value
    result = object.__new__(kind)
    # A reading of another package's may hold more than its fields.
    getattr(result, "__dict__", {}).update(getattr(value, "__dict__", {}))
    for name in names:
        object.__setattr__(result, name, copied(getattr(value, name)))
    return result
