"""The output of every survey reader: a file's raw coordinates and its metadata."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from halocline._errors import InputError
from halocline._frames import Array
from halocline._importers.survey.options import Options, Sense

MAX_POINTS = 50_000_000
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Source:
    """A file being imported, with its options, progress callback and notes for the user."""

    path: Path
    options: Options
    progress: Callable[[str], None] = lambda _: None
    notes: list[str] = field(default_factory=list)

    def fail(self, cause: str) -> NoReturn:
        raise InputError(f"{self.path}: {cause}")

    def check_count(self, count: int, what: str, cure: str = "Take a part of it with --crop.") -> None:
        if count > MAX_POINTS:
            self.fail(f"has {count:,} {what}, and the limit is {MAX_POINTS:,}. {cure}")

    def beside(self, *suffixes: str) -> Path | None:
        """The file of the same name with one of these endings, in either case."""
        spellings = (self.path.with_suffix(each) for suffix in suffixes for each in (suffix, suffix.upper()))
        return next((path for path in spellings if path.is_file()), None)

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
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
    sense: Sense | None = None
    """The sign convention that the format or its metadata define."""
    called: Sense | None = None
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

    def keep(self, kept: Mask | NDArray[np.intp]) -> None:
        if kept.dtype == bool and kept.all():
            return
        self.x = self.x[kept]
        self.y = self.y[kept]
        self.z = self.z[kept]
        self.coarseness = None if self.coarseness is None else self.coarseness[kept]
