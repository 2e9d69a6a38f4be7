"""Wave model: a JONSWAP spectrum as a sum of linear deep-water (Airy) waves; tide, and fetch-limited wind waves."""

import math
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import warp as wp
from scipy.special import ndtri

from halocline._device import Mirror, Query, QueryCache, register_native_types, struct_array
from halocline._frames import GRAVITY, Array
from halocline._spec.environment import TideSpec, WaterSpec, WavesSpec, WindSpec

wp.set_module_options({"enable_backward": False})

# In multiples of the peak frequency. The band holds 98 % of the energy, and is scaled up to hold it all.
_BAND = (0.6, 3.0)


@dataclass(frozen=True)
class WaveComponents:
    """Wave components. The surface is the sum of amplitude * cos(wavenumber * heading . xy - frequency * t + phase)."""

    amplitude: Array
    """[m]"""
    frequency: Array
    """As seen drifting with the water [rad/s]."""
    heading: Array
    """Unit vectors along the direction of travel, shape (n, 2)."""
    phase: Array
    """[rad]"""

    @property
    def wavenumber(self) -> Array:
        return self.frequency**2 / GRAVITY


def jonswap_shape(ratio: Array, gamma: float) -> Array:
    """Spectral density, up to a constant, at `ratio` times the peak frequency."""
    width = np.where(ratio <= 1.0, 0.07, 0.09)
    return ratio**-5 * np.exp(-1.25 * ratio**-4) * gamma ** np.exp(-0.5 * ((ratio - 1.0) / width) ** 2)


def sample_components(waves: WavesSpec, seed: int) -> WaveComponents:
    random = np.random.default_rng([seed, *b"waves"])
    drawn = [astuple(_sample_system(system, random)) for system in waves.systems]
    return WaveComponents(*map(np.concatenate, zip(*drawn, strict=True)))


def _sample_system(waves: WavesSpec, random: np.random.Generator) -> WaveComponents:
    count = waves.components if waves.hs > 0 else 0
    ratio, share = np.ones(count), np.ones(count)
    if count > 1:
        grid = np.linspace(*_BAND, 4000)
        density = jonswap_shape(grid, waves.gamma)
        # Bands of equal energy would crowd the peak with components that beat for hundreds of periods.
        # This spacing keeps the height measured over a few minutes close to Hs.
        spacing = np.cumsum(density**0.3)
        edges = np.interp(np.linspace(0.0, spacing[-1], count + 1), spacing, grid)
        share = np.diff(np.interp(edges, grid, np.cumsum(density)))
        share /= share.sum()
        ratio = edges[:-1] + np.diff(edges) * random.uniform(0.35, 0.65, count)
    # Neighbours in frequency get far-apart directions, so the energy at the peak is spread evenly.
    quantile = (np.argsort(np.argsort(np.arange(count) * 0.618034 % 1.0)) + 0.5) / max(count, 1)
    direction = np.radians(waves.direction_deg + waves.spread_deg * ndtri(quantile))
    return WaveComponents(
        amplitude=np.sqrt(2.0 * share) * waves.hs / 4.0,
        frequency=ratio * 2.0 * np.pi / waves.tp,
        heading=np.stack([np.cos(direction), np.sin(direction)], axis=-1),
        phase=random.uniform(0.0, 2.0 * np.pi, count),
    )


# Components are summed sixteen at a time, without branches or library calls, so that a CPU does it in SIMD.
LANES = 16
Lanes: Any = wp.types.vector(length=LANES, dtype=wp.float32)
WideLanes = wp.types.vector(length=LANES, dtype=wp.float64)
register_native_types(Lanes=Lanes)


@wp.struct
class WaveGroup:
    east: Lanes
    """Phase gained for each metre east [turns/m]."""
    north: Lanes
    wavenumber: Lanes
    """[rad/m]"""
    amplitude: Lanes
    frequency: Lanes
    """[rad/s]"""
    flow_east: Lanes
    """Amplitude of the orbital velocity at the surface [m/s]."""
    flow_north: Lanes
    flow_up: Lanes


@wp.struct
class Sea:
    """The wave field for kernels. Positions are measured from the scene's origin."""

    waves: wp.array(dtype=WaveGroup)
    start_phase: wp.array(dtype=WideLanes)
    """[turns]"""
    phase_rate: wp.array(dtype=WideLanes)
    """At a fixed point, so with the current's Doppler shift [turns/s]."""
    phase: wp.array(dtype=Lanes)
    """At the moment last given to `set_time` [turns]."""
    groups: int
    level: float
    tide: wp.array(dtype=float)
    """One number, added to `level`, so that a captured step can follow the tide [m]. Only the step's sea has any."""
    crest: float
    """A bound on the surface's distance from `level` [m]."""
    likely_crest: float
    """The same bound for all but one point in 100,000 [m]."""
    slope: float
    """Root mean square."""
    curvature: float
    """Root mean square [1/m]."""
    peak_wavenumber: float
    density: float
    current: wp.vec3


@wp.struct
class Flow:
    """The water at one point."""

    depth: float
    """Below the moving surface; negative in air [m]."""
    wave_head: float
    """What the waves add to the still-water pressure head [m]."""
    velocity: wp.vec3


def _simd_source(steps: str) -> str:
    """C++ that computes `y` from each `x` in explicit SIMD. A CPU's compiler often fails to vectorise it unaided."""
    return f"""
#if defined(__CUDA_ARCH__)
typedef float Some;
#else
typedef float Some __attribute__((vector_size({4 * LANES}), aligned(4)));
#endif
for (int lane = 0; lane < {LANES}; lane += sizeof(Some) / 4) {{
    const Some x = *(Some*)(values.c + lane);
    {steps}
    *(Some*)(values.c + lane) = y;
}}
return values;
"""


@wp.func_native(
    _simd_source("""
    // Adding and taking away 1.5 * 2^23 rounds a float to a whole number.
    const Some r = x - ((x + 12582912.0f) - 12582912.0f), s = r * r;
    const Some y = ((((s * 32.781391f - 74.477616f) * s + 81.366811f) * s - 41.331214f) * s + 6.2830558f) * r;""")
)
def fast_sin(values: Lanes) -> Lanes:
    """sin(2 pi x), to 2e-5."""


@wp.func
def fast_cos(turns: Lanes) -> Lanes:
    return fast_sin(turns + Lanes(0.25))


@wp.func_native(
    _simd_source("""
    const Some z = x * 0.125f, e = (((z * 0.04166667f + 0.16666667f) * z + 0.5f) * z + 1.0f) * z + 1.0f;
    const Some fourth = (e * e) * (e * e), y = 1.0f / (fourth * fourth);""")
)
def decay(values: Lanes) -> Lanes:
    """exp(-x) for x >= 0, to 5e-5."""


@wp.func
def lane_sum(v: Lanes) -> float:
    a = wp.vec4(v[0], v[1], v[2], v[3]) + wp.vec4(v[8], v[9], v[10], v[11])
    b = wp.vec4(v[4], v[5], v[6], v[7]) + wp.vec4(v[12], v[13], v[14], v[15])
    c = a + b
    return (c[0] + c[2]) + (c[1] + c[3])


@wp.func
def still_level(sea: Sea) -> float:
    return sea.level + sea.tide[0]


@wp.func
def phase_at(sea: Sea, group: int, p: wp.vec3) -> Lanes:
    return sea.waves[group].east * p[0] + sea.waves[group].north * p[1] + sea.phase[group]


@wp.func
def surface_height(sea: Sea, p: wp.vec3) -> float:
    height = Lanes()
    for group in range(sea.groups):
        height += wp.cw_mul(sea.waves[group].amplitude, fast_cos(phase_at(sea, group, p)))
    return still_level(sea) + lane_sum(height)


@wp.func
def surface_normal(sea: Sea, p: wp.vec3) -> wp.vec3:
    east = Lanes()
    north = Lanes()
    for group in range(sea.groups):
        fall = wp.cw_mul(sea.waves[group].amplitude, fast_sin(phase_at(sea, group, p)))
        east += wp.cw_mul(fall, sea.waves[group].east)
        north += wp.cw_mul(fall, sea.waves[group].north)
    return wp.normalize(wp.vec3(wp.tau * lane_sum(east), wp.tau * lane_sum(north), 1.0))


@wp.func
def flow_at(sea: Sea, p: wp.vec3) -> Flow:
    """Linear waves with Wheeler's stretching: decay counts from the moving surface, where pressure is then zero."""
    flow = Flow()
    flow.depth = surface_height(sea, p) - p[2]
    below = wp.max(flow.depth, 0.0)
    head = Lanes()
    east = Lanes()
    north = Lanes()
    up = Lanes()
    for group in range(sea.groups):
        phase = phase_at(sea, group, p)
        strength = decay(sea.waves[group].wavenumber * below)
        in_phase = wp.cw_mul(strength, fast_cos(phase))
        head += wp.cw_mul(in_phase, sea.waves[group].amplitude)
        east += wp.cw_mul(in_phase, sea.waves[group].flow_east)
        north += wp.cw_mul(in_phase, sea.waves[group].flow_north)
        up += wp.cw_mul(wp.cw_mul(strength, fast_sin(phase)), sea.waves[group].flow_up)
    flow.wave_head = lane_sum(head)
    flow.velocity = sea.current + wp.vec3(lane_sum(east), lane_sum(north), lane_sum(up))
    return flow


@wp.func
def flow_acceleration(sea: Sea, p: wp.vec3, depth: float) -> wp.vec3:
    east = Lanes()
    north = Lanes()
    down = Lanes()
    for group in range(sea.groups):
        phase = phase_at(sea, group, p)
        strength = wp.cw_mul(decay(sea.waves[group].wavenumber * wp.max(depth, 0.0)), sea.waves[group].frequency)
        leading = wp.cw_mul(strength, fast_sin(phase))
        east += wp.cw_mul(leading, sea.waves[group].flow_east)
        north += wp.cw_mul(leading, sea.waves[group].flow_north)
        down += wp.cw_mul(wp.cw_mul(strength, fast_cos(phase)), sea.waves[group].flow_up)
    return wp.vec3(lane_sum(east), lane_sum(north), -lane_sum(down))


@wp.func
def set_time(sea: Sea, time: wp.float64) -> None:
    for group in range(sea.groups):
        turns = sea.start_phase[group] - sea.phase_rate[group] * time
        phase = Lanes()
        for lane in range(LANES):
            phase[lane] = float(turns[lane] - wp.floor(turns[lane]))
        sea.phase[group] = phase


@wp.kernel
def sample_flow(first: int, sea: Sea, points: wp.array(dtype=wp.vec3), flows: wp.array(dtype=Flow)) -> None:
    flows[first + wp.tid()] = flow_at(sea, points[first + wp.tid()])


class Water:
    """The water of a scene. `origin` is the scene's, in world coordinates."""

    def __init__(self, spec: WaterSpec, seed: int, origin: Array, device: Any) -> None:
        self.spec, self.seed, self.origin, self.device = spec, seed, origin, device
        self._queries = QueryCache()
        waves = sample_components(spec.waves, seed)
        self._groups = -(-len(waves.amplitude) // LANES)
        self._crest = float(waves.amplitude.sum())
        self._moments = [float(np.linalg.norm(waves.amplitude * waves.wavenumber**n)) / 2**0.5 for n in range(3)]
        self.lowest_trough = spec.level - self._crest
        wavevector = waves.wavenumber[:, None] * waves.heading
        speed = waves.amplitude * waves.frequency
        self._waves = struct_array(
            WaveGroup,
            self._groups,
            device,
            east=self._grouped(wavevector[:, 0] / (2 * np.pi)),
            north=self._grouped(wavevector[:, 1] / (2 * np.pi)),
            wavenumber=self._grouped(waves.wavenumber),
            amplitude=self._grouped(waves.amplitude),
            frequency=self._grouped(waves.frequency),
            flow_east=self._grouped(speed * waves.heading[:, 0]),
            flow_north=self._grouped(speed * waves.heading[:, 1]),
            flow_up=self._grouped(speed),
        )
        self.start_phase = self._grouped((waves.phase + wavevector @ origin[:2]) / (2 * np.pi) % 1.0)
        self.phase_rate = self._grouped((waves.frequency + wavevector @ spec.current[:2]) / (2 * np.pi))

    def with_spec(self, spec: WaterSpec, time: float) -> "Water":
        """A new `Water` whose waves continue from these waves' phases at `time`, so the surface does not jump."""
        if spec == self.spec:
            return self
        water = Water(spec, self.seed, self.origin, self.device)
        if water._groups == self._groups:
            water.start_phase = (self.phase_at(time) + water.phase_rate * time) % 1.0
        return water

    def to(self, device: Any) -> "Water":
        """The same water on a device."""
        if device == self.device:
            return self
        water = Water(self.spec, self.seed, self.origin, device)
        water.start_phase = self.start_phase
        return water

    @cached_property
    def _phase_arrays(self) -> list[Any]:
        return [wp.array(each, dtype=WideLanes, device=self.device) for each in (self.start_phase, self.phase_rate)]

    @cached_property
    def _no_tide(self) -> Any:
        return wp.zeros(1, dtype=float, device=self.device)

    def _grouped(self, values: Array) -> Array:
        padded = np.zeros(max(self._groups, 1) * LANES)
        padded[: len(values)] = values
        return padded.reshape(-1, LANES)

    def phase_at(self, time: float) -> Array:
        return (self.start_phase - self.phase_rate * time) % 1.0

    def at(self, time: float) -> Any:
        """A `Sea` for kernels, with phases of its own."""
        sea = Sea()
        sea.waves = self._waves
        sea.start_phase, sea.phase_rate = self._phase_arrays
        sea.phase = wp.array(self.phase_at(time).astype(np.float32), dtype=Lanes, device=self.device)
        sea.groups = self._groups
        sea.level, sea.tide = self.spec.level, self._no_tide
        sea.crest, sea.likely_crest = self._crest, min(self._crest, 4.5 * self._moments[0])
        sea.slope, sea.curvature = self._moments[1:]
        sea.peak_wavenumber = (2 * np.pi / self.spec.waves.tp) ** 2 / GRAVITY
        sea.density = self.spec.density
        sea.current = wp.vec3(*self.spec.current)
        return sea

    def flow(self, points: Array, time: float) -> tuple[Array, Array, Array]:
        """Depth under the moving surface, pressure head and velocity at world points of shape (n, 3)."""
        still = self.spec.level - points[:, 2]
        if not self._groups or not len(points):
            return still, np.maximum(still, 0.0), np.tile(self.spec.current, (len(points), 1))

        def build() -> Query:
            sea = self.at(time)
            where, flows = (Mirror.zeros(len(points), kind, self.device) for kind in (wp.vec3, Flow))
            mirrors = [Mirror(sea.phase), where, flows]
            return Query(sample_flow, len(points), [sea, where.array, flows.array], mirrors, self.device)

        found = self._queries.run(len(points), build, self.phase_at(time), points - self.origin)
        head = np.where(found["depth"] > 0.0, still + found["wave_head"], 0.0)
        return found["depth"].astype(np.float64), head, found["velocity"].astype(np.float64)

    def temperature(self, z: Array) -> Array:
        """Water temperature [deg C], on a tanh profile. The thermocline's thickness spans 76 % of the change."""
        profile = self.spec.temperature
        below = (self.spec.level - z - profile.thermocline_depth) / (0.5 * profile.thermocline_thickness)
        return profile.surface + (profile.bottom - profile.surface) * 0.5 * (1.0 + np.tanh(below))


_FULLY_DEVELOPED = (0.243 / 0.0016) ** 2
"""The fetch, in units of speed squared over gravity, at which the height reaches that of a fully developed sea."""
_MIN_PERIOD = 0.3
_WIND_SPREAD = 35.0


@dataclass(frozen=True)
class MixedSea(WavesSpec):
    """A swell and the wind's waves. Its height is that of their sum, and its period the shorter of theirs."""

    parts: tuple[WavesSpec, ...] = ()

    @property
    def systems(self) -> tuple[WavesSpec, ...]:
        return self.parts


def wind_sea(wind: WindSpec, fetch: float, components: int) -> WavesSpec:
    """JONSWAP's growth with fetch (Hasselmann et al., 1973), as the Shore Protection Manual (1984) gives it."""
    length = wind.speed**2 / GRAVITY
    reach = min(fetch / length, _FULLY_DEVELOPED)
    period = max(0.286 * math.cbrt(reach) * wind.speed / GRAVITY, _MIN_PERIOD)
    return WavesSpec(
        0.0016 * math.sqrt(reach) * length, period, wind.direction_deg, _WIND_SPREAD, components=components
    )


def water_at(water: WaterSpec, wind: WindSpec, time: float) -> WaterSpec:
    """The water's settings at a time, with the tide added to the level and the wind sea to the waves."""
    tide, swell = water.tide, replace(water.waves, fetch=0.0)
    rise = tide.range / 2 * math.sin(math.tau * time / tide.period + math.radians(tide.phase_deg))
    waves = swell
    if water.waves.fetch > 0.0 and wind.speed > 0.01:
        waves = raised = wind_sea(wind, water.waves.fetch, max(swell.components, 2))
        if swell.hs > 0.0:
            waves = MixedSea(math.hypot(swell.hs, raised.hs), min(swell.tp, raised.tp), parts=(swell, raised))
    return replace(water, level=water.level + rise, tide=TideSpec(), waves=waves)
