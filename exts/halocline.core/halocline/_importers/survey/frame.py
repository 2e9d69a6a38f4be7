"""Transforms between a survey's coordinates and the world's local tangent plane, in true metres east and north."""

from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._geodesy import from_geodetic, to_geodetic
from halocline._importers.survey.crs import WGS84, level_part
from halocline._resources import optional

_CHUNK = 1 << 16


def unwrapped(longitudes: Array) -> Array:
    """Longitudes, shifted if necessary so that they do not jump where the survey crosses 0 or 180 degrees."""
    if np.ptp(longitudes) <= 180:
        return longitudes
    return min((longitudes, (longitudes + 180.0) % 360.0 - 180.0, longitudes % 360.0), key=np.ptp)


class Frame:
    """The local tangent plane of `to_geodetic` at a position of the survey, or a plain offset for a local survey."""

    def __init__(self, crs: Any, scale: float, middle: tuple[float, float]) -> None:
        """`scale` is the number of the CRS's units in one of the file's."""
        self.crs, self._scale, self._middle = crs, scale, middle
        self.latitude_deg = self.longitude_deg = 0.0
        if crs is not None:
            pyproj = optional("pyproj", "survey")
            self._ellipsoid = pyproj.Geod(ellps="WGS84")
            self._to_degrees = pyproj.Transformer.from_crs(level_part(crs), WGS84, always_xy=True)
            longitude, self.latitude_deg = self._to_degrees.transform(middle[0] * scale, middle[1] * scale)
            self.longitude_deg = (longitude + 180.0) % 360.0 - 180.0

    def to_world(self, x: Array, y: Array) -> Array:
        """World x and y, shape (n, 2); not finite for a position outside the CRS, or over the horizon."""
        if self.crs is None:
            return np.column_stack([x - self._middle[0], y - self._middle[1]]) * self._scale
        result = np.empty((len(x), 2))
        for start in range(0, len(x), _CHUNK):
            part = slice(start, start + _CHUNK)
            with np.errstate(invalid="ignore", divide="ignore"):
                result[part] = self._on_plane(*self._to_degrees.transform(x[part] * self._scale, y[part] * self._scale))
        return result

    def _on_plane(self, longitude_deg: Array, latitude_deg: Array) -> Array:
        on_earth = np.where(np.abs(latitude_deg) <= 90, latitude_deg, np.nan)
        return from_geodetic(on_earth, longitude_deg, 0.0, (self.latitude_deg, self.longitude_deg, 0.0))[:, :2]

    def from_world(self, points: Array, crs: Any) -> tuple[Array, Array]:
        """Convert to another CRS or, with none, to the file's own coordinates."""
        if self.crs is None:
            return points[:, 0] / self._scale + self._middle[0], points[:, 1] / self._scale + self._middle[1]
        level = np.column_stack([points, np.zeros(len(points))])
        latitude, longitude, _ = to_geodetic(level, self.latitude_deg, self.longitude_deg, 0.0)
        onto = optional("pyproj", "survey").Transformer.from_crs(WGS84, level_part(crs or self.crs), always_xy=True)
        x, y = onto.transform(longitude, latitude)
        return (x, y) if crs else (x / self._scale, y / self._scale)

    def lengths(self, across: float, along: float) -> tuple[float, float]:
        """Ground lengths of the lines through the middle that have these lengths in the file's x and y [m]."""
        if self.crs is None:
            return across * self._scale, along * self._scale
        steps, none, lengths = np.linspace(-0.5, 0.5, 33), np.zeros(33), []
        for x, y in ((steps * across, none), (none, steps * along)):
            line = self._to_degrees.transform((self._middle[0] + x) * self._scale, (self._middle[1] + y) * self._scale)
            lengths.append(float(self._ellipsoid.line_length(*line)))
        return lengths[0], lengths[1]
