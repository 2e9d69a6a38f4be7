"""Record one attempt of a run: its bag, its trajectory and its map."""

import math
import os
import shutil
import tempfile
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._messages.catalog import VehicleState, get_catalog
from halocline._messages.fields import TEXT
from halocline._messages.ros import RosMessage
from halocline._messages.state import SETPOINTS, SimSnapshot
from halocline._messages.topics import TimedValue, Topic
from halocline._outputs import write_atomic
from halocline._recording.bag import BagWriter
from halocline._recording.csv_logs import TrajectoryWriter, TruthRow, trajectory_row, value_cells
from halocline._recording.history import SignalHistory, saturation_limits
from halocline._recording.run_folder import BAG, TRUTH
from halocline._recording.values import Value, check_value
from halocline._sensors.base import Sensor
from halocline._sim.simulation import Simulation
from halocline._sim.vehicle import Vehicle, handle_of

_RESERVE_BYTES = 3_000_000
"""Disk space reserved at the start and freed at the end, so that a full disk still takes the last files [bytes]."""
_MAX_FIELD_COLUMNS = 16
"""A custom sensor's field with more numbers than this is in the bag, and not in the trajectory."""


class _VehicleLog:
    """What is kept of one vehicle between the recorder's calls."""

    def __init__(self, vehicle: Vehicle, state: VehicleState) -> None:
        self.name, self.state = vehicle.name, state
        self.history = SignalHistory(saturation_limits(handle_of(vehicle).body))
        self.values: dict[str, Value] = {}
        self.value_topics: dict[str, Topic] = {}
        self.latest: dict[str, Value] = {}
        """Setpoints, the pilot's values and custom sensors' fields, by the stem of their columns."""
        self.truth: TruthRow | None = None
        self.mode: str | None = None
        """That of the setpoint in force."""

    def add(self, name: str, time: float, value: Value) -> None:
        self.latest[name] = value
        self.history.add_value(name, time, value)

    def add_setpoint(self, mode: str, time: float, numbers: Sequence[float]) -> None:
        self.latest[f"setpoint.{mode}"] = tuple(numbers)
        self.history.add_setpoint(mode, time, numbers)

    def cells(self) -> dict[str, float | str]:
        return {key: cell for each in self.latest.items() for key, cell in value_cells(*each).items()}


def _encode(topics: list[Topic], reading: Any) -> list[RosMessage]:
    return [message for topic in topics if topic.recorded and (message := topic.message(reading))]


class Recorder:
    """Recorder of one attempt. It creates its files, and raises an OSError if one exists already."""

    def __init__(self, folder: Path, sim: Simulation) -> None:
        self.folder = folder
        self.failures: list[str] = []
        self._sim, self._catalog = sim, get_catalog(sim)
        self._logs = {name: _VehicleLog(each, self._catalog.states[name]) for name, each in sim.vehicles.items()}
        self.histories = {name: log.history for name, log in self._logs.items()}
        """What the report plots of each vehicle's commands and values."""
        self._owners = {each: self._logs[name] for name, v in sim.vehicles.items() for each in v.sensors.values()}
        imus = ([each for each in vehicle.sensors.values() if each.type == "imu"] for vehicle in sim.vehicles.values())
        self._fastest_imus = {max(found, key=lambda each: each.rate_hz) for found in imus if found}
        self._truth_rows: list[TruthRow] = []
        self._topic_names = {topic.name for topic in self._catalog.recorded}
        self.map = self._catalog.map
        self._backlog: deque[tuple[list[Topic], Future[Any] | list[RosMessage]]] = deque()
        """A reading that is still being computed, and all that come after it."""
        folder.mkdir(parents=True, exist_ok=True)
        self._trajectory = TrajectoryWriter(
            folder,
            {name: (sim.vehicles[name].num_actuators, log.state.probe.outputs) for name, log in self._logs.items()},
        )
        self._bag = BagWriter(folder / BAG, self._catalog.distro)
        self._record(self._catalog.tf_static, self._catalog.snapshot())
        self._reserve = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        with suppress(OSError):
            self._reserve.write(os.urandom(min(_RESERVE_BYTES, shutil.disk_usage(folder).free // 2)))

    def record_reading(self, sensor: Sensor, reading: Any) -> None:
        """Record a reading, or the future that the sensor returned for it."""
        self._record(self._catalog.of_sensor[sensor], reading)
        if sensor in self._catalog.mappers:
            self.map.insert(sensor)
        elif sensor in self._fastest_imus:
            self._record_truth(self._owners[sensor], self._catalog.snapshot())
        elif sensor in self._catalog.fields and sensor in self._owners:
            self._keep_fields(sensor, reading.result()[1] if isinstance(reading, Future) else reading)

    def _keep_fields(self, sensor: Sensor, reading: Any) -> None:
        for field in self._catalog.fields[sensor]:
            if field.type != TEXT and 0 < math.prod(field.shape) <= _MAX_FIELD_COLUMNS:
                value = field.read(reading)
                numbers = np.full(field.shape, np.nan) if value is None or value.shape != field.shape else value
                kept = tuple(numbers.ravel().astype(float).tolist()) if field.shape else float(numbers)
                self._owners[sensor].add(".".join(["sensors", sensor.name, *field.path]), reading.time, kept)

    def _record_truth(self, log: _VehicleLog, moment: SimSnapshot) -> TruthRow:
        """Record the true motion, once for each tick."""
        if log.truth is None or log.truth.time != moment.time:
            probe = log.state.probe
            motion = moment.get(probe.read_motion)[:13]
            log.truth = TruthRow(moment.time, log.name, motion, probe.read_commands(), moment.get(probe.read_outputs))
            self._truth_rows.append(log.truth)
            self._record([log.state.truth], moment)
        return log.truth

    def record_commands(self, vehicle: Vehicle) -> None:
        """Record a vehicle's setpoint, commands and outputs. Call it at each control tick, after the pilots."""
        log = self._logs[vehicle.name]
        if not log.state.actuation:
            return
        # The catalog's snapshot may hold this tick's commands from before the pilots acted.
        moment = SimSnapshot(self._sim.time)
        self._record(log.state.actuation, moment)
        log.history.add_commands(moment.time, commands := moment.get(log.state.probe.read_commands))
        if log.truth is not None and log.truth.time == moment.time:
            log.truth.commands = commands
        mode, numbers = log.state.probe.read_setpoint() or (None, ())
        if log.mode is not None and log.mode != mode:
            log.add_setpoint(log.mode, moment.time, (math.nan,) * SETPOINTS[log.mode][1])
        if mode is not None:
            self._record([log.state.setpoints[mode]], TimedValue(moment.time, numbers))
            log.add_setpoint(mode, moment.time, numbers)
        log.mode = mode

    def record_value(self, vehicle: str, name: str, value: Any) -> None:
        """Record one of a pilot's own values, now. `check_value` raises an InputError if it cannot be."""
        log, time = self._logs[vehicle], self._sim.time
        plain = check_value(name, value, log.values)
        if (topic := log.value_topics.get(name)) is None:
            topic = self._catalog.value_topic(vehicle, name, plain)
            # A sensor called "values", or a remapping rule, may have taken the name.
            while topic.name in self._topic_names:
                topic = replace(topic, name=f"{topic.name}_")
            self._topic_names.add(topic.name)
            log.value_topics[name] = topic
        self._record([topic], TimedValue(time, plain))
        log.add(f"values.{name}", time, plain)

    def record_state(self, vehicle: Vehicle, estimate: Array | None, cross_track: float) -> Array:
        """Record a vehicle's state, and return its row of the trajectory."""
        catalog, moment, log = self._catalog, self._catalog.snapshot(), self._logs[vehicle.name]
        truth, probe = self._record_truth(log, moment), log.state.probe
        truth.commands = probe.read_commands()
        row = trajectory_row(moment.get(probe.read_motion)[:13], moment.get(vehicle.telemetry), estimate, cross_track)
        self._trajectory.write(vehicle.name, row, truth.commands + truth.outputs, log.cells())
        self._write_truth()
        self._record([log.state.battery], moment)
        if vehicle.name == next(iter(catalog.of_vehicle)):
            self._record(catalog.tf, moment)
        return np.array(row)

    def _write_truth(self) -> None:
        rows, self._truth_rows = self._truth_rows, []
        self._trajectory.write_truth(rows)

    def _record(self, topics: list[Topic], reading: Any) -> None:
        if self._backlog or isinstance(reading, Future):
            self._backlog.append((topics, reading if isinstance(reading, Future) else _encode(topics, reading)))
            return self.flush(block=False)
        for message in _encode(topics, reading):
            self._bag.write(message)

    def flush(self, block: bool = True) -> None:
        while self._backlog and (block or not isinstance(head := self._backlog[0][1], Future) or head.done()):
            topics, messages = self._backlog.popleft()
            for message in _encode(topics, messages.result()[1]) if isinstance(messages, Future) else messages:
                self._bag.write(message)

    def close_streams(self) -> None:
        if self._reserve.closed:
            return
        self._try_writing(TRUTH, self._write_truth)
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
