"""Map layers: bathymetry with hillshade and contours, and a simulated clear-day satellite view."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import warp as wp
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, uniform_filter

from halocline._device import get_device, launch_on_all_cores
from halocline._frames import Array
from halocline._imaging import hillshade, masked_blur, shade_relief
from halocline._maps.layout import INK, MapGrid, halo
from halocline._maps.site import MapSite, bounding_corners
from halocline._ocean.optics import backscatter_ratio, coefficients, make_optics
from halocline._ocean.sky import Sky, sky_of
from halocline._raycast.instances import Solid, origin_near
from halocline._raycast.queries import SceneView, cast_fixed
from halocline._raycast.scene import NO_BODIES, RayScene
from halocline._sensors.render.gbuffer import PrimaryHit, Ray
from halocline._sensors.render.materials import Materials, pack_materials, procedural_at, surface_at
from halocline._sensors.render.tonemap import SRGB_LUT

wp.set_module_options({"enable_backward": False})


@wp.struct
class OrthoHit:
    z: float
    """Height of the hit; NaN for a miss."""
    albedo: wp.vec3
    normal: wp.vec3
    shadow_origin: wp.vec3
    """Where a ray to the sun starts, from the scene's origin."""


@wp.kernel
def cast_orthographic(
    first: int,
    view: SceneView,
    surfaces: Materials,
    width: float,
    origins: wp.array(dtype=wp.vec3),
    hits: wp.array(dtype=OrthoHit),
) -> None:
    index = first + wp.tid()
    ray = Ray()
    ray.origin = origins[index]
    ray.direction = wp.vec3(0.0, 0.0, -1.0)
    ray.width = width
    hit = cast_fixed(view.scene, ray.origin, ray.direction, 1.0e9)
    result = OrthoHit()
    result.z = wp.nan
    if hit.solid >= 0:
        seen = PrimaryHit()
        seen.distance = hit.distance
        seen.solid = hit.solid
        seen.face = hit.face
        surface = surface_at(view, surfaces, ray, seen)
        result.z = ray.origin[2] - hit.distance
        result.albedo = surface.albedo
        result.normal = surface.normal
        result.shadow_origin = surface.shadow_origin
        if surface.axis >= 0:
            material = view.scene.solids[hit.solid].material
            result.albedo = wp.cw_mul(result.albedo, procedural_at(surfaces, material, surface.uv, width, wp.vec2()))
    hits[index] = result


class OrthoCaster:
    """Top-down orthographic ray caster, with the cameras' own materials."""

    def __init__(self, solids: list[Solid]) -> None:
        corners = bounding_corners(solids)
        self._scene = RayScene(solids, {}, origin_near(corners), get_device("cpu"))
        self._ceiling = corners[:, 2].max(initial=0.0) + 1.0
        self._inputs = [self._scene.view(NO_BODIES), pack_materials(self._scene)]

    def cast(self, points: Array, width: float) -> NDArray[Any]:
        """An `OrthoHit` for each world x and y, with its colour averaged over `width`."""
        device = self._scene.device
        starts = np.insert(points - self._scene.origin[:2], 2, self._ceiling, axis=1).astype(np.float32)
        origins, hits = wp.array(starts, dtype=wp.vec3, device=device), wp.empty(len(starts), OrthoHit, device=device)
        launch_on_all_cores(cast_orthographic, len(starts), [*self._inputs, width, origins, hits], device)
        return hits.numpy()

    def is_sunlit(self, hits: NDArray[Any], directions: NDArray[Any]) -> NDArray[np.bool_]:
        origins = (hits["shadow_origin"] + self._scene.origin)[None]
        return np.isinf(self._scene.cast(NO_BODIES, origins, directions[None], np.inf)[0])


_WATER = ["#f2f7cf", "#b5e6b8", "#62cbc0", "#2ba3c4", "#2274b8", "#274a9c", "#221f66"]
_DEPTH_COLORMAP = LinearSegmentedColormap.from_list("depths", _WATER, 1024)
LAND = "#cdb996"
LAND_COLORMAP = LinearSegmentedColormap.from_list("heights", [LAND, "#a68d68"])


@dataclass(frozen=True)
class DepthScale:
    """A colour map from depth, with its contour levels."""

    colors: Any
    levels: list[float]
    """Depths of the contours [m]."""


def fit_depth_scale(depths: Array) -> DepthScale | None:
    """Fit a colour scale; None if nothing is under water. Where much is shallow, the shallows get more colours."""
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
    return DepthScale(ScalarMappable(PowerNorm(gamma, low, high), _DEPTH_COLORMAP), levels)


def render_depth(depths: Array, grid: MapGrid, scale: DepthScale | None) -> NDArray[np.uint8]:
    """The depth map in sRGB, shape (rows, columns, 3). `depths` is negative on land and NaN where there is no bed."""
    level = np.nan_to_num(depths)
    colors = LAND_COLORMAP(-level / max(-level.min(), 3.0), bytes=True)[..., :3]
    if scale is not None:
        water = scale.colors.to_rgba(np.maximum(level, scale.colors.norm.vmin), bytes=True)[..., :3]
        colors = np.where((level > 0)[..., None], water, colors)
    return np.rint(shade_relief(colors, hillshade(depths, grid.pixel), 255)).astype(np.uint8)


def draw_contours(axes: Any, depths: Array, grid: MapGrid, scale: DepthScale) -> None:
    stride = max(grid.rows, grid.columns) // 1500 + 1
    samples = grid.x[::stride], grid.y[::stride], masked_blur(depths, 1.5 * stride)[::stride, ::stride]
    if np.nanmin(depths) < 0:
        axes.contour(*samples, [0.0], colors=INK, linewidths=0.9)
    if not (levels := [each for each in scale.levels if np.nanmin(samples[2]) < each < np.nanmax(samples[2])]):
        return
    colors = ["white" if scale.colors.norm(level) > 0.6 else INK for level in levels]
    lines = axes.contour(*samples, levels, colors=colors, linewidths=0.55, alpha=0.6)
    for level, color, pieces in zip(levels, colors, lines.allsegs, strict=True):
        _label_contour(axes, f"{level:g}", color, pieces, grid, fraction=(0.37 * levels.index(level) + 0.2) % 1.0)


def _label_contour(axes: Any, text: str, color: str, pieces: list[Array], grid: MapGrid, fraction: float) -> None:
    """Label the few longest pieces of a contour, this share of the way along each, and clear of the map's edge."""
    west, south, east, north = grid.area
    span = max(east - west, north - south)
    for piece in sorted(pieces, key=len)[-3:]:
        inner = np.minimum(piece - (west, south), (east, north) - piece)[4:-4].min(axis=1) > 0.025 * span
        if len(spots := np.flatnonzero(inner)) and np.ptp(piece, axis=0).max() > 0.08 * span:
            start = spots[int(fraction * len(spots))]
            dx, dy = piece[start + 8] - piece[start]
            turn = (np.degrees(np.arctan2(dy, dx)) + 90.0) % 180.0 - 90.0
            edge = halo(2.0, "#27407f" if color == "white" else "#e4f5ea")
            keys = {"ha": "center", "va": "center", "rotation_mode": "anchor", "path_effects": edge}
            axes.text(*piece[start + 4], text, color=color, size=7.5, rotation=turn, **keys)


FloatImage = NDArray[np.float32]
_SAMPLES = ((-0.29, -0.17), (0.29, -0.17), (0.0, 0.33))
"""Supersampling offsets from a pixel's centre."""
_MIN_SUN_ELEVATION = 45.0
SKY_GLINT = np.array([0.003, 0.010, 0.024], dtype=np.float32)
"""The sky's reflection in the surface. This and the next three are our own, chosen by eye."""
SURFACE_TRANSMITTANCE = 0.8
EXPOSURE, SHOULDER = 1.35, 0.5
DEEP_REFLECTANCE = 0.33
"""Reflectance of open water, as a share of its backscatter over its absorption."""


def render_satellite(site: MapSite, grid: MapGrid) -> NDArray[np.uint8]:
    """The satellite view in sRGB, shape (rows, columns, 3)."""
    light, heights = _shade_surfaces(site, grid)
    depths = np.where(np.isnan(heights), np.inf, site.level - heights).astype(np.float32)
    _, scattering, dimming = coefficients(site.scenario.water)
    wet, way = np.clip(depths / 0.04, 0.0, 1.0)[..., None], np.maximum(depths, 0.0)[..., None]
    # What the water scatters on the way up arrives blurred, by about a tenth of the depth.
    if (under := depths[(depths > 0) & (depths < 30)]).size:
        sharp = np.exp(-0.25 * float(scattering[1]) * way)
        blur = min(0.1 * float(under.mean()) / grid.pixel, 8.0)
        light = sharp * light + (1.0 - sharp) * gaussian_filter(light, (blur, blur, 0))
    # Daylight fades on the way down and again on the way up, and open water's own colour takes its place.
    passed = np.exp(-2.0 * dimming.astype(np.float32) * way)
    deep = (DEEP_REFLECTANCE * backscatter_ratio(site.scenario.water)).astype(np.float32)
    seen = SURFACE_TRANSMITTANCE * (light * passed + deep * (1.0 - passed)) + SKY_GLINT
    return _tone_map(wet * seen + (1.0 - wet) * light)


def clear_sky(site: MapSite) -> Sky:
    sky = sky_of(site.scenario)
    return replace(sky, elevation_deg=max(sky.elevation_deg, _MIN_SUN_ELEVATION), cloud=0.1)


def _shade_surfaces(site: MapSite, grid: MapGrid) -> tuple[FloatImage, FloatImage]:
    """The light that each pixel's solids reflect, as a share of the daylight on the level there, and their mean z."""
    shape = (grid.rows, grid.columns)
    if not site.solids:
        return np.zeros((*shape, 3), np.float32), np.full(shape, np.nan, np.float32)
    caster, optics = OrthoCaster(site.solids), make_optics(site.scenario.water, clear_sky(site))
    strips = []
    for points in grid.strips():
        sums = np.zeros((len(points), 8), np.float32)
        for offset in _SAMPLES:
            hits = caster.cast(points + np.multiply(offset, grid.pixel), 0.6 * grid.pixel)
            sums += _shade_sample(hits, caster, optics)
        strips.append(sums)
    whole = np.concatenate(strips).reshape(*shape, 8)
    with np.errstate(invalid="ignore"):
        heights = whole[..., 6] / whole[..., 7]
    light = whole[..., :3] + whole[..., 3:6] * _ambient_occlusion(heights, grid.pixel)[..., None]
    return (light / len(_SAMPLES)).astype(np.float32), heights.astype(np.float32)


def _shade_sample(hits: NDArray[Any], caster: OrthoCaster, optics: Any) -> FloatImage:
    """Shade one sample per pixel: columns for the sun's light, the sky's, z, and whether anything is there."""
    found = np.isfinite(hits["z"])
    z = np.where(found, hits["z"], np.float32(0.0))
    depth = np.maximum(optics.level - z, 0.0)
    towards = np.where((depth > 0)[:, None], np.float32(optics.refracted_sun), np.float32(optics.sun))
    beam = optics.direct_share * np.exp(-optics.kd[3] * depth)
    facing = np.maximum(np.einsum("ij,ij->i", hits["normal"], towards), 0.0) / towards[:, 2]
    lit = np.flatnonzero(found & (facing > 0))
    facing[lit] *= caster.is_sunlit(hits[lit], towards[lit])
    skyward = (1.0 - beam) * (0.55 + 0.45 * hits["normal"][:, 2])
    return np.column_stack([hits["albedo"] * (beam * facing)[:, None], hits["albedo"] * skyward[:, None], z, found])


def _ambient_occlusion(heights: FloatImage, pixel: float) -> FloatImage:
    """Ambient occlusion: the share of the sky that a pixel sees, estimated from its depth below its neighbours."""
    if not (known := np.isfinite(heights)).any():
        return np.ones_like(heights)
    filled, hidden = np.where(known, heights - np.nanmean(heights), np.float32(0.0)), np.zeros_like(heights)
    for width in (3, 9, 31):
        total, weight = (uniform_filter(uniform_filter(each, width), width) for each in (filled, known.astype("f4")))
        rise = np.maximum(total / np.maximum(weight, 1e-3) - filled, 0.0)
        hidden += rise / (rise + 0.5 * width * pixel)
    return np.exp(-0.7 * hidden)


def _tone_map(light: FloatImage) -> NDArray[np.uint8]:
    """Tone mapping: linear up to a shoulder, which preserves detail in white sand."""
    exposed = EXPOSURE * np.maximum(light, 0.0)
    over = np.maximum(exposed - SHOULDER, 0.0) / (1.0 - SHOULDER)
    shown = np.minimum(exposed, SHOULDER) + (1.0 - SHOULDER) * np.tanh(over)
    return SRGB_LUT[np.rint(np.sqrt(shown) * (len(SRGB_LUT) - 1)).astype(np.int16)]
