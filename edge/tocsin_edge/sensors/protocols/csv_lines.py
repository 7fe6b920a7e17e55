"""Separated values, named by the config's `columns` or by a header line from the sensor."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tocsin_edge.base.readings import MISSING_WORDS, NUMBER, Fields
from tocsin_edge.base.units import is_known
from tocsin_edge.sensors.lines import LineParser, LineSensor

_NO_NAMES = MISSING_WORDS | {"inf", "ovf"}


@dataclass(frozen=True, kw_only=True)
class CsvSensor(LineSensor):
    columns: tuple[str, ...] = ()
    separator: str = ","

    def fields(self) -> Iterable[str] | None:
        return self.columns or None

    def parser(self) -> LineParser:
        return _CsvLines(self.columns, self.separator)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if len(self.separator) != 1 or self.separator not in ",;\t |":
            yield 'separator must be ",", ";", "\\t", " " or "|"'


class _CsvLines(LineParser):
    """Many sensors send their header only when they are switched on, so it is `learned`."""

    def __init__(self, columns: Sequence[str], separator: str) -> None:
        self._columns, self._separator = list(columns), separator
        self._proven = self._fixed = bool(columns)
        self.learned = None if columns else []

    @property
    def trusts_line_start(self) -> bool:
        return bool(self._columns or self.learned)

    def parse(self, line: str) -> Fields | None:
        cells = [cell.strip() for cell in self._split(line)]
        if not any(cells) or self._is_row_of_units(cells):
            return None
        if len(cells) == 1 and (other := re.search(r"[0-9][,;\t|]-?[0-9]", line)):
            raise ValueError(f"it has one value; set separator = {json.dumps(other[0][1])}")
        if self._is_header(cells):
            if not self._fixed:
                self._columns = cells
            return None
        if self.learned and not self._proven and self._fits_only_the_old_header(cells):
            self._columns = self.learned
        if not (expected := self._columns or self.learned):
            raise ValueError("no header line has come yet; set 'columns' if the sensor sends none")
        if len(cells) != len(expected):
            raise ValueError(f"{len(cells)} values for {len(expected)} columns")
        self._proven = self._proven or any(map(NUMBER.fullmatch, cells))
        if self._proven and not self._fixed:
            self.learned = self._columns
        return dict(zip(self._columns, cells, strict=True))

    def _is_row_of_units(self, cells: list[str]) -> bool:
        """Many loggers write one under the header."""
        if self._proven or len(cells) != len(self._columns) or any(map(NUMBER.fullmatch, cells)):
            return False
        return 2 * sum(map(is_known, cells)) >= len(cells)

    def _fits_only_the_old_header(self, cells: list[str]) -> bool:
        """Since the start there has been no header, or only a banner that passed for one."""
        return len(self._columns) != len(cells) == len(self.learned or ())

    def _split(self, line: str) -> list[str]:
        if self._separator == " ":
            return line.split() or [""]
        if self._separator == ";":  # where semicolons separate, a comma is decimal
            line = line.replace(",", ".")
        try:
            return next(csv.reader([line], delimiter=self._separator, strict=True)) or [""]
        except csv.Error as error:
            raise ValueError(error) from None

    def _is_header(self, cells: list[str]) -> bool:
        names = cells if cells[-1] else cells[:-1]
        if not names or not all(n[:1].isalpha() and n.lower() not in _NO_NAMES for n in names):
            return False
        # A banner or an error message must not displace a header that has been working.
        return not self._proven or set(cells) >= set(self._columns)
