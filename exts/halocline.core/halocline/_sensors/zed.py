"""The Stereolabs ZED 2i stereo camera: a stereo pair and an IMU, with one timestamp."""

from dataclasses import dataclass, replace

import numpy as np

from halocline._frames import quat_from_matrix
from halocline._sensors.base import Carrier, FullSample, Surroundings, always
from halocline._sensors.camera import Imager, Lens, Rendering
from halocline._sensors.navigation import Imu
from halocline._sensors.readings import CameraReading, Detection, Floats, Image, ImuReading, Reading
from halocline._spec.schema import field_types
from halocline._spec.vehicle import SensorSpec
from halocline._spec.zed import Mode, Rig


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
    class Settings(Imu.Settings, Imager.Settings, Mode):
        """The mode, and the keys of a camera and of an IMU."""

    default_rate_hz = 30.0
    is_inertial = True

    def __init__(self, spec: SensorSpec, world: Surroundings, carrier: Carrier) -> None:
        super().__init__(spec, world, carrier)
        self._rig = spec.rig or Rig.calibrated(Mode.among(spec.settings, spec.place))
        size = (self._rig.mode.width, self._rig.mode.height)
        self.lens_by_side = {
            side: Lens(*size, eye.fx, eye.fy, eye.cx, eye.cy, np.array(eye.position), eye.rotation)
            for side, eye in self._rig.eyes.items()
        }
        inertial = {key: spec.settings[key] for key in field_types(Imu.Settings)}
        self._imu = Imu(replace(spec, settings=inertial), world, carrier)

    @property
    def lenses(self) -> list[Lens]:
        return list(self.lens_by_side.values())

    def capture(self, sample: FullSample, rendering: Rendering | None) -> StereoReading:
        imu = self._imu.measure(sample)
        left, right = self.photograph(sample, self.lenses, rendering)
        orientation = np.array([quat_from_matrix(rotation) for rotation in sample.rotation])
        return StereoReading(sample.time, always(sample), left, right, imu, orientation)
