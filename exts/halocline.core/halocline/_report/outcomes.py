"""Statistics of a sweep's runs: success rate, score and time, over all of them or by parameter."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_Z = statistics.NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Parameter:
    """A setting that a sweep varies."""

    key: str
    values: tuple[Any, ...]
    texts: tuple[str, ...]
    """Each value as --set takes it."""


class Outcome(NamedTuple):
    """What the statistics need of one run."""

    values: Mapping[str, str]
    """The text of each varied setting, by key."""
    success: bool
    score: float
    sim_time: float | None


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95 % Wilson score interval. Unlike the normal approximation, it holds when every trial succeeds, or none."""
    middle = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def mean_and_range(values: Sequence[float]) -> dict[str, float] | None:
    if not values:
        return None
    return {"mean": round(statistics.fmean(values), 4), "min": min(values), "max": max(values)}


def summarise_outcomes(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The statistics of one or more runs, as sweep.json has them."""
    passed = [each for each in outcomes if each.success]
    return {
        "runs": len(outcomes),
        "succeeded": len(passed),
        "success_rate": round(len(passed) / len(outcomes), 6),
        "success_interval": [round(end, 6) for end in wilson_interval(len(passed), len(outcomes))],
        "score": mean_and_range([each.score for each in outcomes]),
        "time_to_succeed": mean_and_range([each.sim_time for each in passed if each.sim_time is not None]),
    }


def group_by(outcomes: Iterable[Outcome], *keys: str) -> dict[tuple[str, ...], list[Outcome]]:
    """The runs by their values of these keys, in the order in which those first occur."""
    groups: dict[tuple[str, ...], list[Outcome]] = {}
    for each in outcomes:
        groups.setdefault(tuple(each.values[key] for key in keys), []).append(each)
    return groups


STATISTICS_HEAD = ("Succeeded", "Rate (95 % interval)", "Score", "Time to succeed (s)")


def statistics_cells(found: Mapping[str, Any]) -> tuple[str, ...]:
    """The cells under `STATISTICS_HEAD`, from `summarise_outcomes`."""

    def spread(of: Mapping[str, float] | None, style: str) -> str:
        if of is None:
            return "-"
        mean, low, high = (format(of[key], style) for key in ("mean", "min", "max"))
        return mean if low == high else f"{mean} ({low} to {high})"

    low, high = found["success_interval"]
    rate = f"{100 * found['success_rate']:.3g} % ({100 * low:.3g} to {100 * high:.3g})"
    count = f"{found['succeeded']} of {found['runs']}"
    return count, rate, spread(found["score"], ".4g"), spread(found["time_to_succeed"], ".1f")
