"""A 25 m by 12.5 m pool, 5 m deep, centred on the origin, with its water line at z = 0."""

from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._mesh import primitives
from halocline._mesh.mesh import join
from halocline._usd.prims import add_mesh, add_polygons, write_settings

LENGTH, WIDTH, DEPTH = 25.0, 12.5, 5.0
_TILE, _FREEBOARD, _DECK = 0.25, 0.3, 3.0
_PALE, _LANE = np.array([0.55, 0.72, 0.78]), np.array([0.02, 0.04, 0.12])


def build_pool(world: Any, seed: int, clearings: Array) -> None:
    x, y = np.meshgrid(*(np.linspace(-side / 2, side / 2, round(side / _TILE) + 1) for side in (LENGTH, WIDTH)))
    points = np.stack([x, y, np.full_like(x, -DEPTH)], axis=-1).reshape(-1, 3)
    quads = primitives.grid_quads(*x.shape)
    middle = points[quads].mean(axis=1)
    lanes = ((middle[:, 1] + 0.05) % 2.5 < _TILE) & (np.abs(middle[:, 0]) < LENGTH / 2 - 2.0)
    glaze = np.random.default_rng([seed, *b"pool"]).uniform(0.9, 1.05, (len(quads), 1))
    floor = add_polygons(world, "floor", points, quads, np.where(lanes[:, None], _LANE, _PALE) * glaze, "uniform")
    write_settings(floor, {"label": "terrain", "material": "concrete"})

    height, level = DEPTH + _FREEBOARD, (_FREEBOARD - DEPTH) / 2
    ends = [primitives.box((_DECK, WIDTH, height), (side * (LENGTH + _DECK) / 2, 0, level)) for side in (-1, 1)]
    sides = [
        primitives.box((LENGTH + 2 * _DECK, _DECK, height), (0, side * (WIDTH + _DECK) / 2, level)) for side in (-1, 1)
    ]
    write_settings(
        add_mesh(world, "walls", join(ends + sides).colored(_PALE)), {"label": "wall", "material": "concrete"}
    )
