"""`halocline compare`: group runs, and render the comparison page.

Runs that differ only in their seed make one group for each vehicle.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from halocline import __version__
from halocline._report.html import NO_VALUE, Markup, note, page, table, tag
from halocline._report.outcomes import Outcome, Parameter, mean_and_range, wilson_interval
from halocline._report.parameter_plots import KEY_TO_PLOTS, MAX_SERIES, parameter_sections, plot_by_parameter
from halocline._report.read_results import Point, RunResult, SweepResult
from halocline._report.svg import BAD, BAR, GOOD, GRID, INK, MUTED, WIDTH, figure, label, tick_step
from halocline._runner.metrics import METRICS, Metric

COMPARISON_VERSION = 1


@dataclass
class RunGroup:
    scenario: str
    settings: tuple[str, ...]
    vehicle: str
    pilots: tuple[tuple[str, str], ...]
    """Every vehicle's pilot."""
    runs: list[RunResult] = field(default_factory=list)

    @property
    def entries(self) -> list[Any]:
        return [run.vehicles[self.vehicle] for run in self.runs]

    @property
    def pilot(self) -> str:
        return dict(self.pilots).get(self.vehicle, "")

    @property
    def successes(self) -> int:
        return sum(run.success for run in self.runs)

    def statistics(self, metric: Metric) -> dict[str, float] | None:
        """The mean and range over the runs that have this metric."""
        values = [value for entry in self.entries if (value := metric.read(entry)) is not None]
        return (found := mean_and_range(values)) and found | {"runs": len(values)}


def group_runs(results: Sequence[RunResult | SweepResult]) -> list[RunGroup]:
    """Group the runs, in the order given. Where some of a run's vehicles have tasks, the rest are left out."""
    groups: dict[tuple[Any, ...], RunGroup] = {}
    for result in (run for each in results for run in (each.runs if isinstance(each, SweepResult) else [each])):
        pilots = tuple((name, entry.get("pilot", "")) for name, entry in result.vehicles.items())
        settings = tuple(each for each in result.settings if each.partition("=")[0].strip().lower() != "seed")
        for name in [name for name, entry in result.vehicles.items() if entry["tasks"]] or result.vehicles:
            key = result.scenario, settings, name, pilots
            # Two sweeps of one request are kept apart: the pilot's code, or the scenario's file, may differ.
            source = result.folder if result.is_swept else None
            groups.setdefault((*key, source), RunGroup(*key)).runs.append(result)
    for each in groups.values():
        each.runs.sort(key=lambda run: run.seed)
    return list(groups.values())


def summarise_groups(groups: Sequence[RunGroup]) -> dict[str, Any]:
    def entry(each: RunGroup) -> dict[str, Any]:
        return {
            "scenario": each.scenario,
            "settings": list(each.settings),
            "vehicle": each.vehicle,
            "pilot": each.pilot,
            "domain": each.entries[0]["domain"],
            "runs": [str(run.folder) for run in each.runs],
            "seeds": [run.seed for run in each.runs],
            "successes": each.successes,
            "success_interval": [round(end, 6) for end in wilson_interval(each.successes, len(each.runs))],
            **{"_".join(metric.keys): each.statistics(metric) for metric in METRICS},
        }

    return {"version": COMPARISON_VERSION, "halocline": __version__, "groups": [entry(each) for each in groups]}


_LABEL_WIDTH, _ROW_HEIGHT, _MAP_HEIGHT = 185, 24, 300
_MAX_LABEL, _MAX_DOTS, _MAX_LISTED = 27, 2000, 1000


def _label(number: int, group: RunGroup, groups: Sequence[RunGroup]) -> str:
    """A group's label. Its row number comes first, as names may be alike or cut short."""
    alike = [each for each in groups if each.scenario == group.scenario]
    parts = [group.vehicle] * any(each.vehicle != group.vehicle for each in alike)
    parts += [group.pilot] * any(each.vehicle == group.vehicle and each.pilot != group.pilot for each in alike)
    parts += [own.partition("=")[2] for own in group.settings if any(own not in each.settings for each in alike)]
    parts = [group.scenario] * (len(alike) < len(groups) or not any(parts)) + parts
    return f"{number}. {', '.join(dict.fromkeys(filter(None, parts)))}"


def _dots_for_each(groups: Sequence[RunGroup]) -> int:
    return max(_MAX_DOTS // len(groups), 2)


def _strip_plot(metric: Metric, groups: Sequence[RunGroup], labels: Sequence[str]) -> Markup:
    """A strip plot with a row for each group: a bar to its mean, and a dot for each run."""
    highest = max((found["max"] for each in groups if (found := each.statistics(metric))), default=0.0)
    step = max(tick_step(max(highest, 0.01)), float(metric.decimals == 0))
    ticks, bottom = max(math.ceil(highest / step), 1), _ROW_HEIGHT * len(groups) + 4

    def x(value: float) -> float:
        return round(_LABEL_WIDTH + (WIDTH - _LABEL_WIDTH - 20) * value / (ticks * step), 1)

    shapes = []
    for value in (index * step for index in range(ticks + 1)):
        shapes.append(tag("line", x1=x(value), x2=x(value), y1=2, y2=bottom, stroke=GRID))
        shapes.append(tag("text", f"{value:g}", x=x(value), y=bottom + 14, text_anchor="middle", fill=MUTED))
    for row, group in enumerate(groups):
        y = _ROW_HEIGHT * row + _ROW_HEIGHT // 2 + 2
        shapes.append(label(labels[row], _MAX_LABEL, x=0, y=y + 4, fill=INK))
        if found := group.statistics(metric):
            shapes.append(tag("rect", x=x(0), y=y - 8, width=round(x(found["mean"]) - x(0), 1), height=16, fill=BAR))
        for run in group.runs[: _dots_for_each(groups)]:
            if (value := metric.read(run.vehicles[group.vehicle])) is not None:
                hint, color = (
                    tag("title", f"Seed {run.seed}: {metric.format(value, '')}"),
                    GOOD if run.success else BAD,
                )
                shapes.append(tag("circle", hint, cx=x(value), cy=y, r=4, fill=color, fill_opacity=0.7))
    return figure(metric.title, bottom + 20, *shapes)


def _track_plot(caption: str, group: RunGroup) -> Markup | None:
    tracks = [(run, run.tracks[group.vehicle]) for run in group.runs if group.vehicle in run.tracks]
    if not tracks:
        return None
    route = [tracks[0][1][0], *tracks[0][0].waypoints.get(group.vehicle, [])]
    east, north = zip(*route, *(point for _, track in tracks for point in track), strict=True)
    middle = (min(east) + max(east)) / 2, (min(north) + max(north)) / 2
    scale = min((WIDTH - 50) / max(max(east) - min(east), 1.0), (_MAP_HEIGHT - 64) / max(max(north) - min(north), 1.0))

    def place(point: Point) -> Point:
        x, y = WIDTH / 2 + scale * (point[0] - middle[0]), _MAP_HEIGHT / 2 - 8 - scale * (point[1] - middle[1])
        return round(x, 1), round(y, 1)

    def line(points: list[Point], *content: str, **keys: object) -> Markup:
        return tag(
            "polyline", *content, points=" ".join("{},{}".format(*place(p)) for p in points), fill="none", **keys
        )

    shapes = [tag("rect", width=WIDTH, height=_MAP_HEIGHT, rx=6, fill="#f3f7fa")]
    shapes.append(line(route, stroke=MUTED, stroke_dasharray="5 4"))
    for run, track in tracks:
        hint, color = tag("title", f"Seed {run.seed}"), GOOD if run.success else BAD
        shapes.append(line(track, hint, stroke=color, stroke_width=1.4, stroke_opacity=0.7))
    for number, (x, y) in enumerate(map(place, route)):
        shapes.append(tag("circle", cx=x, cy=y, r=4, fill="white" if number else INK, stroke=INK))
        shapes += [tag("text", str(number), x=x + 6, y=y - 6, fill=INK)] if 0 < number <= 40 else []
    bar = tick_step(WIDTH / scale / 2)
    shapes.append(tag("path", d=f"M12 {_MAP_HEIGHT - 16}v5h{bar * scale:.1f}v-5", fill="none", stroke=INK))
    shapes.append(tag("text", f"{bar:g} m", x=round(18 + bar * scale, 1), y=_MAP_HEIGHT - 9, fill=INK))
    return figure(caption, _MAP_HEIGHT, *shapes)


def _cell(group: RunGroup, metric: Metric) -> str:
    if not (found := group.statistics(metric)):
        return NO_VALUE
    low, high = (metric.format(found[key], "") for key in ("min", "max"))
    mean = f"{found['mean']:.{metric.decimals or int(low != high)}f}"
    return mean if low == high else tag("span", mean, tag("small", f"{low}{NO_VALUE}{high}", class_="whole"))


def _pool_shared(sweeps: Sequence[SweepResult], keys: Sequence[str]) -> tuple[dict[str, list[Outcome]], list[str]]:
    """Each sweep's runs at the values of these keys that all the sweeps have, and remarks on what that leaves out.

    A key with one value in each sweep pools nothing, so it may differ: it is then what is being compared.
    """
    series, pooled, remarks = {str(each.folder): each.outcomes for each in sweeps}, [], []
    for key in keys:
        own = {str(sweep.folder): each for sweep in sweeps for each in sweep.parameters if each.key == key}
        # By value, since 1 and 1.0 differ as text.
        shared = [value for value in own[next(iter(own))].values if all(value in each.values for each in own.values())]
        if not shared:
            if any(len(each.values) > 1 for each in own.values()):
                return {}, [f"Not plotted, since the sweeps share no value of {key} to pool over."]
            remarks.append(f"{key} differs: {'; '.join(f'{each.texts[0]} in {name}' for name, each in own.items())}.")
            continue
        pooled.append(key)
        for name, each in own.items():
            if left := [text for text, value in zip(each.texts, each.values, strict=True) if value not in shared]:
                series[name] = [run for run in series[name] if run.values[key] not in left]
                remarks.append(f"Left out of {name}, since not every sweep has it: {key} at {', '.join(left)}.")
    return series, [f"Pooled over {', '.join(pooled)}."] * bool(pooled) + remarks


def _sweep_sections(sweeps: Sequence[SweepResult]) -> list[Markup]:
    """Plots by parameter. Sweeps that vary the same keys share them, with a series each."""
    alike: dict[frozenset[str], list[SweepResult]] = {}
    for sweep in (each for each in sweeps if each.parameters):
        alike.setdefault(frozenset(each.key for each in sweep.parameters), []).append(sweep)
    parts = []
    for found in (each[n : n + MAX_SERIES] for each in alike.values() for n in range(0, len(each), MAX_SERIES)):
        parts += [tag("h2", f"Sweep{'s' * (len(found) > 1)} {', '.join(str(each.folder) for each in found)}")]
        parts.append(note(KEY_TO_PLOTS))
        if len(found) == 1:
            parts += parameter_sections(found[0].parameters, found[0].outcomes, "h3")
            continue
        for key in (each.key for each in found[0].parameters):
            own = (each for sweep in found for each in sweep.parameters if each.key == key)
            values = {text: value for each in own for text, value in zip(each.texts, each.values, strict=True)}
            series, remarks = _pool_shared(found, [each.key for each in found[0].parameters if each.key != key])
            parts += [tag("h3", f"By {key}"), *map(note, remarks)]
            if series:
                parts += plot_by_parameter(Parameter(key, tuple(values.values()), tuple(values)), series)
    return parts


def _scenario_cell(group: RunGroup) -> Markup:
    sweep = [f"in {group.runs[0].folder}"] * group.runs[0].is_swept
    return tag("span", group.scenario, *(tag("small", each) for each in (*group.settings, *sweep)), class_="whole")


def render_comparison(groups: Sequence[RunGroup], sweeps: Sequence[SweepResult] = ()) -> bytes:
    dots = _dots_for_each(groups)
    labels = [_label(row + 1, each, groups) for row, each in enumerate(groups)]
    metrics = [each for each in METRICS if any(group.statistics(each) for group in groups)]
    titles = [each.title for each in metrics]
    by_group = [
        (
            str(number),
            _scenario_cell(group),
            tag("span", group.vehicle, *(tag("small", each) for each in (group.entries[0]["domain"], group.pilot))),
            f"{group.successes} of {len(group.runs)}",
            *(_cell(group, each) for each in metrics),
        )
        for number, group in enumerate(groups, start=1)
    ]
    by_run = (
        (
            str(number),
            tag("span", str(run.folder), *(tag("small", each) for each in run.faults), class_="whole"),
            str(run.seed),
            "success" if run.success else tag("b", "failed", style=f"color: {BAD}"),
            *(each.format(each.read(entry), NO_VALUE) for each in metrics),
        )
        for number, group in enumerate(groups, start=1)
        for run, entry in zip(group.runs, group.entries, strict=True)
    )
    maps = [found for caption, each in zip(labels, groups, strict=True) if (found := _track_plot(caption, each))]
    count, largest = len({id(run) for group in groups for run in group.runs}), max(len(each.runs) for each in groups)
    body = [
        tag("h1", title := f"{count} run{'s' * (count != 1)} compared"),
        note("Each figure is the mean over a scenario's seeds, with the least and the greatest beneath it."),
        note("Time is that of the last task, in the runs where the vehicle did them all."),
        table(("", "Scenario", "Vehicle", "Succeeded", *titles), by_group),
        *_sweep_sections(sweeps),
        tag("h2", "Figures"),
        note("A bar is a mean, and a dot is a run: red if it failed."),
        *[note(f"Only a group's first {dots} runs have dots.")] * (largest > dots),
        tag("div", *(_strip_plot(each, groups, labels) for each in metrics), class_="charts"),
    ]
    if maps:
        body += [tag("h2", "Tracks"), note("From above, with north up. The dashed line joins the waypoints.")]
        body.append(tag("div", *maps, class_="charts"))
    body += [tag("h2", "Runs"), table(("", "Folder", "Seed", "Result", *titles), islice(by_run, _MAX_LISTED))]
    body += [note(f"Only the first {_MAX_LISTED:,} are listed.")] * (next(by_run, None) is not None)
    return page(title, body, COMPARISON_VERSION)
