"""From the world's flat frame to the WGS 84 ellipsoid, and back."""

import math

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

_EQUATORIAL_RADIUS = 6378137.0
_FLATTENING = 1.0 / 298.257223563
_ECCENTRICITY_SQUARED = _FLATTENING * (2.0 - _FLATTENING)


def _prime_vertical(latitude: Array) -> Array:
    return _EQUATORIAL_RADIUS / np.sqrt(1.0 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)


def to_geodetic(
    points: Array, latitude_deg: float, longitude_deg: float, altitude: float
) -> tuple[Array, Array, Array]:
    """Latitude and longitude [deg] and height over the ellipsoid [m] of world points, given those of the origin.

    x and y lie in the plane that touches the ellipsoid at the origin. Height is the origin's plus z, so that level
    water stays level.
    """
    east, north, up = np.moveaxis(points, -1, 0)
    latitude = np.radians(latitude_deg)
    radius = _prime_vertical(latitude)
    # Earth-centred, and turned so that the origin is on the prime meridian.
    x = (radius + altitude) * np.cos(latitude) - north * np.sin(latitude)
    z = (radius * (1.0 - _ECCENTRICITY_SQUARED) + altitude) * np.sin(latitude) + north * np.cos(latitude)
    for _ in range(5):
        lift = _ECCENTRICITY_SQUARED * _prime_vertical(latitude) * np.sin(latitude)
        latitude = np.arctan2(z + lift, np.hypot(x, east))
    return (
        np.degrees(latitude),
        (longitude_deg + np.degrees(np.arctan2(east, x)) + 180.0) % 360.0 - 180.0,
        altitude + up,
    )


def _on_ellipsoid(latitude_deg: float, longitude_deg: float) -> tuple[Array, Array]:
    """An Earth-centred point, and the normal there."""
    latitude, longitude = math.radians(latitude_deg), math.radians(longitude_deg)
    level = math.cos(latitude)
    normal = np.array([level * math.cos(longitude), level * math.sin(longitude), math.sin(latitude)])
    return _prime_vertical(np.array(latitude)) * normal * (1.0, 1.0, 1.0 - _ECCENTRICITY_SQUARED), normal


def from_geodetic(
    latitude_deg: float, longitude_deg: float, altitude: float, origin: tuple[float, float, float]
) -> Array:
    """The inverse of `to_geodetic`: where the fix's vertical meets the world's plane. NaN if it never does.

    `origin` is the world's own latitude, longitude and altitude.
    """
    # Turned so that the origin is on the prime meridian, where east is y.
    foot, up = _on_ellipsoid(origin[0], 0.0)
    point, normal = _on_ellipsoid(latitude_deg, longitude_deg - origin[1])
    if normal @ up < 1e-6:
        return np.full(3, np.nan)
    offset = point - foot - origin[2] * up
    offset -= normal * (offset @ up) / (normal @ up)
    return np.array([offset[1], offset[2] * up[0] - offset[0] * up[2], altitude - origin[2]])


def on_sphere(
    latitude_deg: Array, longitude_deg: Array, home_latitude_deg: float, home_longitude_deg: float, radius: float
) -> tuple[Array, Array]:
    """Metres north and east of home, for one who takes the Earth for a sphere and goes by the middle latitude."""
    eastward = (longitude_deg - home_longitude_deg + 180.0) % 360.0 - 180.0
    narrowing = np.cos(np.radians(latitude_deg + home_latitude_deg) / 2)
    return radius * np.radians(latitude_deg - home_latitude_deg), radius * np.radians(eastward) * narrowing
