"""Conversion of meshes to indexed vertex buffers, with one colour and one UV coordinate for each vertex."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._console.scene.store import Store
from halocline._mesh.mesh import Indices, Mesh, corner_normals
from halocline._raycast.heightfield import HeightField

MAX_NODES = 1_200_000
"""Maximum nodes of a height field. A larger one is downsampled."""
_MILLIMETRE = 0.001
_LOG = logging.getLogger("halocline")


def vertices_of(mesh: Mesh, creased: bool) -> tuple[Indices, Indices, NDArray[Any]]:
    """The faces, and for each vertex its source point and attributes: three bytes of colour, then any u and v.

    A point is split wherever its corners differ and, if `creased`, along sharp edges.
    """
    # Square-root (gamma 2) encoding preserves precision in dark colours.
    columns = [np.broadcast_to(np.rint(255 * np.sqrt(np.clip(mesh.colors, 0.0, 1.0))), (len(mesh.faces), 3, 3))]
    columns += [mesh.skin.uv] if mesh.skin else []
    width = sum(each.shape[-1] for each in columns)
    columns += [np.rint(16 * corner_normals(mesh))] if creased else []
    corners, points = np.concatenate(columns, axis=-1, dtype=np.float32).reshape(3 * len(mesh.faces), -1), mesh.faces
    shared = np.zeros((len(mesh.points), corners.shape[1]), np.float32)
    shared[points.ravel()] = corners
    faces, odd = points.flatten(), np.flatnonzero((shared[points.ravel()] != corners).any(axis=1))
    extra, which = np.unique(np.column_stack([faces[odd], corners[odd]]), axis=0, return_inverse=True)
    faces[odd] = len(shared) + which.ravel()
    sources = np.concatenate([np.arange(len(shared)), extra[:, 0].astype(int)])
    used = np.bincount(faces, minlength=len(sources)) > 0
    looks = np.concatenate([shared, extra[:, 1:]])[used, :width]
    return (np.cumsum(used) - 1)[faces].reshape(-1, 3), sources[used], looks


def pack_looks(store: Store, looks: NDArray[Any]) -> dict[str, int]:
    uv = {"uv": store.add(np.nan_to_num(looks[:, 3:]), 2.0**-15)} if looks.shape[1] > 3 else {}
    return {"colors": store.add(looks[:, :3], 1.0), **uv}


def pack_mesh(store: Store, mesh: Mesh, creased: bool = True) -> dict[str, Any]:
    faces, sources, looks = vertices_of(mesh, creased)
    step = min(mesh.size / 4096 or 1.0, _MILLIMETRE / 2)
    return {"points": store.add(mesh.points[sources], step), "faces": store.add(faces), **pack_looks(store, looks)}


def pack_grid(store: Store, mesh: Mesh, field: HeightField) -> dict[str, Any] | None:
    """Pack as a height field, which is far smaller. None if the faces have colours of their own, as tiles do."""
    _, sources, looks = vertices_of(mesh, creased=False)
    if len(sources) != field.heights.size:
        return None
    column, row = np.rint((mesh.points[sources, :2] - field.corner) / field.spacing).astype(int).T
    gridded = np.zeros((*field.heights.shape, looks.shape[1]), np.float32)
    gridded[row, column] = looks
    stride = int(np.ceil(np.sqrt(field.heights.size / MAX_NODES)))
    rows, columns = (np.unique([*range(0, side, stride), side - 1]) for side in field.heights.shape)
    if stride > 1:
        _LOG.warning(
            "the browser gets a bed with cells of %.3g m, since a finer is too large.", stride * field.spacing[0]
        )
    return {
        "east": store.add((field.corner[0] + field.spacing[0] * columns)[:, None], _MILLIMETRE / 8),
        "north": store.add((field.corner[1] + field.spacing[1] * rows)[:, None], _MILLIMETRE / 8),
        "heights": store.add(field.heights[np.ix_(rows, columns)].reshape(-1, 1), _MILLIMETRE),
        "falling": store.add(field.falling[np.ix_(rows[:-1], columns[:-1])].reshape(-1, 1)),
        **pack_looks(store, gridded[np.ix_(rows, columns)].reshape(-1, looks.shape[1])),
    }
