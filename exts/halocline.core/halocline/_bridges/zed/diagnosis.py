"""Stereo fault diagnosis: fits ratio, offset and disparity error models to a few depth samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halocline._bridges.zed.probe import Pixel, usable_range
from halocline._frames import Array
from halocline._spec.zed import BASELINE, Mode

_RELATIVE_NOISE = 0.015
_DISPARITY_NOISE = 0.3
"""[px]. With the fraction above, the error allowed to a correct matcher."""
_PLAIN_MISFIT, _DECISIVE = 1.2, 4.0
"""A fault is ruled out if its residual exceeds this many tolerances in all, and this many times the best fit's."""
_WIDE_SPREAD = 3.0
"""The ratio of the farthest depth to the nearest that is needed to distinguish faults."""

_CAUSES = {
    "ratio": "the baseline or the focal length is wrong",
    "offset": "the rig's origin is not where its mount says",
    "disparity": "one eye is turned, or the principal points differ",
}


@dataclass(frozen=True)
class Diagnosis:
    verdict: str
    """agrees, ratio, offset, disparity, ambiguous, mixed or blind."""
    fits: dict[str, float]
    """The faults that explain every depth, each with its size: a ratio, an offset [m] or a disparity [px]."""
    message: str


def diagnose(pixels: Sequence[Pixel], mode: Mode) -> Diagnosis:
    if not pixels:
        nearest, farthest = usable_range(mode)
        message = (
            f"Too little could be matched to judge. The probe needs lit, textured surfaces {nearest:g} to "
            f"{farthest:.1f} m away, in water that is clear enough to show them."
        )
        return Diagnosis("blind", {}, message)
    z, seen = np.array([(pixel.true, pixel.measured) for pixel in pixels]).T
    product = mode.focal_length * BASELINE
    tolerance = np.hypot(_RELATIVE_NOISE * seen, _DISPARITY_NOISE * seen**2 / product)
    span = f"{z.min():.2f} to {z.max():.2f} m"
    if (np.abs(seen - z) <= tolerance).all():
        return Diagnosis("agrees", {}, f"Depth agrees with the truth from {span}.")

    shift, shift_tolerance = product / seen - product / z, tolerance * product / seen**2
    # A turned eye shifts the sides of the image further than its centre, by the secant squared.
    widening = 1 + ((np.array([pixel.u for pixel in pixels]) - mode.width / 2) / mode.focal_length) ** 2
    fits = _explanations(
        ("ratio", seen / z, tolerance / z),
        ("offset", seen - z, tolerance),
        ("disparity", shift, shift_tolerance),
        ("disparity", shift / widening, shift_tolerance / widening),
    )
    if not fits:
        return Diagnosis("mixed", fits, "Depth is wrong, but by no constant ratio, offset or disparity.")
    if len(fits) > 1:
        options = " from ".join(_describe(*fit) for fit in list(fits.items())[:2])
        if z.max() < _WIDE_SPREAD * z.min():
            why = f"depths of {span} are too alike to tell {options}. Put both near and far surfaces in view"
        else:
            why = f"by too little to tell {options}"
        return Diagnosis("ambiguous", fits, f"Depth is wrong, but {why}.")
    ((name, size),) = fits.items()
    return Diagnosis(name, fits, f"Depth is wrong by {_describe(name, size)}: {_CAUSES[name]}.")


def _explanations(*models: tuple[str, Array, Array]) -> dict[str, float]:
    """Fit each model: a fault, each pixel's estimate of its size, and their tolerances. The best comes first."""
    found = []
    for fault, sizes, slack in models:
        if (sizes - slack).max() <= (sizes + slack).min():
            size = float(np.average(sizes, weights=slack**-2.0))
            found.append((float(np.linalg.norm((sizes - size) / slack)), fault, size))
    fits: dict[str, float] = {}
    for misfit, fault, size in sorted(found):
        if misfit <= max(_PLAIN_MISFIT, _DECISIVE * min(found)[0]):
            fits.setdefault(fault, size)
    return fits


def _describe(fault: str, size: float) -> str:
    amount = {"ratio": f"{size:.3f}", "offset": f"{size:+.3f} m", "disparity": f"{size:+.2f} px"}[fault]
    return f"a constant {fault} of {amount}"
