"""An island's base terrain: its shoreline, its reef crest, and the smooth ground between them."""

from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._spec.worlds import ReefSpec
from halocline._worlds.noise import ramp
from halocline._worlds.reef.lattice import Lattice, Mask

DEEPEST = 60.0
"""Depth at the edge of the terrain [m]."""
MARGIN = 54.0
"""Distance from the crest to that edge [m]."""
_USUAL_SIZE = 200.0
_MOST_CELLS = 440
_FLAT = 1.2
_FORE_REEF = ((0.0, 5.0, 28.0, 36.0, 50.0), (0.0, 2.8, 10.0, 20.0, DEEPEST - _FLAT))
"""Distances past the crest, and how far the bed has dropped there: a terrace, and then a wall [m]."""
_PRESETS = {"cay": (3.0, 5.0), "atoll": (2.0, 8.0), "bay": (22.0, 5.0), "archipelago": (11.0, 5.0)}
"""The height of the land and the depth of the lagoon [m]."""


@dataclass(frozen=True)
class Plan:
    lattice: Lattice
    heights: Array
    seaward: Array
    """The distance past the crest [m]. Like `inland`, it is stretched on a small island, whose zones are narrower."""
    inland: Array
    """The distance from the shore, which is negative at sea [m]."""
    open_sand: Mask
    """Where no patch reef may stand."""


def narrowing(size: float) -> float:
    return min(size / _USUAL_SIZE, 1.0)


def lattice_around(width: float, height: float, size: float) -> Lattice:
    margin = MARGIN * narrowing(size)
    cell = max(np.ceil(4 * (size + 2 * margin) / _MOST_CELLS) / 4, 1.0)
    return Lattice.about_origin(width / 2 + margin, height / 2 + margin, cell)


def sunk_at_edge(lattice: Lattice, heights: Array, width: float) -> Array:
    return np.maximum(heights, -DEEPEST) + (-DEEPEST - np.maximum(heights, -DEEPEST)) * ramp(
        lattice.from_edge, width, 0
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


def preset_plan(shape: str, spec: ReefSpec, random: np.random.Generator) -> Plan:
    """The plan of a preset island shape. The origin is always in the lagoon."""
    half, narrow, (elevation, lagoon) = spec.size / 2, narrowing(spec.size), _PRESETS[shape]
    lattice = lattice_around(spec.size, 0.86 * spec.size, spec.size)
    u, v = lattice.x / half, lattice.y / half
    # The south face wanders little, so that a straight transect keeps to the terrace whatever the seed.
    freedom = 1.0 - 0.85 * ramp(v, -0.45, -0.7) * ramp(np.abs(u), 0.75, 0.45)
    east, north = (
        freedom * (0.06 * np.tanh(lattice.noise(random, 0.5 * half)) + 0.011 * lattice.noise(random, 0.15 * half))
        for _ in range(2)
    )
    platform, land = _outline(shape, u + east, v + north, random)
    seaward, inland = -lattice.inside(platform) / narrow, lattice.inside(land) / narrow

    basin = (lagoon - _FLAT) * ramp(seaward, -15.0, -44.0) * ramp(inland, -3.0, -27.0)
    basin *= 1.0 + 0.12 * np.tanh(lattice.noise(random, 25.0))
    depth = _FLAT * (1.0 - np.exp(np.minimum(inland, 0.0) / 6.0)) + basin + np.interp(seaward, *_FORE_REEF)
    heights = _land(lattice, inland, spec.elevation or elevation, spec.ruggedness, random) - depth
    heights = np.where(seaward > -2.0, lattice.blurred(heights, 1.5 * narrow), heights)
    open_sand = (np.abs(u) < 0.24) & (np.abs(v + 0.15) < 0.2)
    return Plan(lattice, sunk_at_edge(lattice, heights, 6.0 * narrow), seaward, inland, open_sand)


def _land(lattice: Lattice, inland: Array, elevation: float, ruggedness: float, random: np.random.Generator) -> Array:
    """A berm behind the beach, and hills behind that."""
    widest, berm = max(float(inland.max()), 6.0), min(1.3, 0.7 * elevation)
    ridges = 0.5 * lattice.noise(random, 1.3 * widest) - 0.35 * np.abs(lattice.noise(random, 0.7 * widest))
    hills = (
        ramp(lattice.blurred(inland, 0.12 * widest), 3.0, 1.15 * widest) * np.exp(ruggedness * ridges) * (inland > 0)
    )
    beach = berm * (1.0 - np.exp(-np.maximum(inland, 0.0) / 6.0))
    return beach + hills * np.min((elevation - beach) / np.maximum(hills, 1e-6))
