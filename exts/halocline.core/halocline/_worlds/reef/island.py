"""Procedural coral island: its sediment, its relief and their vertex colours. Its shore is at z = 0."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._spec.worlds import ZONES, ReefSpec, SedimentSpec
from halocline._usd.prims import add_group, add_polygons, write_settings
from halocline._worlds.noise import SimplexNoise, smoothstep
from halocline._worlds.reef.kinds import KINDS
from halocline._worlds.reef.lattice import Ground, Lattice, blend, upsample
from halocline._worlds.reef.scatter import ExclusionZone, Instances, add_life, scatter
from halocline._worlds.reef.terrain import IslandPlan, heightmap_plan, preset_plan

_SEDIMENTS = {
    "coral-sand": (0.5, (0.72, 0.68, 0.54)),
    "volcanic-sand": (0.7, (0.09, 0.085, 0.08)),
    "silt": (0.02, (0.36, 0.32, 0.22)),
    "rubble": (30.0, (0.55, 0.49, 0.39)),
}
"""Grain size [mm] and albedo."""
SCAR_DEPTH = 0.25


def grain_size(spec: SedimentSpec) -> float:
    return spec.grain_size or _SEDIMENTS[spec.type][0]


def color_of(spec: SedimentSpec) -> Array:
    return np.array(_SEDIMENTS[spec.type][1])


def material_of(spec: SedimentSpec) -> str:
    """The material for a grain size, by the Wentworth scale."""
    return "mud" if grain_size(spec) < 0.0625 else "sand" if grain_size(spec) < 2.0 else "gravel"


def make_ripples(plan: IslandPlan, spec: SedimentSpec, random: np.random.Generator) -> Array:
    """Ripple heights [m]. Coarser grains make longer ripples; those too short for the grid are left to the texture."""
    lattice = plan.lattice
    wavelength = max(6.0 * (grain_size(spec) / 0.5) ** 0.15, 4.0 * lattice.cell)
    phase = 2.0 * np.pi * (0.3 * lattice.x + 0.954 * lattice.y) / wavelength
    return spec.ripples / 2 * np.sin(phase + 1.5 * lattice.noise(random, 16.0)) * smoothstep(plan.heights, -0.3, -1.0)


def make_scars(plan: IslandPlan, spec: SedimentSpec, random: np.random.Generator) -> Array:
    """Scar intensity, from 0 to 1 in the middle of a furrow. Each is a gentle arc."""
    lattice, furrows = plan.lattice, np.zeros(plan.lattice.shape)
    wet = (plan.heights < -1.0) & (plan.heights > -15.0)
    sheltered = wet & (plan.seaward < -20.0)
    spots = np.flatnonzero(sheltered if sheltered.any() else wet)
    for spot in random.choice(spots, spec.scars) if len(spots) else ():
        _add_furrow(lattice, furrows, *divmod(int(spot), lattice.shape[1]), random)
    return furrows * smoothstep(plan.heights, -0.3, -0.8)


def _add_furrow(lattice: Lattice, furrows: Array, row: int, column: int, random: np.random.Generator) -> None:
    heading, half, bend = random.uniform(0.0, np.pi), random.uniform(8.0, 16.0), random.uniform(-0.015, 0.015)
    reach = int(1.3 * half / lattice.cell) + 2
    near = np.s_[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1]
    x, y = lattice.x[near] - lattice.x[row, column], lattice.y[near] - lattice.y[row, column]
    along = x * np.cos(heading) + y * np.sin(heading)
    across = y * np.cos(heading) - x * np.sin(heading) - bend * along**2
    furrow = np.exp(-((across / lattice.cell) ** 2)) * smoothstep(np.abs(along), half, 0.7 * half)
    furrows[near] = np.maximum(furrows[near], furrow)


_BEACH = 6.0
"""Width of the beach [m]."""
_MIN_ROCK_DEPTH = 0.3
"""Minimum depth of reef rock [m]."""
_BURIED = 0.6


@dataclass(frozen=True)
class Relief:
    """The two height fields of an island: sediment, and the rock that stands out of it. The bed is the higher.

    So each has a material of its own, and the line between them is finer than a cell.
    """

    plan: IslandPlan
    sand: Array
    """Heights on the plan's lattice."""
    rock: Array
    """Heights on the lattice that is twice as fine, which is the ground's."""
    scars: Array
    ground: Ground


def make_relief(plan: IslandPlan, spec: ReefSpec, seed: int) -> Relief:
    random, *streams = (np.random.default_rng([seed, number, *b"relief"]) for number in range(3))
    fine, rugged = plan.lattice.finer, 0.04 + 1.92 * spec.ruggedness
    scars = make_scars(plan, spec.sediment, streams[0])
    sand = (plan.heights + make_ripples(plan, spec.sediment, streams[1]) - SCAR_DEPTH * scars).round(3)

    firmness, rise = (upsample(each) for each in _framework(plan, scars, random))
    firmness += 0.16 * fine.noise(random, 2.5) + 0.07 * fine.noise(random, 1.0)
    floor, inland, seaward = upsample(sand), upsample(plan.inland), upsample(plan.seaward)
    knolls = 0.2 * fine.noise(random, 5.0) + 0.17 * np.abs(fine.noise(random, 2.6)) + 0.05 * fine.noise(random, 0.9)
    height = rugged * rise * np.tanh(1.6 * np.maximum(firmness, 0.0)) * np.exp(knolls - 0.15)
    room = np.maximum(-_MIN_ROCK_DEPTH - floor, 1e-3)
    rock = floor + np.where(firmness > 0.0, room * np.tanh(height / room), _BURIED * np.tanh(firmness))
    soil = inland - _BEACH + 1.1 * fine.noise(random, 7.0) + 0.4 * fine.noise(random, 1.5)
    ashore = floor + np.where(soil > 0.0, 0.05, _BURIED) * np.tanh(soil / 2.0)
    rock = np.where(floor > -_MIN_ROCK_DEPTH - 0.05, ashore, rock).round(3)

    top, hard = np.maximum(rock, floor), rock > floor
    places = {
        "land": hard & (floor > 0.0),
        "beach": floor > -_MIN_ROCK_DEPTH - 0.05,
        "slope": seaward > 2.0,
        "crest": seaward > -7.0,
        "flat": floor > -1.6,
    }
    zones = np.select(list(places.values()), [ZONES.index(name) for name in places], ZONES.index("lagoon"))

    def bed(points: Array) -> Array:
        return np.maximum(fine.interpolate(rock, points), plan.lattice.interpolate(sand, points))

    return Relief(plan, sand, rock, scars, Ground(fine, top, zones, hard, upsample(scars) < 0.25, bed, 0.0))


def _framework(plan: IslandPlan, scars: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """A field that is positive where there is reef rock, and the rock's height [m]."""
    lattice, seaward = plan.lattice, plan.seaward
    # Noise sampled at the nearest point of the crest is stretched into stripes that run down the slope.
    north, east = np.gradient(lattice.blurred(seaward, 5.0))
    back = np.minimum(seaward, 60.0) / (np.hypot(east, north) + 1e-9)
    x, y = (
        axis - back * way + 0.9 * lattice.noise(random, 9.0) for axis, way in ((lattice.x, east), (lattice.y, north))
    )
    spurs = 3.2 * np.abs(SimplexNoise(random)(x / 26.0, y / 26.0)) - 0.6 + 0.17 * lattice.noise(random, 6.0)
    spurs = np.minimum(spurs, 1.0) + 1.2 * smoothstep(seaward, 7.0, 0.0) + smoothstep(seaward, 27.0, 34.0)

    flat = 0.45 * lattice.noise(random, 4.5) + 0.25 * lattice.noise(random, 14.0) + 1.2 + seaward / 14.0
    patches = 1.3 * (0.9 * lattice.noise(random, 11.0) + 0.4 * lattice.noise(random, 4.5) - 1.0)
    inner = np.minimum(np.maximum(flat, patches - 2.0 * smoothstep(plan.heights, -2.2, -1.0)), 1.8)
    inner -= 3.0 * (
        smoothstep(lattice.signed_distance(plan.open_sand), -6.0, 0.0) + smoothstep(plan.inland, -11.0, -2.0) + scars
    )

    outside = smoothstep(seaward, -3.0, 3.0)
    firmness = inner + (spurs - inner) * outside - 5.0 * smoothstep(plan.heights, -42.0, -56.0)
    rise = np.interp(-plan.heights, (1.0, 1.6, 4.0, 12.0, 30.0), (0.5, 0.8, 1.6, 1.9, 3.0))
    crest = smoothstep(np.abs(seaward + 2.0), 7.0, 2.0) * smoothstep(plan.heights, -3.0, -1.5)
    return firmness, rise * (1.0 + 1.2 * crest)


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
    sand = blend(sand, 0.8 * sand * (1.0, 0.95, 0.85), smoothstep(np.abs(relief.sand - 0.05), 0.25, 0.05))
    sand = blend(sand, _MEADOW, 0.9 * np.tanh(_cover(relief, instances[seagrass])[::2, ::2]))
    sand *= (np.minimum(light[::2, ::2], 1.0) ** 0.7 * (1.0 - 0.15 * relief.scars))[..., None]

    blotches, specks = fine.noise(random, 1.6), fine.noise(random, 0.6)
    rock = blend(
        blend(_LIMESTONE, _CORALLINE, smoothstep(blotches, 0.3, 1.3)), _TURF, smoothstep(blotches + specks, -0.2, -1.6)
    )
    rock = blend(
        rock, _CREST, smoothstep(top, -1.6, -0.6) * smoothstep(fine.noise(random, 5.0) + 0.6 * specks, -1.3, 1.3)
    )
    land = top > 0.0
    green = smoothstep(upsample(relief.plan.inland)[land] + 1.2 * blotches[land], 5.0, 10.0)
    soil = blend(blend(0.8 * color_of(sediment), _LITTER, np.minimum(3.0 * green, 1.0)), _HERBS, green)
    rock[land] = blend(soil, _CLIFF, smoothstep(np.hypot(*np.gradient(top, fine.cell))[land], 1.3, 2.0))
    rock *= (light * (1.0 + 0.16 * np.tanh(specks)))[..., None]
    return _fade_with_depth(sand, relief.sand), _fade_with_depth(rock, relief.rock)


def _fade_with_depth(colors: Array, heights: Array) -> Array:
    return np.clip(blend(colors, _ABYSS, smoothstep(heights, -16.0, -52.0)), 0.0, 1.0).round(3)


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


def shape_island(spec: ReefSpec, seed: int) -> Relief:
    random, shape = np.random.default_rng([seed, *b"plan"]), spec.shape
    plan = heightmap_plan(shape, spec, random) if isinstance(shape, Path) else preset_plan(shape, spec, random)
    return make_relief(plan, spec, seed)


def build_island(world: Any, spec: ReefSpec, seed: int, clearings: Sequence[ExclusionZone] = ()) -> None:
    relief = shape_island(spec, seed)
    instances = scatter(relief.ground, spec, seed, clearings)
    sand, rock = terrain_colors(relief, instances, spec.sediment, np.random.default_rng([seed, *b"colors"]))
    terrain = add_group(world, "terrain", label="terrain")
    for name, lattice, heights, colors, material in (
        ("rock", relief.ground.lattice, relief.rock, rock, "coral"),
        ("sediment", relief.plan.lattice, relief.sand, sand, material_of(spec.sediment)),
    ):
        points = np.stack([lattice.x, lattice.y, heights], axis=-1).reshape(-1, 3)
        write_settings(add_polygons(terrain, name, points, lattice.triangles, colors, "vertex"), {"material": material})
    add_life(world, instances, invented=False)
