"""Mission executive: carries out the goals of a `MissionConfig` in order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np

from halocline._autonomy.behaviors.guidance import Guidance, Manoeuvre
from halocline._autonomy.behaviors.inspection import Inspection, Sighting, find_bin, find_pinger
from halocline._autonomy.behaviors.landing import Airmanship
from halocline._autonomy.control.controllers import Flying, Hovering, drive_for, hovers
from halocline._autonomy.estimation.eskf import NAVIGATION
from halocline._autonomy.estimation.world_model import Perception, Report
from halocline._autonomy.planning.indoor_planner import Indoors
from halocline._autonomy.planning.waypoint_following import Failure, Legs, Waypoint
from halocline._autonomy.types import Briefing, Goal, Reckoning, Setpoint, unit
from halocline._frames import Array

_NEEDS = {"underwater": ("imu", "compass", "pressure"), "air": ("imu", "compass", "gps")}
_DIVE_DEPTH = 1.5
_INDOOR_VOXEL = 0.1
_LONGEST_STEP = 0.1
_IMU_SILENCE = 0.5
"""After this long without the IMU, the attitude is unknown and the motors stop [s]."""
_WAIT_FOR_GPS = 8.0
"""A multirotor hovers on its IMU for this long, and then lands [s]."""


@dataclass
class Action:
    commands: Array | None = None
    released: bool = False
    lamps_on: bool = False
    marks: list[tuple[int, Array]] = field(default_factory=list)
    """The index of each goal that has been marked, and where."""


class MissionPilot:
    """The autonomous pilot: readings in, actuator commands out. `act` and the readings share a clock, of any epoch."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing, frame = briefing, briefing.airframe
        self._drive = Hovering(frame) if hovers(frame) else drive_for(frame)
        handling = self._drive.handling
        inside = briefing.building is not None and (hovers(frame) or frame.medium == "ground")
        self.world_model = Perception(briefing, _INDOOR_VOXEL if inside else handling.margin(frame) / 4)
        self._guide = Guidance(briefing, self.world_model, handling.cruise)
        self._legs = Legs(self._guide, handling, self._announce)
        self._indoors = Indoors(self._guide, handling, self._legs, self._announce) if inside else None
        drive = self._drive
        self._air = Airmanship(self._guide, self._legs, drive, self._announce) if isinstance(drive, Flying) else None
        self.action, self.finished = Action(), False
        self.phases: list[tuple[float, str]] = []
        self.remarks: list[str] = []
        """Why goals were left undone."""
        self.sighting: Sighting | None = None
        self._began: float | None = None
        self._mission: Iterator[Setpoint] = self._fly()
        self._forced_down = False

        fitted = {mount.type for mount in frame.mounts}
        lacking = [kind for kind in _NEEDS.get(frame.medium, ("imu", "compass")) if kind not in fitted]
        if not frame.channels:
            lacking.append("thrusters")
        elif not isinstance(drive, Hovering) and not (handling.cruise and drive.fastest_turn):
            lacking.append("rotors that can lift and turn it" if self._air else "a way both to go ahead and to steer")
        if lacking:
            self.remarks.append(f"the pilot cannot fly without {' and '.join(lacking)}")
            self._mission, self._air, self.finished = iter(()), None, True

    @property
    def position(self) -> Array:
        """The estimated position."""
        return self.world_model.state.position

    @property
    def camera(self) -> str | None:
        """The name of the camera used for vision."""
        return self.world_model.camera

    @property
    def obstacles(self) -> Array:
        """The occupancy map's points, world frame, shape (points, 3)."""
        return self.world_model.map.occupied

    def uses(self, name: str) -> bool:
        """Whether this sensor's readings are needed at present. Others are ignored."""
        return self.world_model.uses(name) and (not self.finished or self.world_model.mounts[name].type in NAVIGATION)

    def sense(self, name: str, reading: Any) -> None:
        if self.uses(name):
            self.world_model.update(name, reading)

    def report(self) -> Report:
        state = self.world_model.state
        return Report(state.time, state.position, state.velocity.copy(), state.rotation)

    def hear(self, vehicle: str, report: Report) -> None:
        self.world_model.reports[vehicle] = report

    def act(self, time: float) -> Action:
        """Run one control step, once readings have come. After the mission a multirotor still hovers, or stays down."""
        state, self.action.commands = self.world_model.state, None
        if self._began is None:
            self._began = self._guide.time = time
        dt, self._guide.time = min(max(time - self._guide.time, 0.0), _LONGEST_STEP), time
        state.reckoning = Reckoning(np.zeros(3), 30.0 if self._air else 1.0)
        if not state.ready or time - state.time > _IMU_SILENCE:
            if not self.finished and time - self._began > _IMU_SILENCE:
                self._announce("no IMU" if state.ready else "waiting for sensors")
        elif (setpoint := self._next_setpoint()) is not None:
            self.action.commands = self._drive.commands(setpoint, state, dt)
            state.reckoning = self._drive.reckoning
        return self.action

    def _next_setpoint(self) -> Setpoint | None:
        state = self.world_model.state
        if self._air is not None and not (state.aided or self._forced_down):
            if state.unaided_for < _WAIT_FOR_GPS:
                self._announce("no GPS")
                return Setpoint(np.zeros(3), state.yaw)
            self._mission, self._forced_down = self._come_down(self._air), True
        setpoint = next(self._mission, None)
        if setpoint is None and not self.finished:
            self.finished = True
            self._mission = self._air.hover() if self._air else iter(())
            return next(self._mission, None)
        return setpoint

    def _announce(self, phase: str) -> None:
        if not self.phases or self.phases[-1][1] != phase:
            self.phases.append((self._guide.time, phase))

    def _come_down(self, air: Airmanship) -> Manoeuvre[None]:
        if not self.finished:
            self.remarks.append("the GPS was lost, so the pilot gave up and came down")
        yield from air.descend(self._guide.here, None)

    def _fly(self) -> Manoeuvre[None]:
        guide, goals = self._guide, self._briefing.goals
        self.action.released = self.action.lamps_on = True
        if self._indoors is not None:
            yield from self._indoors.look_about()
        elif isinstance(self._drive, Hovering):
            self._announce("dive")
            yield from guide.change_height(min(guide.here[2], self._briefing.water_level - _DIVE_DEPTH))
        for index, goal in self._in_turn():
            if self._air is not None and (index == 0 or goals[index - 1].type == "land"):
                known = goal.type != "land" and goal.position is not None and not goal.any_height
                yield from self._air.take_off(goal.position[2] if known and goal.position is not None else None)
            if failure := (yield from self._do(index, goal)):
                self.remarks.append(failure if goal.type == "mark" else f"task {index + 1}, {goal.type}: {failure}")

    def _in_turn(self) -> Iterator[tuple[int, Goal]]:
        """Yield the goals in order. Consecutive visits go nearest first, unless the mission is `ordered`."""
        left = list(enumerate(self._briefing.goals))
        while left:
            visits = list(takewhile(lambda goal: goal.type == "visit", (goal for _, goal in left)))
            yield left.pop(
                self._indoors.nearest(visits) if self._indoors and visits and not self._briefing.ordered else 0
            )

    def _do(self, index: int, goal: Goal) -> Manoeuvre[Failure]:
        guide, later, rov = self._guide, self._briefing.goals[index + 1 :], isinstance(self._drive, Hovering)
        if goal.pinger_khz is not None and self.world_model.has_ears and goal.type in ("reach", "surface", "mark"):
            if (found := (yield from find_pinger(guide, self._legs, goal, self._drive.handling.turn_radius))) is None:
                return "the hydrophone did not hear the pinger"
            if goal.type == "mark":
                self.action.marks.append((index, found))
                return None
            goal = replace(goal, position=found, model=None)
        if goal.type == "visit":
            if self._indoors is None:
                return "only a rover or an ROV that starts in a room can"
            failure = yield from self._indoors.go_to(goal, f"visit {goal.room}")
            return failure and f"{goal.room}: {failure}"
        if goal.type == "reach":
            assert goal.position is not None
            number = sum(each.type == "reach" for each in self._briefing.goals[: index + 1])
            if goal.altitude is not None and self._briefing.airframe.medium != "underwater":
                return "only a vehicle that dives can keep an altitude"
            if self._indoors is not None and goal.altitude is None:
                failure = yield from self._indoors.go_to(goal, f"waypoint {number}")
                if rov and not (failure or goal.any_height):
                    yield from guide.change_height(goal.position[2])
                return failure
            waypoint = Waypoint(goal.position, goal.radius, f"waypoint {number}", not later, goal.any_height)
            return (yield from self._legs.go_to(replace(waypoint, altitude=goal.altitude)))
        if goal.type == "land":
            return (yield from self._air.land(goal)) if self._air else "only a multirotor can"
        if not rov:
            return (yield from self._do_under_way(goal))
        if goal.type == "mark":
            return (yield from self._mark(index, goal))
        self._announce({"pass": "gates"}.get(goal.type, goal.type))
        if goal.type == "pass":
            yield from guide.pass_gate(goal, later[0].position if later else None)
        elif goal.type == "touch":
            yield from guide.touch(goal)
        else:
            yield from guide.surface(goal)
        return None

    def _do_under_way(self, goal: Goal) -> Manoeuvre[Failure]:
        """Do an ROV's task as waypoint legs, as far as another kind of vehicle can."""
        here, frame, handling = self._guide.here, self._briefing.airframe, self._drive.handling
        if goal.type == "pass" and goal.position is not None:
            axis = np.append(unit(goal.yaw), 0.0)
            axis *= math.copysign(handling.lookahead, (goal.position - here) @ axis)
            for steps, radius in ((-3.0, handling.lookahead), (0.0, goal.size[1] / 2), (1.5, handling.lookahead)):
                if failure := (yield from self._legs.go_to(Waypoint(goal.position + steps * axis, radius, "gates"))):
                    return failure
            return None
        if goal.type == "surface" and frame.medium == "underwater" and handling.climb:
            level = self._briefing.water_level
            run = (level - here[2]) * 1.5 * handling.cruise / handling.climb + 3.0 * handling.lookahead
            spot = here[:2] + run * unit(self.world_model.state.yaw) if goal.position is None else goal.position[:2]
            # It is up before it gets there.
            early = spot - 2.0 * handling.lookahead * unit(math.atan2(*(spot - here[:2])[::-1]))
            yield from self._legs.go_to(Waypoint(np.append(early, level - 0.1), handling.lookahead, "surface"))
            return (yield from self._legs.go_to(Waypoint(np.append(spot, level - 0.1), goal.radius, "surface")))
        return f"only an ROV can {goal.type}" if goal.type != "surface" else "it cannot dive"

    def _mark(self, index: int, goal: Goal) -> Manoeuvre[Failure]:
        if goal.model not in ("pipeline", "bin"):
            self._announce("locate")
            found = yield from self._guide.close_on(goal)
            missed = "the forward sonar did not find the prop to mark"
        elif self.world_model.camera is None:
            found, missed = None, f"there is no down camera to find the {'bin' if goal.model == 'bin' else 'leak'} with"
        elif goal.model == "bin":
            found, missed = (yield from find_bin(self._guide, self._legs, goal)), "the down camera showed no bin"
        else:
            self.sighting = yield from Inspection(self._guide, goal, self._turn_back_time(index), self._announce).run()
            found, missed = self.sighting.position if self.sighting else None, "the down camera showed no leak"
        if found is None:
            return missed
        self.action.marks.append((index, found))
        return None

    def _turn_back_time(self, index: int) -> float:
        """When to abandon the search, leaving time to reach the later goals from the far corner of its area."""
        goal, later = self._briefing.goals[index], self._briefing.goals[index + 1 :]
        assert goal.area is not None
        route = np.reshape([each.position[:2] for each in later if each.position is not None], (-1, 2))
        corners = np.reshape(goal.area, (2, 2))
        first = np.linalg.norm(np.abs(corners - route[0]).max(axis=0)) if len(route) else 0.0
        distance = first + np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
        end = (self._began or 0.0) + self._briefing.time_limit
        return float(end - 1.2 * distance / self._guide.cruise - 10.0 * len(later))
