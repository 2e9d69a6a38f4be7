"""Multirotor takeoff and landing, on the ground or by visual servoing onto another vehicle's deck."""

import math
from collections.abc import Callable

import numpy as np

from halocline._autonomy.behaviors.guidance import Guidance, Manoeuvre
from halocline._autonomy.control.controllers import Flying
from halocline._autonomy.perception.vision import Glimpse, find_deck
from halocline._autonomy.planning.waypoint_following import Failure, Legs, Waypoint
from halocline._autonomy.types import Deck, Goal, Setpoint, clamp, limited
from halocline._frames import Array

_TAKE_OFF, _APPROACH = 2.0, 3.5
"""The takeoff and approach heights [m]."""
_SINK, _PLANT = 0.5, 0.9
"""Descent rates: over the last metres, and over the last 15 cm above a deck [m/s]."""
_SETTLE = 2.0
_COMMITTED = 0.5
"""Below this height a deck overflows the image, and the descent is committed [m]."""
_OLDEST_REPORT = 2.0


class Airmanship:
    def __init__(self, guide: Guidance, legs: Legs, drive: Flying, announce: Callable[[str], None]) -> None:
        self._guide, self._legs, self._drive, self._announce = guide, legs, drive, announce
        self._senses, self._foot = guide.senses, float(guide.briefing.airframe.bounds[0, 2])

    def _over(self, spot: Array, climb: float, velocity: Array | None = None) -> Setpoint:
        closing = limited(0.9 * (spot - self._guide.here)[:2], 2.0)
        level = closing if velocity is None else closing + velocity[:2]
        return Setpoint(np.array([*level, climb]), self._senses.state.yaw)

    def hover(self) -> Manoeuvre[None]:
        """Hover indefinitely. A vehicle that has landed stays down."""
        spot = self._guide.here
        while True:
            climb = -_SINK if self._drive.landed else clamp(spot[2] - self._guide.here[2], 1.0)
            yield self._over(spot, climb)

    def take_off(self, towards: float | None) -> Manoeuvre[None]:
        """Climb vertically, and less far if the next goal is low."""
        spot = self._guide.here
        z = spot[2] + (_TAKE_OFF if towards is None else min(max(towards - spot[2], 0.5 * _TAKE_OFF), _TAKE_OFF))
        for _ in self._guide.within(10.0):
            if self._guide.here[2] > z - 0.3:
                return
            self._announce("take off")
            yield self._over(spot, self._drive.handling.climb)

    def land(self, goal: Goal) -> Manoeuvre[Failure]:
        if goal.deck is not None:
            return (yield from self._land_on(goal.deck))
        if goal.position is None:
            return (yield from self.descend(self._guide.here, None))
        top = None if goal.any_height else goal.position[2] + goal.size[2] / 2
        z = self._guide.here[2] if top is None else max(self._guide.here[2], top + _TAKE_OFF)
        above = Waypoint(np.array([*goal.position[:2], z]), 1.5, "approach", stop=True, any_height=top is None)
        return (yield from self._legs.go_to(above)) or (yield from self.descend(goal.position, top))

    def descend(self, spot: Array, top: float | None) -> Manoeuvre[Failure]:
        """Descend until touchdown."""
        guide, level = self._guide, self._guide.briefing.water_level
        self._announce("land")
        for _ in guide.within(30.0 + 3.0 * (guide.here[2] - level)):
            if self._drive.landed:
                yield from self._settle()
                return None
            skids = guide.here[2] + self._foot
            if skids < level + 0.15:
                yield from self.take_off(None)
                return "there is only water there"
            quick = top is not None and skids > top + _TAKE_OFF
            yield self._over(spot, -(self._drive.handling.climb if quick else _SINK) * (guide.distance_to(spot) < 1.0))
        return "it did not touch down"

    def _settle(self) -> Manoeuvre[None]:
        self._announce("landed")
        for _ in self._guide.within(_SETTLE):
            yield Setpoint(np.array([*self._senses.state.velocity[:2], -_SINK]), self._senses.state.yaw)

    def _reported(self, deck: Deck) -> tuple[Array, Array] | None:
        """The deck's position and velocity, extrapolated from the other vehicle's own estimate."""
        report = self._senses.reports.get(deck.vehicle)
        if report is None or (age := self._guide.time - report.time) > _OLDEST_REPORT:
            return None
        velocity = report.velocity * (1.0, 1.0, 0.0)
        return report.position + report.rotation @ deck.center + velocity * age, velocity

    def _land_on(self, deck: Deck) -> Manoeuvre[Failure]:
        guide, senses = self._guide, self._senses
        if senses.camera is None:
            return "there is no down camera to find the deck with"
        hovering = self.hover()
        for _ in guide.within(10.0):
            if (first := self._reported(deck)) is not None:
                break
            yield next(hovering)
        else:
            return f'nothing was heard from "{deck.vehicle}"'

        def above() -> Waypoint:
            assert first is not None
            place, velocity = self._reported(deck) or first
            return Waypoint(place + velocity + (0.0, 0.0, _APPROACH), 8.0, "chase")

        if failure := (yield from self._legs.pursue(above, 60.0 + 3.0 * guide.distance_to(above().position))):
            return failure
        senses.watching = True
        failure = yield from self._alight(deck)
        senses.watching = False
        if failure:
            yield from self.take_off(None)
        return failure

    def _alight(self, deck: Deck) -> Manoeuvre[Failure]:
        """Track the deck by its radioed velocity, while the camera corrects the offset between the two estimates."""
        guide, senses = self._guide, self._senses
        correction, seen_at, committed_at, retreating = np.zeros(3), -math.inf, math.inf, False
        last: Glimpse | None = None
        for _ in guide.within(90.0):
            if self._drive.landed:
                yield from self._settle()
                return None
            if (reported := self._reported(deck)) is None:
                return f'nothing more was heard from "{deck.vehicle}"'
            place, velocity = reported
            if (glimpse := senses.glimpse) is not None and glimpse is not last:
                last, tracking = glimpse, guide.time - seen_at < 1.0
                found = find_deck(glimpse, place + correction, deck.size, deck.size.max() if tracking else 4.0)
                if found is not None:
                    correction, seen_at = correction + 0.4 * (found - place - correction), guide.time
            place = place + correction
            gap, astray = guide.here[2] + self._foot - place[2], guide.distance_to(place)
            allowed = 0.15 * deck.size.min() + 0.2 * max(gap - _COMMITTED, 0.0)
            seen = guide.time - seen_at < 0.5
            if gap < _COMMITTED and astray < allowed and seen and not retreating:
                committed_at = min(committed_at, guide.time)
            if (
                gap < -0.35
                or guide.time - committed_at > 3.0
                or (committed_at < math.inf and gap > 0.1 and astray > 2.0 * allowed)
            ):
                committed_at, retreating = math.inf, True
            retreating &= gap < 1.0

            if committed_at < math.inf:
                climb = -_SINK if gap > 0.15 else -_PLANT
            elif retreating or not seen:
                climb = clamp(_APPROACH - gap, 0.7)
            else:
                climb = -min(_SINK + 0.25 * gap, 1.2) * min(max(2.0 - 1.5 * astray / allowed, -0.3), 1.0)
                climb = max(climb, 2.0 * (0.7 * _COMMITTED - gap))
            self._announce("land" if seen_at > -math.inf else "find the deck")
            yield self._over(place, climb, velocity)
        return "the down camera did not show the deck" if seen_at == -math.inf else "it could not keep over the deck"
