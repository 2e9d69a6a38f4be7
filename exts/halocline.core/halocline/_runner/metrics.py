"""The metrics by which vehicles and runs are compared, as summary.json holds them."""

from dataclasses import dataclass
from typing import Any

SUMMARY_VERSION = 1


@dataclass(frozen=True)
class Measure:
    keys: tuple[str, ...]
    """The key path within a vehicle's entry."""
    title: str
    decimals: int

    def of(self, vehicle: Any) -> Any:
        for key in self.keys:
            vehicle = None if vehicle is None else vehicle[key]
        return vehicle

    def text(self, value: float | None, otherwise: str) -> str:
        return otherwise if value is None else f"{value:.{self.decimals}f}"


MEASURES = (
    Measure(("cross_track", "rms"), "Cross-track, rms (m)", 2),
    Measure(("cross_track", "worst"), "Cross-track, worst (m)", 2),
    Measure(("estimate_error", "rms"), "Estimate error, rms (m)", 2),
    Measure(("estimate_error", "worst"), "Estimate error, worst (m)", 2),
    Measure(("time",), "Time (s)", 1),
    Measure(("distance",), "Distance (m)", 1),
    Measure(("energy_wh",), "Energy (Wh)", 2),
    Measure(("collisions",), "Collisions", 0),
)


def describe_spread(spread: dict[str, float]) -> str:
    return f"{spread['rms']:.2f} m rms, {spread['worst']:.2f} m at worst"
