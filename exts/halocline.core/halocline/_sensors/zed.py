"""The Stereolabs ZED 2i."""

from dataclasses import dataclass

import numpy as np

from halocline._sensors.base import Sample, always
from halocline._sensors.camera import Imager, Lens
from halocline._sensors.readings import CameraReading, Reading


@dataclass(frozen=True)
class StereoReading(Reading):
    left: CameraReading
    right: CameraReading


class Zed2i(Imager):
    default_rate_hz = 30.0

    def measure(self, sample: Sample) -> StereoReading:
        lenses = [Lens(1280, 720, 529.8, 529.8, 640, 360, np.array([-0.01, y, 0.0])) for y in (0.06, -0.06)]
        return StereoReading(sample.time, always(sample), *self.photograph(sample, lenses))
