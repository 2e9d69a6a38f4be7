"""Check whether a position lies in the area of use of its coordinate reference system (CRS)."""

import math
from typing import Any

from halocline._resources import optional

_LEEWAY = 600e3
"""Grids are used some way beyond their area, as where a country keeps to one UTM zone [m]."""
_DEGREE = 111e3
"""The length of a degree of latitude [m]."""
_UTM_ZONE = (160e3, 0.0, 840e3, 10e6)
_EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)


class AreaOfUse:
    """The area of use of a two-dimensional pyproj CRS. Positions are east and north, in its units."""

    def __init__(self, crs: Any) -> None:
        pyproj = optional("pyproj", "survey")
        self._crs = crs = crs.source_crs if crs.is_bound else crs
        code = None if crs.area_of_use else crs.to_epsg()
        area = pyproj.CRS.from_epsg(code).area_of_use if code else crs.area_of_use
        self._bounds: tuple[float, ...] = _UTM_ZONE if crs.utm_zone else _EVERYWHERE
        if crs.is_geographic:
            self._bounds = area.bounds if area else (-180.0, -90.0, 180.0, 90.0)
        elif area:
            bounds = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform_bounds(*area.bounds)
            self._bounds = bounds if all(map(math.isfinite, bounds)) else _EVERYWHERE

    def holds(self, east: float, north: float) -> bool:
        """Whether a position is in the area, or at its edge."""
        return self._within(east, north, 1.0 if self._crs.is_geographic else 0.05 * (self._bounds[2] - self._bounds[0]))

    def is_near(self, east: float, north: float) -> bool:
        """Whether a position is in the area, or no further out than real surveys go."""
        unit = _DEGREE if self._crs.is_geographic else self._crs.axis_info[0].unit_conversion_factor
        return self.holds(east, north) or self._within(east, north, _LEEWAY / unit)

    def _within(self, x: float, y: float, margin: float) -> bool:
        west, south, east, north = self._bounds
        if not south - margin <= y <= north + margin:
            return False
        if not self._crs.is_geographic:
            return west - margin <= x <= east + margin
        if abs(y) > 90 or abs(x) > 360:
            return False
        # An area may cross the antimeridian, and meridians close in towards the poles.
        margin /= math.cos(math.radians(y))
        return (x - west + margin) % 360 <= east - west + 360 * (east < west) + 2 * margin
