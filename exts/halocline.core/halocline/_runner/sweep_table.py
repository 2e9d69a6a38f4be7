"""A sweep's one table, as JSON, as CSV and for the terminal. It holds nothing that depends on where or when it ran."""

import csv
import io
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from halocline import __version__
from halocline._spec.scenario import Scenario

SWEEP_VERSION = 1
CRASH = "crash"
"""Stopped a seed that has no result of its own."""
_Z = statistics.NormalDist().inv_cdf(0.975)
_COLUMNS = ("seed", "success", "score", "sim_time", "collisions", "energy_wh", "stopped_by", "faults", "replay")


@dataclass(frozen=True)
class Row:
    seed: int
    success: bool
    stopped_by: str
    faults: tuple[str, ...]
    score: float = 0.0
    sim_time: float | None = None
    collisions: int | None = None
    energy_wh: float | None = None
    done_at: tuple[float | None, ...] = ()
    """When each task was done [s]."""


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """At 95 %. Unlike the normal approximation, it stays honest when every trial succeeds, or none."""
    middle = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(0.0, middle - half), min(1.0, middle + half)


def _range_of(values: Sequence[float]) -> dict[str, float] | None:
    if not values:
        return None
    return {"mean": round(statistics.fmean(values), 4), "min": min(values), "max": max(values)}


def tabulate(
    rows: Sequence[Row], scenario: Scenario, asked: dict[str, Any], replay: Callable[[int], str]
) -> dict[str, Any]:
    won = [row for row in rows if row.success]
    return {
        "version": SWEEP_VERSION,
        "halocline": __version__,
        **asked,
        "success": len(won) == len(rows),
        "seeds": len(rows),
        "succeeded": len(won),
        "success_rate": round(len(won) / len(rows), 6),
        "success_interval": [round(end, 6) for end in wilson_interval(len(won), len(rows))],
        "max_score": float(sum(task.points for task in scenario.tasks)),
        "score": _range_of([row.score for row in rows]),
        "time_to_succeed": _range_of([row.sim_time for row in won if row.sim_time is not None]),
        "tasks": [
            {
                "type": task.type,
                "prop": task.prop,
                "room": task.room,
                "vehicle": scenario.vehicle_for(task),
                "done": sum(bool(row.done_at) and row.done_at[index] is not None for row in rows),
            }
            for index, task in enumerate(scenario.tasks)
        ],
        "rows": [asdict(row) | {"replay": None if row.success else replay(row.seed)} for row in rows],
    }


def as_csv(table: dict[str, Any]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*_COLUMNS, "version"])
    for row in table["rows"]:
        faults = "; ".join(row["faults"])
        # A spreadsheet would take text that starts with a sign for a formula.
        cells = row | {"success": int(row["success"]), "faults": "'" * faults.startswith(tuple("=+-@")) + faults}
        writer.writerow([*(cells[key] for key in _COLUMNS), SWEEP_VERSION])
    return text.getvalue()


def as_cells(table: dict[str, Any]) -> list[tuple[str, ...]]:
    def cells(row: dict[str, Any]) -> tuple[str, ...]:
        figures = (("score", "g"), ("sim_time", ".1f"), ("collisions", "d"))
        numbers = ("-" if row[key] is None else format(row[key], style) for key, style in figures)
        result = "ok" if row["success"] else "FAILED"
        return (str(row["seed"]), result, *numbers, row["stopped_by"], "; ".join(row["faults"]))

    return [("Seed", "Result", "Score", "Time (s)", "Collisions", "Stopped by", "Faults"), *map(cells, table["rows"])]


def verdict(table: dict[str, Any]) -> list[str]:
    count, (low, high) = table["seeds"], table["success_interval"]
    share = f"{100 * table['success_rate']:.3g} % (95 % confidence: {100 * low:.3g} to {100 * high:.3g} %)"
    lines = [f"Success in {table['succeeded']} of {count} seeds, {share}."]
    if table["tasks"]:
        lines.append(
            "Score: mean {mean:.1f} of {0:g}, from {min:g} to {max:g}.".format(table["max_score"], **table["score"])
        )
        if times := table["time_to_succeed"]:
            lines.append("Time to succeed: mean {mean:.1f} s, from {min:.1f} to {max:.1f} s.".format(**times))
    several = len({task["vehicle"] for task in table["tasks"]}) > 1
    for number, task in enumerate(table["tasks"], start=1):
        if task["done"] < count:
            title = " ".join(
                filter(None, [task["type"], task["prop"] or task["room"], f"by {task['vehicle']}" * several])
            )
            lines.append(f"Task {number} ({title}) was missed in {count - task['done']} of {count}.")
    if replays := [f"  {row['replay']}" for row in table["rows"] if row["replay"]]:
        lines += ["", "To replay a failure, with its report and its bag:", *replays]
    return lines
