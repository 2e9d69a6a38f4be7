"""Plausible colours for a bed that nobody photographed."""

import numpy as np

from halocline._frames import Array
from halocline._importers.survey.gridding import Grid

_BY_HEIGHT = {
    -200.0: (0.17, 0.16, 0.13),
    -40.0: (0.27, 0.24, 0.17),
    -8.0: (0.42, 0.37, 0.26),
    0.0: (0.52, 0.46, 0.33),
    1.0: (0.56, 0.50, 0.37),
    2.5: (0.13, 0.19, 0.06),
    300.0: (0.10, 0.14, 0.05),
    2000.0: (0.24, 0.22, 0.19),
}
_ROCK = (0.17, 0.15, 0.13)


def natural_colors(grid: Grid, points: Array, water_level: float) -> Array:
    """Linear albedo: silt, sand, beach and green land by height, and rock where it is too steep for those."""
    heights, shades = list(_BY_HEIGHT), np.array(list(_BY_HEIGHT.values()))
    colors = np.column_stack([np.interp(points[:, 2] - water_level, heights, band) for band in shades.T])
    slope = grid.at(points[:, :2], np.hypot(*np.gradient(grid.z, *grid.cell[::-1])))
    return colors + (np.array(_ROCK) - colors) * np.clip((slope - 0.45) / 0.5, 0.0, 1.0)[:, None]
