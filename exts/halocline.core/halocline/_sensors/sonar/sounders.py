"""Echo sounders, which reduce each beam to a range: the single-beam altimeter and the multibeam."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import warp as wp

from halocline._device import Mirror, Query, struct_rows, upload
from halocline._frames import Array
from halocline._sensors.acoustic import cone
from halocline._sensors.base import Sample
from halocline._sensors.navigation import Error
from halocline._sensors.readings import Later
from halocline._sensors.sonar.base import Sonar
from halocline._sensors.sonar.detect import Detector, Probe, Return, detect
from halocline._sensors.sonar.drawing import WATERFALL_PINGS
from halocline._sensors.sonar.medium import Soundscape
from halocline._sensors.sonar.pattern import Layout, fan_bearings
from halocline._sensors.sonar.readings import AltimeterReading, SonarReading, SwathReading
from halocline._sensors.sonar.settings import (
    BeamCount,
    Bins,
    Kilohertz,
    Level,
    Rays,
    Reach,
    SonarSettings,
    Span,
    Width,
    check_size,
)
from halocline._sensors.sonar.transducer import Beams


@dataclass(frozen=True)
class _Probes:
    """The rays that find a sounding."""

    directions: Array
    """Shape (beams, rays, 3)."""
    shares: Array
    """Each ray's solid angle times the beam's response, shape (rays,)."""
    cell: tuple[float, float]
    nearest: bool
    """These two are as in `Detector`."""


class _Sounder(Sonar):
    _finder: tuple[Soundscape, Query] | None = None

    @property
    def pings_per_picture(self) -> int:
        return WATERFALL_PINGS

    def _forget_surroundings(self) -> None:
        self._transducer = self._finder = None

    def _probes(self) -> _Probes:
        raise NotImplementedError

    def _sound(self, sample: Sample, bearings: Array) -> tuple[Array, Array, Later[SonarReading]]:
        """Where it is valid, the ranges of shape (envs, beams), and the way to the whole echoes."""
        scape, query = self._finder = self._finder or self._prepare(sample)
        valid = sample._submerged()
        scape.move_to(sample, valid)
        ranges = query().reshape(len(valid), -1) + self.settings.range_noise * sample.noise(len(bearings))
        return valid, np.maximum(ranges, 0.0), Later(lambda: SonarReading(**self._ping(sample, bearings)))

    def _prepare(self, sample: Sample) -> tuple[Soundscape, Query]:
        settings, probes, noise = self.settings, self._probes(), self._spec.noise
        count, rays = self._world.num_envs * len(probes.directions), len(probes.shares)
        check_size(self.name, "rays", count * rays)
        # Rays go a little further, to tell a beam whose edge alone is in range.
        scape = Soundscape(sample, settings, 1.1 * settings.max_range)
        rows = struct_rows(Probe, probes.directions.shape[:2])
        upward = [0.0, 0.0, 1.0] - probes.directions * probes.directions[..., 2:]
        rows["direction"], rows["upward"] = probes.directions, upward / np.linalg.norm(upward, axis=-1, keepdims=True)
        rows["share"] = probes.shares

        ranges = Mirror.zeros(count, float, scape.device)
        detector = Detector()
        detector.probes, detector.ranges = upload(Probe, rows, scape.device), ranges.array
        detector.returns = wp.empty((count, rays), dtype=Return, device=scape.device)
        detector.cell, detector.nearest = wp.vec2(*probes.cell), int(probes.nearest)
        detector.pulse = settings.max_range / settings.bins
        detector.min_range, detector.max_range = settings.min_range, settings.max_range
        detector.floor = noise**2 * 10.0 ** ((settings.noise_level - settings.source_level) / 10.0)
        return scape, Query(detect, count, [scape.view, scape.medium, detector], [ranges], scape.device)


class Altimeter(_Sounder):
    @dataclass(frozen=True)
    class Settings(SonarSettings):
        """The frequency, beam and range are a Ping2's."""

        frequency_khz: Kilohertz = 115.0
        max_range: Reach = 100.0
        bins: Bins = 1000
        beam_deg: Span = 25.0
        """Of a cone."""
        source_level: Level = 185.0
        noise_level: Level = 85.0
        rays: Rays = 32
        range_noise: Error = 0.01

    _offsets = (("range", 1),)

    def _beams(self) -> Beams:
        pattern = self._pattern(self.settings.beam_deg)
        return Beams(pattern, pattern, Layout.apart(pattern, 1), self.settings.rays)

    def _probes(self) -> _Probes:
        directions, pattern = cone(self.settings.beam_deg, 32), self._pattern(self.settings.beam_deg)
        solid_angle = 2 * np.pi * (1 - np.cos(pattern.width / 2))
        shares = solid_angle / len(directions) * pattern.amplitude(np.arccos(directions[:, 0])) ** 2
        return _Probes(directions[None], shares, (pattern.width / 4, pattern.width / 4), nearest=True)

    def measure(self, sample: Sample) -> AltimeterReading:
        valid, ranges, later = self._sound(sample, np.zeros(1))
        return AltimeterReading(sample.time, valid, ranges[:, 0] + sample._offset("range"), later)


class Multibeam(_Sounder):
    @dataclass(frozen=True)
    class Settings(SonarSettings):
        frequency_khz: Kilohertz = 400.0
        beams: BeamCount = 256
        fov_deg: Span = 120.0
        aperture_deg: Width = 1.0
        source_level: Level = 210.0
        rays: Rays = 12
        range_noise: Error = 0.02

    @cached_property
    def _bearings(self) -> Array:
        return fan_bearings(self.settings.fov_deg, self.settings.beams)

    def _beams(self) -> Beams:
        across, elevation = self._pattern(self.settings.beam_deg), self._pattern(self.settings.aperture_deg)
        return Beams(across, elevation, Layout.fan(across, self._bearings), self.settings.rays)

    def _probes(self) -> _Probes:
        """The axis, and the four half-power points."""
        across, elevation = self._pattern(self.settings.beam_deg), self._pattern(self.settings.aperture_deg)
        width, aperture = across.width, elevation.width
        bearing = self._bearings[:, None] + 0.5 * width * np.array([0, -1, 1, 0, 0])
        rise = np.broadcast_to(0.5 * aperture * np.array([0, 0, 0, -1, 1]), bearing.shape)
        directions = np.stack([np.cos(rise) * np.cos(bearing), np.cos(rise) * np.sin(bearing), np.sin(rise)], axis=-1)
        shares = across.equivalent_width * elevation.equivalent_width * np.array([2, 1, 1, 1, 1]) / 6
        return _Probes(directions, shares, (2 / 3 * aperture, 2 / 3 * width), nearest=False)

    def measure(self, sample: Sample) -> SwathReading:
        valid, ranges, later = self._sound(sample, self._bearings)
        return SwathReading(sample.time, valid, ranges, self._bearings.copy(), later)
