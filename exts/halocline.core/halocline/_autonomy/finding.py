"""Find things whose briefed place is too rough: a pinger by ear, and a bin by eye."""

import math
from collections.abc import Sequence

import numpy as np

from halocline._autonomy.briefing import Goal
from halocline._autonomy.control import unit
from halocline._autonomy.guidance import Guidance, Manoeuvre
from halocline._autonomy.legs import Legs, Waypoint
from halocline._autonomy.vision import find_patch
from halocline._frames import Array

_BEARING_ERROR = 0.03
_BRIEFING_ERROR = np.array([20.0, 20.0, 0.5])
_OVERHEAD = 1.8
"""From this far above a thing, the bearings to it cross well, and a camera sees about it [m]."""


def triangulate(pings: Sequence[tuple[Array, Array]], briefed: Array) -> Array:
    """The point nearest to all the bearings, each given as where it was taken and its direction."""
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
    """Home on it until it is below."""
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
    """Look down from over its briefed place, and then from round about, and come over its middle."""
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
