"""What a vehicle passes over, and what it sees, while it keeps an altitude. It counts from the ground truth."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array
from halocline._runner.tally import Spread
from halocline._sensors.camera import Camera
from halocline._sim.simulation import Simulation
from halocline._sim.vehicle import Vehicle

_SPACING = 1.0
"""Between photographs, along the track [m]."""
_SETTLED = 0.5
"""The transect starts once the vehicle is this near its altitude [m]."""
_MOST_KEPT = 12
_NO_COVER = ("none", "water", "vehicle")


@dataclass(frozen=True)
class Photograph:
    along: float
    depth: float
    """Of the bed [m]."""
    rgb: NDArray[np.uint8]


class Transect:
    def __init__(self, sim: Simulation, vehicle: Vehicle) -> None:
        self._sim, self._vehicle = sim, vehicle
        cameras = [each for each in vehicle.sensors.values() if isinstance(each, Camera)]
        self._down = next((each for each in cameras if each._rotation_b[2, 0] < -0.7), None)
        self._ahead = next((each for each in cameras if each is not self._down), None)
        self._last: Array | None = None
        self._pixels: Counter[str] = Counter()
        self._seen: defaultdict[str, set[int]] = defaultdict(set)
        self._error, self._length, self._frames, self._stride = Spread(), 0.0, 0, 1
        self.photographs: dict[str, list[Photograph]] = defaultdict(list)
        """By camera, evenly spaced."""

    def observe(self, altitude: float | None) -> None:
        """`altitude` is that of the present task."""
        if altitude is None:
            self._last = None
            return
        position, state = self._vehicle.position[0], self._vehicle.telemetry()
        if self._last is None and not abs(state.altitude[0] - altitude) < _SETTLED:
            return
        self._length += 0.0 if self._last is None else math.dist(position[:2], self._last[:2])
        self._last = position
        self._error.add(abs(state.altitude[0] - altitude))
        if self._length >= self._frames * _SPACING:
            self._photograph(float(state.depth[0] + state.altitude[0]))

    def _photograph(self, depth: float) -> None:
        for camera in filter(None, (self._ahead, self._down)):
            if not (frame := camera.read()).valid[0]:
                continue
            if camera is self._down:
                self._pixels.update(
                    dict(zip(self._sim.labels, np.bincount(frame.labels[0].ravel()).tolist(), strict=False))
                )
            for found in frame.detections[0]:
                self._seen[found.label].add(found.instance)
            if self._frames % self._stride == 0:
                self.photographs[camera.name].append(Photograph(self._length, depth, frame.rgb[0]))
        self._frames += 1
        if any(len(kept) > _MOST_KEPT for kept in self.photographs.values()):
            self.photographs.update({name: kept[::2] for name, kept in self.photographs.items()})
            self._stride *= 2

    def report(self) -> dict[str, Any] | None:
        cover = {label: count for label, count in self._pixels.most_common() if count and label not in _NO_COVER}
        if not self._frames:
            return None
        return {
            "length": round(self._length, 2),
            "altitude_error": self._error.report(),
            "frames": self._frames,
            "cover": {label: round(count / sum(cover.values()), 5) for label, count in cover.items()},
            "seen": dict(Counter({label: len(numbers) for label, numbers in self._seen.items()}).most_common()),
        }
