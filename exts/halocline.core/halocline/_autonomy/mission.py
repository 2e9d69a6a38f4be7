"""Mission executive: carries out the goals of a `MissionConfig` in order."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

import numpy as np

from halocline._autonomy.behaviors.guidance import Behavior, Guidance
from halocline._autonomy.behaviors.inspection import LeakDetection, PipeInspection, find_bin, find_pinger
from halocline._autonomy.behaviors.landing import TakeoffLanding
from halocline._autonomy.control.controllers import MultirotorController, RovController, is_rov, make_controller
from halocline._autonomy.estimation.eskf import NAV_SENSORS
from halocline._autonomy.estimation.world_model import SharedOdometry, WorldModel
from halocline._autonomy.planning.indoor_planner import IndoorPlanner
from halocline._autonomy.planning.waypoint_following import FailureReason, Waypoint, WaypointFollower
from halocline._autonomy.types import Goal, MissionConfig, ModelVelocity, Setpoint, unit
from halocline._frames import Array

_REQUIRED_SENSORS = {"underwater": ("imu", "compass", "pressure"), "air": ("imu", "compass", "gps")}
_DIVE_DEPTH = 1.5
_INDOOR_VOXEL = 0.1
_MAX_DT = 0.1
_IMU_TIMEOUT = 0.5
"""After this long without the IMU, the attitude is unknown and the motors stop [s]."""
_GPS_TIMEOUT = 8.0
"""A multirotor hovers on its IMU for this long, and then lands [s]."""


@dataclass
class PilotAction:
    commands: Array | None = None
    released: bool = False
    lamps_on: bool = False
    marks: list[tuple[int, Array]] = field(default_factory=list)
    """The index of each goal that has been marked, and where."""


class MissionPilot:
    """The autonomous pilot: readings in, actuator commands out. `act` and the readings share a clock, of any epoch."""

    def __init__(self, config: MissionConfig) -> None:
        self._config, params = config, config.vehicle
        self._controller = RovController(params) if is_rov(params) else make_controller(params)
        limits = self._controller.limits
        inside = config.building is not None and (is_rov(params) or params.medium == "ground")
        self.world_model = WorldModel(config, _INDOOR_VOXEL if inside else limits.margin(params) / 4)
        self._guide = Guidance(config, self.world_model, limits.cruise)
        self._follower = WaypointFollower(self._guide, limits, self._set_phase)
        self._indoor = IndoorPlanner(self._guide, limits, self._follower, self._set_phase) if inside else None
        controller = self._controller
        self._air = (
            TakeoffLanding(self._guide, self._follower, controller, self._set_phase)
            if isinstance(controller, MultirotorController)
            else None
        )
        self.action, self.finished = PilotAction(), False
        self.phases: list[tuple[float, str]] = []
        self.failures: list[str] = []
        """Why goals were left undone."""
        self.leak: LeakDetection | None = None
        self._start_time: float | None = None
        self._mission: Iterator[Setpoint] = self._run_mission()
        self._failsafe = False

        fitted = {mount.type for mount in params.mounts}
        missing = [kind for kind in _REQUIRED_SENSORS.get(params.medium, ("imu", "compass")) if kind not in fitted]
        if not params.channels:
            missing.append("thrusters")
        elif not isinstance(controller, RovController) and not (limits.cruise and controller.max_yaw_rate):
            missing.append("rotors that can lift and turn it" if self._air else "a way both to go ahead and to steer")
        if missing:
            self.failures.append(f"the pilot cannot fly without {' and '.join(missing)}")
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
        return self.world_model.uses(name) and (not self.finished or self.world_model.mounts[name].type in NAV_SENSORS)

    def sense(self, name: str, reading: Any) -> None:
        if self.uses(name):
            self.world_model.update(name, reading)

    def odometry(self) -> SharedOdometry:
        state = self.world_model.state
        return SharedOdometry(state.time, state.position, state.velocity.copy(), state.rotation)

    def receive(self, vehicle: str, odometry: SharedOdometry) -> None:
        self.world_model.peers[vehicle] = odometry

    def act(self, time: float) -> PilotAction:
        """Run one control step, once readings have come. After the mission a multirotor still hovers, or stays down."""
        state, self.action.commands = self.world_model.state, None
        if self._start_time is None:
            self._start_time = self._guide.time = time
        dt, self._guide.time = min(max(time - self._guide.time, 0.0), _MAX_DT), time
        state.model_velocity = ModelVelocity(np.zeros(3), 30.0 if self._air else 1.0)
        if not state.ready or time - state.time > _IMU_TIMEOUT:
            if not self.finished and time - self._start_time > _IMU_TIMEOUT:
                self._set_phase("no IMU" if state.ready else "waiting for sensors")
        elif (setpoint := self._next_setpoint()) is not None:
            self.action.commands = self._controller.update(setpoint, state, dt)
            state.model_velocity = self._controller.model_velocity
        return self.action

    def _next_setpoint(self) -> Setpoint | None:
        state = self.world_model.state
        if self._air is not None and not (state.aided or self._failsafe):
            if state.unaided_for < _GPS_TIMEOUT:
                self._set_phase("no GPS")
                return Setpoint(np.zeros(3), state.yaw)
            self._mission, self._failsafe = self._failsafe_land(self._air), True
        setpoint = next(self._mission, None)
        if setpoint is None and not self.finished:
            self.finished = True
            self._mission = self._air.hover() if self._air else iter(())
            return next(self._mission, None)
        return setpoint

    def _set_phase(self, phase: str) -> None:
        if not self.phases or self.phases[-1][1] != phase:
            self.phases.append((self._guide.time, phase))

    def _failsafe_land(self, air: TakeoffLanding) -> Behavior[None]:
        if not self.finished:
            self.failures.append("the GPS was lost, so the pilot gave up and came down")
        yield from air.descend(self._guide.position, None)

    def _run_mission(self) -> Behavior[None]:
        guide, goals = self._guide, self._config.goals
        self.action.released = self.action.lamps_on = True
        if self._indoor is not None:
            yield from self._indoor.wait_for_scans()
        elif isinstance(self._controller, RovController):
            self._set_phase("dive")
            yield from guide.change_height(min(guide.position[2], self._config.water_level - _DIVE_DEPTH))
        for index, goal in self._ordered_goals():
            if self._air is not None and (index == 0 or goals[index - 1].type == "land"):
                known = goal.type != "land" and goal.position is not None and not goal.any_height
                yield from self._air.take_off(goal.position[2] if known and goal.position is not None else None)
            if failure := (yield from self._run_goal(index, goal)):
                self.failures.append(failure if goal.type == "mark" else f"task {index + 1}, {goal.type}: {failure}")

    def _ordered_goals(self) -> Iterator[tuple[int, Goal]]:
        """Yield the goals in order. Consecutive visits go nearest first, unless the mission is `ordered`."""
        left = list(enumerate(self._config.goals))
        while left:
            visits = list(takewhile(lambda goal: goal.type == "visit", (goal for _, goal in left)))
            yield left.pop(
                self._indoor.nearest_goal(visits) if self._indoor and visits and not self._config.ordered else 0
            )

    def _run_goal(self, index: int, goal: Goal) -> Behavior[FailureReason]:
        guide, later, rov = self._guide, self._config.goals[index + 1 :], isinstance(self._controller, RovController)
        if (
            goal.pinger_khz is not None
            and self.world_model.has_hydrophone
            and goal.type in ("reach", "surface", "mark")
        ):
            if (
                found := (yield from find_pinger(guide, self._follower, goal, self._controller.limits.turn_radius))
            ) is None:
                return "the hydrophone did not hear the pinger"
            if goal.type == "mark":
                self.action.marks.append((index, found))
                return None
            goal = replace(goal, position=found, model=None)
        if goal.type == "visit":
            if self._indoor is None:
                return "only a rover or an ROV that starts in a room can"
            failure = yield from self._indoor.go_to(goal, f"visit {goal.room}")
            return failure and f"{goal.room}: {failure}"
        if goal.type == "reach":
            assert goal.position is not None
            number = sum(each.type == "reach" for each in self._config.goals[: index + 1])
            if goal.altitude is not None and self._config.vehicle.medium != "underwater":
                return "only a vehicle that dives can keep an altitude"
            if self._indoor is not None and goal.altitude is None:
                failure = yield from self._indoor.go_to(goal, f"waypoint {number}")
                if rov and not (failure or goal.any_height):
                    yield from guide.change_height(goal.position[2])
                return failure
            waypoint = Waypoint(goal.position, goal.radius, f"waypoint {number}", not later, goal.any_height)
            return (yield from self._follower.go_to(replace(waypoint, altitude=goal.altitude)))
        if goal.type == "land":
            return (yield from self._air.land(goal)) if self._air else "only a multirotor can"
        if not rov:
            return (yield from self._run_as_waypoints(goal))
        if goal.type == "mark":
            return (yield from self._mark(index, goal))
        self._set_phase({"pass": "gates"}.get(goal.type, goal.type))
        if goal.type == "pass":
            yield from guide.pass_gate(goal, later[0].position if later else None)
        elif goal.type == "touch":
            yield from guide.touch(goal)
        else:
            yield from guide.surface(goal)
        return None

    def _run_as_waypoints(self, goal: Goal) -> Behavior[FailureReason]:
        """Do an ROV's task as waypoint legs, as far as another kind of vehicle can."""
        here, params, limits = self._guide.position, self._config.vehicle, self._controller.limits
        if goal.type == "pass" and goal.position is not None:
            axis = np.append(unit(goal.yaw), 0.0)
            axis *= math.copysign(limits.lookahead, (goal.position - here) @ axis)
            for steps, radius in ((-3.0, limits.lookahead), (0.0, goal.size[1] / 2), (1.5, limits.lookahead)):
                if failure := (
                    yield from self._follower.go_to(Waypoint(goal.position + steps * axis, radius, "gates"))
                ):
                    return failure
            return None
        if goal.type == "surface" and params.medium == "underwater" and limits.climb:
            level = self._config.water_level
            run = (level - here[2]) * 1.5 * limits.cruise / limits.climb + 3.0 * limits.lookahead
            spot = here[:2] + run * unit(self.world_model.state.yaw) if goal.position is None else goal.position[:2]
            # Surface short of the spot, so as to arrive already at the surface.
            early = spot - 2.0 * limits.lookahead * unit(math.atan2(*(spot - here[:2])[::-1]))
            yield from self._follower.go_to(Waypoint(np.append(early, level - 0.1), limits.lookahead, "surface"))
            return (yield from self._follower.go_to(Waypoint(np.append(spot, level - 0.1), goal.radius, "surface")))
        return f"only an ROV can {goal.type}" if goal.type != "surface" else "it cannot dive"

    def _mark(self, index: int, goal: Goal) -> Behavior[FailureReason]:
        if goal.model not in ("pipeline", "bin"):
            self._set_phase("locate")
            found = yield from self._guide.approach(goal)
            missed = "the forward sonar did not find the prop to mark"
        elif self.world_model.camera is None:
            found, missed = None, f"there is no down camera to find the {'bin' if goal.model == 'bin' else 'leak'} with"
        elif goal.model == "bin":
            found, missed = (yield from find_bin(self._guide, self._follower, goal)), "the down camera showed no bin"
        else:
            self.leak = yield from PipeInspection(
                self._guide, goal, self._search_deadline(index), self._set_phase
            ).run()
            found, missed = self.leak.position if self.leak else None, "the down camera showed no leak"
        if found is None:
            return missed
        self.action.marks.append((index, found))
        return None

    def _search_deadline(self, index: int) -> float:
        """When to abandon the search, leaving time to reach the later goals from the far corner of its area."""
        goal, later = self._config.goals[index], self._config.goals[index + 1 :]
        assert goal.area is not None
        route = np.reshape([each.position[:2] for each in later if each.position is not None], (-1, 2))
        corners = np.reshape(goal.area, (2, 2))
        first = np.linalg.norm(np.abs(corners - route[0]).max(axis=0)) if len(route) else 0.0
        distance = first + np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
        end = (self._start_time or 0.0) + self._config.time_limit
        return float(end - 1.2 * distance / self._guide.cruise - 10.0 * len(later))
