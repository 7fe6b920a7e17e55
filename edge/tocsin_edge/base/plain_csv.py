"""The one table form that a gateway reads and writes: CSV, as spreadsheets save it."""

import codecs
import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain, islice, product
from pathlib import Path
from typing import TextIO

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import replacing
from tocsin_edge.base.readings import NUMBER, TOTAL, bare_name, columns_called
from tocsin_edge.base.units import is_known

_MAX_LINE = 1 << 20
_MAX_TITLE_LINES = 50


class PlainCsv:
    """Its header is the line that names most of the `wanted` columns. Titles may stand above."""

    def __init__(self, file: TextIO, wanted: Sequence[str]) -> None:
        lines = self._lines(file)
        top = list(islice(lines, _MAX_TITLE_LINES + 1)) or [""]
        names = {*map(bare_name, wanted), *map(_question, wanted)}

        def fit(choice: tuple[int, str]) -> tuple[int, int, int]:
            at, separator = choice
            cells = top[at].split(separator)
            return len(names & {*map(bare_name, cells), *map(_question, cells)}), -at, len(cells)

        self._skipped, self._separator = max(product(range(len(top)), ",;\t|"), key=fit)
        self._reader = csv.reader(
            chain(top[self._skipped :], lines), delimiter=self._separator, skipinitialspace=True
        )
        self.header: list[str] = []

    @classmethod
    @contextmanager
    def open(cls, path: Path, wanted: Sequence[str]) -> Iterator["PlainCsv"]:
        """A `csv.Error` from the block is reported with the line that was last read."""
        with path.open("rb") as binary:
            encoding = json.detect_encoding(binary.peek(4)[:4])
            table = cls(io.TextIOWrapper(binary, encoding, "replace", newline=""), wanted)
            try:
                table.header = [name.strip() for name in next(table._reader, [])]
                yield table
            except csv.Error as error:
                raise TocsinError(f"line {table.line}: {error}") from None

    @staticmethod
    def _lines(file: TextIO) -> Iterator[str]:
        while line := file.readline(_MAX_LINE):
            if len(line) == _MAX_LINE:
                raise TocsinError(
                    "it has a line of over a million characters, so it is not a table"
                )
            yield line

    def has(self, name: str) -> bool:
        return bool(columns_called(name, self.header))

    @property
    def line(self) -> int:
        return self._skipped + self._reader.line_num

    def rows(self, names: Sequence[str], verbatim: Sequence[str] = ()) -> Iterator[list[str]]:
        """Those columns' cells. The `verbatim` ones are text, even if they look like numbers."""
        positions = [self._position(name) for name in names]
        # A spreadsheet uses semicolons where the comma is decimal.
        decimal = [
            n for n, name in enumerate(names) if self._separator == ";" and name not in verbatim
        ]
        least, width = max(positions) + 1, len(self.header)
        for cells in self._reader:
            if not self._is_a_row(cells):
                continue
            if len(cells) < least or "".join(cells[width:]).strip():
                raise csv.Error(f"{len(cells)} values for {width} columns; correct that line")
            row = [cells[at].strip() for at in positions]
            for n in decimal:
                if "," in row[n] and NUMBER.fullmatch(pointed := row[n].replace(",", ".")):
                    row[n] = pointed
            yield row

    def _is_a_row(self, cells: list[str]) -> bool:
        """Blank lines, comments, totals, a line of units and a second header are not."""
        if not "".join(cells).strip():
            return False
        if cells[0].strip() == self.header[0] and list(map(str.strip, cells)) == self.header:
            return False
        if self._reader.line_num == 2 and not cells[0]:
            return not all(cell in ("", "-") or is_known(cell) for cell in cells)
        return not cells[0].startswith("# ") and not TOTAL.fullmatch(cells[0])

    def _position(self, name: str) -> int:
        found = columns_called(name, self.header)
        if len(found) != 1:
            raise TocsinError(
                f"the header must name the column {name!r} once, and does so {len(found)} times; "
                "a gateway reads plain CSV, as `tocsin convert` writes it"
            )
        return found[0]


def _question(name: str) -> str:
    """Return a name without the groups that a survey form puts before it."""
    return bare_name(re.split("[/-]", name)[-1])


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would take for a formula."""
    risky = cell.lstrip().startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell


@contextmanager
def writing(output: Path | None) -> Iterator[Callable[[Iterable[object]], object]]:
    """A function that writes one row, to a file that appears whole, or else to stdout."""
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as binary:
        yield csv.writer(codecs.getwriter("utf-8")(binary, "replace")).writerow
