"""The key under a map: its symbols, its scale of depths, and what the reader should know."""

from typing import Any

import numpy as np
from matplotlib.patches import Rectangle

from halocline._atlas.pins import TAPE_LINE
from halocline._atlas.relief import Scale
from halocline._atlas.site import Site
from halocline._atlas.style import INK, QUIET, shortened
from halocline._spec.observations import PIN_COLORS

Symbol = str | dict[str, str] | None
"""A marker's colour, the keys of a patch, or None for a tape."""
Row = list[tuple[float, str, Symbol]]
"""Where each entry starts [in], its label and its symbol."""


def marker_symbols(site: Site, shown: list[int]) -> dict[str, Symbol]:
    ratings = {site.markers[index].notes.rating for index in shown}
    symbols: dict[str, Symbol] = {rating: color for rating, color in PIN_COLORS.items() if rating in ratings}
    return symbols | ({"transect": None} if site.transects else {})


def in_rows(symbols: dict[str, Symbol], width: float) -> list[Row]:
    rows: list[Row] = []
    x = np.inf
    for label, symbol in symbols.items():
        if x + (needed := 0.55 + 0.073 * len(label)) > width + 0.25:
            rows.append([])
            x = 0.0
        rows[-1].append((x, label, symbol))
        x += needed
    return rows


def draw_row(paper: Any, left: float, y: float, row: Row) -> None:
    for start, label, symbol in row:
        x = left + start
        if isinstance(symbol, str):
            paper.plot(x + 0.11, y, "o", color=symbol, markeredgecolor=INK, markeredgewidth=0.7, markersize=9)
        elif symbol is None:
            paper.plot([x, x + 0.2], [y, y], **TAPE_LINE)
        else:
            paper.add_patch(Rectangle((x, y - 0.07), 0.22, 0.14, edgecolor=QUIET, linewidth=0.6, **symbol))
        paper.text(x + 0.3, y, label, va="center_baseline")


def draw_depths(axes: Any, scale: Scale) -> None:
    """The colours, with a tick at each contour."""
    bar = axes.figure.colorbar(scale.colors, axes, orientation="horizontal")
    ticks = [0.0, *scale.levels] if scale.colors.norm.vmin == 0 else scale.levels
    bar.set_ticks(ticks, labels=[f"{tick:g}" for tick in ticks], size=8.5)
    axes.text(-0.025, 0.5, "Depth (m)", transform=axes.transAxes, ha="right", va="center_baseline")


def notes_on(site: Site, view: str) -> list[str]:
    scenario = site.scenario
    notes = [f"{shortened(scenario.description, 300).rstrip('.')}."] if scenario.description else []
    if isinstance(scenario.world, str) and scenario.world != "open-water":
        notes.append(f"This world is invented, from seed {scenario.seed}; nothing in it was measured.")
    elif site.has_invented_life and view == "satellite":
        notes.append("The corals and other life shown here are invented, not surveyed.")
    if view == "depth":
        return [*notes, f"Depths are of the bare bed, from the water level at z = {site.level:g} m, with no tide."]
    if site.is_survey and not any(solid.mesh.skin for solid in site.solids if solid.label == "terrain"):
        notes.append("The bed's colours are not from a photograph.")
    turbidity = f" with {scenario.water.turbidity:g} NTU" if scenario.water.turbidity else ""
    return [*notes, f"The water is of Jerlov type {scenario.water.type}{turbidity}."]
