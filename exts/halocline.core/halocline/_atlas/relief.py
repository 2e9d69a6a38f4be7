"""The bed coloured by depth, with shaded relief and contours."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from halocline._atlas.frame import Frame
from halocline._atlas.style import INK, halo
from halocline._frames import Array

_WATER = ["#f2f7cf", "#b5e6b8", "#62cbc0", "#2ba3c4", "#2274b8", "#274a9c", "#221f66"]
_DEPTHS = LinearSegmentedColormap.from_list("depths", _WATER, 1024)
LAND = "#cdb996"
HEIGHTS = LinearSegmentedColormap.from_list("heights", [LAND, "#a68d68"])
_LIGHT = np.array([-0.5, 0.5, np.sqrt(0.5)])
"""From the north-west, as on any chart."""


@dataclass(frozen=True)
class Scale:
    """From depth to colour."""

    colors: Any
    levels: list[float]
    """Of the contours [m]."""


def scale_for(depths: Array) -> Scale | None:
    """None where nothing is under water. Where much of it is shallow, the shallows get more of the colours."""
    if not (wet := depths[depths > 0]).size:
        return None
    low, high = float(wet.min()), float(wet.max())
    low, high = (low, high) if high - low > 0.02 else (max(low - 0.5, 0.0), high + 0.5)
    low = 0.0 if low < 0.15 * high else low
    shallow = np.clip((np.quantile(wet, 0.25) - low) / (high - low), 0.01, 0.99)
    gamma = float(np.clip(np.log(0.25) / np.log(shallow), 0.5, 1.0)) if low == 0 else 1.0
    ticks = MaxNLocator(9, steps=[1, 2, 5, 10]).tick_values(low, high)
    step = float(ticks[1] - ticks[0])
    finer = [f * 10.0 ** np.floor(np.log10(step) - drop + 1e-9) for drop in (1, 0) for f in (1, 2, 5)]
    levels = [each for each in finer if step / 6 < each < 0.9 * step and gamma < 0.8] + ticks.round(9).tolist()
    # A contour at the depth of a level floor would trace every ripple in it.
    levels = sorted(float(f"{each:.9g}") for each in levels if low < each < high - 0.01 * (high - low))
    return Scale(ScalarMappable(PowerNorm(gamma, low, high), _DEPTHS), levels)


def depth_view(depths: Array, frame: Frame, scale: Scale | None) -> NDArray[np.uint8]:
    """sRGB, shape (rows, columns, 3). `depths` is negative on land and NaN where there is no bed."""
    level = np.nan_to_num(depths)
    colors = HEIGHTS(-level / max(-level.min(), 3.0), bytes=True)[..., :3]
    if scale is not None:
        water = scale.colors.to_rgba(np.maximum(level, scale.colors.norm.vmin), bytes=True)[..., :3]
        colors = np.where((level > 0)[..., None], water, colors)
    shade = _hillshade(depths, frame.pixel)[..., None].astype(np.float32)
    shaded = colors * (1.0 + 0.5 * np.minimum(shade, 0.0)) + (255 - colors) * 0.45 * np.maximum(shade, 0.0)
    return np.rint(shaded).astype(np.uint8)


def _smoothed(depths: Array, width: float) -> Array:
    known = np.isfinite(depths)
    weights = np.maximum(gaussian_filter(known.astype(float), width), 1e-9)
    return np.where(known, gaussian_filter(np.nan_to_num(depths), width) / weights, np.nan)


def _hillshade(depths: Array, pixel: float) -> Array:
    """From -1 in shadow through 0 on the level to 1. Gentle relief is exaggerated, up to thirty times."""
    # The bed's heights are whole millimetres, which would show as terraces in a close view.
    south, east = np.nan_to_num(np.gradient(_smoothed(depths, float(np.clip(0.06 / pixel, 0.7, 6.0))), pixel))
    slopes = np.hypot(east, south)[np.isfinite(depths)]
    gain = np.clip(0.6 / max(np.quantile(slopes, 0.96) if slopes.size else 1.0, 1e-9), 1.0, 30.0)
    lit = (gain * (east * _LIGHT[0] - south * _LIGHT[1]) + _LIGHT[2]) / np.sqrt(1.0 + gain**2 * (east**2 + south**2))
    return np.clip(lit / _LIGHT[2] - 1.0, -1.0, 1.0)


def draw_contours(axes: Any, depths: Array, frame: Frame, scale: Scale) -> None:
    stride = max(frame.rows, frame.columns) // 1500 + 1
    grid = frame.x[::stride], frame.y[::stride], _smoothed(depths, 1.5 * stride)[::stride, ::stride]
    if np.nanmin(depths) < 0:
        axes.contour(*grid, [0.0], colors=INK, linewidths=0.9)
    if not (levels := [each for each in scale.levels if np.nanmin(grid[2]) < each < np.nanmax(grid[2])]):
        return
    colors = ["white" if scale.colors.norm(level) > 0.6 else INK for level in levels]
    lines = axes.contour(*grid, levels, colors=colors, linewidths=0.55, alpha=0.6)
    for level, color, pieces in zip(levels, colors, lines.allsegs, strict=True):
        _label(axes, f"{level:g}", color, pieces, frame, share=(0.37 * levels.index(level) + 0.2) % 1.0)


def _label(axes: Any, text: str, color: str, pieces: list[Array], frame: Frame, share: float) -> None:
    """On the few longest pieces of a contour, this share of the way along each, and clear of the map's edge."""
    west, south, east, north = frame.area
    span = max(east - west, north - south)
    for piece in sorted(pieces, key=len)[-3:]:
        inner = np.minimum(piece - (west, south), (east, north) - piece)[4:-4].min(axis=1) > 0.025 * span
        if len(spots := np.flatnonzero(inner)) and np.ptp(piece, axis=0).max() > 0.08 * span:
            start = spots[int(share * len(spots))]
            dx, dy = piece[start + 8] - piece[start]
            turn = (np.degrees(np.arctan2(dy, dx)) + 90.0) % 180.0 - 90.0
            edge = halo(2.0, "#27407f" if color == "white" else "#e4f5ea")
            keys = {"ha": "center", "va": "center", "rotation_mode": "anchor", "path_effects": edge}
            axes.text(*piece[start + 4], text, color=color, size=7.5, rotation=turn, **keys)
