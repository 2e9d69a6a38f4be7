"""What a scenario's faults do to a sensor's readings."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from halocline._sensors.readings import Later, Reading

_OF_THE_INSTRUMENT = ("bearings", "elevations", "intrinsics", "frequencies")


def lost(reading: Any) -> Any:
    """The same kind of reading, but invalid: pictures are black, and other measurements NaN."""

    def blank(name: str, value: Any) -> Any:
        if isinstance(value, Reading):
            return lost(value)
        if isinstance(value, Later):
            return Later(lambda: blank(name, value.get()))
        if isinstance(value, list):
            return [[] for _ in value]
        is_axis = name in _OF_THE_INSTRUMENT or (name == "ranges" and value.ndim == 1)
        if not isinstance(value, np.ndarray) or is_axis:
            return value
        return np.full_like(value, np.nan if value.dtype.kind == "f" and name != "intensity" else 0)

    return replace(reading, **{each.name: blank(each.name, getattr(reading, each.name)) for each in fields(reading)})
