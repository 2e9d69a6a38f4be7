"""A sweep's plots by parameter, as SVG: success rate, score and time against each key, and a heat map of two keys."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from halocline._report.html import Markup, note, table, tag
from halocline._report.outcomes import (
    STATISTICS_HEAD,
    Outcome,
    Parameter,
    group_by,
    statistics_cells,
    summarise_outcomes,
)
from halocline._report.svg import GOOD, GRID, INK, MUTED, figure, label, tick_step

_COLORS = (GOOD, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
"""After Okabe and Ito's palette, which colour-blind readers can tell apart."""
MAX_SERIES = len(_COLORS)
_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 320, 44, 310, 8, 178
_CHARACTER = 6.4
"""About the width of one, at the charts' font size."""
_MAX_TICK_LABEL, _MAX_HEAT_CELLS = 18, (12, 40)
KEY_TO_PLOTS = (
    "A dot is a rate or a mean. A bar is the rate's 95 % Wilson interval, or runs from the least to the greatest. "
    "Time is that of the runs that succeeded."
)

Estimate = tuple[float, float, float]
"""A value, and the lower and upper ends of its bar."""


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e100


def _as_numbers(parameter: Parameter) -> tuple[str, list[float]] | None:
    """The axis's title and each value's number, for numbers or for vectors that differ in only one component."""
    values = parameter.values
    if all(map(_is_number, values)):
        return parameter.key, list(values)
    if all(isinstance(each, list) and len(each) == len(values[0]) and all(map(_is_number, each)) for each in values):
        varied = [index for index, column in enumerate(zip(*values, strict=True)) if len(set(column)) > 1]
        if len(varied) == 1:
            return f"{parameter.key}[{varied[0]}]", [each[varied[0]] for each in values]
    return None


def _round_ticks(low: float, high: float) -> list[float]:
    """Round values, from at most `low` to at least `high`."""
    step = tick_step(max(high - low, 1e-9 * abs(high), 1e-100))
    first = math.floor(low / step + 1e-9)
    return [index * step for index in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]


@dataclass(frozen=True)
class _Axis:
    """A horizontal axis. Places are in the chart's units."""

    title: str
    places: dict[str, float]
    """By each value's text."""
    ticks: list[tuple[float, str]]
    is_numeric: bool

    @property
    def spacing(self) -> float:
        return min((b - a for a, b in pairwise(sorted(self.places.values()))), default=_RIGHT - _LEFT)


def _make_axis(parameter: Parameter) -> _Axis:
    count, found = len(parameter.values), _as_numbers(parameter)
    if found is None or min(found[1]) == max(found[1]):
        step = (_RIGHT - _LEFT) / count
        places = {text: _LEFT + step * (index + 0.5) for index, text in enumerate(parameter.texts)}
        ticks = [(place, text) for text, place in places.items()][:: math.ceil(count / 14)]
        return _Axis(parameter.key, places, ticks, False)
    title, numbers = found
    low, high = min(numbers), max(numbers)
    is_log = count > 2 and low > 0 and high >= 100 * low and sorted(numbers)[(count - 1) // 2] < high / 5
    scale: Callable[[float], float] = math.log10 if is_log else float

    def place(value: float) -> float:
        return _LEFT + 22 + (_RIGHT - _LEFT - 44) * (scale(value) - scale(low)) / (scale(high) - scale(low))

    ticks = [(place(value), f"{value:g}") for value in sorted(numbers)]
    if any(b - a < _CHARACTER * (len(one) + len(other) + 2) / 2 for (a, one), (b, other) in pairwise(ticks)):
        marks = _round_ticks(scale(low), scale(high))
        marks = [10.0**each for each in marks if abs(each - round(each)) < 1e-9] if is_log else marks
        ticks = [(place(value), f"{value:g}") for value in marks if _LEFT <= place(value) <= _RIGHT]
    places = dict(zip(parameter.texts, map(place, numbers), strict=True))
    return _Axis(title + " (log scale)" * is_log, places, ticks, True)


def _rate(found: Mapping[str, Any]) -> Estimate:
    low, high = found["success_interval"]
    return 100 * found["success_rate"], 100 * low, 100 * high


def _spread(key: str) -> Callable[[Mapping[str, Any]], Estimate | None]:
    return lambda found: None if (of := found[key]) is None else (of["mean"], of["min"], of["max"])


_RATE, _TIME = "Success rate (%)", "Time to succeed (s)"
_MEASURES: dict[str, Callable[[Mapping[str, Any]], Estimate | None]] = {
    _RATE: _rate,
    "Score": _spread("score"),
    _TIME: _spread("time_to_succeed"),
}


def _draw_axis(axis: _Axis) -> tuple[list[Markup], float]:
    """The axis's labels, and the height of a chart that has them."""
    longest = _CHARACTER * min(max((len(text) for _, text in axis.ticks), default=0), _MAX_TICK_LABEL)
    is_slanted = not axis.is_numeric and longest + 6 > axis.spacing
    shapes, y = [], _BOTTOM + 16
    for x, text in ((round(x, 1), text) for x, text in axis.ticks):
        slant = {"text_anchor": "end", "transform": f"rotate(-55 {x} {y - 4})"} if is_slanted else {}
        shapes.append(tag("line", x1=x, x2=x, y1=_BOTTOM, y2=_BOTTOM + 4, stroke=MUTED))
        shapes.append(label(text, _MAX_TICK_LABEL, x=x, y=y, fill=MUTED, **{"text_anchor": "middle"} | slant))
    y += 18 + round(0.82 * longest) * is_slanted
    shapes.append(label(axis.title, 44, x=(_LEFT + _RIGHT) / 2, y=y, text_anchor="middle", fill=INK))
    return shapes, y + 6


def _error_bar_chart(title: str, axis: _Axis, series: Sequence[Mapping[str, Estimate | None]]) -> Markup:
    """An error-bar chart. Each series has an estimate, or none, by value."""
    ends = [end for each in series for estimate in each.values() for end in estimate or ()]
    lowest, highest = min(ends, default=0.0), max(ends, default=0.0)
    if title == _TIME:
        # Times differ little beside their size, so this axis need not start at zero.
        ticks = _round_ticks(min(lowest, 0.95 * highest), highest or 1.0)
    else:
        ticks = _round_ticks(min(lowest, 0.0), 100.0 if title == _RATE else max(highest, 0.0) or 1.0)

    def y(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    shapes, height = _draw_axis(axis)
    for value in ticks if ends else ticks[:1]:
        shapes.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=y(value), y2=y(value), stroke=GRID))
        shapes.append(tag("text", f"{value:g}", x=_LEFT - 6, y=y(value) + 4, text_anchor="end", fill=MUTED))
    if not ends:
        shapes.append(tag("text", "No run succeeded", x=(_LEFT + _RIGHT) / 2, y=90, text_anchor="middle", fill=MUTED))
    # Series are set a little apart, so that one's bars do not hide another's.
    dodge, radius = min(7.0, 0.6 * axis.spacing / len(series)), 3.5 if len(axis.places) <= 25 else 2
    for index, (estimates, color) in enumerate(zip(series, _COLORS, strict=False)):
        shift, path, pen = dodge * (index - (len(series) - 1) / 2), "", "M"
        for text in sorted(estimates, key=axis.places.__getitem__):
            if (estimate := estimates[text]) is None:
                pen = "M"
                continue
            x, (value, low, high) = round(axis.places[text] + shift, 1), estimate
            path, pen = f"{path}{pen}{x} {y(value)}", "L"
            bar = f"M{x - 3:.1f} {y(low)}h6m-3 0V{y(high)}m-3 0h6"
            shapes.append(tag("path", d=bar, stroke=color, stroke_opacity=0.6, fill="none"))
            hint = tag("title", f"{text}: {value:.4g} ({low:.4g} to {high:.4g})")
            shapes.append(tag("circle", hint, cx=x, cy=y(value), r=radius, fill=color))
        if axis.is_numeric:
            shapes.append(tag("path", d=path, stroke=color, stroke_width=1.5, fill="none", pointer_events="none"))
    return figure(title, height, *shapes, width=_WIDTH)


def plot_by_parameter(parameter: Parameter, series: Mapping[str, Sequence[Outcome]]) -> list[Markup]:
    """The three charts against one parameter, with a legend if there are several series. Up to `MAX_SERIES` fit."""
    axis = _make_axis(parameter)
    found = [
        {text: summarise_outcomes(group) for (text,), group in group_by(outcomes, parameter.key).items()}
        for outcomes in series.values()
    ]
    charts = (
        _error_bar_chart(title, axis, [{text: read(stats) for text, stats in each.items()} for each in found])
        for title, read in _MEASURES.items()
    )
    entries = [
        tag("span", tag("b", "\N{BLACK CIRCLE} ", style=f"color: {color}"), name)
        for name, color in zip(series, _COLORS, strict=False)
    ]
    return [tag("p", *entries, class_="legend")] * (len(series) > 1) + [tag("div", *charts, class_="charts three")]


def _heat_map(rows: Parameter, columns: Parameter, outcomes: Sequence[Outcome]) -> Markup:
    """The success rate for each pair of values, as a table that is shaded from white to blue."""
    groups = group_by(outcomes, rows.key, columns.key)

    def cell(row: str, column: str) -> Markup:
        if not (group := groups.get((row, column))):
            return tag("td")
        rate = (succeeded := sum(each.success for each in group)) / len(group)
        style = f"background: rgba(29, 95, 168, {0.04 + 0.96 * rate:.2f}); color: {'white' if rate > 0.65 else INK}"
        return tag("td", f"{succeeded} of {len(group)}", style=style)

    head = [
        tag("tr", tag("th"), tag("th", columns.key, colspan=len(columns.texts))),
        tag("tr", tag("th", rows.key), *(tag("th", text) for text in columns.texts)),
    ]
    body = (tag("tr", tag("th", row), *(cell(row, column) for column in columns.texts)) for row in rows.texts)
    return tag("div", tag("table", *head, *body, class_="heat"), class_="table")


def parameter_sections(
    parameters: Sequence[Parameter], outcomes: Sequence[Outcome], heading: str = "h2"
) -> list[Markup]:
    """One sweep's plots. Of two keys, each has a series for each of the other's values; more keys are pooled."""
    varied = [each for each in parameters if len(each.values) > 1] or list(parameters[:1])
    parts = []
    if len(varied) == 2:
        columns, rows = sorted(varied, key=lambda each: len(each.values))
        if len(columns.values) <= _MAX_HEAT_CELLS[0] and len(rows.values) <= _MAX_HEAT_CELLS[1]:
            parts += [tag(heading, "Runs that succeeded"), _heat_map(rows, columns, outcomes)]
    for parameter in varied:
        others = [each for each in varied if each is not parameter]
        parts.append(tag(heading, f"By {parameter.key}"))
        series: Mapping[str, Sequence[Outcome]] = {"": outcomes}
        if len(others) == 1 and len(others[0].values) <= MAX_SERIES:
            series = {f"{others[0].key}={text}": group for (text,), group in group_by(outcomes, others[0].key).items()}
        elif others:
            parts.append(note(f"Pooled over {', '.join(each.key for each in others)}."))
        parts += plot_by_parameter(parameter, series)
    return parts


def combinations_table(parameters: Sequence[Parameter], outcomes: Sequence[Outcome]) -> Markup:
    keys = [each.key for each in parameters]
    rows = (
        (*texts, *statistics_cells(summarise_outcomes(group))) for texts, group in group_by(outcomes, *keys).items()
    )
    return table((*keys, *STATISTICS_HEAD), rows)
