"""What the pilot believes, kept up to date from readings."""

from collections import deque
from typing import Any

import numpy as np

from halocline._autonomy.briefing import Briefing
from halocline._autonomy.estimator import Estimator
from halocline._autonomy.vision import Glimpse, classify
from halocline._frames import Array
from halocline._sensors.readings import DvlReading, Image, MultibeamReading, RangeReading


class Perception:
    def __init__(self, briefing: Briefing) -> None:
        self.state = Estimator(briefing)
        self.mounts = {mount.name: mount for mount in briefing.airframe.mounts}
        cameras = [mount.name for mount in self.mounts.values() if mount.type == "camera" and mount.looks_down]
        self.camera = cameras[0] if cameras else None
        self.bed: float | None = None
        """Height of the bed under the vehicle [m]."""
        self.glimpse: Glimpse | None = None
        self.ahead: deque[Array] = deque(maxlen=8)
        """x and y of the echoes level with the vehicle, for each recent forward ping."""
        self.soundings: deque[Array] = deque(maxlen=150)
        """The echoes of each recent downward ping, world frame."""
        self._lock_time = -np.inf

    def update(self, name: str, reading: Any) -> None:
        mount = self.mounts[name]
        self.state.update(mount, reading)
        if not reading.valid[0]:
            return
        if isinstance(reading, DvlReading) and mount.looks_down:
            self._sound(mount, reading.altitude[0])
            self._lock_time = reading.time
        elif isinstance(reading, RangeReading) and mount.type == "altimeter" and mount.looks_down:
            if reading.time - self._lock_time > 1.0 and np.isfinite(reading.range[0]):
                self._sound(mount, reading.range[0])
        elif isinstance(reading, MultibeamReading):
            position, rotation = self.state.pose_of(mount)
            points = position + reading.points() @ rotation.T
            if mount.looks_down:
                self.soundings.append(points)
            elif mount.looks_ahead:
                self.ahead.append(points[np.abs(points[:, 2] - position[2]) < 0.7, :2])
        elif isinstance(reading, Image) and name == self.camera:
            self.glimpse = classify(reading, *self.state.pose_of(mount))

    def _sound(self, mount: Any, distance: float) -> None:
        position, rotation = self.state.pose_of(mount)
        bed = float(position[2] + rotation[2, 0] * distance)
        self.bed = bed if self.bed is None else self.bed + 0.15 * (bed - self.bed)

    def top_near(self, spot: Array, radius: float) -> float | None:
        """The height of the highest thing sounded within `radius` of a spot, leaving out the odd noisy echo."""
        points = np.concatenate([np.zeros((0, 3)), *self.soundings])
        heights = points[np.linalg.norm(points[:, :2] - spot[:2], axis=1) < radius, 2]
        return float(np.percentile(heights, 88)) if len(heights) > 10 else None
