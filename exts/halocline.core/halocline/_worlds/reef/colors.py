"""Vertex colours of an island's sand and rock surfaces."""

import numpy as np

from halocline._frames import Array
from halocline._spec.worlds import SedimentSpec
from halocline._worlds.noise import ramp
from halocline._worlds.reef.kinds import KINDS
from halocline._worlds.reef.lattice import blend, doubled
from halocline._worlds.reef.relief import Relief
from halocline._worlds.reef.scatter import Instances
from halocline._worlds.reef.sediment import color_of

_LIMESTONE, _CORALLINE, _TURF, _CREST = (
    (0.19, 0.14, 0.075),
    (0.22, 0.10, 0.09),
    (0.085, 0.095, 0.035),
    (0.46, 0.30, 0.09),
)
_LITTER, _HERBS, _CLIFF, _MEADOW = (0.30, 0.25, 0.12), (0.08, 0.17, 0.03), (0.20, 0.18, 0.15), (0.13, 0.19, 0.06)
_ABYSS = (0.001, 0.005, 0.027)
"""Roughly the reflectance of clear, deep water, so that the edge of the terrain does not show against it."""


def terrain_colors(
    relief: Relief, instances: Instances, sediment: SedimentSpec, random: np.random.Generator
) -> tuple[Array, Array]:
    """The colours of the sand and of the rock, with baked ambient occlusion from hollows and scattered life."""
    coarse, fine, top = relief.plan.lattice, relief.ground.lattice, relief.ground.heights
    seagrass = instances["kind"] == list(KINDS).index("seagrass")
    hollow = np.clip(top - fine.blurred(top, 1.5), -0.6, 0.15)
    light = np.exp(0.9 * hollow - 0.8 * np.tanh(_cover(relief, instances[~seagrass])))

    sand = color_of(sediment) * (1.0 + 0.03 * coarse.noise(random, 12.0) + 0.02 * coarse.noise(random, 2.5))[..., None]
    sand = blend(sand, 0.8 * sand * (1.0, 0.95, 0.85), ramp(np.abs(relief.sand - 0.05), 0.25, 0.05))
    sand = blend(sand, _MEADOW, 0.9 * np.tanh(_cover(relief, instances[seagrass])[::2, ::2]))
    sand *= (np.minimum(light[::2, ::2], 1.0) ** 0.7 * (1.0 - 0.15 * relief.scars))[..., None]

    blotches, specks = fine.noise(random, 1.6), fine.noise(random, 0.6)
    rock = blend(blend(_LIMESTONE, _CORALLINE, ramp(blotches, 0.3, 1.3)), _TURF, ramp(blotches + specks, -0.2, -1.6))
    rock = blend(rock, _CREST, ramp(top, -1.6, -0.6) * ramp(fine.noise(random, 5.0) + 0.6 * specks, -1.3, 1.3))
    land = top > 0.0
    green = ramp(doubled(relief.plan.inland)[land] + 1.2 * blotches[land], 5.0, 10.0)
    soil = blend(blend(0.8 * color_of(sediment), _LITTER, np.minimum(3.0 * green, 1.0)), _HERBS, green)
    rock[land] = blend(soil, _CLIFF, ramp(np.hypot(*np.gradient(top, fine.cell))[land], 1.3, 2.0))
    rock *= (light * (1.0 + 0.16 * np.tanh(specks)))[..., None]
    return _sunk(sand, relief.sand), _sunk(rock, relief.rock)


def _sunk(colors: Array, heights: Array) -> Array:
    return np.clip(blend(colors, _ABYSS, ramp(heights, -16.0, -52.0)), 0.0, 1.0).round(3)


def _cover(relief: Relief, instances: Instances) -> Array:
    """Approximately how many layers of instances cover each point."""
    lattice, cover = relief.ground.lattice, np.zeros(relief.ground.lattice.shape)
    areas = np.pi * instances["radius"] ** 2 * np.array([kind.shade for kind in KINDS.values()])[instances["kind"]]
    for least, most, reach in ((0.0, 0.5, 0.3), (0.5, 1.3, 0.6), (1.3, np.inf, 1.8)):
        own, layer = (instances["radius"] >= least) & (instances["radius"] < most), np.zeros(lattice.shape)
        if own.any():
            np.add.at(layer, lattice.nearest(instances["position"][own]), areas[own] / lattice.cell**2)
            cover += lattice.blurred(layer, reach)
    return cover
