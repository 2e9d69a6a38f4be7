"""Lookup tables for the twin's sliders, computed with the simulator's own sun and optics models."""

from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np

from halocline._console.scene.light import sky_row, water_row
from halocline._ocean.optics import make_optics
from halocline._ocean.sky import Sky, sky_at, sky_of
from halocline._spec.environment import SunSpec
from halocline._spec.scenario import Scenario

_MINUTES = 10
_TURBIDITIES = (0, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5, 7, 10)
_LEAST_TIDE = 1.5
"""Minimum range of the tide slider, each way [m]."""
_AFTERGLOW = 10.0
"""How far under the horizon the sun still colours the sky [deg]."""


def conditions_of(scenario: Scenario) -> dict[str, Any]:
    water, sky = scenario.water, sky_of(scenario)
    turbidities = sorted({*_TURBIDITIES, water.turbidity})
    waters = [
        {"turbidity": each, **water_row(make_optics(replace(water, turbidity=each), sky))} for each in turbidities
    ]
    return {
        "waters": waters,
        "turbidity": turbidities.index(water.turbidity),
        "waterType": water.type,
        "tide": max(float(np.ceil(5 * water.tide.range) / 10), _LEAST_TIDE),
        **_day_of(scenario, sky),
    }


def _day_of(scenario: Scenario, own: Sky) -> dict[str, Any]:
    """The sky table for the day of `sun.time` in its time zone, or else for an equinox in solar time."""
    sun, origin = scenario.sun, scenario.origin
    solar = timezone(timedelta(minutes=round(4 * origin.longitude_deg)))
    moment = datetime.fromisoformat(sun.time) if sun.time else datetime(2026, 3, 20, tzinfo=solar)
    midnight = SunSpec(moment.replace(hour=0, minute=0, second=0, microsecond=0).isoformat(), cloud=sun.cloud)
    skies = [sky_at(midnight, None, origin, 60.0 * minute) for minute in range(0, 24 * 60, _MINUTES)]
    timed = sun.time is not None and sun.elevation_deg is None and scenario.daylight is None
    likest = np.argmin([abs(each.elevation_deg - own.elevation_deg) for each in skies[: len(skies) // 2]])
    return {
        "skies": [_row(scenario, each) for each in skies],
        "ownSky": _row(scenario, own),
        "minutes": _MINUTES,
        "hour": (60 * moment.hour + moment.minute) // _MINUTES if timed else int(likest),
        "clock": f"{moment:%H:%M}" if timed else None,
        "date": f"{moment.day} {moment:%B %Y}" if sun.time else None,
    }


def _row(scenario: Scenario, sky: Sky) -> dict[str, Any]:
    afterglow = round(float(np.clip(1.0 + sky.elevation_deg / _AFTERGLOW, 0.0, 1.0)), 3)
    return sky_row(make_optics(scenario.water, sky)) | {"afterglow": afterglow}
