"""Several runs side by side. Those that differ only in their seed make one group for each vehicle."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from halocline import __version__
from halocline._runner.measures import MEASURES, Measure
from halocline._runner.results import Result

COMPARISON_VERSION = 1


@dataclass
class Group:
    scenario: str
    settings: tuple[str, ...]
    vehicle: str
    runs: list[Result] = field(default_factory=list)

    @property
    def entries(self) -> list[Any]:
        return [run.vehicles[self.vehicle] for run in self.runs]

    @property
    def successes(self) -> int:
        return sum(run.success for run in self.runs)

    def statistics(self, measure: Measure) -> dict[str, float] | None:
        """Over the runs that have this figure."""
        if not (values := [value for entry in self.entries if (value := measure.of(entry)) is not None]):
            return None
        return {"mean": round(statistics.fmean(values), 4), "min": min(values), "max": max(values), "runs": len(values)}


def group(results: Sequence[Result]) -> list[Group]:
    """In the order given. Where some of a run's vehicles have tasks, the rest are only scenery."""
    groups: dict[tuple[str, tuple[str, ...], str], Group] = {}
    for result in results:
        settings = tuple(each for each in result.settings if each.partition("=")[0].strip().lower() != "seed")
        for name in [name for name, entry in result.vehicles.items() if entry["tasks"]] or result.vehicles:
            groups.setdefault(key := (result.scenario, settings, name), Group(*key)).runs.append(result)
    for each in groups.values():
        each.runs.sort(key=lambda run: run.seed)
    return list(groups.values())


def as_data(groups: Sequence[Group]) -> dict[str, Any]:
    def entry(each: Group) -> dict[str, Any]:
        return {
            "scenario": each.scenario,
            "settings": list(each.settings),
            "vehicle": each.vehicle,
            "domain": each.entries[0]["domain"],
            "runs": [str(run.folder) for run in each.runs],
            "seeds": [run.seed for run in each.runs],
            "successes": each.successes,
            **{"_".join(measure.keys): each.statistics(measure) for measure in MEASURES},
        }

    return {"version": COMPARISON_VERSION, "halocline": __version__, "groups": [entry(each) for each in groups]}
