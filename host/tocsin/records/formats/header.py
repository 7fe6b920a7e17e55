"""Finds where a table starts and what its columns are called, in text files and workbooks alike.

The table is the run of rows that have a time, or else a number, in one place, and a steady shape.
Its header is the nearest row above them that names columns. All above that is the preamble.
"""

import re
from collections import Counter
from dataclasses import dataclass, replace
from statistics import mode

from tocsin.records.formats import limits
from tocsin.records.formats.preamble import states_a_fact
from tocsin.records.times.columns import date_parts, is_time_name
from tocsin.records.times.parse import (
    has_time_of_day,
    is_date,
    is_epoch,
    is_packed_date,
    is_time_of_day,
)
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import is_known

ROWS_TO_LOOK_AT = 300
NO_COLUMNS = "it has no columns; separate them with commas, semicolons or tabs"
Row = list[str]

_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]{0,40}([eE][-+]?\d+)?")
_UNDER_A_NAME = re.compile(
    r"[(\[].*[)\]]|-+|utc|ts|rn|\d+[sdn]|[ymdhs]{1,4}([-/.: ][ymdhs]{1,4})+", re.I
)
_COLUMNS_TO_LOOK_AT = 50
_MAX_HEADER_ROWS = 25


@dataclass(frozen=True)
class Shape:
    """What most rows of a table look like."""

    key: int | None  # the first column of times, or else of numbers
    timed: bool
    numeric: frozenset[int]  # the columns of numbers
    width: int
    filled: int
    numeric_times: bool = False

    def has_key(self, row: Row) -> bool:
        if self.key is None or self.key >= len(row) or is_comment(row[0]):
            return False
        return (is_time if self.timed and not self.numeric_times else is_number)(row[self.key])

    def is_wide(self, row: Row) -> bool:
        return count_filled(row) > max(self.filled / 2, 1)

    def holds_numbers(self, row: Row) -> bool:
        numbers, texts = self.count_numbers(row)
        return numbers > texts

    def count_numbers(self, row: Row) -> tuple[int, int]:
        """Count the numbers, and the other texts, that a row has in the columns of numbers."""
        cells = [row[at] for at in self.numeric if at < len(row) and row[at]]
        numbers = sum(map(is_number, cells))
        return numbers, len(cells) - numbers


@dataclass(frozen=True)
class Layout:
    shape: Shape
    head: list[Row]  # every row before the first of the table's own
    header: int  # which of them names the columns; past the last if none does

    @property
    def names(self) -> Row:
        """The header's cells, or none if there is no header."""
        if self.header == len(self.head):
            return []
        first, *others = self.head[self.header]
        return [re.sub(r"^[#*]\s*(?=\w\D)", "", first), *others]


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith(("#", "//")) and not first_cell.upper().startswith("#N/A")


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_time(cell: str) -> bool:
    return is_date(cell) or is_packed_date(cell)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell) or is_time_of_day(cell)


def count_filled(row: Row) -> int:
    return sum(map(bool, row))


def names_a_time(row: Row) -> bool:
    names = [cell for cell in row[:_COLUMNS_TO_LOOK_AT] if cell != "TS"]  # Campbell's unit of time
    if any(is_date(cell) or is_time_of_day(cell) or cell in (":", "=") for cell in names):
        return False
    names = [name for name in names if not name.endswith(":")]
    return any(map(is_time_name, names)) or bool(date_parts([cell.lstrip("#") for cell in names]))


def holds_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    units = sum(is_known(cell) or bool(_UNDER_A_NAME.fullmatch(cell)) for cell in cells)
    return 2 * units >= len(cells) > 0 and not any(map(is_value, cells))


def find_shape(rows: list[Row]) -> Shape:
    """Judge by the last rows, far from any preamble, or else by those under a time's name."""
    rows = [row for row in rows if len(row) > 1 and any(row)]
    rows = [row for row in rows if not is_comment(row[0])] or rows
    if not any(count_filled(row) > 1 for row in rows):
        raise TocsinError(NO_COLUMNS)
    last = rows[len(rows) // 2 :][-40:]
    named = next((at for at in reversed(range(len(rows))) if names_a_time(rows[at])), len(rows))
    under = rows[named + 1 : named + 4]
    trials = [(is_date, last), (is_packed_date, last), (is_date, under), (is_number, last)]
    for test, sample in trials:
        valued = [row[:_COLUMNS_TO_LOOK_AT] for row in sample if any(map(is_value, row[:99]))]
        counts = Counter(at for row in valued for at, cell in enumerate(row) if test(cell))
        key = min((at for at, count in counts.items() if 2 * count >= len(valued)), default=None)
        if key is not None:
            last = [row for row in sample if key < len(row) and test(row[key])][-12:]
            break
    timed = key is not None and test is not is_number
    numeric = {at for row in last for at, cell in enumerate(row) if is_number(cell)}
    numeric -= {key} if timed else set()
    width, filled = (mode(map(measure, reversed(last))) for measure in (len, count_filled))
    return Shape(key, timed, frozenset(numeric), width, filled)


def find_layout(rows: list[Row]) -> Layout:
    """`rows` are the first of the grid, with their cells stripped."""
    limits.check_shape(1, max(map(len, rows), default=0))
    shape = find_shape(rows)
    keyed = [at for at, row in enumerate(rows) if shape.has_key(row)]
    if shape.key is None or not keyed:
        wide = [at for at, row in enumerate(rows) if shape.is_wide(row)] or [0]
        first = next((at for at in wide if not is_comment(rows[at][0])), wide[0])
        return Layout(shape, rows[: first + 1], first)
    alike = [at for at in keyed[:60] if _is_like(rows[at], rows[keyed[-1]], shape)] or keyed
    # A long run of rows is no preamble, whatever comes after it.
    runs = [at for at, later in zip(keyed, keyed[20:], strict=False) if later == at + 20]
    first = min([alike[0], *runs])
    top = first  # of the rows with numbers that lead up to it, which may lack their times
    while top and shape.holds_numbers(rows[top - 1]) and not names_a_time(rows[top - 1]):
        top -= 1
    for start in [top, first] if shape.timed else [first, *alike[:_MAX_HEADER_ROWS]]:
        if (header := _find_header(rows, start, shape)) is not None:
            header = rows.index(rows[header])
            shape = _with_numeric_times(shape, rows[header], rows[keyed[-1]])
            return Layout(shape, rows[: _first_row(rows, header, shape)], header)
    while first - 1 in keyed:
        first -= 1
    if not shape.timed:
        raise TocsinError(f"line {first + 1} holds values; the table needs a header to name them")
    return Layout(shape, rows[:first], first)


def _with_numeric_times(shape: Shape, names: Row, model: Row) -> Shape:
    """Only a header shows that numbers are times: seconds since 1970, or a year, month and day."""
    cells = enumerate(zip(names, model, strict=False))
    epochs = [at for at, (name, cell) in cells if is_time_name(name) and is_epoch(cell)]
    if shape.timed or not (epochs or date_parts([name.lstrip("#") for name in names])):
        return shape
    return replace(shape, key=epochs[0] if epochs else shape.key, timed=True, numeric_times=True)


def _is_like(row: Row, model: Row, shape: Shape) -> bool:
    """A preamble's line may have a date in its place, but it is spelled or filled otherwise."""
    if not shape.holds_numbers(row) or not shape.timed or shape.key is None:
        return shape.holds_numbers(row)
    stray = any(
        is_number(a) and b and not is_value(b) and at not in shape.numeric
        for at, (a, b) in enumerate(zip(row, model, strict=False))
    )
    return not stray and has_time_of_day(row[shape.key]) == has_time_of_day(model[shape.key])


def _find_header(rows: list[Row], first: int, shape: Shape) -> int | None:
    """Choose among the rows above the `first` that is surely the table's own."""
    others = [
        at for at in range(first) if count_filled(rows[at]) > 1 and not shape.has_key(rows[at])
    ]
    for at in reversed(others[-_MAX_HEADER_ROWS:]):
        row = rows[at]
        fits = len(row) >= max(shape.numeric, default=0) if shape.timed else shape.is_wide(row)
        if fits and names_a_time(row) and not holds_units(row):
            return at
    wide = [at for at in others if shape.is_wide(rows[at])]
    plain = [at for at in wide if not is_comment(rows[at][0])] or wide
    if not plain:
        return None
    header = wide[-1] if shape.timed else plain[-1]
    while header - 1 in wide and _stands_under_names(rows[header], rows[header - 1], shape):
        header -= 1
    if shape.timed:  # with no name for its time, it must stand right above the rows
        below = rows[header + 1 : _first_row(rows, header, shape)]
        apart = any(
            any(row)
            and len(row) != len(rows[header])
            and not holds_units(row)
            and not is_comment(row[0])
            for row in below
        )
        is_fact = any(map(is_date, rows[header])) or states_a_fact(rows[header])
        return None if apart or is_fact else header
    while header - 1 in plain and _is_as_full(rows[header - 1], rows[header]):
        header -= 1  # a first row that happens to hold no number is not the header
    return header


def _stands_under_names(row: Row, above: Row, shape: Shape) -> bool:
    """Units, and settings such as "Resolution,0.01,0.1", are no names."""
    is_setting = shape.timed and shape.holds_numbers(row) and len(above) == len(row) > 2
    return is_setting or holds_units(row)


def _is_as_full(row: Row, other: Row) -> bool:
    return count_filled(row) >= max(count_filled(other), 3) and len(row) == len(other)


def _first_row(rows: list[Row], header: int, shape: Shape) -> int:
    """Return where the rows start, past the units and whatever else stands under the header."""
    at = header + 1
    gaps = [n for n in range(at + 1, min(at + 10, len(rows))) if not any(rows[n])]
    if shape.timed and gaps and not any(map(shape.has_key, rows[at : gaps[0]])):
        at = gaps[0]  # a blank line sets a head of several rows apart
    while at < len(rows) and not shape.has_key(rows[at]):
        numbers, texts = shape.count_numbers(rows[at])
        is_remark = shape.timed and (texts or not numbers)
        if any(rows[at]) and not is_remark and not holds_units(rows[at]):
            break
        at += 1
    return at
