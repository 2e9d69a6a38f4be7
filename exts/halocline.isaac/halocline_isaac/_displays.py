"""Camera and sonar images for the pilot's panel. A sensor is rendered only while its image is requested."""

import time
from collections import deque
from typing import Any

import numpy as np

from halocline._frames import matrix_from_quat, rpy_from_matrix
from halocline._runner.run import Run, SensorCallback
from halocline._sensors.base import Sensor
from halocline._sensors.camera import Imager
from halocline._sensors.readings import StereoImage
from halocline._sensors.sonar.sensors import Sonar
from halocline._sim.vehicle import Vehicle
from halocline_isaac._controls import PanelImage, VehicleSnapshot

_KEEP_ALIVE = 2.0
"""A sensor stays active for this long after its image was last requested, in wall-clock time [s]."""
_REDRAW_INTERVAL = 0.2
"""Minimum interval between two redraws of a sonar image [s]."""
_SONARS = ("imaging-sonar", "scanning-sonar", "side-scan", "multibeam", "altimeter")
"""Sonar types, the most informative first."""


class SensorDisplays:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._requested: dict[Sensor, float] = {}
        self._images: dict[Sensor, PanelImage] = {}
        self._pings: dict[Sensor, deque[Any]] = {}
        self._drawn: dict[Sensor, tuple[float, float]] = {}

    def wants(self, sensor: Sensor) -> bool:
        return time.monotonic() - self._requested.get(sensor, -np.inf) < _KEEP_ALIVE

    def show(self, camera: Sensor, reading: Any) -> None:
        if camera in self._requested:
            rgb = np.hstack([reading.left.rgb[0], reading.right.rgb[0]]) if isinstance(reading, StereoImage) else None
            self._images[camera] = PanelImage(camera.name, reading.rgb[0] if rgb is None else rgb)

    def image(self, sensor: Sensor) -> PanelImage | None:
        """The latest image, or None if none has been rendered since the first request."""
        self._requested[sensor] = time.monotonic()
        if isinstance(sensor, Sonar):
            self._draw(sensor)
        return self._images.get(sensor)

    def _draw(self, sonar: Sonar) -> None:
        if sonar not in self._pings:
            pings = self._pings[sonar] = deque([sonar.read()], maxlen=sonar.pings_per_picture)
            if sonar.pings_per_picture > 1:
                self._run.callbacks.append(
                    SensorCallback(sonar, lambda _: pings.append(sonar.read()) if self.wants(sonar) else None)
                )
        pings, (wall, stamp) = self._pings[sonar], self._drawn.get(sonar, (-np.inf, None))
        if time.monotonic() - wall >= _REDRAW_INTERVAL and (latest := sonar.read()).time != stamp:
            earlier = [ping for ping in pings if ping.time < latest.time]
            self._images[sonar] = PanelImage(sonar.name, latest.draw(earlier))
            self._drawn[sonar] = (time.monotonic(), latest.time)

    def snapshot(self, vehicle: Vehicle, images: bool) -> VehicleSnapshot:
        sensors = list(vehicle.sensors.values()) if images else []
        cameras = [self.image(each) for each in [each for each in sensors if isinstance(each, Imager)][:2]]
        sonar = next((each for kind in _SONARS for each in sensors if each.type == kind), None)
        roll, pitch, yaw = np.degrees(rpy_from_matrix(matrix_from_quat(vehicle.orientation[0]))).tolist()
        x, y, z = vehicle.position[0].tolist()
        return VehicleSnapshot(
            vehicle.name,
            self._run.pilot_name(vehicle.name),
            bool(vehicle.docked[0]),
            (x, y, z),
            (roll, pitch, yaw),
            vehicle.telemetry(),
            {name: bool(on[0]) for name, on in vehicle.lamps.items()},
            self._run.progress(),
            tuple(each for each in cameras if each is not None),
            None if sonar is None else self.image(sonar),
        )
