"""An OctoMap of what the multibeams heard and the lidars saw, placed by their true poses."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array
from halocline._sensors.base import Sensor

RESOLUTION = 0.2
MAPPERS = {"multibeam": 0.0, "lidar": 2.0}
"""Sensor types, and the least time between two readings that count [s]. A lidar's many rays are dear."""
_EXTENT = RESOLUTION * 2**15 - 1.0
"""An OctoMap reaches this far from its origin [m]."""
_NODE = np.dtype([("log_odds", "<f4"), ("children", "u1")])
_CORNERS = 2.0 * (np.arange(8)[:, None] >> np.arange(3) & 1) - 1.0


class SonarMap:
    def __init__(self, start: Array) -> None:
        self.origin = np.zeros(3) if np.abs(start).max() < _EXTENT / 2 else np.round(start, -3)
        """In the world. It is zero but for a site so far out that the map would not reach it."""
        self.changes = 0
        self.on_echoes: Callable[[Array], None] = lambda points: None
        """Given those of each reading that counts, from the map's origin."""
        self._inserted: dict[Sensor, Any] = {}

    @cached_property
    def _tree(self) -> Any:
        # Isaac Sim does not bundle it, and only the map needs it.
        import octomap

        return octomap.OcTree(RESOLUTION)

    def insert(self, sensor: Sensor) -> None:
        """Its latest reading, which counts once however many hand it in."""
        (sample, reading), last = sensor._take(), self._inserted.get(sensor)
        if last is reading or (last is not None and 0.0 <= reading.time - last.time < MAPPERS[sensor.type] - 1e-9):
            return
        self._inserted[sensor] = reading
        head = sample.position[0] - self.origin
        points = head + reading.points() @ sample.rotation[0].T
        points = points[np.abs(points).max(axis=1, initial=0.0) < _EXTENT]
        if len(points) and np.abs(head).max() < _EXTENT:
            self._tree.insertPointCloud(points, head, discretize=True)
            self.changes += 1
            self.on_echoes(points)

    def is_occupied(self, points: Array) -> NDArray[np.bool_]:
        """At points from the map's origin."""
        return self._tree.getLabels(points) == 1

    def clear(self) -> None:
        self._inserted.clear()
        if self.changes:
            self._tree.clear()
            self.changes += 1

    def as_bt(self) -> bytes:
        """For the end of a run: it rounds every cell to free or occupied, which changes how later pings would count."""
        return bytes(self._tree.writeBinary())

    def as_binary(self) -> bytes:
        """The data of a .bt file, which leaves the map as it is: two bits for each child of each inner node."""
        nodes, parents, places = self._nodes()
        codes = np.where(nodes["children"] != 0, 3, np.where(nodes["log_odds"] >= 0.0, 2, 1))
        words = np.bincount(parents[1:], (codes << 2 * places)[1:], len(nodes))
        return words[nodes["children"] != 0].astype("<u2").tobytes()

    def occupied(self) -> Array:
        """World positions of the occupied leaves."""
        nodes, parents, places = self._nodes()
        at = np.flatnonzero((nodes["children"] == 0) & (nodes["log_odds"] >= 0.0))
        centers = np.zeros((len(at), 3))
        while at.any():
            centers = np.where(at[:, None] > 0, (centers + _CORNERS[places[at]]) / 2, centers)
            at = parents[at]
        return centers * RESOLUTION * 2**15 + self.origin

    def _nodes(self) -> tuple[Array, Array, Array]:
        """Every node, depth first, with its parent's index and its place among the eight. The root is its own parent.

        OctoMap's iterators cost microseconds a node from Python, so this reads its full file format with NumPy.
        """
        nodes = np.frombuffer(bytes(self._tree.write()).partition(b"\ndata\n")[2], dtype=_NODE)
        present = np.unpackbits(nodes["children"][:, None], axis=1, bitorder="little")
        owners, octants = np.nonzero(present)
        counts = present.sum(axis=1, dtype=np.int64)
        # A reader would keep a stack of the children still to come. The nth that it puts at some height is the nth
        # that it takes from there, so sorting both by height pairs them.
        earlier = np.cumsum(counts) - counts
        taken_at = 1 + earlier - np.arange(len(nodes))
        put_at = (taken_at + counts - 1 + earlier)[owners] - np.arange(len(owners))
        taken, put = (np.argsort(heights.astype(np.uint8), kind="stable") for heights in (taken_at[1:], put_at))
        parents, places = np.zeros((2, len(nodes)), dtype=np.int64)
        parents[1 + taken], places[1 + taken] = owners[put], octants[put]
        return nodes, parents, places
