"""Shader uniforms for the water's optics and waves, as plain data. The shaders derive none of them."""

from typing import Any

import numpy as np

from halocline._ocean.waves import Water, draw_components


def water_row(optics: Any) -> dict[str, Any]:
    """The fields of an `Optics` that are independent of the sky."""
    return {
        "attenuation": _short(optics.attenuation)[:3],
        "dimming": _short(optics.dimming)[:3],
        "diffusing": _short([optics.dimming[3] * optics.refracted_sun[2]])[0],
        "backscatter": _short(optics.backscatter),
    }


def sky_row(optics: Any) -> dict[str, Any]:
    """The fields of an `Optics` that are independent of the water."""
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
    """Per wave: wavenumber east and north [cycles/m], amplitude, initial phase, and phase decrease [cycles/s]."""
    waves = draw_components(water.spec.waves, seed)
    turns, count = waves.wavenumber[:, None] * waves.heading / (2 * np.pi), len(waves.amplitude)
    phases = (each.ravel()[:count] for each in (water.start_phase, water.phase_rate))
    return np.column_stack([turns, waves.amplitude, *phases]).tolist()


def _short(numbers: Any) -> list[float]:
    return [float(f"{each:.5g}") for each in numbers]
