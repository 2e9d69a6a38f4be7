"""Drawing of markers and transects on a map, with label placement and the list beside it."""

from typing import Any

import numpy as np
from matplotlib.colors import to_rgb

from halocline._frames import Array
from halocline._maps.layout import INK, MUTED, TRANSECT_COLOR, halo, truncate
from halocline._maps.site import MapSite
from halocline._spec.observations import PIN_COLORS, Notes

BADGE = 0.115
"""The radius of a numbered disc [in]."""
LIST_WIDTH, _ROW = 3.5, 0.3
_MAX_NUMBERED, _MAX_COLUMNS, _MAX_NAMED = 999, 3, 40
_ANGLES = np.radians([90, 270, 45, 225, 135, 315, 0, 180])
_OFFSETS = np.concatenate(
    [[[0, 0]], *(BADGE * r * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) for r in (2.1, 4))]
)
TRANSECT_STYLE = {"color": TRANSECT_COLOR, "linewidth": 2.0, "path_effects": halo(3.4, INK), "solid_capstyle": "round"}


def find_visible(anchors: Array, size: Array) -> list[int]:
    """The indices of the markers that are on a map of this size."""
    return np.flatnonzero(((anchors >= 0) & (anchors <= size)).all(axis=1)).tolist()


def place_badges(anchors: Array, size: Array) -> Array:
    """Greedy label placement: on the marker, or else beside it; NaN where there is no room. Inches from a corner."""
    badges = np.full_like(anchors, np.nan)
    for index in find_visible(anchors[:_MAX_NUMBERED], size):
        candidates = anchors[index] + _OFFSETS
        others = np.delete(anchors, index, axis=0)
        others = others[np.abs(others - anchors[index]).max(axis=1) < 6 * BADGE]
        free = ((candidates > BADGE) & (candidates < size - BADGE)).all(axis=1)
        for taken, spacing in ((others, 1.6 * BADGE), (badges[:index], 2.1 * BADGE)):
            free &= ~(np.linalg.norm(candidates[:, None] - taken, axis=2) < spacing).any(axis=1)
        if free.any():
            badges[index] = candidates[free.argmax()]
    return badges


def draw_badge(axes: Any, x: float, y: float, number: int, notes: Notes) -> None:
    color = PIN_COLORS[notes.rating]
    dark = np.dot(to_rgb(color), (0.3, 0.6, 0.1)) < 0.56
    keys = {"markeredgecolor": "white" if dark else INK, "markeredgewidth": 0.9, "markersize": 144 * BADGE - 1}
    axes.plot(x, y, "o", color=color, zorder=6, **keys)
    keys = {"ha": "center", "va": "center_baseline", "weight": "bold", "size": 8.0 if number < 100 else 6.0}
    axes.text(x, y, str(number), color="white" if dark else INK, zorder=7, **keys)


def draw_markers(axes: Any, site: MapSite, badges: Array, metres_per_inch: float) -> None:
    """Draw the transects and the markers. `badges` are in the world's x and y."""
    for transect in site.transects:
        axes.plot(*transect.corners[:, :2].T, zorder=3, **TRANSECT_STYLE)
    for transect in site.transects[:_MAX_NAMED]:
        # The title is set back from the start, in line with the transect.
        start, back = transect.corners[0, :2], transect.corners[0, :2] - transect.corners[-1, :2]
        back = back / max(float(np.linalg.norm(back)), 1e-9)
        sides = {"ha": ("right", "center", "left")[int(np.sign(np.round(back[0]))) + 1]}
        sides["va"] = ("top", "center", "bottom")[int(np.sign(np.round(back[1]))) + 1]
        keys = {"weight": "bold", "color": "white", "path_effects": halo(2.6, INK), "clip_on": True, "zorder": 5}
        axes.text(*(start + back * 0.2 * metres_per_inch), truncate(transect.notes.title, 24), **keys, **sides)
    anchors = np.reshape([marker.position[:2] for marker in site.markers], (-1, 2))
    colors = [PIN_COLORS[marker.notes.rating] for marker in site.markers]
    axes.scatter(*anchors.T, s=34, c=colors, edgecolors=INK, linewidths=0.7, zorder=5)
    for number, (marker, spot, badge) in enumerate(zip(site.markers, anchors, badges, strict=True), start=1):
        if np.isfinite(badge).all():
            axes.plot(*np.transpose([spot, badge]), color="white", linewidth=0.8, path_effects=halo(1.6, INK), zorder=4)
            draw_badge(axes, badge[0], badge[1], number, marker.notes)


def split_columns(shown: list[int], height: float) -> list[list[int]]:
    """Split the markers into as many columns of this height as the list has room for."""
    rows = int((height - 0.7) / _ROW)
    return [shown[first : first + rows] for first in range(0, len(shown), rows)][:_MAX_COLUMNS]


def draw_list(paper: Any, left: float, top: float, site: MapSite, columns: list[list[int]], count: int) -> None:
    """Draw the list of markers. `count` are on the map, and `columns` has the indices of those that are listed."""
    for place, column in enumerate(columns):
        x, y = left + place * LIST_WIDTH, top + 0.45 + _ROW * np.arange(len(column) + 1)
        paper.text(x, top, "" if place else "Observations", weight="bold", size=11, va="top")
        paper.text(x + LIST_WIDTH - 0.3, top + 0.03, "Depth", color=MUTED, ha="right", va="top")
        for middle, index in zip(y, column, strict=False):
            marker = site.markers[index]
            draw_badge(paper, x + BADGE, middle, index + 1, marker.notes)
            paper.text(x + 0.34, middle, truncate(marker.notes.title, 29), va="center_baseline")
            depth = site.level - marker.position[2]
            label = f"{depth:.{int(depth < 1000)}f} m" if depth >= 0 else "dry"
            paper.text(x + LIST_WIDTH - 0.3, middle, label, color=MUTED, ha="right", va="center_baseline")
        if column is columns[-1] and (more := count - sum(map(len, columns))):
            paper.text(x + 0.34, y[-1], f"and {more:,} more", color=MUTED, va="center_baseline")
