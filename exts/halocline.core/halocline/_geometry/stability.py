"""How a hull lies in still water when it is left alone, and what it takes to heel it."""

import numpy as np

from halocline._frames import Array, matrix_from_rpy
from halocline._geometry.hydrostatics import Hydrostatics, at_waterline, solid_properties, waterline_for
from halocline._geometry.mesh import Mesh

_LONGEST_STEP = np.radians(4.0)
_NUDGE = 1e-5


class Afloat:
    """A hull that displaces a fixed volume at every attitude; all of its own, if it is wholly under."""

    def __init__(self, hull: Mesh, volume: float, center_of_mass: Array) -> None:
        self.hull, self._volume, self._center_of_mass = hull, volume, center_of_mass
        whole, self._centroid, _ = solid_properties(hull)
        self._under, self._last = volume >= (1 - 1e-9) * whole, np.nan

    def immersed(self, rotation: Array) -> Hydrostatics:
        """In the world's axes, about the body's origin."""
        turned = Mesh(self.hull.points @ rotation.T, self.hull.faces)
        (*_, keel), (*_, top) = turned.bounds
        if self._under:
            return at_waterline(turned, top + turned.size)
        # Attitudes come in small steps, so Newton's method from the last waterline mostly spares a search.
        for _ in range(5):
            if not keel < self._last < top or not (found := at_waterline(turned, self._last)).waterplane_area:
                break
            if abs(found.volume - self._volume) < 1e-12 * self._volume:
                return found
            self._last -= (found.volume - self._volume) / found.waterplane_area
        self._last = waterline_for(turned, self._volume)
        return at_waterline(turned, self._last)

    def lever(self, rotation: Array) -> Array:
        """From the centre of buoyancy to that of mass, in the world's axes. Its z is the energy over the weight."""
        buoyancy = rotation @ self._centroid if self._under else self.immersed(rotation).center_of_buoyancy
        return np.asarray(rotation @ self._center_of_mass - buoyancy)

    def righting_arm(self, heel: float) -> float:
        """GZ at this roll, with the pitch held level [m]."""
        return float(self.lever(matrix_from_rpy((heel, 0.0, 0.0)))[1])

    def resting(self) -> Array:
        """The rotation at the bottom of the energy's slope from upright. Where upright is a summit, it falls off."""
        rotation, lever, flat = np.eye(3), self.lever(np.eye(3)), 1e-7 * self.hull.size
        for _ in range(120):
            nudged = [_slope(self.lever(_tilt(turn) @ rotation)) - _slope(lever) for turn in _NUDGE * np.eye(2)]
            stiffness, axes = np.linalg.eigh((nudged + np.transpose(nudged)) / (2 * _NUDGE))
            slope = _slope(lever) @ axes
            step = -slope / np.maximum(np.abs(stiffness), 100 * flat)
            step[np.abs(slope) < flat / 100] = 0.0
            if stiffness[0] < -100 * flat:
                step[0] = np.copysign(_LONGEST_STEP, step[0])
            step = axes @ step * min(1.0, _LONGEST_STEP / (np.linalg.norm(step) + 1e-30))
            while np.linalg.norm(step) > 1e-7 and (lower := self.lever(_tilt(step) @ rotation))[2] >= lever[2]:
                step /= 4
            if np.linalg.norm(step) <= 1e-7:
                break
            rotation, lever = _tilt(step) @ rotation, lower
        return rotation


def _slope(lever: Array) -> Array:
    """Of the energy, for turns about the world's x and y."""
    return np.array([lever[1], -lever[0]])


def _tilt(turn: Array) -> Array:
    return matrix_from_rpy((turn[0], turn[1], 0.0))
