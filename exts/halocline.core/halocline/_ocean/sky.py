"""Sun and sky model: solar position, illuminance and colour."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import numpy as np

from halocline._frames import Array
from halocline._spec.environment import SunSpec
from halocline._spec.scenario import OriginSpec, Scenario

RTX_WHITE = float(np.pi * 5.0**2 / (1.10267 * 0.02))
"""The illuminance at which white paper reads 1 before RTX's tone curve [lx].

By UsdGeomCamera's formula, from the defaults in NVIDIA's ovrtx manual: f/5, 1/50 s, ISO 100, responsivity 1.10267.
"""


@dataclass(frozen=True)
class DryLight:
    sun: Array
    """The direction to the sun."""
    beam: float
    """Illuminance on a surface that faces the sun [lx]."""
    sky: Array
    """Illuminance on any surface, in red, green and blue [lx]."""
    lamp_gain: float
    """How many times their true strength the lamps have."""
    baked: bool = False
    """Whether the daylight is a user's own. Its shading then stays in the picture, and `sky` is all of it."""


_J2000 = datetime(2000, 1, 1, 12, tzinfo=UTC)
_DEFAULT_SUN = (55.0, 140.0, 2000.0)
"""The elevation, azimuth and daylight of a scenario that gives no time."""
_STARLIGHT = 0.0005
_OPTICAL_THICKNESS = np.array([0.049, 0.094, 0.243]) + 0.1 * (np.array([650.0, 555.0, 440.0]) / 550.0) ** -1.3
"""The air's optical thickness in each band: Rayleigh's (Bodhaine et al., 1999), and a light haze by Angstrom's law."""
_WHITE_AIR_MASS = 1.5
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722])


@dataclass(frozen=True)
class Sky:
    elevation_deg: float
    """Elevation of the sun's centre, with no refraction. It is negative at night."""
    azimuth_deg: float
    """Clockwise from north."""
    cloud: float
    daylight: float
    """Illuminance on the surface [lx]."""


def sun_position(days: float, latitude_deg: float, longitude_deg: float) -> tuple[float, float]:
    """The sun's elevation and azimuth [deg], `days` after J2000, by the Astronomical Almanac's short formulae."""
    anomaly, tilt = math.radians(357.529 + 0.98560028 * days), math.radians(23.439 - 3.6e-7 * days)
    along = math.radians(280.459 + 0.98564736 * days + 1.915 * math.sin(anomaly) + 0.020 * math.sin(2 * anomaly))
    ascension = math.atan2(math.cos(tilt) * math.sin(along), math.cos(along))
    declination, latitude = math.asin(math.sin(tilt) * math.sin(along)), math.radians(latitude_deg)
    hour = math.radians(280.46061837 + 360.98564736629 * days + longitude_deg) - ascension
    east, meridian = -math.cos(declination) * math.sin(hour), math.cos(declination) * math.cos(hour)
    north = math.sin(declination) * math.cos(latitude) - meridian * math.sin(latitude)
    up = math.sin(declination) * math.sin(latitude) + meridian * math.cos(latitude)
    return math.degrees(math.atan2(up, math.hypot(east, north))), math.degrees(math.atan2(east, north)) % 360.0


def _air_mass(elevation_deg: float) -> float:
    """Relative air mass: the path through a uniform spherical atmosphere, over its thickness."""
    radius, elevation = 753.66156, math.radians(elevation_deg)
    return math.sqrt((radius + 1.0) ** 2 - (radius * math.cos(elevation)) ** 2) - radius * math.sin(elevation)


def illuminance(elevation_deg: float, cloud: float) -> float:
    """Level-ground illuminance [lx], twilight too: Janiczek and DeYoung (1987); cloud by Kasten and Czeplak (1980)."""
    mass, rise = _air_mass(elevation_deg), math.sin(math.radians(elevation_deg))
    diffuse = 0.0289 * math.exp(-0.042 * mass) * (1.0 + math.radians(elevation_deg + 90.0) * rise)
    clear = 133775.0 * max(math.exp(-0.21 * mass) * max(rise, 0.0) + diffuse, 0.0) + _STARLIGHT
    return clear * (1.0 - 0.75 * cloud**3.4)


def beam_color(elevation_deg: float) -> Array:
    """The colour of direct sunlight, with a luminance of 1. It is white until the sun is down to 42 degrees."""
    passed = np.exp(-_OPTICAL_THICKNESS * max(_air_mass(max(elevation_deg, 0.0)) - _WHITE_AIR_MASS, 0.0))
    return passed / (passed @ _LUMINANCE)


def sky_at(sun: SunSpec, daylight: float | None, origin: OriginSpec, elapsed: float) -> Sky:
    """The sun's position and the daylight, `elapsed` seconds of the sun's own clock after `sun.time`.

    An origin with no longitude is on the meridian of that clock's zone, so that its noon is the middle of the day.
    """
    elevation, azimuth, lux = _DEFAULT_SUN
    if sun.time is not None:
        moment = datetime.fromisoformat(sun.time)
        days = ((moment - _J2000).total_seconds() + elapsed) / 86400.0
        meridian = 360.0 * ((moment.utcoffset() or timedelta()) / timedelta(days=1))
        longitude = origin.longitude_deg if origin.has_longitude else meridian
        elevation, azimuth = sun_position(days, origin.latitude_deg, longitude)
    elevation = elevation if sun.elevation_deg is None else sun.elevation_deg
    if sun.time is not None or elevation < 0.0:
        lux = illuminance(elevation, sun.cloud)
    azimuth = azimuth if sun.azimuth_deg is None else sun.azimuth_deg
    return Sky(elevation, azimuth, sun.cloud, lux if daylight is None else daylight)


def sky_of(scenario: Scenario, elapsed: float = 0.0) -> Sky:
    return sky_at(scenario.sun, scenario.daylight, scenario.origin, elapsed)


def with_sky(sky: Sky, scenario: Scenario) -> Scenario:
    """The scenario with this sky given explicitly, in place of a time."""
    sun = SunSpec(elevation_deg=sky.elevation_deg, azimuth_deg=sky.azimuth_deg, cloud=sky.cloud)
    return replace(scenario, sun=sun, daylight=sky.daylight)
