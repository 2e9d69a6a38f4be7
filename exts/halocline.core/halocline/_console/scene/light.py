"""The water's optics and its waves as plain data. The page's shaders take these numbers, and work out none of them."""

from typing import Any

import numpy as np

from halocline._ocean.waves import Water, draw_components


def water_row(optics: Any) -> dict[str, Any]:
    """The part of an `Optics` that the sky does not change."""
    return {
        "attenuation": _short(optics.attenuation)[:3],
        "dimming": _short(optics.dimming)[:3],
        "diffusing": _short([optics.dimming[3] * optics.refracted_sun[2]])[0],
        "backscatter": _short(optics.backscatter),
    }


def sky_row(optics: Any) -> dict[str, Any]:
    """The part that the water does not change."""
    daylight, dusk, cloud = _short([optics.daylight, optics.dusk, optics.cloud])
    return {
        "sun": _short(optics.sun),
        "refractedSun": _short(optics.refracted_sun),
        "surface": _short(optics.surface),
        "beam": _short(optics.beam),
        "daylight": daylight,
        "dusk": dusk,
        "cloud": cloud,
    }


def wave_rows(water: Water, seed: int) -> list[list[float]]:
    """For each: turns for a metre east and north, the amplitude, the phase at time zero, and turns lost a second."""
    waves = draw_components(water.spec.waves, seed)
    turns, count = waves.wavenumber[:, None] * waves.heading / (2 * np.pi), len(waves.amplitude)
    phases = (each.ravel()[:count] for each in (water._start_phase, water._phase_rate))
    return np.column_stack([turns, waves.amplitude, *phases]).tolist()


def _short(numbers: Any) -> list[float]:
    return [float(f"{each:.5g}") for each in numbers]
