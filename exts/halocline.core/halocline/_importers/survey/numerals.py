"""Number parsing for text tables: decimal commas, thousands separators, and degrees, minutes and seconds."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from halocline._frames import Array
from halocline._importers.survey.soundings import Mask, Source

_BLANK = {"", "-", "--", "*", "?", "na", "n/a", "#n/a", "n.a.", "nan", "null", "none", "nd", "nodata", "no data"}
_BLANK |= {"#div/0!", "#value!", "#num!", "#ref!", "#null!"}
_NEGATIVE = re.compile(r"\(([0-9.,]+)\)|([0-9.,]+)-")
_PLAIN = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[-+]?[0-9]+)?|[-+]?inf")
_GROUPED = re.compile(r"([-+]?[0-9]{1,3}([ ',.])(?:[0-9]{2,3}\2)*[0-9]{3})(?:(?!\2)([.,])([0-9]*))?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_PART = r"([0-9]{1,3}(?:[.,][0-9]+)?)"
_ANGLE = re.compile(rf"([nsew-]?) ?{_PART}(?:[°: ] ?(?:{_PART}(?:[': ] ?(?:{_PART}(?:\"|'')?)?)?)?)? ?([nsew]?)")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019\u2032\u2033º", "--''\"°")
_LONGEST = 400


def _tidy(text: str) -> str:
    text = text if text.isascii() else unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY))
    return text.strip().strip("\0").lower().removeprefix("'")


def is_blank(text: str) -> bool:
    return _tidy(text) in _BLANK


def is_number(text: str) -> bool:
    value = Column().read(text)
    return value is not None and not math.isnan(value)


class Column:
    """Parser of one column's numbers, which infers from them what a comma means there."""

    def __init__(self) -> None:
        self.decimal_comma = self.grouping_comma = self.doubtful = False
        """The last is for the latest value: it was one such as 1,234, and was read as 1.234."""
        self.example: tuple[int, str] = (0, "")
        """The first such value, with its line."""

    def read(self, text: str, line: int = 0) -> float | None:
        """NaN for a blank, and None for anything but a number."""
        text, self.doubtful = _tidy(text), False
        if text in _BLANK:
            return math.nan
        if len(text) > _LONGEST:
            return None
        if negative := _NEGATIVE.fullmatch(text):
            text = f"-{negative[1] or negative[2]}"
        if _PLAIN.fullmatch(text):
            if _THOUSANDS.fullmatch(text):
                self.doubtful = True
                self.example = self.example if self.example[1] else (line, text)
            elif "," in text:
                self.decimal_comma = True
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            self.grouping_comma |= grouped[2] == ","
            self.decimal_comma |= grouped[3] == "," or grouped[2] == "."
            return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}")
        if (angle := _ANGLE.fullmatch(text)) and not (angle[1] and angle[5]) and re.search("[nsew°]", text):
            parts = [float((part or "0").replace(",", ".")) for part in angle.groups()[1:4]]
            if max(parts[1:]) <= 60:
                return (-1 if angle[1] + angle[5] in ("s", "w", "-") else 1) * (
                    parts[0] + parts[1] / 60 + parts[2] / 3600
                )
        return None


def settle_thousands(source: Source, columns: Sequence[Column], values: Array, doubtful: Mask) -> None:
    """Rescale the values in which a mark turns out to separate thousands. Both arrays have the shape (3, rows)."""
    said, commas = source.options.decimal, any(column.decimal_comma for column in columns)
    for axis, (column, numbers, unsure) in enumerate(zip(columns, values, doubtful, strict=True)):
        if unsure.any() and not column.decimal_comma and said != "comma":
            rest = np.abs(numbers[~unsure])
            # No sea is 12,000 m deep, and a column that has 636 beside 1,234 is not in thousandths.
            small = axis == 2 and np.median(np.abs(numbers[unsure])) >= 12
            if said == "point" or column.grouping_comma or (not small and ((rest >= 100) & (rest < 999)).any()):
                numbers[unsure] = np.rint(numbers[unsure] * 1000)
            elif not (commas or small):
                line, text = column.example
                source.fail(
                    f'line {line:,}: "{text}" could be {text.replace(",", ".")} or {text.replace(",", "")}. '
                    "Say which with --decimal comma or --decimal point."
                )
        elif (commas or said == "comma") and said != "point" and not column.decimal_comma and not unsure.any():
            size = np.abs(numbers[np.isfinite(numbers)])
            parted = size[size % 1 > 0]
            if len(parted) and parted.min() > 1 and parted.max() < 12 and ((size >= 100) & (size < 999)).any():
                if said is None:
                    source.fail(
                        f"has decimal commas, so {parted[0]:.3f} could be {parted[0] * 1000:.0f}. "
                        "If it is, add --decimal comma, and otherwise --decimal point."
                    )
                numbers[np.abs(numbers) < 12] = np.rint(numbers[np.abs(numbers) < 12] * 1000)
