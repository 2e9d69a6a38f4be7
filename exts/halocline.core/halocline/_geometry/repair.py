"""Make a user's mesh into a closed, outward-facing hull, or say why it cannot be one."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from halocline._errors import InputError
from halocline._frames import Array
from halocline._geometry.mesh import Indices, Mesh, area_vectors, edge_keys

_WELD = 1e-6
"""Points closer than this share of the mesh's size are one point."""
_MOST_SHELLS_COMPARED = 200


def close_hull(mesh: Mesh, source: str) -> tuple[Mesh, list[str]]:
    """The repaired hull, and a sentence for each repair or doubt."""
    notes: list[str] = []
    tolerance = _WELD * mesh.size
    points, faces = _weld(mesh, tolerance)
    faces = _without_repeats(faces, notes)
    if len(faces) < 3:
        raise InputError(f"{source}: encloses no volume.")
    faces = _stitch(points, faces, tolerance)
    if len(_open_edges(faces, len(points))):
        faces, turned = _wind_alike(faces, len(points))
        if turned:
            notes.append(f"Turned {turned} triangles to face the same way as their neighbours.")
        points, faces = _cap_holes(points, faces, source, notes)
    faces = _sort_shells(points, faces, notes)
    if not len(faces):
        raise InputError(f"{source}: encloses no volume.")
    used, faces = np.unique(faces, return_inverse=True)
    return Mesh(points[used], faces.reshape(-1, 3)), notes


def _components(count: int, start: Indices, end: Indices) -> Indices:
    graph = coo_matrix((np.ones(start.size, dtype=bool), (start.ravel(), end.ravel())), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1])


def _weld(mesh: Mesh, tolerance: float) -> tuple[Array, Indices]:
    points, inverse = np.unique(mesh.points, axis=0, return_inverse=True)
    pairs = KDTree(points).query_pairs(tolerance, output_type="ndarray")
    _, first, group = np.unique(_components(len(points), *pairs.T), return_index=True, return_inverse=True)
    faces = group[inverse.ravel()][mesh.faces]
    return points[first], faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]


def _without_repeats(faces: Indices, notes: list[str]) -> Indices:
    """One of each triangle. A wall that is there facing both ways lies between two parts, and goes altogether."""
    _, first, group = np.unique(np.sort(faces, axis=1), axis=0, return_index=True, return_inverse=True)
    if len(first) == len(faces):
        return faces
    rising = (faces < np.roll(faces, -1, axis=1)).sum(axis=1) == 2
    one_way, other_way = (np.bincount(group.ravel(), each) > 0 for each in (rising, ~rising))
    two_sided = one_way & other_way
    kept = first if two_sided.mean() > 0.5 else first[~two_sided]
    notes.append(f"Left out {len(faces) - len(kept)} triangles that lie on others.")
    return faces[np.sort(kept)]


def _open_edges(faces: Indices, count: int) -> Indices:
    """The directed edges that no opposite edge cancels, shape (n, 2). A closed surface has none."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys, edge = np.unique(edge_keys(start, end, count), return_inverse=True)
    surplus = np.bincount(edge, np.where(start < end, 1, -1)).astype(int)
    edges = np.stack([keys // count, keys % count], axis=1)
    return np.repeat(np.where(surplus[:, None] > 0, edges, edges[:, ::-1]), np.abs(surplus), axis=0)


def _stitch(points: Array, faces: Indices, tolerance: float) -> Indices:
    """Split each edge at the points of finer neighbours that lie along it."""
    for _ in range(3):
        following = np.roll(faces, -1, axis=1)
        _, edge, uses = np.unique(edge_keys(faces, following, len(points)), return_inverse=True, return_counts=True)
        lone = uses[edge.reshape(-1, 3)] == 1
        loose = np.unique([faces[lone], following[lone]])
        if not 0 < len(loose) <= 50_000:
            break
        tree = KDTree(points[loose])
        fans: dict[int, list[list[int]]] = {}
        for row, side in np.argwhere(lone):
            a, b, c = np.roll(faces[row], -side)
            along = points[b] - points[a]
            near = loose[tree.query_ball_point(points[a] + along / 2, np.linalg.norm(along) / 2 - tolerance / 2)]
            if len(near) and row not in fans:
                share = (points[near] - points[a]) @ along / (along @ along)
                on = (np.linalg.norm(points[a] + share[:, None] * along - points[near], axis=1) < tolerance) & (
                    near != c
                )
                if on.any():
                    chain = [a, *near[on][np.argsort(share[on])], b]
                    fans[row] = [[chain[i], chain[i + 1], c] for i in range(len(chain) - 1)]
        if not fans:
            break
        faces = np.concatenate([np.delete(faces, list(fans), axis=0), *fans.values()])
    return faces


def _wind_alike(faces: Indices, count: int) -> tuple[Indices, int]:
    """Turn faces to agree with the majority of the patch that they belong to."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    keys = edge_keys(start, end, count)
    order = np.argsort(keys, kind="stable")
    _, first, uses = np.unique(keys[order], return_index=True, return_counts=True)
    one, other = order[first[uses == 2]], order[first[uses == 2] + 1]
    clash = (start[one] == start[other]).astype(int)
    # Each face is two nodes, as it is and turned over. Neighbours are linked in the ways in which they agree.
    a, b = one // 3 * 2, other // 3 * 2
    patch = _components(2 * len(faces), np.array([a, a + 1]), np.array([b + clash, b + 1 - clash]))
    kept, turned = patch[0::2], patch[1::2]
    votes = np.bincount(kept, minlength=patch.max() + 1)
    turn = (votes[turned] > votes[kept]) | ((votes[turned] == votes[kept]) & (turned < kept))
    return np.where(turn[:, None], faces[:, ::-1], faces), int(turn.sum())


def _cap_holes(points: Array, faces: Indices, source: str, notes: list[str]) -> tuple[Array, Indices]:
    edges = _open_edges(faces, len(points))
    if not len(edges):
        return points, faces
    _, hole = np.unique(_components(len(points), *edges.T)[edges[:, 0]], return_inverse=True)
    middle_height = (points[:, 2].min() + points[:, 2].max()) / 2
    centers, lowest = [], np.inf
    for rim in np.split(edges[np.argsort(hole, kind="stable")], np.cumsum(np.bincount(hole))[:-1]):
        center = points[rim[:, 0]].mean(axis=0)
        spokes = points[rim] - center
        _, _, axes = np.linalg.svd(spokes[:, 0], full_matrices=False)
        flat = np.ptp(spokes[:, 0] @ axes[-1]) <= 0.01 * np.ptp(spokes[:, 0] @ axes[1]) + _WELD * np.ptp(points)
        deck = abs(axes[-1, 2]) > 0.9 and points[rim, 2].min() > middle_height
        if not (flat or deck):
            where = ", ".join(f"{value:.3g}" for value in center)
            raise InputError(
                f"{source}: is not closed, so it has no definite volume: {len(edges)} edges are open, some round an "
                f"uneven gap near ({where}). Close the mesh, or use a simpler one for the hull."
            )
        centers.append(center)
        lowest = min(lowest, points[rim, 2].min())
    notes.append(f"Closed {len(centers)} opening(s), the lowest at z = {lowest:.4g} m, as if watertight.")
    caps = np.column_stack([edges[:, ::-1], len(points) + hole])
    return np.concatenate([points, centers]), np.concatenate([faces, caps])


def _sort_shells(points: Array, faces: Indices, notes: list[str]) -> Indices:
    """Face each shell outward, and drop those that are empty or lie inside another."""
    keys = edge_keys(faces, np.roll(faces, -1, axis=1), len(points))
    _, edge, uses = np.unique(keys, return_inverse=True, return_counts=True)
    edge = edge.reshape(-1, 3)
    _, shell = np.unique(_components(len(uses), edge[:, :2], edge[:, 1:])[edge[:, 0]], return_inverse=True)
    corners = points[faces] - points.mean(axis=0)
    volumes = np.bincount(shell, np.einsum("fi,fi->f", corners[:, 0], area_vectors(corners)) / 3)
    keep = np.abs(volumes) > 1e-12 * np.ptp(points, axis=0).max() ** 3
    faces = np.where(volumes[shell, None] < 0, faces[:, ::-1], faces)
    if keep.sum() > _MOST_SHELLS_COMPARED:
        notes.append(f"Its {keep.sum()} shells were not compared; any volume that they share is counted twice.")
    else:
        parts = {int(i): points[faces[shell == i]] for i in np.argsort(np.abs(volumes)) if keep[i]}
        # Shells that share an edge count as one, which can then hold the same space twice.
        branched = [i for i in np.unique(shell[(uses[edge] > 2).any(axis=1)]) if keep[i]]
        overlapping = {(i, i) for i in branched if _windings(parts[i], _just_inside(parts[i])).max() > 1}
        for inner, part in parts.items():
            probes = _just_inside(part)
            for outer in (other for other in parts if other != inner and keep[other]):
                inside = _windings(parts[outer], probes) > 0
                if inside.all() and abs(volumes[outer]) >= 0.999999 * abs(volumes[inner]):
                    keep[inner] = False
                    break
                if inside.any():
                    overlapping.add((inner, outer))
        if hidden := len(parts) - keep.sum():
            notes.append(f"Left out {hidden} shell(s) that lie inside another.")
        if any(keep[one] and keep[other] for one, other in overlapping):
            notes.append("Shells overlap, and the volume that they share is counted twice. Merge them to correct it.")
    if inward := (keep & (volumes < 0)).sum():
        notes.append(f"Turned {inward} inside-out shell(s) to face outward.")
    return faces[keep[shell]]


def _just_inside(corners: Array) -> Array:
    """Points a hair under a shell's surface, towards the corners of up to 64 of its faces."""
    chosen = corners[:: -(-len(corners) // 64)]
    areas = area_vectors(chosen)
    inward = -areas / np.maximum(np.linalg.norm(areas, axis=1, keepdims=True), 1e-30)
    spots = 0.9 * chosen + 0.1 * chosen.mean(axis=1, keepdims=True) + 1e-5 * np.ptp(corners) * inward[:, None]
    return spots.reshape(-1, 3)


def _windings(corners: Array, probes: Array) -> Array:
    """How often a shell encloses each probe, by the solid angle that it spans (Van Oosterom and Strackee, 1983)."""
    boxed = np.all((probes > corners.min(axis=(0, 1))) & (probes < corners.max(axis=(0, 1))), axis=1)
    turns = np.zeros(len(probes))
    for index in np.flatnonzero(boxed):
        rays = corners - probes[index]
        a, b, c = np.moveaxis(rays / np.linalg.norm(rays, axis=2, keepdims=True), 1, 0)
        halves = np.arctan2(np.einsum("fi,fi->f", a, np.cross(b, c)), 1 + (a * b + b * c + c * a).sum(axis=1))
        turns[index] = halves.sum() / (2 * np.pi)
    return np.rint(turns)
