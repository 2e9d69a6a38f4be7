"""The points that `halocline measure` is given: coordinates, markers and transects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halocline._atlas.site import Site
from halocline._errors import suggest
from halocline._frames import Array
from halocline._spec.positions import HEMISPHERES, Fix, Locator, System, read_degrees
from halocline._spec.schema import Coordinate, Place, describe, parse

MAX_POINTS = 1000
_PREFIXES: dict[str, System] = {"geo": "geographic", "grid": "grid", "xy": "local"}
_SPELLINGS: dict[System, str] = {
    "geographic": "write geo:LATITUDE,LONGITUDE",
    "grid": "write grid:EASTING,NORTHING",
    "local": "write xy:X,Y",
}
_FORMS = "A point is X,Y, geo:LATITUDE,LONGITUDE, grid:EASTING,NORTHING, or a marker's or a transect's title."


@dataclass(frozen=True)
class Point:
    title: str
    position: Array
    """World frame. It is on the bed, unless it is a marker's."""


def read_points(site: Site, texts: Sequence[str]) -> list[Point]:
    points: list[Point] = []
    for text in texts:
        place = Place("measure", keys=describe(text))
        points += _named(site, " ".join(text.split()), place) or [_on_bed(site, _fix(site, text, place))]
        if len(points) > MAX_POINTS:
            place.fail(f"takes the points past the limit of {MAX_POINTS:,}.")
    return points


def _named(site: Site, name: str, place: Place) -> list[Point]:
    """A title counts before a marker's number, and a transect is its corners."""
    markers = [[Point(each.notes.title, each.position)] for each in site.markers]
    lines = [[Point(each.notes.title, corner) for corner in each.corners] for each in site.transects]
    named = [index for index, each in enumerate(markers + lines) if each[0].title.casefold() == name.casefold()]
    if len(named) > 1:
        numbers = ", ".join(f"#{index + 1}" for index in named[:5] if index < len(markers))
        place.fail(f"is the title of {len(named)} things. Give a marker's number, in quotes: {numbers}.")
    if named:
        return (markers + lines)[named[0]]
    if not (number := re.fullmatch(r"#?([0-9]{1,9})", name)):
        return []
    if not 1 <= int(number[1]) <= len(markers):
        place.fail(f"is not the number of a marker; there are {len(markers)}. {_FORMS}")
    return markers[int(number[1]) - 1]


def _fix(site: Site, text: str, place: Place) -> Fix:
    found = re.fullmatch(rf"\s*(?:({'|'.join(_PREFIXES)}):)?(.*)", text, re.IGNORECASE | re.DOTALL)
    assert found is not None
    system, body = _PREFIXES.get((found[1] or "").lower()), found[2].strip().upper()
    parts = [part.strip() for part in (body.split(";") if ";" in body else body.split(","))]
    parts = body.split() if len(parts) == 1 else parts
    if text.startswith("--"):
        place.fail("is not an option. See halocline measure --help.")
    if len(parts) != 2 or not all(re.match(r"[NSEW]? ?[-+\u2212]?\.?\d", part) for part in parts):
        titles = [each.notes.title for each in site.markers] + [each.notes.title for each in site.transects]
        cure = suggest(text[:100], titles)
        place.fail(f"is not a point. {cure if cure.startswith('Did') else _FORMS}")
    letters = ["".join(re.findall(r"^[NSEW]|[NSEW]$", part)) for part in parts]
    if system == "geographic" or (system is None and (any(letters) or "°" in body)):
        latitude, longitude = parts[::-1] if letters[0] and letters[0] in HEMISPHERES["longitude"] else parts
        north = read_degrees(latitude, "latitude", Place("measure", keys=f"the latitude in {place.keys}"))
        east = read_degrees(longitude, "longitude", Place("measure", keys=f"the longitude in {place.keys}"))
        return Fix("geographic", east, north, place)
    east, north = (parse(Coordinate, part, Place("measure", keys=f"each part of {place.keys}")) for part in parts)
    return Fix(system or "local", east, north, place, is_sure=system is not None)


def _on_bed(site: Site, fix: Fix) -> Point:
    locator = Locator(site.georeference, site.bed, _SPELLINGS)
    if np.isnan(position := locator.locate([fix])[0]).any():
        fix.place.fail(f"has no bed under it.{locator.hint(fix)}")
    return Point("", position)
