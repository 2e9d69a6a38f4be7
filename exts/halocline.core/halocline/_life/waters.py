"""Where there is water to swim in, as the host asks it of the ray scene. Points are in the world frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from halocline._frames import Array
from halocline._geometry.scene import NO_BODIES, RayScene
from halocline._geometry.solids import Solid

_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Places:
    """What animals choose their homes by."""

    solids: Sequence[Solid]
    things: Sequence[NDArray[np.integer]]
    """For each solid, the thing that each of its copies is part of."""
    route: Array
    """Points where animals would be seen, shape (n, 3). z is NaN where it is not known."""
    starts: Array
    """Each vehicle's position, and the radius that holds it, shape (vehicles, 4)."""

    @cached_property
    def has_bed(self) -> bool:
        return any(solid.label == "terrain" or solid.prop is None for solid in self.solids)

    @cached_property
    def coral(self) -> cKDTree | None:
        """Of the x and y of each solid whose label says that it is coral."""
        middles = [solid.bounds.mean(axis=1)[:, :2] for solid in self.solids if "coral" in solid.label.lower()]
        return cKDTree(np.concatenate(middles)) if middles else None

    def tops_of(self, label: str) -> Array:
        """The middle of the top of each thing that has a label, shape (n, 3)."""
        own = [index for index, solid in enumerate(self.solids) if solid.label.lower() == label.lower()]
        if not own:
            return np.zeros((0, 3))
        bounds = np.concatenate([self.solids[index].bounds for index in own])
        numbers, which = np.unique(np.concatenate([self.things[index] for index in own]), return_inverse=True)
        low, high = np.full((len(numbers), 3), np.inf), np.full((len(numbers), 3), -np.inf)
        np.minimum.at(low, which, bounds[:, 0])
        np.maximum.at(high, which, bounds[:, 1])
        return np.column_stack([(low + high)[:, :2] / 2, high[:, 2]])


@dataclass(frozen=True)
class Waters:
    scene: RayScene
    places: Places
    low_water: float
    ceiling: float
    """z of the deepest trough at low water."""

    def among(self, scene: RayScene, solids: Sequence[Solid]) -> "Waters":
        return replace(self, scene=scene, places=replace(self.places, solids=solids, things=scene.things.numbers))

    def _cast(self, origins: Array, directions: Array) -> Array:
        rays = np.broadcast_to(directions, origins.shape)
        return self.scene.cast(NO_BODIES, origins[None], rays[None], np.inf)[0].astype(np.float64)

    def _at_ceiling(self, points: Array) -> Array:
        return np.column_stack([points[:, :2], np.full(len(points), self.ceiling)])

    def floor(self, points: Array) -> Array:
        """z of the first solid under the ceiling at each x and y; -inf for none."""
        return self.ceiling - self._cast(self._at_ceiling(points), -_UP)

    def in_sight(self, starts: Array, ends: Array) -> NDArray[np.bool_]:
        lines = ends - starts + 1e-6 * _UP
        return self._cast(np.broadcast_to(starts, lines.shape), lines) > np.linalg.norm(lines, axis=1)

    def is_wet(self, points: Array) -> NDArray[np.bool_]:
        """Whether the ceiling at each x and y is outside every solid.

        A solid's surfaces are alike from both sides, so that is known only under open sky, or in a vehicle's sight.
        """
        tops, starts = self._at_ceiling(points), self.places.starts[:, :3]
        wet = np.isinf(self._cast(tops, _UP))
        if len(afloat := starts[starts[:, 2] < self.ceiling]):
            wet |= self.in_sight(afloat[cKDTree(afloat).query(tops)[1]], tops)
        return wet

    def is_clear(self, points: Array, radius: float) -> NDArray[np.bool_]:
        """Of the surface, and of the solids."""
        return (points[:, 2] <= self.ceiling - radius) & np.isinf(self.scene.clearance(points, radius))

    def is_vacant(self, points: Array, radius: float) -> NDArray[np.bool_]:
        """Of the vehicles, where they start."""
        vacant = np.ones(len(points), dtype=bool)
        for *position, size in self.places.starts:
            vacant &= np.linalg.norm(points - position, axis=1) > size + radius
        return vacant

    def near_route(self, random: np.random.Generator, count: int, spread: float) -> Array:
        """Half of the points lie within `spread` of the route, and nine in ten within three times that."""
        share, angle = random.uniform(0.0, 0.99, count), random.uniform(0.0, 2 * np.pi, count)
        away = spread * np.sqrt(share / (1.0 - share))
        offsets = np.column_stack([away * np.cos(angle), away * np.sin(angle), np.zeros(count)])
        return self.places.route[random.integers(len(self.places.route), size=count)] + offsets
