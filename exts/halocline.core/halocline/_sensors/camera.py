"""A ray-traced pinhole camera."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import warp as wp

from halocline._device import launch_on_all_cores, struct_array
from halocline._errors import InputError
from halocline._frames import Array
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


@dataclass(frozen=True)
class Lens:
    """A pinhole, with pixel centres at whole numbers. Its pose is in the sensor's frame, and it looks along its +x."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    position: Array = field(default_factory=lambda: np.zeros(3))
    rotation: Array = field(default_factory=lambda: np.eye(3))

    @property
    def intrinsics(self) -> Array:
        return np.array([[self.fx, 0.0, self.cx], [0.0, self.fy, self.cy], [0.0, 0.0, 1.0]])


class Imager(Sensor):
    """A sensor with one or more lenses."""

    @dataclass(frozen=True)
    class Settings:
        exposure: Annotated[float, Within(1e-3, 1e3)] = 1.0
        """Times what a light meter at the camera's depth would set."""
        max_range: Annotated[float, Within(0.1, 1e5)] = 500.0

    @cached_property
    def _srgb(self) -> Any:
        linear = np.linspace(0.0, 1.0, 2048) ** 2
        encoded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
        return wp.array(np.rint(255 * encoded).astype(np.uint8), device=self._world.scene.device)

    def photograph(self, sample: Sample, lenses: Sequence[Lens]) -> list[CameraReading]:
        """One picture through each lens, at one moment and with one exposure."""
        return [self._photograph(sample, lens, number) for number, lens in enumerate(lenses)]

    def _photograph(self, sample: Sample, lens: Lens, number: int) -> CameraReading:
        settings, world = self.settings, self._world
        lighting, device = world.lighting, world.scene.device
        shape = (world.num_envs, lens.height, lens.width)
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
        film = Film()
        film.eyes = struct_array(
            Eye,
            world.num_envs,
            device,
            position=sample.position + sample.rotation @ lens.position - world.scene.origin,
            rotation=sample.rotation @ lens.rotation,
            gain=settings.exposure * 1.2 / metered,
            submerged=sample._submerged(),
        )
        film.srgb = self._srgb
        film.width, film.height = lens.width, lens.height
        film.focal_length, film.center = wp.vec2(lens.fx, lens.fy), wp.vec2(lens.cx, lens.cy)
        film.max_range, film.noise = settings.max_range, _SHOT_NOISE * self._spec.noise
        film.key = zlib.crc32(f"{world.seed}/{self._key}/{sample._tick}/{number}".encode())
        film.rgb, film.depth, film.labels = (
            wp.empty(pixels, dtype=kind, device=device) for kind in (wp.vec3ub, float, int)
        )
        tiles = (world.num_envs, -(-lens.height // TILE), -(-lens.width // TILE))
        _, film.tiles_down, film.tiles_across = tiles
        film.counts = wp.empty(int(np.prod(tiles)), dtype=int, device=device)
        film.shortlists = wp.empty(len(film.counts) * SHORTLIST, dtype=Node, device=device)
        wp.launch(list_solids, tiles, [world.scene.data, film], device=device)
        launch_on_all_cores(render, pixels, [world.scene.view(sample._bodies), looks, film], device)

        return CameraReading(
            sample.time,
            always(sample),
            rgb=film.rgb.numpy().reshape(*shape, 3),
            intrinsics=lens.intrinsics,
            depth=film.depth.numpy().reshape(shape),
            labels=film.labels.numpy().reshape(shape),
        )


class Camera(Imager):
    @dataclass(frozen=True)
    class Settings(Imager.Settings):
        width: Pixels = 320
        height: Pixels = 240
        fov_deg: Annotated[float, Within(1, 170)] = 80.0
        """Horizontal."""

    def measure(self, sample: Sample) -> CameraReading:
        width, height = self.settings.width, self.settings.height
        focal_length = 0.5 * width / np.tan(np.radians(self.settings.fov_deg / 2))
        lens = Lens(width, height, focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)
        return self.photograph(sample, [lens])[0]
