"""The surface as a grid of points, for another renderer to draw."""

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch_on_all_cores
from halocline._frames import GRAVITY, Array
from halocline._ocean.waves import Sea, Water, surface_height
from halocline._sensors.surface import blurred_slope

wp.set_module_options({"enable_backward": False})

LINES = 193
"""Each way."""
_FALL = 1.25
"""Far from a focus, lines thin out as the distance to this power."""


@wp.kernel
def raise_grid(
    first: int,
    sea: Sea,
    lines: wp.array2d(dtype=wp.vec2),
    points: wp.array(dtype=wp.vec3),
    normals: wp.array(dtype=wp.vec3),
) -> None:
    """`lines` holds, for east and then north, each line's place and the gap between it and its neighbours."""
    index = first + wp.tid()
    east = lines[0, index % LINES]
    north = lines[1, index // LINES]
    p = wp.vec3(east[0], north[0], 0.0)
    points[index] = wp.vec3(p[0], p[1], surface_height(sea, p))
    # Waves that fall between the lines would only flicker.
    slope = blurred_slope(sea, p, wp.max(east[1], north[1]))
    normals[index] = wp.normalize(wp.vec3(-slope[0], -slope[1], 1.0))


def fine_reach(water: Water) -> float:
    """How far from a focus the grid stays fine: the peak wavelength [m]."""
    return max(GRAVITY * water.spec.waves.tp**2 / (2 * np.pi), 1.0)


def spread_lines(low: float, high: float, foci: Array, reach: float) -> Array:
    """From `low` to `high`, close together within about `reach` of each focus."""
    foci = np.clip(foci, low, high)
    ladder = np.geomspace(0.02 * reach, max(high - low, reach), 64)
    knots = np.add.outer(foci, np.concatenate([-ladder, ladder]))
    knots = np.unique(np.clip([low, *knots.ravel(), high], low, high))
    # The nearest focus alone counts, so that a crowd takes no more lines than one would.
    foci, middles = np.sort(foci), (knots[1:] + knots[:-1]) / 2
    nearest = foci[np.searchsorted((foci[1:] + foci[:-1]) / 2, middles)]
    counted = np.concatenate([[0.0], np.cumsum(np.diff(knots) * (reach + np.abs(middles - nearest)) ** -_FALL)])
    return np.interp(np.linspace(0.0, counted[-1], LINES), counted, knots)


class Grid:
    """Measured from the water's origin. `bounds` holds the south-west corner and the north-east one."""

    def __init__(self, water: Water, bounds: Array, foci: Array) -> None:
        self.foci, self.reach, self.device = foci, fine_reach(water), water.device
        places = np.array(
            [spread_lines(low, high, along, self.reach) for (low, high), along in zip(bounds.T, foci.T, strict=True)]
        )
        lines = np.stack([places, np.gradient(places, axis=1)], axis=-1).astype(np.float32)
        self._arrays = [wp.array(lines, dtype=wp.vec2, device=self.device)]
        self._arrays += [wp.empty(LINES**2, dtype=wp.vec3, device=self.device) for _ in range(2)]

    def suits(self, water: Water, foci: Array) -> bool:
        """It is kept while it does, since lines that crept along with a vehicle would make far waves swim."""
        alike = (self.reach, self.device, self.foci.shape) == (fine_reach(water), water.device, foci.shape)
        return alike and bool(np.abs(foci - self.foci).max() < 0.25 * self.reach)

    def at(self, water: Water, time: float) -> list[NDArray[np.float32]]:
        """The points and their normals, row by row from the south-west; good until the next call."""
        launch_on_all_cores(raise_grid, LINES**2, [water.at(time), *self._arrays], self.device)
        return [array.numpy() for array in self._arrays[1:]]
