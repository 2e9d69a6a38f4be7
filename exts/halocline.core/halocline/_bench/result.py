"""What a benchmark gives, and the peers that it is timed against."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from halocline._geometry.mesh import Mesh
from halocline._resources import optional


@dataclass(frozen=True)
class Result:
    name: str
    description: str
    peer: str
    seconds: float
    """For one step, ray, ping or frame."""
    peer_seconds: float
    ratio: float
    """Our cost as a multiple of the peer's or, where `at_least` is set, our rate."""
    target: float
    at_least: bool = False
    same_hits: float | None = None
    """The share of rays on which we and the peer agree to a millimetre."""
    cpu_seconds: float | None = None
    """Our own part of `seconds`, where some of that is spent waiting for another program."""

    @property
    def passed(self) -> bool:
        agrees = self.same_hits is None or self.same_hits >= 0.9999
        return agrees and (self.ratio >= self.target if self.at_least else self.ratio <= self.target)


def peer(module: str) -> Any:
    return optional(module, "bench")


def embree_scene(mesh: Mesh) -> Any:
    scene = peer("embreex.rtcore_scene").EmbreeScene()
    peer("embreex.mesh_construction").TriangleMesh(scene, mesh.points.astype(np.float32), mesh.faces.astype(np.int32))
    return scene
