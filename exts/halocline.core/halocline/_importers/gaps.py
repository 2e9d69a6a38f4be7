"""Thin-gap detection for the panel method: parts of a hull that face one another, where the water hardly moves.

A panel method cannot resolve a gap that is much thinner than its panels: the equations of the two sides become the
same, and their small errors grow as one over the gap. So the two sides fade out together as the gap closes, which
leaves the surface that the parts would have if they touched.
"""

import numpy as np

from halocline._frames import Array
from halocline._mesh.mesh import Mesh, area_vectors
from halocline._mesh.repair import windings

_OPEN_GAP = 0.008
"""From this width a gap counts in full, as a share of the root of the wet area. That is about 0.4 panels."""
_OPPOSED = -0.8
"""The cosine between the normals of a gap's two sides is below this."""
_DIVISIONS = 7
"""Subdivisions of a panel's edge. Any number but a multiple of three leaves a piece at the panel's centre."""


def subdivided(panels: Array) -> Array:
    """Each triangle as equal pieces, shape (panels, pieces, 3, 3)."""
    cells = [(i, j) for i in range(_DIVISIONS) for j in range(_DIVISIONS - i)]
    upright = [[(i, j), (i + 1, j), (i, j + 1)] for i, j in cells]
    inverted = [[(i + 1, j), (i + 1, j + 1), (i, j + 1)] for i, j in cells if i + j < _DIVISIONS - 1]
    shares = np.array(upright + inverted) / _DIVISIONS
    return np.asarray(panels[:, None, None, 0] + shares @ (panels[:, None, 1:] - panels[:, None, :1]))


def exposure(panels: Array, hull: Mesh) -> Array:
    """For each piece of `subdivided`: 1 in open water, falling to 0 as a gap in front of it closes."""
    areas = area_vectors(panels)
    sizes = np.linalg.norm(areas, axis=1)
    normals, reach = areas / sizes[:, None], _OPEN_GAP * np.sqrt(sizes.sum())
    low, high, points = panels.min(axis=1), panels.max(axis=1), subdivided(panels).mean(axis=2)
    shares, corners = np.ones(points.shape[:2]), hull.corners
    for index, normal in enumerate(normals):
        near = (low <= high[index] + reach).all(axis=1) & (high >= low[index] - reach).all(axis=1)
        if not (facing := near & (normals @ normal < _OPPOSED)).any():
            continue
        # A gap is ahead, and outside the hull. Where decimation has made its sides cross, it is behind, and is inside
        # twice. The winding number tells both from a thin plate.
        for sign, winding in ((1, 0), (-1, 2)):
            widths = _ray_distances(points[index], sign * normal, panels[facing], 1e-7 * reach)
            if len(thin := np.flatnonzero(widths < reach)):
                probe = thin[np.argsort(widths[thin])[len(thin) // 2]]
                if windings(corners, points[index, [probe]] + sign * normal * widths[probe] / 2)[0] == winding:
                    shares[index, thin] = np.maximum(sign * widths[thin] / reach, 0.0)
    return shares


def _ray_distances(points: Array, direction: Array, triangles: Array, least: float) -> Array:
    """The Möller-Trumbore distance from each point to the first triangle along the direction. Infinite for none."""
    first, second = triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]
    duals = np.stack([np.cross(direction, second), np.cross(first, direction), np.cross(first, second)])
    duals /= np.einsum("fi,fi->f", first, duals[0])[:, None]
    u, v, distance = np.einsum("pfi,kfi->kpf", points[:, None] - triangles[:, 0], duals)
    hit = (u >= -1e-9) & (v >= -1e-9) & (u + v <= 1 + 1e-9) & (distance > least)
    return np.asarray(np.where(hit, distance, np.inf).min(axis=1))
