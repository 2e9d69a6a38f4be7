"""The world in the colours that a satellite would see, on a clear day."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, uniform_filter

from halocline._atlas.frame import Frame
from halocline._atlas.overhead import Overhead
from halocline._atlas.site import Site
from halocline._ocean.optics import backscatter_of, coefficients, make_optics
from halocline._ocean.sun import Sky, sky_of
from halocline._sensors.render.develop import SRGB

Image = NDArray[np.float32]
_SAMPLES = ((-0.29, -0.17), (0.29, -0.17), (0.0, 0.33))
"""Where a pixel is sampled, from its middle."""
_LOWEST_SUN = 45.0
SKY_GLINT = np.array([0.003, 0.010, 0.024], dtype=np.float32)
"""The sky, as the surface mirrors it. This and the next three are our own, chosen by eye."""
THROUGH_SURFACE = 0.8
EXPOSURE, SHOULDER = 1.35, 0.5
DEEP_REFLECTANCE = 0.33
"""Of open water, as a share of its backscatter over its absorption."""


def satellite_view(site: Site, frame: Frame) -> NDArray[np.uint8]:
    """sRGB, shape (rows, columns, 3)."""
    light, heights = _lit_surfaces(site, frame)
    depths = np.where(np.isnan(heights), np.inf, site.level - heights).astype(np.float32)
    _, scattering, dimming = coefficients(site.scenario.water)
    wet, way = np.clip(depths / 0.04, 0.0, 1.0)[..., None], np.maximum(depths, 0.0)[..., None]
    # What the water scatters on the way up arrives blurred, by about a tenth of the depth.
    if (under := depths[(depths > 0) & (depths < 30)]).size:
        sharp = np.exp(-0.25 * float(scattering[1]) * way)
        blur = min(0.1 * float(under.mean()) / frame.pixel, 8.0)
        light = sharp * light + (1.0 - sharp) * gaussian_filter(light, (blur, blur, 0))
    # Daylight fades on the way down and again on the way up, and open water's own colour takes its place.
    passed = np.exp(-2.0 * dimming.astype(np.float32) * way)
    deep = (DEEP_REFLECTANCE * backscatter_of(site.scenario.water)).astype(np.float32)
    seen = THROUGH_SURFACE * (light * passed + deep * (1.0 - passed)) + SKY_GLINT
    return _developed(wet * seen + (1.0 - wet) * light)


def clear_day(site: Site) -> Sky:
    sky = sky_of(site.scenario)
    return replace(sky, elevation_deg=max(sky.elevation_deg, _LOWEST_SUN), cloud=0.1)


def _lit_surfaces(site: Site, frame: Frame) -> tuple[Image, Image]:
    """The light that each pixel's solids reflect, as a share of the daylight on the level there, and their mean z."""
    shape = (frame.rows, frame.columns)
    if not site.solids:
        return np.zeros((*shape, 3), np.float32), np.full(shape, np.nan, np.float32)
    overhead, optics = Overhead(site.solids), make_optics(site.scenario.water, clear_day(site))
    strips = []
    for points in frame.strips():
        sums = np.zeros((len(points), 8), np.float32)
        for offset in _SAMPLES:
            tops = overhead.tops(points + np.multiply(offset, frame.pixel), 0.6 * frame.pixel)
            sums += _sample(tops, overhead, optics)
        strips.append(sums)
    whole = np.concatenate(strips).reshape(*shape, 8)
    with np.errstate(invalid="ignore"):
        heights = whole[..., 6] / whole[..., 7]
    light = whole[..., :3] + whole[..., 3:6] * _openness(heights, frame.pixel)[..., None]
    return (light / len(_SAMPLES)).astype(np.float32), heights.astype(np.float32)


def _sample(tops: NDArray[Any], overhead: Overhead, optics: Any) -> Image:
    """Columns for the sun's light, the sky's, z, and whether anything is there."""
    found = np.isfinite(tops["z"])
    z = np.where(found, tops["z"], np.float32(0.0))
    depth = np.maximum(optics.level - z, 0.0)
    towards = np.where((depth > 0)[:, None], np.float32(optics.refracted_sun), np.float32(optics.sun))
    beam = optics.sunshine * np.exp(-optics.dimming[3] * depth)
    facing = np.maximum(np.einsum("ij,ij->i", tops["normal"], towards), 0.0) / towards[:, 2]
    lit = np.flatnonzero(found & (facing > 0))
    facing[lit] *= overhead.sunlit(tops[lit], towards[lit])
    skyward = (1.0 - beam) * (0.55 + 0.45 * tops["normal"][:, 2])
    return np.column_stack([tops["albedo"] * (beam * facing)[:, None], tops["albedo"] * skyward[:, None], z, found])


def _openness(heights: Image, pixel: float) -> Image:
    """The share of the sky that a pixel sees, judged by how far it lies below its neighbours."""
    if not (known := np.isfinite(heights)).any():
        return np.ones_like(heights)
    filled, hidden = np.where(known, heights - np.nanmean(heights), np.float32(0.0)), np.zeros_like(heights)
    for width in (3, 9, 31):
        total, weight = (uniform_filter(uniform_filter(each, width), width) for each in (filled, known.astype("f4")))
        rise = np.maximum(total / np.maximum(weight, 1e-3) - filled, 0.0)
        hidden += rise / (rise + 0.5 * width * pixel)
    return np.exp(-0.7 * hidden)


def _developed(light: Image) -> NDArray[np.uint8]:
    """Linear up to a shoulder, which keeps detail in white sand."""
    exposed = EXPOSURE * np.maximum(light, 0.0)
    over = np.maximum(exposed - SHOULDER, 0.0) / (1.0 - SHOULDER)
    shown = np.minimum(exposed, SHOULDER) + (1.0 - SHOULDER) * np.tanh(over)
    return SRGB[np.rint(np.sqrt(shown) * (len(SRGB) - 1)).astype(np.int16)]
