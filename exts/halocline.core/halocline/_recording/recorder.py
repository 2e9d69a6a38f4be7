"""Record one attempt of a run: its bag, its trajectory and its map."""

import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._messages.catalog import get_catalog
from halocline._messages.ros import RosMessage
from halocline._messages.topics import Topic
from halocline._outputs import write_atomic
from halocline._recording.bag import BagWriter
from halocline._recording.csv_logs import TrajectoryWriter, trajectory_row
from halocline._recording.run_folder import BAG, TRAJECTORY
from halocline._sensors.base import Sensor
from halocline._sim.simulation import Simulation
from halocline._sim.vehicle import Vehicle

_RESERVE_BYTES = 3_000_000
"""Disk space reserved at the start and freed at the end, so that a full disk still takes the last files [bytes]."""


def _encode(topics: list[Topic], reading: Any) -> list[RosMessage]:
    return [message for topic in topics if topic.recorded and (message := topic.message(reading))]


class Recorder:
    """Recorder of one attempt. It creates its files, and raises an OSError if one exists already."""

    def __init__(self, folder: Path, sim: Simulation) -> None:
        self.folder = folder
        self.failures: list[str] = []
        self._catalog = get_catalog(sim)
        self.map = self._catalog.map
        self._backlog: deque[tuple[list[Topic], Future[Any] | list[RosMessage]]] = deque()
        """A reading that is still being computed, and all that come after it."""
        folder.mkdir(parents=True, exist_ok=True)
        self._trajectory = TrajectoryWriter(folder / TRAJECTORY)
        self._bag = BagWriter(folder / BAG, self._catalog.distro)
        self._record(self._catalog.tf_static, self._catalog.snapshot())
        self._reserve = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        with suppress(OSError):
            self._reserve.write(os.urandom(min(_RESERVE_BYTES, shutil.disk_usage(folder).free // 2)))

    def has_topics(self, sensor: Sensor) -> bool:
        """Whether the bag has a message type for its readings."""
        return any(topic.recorded for topic in self._catalog.of_sensor[sensor])

    def record_reading(self, sensor: Sensor, reading: Any) -> None:
        """Record a reading, or the future that the sensor returned for it."""
        self._record(self._catalog.of_sensor[sensor], reading)
        if sensor in self._catalog.mappers:
            self.map.insert(sensor)

    def record_state(self, vehicle: Vehicle, estimate: Array | None, cross_track: float) -> Array:
        """Record a vehicle's state, and return its row of the trajectory."""
        catalog, moment = self._catalog, self._catalog.snapshot()
        row = trajectory_row(vehicle, moment.telemetry(vehicle), estimate, cross_track)
        self._trajectory.write(vehicle.name, row)
        self._record(catalog.of_vehicle[vehicle.name], moment)
        if vehicle.name == next(iter(catalog.of_vehicle)):
            self._record(catalog.tf, moment)
        return np.array(row)

    def _record(self, topics: list[Topic], reading: Any) -> None:
        self._backlog.append((topics, reading if isinstance(reading, Future) else _encode(topics, reading)))
        self.flush(block=False)

    def flush(self, block: bool = True) -> None:
        while self._backlog and (block or not isinstance(head := self._backlog[0][1], Future) or head.done()):
            topics, messages = self._backlog.popleft()
            for message in _encode(topics, messages.result()[1]) if isinstance(messages, Future) else messages:
                self._bag.write(message)

    def close_streams(self) -> None:
        if self._reserve.closed:
            return
        self._trajectory.close()
        # The bag's last chunk would take all the room that it was given, so it gets none of the reserve.
        self._try_writing(BAG, lambda: self._bag.close(free_space=self._reserve.close))
        self._reserve.close()

    def write(self, name: str, content: Callable[[], bytes]) -> None:
        self._try_writing(name, lambda: write_atomic(self.folder / name, content()))

    def _try_writing(self, name: str, action: Callable[[], None]) -> None:
        """Log a failed write, so that it does not prevent the others."""
        try:
            action()
        except OSError as error:
            self.failures.append(f"{self.folder / name}: {error.strerror}")
