"""Added mass of any hull by the boundary element method (BEM): potential flow over flat, constant-potential panels."""

import numpy as np

from halocline._dynamics.builder import moved_reference
from halocline._frames import Array
from halocline._importers.gaps import subdivided
from halocline._importers.symmetry import symmetrized
from halocline._mesh.hydrostatics import wet_part
from halocline._mesh.mesh import Mesh, area_vectors, refine

_PANELS = 2400
_LEVEL, _UPRIGHT = [0, 1, 5], [2, 3, 4]
"""Surge, sway and yaw; heave, roll and pitch."""


def wet_panels(hull: Mesh, waterline: float | None) -> Array:
    """Small triangles that cover the hull up to the waterline, or all of it, shape (n, 3, 3)."""
    rise = np.array([0.0, 0.0, waterline or 0.0])
    corners = hull.corners if waterline is None else wet_part(hull.corners - rise) + rise
    # Welded, so that an edge is split on both its sides at once.
    points, faces = np.unique(corners.reshape(-1, 3).round(12), axis=0, return_inverse=True)
    corners = refine(Mesh(points, faces.reshape(-1, 3)), 0.0, _PANELS).corners
    sizes = np.linalg.norm(area_vectors(corners), axis=1)
    return corners[sizes > 1e-7 * sizes.sum()]


def added_mass(
    panels: Array, exposure: Array, planes: dict[int, float], waterline: float | None, about: Array
) -> Array:
    """The 6x6 matrix per unit water density. `planes` places the wet hull's mirror planes on their axes.

    The free surface is a rigid lid for the slow manoeuvring modes, and has zero potential for the fast vertical ones.
    """
    origin = panels.mean(axis=(0, 1))
    origin[list(planes)] = list(planes.values())
    origin[2] = origin[2] if waterline is None else waterline
    corners, exposure = panels - origin, np.maximum(exposure, 1e-9)
    areas, middles = area_vectors(corners), subdivided(corners).mean(axis=2)
    normals = areas / np.linalg.norm(areas, axis=1, keepdims=True)
    sizes = np.linalg.norm(areas, axis=1) * exposure.mean(axis=1)
    centers = np.einsum("fp,fpi->fi", exposure / exposure.sum(axis=1, keepdims=True), middles)
    inflow = np.hstack([normals, np.cross(centers, normals)])
    # A panel that is partly in a gap has the potential of its open part.
    offsets = np.linalg.norm(middles - centers[:, None], axis=2)
    chosen = (offsets / offsets.max(axis=1, keepdims=True) - exposure / exposure.max(axis=1, keepdims=True)).argmin(
        axis=1
    )
    points = middles[np.arange(len(corners)), chosen]
    sources, dipoles = _exposed_influences(corners, normals, exposure, points)
    np.fill_diagonal(dipoles, 0.0)
    mirror = (0.0, 0.0) if waterline is None else _exposed_influences(corners, normals, exposure, points * [1, 1, -1])
    matrix = np.zeros((6, 6))
    for modes, sign in [(list(range(6)), 0)] if waterline is None else [(_LEVEL, 1), (_UPRIGHT, -1)]:
        # Green's identity, collocated at one point per panel. Just over 0.5, so that a zero-thickness sheet solves.
        system = 0.50001 * np.eye(len(corners)) - dipoles - sign * mirror[1]
        potentials = np.linalg.solve(system, -(sources + sign * mirror[0]) @ inflow[:, modes])
        matrix[np.ix_(modes, modes)] = -(potentials.T * sizes) @ inflow[:, modes]
    for axis in planes:
        matrix = symmetrized(matrix, axis)
    return _tidied(moved_reference((matrix + matrix.T) / 2, about - origin), np.ptp(corners))


def _exposed_influences(corners: Array, normals: Array, exposure: Array, points: Array) -> tuple[Array, Array]:
    """As `_influences`, with each piece of a panel weighted by its exposure."""
    sources, dipoles = (each * exposure.mean(axis=1) for each in _influences(corners, normals, points))
    for index in np.flatnonzero(np.ptp(exposure, axis=1) > 0.01):
        pieces, panel = subdivided(corners[index, None])[0], corners[index]
        # From further off, it matters little which part of the panel is exposed.
        near = np.linalg.norm(points - panel.mean(axis=0), axis=1) < 3 * np.linalg.norm(np.ptp(panel, axis=0))
        parts = _influences(pieces, np.broadcast_to(normals[index], (len(pieces), 3)), points[near])
        sources[near, index], dipoles[near, index] = (each @ exposure[index] for each in parts)
    return sources, dipoles


def _influences(corners: Array, normals: Array, points: Array) -> tuple[Array, Array]:
    """Exact integrals of 1 / (4 pi r) and of its normal derivative over each panel, shape (points, panels)."""
    sides = np.roll(corners, -1, axis=1) - corners
    lengths, doubled = np.linalg.norm(sides, axis=2), 2 * np.linalg.norm(area_vectors(corners), axis=1)
    outward = np.cross(sides, normals[:, None]) / lengths[:, :, None]
    sources, dipoles = np.empty((2, len(points), len(corners)))
    for first in range(0, len(points), batch := max(50_000 // len(corners), 1)):
        rows = slice(first, first + batch)
        at = points[rows]
        ranges = [np.sqrt(sum((corners[:, k, i] - at[:, i, None]) ** 2 for i in range(3))) for k in range(3)]
        height = at @ normals.T - np.einsum("fi,fi->f", corners[:, 0], normals)
        lines, spread = 0.0, ranges[0] * ranges[1] * ranges[2]
        for k in range(3):
            a, b, c = ranges[k], ranges[(k + 1) % 3], ranges[(k + 2) % 3]
            inset = np.einsum("fi,fi->f", corners[:, k], outward[:, k]) - at @ outward[:, k].T
            lines += inset * np.log1p(2 * lengths[:, k] / np.maximum(a + b - lengths[:, k], 1e-14 * lengths[:, k]))
            spread += c * (a * a + b * b - lengths[:, k] ** 2) / 2
        solid_angle = 2 * np.arctan2(height * doubled, spread)
        sources[rows], dipoles[rows] = (lines - height * solid_angle) / (4 * np.pi), solid_angle / (4 * np.pi)
    return sources, dipoles


def _tidied(matrix: Array, size: float) -> Array:
    """Drop the weak couplings that an uneven mesh causes, and make it positive definite with a margin for rounding."""
    floor = 1e-6 * matrix.diagonal()[:3].max() * np.repeat([1.0, size**2], 3)
    scale = np.sqrt(np.outer(own := np.maximum(matrix.diagonal(), floor), own))
    coupling = matrix / scale * (1 - np.eye(6))
    coupling[np.abs(coupling) < 0.02] = 0.0
    return np.asarray((np.eye(6) + coupling * 0.999 / max(-np.linalg.eigvalsh(coupling)[0], 0.999)) * scale)
