"""A whole map: the view, its margins, its markers and its key."""

import textwrap
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from halocline._atlas import pins, relief
from halocline._atlas.frame import Frame
from halocline._atlas.margins import draw_coordinates, draw_scale
from halocline._atlas.site import Site, in_degrees
from halocline._atlas.style import INK, QUIET, UNMEASURED, drawing, encoded, shortened
from halocline._frames import Array
from halocline._spec.observations import PIN_COLORS

VIEWS = ("satellite", "depth")
_SIDE, _NARROWEST, _LEFT, _TOP, _RIGHT = 10.0, 7.5, 0.75, 1.3, 0.55
"""The map's longer side, the least width of the key, and the margins [in]."""
_LINE = 0.24
_NO_BED = "#e6e8ea"
_LEAST_DPI = 110.0


@dataclass(frozen=True)
class Picture:
    data: bytes
    width: int
    box: list[int]
    """The left, top, right and bottom edges of the map itself [px]."""


class Sheet:
    """Lengths on the paper are inches from its top left corner."""

    def __init__(self, site: Site, frame: Frame, title: str) -> None:
        self.site, self.frame, self.title = site, frame, title
        longest = max(frame.rows, frame.columns)
        # A whole number of the picture's pixels to each of the map's.
        self.dpi = longest * np.ceil(_LEAST_DPI * _SIDE / longest) / _SIDE
        self._size = np.array([frame.columns, frame.rows]) * _SIDE / longest
        self._corner = np.rint(np.array([_LEFT, _TOP]) * self.dpi) / self.dpi
        self._metres_per_inch = longest * frame.pixel / _SIDE
        places = np.reshape([marker.position[:2] for marker in site.markers], (-1, 2))
        spots = (places - (frame.west, frame.north)) * (1.0, -1.0) / self._metres_per_inch
        self.shown: list[int] = np.flatnonzero(((spots >= 0) & (spots <= self._size)).all(axis=1)).tolist()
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
        scale = relief.scale_for(self._depths) if view == "depth" else None
        image, key = self._image(view, scale)
        width = max(self._size[0], _NARROWEST)
        rows = _flow([*self._marker_key(), *key], width)
        notes = textwrap.wrap(" ".join(self._notes(view)), int(width * 15.5))
        foot = self._corner[1] + self._size[1] + 0.85
        listing = listing and bool(self.shown)
        size = np.array(
            [_LEFT + width + _RIGHT + listing * pins.LIST_WIDTH, foot + 0.75 + _LINE * (len(rows) + len(notes))]
        )
        size = (np.rint(size * self.dpi) + 0.01) / self.dpi
        with drawing():
            figure = Figure(figsize=tuple(size), dpi=self.dpi)
            paper = figure.add_axes((0, 0, 1, 1), xlim=(0, size[0]), ylim=(size[1], 0), zorder=1)
            paper.set_axis_off()

            def panel(left: float, top: float, wide: float, high: float) -> Any:
                return figure.add_axes(tuple(np.array([left, size[1] - top - high, wide, high]) / np.tile(size, 2)))

            paper.text(_LEFT, 0.55, shortened(self.title, int(width * 6)), size=18, weight="bold")
            paper.text(_LEFT, 0.83, shortened(self._subtitle(view), int(width * 13.5)), color=QUIET, size=10)
            self._draw_map(panel(*self._corner, *self._size), image, scale)
            draw_scale(paper, _LEFT, foot, self._metres_per_inch)
            if scale is not None:
                wide = min(width - 4.3, 5.0)
                bar = figure.colorbar(
                    scale.colors, panel(_LEFT + width - wide, foot - 0.02, wide, 0.15), orientation="horizontal"
                )
                bar.set_ticks(
                    ticks := [0.0] * (scale.colors.norm.vmin == 0) + scale.levels,
                    labels=[f"{t:g}" for t in ticks],
                    size=8.5,
                )
                paper.text(_LEFT + width - wide - 0.12, foot + 0.06, "Depth (m)", ha="right", va="center")
            for row, entries in enumerate(rows):
                for x, label, symbol in entries:
                    _draw_key(paper, _LEFT + x, foot + 0.68 + row * _LINE, label, symbol)
            for row, note in enumerate(notes, start=len(rows)):
                paper.text(_LEFT, foot + 0.72 + row * _LINE, note, color=QUIET, size=8.5, va="center")
            if listing:
                left = _LEFT + width + _RIGHT + 0.05
                pins.draw_list(paper, left, self._corner[1], size[1] - self._corner[1] - 0.2, self.site, self.shown)
            box = np.rint(np.concatenate([self._corner, self._corner + self._size]) * self.dpi).astype(int)
            return Picture(encoded(figure, suffix), int(size[0] * self.dpi), box.tolist())

    def _image(self, view: str, scale: relief.Scale | None) -> tuple[NDArray[np.uint8], list[tuple[str, Any]]]:
        """With the entries that it needs in the key."""
        key: list[tuple[str, Any]] = []
        if view == "depth":
            image = relief.depth_view(self._depths, self.frame, scale)
            key += [("land", {"facecolor": relief.LAND})] if (self._depths <= 0).any() else []
        else:
            # Imported only now, so that a depth map starts none of the cameras' code.
            from halocline._atlas.satellite import satellite_view

            image = satellite_view(self.site, self.frame)
        if self._filled.any():
            period = max(round(max(image.shape) / 150), 3)
            stripes = np.add.outer(np.arange(self.frame.rows), np.arange(self.frame.columns)) % period < period / 4.5
            veil = np.where(stripes, 0.6, 0.18)[self._filled][:, None]
            image[self._filled] = np.rint((1 - veil) * image[self._filled] + veil * (150, 156, 162))
            key.append((UNMEASURED, {"facecolor": "#d5dde0", "hatch": "//////"}))
        # Beyond a generated world there is open water, but beyond a survey nobody knows.
        if (view == "depth" or self.site.is_survey) and (missing := np.isnan(self._depths)).any():
            image[missing] = np.rint(255 * np.array(to_rgb(_NO_BED)))
            key += [("not surveyed" if self.site.is_survey else "no bed", {"facecolor": _NO_BED})] * bool(
                missing.mean() > 0.002
            )
        return image, key

    def _draw_map(self, axes: Any, image: NDArray[np.uint8], scale: relief.Scale | None) -> None:
        west, south, east, north = self.frame.area
        axes.imshow(image, extent=(west, east, south, north), aspect="auto", interpolation="nearest")
        axes.autoscale(False)
        if scale is not None:
            relief.draw_contours(axes, self._depths, self.frame, scale)
        badges = (self.badges - self._corner) * (1.0, -1.0) * self._metres_per_inch + (west, north)
        pins.draw_pins(axes, self.site, badges, self._metres_per_inch)
        draw_coordinates(axes, self.frame, self.site.georeference, (self._size[0], self._size[1]))

    def _marker_key(self) -> list[tuple[str, Any]]:
        ratings = {self.site.markers[index].notes.rating for index in self.shown}
        key: list[tuple[str, Any]] = [(rating, color) for rating, color in PIN_COLORS.items() if rating in ratings]
        return key + [("transect", None)] * bool(self.site.transects)

    def _subtitle(self, view: str) -> str:
        west, south, east, north = self.frame.area
        parts = ["Depth" if view == "depth" else "Simulated satellite view", f"{self.frame.pixel:.3g} m a pixel"]
        if self.site.georeference.is_known:
            latitude, longitude = self.site.georeference.to_degrees(np.array([west + east, south + north]) / 2)
            parts.append(f"centred on {in_degrees(float(latitude), float(longitude))}, WGS 84")
        return "  \N{MIDDLE DOT}  ".join(parts)

    def _notes(self, view: str) -> list[str]:
        site, notes = self.site, []
        if isinstance(site.scenario.world, str) and site.scenario.world != "open-water":
            notes.append(f"This world is invented, from seed {site.scenario.seed}; nothing in it was measured.")
        elif site.has_invented_life and view == "satellite":
            notes.append("The corals and other life shown here are invented, not surveyed.")
        if view == "depth":
            notes.append(f"Depths are of the bare bed, from the water level at z = {site.level:g} m, with no tide.")
        else:
            turbidity = f" with {site.scenario.water.turbidity:g} NTU" * bool(site.scenario.water.turbidity)
            notes.append(f"The bed is seen through water of Jerlov type {site.scenario.water.type}{turbidity}.")
        if beyond := len(site.markers) - len(self.shown):
            notes.append(f"Markers beyond the map's edge: {beyond:,}.")
        return notes


def _flow(key: list[tuple[str, Any]], width: float) -> list[list[tuple[float, str, Any]]]:
    """The key's entries in rows, each with where it starts."""
    rows: list[list[tuple[float, str, Any]]] = []
    x = np.inf
    for label, symbol in key:
        if x + (needed := 0.55 + 0.073 * len(label)) > width + 0.25:
            rows.append([])
            x = 0.0
        rows[-1].append((x, label, symbol))
        x += needed
    return rows


def _draw_key(paper: Any, x: float, y: float, label: str, symbol: Any) -> None:
    """The symbol is a marker's colour, the keys of a patch, or None for a tape."""
    if isinstance(symbol, str):
        paper.plot(x + 0.11, y, "o", color=symbol, markeredgecolor=INK, markeredgewidth=0.7, markersize=9)
    elif symbol is None:
        paper.plot([x, x + 0.2], [y, y], **pins.TAPE_LINE)
    else:
        paper.add_patch(Rectangle((x, y - 0.07), 0.22, 0.14, edgecolor=QUIET, linewidth=0.6, **symbol))
    paper.text(x + 0.3, y, label, va="center_baseline")
