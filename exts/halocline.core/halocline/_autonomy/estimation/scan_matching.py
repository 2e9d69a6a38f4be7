"""2D lidar scan matching: point-to-line ICP against a map of wall segments."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import cKDTree

from halocline._autonomy.perception.scans import Scan
from halocline._frames import Array

_ARC = math.radians(10.0)
"""The returns within this arc are fitted with one line segment."""
_FLATNESS, _REACH, _CELL = 0.035, 10.0, 0.12
_FURTHEST_PAIR, _USUAL_MISFIT = 0.35, 0.05
_FEWEST, _ROUNDS = 15, 2
_ERROR = 0.1
"""The standard deviation of one segment [m]. It is generous, as the map's segments have correlated errors."""


def _lines(scan: Scan) -> tuple[Array, Array]:
    """The middle and the normal, towards the sensor, of each straight stretch of the most level channel."""
    channel = int(np.abs(scan.elevations - 0.01).argmin())
    width = max(round(_ARC * (len(scan.bearings) - 1) / max(float(np.ptp(scan.bearings)), 1e-6)), 3)
    if width > len(scan.bearings):
        return np.zeros((0, 2)), np.zeros((0, 2))
    stride = max(width // 4, 1)
    heard = sliding_window_view(scan.ranges[channel] < _REACH, width)[::stride].all(axis=1)
    runs = sliding_window_view(scan.points[channel, :, :2], width, axis=0)[::stride][heard]
    middles = runs.mean(axis=2)
    offsets = runs - middles[..., None]
    spreads, axes = np.linalg.eigh(offsets @ offsets.transpose(0, 2, 1) / width)
    straight = (spreads[:, 0] < _FLATNESS**2) & (spreads[:, 1] > 4.0 * spreads[:, 0])
    middles, normals = middles[straight], axes[straight, :, 0]
    return middles, normals * np.sign(((scan.position[:2] - middles) * normals).sum(axis=1, keepdims=True))


class Walls:
    """A map of wall segments. Each stays as first seen, so that the map cannot drift with the estimate."""

    def __init__(self) -> None:
        self._middles, self._normals = np.zeros((0, 2)), np.zeros((0, 2))
        self._known: set[tuple[int, ...]] = set()
        self._tree: cKDTree | None = None

    def add(self, scan: Scan) -> None:
        middles, normals = _lines(scan)
        facing = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) / (math.pi / 2)) % 4
        keys = map(tuple, np.column_stack([middles // _CELL, facing]).astype(int).tolist())
        if new := {key: index for index, key in enumerate(keys) if key not in self._known}:
            self._known.update(new)
            self._middles = np.concatenate([self._middles, middles[list(new.values())]])
            self._normals = np.concatenate([self._normals, normals[list(new.values())]])
            self._tree = cKDTree(self._middles)

    def match(self, scan: Scan, center: Array) -> tuple[Array, Array] | None:
        """The best-fitting east and north shift and yaw about `center`, and their square-root information matrix."""
        if self._tree is None:
            return None
        middles, normals = _lines(scan)
        swings, change = (middles - center[:2])[:, ::-1] * (-1.0, 1.0), np.zeros(3)
        for _ in range(_ROUNDS):
            moved = middles + change[:2] + change[2] * swings
            gaps, nearest = self._tree.query(moved, distance_upper_bound=_FURTHEST_PAIR)
            nearest = np.minimum(nearest, len(self._middles) - 1)
            # The other face of a wall is as near, but has the opposite normal.
            paired = np.isfinite(gaps) & ((self._normals[nearest] * normals).sum(axis=1) > 0.85)
            if paired.sum() < _FEWEST:
                return None
            across = self._normals[nearest[paired]]
            misfits = ((self._middles[nearest[paired]] - moved[paired]) * across).sum(axis=1)
            weights = 1.0 / np.hypot(1.0, misfits / _USUAL_MISFIT)
            rows = np.column_stack([across, (across * swings[paired]).sum(axis=1)]) * weights[:, None]
            change += np.linalg.lstsq(rows, misfits * weights, rcond=0.02)[0]
        return change, np.asarray(np.linalg.qr(rows, mode="r")) / _ERROR
