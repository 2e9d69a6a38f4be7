"""Incremental streaming of OctoMap voxels to clients. An update costs the same however large the map is."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array
from halocline._messages.occupancy_map import OctreeMap

MAX_CELLS = 500_000
"""Per client. Past this the cell size doubles, so that the client still has the whole map."""
_RECHECK_COUNT = 1000
"""Cells rechecked at each update, round robin, to find those that have been cleared."""
_EMPTIED, _RESIZED = 1 << 48, 2 << 48

Keys = NDArray[np.int64]


def _pack(indices: Array) -> Keys:
    """Pack each distinct cell's three 16-bit indices into one 64-bit key."""
    rows = np.zeros((len(indices), 4), dtype="<i2")
    rows[:, :3] = indices
    return np.unique(rows.view("<i8"))


def _unpack(keys: Keys) -> NDArray[np.int16]:
    return keys.view("<i2").reshape(-1, 4)[:, :3]


class VoxelDeltaEncoder:
    """Delta encoder for the voxel map. A row is four int16: a cell's indices, and 1 if it is now empty.

    A row that ends in 2 resets the map, and begins with how many times the initial cell size has doubled.
    """

    def __init__(self, octomap: OctreeMap) -> None:
        self._map = octomap
        self._echoes: list[Array] = []
        self._known: set[int] = set()
        self._recheck: deque[int] = deque()
        self._size, self._doublings = octomap.cell_size, 0
        octomap.on_insert = self._echoes.append

    def clear(self) -> None:
        for each in (self._map, self._echoes, self._known, self._recheck):
            each.clear()
        self._size, self._doublings = self._map.cell_size, 0

    def keyframe(self) -> bytes:
        return np.array([_RESIZED | self._doublings, *self._known], dtype="<i8").tobytes()

    def delta(self) -> bytes:
        doublings = self._doublings
        while self._size < self._map.cell_size:
            self._coarsen()
        delta = self._update() if self._echoes or self._recheck else b""
        while len(self._known) > MAX_CELLS:
            self._coarsen()
        return delta if doublings == self._doublings else self.keyframe()

    def _coarsen(self) -> None:
        self._known = set(_pack(_unpack(np.fromiter(self._known, "<i8", len(self._known))) >> 1).tolist())
        self._size, self._doublings = 2 * self._size, self._doublings + 1
        self._recheck.clear()

    def _update(self) -> bytes:
        hit = _pack(np.floor(np.concatenate([np.zeros((0, 3)), *self._echoes]) / self._size)).tolist()
        self._echoes.clear()
        fresh = [key for key in hit if key not in self._known]
        if self._doublings:
            # Either the map no longer clears cells, or one of these covers too many of its own to look up.
            self._known.update(fresh)
            return np.array(fresh, dtype="<i8").tobytes()
        old = [self._recheck.popleft() for _ in range(min(len(self._recheck), _RECHECK_COUNT))]
        keys = np.array(fresh + old, dtype="<i8")
        full, is_old = self._map.is_occupied((_unpack(keys) + 0.5) * self._size), np.arange(len(keys)) >= len(fresh)
        added, cleared = keys[full & ~is_old], keys[~full & is_old]
        self._recheck.extend(keys[full].tolist())
        self._known.update(added.tolist())
        self._known.difference_update(cleared.tolist())
        return added.tobytes() + (cleared | _EMPTIED).tobytes()
