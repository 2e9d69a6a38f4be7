"""What a closed surface holds: which points, which space more than once, and what would collect in it."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from halocline._frames import Array, matrix_from_rpy
from halocline._geometry.mesh import Mesh, area_vectors, components, edge_keys, runs

_ASKEW = matrix_from_rpy((0.31, 0.23, 0.07))
"""So that rays run along no face of a square-built hull."""
_MOST_RAY_TESTS = 2_000_000


def windings(corners: Array, probes: Array) -> Array:
    """How often a shell encloses each probe, by the solid angle that it spans (Van Oosterom and Strackee, 1983)."""
    boxed = np.all((probes > corners.min(axis=(0, 1))) & (probes < corners.max(axis=(0, 1))), axis=1)
    turns = np.zeros(len(probes))
    for index in np.flatnonzero(boxed):
        rays = corners - probes[index]
        a, b, c = np.moveaxis(rays / np.maximum(np.linalg.norm(rays, axis=2, keepdims=True), 1e-30), 1, 0)
        halves = np.arctan2(np.einsum("fi,fi->f", a, np.cross(b, c)), 1 + (a * b + b * c + c * a).sum(axis=1))
        turns[index] = halves.sum() / (2 * np.pi)
    return np.rint(turns)


def lies_inside(inner: Array, outer: Array) -> bool:
    """Judged by points a hair under the inner shell's surface, towards the corners of up to 64 of its faces."""
    chosen = inner[:: -(-len(inner) // 64)]
    areas = area_vectors(chosen)
    inward = -areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-30)
    depth = 1e-5 * np.ptp(inner, axis=(0, 1)).max()
    probes = 0.9 * chosen + 0.1 * chosen.mean(axis=1, keepdims=True) + depth * inward[:, None]
    return all((windings(outer, each) > 0).all() for each in probes)


def miscounted_volume(mesh: Mesh) -> float:
    """About how much space the surface encloses twice or inside out, found along a grid of rays."""
    points = mesh.points @ _ASKEW
    points -= points.min(axis=0)
    for across in (64, 32, 16) if len(mesh.faces) > 300 else (16,):
        pitch = points[:, :2].max(axis=0) / across
        corners = (points / [*pitch, 1.0] - [0.4871, 0.5113, 0.0])[mesh.faces]
        first = np.ceil(corners[:, :, :2].min(axis=1)).astype(int)
        span = np.floor(corners[:, :, :2].max(axis=1)).astype(int) + 1 - first
        if span.prod(axis=1).sum() < _MOST_RAY_TESTS:
            break
    face, place = runs(span.prod(axis=1))
    rays = first[face] + np.stack(np.divmod(place, span[face, 1]), axis=1)
    x, y = corners[face, :, 0] - rays[:, :1], corners[face, :, 1] - rays[:, 1:]
    weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]
    sides = np.sign(weights).sum(axis=1)
    hit = np.abs(sides) == 3
    heights = (weights[hit] * corners[face[hit], :, 2]).sum(axis=1) / weights[hit].sum(axis=1)
    ray, entering = (rays[hit] + 1) @ [across + 2, 1], -sides[hit] / 3
    # A ray that grazes an edge may miss a crossing, and is left out.
    whole = np.flatnonzero(np.bincount(ray, entering)[ray] == 0)
    order = whole[np.lexsort((heights[whole], ray[whole]))]
    inside = np.cumsum(entering[order])[:-1]
    return float(np.abs(inside - inside.clip(0, 1)) @ np.diff(heights[order]) * pitch.prod())


def find_hollows(mesh: Mesh) -> tuple[Array, Array]:
    """The heights to which rain would fill the upright mesh, and about how much would stand at each."""
    count, tolerance, z = len(mesh.points), 1e-6 * mesh.size, mesh.points[:, 2]
    start, end = mesh.faces.ravel(), np.roll(mesh.faces, -1, axis=1).ravel()
    level = np.abs(z[start] - z[end]) <= tolerance
    terrace = components(count, start[level], end[level])
    lowest = np.bincount(terrace[start], z[end] < z[start] - tolerance) == 0
    shadows = area_vectors(mesh.corners)[:, 2]
    faces_up = np.bincount(terrace[start], np.repeat(shadows, 3)) > 0
    if not (lowest & faces_up).any():
        return np.zeros(0), np.zeros(0)

    # Water leaves by the path to a keel whose highest point is lowest, and a minimum spanning tree holds all of those.
    keels = np.flatnonzero((lowest & ~faces_up)[terrace])
    start, end = np.divmod(np.unique(edge_keys(start, end, count)), count)
    start, end = np.append(start, keels), np.append(end, np.full(len(keels), count))
    brims = np.append(z, z.min())
    cost = np.maximum(brims[start], brims[end]) - z.min() + mesh.size
    tree = minimum_spanning_tree(coo_matrix((cost, (start, end)), shape=(count + 1, count + 1)))
    towards = breadth_first_order(tree, count, directed=False)[1]
    towards[towards < 0] = count
    while (towards != count).any():
        brims, towards = np.maximum(brims, brims[towards]), towards[towards]
    depths = (brims[:-1] - z)[mesh.faces]
    heights, which = np.unique(brims[mesh.faces], return_inverse=True)
    held = np.bincount(which.ravel(), (depths * shadows[:, None] / 3).ravel())
    return heights[held > 0], held[held > 0]
