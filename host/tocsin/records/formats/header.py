"""Finds the table among a grid's titles, comments and footers. Text files and workbooks alike."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from statistics import median

import numpy as np
import polars as pl

from tocsin.records.formats import limits, loggers
from tocsin.records.sheet import UNNAMED, Heading, Sheet, count_of, trimmed
from tocsin.records.times.columns import is_time_name
from tocsin.records.times.parse import is_date
from tocsin.records.times.zones import zone_in_preamble
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import MISSING_WORDS
from tocsin_edge.base.units import canonical, is_known, unit_from_name
from tocsin_firmware.floats import Array

ROWS_TO_LOOK_AT = 300
NO_COLUMNS = "it has no columns; separate them with commas, semicolons or tabs"
Row = list[str]

_VALUE = re.compile(r"[-+\u2212]?[.,]?\d[\d.,:\s]*([eE][-+]?\d+)?")
_UNDER_A_NAME = re.compile(r"[(\[].*[)\]]|-|utc|ts|rn|[ymdhs]{2,4}([-/.: ][ymdhs]{2,4})+", re.I)
_STATION = re.compile(r"(station|site|gauge|messstellen?)[-_ ]?(id|no|nr|number|name)?\W*", re.I)
_MAX_FOOTER_ROWS = 20
_PADDING = ' \t\r\xa0\ufeff"'


@dataclass(frozen=True)
class Layout:
    head: list[Row]  # every row before the first of the table's own
    header: int  # which of them names the columns
    logger: loggers.LoggerFormat | None = None

    @property
    def names(self) -> Row:
        first, *others = self.head[self.header]
        return [re.sub(r"^#\s*(?=\w)", "", first), *others]


def is_comment(first_cell: str) -> bool:
    return first_cell.startswith(("#", "//")) and not first_cell.upper().startswith("#N/A")


def find_layout(rows: list[Row]) -> Layout:
    """`rows` are the first of the grid, with their cells stripped."""
    limits.check_shape(1, max(map(len, rows), default=0))
    used = [at for at, row in enumerate(rows) if any(row)]
    for logger in loggers.LOGGERS:
        header = logger.find_header([rows[at] for at in used])
        if header is not None and header + logger.rows_under_header < len(used):
            return Layout(rows[: used[header + logger.rows_under_header] + 1], used[header], logger)
    filled = [at for at, row in enumerate(rows) if sum(map(bool, row)) > 1]
    table = [at for at in filled if not is_comment(rows[at][0])] or filled
    if not table:
        raise TocsinError(NO_COLUMNS)
    width = median(len(rows[at]) for at in table[-3:])
    last = [rows[at] for at in table[len(table) // 2 :] if len(rows[at]) >= width]
    usual = median(sum(map(bool, row)) for row in last)
    wide = [at for at in filled if 2 * sum(map(bool, rows[at])) > usual] or filled
    key = _first_column_of_values(last)
    header, end = (wide[0], wide[0]) if key is None else _header_above_values(rows, wide, key)
    return Layout(rows[: end + 1], header)


def _is_value(cell: str) -> bool:
    return len(cell) < 60 and bool(_VALUE.fullmatch(cell) or is_date(cell))


def _first_column_of_values(rows: list[Row]) -> int | None:
    counts = Counter(at for row in rows[-30:] for at, c in enumerate(row[:50]) if _is_value(c))
    most = max(counts.values(), default=0)
    return min((at for at, count in counts.items() if 2 * count > most), default=None)


def _header_above_values(rows: list[Row], wide: list[int], key: int) -> tuple[int, int]:
    """The header's row, and the last row that belongs with it."""

    def cell(at: int) -> str:
        return rows[at][key] if key < len(rows[at]) else ""

    def names_columns(at: int) -> bool:
        absent = cell(at).lower() in MISSING_WORDS and key > 0 and not _holds_units(rows[at])
        return not absent and not any(map(_is_value, rows[at]))

    values = [at for at in wide if _is_value(cell(at)) and not is_comment(rows[at][0])]
    first = values[0] if values else len(rows)
    if wide[0] == first:  # perhaps "Year,2024" above a table whose first column is text
        named = next(filter(names_columns, wide), first)
        if key or len(rows[named]) > len(rows[first]):
            first = next((at for at in values if at > named), first)
    above = [at for at in wide if at < first]
    if not above:
        raise TocsinError(f"line {first + 1} holds values; the table needs a header to name them")
    plain = [at for at in above if not is_comment(rows[at][0]) or rows[at][0] == "#"] or above
    named_rows = [at for at in plain if names_columns(at)]
    if not named_rows or len(rows[named_rows[-1]]) < len(rows[plain[-1]]):
        return plain[-1], plain[-1]  # some names are numbers
    header = named_rows[-1]
    while header - 1 in named_rows and _lies_under_header(rows[header], rows[header - 1]):
        header -= 1
    under = rows[header + 1] if header + 1 < first else []
    has_some = _names_a_time(rows[header]) and any(map(is_known, under))
    has_units = _holds_units(under) or (has_some and not any(map(_is_value, under)))
    return header, header + 1 if has_units else header


def _lies_under_header(row: Row, above: Row) -> bool:
    """Units, or a first row that happens to hold no number, must not pass for the header."""
    if _names_a_time(row):
        return False
    is_as_full = sum(map(bool, above)) >= max(sum(map(bool, row)), 3) and len(above) == len(row)
    return is_as_full or (_holds_units(row) and len(above) >= len(row))


def _names_a_time(row: Row) -> bool:
    return any(is_time_name(cell) and cell != "TS" for cell in row[:10])


def _holds_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    units = sum(is_known(cell) or bool(_UNDER_A_NAME.fullmatch(cell)) for cell in cells)
    return 2 * units >= len(cells) > 0 and not any(map(_is_value, cells))


def make_sheet(layout: Layout, grid: pl.DataFrame, lines: Array, widths: Array, form: str) -> Sheet:
    """`grid` holds the rows under the head, and `widths` says how many cells each had."""
    names = (layout.names + [""] * grid.width)[: grid.width]
    least = max((at for at, name in enumerate(names, 1) if name), default=0)
    skipped, notes = _not_rows(layout, grid, lines, widths < least)
    if skipped.any():
        grid, lines, widths = grid.filter(~skipped), lines[~skipped], widths[~skipped]
    if len(short := np.flatnonzero(widths < least)):
        raise wrong_width(lines[short[0]], widths[short[0]], least)
    if not layout.logger and (titles := sum(map(any, layout.head[: layout.header]))):
        notes.insert(0, f"skipped {count_of(titles, 'line')} above the header")

    under = [row for row in layout.head[layout.header + 1 :] if any(row)]
    units = (under[0] if under and not layout.logger else []) + [""] * grid.width
    headings = {}
    for at, name in enumerate(names):
        if name:
            headings[at] = heading(name, units[at])
        elif len(filled := trimmed(grid[:, at]).is_not_null().arg_true()):
            if at >= least and 2 * len(filled) <= grid.height:  # cells that were pushed along
                raise wrong_width(lines[filled[0]], at + 1, least)
            if at >= least:
                raise TocsinError(f"line {layout.header + 1} gives column {at + 1} no name; add it")
            headings[at] = Heading(f"{UNNAMED}{at}")
    counts = Counter(heading.name for heading in headings.values())
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise TocsinError(f"line {layout.header + 1} names {repeated[0]!r} twice; rename one")
    preamble = layout.head[: layout.header]
    sheet = Sheet(
        pl.DataFrame({h.name: grid[:, at] for at, h in headings.items()}),
        lines,
        {heading.name: heading for heading in headings.values()},
        form,
        zone=zone_in_preamble(preamble),
        station=" ".join(r[1] for r in preamble if len(r) > 1 and _STATION.fullmatch(r[0])) or None,
        notes=tuple(notes),
        places=tuple(headings),
    )
    if layout.logger:
        sheet = replace(sheet, form=layout.logger.name)
        above = [row for row in preamble if any(row)]
        return layout.logger.interpret(sheet, [*above, layout.names, *under], len(above))
    return sheet


def heading(name: str, unit: str = "") -> Heading:
    name = re.sub(r"^'(?=[=+\-@])", "", " ".join(name.replace("\ufeff", "").split()))
    if re.fullmatch(r"\*|\^.*\$", name):  # polars would take it for a pattern
        name += "_"
    unit = unit.strip("()[]- ")
    return Heading(name, canonical(unit) if unit else unit_from_name(name))


def wrong_width(line: int, width: int, expected: int) -> TocsinError:
    """A short or long row would shift values into the wrong columns."""
    return TocsinError(
        f"line {line} has {count_of(width, 'value')} for {expected} columns; correct or remove it"
    )


def _not_rows(
    layout: Layout, grid: pl.DataFrame, lines: Array, short: Array
) -> tuple[Array, list[str]]:
    """Blank rows, comments, a header given again and a footer, with a note of each but blanks."""
    starts = ["", *(row[0] for row in layout.head if row)]
    first, suspects = grid[:, 0], pl.int_range(grid.height, eager=True)
    if not any(start[:1].isdigit() for start in starts):  # most rows are cleared at a glance
        suspects = (~first.is_between(pl.lit("0"), pl.lit(":"))).fill_null(True).arg_true()
        first = first.gather(suspects)
    first = first.fill_null("").str.strip_chars(_PADDING)
    suspects = suspects.filter(first.is_in(starts) | first.str.contains("^(#|//)"))
    rows = grid[suspects].select(pl.all().cast(pl.String).fill_null("").str.strip_chars(_PADDING))
    start, *others = map(pl.col, rows.columns)
    alone = pl.all_horizontal(*(other == "" for other in others))
    marked = start.str.contains("^(#|//)") & ~start.str.contains("(?i)^#N/A")
    comment = marked & (alone | pl.Series(short[suspects]) | start.str.contains("^(#|//) "))
    heads = ["\0".join(row[: rows.width]).rstrip("\0") for row in layout.head if any(row)]
    again = pl.concat_str(pl.all(), separator="\0").str.strip_chars_end("\0").is_in(heads)
    kinds = {"blank": alone & (start == ""), "comment": comment, "repeated header line": again}
    skipped, notes = np.zeros(grid.height, bool), []
    for found in rows.select(**kinds):
        places = suspects.filter(found).to_numpy()
        places = places[~skipped[places]]
        skipped[places] = True
        if len(places) and found.name != "blank":
            notes.append(
                f"skipped {count_of(len(places), found.name)}, from line {lines[places[0]]}"
            )
    last = np.flatnonzero(~skipped)[: -_MAX_FOOTER_ROWS - 1 : -1].tolist()
    footer = list(takewhile(lambda at: _is_remark(grid.row(at)), last))
    if 0 < len(footer) < len(last):
        skipped[footer] = True
        notes.append(f"skipped a footer, from line {lines[footer[-1]]}")
    return skipped, notes


def _is_remark(row: Sequence[object]) -> bool:
    """Some words in one cell. A row that was cut short starts with a time or an id."""
    first, *others = ("" if cell is None else str(cell).strip() for cell in row)
    return not any(others) and " " in first and not first[0].isdigit() and not is_date(first)
