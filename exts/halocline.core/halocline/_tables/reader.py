"""Reading of rows: as text, where quoted cells may span lines, or streamed into columns of numbers."""

import csv
import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from halocline._errors import InputError
from halocline._tables.dialect import TableDialect, check_width, is_comment, split_fields
from halocline._tables.numbers import NumberColumn, parse_cell, uses_decimal_commas

_CHUNK = 500


def read_rows(source: str, lines: list[str], dialect: TableDialect) -> Iterator[tuple[int, list[str]]]:
    """The header and then each row, with its line number and without trailing empty cells."""
    lines = [line.strip() + "\n" for line in lines] if dialect.delimiter == " " else lines
    reader = csv.reader(lines[dialect.header :], delimiter=dialect.delimiter, skipinitialspace=True)
    while (first := dialect.header + reader.line_num) < len(lines):
        try:
            cells = next(reader)
            # A quote that is left open would swallow the rows after it.
            if len(taken := lines[first : dialect.header + reader.line_num]) > 1 or "\n" in "".join(cells[-1:]):
                next(csv.reader(taken, reader.dialect, strict=True))
        except csv.Error:
            cause = "has a quote that is not closed, or a value that is far too long."
            raise InputError(f"{source}: line {first + 1} {cause}") from None
        while cells and not cells[-1].strip():
            cells.pop()
        if first == dialect.header or (cells and not (len(cells) == 1 and is_comment(cells[0]))):
            yield first + 1, [cell.strip() for cell in cells]


@dataclass
class NumericReader:
    """Appends rows to `columns`, whose keys are field indices. A row with text in the first two is skipped."""

    source: str
    dialect: TableDialect
    columns: dict[int, NumberColumn]
    decimal: str = ""
    skipped: list[int] = field(default_factory=list)

    def read(self, first: int, lines: list[str]) -> None:
        if self._read_in_bulk(lines):
            return
        for at in range(0, len(lines), _CHUNK):
            if not self._read_in_bulk(chunk := lines[at : at + _CHUNK]):
                for line, text in enumerate(chunk, start=first + at):
                    self._read_row(line, text)

    def _read_in_bulk(self, lines: list[str]) -> bool:
        """The fast path, which takes only numbers that cannot be ambiguous."""
        # The first rows are parsed one by one, to learn which marks each column uses.
        is_first = not any(column.values for column in self.columns.values())
        if is_first or (0 not in self.columns and any(map(is_comment, lines))):
            return False
        commas = self.decimal == "," or uses_decimal_commas(self.columns.values())
        converters: Any = {
            index: (lambda text: float(text.replace(".", "?").replace(",", "."))) if "," in column.decimal else int
            for index, column in self.columns.items()
            if commas and "." not in column.decimal
        }
        width, delimiter = len(self.dialect.headings), self.dialect.delimiter.strip(" ")
        record = np.dtype([(f"f{index}", "f8" if index in self.columns else "U1") for index in range(width)])
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = np.loadtxt(lines, record, None, delimiter or None, converters, ndmin=1, quotechar='"')
        except ValueError:
            return False
        # A stray quote swallows the lines after it.
        if len(rows) != len(lines) and len(rows) != sum(1 for line in lines if line.strip()):
            return False
        for index, column in self.columns.items():
            column.values.frombytes(rows[f"f{index}"].tobytes())
        return True

    def _read_row(self, line: int, text: str) -> None:
        delimiter, width = self.dialect.delimiter, len(self.dialect.headings)
        fields = [] if is_comment(text) else split_fields(text, delimiter)
        cells = [fields[index] if index < len(fields) else "" for index in self.columns]
        numbers = list(map(parse_cell, cells))
        if not numbers[0] or math.isnan(numbers[0].value):
            if None in numbers[:2] and (not numbers[1] or math.isnan(numbers[1].value)):
                self.skipped.append(line)
                return
            if all(number and math.isnan(number.value) for number in numbers):
                return
        for (index, column), cell, number in zip(self.columns.items(), cells, numbers, strict=True):
            if number is None:
                shown = "".join(letter if letter.isprintable() else "?" for letter in cell.strip()[:60])
                raise InputError(f'{self.source}: line {line:,}, column {index + 1}: "{shown}" is not a number.')
            column.append(number, line, cell)
        check_width(self.source, line, fields, delimiter, width)
        if delimiter == " " and len(fields) < width and max(self.columns) > 2:
            cause = f"has {len(fields)} of {width} values, with no sign of which are missing."
            raise InputError(f"{self.source}: line {line:,}: {cause}")
