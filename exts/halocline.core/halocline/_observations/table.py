"""The table of observations: its column roles, and its length, health, text and photo cells."""

import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from halocline._errors import suggest
from halocline._observations.coordinates import AXES, CoordinateSystem, Fix
from halocline._spec.files import is_file
from halocline._spec.observations import Health, Percent
from halocline._spec.schema import ConfigPath, describe, parse
from halocline._tables.dialect import sniff_by_header
from halocline._tables.headings import UNIT_SPELLINGS, split_words
from halocline._tables.numbers import NumberColumn, is_blank, normalize, parse_number
from halocline._tables.reader import read_rows

MAX_COLUMNS, MAX_PHOTOS, MAX_TEXT = 200, 20, 10_000
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")
_LENGTH_UNITS = {"m": 1.0, "ft": 0.3048, "cm": 0.01}
METRES = {word: metres for unit, metres in _LENGTH_UNITS.items() for word in UNIT_SPELLINGS[unit].split()}
_UNIT_CELLS = {*METRES, "", "-", "%", "°", "deg", "degrees"}
_NAMES = {
    "latitude": "latitude|lat|north latitude|latitude n|lat n",
    "longitude": "longitude|lon|long|lng|east longitude|longitude e|lon e|long e",
    "easting": "easting|eastings|east|e|utm x|x utm|utm e|utm easting|easting utm",
    "northing": "northing|northings|north|n|utm y|y utm|utm n|utm northing|northing utm",
    "x": "x|local x|x local",
    "y": "y|local y|y local",
    "depth": "depth|water depth",
    "z": "z|local z|z local",
    "title": "title|name|label|site name|site|station name|station|waypoint|point|marker|colony|id",
    "text": "text|description|desc|notes|note|comments|comment|remarks|remark|caption|observation",
    "photos": "photos|photo|images|image|pictures|picture|img|photograph|photographs",
    "health": "health|coral health|health status|healthy|healthy coral|coral condition|condition",
    "transect": "transect|transect name|transect id|transect no|transect number",
    "distance": "distance|dist|tape|tape distance|distance along|distance along tape|distance along transect|chainage",
    "bearing": "bearing|heading|azimuth|transect bearing|true bearing",
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split("|"))}
_COORDINATES = [axis for axes in AXES.values() for axis in axes]
_STOP_WORDS = {"the", "of", "in", "deg", "degrees", "dd", "dms", "ddm", "decimal", "dec", "wgs", "84", "gps"}
_STOP_WORDS |= {"coord", "coordinate", "pos", "position", "start", "end", "percent", "pct", "true", "on"}
_ENDS = ("", "end ")
_FILE_WORDS = {"file", "files", "filename", "path", "name"}
_HEALTH = {name: name for name in get_args(Health)}
_HEALTH |= dict.fromkeys(("live", "alive", "normal", "unbleached"), "healthy")
_HEALTH |= dict.fromkeys(("paling", "partly bleached", "partially bleached"), "pale")
_HEALTH |= dict.fromkeys(("bleaching", "fully bleached"), "bleached") | {"disease": "diseased"}
_HEALTH |= dict.fromkeys(("recently dead", "old dead", "dead with algae"), "dead")


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    metres: float = 1.0
    """Metres in the column's unit."""
    words: frozenset[str] = frozenset()


def _role(words: list[str]) -> tuple[str, int] | None:
    """A heading's role and its rank, which is lowest for the plainest name."""
    significant = [word for word in words if word not in _STOP_WORDS and word not in METRES]
    numberless = " ".join(word for word in significant if not word.isdigit() and word not in _FILE_WORDS)
    if _ROLES.get(numberless, ("", 0))[0] == "photos":
        return "photos", 0
    role, rank = _ROLES.get(" ".join(significant), ("", 0))
    if "end" in words:
        return (f"end {role}", rank) if role in _COORDINATES else None
    return (role, rank) if role else None


def _has_position(headings: Sequence[str]) -> bool:
    roles = {found[0] for heading in headings if len(heading) < 100 and (found := _role(split_words(heading)))}
    return any(roles.issuperset(pair) for pair in (*AXES.values(), ("transect", "distance")))


class Headings:
    """Assigns roles to columns. Each role but photos has one column; columns with no role are details."""

    def __init__(self, headings: Sequence[str], place: ConfigPath) -> None:
        self.photos: list[Column] = []
        self.details: list[Column] = []
        candidates: dict[str, list[tuple[int, Column]]] = {}
        for index, heading in enumerate(" ".join(each.split()) for each in headings):
            words = split_words(heading)
            column = Column(index, heading, next((METRES[w] for w in words if w in METRES), 1.0), frozenset(words))
            role, rank = _role(words) or ("", 0)
            if role == "photos":
                self.photos.append(column)
            elif heading:
                candidates.setdefault(role, []).append((rank, column))
        self.details += [column for _, column in candidates.pop("", [])]
        # These mean something else alone: N is often a count, and a distance may be from the shore.
        needs = {"distance": "transect", "bearing": "distance"}
        needs |= {f"{end}{a}": f"{end}{b}" for pair in AXES.values() for a, b in (pair, pair[::-1]) for end in _ENDS}
        for role, other in needs.items():
            if other not in candidates:
                self.details += [column for _, column in candidates.pop(role, [])]
        self.roles: dict[str, Column] = {}
        for role, columns in candidates.items():
            (best, first), *rest = sorted(columns, key=lambda each: each[0])
            if rest and (rest[0][0] == best or role not in ("title", "text", "health", "transect")):
                both = f"{describe(first.heading)} and {describe(rest[0][1].heading)}"
                place.fail(f"has two columns for the {role}, {both}. Rename one.")
            self.roles[role] = first
            self.details += [column for _, column in rest]
        self.details.sort(key=lambda column: column.index)

    def pairs(self, end: str) -> list[tuple[CoordinateSystem, Column, Column]]:
        """The columns that give a position, in order of precedence."""
        found = [(system, end + east, end + north) for system, (east, north) in AXES.items()]
        return [(system, self.roles[east], self.roles[north]) for system, east, north in found if east in self.roles]


def _split_unit(cell: str) -> tuple[str, str]:
    text = normalize(cell).rstrip("°")
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz% ")
    return number, text[len(number) :].strip()


class NumberCells:
    """Parser of a table's numeric cells, which resolves 1,234 by the table's other numbers."""

    def __init__(self, cells: dict[Column, list[str]]) -> None:
        self._columns = {column: NumberColumn() for column in cells}
        for column, own in cells.items():
            for number in filter(None, (parse_number(_split_unit(cell)[0]) for cell in own)):
                self._columns[column].append(number)

    def read(self, cell: str, column: Column, place: ConfigPath, units: dict[str, float] | None) -> float:
        """Parse a cell, by default as a length. `units` has the factor for each unit suffix, and for none."""
        (text, unit), units = _split_unit(cell), units or {"": column.metres, **METRES}
        if not (number := parse_number(text)) or unit not in units:
            place.fail(f"must be a number, not {describe(cell)}.")
        mark = number.ambiguous
        if (thousands := mark and self._columns[column].separates_thousands(mark, self._columns.values())) is None:
            place.fail(f'is ambiguous: write "{text}" as {text.replace(mark, "")}, or as {text}0 for a decimal.')
        return float(parse(float, round(number.value * 1000) if thousands else number.value, place)) * units[unit]


def is_percentage(cells: Iterable[str]) -> bool:
    """Whether bare numbers among these are too large for a fraction or a score."""
    return any(re.fullmatch(r"\d{2,3}([.,]\d*)?", cell) and float(cell.replace(",", ".")) > 10 for cell in cells)


def are_health_words(cells: Iterable[str]) -> bool:
    return all(is_blank(cell) or _health_key(cell) in _HEALTH for cell in cells)


def _health_key(cell: str) -> str:
    return " ".join(cell.lower().replace("_", " ").split())


def read_health(cell: str, percentages: bool, place: ConfigPath) -> dict[str, Any]:
    """A health cell, as keys of `Notes`."""
    if is_blank(cell):
        return {}
    if (words := _health_key(cell)) in _HEALTH:
        return {"health": _HEALTH[words]}
    if not re.match(r"[-+.,]?\d", cell):
        place.fail(f"cannot be {describe(cell)}. {suggest(words[:60], get_args(Health))} Or give a percentage.")
    if not (number := parse_number(normalize(cell).rstrip("% "))):
        place.fail(f"must be a number, not {describe(cell)}.")
    if "%" not in cell and not percentages:
        cure = 'Give the percentage that is healthy, with "%" in the heading or after the number.'
        place.fail(f"is {cell}, which could be a fraction or a score. {cure}")
    return {"healthy_percent": parse(Percent, number.value, place)}


def read_text(cell: str, place: ConfigPath) -> str:
    """A cell's text, with its line breaks and without other control characters."""
    if len(cell) > MAX_TEXT:
        place.fail(f"has {len(cell):,} characters; the limit is {MAX_TEXT:,}.")
    text = "\n".join(line.rstrip() for line in cell.replace("\t", " ").replace("\xa0", " ").splitlines())
    kept = (letter for letter in text if letter == "\n" or unicodedata.category(letter) not in ("Cc", "Cs"))
    return unicodedata.normalize("NFC", "".join(kept)).strip()


def read_photos(cell: str, place: ConfigPath) -> list[str]:
    """The absolute paths of the photos that a cell names."""
    if is_blank(cell):
        return []
    ends = "|".join(re.escape(suffix) for suffix in PHOTO_SUFFIXES)
    # Only a delimiter after a file suffix ends a name, since names hold commas too.
    names = re.sub(rf"({ends})[ ]*[;,|]", "\\1\n", read_text(cell, place), flags=re.IGNORECASE).splitlines()
    return [str(_find_photo(name.strip(' "'), place).resolve()) for name in names if name.strip()]


def _find_photo(name: str, place: ConfigPath) -> Path:
    if re.match(r"https?://", name, re.IGNORECASE):
        place.fail(f"names a web address, {describe(name)}. Save the photo beside this file, and name that.")
    if not name.lower().endswith(PHOTO_SUFFIXES):
        place.fail(f"must name a JPEG, PNG, WebP, TIFF, BMP or GIF file with its ending, not {describe(name)}.")
    wanted = place.folder / name.replace("\\", "/")
    if not is_file(path := wanted if is_file(wanted) else _find_ignoring_case(wanted)):
        place.fail(f"names a photo that does not exist: {wanted}")
    return path


def _find_ignoring_case(path: Path) -> Path:
    """Case-insensitive lookup, as on Windows and macOS, where only one file matches."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        try:
            matches = [] if (found / part).exists() else [e for e in found.iterdir() if folded(e.name) == folded(part)]
        except OSError:
            return path
        found = matches[0] if len(matches) == 1 else found / part
    return found


@dataclass(frozen=True)
class Row:
    place: ConfigPath
    cells: list[str]
    fixes: tuple[Fix, ...] = ()
    """A GeoJSON feature's point, or the vertices of its line."""


@dataclass(frozen=True)
class Table:
    place: ConfigPath
    """The location of the header row."""
    headings: list[str]
    rows: list[Row]


def read_table(text: str, place: ConfigPath) -> Table:
    lines = io.StringIO(text, newline=None).readlines()
    if not (dialect := sniff_by_header(lines, lambda cells: _has_position(cells[: MAX_COLUMNS + 1]))):
        pairs = "latitude and longitude, easting and northing, x and y, or transect and distance"
        place.fail(f"has no headings that name a position. It needs {pairs}.")
    records = read_rows(place.source, lines, dialect)
    head, *body = (Row(replace(place, keys=f"line {line}"), cells) for line, cells in records)
    if len(headings := head.cells) > MAX_COLUMNS:
        head.place.fail(f"has {len(headings)} columns; the limit is {MAX_COLUMNS}.")
    rows: list[Row] = []
    for row in body:
        if (cells := row.cells) == head.cells:
            continue
        if len(cells) > len(headings):
            cure = "Put quotes round text and decimals that hold the separator."
            row.place.fail(f"has {len(cells)} values, but there are {len(headings)} headings. {cure}")
        cells += [""] * (len(headings) - len(cells))
        if not rows and all(cell.lower().strip("()[]") in _UNIT_CELLS for cell in cells):
            headings = [f"{heading} {unit}" for heading, unit in zip(headings, cells, strict=True)]
        else:
            rows.append(row)
    if len(rows) > 1 and normalize(rows[-1].cells[0]).rstrip(":") in ("total", "totals", "sum", "mean", "average"):
        rows[-1].place.fail("looks like a row of totals. Delete it, or give it another title.")
    return Table(head.place, headings, rows)
