"""A scene's lights and materials, packed for the renderer on first use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import struct_rows, upload
from halocline._frames import Array, matrix_from_quat, matrix_from_rpy
from halocline._ocean.optics import make_optics
from halocline._ocean.sky import Sky
from halocline._raycast.scene import RayScene
from halocline._sensors.render.lights import ROOM_BODY, Lamp
from halocline._sensors.render.materials import pack_materials
from halocline._sensors.render.volumetrics import RISE_SPEED, Plume
from halocline._spec.environment import WaterSpec
from halocline._spec.vehicle import LampSpec

_SCENE_CACHES = ("materials", "face_ids")


@dataclass(frozen=True)
class PlumeSource:
    position: Array
    height: float
    color: tuple[float, float, float]
    prop: int = 0
    """The index in the ray scene of the prop that it moves with."""


@dataclass
class Lighting:
    scene: RayScene
    water: WaterSpec
    sky: Sky
    lamps: Sequence[tuple[int, LampSpec]]
    """Each lamp with the index of its body."""
    lit: NDArray[np.bool_]
    """Whether each lamp is on, shape (envs, lamps)."""
    plume_sources: Sequence[PlumeSource]
    room_lamps: Sequence[tuple[Array, LampSpec]]
    """Each lamp with the pose of its room. They are always lit."""

    def updated(self, scene: RayScene, water: WaterSpec, sky: Sky) -> "Lighting":
        lighting = replace(self, scene=scene, water=water, sky=sky)
        if scene is self.scene:
            vars(lighting).update({key: value for key, value in vars(self).items() if key in _SCENE_CACHES})
        return lighting

    @cached_property
    def optics(self) -> Any:
        return make_optics(self.water, self.sky)

    @cached_property
    def materials(self) -> Any:
        return pack_materials(self.scene)

    @cached_property
    def face_ids(self) -> Any:
        return wp.array(np.concatenate([*self.scene.face_ids, [0]], dtype=np.int32), device=self.scene.device)

    @property
    def plumes(self) -> Any:
        """The plumes where their props now are, shape (envs, plumes), or one row for all while none has moved."""
        moved = any(source.prop in self.scene.movable.displacements for source in self.plume_sources)
        return self._place_plumes(self.scene.movable.envs) if moved else self._unmoved_plumes

    @cached_property
    def _unmoved_plumes(self) -> Any:
        return self._place_plumes(1)

    def _place_plumes(self, envs: int) -> Any:
        rows, lean = struct_rows(Plume, (envs, len(self.plume_sources))), np.array(self.water.current[:2]) / RISE_SPEED
        rows["lean"] = lean / max(1.0, np.linalg.norm(lean) / 2.0)
        for column, source in zip(rows.T, self.plume_sources, strict=True):
            positions, visible = self.scene.movable.locate(source.prop, source.position)
            column["source"], column["color"] = positions[:envs] - self.scene.origin, source.color
            column["height"] = source.height * visible[:envs]
        return upload(Plume, rows, self.scene.device)

    def place_lamps(self, states: NDArray[Any], switches: NDArray[np.bool_] | None = None) -> Any:
        """The lamps that are lit in any environment, shape (envs, lamps). `switches` takes the place of `lit`."""
        switches = self.lit if switches is None else switches
        used = np.flatnonzero(switches.any(axis=0)).tolist()
        mounts: list[tuple[LampSpec, int, Array, Array, Any]] = []
        for index in used:
            body, lamp = self.lamps[index]
            rotation = matrix_from_quat(states["orientation"][:, body])
            mounts.append((lamp, body, states["origin"][:, body], rotation, switches[:, index]))
        mounts += [
            (lamp, ROOM_BODY, pose[:3, 3] - self.scene.origin, pose[:3, :3], 1.0) for pose, lamp in self.room_lamps
        ]
        rows = struct_rows(Lamp, (len(states), len(mounts)))
        for column, (lamp, body, origin, rotation, lit) in enumerate(mounts):
            # The beam is cos(angle) ** sharpness, normalised to the lamp's lumens.
            sharpness = np.log(0.5) / np.log(np.cos(np.radians(lamp.beam_deg / 2)))
            peak = lamp.lumens * (sharpness + 1.0) / (2 * np.pi)
            rows["position"][:, column] = origin + rotation @ lamp.position
            rows["axis"][:, column] = rotation @ matrix_from_rpy(np.radians(lamp.rpy_deg))[:, 0]
            rows["intensity"][:, column] = peak * lit
            rows["sharpness"][:, column], rows["body"][:, column] = sharpness, body
        return upload(Lamp, rows, self.scene.device)
