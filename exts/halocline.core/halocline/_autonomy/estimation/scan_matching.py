"""2D lidar scan matching: point-to-line ICP against a map of wall segments."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import cKDTree

from halocline._autonomy.perception.scans import RangeScan
from halocline._frames import Array

_ARC = math.radians(10.0)
"""The returns within this arc are fitted with one line segment."""
_FLATNESS, _MAX_RANGE, _CELL = 0.035, 10.0, 0.12
_MAX_PAIR_DISTANCE, _RESIDUAL_SCALE = 0.35, 0.05
_MIN_PAIRS, _ITERATIONS = 15, 2
_SIGMA = 0.1
"""The standard deviation of one segment [m]. It is generous, as the map's segments have correlated errors."""


def _extract_lines(scan: RangeScan) -> tuple[Array, Array]:
    """The middle and the normal, towards the sensor, of each straight stretch of the most level channel."""
    channel = int(np.abs(scan.elevations - 0.01).argmin())
    width = max(round(_ARC * (len(scan.bearings) - 1) / max(float(np.ptp(scan.bearings)), 1e-6)), 3)
    if width > len(scan.bearings):
        return np.zeros((0, 2)), np.zeros((0, 2))
    stride = max(width // 4, 1)
    hit = sliding_window_view(scan.ranges[channel] < _MAX_RANGE, width)[::stride].all(axis=1)
    runs = sliding_window_view(scan.points[channel, :, :2], width, axis=0)[::stride][hit]
    centers = runs.mean(axis=2)
    offsets = runs - centers[..., None]
    variances, axes = np.linalg.eigh(offsets @ offsets.transpose(0, 2, 1) / width)
    straight = (variances[:, 0] < _FLATNESS**2) & (variances[:, 1] > 4.0 * variances[:, 0])
    centers, normals = centers[straight], axes[straight, :, 0]
    return centers, normals * np.sign(((scan.position[:2] - centers) * normals).sum(axis=1, keepdims=True))


class LineMap:
    """A map of wall segments. Each stays as first seen, so that the map cannot drift with the estimate."""

    def __init__(self) -> None:
        self._centers, self._normals = np.zeros((0, 2)), np.zeros((0, 2))
        self._known: set[tuple[int, ...]] = set()
        self._tree: cKDTree | None = None

    def add(self, scan: RangeScan) -> None:
        centers, normals = _extract_lines(scan)
        facing = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) / (math.pi / 2)) % 4
        keys = map(tuple, np.column_stack([centers // _CELL, facing]).astype(int).tolist())
        if new := {key: index for index, key in enumerate(keys) if key not in self._known}:
            self._known.update(new)
            self._centers = np.concatenate([self._centers, centers[list(new.values())]])
            self._normals = np.concatenate([self._normals, normals[list(new.values())]])
            self._tree = cKDTree(self._centers)

    def match(self, scan: RangeScan, center: Array) -> tuple[Array, Array] | None:
        """Point-to-line ICP: the east, north and yaw correction about `center`, and its square-root information."""
        if self._tree is None:
            return None
        centers, normals = _extract_lines(scan)
        yaw_jacobian, change = (centers - center[:2])[:, ::-1] * (-1.0, 1.0), np.zeros(3)
        for _ in range(_ITERATIONS):
            moved = centers + change[:2] + change[2] * yaw_jacobian
            gaps, nearest = self._tree.query(moved, distance_upper_bound=_MAX_PAIR_DISTANCE)
            nearest = np.minimum(nearest, len(self._centers) - 1)
            # The other face of a wall is as near, but has the opposite normal.
            paired = np.isfinite(gaps) & ((self._normals[nearest] * normals).sum(axis=1) > 0.85)
            if paired.sum() < _MIN_PAIRS:
                return None
            across = self._normals[nearest[paired]]
            residuals = ((self._centers[nearest[paired]] - moved[paired]) * across).sum(axis=1)
            weights = 1.0 / np.hypot(1.0, residuals / _RESIDUAL_SCALE)
            rows = np.column_stack([across, (across * yaw_jacobian[paired]).sum(axis=1)]) * weights[:, None]
            change += np.linalg.lstsq(rows, residuals * weights, rcond=0.02)[0]
        return change, np.asarray(np.linalg.qr(rows, mode="r")) / _SIGMA
