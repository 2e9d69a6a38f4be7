"""Which of the OctoMap's cells the pages have been told of. An update costs the same however large the map is."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array
from halocline._messages.sonar_map import RESOLUTION, SonarMap

MOST_CELLS = 500_000
_ROUND = 1000
"""Cells that are looked up again at each update, to find those that have been cleared."""

Keys = NDArray[np.int64]


def _keys(points: Array) -> Keys:
    """A cell's three indices as 16-bit numbers, in the one number whose bytes they are."""
    rows = np.zeros((len(points), 4), dtype="<i2")
    rows[:, :3] = np.floor(points / RESOLUTION)
    return rows.view("<i8").ravel()


def _centers(keys: Keys) -> Array:
    return (keys.view("<i2").reshape(-1, 4)[:, :3] + 0.5) * RESOLUTION


class Cells:
    """Its results are four 16-bit numbers for each cell: its indices, and 1 if it is now empty."""

    def __init__(self, octomap: SonarMap) -> None:
        self._map = octomap
        self._echoes: list[Array] = []
        self._known: set[int] = set()
        self._turn: deque[int] = deque()
        octomap.on_echoes = self._echoes.append

    def clear(self) -> None:
        for each in (self._map, self._echoes, self._known, self._turn):
            each.clear()

    def everything(self) -> bytes:
        return np.fromiter(self._known, "<i8", len(self._known)).tobytes()

    def changes(self) -> bytes:
        if not self._echoes and not self._turn:
            return b""
        room = MOST_CELLS - len(self._known)
        hit = np.unique(_keys(np.concatenate([np.zeros((0, 3)), *self._echoes]))).tolist()
        self._echoes.clear()
        fresh = [key for key in hit if key not in self._known][:room]
        old = [self._turn.popleft() for _ in range(min(len(self._turn), _ROUND))]
        keys = np.array(fresh + old, dtype="<i8")
        full, is_old = self._map.is_occupied(_centers(keys)), np.arange(len(keys)) >= len(fresh)
        added, cleared = keys[full & ~is_old], keys[~full & is_old]
        self._turn.extend(keys[full].tolist())
        self._known.update(added.tolist())
        self._known.difference_update(cleared.tolist())
        return added.tobytes() + (cleared | 1 << 48).tobytes()
