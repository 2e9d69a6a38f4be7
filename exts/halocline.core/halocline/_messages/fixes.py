"""From a satellite fix to the world's flat frame."""

import math

import numpy as np

from halocline._frames import Array
from halocline._geodesy import _ECCENTRICITY_SQUARED, _prime_vertical
from halocline._spec.scenario import OriginSpec


def _on_ellipsoid(latitude_deg: float, longitude_deg: float) -> tuple[Array, Array]:
    """An Earth-centred point, and the normal there."""
    latitude, longitude = math.radians(latitude_deg), math.radians(longitude_deg)
    level = math.cos(latitude)
    normal = np.array([level * math.cos(longitude), level * math.sin(longitude), math.sin(latitude)])
    return _prime_vertical(np.array(latitude)) * normal * (1.0, 1.0, 1.0 - _ECCENTRICITY_SQUARED), normal


def from_geodetic(latitude_deg: float, longitude_deg: float, altitude: float, origin: OriginSpec) -> Array:
    """The inverse of `to_geodetic`: where the fix's vertical meets the world's plane. NaN if it never does."""
    # Turned so that the origin is on the prime meridian, where east is y.
    foot, up = _on_ellipsoid(origin.latitude_deg, 0.0)
    point, normal = _on_ellipsoid(latitude_deg, longitude_deg - origin.longitude_deg)
    if normal @ up < 1e-6:
        return np.full(3, np.nan)
    offset = point - foot - origin.altitude * up
    offset -= normal * (offset @ up) / (normal @ up)
    return np.array([offset[1], offset[2] * up[0] - offset[0] * up[2], altitude - origin.altitude])
