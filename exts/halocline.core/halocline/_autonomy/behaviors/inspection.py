"""Search behaviours: acoustic homing on a pinger, visual search for a bin, and pipeline following to a leak."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from halocline._autonomy.behaviors.guidance import Guidance, Manoeuvre
from halocline._autonomy.perception.vision import Glimpse, find_patch, find_source, fit_pipe
from halocline._autonomy.planning.waypoint_following import Legs, Waypoint
from halocline._autonomy.types import Goal, unit
from halocline._frames import Array

_BEARING_ERROR = 0.03
_BRIEFING_ERROR = np.array([20.0, 20.0, 0.5])
_OVERHEAD = 1.8
"""The height above a target at which bearings to it intersect well and a camera sees round it [m]."""


def triangulate(pings: Sequence[tuple[Array, Array]], briefed: Array) -> Array:
    """Weighted least-squares intersection of bearings, each an origin and a direction, with a position prior."""
    if not pings:
        return briefed
    places, directions = (np.array(each) for each in zip(*pings, strict=True))
    across = np.eye(3) - directions[:, :, None] * directions[:, None, :]
    found, prior = briefed, np.diag(_BRIEFING_ERROR**-2)
    for _ in range(3):
        spreads = _BEARING_ERROR * np.maximum(np.linalg.norm(found - places, axis=1), 2.0)
        weights = across / spreads[:, None, None] ** 2
        found = np.linalg.solve(weights.sum(0) + prior, np.einsum("pij,pj->i", weights, places) + prior @ briefed)
    return found


def _height_over(guide: Guidance, z: float) -> float:
    return min(z + _OVERHEAD, guide.briefing.water_level - 0.6)


def find_pinger(guide: Guidance, legs: Legs, goal: Goal, turn_radius: float) -> Manoeuvre[Array | None]:
    """Home on the pinger until it is below the vehicle."""
    briefed, pings = goal.position, guide.senses.pings_at(goal.pinger_khz or 0.0)
    assert briefed is not None
    z = max(_height_over(guide, briefed[2]), guide.here[2])
    found, newest = briefed, None

    def above() -> Waypoint:
        nonlocal found, newest
        if pings and pings[-1] is not newest:
            found, newest = triangulate(pings, briefed), pings[-1]
        return Waypoint(np.array([*found[:2], z]), 1.0 + turn_radius, "listen")

    for _ in range(4):
        yield from legs.pursue(above, 120.0 + 3.0 * guide.distance_to(briefed) / guide.cruise)
        # One more ping, from close by, shows whether it has truly arrived.
        last = newest
        for _ in guide.within(5.0):
            if pings and pings[-1] is not last:
                break
            yield guide.move(np.zeros(2), z, guide.senses.state.yaw)
        if not pings or guide.distance_to(above().position) < 1.0 + 2.0 * turn_radius:
            break
    return found if pings else None


def find_bin(guide: Guidance, legs: Legs, goal: Goal) -> Manoeuvre[Array | None]:
    """Look down from over the bin's expected position, then from round it, and centre over the bin."""
    briefed, senses = goal.position, guide.senses
    assert briefed is not None
    z, found, last = _height_over(guide, briefed[2]), None, None
    for offset in (np.zeros(2), *(1.3 * unit(n * math.pi / 2) for n in range(4))):
        yield from legs.go_to(Waypoint(np.array([*(briefed[:2] + offset), z]), 0.6, "locate", stop=True))
        senses.watching, senses.glimpse, began, yaw = True, None, guide.time, senses.state.yaw
        for _ in guide.within(15.0):
            if (glimpse := senses.glimpse) is not None and glimpse is not last:
                last, patch = glimpse, find_patch(glimpse, briefed, 0.1 * goal.size[0] * goal.size[1])
                found = found if patch is None else patch
                if patch is not None and math.dist(patch[:2], glimpse.position[:2]) < 0.15:
                    break
            if found is None and guide.time - began > 1.0:
                break
            camera = guide.here if last is None else senses.state.pose_of(senses.mounts[str(senses.camera)])[0]
            yield guide.move(np.zeros(2) if found is None else 0.6 * (found - camera)[:2], z, yaw)
        senses.watching = False
        if found is not None:
            break
    return found


ALTITUDE = 2.6
_PIPE_HEIGHT = 0.5
"""The height of the pipe's top over the bed, until the sonar measures it [m]."""
_LEAST_DYE = 0.002
"""The fraction of a frame that must be dye to count as a detection."""
_LOST_AFTER = 2.5
"""After this distance without a detection, the pipe is taken to have ended [m]."""


@dataclass(frozen=True)
class Sighting:
    position: Array
    glimpse: Glimpse
    """The frame that shows the leak best."""


class Inspection:
    def __init__(self, guide: Guidance, goal: Goal, deadline: float, announce: Callable[[str], None]) -> None:
        assert goal.area is not None
        self._guide, self._goal, self._deadline, self._announce = guide, goal, deadline, announce
        self._area = np.reshape(goal.area, (2, 2))
        self._last: Glimpse | None = None
        self._pipe: tuple[Array, Array] | None = None

    def run(self) -> Manoeuvre[Sighting | None]:
        self._announce("search")
        if not (yield from self._search()):
            return None
        assert self._pipe is not None
        center, direction = self._pipe
        # More of the pipe lies towards the middle of the area.
        direction = direction if (self._area.mean(axis=0) - center) @ direction >= 0 else -direction
        for _ in range(2):
            self._announce("follow")
            sighting, direction = yield from self._follow(direction)
            if sighting is not None:
                return sighting
            direction = -direction
        return None

    @property
    def _pipe_top(self) -> float:
        return self._guide.above_bed(_PIPE_HEIGHT)

    def _look(self) -> Glimpse | None:
        """Fit the pipe to the newest frame and return it; None if that frame was already used."""
        glimpse = self._guide.senses.glimpse
        if glimpse is None or glimpse is self._last:
            return None
        self._last = glimpse
        if self._guide.here[2] - self._pipe_top < ALTITUDE + 1.0:
            self._pipe = fit_pipe(glimpse, self._pipe_top) or self._pipe
        return glimpse

    def _lanes(self) -> list[Array]:
        """Lawnmower pattern across the pipeline's expected heading, from the nearest corner."""
        along = int(np.abs(unit(self._goal.yaw)).argmax())
        here, (low, high) = self._guide.here, self._area
        count = math.ceil((high - low)[along] / min(self._goal.size[0] / 3, 20.0))
        stations = low[along] + (np.arange(count) + 0.5) / count * (high - low)[along]
        stations = stations if abs(here[along] - low[along]) < abs(here[along] - high[along]) else stations[::-1]
        sides = sorted((low[1 - along], high[1 - along]), key=lambda side: abs(here[1 - along] - side))
        ends = [(at, side) for n, at in enumerate(stations) for side in (sides[::-1] if n % 2 else sides)]
        return [np.array(end if along == 0 else end[::-1]) for end in ends]

    def _search(self) -> Manoeuvre[bool]:
        guide = self._guide
        for waypoint in self._lanes():
            for _ in guide.within(60.0 + 3.0 * guide.distance_to(waypoint) / guide.cruise):
                self._look()
                if self._pipe is not None or guide.time > self._deadline:
                    return self._pipe is not None
                z = guide.above_bed(ALTITUDE)
                if guide.distance_to(waypoint) < 1.0 and abs(guide.here[2] - z) < 0.7:
                    break
                yield guide.toward(waypoint, z)
        return False

    def _follow(self, direction: Array) -> Manoeuvre[tuple[Sighting | None, Array]]:
        """Follow the pipe to the leak or to its end. Also returns the last direction of travel."""
        guide = self._guide
        dyed: list[Glimpse] = []
        while guide.time < self._deadline:
            if (glimpse := self._look()) is not None:
                if glimpse.dye.mean() > _LEAST_DYE:
                    if not dyed:
                        self._announce("locate")
                    dyed.append(glimpse)
                elif dyed and guide.distance_to(dyed[-1].position) > 0.4:
                    if sighting := self._locate(dyed):
                        return sighting, direction
                    dyed = []
                    self._announce("follow")
            assert self._pipe is not None
            center, axis = self._pipe
            # A scrap of pipe at the edge of the plume does not show its direction.
            if not dyed or abs(axis @ direction) > 0.9:
                direction = axis if axis @ direction >= 0 else -axis
            past = (guide.here[:2] - center) @ direction
            if past > _LOST_AFTER and not dyed:
                break
            speed = guide.cruise * (0.6 if dyed else 1.0)
            yield guide.toward(center + direction * (past + 1.5), guide.above_bed(ALTITUDE), speed)
        return self._locate(dyed), direction

    def _locate(self, dyed: list[Glimpse]) -> Sighting | None:
        if len(dyed) < 3:
            return None
        around = np.mean([glimpse.position for glimpse in dyed], axis=0)
        senses = self._guide.senses
        source = find_source(dyed, around, senses.top_near(around, 0.6) or self._pipe_top)
        if source is not None and (top := senses.top_near(source, 0.35)) is not None:
            source = find_source(dyed, source, top)
        if source is None:
            return None
        # From a little way off, the frame shows the plume rising from the pipe rather than filling the view.
        return Sighting(source, min(dyed, key=lambda each: abs(math.dist(each.position[:2], source[:2]) - 0.35)))
