"""Multirotor takeoff and landing, on the ground or by visual servoing onto another vehicle's deck."""

import math
from collections.abc import Callable

import numpy as np

from halocline._autonomy.behaviors.guidance import Behavior, Guidance
from halocline._autonomy.control.controllers import MultirotorController
from halocline._autonomy.perception.vision import ImageDetection, find_deck
from halocline._autonomy.planning.waypoint_following import FailureReason, Waypoint, WaypointFollower
from halocline._autonomy.types import Deck, Goal, Setpoint, clamp, clamp_norm
from halocline._frames import Array

_TAKE_OFF, _APPROACH_HEIGHT = 2.0, 3.5
"""The takeoff and approach heights [m]."""
_SINK_RATE, _TOUCHDOWN_RATE = 0.5, 0.9
"""Descent rates: over the last metres, and over the last 15 cm above a deck [m/s]."""
_SETTLE_TIME = 2.0
_COMMIT_HEIGHT = 0.5
"""Below this height a deck overflows the image, and the descent is committed [m]."""
_MAX_ODOMETRY_AGE = 2.0


class TakeoffLanding:
    def __init__(
        self,
        guide: Guidance,
        follower: WaypointFollower,
        controller: MultirotorController,
        set_phase: Callable[[str], None],
    ) -> None:
        self._guide, self._follower, self._controller, self._set_phase = guide, follower, controller, set_phase
        self._world, self._skid_z = guide.world, float(guide.config.vehicle.bounds[0, 2])

    def _hold(self, spot: Array, climb: float, velocity: Array | None = None) -> Setpoint:
        closing = clamp_norm(0.9 * (spot - self._guide.position)[:2], 2.0)
        level = closing if velocity is None else closing + velocity[:2]
        return Setpoint(np.array([*level, climb]), self._world.state.yaw)

    def hover(self) -> Behavior[None]:
        """Hover indefinitely. A vehicle that has landed stays down."""
        spot = self._guide.position
        while True:
            climb = -_SINK_RATE if self._controller.landed else clamp(spot[2] - self._guide.position[2], 1.0)
            yield self._hold(spot, climb)

    def take_off(self, towards: float | None) -> Behavior[None]:
        """Climb vertically, and less far if the next goal is low."""
        spot = self._guide.position
        z = spot[2] + (_TAKE_OFF if towards is None else min(max(towards - spot[2], 0.5 * _TAKE_OFF), _TAKE_OFF))
        for _ in self._guide.timeout(10.0):
            if self._guide.position[2] > z - 0.3:
                return
            self._set_phase("take off")
            yield self._hold(spot, self._controller.limits.climb)

    def land(self, goal: Goal) -> Behavior[FailureReason]:
        if goal.deck is not None:
            return (yield from self._land_on_deck(goal.deck))
        if goal.position is None:
            return (yield from self.descend(self._guide.position, None))
        top = None if goal.any_height else goal.position[2] + goal.size[2] / 2
        z = self._guide.position[2] if top is None else max(self._guide.position[2], top + _TAKE_OFF)
        above = Waypoint(np.array([*goal.position[:2], z]), 1.5, "approach", stop=True, any_height=top is None)
        return (yield from self._follower.go_to(above)) or (yield from self.descend(goal.position, top))

    def descend(self, spot: Array, top: float | None) -> Behavior[FailureReason]:
        """Descend until touchdown."""
        guide, level = self._guide, self._guide.config.water_level
        self._set_phase("land")
        for _ in guide.timeout(30.0 + 3.0 * (guide.position[2] - level)):
            if self._controller.landed:
                yield from self._settle()
                return None
            skids = guide.position[2] + self._skid_z
            if skids < level + 0.15:
                yield from self.take_off(None)
                return "there is only water there"
            quick = top is not None and skids > top + _TAKE_OFF
            yield self._hold(
                spot, -(self._controller.limits.climb if quick else _SINK_RATE) * (guide.distance_to(spot) < 1.0)
            )
        return "it did not touch down"

    def _settle(self) -> Behavior[None]:
        self._set_phase("landed")
        for _ in self._guide.timeout(_SETTLE_TIME):
            yield Setpoint(np.array([*self._world.state.velocity[:2], -_SINK_RATE]), self._world.state.yaw)

    def _predict_deck(self, deck: Deck) -> tuple[Array, Array] | None:
        """The deck's position and velocity, extrapolated from the other vehicle's own estimate."""
        odometry = self._world.peers.get(deck.vehicle)
        if odometry is None or (age := self._guide.time - odometry.time) > _MAX_ODOMETRY_AGE:
            return None
        velocity = odometry.velocity * (1.0, 1.0, 0.0)
        return odometry.position + odometry.rotation @ deck.center + velocity * age, velocity

    def _land_on_deck(self, deck: Deck) -> Behavior[FailureReason]:
        guide, world = self._guide, self._world
        if world.camera is None:
            return "there is no down camera to find the deck with"
        hovering = self.hover()
        for _ in guide.timeout(10.0):
            if (first := self._predict_deck(deck)) is not None:
                break
            yield next(hovering)
        else:
            return f'nothing was heard from "{deck.vehicle}"'

        def above() -> Waypoint:
            assert first is not None
            place, velocity = self._predict_deck(deck) or first
            return Waypoint(place + velocity + (0.0, 0.0, _APPROACH_HEIGHT), 8.0, "chase")

        if failure := (yield from self._follower.pursue(above, 60.0 + 3.0 * guide.distance_to(above().position))):
            return failure
        world.use_camera = True
        failure = yield from self._servo_to_deck(deck)
        world.use_camera = False
        if failure:
            yield from self.take_off(None)
        return failure

    def _servo_to_deck(self, deck: Deck) -> Behavior[FailureReason]:
        """Track the deck by its radioed velocity, while the camera corrects the offset between the two estimates."""
        guide, world = self._guide, self._world
        correction, seen_at, committed_at, aborting = np.zeros(3), -math.inf, math.inf, False
        last: ImageDetection | None = None
        for _ in guide.timeout(90.0):
            if self._controller.landed:
                yield from self._settle()
                return None
            if (predicted := self._predict_deck(deck)) is None:
                return f'nothing more was heard from "{deck.vehicle}"'
            place, velocity = predicted
            if (detection := world.detection) is not None and detection is not last:
                last, tracking = detection, guide.time - seen_at < 1.0
                found = find_deck(detection, place + correction, deck.size, deck.size.max() if tracking else 4.0)
                if found is not None:
                    correction, seen_at = correction + 0.4 * (found - place - correction), guide.time
            place = place + correction
            gap, error = guide.position[2] + self._skid_z - place[2], guide.distance_to(place)
            allowed = 0.15 * deck.size.min() + 0.2 * max(gap - _COMMIT_HEIGHT, 0.0)
            seen = guide.time - seen_at < 0.5
            if gap < _COMMIT_HEIGHT and error < allowed and seen and not aborting:
                committed_at = min(committed_at, guide.time)
            if (
                gap < -0.35
                or guide.time - committed_at > 3.0
                or (committed_at < math.inf and gap > 0.1 and error > 2.0 * allowed)
            ):
                committed_at, aborting = math.inf, True
            aborting &= gap < 1.0

            if committed_at < math.inf:
                climb = -_SINK_RATE if gap > 0.15 else -_TOUCHDOWN_RATE
            elif aborting or not seen:
                climb = clamp(_APPROACH_HEIGHT - gap, 0.7)
            else:
                climb = -min(_SINK_RATE + 0.25 * gap, 1.2) * min(max(2.0 - 1.5 * error / allowed, -0.3), 1.0)
                climb = max(climb, 2.0 * (0.7 * _COMMIT_HEIGHT - gap))
            self._set_phase("land" if seen_at > -math.inf else "find the deck")
            yield self._hold(place, climb, velocity)
        return "the down camera did not show the deck" if seen_at == -math.inf else "it could not keep over the deck"
