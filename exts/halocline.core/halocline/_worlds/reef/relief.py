"""The two height fields of an island: sediment, and the rock that stands out of it.

Each is a whole height grid, and the bed is whichever is the higher. So each has a material of its own, and the line
between them is finer than a cell.
"""

from dataclasses import dataclass

import numpy as np

from halocline._frames import Array
from halocline._spec.worlds import ZONES, ReefSpec
from halocline._worlds.noise import SimplexNoise, ramp
from halocline._worlds.reef import sediment
from halocline._worlds.reef.ground import Ground
from halocline._worlds.reef.lattice import doubled
from halocline._worlds.reef.plan import Plan

_BEACH = 6.0
"""Width of the beach [m]."""
_AWASH = 0.3
"""Minimum depth of reef rock [m]."""
_BURIED = 0.6


@dataclass(frozen=True)
class Relief:
    plan: Plan
    sand: Array
    """Heights on the plan's lattice."""
    rock: Array
    """Heights on the lattice that is twice as fine, which is the ground's."""
    scars: Array
    ground: Ground


def make_relief(plan: Plan, spec: ReefSpec, seed: int) -> Relief:
    random, *streams = (np.random.default_rng([seed, number, *b"relief"]) for number in range(3))
    fine, rugged = plan.lattice.finer, 0.04 + 1.92 * spec.ruggedness
    scars = sediment.scars(plan, spec.sediment, streams[0])
    sand = (plan.heights + sediment.ripples(plan, spec.sediment, streams[1]) - sediment.SCAR_DEPTH * scars).round(3)

    firmness, rise = (doubled(each) for each in _framework(plan, scars, random))
    firmness += 0.16 * fine.noise(random, 2.5) + 0.07 * fine.noise(random, 1.0)
    floor, inland, seaward = doubled(sand), doubled(plan.inland), doubled(plan.seaward)
    knolls = 0.2 * fine.noise(random, 5.0) + 0.17 * np.abs(fine.noise(random, 2.6)) + 0.05 * fine.noise(random, 0.9)
    height = rugged * rise * np.tanh(1.6 * np.maximum(firmness, 0.0)) * np.exp(knolls - 0.15)
    room = np.maximum(-_AWASH - floor, 1e-3)
    rock = floor + np.where(firmness > 0.0, room * np.tanh(height / room), _BURIED * np.tanh(firmness))
    soil = inland - _BEACH + 1.1 * fine.noise(random, 7.0) + 0.4 * fine.noise(random, 1.5)
    ashore = floor + np.where(soil > 0.0, 0.05, _BURIED) * np.tanh(soil / 2.0)
    rock = np.where(floor > -_AWASH - 0.05, ashore, rock).round(3)

    top, hard = np.maximum(rock, floor), rock > floor
    places = {
        "land": hard & (floor > 0.0),
        "beach": floor > -_AWASH - 0.05,
        "slope": seaward > 2.0,
        "crest": seaward > -7.0,
        "flat": floor > -1.6,
    }
    zones = np.select(list(places.values()), [ZONES.index(name) for name in places], ZONES.index("lagoon"))

    def bed(points: Array) -> Array:
        return np.maximum(fine.on_triangles(rock, points), plan.lattice.on_triangles(sand, points))

    return Relief(plan, sand, rock, scars, Ground(fine, top, zones, hard, doubled(scars) < 0.25, bed, 0.0))


def _framework(plan: Plan, scars: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """A field that is positive where there is reef rock, and the rock's height [m]."""
    lattice, seaward = plan.lattice, plan.seaward
    # Noise sampled at the nearest point of the crest is stretched into stripes that run down the slope.
    north, east = np.gradient(lattice.blurred(seaward, 5.0))
    back = np.minimum(seaward, 60.0) / (np.hypot(east, north) + 1e-9)
    x, y = (
        axis - back * way + 0.9 * lattice.noise(random, 9.0) for axis, way in ((lattice.x, east), (lattice.y, north))
    )
    spurs = 3.2 * np.abs(SimplexNoise(random)(x / 26.0, y / 26.0)) - 0.6 + 0.17 * lattice.noise(random, 6.0)
    spurs = np.minimum(spurs, 1.0) + 1.2 * ramp(seaward, 7.0, 0.0) + ramp(seaward, 27.0, 34.0)

    flat = 0.45 * lattice.noise(random, 4.5) + 0.25 * lattice.noise(random, 14.0) + 1.2 + seaward / 14.0
    patches = 1.3 * (0.9 * lattice.noise(random, 11.0) + 0.4 * lattice.noise(random, 4.5) - 1.0)
    inner = np.minimum(np.maximum(flat, patches - 2.0 * ramp(plan.heights, -2.2, -1.0)), 1.8)
    inner -= 3.0 * (ramp(lattice.inside(plan.open_sand), -6.0, 0.0) + ramp(plan.inland, -11.0, -2.0) + scars)

    outside = ramp(seaward, -3.0, 3.0)
    firmness = inner + (spurs - inner) * outside - 5.0 * ramp(plan.heights, -42.0, -56.0)
    rise = np.interp(-plan.heights, (1.0, 1.6, 4.0, 12.0, 30.0), (0.5, 0.8, 1.6, 1.9, 3.0))
    crest = ramp(np.abs(seaward + 2.0), 7.0, 2.0) * ramp(plan.heights, -3.0, -1.5)
    return firmness, rise * (1.0 + 1.2 * crest)
