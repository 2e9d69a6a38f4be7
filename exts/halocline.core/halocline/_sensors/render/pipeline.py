"""The render pipeline: runs the passes of one camera frame in order."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

from halocline._device import launch, launch_on_all_cores, on_host, struct_array
from halocline._frames import Array
from halocline._ocean.waves import Water
from halocline._raycast.queries import BUNDLE
from halocline._sensors.render.adaptive_shading import count_cells
from halocline._sensors.render.caustics import make_caustics
from halocline._sensors.render.gbuffer import AWASH, DRY, TILE, WET, Eye, Film, Seen, Tile
from halocline._sensors.render.medium import Medium, flood
from halocline._sensors.render.relight import DryPicture, find_lights, pack_dry, relight
from halocline._sensors.render.shading import Smooth, shade
from halocline._sensors.render.shadows import bound_tiles, find_blockers
from halocline._sensors.render.snow import add_snow
from halocline._sensors.render.tonemap import SRGB, Print, Truth, annotate, develop
from halocline._sensors.render.trace import adopt_depth, count_blocks, trace
from halocline._sensors.render.volumetrics import make_haze

MAX_RAYS = 200_000_000
"""Limit for one frame, over all environments."""
_FURTHEST_HAZE = 16.0
_CHEAP = 32768
"""The fewest pixels that are worth a CPU task of their own, in a pass with little work for each."""


@dataclass(frozen=True)
class Lens:
    """A pinhole camera model, with pixel centres at whole numbers. Posed in the sensor's frame, it looks along +x."""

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


@dataclass(frozen=True)
class Shot:
    """Camera parameters for one frame in each environment."""

    lens: Lens
    positions: Array
    """Pinhole positions, from the scene's origin, shape (envs, 3)."""
    rotations: Array
    white: Array
    """White level: the illuminance at which white paper reaches full scale [lx], shape (envs,)."""
    time: float
    key: int
    """Seed of the noise."""
    max_range: float
    port_radius: float = 0.0
    samples: int = 1
    """Supersampling: rays a side for each pixel; an odd number."""


@dataclass(frozen=True)
class Ambience:
    """The water and the lights at one moment."""

    water: Water
    optics: Any
    lamps: Any
    plumes: Any
    seed: int


class Exposure:
    """Renderer of one frame: `render` or `flood` lights its G-buffer, and `develop` then tone-maps it."""

    def __init__(self, shot: Shot, ambience: Ambience) -> None:
        self._shot, self._ambience, self._device = shot, ambience, ambience.water.device
        lens, samples, device = shot.lens, shot.samples, self._device
        self._shape = (len(shot.positions), lens.height, lens.width)
        self._pixels = int(np.prod(self._shape))
        self._rays = self._pixels * samples**2
        self._sea = ambience.water.at(shot.time)
        self._film = film = Film()
        self.set_white(shot.white)
        film.width, film.height = samples * lens.width, samples * lens.height
        film.pitch = wp.vec2(1.0 / (samples * lens.fx), 1.0 / (samples * lens.fy))
        film.center = wp.vec2(samples * lens.cx + samples // 2, samples * lens.cy + samples // 2)
        film.max_range, film.port_radius, film.key = shot.max_range, max(shot.port_radius, 1e-4), shot.key
        self._tiles = (self._shape[0], -(-film.height // TILE), -(-film.width // TILE))
        _, film.tiles_down, film.tiles_across = self._tiles
        film.tiles = wp.empty(int(np.prod(self._tiles)), dtype=Tile, device=device)
        film.seen, film.light = (wp.empty(self._rays, dtype=kind, device=device) for kind in (Seen, wp.vec3))

    def set_white(self, white: Array) -> None:
        shot = self._shot
        height, reach = shot.positions[:, 2] - self._sea.level, self._sea.swell + shot.port_radius + 1e-4
        medium = np.where(np.abs(height) <= reach, AWASH, np.where(height < 0.0, WET, DRY))
        self._film.eyes = struct_array(
            Eye,
            len(white),
            self._device,
            position=shot.positions,
            rotation=shot.rotations,
            gain=1 / white,
            medium=medium,
        )

    def render(self, view: Any, surfaces: Any, picture: DryPicture | None = None) -> None:
        """Trace and shade. Solids of an external `picture` (one environment, one ray a pixel) replace ours."""
        film, device, ambience = self._film, self._device, self._ambience
        block = (4, BUNDLE // 4) if device.is_cpu else (1, 1)
        launch_on_all_cores(trace, count_blocks(film, block), [view, self._sea, film, wp.vec2i(*block)], device, 64)
        medium = self._medium()
        tiles = (self._tiles[0], self._tiles[1] * self._tiles[2])
        launch(find_blockers, tiles, [view, ambience.optics, ambience.lamps, film], device)
        cells = count_cells(film)
        smooths = wp.empty(cells, dtype=Smooth, device=device)
        for scouts, smallest in ((True, 1024), (False, 256)):
            launch_on_all_cores(shade, cells, [view, medium, surfaces, film, smooths, scouts], device, smallest)
        if picture is not None:
            dry = pack_dry(picture, device)
            launch_on_all_cores(find_lights, self._rays, [view, medium, surfaces, film, dry], device)
            launch_on_all_cores(relight, self._rays, [medium, film, dry], device)
        add_snow(medium, film, ambience.water.spec, ambience.seed, self._shot.time, device)

    def flood(self, picture: Any, depth: Any) -> None:
        """Add water to a dry image. Takes flat device arrays: linear colours with white at 1, and axial depth."""
        film, device, ambience = self._film, self._device, self._ambience
        launch_on_all_cores(adopt_depth, self._rays, [self._sea, film, depth], device)
        medium = self._medium()
        launch_on_all_cores(flood, self._rays, [medium, film, picture], device)
        add_snow(medium, film, ambience.water.spec, ambience.seed, self._shot.time, device)

    def _medium(self) -> Any:
        film, device, ambience = self._film, self._device, self._ambience
        length = 1.0 / min(list(ambience.optics.attenuation)[:3])
        reach = min(3.5 * length, _FURTHEST_HAZE)
        launch_on_all_cores(bound_tiles, len(film.tiles), [film, reach], device, 256)
        tiles = on_host(film.tiles).reshape(self._shape[0], -1)
        medium = Medium()
        medium.optics, medium.sea, medium.time = ambience.optics, self._sea, self._shot.time % 3600.0
        medium.lamps, medium.plumes, medium.sight = ambience.lamps, ambience.plumes, 8.0 * length
        pitch = film.pitch[0] * self._shot.samples
        medium.caustics = make_caustics(self._sea, ambience.optics, self._shot.positions, tiles, pitch, reach, device)
        medium.haze = make_haze(medium, film, self._shot.positions[:, 2], tiles["farthest"].max(axis=1), device)
        return medium

    def mean_light(self, without_black: bool = False) -> Array:
        """Mean luminance of each environment's image, robust to glints [lx].

        `without_black` excludes pixels with no light at all, as where there is neither a solid nor veiling light.
        """
        light = self._film.light.numpy().reshape(self._shape[0], self._film.height, self._film.width, 3)
        step = max(min(light.shape[1:3]) // 48, 1)
        luminance = (light[:, ::step, ::step] * [0.2126, 0.7152, 0.0722]).sum(axis=-1)
        counted = np.maximum((luminance > 0.0).mean(axis=(1, 2)), 1e-6) if without_black else 1.0
        return (np.sqrt(np.maximum(luminance, 0.0)).mean(axis=(1, 2)) / counted) ** 2

    def highlight(self, share: float) -> Array:
        """The light, in its brightest channel, that this share of each environment's image exceeds [lx]."""
        light = self._film.light.numpy().reshape(self._shape[0], -1, 3)
        return np.quantile(light.max(axis=-1), 1.0 - share, axis=1)

    def _print(self) -> Any:
        photo = Print()
        photo.width, photo.height, photo.samples = self._shot.lens.width, self._shot.lens.height, self._shot.samples
        return photo

    def develop(self, noise: float, balance: Array | float = 1.0, shimmers: bool = True) -> NDArray[np.uint8]:
        photo, device = self._print(), self._device
        gains = np.broadcast_to(balance, (self._shape[0], 3)).astype(np.float32)
        photo.balance = wp.array(gains, dtype=wp.vec3, device=device)
        photo.noise, photo.time = noise, self._shot.time % 3600.0
        photo.shimmer = np.radians(self._ambience.water.spec.shimmer_deg) * shimmers
        photo.srgb, photo.rgb = wp.array(SRGB, device=device), wp.empty(self._pixels, dtype=wp.vec3ub, device=device)
        launch_on_all_cores(develop, self._pixels, [self._film, photo], device, _CHEAP)
        return photo.rgb.numpy().reshape(*self._shape, 3)

    def truth(self, scene: Any, face_things: Any) -> list[NDArray[Any]]:
        """Depth, labels, instances, and whether each pixel's solid is distinguishable from open water."""
        truth = Truth()
        arrays = [wp.empty(self._pixels, dtype=kind, device=self._device) for kind in (float, int, int, wp.bool)]
        truth.face_things, truth.depth, truth.labels, truth.instances, truth.distinct = face_things, *arrays
        launch_on_all_cores(annotate, self._pixels, [scene, self._film, self._print(), truth], self._device, 2 * _CHEAP)
        return [array.numpy().reshape(self._shape) for array in arrays]
