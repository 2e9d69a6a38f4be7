"""The ArduPilot bridge: runs in lockstep with one SITL for each vehicle that ArduPilot controls."""

import errno
import time
from collections.abc import Callable, Sequence
from typing import Any

from halocline._bridges.ardupilot.link import Link
from halocline._bridges.ardupilot.lockstep import PILOT, AutopilotSeat
from halocline._bridges.ardupilot.mixer import wire
from halocline._bridges.ardupilot.protocol import PORT_STEP, check_port
from halocline._bridges.base import Bridge, Host
from halocline._errors import InputError
from halocline._sensors.base import Sensor
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import handle_of
from halocline._spec.scenario import VehicleSpec


def flown(vehicles: Sequence[VehicleSpec], pilot_of: Callable[[VehicleSpec], str]) -> list[str]:
    """Names in port order: the vehicles whose pilot is ArduPilot, or else the first that has actuators."""
    names = [each.name for each in vehicles if pilot_of(each) == PILOT]
    if not (names := names or [each.name for each in vehicles if each.model.num_actuators][:1]):
        raise InputError("ArduPilot: no vehicle in the scenario has actuators for it to drive.")
    return names


class ArduPilotBridge(Bridge):
    name = "ardupilot"

    def __init__(self, sim: Simulation, tell: Callable[[str], None], address: str, port: int) -> None:
        self._sim, self._tell, self._address, self._port = sim, tell, address, port
        self._engine, self.period = core_of(sim).engine, sim.dt
        self._error: str | None = None
        self._live: list[AutopilotSeat] = []
        self._sounders: dict[Sensor, tuple[AutopilotSeat, int]] = {}
        # Built here too, so that bad input is refused before anything starts.
        self._seats = self._seat(lambda vehicle: vehicle.pilot)

    def _seat(self, pilot_of: Callable[[VehicleSpec], str]) -> list[AutopilotSeat]:
        vehicles = [self._sim.vehicles[name] for name in flown(core_of(self._sim).scenario.vehicles, pilot_of)]
        check_port(self._port, len(vehicles))
        return [
            AutopilotSeat(
                each, wire(handle_of(each).body, f'vehicle "{each.name}"'), self._port + PORT_STEP * n, self._tell
            )
            for n, each in enumerate(vehicles)
        ]

    def open(self, host: Host) -> None:
        self._host, self._error = host, None
        self._tick: int | None = None
        try:
            self._seats = self._seat(lambda vehicle: host.pilot_of(vehicle.name))
        except InputError as error:
            self.failed, self._error = True, str(error)
            return self._tell(self._error)
        for seat in self._seats:
            self._connect(seat)
        self._note_failures()

    def _connect(self, seat: AutopilotSeat) -> None:
        try:
            seat.link = Link(self._address, seat.port)
        except OSError as error:
            cure = " Stop the other simulator, or choose another port." if error.errno == errno.EADDRINUSE else ""
            return seat.fail(f"UDP {self._address}:{seat.port} cannot be opened: {error.strerror}.{cure}")
        if self._host.pilot_of(seat.vehicle.name) != PILOT:
            self._host.give(seat.vehicle.name, PILOT)
            seat.say("No vehicle has pilot: ardupilot, so it takes this one.")
        for doubt in seat.wiring.doubts:
            seat.say(doubt)
        if seat.wiring.firmware and (warning := seat.wiring.firmware.too_slow(self._sim.dt)):
            seat.say(warning)
        seat.say(
            f"Waiting for SITL on UDP {self._address}:{seat.port}. `halocline ardupilot params VEHICLE` gives its "
            "command, and `halocline ardupilot mock VEHICLE` stands in for it."
        )

    def _note_failures(self) -> None:
        self._live = [seat for seat in self._seats if not seat.error]
        self._sounders = {each: (seat, n) for seat in self._live for n, each in enumerate(seat.reader.range_finders)}
        self.failed = not self._live

    def wants(self, sensor: Sensor) -> bool:
        return sensor in self._sounders

    def take(self, sensor: Sensor, reading: Any) -> None:
        seat, index = self._sounders[sensor]
        seat.reader.sound(index, reading)

    def exchange(self) -> None:
        if not self._live:
            return
        host, tick = self._host, self._engine.tick
        stepped, self._tick = tick != self._tick, tick
        # Reply to all before waiting for any, so that the autopilots run in parallel.
        for seat in self._live if stepped else ():
            seat.answer()
            if seat.error:
                self._note_failures()
        # No step follows the last tick, so it needs no frame.
        ending = self._sim.time > host.end_time - 1e-6 * self._sim.dt
        since = time.monotonic() if stepped and not ending else None
        for seat in self._live:
            seat.listen(host, since)

    def restarted(self) -> None:
        self._tick = None
        for seat in self._live:
            seat.restarted()

    def close(self) -> None:
        for seat in self._live:
            seat.close()
        self._live, self._sounders = [], {}

    def describe(self) -> str:
        return self._error or "; ".join(f"{seat.vehicle.name}: {seat.describe()}" for seat in self._seats)

    def report(self) -> list[dict[str, Any]]:
        return [seat.report() for seat in self._seats]
