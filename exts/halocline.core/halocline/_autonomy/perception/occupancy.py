"""Occupancy mapping: a sparse voxel grid of log-odds, for obstacle avoidance."""

import math

import numpy as np

from halocline._autonomy.perception.scans import Mask, RangeScan
from halocline._autonomy.types import MissionConfig, Mount
from halocline._frames import Array

_HIT, _MISS, _OCCUPIED, _MAX_ODDS = 2, -1, 3, 7
"""Log-odds steps: two hits make a voxel occupied, and five misses clear the most certain one."""
_INSERT_RANGE, _KEEP_RANGE = 60, 200
"""The ranges, in voxels, within which hits are inserted and beyond which voxels are dropped."""
_KEY_STRIDES = np.array([2**42, 2**21, 1])
_GROUND_CELL = 2.0
_STEP, _HEADROOM, _TILT = 0.04, 0.15, 0.015
"""Indoors: the step height that a rover can cross and its headroom [m], and the error of its estimated tilt [rad]."""
_PLANAR_RANGE = 12.0
"""A planar scan on land is trusted to this many times its height, beyond which it would hit a slight rise."""


class OccupancyMap:
    """A sparse log-odds occupancy grid of voxels, with a height map of the ground."""

    def __init__(self, config: MissionConfig, voxel: float) -> None:
        self._params, self._water_level, self._origin = config.vehicle, config.water_level, config.start
        self.voxel, self._indoors = voxel, config.building is not None
        self._keys, self._odds = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._points = np.zeros((0, 3))
        """The latest hit in each voxel."""
        self._contacts = np.zeros((0, 3))
        self._ground: dict[tuple[int, int], float] = {}

    @property
    def occupied(self) -> Array:
        """The occupied points, world frame, shape (points, 3)."""
        return np.concatenate([self._points[self._odds >= _OCCUPIED], self._contacts])

    def add_contacts(self, points: Array) -> None:
        """Add an obstacle found by contact. No sensor saw it, so no scan can clear it."""
        self._contacts = np.concatenate([self._contacts, points])

    def ground_under(self, points: Array) -> float:
        """The highest ground seen from the air under any of these points."""
        cells = np.floor(points[:, :2] / _GROUND_CELL).astype(int).tolist()
        return max(self._ground.get((x, y), -math.inf) for x, y in cells)

    def add(self, mount: Mount, scan: RangeScan, center: Array, bed: float | None) -> None:
        """Insert a scan. `center` is the vehicle's position."""
        near = scan.hit & (scan.ranges < _INSERT_RANGE * self.voxel)
        ground, solid = self._segment_ground(mount, scan, center, bed)
        points = scan.points[near & solid]
        if self._params.medium == "surface":
            # What stands on its own deck is not in its way.
            points = points[np.hypot(*(points - center)[:, :2].T) > 1.2 * self._params.radius]
        hits, first = np.unique(self._key(points), return_index=True)

        missed = scan.free_mask(self._points, self._free_range(mount, scan), self.voxel)
        if self._params.medium in ("ground", "air") and len(self._keys):
            # Close by, the top of a low kerb also looks like ground.
            missed |= np.isin(self._keys, self._key(scan.points[near & ground & (scan.ranges > 10 * self.voxel)]))
        if self._params.medium == "air":
            self._add_ground(scan.points[near & ground])
        odds = self._odds + _MISS * (missed & ~np.isin(self._keys, hits, assume_unique=True))
        keep = (odds > 0) & (np.abs(self._points - center).max(axis=1) < _KEEP_RANGE * self.voxel)
        keys, latest, slots = np.unique(np.append(hits, self._keys[keep]), return_index=True, return_inverse=True)
        total = np.bincount(slots, np.append(np.full(len(hits), _HIT), odds[keep]), len(keys))
        self._points = np.concatenate([points[first], self._points[keep]])[latest]
        self._keys, self._odds = keys, np.minimum(total, _MAX_ODDS).astype(np.int64)

    def _key(self, points: Array) -> Array:
        return (np.floor((points - self._origin) / self.voxel).astype(np.int64) % 2**21) @ _KEY_STRIDES

    def _segment_ground(self, mount: Mount, scan: RangeScan, center: Array, bed: float | None) -> tuple[Mask, Mask]:
        """Ground segmentation: masks of the ground returns and of the obstacle returns."""
        medium, heights, nothing = self._params.medium, scan.points[..., 2], np.zeros_like(scan.hit)
        if medium == "underwater":
            ground = nothing if bed is None else heights < bed + 0.3
            return ground, ~ground & (heights < self._water_level - 0.2)
        if medium == "surface" or (medium == "air" and len(scan.elevations) == 1):
            return nothing, scan.hit
        foot = center + np.array([0.0, 0.0, self._params.bounds[0, 2]])
        if medium == "ground" and self._indoors:
            # The floor is level, so even a low thing stands out. Table tops are passed under.
            top = center[2] + max(self._params.bounds[1, 2], mount.position[2]) + _HEADROOM
            return nothing, (heights > foot[2] + _STEP + _TILT * scan.ranges) & (heights < top)
        if len(scan.elevations) == 1:
            return nothing, scan.ranges < _PLANAR_RANGE * (mount.position[2] - self._params.bounds[0, 2])
        if medium == "ground":
            # A rover must not follow the ground down to the water, unless it set out from there.
            shore = min(self._water_level + 0.15, self._origin[2] - 0.5)
            ground = scan.ground_mask(foot) & (heights > shore)
            return ground, ~ground
        gentle = scan.ground_mask(foot)
        # A column's last return has none beyond to confirm it, and counts as ground only if it is below the sensor.
        goes_on, last = np.vstack([gentle[1:], nothing[:1]]), ~np.vstack([scan.hit[1:], nothing[:1]])
        ground = gentle & (goes_on | (last & (heights < scan.position[2])))
        return ground, ~ground

    def _free_range(self, mount: Mount, scan: RangeScan) -> Array:
        """How far each beam is known to be free. One with no echo may have ended at the water's surface."""
        rise, depth = scan.directions[..., 2], self._water_level - scan.position[2]
        with np.errstate(divide="ignore", invalid="ignore"):
            to_surface = np.where(rise * depth > 0.0, 0.6 * depth / rise, np.inf)
        return np.nan_to_num(np.where(np.isinf(scan.ranges), np.minimum(to_surface, mount.max_range), scan.ranges))

    def _add_ground(self, points: Array) -> None:
        points = points[np.argsort(points[:, 2])]
        cells = np.floor(points[:, :2] / _GROUND_CELL).astype(int).T.tolist()
        self._ground.update(zip(zip(*cells, strict=True), points[:, 2].tolist(), strict=True))
