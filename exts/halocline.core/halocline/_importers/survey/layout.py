"""Layout detection for a delimited text file: its separator, first row, header and title."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from halocline._importers.survey.names import role_of, unit_in, words_of
from halocline._importers.survey.numerals import is_blank, is_number
from halocline._importers.survey.soundings import Source

COMMENTS = ("#", "//", "%", "!", ">")
_SEPARATORS = ("\t", ";", "|", ",", None, ":")
_SAMPLE = 400
_WIDEST, _LONGEST = 1000, 100_000
"""The most columns and characters of a line that are examined."""
_WORD = re.compile(r'"([^"]*)"|(\S+)')


@dataclass(frozen=True)
class Layout:
    separator: str | None
    """None for any run of spaces and tabs."""
    first: int
    """The index of the first line of numbers."""
    names: list[str]
    """One for each column, and empty without a header."""
    numeric: list[int]
    title: str


def split(line: str, separator: str | None) -> list[str]:
    if '"' not in line:
        return line.split(separator)
    if separator is None:
        return [quoted or bare for quoted, bare in _WORD.findall(line)]
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENTS)


def _rows(lines: Sequence[str], separator: str | None) -> dict[int, list[str]]:
    """By index, the first lines that hold two or more numbers."""
    rows: dict[int, list[str]] = {}
    for index, line in enumerate(lines[: 10 * _SAMPLE]):
        fields = [] if is_comment(line) else split(line[:_LONGEST], separator)[:_WIDEST]
        if sum(map(is_number, fields[:100])) >= 2:
            rows[index] = fields
            if len(rows) == _SAMPLE:
                break
    return rows


def _numeric(rows: Sequence[list[str]], width: int) -> list[int]:
    def holds_numbers(cells: list[str]) -> bool:
        filled = [cell for cell in cells if not is_blank(cell)]
        return 2 * sum(map(is_number, filled)) > len(filled)

    return [index for index in range(width) if holds_numbers([row[index] for row in rows if index < len(row)])]


def _merit(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The right separator leaves three numbers in most rows, and cuts none of them in two."""
    counts = [sum(map(is_number, row[:100])) for row in rows.values()]
    whole = [row for row, count in zip(rows.values(), counts, strict=True) if count >= 3]
    torn = sum(any(re.fullmatch(r"[0-9]+\s+[-+]?[0-9]+|.*[0-9][,;]", cell.strip()) for cell in row) for row in whole)
    return round(4 * (len(whole) - torn / 2) / max(len(rows), 1)) * (len(whole) > 0), len(rows) // 8


def _header(line: str, separator: str | None, width: int) -> list[str]:
    line = line[:_LONGEST].strip(" ").lstrip("#/%!").lstrip(" ")
    if separator is None:
        ways = [split(re.sub(r"(?<!\s)\s+(?=[(\[])", "", line), None), re.split(r" ?[\t,;]\s*|\s{2,}", line.strip())]
    else:
        ways = [split(line, separator), *(split(line, other) for other in _SEPARATORS)]
    names = next((way for way in ways if len(way) == width), ways[0])[:_WIDEST]
    return [" ".join("".join(filter(str.isprintable, name[:200].replace("\xa0", " "))).split()) for name in names]


def _names(above: Sequence[str], separator: str | None, width: int, numeric: list[int]) -> tuple[list[str], int]:
    """The header, with any row of units under it, and its index among the lines."""
    units: list[str] = []
    for index in [index for index, line in enumerate(above) if re.search(r"[^\W\d_]", line)][:-5:-1]:
        names = _header(above[index], separator, width)
        roles = sum(role_of(name)[0] is not None for name in names)
        if len(names) >= 3 and (roles >= 2 or len(names) == width) and (separator or len(names) == width):
            cells = [names[column] for column in numeric if column < len(names)]
            if all(len(words_of(cell)) <= 3 for cell in cells) and not roles and any(map(unit_in, cells)):
                units = names
            elif roles or (separator and not is_comment(above[index]) and all(cells)):
                units += [""] * len(names)
                return [f"{name} ({unit})" if unit else name for name, unit in zip(names, units, strict=False)], index
    return [""] * width, len(above)


def _is_axis(name: str) -> bool:
    role, plainly = role_of(name)
    # A lone N or E may head a column of hemispheres.
    return plainly and (role not in ("east", "north") or len(name) > 3)


def find_layout(source: Source, lines: Sequence[str]) -> Layout:
    ways = {each: _rows(lines, each) for each in _SEPARATORS if each is None or any(each in line for line in lines)}
    most = max(map(len, ways.values()))
    separator = max((each for each in ways if 2 * len(ways[each]) >= most), key=lambda each: _merit(ways[each])[0])
    if not (rows := ways[separator]):
        source.fail("has no rows of numbers. It needs three columns, for east, north and height.")
    width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
    numeric = _numeric(list(rows.values()), width)

    def is_data(row: list[str]) -> bool:
        cells = [row[column] for column in numeric if column < len(row)]
        return len(cells) >= min(len(numeric), 3) and all(is_number(cell) or is_blank(cell) for cell in cells[:3])

    first = next((index for index, row in rows.items() if is_data(row)), next(iter(rows)))
    # A faulty first row is still a row, and is reported as one.
    while len(rows.get(first - 1, ())) == width and role_of(lines[first - 1])[0] is None:
        first -= 1
    names, index = _names(lines[:first], separator, width, numeric)
    if separator == "," and any(names) and len(names) < width:
        for number, row in rows.items():
            check_commas(source, number + 1, row, len(names))
    names += [""] * (width - len(names))
    # A column that is named as an axis is one, even if its first rows are blank or faulty.
    numeric = sorted({*numeric, *(column for column, name in enumerate(names) if _is_axis(name))})
    return Layout(separator, first, names, numeric, "\n".join(lines[:index]))


def check_commas(source: Source, line: int, row: list[str], width: int) -> None:
    """Refuse a row whose extra fields may come from decimal commas."""
    if len(row) > width and row[-1].strip() and (torn := re.search(r"(?:^|,)(-?[0-9]+,[0-9]+)(?:,|$)", ",".join(row))):
        source.fail(
            f'line {line:,}: has {len(row)} values for {width} columns, so "{torn[1]}" could be one number or two. '
            "Save it with semicolons between the columns, or give every column a name."
        )
