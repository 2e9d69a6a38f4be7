"""Reader of soundings in delimited text: XYZ, CSV and the like."""

import itertools
import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from halocline._frames import Array
from halocline._importers.survey.layout import Layout, check_commas, find_layout, is_comment, split
from halocline._importers.survey.names import choose_columns, describe_columns, unit_in
from halocline._importers.survey.numerals import Column, is_blank, settle_thousands
from halocline._importers.survey.soundings import Mask, Soundings, Source
from halocline._spec.schema import describe

_TELL_EVERY = 2_000_000
_PIECE = 500


class _Table:
    def __init__(self, source: Source, layout: Layout, chosen: Sequence[int]) -> None:
        self._source, self._layout, self._chosen = source, layout, chosen
        self.columns = [Column() for _ in chosen]
        self.passed_over: list[int] = []
        """Lines of words among the rows."""
        self._record = np.dtype([(f"f{i}", "f8" if i in chosen else "U1") for i in range(len(layout.names))])

    def read(self, number: int, lines: list[str]) -> list[tuple[Array, Mask]]:
        """Values of shape (3, rows), and which of them depend on the meaning of a comma."""
        if (values := self._at_once(lines)) is not None:
            return [(values, np.zeros(values.shape, dtype=bool))]
        if len(lines) <= _PIECE:
            return [self._one_by_one(number, lines)]
        return [part for at in range(0, len(lines), _PIECE) for part in self.read(number + at, lines[at : at + _PIECE])]

    def _at_once(self, lines: list[str]) -> Array | None:
        commas = [index for index, column in zip(self._chosen, self.columns, strict=True) if column.decimal_comma]
        converters: Any = dict.fromkeys(commas, lambda text: float(text.replace(",", ".")))
        if 0 not in self._chosen and any(map(is_comment, lines)):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = np.loadtxt(lines, self._record, None, self._layout.separator, converters, ndmin=1, quotechar='"')
        except ValueError:
            return None
        # A stray quote swallows the lines after it.
        if len(rows) != len(lines) and len(rows) != sum(1 for line in lines if line.strip()):
            return None
        return np.stack([rows[f"f{index}"] for index in self._chosen])

    def _one_by_one(self, number: int, lines: list[str]) -> tuple[Array, Mask]:
        rows, doubts, separator, width = [], [], self._layout.separator, len(self._layout.names)
        for line, text in enumerate(lines, start=number):
            if is_comment(text):
                continue
            fields = split(text, separator)
            cells = [fields[index] if index < len(fields) else "" for index in self._chosen]
            if all(map(is_blank, cells)):
                continue
            values = [column.read(cell, line) for column, cell in zip(self.columns, cells, strict=True)]
            if None in values[:2] and all(value is None or value != value for value in values[:2]):
                self.passed_over.append(line)
                continue
            if None in values:
                at = values.index(None)
                self._source.fail(
                    f"line {line:,}, column {self._chosen[at] + 1}: {describe(_printable(cells[at]))} is not a number."
                )
            if separator == ",":
                check_commas(self._source, line, fields, width)
            elif separator is None and len(fields) < width and max(self._chosen) > 2:
                self._source.fail(
                    f"line {line:,}: has {len(fields)} of {width} values, with no sign of which are missing."
                )
            rows.append(values)
            doubts.append([column.doubtful for column in self.columns])
        return np.array(rows, dtype=float).reshape(-1, 3).T, np.array(doubts, dtype=bool).reshape(-1, 3).T


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def read_table(source: Source, head: list[str], rest: Iterable[tuple[int, list[str]]]) -> Soundings:
    layout = find_layout(source, head)
    chosen = choose_columns(source, layout.names, layout.numeric)
    table, parts, count = _Table(source, layout, chosen), [], 0
    for number, lines in itertools.chain([(layout.first + 1, head[layout.first :])], rest):
        parts += table.read(number, lines)
        if (count + len(lines)) // _TELL_EVERY > count // _TELL_EVERY:
            source.progress(f"Read {count + len(lines):,} lines")
        source.check_count(count := count + len(lines), "lines or more", "Split it, or thin it.")
    values, doubtful = (np.concatenate(each, axis=1) for each in zip(*parts, strict=True))
    del parts
    settle_thousands(source, table.columns, values, doubtful)
    if words := table.passed_over:
        if len(words) > max(values.shape[1] / 10, 10):
            source.fail(
                f"line {words[0]:,}: has no position, and nor have {len(words) - 1:,} more. Are they one table?"
            )
        source.notes.append(f"passed over {len(words):,} line(s) of words among the rows, from line {words[0]:,}.")
    found = Soundings(values[0], values[1], values[2])
    describe_columns(source, found, layout.names, chosen)
    if len(codes := set(re.findall(r"EPSG[: ]*([0-9]{4,5})\b", layout.title, re.IGNORECASE))) == 1:
        found.crs = f"EPSG:{codes.pop()}"
    told = re.search(r"\b(feet|foot|ft|fathoms)\b", layout.title, re.IGNORECASE)
    if told and found.z_unit is None and source.options.z_units is None:
        source.fail(
            f'speaks of "{told[0]}" in its title, but gives no unit for its heights. '
            f"Add --z-units {unit_in(told[0])} or --z-units m."
        )
    return found
