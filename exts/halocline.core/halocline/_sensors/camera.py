"""A ray-traced pinhole camera."""

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import warp as wp

from halocline._device import launch_on_all_cores, struct_array
from halocline._errors import InputError
from halocline._geometry.tree import Node
from halocline._sensors.base import Sample, Sensor, always
from halocline._sensors.film import SHORTLIST, TILE, Eye, Film, list_solids, render
from halocline._sensors.readings import CameraReading
from halocline._sensors.shading import Looks
from halocline._spec.schema import Within

MAX_PIXELS = 200_000_000
"""In one reading, over all environments."""
_DARKEST_METERED = 150.0
"""The light meter opens up no further than for this [lx], which leaves room for the lamps."""
_SHOT_NOISE = 0.008

Pixels = Annotated[int, Within(1, 8192)]


class Camera(Sensor):
    @dataclass(frozen=True)
    class Settings:
        width: Pixels = 320
        height: Pixels = 240
        fov_deg: Annotated[float, Within(1, 170)] = 80.0
        """Horizontal."""
        exposure: Annotated[float, Within(1e-3, 1e3)] = 1.0
        """Times what a light meter at the camera's depth would set."""
        max_range: Annotated[float, Within(0.1, 1e5)] = 500.0

    @cached_property
    def _srgb(self) -> Any:
        linear = np.linspace(0.0, 1.0, 2048) ** 2
        encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        return wp.array(np.rint(255 * encoded).astype(np.uint8), device=self._world.scene.device)

    def measure(self, sample: Sample) -> CameraReading:
        settings, world = self.settings, self._world
        lighting, device = world.lighting, world.scene.device
        shape = (world.num_envs, settings.height, settings.width)
        if (pixels := int(np.prod(shape))) > MAX_PIXELS:
            raise InputError(
                f'camera "{self.name}" has {pixels:,} pixels over all environments; the limit is {MAX_PIXELS:,}.'
            )

        looks = Looks()
        looks.optics, looks.sea, looks.faces = lighting.optics, world.water.at(sample.time), lighting.faces
        looks.lamps = lighting.place_lamps(sample._motions)
        looks.plumes, looks.plume_count, looks.time = lighting.plumes, len(lighting.sources), sample.time % 3600.0

        below = np.maximum(world.water.spec.level - sample.position[:, 2], 0.0)
        metered = lighting.daylight * np.exp(-lighting.optics.dimming[1] * below) + _DARKEST_METERED
        focal_length = 0.5 * settings.width / np.tan(np.radians(settings.fov_deg / 2))
        film = Film()
        film.eyes = struct_array(
            Eye,
            world.num_envs,
            device,
            position=sample.position - world.scene.origin,
            rotation=sample.rotation,
            gain=settings.exposure * 1.2 / metered,
            submerged=sample._submerged(),
        )
        film.srgb = self._srgb
        film.width, film.height, film.focal_length = settings.width, settings.height, focal_length
        film.max_range, film.noise = settings.max_range, _SHOT_NOISE * self._spec.noise
        film.key = zlib.crc32(f"{world.seed}/{self._key}/{sample._tick}".encode())
        film.rgb, film.depth, film.labels = (
            wp.empty(pixels, dtype=kind, device=device) for kind in (wp.vec3ub, float, int)
        )
        tiles = (world.num_envs, -(-settings.height // TILE), -(-settings.width // TILE))
        _, film.tiles_down, film.tiles_across = tiles
        film.counts = wp.empty(int(np.prod(tiles)), dtype=int, device=device)
        film.shortlists = wp.empty(len(film.counts) * SHORTLIST, dtype=Node, device=device)
        wp.launch(list_solids, tiles, [world.scene.data, film], device=device)
        launch_on_all_cores(render, pixels, [world.scene.view(sample._bodies), looks, film], device)

        center = (settings.width - 1) / 2, (settings.height - 1) / 2
        return CameraReading(
            sample.time,
            always(sample),
            rgb=film.rgb.numpy().reshape(*shape, 3),
            intrinsics=np.array([[focal_length, 0.0, center[0]], [0.0, focal_length, center[1]], [0.0, 0.0, 1.0]]),
            depth=film.depth.numpy().reshape(shape),
            labels=film.labels.numpy().reshape(shape),
        )
