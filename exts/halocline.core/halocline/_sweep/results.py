"""A sweep's results: one table as JSON, as CSV, as a page with plots and for the terminal.

The table holds nothing that depends on where or when the sweep ran.
"""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from halocline import __version__
from halocline._recording.csv_logs import as_text_cell
from halocline._report import html
from halocline._report.outcomes import (
    STATISTICS_HEAD,
    Outcome,
    Parameter,
    group_by,
    statistics_cells,
    summarise_outcomes,
)
from halocline._report.parameter_plots import KEY_TO_PLOTS, combinations_table, parameter_sections
from halocline._report.read_results import SWEEP_VERSION
from halocline._spec.scenario import Scenario
from halocline._sweep.grid import Case, Combination

CRASH = "crash"
"""The `stopped_by` of a run that has no result of its own."""
_COLUMNS = ("seed", "success", "score", "sim_time", "collisions", "energy_wh", "stopped_by", "faults", "replay")
_MAX_REPLAYS, _MAX_LISTED = 10, 200
"""The most failures that the terminal gives a command for, and that the page lists."""


@dataclass(frozen=True)
class SeedResult:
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
    vehicles: dict[str, Any] = field(default_factory=dict)
    """Each vehicle's figures, as in summary.json."""


@dataclass(frozen=True)
class Course:
    """What the table needs of one combination's scenario."""

    tasks: list[dict[str, Any]]
    max_score: float

    @classmethod
    def of(cls, scenario: Scenario) -> "Course":
        tasks = [
            {"type": task.type, "prop": task.prop, "room": task.room, "vehicle": scenario.vehicle_for(task)}
            for task in scenario.tasks
        ]
        return cls(tasks, float(sum(task.points for task in scenario.tasks)))


def _outcomes(rows: Sequence[dict[str, Any]]) -> list[Outcome]:
    return [Outcome(row["values"], row["success"], row["score"], row["sim_time"]) for row in rows]


def _summarise(rows: Sequence[dict[str, Any]], courses: Sequence[Course]) -> dict[str, Any]:
    """The rows' statistics. Their tasks are counted only if all have the same."""
    tasks = courses[0].tasks if all(each.tasks == courses[0].tasks for each in courses) else []
    return summarise_outcomes(_outcomes(rows)) | {
        "max_score": max(each.max_score for each in courses),
        "tasks": [
            task | {"done": sum(bool(row["done_at"]) and row["done_at"][index] is not None for row in rows)}
            for index, task in enumerate(tasks)
        ],
    }


def tabulate(
    results: Mapping[Case, SeedResult],
    parameters: Sequence[Parameter],
    courses: Mapping[Combination, Course],
    request: dict[str, Any],
    replay: Callable[[Case], str],
) -> dict[str, Any]:
    keys = [each.key for each in parameters]
    groups: dict[Combination, list[dict[str, Any]]] = {}
    for case, result in results.items():
        row = {"values": dict(zip(keys, case.values, strict=True)), **vars(result), "replay": replay(case)}
        groups.setdefault(case.values, []).append(row)
    rows = [row for group in groups.values() for row in group]
    outcomes = _outcomes(rows)
    return {
        "version": SWEEP_VERSION,
        "halocline": __version__,
        **request,
        "vary": [{"key": each.key, "values": list(each.texts)} for each in parameters],
        "success": all(row["success"] for row in rows),
        "seeds": len({row["seed"] for row in rows}),
        **_summarise(rows, list(courses.values())),
        "combinations": [
            {"values": group[0]["values"], **_summarise(group, [courses[values]])} for values, group in groups.items()
        ],
        "by_parameter": {
            key: [{"value": text, **summarise_outcomes(group)} for (text,), group in group_by(outcomes, key).items()]
            for key in keys
        },
        "rows": rows,
    }


def as_csv(table: dict[str, Any], parameters: Sequence[Parameter]) -> str:
    cells_of = {
        each.key: {
            text: as_text_cell(value) if isinstance(value, str) else text
            for text, value in zip(each.texts, each.values, strict=True)
        }
        for each in parameters
    }
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow([*map(as_text_cell, cells_of), *_COLUMNS, "version"])
    for row in table["rows"]:
        cells = row | {"success": int(row["success"]), "faults": as_text_cell("; ".join(row["faults"]))}
        values = (cells_of[key][value] for key, value in row["values"].items())
        writer.writerow([*values, *(cells[key] for key in _COLUMNS), SWEEP_VERSION])
    return text.getvalue()


def as_cells(table: dict[str, Any]) -> list[tuple[str, ...]]:
    def cells(row: dict[str, Any]) -> tuple[str, ...]:
        figures = (("score", "g"), ("sim_time", ".1f"), ("collisions", "d"))
        numbers = ("-" if row[key] is None else format(row[key], style) for key, style in figures)
        result = "ok" if row["success"] else "FAILED"
        return (
            *row["values"].values(),
            str(row["seed"]),
            result,
            *numbers,
            row["stopped_by"],
            "; ".join(row["faults"]),
        )

    head = (*table["by_parameter"], "Seed", "Result", "Score", "Time (s)", "Collisions", "Stopped by", "Faults")
    return [head, *map(cells, table["rows"])]


def parameter_cells(table: dict[str, Any]) -> list[list[tuple[str, ...]]]:
    """A table for each varied key, pooled over the others; and before them, for several keys, one of combinations."""
    keys = list(table["by_parameter"])
    combinations = [(*each["values"].values(), *statistics_cells(each)) for each in table["combinations"]]
    return [[(*keys, *STATISTICS_HEAD), *combinations]] * (len(keys) > 1) + [
        [(key, *STATISTICS_HEAD), *((each["value"], *statistics_cells(each)) for each in entries)]
        for key, entries in table["by_parameter"].items()
    ]


def describe_sweep(table: dict[str, Any]) -> list[str]:
    count, (low, high) = table["runs"], table["success_interval"]
    share = f"{100 * table['success_rate']:.3g} % (95 % confidence: {100 * low:.3g} to {100 * high:.3g} %)"
    lines = [f"Success in {table['succeeded']} of {count} {'runs' if table['vary'] else 'seeds'}, {share}."]
    if any(each["tasks"] for each in table["combinations"]):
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
    return lines


def describe_replays(table: dict[str, Any]) -> list[str]:
    """The first failures' commands. Each combination's first failure comes before any one's second."""
    ranked: list[tuple[int, str]] = []
    counts: dict[Combination, int] = {}
    for row in (each for each in table["rows"] if not each["success"]):
        values = tuple(row["values"].values())
        counts[values] = counts.get(values, 0) + 1
        ranked.append((counts[values], f"  {row['replay']}"))
    lines = [line for _, line in sorted(ranked, key=lambda each: each[0])[:_MAX_REPLAYS]]
    lines += [f"The table has the other {len(ranked) - _MAX_REPLAYS:,}."] * (len(ranked) > _MAX_REPLAYS)
    return ["", "To replay a failure, with its report and its bag:", *lines] if lines else []


def as_page(table: dict[str, Any], parameters: Sequence[Parameter]) -> bytes:
    outcomes, failed = _outcomes(table["rows"]), [row for row in table["rows"] if not row["success"]]
    given = [*table["settings"], *(f"{name} flown by {source}" for name, source in table["pilots"].items())]
    seeds = f"{table['seeds']:,} seed{'s' * (table['seeds'] > 1)} for each combination."
    body = [
        html.tag("h1", title := f"Sweep of {table['scenario']}"),
        html.note(seeds + f" With {', '.join(given)}." * bool(given)),
        *(html.tag("p", line) for line in describe_sweep(table)),
        *parameter_sections(parameters, outcomes),
        html.note(KEY_TO_PLOTS),
        html.tag("h2", "Combinations"),
        combinations_table(parameters, outcomes),
    ]
    if failed:
        rows = (
            (
                *(html.tag("span", each, class_="whole") for each in row["values"].values()),
                str(row["seed"]),
                html.tag("span", "; ".join(row["faults"]), html.tag("small", html.tag("code", row["replay"]))),
            )
            for row in failed[:_MAX_LISTED]
        )
        body += [html.tag("h2", "Failures"), html.table((*table["by_parameter"], "Seed", "Faults, and replay"), rows)]
        body += [html.note(f"sweep.csv has the other {len(failed) - _MAX_LISTED:,}.")] * (len(failed) > _MAX_LISTED)
    return html.page(title, body, SWEEP_VERSION)
