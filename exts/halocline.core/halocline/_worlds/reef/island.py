"""Procedural coral island. Its shore is at z = 0."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from halocline._spec.worlds import ReefSpec
from halocline._usd.prims import add_group, add_polygons, write_settings
from halocline._worlds.reef.clearings import Clearing
from halocline._worlds.reef.colors import terrain_colors
from halocline._worlds.reef.instancing import add_life
from halocline._worlds.reef.plan import preset_plan
from halocline._worlds.reef.relief import Relief, make_relief
from halocline._worlds.reef.scatter import scatter
from halocline._worlds.reef.sediment import material_of
from halocline._worlds.reef.stamp import stamp_plan


def shape_island(spec: ReefSpec, seed: int) -> Relief:
    random, shape = np.random.default_rng([seed, *b"plan"]), spec.shape
    plan = stamp_plan(shape, spec, random) if isinstance(shape, Path) else preset_plan(shape, spec, random)
    return make_relief(plan, spec, seed)


def build_island(world: Any, spec: ReefSpec, seed: int, clearings: Sequence[Clearing] = ()) -> None:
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
