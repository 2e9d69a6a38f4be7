"""Close-range guidance: go-to, height changes, gate passing, touching and surfacing.

A manoeuvre is a generator that yields a setpoint at each control step until it is done.
"""

import math
from collections.abc import Generator, Iterator
from typing import TypeVar

import numpy as np

from halocline._autonomy.estimation.world_model import Perception
from halocline._autonomy.perception.scans import clear_heading, clusters, find_gate
from halocline._autonomy.types import Briefing, Goal, Setpoint, unit
from halocline._frames import Array, wrap_angle

T = TypeVar("T")
Manoeuvre = Generator[Setpoint, None, T]

_FASTEST_CLIMB = 0.35
_LEAST_ALTITUDE = 0.5


def _keep_out(gate: Goal) -> float:
    """The keep-out radius about a gate's expected position."""
    return float(gate.size[1] / 2 + 1.8)


_RING = np.array([unit(angle) for angle in np.linspace(0.0, math.tau, 48)])


class Guidance:
    def __init__(self, briefing: Briefing, senses: Perception, cruise: float) -> None:
        self.briefing, self.senses, self.cruise = briefing, senses, cruise
        self.time = 0.0
        gates = [goal for goal in briefing.goals if goal.model == "gate" and briefing.airframe.medium == "underwater"]
        self._gates = [(goal.position[:2], _keep_out(goal)) for goal in gates if goal.position is not None]

    @property
    def here(self) -> Array:
        return self.senses.state.position

    def distance_to(self, target: Array) -> float:
        return math.dist(self.here[:2], target[:2])

    def above_bed(self, altitude: float) -> float:
        return (
            self.here[2]
            if self.senses.bed is None
            else min(self.senses.bed + altitude, self.briefing.water_level - 0.4)
        )

    def within(self, seconds: float) -> Iterator[None]:
        """Yield until the timeout, to bound a loop whose condition may never be met."""
        end = self.time + seconds
        while self.time < end:
            yield None

    def move(self, velocity: Array, z: float, yaw: float) -> Setpoint:
        floor = -np.inf if self.senses.bed is None else self.senses.bed + _LEAST_ALTITUDE
        fastest = min(_FASTEST_CLIMB, self.cruise)
        climb = min(max(0.8 * (max(z, floor) - self.here[2]), -fastest), fastest)
        return Setpoint(np.array([velocity[0], velocity[1], climb]), yaw)

    def toward(self, target: Array, z: float, speed: float | None = None, avoid: bool = True) -> Setpoint:
        here = self.here
        offset = target[:2] - here[:2]
        distance, heading = math.hypot(*offset), math.atan2(offset[1], offset[0])
        if distance < 0.5:
            return self.move(0.6 * offset, z, self.senses.state.yaw)
        if avoid and len(obstacles := self._obstacles(target) - here[:2]):
            free = clear_heading(obstacles, heading, min(distance + 0.5, 3.0), self.briefing.airframe.radius + 0.35)
            if free is None:
                return self.move(np.zeros(2), min(here[2] + 0.5, self.briefing.water_level - 0.4), heading)
            heading = free
        # Turn before setting off, so that the sonar looks where the vehicle goes.
        facing = max(math.cos(wrap_angle(heading - self.senses.state.yaw)), 0.0) ** 2
        return self.move(unit(heading) * min(speed or self.cruise, 0.15 + 0.6 * distance) * facing, z, heading)

    def _obstacles(self, target: Array) -> Array:
        return np.concatenate([np.zeros((0, 2)), *self.senses.ahead, *self.rings(target)])

    def rings(self, target: Array) -> list[Array]:
        """Keep-out rings round gates that are not the target: a forward-looking sonar misses their bars and lines."""
        return [
            center + radius * _RING
            for center, radius in self._gates
            if radius < self.distance_to(center) < radius + 4.0 and math.dist(target[:2], center) > radius + 1.0
        ]

    def go_to(self, target: Array, tolerance: float, pass_by: bool = False) -> Manoeuvre[None]:
        """With `pass_by`, the height need not have been reached."""
        for _ in self.within(30.0 + 3.0 * math.dist(self.here, target) / self.cruise):
            if (self.distance_to(target) if pass_by else math.dist(self.here, target)) < tolerance:
                return
            yield self.toward(target, target[2])

    def change_height(self, z: float) -> Manoeuvre[None]:
        spot, yaw = self.here, self.senses.state.yaw
        for _ in self.within(15.0 + 8.0 * abs(z - spot[2])):
            if abs(self.here[2] - z) < 0.1:
                return
            yield self.move(0.6 * (spot - self.here)[:2], z, yaw)

    def pass_gate(self, goal: Goal, next_place: Array | None) -> Manoeuvre[None]:
        assert goal.position is not None
        center, z, axis = goal.position[:2], goal.position[2], unit(goal.yaw)
        axis = axis if (center - self.here[:2]) @ axis >= 0 else -axis
        briefed = center, axis
        stand_off = min(max((center - self.here[:2]) @ axis, 3.0), 5.0)
        yield from self.go_to(np.array([*(center - stand_off * axis), z]), 1.2, pass_by=True)

        # To double back, it must first get far enough out to go round.
        doubles_back = next_place is not None and (next_place[:2] - center) @ axis < 0
        run_out = _keep_out(goal) + 1.5 if doubles_back else self.briefing.airframe.radius + 0.6
        ping = None
        for _ in self.within(90.0):
            if self.senses.ahead and self.senses.ahead[-1] is not ping:
                ping = self.senses.ahead[-1]
                center, axis = find_gate(ping, *briefed, goal.size[0] + goal.size[1]) or (center, axis)
            offset, left = self.here[:2] - center, np.array([-axis[1], axis[0]])
            along, across = offset @ axis, offset @ left
            if along > run_out:
                return
            yaw = math.atan2(axis[1], axis[0])
            # Creep, or back off, until lined up well enough for the distance that is left.
            astray = abs(across) + 2.0 * abs(self.here[2] - z) + abs(wrap_angle(yaw - self.senses.state.yaw))
            allowed = 0.15 * min(goal.size[1:]) + 0.7 * max(-along - 1.2, 0.0)
            forward = self.cruise * (min(max(1.6 - astray / allowed, -0.3), 1.0) if along < -0.5 else 1.0)
            yield self.move(
                forward * axis - left * min(max(0.8 * across, -0.6 * self.cruise), 0.6 * self.cruise), z, yaw
            )

    def close_on(self, goal: Goal) -> Manoeuvre[Array | None]:
        """Approach a small prop, and return the position of its nearest face, if the sonar finds it."""
        assert goal.position is not None
        found, size = None, float(goal.size[:2].max())
        for _ in self.within(30.0 + 3.0 * math.dist(self.here, goal.position) / self.cruise):
            runs = [run.mean(axis=0) for run in clusters(self.senses.ahead[-1])] if self.senses.ahead else []
            runs = [run for run in runs if math.dist(run, goal.position[:2]) < 2.5 + size]
            found = min(runs, key=lambda run: math.dist(run, goal.position[:2]), default=found)  # type: ignore[index]
            target = goal.position[:2] if found is None else found
            distance = self.distance_to(target) - self.briefing.airframe.radius - (size if found is None else 0.0)
            level = abs(self.here[2] - goal.position[2]) < 0.1
            if distance < 0.8 and level:
                break
            speed = self.cruise if distance > 4.0 else 0.5 * self.cruise if level else 0.01
            yield self.toward(target, goal.position[2], speed, avoid=distance > 4.0)
        return None if found is None else np.array([*found, goal.position[2]])

    def touch(self, goal: Goal) -> Manoeuvre[None]:
        found = yield from self.close_on(goal)
        target = goal.position if found is None else found
        assert target is not None
        yaw = math.atan2(*(target - self.here)[1::-1])
        for speed, seconds in ((0.15, self.distance_to(target) / 0.15 + 1.0), (-0.25, 6.0)):
            for _ in self.within(seconds):
                yield self.move(speed * unit(yaw), target[2], yaw)

    def surface(self, goal: Goal) -> Manoeuvre[None]:
        if goal.position is not None:
            # Clear of whatever floats there.
            spot = goal.position[:2] + unit(goal.yaw) * (0.6 * goal.radius if goal.model else 0.0)
            yield from self.go_to(np.array([*spot, self.briefing.water_level - 1.5]), 0.4, pass_by=True)
        yield from self.change_height(self.briefing.water_level - 0.05)
