"""The part of the world that a map shows, and its pixels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from halocline._atlas.site import Site, corners_of
from halocline._errors import InputError
from halocline._frames import Array
from halocline._spec.schema import Coordinate, Place, describe, parse

USUAL_SIDE, MAX_SIDE = 1400, 4000
_FEWEST_PIXELS = 8
_STRIP = 250_000
"""The pixels that are worked on at once."""


@dataclass(frozen=True)
class Frame:
    west: float
    north: float
    pixel: float
    """[m]"""
    rows: int
    """From north to south."""
    columns: int

    @property
    def area(self) -> tuple[float, float, float, float]:
        """West, south, east and north edges [m]."""
        return self.west, self.north - self.rows * self.pixel, self.west + self.columns * self.pixel, self.north

    @property
    def x(self) -> Array:
        """Of the middle of each column."""
        return self.west + (np.arange(self.columns) + 0.5) * self.pixel

    @property
    def y(self) -> Array:
        return self.north - (np.arange(self.rows) + 0.5) * self.pixel

    def strips(self) -> Iterator[Array]:
        """World x and y of the pixels' middles, some whole rows at a time, shape (n, 2)."""
        for y in np.array_split(self.y, self.rows * self.columns // _STRIP + 1):
            yield np.stack(np.meshgrid(self.x, y), axis=-1).reshape(-1, 2)


def choose_frame(site: Site, area: str | None, resolution: float | None) -> Frame:
    low, high = (
        _observed(site) if (area or "").lower() == "observations" else _given(site, area) if area else _whole(site)
    )
    size = high - low
    if resolution is not None and not size.max() / MAX_SIDE <= resolution <= size.max() / _FEWEST_PIXELS:
        span = f"from {size.max() / MAX_SIDE * 1.005:.3g} to {size.max() / _FEWEST_PIXELS / 1.005:.3g} m"
        raise InputError(f"--resolution must be {span} for a map {size.max():.6g} m across, not {resolution:g}.")
    pixel = resolution or float(size.max()) / USUAL_SIDE
    columns, rows = np.maximum(np.rint(size / pixel), _FEWEST_PIXELS).astype(int).tolist()
    x, y = ((low + high) / 2).tolist()
    return Frame(x - columns * pixel / 2, y + rows * pixel / 2, pixel, rows, columns)


def _given(site: Site, area: str) -> tuple[Array, Array]:
    place = Place("map", keys="--area")
    if len(parts := area.replace(",", " ").split()) != 4:
        place.fail(f'must be WEST,SOUTH,EAST,NORTH in metres, or "observations", not {describe(area)}.')
    low, high = np.reshape([parse(Coordinate, part, place) for part in parts], (2, 2))
    if (high - low < 0.1).any():
        place.fail(f"is WEST,SOUTH,EAST,NORTH, at least 0.1 m each way, so it cannot be {describe(area)}.")
    if len(corners := corners_of(site.bed.solids)[:, :2]):
        least, most = corners.min(axis=0), corners.max(axis=0)
        if (high <= least).any() or (low >= most).any():
            place.fail(f"misses the world, whose own edges are {','.join(f'{edge:.0f}' for edge in (*least, *most))}.")
    return low, high


def _observed(site: Site) -> tuple[Array, Array]:
    places = [*(marker.position[None] for marker in site.markers), *(line.corners for line in site.transects)]
    if not places:
        raise InputError("map: --area is observations, but the scenario has none.")
    points = np.concatenate(places)[:, :2]
    middle, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.6 * np.ptp(points, axis=0) + 8.0
    half = np.maximum(half, 0.6 * half.max())
    return middle - half, middle + half


def _whole(site: Site) -> tuple[Array, Array]:
    """The terrain with any walls, since trees overhang the edge; or else all that there is."""
    ground = [solid for solid in site.solids if solid.label in ("terrain", "wall")]
    corners = corners_of(ground or site.solids)[:, :2]
    if not len(corners):
        if not site.markers and not site.transects:
            raise InputError("map: this world has no bed, no props and no observations, so there is nothing to draw.")
        return _observed(site)
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = 0.0 if ground and (high > low).all() else max(0.08 * (high - low).max(), 0.1)
    return low - margin, high + margin
