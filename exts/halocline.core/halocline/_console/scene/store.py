"""Compression of a scene's arrays into one deflated buffer, which `web/world/unpack.js` reads.

Each array is quantised, then delta and zigzag encoded column by column. Its bytes are shuffled into planes, lowest
first, which leaves long runs of zeros.
"""

import base64
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Store:
    def __init__(self) -> None:
        self._numbers: dict[tuple[Any, ...], int] = {}

    def add(self, values: ArrayLike, step: float | None = None) -> int:
        """Add an array of shape (rows, columns), quantised to `step` (None for indices), and return its id.

        Equal arrays share an id. The step grows where 30 bits would not span the values.
        """
        table: NDArray[Any] = np.asarray(values)
        if step is not None:
            step = max(step, float(np.abs(table).max(initial=0.0)) / 2**29)
            table = np.rint(table / step)
        change: NDArray[Any] = np.diff(np.ascontiguousarray(table.T, dtype=np.int32), prepend=np.int32(0))
        folded: NDArray[np.uint32] = ((change << 1) ^ (change >> 31)).astype("<u4").reshape(-1)
        width = max(-(-int(folded.max(initial=0)).bit_length() // 8), 1)
        planes = folded.view(np.uint8).reshape(-1, 4)[:, :width].T.tobytes()
        return self._numbers.setdefault((*table.shape, step, width, planes), len(self._numbers))

    def packed(self) -> dict[str, Any]:
        arrays = [dict(zip(("rows", "columns", "step", "width"), key, strict=False)) for key in self._numbers]
        return {"arrays": arrays, "buffer": as_text(zlib.compress(b"".join(key[-1] for key in self._numbers), 4))}


def as_text(data: bytes) -> str:
    return base64.b64encode(data).decode()
