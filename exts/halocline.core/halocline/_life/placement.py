"""Initial placement of fish: a home for each school in its habitat, and a position for each fish.

Free space is found by rejection sampling, with host-side queries of the ray scene. Points are in the world frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from halocline._frames import Array
from halocline._raycast.instances import Solid
from halocline._raycast.scene import NO_BODIES, RayScene
from halocline._spec.life import FishSpec, Habitat

_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class SiteFeatures:
    """The features of a site that guide where animals are placed."""

    solids: Sequence[Solid]
    object_ids: Sequence[NDArray[np.integer]]
    """For each solid, the object id of each of its copies."""
    route: Array
    """Points where animals would be seen, shape (n, 3). z is NaN where it is not known."""
    starts: Array
    """Each vehicle's position and bounding radius, shape (vehicles, 4)."""

    @cached_property
    def has_bed(self) -> bool:
        return any(solid.label == "terrain" or solid.prop is None for solid in self.solids)

    @cached_property
    def coral(self) -> cKDTree | None:
        """A k-d tree of the x and y of each solid whose label contains "coral"."""
        middles = [solid.bounds.mean(axis=1)[:, :2] for solid in self.solids if "coral" in solid.label.lower()]
        return cKDTree(np.concatenate(middles)) if middles else None

    def tops_of(self, label: str) -> Array:
        """The top centre of each object with this label, shape (n, 3)."""
        own = [index for index, solid in enumerate(self.solids) if solid.label.lower() == label.lower()]
        if not own:
            return np.zeros((0, 3))
        bounds = np.concatenate([self.solids[index].bounds for index in own])
        numbers, which = np.unique(np.concatenate([self.object_ids[index] for index in own]), return_inverse=True)
        low, high = np.full((len(numbers), 3), np.inf), np.full((len(numbers), 3), -np.inf)
        np.minimum.at(low, which, bounds[:, 0])
        np.maximum.at(high, which, bounds[:, 1])
        return np.column_stack([(low + high)[:, :2] / 2, high[:, 2]])


@dataclass(frozen=True)
class FreeSpace:
    """Queries of the water that animals can occupy."""

    scene: RayScene
    site: SiteFeatures
    low_water: float
    ceiling: float
    """z of the deepest trough at low water."""

    def with_scene(self, scene: RayScene, solids: Sequence[Solid]) -> "FreeSpace":
        return replace(self, scene=scene, site=replace(self.site, solids=solids, object_ids=scene.objects.ids))

    def _cast(self, origins: Array, directions: Array) -> Array:
        rays = np.broadcast_to(directions, origins.shape)
        return self.scene.cast(NO_BODIES, origins[None], rays[None], np.inf)[0].astype(np.float64)

    def _at_ceiling(self, points: Array) -> Array:
        return np.column_stack([points[:, :2], np.full(len(points), self.ceiling)])

    def floor(self, points: Array) -> Array:
        """z of the first solid under the ceiling at each x and y; -inf for none."""
        return self.ceiling - self._cast(self._at_ceiling(points), -_UP)

    def has_line_of_sight(self, starts: Array, ends: Array) -> NDArray[np.bool_]:
        lines = ends - starts + 1e-6 * _UP
        return self._cast(np.broadcast_to(starts, lines.shape), lines) > np.linalg.norm(lines, axis=1)

    def is_wet(self, points: Array) -> NDArray[np.bool_]:
        """Whether the ceiling at each x and y is outside every solid.

        Surfaces are two-sided, so that is known only under open sky, or with a line of sight to a vehicle.
        """
        tops, starts = self._at_ceiling(points), self.site.starts[:, :3]
        wet = np.isinf(self._cast(tops, _UP))
        if len(afloat := starts[starts[:, 2] < self.ceiling]):
            wet |= self.has_line_of_sight(afloat[cKDTree(afloat).query(tops)[1]], tops)
        return wet

    def is_clear(self, points: Array, radius: float) -> NDArray[np.bool_]:
        """Whether each point is at least `radius` from the surface and from every solid."""
        return (points[:, 2] <= self.ceiling - radius) & np.isinf(self.scene.clearance(points, radius))

    def is_vacant(self, points: Array, radius: float) -> NDArray[np.bool_]:
        """Whether each point is more than `radius` from every vehicle at its start."""
        vacant = np.ones(len(points), dtype=bool)
        for *position, size in self.site.starts:
            vacant &= np.linalg.norm(points - position, axis=1) > size + radius
        return vacant

    def sample_near_route(self, random: np.random.Generator, count: int, spread: float) -> Array:
        """Random points, half of them within `spread` of the route and nine in ten within three times that."""
        share, angle = random.uniform(0.0, 0.99, count), random.uniform(0.0, 2 * np.pi, count)
        away = spread * np.sqrt(share / (1.0 - share))
        offsets = np.column_stack([away * np.cos(angle), away * np.sin(angle), np.zeros(count)])
        return self.site.route[random.integers(len(self.site.route), size=count)] + offsets


_UNLIMITED = 1e4
"""A depth or a height that stands for no limit [m]."""
_SEARCH_DOUBLINGS = 11
_MAX_PER_HOST = 3
"""The number of schools that may share one host object."""
_TRIES = 10


@dataclass(frozen=True)
class FishGroup:
    """The fish of one entry in the scenario."""

    spec: FishSpec
    lengths: Array
    radii: Array
    """As `FishState.radius`."""

    @property
    def counts(self) -> NDArray[np.integer]:
        """The number of fish in each school."""
        schools = -(-self.spec.count // (self.spec.school or self.spec.species.school))
        return np.diff(np.arange(schools + 1) * self.spec.count // schools)

    @property
    def length(self) -> float:
        return sum(self.spec.species.length) / 2

    @property
    def size(self) -> float:
        """The radius of a school whose fish each fill a cube with the side of their separation [m]."""
        return float(0.7 * self.spec.species.separation.radius * self.length * np.cbrt(self.counts.max()))

    @property
    def range(self) -> float:
        return min(max(self.spec.species.habitat.range, 3.0 * self.size), self.spec.radius or np.inf)

    @property
    def margin(self) -> float:
        """The clearance that any of its fish needs at placement."""
        return 1.05 * float(self.radii.max())


@dataclass(frozen=True)
class SchoolHomes:
    points: Array
    """One for each school."""
    habitat: Habitat
    """The species' own habitat, or a relaxed one if that was not found."""
    over_bed: bool
    note: str | None = None
    """A warning for the user."""


def find_homes(group: FishGroup, space: FreeSpace, random: np.random.Generator) -> SchoolHomes | None:
    """A home for each school; None if there is no suitable water."""
    spec, habitat, wanted = group.spec, group.spec.species.habitat, len(group.counts)
    anywhere = replace(habitat, depth=(0.0, _UNLIMITED))
    habitat = habitat if spec.position is None else anywhere
    hosted, note = _find_hosts(group, space), None
    if habitat.host and len(hosted) < wanted:
        few = "too few things" if len(hosted) else "nothing"
        note = f'finds {few} labelled "{habitat.host}" under water, so some of its fish keep to a spot of the bed.'
    if len(hosted) == wanted:
        return SchoolHomes(hosted, anywhere, False)
    cramped = replace(anywhere, height=(0.0, habitat.height[1]))
    choices = [(each, space.site.has_bed) for each in (habitat, anywhere, cramped)] + [(habitat, False)]
    for each, over_bed in dict.fromkeys(choices):
        if len(points := _search(group, each, over_bed, space, random, wanted - len(hosted))):
            if each != habitat and spec.position is None:
                note = note or f"finds no water of its own depth and height, so a {spec.species.name} takes any."
            return SchoolHomes(np.concatenate([hosted, points]), anywhere if len(hosted) else each, over_bed, note)
    return SchoolHomes(np.resize(hosted, (wanted, 3)), anywhere, False) if len(hosted) else None


def _habitat_band(habitat: Habitat, space: FreeSpace, floor: Array, margin: float) -> tuple[Array, Array]:
    """The lowest and the highest z that suit a fish: `habitat_band` on the host."""
    floor = np.maximum(floor, space.ceiling - _UNLIMITED)
    low = np.maximum(floor + max(habitat.height[0], 1.1 * margin), space.low_water - habitat.depth[1])
    high = np.minimum(floor + max(habitat.height[1], 1.5 * margin), space.low_water - habitat.depth[0])
    return low, np.minimum(high, space.ceiling - 1.01 * margin)


def _habitable(
    group: FishGroup, habitat: Habitat, over_bed: bool, space: FreeSpace, random: np.random.Generator, spots: Array
) -> Array:
    """The spots that are suitable, each moved to the nearest suitable height."""
    floor = space.floor(spots)
    low, high = _habitat_band(habitat, space, floor, group.margin)
    bottom_dweller = habitat.height[1] < _UNLIMITED
    fits = (low <= high) & (np.isfinite(floor) | (not over_bed and not bottom_dweller))
    spots, low, high = spots[fits], low[fits], high[fits]
    if not len(spots):
        return spots
    inset = np.minimum((high - low) / 2, group.size)
    drawn = high - random.random(len(spots)) * np.minimum(high - low, 10.0)
    spots[:, 2] = np.clip(np.where(np.isnan(spots[:, 2]), drawn, spots[:, 2]), low + inset, high - inset)
    return spots[space.is_wet(spots) & space.is_clear(spots, group.margin) & space.is_vacant(spots, group.margin)]


def _find_hosts(group: FishGroup, space: FreeSpace) -> Array:
    """Homes on host objects, the nearest first. Hosts are shared only when all are taken."""
    spec, host = group.spec, group.spec.species.habitat.host
    tops = space.site.tops_of(host) if host else np.zeros((0, 3))
    near = np.array([spec.position]) if spec.position else space.site.route
    away = cKDTree(near[:, :2]).query(tops[:, :2])[0]
    tops = tops[np.argsort(away, kind="stable")[: int((away <= (spec.radius or np.inf)).sum())]]
    if not len(tops):
        return tops
    wanted, tops = len(group.counts), tops + np.array([0.0, 0.0, 1.2 * group.margin])
    fits = space.is_wet(tops) & space.is_clear(tops, group.margin) & (space.floor(tops) < tops[:, 2])
    return np.tile(tops[fits][:wanted], (_MAX_PER_HOST, 1))[:wanted]


def _search(
    group: FishGroup, habitat: Habitat, over_bed: bool, space: FreeSpace, random: np.random.Generator, wanted: int
) -> Array:
    """Search for homes. Some are used twice if there are not enough."""
    found = np.zeros((0, 3))
    for spots in _candidates(group, space, random, 4 * wanted + 64):
        found = np.concatenate([found, _habitable(group, habitat, over_bed, space, random, spots)])
        if len(found) >= wanted:
            break
    return np.resize(found, (wanted, 3)) if len(found) else found


def _candidates(group: FishGroup, space: FreeSpace, random: np.random.Generator, count: int) -> Iterator[Array]:
    """Batches of candidate homes, further and further from the preferred place."""
    spec, coral = group.spec, space.site.coral
    if spec.position is not None:
        middle, whole = np.array([*spec.position, np.nan][:3]), spec.radius or group.range
        for reach in np.linspace(whole - group.range, whole, 4):
            away, angle = reach * np.sqrt(random.random(count)), random.uniform(0.0, 2 * np.pi, count)
            yield middle + np.column_stack([away * np.cos(angle), away * np.sin(angle), np.zeros(count)])
        return
    nearest = max(0.3 * group.range * np.sqrt(len(group.counts)), 3.0)
    for spread in nearest * 2.0 ** np.arange(_SEARCH_DOUBLINGS):
        spots = space.sample_near_route(random, count, spread)
        if coral is not None and spec.species.habitat.on_coral:
            away, which = coral.query(spots[:, :2])
            moved = (away > 0.25 * group.range) & (away < 3.0 * spread)
            spots[moved, :2] = coral.data[which[moved]]
        yield spots


def place_fish(group: FishGroup, homes: SchoolHomes, space: FreeSpace, random: np.random.Generator) -> Array:
    """A position for each fish, with a line of sight to its home. One that finds none starts at the home itself."""
    own = np.repeat(homes.points, group.counts, axis=0)
    places, waiting = own.copy(), np.arange(len(own))
    for reach in np.minimum(group.size * np.geomspace(1.0, 2.0, _TRIES), group.range):
        way = random.standard_normal((len(waiting), 3))
        way *= (reach * np.cbrt(random.random(len(way))) / np.linalg.norm(way, axis=1))[:, None]
        spots = own[waiting] + way * [1.1, 1.1, 0.7]
        low, high = _habitat_band(homes.habitat, space, space.floor(spots), group.margin)
        spots[:, 2] = np.clip(spots[:, 2], low, high)
        fits = (low <= high) & space.has_line_of_sight(own[waiting], spots) & space.is_clear(spots, group.margin)
        fits &= space.is_vacant(spots, group.margin)
        places[waiting[fits]], waiting = spots[fits], waiting[~fits]
        if not len(waiting):
            break
    return places
