"""Keep a height over the bed and over what grows on it, as a diver does along a transect."""

import math

import numpy as np
from scipy.spatial import KDTree

from halocline._autonomy.control import Handling, unit
from halocline._autonomy.guidance import Guidance
from halocline._frames import Array

_CANOPY = 1.0
"""The soundings within this of the vehicle give the top of what is under it [m]."""
_HEADROOM = 0.4
"""It keeps this far under the surface [m]."""


class Contour:
    def __init__(self, guide: Guidance, handling: Handling, altitude: float) -> None:
        self._guide, self._altitude, self._margin = guide, altitude, handling.margin(guide.briefing.airframe)
        self._reach = 2.0 * self._margin + handling.lookahead + 2.0 * handling.turn_radius
        self._ceiling = guide.briefing.water_level - _HEADROOM
        self.height = float(guide.here[2])
        """The z to make for. With no bed in range it stays as it is."""
        self._room = math.inf
        """How far it may go on before it has risen [m]."""

    def can_clear(self, points: Array) -> Array:
        """Which of these it would go over: all but those under something that nears the surface."""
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
        # A fan hears a slope only up to its own height, so each echo sends it a little higher.
        ahead = here[2] + offsets[lane, 2].max(initial=-math.inf) + self._margin
        self.height = min(max(self.height if below is None else below + self._altitude, ahead), self._ceiling)
        facing = lane & (along > 0.0) & (offsets[:, 2] > -0.5 * self._margin)
        self._room = float(along[facing].min(initial=math.inf)) - self._margin

    def paced(self, speed: float) -> float:
        """It slows while it is off its height, so that the whole line is seen from there, and stands off a wall."""
        off = abs(self.height - self._guide.here[2])
        return min(speed * min(max(1.3 - off, 0.15), 1.0), max(0.25 * self._room, -0.1))
