"""Point cloud of soundings in the world frame, with a k-d tree for nearest-neighbour queries."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from halocline._frames import Array

_NEIGHBORS = 8
_SAMPLE = 10_000


def morton_order(x: Array, y: Array, z: Array) -> NDArray[np.intp]:
    """The indices in Morton (Z-curve) order, which has spatial locality and is independent of the file's row order."""

    def quantize(values: Array, span: float, bits: int) -> NDArray[np.uint64]:
        return ((values - values.min()) * (((1 << bits) - 1) / (span or 1.0))).astype(np.uint64)

    key, span = quantize(z, float(np.ptp(z)), 16), float(max(np.ptp(x), np.ptp(y)))
    spread = np.array([int(f"{number:b}", 4) for number in range(4096)], dtype=np.uint64)
    for shift, values in ((16, x), (17, y)):
        high, low = np.divmod(quantize(values, span, 24).astype(np.int32), 4096)
        key |= (spread << np.uint64(24 + shift))[high] | (spread << np.uint64(shift))[low]
    return np.argsort(key)


class SoundingCloud:
    """Soundings in `morton_order`, with a mask of those that are not rejected."""

    def __init__(self, xy: Array, z: Array, pitch: tuple[float, float] | None, coarseness: Array | None) -> None:
        self.xy, self.z, self.pitch, self._coarseness = xy, z, pitch, coarseness
        self.accepted = np.ones(len(z), dtype=bool)
        self.sample = np.arange(0, len(z), len(z) // _SAMPLE + 1)

    @cached_property
    def _run_starts(self) -> NDArray[np.intp]:
        """Where each run of soundings at one position begins, as from a boat at its mooring."""
        return np.flatnonzero(np.append(True, (self.xy[1:] != self.xy[:-1]).any(axis=1)))

    @cached_property
    def _tree(self) -> cKDTree:
        xy = self.xy if len(self._run_starts) == len(self.xy) else self.xy[self._run_starts]
        return cKDTree(xy, leafsize=24, balanced_tree=False, compact_nodes=False)

    def nearest(self, xy: Array, count: int, within: float = np.inf) -> tuple[Array, NDArray[np.intp]]:
        """Distances and indices, shape (n, count), taking the median height at each position. Infinite for none."""
        ranks = list(range(1, min(count, len(self._run_starts)) + 1))
        distances, found = self._tree.query(xy, ranks, distance_upper_bound=within)
        found = np.minimum(found, len(self._run_starts) - 1)
        ends = np.where(found + 1 < len(self._run_starts), self._run_starts.take(found + 1, mode="clip"), len(self.z))
        return distances, (self._run_starts[found] + ends) // 2

    def _spacing_at(self, indices: NDArray[np.intp]) -> Array:
        distances = self.nearest(self.xy[indices], _NEIGHBORS + 1)[0]
        return np.maximum(distances[:, -1] * np.sqrt(np.pi / distances.shape[1]), distances[:, 1])

    @cached_property
    def spacing(self) -> float:
        """The typical distance between soundings [m]."""
        return min(self.pitch) if self.pitch else float(np.median(self._spacing_at(self.sample)))

    def covers(self, xy: Array) -> NDArray[np.bool_]:
        """Whether each position is in a grid cell that has data, or is within the typical spacing of a sounding."""
        if self.pitch:
            reach = 0.56 * np.hypot(*self.pitch)
            widest = 1.0 if self._coarseness is None else self._coarseness.max()
            distances, found = self.nearest(xy, 1 if self._coarseness is None else 6, reach * widest)
            own = 1.0 if self._coarseness is None else self._coarseness[found]
            return ((distances <= reach * own) & self.accepted[found]).any(axis=1)
        distances, found = (each[:, 0] for each in self.nearest(xy, 1, 8 * self.spacing))
        near = distances <= 1.8 * self.spacing
        # Soundings thin out towards the edge of a swath, and with depth.
        doubtful = np.flatnonzero(~near & np.isfinite(distances))
        owners, back = np.unique(found[doubtful], return_inverse=True)
        near[doubtful] = distances[doubtful] <= 1.2 * self._spacing_at(owners)[back]
        return near
