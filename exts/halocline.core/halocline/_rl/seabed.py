"""A rolling bed with pipelines laid side by side on it."""

from typing import Any

import numpy as np
from pxr import UsdGeom

from halocline._frames import Array, transform_points
from halocline._geometry import shapes
from halocline._spec.scenario import PropSpec
from halocline._stage.attributes import write_settings
from halocline._stage.authoring import add_polygons
from halocline._stage.landmarks import read_landmarks
from halocline._stage.opening import WORLD
from halocline._worlds.bed import Bed
from halocline._worlds.noise import SimplexNoise
from halocline._worlds.props import add_prop

RELIEF = 1.0
"""The most that the bed is above or below its mean [m]."""
_PIPES, _LENGTH = 4, 80.0
_GAP = 12.0
"""Beside and beyond each pipe [m]."""
_CELL = 0.5
_SAND, _SILT = np.array((0.42, 0.36, 0.25)), np.array((0.24, 0.22, 0.16))


def lay_pipes(stage: Any, seed: int, depth: float, diameter: float, bends: float) -> None:
    """They run east, and each bends within a strip that is `bends` wide."""
    world, noise = stage.GetPrimAtPath(WORLD), SimplexNoise(np.random.default_rng([seed, *b"seabed"]))
    lanes = (np.arange(_PIPES) - (_PIPES - 1) / 2) * (bends + _GAP)
    halves = np.ceil([_LENGTH / 2 + _GAP, lanes[-1] + bends / 2 + _GAP])
    x, y = np.meshgrid(*(np.arange(-half, half + _CELL / 2, _CELL) for half in halves))
    points = np.stack([x, y, RELIEF * noise.fractal(x, y, 32.0, 4) - depth], axis=-1).reshape(-1, 3)
    colors = _SAND + (_SILT - _SAND) * np.clip(0.4 + noise.fractal(x + 300.0, y, 5.0, 2), 0.0, 1.0)[..., None]
    terrain = add_polygons(world, "terrain", points, shapes.grid_quads(*x.shape), colors, "vertex")
    write_settings(terrain, {"label": "terrain", "material": "sand"})
    bed, size = Bed(stage, "the seabed"), (_LENGTH, bends, diameter)
    for number, north in enumerate(lanes.tolist(), start=1):
        add_prop(
            world, PropSpec(f"pipeline{number}", "pipeline", (0.0, north, 0.0), size=size, on_bed=True), seed, 0, bed
        )


def pipe_axes(stage: Any) -> Array:
    """Points along the middle of each pipe, taken from its mesh, shape (pipes, points, 3)."""
    axes = []
    for landmark in read_landmarks(stage, "the seabed").values():
        points = np.array(UsdGeom.Mesh(landmark.prim.GetChild("Pipe")).GetPointsAttr().Get())
        # A tube is the middle of one end, rings of points, and the middle of the other.
        rings = points[1:-1].reshape(round(2 * _LENGTH) + 1, -1, 3)
        axes.append(transform_points(landmark.pose, rings.mean(axis=1)))
    return np.array(axes)
