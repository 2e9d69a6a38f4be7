"""Ray-cast acoustic sensors: DVL, USBL and proximity. They work only under water, and get no echo from above it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np

from halocline._frames import Array, unrotate
from halocline._sensors.base import BuiltInSensor, FullSample, where_valid
from halocline._sensors.navigation import StdDev
from halocline._sensors.readings import DvlReading, RangeReading, UsblReading
from halocline._spec.schema import Within

Reach = Annotated[float, Within(1e-3, 2e4)]
Aperture = Annotated[float, Within(0, 360)]


def cast_beams(sample: FullSample, directions: Array, max_range: float) -> Array:
    """True ranges along unit sensor-frame directions, shape (envs, rays)."""
    ranges = sample.cast(directions, max_range).astype(np.float64)
    rise = sample.rotation[:, 2] @ directions.T
    depth = np.maximum(sample.context.water.spec.level - sample.position[:, 2:], 0.0)
    return np.where((rise > 1e-6) & (ranges * np.maximum(rise, 1e-6) > depth), np.inf, ranges)


def cone_directions(full_angle_deg: float, count: int) -> Array:
    """Unit vectors spread evenly over a cone about +x, the axis first."""
    along = np.linspace(1.0, np.cos(np.radians(full_angle_deg / 2)), count)
    around, across = np.arange(count) * np.pi * (3 - np.sqrt(5)), np.sqrt(1 - along**2)
    return np.stack([along, across * np.cos(around), across * np.sin(around)], axis=1)


class Proximity(BuiltInSensor):
    @dataclass(frozen=True)
    class Settings:
        beam_deg: Aperture = 360.0
        max_range: Reach = 5.0
        range_noise: StdDev = 0.02

    default_rate_hz = 5.0

    @cached_property
    def _directions(self) -> Array:
        return cone_directions(self.settings.beam_deg, 512)

    def measure(self, sample: FullSample) -> RangeReading:
        nearest, valid = cast_beams(sample, self._directions, self.settings.max_range).min(axis=1), sample.submerged()
        measured = np.maximum(nearest + self.settings.range_noise * sample.noise(), 0.0)
        return RangeReading(sample.time, valid, where_valid(valid, measured))


class Dvl(BuiltInSensor):
    """A four-beam Doppler velocity log (DVL) in bottom track."""

    @dataclass(frozen=True)
    class Settings:
        """DVL settings. The limits and the 1 % scale error are a Water Linked A50's."""

        beam_tilt_deg: Annotated[float, Within(5, 60)] = 22.5
        min_range: Reach = 0.05
        max_range: Reach = 50.0
        max_speed: Reach = 3.75
        scale_error: StdDev = 0.01
        beam_noise: StdDev = 0.003
        """Noise of the velocity along one beam [m/s]."""
        range_noise: StdDev = 0.01

    fault_quantities = (("velocity", 3),)

    @cached_property
    def beam_directions(self) -> Array:
        tilt, around = np.radians(self.settings.beam_tilt_deg), np.radians([45, 135, 225, 315])
        return np.stack(
            [np.full(4, np.cos(tilt)), np.sin(tilt) * np.cos(around), np.sin(tilt) * np.sin(around)], axis=1
        )

    def measure(self, sample: FullSample) -> DvlReading:
        settings, beams, submerged = self.settings, self.beam_directions, sample.submerged()
        ranges = cast_beams(sample, beams, settings.max_range / beams[0, 0])
        locked = np.isfinite(ranges) & (ranges * beams[0, 0] >= settings.min_range) & submerged[:, None]
        velocity = unrotate(sample.rotation, sample.velocity)
        valid = (locked.sum(axis=1) >= 3) & (np.linalg.norm(velocity, axis=1) <= settings.max_speed)

        scale = 1.0 + settings.scale_error * self.bias("scale", 1)
        dopplers = scale * (velocity @ beams.T) + settings.beam_noise * sample.noise(4)
        used = beams.T * (locked | ~valid[:, None])[:, None]
        solved = np.linalg.solve(used @ beams, used @ dopplers[..., None])[..., 0] + sample.fault_offset("velocity")
        ranges = np.where(locked, ranges + settings.range_noise * sample.noise(4), np.inf)
        altitude = np.where(locked, ranges, 0.0).sum(axis=1) * beams[0, 0] / np.maximum(locked.sum(axis=1), 1)
        return DvlReading(sample.time, valid, where_valid(valid, solved), where_valid(valid, altitude), ranges)


class Usbl(BuiltInSensor):
    """A USBL transponder, located by range and direction from the station's head, or else from under the origin."""

    @dataclass(frozen=True)
    class Settings:
        max_range: Reach = 300.0
        range_noise: StdDev = 0.1
        range_scale_error: StdDev = 0.001
        angle_noise_deg: StdDev = 1.0
        angle_bias_deg: StdDev = 0.1

    default_rate_hz = 1.0
    fault_quantities = (("position", 3),)

    def measure(self, sample: FullSample) -> UsblReading:
        settings, world = self.settings, self._context
        head = np.array([0.0, 0.0, world.water.spec.level - 1.5]) if world.transceiver is None else world.transceiver
        offset = sample.position - head
        distance = np.linalg.norm(offset, axis=1)
        clear = world.scene.cast(sample.bodies, sample.position[:, None], 1e-9 - offset[:, None], settings.max_range)
        valid = sample.submerged() & (distance <= settings.max_range) & (clear[:, 0] >= distance - 0.2)

        errors = np.radians(
            settings.angle_bias_deg * self.bias("angles", 2) + settings.angle_noise_deg * sample.noise(2)
        )
        bearing = np.arctan2(offset[:, 1], offset[:, 0]) + errors[:, 0]
        elevation = np.arctan2(offset[:, 2], np.hypot(offset[:, 0], offset[:, 1])) + errors[:, 1]
        scale = 1.0 + settings.range_scale_error * self.bias("scale")
        measured = np.maximum(distance * scale + settings.range_noise * sample.noise(), 0.0)
        line = np.stack(
            [np.cos(elevation) * np.cos(bearing), np.cos(elevation) * np.sin(bearing), np.sin(elevation)], 1
        )

        along = line[:, :, None] * line[:, None, :]
        across = (measured * np.radians(settings.angle_noise_deg))[:, None, None] ** 2
        covariance = self._spec.noise**2 * (settings.range_noise**2 * along + across * (np.eye(3) - along))
        position = head + measured[:, None] * line + sample.fault_offset("position")
        return UsblReading(sample.time, valid, *(where_valid(valid, each) for each in (position, measured, covariance)))
