"""A sonar whose one beam is turned by a stepping motor."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from halocline._frames import Array
from halocline._sensors.base import Sample
from halocline._sensors.sonar.base import Sonar
from halocline._sensors.sonar.pattern import Layout
from halocline._sensors.sonar.readings import ScanReading
from halocline._sensors.sonar.settings import Bins, Blanking, Level, Rays, Reach, SonarSettings, Span, Width
from halocline._sensors.sonar.transducer import Beams
from halocline._spec.schema import Within

_NOMINAL_SOUND_SPEED = 1500.0


class ScanningSonar(Sonar):
    """The head keeps its own time. A reading holds its latest pings: enough that none is missed at `rate_hz`."""

    @dataclass(frozen=True)
    class Settings(SonarSettings):
        """A Ping360."""

        max_range: Reach = 50.0
        min_range: Blanking = 0.75
        bins: Bins = 1200
        beam_deg: Width = 2.0
        aperture_deg: Width = 25.0
        source_level: Level = 198.0
        rays: Rays = 96
        sector_deg: Span = 360.0
        """Centred on the sensor's axis. The head goes round a full circle clockwise, and to and fro in a sector."""
        step_deg: Annotated[float, Within(0.05, 45)] = 0.9
        step_time: Annotated[float, Within(1e-3, 10)] = 0.025
        """What each ping takes besides the wait for its echoes [s]."""

    @cached_property
    def _period(self) -> float:
        return float(self.settings.step_time + 2.0 * self.settings.max_range / _NOMINAL_SOUND_SPEED)

    @cached_property
    def _stops(self) -> int:
        """How many bearings the head has."""
        steps = self.settings.sector_deg / self.settings.step_deg
        return math.ceil(steps - 1e-9) if self.settings.sector_deg == 360 else math.floor(steps + 1e-9) + 1

    @cached_property
    def _cycle(self) -> Array:
        """The bearings in the order that they repeat in."""
        turned = np.radians(self.settings.step_deg) * np.arange(self._stops)
        if self.settings.sector_deg == 360:
            return (np.pi - turned) % (2 * np.pi) - np.pi
        across = turned[-1] / 2 - turned
        return np.concatenate([across, across[-2:0:-1]])

    @cached_property
    def _pings(self) -> int:
        # Samples fall on steps, so two can be a step further apart than the rate says.
        return min(math.ceil((1.0 / self.rate_hz + self._world.dt) / self._period), len(self._cycle))

    @property
    def pings_per_picture(self) -> int:
        """In a sector, a picture that starts anywhere needs up to two passes."""
        return math.ceil(len(self._cycle) * self._period * self.rate_hz)

    def _beams(self) -> Beams:
        across, elevation = self._pattern(self.settings.beam_deg), self._pattern(self.settings.aperture_deg)
        return Beams(across, elevation, Layout.apart(across, self._pings), self.settings.rays)

    def measure(self, sample: Sample) -> ScanReading:
        steps = math.floor(sample.time / self._period) + np.arange(self._pings)
        found = self._ping(sample, self._cycle[steps % len(self._cycle)])
        return ScanReading(**found, step=math.radians(self.settings.step_deg))
