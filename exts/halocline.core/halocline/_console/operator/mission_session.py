"""The console during a mission: dispatches clients' commands to `_do_NAME` methods, and publishes state."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from halocline._bridges.base import Bridge, Host
from halocline._console.operator import instruments
from halocline._console.operator.cells import Cells
from halocline._console.operator.connections import Message, Page, Switchboard
from halocline._console.operator.feeds import WIDEST, Feeds, list_feeds
from halocline._console.operator.teleop import Hands
from halocline._console.scene.packing import live_state
from halocline._errors import InputError
from halocline._messages.catalog import catalog_of
from halocline._runner.run import CONTROL_PERIOD, Run
from halocline._sensors.base import Sensor
from halocline._sim.vehicle import Kinematics

_STATE_PERIOD, _READOUT_PERIOD, _MAP_PERIOD = 0.035, 0.1, 0.5
"""Publishing periods, in wall-clock time [s]."""
_PACE_SPAN = 3.0


def _given(order: Message, key: str, kind: type, among: Any = None) -> Any:
    if type(value := order.get(key)) is not kind or (among is not None and value not in among):
        raise InputError(f'The order "{order["do"]}" needs a proper "{key}".')
    return value


class Desk(Bridge):
    """Bridge between a run and the console's clients. The run stays paused until a client is ready."""

    name, period = "console", CONTROL_PERIOD

    def __init__(self, board: Switchboard, feeds: Feeds, kinematics: Kinematics, vehicle: int, about: Message) -> None:
        self._board, self._feeds, self._kinematics = board, feeds, kinematics
        self._first, self._about = vehicle, about
        self._begun = self._was_kinematic = False
        self._due = dict.fromkeys(("state", "readouts", "map"), 0.0)
        self._clocks: deque[tuple[float, float]] = deque()
        self._answered: Any = None
        self._restarts = self._pictures = 0

    def open(self, host: Host) -> None:
        assert isinstance(host, Run)
        self._run, self._sim, self._catalog = host, host.sim, catalog_of(host.sim)
        self._cells, self._pictures = Cells(self._catalog.map), self._feeds.count
        self._cells.clear()
        self._feed_names = {each["feed"] for each in list_feeds(self._sim)}
        self._hands = {seat.vehicle.name: Hands(seat, self._kinematics) for seat in host.seats}
        self._at_hand = list(self._hands.values())[self._first]
        seat = self._at_hand.seat
        if seat.flown_by not in {"ros", "ardupilot"} & set(instruments.pilots_of(host, seat)):
            seat.give("teleop")
        host.pause(True)
        self._board.show("mission", **self._about, **instruments.fittings(host, self._hands))

    @property
    def paces(self) -> bool:
        return True

    def wants(self, sensor: Sensor) -> bool:
        return sensor in self._catalog.mappers

    def take(self, sensor: Sensor, reading: Any) -> None:
        self._catalog.map.insert(sensor)

    def exchange(self) -> None:
        self._send_what_is_due()
        for page, order in self._board.orders():
            try:
                self._obey(page, order)
            except InputError as error:
                self._board.note(str(error), to=page)
        for hands in self._hands.values():
            hands.fly()
        self._feeds.beat(self._sim)

    def _send_what_is_due(self) -> None:
        now, due, run = time.monotonic(), self._due, self._run
        if now >= due["map"]:
            due["map"] = now + _MAP_PERIOD
            if changes := self._cells.changes():
                self._board.send({"type": "cells"}, changes)
        if self._board and now >= due["readouts"]:
            due["readouts"] = now + _READOUT_PERIOD
            clock = {"paused": run.paused and self._begun, "pace": self._pace(now), "answered": self._answered}
            figures = instruments.readouts(run, self._at_hand)
            self._board.send({"type": "readouts", **figures, **clock}, replaces="readouts")
        if self._board and now >= due["state"]:
            due["state"] = now + (_MAP_PERIOD if run.paused else _STATE_PERIOD)
            state, animals = live_state(self._sim)
            self._board.send({"type": "state", "state": state}, animals, replaces="state")

    def _pace(self, now: float) -> float | None:
        """The real-time factor over the last few seconds."""
        clocks = self._clocks
        clocks.clear() if self._run.paused else clocks.append((now, self._sim.time))
        while len(clocks) > 2 and now - clocks[1][0] > _PACE_SPAN:
            clocks.popleft()
        span = now - clocks[0][0] if clocks else 0.0
        return round((self._sim.time - clocks[0][1]) / span, 3) if span > _PACE_SPAN else None

    def _obey(self, page: Page, order: Message) -> None:
        action: Callable[[Page, Message], None] | None = getattr(self, f"_do_{order['do']}", None)
        if action is None:
            raise InputError("The simulator does not know that order.")
        action(page, order)
        if order["do"] != "sticks":
            self._due["readouts"] = self._due["state"] = 0.0

    def _do_hello(self, page: Page, order: Message) -> None:
        pass

    def _do_goodbye(self, page: Page, order: Message) -> None:
        self._at_hand.let_go(page)
        self._feeds.watch(page, {})

    def _do_ready(self, page: Page, order: Message) -> None:
        self._board.send({"type": "cells", "anew": True}, self._cells.everything(), to=page)
        if not self._begun:
            self._begun = True
            self._run.pause(False)

    def _do_watch(self, page: Page, order: Message) -> None:
        widths = _given(order, "feeds", dict)
        if not widths.keys() <= self._feed_names or not all(type(each) is int for each in widths.values()):
            raise InputError("There is no such camera or sonar.")
        self._feeds.watch(page, {feed: min(max(width, 16), WIDEST) for feed, width in widths.items()})

    def _do_sticks(self, page: Page, order: Message) -> None:
        sticks = _given(order, "sticks", list)
        if len(sticks) != 6 or not all(type(each) in (int, float) and abs(each) <= 1 for each in sticks):
            raise InputError("Sticks are six numbers from -1 to 1.")
        self._at_hand.steer(page, np.array(sticks, dtype=float))
        # Each stick movement has a sequence number, and the readouts that acknowledge it show the resulting thrust.
        if "number" in order and (number := _given(order, "number", int)) != self._answered:
            self._answered, self._due["readouts"] = number, 0.0

    def _do_let_go(self, page: Page, order: Message) -> None:
        self._at_hand.let_go(page)

    def _do_hold(self, page: Page, order: Message) -> None:
        self._at_hand.hold(_given(order, "what", str, ("depth", "heading")), _given(order, "on", bool))

    def _do_kinematic(self, page: Page, order: Message) -> None:
        self._at_hand.kinematic = _given(order, "on", bool)
        self._was_kinematic |= self._at_hand.kinematic

    def _do_release(self, page: Page, order: Message) -> None:
        self._at_hand.seat.vehicle.release()

    def _do_mark(self, page: Page, order: Message) -> None:
        self._board.note(self._run.mark(self._at_hand.seat.vehicle.name))

    def _do_lamp(self, page: Page, order: Message) -> None:
        vehicle = self._at_hand.seat.vehicle
        vehicle.switch_lamp(_given(order, "name", str, vehicle.lamps), _given(order, "on", bool))

    def _do_pilot(self, page: Page, order: Message) -> None:
        seat = self._at_hand.seat
        if (pilot := _given(order, "pilot", str, instruments.pilots_of(self._run, seat))) == seat.flown_by:
            return
        before = seat.flown_by
        seat.give(pilot)
        if pilot == "mission" and (seat.pilot is None or seat.pilot.finished):
            # A pilot that has finished would end the mission.
            cause = "; ".join(seat.pilot.remarks) if seat.pilot else "it has no task left"
            seat.give(before)
            raise InputError(f"The mission pilot cannot take over: {cause}.")

    def _do_vehicle(self, page: Page, order: Message) -> None:
        chosen = self._hands[_given(order, "name", str, self._hands)]
        self._at_hand.let_go()
        self._at_hand = chosen

    def _do_pause(self, page: Page, order: Message) -> None:
        self._run.pause(_given(order, "on", bool))

    def _do_restart(self, page: Page, order: Message) -> None:
        self._run.restart()

    def _do_back(self, page: Page, order: Message) -> None:
        self._run.stopped_by = self._run.stopped_by or "operator"

    def restarted(self) -> None:
        for seat in self._run.seats:
            hands = self._hands[seat.vehicle.name]
            hands.seat = seat
            hands.let_go()
        self._was_kinematic = any(each.kinematic for each in self._hands.values())
        self._restarts += 1
        self._clocks.clear()
        self._cells.clear()
        self._board.send({"type": "cells", "anew": True})
        self._run.pause(False)

    def close(self) -> None:
        self._feeds.forget()
        for vehicle in self._sim.vehicles.values():
            self._kinematics.move(vehicle, None)

    def describe(self) -> str:
        return "a page is open" if self._board else "no page is open"

    def report(self) -> Any:
        pictures = self._feeds.count - self._pictures
        return {"kinematic": self._was_kinematic, "restarts": self._restarts, "pictures": pictures}
