"""The metrics by which vehicles and runs are compared, as summary.json holds them."""

from dataclasses import dataclass
from typing import Any

SUMMARY_VERSION = 1


@dataclass(frozen=True)
class Metric:
    keys: tuple[str, ...]
    """The key path within a vehicle's entry."""
    title: str
    decimals: int

    def read(self, vehicle: Any) -> Any:
        for key in self.keys:
            vehicle = None if vehicle is None else vehicle[key]
        return vehicle

    def format(self, value: float | None, default: str) -> str:
        return default if value is None else f"{value:.{self.decimals}f}"


METRICS = (
    Metric(("cross_track", "rms"), "Cross-track, rms (m)", 2),
    Metric(("cross_track", "worst"), "Cross-track, worst (m)", 2),
    Metric(("estimate_error", "rms"), "Estimate error, rms (m)", 2),
    Metric(("estimate_error", "worst"), "Estimate error, worst (m)", 2),
    Metric(("time",), "Time (s)", 1),
    Metric(("distance",), "Distance (m)", 1),
    Metric(("energy_wh",), "Energy (Wh)", 2),
    Metric(("collisions",), "Collisions", 0),
)


def describe_error(stats: dict[str, float]) -> str:
    return f"{stats['rms']:.2f} m rms, {stats['worst']:.2f} m at worst"
