"""Pinhole, RGB-D and ZED 2i stereo cameras, with auto-exposure, white balance and ground-truth object detections."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from halocline._errors import InputError
from halocline._frames import Array, matrix_from_quat, quat_from_matrix
from halocline._raycast.animated import AnimalPoses
from halocline._raycast.scene import BodyPoses, RayScene
from halocline._sensors.base import BuiltInSensor, FullSample, SensorAttachment, SensorContext, all_valid
from halocline._sensors.navigation import Imu
from halocline._sensors.readings import CameraReading, Detection, Floats, Image, ImuReading, Lazy, Reading
from halocline._sensors.render.pipeline import MAX_RAYS, CameraView, FrameRenderer, Lens, RenderEnvironment
from halocline._sensors.render.relight import DryImage
from halocline._spec.schema import ConfigPath, Fraction, Within, field_types
from halocline._spec.vehicle import SensorSpec
from halocline._spec.zed import StereoRig, ZedMode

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


def depth_from_counts(counts: NDArray[np.number]) -> Floats:
    """Convert depth counts to metres. A count of 0 means no depth."""
    return np.where(counts > 0, counts * DEPTH_UNIT, np.nan).astype(np.float32)


def add_measured_depth(frame: CameraReading, limits: tuple[float, float], noise: Array) -> RgbdReading:
    """Add noisy, quantised depth to a frame. `noise` has a normal sample for each pixel."""
    depth = np.where((frame.depth >= limits[0]) & (frame.depth <= limits[1]), frame.depth, 0.0)
    counts = np.rint((depth + DEPTH_ERROR * depth**2 * noise) / DEPTH_UNIT).clip(0, 2**16 - 1)
    return RgbdReading(**vars(frame), measured_depth=depth_from_counts(counts))


MIN_DETECTION_PIXELS = 4


@dataclass(frozen=True)
class TruthDetector:
    """The state needed to compute a frame's ground-truth detections lazily."""

    scene: RayScene
    bodies: BodyPoses
    animals: AnimalPoses | None
    positions: Array
    """Camera positions, from the scene's origin, shape (envs, 3)."""
    rotations: Array
    distinct: NDArray[np.bool_]

    def detect(self, instances: NDArray[np.int32]) -> list[list[Detection]]:
        return [self._detect(env, np.where(self.distinct[env], each, 0)) for env, each in enumerate(instances)]

    def _detect(self, env: int, visible: NDArray[np.int32]) -> list[Detection]:
        rows, columns = np.nonzero(visible)
        order = np.argsort(visible[rows, columns], kind="stable")
        numbers, starts, counts = np.unique(visible[rows, columns][order], return_index=True, return_counts=True)
        to_camera, found = self.rotations[env].T, []
        for number, start, count in zip(numbers.tolist(), starts, counts.tolist(), strict=True):
            if count < MIN_DETECTION_PIXELS:
                continue
            obj, own = self.scene.get_object(number, self.animals), order[start : start + count]
            center, rotation = obj.center - self.scene.origin, obj.rotation
            if number <= self.scene.data.bodies:
                rotation = matrix_from_quat(self.bodies.orientations[env, number - 1])
                center = self.bodies.positions[env, number - 1] + rotation @ obj.center
            x, y = columns[own], rows[own]
            pose = to_camera @ (center - self.positions[env]), quat_from_matrix(to_camera @ rotation)
            bounds = int(x.min()), int(y.min()), int(x.max()), int(y.max())
            found.append(Detection(obj.name, obj.label, number, *pose, obj.size.copy(), count, bounds))
        return sorted(found, key=lambda each: float(np.linalg.norm(each.center)))


_MIN_METERED_LUX = 150.0
"""Lower limit of daylight metering [lx], which leaves headroom for the lamps."""
_MIN_WHITE_LUX = 2.0
"""Lower limit of the white level in image metering [lx]."""
_MIDDLE_GREY = 0.18
_CARD_DISTANCE = 1.5
_MAX_GAIN = 16.0

Pixels = Annotated[int, Within(1, 8192)]
Depth = Annotated[float, Within(0, 60)]


@dataclass(frozen=True)
class ExternalRender:
    """The images that RTX rendered through each lens, and the world state at that moment."""

    world: SensorContext
    lit: NDArray[np.bool_]
    images: Sequence[DryImage]


class Imager(BuiltInSensor):
    """Base class of cameras: a sensor with one or more lenses."""

    @dataclass(frozen=True)
    class Settings:
        metering: Literal["daylight", "picture", "fixed"] = "daylight"
        """Auto-exposure source: the daylight at the camera's depth, the image itself, or the surface daylight."""
        exposure: Annotated[float, Within(1e-3, 1e3)] = 1.0
        """Multiplier on the metered exposure."""
        white_balance: Fraction = 0.0
        """0 is balanced for air; 1 for a white target 1.5 m away, in the daylight at the camera's depth."""
        antialias: bool = False
        """3 x 3 supersampling. Ground truth is the central ray's."""
        port_radius: Annotated[float, Within(0, 1)] = 0.03
        """Radius of the dome port, across which the waterline passes [m]."""
        max_range: Annotated[float, Within(0.1, 1e5)] = 500.0
        """Far clipping distance for solids and ground truth, but not for water [m]."""

    sees_animals = True

    @property
    def lenses(self) -> list[Lens]:
        raise NotImplementedError

    def measure(self, sample: FullSample) -> Any:
        return self.capture(sample, None)

    def capture(self, sample: FullSample, external: ExternalRender | None) -> Any:
        raise NotImplementedError

    def render_images(
        self, sample: FullSample, lenses: Sequence[Lens], external: ExternalRender | None = None
    ) -> list[CameraReading]:
        """Render one image through each lens, at one moment and with one exposure."""
        with (external.world if external else self._context).scene.posing(sample.animals):
            return self._render_images(sample, lenses, external)

    def _render_images(
        self, sample: FullSample, lenses: Sequence[Lens], external: ExternalRender | None
    ) -> list[CameraReading]:
        settings, world = self.settings, external.world if external else self._context
        samples = 3 if settings.antialias and not external else 1
        lighting, scene, bodies = world.lighting, world.scene, sample.bodies
        if (pixels := world.num_envs * max(lens.width * lens.height for lens in lenses)) > MAX_RAYS // samples**2:
            limit = f"{MAX_RAYS // samples**2:,}{' with antialias' if settings.antialias else ''}"
            raise InputError(f'camera "{self.name}" has {pixels:,} pixels over all environments; the limit is {limit}.')
        lamps = (replace(lighting, lit=external.lit) if external else lighting).place_lamps(sample.motions)
        environment = RenderEnvironment(world.water, lighting.optics, lamps, lighting.plumes, world.seed)
        view, white, readings = scene.view(bodies, with_animals=True), self._meter(sample, lighting.optics), []
        for number, lens in enumerate(lenses):
            image = external.images[number] if external else None
            if image is not None:
                # RTX ignores a camera's aperture offsets and its vertical aperture.
                lens = replace(lens, fy=lens.fx, cx=(lens.width - 1) / 2, cy=(lens.height - 1) / 2)
            pose = sample.position + sample.rotation @ lens.position - scene.origin, sample.rotation @ lens.rotation
            key = zlib.crc32(f"{sample.noise_key}/{number}".encode())
            camera = CameraView(lens, *pose, white, sample.time, key, settings.max_range, settings.port_radius, samples)
            renderer = FrameRenderer(camera, environment)
            renderer.render(view, lighting.materials, image)
            if settings.metering == "picture" and number == 0:
                white = meter_image(renderer, settings.exposure)
                # Shadow-ray culling and the visibility test depend on the exposure.
                renderer.set_white(white)
                renderer.render(view, lighting.materials, image)
            gains = balance_gains(lighting.optics, sample.position, settings.white_balance)
            rgb = renderer.tonemap(self._spec.noise, gains)
            depth, labels, instances, distinct = renderer.ground_truth(scene.data, lighting.face_ids)
            detections = Lazy(partial(TruthDetector(scene, bodies, sample.animals, *pose, distinct).detect, instances))
            readings.append(
                CameraReading(
                    sample.time, all_valid(sample), rgb, lens.intrinsics, depth, labels, instances, detections
                )
            )
        return readings

    def _meter(self, sample: FullSample, optics: Any) -> Array:
        below = np.maximum(optics.level - sample.position[:, 2], 0.0) * (self.settings.metering != "fixed")
        return meter_daylight(optics, below, self.settings.exposure)


def meter_daylight(optics: Any, below: Array, exposure: float = 1.0) -> Array:
    """The white level [lx], at which white paper reaches full scale, metered this far below the surface."""
    return (optics.daylight * np.exp(-optics.kd[1] * below) + _MIN_METERED_LUX) / (1.2 * exposure)


def meter_image(renderer: FrameRenderer, exposure: float = 1.0, without_black: bool = False) -> Array:
    """The white level [lx], metered from a frame that has been shaded."""
    return np.maximum(renderer.mean_luminance(without_black) / _MIDDLE_GREY, _MIN_WHITE_LUX) / exposure


def balance_gains(optics: Any, positions: Array, white_balance: float) -> Array | float:
    """White balance gain for each channel, with green at 1."""
    if not white_balance:
        return 1.0
    below = np.maximum(optics.level - positions[:, 2:], 0.0)
    optical_depth = below * list(optics.kd)[:3] + np.minimum(below, _CARD_DISTANCE) * list(optics.attenuation)[:3]
    return np.exp(white_balance * np.clip(optical_depth - optical_depth[:, 1:2], *np.log([1 / _MAX_GAIN, _MAX_GAIN])))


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

        def check(self, place: ConfigPath) -> None:
            if self.depth_range is not None and self.depth_range[0] >= self.depth_range[1]:
                (place / "depth_range").fail("must be [nearest, furthest], with the furthest above the nearest.")

    @property
    def lenses(self) -> list[Lens]:
        return [pinhole(self.settings.width, self.settings.height, self.settings.fov_deg)]

    def capture(self, sample: FullSample, external: ExternalRender | None) -> CameraReading:
        frame, limits = self.render_images(sample, self.lenses, external)[0], self.settings.depth_range
        return frame if limits is None else add_measured_depth(frame, limits, sample.noise(*frame.depth.shape[1:]))


@dataclass(frozen=True)
class StereoImage(Reading):
    """A stereo pair and an IMU reading without ground truth, as a real ZED would give."""

    left: Image
    right: Image
    imu: ImuReading
    """Measured at the centre of the camera's body, over the interval that ends at the frame's own time."""


@dataclass(frozen=True)
class StereoReading(StereoImage):
    """A stereo pair with its ground truth."""

    left: CameraReading
    right: CameraReading
    orientation: Floats
    """Sensor-to-world rotation, as quaternions xyzw, shape (envs, 4)."""

    @property
    def detections(self) -> list[list[Detection]]:
        """The left camera's detections, in its frame."""
        return self.left.detections


class Zed2i(Imager):
    @dataclass(frozen=True)
    class Settings(Imu.Settings, Imager.Settings, ZedMode):
        """The mode, and the keys of a camera and of an IMU."""

    default_rate_hz = 30.0
    is_inertial = True

    def __init__(self, spec: SensorSpec, world: SensorContext, attachment: SensorAttachment) -> None:
        super().__init__(spec, world, attachment)
        self._rig = spec.rig or StereoRig.calibrated(ZedMode.from_settings(spec.settings, spec.place))
        size = (self._rig.mode.width, self._rig.mode.height)
        self.lens_by_side = {
            side: Lens(*size, eye.fx, eye.fy, eye.cx, eye.cy, np.array(eye.position), eye.rotation)
            for side, eye in self._rig.eyes.items()
        }
        inertial = {key: spec.settings[key] for key in field_types(Imu.Settings)}
        self._imu = Imu(replace(spec, settings=inertial), world, attachment)

    @property
    def lenses(self) -> list[Lens]:
        return list(self.lens_by_side.values())

    def capture(self, sample: FullSample, external: ExternalRender | None) -> StereoReading:
        imu = self._imu.measure(sample)
        left, right = self.render_images(sample, self.lenses, external)
        orientation = np.array([quat_from_matrix(rotation) for rotation in sample.rotation])
        return StereoReading(sample.time, all_valid(sample), left, right, imu, orientation)
