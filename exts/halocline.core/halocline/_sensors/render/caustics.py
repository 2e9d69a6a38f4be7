"""Sunlight focused by the waves.

A lattice of rays is refracted at the surface and counted where it arrives, at a ladder of depths. No light is made or
lost, and flat water moves none. Places are measured where the sun's beam would cross flat water to reach them, and
squeezed so that cells are finest near the camera.
"""

from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch_on_all_cores, struct_array
from halocline._frames import Array
from halocline._geometry.extremes import least, most, within
from halocline._ocean.optics import REFRACTIVE_INDEX, Optics
from halocline._ocean.waves import Sea
from halocline._sensors.render.film import TILE
from halocline._sensors.surface import blurred_slope

wp.set_module_options({"enable_backward": False})

RUNG = 0.12
"""Layer n lies RUNG * n^2 under the surface [m]."""
_DEEPEST = 30.0
_SUN_WIDTH = 0.007
"""Under water [rad]."""
_FAINTEST = 0.02
"""The least contrast that is worth working out."""
_WHOLE = 4096.0
"""Rays are counted in whole numbers, whose sum does not depend on the order of adding."""
_MOST_CELLS = 40_000_000


@wp.struct
class Patch:
    """The part of the water that one camera needs."""

    center: wp.vec2
    scale: float
    """How far from the centre the cells are four times as wide [m]."""
    first: wp.vec2
    """The squeezed place of cell (0, 0)."""
    low: wp.vec2
    """With `high`, the part that the rays of the lattice reach in full."""
    high: wp.vec2


@wp.struct
class Caustics:
    patches: wp.array(dtype=Patch)
    cell: float
    """Its squeezed width."""
    columns: int
    rows: int
    first_layer: int
    layers: int
    """0 where there are no caustics."""
    lean: wp.vec2
    """From a point towards its place, for each metre of depth."""
    deflections: wp.array(dtype=wp.vec2)
    """Of each ray, for each metre of depth."""
    counts: wp.array(dtype=int)
    light: wp.array(dtype=float)
    """Times the mean, by environment, layer, row and column."""


@wp.func
def squeeze(patch: Patch, place: wp.vec2) -> wp.vec2:
    d = place - patch.center
    return wp.vec2(d[0] / (wp.abs(d[0]) + patch.scale), d[1] / (wp.abs(d[1]) + patch.scale))


@wp.func
def room(squeezed: wp.vec2) -> wp.vec2:
    """A cell's width goes as the inverse square of this."""
    return wp.vec2(most(1.0 - wp.abs(squeezed[0]), 0.02), most(1.0 - wp.abs(squeezed[1]), 0.02))


@wp.func
def cell_of(caustics: Caustics, index: int) -> wp.vec3i:
    """Sheet, row and column."""
    line = index // caustics.columns
    sheet = line // caustics.rows
    return wp.vec3i(sheet, line - sheet * caustics.rows, index - line * caustics.columns)


@wp.kernel
def refract(first: int, sea: Sea, optics: Optics, caustics: Caustics) -> None:
    index = first + wp.tid()
    cell = cell_of(caustics, index)
    patch = caustics.patches[cell[0]]
    squeezed = patch.first + wp.vec2(float(cell[2]), float(cell[1])) * caustics.cell
    left = room(squeezed)
    place = patch.center + wp.cw_div(squeezed, left) * patch.scale
    width = caustics.cell * patch.scale / least(left[0] * left[0], left[1] * left[1])
    slope = blurred_slope(sea, wp.vec3(place[0], place[1], 0.0), 1.5 * width)
    normal = wp.normalize(wp.vec3(-slope[0], -slope[1], 1.0))
    incidence = most(wp.dot(optics.sun, normal), 0.0)
    bend = wp.sqrt(REFRACTIVE_INDEX * REFRACTIVE_INDEX - 1.0 + incidence * incidence) - incidence
    back = optics.sun + normal * bend
    caustics.deflections[index] = caustics.lean - wp.vec2(back[0], back[1]) / back[2]


@wp.func
def overlaps(middle: float, width: float) -> wp.vec4:
    """For a span of one to two cells: the first cell that it touches, and its shares of three from there."""
    start = middle + 0.5 - 0.5 * width
    cell = wp.floor(start)
    near = (cell + 1.0 - start) / width
    far = most(start + width - cell - 2.0, 0.0) / width
    return wp.vec4(near, 1.0 - near - far, far, cell)


@wp.kernel
def gather(first: int, caustics: Caustics, band: int) -> None:
    """Each thread owns one layer, or on a GPU `band` rays of one."""
    cells = caustics.rows * caustics.columns
    start = (first + wp.tid()) * band
    sheet = start // cells
    env = sheet // caustics.layers
    layer = float(caustics.first_layer + sheet - env * caustics.layers)
    depth = RUNG * layer * layer
    patch = caustics.patches[env]
    for ray in range(start - sheet * cells, start - sheet * cells + band):
        row = ray // caustics.columns
        column = ray - row * caustics.columns
        if row == 0 or column == 0 or row == caustics.rows - 1 or column == caustics.columns - 1:
            continue
        own = env * cells + ray
        squeezed = patch.first + wp.vec2(float(column), float(row)) * caustics.cell
        left = room(squeezed)
        landed = squeeze(
            patch, patch.center + wp.cw_div(squeezed, left) * patch.scale + caustics.deflections[own] * depth
        )
        shrink = wp.cw_div(room(landed), left)
        weight = _WHOLE * shrink[0] * shrink[0] * shrink[1] * shrink[1]
        # Where rays part, each is spread wider, so that no gaps open between them.
        parting = wp.vec2(
            caustics.deflections[own + 1][0] - caustics.deflections[own - 1][0],
            caustics.deflections[own + caustics.columns][1] - caustics.deflections[own - caustics.columns][1],
        )
        parting = wp.cw_mul(parting, wp.cw_mul(left, left)) * (0.5 * depth / (caustics.cell * patch.scale))
        at = (landed - patch.first) / caustics.cell
        across = overlaps(at[0], within(wp.abs(1.0 + parting[0]), 1.0, 2.0))
        along = overlaps(at[1], within(wp.abs(1.0 + parting[1]), 1.0, 2.0))
        x = int(across[3])
        y = int(along[3])
        if x >= 0 and y >= 0 and x + 2 < caustics.columns and y + 2 < caustics.rows:
            for j in range(3):
                for i in range(3):
                    target = sheet * cells + (y + j) * caustics.columns + x + i
                    count = int(weight * along[j] * across[i] + 0.5)
                    if band == 1:
                        wp.atomic_add(caustics.counts, target, count)
                    else:
                        caustics.counts[target] = caustics.counts[target] + count


@wp.kernel
def soften(first: int, caustics: Caustics) -> None:
    """A blur of about a cell, which stands for the width of the sun's disc and hides the lattice."""
    index = first + wp.tid()
    total = int(0)
    if index > caustics.columns and index + caustics.columns + 1 < caustics.counts.shape[0]:
        for j in range(3):
            middle = index + (j - 1) * caustics.columns
            line = caustics.counts[middle - 1] + 2 * caustics.counts[middle] + caustics.counts[middle + 1]
            total += wp.where(j == 1, 2 * line, line)
    caustics.light[index] = float(total) * (1.0 / (16.0 * _WHOLE))


@wp.func
def focus_at(caustics: Caustics, env: int, p: wp.vec3, depth: float) -> float:
    """The sun's beam at a point, times its mean at that depth."""
    if caustics.layers == 0:
        return 1.0
    patch = caustics.patches[env]
    place = wp.vec2(p[0], p[1]) + caustics.lean * depth
    outside = most(
        most(patch.low[0] - place[0], place[0] - patch.high[0]), most(patch.low[1] - place[1], place[1] - patch.high[1])
    )
    rung = wp.sqrt(most(depth, 0.0) * (1.0 / RUNG)) - float(caustics.first_layer)
    if outside > 0.0 or rung < 0.0 or rung >= float(caustics.layers - 1):
        return 1.0
    at = (squeeze(patch, place) - patch.first) * (1.0 / caustics.cell)
    x = int(at[0])
    y = int(at[1])
    layer = int(rung)
    index = ((env * caustics.layers + layer) * caustics.rows + y) * caustics.columns + x
    light = caustics.light
    north = index + caustics.columns
    down = caustics.rows * caustics.columns
    upper = wp.vec4(light[index], light[index + 1], light[north], light[north + 1])
    lower = wp.vec4(light[index + down], light[index + down + 1], light[north + down], light[north + down + 1])
    level = wp.lerp(upper, lower, rung - float(layer))
    east = at[0] - float(x)
    return wp.lerp(wp.lerp(level[0], level[1], east), wp.lerp(level[2], level[3], east), at[1] - float(y))


def make_caustics(
    sea: Any, optics: Any, eyes: Array, tiles: NDArray[Any], pitch: float, reach: float, device: Any
) -> Any:
    """For what `tiles`, of shape (envs, tiles), show within `reach` of `eyes` under water, and the water between."""
    caustics = Caustics()
    if optics.sunshine * optics.daylight <= 0.0 or not sea.groups:
        return caustics
    deepest = min(np.log(max(optics.sunshine / _FAINTEST, 1.0)) / optics.dimming[3], _DEEPEST)
    height = np.maximum(eyes[:, 2:] - sea.level, 0.0)
    # From the air, the pattern shows further off, and through the surface at any depth.
    sight, through = reach + 4.0 * height, tiles["water"].any(axis=1, keepdims=True)
    slack = (tiles["farthest"].max(axis=1, keepdims=True) * TILE * pitch) * np.ones(3)
    low, high = np.minimum(tiles["end"].min(axis=1) - slack, eyes), np.maximum(tiles["end"].max(axis=1) + slack, eyes)
    beneath = reach * np.array([0.7, 0.7, 1.0])
    low = np.where(through, np.minimum(np.maximum(tiles["low"].min(axis=1) - beneath, eyes - sight), low), low)
    high = np.where(through, np.maximum(np.minimum(tiles["high"].max(axis=1) + beneath, eyes + sight), high), high)
    top, bottom = max(sea.level - high[:, 2].max(), 0.0), min(sea.level - low[:, 2].min(), deepest)
    # The contrast is about a quarter of the depth times the surface's curvature.
    if bottom <= top or 0.25 * bottom * sea.curvature * optics.sunshine < _FAINTEST:
        return caustics

    lean = np.array(optics.refracted_sun)[:2] / optics.refracted_sun[2]
    low = low[:, :2] + np.minimum(lean * top, lean * bottom) - 0.01
    high = high[:, :2] + np.maximum(lean * top, lean * bottom) + 0.01
    center = np.clip(eyes[:, :2] + lean * np.clip(sea.level - eyes[:, 2:], top, bottom), low, high)
    scale, margin = 6.0 + 3.0 * height, bottom * sea.slope + 0.05
    first, last = ((each - center) / (np.abs(each - center) + scale) for each in (low - margin, high + margin))
    caustics.first_layer = int(np.sqrt(top / RUNG))
    caustics.layers = int(np.sqrt(bottom / RUNG)) + 2 - caustics.first_layer
    sheets, spans = len(eyes) * caustics.layers, (last - first).max(axis=0)
    # Nothing is finer than the image of the sun's disc, or much finer than the waves.
    finest = max(_SUN_WIDTH * max(sea.level - eyes[:, 2].max(), top), 0.12 * sea.slope / sea.curvature) / scale.min()
    sunshine = optics.sunshine * np.exp(-optics.dimming[3] * max(sea.level - eyes[:, 2].max(), 0.0))
    affordable = min(tiles.size * TILE**2 * 5 * sunshine**2 + len(eyes) * 20_000, _MOST_CELLS)
    caustics.cell = max(np.clip(max(1.6 * pitch, finest), 0.003, 0.016), np.sqrt(sheets * spans.prod() / affordable))
    caustics.columns, caustics.rows = (int(span / caustics.cell) + 10 for span in spans)
    caustics.lean, cells = wp.vec2(*lean), caustics.columns * caustics.rows
    first -= 4 * caustics.cell
    caustics.patches = struct_array(
        Patch, len(eyes), device, center=center, scale=scale[:, 0], first=first, low=low, high=high
    )
    caustics.deflections = wp.empty(len(eyes) * cells, dtype=wp.vec2, device=device)
    caustics.counts = wp.zeros(sheets * cells, dtype=int, device=device)
    caustics.light = wp.empty(sheets * cells, dtype=float, device=device)
    band = cells if device.is_cpu else 1
    launch_on_all_cores(refract, len(eyes) * cells, [sea, optics, caustics], device, 16384)
    launch_on_all_cores(gather, sheets * cells // band, [caustics, band], device, -(-32768 // band))
    launch_on_all_cores(soften, sheets * cells, [caustics], device, 131072)
    return caustics
