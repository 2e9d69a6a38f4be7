"""Helpers for the SVG charts. They are SVG so that the browser draws names in any script."""

import math

from halocline._report.html import Markup, tag

GOOD, BAD, BAR, GRID, MUTED, INK = "#1d5fa8", "#c62828", "#d3e3f3", "#dde4ea", "#5b6875", "#1b2733"
WIDTH = 480


def tick_step(span: float) -> float:
    """A round tick step, of which up to five cover the span."""
    unit = 10.0 ** math.floor(math.log10(span / 5))
    return next(unit * each for each in (1, 2, 5, 10) if span <= 5 * unit * each * (1 + 1e-9))


def figure(caption: str, height: float, *shapes: str, width: float = WIDTH) -> Markup:
    return tag("figure", tag("figcaption", caption), tag("svg", *shapes, viewBox=f"0 0 {width} {height}", role="img"))


def label(text: str, limit: int, **attributes: object) -> Markup:
    """A text element that loses its middle if it is over `limit` characters, and shows the whole under the pointer."""
    short = text if len(text) <= limit else f"{text[: limit // 3]}…{text[limit // 3 + 1 - limit :]}"
    return tag("text", short, tag("title", text), **attributes)
