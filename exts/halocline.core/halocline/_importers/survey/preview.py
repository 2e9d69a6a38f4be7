"""Shaded-relief preview map of an imported survey."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from scipy import ndimage

from halocline._frames import Array
from halocline._imaging import hillshade, shade_relief
from halocline._importers.survey.gridding import ElevationGrid

_SEA = LinearSegmentedColormap.from_list("sea", ["#171a52", "#1f4596", "#1f7fbd", "#35b5c4", "#7fdcc8", "#c9f2c0"])
_LAND = LinearSegmentedColormap.from_list("land", ["#5b9455", "#a9b86c", "#c9a46a", "#8f6b4d", "#f1ebe2"])
_INK, _REJECTED, _GAP, _HATCH = "#1b2733", "#e4162b", "#cbd2d6", "#7d8790"
_IMAGE_SIZE = 1100
_MAX_MARKERS = 20_000


def _height_colormap(z: Array) -> ScalarMappable:
    """A colour map of height over the water. The sea's colours change fastest at the most common depths."""
    low, high = float(z.min()), max(float(z.max()), float(z.min()) + 0.1)
    heights, wet = np.linspace(low, high, 1024), np.sort(z[z <= 0])
    ranks = ndimage.gaussian_filter1d(np.searchsorted(wet, heights) / max(len(wet), 1), 16, mode="nearest")
    sea = _SEA(0.5 * (heights - low) / (min(high, 0.0) - low or 1.0) + 0.5 * ranks)
    land = _LAND((heights - max(low, 0.0)) / (max(high, -low / 4) - max(low, 0.0) or 1.0))
    colors = LinearSegmentedColormap.from_list("bed", np.where(heights[:, None] <= 0, sea, land), 1024)
    return ScalarMappable(Normalize(low, high), colors)


def _draw_relief(axes: Any, grid: ElevationGrid, level: float, unit: float) -> tuple[ScalarMappable, bool]:
    size = np.ptp(grid.bounds, axis=0)
    columns, rows = np.maximum(np.rint(size / size.max() * _IMAGE_SIZE), 8).astype(int)
    points = grid.lattice(columns, rows)
    x, y, xy = points[0, :, 0], points[:, 0, 1], points.reshape(-1, 2)
    # Dilated, so that a track that is thinner than a pixel still shows.
    dilated = ndimage.maximum_filter(grid.measured, 2 * int(max(grid.z.shape) / _IMAGE_SIZE * 1.5) + 1)
    relief = hillshade(-grid.z[::-1], grid.cell.mean())[::-1]
    z, relief, measured = (
        grid.sample(xy, each).reshape(rows, columns) for each in (grid.z - level, relief, 1.0 * dilated)
    )
    colormap = _height_colormap(grid.z[grid.measured] - level)
    colors = shade_relief(colormap.to_rgba(z)[..., :3], relief * (1.0 + 2.0 * measured) / 3.0)
    stripes = np.subtract.outer(np.arange(rows), np.arange(columns)) % 12 == 0
    hatched = (0.2 * colors + 0.8 * 0.84) * np.where(stripes, 0.75, 1.0)[..., None]
    colors += (hatched - colors) * (measured < 0.5)[..., None]
    axes.imshow(colors, origin="lower", extent=grid.bounds.T.ravel() / unit, interpolation="bilinear")
    coarse = (x[::2] / unit, y[::2] / unit, ndimage.gaussian_filter(z[::2, ::2], 1.0))
    if np.ptp(coarse[2]) > 0.05:
        levels = MaxNLocator(8).tick_values(z.min(), z.max())
        axes.contour(*coarse, levels, colors=_INK, linewidths=0.35, alpha=0.4, linestyles="solid")
    if coarse[2].min() < 0 < coarse[2].max():
        axes.contour(*coarse, [0.0], colors=_INK, linewidths=0.9)
    return colormap, bool((measured < 0.5).any())


def _draw_scale_bar(axes: Any, width: float) -> None:
    """Draw a scale bar and a north arrow above the map. `width` is the map's [m]."""
    power = 10.0 ** np.floor(np.log10(width / 4))
    length = max(step * power for step in (1, 2, 5) if step * power <= width / 4 * 1.001)
    label = f"{length / 1000:g} km" if length >= 1000 else f"{length:g} m"
    style = {"xycoords": "axes fraction", "textcoords": "offset points", "annotation_clip": False}
    offset = axes.transAxes + ScaledTranslation(0, 10 / 72, axes.figure.dpi_scale_trans)
    axes.plot([0, length / width], [1, 1], transform=offset, color=_INK, lw=2, marker="|", ms=8, mew=1.5, clip_on=False)
    axes.annotate(label, (length / width, 1), (6, 10), va="center", **style)
    axes.annotate("\N{BLACK UP-POINTING TRIANGLE} N", (1, 1), (0, 10), ha="right", va="center", weight="bold", **style)


def draw_preview(
    path: Path, grid: ElevationGrid, rejected: Array, water_level: float, title: str, lines: list[str], comment: str
) -> None:
    """Save the preview. `rejected` is the x and y of the spikes. `comment` goes into the file's metadata."""
    size = np.ptp(grid.bounds, axis=0)
    unit, name = (1000.0, "km") if size.max() >= 10_000 else (1.0, "m")
    width, height = size / size.max() * 7.4
    page = max(width + 2.5, 8.0), max(height, 2.5) + 2.6
    style = {"font.size": 9, "text.parse_math": False, "text.usetex": False, "text.color": _INK, "axes.edgecolor": _INK}
    with rc_context(style):
        figure = Figure(figsize=page, dpi=150)
        left, bottom = (page[0] - width - 0.6) / 2, 1.1 + max(2.5 - height, 0.0) / 2
        axes = figure.add_axes((left / page[0], bottom / page[1], width / page[0], height / page[1]))
        colormap, has_gaps = _draw_relief(axes, grid, water_level, unit)
        axes.set(xlabel=f"East ({name})", ylabel=f"North ({name})", xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.locator_params(axis="x", nbins=max(int(width * 1.2), 1))
        shown = rejected[:: len(rejected) // _MAX_MARKERS + 1] / unit
        axes.scatter(*shown.T, s=np.clip(1500 / max(len(shown), 1), 1.0, 16), color=_REJECTED, linewidths=0)
        _draw_scale_bar(axes, size[0])

        bar = figure.add_axes(
            ((left + width + 0.25) / page[0], 1.1 / page[1], 0.18 / page[0], max(height, 2.5) / page[1])
        )
        figure.colorbar(colormap, bar, label="Height over the water's level (m)")
        keys = [Line2D([], [], color=_REJECTED, marker="o", ms=4, ls="", label=f"Rejected spikes: {len(rejected):,}")]
        keys += [Patch(facecolor=_GAP, edgecolor=_HATCH, hatch="////", label="Unmeasured, and filled in")] * has_gaps
        figure.legend(handles=keys, loc="lower center", ncols=2, frameon=False, bbox_to_anchor=(0.5, 0.12 / page[1]))
        figure.text(0.4 / page[0], 1 - 0.42 / page[1], title[:70], size=14, weight="bold")
        figure.text(0.4 / page[0], 1 - 0.56 / page[1], "\n".join(lines), va="top", linespacing=1.5)
        figure.savefig(path, metadata={"comment": comment}, pil_kwargs={"compress_level": 3})
