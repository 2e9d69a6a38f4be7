"""The options of `halocline import survey`, which add to or override the file's metadata."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Sense = Literal["depth", "elevation"]
Unit = Literal["m", "cm", "mm", "ft", "us-ft", "fathom"]
Decimal = Literal["comma", "point"]
MeshKind = Literal["grid", "triangles"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "fathom": 1.8288}
LOCAL = "local"
"""The --crs of a survey that is not georeferenced."""


@dataclass(frozen=True)
class Options:
    crs: str | None = None
    z: Sense | None = None
    columns: tuple[str, ...] | None = None
    """East, north and height, by name or by number from 1."""
    layer: str | None = None
    """The band or variable of a grid, or the field of a shapefile, that holds the heights."""
    z_units: Unit | None = None
    xy_units: Unit | None = None
    decimal: Decimal | None = None
    no_data: tuple[float, ...] | None = None
    """Replaces the automatic detection of no-data values."""
    classes: tuple[int, ...] | None = None
    crop: tuple[float, ...] | None = None
    """West, south, east and north, in the file's coordinates."""
    keep_outliers: bool = False
    water_level: float = 0.0
    """An elevation over the survey's datum [m]."""
    cell: float | None = None
    mesh: MeshKind | None = None
    orthophoto: Path | None = None
    populate: bool = False
    seed: int = 0
    force: bool = False
