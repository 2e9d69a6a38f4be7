"""A vehicle's pilot slot, its bounded history for the report, and the radio between pilots out of the water."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halocline._autonomy.control.teleop import Holds, ManualPilot
from halocline._autonomy.estimation.world_model import SharedOdometry
from halocline._autonomy.mission import MissionPilot
from halocline._frames import Array
from halocline._recording.csv_logs import COLUMNS
from halocline._runner.mission_config import config_for_vehicle, without_ground_truth
from halocline._runner.scoring import Referee
from halocline._sensors.base import Sensor
from halocline._sim.arrays import as_per_env
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import Vehicle

_MAX_ROWS = 8000


class History:
    def __init__(self) -> None:
        self._rows: list[Array] = []
        self._count, self._stride = 0, 1

    def add(self, row: Array) -> None:
        if self._count % self._stride == 0:
            self._rows.append(row)
            if len(self._rows) > _MAX_ROWS:
                self._rows, self._stride = self._rows[::2], 2 * self._stride
        self._count += 1

    def columns(self) -> dict[str, Array]:
        return dict(zip(COLUMNS, np.reshape(self._rows, (-1, len(COLUMNS))).T, strict=True))


_PERIOD = _DELAY = 0.1


class Radio:
    def __init__(self) -> None:
        self._sent: dict[str, deque[tuple[float, SharedOdometry]]] = {}

    def exchange(self, vehicle: str, pilot: MissionPilot, time: float) -> None:
        """Send this pilot's odometry if it is due, and deliver what has arrived of the other pilots'."""
        own = self._sent.setdefault(vehicle, deque(maxlen=2))
        if not own or time - own[-1][0] > _PERIOD - 1e-6:
            own.append((time, pilot.odometry()))
        for other, queue in self._sent.items():
            for sent, odometry in queue if other != vehicle else ():
                if time - sent > _DELAY - 1e-6:
                    pilot.receive(other, odometry)


_MARK_RANGE = 10.0


class PilotSlot:
    """The link between a vehicle and its current pilot: it delivers readings, and applies commands."""

    def __init__(self, sim: Simulation, vehicle: Vehicle, referee: Referee, radio: Radio, pilot: str) -> None:
        self._sim, self.vehicle, self._referee = sim, vehicle, referee
        self.statuses = [status for status in referee.statuses if status.vehicle == vehicle.name]
        self.history, self._radio = History(), radio
        self.set_pilot(pilot)

    def set_pilot(self, pilot: str) -> None:
        """Assign a pilot. A mission pilot starts from where the vehicle is, on the tasks that are left."""
        self.pilot_type = pilot
        self._pending = [each for each in self.statuses if each.done_at is None and each.marked is None]
        self._released = self._lamps_on = self._has_radio = False
        self._manual: ManualPilot | None = None
        self.pilot: MissionPilot | None = None
        if pilot == "mission" and self._pending:
            config = config_for_vehicle(self.vehicle, [each.task for each in self._pending], core_of(self._sim).loaded)
            self.pilot = MissionPilot(replace(config, time_limit=config.time_limit - self._sim.time))
            self._has_radio = config.vehicle.medium != "underwater"
        self._zero_commands()

    def steer(self, sticks: ArrayLike | None, holds: Holds | None = None) -> None:
        if sticks is None or self.pilot_type not in ("teleop", "ros") or not self.vehicle.num_actuators:
            if self._manual is not None:
                self._manual = None
                self._zero_commands()
            return
        values = np.clip(as_per_env(sticks, 6, 1, "steer").reshape(6), -1.0, 1.0)
        self._manual = self._manual or ManualPilot(config_for_vehicle(self.vehicle, [], core_of(self._sim).loaded))
        self._manual.sticks, self._manual.holds = values, holds or self._manual.holds

    def uses(self, sensor: Sensor) -> bool:
        pilot = self.pilot or self._manual
        return pilot is not None and pilot.uses(sensor.name)

    def sense(self, sensor: Sensor, reading: Any) -> None:
        if pilot := self.pilot or self._manual:
            pilot.sense(sensor.name, without_ground_truth(reading))

    def update(self, time: float) -> None:
        vehicle = self.vehicle
        if self._manual is not None and not vehicle.docked[0]:
            vehicle.command(self._manual.act(time))
        if self.pilot is None:
            return
        if self._has_radio:
            self._radio.exchange(vehicle.name, self.pilot, time)
        action = self.pilot.act(time)
        vehicle.command(np.zeros(vehicle.num_actuators) if action.commands is None else action.commands)
        if action.released and not self._released:
            vehicle.release()
        for lamp in vehicle.lamps if action.lamps_on != self._lamps_on else ():
            vehicle.switch_lamp(lamp, action.lamps_on)
        self._released, self._lamps_on = action.released, action.lamps_on
        for index, position in action.marks:
            self._referee.mark(self._pending[index], position)

    def mark_below(self) -> str:
        """Mark the solid straight under the vehicle."""
        open_tasks = [each for each in self.statuses if each.task.type == "mark" and each.marked is None]
        if not open_tasks:
            return f'"{self.vehicle.name}" has nothing left to mark.'
        if not (altitude := self.vehicle.telemetry().altitude[0]) <= _MARK_RANGE:
            return f"Nothing was marked: there is no solid within {_MARK_RANGE:g} m below."
        status = open_tasks[0]
        self._referee.mark(status, self.vehicle.position[0] - (0.0, 0.0, altitude))
        verdict = "a hit" if status.done_at is not None else f"a miss, as {status.task.tolerance:g} m is allowed"
        return f"Marked {status.error:.2f} m from the truth: {verdict}."

    def _zero_commands(self) -> None:
        self.vehicle.command(np.zeros(self.vehicle.num_actuators))
