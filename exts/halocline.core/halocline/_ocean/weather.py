"""Tide and fetch-limited wind waves."""

import math
from dataclasses import dataclass, replace

from halocline._frames import GRAVITY
from halocline._spec.environment import TideSpec, WaterSpec, WavesSpec, WindSpec

_FULLY_GROWN = (0.243 / 0.0016) ** 2
"""The fetch, in units of speed squared over gravity, at which the height reaches that of a fully developed sea."""
_SHORTEST_PERIOD = 0.3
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
    reach = min(fetch / length, _FULLY_GROWN)
    period = max(0.286 * math.cbrt(reach) * wind.speed / GRAVITY, _SHORTEST_PERIOD)
    return WavesSpec(
        0.0016 * math.sqrt(reach) * length, period, wind.direction_deg, _WIND_SPREAD, components=components
    )


def water_at(water: WaterSpec, wind: WindSpec, time: float) -> WaterSpec:
    """With the tide in its level, and the wind's waves among its own."""
    tide, swell = water.tide, replace(water.waves, fetch=0.0)
    rise = tide.range / 2 * math.sin(math.tau * time / tide.period + math.radians(tide.phase_deg))
    waves = swell
    if water.waves.fetch > 0.0 and wind.speed > 0.01:
        waves = raised = wind_sea(wind, water.waves.fetch, max(swell.components, 2))
        if swell.hs > 0.0:
            waves = MixedSea(math.hypot(swell.hs, raised.hs), min(swell.tp, raised.tp), parts=(swell, raised))
    return replace(water, level=water.level + rise, tide=TideSpec(), waves=waves)
