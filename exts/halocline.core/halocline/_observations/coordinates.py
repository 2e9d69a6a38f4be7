"""Coordinate parsing (decimal degrees, DMS) and georeferencing of geographic, grid and local positions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Literal

import numpy as np

from halocline._frames import Array
from halocline._geodesy import course_between, from_geodetic, to_geodetic
from halocline._observations.area_of_use import AreaOfUse
from halocline._resources import optional
from halocline._spec.scenario import OriginSpec
from halocline._spec.schema import Place, describe
from halocline._tables.numbers import normalize, parse_dms

System = Literal["geographic", "grid", "local"]
AXES: dict[System, tuple[str, str]] = {
    "geographic": ("longitude", "latitude"),
    "grid": ("easting", "northing"),
    "local": ("x", "y"),
}
HEMISPHERES = {"latitude": "NS", "longitude": "EW"}


def read_degrees(text: str, axis: str, place: Place) -> float:
    """A latitude or a longitude, in degrees or with minutes and seconds, and with a sign or a hemisphere's letter."""
    is_scientific = re.fullmatch(r"[-+]?\d(\.\d+)?e[-+]\d\d", normalize(text))
    if not (found := parse_dms(f"{float(is_scientific[0]):.12f}" if is_scientific else text)):
        place.fail(f"must be in degrees, such as -5.7512 or 5°45'04\"S, not {describe(text)}.")
    degrees, parts, signs = found
    if any(each >= 60 for each in parts[1:]) or any(each % 1 for each in parts[:-1]):
        place.fail(f"has minutes or seconds that cannot be: {describe(text)}.")
    if len(signs) > 1:
        place.fail(f"must have a minus sign or one hemisphere's letter, but {describe(text)} has more.")
    if signs.strip("-") not in HEMISPHERES[axis] or abs(degrees) > (90 if axis == "latitude" else 360):
        cure = "Are latitude and longitude swapped?" if abs(degrees) <= 360 else "It must be in degrees."
        place.fail(f"cannot be {describe(text)}. {cure}")
    return degrees


@dataclass(frozen=True)
class Fix:
    """A position as it was given."""

    system: System
    east: float
    north: float
    place: Place
    crs: str | None = None
    """The CRS of a grid that is not the survey's."""
    is_sure: bool = True
    """False for a bare x and y, which are taken for metres but which programs also write for degrees."""

    def __str__(self) -> str:
        east, north = AXES[self.system]
        return f"{east} {self.east:.10g}, {north} {self.north:.10g}"


@dataclass(frozen=True)
class Georeference:
    """The world frame's georeference: where it is on the Earth."""

    origin: OriginSpec
    crs: str | None = None
    """The survey's CRS."""
    own_grid: tuple[float, float, float] | None = None
    """For a survey with no CRS: the easting and the northing of the world's origin, and the metres in its unit."""

    @property
    def is_known(self) -> bool:
        return bool(self.origin.latitude_deg or self.origin.longitude_deg or self.crs)

    def to_degrees(self, points: Array) -> tuple[Array, Array]:
        """Latitudes and longitudes of world points of shape (..., 2)."""
        return to_geodetic(np.insert(points[..., :2], 2, 0.0, axis=-1), *astuple(self.origin))[:2]

    def course(self, start: Array, end: Array) -> tuple[float, float]:
        """Horizontal distance [m] and bearing [deg]. Far from the origin, the flat world frame distorts both."""
        if not self.is_known:
            east, north = end[:2] - start[:2]
            return float(np.hypot(east, north)), float(np.degrees(np.arctan2(east, north)) % 360.0)
        first, second = np.transpose(self.to_degrees(np.array([start[:2], end[:2]])))
        return course_between(tuple(first), tuple(second), self.origin.altitude)

    def to_world(self, fixes: Sequence[Fix]) -> Array:
        """World x and y of the fixes, shape (n, 2); NaN for one that is nowhere near."""
        points, alike = np.reshape([(fix.east, fix.north) for fix in fixes], (-1, 2)).astype(float), defaultdict(list)
        for index, fix in enumerate(fixes):
            if fix.system != "local":
                alike[fix.system, fix.crs].append(index)
        for indices in alike.values():
            fix, (east, north) = fixes[indices[0]], points[indices].T
            if lack := self.lack_for(fix):
                fix.place.fail(f"is at {fix}, but {lack}")
            if self.own_grid and self._is_own(fix):
                points[indices] = (points[indices] - self.own_grid[:2]) * self.own_grid[2]
                continue
            if fix.system == "grid":
                east, north = self._from_grid(fix, east, north)
            known = np.isfinite(east) & (np.abs(north) <= 90)
            degrees = np.where(known, [north, east], np.nan)
            points[indices] = from_geodetic(degrees[0], degrees[1], 0.0, astuple(self.origin))[:, :2]
        return points

    def lack_for(self, fix: Fix) -> str | None:
        """Why a fix cannot be georeferenced, or None if it can."""
        if self._is_own(fix):
            return None if self.own_grid else "the world is not a survey. Give x and y, or latitude and longitude."
        if fix.system != "local" and not self.is_known:
            return "the world has no place on the Earth. Set origin.latitude_deg and origin.longitude_deg."
        return None

    def _is_own(self, fix: Fix) -> bool:
        return fix.system == "grid" and not (fix.crs or self.crs)

    def _from_grid(self, fix: Fix, east: Array, north: Array) -> tuple[Array, Array]:
        """Longitudes and latitudes. NaN far outside the area of a CRS that the fix itself names."""
        pyproj = optional("pyproj", "survey")
        try:
            transformer = pyproj.Transformer.from_crs(fix.crs or self.crs, "EPSG:4326", always_xy=True)
        except pyproj.exceptions.ProjError:
            fix.place.fail(f"is in a CRS that is not known: {describe(fix.crs or self.crs)}.")
        if fix.crs and ((crs := pyproj.CRS(fix.crs).to_2d()).is_projected or crs.is_geographic):
            east = np.where(list(map(AreaOfUse(crs).is_near, east, north)), east, np.nan)
        longitude, latitude = transformer.transform(east, north)
        return longitude, latitude


@dataclass(frozen=True)
class Locator:
    """Projects fixes onto the bed, and diagnoses those that miss it."""

    georeference: Georeference
    bed: Callable[[Array], Array]
    spellings: dict[System, str]
    """For each system, an instruction that tells the user how to specify it."""

    def _is_on_bed(self, fixes: Sequence[Fix]) -> bool:
        if self.georeference.lack_for(fixes[0]):
            return False
        points = self.georeference.to_world(fixes)
        return bool(np.isfinite(points).all() and np.isfinite(self.bed(points)).all())

    def locate(self, fixes: Sequence[Fix]) -> Array:
        """World x and y, and the z of the bed or NaN."""
        if local := [fix for fix in fixes if not fix.is_sure]:
            degrees = [replace(fix, system="geographic") for fix in local]
            if self._is_on_bed(degrees) or self._is_on_bed(list(map(_swapped, degrees))):
                cures = f"For degrees, {self.spellings['geographic']}; for metres, {self.spellings['local']}."
                local[0].place.fail(f"is at {local[0]}, which could be in degrees. {cures}")
        points = self.georeference.to_world(fixes)
        near = (np.abs(points) < 1e8).all(axis=1)
        heights = np.full(len(points), np.nan)
        heights[near] = self.bed(points[near]) if near.any() else ()
        return np.column_stack([points, heights])

    def hint(self, fix: Fix) -> str:
        """Why a fix may be off the bed, as a sentence that starts with a space; or nothing."""
        return next((f" {hint}" for other, hint in self._mistakes(fix) if self._is_on_bed([other])), "")

    def _mistakes(self, fix: Fix) -> Iterator[tuple[Fix, str]]:
        east, north = AXES[fix.system]
        yield _swapped(fix), f"Are {east} and {north} swapped?"
        if fix.system == "geographic":
            yield replace(fix, north=-fix.north), "Is the latitude in the wrong hemisphere?"
            yield replace(fix, east=-fix.east), "Is the longitude in the wrong hemisphere?"
        for system in (each for each in AXES if each != fix.system and fix.crs is None):
            for other in (same := replace(fix, system=system), _swapped(same)):
                yield other, f"If that is {other}, {self.spellings[system]}."


def _swapped(fix: Fix) -> Fix:
    return replace(fix, east=fix.north, north=fix.east)
