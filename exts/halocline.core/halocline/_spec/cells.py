"""The values in a table of observations: numbers, health, text and photos."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from halocline._errors import suggest
from halocline._spec.documents import is_file
from halocline._spec.headings import METRES
from halocline._spec.observations import Health, Percent
from halocline._spec.schema import Place, describe, parse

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
    """What a column's other numbers show beyond doubt, which settles what 1,234 is."""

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
    """`units` has the factor for each unit that may follow it, and for none."""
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
    """As keys of `Notes`."""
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
    """With its line breaks, and without other control characters."""
    if len(cell) > MAX_TEXT:
        place.fail(f"has {len(cell):,} characters; the limit is {MAX_TEXT:,}.")
    text = "\n".join(line.rstrip() for line in cell.replace("\t", " ").replace("\xa0", " ").splitlines())
    kept = (letter for letter in text if letter == "\n" or unicodedata.category(letter) not in ("Cc", "Cs"))
    return unicodedata.normalize("NFC", "".join(kept)).strip()


def read_photos(cell: str, place: Place) -> list[str]:
    """Absolute paths."""
    if is_blank(cell):
        return []
    ends = "|".join(re.escape(suffix) for suffix in PHOTO_SUFFIXES)
    # Only a mark that follows a name parts it from the next, since names hold commas too.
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
    """As Windows and macOS would find it, where there is only one such file."""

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
