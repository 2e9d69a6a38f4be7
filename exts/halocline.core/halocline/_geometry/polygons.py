"""Cut polygons into triangles, concave ones too."""

import numpy as np

from halocline._frames import Array
from halocline._geometry.mesh import Indices

MAX_CONCAVE_CORNERS = 2000


def triangulate(points: Array, counts: Indices, indices: Indices) -> tuple[Indices, Indices]:
    """For each triangle, its three places in `indices` and the polygon that it came from."""
    starts = np.cumsum(counts) - counts
    corners, owners = [np.zeros((0, 3), dtype=np.int64)], [np.zeros(0, dtype=np.int64)]
    for count in np.unique(counts[counts >= 3]):
        polygons = np.flatnonzero(counts == count)
        places = starts[polygons, None] + np.arange(count)
        fan = np.stack([np.zeros(count - 2, dtype=int), np.arange(1, count - 1), np.arange(2, count)], axis=1)
        triangles = places[:, fan]
        if 3 < count <= MAX_CONCAVE_CORNERS:
            spokes = points[indices[places[:, 1:]]] - points[indices[places[:, :1]]]
            areas = np.cross(spokes[:, :-1], spokes[:, 1:])
            normals = areas.sum(axis=1)
            folded = np.flatnonzero((np.einsum("pti,pi->pt", areas, normals) < 0).any(axis=1))
            if count == 4:
                triangles[folded] = places[folded][:, [[1, 2, 3], [1, 3, 0]]]
            else:
                for row in folded:
                    triangles[row] = places[row, _clip_ears(points[indices[places[row]]], normals[row])]
        corners.append(triangles.reshape(-1, 3))
        owners.append(np.repeat(polygons, count - 2))
    return np.concatenate(corners), np.concatenate(owners)


def _clip_ears(outline: Array, normal: Array) -> Indices:
    axis = int(np.abs(normal).argmax())
    flat = outline[:, (axis + 1) % 3] + 1j * np.sign(normal[axis]) * outline[:, (axis + 2) % 3]
    left, triangles, at, tried = list(range(len(flat))), [], 0, 0
    while len(left) > 3:
        ear = [left[(at + step) % len(left)] for step in range(3)]
        a, b, c = flat[ear]
        others = flat[left]
        others = others[(others != a) & (others != b) & (others != c)]
        inside = np.all([(np.conj(q - p) * (others - p)).imag >= 0 for p, q in ((a, b), (b, c), (c, a))], axis=0)
        # An outline that crosses itself may have no ear left; any cut then ends the search.
        if ((np.conj(b - a) * (c - b)).imag > 0 and not inside.any()) or tried > len(left):
            triangles.append(ear)
            left.remove(ear[1])
            tried = 0
        else:
            at, tried = (at + 1) % len(left), tried + 1
    return np.array([*triangles, left])
