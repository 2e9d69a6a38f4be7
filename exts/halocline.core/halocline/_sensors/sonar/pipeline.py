"""The sonar pipeline: runs the passes of one ping, from a sonar's pose to its echoes by beam and range."""

import threading
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp

from halocline._device import Mirror, launch_on_all_cores, struct_array
from halocline._frames import Array
from halocline._ocean.acoustics import BACKSCATTER, SoundProfile, sea_surface
from halocline._ocean.waves import LANES, Lanes
from halocline._raycast.heightfield import Hit
from halocline._raycast.queries import bundle_size
from halocline._sensors.base import FullSample
from halocline._sensors.sonar.beamform import Signals, add_far_lobes, form_beams, phasors, scatter
from halocline._sensors.sonar.echo import PATHS, Head, Material, Medium
from halocline._sensors.sonar.pattern import HALVINGS, Layout, Pattern
from halocline._sensors.sonar.settings import SonarSettings, check_size
from halocline._sensors.sonar.trace import (
    Elevation,
    Labels,
    Ray,
    Slice,
    Sweep,
    cast_slices,
    count_bundles,
    trace_slices,
)
from halocline._spec.scenario import MATERIALS

ROUND_TRIP = 2.0 * np.log(10.0) / 10.0
"""Factor from one-way absorption [dB/m] to the attenuation of an echo's power [1/m of range]."""
_FASTEST = 1760.0
"""Upper bound on the speed of sound in water [m/s]."""


class Soundscape:
    """Device buffers for a sonar's surroundings, updated in place so that a ping allocates nothing for them."""

    def __init__(
        self, sample: FullSample, settings: SonarSettings, max_range: float, with_animals: bool = False
    ) -> None:
        world, noise = sample.context, sample.spec.noise
        self._water, self._origin, self._assumed = world.water, world.scene.origin, settings.sound_speed
        self.device, self.envs = world.scene.device, world.num_envs
        self._profile = SoundProfile(world.water, settings.frequency_khz)
        reach = max_range * (_FASTEST / settings.sound_speed if settings.sound_speed else 1.0)
        roots = np.linspace(-1.0, 1.0, PATHS)
        self._descents = reach * roots * np.abs(roots)

        self._poses = Mirror.zeros(sample.bodies.positions.shape[:2], wp.transform, self.device)
        self._heads = Mirror.zeros(self.envs, Head, self.device)
        self._paths = Mirror.zeros((self.envs, PATHS), wp.vec2, self.device)
        sea = world.water.at(0.0)
        self._phase = Mirror(sea.phase)
        surface, kept = sea_surface(world.water.spec.waves, world.seed)
        lambert, reflection, roughness, patchiness = np.array([*(BACKSCATTER[name] for name in MATERIALS), surface]).T

        self.scene = world.scene
        self.view: Any = world.scene.view(sample.bodies, self._poses.array, with_animals)
        self.medium = medium = Medium()
        medium.heads, medium.paths, medium.sea = self._heads.array, self._paths.array, sea
        medium.reach, medium.bounce = reach, kept**2
        medium.materials = struct_array(
            Material,
            len(lambert),
            self.device,
            lambert=lambert,
            glint=reflection**2 / (4.0 * np.pi * roughness**2),
            smoothness=roughness**-2,
            patchiness=patchiness * min(noise, 1.0),
        )

    @property
    def attenuation(self) -> Array:
        """Attenuation of an echo's power at the depth of each environment's head [1/m of range]."""
        return self._heads.host["attenuation"].astype(np.float64)

    def move_to(self, sample: FullSample, submerged: Any) -> None:
        slowness, loss = self._profile.along(self._water.spec.level - sample.position[:, 2:], self._descents)
        self._paths.host[..., 0] = self._assumed * slowness if self._assumed else 1.0
        self._paths.host[..., 1] = ROUND_TRIP * loss
        heads = self._heads.host
        heads["position"], heads["rotation"] = sample.position - self._origin, sample.rotation
        heads["attenuation"] = ROUND_TRIP * 0.5 * (loss[:, PATHS // 2 - 1] + loss[:, PATHS // 2])
        heads["submerged"] = submerged
        self._poses.host[...] = sample.bodies.poses
        self._phase.host[...] = self._water.phase_at(sample.time)
        for mirror in (self._paths, self._heads, self._poses, self._phase):
            mirror.push()


_LOUDEST_NOISE = 10.0 ** (-45.0 / 10.0)
"""The gain stops rising where a gain of 30 log r would lift the noise floor to this."""
_RAYS_A_THREAD = 1024
_FEWEST_BINS = 64
"""A slice takes as much memory as this many bins, however few it has."""


@dataclass(frozen=True)
class Beams:
    """The patterns and layout of a sonar's beams."""

    across: Pattern
    elevation: Pattern
    layout: Layout
    rays: int
    tilt: float = 0.0
    """Tilt of their axes below the sensor's xy plane [rad]."""

    def check_size(self, sensor: str, envs: int, bins: int) -> None:
        check_size(sensor, "bins", envs * self.layout.slices * max(bins, _FEWEST_BINS))
        check_size(sensor, "rays", envs * self.layout.slices * self.rays)


class Transducer:
    def __init__(self, sample: FullSample, settings: SonarSettings, beams: Beams) -> None:
        spec, layout = sample.spec, beams.layout
        beams.check_size(spec.name, sample.context.num_envs, settings.bins)
        self._settings, self._beams, self._noise = settings, beams, spec.noise
        self._scape = Soundscape(sample, settings, settings.max_range, with_animals=True)
        self._device, self._envs = device, envs = self._scape.device, self._scape.envs
        self._lock = threading.Lock()
        self._aimed: Array | None = None

        self._bin = settings.max_range / settings.bins
        rows, blocks = envs * layout.slices, -(-settings.bins // LANES)
        self._ranges = (np.arange(blocks * LANES) + 0.5) * self._bin
        self._cell = beams.across.equivalent_width * self._bin
        self._slices = Mirror.zeros(layout.slices, Slice, device)
        self._slices.host["beam"] = -1
        self._slices.host["beam"][len(layout.taps) // 2 :: layout.stride][: layout.beams] = np.arange(layout.beams)
        angles = beams.elevation.elevations(beams.rays)

        self._sweep = sweep = Sweep()
        sweep.slices = self._slices.array
        sweep.elevations = struct_array(
            Elevation,
            len(angles),
            device,
            angle=angles,
            cosine=np.cos(angles),
            sine=np.sin(angles),
            response=beams.elevation.amplitude(angles) ** 2,
        )
        sweep.beams, sweep.rays, sweep.bins = layout.beams, beams.rays, settings.bins
        sweep.bins_per_metre, sweep.step = 1.0 / self._bin, layout.step
        sweep.met = wp.empty((rows, beams.rays), dtype=Hit, device=device)
        sweep.waiting = wp.empty((rows, HALVINGS), dtype=Ray, device=device)

        self._signals = signals = Signals()
        signals.slices, signals.beams, signals.stride = layout.slices, layout.beams, layout.stride
        signals.blocks, signals.far_lobes, signals.speckle = blocks, layout.far_lobes, min(self._noise, 1.0)
        signals.taps = wp.array(layout.taps.astype(np.float32), device=device)
        signals.phasors = wp.array(phasors().astype(np.float32), dtype=wp.vec2, device=device)
        self._gain, self._floor = (Mirror.zeros((envs, blocks), Lanes, device) for _ in range(2))
        signals.gain, signals.floor = self._gain.array, self._floor.array
        sweep.power = signals.power = wp.empty((rows, blocks), dtype=Lanes, device=device)
        signals.real, signals.imaginary = (
            wp.empty((rows if self._noise else 0, blocks), dtype=Lanes, device=device) for _ in range(2)
        )

    def ping(self, sample: FullSample, bearings: Array) -> dict[str, Any]:
        """Run one ping, and return the fields of a `SonarReading`."""
        sweep, signals, device, valid = self._sweep, self._signals, self._device, sample.submerged()
        shape, rows = (self._envs, sweep.beams), self._envs * signals.slices
        beams = self._envs * sweep.beams
        intensity, labels = (wp.empty((beams, signals.blocks), dtype=kind, device=device) for kind in (Lanes, Labels))
        hits = wp.empty((beams, sweep.rays), dtype=wp.vec3, device=device)
        with self._lock, self._scape.scene.showing(sample.animals):
            self._scape.move_to(sample, valid)
            self._aim(bearings)
            self._set_gain()
            signals.intensity, sweep.labels, sweep.hits = intensity, labels, hits
            signals.key = zlib.crc32(sample.noise_key.encode())
            inputs = [self._scape.view, self._scape.medium, sweep]
            bundles = count_bundles(signals.slices, sweep.rays, size := bundle_size(device))
            launch_on_all_cores(cast_slices, self._envs * bundles, [*inputs, size, bundles], device, 64)
            launch_on_all_cores(trace_slices, rows, inputs, device, smallest=-(-_RAYS_A_THREAD // sweep.rays))
            if signals.far_lobes:
                launch_on_all_cores(add_far_lobes, self._envs * signals.blocks, [signals], device)
            if self._noise:
                launch_on_all_cores(scatter, rows * signals.blocks, [signals], device)
            launch_on_all_cores(form_beams, beams * signals.blocks, [signals], device)
            found = {
                "intensity": intensity.numpy().reshape(*shape, -1)[..., : sweep.bins],
                "labels": labels.numpy().reshape(*shape, -1)[..., : sweep.bins],
                "hits": hits.numpy().reshape(*shape, -1, 3),
            }
        found["intensity"][~valid] = np.nan
        ranges = self._ranges[: sweep.bins].copy()
        return {"time": sample.time, "valid": valid, "bearings": bearings.copy(), "ranges": ranges, **found}

    def _aim(self, bearings: Array) -> None:
        if self._aimed is None or not np.array_equal(bearings, self._aimed):
            self._slices.host["axis"], self._slices.host["up"] = self._beams.layout.frames(bearings, self._beams.tilt)
            self._slices.push()
            self._aimed = bearings

    def _set_gain(self) -> None:
        """Set the time-varying gain (TVG), in logarithms since absorption over a long range overflows a float."""
        settings, ranges, log_range = self._settings, self._ranges, np.log(self._ranges)
        absorbed = self._scape.attenuation[:, None] * ranges
        assumed = settings.tvg_absorption
        restored = absorbed if assumed is None else ROUND_TRIP * assumed / 1000.0 * ranges
        noise = (settings.noise_level - settings.source_level) * np.log(10.0) / 10.0 - np.log(self._cell)
        held_back = np.maximum(noise + 3.0 * log_range + restored - np.log(_LOUDEST_NOISE), 0.0)
        gain = settings.tvg / 10.0 * log_range + restored - held_back
        heard = ranges >= settings.min_range
        echo = heard * np.exp(np.clip(gain - 2.0 * log_range - absorbed, -69.0, 46.0)) / self._bin
        self._gain.host.reshape(self._envs, -1)[...] = echo
        self._floor.host.reshape(self._envs, -1)[...] = heard * self._noise**2 * np.exp(np.maximum(gain + noise, -69.0))
        self._gain.push()
        self._floor.push()
