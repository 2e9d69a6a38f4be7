"""Scattering of reef life over a user's terrain."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from halocline._errors import InputError
from halocline._frames import Array
from halocline._spec.worlds import ZONES, ReefSpec
from halocline._usd.stage import WORLD
from halocline._worlds.bed import Bed
from halocline._worlds.reef.clearings import Clearing
from halocline._worlds.reef.ground import Ground
from halocline._worlds.reef.instancing import add_life
from halocline._worlds.reef.lattice import Lattice, Mask
from halocline._worlds.reef.scatter import scatter

_MOST_CELLS, _MOST_ALONG = 400_000, 2000
_SOFT = ("mud", "sand", "gravel")
_LOG = logging.getLogger("halocline")


def populate(
    stage: Any, spec: ReefSpec, seed: int, water_level: float, clearings: Sequence[Clearing] = (), source: str = "stage"
) -> None:
    """Scatter life over the terrain of a stage in metres with z up, marked as invented.

    It replaces any that was scattered there before. `source` is what to call the stage in messages.
    """
    bed = Bed(stage, source)
    if not (solids := [solid for solid in bed.solids if solid.label == "terrain"]):
        raise InputError(f'{source}: has no bed for a reef to grow on. Give its bed halocline:label = "terrain".')
    corners = np.concatenate([solid.bounds.reshape(-1, 3) for solid in solids])
    (west, south, _), (width, height, _) = corners.min(axis=0), np.ptp(corners, axis=0)
    cell = max(0.5, np.sqrt(width * height / _MOST_CELLS), max(width, height) / _MOST_ALONG)
    lattice = Lattice(
        west + cell / 2, south + cell / 2, cell, (max(round(height / cell), 2), max(round(width / cell), 2))
    )
    points = np.column_stack([lattice.x.ravel(), lattice.y.ravel()])
    heights = bed(points).reshape(lattice.shape)

    firm = [solid for solid in solids if solid.material not in _SOFT]
    if 0 < len(firm) < len(solids):
        hard = bed.of(firm)(points).reshape(lattice.shape) >= heights - 1e-3
    else:
        hard = _likely_hard(lattice, heights, np.random.default_rng([seed, *b"bottom"]))
    depth = water_level - heights
    places = {"land": depth < -1.0, "beach": depth < 0.35, "flat": depth < 1.6, "lagoon": ~hard, "crest": depth < 3.0}
    zones = np.select(list(places.values()), [ZONES.index(name) for name in places], ZONES.index("slope"))
    ground = Ground(lattice, heights, zones, hard, np.isfinite(heights), bed, water_level)
    instances = scatter(ground, spec, seed, clearings)
    if not len(instances) and spec.density:
        span = water_level - corners[:, 2].max(), water_level - corners[:, 2].min()
        _LOG.warning("%s: no rule of the reef suits this bed, which is %.1f to %.1f m deep.", source, *span)
    add_life(stage.GetPrimAtPath(WORLD) or stage.DefinePrim(WORLD, "Xform"), instances, invented=True)


def _likely_hard(lattice: Lattice, heights: Array, random: np.random.Generator) -> Mask:
    """Estimate where the substrate is hard: on steep ground, which holds no sediment, and in patches elsewhere."""
    slope = np.nan_to_num(np.hypot(*np.gradient(heights, lattice.cell)))
    return 0.85 * lattice.noise(random, 16.0) + 0.5 * lattice.noise(random, 5.0) + 5.0 * slope > 0.3
