"""Where prims are in the world, at the stage's start time."""

from typing import Any

import numpy as np
from pxr import UsdGeom

from halocline._errors import InputError
from halocline._frames import Array, transform
from halocline._stage.opening import authored_path, start_time


def world_matrix(prim: Any) -> Array:
    return np.array(UsdGeom.XformCache(start_time(prim.GetStage())).GetLocalToWorldTransform(prim)).T


def world_pose(prim: Any, source: str) -> Array:
    """Position and rotation, without the scale."""
    matrix = world_matrix(prim)
    if not np.isfinite(matrix).all() or np.linalg.det(matrix) <= 0:
        raise InputError(f"{source}: {authored_path(prim)} is mirrored, scaled to nothing or not at a finite place.")
    left, _, right = np.linalg.svd(matrix[:3, :3])
    return transform(matrix[:3, 3], left @ right)
