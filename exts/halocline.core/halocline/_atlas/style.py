"""What the maps and the charts share."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib import patheffects

from halocline import __version__

INK, QUIET, TAPE = "#1b2733", "#5b6875", "#ffd91a"
UNMEASURED = "not measured: a filled gap"
_SETTINGS = {
    # Users' titles may hold dollar signs.
    "text.parse_math": False,
    "font.size": 9.5,
    "hatch.linewidth": 0.6,
    **dict.fromkeys(("text.color", "axes.edgecolor", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), QUIET),
}


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def halo(width: float, color: str = "white") -> list[Any]:
    return [patheffects.withStroke(linewidth=width, foreground=color)]


def shortened(text: str, most: int) -> str:
    line = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "\N{HORIZONTAL ELLIPSIS}"


def encoded(figure: Any, suffix: str) -> bytes:
    """As a PNG or else a JPEG."""
    data = io.BytesIO()
    if suffix == ".png":
        figure.savefig(data, format="png", metadata={"Software": f"Halocline {__version__}"})
    else:
        figure.savefig(data, format="jpeg", pil_kwargs={"quality": 88, "subsampling": 0})
    return data.getvalue()
