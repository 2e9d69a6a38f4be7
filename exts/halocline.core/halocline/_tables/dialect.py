"""Dialect detection: a table's delimiter and header, from headings that the caller knows or from its numbers."""

import csv
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from halocline._errors import InputError
from halocline._tables.headings import parse_unit, split_words
from halocline._tables.numbers import parse_cell

_DELIMITERS = "\t;|, :"
"""A space stands for any run of white space."""
_COMMENT = re.compile(r"\s*+(?:#(?!N/A|DIV/0!|VALUE!|NUM!|REF!|NULL!|NAME\?)|//|[%!>])")
_SAMPLE_ROWS, _MAX_TITLE_ROWS, _MAX_FIELDS, _MAX_LINE = 400, 100, 1000, 100_000


class TableDialect(NamedTuple):
    delimiter: str
    header: int
    """The index of the header's line; the lines above it are the title."""
    start: int = 0
    """The index of the first line of numbers."""
    headings: Sequence[str] = ()
    """One for each column. Without a header, each is empty."""
    numeric: Sequence[int] = ()
    """The columns in which most cells are numbers."""


def split_fields(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split(delimiter.strip(" ") or None)
    if delimiter == " ":
        return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [line]


def is_comment(line: str) -> bool:
    """Whether a line is a comment. A row that begins with a spreadsheet's error, such as #N/A, is not."""
    return _COMMENT.match(line) is not None


def check_width(source: str, line: int, fields: list[str], delimiter: str, width: int) -> None:
    """Refuse a row whose extra fields may come from unquoted decimal commas."""
    is_wide = delimiter == "," and len(fields) > width and fields[-1].strip()
    if is_wide and (pair := re.search(r"(?:^|,)(-?[0-9]+,[0-9]+)(?:,|$)", ",".join(fields))):
        cause = f'has {len(fields)} values for {width} columns, so "{pair[1]}" could be one number or two.'
        cure = "Save it with semicolons between the columns, or give every column a name."
        raise InputError(f"{source}: line {line:,}: {cause} {cure}")


def sniff_by_header(lines: Sequence[str], is_header: Callable[[list[str]], bool]) -> TableDialect | None:
    """Detect a table's dialect from the first line and delimiter that give headings which `is_header` accepts."""
    # A title's words may be "latitude" and "longitude" too, so spaces delimit only where nothing else does.
    for delimiters in (_DELIMITERS.replace(" ", ""), " "):
        for index, delimiter in itertools.product(range(min(len(lines), _MAX_TITLE_ROWS)), delimiters):
            reader = csv.reader(lines[index : index + 20], delimiter=delimiter, skipinitialspace=True)
            with suppress(csv.Error):
                if is_header(next(reader)):
                    return TableDialect(delimiter, index)
    return None


def sniff_by_numbers(source: str, lines: Sequence[str], is_known: Callable[[str], bool]) -> TableDialect | None:
    """Detect the dialect of a table of numbers, whose header is optional. `is_known` accepts known headings."""
    samples = {each: _sample(lines, each) for each in _DELIMITERS if each == " " or any(each in line for line in lines)}
    most = max(map(len, samples.values()))
    delimiter = max((each for each in samples if 2 * len(samples[each]) >= most), key=lambda d: _score(samples[d]))
    if not (rows := samples[delimiter]):
        return None
    width = Counter(map(len, reversed(rows.values()))).most_common(1)[0][0]
    columns = [[row[index] for row in rows.values() if index < len(row)] for index in range(width)]
    numeric = [i for i, cells in enumerate(columns) if _count_numbers(cells) > list(map(parse_cell, cells)).count(None)]

    def is_data(row: list[str]) -> bool:
        cells = [row[column] for column in numeric if column < len(row)]
        return len(cells) >= min(len(numeric), 3) and all(map(parse_cell, cells[:3]))

    start = next((index for index, row in rows.items() if is_data(row)), next(iter(rows)))
    # A faulty first row is still a row, and is reported as one.
    while len(rows.get(start - 1, ())) == width and not is_known(lines[start - 1]):
        start -= 1
    units: list[str] = []
    for index in [index for index, line in enumerate(lines[:start]) if re.search(r"[^\W\d_]", line)][:-5:-1]:
        names = _split_header(lines[index], delimiter, width)
        known, cells = sum(map(is_known, names)), [names[column] for column in numeric if column < len(names)]
        if len(names) >= 3 and (len(names) == width or (known >= 2 and delimiter != " ")):
            if all(len(split_words(cell)) <= 3 for cell in cells) and not known and any(map(parse_unit, cells)):
                units = names
            elif known or (delimiter != " " and not is_comment(lines[index]) and all(cells)):
                names = [f"{n} ({u})" if u else n for n, u in itertools.zip_longest(names, units[: len(names)])]
                for at, row in rows.items() if len(names) < width else ():
                    check_width(source, at + 1, row, delimiter, len(names))
                return TableDialect(delimiter, index, start, names + [""] * (width - len(names)), numeric)
    return TableDialect(delimiter, start, start, [""] * width, numeric)


def _count_numbers(cells: Sequence[str]) -> int:
    return sum(not math.isnan(number.value) for number in map(parse_cell, cells) if number)


def _sample(lines: Sequence[str], delimiter: str) -> dict[int, list[str]]:
    """By index, the fields of the first lines that hold two or more numbers."""
    data = ((index, line) for index, line in enumerate(lines[: 10 * _SAMPLE_ROWS]) if not is_comment(line))
    rows = ((index, split_fields(line[:_MAX_LINE], delimiter)[:_MAX_FIELDS]) for index, line in data)
    return dict(itertools.islice((each for each in rows if _count_numbers(each[1][:100]) >= 2), _SAMPLE_ROWS))


def _score(rows: dict[int, list[str]]) -> int:
    """Score a delimiter. The right one leaves three numbers in most rows, and cuts none of them in two."""
    full = [row for row in rows.values() if _count_numbers(row[:100]) >= 3]
    cut = sum(any(re.fullmatch(r"[0-9]+\s+[-+]?[0-9]+|.*[0-9][,;]", cell.strip()) for cell in row) for row in full)
    return round(4 * (len(full) - cut / 2) / max(len(rows), 1))


def _split_header(line: str, delimiter: str, width: int) -> list[str]:
    line = line[:_MAX_LINE].strip(" ").lstrip("#/%!").lstrip(" ")
    splits = [split_fields(line, each) for each in delimiter + _DELIMITERS]
    if delimiter == " ":
        joined = re.sub(r"(?<!\s)\s+(?=[(\[])", "", line)
        splits = [split_fields(joined, " "), re.split(r" ?[\t,;]\s*|\s{2,}", line.strip())]
    names = next((each for each in splits if len(each) == width), splits[0])[:_MAX_FIELDS]
    return [" ".join("".join(filter(str.isprintable, name[:200].replace("\xa0", " "))).split()) for name in names]
