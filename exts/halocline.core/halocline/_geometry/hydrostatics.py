"""Exact integrals over a closed hull at rest in still water."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from halocline._frames import Array
from halocline._geometry.mesh import Mesh, area_vectors

AIR_DENSITY = 1.2
"""A hull that is lighter than this was most likely drawn in another unit [kg/m^3]."""


@dataclass(frozen=True)
class Hydrostatics:
    """In the mesh's own frame, with x along the hull and z up; all in metres."""

    waterline: float
    volume: float
    center_of_buoyancy: tuple[float, float, float]
    waterplane_area: float
    wetted_area: float
    bm_transverse: float
    """Height of the metacentre above the centre of buoyancy, for roll about x."""
    bm_longitudinal: float


def enclosed_volume(mesh: Mesh) -> float:
    """Whichever way it faces. Only rough unless it is closed."""
    corners = mesh.corners - mesh.points.mean(axis=0)
    return abs(float(np.einsum("fi,fi->", corners[:, 0], area_vectors(corners)))) / 3


def solid_properties(hull: Mesh) -> tuple[float, Array, Array]:
    """Volume, centroid, and inertia about the centroid for each unit of mass, of the hull filled evenly."""
    apex = hull.points.mean(axis=0)
    corners = hull.corners - apex
    volumes = np.einsum("fi,fi->f", corners[:, 0], area_vectors(corners)) / 3
    volume, sums = volumes.sum(), corners.sum(axis=1)
    center = volumes @ sums / (4 * volume)
    products = np.einsum("f,fci,fcj->ij", volumes, corners, corners) + np.einsum("f,fi,fj->ij", volumes, sums, sums)
    spread = products / (20 * volume) - np.outer(center, center)
    return float(volume), apex + center, np.trace(spread) * np.eye(3) - spread


def wet_part(corners: Array) -> Array:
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


def at_waterline(hull: Mesh, waterline: float) -> Hydrostatics:
    """The waterline must lie above the keel."""
    low, high = hull.bounds
    origin = np.array([*(low + high)[:2] / 2, min(waterline, high[2] + hull.size)])
    wet = wet_part(hull.corners - origin)
    areas = area_vectors(wet)
    # By the divergence theorem, each integral is one over the wet triangles' shadows on the waterplane.
    shadow, sums = -areas[:, 2], wet.sum(axis=1)
    first = shadow @ sums / 3
    second = (np.einsum("f,fci,fcj->ij", shadow, wet, wet) + np.einsum("f,fi,fj->ij", shadow, sums, sums)) / 12
    volume = -first[2]
    center = origin - second[2] * [1, 1, 0.5] / volume
    waterplane = shadow.sum() if shadow.sum() > 1e-12 * np.abs(shadow).sum() else 0.0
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


def waterline_for(hull: Mesh, volume: float) -> float:
    """Where the upright hull displaces `volume`; its top, if that is all that it has."""
    (*_, keel), (*_, top) = hull.bounds

    def surplus(z: float) -> float:
        return (at_waterline(hull, z).volume if z > keel else 0.0) - volume

    return float(top if surplus(top) <= 0 else brentq(surplus, keel, top, xtol=1e-12 * (top - keel)))
