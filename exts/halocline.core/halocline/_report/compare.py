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
from halocline._report.html import NOTHING, Markup, aside, page, table, tag
from halocline._runner.metrics import MEASURES, SUMMARY_VERSION, Measure
from halocline._spec.files import read_text
from halocline._spec.schema import Place, describe
from halocline._text import line_batches

Point = tuple[float, float]
_MOST_BYTES, _MOST_POINTS, _LARGEST = 50_000_000, 600, 1e15


@dataclass(frozen=True)
class Result:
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


def _get(content: Any, key: Any, kind: Any, place: Place) -> Any:
    if isinstance(content, dict) and key not in content:
        (place / key).fail("is missing.")
    value = content[key]
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not isinstance(value, kind) or (is_number and key != "seed" and not abs(value) < _LARGEST):
        (place / key).fail(f"cannot be {describe(value)}.")
    return value


def _each(content: Any, key: str, kind: Any, place: Place) -> tuple[Any, ...]:
    values = _get(content, key, list, place)
    return tuple(_get(values, index, kind, place / key) for index in range(len(values)))


def _check_vehicle(entry: Any, place: Place) -> None:
    for key, kind in {"domain": str, "tasks": int, "tasks_done": int}.items():
        _get(entry, key, kind, place)
    for first, *inner in (each.keys for each in MEASURES):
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
            if math.hypot(*(point := (float(row[east]), float(row[north])))) < _LARGEST:
                tracks.setdefault(row[name], []).append(point)
    except (csv.Error, IndexError, ValueError):
        raise InputError(f"{path}: line {max(rows.line_num, 1)} has no usable vehicle, x and y.") from None
    return {name: [*points[:: len(points) // _MOST_POINTS + 1], points[-1]] for name, points in tracks.items()}


def read_result(given: Path) -> Result:
    folder = given.parent if given.name == "summary.json" else given
    if not (path := folder / "summary.json").exists():
        cause = "holds no summary.json" if folder.is_dir() else "is not a folder"
        raise InputError(f"{given}: {cause}. Give the --out folders of `halocline run`.")
    place = Place(str(path))
    try:
        summary = json.loads(read_text(path, _MOST_BYTES))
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
    for index, task in enumerate(_each(summary, "tasks", dict, place)):
        where = place / "tasks" / index
        if _get(task, "type", str, where) == "reach":
            if len(target := _each(task, "target", int | float, where)) != 3:
                (where / "target").fail("must be three numbers.")
            waypoints.setdefault(_get(task, "vehicle", str, where), []).append((target[0], target[1]))
    return Result(
        folder,
        _get(summary, "scenario", str, place),
        _each(summary, "settings", str, place),
        _get(summary, "seed", int, place),
        _get(summary, "success", bool, place),
        _each(summary, "faults", str, place),
        vehicles,
        waypoints,
        _read_tracks(folder / "trajectory.csv"),
    )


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
        """The mean and range over the runs that have this metric."""
        if not (values := [value for entry in self.entries if (value := measure.of(entry)) is not None]):
            return None
        return {"mean": round(statistics.fmean(values), 4), "min": min(values), "max": max(values), "runs": len(values)}


def group(results: Sequence[Result]) -> list[Group]:
    """Group the runs, in the order given. Where some of a run's vehicles have tasks, the rest are left out."""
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


_GOOD, _BAD, _BAR, _GRID, _QUIET, _INK = "#1d5fa8", "#c62828", "#d3e3f3", "#dde4ea", "#5b6875", "#1b2733"
_WIDTH, _LABELS, _ROW, _MAP = 480, 185, 24, 300
_LONGEST_LABEL = 27


def _step(span: float) -> float:
    """A round tick step, of which up to five cover the span."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    return next(unit * each for each in (1, 2, 5, 10) if span <= 5 * unit * each * (1 + 1e-9))


def _figure(caption: str, height: float, *shapes: str) -> Markup:
    return tag("figure", tag("figcaption", caption), tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", role="img"))


def _label(number: int, group: Group, groups: Sequence[Group]) -> str:
    """A group's label. Its row number comes first, as names may be alike or cut short."""
    shared = any(each.scenario == group.scenario and each.vehicle != group.vehicle for each in groups)
    return f"{number}. {group.scenario}{f', {group.vehicle}' * shared}"


def _strips(measure: Measure, groups: Sequence[Group]) -> Markup:
    """A strip plot with a row for each group: a bar to its mean, and a dot for each run."""
    most = max((found["max"] for each in groups if (found := each.statistics(measure))), default=0.0)
    step = max(_step(max(most, 0.01)), float(measure.decimals == 0))
    ticks, bottom = max(math.ceil(most / step), 1), _ROW * len(groups) + 4

    def x(value: float) -> float:
        return round(_LABELS + (_WIDTH - _LABELS - 20) * value / (ticks * step), 1)

    shapes = []
    for value in (index * step for index in range(ticks + 1)):
        shapes.append(tag("line", x1=x(value), x2=x(value), y1=2, y2=bottom, stroke=_GRID))
        shapes.append(tag("text", f"{value:g}", x=x(value), y=bottom + 14, text_anchor="middle", fill=_QUIET))
    for row, group in enumerate(groups):
        y, label = _ROW * row + _ROW // 2 + 2, _label(row + 1, group, groups)
        short = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
        shapes.append(tag("text", short, tag("title", label), x=0, y=y + 4, fill=_INK))
        if found := group.statistics(measure):
            shapes.append(tag("rect", x=x(0), y=y - 8, width=round(x(found["mean"]) - x(0), 1), height=16, fill=_BAR))
        for run, entry in zip(group.runs, group.entries, strict=True):
            if (value := measure.of(entry)) is not None:
                hint, color = (
                    tag("title", f"Seed {run.seed}: {measure.text(value, '')}"),
                    _GOOD if run.success else _BAD,
                )
                shapes.append(tag("circle", hint, cx=x(value), cy=y, r=4, fill=color, fill_opacity=0.7))
    return _figure(measure.title, bottom + 20, *shapes)


def _tracks(label: str, group: Group) -> Markup | None:
    tracks = [(run, run.tracks[group.vehicle]) for run in group.runs if group.vehicle in run.tracks]
    if not tracks:
        return None
    route = [tracks[0][1][0], *tracks[0][0].waypoints.get(group.vehicle, [])]
    east, north = zip(*route, *(point for _, track in tracks for point in track), strict=True)
    middle = (min(east) + max(east)) / 2, (min(north) + max(north)) / 2
    scale = min((_WIDTH - 50) / max(max(east) - min(east), 1.0), (_MAP - 64) / max(max(north) - min(north), 1.0))

    def place(point: Point) -> Point:
        x, y = _WIDTH / 2 + scale * (point[0] - middle[0]), _MAP / 2 - 8 - scale * (point[1] - middle[1])
        return round(x, 1), round(y, 1)

    def line(points: list[Point], *content: str, **keys: object) -> Markup:
        return tag(
            "polyline", *content, points=" ".join("{},{}".format(*place(p)) for p in points), fill="none", **keys
        )

    shapes = [tag("rect", width=_WIDTH, height=_MAP, rx=6, fill="#f3f7fa")]
    shapes.append(line(route, stroke=_QUIET, stroke_dasharray="5 4"))
    for run, track in tracks:
        hint, color = tag("title", f"Seed {run.seed}"), _GOOD if run.success else _BAD
        shapes.append(line(track, hint, stroke=color, stroke_width=1.4, stroke_opacity=0.7))
    for number, (x, y) in enumerate(map(place, route)):
        shapes.append(tag("circle", cx=x, cy=y, r=4, fill="white" if number else _INK, stroke=_INK))
        shapes += [tag("text", str(number), x=x + 6, y=y - 6, fill=_INK)] if 0 < number <= 40 else []
    bar = _step(_WIDTH / scale / 2)
    shapes.append(tag("path", d=f"M12 {_MAP - 16}v5h{bar * scale:.1f}v-5", fill="none", stroke=_INK))
    shapes.append(tag("text", f"{bar:g} m", x=round(18 + bar * scale, 1), y=_MAP - 9, fill=_INK))
    return _figure(label, _MAP, *shapes)


def _cell(group: Group, measure: Measure) -> str:
    if not (found := group.statistics(measure)):
        return NOTHING
    low, high = (measure.text(found[key], "") for key in ("min", "max"))
    mean = f"{found['mean']:.{measure.decimals or int(low != high)}f}"
    return mean if low == high else tag("span", mean, tag("small", f"{low}{NOTHING}{high}", class_="whole"))


def render_comparison(groups: Sequence[Group]) -> bytes:
    measures = [each for each in MEASURES if any(group.statistics(each) for group in groups)]
    titles = [each.title for each in measures]
    by_group = [
        (
            str(number),
            tag("span", group.scenario, *(tag("small", each) for each in group.settings), class_="whole"),
            tag("span", group.vehicle, tag("small", group.entries[0]["domain"])),
            f"{group.successes} of {len(group.runs)}",
            *(_cell(group, each) for each in measures),
        )
        for number, group in enumerate(groups, start=1)
    ]
    by_run = [
        (
            str(number),
            tag("span", str(run.folder), *(tag("small", each) for each in run.faults), class_="whole"),
            str(run.seed),
            "success" if run.success else tag("b", "failed", style=f"color: {_BAD}"),
            *(each.text(each.of(entry), NOTHING) for each in measures),
        )
        for number, group in enumerate(groups, start=1)
        for run, entry in zip(group.runs, group.entries, strict=True)
    ]
    maps = [found for row, each in enumerate(groups) if (found := _tracks(_label(row + 1, each, groups), each))]
    count = len({run.folder for group in groups for run in group.runs})
    body = [
        tag("h1", title := f"{count} run{'s' * (count != 1)} compared"),
        aside("Each figure is the mean over a scenario's seeds, with the least and the greatest beneath it."),
        aside("Time is that of the last task, in the runs where the vehicle did them all."),
        table(("", "Scenario", "Vehicle", "Succeeded", *titles), by_group),
        tag("h2", "Figures"),
        aside("A bar is a mean, and a dot is a run: red if it failed."),
        tag("div", *(_strips(each, groups) for each in measures), class_="charts"),
    ]
    if maps:
        body += [tag("h2", "Tracks"), aside("From above, with north up. The dashed line joins the waypoints.")]
        body.append(tag("div", *maps, class_="charts"))
    body += [tag("h2", "Runs"), table(("", "Folder", "Seed", "Result", *titles), by_run)]
    return page(title, body, COMPARISON_VERSION)
