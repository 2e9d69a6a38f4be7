"""The fish simulation: device state, stepping, and interpolation between steps on the host."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import Mirror, struct_rows, upload
from halocline._frames import Array
from halocline._life.boids import DEEPEST, lead, swim
from halocline._life.placement import Group, Homes, Waters, find_homes, scatter
from halocline._life.types import LONGEST_BEAT, Fish, Frame, Gait, Kind, School, Swarm
from halocline._raycast.animated import Band, Poses
from halocline._spec.life import FishSpec


def between(now: Any, then: Any, share: float) -> Poses:
    """Interpolate each fish linearly from one `FishFrame` to the next."""
    start, end = (frame.positions.numpy().astype(np.float64) for frame in (now, then))
    first, second = now.gaits.numpy(), then.gaits.numpy()
    course, pitch = (first[key] + (second[key] - first[key]) * share for key in ("course", "pitch"))
    phases = (first["phase"] + (second["phase"] - first["phase"]) % 1.0 * share) % 1.0
    return Poses(start + (end - start) * share, _facing(np.arctan2(course[:, 1], course[:, 0]), pitch), phases)


def _facing(yaw: Array, pitch: Array) -> Array:
    (sy, cy), (sp, cp) = ((np.sin(angle / 2), np.cos(angle / 2)) for angle in (yaw, -pitch))
    return np.column_stack([-sp * sy, sp * cy, cp * sy, cp * cy]).astype(np.float64)


_CELLS_A_FISH = 16


def group_of(spec: FishSpec, band: Band) -> Group:
    """A fish's radius bounds its body all along its longest possible step, and is no less than that step."""
    step = spec.species.top_speed * LONGEST_BEAT
    return Group(spec, band.lengths, band.lengths * max(float(np.hypot(band.figure.radius, step / 2)), step))


class Shoal:
    def __init__(self, groups: Sequence[Group], seed: int, dt: float, device: Any) -> None:
        self.groups, self._seed, self._device = groups, seed, device
        counts = np.concatenate([group.counts for group in groups])
        self._school_of = np.repeat(np.arange(len(counts)), counts)
        self._first_fish = np.cumsum([0, *(group.spec.count for group in groups)])
        self._first_school = np.cumsum([0, *(len(group.counts) for group in groups)])
        sizes = {Kind: len(groups), School: len(counts), Fish: len(self._school_of)}
        self._kinds, self._schools, self._fish = (Mirror.zeros(size, kind, device) for kind, size in sizes.items())
        self._swarm = swarm = Swarm()
        swarm.kinds, swarm.schools, swarm.fish = self._kinds.array, self._schools.array, self._fish.array
        swarm.dt = dt

        reaches = [_reach(group) for group in groups]
        self._cell = max(float(np.average(reaches, weights=np.diff(self._first_fish))), max(reaches) / 3)
        side = max(round((4 * _CELLS_A_FISH * len(self._school_of)) ** (1 / 3)), 32)
        self._grid = wp.HashGrid(side, side, side // 4, device=device)

    def start(self, waters: Waters) -> tuple[Any, list[Homes | None]]:
        """The first `FishFrame`, and each group's homes."""
        self._adopt(waters)
        positions, gaits = np.zeros((len(self._school_of), 3)), struct_rows(Gait, len(self._school_of))
        homes = [self._settle(number, 0, positions, gaits) for number in range(len(self.groups))]
        return self._frame(positions, gaits), homes

    def _adopt(self, waters: Waters) -> None:
        self._waters, self._swarm.low_water, self._swarm.ceiling = waters, waters.low_water, waters.ceiling

    def _frame(self, positions: Array, gaits: NDArray[Any]) -> Any:
        frame = Frame()
        frame.positions = wp.array(positions, dtype=wp.vec3, device=self._device)
        frame.gaits = upload(Gait, gaits, self._device)
        for mirror in (self._kinds, self._schools, self._fish):
            mirror.push()
        return frame

    def _settle(self, number: int, beat: int, positions: Array, gaits: NDArray[Any]) -> Homes | None:
        group, waters, own = self.groups[number], self._waters, slice(*self._first_fish[number : number + 2])
        random, origin = np.random.default_rng([self._seed, beat, *group.spec.name.encode()]), waters.scene.origin
        schools, fish = self._schools.host[slice(*self._first_school[number : number + 2])], self._fish.host[own]
        schools[...], fish[...] = np.zeros((), schools.dtype), np.zeros((), fish.dtype)
        schools["kind"], schools["leader"] = number, own.start + np.cumsum(group.counts) - group.counts
        fish["length"], fish["radius"], gaits["school"][own] = group.lengths, group.radii, self._school_of[own]
        if (homes := find_homes(group, waters, random)) is None:
            positions[own] = np.nan
            return None
        _describe(self._kinds.host[number : number + 1], group, homes)
        schools["home"] = schools["target"] = homes.points - origin
        schools["range"], schools["size"], schools["over_bed"] = group.range, group.size, homes.over_bed
        if group.spec.position and group.spec.radius:
            away = np.linalg.norm(homes.points[:, :2] - group.spec.position[:2], axis=1)
            schools["range"] = np.clip(group.spec.radius - away, min(group.size, group.range), group.range)
        schools["pace"] = schools["looseness"] = 1.0
        places = scatter(group, homes, waters, random)
        positions[own], fish["floor"] = places - origin, np.maximum(waters.floor(places), waters.ceiling - DEEPEST)
        yaws = np.repeat(random.uniform(0.0, 2 * np.pi, len(schools)), group.counts)
        yaws += random.normal(0.0, 0.1 + group.spec.species.wandering / 2, len(yaws))
        gaits["course"][own] = np.column_stack([np.cos(yaws), np.sin(yaws)])
        gaits["speed"][own], gaits["phase"][own] = self._kinds.host["cruise"][number], random.random(len(yaws))
        return homes

    def advance(self, now: Any, beat: int, hazards: Any) -> Any:
        """The `FishFrame` one step after `now`. `hazards` is a device array of `Hazard`."""
        then, count, scene = Frame(), len(self._school_of), self._waters.scene.data
        then.positions, then.gaits = (wp.empty(count, dtype=kind, device=self._device) for kind in (wp.vec3, Gait))
        self._swarm.hazards = hazards
        key = zlib.crc32(f"{self._seed}/fish/{beat}".encode()) >> 1
        self._grid.build(now.positions, self._cell)
        wp.launch(lead, len(self._schools.host), [self._swarm, scene, now, key], device=self._device)
        wp.launch(swim, count, [self._swarm, scene, self._grid.id, now, then, beat % 1024, key], device=self._device)
        return then

    def move_into(self, waters: Waters, frames: Sequence[Any], beat: int) -> list[Any]:
        """The frames of one step and the next, corrected for a change in the water or the solids.

        A fish left above a lowered surface is moved down at once. If one cannot be, or now touches a solid, its whole
        group is placed again.
        """
        before, origin = self._waters, waters.scene.origin
        self._adopt(waters)
        for mirror in (self._kinds, self._schools, self._fish):
            mirror.pull()
        self._fish.host["room"] = 0.0
        positions, gaits = ([getattr(each, key).numpy().copy() for each in frames] for key in ("positions", "gaits"))
        for number, group in enumerate(self.groups):
            own = slice(*self._first_fish[number : number + 2])
            top = np.maximum.reduce([each[own, 2] for each in positions])
            high = own.start + np.flatnonzero(top > waters.ceiling - group.radii + 1e-4)
            homeless = np.isnan(top[0]) and (waters.ceiling > before.ceiling or waters.scene is not before.scene)
            stranded = False
            if len(high):
                points = positions[0][high] + origin
                sunk = np.column_stack([points[:, :2], np.minimum(points[:, 2], waters.ceiling - 1.01 * group.margin)])
                stranded = not (waters.in_sight(points, sunk) & waters.is_clear(sunk, group.margin)).all()
                for each in positions:
                    each[high] = sunk - origin
            if waters.scene is not before.scene and not np.isnan(top[0]):
                clear = waters.scene.clearance(positions[-1][own] + origin, group.margin)
                stranded |= bool((clear < 0.99 * group.radii).any())
            if stranded or homeless:
                self._settle(number, beat, positions[0], gaits[0])
                positions[-1][own], gaits[-1][own] = positions[0][own], gaits[0][own]
        return [self._frame(*each) for each in zip(positions, gaits, strict=True)]


def _reach(group: Group) -> float:
    species = group.spec.species
    return group.length * max(species.separation.radius, species.alignment.radius, species.cohesion.radius)


def _describe(kind: NDArray[Any], group: Group, homes: Homes) -> None:
    species = group.spec.species
    kind["length"], kind["cruise"], kind["top_speed"] = group.length, species.speed * group.length, species.top_speed
    for name in ("separation", "alignment", "cohesion"):
        kind[name] = getattr(species, name).radius * group.length, getattr(species, name).weight
    kind["following"], kind["wandering"] = species.following, species.wandering
    kind["depth"], kind["height"], kind["grazing"] = homes.habitat.depth, homes.habitat.height, homes.habitat.grazing
