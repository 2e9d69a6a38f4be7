"""`halocline compare`: read run folders, group them, and render the comparison page.

Runs that differ only in their seed make one group for each vehicle. The charts are SVG, so that the browser draws names
in any script.
"""

import csv
import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from halocline import __version__
from halocline._errors import InputError
from halocline._report.html import NO_VALUE, Markup, note, page, table, tag
from halocline._runner.metrics import METRICS, SUMMARY_VERSION, Metric
from halocline._spec.files import read_text
from halocline._spec.schema import ConfigPath, describe
from halocline._text import line_batches

Point = tuple[float, float]
_MAX_BYTES, _MAX_POINTS, _MAX_VALUE = 50_000_000, 600, 1e15


@dataclass(frozen=True)
class RunResult:
    folder: Path
    scenario: str
    settings: tuple[str, ...]
    seed: int
    success: bool
    faults: tuple[str, ...]
    vehicles: dict[str, Any]
    """Each vehicle's entry, as in summary.json."""
    waypoints: dict[str, list[Point]]
    tracks: dict[str, list[Point]]
    """East and north, by vehicle. Empty if trajectory.csv is gone."""


def _get(content: Any, key: Any, kind: Any, place: ConfigPath) -> Any:
    if isinstance(content, dict) and key not in content:
        (place / key).fail("is missing.")
    value = content[key]
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not isinstance(value, kind) or (is_number and key != "seed" and not abs(value) < _MAX_VALUE):
        (place / key).fail(f"cannot be {describe(value)}.")
    return value


def _get_list(content: Any, key: str, kind: Any, place: ConfigPath) -> tuple[Any, ...]:
    values = _get(content, key, list, place)
    return tuple(_get(values, index, kind, place / key) for index in range(len(values)))


def _check_vehicle(entry: Any, place: ConfigPath) -> None:
    for key, kind in {"domain": str, "tasks": int, "tasks_done": int}.items():
        _get(entry, key, kind, place)
    for first, *inner in (each.keys for each in METRICS):
        value = _get(entry, first, dict | None if inner else int | float | None, place)
        if inner and value is not None:
            value = _get(value, inner[0], int | float, place / first)
        if value is not None and value < 0:
            (place / first).fail("cannot be negative.")


def _read_tracks(path: Path) -> dict[str, list[Point]]:
    tracks: dict[str, list[Point]] = {}
    if not path.is_file():
        return tracks
    rows = csv.reader(line for _, lines in line_batches(path) for line in lines)
    try:
        name, east, north = map(next(rows, []).index, ("vehicle", "x", "y"))
        for row in filter(None, rows):
            if math.hypot(*(point := (float(row[east]), float(row[north])))) < _MAX_VALUE:
                tracks.setdefault(row[name], []).append(point)
    except (csv.Error, IndexError, ValueError):
        raise InputError(f"{path}: line {max(rows.line_num, 1)} has no usable vehicle, x and y.") from None
    return {name: [*points[:: len(points) // _MAX_POINTS + 1], points[-1]] for name, points in tracks.items()}


def read_result(given: Path) -> RunResult:
    folder = given.parent if given.name == "summary.json" else given
    if not (path := folder / "summary.json").exists():
        cause = "holds no summary.json" if folder.is_dir() else "is not a folder"
        raise InputError(f"{given}: {cause}. Give the --out folders of `halocline run`.")
    place = ConfigPath(str(path))
    try:
        summary = json.loads(read_text(path, _MAX_BYTES))
    except json.JSONDecodeError as error:
        place.fail(f"is not JSON: {error.msg}, at line {error.lineno}.")
    except (RecursionError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{path}: is not a run's summary.") from None
    if not isinstance(summary, dict):
        place.fail("is not a run's summary.")
    if (version := _get(summary, "version", object, place)) != SUMMARY_VERSION:
        (place / "version").fail(f"is {describe(version)}, but this release reads version {SUMMARY_VERSION}.")
    vehicles = _get(summary, "vehicles", dict, place)
    for name in vehicles:
        _check_vehicle(_get(vehicles, name, dict, place / "vehicles"), place / "vehicles" / name)
    waypoints: dict[str, list[Point]] = {}
    for index, task in enumerate(_get_list(summary, "tasks", dict, place)):
        where = place / "tasks" / index
        if _get(task, "type", str, where) == "reach":
            if len(target := _get_list(task, "target", int | float, where)) != 3:
                (where / "target").fail("must be three numbers.")
            waypoints.setdefault(_get(task, "vehicle", str, where), []).append((target[0], target[1]))
    return RunResult(
        folder,
        _get(summary, "scenario", str, place),
        _get_list(summary, "settings", str, place),
        _get(summary, "seed", int, place),
        _get(summary, "success", bool, place),
        _get_list(summary, "faults", str, place),
        vehicles,
        waypoints,
        _read_tracks(folder / "trajectory.csv"),
    )


COMPARISON_VERSION = 1


@dataclass
class RunGroup:
    scenario: str
    settings: tuple[str, ...]
    vehicle: str
    runs: list[RunResult] = field(default_factory=list)

    @property
    def entries(self) -> list[Any]:
        return [run.vehicles[self.vehicle] for run in self.runs]

    @property
    def successes(self) -> int:
        return sum(run.success for run in self.runs)

    def statistics(self, metric: Metric) -> dict[str, float] | None:
        """The mean and range over the runs that have this metric."""
        if not (values := [value for entry in self.entries if (value := metric.read(entry)) is not None]):
            return None
        return {"mean": round(statistics.fmean(values), 4), "min": min(values), "max": max(values), "runs": len(values)}


def group_runs(results: Sequence[RunResult]) -> list[RunGroup]:
    """Group the runs, in the order given. Where some of a run's vehicles have tasks, the rest are left out."""
    groups: dict[tuple[str, tuple[str, ...], str], RunGroup] = {}
    for result in results:
        settings = tuple(each for each in result.settings if each.partition("=")[0].strip().lower() != "seed")
        for name in [name for name, entry in result.vehicles.items() if entry["tasks"]] or result.vehicles:
            groups.setdefault(key := (result.scenario, settings, name), RunGroup(*key)).runs.append(result)
    for each in groups.values():
        each.runs.sort(key=lambda run: run.seed)
    return list(groups.values())


def summarise_groups(groups: Sequence[RunGroup]) -> dict[str, Any]:
    def entry(each: RunGroup) -> dict[str, Any]:
        return {
            "scenario": each.scenario,
            "settings": list(each.settings),
            "vehicle": each.vehicle,
            "domain": each.entries[0]["domain"],
            "runs": [str(run.folder) for run in each.runs],
            "seeds": [run.seed for run in each.runs],
            "successes": each.successes,
            **{"_".join(metric.keys): each.statistics(metric) for metric in METRICS},
        }

    return {"version": COMPARISON_VERSION, "halocline": __version__, "groups": [entry(each) for each in groups]}


_GOOD, _BAD, _BAR, _GRID, _MUTED, _INK = "#1d5fa8", "#c62828", "#d3e3f3", "#dde4ea", "#5b6875", "#1b2733"
_WIDTH, _LABEL_WIDTH, _ROW_HEIGHT, _MAP_HEIGHT = 480, 185, 24, 300
_MAX_LABEL = 27


def _tick_step(span: float) -> float:
    """A round tick step, of which up to five cover the span."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    return next(unit * each for each in (1, 2, 5, 10) if span <= 5 * unit * each * (1 + 1e-9))


def _figure(caption: str, height: float, *shapes: str) -> Markup:
    return tag("figure", tag("figcaption", caption), tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", role="img"))


def _label(number: int, group: RunGroup, groups: Sequence[RunGroup]) -> str:
    """A group's label. Its row number comes first, as names may be alike or cut short."""
    shared = any(each.scenario == group.scenario and each.vehicle != group.vehicle for each in groups)
    return f"{number}. {group.scenario}{f', {group.vehicle}' * shared}"


def _strip_plot(metric: Metric, groups: Sequence[RunGroup]) -> Markup:
    """A strip plot with a row for each group: a bar to its mean, and a dot for each run."""
    highest = max((found["max"] for each in groups if (found := each.statistics(metric))), default=0.0)
    step = max(_tick_step(max(highest, 0.01)), float(metric.decimals == 0))
    ticks, bottom = max(math.ceil(highest / step), 1), _ROW_HEIGHT * len(groups) + 4

    def x(value: float) -> float:
        return round(_LABEL_WIDTH + (_WIDTH - _LABEL_WIDTH - 20) * value / (ticks * step), 1)

    shapes = []
    for value in (index * step for index in range(ticks + 1)):
        shapes.append(tag("line", x1=x(value), x2=x(value), y1=2, y2=bottom, stroke=_GRID))
        shapes.append(tag("text", f"{value:g}", x=x(value), y=bottom + 14, text_anchor="middle", fill=_MUTED))
    for row, group in enumerate(groups):
        y, label = _ROW_HEIGHT * row + _ROW_HEIGHT // 2 + 2, _label(row + 1, group, groups)
        short = label if len(label) <= _MAX_LABEL else f"{label[: _MAX_LABEL - 1]}…"
        shapes.append(tag("text", short, tag("title", label), x=0, y=y + 4, fill=_INK))
        if found := group.statistics(metric):
            shapes.append(tag("rect", x=x(0), y=y - 8, width=round(x(found["mean"]) - x(0), 1), height=16, fill=_BAR))
        for run, entry in zip(group.runs, group.entries, strict=True):
            if (value := metric.read(entry)) is not None:
                hint, color = (
                    tag("title", f"Seed {run.seed}: {metric.format(value, '')}"),
                    _GOOD if run.success else _BAD,
                )
                shapes.append(tag("circle", hint, cx=x(value), cy=y, r=4, fill=color, fill_opacity=0.7))
    return _figure(metric.title, bottom + 20, *shapes)


def _track_plot(label: str, group: RunGroup) -> Markup | None:
    tracks = [(run, run.tracks[group.vehicle]) for run in group.runs if group.vehicle in run.tracks]
    if not tracks:
        return None
    route = [tracks[0][1][0], *tracks[0][0].waypoints.get(group.vehicle, [])]
    east, north = zip(*route, *(point for _, track in tracks for point in track), strict=True)
    middle = (min(east) + max(east)) / 2, (min(north) + max(north)) / 2
    scale = min((_WIDTH - 50) / max(max(east) - min(east), 1.0), (_MAP_HEIGHT - 64) / max(max(north) - min(north), 1.0))

    def place(point: Point) -> Point:
        x, y = _WIDTH / 2 + scale * (point[0] - middle[0]), _MAP_HEIGHT / 2 - 8 - scale * (point[1] - middle[1])
        return round(x, 1), round(y, 1)

    def line(points: list[Point], *content: str, **keys: object) -> Markup:
        return tag(
            "polyline", *content, points=" ".join("{},{}".format(*place(p)) for p in points), fill="none", **keys
        )

    shapes = [tag("rect", width=_WIDTH, height=_MAP_HEIGHT, rx=6, fill="#f3f7fa")]
    shapes.append(line(route, stroke=_MUTED, stroke_dasharray="5 4"))
    for run, track in tracks:
        hint, color = tag("title", f"Seed {run.seed}"), _GOOD if run.success else _BAD
        shapes.append(line(track, hint, stroke=color, stroke_width=1.4, stroke_opacity=0.7))
    for number, (x, y) in enumerate(map(place, route)):
        shapes.append(tag("circle", cx=x, cy=y, r=4, fill="white" if number else _INK, stroke=_INK))
        shapes += [tag("text", str(number), x=x + 6, y=y - 6, fill=_INK)] if 0 < number <= 40 else []
    bar = _tick_step(_WIDTH / scale / 2)
    shapes.append(tag("path", d=f"M12 {_MAP_HEIGHT - 16}v5h{bar * scale:.1f}v-5", fill="none", stroke=_INK))
    shapes.append(tag("text", f"{bar:g} m", x=round(18 + bar * scale, 1), y=_MAP_HEIGHT - 9, fill=_INK))
    return _figure(label, _MAP_HEIGHT, *shapes)


def _cell(group: RunGroup, metric: Metric) -> str:
    if not (found := group.statistics(metric)):
        return NO_VALUE
    low, high = (metric.format(found[key], "") for key in ("min", "max"))
    mean = f"{found['mean']:.{metric.decimals or int(low != high)}f}"
    return mean if low == high else tag("span", mean, tag("small", f"{low}{NO_VALUE}{high}", class_="whole"))


def render_comparison(groups: Sequence[RunGroup]) -> bytes:
    metrics = [each for each in METRICS if any(group.statistics(each) for group in groups)]
    titles = [each.title for each in metrics]
    by_group = [
        (
            str(number),
            tag("span", group.scenario, *(tag("small", each) for each in group.settings), class_="whole"),
            tag("span", group.vehicle, tag("small", group.entries[0]["domain"])),
            f"{group.successes} of {len(group.runs)}",
            *(_cell(group, each) for each in metrics),
        )
        for number, group in enumerate(groups, start=1)
    ]
    by_run = [
        (
            str(number),
            tag("span", str(run.folder), *(tag("small", each) for each in run.faults), class_="whole"),
            str(run.seed),
            "success" if run.success else tag("b", "failed", style=f"color: {_BAD}"),
            *(each.format(each.read(entry), NO_VALUE) for each in metrics),
        )
        for number, group in enumerate(groups, start=1)
        for run, entry in zip(group.runs, group.entries, strict=True)
    ]
    maps = [found for row, each in enumerate(groups) if (found := _track_plot(_label(row + 1, each, groups), each))]
    count = len({run.folder for group in groups for run in group.runs})
    body = [
        tag("h1", title := f"{count} run{'s' * (count != 1)} compared"),
        note("Each figure is the mean over a scenario's seeds, with the least and the greatest beneath it."),
        note("Time is that of the last task, in the runs where the vehicle did them all."),
        table(("", "Scenario", "Vehicle", "Succeeded", *titles), by_group),
        tag("h2", "Figures"),
        note("A bar is a mean, and a dot is a run: red if it failed."),
        tag("div", *(_strip_plot(each, groups) for each in metrics), class_="charts"),
    ]
    if maps:
        body += [tag("h2", "Tracks"), note("From above, with north up. The dashed line joins the waypoints.")]
        body.append(tag("div", *maps, class_="charts"))
    body += [tag("h2", "Runs"), table(("", "Folder", "Seed", "Result", *titles), by_run)]
    return page(title, body, COMPARISON_VERSION)
