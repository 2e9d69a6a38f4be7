"""Geodetic conversions between the world's local tangent plane (ENU) and the WGS 84 ellipsoid."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

EQUATORIAL_RADIUS = 6378137.0
_FLATTENING = 1.0 / 298.257223563
ECCENTRICITY_SQUARED = _FLATTENING * (2.0 - _FLATTENING)


def prime_vertical(latitude: Array) -> Array:
    return EQUATORIAL_RADIUS / np.sqrt(1.0 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)


def to_geodetic(
    points: Array, latitude_deg: float, longitude_deg: float, altitude: float
) -> tuple[Array, Array, Array]:
    """Latitude and longitude [deg] and height over the ellipsoid [m] of world points, given those of the origin.

    x and y lie in the plane that touches the ellipsoid at the origin. Height is the origin's plus z, so that level
    water stays level.
    """
    east, north, up = np.moveaxis(points, -1, 0)
    latitude = np.radians(latitude_deg)
    radius = prime_vertical(latitude)
    # Earth-centred, and turned so that the origin is on the prime meridian.
    x = (radius + altitude) * np.cos(latitude) - north * np.sin(latitude)
    z = (radius * (1.0 - ECCENTRICITY_SQUARED) + altitude) * np.sin(latitude) + north * np.cos(latitude)
    for _ in range(5):
        lift = ECCENTRICITY_SQUARED * prime_vertical(latitude) * np.sin(latitude)
        latitude = np.arctan2(z + lift, np.hypot(x, east))
    return (
        np.degrees(latitude),
        (longitude_deg + np.degrees(np.arctan2(east, x)) + 180.0) % 360.0 - 180.0,
        altitude + up,
    )


def _on_ellipsoid(latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> tuple[Array, Array]:
    """Earth-centred points, and the normals there."""
    latitude, longitude = np.radians(np.broadcast_arrays(latitude_deg, longitude_deg))
    level = np.cos(latitude)
    normal = np.stack([level * np.cos(longitude), level * np.sin(longitude), np.sin(latitude)], axis=-1)
    return prime_vertical(latitude)[..., None] * normal * (1.0, 1.0, 1.0 - ECCENTRICITY_SQUARED), normal


def from_geodetic(
    latitude_deg: ArrayLike, longitude_deg: ArrayLike, altitude: ArrayLike, origin: tuple[float, float, float]
) -> Array:
    """The inverse of `to_geodetic`: where each fix's vertical meets the world's plane. NaN if it never does.

    `origin` is the world's own latitude, longitude and altitude. The result has shape (..., 3).
    """
    # Turned so that the origin is on the prime meridian, where east is y.
    foot, up = _on_ellipsoid(origin[0], 0.0)
    point, normal = _on_ellipsoid(latitude_deg, np.subtract(longitude_deg, origin[1]))
    offset, facing = point - foot - origin[2] * up, np.where(normal @ up < 1e-6, np.nan, normal @ up)
    x, east, z = np.moveaxis(offset - normal * (offset @ up / facing)[..., None], -1, 0)
    height = np.where(np.isnan(facing), np.nan, np.subtract(altitude, origin[2]))
    return np.stack([east, z * up[0] - x * up[2], height], axis=-1)


def distance_and_bearing(start: tuple[float, float], end: tuple[float, float], altitude: float) -> tuple[float, float]:
    """The distance over the Earth at this altitude [m], and the bearing at the start, clockwise from north [deg].

    Each place is a latitude and a longitude. The way is taken for an arc of a circle, which serves for 1,000 km.
    """
    (foot, up), (point, normal) = _on_ellipsoid(start[0], 0.0), _on_ellipsoid(end[0], end[1] - start[1])
    chord = point - foot + altitude * (normal - up)
    turn = 2.0 * math.asin(min(float(np.linalg.norm(normal - up)) / 2.0, 1.0))
    distance = float(np.linalg.norm(chord) / np.sinc(turn / math.tau))
    return distance, math.degrees(math.atan2(chord[1], chord[2] * up[0] - chord[0] * up[2])) % 360.0


def equirectangular_offset(
    latitude_deg: Array, longitude_deg: Array, home_latitude_deg: float, home_longitude_deg: float, radius: float
) -> tuple[Array, Array]:
    """Metres north and east of home, by the equirectangular approximation on a sphere at the middle latitude."""
    eastward = (longitude_deg - home_longitude_deg + 180.0) % 360.0 - 180.0
    narrowing = np.cos(np.radians(latitude_deg + home_latitude_deg) / 2)
    return radius * np.radians(latitude_deg - home_latitude_deg), radius * np.radians(eastward) * narrowing
