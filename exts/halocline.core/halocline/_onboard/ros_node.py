"""The mission pilot as a ROS 2 node, as on a vehicle's onboard computer."""

import json
import time
from collections.abc import Callable
from contextlib import suppress

from halocline._bridges.ros.client import Client
from halocline._bridges.ros.link import LinkError
from halocline._messages.catalog import SET_BOOL, TRIGGER
from halocline._messages.decode import UnusableError
from halocline._messages.wiring import COMMANDS, LISTENED, ODOMETRY, Feed
from halocline._onboard.pilot import Arrival, Navigator, Timeline

_PAIRING = 20_000_000
"""How long a reading waits for its other part, which comes on another topic [ns]."""
_LOOK, _EXPLAIN, _GONE, _ANSWER = 0.5, 5.0, 5.0, 2.0
"""By the wall clock [s]: between looks at the graph; before saying what is awaited; for an IMU that has left the
graph to come back; and for a service to answer."""
_STRING = "std_msgs/msg/String"
TYPES = {_STRING, *LISTENED}


def timeline_for_nodes() -> Timeline:
    return Timeline(hold=0, lag=_PAIRING)


class Onboard:
    def __init__(self, navigator: Navigator, client: Client, tell: Callable[[str], None]) -> None:
        self._navigator, self._wiring, self._client, self._tell = navigator, navigator.wiring, client, tell
        self.offered: dict[str, list[str]] = {}
        """Every topic that has been seen."""
        self._feeds: dict[tuple[str, str], Feed] = {}
        self._imu_is_there = self._flying = self._silent = False
        self._look_at, self._heard_at, self._sent_steps = 0.0, time.monotonic(), 0
        self._released, self._lamps_on, self._marks = False, False, 0
        self._ended_by: str | None = None
        """Why a simulator says that its run is over."""

    def fly(self, on_progress: Callable[[Navigator], None]) -> None:
        navigator, name = self._navigator, self._wiring.name
        self._wiring.warm_up()
        try:
            self._client.advertise(name("estimate"), ODOMETRY)
            if navigator.tasks:
                self._client.advertise(name("thrusters"), COMMANDS)
                for service, kind in (("release", TRIGGER), ("mark", TRIGGER), ("lamps", SET_BOOL)):
                    self._client.expect_service(name(service), kind)
            self._wait_for_sensors()
            while not navigator.stopped_by:
                self._step(self._receive())
                navigator.stopped_by = navigator.stopped_by or self._ending()
                on_progress(navigator)
        except LinkError as error:
            navigator.stopped_by = "ROS 2"
            navigator.faults.append(str(error).rstrip("."))
        finally:
            with suppress(LinkError):
                self._halt()
                self._client.finish_calls(_ANSWER)
        self._judge()

    def _receive(self) -> list[Arrival]:
        if time.monotonic() >= self._look_at:
            self._look_at, offered = time.monotonic() + _LOOK, self._client.offered()
            self.offered |= offered
            self._feeds = {(each.topic, each.type): each for each in self._wiring.feeds(self.offered)}
            self._imu_is_there = any(each.sensor == self._navigator.imu for each in self._wiring.feeds(offered))
        mission = self._wiring.mission, _STRING
        wanted = {key for key, feed in self._feeds.items() if self._navigator.uses(feed.sensor)}
        self._client.listen_to(wanted | ({mission} if _STRING in self.offered.get(mission[0], ()) else set()))
        arrivals = []
        for key, data in self._client.receive():
            if key == mission:
                with suppress(UnusableError, ValueError, KeyError, TypeError, RecursionError):
                    self._ended_by = json.loads(self._wiring.parse(_STRING, data).data)["ended_by"]
            elif key in self._feeds:
                arrivals.append((self._feeds[key], data, time.monotonic_ns()))
        return arrivals

    def _wait_for_sensors(self) -> None:
        navigator, heard, explain_at = self._navigator, set[str | None](), time.monotonic() + _EXPLAIN
        self._tell(f'{self._client.describe()} waits for the readings of "{navigator.vehicle.name}".')
        while not navigator.stopped_by:
            arrivals = self._receive()
            fresh = {feed.sensor for feed, _, _ in arrivals if feed.source is not None} - heard
            heard |= fresh
            if fresh and navigator.obstacle(heard, self.offered) is None:
                self._flying, self._heard_at = True, time.monotonic()
                self._tell("Flying." if navigator.tasks else "It has no tasks, so it only estimates, until Ctrl-C.")
                return self._step(arrivals)
            if time.monotonic() >= explain_at:
                explain_at = float("inf")
                self._tell(f"Still waiting, as {navigator.obstacle(heard, self.offered)}.")

    def _step(self, arrivals: list[Arrival]) -> None:
        navigator, name, now = self._navigator, self._wiring.name, time.monotonic()
        navigator.take(arrivals)
        navigator.catch_up()
        if navigator.steps == self._sent_steps:
            if now - self._heard_at > navigator.timeout and not self._silent:
                self._silent = True
                self._tell(f"The readings have stopped at t = {navigator.time:.2f} s, so commands are zero.")
                self._halt()
            return
        self._sent_steps, self._heard_at, self._silent = navigator.steps, now, False
        if navigator.tasks:
            self._client.publish(name("thrusters"), self._wiring.commands(navigator.commands))
        state = navigator.state
        motion = navigator.pilot.position, state.rotation, state.velocity, state.spin_b
        if not navigator.silent:
            self._client.publish(name("estimate"), self._wiring.odometry(navigator.stamp, *motion))

        action = navigator.action
        if action.released and not self._released:
            self._client.call(name("release"))
        if action.lamps_on != self._lamps_on:
            self._client.call(name("lamps"), action.lamps_on)
        for _ in action.marks[self._marks :]:
            # The service marks where the vehicle is, so a call that came late would be wrong.
            self._client.call(name("mark"), patience=_ANSWER)
        self._released, self._lamps_on, self._marks = action.released, action.lamps_on, len(action.marks)

    def _halt(self) -> None:
        if self._navigator.tasks and self._flying:
            self._client.publish(self._wiring.name("thrusters"), self._wiring.commands(0.0 * self._navigator.commands))

    def _ending(self) -> str | None:
        navigator = self._navigator
        if self._ended_by:
            return "tasks done" if self._ended_by == "tasks done" else "end of the simulation"
        # A finished pilot may still have to keep a multirotor hovering.
        if navigator.tasks and navigator.pilot.finished and navigator.action.commands is None:
            return "pilot finished"
        if navigator.tasks and not navigator.pilot.finished and navigator.time >= navigator.scenario.rules.time_limit:
            return "time limit"
        gone = not self._imu_is_there and time.monotonic() - self._heard_at > _GONE
        return "readings stopped" if gone else None

    def _judge(self) -> None:
        navigator = self._navigator
        if not self._flying:
            navigator.faults.append("the readings that the pilot needs never came")
        elif navigator.tasks and navigator.stopped_by != "tasks done":
            navigator.faults += navigator.pilot.remarks + ["the pilot had not finished"] * (
                not navigator.pilot.finished
            )
