"""Resolve the unit and sign convention of a survey's heights, to convert them to elevations in metres."""

from typing import Any

import numpy as np

from halocline._importers.survey.crs import level_part
from halocline._importers.survey.options import METRES, Sense
from halocline._importers.survey.soundings import Soundings, Source
from halocline._spec.schema import describe

HIGHEST = 12_000.0
"""No bed or summit is further from the sea's level [m]."""


def _vertical_axis(crs: Any) -> Any:
    return next((axis for axis in (crs.axis_info if crs else ()) if axis.direction in ("up", "down")), None)


def metres_per_unit(source: Source, found: Soundings, crs: Any, scale: float) -> float:
    """`scale` is the number of the CRS's horizontal units in one of the file's."""
    if (unit := source.options.z_units or found.z_unit) is not None:
        if unit not in METRES:
            source.fail(f"gives its heights in {describe(unit)}. Say which unit that is with --z-units.")
        return METRES[unit]
    if (axis := _vertical_axis(crs)) is not None:
        return float(axis.unit_conversion_factor)
    if crs is not None and crs.is_geographic:
        return 1.0
    level = scale * (1.0 if crs is None else float(level_part(crs).axis_info[0].unit_conversion_factor))
    if level in (1.0, 1000.0):
        return 1.0
    unit = min(METRES, key=lambda name: abs(METRES[name] - level))
    if not found.one_unit:
        source.fail(f"has positions in {unit}, and no unit for its heights. Add --z-units {unit} or --z-units m.")
    source.notes.append(f"has no unit for its heights, so they are in {unit} like its positions. --z-units overrules.")
    return level


def settle_sense(source: Source, found: Soundings, crs: Any) -> Sense:
    """Values below zero are under water in either convention, unless a survey of depths is mostly of dry land."""
    if (sense := source.options.z or found.sense) is not None:
        return sense
    called, axis = found.called, _vertical_axis(crs)
    below = int(np.count_nonzero(found.z < 0)) / max(int(np.count_nonzero(found.z)), 1)
    if called is None and axis is not None:
        called = "depth" if axis.direction == "down" else "elevation"
    if called == "elevation" or (called == "depth" and below < 0.5):
        return called
    if below >= (0.98 if called == "depth" else 0.75):
        if called == "depth" or below < 0.98:
            kind = "depths" if called else "heights"
            source.notes.append(f"has {below:.0%} of its {kind} below zero, so up is positive. --z depth overrules.")
        return "elevation"
    source.fail(
        f"has heights from {found.z.min():g} to {found.z.max():g}, and does not say which way is up. "
        "Add --z depth if they grow downward, or --z elevation if they grow upward."
    )
