"""A side-scan sonar: a thin fan to each side of a vehicle that moves along the sensor's +x."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from halocline._sensors.base import Sample
from halocline._sensors.sonar.base import Sonar
from halocline._sensors.sonar.drawing import WATERFALL_PINGS
from halocline._sensors.sonar.pattern import Layout
from halocline._sensors.sonar.readings import SideScanReading
from halocline._sensors.sonar.settings import Bins, Kilohertz, Level, Rays, Reach, SonarSettings, Width
from halocline._sensors.sonar.transducer import Beams
from halocline._spec.schema import Within

_STARBOARD_AND_PORT = np.radians([-90.0, 90.0])


class SideScan(Sonar):
    @dataclass(frozen=True)
    class Settings(SonarSettings):
        """The frequency and the beam's width along the track are a Cerulean Omniscan 450's."""

        frequency_khz: Kilohertz = 450.0
        max_range: Reach = 50.0
        bins: Bins = 1000
        beam_deg: Width = 0.5
        aperture_deg: Width = 50.0
        source_level: Level = 196.0
        rays: Rays = 256
        tilt_deg: Annotated[float, Within(0, 90)] = 30.0
        """Of each fan's middle, below the sensor's xy plane."""

    @property
    def pings_per_picture(self) -> int:
        return WATERFALL_PINGS

    def _beams(self) -> Beams:
        settings = self.settings
        across, elevation = self._pattern(settings.beam_deg), self._pattern(settings.aperture_deg)
        return Beams(across, elevation, Layout.apart(across, 2), settings.rays, np.radians(settings.tilt_deg))

    def measure(self, sample: Sample) -> SideScanReading:
        return SideScanReading(**self._ping(sample, _STARBOARD_AND_PORT))
