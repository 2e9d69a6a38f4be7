"""A forward-looking imaging sonar."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from halocline._frames import Array
from halocline._sensors.base import Sample
from halocline._sensors.sonar.base import Sonar
from halocline._sensors.sonar.pattern import Layout, fan_bearings
from halocline._sensors.sonar.readings import SonarReading
from halocline._sensors.sonar.settings import (
    BeamCount,
    Blanking,
    Kilohertz,
    Level,
    Rays,
    Reach,
    SonarSettings,
    Span,
    Width,
)
from halocline._sensors.sonar.transducer import Beams

# The first four figures are those in liboculus's Constants.h. The fields of view and the levels are our estimates.
_PRESET_KEYS = ("frequency_khz", "max_range", "beam_deg", "aperture_deg", "fov_deg", "source_level")
_PRESETS = {
    ("oculus-m750d", "low"): (750.0, 120.0, 1.0, 20.0, 130.0, 208.0),
    ("oculus-m750d", "high"): (1200.0, 40.0, 0.6, 12.0, 80.0, 200.0),
    ("oculus-m1200d", "low"): (1200.0, 40.0, 0.6, 20.0, 130.0, 200.0),
    ("oculus-m1200d", "high"): (2100.0, 10.0, 0.4, 12.0, 60.0, 196.0),
}


class ImagingSonar(Sonar):
    @dataclass(frozen=True)
    class Settings(SonarSettings):
        """A key that is None is filled in from the model and mode."""

        model: Literal["oculus-m1200d", "oculus-m750d"] = "oculus-m1200d"
        mode: Literal["low", "high"] = "low"
        """Of frequency."""
        frequency_khz: Kilohertz | None = None  # type: ignore[assignment]
        max_range: Reach | None = None  # type: ignore[assignment]
        beam_deg: Width | None = None  # type: ignore[assignment]
        source_level: Level | None = None  # type: ignore[assignment]
        aperture_deg: Width | None = None
        fov_deg: Span | None = None
        min_range: Blanking = 0.1
        beams: BeamCount = 512
        rays: Rays = 64

        def __post_init__(self) -> None:
            for key, value in zip(_PRESET_KEYS, _PRESETS[self.model, self.mode], strict=True):
                if getattr(self, key) is None:
                    object.__setattr__(self, key, value)

    @cached_property
    def _bearings(self) -> Array:
        return fan_bearings(self.settings.fov_deg, self.settings.beams)

    def _beams(self) -> Beams:
        across, elevation = self._pattern(self.settings.beam_deg), self._pattern(self.settings.aperture_deg)
        return Beams(across, elevation, Layout.fan(across, self._bearings), self.settings.rays)

    def measure(self, sample: Sample) -> SonarReading:
        return SonarReading(**self._ping(sample, self._bearings))
