"""The run loop: at each tick, dispatch readings, update pilots, score and record whatever is due."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from numpy.typing import ArrayLike

from halocline._autonomy.types import Airframe
from halocline._bridges.base import Bridge, Progress
from halocline._device import CORES, wait_for_background
from halocline._errors import ByName, DivergenceError
from halocline._runner.mission_config import airframe_of
from halocline._runner.pilot_slot import Radio, Seat
from halocline._runner.scoring import Referee, Tally, Transect
from halocline._sensors.base import Sensor, sampler_of
from halocline._sensors.camera import Imager
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import handle_of
from halocline._spec.scenario import Scenario

if TYPE_CHECKING:
    # The bag and the map need packages that Isaac Sim does not bundle.
    from halocline._recording.recorder import Recorder

CONTROL_PERIOD = 0.02
RECORD_PERIOD = 0.1
_IDLE = 0.01
"""The interval between a paused run's calls to its bridges [s]."""


@dataclass(frozen=True)
class Tap:
    sensor: Sensor
    take: Callable[[int], None]
    """Called at each of the sensor's samples, with the sample's number. It reads the sensor if it needs to."""


class Attempts(Protocol):
    """Interface that records each attempt separately when a run restarts."""

    def archive(self, run: "Run") -> None: ...
    def begin(self, run: "Run") -> "Recorder": ...


class Run:
    """One run of a scenario. `play` steps it; an external stepper calls `process_tick` at each `next_due` tick."""

    patience = math.inf
    most_lag = math.inf
    """How far behind the wall clock a paced run may fall and still hurry to catch up [s]."""

    def __init__(
        self, sim: Simulation, duration: float | None = None, realtime: bool = False, bridges: Sequence[Bridge] = ()
    ) -> None:
        self.sim, self.core = sim, core_of(sim)
        self._take_seats([spec.pilot for spec in self.scenario.vehicles])
        limits = {"duration": duration, "time limit": self.scenario.rules.time_limit if self.scenario.tasks else None}
        self.end_time, self._end_reason = min(
            (math.inf if limit is None else limit, name) for name, limit in limits.items()
        )
        self._last_tick = self.end_time if math.isinf(self.end_time) else math.ceil(self.end_time / sim.dt - 1e-6)
        self._realtime, self.bridges = realtime, list(bridges)
        self.recorder: Recorder | None = None
        self.recording: Attempts | None = None
        self.taps: list[Tap] = []
        self.rendered_elsewhere: set[Sensor] = set()
        """Cameras whose readings reach the bridges through `send_to_bridges`."""
        self.unrecorded: set[Sensor] = set()
        """Sensors that are not read just to be recorded."""
        self.wall_time, self._began = 0.0, time.perf_counter()
        self.stopped_by: str | None = None
        """Set from outside to end the run."""
        self.ended_by: str | None = None
        self.error: str | None = None
        self.paused, self._restarting = False, False
        self._pause_at, self._overlaps = math.inf, False

    @property
    def scenario(self) -> Scenario:
        return self.core.scenario

    def _take_seats(self, pilots: Sequence[str]) -> None:
        sim, self.referee, radio = self.sim, Referee(self.sim), Radio()
        flown = zip(sim.vehicles.values(), pilots, strict=True)
        self.seats = [Seat(sim, vehicle, self.referee, radio, by) for vehicle, by in flown]
        self._seat_of = ByName({seat.vehicle.name: seat for seat in self.seats})
        self.tallies = {seat.vehicle.name: Tally(seat.standings, seat.vehicle.position[0]) for seat in self.seats}
        low = [seat.vehicle for seat in self.seats if any(each.task.altitude for each in seat.standings)]
        self.transects = {vehicle.name: Transect(sim, vehicle) for vehicle in low}
        feeds = [
            (self._seat_of.get(sampler_of(sensor).mount.name), sensor, self.core.engine.sampler_for(sensor.rate_hz))
            for sensor in self.core.sensors.values()
        ]
        # A pilot's filter is initialised from its IMU, so that comes first.
        self._feeds = sorted(feeds, key=lambda feed: feed[1].type != "imu")

    def warm_up(self) -> None:
        """Compile and load every kernel that the run will use, so that its clock times only the run."""
        self.core.engine.prepare_steps()
        for seat in self.seats:
            seat.vehicle.telemetry()
            for sensor in seat.vehicle.sensors.values():
                sensor.read()

    @contextmanager
    def connected(self) -> Iterator[None]:
        with ExitStack() as opened:
            for bridge in self.bridges:
                opened.callback(bridge.close)
                bridge.open(self)
            yield

    def play(self, recorder: "Recorder | None", on_progress: Callable[["Run"], None] = lambda run: None) -> None:
        self.recorder, self._began = recorder, time.perf_counter()
        try:
            with self._overlapping():
                self._loop(on_progress)
        except DivergenceError as error:
            self.stopped_by, self.error = "divergence", str(error)
        except OSError as error:
            self.stopped_by = "output"
            self.error = f"output could not be written at t = {self.sim.time:.2f} s: {error.strerror}."
        finally:
            self.wall_time = time.perf_counter() - self._began

    @contextmanager
    def _overlapping(self) -> Iterator[None]:
        self._overlaps = CORES > 1 and self.core.scene.device.is_cpu
        try:
            yield
        except DivergenceError:
            self._catch_up()
            raise
        else:
            self._catch_up()
        finally:
            self._overlaps = False
            wait_for_background()

    def _catch_up(self) -> None:
        if self.recorder is not None:
            self.recorder.catch_up()

    def _loop(self, on_progress: Callable[["Run"], None]) -> None:
        sim, zero = self.sim, time.perf_counter()
        while True:
            self.attend()
            if self.core.engine.tick % self._ticks(RECORD_PERIOD) == 0 or self.ended_by:
                on_progress(self)
            if self.ended_by:
                self.stopped_by = self.ended_by
                return
            while self.paused and not (self.stopped_by or self._restarting):
                time.sleep(_IDLE)
                self.idle()
                zero = time.perf_counter() - sim.time
            if self._restarting and not self.stopped_by:
                self._restart()
                zero = time.perf_counter()
                continue
            sim.step(self.next_due() - self.core.engine.tick)
            if self._realtime or any(bridge.paces for bridge in self.bridges):
                zero = max(zero, time.perf_counter() - sim.time - self.most_lag)
                time.sleep(max(zero + sim.time - time.perf_counter(), 0.0))

    def _ticks(self, period: float) -> int:
        return max(round(period / self.sim.dt), 1)

    def attend(self) -> None:
        """Do what is due at this tick."""
        engine = self.core.engine
        tick, clocks = engine.tick, engine.fetch(engine.samplers)
        last_ticks, counts = clocks["last_tick"].tolist(), clocks["count"].tolist()
        due = [(seat, sensor, counts[each] - 1) for seat, sensor, each in self._feeds if last_ticks[each] == tick]
        begun = [sampler_of(each[1]).prefetch() if self._is_worth_beginning(*each) else None for each in due]
        for each, reading in zip(due, begun, strict=True):
            self._deliver(*each, reading)
        if tick >= self._pause_at:
            self.pause(True)
        for bridge in self.bridges:
            if bridge.period is not None and tick % self._ticks(bridge.period) == 0:
                bridge.exchange()
        if tick % self._ticks(CONTROL_PERIOD) == 0:
            for seat in self.seats:
                seat.fly(self.sim.time)
        ending = self.stopped_by or self._pilots_done() or (self._end_reason if tick >= self._last_tick else None)
        if not self.ended_by and (tick % self._ticks(RECORD_PERIOD) == 0 or ending):
            self._observe()
            self.ended_by = "tasks done" if self.referee.all_done else ending

    def _observe(self) -> None:
        self.referee.observe()
        for seat in self.seats:
            self._log(seat)

    def _log(self, seat: Seat) -> None:
        vehicle, estimate = seat.vehicle, seat.pilot.position if seat.pilot else None
        cross_track = self.tallies[vehicle.name].observe(self.sim.time, vehicle.position[0], estimate)
        if transect := self.transects.get(vehicle.name):
            transect.observe(self.tallies[vehicle.name].altitude)
        if self.recorder is not None:
            seat.history.add(self.recorder.record_state(vehicle, estimate, cross_track))

    def idle(self) -> None:
        """Serve the bridges in place of `process_tick`, while paused."""
        self._catch_up()
        for bridge in self.bridges:
            if bridge.period is not None:
                bridge.exchange()

    def next_due(self) -> int:
        """The next tick at which `process_tick` has something to do."""
        engine = self.core.engine
        tick, periods = engine.tick, [CONTROL_PERIOD, RECORD_PERIOD]
        periods += [bridge.period for bridge in self.bridges if bridge.period is not None]
        limits = [limit for limit in (self._last_tick, self._pause_at) if limit > tick]
        due = min([*((tick // every + 1) * every for every in map(self._ticks, periods)), *limits])
        next_ticks = engine.samplers.host["next_tick"].tolist()
        for seat, sensor, sampler in self._feeds:
            if next_ticks[sampler] < due and self._is_used(seat, sensor):
                due = next_ticks[sampler]
        return int(due)

    def _is_used(self, seat: Seat | None, sensor: Sensor) -> bool:
        heard, tapped = seat is not None and seat.listens_to(sensor), any(tap.sensor is sensor for tap in self.taps)
        recorded = self.recorder is not None and self.recording_stride(sensor) > 0
        return heard or recorded or tapped or self.is_bridged(sensor)

    def is_bridged(self, sensor: Sensor) -> bool:
        return any(bridge.wants(sensor) for bridge in self.bridges)

    def recording_stride(self, sensor: Sensor) -> int:
        """The stride between recorded samples, besides those that a pilot sees; 0 for none."""
        recording = self.scenario.recording
        if not recording.readings or sensor in self.unrecorded:
            return 0
        if not isinstance(sensor, Imager):
            return 1
        most = recording.camera_rate_hz if sampler_of(sensor).mount.standing is None or recording.prop_cameras else 0
        return math.ceil(sensor.rate_hz / most - 1e-9) if most else 0

    def _is_kept(self, sensor: Sensor, number: int) -> bool:
        return self.recorder is not None and bool(stride := self.recording_stride(sensor)) and number % stride == 0

    def _is_worth_beginning(self, seat: Seat | None, sensor: Sensor, number: int) -> bool:
        """Whether a camera or sonar is sure to be read. Started early, its Python overlaps another's kernels."""
        if not (self._overlaps and sampler_of(sensor).sees_animals) or sensor in self.rendered_elsewhere:
            return False
        return self._is_kept(sensor, number) or self.is_bridged(sensor) or bool(seat and seat.listens_to(sensor))

    def _deliver(self, seat: Seat | None, sensor: Sensor, number: int, begun: Future[Any] | None) -> None:
        for tap in self.taps:
            if tap.sensor is sensor:
                tap.take(number)
        if sensor not in self.rendered_elsewhere and self.is_bridged(sensor):
            self.hand_over(sensor, sampler_of(sensor).latest()[1])
        heard = seat is not None and seat.listens_to(sensor)
        if seat is not None and heard:
            seat.sense(sensor, sampler_of(sensor).latest()[1])
        kept = self.scenario.recording.readings if heard else self._is_kept(sensor, number)
        if self.recorder is not None and kept:
            self.recorder.record_reading(sensor, begun or sampler_of(sensor).latest()[1])

    def hand_over(self, sensor: Sensor, reading: Any) -> None:
        for bridge in self.bridges:
            if bridge.wants(sensor):
                bridge.take(sensor, reading)

    def _pilots_done(self) -> str | None:
        busy = [seat for seat in self.seats if seat.standings]
        return (
            "pilot finished" if busy and all(seat.pilot is not None and seat.pilot.finished for seat in busy) else None
        )

    def faults(self) -> list[str]:
        remarks = [remark for seat in self.seats if seat.pilot is not None for remark in seat.pilot.remarks]
        return ([self.error.rstrip(".")] if self.error else []) + remarks + self.referee.faults()

    # The rest implements `Host`, where each method is documented.

    def progress(self) -> Progress:
        referee = self.referee
        return Progress(
            self.scenario.rules.time_limit if self.scenario.tasks else None,
            referee.score,
            referee.max_score,
            tuple((each.title, each.done_at is not None) for each in referee.standings),
            referee.gates_passed,
            referee.collisions,
            {seat.vehicle.name: seat.pilot.phases[-1][1] for seat in self.seats if seat.pilot and seat.pilot.phases},
            self.ended_by,
        )

    def airframe(self, vehicle: str) -> Airframe:
        return airframe_of(handle_of(self._seat_of[vehicle].vehicle).body)

    def pilot_of(self, vehicle: str) -> str:
        return self._seat_of[vehicle].flown_by

    def give(self, vehicle: str, pilot: str) -> None:
        self._seat_of[vehicle].give(pilot)

    def steer(self, vehicle: str, sticks: ArrayLike | None) -> None:
        self._seat_of[vehicle].steer(sticks)

    def mark(self, vehicle: str) -> str:
        if self.ended_by:
            return f"Nothing was marked: the mission is over ({self.ended_by})."
        return self._seat_of[vehicle].mark_below()

    def pause(self, paused: bool) -> None:
        self.paused, self._pause_at = paused, math.inf

    def advance(self, steps: int) -> None:
        self.pause(steps < 1)
        self._pause_at = self.core.engine.tick + steps

    def restart(self) -> None:
        self._restarting = True

    def end_attempt(self) -> None:
        """Score, record and archive the attempt up to this tick, before a restart."""
        if self.core.engine.tick % self._ticks(RECORD_PERIOD):
            self._observe()
        self.ended_by, self.wall_time = "restart", time.perf_counter() - self._began
        if self.recording is not None and self.recorder is not None:
            self._catch_up()
            self.recording.archive(self)

    def _restart(self) -> None:
        self.end_attempt()
        self.sim.reset()
        self._take_seats([seat.flown_by for seat in self.seats])
        self._restarting, self._pause_at, self.ended_by = False, math.inf, None
        for bridge in self.bridges:
            bridge.restarted()
        if self.recording is not None:
            self.recording.begin(self)
        self._began = time.perf_counter()
