"""The benchmarks of fish on the reef, in CPU time: against the clock, and against a tenth as many."""

import time
from functools import cache

import warp as wp

from halocline._bench.timing import Job, Result, compare
from halocline._sim.simulation import load

_COUNTS = {"fusilier": 3150, "surgeonfish": 1350, "parrotfish": 380, "clownfish": 120}
_SETTLING, _ROUND = 5.0, 0.6
"""[s]"""


def _swimming(abundance: float, device: str) -> Job:
    """A workload counted in simulated tenths of a second. The fish gather round a vehicle on the reef's slope."""
    rov = {"name": "rov", "model": "bluerov2-heavy", "position": [0, -100, 2], "on_bed": True, "docked": True}
    life = {"abundance": abundance, "fish": _COUNTS}
    sim = load({"version": 1, "world": "reef", "life": life, "vehicles": [rov]}, device=device)
    sim.step(round(_SETTLING / sim.dt))

    def run() -> None:
        sim.step(round(_ROUND / sim.dt))
        wp.synchronize()

    return Job(run, round(10 * _ROUND))


@cache
def _seconds(device: str) -> tuple[float, float, float]:
    """CPU seconds for a simulated second of the many fish and of the few, and their ratio."""
    many, few, ratio = compare(_swimming(10, device), _swimming(1, device), time.process_time)
    return 10 * many, 10 * few, ratio


def fish_in_real_time(device: str) -> Result:
    _, few, _ = _seconds(device)
    description = f"A second of {sum(_COUNTS.values()):,} fish on the reef, in CPU time"
    return Result("fish", description, "real time", few, 1.0, few, 0.25)


def ten_times_the_fish(device: str) -> Result:
    count = sum(_COUNTS.values())
    return Result("fish-scaling", f"The same for {10 * count:,} fish", f"{count:,} fish", *_seconds(device), 13)
