"""Keeps the device's picture of a sonar's surroundings up to date, so that a ping allocates nothing for it."""

from typing import Any

import numpy as np
import warp as wp

from halocline._device import Mirror, struct_array
from halocline._frames import Array
from halocline._ocean.acoustics import BACKSCATTER, SoundProfile, sea_surface
from halocline._sensors.base import Sample
from halocline._sensors.sonar.echo import PATHS, Head, Material, Medium
from halocline._sensors.sonar.settings import SonarSettings
from halocline._spec.scenario import MATERIALS

ROUND_TRIP = 2.0 * np.log(10.0) / 10.0
"""From absorption one way [dB/m] to the attenuation of an echo's power [1/m of range]."""
_FASTEST = 1760.0
"""No water carries sound faster [m/s]."""


class Soundscape:
    def __init__(self, sample: Sample, settings: SonarSettings, max_range: float, with_animals: bool = False) -> None:
        world, noise = sample._world, sample._sensor._spec.noise
        self._water, self._origin, self._assumed = world.water, world.scene.origin, settings.sound_speed
        self.device, self.envs = world.scene.device, world.num_envs
        self._profile = SoundProfile(world.water, settings.frequency_khz)
        reach = max_range * (_FASTEST / settings.sound_speed if settings.sound_speed else 1.0)
        roots = np.linspace(-1.0, 1.0, PATHS)
        self._descents = reach * roots * np.abs(roots)

        self._poses = Mirror.zeros(sample._bodies.positions.shape[:2], wp.transform, self.device)
        self._heads = Mirror.zeros(self.envs, Head, self.device)
        self._paths = Mirror.zeros((self.envs, PATHS), wp.vec2, self.device)
        sea = world.water.at(0.0)
        self._phase = Mirror(sea.phase)
        surface, kept = sea_surface(world.water.spec.waves, world.seed)
        lambert, reflection, roughness, patchiness = np.array([*(BACKSCATTER[name] for name in MATERIALS), surface]).T

        self.scene = world.scene
        self.view: Any = world.scene.view(sample._bodies, self._poses.array, with_animals)
        self.medium = medium = Medium()
        medium.heads, medium.paths, medium.sea = self._heads.array, self._paths.array, sea
        medium.reach, medium.bounce = reach, kept**2
        medium.materials = struct_array(
            Material,
            len(lambert),
            self.device,
            lambert=lambert,
            glint=reflection**2 / (4.0 * np.pi * roughness**2),
            smoothness=roughness**-2,
            patchiness=patchiness * min(noise, 1.0),
        )

    @property
    def attenuation(self) -> Array:
        """Of an echo's power at the depth of each environment's head [1/m of range]."""
        return self._heads.host["attenuation"].astype(np.float64)

    def move_to(self, sample: Sample, submerged: Any) -> None:
        slowness, loss = self._profile.along(self._water.spec.level - sample.position[:, 2:], self._descents)
        self._paths.host[..., 0] = self._assumed * slowness if self._assumed else 1.0
        self._paths.host[..., 1] = ROUND_TRIP * loss
        heads = self._heads.host
        heads["position"], heads["rotation"] = sample.position - self._origin, sample.rotation
        heads["attenuation"] = ROUND_TRIP * 0.5 * (loss[:, PATHS // 2 - 1] + loss[:, PATHS // 2])
        heads["submerged"] = submerged
        self._poses.host[...] = sample._bodies.poses
        self._phase.host[...] = self._water._phase(sample.time)
        for mirror in (self._paths, self._heads, self._poses, self._phase):
            mirror.push()
