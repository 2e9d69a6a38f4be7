"""The input and output of every survey reader: import options, a file's raw soundings and metadata, and cropping."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from halocline._errors import InputError
from halocline._frames import Array

ZSense = Literal["depth", "elevation"]
Unit = Literal["m", "cm", "mm", "ft", "us-ft", "fathom"]
Decimal = Literal["comma", "point"]
MeshKind = Literal["grid", "triangles"]

METERS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us-ft": 1200 / 3937, "fathom": 1.8288}
LOCAL = "local"
"""The --crs of a survey that is not georeferenced."""


@dataclass(frozen=True)
class SurveyOptions:
    crs: str | None = None
    z: ZSense | None = None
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


MAX_POINTS = 50_000_000
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class SurveySource:
    """A file being imported, with its options, progress callback and notes for the user."""

    path: Path
    options: SurveyOptions
    progress: Callable[[str], None] = lambda _: None
    notes: list[str] = field(default_factory=list)

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"{self.path}: {cause}")

    def check_count(self, count: int, what: str, hint: str = "Take a part of it with --crop.") -> None:
        if count > MAX_POINTS:
            self.fail(f"has {count:,} {what}, and the limit is {MAX_POINTS:,}. {hint}")

    def sidecar(self, *suffixes: str) -> Path | None:
        """The file of the same name with one of these endings, in either case."""
        spellings = (self.path.with_suffix(each) for suffix in suffixes for each in (suffix, suffix.upper()))
        return next((path for path in spellings if path.is_file()), None)

    @contextmanager
    def parse_errors(self, kind: str) -> Iterator[None]:
        """Turn a third-party parser's errors, which may be of any class for a damaged file, into `InputError`."""
        try:
            yield
        except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            cause = "".join(filter(str.isprintable, " ".join(str(error.__cause__ or error).split())))[:200]
            self.fail(f"cannot be read as {kind}: {cause.rstrip('.') or type(error).__name__}.")


class ColumnNames(NamedTuple):
    """The columns, fields, variables or band that were read. None where the format leaves no choice."""

    east: str | None = None
    north: str | None = None
    height: str | None = None


@dataclass
class Soundings:
    """A survey file's raw soundings, in its own coordinates and units, with the metadata that it gives."""

    x: Array
    y: Array
    z: Array
    """NaN where the file has no data."""
    crs: Any = None
    """Anything that pyproj reads."""
    order: Literal["known", "x, y", "north first", "unknown"] = "known"
    """Whether x is sure to be the easting. Some nations call their northing x. It is "north first" where --columns
    gives a heading such as "Latitude" for east."""
    degrees: bool = False
    """The file calls x and y longitude and latitude."""
    sense: ZSense | None = None
    """The sign convention that the format or its metadata define."""
    sense_hint: ZSense | None = None
    """The sign convention that a name suggests."""
    z_unit: str | None = None
    """A key of METERS, or the file's own word if it is none of them."""
    xy_unit: str | None = None
    one_unit: bool = False
    """The format has one unit for all three axes, unless it says otherwise."""
    columns: tuple[str, ...] | None = None
    """What --columns would call x, y and z, if they came from columns."""
    used: ColumnNames = field(default_factory=ColumnNames)
    pitch: tuple[float, float] | None = None
    """The spacing of a grid's nodes, in the units of x and y."""
    areas: bool = False
    """The nodes are the middles of cells, whose edges are the extent."""
    coarseness: Array | None = None
    """Where the pitch varies, each node's as a multiple of `pitch`."""
    left_out: int = 0
    """Points that the reader skipped because of --crop or their class."""

    def select(self, index: Mask | NDArray[np.intp]) -> None:
        if index.dtype == bool and index.all():
            return
        self.x = self.x[index]
        self.y = self.y[index]
        self.z = self.z[index]
        self.coarseness = None if self.coarseness is None else self.coarseness[index]


def in_crop_x(source: SurveySource, x: Array, degrees: bool) -> Mask:
    """Which x are inside --crop. Longitudes match modulo 360 degrees."""
    if (crop := source.options.crop) is None:
        return np.ones(x.shape, dtype=bool)
    west, _, east, _ = crop
    if degrees:
        return (x - west + 1e-9) % 360.0 <= ((east - west) % 360.0 or 360.0) + 2e-9
    return (x >= west) & (x <= east)


def in_crop_y(source: SurveySource, y: Array) -> Mask:
    crop = source.options.crop
    return np.ones(y.shape, dtype=bool) if crop is None else (y >= crop[1]) & (y <= crop[3])


def check_overlap(source: SurveySource, overlaps: bool, x: Array, y: Array) -> None:
    if not overlaps:
        source.fail(
            f"has nothing inside --crop, which takes WEST,SOUTH,EAST,NORTH in the file's own coordinates. "
            f"It covers {x.min():.10g},{y.min():.10g},{x.max():.10g},{y.max():.10g}."
        )


def crop_window(source: SurveySource, x: Array, y: Array, degrees: bool) -> tuple[slice, slice]:
    """The rows and the columns of a grid with these axes that are to be read."""
    rows, columns = np.flatnonzero(in_crop_y(source, y)), np.flatnonzero(in_crop_x(source, x, degrees))
    check_overlap(source, bool(len(rows) and len(columns)), x, y)
    source.check_count(int(rows[-1] + 1 - rows[0]) * int(columns[-1] + 1 - columns[0]), "cells")
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
