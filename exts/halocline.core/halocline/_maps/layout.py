"""Map layout: extent and pixel grid, coordinate axes, scale bar, north arrow, and the plot style shared with charts."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import patheffects
from matplotlib.patches import Polygon, Rectangle
from matplotlib.ticker import MaxNLocator

from halocline import __version__
from halocline._errors import InputError
from halocline._frames import Array
from halocline._maps.site import MapSite, bounding_corners, format_angle
from halocline._observations.coordinates import Georeference
from halocline._spec.schema import ConfigPath, Coordinate, describe, parse

DEFAULT_SIDE, MAX_SIDE = 1400, 4000
_MIN_PIXELS = 8
_STRIP = 250_000
"""Number of pixels that are processed at once."""


@dataclass(frozen=True)
class MapGrid:
    """The part of the world that a map shows, and its pixel grid."""

    west: float
    north: float
    pixel: float
    """Side of a pixel [m]."""
    rows: int
    """Rows run from north to south."""
    columns: int

    @property
    def area(self) -> tuple[float, float, float, float]:
        """West, south, east and north edges [m]."""
        return self.west, self.north - self.rows * self.pixel, self.west + self.columns * self.pixel, self.north

    @property
    def x(self) -> Array:
        """World x of the centre of each column."""
        return self.west + (np.arange(self.columns) + 0.5) * self.pixel

    @property
    def y(self) -> Array:
        return self.north - (np.arange(self.rows) + 0.5) * self.pixel

    def strips(self) -> Iterator[Array]:
        """World x and y of the pixel centres, some whole rows at a time, shape (n, 2)."""
        for y in np.array_split(self.y, self.rows * self.columns // _STRIP + 1):
            yield np.stack(np.meshgrid(self.x, y), axis=-1).reshape(-1, 2)


def choose_grid(site: MapSite, area: str | None, resolution: float | None) -> MapGrid:
    low, high = (
        _observation_bounds(site)
        if (area or "").lower() == "observations"
        else _parse_area(site, area)
        if area
        else _world_bounds(site)
    )
    size = high - low
    if resolution is not None and not size.max() / MAX_SIDE <= resolution <= size.max() / _MIN_PIXELS:
        span = f"from {size.max() / MAX_SIDE * 1.005:.3g} to {size.max() / _MIN_PIXELS / 1.005:.3g} m"
        raise InputError(f"--resolution must be {span} for a map {size.max():.6g} m across, not {resolution:g}.")
    pixel = resolution or float(size.max()) / DEFAULT_SIDE
    columns, rows = np.maximum(np.rint(size / pixel), _MIN_PIXELS).astype(int).tolist()
    x, y = ((low + high) / 2).tolist()
    return MapGrid(x - columns * pixel / 2, y + rows * pixel / 2, pixel, rows, columns)


def _parse_area(site: MapSite, area: str) -> tuple[Array, Array]:
    place = ConfigPath("map", keys="--area")
    if len(parts := area.replace(",", " ").split()) != 4:
        place.fail(f'must be WEST,SOUTH,EAST,NORTH in metres, or "observations", not {describe(area)}.')
    low, high = np.reshape([parse(Coordinate, part, place) for part in parts], (2, 2))
    if (high - low < 0.1).any():
        place.fail(f"is WEST,SOUTH,EAST,NORTH, at least 0.1 m each way, so it cannot be {describe(area)}.")
    if len(corners := bounding_corners(site.bed.solids)[:, :2]):
        least, most = corners.min(axis=0), corners.max(axis=0)
        if (high <= least).any() or (low >= most).any():
            place.fail(f"misses the world, whose own edges are {','.join(f'{edge:.0f}' for edge in (*least, *most))}.")
    return low, high


def _observation_bounds(site: MapSite) -> tuple[Array, Array]:
    places = [*(marker.position[None] for marker in site.markers), *(line.corners for line in site.transects)]
    if not places:
        raise InputError("map: --area is observations, but the scenario has none.")
    points = np.concatenate(places)[:, :2]
    middle, half = (points.min(axis=0) + points.max(axis=0)) / 2, 0.6 * np.ptp(points, axis=0) + 8.0
    half = np.maximum(half, 0.6 * half.max())
    return middle - half, middle + half


def _world_bounds(site: MapSite) -> tuple[Array, Array]:
    """Bounds of the terrain and any walls, since trees overhang the edge; or else of everything."""
    ground = [solid for solid in site.solids if solid.label in ("terrain", "wall")]
    corners = bounding_corners(ground or site.solids)[:, :2]
    if not len(corners):
        if not site.markers and not site.transects:
            raise InputError("map: this world has no bed, no props and no observations, so there is nothing to draw.")
        return _observation_bounds(site)
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = 0.0 if ground and (high > low).all() else max(0.08 * (high - low).max(), 0.1)
    return low - margin, high + margin


INK, MUTED, TRANSECT_COLOR = "#1b2733", "#5b6875", "#ffd91a"
UNMEASURED = "not measured: a filled gap"
_RC_PARAMS = {
    # Users' titles may hold dollar signs.
    "text.parse_math": False,
    "font.size": 9.5,
    "hatch.linewidth": 0.6,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), MUTED),
}


@contextmanager
def plot_style() -> Iterator[None]:
    with matplotlib.style.context(["default", _RC_PARAMS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def halo(width: float, color: str = "white") -> list[Any]:
    return [patheffects.withStroke(linewidth=width, foreground=color)]


def truncate(text: str, limit: int) -> str:
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "\N{HORIZONTAL ELLIPSIS}"


def encode_figure(figure: Any, suffix: str) -> bytes:
    """Encode a figure as a PNG or else a JPEG."""
    data = io.BytesIO()
    if suffix == ".png":
        figure.savefig(data, format="png", metadata={"Software": f"Halocline {__version__}"})
    else:
        figure.savefig(data, format="jpeg", pil_kwargs={"quality": 88, "subsampling": 0})
    return data.getvalue()


_TICK_STEPS = [1, 2, 5, 10]


def draw_coordinates(axes: Any, grid: MapGrid, georeference: Georeference, inches: tuple[float, float]) -> None:
    """Draw axes: world coordinates on the left and below, and degrees as they are along the top and right edges."""
    west, south, east, north = grid.area
    unit, metres = ("km", 1000.0) if max(east - west, north - south) > 20_000 else ("m", 1.0)
    for axis, name, length in zip((axes.xaxis, axes.yaxis), ("x, east", "y, north"), inches, strict=True):
        axis.set_major_locator(MaxNLocator(max(round(length / 1.1), 1), steps=_TICK_STEPS, min_n_ticks=1))
        axis.set_major_formatter(lambda value, _: f"{value / metres + 0.0:.9g}".replace("-", "\N{MINUS SIGN}"))
        axis.set_label_text(f"{name} ({unit})", color=MUTED)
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
        ticks = MaxNLocator(max(int(length / 1.35), 1), steps=_TICK_STEPS).tick_values(degrees[0], degrees[-1])
        digits = max(int(np.ceil(-np.log10(ticks[1] - ticks[0]) - 1e-4)), 0)
        ticks = ticks[(ticks >= degrees[0]) & (ticks <= degrees[-1])]
        labels = [format_angle((tick + 180.0) % 360.0 - 180.0, hemispheres, digits) for tick in ticks]
        edge.set_ticks(np.interp(ticks, degrees, places), labels, **keys)


def draw_scale_bar(paper: Any, x: float, y: float, metres_per_inch: float) -> None:
    """Draw the scale bar and north arrow at this point of `paper`, which counts inches from its top left corner."""
    for side, fill in ((-1, INK), (1, "white")):
        tip = [(x + 0.1, y - 0.2), (x + 0.1 + 0.1 * side, y + 0.16), (x + 0.1, y + 0.07)]
        paper.add_patch(Polygon(tip, facecolor=fill, edgecolor=INK, linewidth=0.8, joinstyle="round"))
    paper.text(x + 0.1, y + 0.21, "N", ha="center", va="top", weight="bold")
    power = 10.0 ** np.floor(np.log10(2.4 * metres_per_inch))
    length = power * max(each for each in _TICK_STEPS if each * power <= 2.4001 * metres_per_inch)
    start, width = x + 0.55, length / metres_per_inch
    for index in range(4):
        keys = {"facecolor": "white" if index % 2 else INK, "edgecolor": INK, "linewidth": 0.8}
        paper.add_patch(Rectangle((start + index * width / 4, y + 0.04), width / 4, 0.08, **keys))
    unit, metres = ("km", 1000.0) if length >= 1000 else ("m", 1.0)
    for share, text in ((0.0, "0"), (1.0, f"{length / metres:g} {unit}")):
        paper.text(start + share * width, y + 0.21, text, ha="center", va="top")
