"""The loop of a run: step to the next thing that is due, and do it."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from halocline._autonomy.pilot import MissionPilot
from halocline._errors import DivergenceError
from halocline._recording.recorder import Recorder
from halocline._runner.briefer import brief, without_ground_truth
from halocline._runner.history import History
from halocline._runner.referee import Referee, Standing
from halocline._sensors.base import Sensor
from halocline._sensors.camera import Imager
from halocline._sim.simulation import Simulation
from halocline._sim.vehicle import Vehicle

CONTROL_PERIOD = 0.02
RECORD_PERIOD = 0.1


class Bridge(Protocol):
    """A link that takes readings to another program. It never waits for that program, and its failure ends no run."""

    name: str
    """Its key in the summary."""

    def open(self) -> None: ...
    def wants(self, sensor: Sensor) -> bool: ...
    def take(self, sensor: Sensor, reading: Any) -> None: ...
    def close(self) -> None: ...
    def report(self) -> Any: ...


@dataclass
class Seat:
    """A vehicle and whoever flies it."""

    vehicle: Vehicle
    standings: list[Standing]
    pilot: MissionPilot | None
    history: History = field(default_factory=History)
    released: bool = False
    lamps_on: bool = False


@dataclass(frozen=True)
class Tap:
    sensor: Sensor
    take: Callable[[int], None]
    """Called at each of its samples, with the sample's number. It reads the sensor if it needs to."""


@dataclass(frozen=True)
class _Feed:
    seat: Seat
    sensor: Sensor
    sampler: int
    stride: int
    """Every this many samples go to the pilot and the recorder; 0 for none."""


class Run:
    def __init__(
        self, sim: Simulation, duration: float | None = None, realtime: bool = False, bridges: Sequence[Bridge] = ()
    ) -> None:
        self.sim, self.referee, self.scenario = sim, Referee(sim), sim._prepared.scenario
        self.seats = []
        for spec, vehicle in zip(self.scenario.vehicles, sim.vehicles.values(), strict=True):
            own = [standing for standing in self.referee.standings if standing.vehicle == spec.name]
            tasks = [standing.task for standing in own]
            pilot = MissionPilot(brief(vehicle, tasks, sim._prepared)) if spec.pilot == "mission" and own else None
            self.seats.append(Seat(vehicle, own, pilot))
        limits = {"duration": duration, "time limit": self.scenario.rules.time_limit if self.scenario.tasks else None}
        self.end_time, self._end_reason = min(
            (math.inf if limit is None else limit, name) for name, limit in limits.items()
        )
        self._realtime, self.bridges = realtime, bridges
        self.taps: list[Tap] = []
        self.wall_time = 0.0
        self.stopped_by: str | None = None
        """Set from outside to end the run."""
        self.error: str | None = None

    def warm_up(self) -> None:
        """Compile and load every kernel that the run will use, so that its clock times only the run."""
        self.sim._engine.prepare_steps()
        for seat in self.seats:
            seat.vehicle.telemetry()
            for sensor in seat.vehicle.sensors.values():
                sensor.read()

    @contextmanager
    def connected(self) -> Iterator[None]:
        with ExitStack() as opened:
            for bridge in self.bridges:
                opened.callback(bridge.close)
                bridge.open()
            yield

    def play(self, recorder: Recorder | None, on_progress: Callable[["Run"], None] = lambda run: None) -> None:
        start = time.perf_counter()
        try:
            self._loop(recorder, on_progress, start)
        except DivergenceError as error:
            self.stopped_by, self.error = "divergence", str(error)
        except OSError as error:
            self.stopped_by, self.error = (
                "output",
                f"output could not be written at t = {self.sim.time:.2f} s: {error.strerror}.",
            )
        finally:
            self.wall_time = time.perf_counter() - start

    def _loop(self, recorder: Recorder | None, on_progress: Callable[["Run"], None], start: float) -> None:
        sim, engine = self.sim, self.sim._engine
        control_every, record_every = (max(round(period / sim.dt), 1) for period in (CONTROL_PERIOD, RECORD_PERIOD))
        last_tick = self.end_time if math.isinf(self.end_time) else math.ceil(self.end_time / sim.dt - 1e-6)
        feeds = [
            self._feed(seat, sensor, recorder is not None)
            for seat in self.seats
            for sensor in seat.vehicle.sensors.values()
        ]
        bridged = [feed.sensor for feed in feeds if self._takers(feed.sensor)]
        feeds = [feed for feed in feeds if feed.stride or feed.sensor in bridged + [tap.sensor for tap in self.taps]]
        # A pilot starts from its IMU, so that comes first.
        feeds.sort(key=lambda feed: feed.sensor.type != "imu")
        samplers = sorted({feed.sampler for feed in feeds})
        while True:
            tick, clocks = engine.tick, engine.fetch(engine.samplers)
            last_ticks, counts = clocks["last_tick"].tolist(), clocks["count"].tolist()
            for feed in feeds:
                if last_ticks[feed.sampler] == tick:
                    self._deliver(feed, counts[feed.sampler] - 1, recorder)
            if tick % control_every == 0:
                for seat in self.seats:
                    self._fly(seat)
            ending = self.stopped_by or self._pilots_done() or (self._end_reason if tick >= last_tick else None)
            if tick % record_every == 0 or ending:
                self.referee.observe()
                if recorder is not None:
                    self._record_states(recorder)
                on_progress(self)
                if ending or self.referee.all_done:
                    self.stopped_by = "tasks done" if self.referee.all_done else ending
                    return
            due = [(tick // every + 1) * every for every in (control_every, record_every)]
            sim.step(int(min(*due, last_tick, *clocks["next_tick"][samplers].tolist())) - tick)
            # A program at the other end of a bridge lives by the wall clock.
            if self._realtime or any(map(self._takers, bridged)):
                time.sleep(max(start + sim.time - time.perf_counter(), 0.0))

    def _record_states(self, recorder: Recorder) -> None:
        for seat in self.seats:
            seat.history.add(recorder.record_state(seat.vehicle), seat.pilot.position if seat.pilot else None)

    def _takers(self, sensor: Sensor) -> list[Bridge]:
        return [bridge for bridge in self.bridges if bridge.wants(sensor)]

    def _deliver(self, feed: _Feed, number: int, recorder: Recorder | None) -> None:
        for tap in self.taps:
            if tap.sensor is feed.sensor:
                tap.take(number)
        for bridge in self._takers(feed.sensor):
            bridge.take(feed.sensor, feed.sensor.read())
        if feed.stride and number % feed.stride == 0:
            reading = feed.sensor.read()
            if feed.seat.pilot is not None:
                feed.seat.pilot.sense(feed.sensor.name, without_ground_truth(reading))
            if recorder is not None:
                recorder.record_reading(feed.seat.vehicle, feed.sensor, reading)

    def _feed(self, seat: Seat, sensor: Sensor, recorded: bool) -> _Feed:
        stride, most = int(recorded or seat.pilot is not None), self.scenario.recording.camera_rate_hz * recorded
        if isinstance(sensor, Imager) and not (seat.pilot is not None and seat.pilot.camera == sensor.name):
            stride = math.ceil(sensor.rate_hz / most - 1e-9) if most else 0
        return _Feed(seat, sensor, self.sim._engine.sampler_for(sensor.rate_hz), stride)

    def _fly(self, seat: Seat) -> None:
        if seat.pilot is None:
            return
        action, vehicle = seat.pilot.act(self.sim.time), seat.vehicle
        vehicle.command(np.zeros(vehicle.num_actuators) if action.commands is None else action.commands)
        if action.released and not seat.released:
            vehicle.release()
        for lamp in vehicle.lamps if action.lamps_on != seat.lamps_on else ():
            vehicle.switch_lamp(lamp, action.lamps_on)
        seat.released, seat.lamps_on = action.released, action.lamps_on
        for index, position in action.marks:
            self.referee.mark(seat.standings[index], position)

    def _pilots_done(self) -> str | None:
        busy = [seat for seat in self.seats if seat.standings]
        return (
            "pilot finished" if busy and all(seat.pilot is not None and seat.pilot.finished for seat in busy) else None
        )

    def faults(self) -> list[str]:
        remarks = [remark for seat in self.seats if seat.pilot is not None for remark in seat.pilot.remarks]
        return ([self.error.rstrip(".")] if self.error else []) + remarks + self.referee.faults()
