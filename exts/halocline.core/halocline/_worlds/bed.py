"""The height of a stage's bed."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from pxr import Usd

from halocline._device import get_device
from halocline._frames import Array
from halocline._geometry.scene import NO_BODIES, RayScene
from halocline._geometry.solids import Solid, origin_near
from halocline._stage.attributes import setting
from halocline._stage.solids import read_solids


def scattered(stage: Any) -> Iterator[Any]:
    """The prims that hold a reef's life."""
    return (prim for prim in Usd.PrimRange(stage.GetPseudoRoot()) if setting(prim, "scattered") is True)


class Bed:
    """The top of the terrain and the floors; or, on a stage that labels none, of whatever is not a prop."""

    def __init__(self, stage: Any, source: str) -> None:
        self._stage, self._source = stage, source

    @cached_property
    def solids(self) -> list[Solid]:
        solids = read_solids(
            self._stage.GetPseudoRoot(), self._source, without=[prim.GetPath() for prim in scattered(self._stage)]
        )
        return [solid for solid in solids if solid.label in ("terrain", "floor")] or [
            each for each in solids if each.prop is None
        ]

    @cached_property
    def _scene(self) -> tuple[RayScene, float]:
        corners = np.concatenate([solid.bounds.reshape(-1, 3) for solid in self.solids])
        return RayScene(self.solids, {}, origin_near(corners), get_device("cpu")), corners[:, 2].max() + 1.0

    def of(self, solids: Sequence[Solid]) -> "Bed":
        """The top of these alone."""
        part = Bed(self._stage, self._source)
        part.solids = list(solids)
        return part

    def __call__(self, points: Array) -> Array:
        if not self.solids:
            return np.full(len(points), np.nan)
        scene, top = self._scene
        origins = np.column_stack([points[:, :2], np.full(len(points), top)])[None]
        drop = scene.cast(NO_BODIES, origins, np.broadcast_to([0.0, 0.0, -1.0], origins.shape), np.inf)[0]
        # Rounded, so that a seed writes the same stage on every processor.
        return np.where(np.isfinite(drop), (top - drop.astype(float)).round(3), np.nan)
