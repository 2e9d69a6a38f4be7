"""The mission pilot, fed by ROS messages and timed by their stamps, with no simulation."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from halocline._autonomy.estimation.eskf import Estimator
from halocline._autonomy.mission import Action, MissionPilot
from halocline._errors import InputError, suggest
from halocline._frames import Array
from halocline._messages.decode import Instrument, Site, UnusableError, xyz
from halocline._messages.wiring import Feed, Offered, Wiring
from halocline._recording.navigation_log import Logbook
from halocline._runner.mission_config import briefing_for
from halocline._runner.run import CONTROL_PERIOD, RECORD_PERIOD
from halocline._runner.scoring import Spread
from halocline._sim.bodies import make_body
from halocline._sim.scenario_loader import Prepared
from halocline._spec.scenario import Scenario, VehicleSpec
from halocline._usd.props import find_station

_SLIP, _LATEST = 500_000_000, 2_000_000_000
"""How far a stamp may be off the IMU's clock; and how far behind it, for a sensor that is slow to report [ns]."""
_PROOF = 3
"""This many consecutive outlying IMU stamps show that its clock has jumped."""


class Timeline:
    """Reorder buffer that sorts messages by stamp, on the IMU's clock from zero, in integer nanoseconds.

    Arrival times serve only to distinguish a gap from a bad stamp. Every message is held until one that is `hold` newer
    has come. All but the IMU's are sorted `lag` later.
    """

    def __init__(self, hold: int, lag: int) -> None:
        self._hold, self._lag = hold, lag
        self._waiting: list[tuple[int, int, int, int, Feed, Any]] = []
        self._count = itertools.count()
        self.zero: int | None = None
        """The stamp of time zero."""
        self._now = self._arrived = self._newest = 0
        """The IMU's latest time, when that message arrived, and the latest time of any message."""
        self._strays: list[int] = []
        self.jumps = 0
        self.restarted = False
        """Whether the stamps have gone back to zero, as they do when a simulation is reset."""

    def put_imu(self, feed: Feed, stamp: int, arrived: int, content: Any) -> None:
        if self.zero is None:
            self.zero, self._arrived = stamp, arrived
        if not self._fits(stamp - self.zero, arrived, _SLIP):
            follows = self._strays and 0 < stamp - self._strays[-1] < _SLIP
            self._strays = [*self._strays, stamp] if follows else [stamp]
            if len(self._strays) < _PROOF:
                raise UnusableError("their stamps are far from those before them")
            if 0 <= self._strays[0] < _SLIP and stamp < self.zero + self._now:
                self.restarted = True
                return
            self.zero, self.jumps = stamp - self._now - max(arrived - self._arrived, 1), self.jumps + 1
        self._now, self._arrived, self._strays = max(stamp - self.zero, self._now), arrived, []
        self._queue(feed, stamp - self.zero, 0, content)

    def put(self, feed: Feed, stamp: int, arrived: int, content: Any) -> bool:
        """Returns whether its stamp was off the IMU's clock, so that it is timed by its arrival."""
        if self.zero is None:
            return False
        fits = self._fits(stamp - self.zero, arrived, _LATEST)
        if fits or not self._strays:
            self._queue(feed, stamp - self.zero if fits else self._now, self._lag, content)
        return not fits

    def _fits(self, time: int, arrived: int, behind: int) -> bool:
        return self._now - behind <= time <= self._now + max(arrived - self._arrived, 0) + _SLIP

    def _queue(self, feed: Feed, time: int, lag: int, content: Any) -> None:
        self._newest = max(self._newest, time)
        heapq.heappush(self._waiting, (time + lag, feed.rank, next(self._count), time, feed, content))

    def due(self, everything: bool = False) -> Iterator[tuple[int, Feed, Any]]:
        while self._waiting and (everything or self._waiting[0][0] + self._hold <= self._newest):
            yield heapq.heappop(self._waiting)[3:]


Arrival = tuple[Feed, bytes, int]
"""A message's feed, its bytes, and its arrival time on any monotonic clock [ns]."""


def choose_vehicle(scenario: Scenario, name: str | None, source: str) -> VehicleSpec:
    """Find a vehicle by name. With none: the only one that has tasks, or else the only one."""
    vehicles = {each.name: each for each in scenario.vehicles}
    if name is not None and name not in vehicles:
        raise InputError(f'{source}: has no vehicle "{name}". {suggest(name, vehicles)}')
    names = [name] if name else list(dict.fromkeys(map(scenario.vehicle_for, scenario.tasks)) or vehicles)
    if len(names) != 1:
        cure = f"Give --vehicle as one of: {', '.join(names[:12])}."
        raise InputError(f"{source}: has more than one vehicle. {cure}" if names else f"{source}: has no vehicle.")
    return vehicles[names[0]]


@dataclass
class Traffic:
    """Message statistics for one topic."""

    feed: Feed
    messages: int = 0
    invalid: int = 0
    restamped: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    latest: int | None = None
    longest_gap: int = 0


class Navigator:
    def __init__(self, prepared: Prepared, vehicle: VehicleSpec, source: str, timeline: Timeline) -> None:
        self.scenario, self.vehicle, self.timeline = (scenario := prepared.scenario), vehicle, timeline
        self.wiring, start = Wiring(scenario, vehicle), np.array(vehicle.position)
        self.tasks = [task for task in scenario.tasks if scenario.vehicle_for(task) == vehicle.name]
        self._briefing = briefing_for(make_body(vehicle, scenario), start, self.tasks, prepared)
        self.pilot = MissionPilot(self._briefing)
        if self.pilot.finished and self.pilot.remarks:
            raise InputError(f'{source}: as "{vehicle.name}" is fitted, {self.pilot.remarks[0]}.')
        head = np.array([0.0, 0.0, scenario.water.level - 1.5])
        if station := find_station(prepared.landmarks):
            head = station.fittings.get("transceiver", station.pose)[:3, 3]
        site = Site(scenario, start, head, lambda: self.state.rotation[2])
        self._instruments = {name: Instrument(spec, site) for name, spec in self.wiring.sensors.items()}
        self.imu = next(iter(self._instruments))
        self.timeout = max(scenario.ros.timeout, 3.0 / (self.wiring.sensors[self.imu].rate_hz or 1.0))
        """With no IMU message for this long, commands are zero [s]."""

        self._ticks = max(round(CONTROL_PERIOD / scenario.dt), 1)
        self.steps, self.time, self._heard = 0, 0.0, 0.0
        self.action, self.commands = Action(), np.zeros(vehicle.model.num_actuators)
        self.logbook: Logbook | None = None
        self.traffic: dict[str, Traffic] = {}
        self.used = set(filter(self.uses, self._instruments))
        """The sensors that the pilot has needed at some time."""
        self.estimate_error, self._truth = Spread(), (-math.inf, np.zeros(3))
        self.faults: list[str] = []
        self.stopped_by: str | None = None
        """Why it stopped. Callers may set this too."""

    @property
    def state(self) -> Estimator:
        return self.pilot.world_model.state

    @property
    def stamp(self) -> int:
        """The stamp of the latest control step [ns]."""
        return (self.timeline.zero or 0) + round(self.time * 1e9)

    @property
    def silent(self) -> bool:
        """Whether the IMU had been silent for too long at the latest control step."""
        return self.time - self._heard > self.timeout

    def uses(self, sensor: str | None) -> bool:
        return sensor is None or self.pilot.uses(sensor)

    def obstacle(self, heard: Collection[str | None], offered: Offered) -> str | None:
        """Why the pilot cannot run on these sensors alone, if it cannot. A trial pilot is built to find out."""

        def objection(sensors: Collection[str | None]) -> str | None:
            airframe = self._briefing.airframe
            mounts = tuple(each for each in airframe.mounts if each.name in sensors)
            trial = MissionPilot(replace(self._briefing, airframe=replace(airframe, mounts=mounts)))
            return trial.remarks[0] if trial.finished and trial.remarks else None

        if (remark := objection(heard)) is None and self.imu in heard:
            return None
        sensors = self.wiring.sensors.keys()
        absent = [name for name in sensors if name not in heard]
        needed = [name for name in absent if name == self.imu or objection(sensors - {name})] or absent
        causes = "; ".join(self.wiring.absence(name, offered) for name in needed)
        return f"{remark or 'the pilot is timed by its first IMU'}: {causes}"

    def take(self, arrivals: Iterable[Arrival]) -> None:
        """Ingest messages that arrived at about the same time, in any order."""
        parsed = []
        for feed, data, arrived in arrivals:
            traffic = self.traffic.get(feed.topic) or self.traffic.setdefault(feed.topic, Traffic(feed))
            traffic.messages += 1
            try:
                content = self.wiring.parse(feed.type, data)
            except UnusableError as error:
                traffic.refused[str(error)] += 1
                continue
            parsed.append((content.header.stamp.sec * 10**9 + content.header.stamp.nanosec, arrived, feed, content))
        for stamp, arrived, feed, content in sorted(parsed, key=lambda each: (each[0], each[2].rank)):
            try:
                if feed.sensor == self.imu:
                    self.timeline.put_imu(feed, stamp, arrived, content)
                else:
                    self.traffic[feed.topic].restamped += self.timeline.put(feed, stamp, arrived, content)
            except UnusableError as error:
                self.traffic[feed.topic].refused[str(error)] += 1
            if self.timeline.restarted:
                self.stopped_by = self.stopped_by or "reset"
                return
            self._hand_out()

    def _hand_out(self, everything: bool = False) -> None:
        for nanoseconds, feed, content in self.timeline.due(everything):
            traffic, time = self.traffic[feed.topic], self._seconds(nanoseconds)
            try:
                gap = 1 if traffic.latest is None else nanoseconds - traffic.latest
                if gap <= 0 and not traffic.restamped:
                    raise UnusableError("their stamps are no later than those before them")
                traffic.longest_gap = max(traffic.longest_gap, gap)
                traffic.latest = nanoseconds
                self._act_until(time - 1e-9)
                self._sense(feed, time, content)
            except UnusableError as error:
                traffic.refused[str(error)] += 1

    def _seconds(self, nanoseconds: int) -> float:
        """Convert to seconds. A simulated stamp maps back to its exact float, so that replay is deterministic."""
        on_tick = round(nanoseconds / 1e9 / self.scenario.dt) * self.scenario.dt
        return on_tick if round(on_tick * 1e9) == nanoseconds else nanoseconds / 1e9

    def _sense(self, feed: Feed, time: float, content: Any) -> None:
        if feed.sensor is None:
            self._truth = time, xyz(content.pose.pose.position)
            self.estimate_error.add(min(math.dist(self._truth[1], self.pilot.position), 1e9))
        elif feed.source is None:
            self._instruments[feed.sensor].aside = time, content
        elif self.uses(feed.sensor) and self.stopped_by != "divergence":
            with np.errstate(all="ignore"):
                reading = feed.source.read(content, time, self._instruments[feed.sensor])
            self.traffic[feed.topic].invalid += not reading.valid[0]
            self._heard = time if feed.sensor == self.imu else self._heard
            self.pilot.sense(feed.sensor, reading)

    def catch_up(self, everything: bool = False) -> None:
        """Run control steps up to the IMU's latest reading. At the end, `everything` first flushes the buffer."""
        self._hand_out(everything)
        self._act_until(self._heard + 1e-9)

    def _act_until(self, end: float) -> None:
        period = self._ticks * self.scenario.dt
        while (time := self.steps * self._ticks * self.scenario.dt) <= end and self.stopped_by != "divergence":
            self.time = time
            if not (silent := self.silent) and self.tasks:
                self.action = self.pilot.act(time)
                self.used.update(filter(self.uses, self._instruments))
            commands = None if silent else self.action.commands
            if not np.isfinite(self.pilot.position).all() or (commands is not None and np.isnan(commands).any()):
                self.stopped_by, commands = "divergence", None
                self.faults.append(f"the estimate diverged at t = {time:.2f} s")
            self.commands = np.zeros(len(self.commands)) if commands is None else np.clip(commands, -1.0, 1.0)
            self._log(self.steps % max(round(RECORD_PERIOD / period), 1) == 0 and not silent)
            self.steps = max(self.steps + 1, math.floor(end / period) if silent else 0)

    def _log(self, with_estimate: bool) -> None:
        if self.logbook is None:
            return
        phase = self.pilot.phases[-1][1] if self.pilot.phases else ""
        if self.tasks:
            self.logbook.add_commands(self.time, self.stamp, self.commands, phase)
        if with_estimate:
            truth: Array | None = self._truth[1] if abs(self.time - self._truth[0]) < RECORD_PERIOD - 1e-6 else None
            state = self.state
            self.logbook.add_estimate(self.time, self.stamp, self.pilot.position, state.rotation, state.velocity, truth)
