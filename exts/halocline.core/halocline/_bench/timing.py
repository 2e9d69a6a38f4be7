"""Time two things side by side."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

ROUNDS = 15


@dataclass(frozen=True)
class Job:
    run: Callable[[], object]
    count: int
    """Steps or rays in one run."""


def compare(ours: Job, peer: Job, clock: Callable[[], float] = time.perf_counter) -> tuple[float, float, float]:
    """Median seconds for one of our items, the same for the peer, and the median ratio of the two.

    They take turns, so that a machine whose speed drifts slows both alike.
    """

    def seconds(job: Job) -> float:
        start = clock()
        job.run()
        return (clock() - start) / job.count

    pairs = [(seconds(ours), seconds(peer)) for _ in range(ROUNDS + 1)][1:]
    medians = [statistics.median(each) for each in zip(*pairs, strict=True)]
    return medians[0], medians[1], statistics.median(a / b for a, b in pairs)
