"""Separated values, named by the config's `columns` or by a header line from the sensor."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from tocsin_edge.base.readings import MISSING_WORDS, NUMBER, Fields
from tocsin_edge.sensors.base import LineParser, LineSensor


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


class _CsvLines:
    def __init__(self, columns: Sequence[str], separator: str) -> None:
        self._columns, self._separator = list(columns), separator
        self._proven = self._fixed = bool(columns)

    @property
    def trusts_line_start(self) -> bool:
        return bool(self._columns)

    def parse(self, line: str) -> Fields | None:
        cells = [cell.strip() for cell in self._split(line)]
        if self._is_header(cells):
            if not self._fixed:
                self._columns = cells
            return None
        if not self._columns:
            raise ValueError("no header line has come yet; set 'columns' if the sensor sends none")
        if len(cells) != len(self._columns):
            raise ValueError(f"{len(cells)} values for {len(self._columns)} columns")
        self._proven = self._proven or any(map(NUMBER.fullmatch, cells))
        return dict(zip(self._columns, cells, strict=True))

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
        if not names or not all(n[:1].isalpha() and n.lower() not in MISSING_WORDS for n in names):
            return False
        # A banner or an error message must not displace a header that has been working.
        return not self._proven or set(cells) >= set(self._columns)
