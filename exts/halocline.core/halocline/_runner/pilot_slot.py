"""A vehicle's pilot slot, its bounded history for the report, and the radio between pilots out of the water."""

from collections import deque
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from halocline._autonomy.control.teleop import Holds, ManualPilot
from halocline._autonomy.estimation.world_model import Report
from halocline._autonomy.mission import MissionPilot
from halocline._frames import Array
from halocline._recording.trajectory import COLUMNS
from halocline._runner.mission_config import brief, without_ground_truth
from halocline._runner.scoring import Referee
from halocline._sensors.base import Sensor
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.validation import per_env
from halocline._sim.vehicle import Vehicle

_MOST_ROWS = 8000


class History:
    def __init__(self) -> None:
        self._rows: list[Array] = []
        self._seen, self._stride = 0, 1

    def add(self, row: Array) -> None:
        if self._seen % self._stride == 0:
            self._rows.append(row)
            if len(self._rows) > _MOST_ROWS:
                self._rows, self._stride = self._rows[::2], 2 * self._stride
        self._seen += 1

    def columns(self) -> dict[str, Array]:
        return dict(zip(COLUMNS, np.reshape(self._rows, (-1, len(COLUMNS))).T, strict=True))


_PERIOD = _DELAY = 0.1


class Radio:
    def __init__(self) -> None:
        self._sent: dict[str, deque[tuple[float, Report]]] = {}

    def exchange(self, vehicle: str, pilot: MissionPilot, time: float) -> None:
        """Send this pilot's report if one is due, and deliver the other pilots' reports that have arrived."""
        own = self._sent.setdefault(vehicle, deque(maxlen=2))
        if not own or time - own[-1][0] > _PERIOD - 1e-6:
            own.append((time, pilot.report()))
        for other, reports in self._sent.items():
            for sent, report in reports if other != vehicle else ():
                if time - sent > _DELAY - 1e-6:
                    pilot.hear(other, report)


_MARK_REACH = 10.0


class Seat:
    def __init__(self, sim: Simulation, vehicle: Vehicle, referee: Referee, radio: Radio, pilot: str) -> None:
        self._sim, self.vehicle, self._referee = sim, vehicle, referee
        self.standings = [standing for standing in referee.standings if standing.vehicle == vehicle.name]
        self.history, self._radio = History(), radio
        self.give(pilot)

    def give(self, pilot: str) -> None:
        """Assign a pilot. A mission pilot starts from where the vehicle is, on the tasks that are left."""
        self.flown_by = pilot
        self._left = [each for each in self.standings if each.done_at is None and each.marked is None]
        self._released = self._lamps_on = self._on_air = False
        self._manual: ManualPilot | None = None
        self.pilot: MissionPilot | None = None
        if pilot == "mission" and self._left:
            briefing = brief(self.vehicle, [each.task for each in self._left], core_of(self._sim).loaded)
            self.pilot = MissionPilot(replace(briefing, time_limit=briefing.time_limit - self._sim.time))
            self._on_air = briefing.airframe.medium != "underwater"
        self._coast()

    def steer(self, sticks: ArrayLike | None, holds: Holds | None = None) -> None:
        if sticks is None or self.flown_by not in ("teleop", "ros") or not self.vehicle.num_actuators:
            if self._manual is not None:
                self._manual = None
                self._coast()
            return
        values = np.clip(per_env(sticks, 6, 1, "steer").reshape(6), -1.0, 1.0)
        self._manual = self._manual or ManualPilot(brief(self.vehicle, [], core_of(self._sim).loaded))
        self._manual.sticks, self._manual.holds = values, holds or self._manual.holds

    def listens_to(self, sensor: Sensor) -> bool:
        pilot = self.pilot or self._manual
        return pilot is not None and pilot.uses(sensor.name)

    def sense(self, sensor: Sensor, reading: Any) -> None:
        if pilot := self.pilot or self._manual:
            pilot.sense(sensor.name, without_ground_truth(reading))

    def fly(self, time: float) -> None:
        vehicle = self.vehicle
        if self._manual is not None and not vehicle.docked[0]:
            vehicle.command(self._manual.act(time))
        if self.pilot is None:
            return
        if self._on_air:
            self._radio.exchange(vehicle.name, self.pilot, time)
        action = self.pilot.act(time)
        vehicle.command(np.zeros(vehicle.num_actuators) if action.commands is None else action.commands)
        if action.released and not self._released:
            vehicle.release()
        for lamp in vehicle.lamps if action.lamps_on != self._lamps_on else ():
            vehicle.switch_lamp(lamp, action.lamps_on)
        self._released, self._lamps_on = action.released, action.lamps_on
        for index, position in action.marks:
            self._referee.mark(self._left[index], position)

    def mark_below(self) -> str:
        """Mark the solid straight under the vehicle."""
        open_tasks = [each for each in self.standings if each.task.type == "mark" and each.marked is None]
        if not open_tasks:
            return f'"{self.vehicle.name}" has nothing left to mark.'
        if not (altitude := self.vehicle.telemetry().altitude[0]) <= _MARK_REACH:
            return f"Nothing was marked: there is no solid within {_MARK_REACH:g} m below."
        standing = open_tasks[0]
        self._referee.mark(standing, self.vehicle.position[0] - (0.0, 0.0, altitude))
        verdict = "a hit" if standing.done_at is not None else f"a miss, as {standing.task.tolerance:g} m is allowed"
        return f"Marked {standing.error:.2f} m from the truth: {verdict}."

    def _coast(self) -> None:
        self.vehicle.command(np.zeros(self.vehicle.num_actuators))
