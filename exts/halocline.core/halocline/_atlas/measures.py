"""Depths at points, and the distances and the bed between them."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from halocline._atlas.points import Point
from halocline._atlas.site import Site, rounded
from halocline._frames import Array

_FINEST_STEP, _MOST_STEPS = 0.05, 20_000


@dataclass(frozen=True)
class Profile:
    """The bed along the way through some points."""

    distances: Array
    """Level, from the first point [m], shape (n,)."""
    positions: Array
    """On the bed, world frame, shape (n, 3). z is NaN where there is none."""
    stops: list[int]
    """The index of each point."""


def profile_through(site: Site, points: list[Point]) -> Profile:
    lengths = [site.georeference.course(a.position, b.position)[0] for a, b in pairwise(points)]
    step = max(_FINEST_STEP, sum(lengths) / _MOST_STEPS)
    stops = np.cumsum([0, *(max(round(length / step), 1) for length in lengths)])
    known = np.column_stack([np.cumsum([0.0, *lengths]), [point.position[:2] for point in points]])
    distances, x, y = (np.interp(np.arange(stops[-1] + 1), stops, column) for column in known.T)
    return Profile(distances, np.column_stack([x, y, site.bed(np.column_stack([x, y]))]), stops.tolist())


def measure(site: Site, points: list[Point], profile: Profile) -> dict[str, Any]:
    """As plain data. A figure that needs the bed is None where the way leaves it."""
    places = site.describe(np.array([point.position for point in points]))
    result: dict[str, Any] = {
        "water_level": site.level,
        "points": [{"title": point.title or None, **place} for point, place in zip(points, places, strict=True)],
        "legs": [],
        "total": None,
    }
    measured = site.measured(profile.positions) & np.isfinite(profile.positions[:, 2])
    straights = []

    def over(first: int, last: int, straight: float) -> dict[str, Any]:
        way = slice(first, last + 1)
        distances, depths = profile.distances[way], site.level - profile.positions[way, 2]
        level, along = float(np.ptp(distances)), float(np.hypot(np.diff(distances), np.diff(depths)).sum())
        return {
            "level_distance": rounded(level),
            "straight_distance": rounded(straight),
            "bed_distance": rounded(along),
            "shallowest": rounded(np.fmin.reduce(depths)),
            "deepest": rounded(np.fmax.reduce(depths)),
            "measured_share": rounded(measured[way].mean()) if site.is_survey else None,
        }

    for (start, end), (first, last) in zip(pairwise(points), pairwise(profile.stops), strict=True):
        level, bearing = site.georeference.course(start.position, end.position)
        straights.append(float(np.hypot(level, end.position[2] - start.position[2])))
        bearing_deg = round(bearing, 2) % 360.0 if level > 1e-4 else None
        result["legs"].append({"bearing_deg": bearing_deg, **over(first, last, straights[-1])})
    if straights:
        result["total"] = over(0, profile.stops[-1], sum(straights))
    return result
