"""The pilot's world model: its state estimate, occupancy map and detections, updated from sensor readings."""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from halocline._autonomy.estimation.eskf import NAVIGATION, Estimator
from halocline._autonomy.estimation.scan_matching import Walls
from halocline._autonomy.perception.occupancy import OccupancyMap
from halocline._autonomy.perception.scans import Scan, scan_of_depth
from halocline._autonomy.perception.vision import Glimpse, classify
from halocline._autonomy.types import Briefing, Goal, Mount
from halocline._frames import Array

_LONGEST_SILENCE = 1.5
"""After this long without a range scan, the pilot counts as blind [s]."""
_SAME_PINGER = 0.5
"""The frequency tolerance for matching a pinger [kHz]."""
_DEPTH_PERIOD = 0.5
"""The interval between the RGB-D frames that are mapped [s]."""
_DEPTH_REACH = 3.5
"""The maximum RGB-D range that is mapped: beyond it, noise would close a doorway [m]."""


@dataclass(frozen=True)
class Report:
    """A pilot's own state estimate, in the world frame, as it is sent by radio."""

    time: float
    position: Array
    velocity: Array
    rotation: Array


def _needs_sight(goal: Goal) -> bool:
    return goal.deck is not None or (goal.type == "mark" and goal.model in ("pipeline", "bin"))


class Perception:
    def __init__(self, briefing: Briefing, voxel: float) -> None:
        self.state, self.map = Estimator(briefing), OccupancyMap(briefing, voxel)
        self._walls = None if briefing.building is None else Walls()
        self.mounts = {mount.name: mount for mount in briefing.airframe.mounts}
        cameras = [mount.name for mount in self.mounts.values() if mount.type == "camera" and mount.looks_down]
        self.camera = cameras[0] if cameras and any(map(_needs_sight, briefing.goals)) else None
        self._inspects = any(goal.type == "mark" and goal.model == "pipeline" for goal in briefing.goals)
        self._hugs_bed = any(goal.altitude is not None for goal in briefing.goals)
        self.watching = False
        """Whether camera frames are needed now. On a mission with a pipeline they always are."""
        self._underwater = briefing.airframe.medium == "underwater"
        self._rangers = {mount.name for mount in self.mounts.values() if self._ranges(mount)}
        drives_indoors = briefing.building is not None and briefing.airframe.medium == "ground"
        eyes = (each for each in self.mounts.values() if drives_indoors and each.measures_depth and not each.looks_down)
        self._depth_times = {mount.name: -math.inf for mount in eyes}
        """The time of the latest frame from each RGB-D camera that feeds the map."""
        self._rangers |= self._depth_times.keys()
        self.bed: float | None = None
        """Height of the bed under the vehicle [m]."""
        self.glimpse: Glimpse | None = None
        self.ahead: deque[Array] = deque(maxlen=8)
        """x and y of the echoes level with the vehicle, for each recent forward ping."""
        self.soundings: deque[Array] = deque(maxlen=150)
        """The echoes of each recent downward ping, world frame."""
        self.relief: deque[Array] = deque(maxlen=80)
        """The echoes of recent forward pings, on a transect. The map holds too little of thin corals and the bed."""
        self.reports: dict[str, Report] = {}
        """The latest report from each other vehicle."""
        self._pings: dict[float, deque[tuple[Array, Array]]] = {
            goal.pinger_khz: deque(maxlen=200) for goal in briefing.goals if goal.pinger_khz is not None
        }
        self._lock_time = -np.inf
        self._scan_time: float | None = None
        self._scan_period = 0.0

    def _ranges(self, mount: Mount) -> bool:
        if self._underwater:
            return mount.type == "multibeam" and mount.looks_ahead
        return mount.type == "lidar"

    @property
    def has_ears(self) -> bool:
        return any(mount.type == "hydrophone" for mount in self.mounts.values())

    @property
    def blind_for(self) -> float:
        """How long the range sensors have been overdue; 0 if there are none [s]."""
        if not self._rangers or self._scan_time is None:
            return 0.0
        return max(self.state.time - self._scan_time - max(_LONGEST_SILENCE, 2.5 * self._scan_period), 0.0)

    def uses(self, name: str) -> bool:
        if (mount := self.mounts.get(name)) is None:
            return False
        if name in self._depth_times:
            return self.state.time - self._depth_times[name] > _DEPTH_PERIOD - 0.03
        if name == self.camera:
            return self._inspects or self.watching
        if mount.type == "multibeam" and mount.looks_down:
            return self._inspects or self._hugs_bed
        if mount.type == "altimeter":
            return self._underwater and mount.looks_down
        return mount.type in NAVIGATION or name in self._rangers or (mount.type == "hydrophone" and bool(self._pings))

    def update(self, name: str, reading: Any) -> None:
        mount, state = self.mounts[name], self.state
        state.update(mount, reading)
        if name in self._depth_times:
            self._depth_times[name] = state.time
        if not reading.valid[0] or not state.ready:
            return
        if self._scan_time is None:
            self._scan_time = state.time
        if mount.type == "dvl" and mount.looks_down and self._underwater and math.isfinite(reading.altitude[0]):
            self._sound(mount, reading.altitude[0])
            self._lock_time = reading.time
        elif mount.type == "altimeter":
            if reading.time - self._lock_time > 1.0 and np.isfinite(reading.range[0]):
                self._sound(mount, reading.range[0])
        elif mount.type == "multibeam":
            position, rotation = state.pose_of(mount)
            points = position + reading.points() @ rotation.T
            if mount.looks_down:
                self.soundings.append(points)
            else:
                self.relief.extend([points] * self._hugs_bed)
                self.ahead.append(points[np.abs(points[:, 2] - position[2]) < 0.7, :2])
                self._map(mount, Scan(position, rotation, reading.ranges[:1], reading.bearings, np.zeros(1)))
        elif mount.type == "lidar":
            scan = Scan(*state.pose_of(mount), reading.ranges[0], reading.bearings, reading.elevations)
            self._map(mount, self._matched(mount, scan, self._walls) if self._walls and scan.ranges.size else scan)
        elif name in self._depth_times:
            depth = reading.measured_depth[0]
            self._map(mount, scan_of_depth(*state.pose_of(mount), depth, reading.intrinsics, _DEPTH_REACH))
        elif mount.type == "hydrophone":
            self._listen(mount, reading)
        elif name == self.camera:
            self.glimpse = classify(reading, *state.pose_of(mount))

    def _matched(self, mount: Mount, scan: Scan, walls: Walls) -> Scan:
        """Correct the state estimate by scan matching, and return the scan at the corrected pose."""
        if match := walls.match(scan, self.state.position):
            self.state.use_match(*match)
            position, rotation = self.state.pose_of(mount)
            scan = replace(scan, position=position, rotation=rotation)
        walls.add(scan)
        return scan

    def _map(self, mount: Mount, scan: Scan) -> None:
        assert self._scan_time is not None
        # The last gap stands for the sensor's period, unless it was an outage.
        self._scan_period, self._scan_time = min(self.state.time - self._scan_time, 2.0), self.state.time
        if scan.ranges.size:
            self.map.add(mount, scan, self.state.position, self.bed)

    def _listen(self, mount: Mount, reading: Any) -> None:
        position, rotation = self.state.pose_of(mount)
        for heard, direction in zip(reading.frequencies, reading.directions[0], strict=True):
            for frequency, pings in self._pings.items():
                if abs(heard - frequency) <= _SAME_PINGER and np.isfinite(direction).all():
                    pings.append((position, rotation @ direction))

    def pings_at(self, frequency_khz: float) -> deque[tuple[Array, Array]]:
        """The origin and direction of each bearing at this frequency, world frame. The deque grows as more arrive."""
        return self._pings[frequency_khz]

    def _sound(self, mount: Mount, distance: float) -> None:
        position, rotation = self.state.pose_of(mount)
        bed = float(position[2] + rotation[2, 0] * distance)
        self.bed = bed if self.bed is None else self.bed + 0.15 * (bed - self.bed)

    def top_near(self, spot: Array, radius: float) -> float | None:
        """The height of the highest soundings within `radius` of a spot, as a percentile that rejects stray echoes."""
        points = np.concatenate([np.zeros((0, 3)), *self.soundings])
        heights = points[np.linalg.norm(points[:, :2] - spot[:2], axis=1) < radius, 2]
        return float(np.percentile(heights, 88)) if len(heights) > 10 else None
