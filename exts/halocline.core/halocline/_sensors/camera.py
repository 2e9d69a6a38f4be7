"""Pinhole and RGB-D cameras, with auto-exposure, white balance and ground-truth object detections."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from halocline._errors import InputError
from halocline._frames import Array, matrix_from_quat, quat_from_matrix
from halocline._raycast.animated import Poses
from halocline._raycast.scene import Bodies, RayScene
from halocline._sensors.base import BuiltInSensor, FullSample, Surroundings, always
from halocline._sensors.readings import CameraReading, Detection, Floats, Image, Later
from halocline._sensors.render.pipeline import MAX_RAYS, Ambience, Exposure, Lens, Shot
from halocline._sensors.render.relight import DryPicture
from halocline._spec.schema import Fraction, Place, Within

DEPTH_UNIT = 0.001
"""Quantisation step of the measured depth [m]."""
DEPTH_ERROR = 0.004
"""The standard deviation at 1 m. As in any triangulation, it grows with the square of the depth [m]."""


@dataclass(frozen=True)
class RgbdImage(Image):
    """An image with measured depth, as a real RGB-D camera would give."""

    measured_depth: Floats
    """Depth along the camera's axis [m], shape (envs, height, width). NaN where there is none."""


@dataclass(frozen=True)
class RgbdReading(CameraReading, RgbdImage):
    """An RGB-D image with its ground truth."""


def from_counts(counts: NDArray[np.number]) -> Floats:
    """Convert depth counts to metres. A count of 0 means no depth."""
    return np.where(counts > 0, counts * DEPTH_UNIT, np.nan).astype(np.float32)


def with_measured_depth(frame: CameraReading, limits: tuple[float, float], noise: Array) -> RgbdReading:
    """Add noisy, quantised depth to a frame. `noise` has a normal sample for each pixel."""
    depth = np.where((frame.depth >= limits[0]) & (frame.depth <= limits[1]), frame.depth, 0.0)
    counts = np.rint((depth + DEPTH_ERROR * depth**2 * noise) / DEPTH_UNIT).clip(0, 2**16 - 1)
    return RgbdReading(**vars(frame), measured_depth=from_counts(counts))


FEWEST_PIXELS = 4


@dataclass(frozen=True)
class Viewpoint:
    """The state needed to compute a frame's ground-truth detections lazily."""

    scene: RayScene
    bodies: Bodies
    animals: Poses | None
    positions: Array
    """Camera positions, from the scene's origin, shape (envs, 3)."""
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


_DARKEST_METERED = 150.0
"""Lower limit of daylight metering [lx], which leaves headroom for the lamps."""
_DARKEST_WHITE = 2.0
"""Lower limit of the white level in image metering [lx]."""
_MIDDLE_GREY = 0.18
_WHITE_CARD = 1.5
_MOST_GAIN = 16.0

Pixels = Annotated[int, Within(1, 8192)]
Depth = Annotated[float, Within(0, 60)]


@dataclass(frozen=True)
class Rendering:
    """The images that RTX rendered through each lens, and the world state at that moment."""

    world: Surroundings
    lit: NDArray[np.bool_]
    pictures: Sequence[DryPicture]


class Imager(BuiltInSensor):
    """Base class of cameras: a sensor with one or more lenses."""

    @dataclass(frozen=True)
    class Settings:
        metering: Literal["daylight", "picture", "fixed"] = "daylight"
        """Auto-exposure source: the daylight at the camera's depth, the image itself, or the surface daylight."""
        exposure: Annotated[float, Within(1e-3, 1e3)] = 1.0
        """Multiplier on the metered exposure."""
        white_balance: Fraction = 0.0
        """At 1, white paper 1.5 m away in the daylight at the camera's depth is white. At 0, it is so in the air."""
        antialias: bool = False
        port_radius: Annotated[float, Within(0, 1)] = 0.03
        """Radius of the dome port, across which the waterline passes [m]."""
        max_range: Annotated[float, Within(0.1, 1e5)] = 500.0

    sees_animals = True

    @property
    def lenses(self) -> list[Lens]:
        raise NotImplementedError

    def measure(self, sample: FullSample) -> Any:
        return self.capture(sample, None)

    def capture(self, sample: FullSample, rendering: Rendering | None) -> Any:
        raise NotImplementedError

    def photograph(
        self, sample: FullSample, lenses: Sequence[Lens], rendering: Rendering | None = None
    ) -> list[CameraReading]:
        """Render one image through each lens, at one moment and with one exposure."""
        with (rendering.world if rendering else self._context).scene.showing(sample.animals):
            return self._photograph(sample, lenses, rendering)

    def _photograph(
        self, sample: FullSample, lenses: Sequence[Lens], rendering: Rendering | None
    ) -> list[CameraReading]:
        settings, world = self.settings, rendering.world if rendering else self._context
        samples = 3 if settings.antialias and not rendering else 1
        lighting, scene, bodies = world.lighting, world.scene, sample.bodies
        if (pixels := world.num_envs * max(lens.width * lens.height for lens in lenses)) > MAX_RAYS // samples**2:
            limit = f"{MAX_RAYS // samples**2:,}{' with antialias' if settings.antialias else ''}"
            raise InputError(f'camera "{self.name}" has {pixels:,} pixels over all environments; the limit is {limit}.')
        lamps = (replace(lighting, lit=rendering.lit) if rendering else lighting).place_lamps(sample.motions)
        ambience = Ambience(world.water, lighting.optics, lamps, lighting.plumes, world.seed)
        view, white, readings = scene.view(bodies, with_animals=True), self._metered(sample, lighting.optics), []
        for number, lens in enumerate(lenses):
            picture = rendering.pictures[number] if rendering else None
            if picture is not None:
                # RTX ignores a camera's aperture offsets and its vertical aperture.
                lens = replace(lens, fy=lens.fx, cx=(lens.width - 1) / 2, cy=(lens.height - 1) / 2)
            pose = sample.position + sample.rotation @ lens.position - scene.origin, sample.rotation @ lens.rotation
            key = zlib.crc32(f"{sample.noise_key}/{number}".encode())
            shot = Shot(lens, *pose, white, sample.time, key, settings.max_range, settings.port_radius, samples)
            exposure = Exposure(shot, ambience)
            exposure.render(view, lighting.surfaces, picture)
            if settings.metering == "picture" and number == 0:
                white = picture_white(exposure, settings.exposure)
                # Shadow-ray culling and the visibility test depend on the exposure.
                exposure.set_white(white)
                exposure.render(view, lighting.surfaces, picture)
            gains = balance_gains(lighting.optics, sample.position, settings.white_balance)
            rgb = exposure.develop(self._spec.noise, gains)
            depth, labels, instances, distinct = exposure.truth(scene.data, lighting.face_things)
            detections = Later(partial(Viewpoint(scene, bodies, sample.animals, *pose, distinct).detect, instances))
            readings.append(
                CameraReading(sample.time, always(sample), rgb, lens.intrinsics, depth, labels, instances, detections)
            )
        return readings

    def _metered(self, sample: FullSample, optics: Any) -> Array:
        below = np.maximum(optics.level - sample.position[:, 2], 0.0) * (self.settings.metering != "fixed")
        return daylight_white(optics, below, self.settings.exposure)


def daylight_white(optics: Any, below: Array, exposure: float = 1.0) -> Array:
    """The white level [lx], at which white paper reaches full scale, metered this far below the surface."""
    return (optics.daylight * np.exp(-optics.dimming[1] * below) + _DARKEST_METERED) / (1.2 * exposure)


def picture_white(film: Exposure, exposure: float = 1.0, without_black: bool = False) -> Array:
    """The white level [lx], metered from a frame that has been shaded."""
    return np.maximum(film.mean_light(without_black) / _MIDDLE_GREY, _DARKEST_WHITE) / exposure


def balance_gains(optics: Any, positions: Array, white_balance: float) -> Array | float:
    """White balance gain for each channel, with green at 1."""
    if not white_balance:
        return 1.0
    below = np.maximum(optics.level - positions[:, 2:], 0.0)
    lost = below * list(optics.dimming)[:3] + np.minimum(below, _WHITE_CARD) * list(optics.attenuation)[:3]
    return np.exp(white_balance * np.clip(lost - lost[:, 1:2], *np.log([1 / _MOST_GAIN, _MOST_GAIN])))


def pinhole(width: int, height: int, fov_deg: float) -> Lens:
    focal_length = 0.5 * width / np.tan(np.radians(fov_deg / 2))
    return Lens(width, height, focal_length, focal_length, (width - 1) / 2, (height - 1) / 2)


class Camera(Imager):
    """A pinhole camera, optionally RGB-D."""

    @dataclass(frozen=True)
    class Settings(Imager.Settings):
        width: Pixels = 320
        height: Pixels = 240
        fov_deg: Annotated[float, Within(1, 170)] = 80.0
        """Horizontal field of view."""
        depth_range: tuple[Depth, Depth] | None = None
        """Makes it an RGB-D camera, which measures depth between these limits [m]."""

        def check(self, place: Place) -> None:
            if self.depth_range is not None and self.depth_range[0] >= self.depth_range[1]:
                (place / "depth_range").fail("must be [nearest, furthest], with the furthest above the nearest.")

    @property
    def lenses(self) -> list[Lens]:
        return [pinhole(self.settings.width, self.settings.height, self.settings.fov_deg)]

    def capture(self, sample: FullSample, rendering: Rendering | None) -> CameraReading:
        frame, limits = self.photograph(sample, self.lenses, rendering)[0], self.settings.depth_range
        return frame if limits is None else with_measured_depth(frame, limits, sample.noise(*frame.depth.shape[1:]))
