"""The light in which another renderer has drawn a scene, with no water in it."""

from dataclasses import dataclass

import numpy as np

from halocline._frames import Array

RTX_WHITE = float(np.pi * 5.0**2 / (1.10267 * 0.02))
"""The illuminance at which white paper reads 1 before RTX's tone curve [lx].

By UsdGeomCamera's formula, from the defaults in NVIDIA's ovrtx manual: f/5, 1/50 s, ISO 100, responsivity 1.10267.
"""


@dataclass(frozen=True)
class DryLight:
    sun: Array
    """Towards it."""
    beam: float
    """On a surface that faces the sun [lx]."""
    sky: Array
    """On any surface, in red, green and blue [lx]."""
    lamp_gain: float
    """How many times their true strength the lamps have."""
    baked: bool = False
    """Whether the daylight is a user's own. Its shading then stays in the picture, and `sky` is all of it."""
