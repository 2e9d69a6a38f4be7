"""A scene's indexed vertex buffers, and their compression into one deflated buffer, which `web/world/unpack.js` reads.

Each array is quantised, then delta and zigzag encoded column by column. Its bytes are shuffled into planes, lowest
first, which leaves long runs of zeros.
"""

import base64
import logging
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from halocline._mesh.mesh import Indices, Mesh, corner_normals
from halocline._raycast.heightfield import HeightField


class ArrayPacker:
    def __init__(self) -> None:
        self._ids: dict[tuple[Any, ...], int] = {}

    def add(self, values: ArrayLike, step: float | None = None) -> int:
        """Add an array of shape (rows, columns), quantised to `step` (None for indices), and return its id.

        Equal arrays share an id. The step grows where 30 bits would not span the values.
        """
        table: NDArray[Any] = np.asarray(values)
        if step is not None:
            step = max(step, float(np.abs(table).max(initial=0.0)) / 2**29)
            table = np.rint(table / step)
        delta: NDArray[Any] = np.diff(np.ascontiguousarray(table.T, dtype=np.int32), prepend=np.int32(0))
        zigzag: NDArray[np.uint32] = ((delta << 1) ^ (delta >> 31)).astype("<u4").reshape(-1)
        width = max(-(-int(zigzag.max(initial=0)).bit_length() // 8), 1)
        planes = zigzag.view(np.uint8).reshape(-1, 4)[:, :width].T.tobytes()
        return self._ids.setdefault((*table.shape, step, width, planes), len(self._ids))

    def pack(self) -> dict[str, Any]:
        arrays = [dict(zip(("rows", "columns", "step", "width"), key, strict=False)) for key in self._ids]
        return {"arrays": arrays, "buffer": encode_base64(zlib.compress(b"".join(key[-1] for key in self._ids), 4))}


def encode_base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


MAX_NODES = 1_200_000
"""Maximum nodes of a height field. A larger one is downsampled."""
_MILLIMETRE = 0.001
_LOG = logging.getLogger("halocline")


def build_vertices(mesh: Mesh, creased: bool) -> tuple[Indices, Indices, NDArray[Any]]:
    """The faces, and for each vertex its source point and attributes: three bytes of colour, then any u and v.

    A point is split wherever its corners differ and, if `creased`, along sharp edges.
    """
    # Square-root (gamma 2) encoding preserves precision in dark colours.
    columns = [np.broadcast_to(np.rint(255 * np.sqrt(np.clip(mesh.colors, 0.0, 1.0))), (len(mesh.faces), 3, 3))]
    columns += [mesh.uv_map.uv] if mesh.uv_map else []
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
    attribs = np.concatenate([shared, extra[:, 1:]])[used, :width]
    return (np.cumsum(used) - 1)[faces].reshape(-1, 3), sources[used], attribs


def pack_attributes(arrays: ArrayPacker, attribs: NDArray[Any]) -> dict[str, int]:
    uv = {"uv": arrays.add(np.nan_to_num(attribs[:, 3:]), 2.0**-15)} if attribs.shape[1] > 3 else {}
    return {"colors": arrays.add(attribs[:, :3], 1.0), **uv}


def pack_mesh(arrays: ArrayPacker, mesh: Mesh, creased: bool = True) -> dict[str, Any]:
    faces, sources, attribs = build_vertices(mesh, creased)
    step = min(mesh.size / 4096 or 1.0, _MILLIMETRE / 2)
    return {
        "points": arrays.add(mesh.points[sources], step),
        "faces": arrays.add(faces),
        **pack_attributes(arrays, attribs),
    }


def pack_height_field(arrays: ArrayPacker, mesh: Mesh, field: HeightField) -> dict[str, Any] | None:
    """Pack as a height field, which is far smaller. None if the faces have colours of their own, as tiles do."""
    _, sources, attribs = build_vertices(mesh, creased=False)
    if len(sources) != field.heights.size:
        return None
    column, row = np.rint((mesh.points[sources, :2] - field.corner) / field.spacing).astype(int).T
    gridded = np.zeros((*field.heights.shape, attribs.shape[1]), np.float32)
    gridded[row, column] = attribs
    stride = int(np.ceil(np.sqrt(field.heights.size / MAX_NODES)))
    rows, columns = (np.unique([*range(0, side, stride), side - 1]) for side in field.heights.shape)
    if stride > 1:
        _LOG.warning(
            "the browser gets a bed with cells of %.3g m, since a finer is too large.", stride * field.spacing[0]
        )
    return {
        "east": arrays.add((field.corner[0] + field.spacing[0] * columns)[:, None], _MILLIMETRE / 8),
        "north": arrays.add((field.corner[1] + field.spacing[1] * rows)[:, None], _MILLIMETRE / 8),
        "heights": arrays.add(field.heights[np.ix_(rows, columns)].reshape(-1, 1), _MILLIMETRE),
        "falling": arrays.add(field.falling[np.ix_(rows[:-1], columns[:-1])].reshape(-1, 1)),
        **pack_attributes(arrays, gridded[np.ix_(rows, columns)].reshape(-1, attribs.shape[1])),
    }
