"""The values in a table of observations: numbers, health, text and photos."""

import re
import unicodedata
from collections.abc import Iterable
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
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


def is_blank(cell: str) -> bool:
    return cell.lower() in _NOTHING


def _split(cell: str) -> tuple[str, str]:
    """A number and its unit."""
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").lower()
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz% ")
    return number, text[len(number) :].strip()


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that the numbers among these show beyond doubt."""
    numbers = (number for number, _ in map(_split, cells) if len(number) < 40 and not _TWO_WAYS.fullmatch(number))
    found = (re.fullmatch(r"[-+]?([\d.,' ]*)([.,])\d+", number) for number in numbers)
    return {each[2] for each in found if each and each[2] not in each[1]}


def _number(text: str, marks: set[str], place: Place) -> float:
    """`marks` are the decimal marks of its neighbours, which settle what 1,234 is."""
    if found := _TWO_WAYS.fullmatch(text):
        if marks == {found[1]} or (found[1] == "." and marks != {","}):
            return float(text.replace(",", "."))
        decimal = text.replace(found[1], "." if found[1] == "," else ",") + "0"
        place.fail(f'is ambiguous: write "{text}" as {text.replace(found[1], "")} or as {decimal}.')
    for group, point in (",.", ".,", (" '\u2019", ".,")):
        if found := re.fullmatch(rf"({_GROUPED.format(group)})([{point}]\d*)?", text):
            text = re.sub(f"[{group}]", "", found[1]) + (found[2] or "").replace(",", ".")
    return float(parse(float, text if "." in text else text.replace(",", ".", 1), place))


def read_number(cell: str, marks: set[str], units: dict[str, float], place: Place) -> float:
    """`units` has the factor for each unit that may follow it, and for none."""
    number, unit = _split(cell.rstrip("°"))
    if not number or unit not in units or "_" in number:
        place.fail(f"must be a number, not {describe(cell)}.")
    return _number(number, marks, place) * units[unit]


def read_length(cell: str, marks: set[str], metres: float, place: Place) -> float:
    return read_number(cell, marks, {"": metres, **METRES}, place)


def is_percentage(cells: Iterable[str]) -> bool:
    """Whether bare numbers among these are too large for a fraction or a score."""
    return any(re.fullmatch(r"\d{2,3}([.,]\d*)?", cell) and float(cell.replace(",", ".")) > 10 for cell in cells)


def read_health(cell: str, percentages: bool, place: Place) -> dict[str, Any]:
    """As keys of `Notes`."""
    if is_blank(cell):
        return {}
    if (words := " ".join(cell.lower().replace("_", " ").split())) in _HEALTH:
        return {"health": _HEALTH[words]}
    if not re.match(r"[-+.,]?\d", cell):
        place.fail(f"cannot be {describe(cell)}. {suggest(words[:60], get_args(Health))} Or give a percentage.")
    value = read_number(cell, {"."} if "." in cell else {","}, {"": 1.0, "%": 1.0}, place)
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
