"""Does a briefing's goals in order."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halocline._autonomy.briefing import Briefing, Goal
from halocline._autonomy.control import Controller
from halocline._autonomy.guidance import Guidance, Manoeuvre
from halocline._autonomy.inspection import Inspection, Sighting
from halocline._autonomy.perception import Perception
from halocline._frames import Array

NEEDS = ("imu", "compass", "pressure")
_DIVE_DEPTH = 1.5


@dataclass
class Action:
    commands: Array | None = None
    released: bool = False
    lamps_on: bool = False
    marks: list[tuple[int, Array]] = field(default_factory=list)
    """The index of each goal that has been marked, and where."""


class MissionPilot:
    def __init__(self, briefing: Briefing) -> None:
        self._briefing, self._senses = briefing, Perception(briefing)
        self.action, self.finished = Action(), False
        self.phases: list[tuple[float, str]] = []
        self.remarks: list[str] = []
        """Why something was left undone."""
        self.sighting: Sighting | None = None
        fitted = {mount.type for mount in briefing.airframe.mounts}
        if lacking := [kind for kind in NEEDS if kind not in fitted] + ["thrusters"] * (not briefing.airframe.channels):
            self.remarks.append(f"the pilot cannot fly without {' and '.join(lacking)}")
            self.finished = True
            return
        self._controller = Controller(briefing.airframe)
        self._guide = Guidance(briefing, self._senses, self._controller.cruise)
        self._mission = self._fly()

    @property
    def position(self) -> Array:
        """As estimated."""
        return self._senses.state.position

    @property
    def camera(self) -> str | None:
        """The one that it looks through."""
        return self._senses.camera

    def sense(self, name: str, reading: Any) -> None:
        self._senses.update(name, reading)

    def act(self, time: float) -> Action:
        if not self.finished:
            dt, self._guide.time = time - self._guide.time, time
            setpoint = next(self._mission, None)
            self.finished = setpoint is None
            self.action.commands = self._controller.commands(setpoint, self._senses.state, dt) if setpoint else None
        return self.action

    def _announce(self, phase: str) -> None:
        if not self.phases or self.phases[-1][1] != phase:
            self.phases.append((self._guide.time, phase))

    def _fly(self) -> Manoeuvre[None]:
        guide, level = self._guide, self._briefing.water_level
        self._announce("dive")
        self.action.released = self.action.lamps_on = True
        yield from guide.change_height(min(guide.here[2], level - _DIVE_DEPTH))
        for index, goal in enumerate(self._briefing.goals):
            if goal.type == "mark":
                yield from self._mark(index, goal)
                continue
            self._announce({"pass": "gates"}.get(goal.type, goal.type))
            if goal.type == "pass":
                later = self._briefing.goals[index + 1 :]
                yield from guide.pass_gate(goal, later[0].position if later else None)
            elif goal.type == "touch":
                yield from guide.touch(goal)
            elif goal.type == "surface":
                yield from guide.surface(goal)
            elif goal.position is not None:
                yield from guide.go_to(goal.position, goal.radius / 3)

    def _mark(self, index: int, goal: Goal) -> Manoeuvre[None]:
        if goal.model != "pipeline":
            self._announce("locate")
            found = yield from self._guide.close_on(goal)
            missed = "the forward sonar did not find the prop to mark"
        elif self._senses.camera is None:
            found, missed = None, "there is no down camera to find the leak with"
        else:
            self.sighting = yield from Inspection(self._guide, goal, self._turn_back_time(index), self._announce).run()
            found, missed = self.sighting.position if self.sighting else None, "the down camera showed no leak"
        if found is None:
            self.remarks.append(missed)
        else:
            self.action.marks.append((index, found))

    def _turn_back_time(self, index: int) -> float:
        """Leaves time for the later goals, from the far corner of the search area."""
        goal, later = self._briefing.goals[index], self._briefing.goals[index + 1 :]
        assert goal.area is not None
        route = np.reshape([each.position[:2] for each in later if each.position is not None], (-1, 2))
        corners = np.reshape(goal.area, (2, 2))
        first = np.linalg.norm(np.abs(corners - route[0]).max(axis=0)) if len(route) else 0.0
        distance = first + np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
        return float(self._briefing.time_limit - 1.2 * distance / self._guide.cruise - 10.0 * len(later))
