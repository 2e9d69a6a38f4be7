"""An OctoMap of what the multibeams heard, placed by their true poses."""

import numpy as np
import octomap

from halocline._frames import Array
from halocline._sensors.readings import MultibeamReading

RESOLUTION = 0.2
_EXTENT = RESOLUTION * 2**15 - 1.0
"""An OctoMap reaches this far from its origin [m]."""


class SonarMap:
    def __init__(self, start: Array) -> None:
        self.origin = np.zeros(3) if np.abs(start).max() < _EXTENT / 2 else np.round(start, -3)
        """In the world. It is zero but for a site so far out that the map would not reach it."""
        self._tree = octomap.OcTree(RESOLUTION)

    def insert(self, reading: MultibeamReading, position: Array, rotation: Array) -> None:
        head = position - self.origin
        points = head + reading.points() @ rotation.T
        points = points[np.abs(points).max(axis=1, initial=0.0) < _EXTENT]
        if len(points) and np.abs(head).max() < _EXTENT:
            self._tree.insertPointCloud(points, head, discretize=True)

    def as_bt(self) -> bytes:
        return bytes(self._tree.writeBinary())

    def occupied(self) -> Array:
        """World positions of the occupied leaves."""
        tree = self._tree
        leaves = tree.begin_leafs() if tree.size() else ()
        return np.reshape([leaf.getCoordinate() for leaf in leaves if tree.isNodeOccupied(leaf)], (-1, 3)) + self.origin
