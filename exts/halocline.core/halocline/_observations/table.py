"""CSV parsing for observations: delimiter and header detection, column roles, and number, health and photo cells."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from halocline._errors import suggest
from halocline._observations.coordinates import AXES, Fix, System
from halocline._spec.files import is_file
from halocline._spec.observations import Health, Percent
from halocline._spec.schema import Place, describe, parse

METRES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet"), 0.3048),
    "cm": 0.01,
}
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
_IDLE = {"the", "of", "in", "deg", "degrees", "dd", "dms", "ddm", "decimal", "dec", "wgs", "84", "gps"}
_IDLE |= {"coord", "coordinate", "pos", "position", "start", "end", "percent", "pct", "true", "on"}
_ENDS = ("", "end ")
_OF_A_FILE = {"file", "files", "filename", "path", "name"}


@dataclass(frozen=True)
class Column:
    index: int
    heading: str
    metres: float = 1.0
    """Metres in the column's unit."""
    words: frozenset[str] = frozenset()


def _words(heading: str) -> list[str]:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading.replace("%", " percent ")))
    return re.findall(r"[^\W\d_]+|\d+", parted.lower())


def _role(words: list[str]) -> tuple[str, int] | None:
    """A heading's role and its rank, which is lowest for the plainest name."""
    telling = [word for word in words if word not in _IDLE and word not in METRES]
    numberless = " ".join(word for word in telling if not word.isdigit() and word not in _OF_A_FILE)
    if _ROLES.get(numberless, ("", 0))[0] == "photos":
        return "photos", 0
    role, rank = _ROLES.get(" ".join(telling), ("", 0))
    if "end" in words:
        return (f"end {role}", rank) if role in _COORDINATES else None
    return (role, rank) if role else None


def names_a_position(headings: Sequence[str]) -> bool:
    roles = {found[0] for heading in headings if len(heading) < 100 and (found := _role(_words(heading)))}
    return any(roles.issuperset(pair) for pair in (*AXES.values(), ("transect", "distance")))


class Headings:
    """Assigns roles to columns. Each role but photos has one column; columns with no role are details."""

    def __init__(self, headings: Sequence[str], place: Place) -> None:
        self.photos: list[Column] = []
        self.details: list[Column] = []
        claims: dict[str, list[tuple[int, Column]]] = {}
        for index, heading in enumerate(" ".join(each.split()) for each in headings):
            words = _words(heading)
            column = Column(index, heading, next((METRES[w] for w in words if w in METRES), 1.0), frozenset(words))
            role, rank = _role(words) or ("", 0)
            if role == "photos":
                self.photos.append(column)
            elif heading:
                claims.setdefault(role, []).append((rank, column))
        self.details += [column for _, column in claims.pop("", [])]
        # These mean something else alone: N is often a count, and a distance may be from the shore.
        needs = {"distance": "transect", "bearing": "distance"}
        needs |= {f"{end}{a}": f"{end}{b}" for pair in AXES.values() for a, b in (pair, pair[::-1]) for end in _ENDS}
        for role, other in needs.items():
            if other not in claims:
                self.details += [column for _, column in claims.pop(role, [])]
        self.roles: dict[str, Column] = {}
        for role, rivals in claims.items():
            (best, first), *rest = sorted(rivals, key=lambda claim: claim[0])
            if rest and (rest[0][0] == best or role not in ("title", "text", "health", "transect")):
                both = f"{describe(first.heading)} and {describe(rest[0][1].heading)}"
                place.fail(f"has two columns for the {role}, {both}. Rename one.")
            self.roles[role] = first
            self.details += [column for _, column in rest]
        self.details.sort(key=lambda column: column.index)

    def pairs(self, end: str) -> list[tuple[System, Column, Column]]:
        """The columns that give a position, in order of precedence."""
        found = [(system, end + east, end + north) for system, (east, north) in AXES.items()]
        return [(system, self.roles[east], self.roles[north]) for system, east, north in found if east in self.roles]


MAX_TEXT = 10_000
MAX_PHOTOS = 20
PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")

_NOTHING = {"", "-", "--", "\u2013", "\u2014", "?", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}
_HEALTH = {name: name for name in get_args(Health)}
_HEALTH |= dict.fromkeys(("live", "alive", "normal", "unbleached"), "healthy")
_HEALTH |= dict.fromkeys(("paling", "partly bleached", "partially bleached"), "pale")
_HEALTH |= dict.fromkeys(("bleaching", "fully bleached"), "bleached") | {"disease": "diseased"}
_HEALTH |= dict.fromkeys(("recently dead", "old dead", "dead with algae"), "dead")
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def is_blank(cell: str) -> bool:
    return cell.lower() in _NOTHING


def _split(cell: str) -> tuple[str, str]:
    """A number and its unit."""
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").lower()
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz% ")
    return number, text[len(number) :].strip()


@dataclass(frozen=True)
class Marks:
    """The decimal and thousands separators that a column's unambiguous numbers use, which settle what 1,234 is."""

    decimal: set[str]
    thousands: set[str]


def marks_of(cells: Iterable[str]) -> Marks:
    marks = Marks(set(), set())
    for number, _ in map(_split, cells):
        if len(number) < 40 and re.fullmatch(r"[-+]?[\d.,' ]+", number) and not _TWO_WAYS.fullmatch(number):
            used = [letter for letter in number if letter in ".,"]
            marks.thousands.update(used[:-1])
            marks.decimal.update(set(used[-1:]) - set(used[:-1]))
    return marks


def _number(text: str, marks: Marks, place: Place) -> float:
    if (found := _TWO_WAYS.fullmatch(text)) and (found[1] not in marks.thousands or found[1] in marks.decimal):
        if marks.decimal == {found[1]} or (found[1] == "." and marks.decimal != {","}):
            return float(text.replace(",", "."))
        place.fail(f'is ambiguous: write "{text}" as {text.replace(found[1], "")}, or as {text}0 for a decimal.')
    for group, point in ((",", "."), (".", ","), (" '\u2019", ".,")):
        if found := re.fullmatch(rf"([-+]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+)([{point}]\d*)?", text):
            return float(parse(float, re.sub(f"[{group}]", "", found[1]) + (found[2] or "").replace(",", "."), place))
    return float(parse(float, text if "." in text else text.replace(",", ".", 1), place))


def read_number(cell: str, marks: Marks, units: dict[str, float], place: Place) -> float:
    """Parse a number. `units` has the factor for each unit that may follow it, and for none."""
    number, unit = _split(cell.rstrip("°"))
    if not number or unit not in units or "_" in number:
        place.fail(f"must be a number, not {describe(cell)}.")
    return _number(number, marks, place) * units[unit]


def read_length(cell: str, marks: Marks, metres: float, place: Place) -> float:
    return read_number(cell, marks, {"": metres, **METRES}, place)


def is_percentage(cells: Iterable[str]) -> bool:
    """Whether bare numbers among these are too large for a fraction or a score."""
    return any(re.fullmatch(r"\d{2,3}([.,]\d*)?", cell) and float(cell.replace(",", ".")) > 10 for cell in cells)


def are_conditions(cells: Iterable[str]) -> bool:
    return all(is_blank(cell) or _spelt(cell) in _HEALTH for cell in cells)


def _spelt(cell: str) -> str:
    return " ".join(cell.lower().replace("_", " ").split())


def read_health(cell: str, percentages: bool, place: Place) -> dict[str, Any]:
    """A health cell, as keys of `Notes`."""
    if is_blank(cell):
        return {}
    if (words := _spelt(cell)) in _HEALTH:
        return {"health": _HEALTH[words]}
    if not re.match(r"[-+.,]?\d", cell):
        place.fail(f"cannot be {describe(cell)}. {suggest(words[:60], get_args(Health))} Or give a percentage.")
    value = read_number(cell, Marks({"." if "." in cell else ","}, set()), {"": 1.0, "%": 1.0}, place)
    if "%" not in cell and not percentages:
        cure = 'Give the percentage that is healthy, with "%" in the heading or after the number.'
        place.fail(f"is {cell}, which could be a fraction or a score. {cure}")
    return {"healthy_percent": parse(Percent, value, place)}


def read_text(cell: str, place: Place) -> str:
    """A cell's text, with its line breaks and without other control characters."""
    if len(cell) > MAX_TEXT:
        place.fail(f"has {len(cell):,} characters; the limit is {MAX_TEXT:,}.")
    text = "\n".join(line.rstrip() for line in cell.replace("\t", " ").replace("\xa0", " ").splitlines())
    kept = (letter for letter in text if letter == "\n" or unicodedata.category(letter) not in ("Cc", "Cs"))
    return unicodedata.normalize("NFC", "".join(kept)).strip()


def read_photos(cell: str, place: Place) -> list[str]:
    """The absolute paths of the photos that a cell names."""
    if is_blank(cell):
        return []
    ends = "|".join(re.escape(suffix) for suffix in PHOTO_SUFFIXES)
    # Only a delimiter after a file suffix ends a name, since names hold commas too.
    names = re.sub(rf"({ends})[ ]*[;,|]", "\\1\n", read_text(cell, place), flags=re.IGNORECASE).splitlines()
    return [str(_find_photo(name.strip(' "'), place).resolve()) for name in names if name.strip()]


def _find_photo(name: str, place: Place) -> Path:
    if re.match(r"https?://", name, re.IGNORECASE):
        place.fail(f"names a web address, {describe(name)}. Save the photo beside this file, and name that.")
    if not name.lower().endswith(PHOTO_SUFFIXES):
        place.fail(f"must name a JPEG, PNG, WebP, TIFF, BMP or GIF file with its ending, not {describe(name)}.")
    wanted = place.folder / name.replace("\\", "/")
    if not is_file(path := wanted if is_file(wanted) else _in_any_case(wanted)):
        place.fail(f"names a photo that does not exist: {wanted}")
    return path


def _in_any_case(path: Path) -> Path:
    """Case-insensitive lookup, as on Windows and macOS, where only one file matches."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        try:
            alike = [] if (found / part).exists() else [e for e in found.iterdir() if folded(e.name) == folded(part)]
        except OSError:
            return path
        found = alike[0] if len(alike) == 1 else found / part
    return found


MAX_COLUMNS = 200
_MOST_TITLE_ROWS = 100
_SEPARATORS = ",;\t|: "
_UNITS = {*METRES, "", "-", "%", "°", "deg", "degrees"}
"""What a second row of headings may hold."""


@dataclass(frozen=True)
class Row:
    place: Place
    cells: list[str]
    fixes: tuple[Fix, ...] = ()
    """A GeoJSON feature's point, or the vertices of its line."""


@dataclass(frozen=True)
class Table:
    place: Place
    """The location of the header row."""
    headings: list[str]
    rows: list[Row]


def read_table(text: str, place: Place) -> Table:
    lines = io.StringIO(text, newline=None).readlines()
    start, separator = _find_headings(lines, place)
    if separator == " ":
        lines = [line.strip() + "\n" for line in lines]
    head, *body = _rows(lines, start, separator, place)
    if len(headings := _trimmed(head.cells)) > MAX_COLUMNS:
        head.place.fail(f"has {len(headings)} columns; the limit is {MAX_COLUMNS}.")
    rows: list[Row] = []
    for row in body:
        cells = _trimmed(row.cells)
        if not cells or cells == headings or (cells[0].startswith("#") and len(cells) == 1):
            continue
        if len(cells) > len(headings):
            cure = "Put quotes round text and decimals that hold the separator."
            row.place.fail(f"has {len(cells)} values, but there are {len(headings)} headings. {cure}")
        cells += [""] * (len(headings) - len(cells))
        if not rows and all(cell.lower().strip("()[]") in _UNITS for cell in cells):
            headings = [f"{heading} {unit}" for heading, unit in zip(headings, cells, strict=True)]
        else:
            rows.append(Row(row.place, cells))
    return Table(head.place, headings, rows)


def _find_headings(lines: list[str], place: Place) -> tuple[int, str]:
    """The line that the headings start on, from 0, and the separator."""
    # A title's words may be "latitude" and "longitude" too, so spaces separate only where nothing else does.
    for separators in (_SEPARATORS[:-1], _SEPARATORS[-1]):
        for start, separator in itertools.product(range(min(len(lines), _MOST_TITLE_ROWS)), separators):
            try:
                cells = next(csv.reader(lines[start : start + 20], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            if names_a_position(cells[: MAX_COLUMNS + 1]):
                return start, separator
    place.fail(
        "has no headings that name a position. It needs latitude and longitude, easting and northing, x and y, "
        "or transect and distance."
    )


def _rows(lines: list[str], start: int, separator: str, place: Place) -> Iterator[Row]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    while (first := start + reader.line_num) < len(lines):
        where = replace(place, keys=f"line {first + 1}")
        try:
            cells = next(reader)
            # A quote that is left open would swallow the rows after it.
            if len(taken := lines[first : start + reader.line_num]) > 1 or "\n" in "".join(cells[-1:]):
                next(csv.reader(taken, delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            where.fail("has a quote that is not closed, or a value that is far too long.")
        yield Row(where, [cell.strip() for cell in cells])


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]
