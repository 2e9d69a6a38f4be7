"""Ground truth about the objects in a picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from halocline._frames import Array, matrix_from_quat, quat_from_matrix
from halocline._geometry.scene import Bodies, RayScene
from halocline._geometry.troupe import Poses
from halocline._sensors.readings import Detection

FEWEST_PIXELS = 4


@dataclass(frozen=True)
class Viewpoint:
    """What it takes to work out detections, later and only if they are asked for."""

    scene: RayScene
    bodies: Bodies
    animals: Poses | None
    positions: Array
    """Of the camera, from the scene's origin, shape (envs, 3)."""
    rotations: Array
    distinct: NDArray[np.bool_]

    def detect(self, instances: NDArray[np.int32]) -> list[list[Detection]]:
        return [self._detect(env, np.where(self.distinct[env], each, 0)) for env, each in enumerate(instances)]

    def _detect(self, env: int, shown: NDArray[np.int32]) -> list[Detection]:
        rows, columns = np.nonzero(shown)
        order = np.argsort(shown[rows, columns], kind="stable")
        numbers, starts, counts = np.unique(shown[rows, columns][order], return_index=True, return_counts=True)
        to_camera, found = self.rotations[env].T, []
        for number, start, count in zip(numbers.tolist(), starts, counts.tolist(), strict=True):
            if count < FEWEST_PIXELS:
                continue
            thing, own = self.scene.thing(number, self.animals), order[start : start + count]
            center, rotation = thing.center - self.scene.origin, thing.rotation
            if number <= self.scene.data.bodies:
                rotation = matrix_from_quat(self.bodies.orientations[env, number - 1])
                center = self.bodies.positions[env, number - 1] + rotation @ thing.center
            x, y = columns[own], rows[own]
            pose = to_camera @ (center - self.positions[env]), quat_from_matrix(to_camera @ rotation)
            bounds = int(x.min()), int(y.min()), int(x.max()), int(y.max())
            found.append(Detection(thing.name, thing.label, number, *pose, thing.size.copy(), count, bounds))
        return sorted(found, key=lambda each: float(np.linalg.norm(each.center)))
