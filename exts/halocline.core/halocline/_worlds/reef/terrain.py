"""An island's base terrain, from a preset or a heightmap: its shoreline, its reef crest and the ground between."""

import io
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from halocline._errors import InputError
from halocline._frames import Array
from halocline._resources import import_optional
from halocline._spec.files import read_bytes
from halocline._spec.worlds import ReefSpec
from halocline._worlds.noise import smoothstep
from halocline._worlds.reef.lattice import Lattice, Mask

MAX_DEPTH = 60.0
"""Depth at the edge of the terrain [m]."""
MARGIN = 54.0
"""Distance from the crest to that edge [m]."""
_DEFAULT_SIZE = 200.0
_MAX_CELLS = 440
_FLAT = 1.2
_FORE_REEF = ((0.0, 5.0, 28.0, 36.0, 50.0), (0.0, 2.8, 10.0, 20.0, MAX_DEPTH - _FLAT))
"""Distances past the crest, and how far the bed has dropped there: a terrace, and then a wall [m]."""
_PRESETS = {"cay": (3.0, 5.0), "atoll": (2.0, 8.0), "bay": (22.0, 5.0), "archipelago": (11.0, 5.0)}
"""The height of the land and the depth of the lagoon [m]."""


@dataclass(frozen=True)
class IslandPlan:
    lattice: Lattice
    heights: Array
    seaward: Array
    """The distance past the crest [m]. Like `inland`, it is stretched on a small island, whose zones are narrower."""
    inland: Array
    """The distance from the shore, which is negative at sea [m]."""
    open_sand: Mask
    """Where no patch reef may stand."""


def zone_scale(size: float) -> float:
    return min(size / _DEFAULT_SIZE, 1.0)


def lattice_around(width: float, height: float, size: float) -> Lattice:
    margin = MARGIN * zone_scale(size)
    cell = max(np.ceil(4 * (size + 2 * margin) / _MAX_CELLS) / 4, 1.0)
    return Lattice.centered(width / 2 + margin, height / 2 + margin, cell)


def sink_edges(lattice: Lattice, heights: Array, width: float) -> Array:
    return np.maximum(heights, -MAX_DEPTH) + (-MAX_DEPTH - np.maximum(heights, -MAX_DEPTH)) * smoothstep(
        lattice.edge_distance, width, 0
    )


def _oval(u: Array, v: Array, east: float, north: float, wide: float, tall: float, power: float = 2.0) -> Mask:
    return np.abs((u - east) / wide) ** power + np.abs((v - north) / tall) ** power < 1.0


def _outline(shape: str, u: Array, v: Array, random: np.random.Generator) -> tuple[Mask, Mask]:
    """Masks of the area within the crest and of the land. `u` and `v` are in halves of the island's size."""
    platform = _oval(u, v, 0.0, 0.0, 0.97, 0.8, 2.6)
    if shape == "cay":
        return platform, _oval(u, v + 0.45 * u**2 - 0.1 * u, 0.04, 0.43, 0.54, 0.2 + 0.07 * np.tanh(-2 * u))
    if shape == "bay":
        return platform, _oval(u, v, 0.0, 0.1, 0.76, 0.55) & ~_oval(u, v, 0.04, -0.3, 0.44, 0.52)
    turn = random.uniform(0.0, 2.0 * np.pi)
    if shape == "atoll":
        out, angle = np.hypot(u / 0.97, v / 0.8), np.arctan2(v, u)
        islets = 0.3 + np.sin(4.0 * angle + turn) * 0.9 + np.sin(angle) * 0.4
        return out < 1.0, ((out - 0.7) / 0.15) ** 2 < np.minimum(islets, 1.0)
    platform, land = _oval(u, v, 0.0, 0.0, 0.62, 0.52), np.zeros(u.shape, dtype=bool)
    for bearing, radius in ((0.0, 0.27), (1.15, 0.12), (2.5, 0.22), (3.45, 0.15), (5.1, 0.13)):
        way, squash = turn + bearing + random.uniform(-0.1, 0.1), random.uniform(0.6, 0.9)
        east, north = (0.82 - radius) * np.cos(way), (0.66 - 0.6 * radius) * np.sin(way)
        platform |= _oval(u, v, east, north, radius + 0.18, squash * radius + 0.16)
        land |= _oval(u, v, east, north, radius, squash * radius)
    return platform, land


def preset_plan(shape: str, spec: ReefSpec, random: np.random.Generator) -> IslandPlan:
    """The plan of a preset island shape. The origin is always in the lagoon."""
    half, scale, (elevation, lagoon) = spec.size / 2, zone_scale(spec.size), _PRESETS[shape]
    lattice = lattice_around(spec.size, 0.86 * spec.size, spec.size)
    u, v = lattice.x / half, lattice.y / half
    # The south face wanders little, so that a straight transect keeps to the terrace whatever the seed.
    freedom = 1.0 - 0.85 * smoothstep(v, -0.45, -0.7) * smoothstep(np.abs(u), 0.75, 0.45)
    east, north = (
        freedom * (0.06 * np.tanh(lattice.noise(random, 0.5 * half)) + 0.011 * lattice.noise(random, 0.15 * half))
        for _ in range(2)
    )
    platform, land = _outline(shape, u + east, v + north, random)
    seaward, inland = -lattice.signed_distance(platform) / scale, lattice.signed_distance(land) / scale

    basin = (lagoon - _FLAT) * smoothstep(seaward, -15.0, -44.0) * smoothstep(inland, -3.0, -27.0)
    basin *= 1.0 + 0.12 * np.tanh(lattice.noise(random, 25.0))
    depth = _FLAT * (1.0 - np.exp(np.minimum(inland, 0.0) / 6.0)) + basin + np.interp(seaward, *_FORE_REEF)
    heights = _land(lattice, inland, spec.elevation or elevation, spec.ruggedness, random) - depth
    heights = np.where(seaward > -2.0, lattice.blurred(heights, 1.5 * scale), heights)
    open_sand = (np.abs(u) < 0.24) & (np.abs(v + 0.15) < 0.2)
    return IslandPlan(lattice, sink_edges(lattice, heights, 6.0 * scale), seaward, inland, open_sand)


def _land(lattice: Lattice, inland: Array, elevation: float, ruggedness: float, random: np.random.Generator) -> Array:
    """The land's heights: a berm behind the beach, and hills behind that."""
    widest, berm = max(float(inland.max()), 6.0), min(1.3, 0.7 * elevation)
    ridges = 0.5 * lattice.noise(random, 1.3 * widest) - 0.35 * np.abs(lattice.noise(random, 0.7 * widest))
    hills = (
        smoothstep(lattice.blurred(inland, 0.12 * widest), 3.0, 1.15 * widest)
        * np.exp(ruggedness * ridges)
        * (inland > 0)
    )
    beach = berm * (1.0 - np.exp(-np.maximum(inland, 0.0) / 6.0))
    return beach + hills * np.min((elevation - beach) / np.maximum(hills, 1e-6))


MAX_SIDE = 4096
MAX_BYTES = 100_000_000
_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_BLACK, _WHITE = -20.0, 10.0
"""The height of black, and that of white where no elevation is given [m]."""
_PLATFORM = -2.0


def read_heightmap(path: Path) -> Array:
    """Read a heightmap, from 0 for black to 1 for white, with the southern row first."""
    pillow, data = import_optional("PIL.Image", "all"), read_bytes(path, MAX_BYTES)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image = pillow.open(io.BytesIO(data), formats=_FORMATS)
            if min(image.size) < 2 or max(image.size) > MAX_SIDE:
                raise ValueError(f"it is {image.width} by {image.height} pixels, and a side may be 2 to {MAX_SIDE:,}")
            if image.mode == "F" or image.mode.startswith("I"):
                values = np.asarray(image, dtype=np.float32) / (1.0 if image.mode == "F" else 65535.0)
            else:
                colors = np.asarray(image.convert("RGBA"))
                if np.ptp(colors[..., :3], axis=-1).max() > 16:
                    raise ValueError("it is in colour. Save it as greyscale")
                values = colors[..., 1] * (colors[..., 3] / np.float32(255**2))
            if not ((values >= 0.0) & (values <= 1.0)).all():
                raise ValueError("its values must be from 0 to 1, or whole numbers of up to 16 bits")
    except pillow.UnidentifiedImageError:
        raise InputError(f"{path}: is no height stamp: it is none of {', '.join(_FORMATS)}.") from None
    except Exception as error:  # Each of Pillow's readers fails in its own way on a damaged file.
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(f"{path}: is no height stamp: {cause.rstrip('.')}.") from None
    return np.asarray(values[::-1])


def heightmap_plan(path: Path, spec: ReefSpec, random: np.random.Generator) -> IslandPlan:
    """The plan of an island from a heightmap. Middle grey is the shore. Past the image's edge the bed falls away."""
    greys, scale = read_heightmap(path), zone_scale(spec.size)
    pixel = spec.size / (max(greys.shape) - 1)
    height, width = pixel * np.subtract(greys.shape, 1)
    lattice = lattice_around(width, height, spec.size)
    greys = ndimage.uniform_filter(greys, int(lattice.cell / pixel) | 1, mode="nearest")
    places = [(lattice.y + height / 2) / pixel, (lattice.x + width / 2) / pixel]
    greys = ndimage.map_coordinates(greys, places, order=1, mode="nearest")
    heights = np.interp(greys, (0.0, 0.5, 1.0), (_BLACK, 0.0, spec.elevation or _WHITE))
    beyond = np.hypot(np.maximum(np.abs(lattice.x) - width / 2, 0), np.maximum(np.abs(lattice.y) - height / 2, 0))
    heights += (-MAX_DEPTH - heights) * smoothstep(
        beyond * np.exp(0.5 * lattice.noise(random, 40.0)), 0.0, 0.9 * MARGIN * scale
    )

    platform = ndimage.binary_fill_holes(heights > _PLATFORM)
    # However wide the image makes its slopes, their reefs go by depth.
    seaward = np.minimum(
        -lattice.signed_distance(platform) / scale, np.interp(-heights, (2, 11, 21, MAX_DEPTH), (5, 28, 36, 50))
    )
    inland = lattice.signed_distance(heights > 0.0) / scale
    return IslandPlan(
        lattice, sink_edges(lattice, heights, 12.0 * scale), seaward, inland, np.zeros(lattice.shape, dtype=bool)
    )
