"""What stands round a map: its coordinates, its scale bar and its north arrow."""

from typing import Any

import numpy as np
from matplotlib.patches import Polygon, Rectangle
from matplotlib.ticker import MaxNLocator

from halocline._atlas.frame import Frame
from halocline._atlas.site import angle
from halocline._atlas.style import INK, QUIET
from halocline._spec.positions import Georeference

_ROUND = [1, 2, 5, 10]


def draw_coordinates(axes: Any, frame: Frame, georeference: Georeference, inches: tuple[float, float]) -> None:
    """The world's own on the left and below. Degrees are above and on the right, as they are along those edges."""
    west, south, east, north = frame.area
    unit, metres = ("km", 1000.0) if max(east - west, north - south) > 20_000 else ("m", 1.0)
    for axis, name, length in zip((axes.xaxis, axes.yaxis), ("x, east", "y, north"), inches, strict=True):
        axis.set_major_locator(MaxNLocator(max(round(length / 1.1), 1), steps=_ROUND, min_n_ticks=1))
        axis.set_major_formatter(lambda value, _: f"{value / metres + 0.0:.9g}".replace("-", "\N{MINUS SIGN}"))
        axis.set_label_text(f"{name} ({unit})", color=QUIET)
    for label in axes.get_yticklabels():
        label.set(rotation=90, va="center")
    if not georeference.is_known:
        return
    x, y = np.linspace(west, east, 200), np.linspace(south, north, 200)
    longitudes = np.unwrap(georeference.to_degrees(np.column_stack([x, np.full_like(x, north)]))[1], period=360.0)
    latitudes = georeference.to_degrees(np.column_stack([np.full_like(y, east), y]))[0]
    edges: tuple[Any, ...] = (
        (axes.secondary_xaxis("top"), x, longitudes, "EW", {}),
        (axes.secondary_yaxis("right"), y, latitudes, "NS", {"rotation": 90, "va": "center"}),
    )
    for (edge, places, degrees, hemispheres, keys), length in zip(edges, inches, strict=True):
        # Beside a pole, degrees turn back along an edge.
        if not (np.diff(degrees) > 0).all():
            edge.set_ticks([])
            continue
        ticks = MaxNLocator(max(int(length / 1.35), 1), steps=_ROUND).tick_values(degrees[0], degrees[-1])
        digits = max(int(np.ceil(-np.log10(ticks[1] - ticks[0]) - 1e-4)), 0)
        ticks = ticks[(ticks >= degrees[0]) & (ticks <= degrees[-1])]
        labels = [angle((tick + 180.0) % 360.0 - 180.0, hemispheres, digits) for tick in ticks]
        edge.set_ticks(np.interp(ticks, degrees, places), labels, **keys)


def draw_scale(paper: Any, x: float, y: float, metres_per_inch: float) -> None:
    """With the north arrow, from this point of `paper`, which counts inches from its top left corner."""
    for side, fill in ((-1, INK), (1, "white")):
        tip = [(x + 0.1, y - 0.2), (x + 0.1 + 0.1 * side, y + 0.16), (x + 0.1, y + 0.07)]
        paper.add_patch(Polygon(tip, facecolor=fill, edgecolor=INK, linewidth=0.8, joinstyle="round"))
    paper.text(x + 0.1, y + 0.21, "N", ha="center", va="top", weight="bold")
    power = 10.0 ** np.floor(np.log10(2.4 * metres_per_inch))
    length = power * max(each for each in _ROUND if each * power <= 2.4001 * metres_per_inch)
    start, width = x + 0.55, length / metres_per_inch
    for index in range(4):
        keys = {"facecolor": "white" if index % 2 else INK, "edgecolor": INK, "linewidth": 0.8}
        paper.add_patch(Rectangle((start + index * width / 4, y + 0.04), width / 4, 0.08, **keys))
    unit, metres = ("km", 1000.0) if length >= 1000 else ("m", 1.0)
    for share, text in ((0.0, "0"), (1.0, f"{length / metres:g} {unit}")):
        paper.text(start + share * width, y + 0.21, text, ha="center", va="top")
