"""A whole map: the view, its margins, its markers and its key."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from halocline._atlas import key, pins, relief
from halocline._atlas.frame import Frame
from halocline._atlas.margins import draw_coordinates, draw_scale
from halocline._atlas.satellite import satellite_view
from halocline._atlas.site import Site, in_degrees
from halocline._atlas.style import QUIET, UNMEASURED, drawing, encoded, shortened
from halocline._frames import Array

VIEWS = ("satellite", "depth")
_SIDE, _NARROWEST, _LEFT, _TOP, _RIGHT = 10.0, 7.5, 0.75, 1.3, 0.55
"""The map's longer side, the least width of the key, and the margins [in]."""
_LINE = 0.24
_NO_BED = "#e6e8ea"
_LEAST_DPI = 100.0


@dataclass(frozen=True)
class Picture:
    data: bytes
    width: int
    box: list[int]
    """The left, top, right and bottom edges of the map itself [px]."""


class Sheet:
    """Lengths on the paper are inches from its top left corner."""

    def __init__(self, site: Site, frame: Frame, title: str, progress: Callable[[str], None]) -> None:
        self.site, self.frame, self.title, self._progress = site, frame, title, progress
        longest = max(frame.rows, frame.columns)
        # A whole number of the picture's pixels to each of the map's.
        self.dpi = longest * np.ceil(_LEAST_DPI * _SIDE / longest) / _SIDE
        self._size = np.array([frame.columns, frame.rows]) * _SIDE / longest
        self._corner = np.rint(np.array([_LEFT, _TOP]) * self.dpi) / self.dpi
        self._metres_per_inch = longest * frame.pixel / _SIDE
        places = np.reshape([marker.position[:2] for marker in site.markers], (-1, 2))
        spots = (places - (frame.west, frame.north)) * (1.0, -1.0) / self._metres_per_inch
        self.shown = pins.within(spots, self._size)
        """The indices of the markers that are on the map."""
        self.spots, self.badges = spots + self._corner, pins.place_badges(spots, self._size) + self._corner

    @cached_property
    def _depths(self) -> Array:
        heights = np.concatenate([self.site.bed(points) for points in self.frame.strips()])
        return self.site.level - heights.reshape(self.frame.rows, self.frame.columns)

    @cached_property
    def _filled(self) -> NDArray[np.bool_]:
        measured = np.concatenate([self.site.measured(points) for points in self.frame.strips()])
        return ~measured.reshape(self.frame.rows, self.frame.columns)

    def draw(self, view: str, suffix: str, listing: bool = True) -> Picture:
        self._progress(f"Drawing the {view} view, {self.frame.columns:,} by {self.frame.rows:,} pixels")
        scale = relief.scale_for(self._depths) if view == "depth" else None
        image, symbols = self._image(view, scale)
        (left, top), width = self._corner, max(self._size[0], _NARROWEST)
        rows = key.in_rows(key.marker_symbols(self.site, self.shown) | symbols, width)
        notes = key.notes_on(self.site, view)
        if beyond := len(self.site.markers) - len(self.shown):
            notes.append(f"Markers beyond the map's edge: {beyond:,}.")
        lines = textwrap.wrap(" ".join(notes), int(width * 15.5))
        foot = top + self._size[1] + 0.85
        bottom = foot + 0.75 + _LINE * len([*rows, *lines])
        columns = pins.in_columns(self.shown, bottom - top - 0.2) if listing else []
        right = left + width + _RIGHT + len(columns) * pins.LIST_WIDTH
        # A little over a whole number of pixels, since Matplotlib rounds down.
        right, bottom = (np.rint(np.multiply((right, bottom), self.dpi)) + 0.01) / self.dpi
        with drawing():
            figure = Figure(figsize=(right, bottom), dpi=self.dpi)
            paper = figure.add_axes((0, 0, 1, 1), xlim=(0, right), ylim=(bottom, 0), zorder=1)
            paper.set_axis_off()

            def panel(x: float, y: float, wide: float, high: float) -> Any:
                return figure.add_axes((x / right, 1 - (y + high) / bottom, wide / right, high / bottom))

            paper.text(left, 0.55, shortened(self.title, int(width * 6)), size=18, weight="bold")
            paper.text(left, 0.83, self._subtitle(view), color=QUIET, size=10)
            self._draw_map(panel(left, top, *self._size), image, scale)
            draw_scale(paper, left, foot, self._metres_per_inch)
            if scale is not None:
                key.draw_depths(panel(left + max(width - 5.5, 4.0), foot, min(width - 4.0, 5.5), 0.15), scale)
            for index, row in enumerate(rows):
                key.draw_row(paper, left, foot + 0.68 + index * _LINE, row)
            for index, line in enumerate(lines):
                paper.text(
                    left, foot + 0.76 + (len(rows) + 0.75 * index) * _LINE, line, color=QUIET, size=8.5, va="center"
                )
            pins.draw_list(paper, left + width + _RIGHT, top, self.site, columns, len(self.shown))
            box = np.rint(np.concatenate([self._corner, self._corner + self._size]) * self.dpi).astype(int)
            return Picture(encoded(figure, suffix), int(right * self.dpi), box.tolist())

    def _image(self, view: str, scale: relief.Scale | None) -> tuple[NDArray[np.uint8], dict[str, key.Symbol]]:
        """With the entries that it needs in the key."""
        site, frame = self.site, self.frame
        image = relief.depth_view(self._depths, frame, scale) if view == "depth" else satellite_view(site, frame)
        symbols: dict[str, key.Symbol] = {}
        if view == "depth" and (self._depths <= 0).any():
            symbols["land"] = {"facecolor": relief.LAND}
        if self._filled.any():
            period = max(round(max(image.shape) / 150), 3)
            stripes = np.add.outer(np.arange(frame.rows), np.arange(frame.columns)) % period < period / 4.5
            veil = np.where(stripes[self._filled], np.float32(120), np.float32(236))[:, None]
            image[self._filled] = np.rint(np.float32(0.58) * image[self._filled] + 0.42 * veil)
            symbols[UNMEASURED] = {"facecolor": "#d5dde0", "hatch": "//////"}
        # Beyond a generated world there is open water, but beyond a survey nobody knows.
        if (view == "depth" or site.is_survey) and (missing := np.isnan(self._depths)).any():
            image[missing] = list(bytes.fromhex(_NO_BED[1:]))
            symbols["not surveyed" if site.is_survey else "no bed"] = {"facecolor": _NO_BED}
        return image, symbols

    def _draw_map(self, axes: Any, image: NDArray[np.uint8], scale: relief.Scale | None) -> None:
        west, south, east, north = self.frame.area
        axes.imshow(image, extent=(west, east, south, north), aspect="auto", interpolation="nearest")
        axes.autoscale(False)
        if scale is not None:
            relief.draw_contours(axes, self._depths, self.frame, scale)
        badges = (self.badges - self._corner) * (1.0, -1.0) * self._metres_per_inch + (west, north)
        pins.draw_pins(axes, self.site, badges, self._metres_per_inch)
        draw_coordinates(axes, self.frame, self.site.georeference, (self._size[0], self._size[1]))

    def _subtitle(self, view: str) -> str:
        west, south, east, north = self.frame.area
        parts = [
            "Depth" if view == "depth" else "Simulated satellite view",
            f"{float(f'{self.frame.pixel:.3g}'):,g} m a pixel",
        ]
        if self.site.georeference.is_known:
            latitude, longitude = self.site.georeference.to_degrees(np.array([west + east, south + north]) / 2)
            parts.append(f"centred on {in_degrees(float(latitude), float(longitude))}, WGS 84")
        return "  \N{MIDDLE DOT}  ".join(parts)
