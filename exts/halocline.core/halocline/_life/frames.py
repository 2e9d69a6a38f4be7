"""The fish between two beats, on the host."""

from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._geometry.troupe import Poses


def between(now: Any, then: Any, share: float) -> Poses:
    """Each goes straight from its place in one `Frame` to that in the next."""
    start, end = (frame.positions.numpy().astype(np.float64) for frame in (now, then))
    first, second = now.gaits.numpy(), then.gaits.numpy()
    course, pitch = (first[key] + (second[key] - first[key]) * share for key in ("course", "pitch"))
    phases = (first["phase"] + (second["phase"] - first["phase"]) % 1.0 * share) % 1.0
    return Poses(start + (end - start) * share, _facing(np.arctan2(course[:, 1], course[:, 0]), pitch), phases)


def _facing(yaw: Array, pitch: Array) -> Array:
    (sy, cy), (sp, cp) = ((np.sin(angle / 2), np.cos(angle / 2)) for angle in (yaw, -pitch))
    return np.column_stack([-sp * sy, sp * cy, cp * sy, cp * cy]).astype(np.float64)
