"""Hydrostatics and stability of a closed hull in still water: exact integrals, equilibrium attitude and GZ."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from halocline._frames import Array, matrix_from_rpy
from halocline._mesh.mesh import Mesh, area_vectors

AIR_DENSITY = 1.2
"""A hull that is lighter than this was most likely drawn in another unit [kg/m^3]."""


@dataclass(frozen=True)
class Hydrostatics:
    """Hydrostatic properties at one waterline, in the mesh's frame, with x along the hull and z up; all in metres."""

    waterline: float
    volume: float
    center_of_buoyancy: tuple[float, float, float]
    waterplane_area: float
    wetted_area: float
    bm_transverse: float
    """Height of the metacentre above the centre of buoyancy, for roll about x."""
    bm_longitudinal: float


def enclosed_volume(mesh: Mesh) -> float:
    """The volume, whichever way the mesh faces. Only approximate unless it is closed."""
    corners = mesh.corners - mesh.points.mean(axis=0)
    return abs(float(np.einsum("fi,fi->", corners[:, 0], area_vectors(corners)))) / 3


def solid_properties(hull: Mesh) -> tuple[float, Array, Array]:
    """Volume, centroid, and inertia about the centroid per unit mass, of the hull at uniform density."""
    apex = hull.points.mean(axis=0)
    corners = hull.corners - apex
    volumes = np.einsum("fi,fi->f", corners[:, 0], area_vectors(corners)) / 3
    volume, sums = volumes.sum(), corners.sum(axis=1)
    center = volumes @ sums / (4 * volume)
    products = np.einsum("f,fci,fcj->ij", volumes, corners, corners) + np.einsum("f,fi,fj->ij", volumes, sums, sums)
    spread = products / (20 * volume) - np.outer(center, center)
    return float(volume), apex + center, np.trace(spread) * np.eye(3) - spread


def clip_to_waterline(corners: Array) -> Array:
    """The triangles below z = 0. A face that lies in the surface is dry."""
    wet = corners[:, :, 2] < 0
    count = wet.sum(axis=1)
    cut = (count == 1) | (count == 2)
    odd = np.where(count[cut] == 1, wet[cut].argmax(axis=1), wet[cut].argmin(axis=1))
    a, b, c = (corners[cut][np.arange(len(odd)), (odd + step) % 3] for step in range(3))
    ab, ac = (a + (end - a) * (a[:, 2:] / (a[:, 2:] - end[:, 2:])) for end in (b, c))
    tip = count[cut] == 1
    pieces = [np.stack([a, ab, ac], 1)[tip], np.stack([ab, b, c], 1)[~tip], np.stack([ab, c, ac], 1)[~tip]]
    return np.concatenate([corners[count == 3], *pieces])


def compute_hydrostatics(hull: Mesh, waterline: float) -> Hydrostatics:
    """The hull's hydrostatic properties at a waterline, which must lie above the keel."""
    low, high = hull.bounds
    origin = np.array([*(low + high)[:2] / 2, min(waterline, high[2] + hull.size)])
    wet = clip_to_waterline(hull.corners - origin)
    areas = area_vectors(wet)
    # By the divergence theorem, each integral is one over the wet triangles' projections on the waterplane.
    projected, sums = -areas[:, 2], wet.sum(axis=1)
    first = projected @ sums / 3
    second = (np.einsum("f,fci,fcj->ij", projected, wet, wet) + np.einsum("f,fi,fj->ij", projected, sums, sums)) / 12
    volume = -first[2]
    center = origin - second[2] * [1, 1, 0.5] / volume
    waterplane = projected.sum() if projected.sum() > 1e-12 * np.abs(projected).sum() else 0.0
    pitch, roll = (second.diagonal()[:2] - first[:2] ** 2 / waterplane) / volume if waterplane else (0.0, 0.0)
    return Hydrostatics(
        waterline=waterline,
        volume=float(volume),
        center_of_buoyancy=(float(center[0]), float(center[1]), float(center[2])),
        waterplane_area=float(waterplane),
        wetted_area=float(np.linalg.norm(areas, axis=1).sum()),
        bm_transverse=float(roll),
        bm_longitudinal=float(pitch),
    )


def find_waterline(hull: Mesh, volume: float) -> float:
    """The waterline at which the upright hull displaces `volume`; its top, if that is its whole volume."""
    (*_, keel), (*_, top) = hull.bounds

    def surplus(z: float) -> float:
        return (compute_hydrostatics(hull, z).volume if z > keel else 0.0) - volume

    return float(top if surplus(top) <= 0 else brentq(surplus, keel, top, xtol=1e-12 * (top - keel)))


_MAX_STEP = np.radians(4.0)
_EPSILON = 1e-5


class FloatingHull:
    """A hull that displaces a fixed volume at every attitude; its whole volume, if it is fully submerged."""

    def __init__(self, hull: Mesh, volume: float, center_of_mass: Array) -> None:
        self.hull, self._volume, self._center_of_mass = hull, volume, center_of_mass
        whole, self._centroid, _ = solid_properties(hull)
        self._submerged, self._last = volume >= (1 - 1e-9) * whole, np.nan

    def hydrostatics_at(self, rotation: Array) -> Hydrostatics:
        """The hydrostatics at this attitude, in the world's axes, about the body's origin."""
        turned = Mesh(self.hull.points @ rotation.T, self.hull.faces)
        (*_, keel), (*_, top) = turned.bounds
        if self._submerged:
            return compute_hydrostatics(turned, top + turned.size)
        # Attitudes come in small steps, so Newton's method from the last waterline mostly spares a search.
        for _ in range(5):
            if not keel < self._last < top or not (found := compute_hydrostatics(turned, self._last)).waterplane_area:
                break
            if abs(found.volume - self._volume) < 1e-12 * self._volume:
                return found
            self._last -= (found.volume - self._volume) / found.waterplane_area
        self._last = find_waterline(turned, self._volume)
        return compute_hydrostatics(turned, self._last)

    def lever(self, rotation: Array) -> Array:
        """The world vector from the centre of buoyancy to that of mass. Its z is the energy over the weight."""
        buoyancy = rotation @ self._centroid if self._submerged else self.hydrostatics_at(rotation).center_of_buoyancy
        return np.asarray(rotation @ self._center_of_mass - buoyancy)

    def righting_arm(self, heel: float) -> float:
        """GZ at this roll, with the pitch held level [m]."""
        return float(self.lever(matrix_from_rpy((heel, 0.0, 0.0)))[1])

    def find_equilibrium(self) -> Array:
        """The equilibrium attitude: the energy minimum reached by descent from upright, even if that is unstable."""
        rotation, lever, flat = np.eye(3), self.lever(np.eye(3)), 1e-7 * self.hull.size
        for _ in range(120):
            nudged = [_gradient(self.lever(_tilt(turn) @ rotation)) - _gradient(lever) for turn in _EPSILON * np.eye(2)]
            stiffness, axes = np.linalg.eigh((nudged + np.transpose(nudged)) / (2 * _EPSILON))
            slope = _gradient(lever) @ axes
            step = -slope / np.maximum(np.abs(stiffness), 100 * flat)
            step[np.abs(slope) < flat / 100] = 0.0
            if stiffness[0] < -100 * flat:
                step[0] = np.copysign(_MAX_STEP, step[0])
            step = axes @ step * min(1.0, _MAX_STEP / (np.linalg.norm(step) + 1e-30))
            while np.linalg.norm(step) > 1e-7 and (lower := self.lever(_tilt(step) @ rotation))[2] >= lever[2]:
                step /= 4
            if np.linalg.norm(step) <= 1e-7:
                break
            rotation, lever = _tilt(step) @ rotation, lower
        return rotation


def _gradient(lever: Array) -> Array:
    """The gradient of the potential energy, for rotations about the world's x and y."""
    return np.array([lever[1], -lever[0]])


def _tilt(turn: Array) -> Array:
    return matrix_from_rpy((turn[0], turn[1], 0.0))
