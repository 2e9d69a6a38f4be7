"""Waypoint following with obstacle avoidance, stall recovery, and terrain following over the bed and its growth."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from halocline._autonomy.behaviors.guidance import Guidance, Manoeuvre
from halocline._autonomy.planning.local_planner import Route
from halocline._autonomy.types import Handling, Setpoint, clamp, unit
from halocline._frames import Array, wrap_angle

_CANOPY = 1.0
"""Soundings within this radius of the vehicle give the canopy height under it [m]."""
_HEADROOM = 0.4
"""The minimum depth [m]."""


class Contour:
    """Terrain following: holds an altitude over the bed and over what grows on it."""

    def __init__(self, guide: Guidance, handling: Handling, altitude: float) -> None:
        self._guide, self._altitude, self._margin = guide, altitude, handling.margin(guide.briefing.airframe)
        self._reach = 2.0 * self._margin + handling.lookahead + 2.0 * handling.turn_radius
        self._ceiling = guide.briefing.water_level - _HEADROOM
        self.height = float(guide.here[2])
        """The target z. With no bed in range it is unchanged."""
        self._room = math.inf
        """How far the vehicle may advance before it must have climbed [m]."""

    def can_clear(self, points: Array) -> Array:
        """Mask of the points that can be passed over: all but those under something that nears the surface."""
        tall = points[points[:, 2] + self._margin >= self._ceiling, :2]
        return KDTree(tall).query(points[:, :2])[0] > 0.5 * self._margin

    def look(self, course: float) -> None:
        senses, here = self._guide.senses, self._guide.here
        canopy = senses.top_near(here, _CANOPY)
        below = senses.bed if canopy is None else canopy
        points = np.concatenate([senses.map.occupied, *senses.relief])
        points = points[np.hypot(*(points - here)[:, :2].T) < self._reach + self._margin]
        offsets = points[self.can_clear(points)] - here
        along, across = offsets[:, :2] @ unit(course), offsets[:, :2] @ unit(course + math.pi / 2)
        lane = (along > -self._margin) & (along < self._reach) & (np.abs(across) < self._margin)
        # A forward-looking sonar sees a slope only up to its own height, so each echo raises the target a little.
        ahead = here[2] + offsets[lane, 2].max(initial=-math.inf) + self._margin
        self.height = min(max(self.height if below is None else below + self._altitude, ahead), self._ceiling)
        facing = lane & (along > 0.0) & (offsets[:, 2] > -0.5 * self._margin)
        self._room = float(along[facing].min(initial=math.inf)) - self._margin

    def paced(self, speed: float) -> float:
        """Slow down while off the target height, so that the whole line is surveyed from it, and stand off walls."""
        off = abs(self.height - self._guide.here[2])
        return min(speed * min(max(1.3 - off, 0.15), 1.0), max(0.25 * self._room, -0.1))


Failure = str | None
"""Why a manoeuvre failed; None on success."""

_LOOK_PERIOD = 0.25
BLIND_WAIT = 4.0
"""How long to stand still after the range sensor drops out [s]."""
_BLIND_SPEED = 0.5
BARRED_WAIT = 12.0
MOST_RETREATS, _MOST_MISSES = 6, 2
_LEAST_FLYING_HEIGHT = 1.0


@dataclass(frozen=True)
class Waypoint:
    position: Array
    radius: float
    name: str
    """The name of the mission phase."""
    stop: bool = False
    any_height: bool = False
    altitude: float | None = None
    """The altitude to hold over the bed on the way."""


class Progress:
    """Stall detection for a vehicle that neither moves nor turns as commanded."""

    def __init__(self, patience: float, size: float) -> None:
        self._patience, self._size = patience, size
        self._mark: tuple[float, Array, float] | None = None
        self._asked = self._time = 0.0

    def stalled(self, time: float, here: Array, yaw: float, speed: float) -> bool:
        if self._mark is not None:
            self._asked += speed * (time - self._time)
            since, place, heading = self._mark
            made = math.dist(here, place) + self._size * abs(wrap_angle(yaw - heading))
            if made > 1.5 * self._size or speed == 0.0:
                self._mark = None
            elif time - since > self._patience and self._asked > 5.0 * self._size:
                self._mark = None
                return True
        if self._mark is None:
            self._mark, self._asked = (time, here, yaw), 0.0
        self._time = time
        return False


class Legs:
    def __init__(self, guide: Guidance, handling: Handling, announce: Callable[[str], None]) -> None:
        self._guide, self._handling, self._announce = guide, handling, announce
        self._frame, self._senses = guide.briefing.airframe, guide.senses
        self._margin = handling.margin(self._frame)
        self._last: Waypoint | None = None
        self._floor, self._nearest = -math.inf, math.inf

    def go_to(self, waypoint: Waypoint) -> Manoeuvre[Failure]:
        """The leg starts at the last waypoint, if the vehicle is still there."""
        start, last = self._guide.here, self._last
        if last is not None and math.dist(start[:2], last.position[:2]) < last.radius:
            start = np.array([*last.position[:2], start[2]])
        self._last = waypoint
        for _ in range(_MOST_MISSES + 1):
            failure = yield from self._follow(start, waypoint)
            if failure != "missed":
                return failure
            # It cannot turn tightly enough to get there from here, so it goes out and comes back.
            out = self._guide.here + np.append(4.0 * self._handling.turn_radius * unit(self._senses.state.yaw), 0.0)
            yield from self._follow(self._guide.here, Waypoint(out, self._handling.turn_radius, "go round"))
            start = self._guide.here
        return "it could not turn tightly enough"

    def pursue(self, waypoint: Callable[[], Waypoint], seconds: float) -> Manoeuvre[Failure]:
        """Go to a waypoint that moves, or whose estimate improves."""
        aimed, leg = None, None
        for _ in self._guide.within(seconds):
            now = waypoint()
            slack = 0.2 * max(self._guide.distance_to(now.position), now.radius)
            if aimed is None or leg is None or math.dist(now.position, aimed.position) > slack:
                aimed, leg, self._last = now, self.go_to(now), None
            try:
                setpoint = next(leg)
            except StopIteration as end:
                return end.value
            yield setpoint
        return "it ran out of time"

    def _follow(self, start: Array, waypoint: Waypoint) -> Manoeuvre[Failure]:
        guide, handling, state, end = self._guide, self._handling, self._senses.state, waypoint.position
        # The acceptance radius shrinks as the position uncertainty grows.
        sure = max(1.0 - 3.0 * state.uncertainty / waypoint.radius, 0.2)
        near, enough = waypoint.radius * min(sure, 0.5), waypoint.radius * min(max(sure, 0.5), 0.85)
        route = Route(start[:2], end[:2], (near, enough), self._frame.radius, self._margin, handling.lookahead)
        level = waypoint.any_height or not handling.climb
        rise = 0.0 if level else float(end[2] - start[2])
        progress = Progress(max(4.0, 1.5 * handling.cruise / handling.braking), self._frame.radius)
        contour = None if waypoint.altitude is None else Contour(guide, handling, waypoint.altitude)
        looked, open_at, retreats = -math.inf, guide.time, 0
        usual = route.length / handling.cruise + abs(rise) / max(handling.climb, 0.1)
        for _ in guide.within(60.0 + usual * (5.0 if contour is None else 10.0)):
            here = guide.here
            away, along = math.dist(here[:2], end[:2]), route.along(here[:2])
            distance = away if level else math.dist(here, end)
            passed = bool(handling.turn_radius) and along > route.length and away < 3.0 * handling.turn_radius
            if route.arrived(distance) or (passed and distance < enough):
                return None
            if passed:
                return "missed"
            z = start[2] + rise * min(max(along + handling.lookahead, 0.0) / (route.length + 1e-9), 1.0)
            z = z if contour is None else contour.height
            if guide.time - looked > _LOOK_PERIOD - 1e-3:
                looked = guide.time
                self._look(route, end, max(z, self._floor) if self._frame.medium == "air" else z, contour)
            open_at = open_at if route.barred else guide.time
            if guide.time - open_at > BARRED_WAIT:
                return "it found no way there"

            # Right over or under the waypoint, there is no course to turn to.
            plumb = away < 0.5 * near and not handling.turn_radius
            speed = 0.0 if plumb else self._speed(route, waypoint, away, rise)
            if contour is not None and not handling.turn_radius:
                speed = contour.paced(speed)
            self._announce(self._trouble(route) or waypoint.name)
            if progress.stalled(guide.time, here, state.yaw, speed):
                if (retreats := retreats + 1) > MOST_RETREATS:
                    return "it was stuck"
                yield from self.retreat(self._margin)
            yield self._setpoint(state.yaw if plumb else route.course(here[:2]), speed, z)
        return "it ran out of time"

    def _trouble(self, route: Route) -> str | None:
        if self._senses.blind_for > 0.0:
            return "blind"
        if route.detouring:
            return "barred" if route.barred else "avoid"
        return "dead reckoning" if self._senses.state.adrift else None

    def _look(self, route: Route, end: Array, z: float, contour: Contour | None) -> None:
        """Replan round the mapped obstacles at the heights that the vehicle will pass through."""
        frame, state, here = self._frame, self._senses.state, self._guide.here
        offsets = self._senses.map.occupied - here
        out = np.hypot(offsets[:, 0], offsets[:, 1])
        if frame.medium == "ground":
            # The ground is taken to go on as it lies here, so branches overhead are passed under.
            level = offsets @ state.rotation[:, 2] < frame.bounds[1, 2] + 0.25 + 0.03 * out
        elif frame.medium == "surface":
            level = (offsets[:, 2] < frame.bounds[1, 2] + 0.5 + 0.03 * out) & (offsets[:, 2] > frame.bounds[0, 2] - 1.0)
        else:
            spare = 0.6 * self._margin + 0.1 * out * (frame.medium == "underwater")
            level = (offsets[:, 2] > min(z - here[2], 0.0) - spare) & (offsets[:, 2] < max(z - here[2], 0.0) + spare)
        if contour is not None:
            contour.look(route.course(here[:2]))
            level = ~contour.can_clear(here + offsets)
        self._nearest = float(out[level].min(initial=math.inf))
        route.look(here[:2], np.concatenate([here[:2] + offsets[level, :2], *self._guide.rings(end)]))

        if frame.medium == "air":
            ahead = here[:2] + np.arange(0.0, 3.0 * self._handling.lookahead)[:, None] * unit(route.course(here[:2]))
            ground = max(self._senses.map.ground_under(ahead), self._guide.briefing.water_level)
            self._floor = ground + _LEAST_FLYING_HEIGHT
        elif contour is not None and not self._handling.turn_radius:
            self._floor = -math.inf
        elif self._senses.bed is not None:
            self._floor = self._senses.bed + 0.5 + 0.25 * self._handling.turn_radius

    def _speed(self, route: Route, waypoint: Waypoint, away: float, rise: float) -> float:
        handling, blind = self._handling, self._senses.blind_for
        if route.barred:
            return 0.0
        if handling.turn_radius:
            # Fins need the speed.
            return handling.cruise
        if 0.0 < blind < BLIND_WAIT:
            return 0.0
        speed = handling.cruise * (_BLIND_SPEED if blind else 1.0)
        if route.detouring:
            speed *= min(max(self._nearest / (3.0 * self._margin), 0.5), 1.0)
        if rise:
            speed = min(speed, max(handling.climb * route.length / abs(rise), 0.3 * handling.cruise))
        # It must be able to stop there if it is still far from its height.
        stop = waypoint.stop or (bool(rise) and abs(waypoint.position[2] - self._guide.here[2]) > 0.4 * waypoint.radius)
        if stop:
            return min(
                speed, math.sqrt(2.0 * handling.braking * away), away * handling.cruise / (1.5 * handling.lookahead)
            )
        return min(
            speed, math.sqrt(2.0 * handling.braking * max(away - 0.5 * waypoint.radius, 0.0) + (0.5 * speed) ** 2)
        )

    def _setpoint(self, course: float, speed: float, z: float) -> Setpoint:
        handling, here = self._handling, self._guide.here
        if not handling.turn_radius:
            # Turn before setting off, and slow down until rising ground is cleared.
            speed *= max(math.cos(wrap_angle(course - self._senses.state.yaw)), 0.0) ** 2
            speed *= 0.3 if handling.climb and here[2] < self._floor - 0.3 else 1.0
        if self._frame.medium == "underwater":
            z = min(max(z, self._floor), max(z, self._guide.briefing.water_level - 0.4))
        else:
            z = max(z, self._floor)
        climb = clamp(handling.cruise / handling.lookahead * (z - here[2]), handling.climb)
        return Setpoint(np.array([*(speed * unit(course)), climb]), course)

    def retreat(self, margin: float) -> Manoeuvre[None]:
        """Back away from an unseen obstacle, and add it to the map."""
        self._announce("stuck")
        guide, handling, start, yaw = self._guide, self._handling, self._guide.here, self._senses.state.yaw
        ahead, left = unit(yaw), unit(yaw + math.pi / 2)
        across = np.linspace(-0.7, 0.7, 9)[:, None] * margin * left
        spots = start[:2] + (self._frame.bounds[1, 0] + 0.1) * ahead + across
        self._senses.map.add_felt(np.column_stack([spots, np.full(len(spots), start[2])]))
        distance, speed = 1.3 * margin + 1.5 * handling.turn_radius, 0.5 * handling.cruise
        for _ in guide.within(2.0 + 1.5 * distance / speed):
            if guide.distance_to(start) > distance:
                return
            yield Setpoint(np.array([*(-speed * ahead), 0.0]), yaw)
