"""Settings that all sonars share. Each type gives them its own defaults."""

from dataclasses import dataclass
from typing import Annotated

from halocline._errors import InputError
from halocline._spec.schema import Place, Within

MAX_CELLS = 100_000_000
"""Limit on the range bins, and on the rays, in all the slices of one ping, over all environments."""

Reach = Annotated[float, Within(1e-3, 2e4)]
Kilohertz = Annotated[float, Within(1, 5000)]
Level = Annotated[float, Within(0, 250)]
Bins = Annotated[int, Within(1, 16384)]
BeamCount = Annotated[int, Within(1, 8192)]
Rays = Annotated[int, Within(8, 4096)]
Span = Annotated[float, Within(0, 360)]
Width = Annotated[float, Within(0.01, 120)]
Blanking = Annotated[float, Within(0, 2e4)]


@dataclass(frozen=True)
class SonarSettings:
    frequency_khz: Kilohertz = 750.0
    max_range: Reach = 30.0
    min_range: Blanking = 0.0
    """Echoes from nearer than this are blanked."""
    bins: Bins = 512
    """The bins divide `max_range` evenly, and the pulse is one bin long."""
    beam_deg: Width = 1.0
    """Width between the half-power points of the two-way pattern, in the sensor's xy plane."""
    side_lobe_db: Annotated[float, Within(-100, -10)] = -26.0
    """The first side lobe of the two-way pattern."""
    source_level: Level = 200.0
    """Source level [dB re 1 uPa at 1 m]."""
    noise_level: Level = 55.0
    """Noise level in one beam [dB re 1 uPa]."""
    sound_speed: Annotated[float, Within(1000, 2000)] | None = None
    """The speed that the instrument assumes [m/s]. By default it uses the true one along every path."""
    tvg: Annotated[float, Within(0, 60)] = 30.0
    """Time-varying gain for spreading [dB for each tenfold range]."""
    tvg_absorption: Annotated[float, Within(0, 1e4)] | None = None
    """The absorption that the gain compensates for [dB/km, one way]. By default, the water's at the sonar."""

    def check(self, place: Place) -> None:
        if self.min_range >= self.max_range:
            (place / "max_range").fail(f"must be above min_range, which is {self.min_range:g}.")


def check_size(sensor: str, what: str, count: int) -> None:
    if count > MAX_CELLS:
        raise InputError(
            f'sonar "{sensor}" needs {count:,} {what} a ping over all environments; the limit is {MAX_CELLS:,}. '
            f"Use fewer beams, {what} or environments."
        )
