"""The one table form that a gateway reads and writes: CSV, as spreadsheets save it."""

import codecs
import csv
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import TextIO

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import replacing
from tocsin_edge.base.readings import NUMBER, columns_called

_LONGEST_LINE = 1 << 20


class PlainCsv:
    def __init__(self, file: TextIO) -> None:
        lines = self._lines(file)
        first = next(lines, "")
        self._separator = max(",;\t", key=first.count)
        self._reader = csv.reader(
            chain([first], lines), delimiter=self._separator, skipinitialspace=True
        )
        self.header: list[str] = []

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["PlainCsv"]:
        """A `csv.Error` from the block is reported with the line that was last read."""
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            table = cls(file)
            try:
                table.header = next(table._reader, [])
                yield table
            except csv.Error as error:
                raise TocsinError(f"line {table._reader.line_num}: {error}") from None

    @staticmethod
    def _lines(file: TextIO) -> Iterator[str]:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise TocsinError(
                    "it has a line of over a million characters, so it is not a table"
                )
            yield line

    def has(self, name: str) -> bool:
        return bool(columns_called(name, self.header))

    @property
    def line(self) -> int:
        return self._reader.line_num

    def rows(self, names: Sequence[str], verbatim: Sequence[str] = ()) -> Iterator[list[str]]:
        """Those columns' cells. The `verbatim` ones are text, even if they look like numbers."""
        positions = [self._position(name) for name in names]
        # A spreadsheet uses semicolons where the comma is decimal.
        decimal = [
            n for n, name in enumerate(names) if self._separator == ";" and name not in verbatim
        ]
        least, width = max(positions) + 1, len(self.header)
        for cells in self._reader:
            if not "".join(cells).strip():
                continue
            if len(cells) < least or "".join(cells[width:]).strip():
                raise csv.Error(f"{len(cells)} values for {width} columns; correct that line")
            row = [cells[at].strip() for at in positions]
            for n in decimal:
                if "," in row[n] and NUMBER.fullmatch(pointed := row[n].replace(",", ".")):
                    row[n] = pointed
            yield row

    def _position(self, name: str) -> int:
        found = columns_called(name, self.header)
        if len(found) != 1:
            raise TocsinError(
                f"line 1 must name the column {name!r} once, and does so {len(found)} times; "
                "a gateway reads plain UTF-8 CSV, as `tocsin convert` writes it"
            )
        return found[0]


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would take for a formula."""
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


@contextmanager
def writing(output: Path | None) -> Iterator[Callable[[Iterable[object]], object]]:
    """A function that writes one row, to a file that appears whole, or else to stdout."""
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as binary:
        yield csv.writer(codecs.getwriter("utf-8")(binary, "replace")).writerow
