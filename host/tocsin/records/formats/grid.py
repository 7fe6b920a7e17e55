"""From a grid of cells to a `Sheet`: its headings, its rows, and a note of all that is skipped."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tocsin.records.formats import loggers, preamble
from tocsin.records.formats.header import (
    Layout,
    Row,
    Shape,
    count_filled,
    holds_units,
    is_comment,
    is_number,
    is_value,
    names_a_time,
)
from tocsin.records.metadata_columns import is_remarks_name
from tocsin.records.sheet import UNNAMED, Heading, Sheet, count_of, heading, trimmed
from tocsin.records.times.parse import DATE_PATTERN, is_time_of_day
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import MISSING_WORDS, TOTAL
from tocsin_edge.base.units import is_known, unit_from_name
from tocsin_firmware.floats import Array

_SUMMARY = re.compile(
    r"(?i)\W*(\w+ )?(totals?|sum(me)?|mean|average|avg|(min|max)(imum)?|count|mittel\w*|moyenne)\W*"
)
_MAX_FOOTER_ROWS = 20
_PADDING = ' \t\r\xa0\ufeff"'


@dataclass(frozen=True, eq=False)
class Grid:
    """The rows under a file's head."""

    cells: pl.DataFrame
    lines: Array  # where each stands in the file
    widths: Array  # how many cells each had
    spaced: bool = False  # a blank cell leaves no trace between spaces

    def without(self, skipped: Array) -> "Grid":
        cells, lines = self.cells.filter(~skipped), self.lines[~skipped]
        return replace(self, cells=cells, lines=lines, widths=self.widths[~skipped])


def make_sheet(layout: Layout, grid: Grid, form: str) -> Sheet:
    skipped, notes, remarks = _find_non_rows(layout, grid)
    if skipped.any():
        grid = grid.without(skipped)
    above, under = layout.head[: layout.header], layout.head[layout.header + 1 :]
    names = layout.names or _made_up_names(layout.shape, grid.cells)
    widest = grid.widths.max(initial=0)
    aside = [name for name in names[widest:] if re.search("[:=]", name)]  # "Station: 7"
    names = ["" if name in aside else name for name in names]
    headings = _headings(layout, names, grid, notes)
    _check_short_rows(layout.shape, grid, headings, notes)
    sheet = Sheet(
        pl.DataFrame({h.name: grid.cells[:, at] for at, h in headings.items()}),
        grid.lines,
        {heading.name: heading for heading in headings.values()},
        form,
        places=tuple(headings),
    )
    sheet = preamble.with_preamble(sheet, [*above, *([name] for name in aside), [], *remarks])
    logger = loggers.recognise(layout)
    if logger:
        sheet = logger.interpret(replace(sheet, form=logger.name), layout)
    elif titles := sum(map(any, above)) + sum(any(r) and not holds_units(r) for r in under):
        notes.insert(0, f"skipped {count_of(titles, 'line')} above the table")
    if not layout.names and not logger:
        notes.append("it has no header, so its columns are named by their places")
    return replace(sheet, notes=tuple(notes))


def _wrong_width(line: int, width: int, expected: int) -> TocsinError:
    """A short or long row would shift values into the wrong columns."""
    return TocsinError(
        f"line {line} has {count_of(width, 'value')} for {expected} columns; correct or remove it"
    )


def _made_up_names(shape: Shape, cells: pl.DataFrame) -> Row:
    """Name the columns of a table that has no header."""
    names = [f"column {at + 1}" for at in range(shape.width)]
    for at, cell in enumerate(cells.head(1).cast(pl.String).row(0)[: shape.width]):
        if at == shape.key:
            names[at] = "date"
        elif is_time_of_day((cell or "").strip()) and names[at - 1] == "date":
            names[at] = "time"
        elif at == max(shape.numeric, default=0) and len(shape.numeric) == 1:
            names[at] = "value"
    return names


def _headings(layout: Layout, names: Row, grid: Grid, notes: list[str]) -> dict[int, Heading]:
    """Return the heading of each column that is kept, by its place."""
    blank = [""] * grid.cells.width
    under = [row + blank for row in layout.head[layout.header + 1 :] if any(row)]
    over = layout.head[layout.header - 1] if layout.header and layout.names else []
    if len(over) == len(names) and holds_units(over):
        under.append(over + blank)
    units = next((row for row in under if any(map(is_known, row)) or holds_units(row)), blank)
    upper = over + blank if _starts_the_names(over, layout.shape) else blank
    named = max((at for at, name in enumerate(names, 1) if name), default=0)
    headings = {}
    for at, name in enumerate((names + blank)[: grid.cells.width]):
        name = name or next((row[at] for row in under[:1] if row is not units), "")
        if name and upper[at] and not unit_from_name(name):
            headings[at] = replace(heading(f"{upper[at]} {name}", units[at]), aliases=(name,))
        elif name or upper[at]:
            headings[at] = heading(name or upper[at], units[at])
        elif not len(filled := trimmed(grid.cells[:, at].cast(pl.String)).is_not_null().arg_true()):
            continue
        elif at < named:
            headings[at] = Heading(f"{UNNAMED}{at}")
        elif _holds_side_notes(layout.shape, grid.cells[filled], at, named):
            notes.append(f"skipped the text beside the table, from line {grid.lines[filled[0]]}")
        elif 2 * len(filled) <= len(grid.lines):  # cells that were pushed along
            raise _wrong_width(grid.lines[filled[0]], at + 1, named)
        else:
            raise TocsinError(f"line {layout.header + 1} gives column {at + 1} no name; add it")
    counts, seen = Counter(heading.name for heading in headings.values()), Counter[str]()
    for at, name in [(at, h.name) for at, h in headings.items() if counts[h.name] > 1]:
        seen[name] += 1
        if not layout.shape.timed or at == layout.shape.key or f"{name} {seen[name]}" in counts:
            raise TocsinError(f"line {layout.header + 1} names {name!r} twice; rename one")
        numbered = f"{name} {seen[name]}"
        headings[at] = replace(headings[at], name=numbered, aliases=(name,), own_name=name)
    return headings


def _starts_the_names(row: Row, shape: Shape) -> bool:
    """Tell whether the row above the header holds first halves, as "Temp" above "Out" does."""
    if not shape.timed or shape.key is None or count_filled(row) < 2 or holds_units(row):
        return False
    return not any(row[: shape.key + 1]) and not any(":" in cell or is_value(cell) for cell in row)


def _holds_side_notes(shape: Shape, rows: pl.DataFrame, at: int, named: int) -> bool:
    """Tell words beside the table from values that a stray separator pushed out of it."""
    beside, last = (trimmed(rows[:, n].cast(pl.String)).fill_null("") for n in (at, named - 1))
    if any(is_number(cell) or cell.lower() in MISSING_WORDS for cell in beside.unique().head(1000)):
        return False
    return shape.timed and (named - 1 in shape.numeric or not any(map(is_number, last.head(1000))))


def _check_short_rows(
    shape: Shape, grid: Grid, names: dict[int, Heading], notes: list[str]
) -> None:
    """Allow short rows where leaving out blanks at a row's end is the file's habit."""
    width = max(names, default=-1) + 1
    if not len(short := np.flatnonzero(grid.widths < width)):
        return
    shortest = int(grid.widths.min())
    cut = [at for at in names if at >= shortest]
    last = trimmed(grid.cells[:, width - 1].cast(pl.String)).filter(grid.widths >= width)
    is_cut_off = list(short) == [len(grid.lines) - 1]
    only_remarks = not is_cut_off and all(
        is_remarks_name(names[at].name)
        or (len(last) and at not in shape.numeric and not grid.spaced)
        for at in cut
    )
    mostly_blank = all(2 * grid.cells[:, at].count() < len(last) for at in cut)
    is_habit = len(short) > 1 and len(last) > 0 and not last.has_nulls() and not grid.spaced
    if not shape.timed or not (only_remarks or mostly_blank or is_habit):
        raise _wrong_width(grid.lines[short[0]], grid.widths[short[0]], width)
    notes.append(
        f"took the last cells of {count_of(len(short), 'short row')} as blank, from line "
        f"{grid.lines[short[0]]}"
    )


def _find_non_rows(layout: Layout, grid: Grid) -> tuple[Array, list[str], list[Row]]:
    """Find blank rows, remarks, a header given again and a footer. Also return their cells."""
    shape = layout.shape
    head = {"\0".join(row[: shape.width]).rstrip("\0") for row in layout.head}
    suspects = _suspects(layout, grid)
    texts = pl.all().cast(pl.String).fill_null("").str.strip_chars(_PADDING)
    rows = grid.cells[suspects].select(texts)
    blank = rows.select(pl.all_horizontal(pl.all() == "")).to_series().to_numpy()
    skipped = np.zeros(len(grid.lines), bool)
    skipped[suspects[blank]] = True
    others = dict(
        zip(suspects[~blank].tolist(), map(list, rows.filter(~blank).rows()), strict=True)
    )
    kinds = {}
    for at, row in others.items():
        if "\0".join(row[: shape.width]).rstrip("\0") in head:
            kinds[at] = "repeated header line"
        elif _is_remark(row, shape, bool(grid.widths[at] < shape.width)):
            kinds[at] = "remark"
    skipped[list(kinds)] = True
    end = len(skipped)  # of the table: its footer starts here
    while end and (skipped[end - 1] or _is_footer(others.get(end - 1), shape)):
        end -= 1
    kinds |= {at: "footer line" for at in others if at >= end > 0}
    skipped[list(kinds)] = True
    remarks = [at for at, kind in kinds.items() if kind == "remark"]
    for at in remarks if shape.timed else ():
        if _starts_another_table(others[at], layout):
            raise TocsinError(
                f"line {grid.lines[at]} starts another table, with its own columns, unit or "
                "station; save each in a file of its own"
            )
    notes = []
    for kind, count in Counter(kinds.values()).items():
        first = min(at for at in kinds if kinds[at] == kind)
        notes.append(f"skipped {count_of(count, kind)}, from line {grid.lines[first]}")
    return skipped, notes, [others[at] for at in kinds if at >= end]


def _suspects(layout: Layout, grid: Grid) -> Array:
    """Return the places of the rows that need a closer look. Most are cleared at a glance."""
    shape, count = layout.shape, len(grid.lines)
    first = grid.cells[:, 0].cast(pl.String)
    if shape.timed and shape.key is not None:
        times = grid.cells[:, shape.key].cast(pl.String)
        odd = ~times.is_between(pl.lit("0"), pl.lit(":")).fill_null(False)
        places = odd.arg_true()
        places = places.filter(~times.gather(places).str.contains(DATE_PATTERN).fill_null(False))
    else:
        starts = ["", *(row[0] for row in layout.head if row)]
        places = first.fill_null("").str.strip_chars(_PADDING).is_in(starts).arg_true()
    found = [places.to_numpy(), np.arange(max(count - _MAX_FOOTER_ROWS, 0), count)]
    if not shape.timed or shape.key:
        found.append(first.str.contains(r"^\s*(#|//)").arg_true().to_numpy())
    return np.unique(np.concatenate(found)).astype(int)


def _is_remark(row: Row, shape: Shape, is_short: bool) -> bool:
    if is_comment(row[0]) and (is_short or count_filled(row) == 1 or re.match("(#|//) ", row[0])):
        return True
    if not shape.timed or shape.key is None or not shape.numeric or shape.has_key(row):
        return False
    if re.fullmatch(r"\d[\d\s:./TZ+-]*", row[shape.key]):  # a time that is damaged
        return False
    numbers, texts = shape.count_numbers(row)
    is_words = not numbers or texts > numbers or (is_short and row[shape.key] != "")
    return is_words or bool(_SUMMARY.fullmatch(row[0] or row[shape.key]))


def _is_footer(row: Row | None, shape: Shape) -> bool:
    """A total, or some words in one cell. A row that was cut short starts with a time or an id."""
    if row is None or any(row[1:]) or is_value(row[0]):
        return row is not None and bool(TOTAL.fullmatch(row[0]))
    return " " in row[0] and not row[0][0].isdigit() and not shape.has_key(row)


def _starts_another_table(row: Row, layout: Layout) -> bool:
    if is_comment(row[0]) and count_filled(row) == 1 and ":" not in row[0]:
        return False
    is_full = count_filled(row) >= max(layout.shape.filled, 3) and not any(map(is_value, row))
    is_header = is_full or (count_filled(row) > 1 and (names_a_time(row) or holds_units(row)))
    stated = preamble.stated_facts([row])
    return is_header or bool(stated and stated - preamble.stated_facts(layout.head))
