"""CSV and its kin. polars reads a file whose rows are regular, and the csv module any other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from tocsin.records.formats import limits
from tocsin.records.formats.grid import Grid, make_sheet
from tocsin.records.formats.header import (
    NO_COLUMNS,
    ROWS_TO_LOOK_AT,
    Layout,
    Row,
    find_layout,
    is_comment,
    is_value,
)
from tocsin.records.formats.spaced import with_tabs
from tocsin.records.sheet import Sheet
from tocsin.records.times.parse import is_date
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import NUMBER

_FORMS = {  # a comma late, since it may be a decimal one
    "\t": "text with tabs",
    ";": "text with semicolons",
    "|": "text with bars",
    ",": "CSV",
    " ": "text with spaces",
}
_MAX_COMMENTS = 10_000
_TOP_BYTES = 2 << 20
_PIECE = 1 << 18
_BATCH = 50_000

csv.field_size_limit(limits.MAX_LINE_BYTES)


def read_delimited(text: bytes) -> Sheet:
    top = _top(text)
    found = _find_separator(top)
    separator = "\t" if found == " " else found
    if found == " ":
        text = with_tabs(text, top)
        top = _top(text)
    rows = _split(top, separator)
    layout = find_layout(rows)
    skip = len(layout.head)
    width = max(len(layout.names), layout.shape.width)
    if len(text) * width > limits.MAX_CELLS:
        limits.check_shape(_count("\n", text), width)
    typed = _columns_of_decimals(layout, rows[skip:]) if separator != ";" else []
    grid = _read_regular(text, separator, skip, width, typed) if typed else None
    grid = grid or _read_regular(text, separator, skip, width, [])
    grid = grid or _read_any(text, separator, skip, width)
    sheet = make_sheet(layout, replace(grid, spaced=found == " "), _FORMS[found])
    kept = sheet.lines

    def reread(place: int) -> pl.Series:
        cells = _scan(text, separator, skip, _schema(width)).select(str(place)).collect()
        return cells.to_series().gather(kept - skip - 1)

    was_typed = pl.Float64 in sheet.frame.dtypes
    return replace(sheet, semicolons=separator == ";", reread=reread if was_typed else None)


def _columns_of_decimals(layout: Layout, rows: list[Row]) -> list[int]:
    """Those that polars may read as numbers at once. Ids and labels seldom have a point."""
    if any(re.search(r"\d,\d", cell) for row in rows for cell in row):
        return []
    columns = list(zip(*(row for row in rows if len(row) >= len(layout.names)), strict=False))
    return [
        at
        for at, (name, cells) in enumerate(zip(layout.names, columns, strict=False))
        if at and name and any("." in cell for cell in cells)
        if all(NUMBER.fullmatch(cell) or cell.lower() in ("", "nan") for cell in cells)
    ]


def _top(text: bytes) -> list[str]:
    lines: list[str] = []
    rows = size = 0
    for line in islice(io.BytesIO(text), _MAX_COMMENTS):
        lines.append(line.decode().rstrip("\r\n"))
        rows, size = rows + (bool(line.strip()) and not is_comment(lines[-1])), size + len(line)
        if rows == ROWS_TO_LOOK_AT or size > _TOP_BYTES:
            break
    if not any(map(str.strip, lines)):
        raise TocsinError("it is empty")
    if "\0" in lines[0] or re.match(r"\s*<(!doctype|html)", lines[0], re.I):
        raise TocsinError("it is not a table; save it as CSV, Excel, Parquet or JSON Lines")
    return lines


def _split(lines: list[str], separator: str) -> list[Row]:
    """A row for each line. A cell with a line break stands in its first line's row."""
    lines = [line.replace("\r", " ") for line in lines]
    rows: list[Row] = []
    while (at := len(rows)) < len(lines):
        reader = csv.reader(lines[at : at + 10], **_dialect(separator), strict=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = next(csv.reader(lines[at : at + 1], **_dialect(separator))), 1
        rows += [[cell.strip() for cell in cells]] + [[]] * (used - 1)
    return rows


def _dialect(separator: str) -> dict[str, Any]:
    return {"delimiter": separator, "skipinitialspace": True}


def _find_separator(top: list[str]) -> str:
    """Return the first that splits the last lines into values, or else splits them alike."""
    lines = [line.strip(" ") for line in top if line.strip() and not is_comment(line)] or top
    lines = lines[len(lines) // 2 :][-40:]
    split = {s: [row for row in _split(lines, s) if len(row) > 1] for s in _FORMS}
    spaced = split[" "]
    split[" "] = [row for row in spaced if 2 * sum(map(is_value, row)) > len(row)]
    if not any(split.values()):
        split[" "] = spaced
    scores = (
        {s: sum(any(map(is_date, row[:50])) for row in rows) for s, rows in split.items()},
        {s: sum(any(map(is_value, row[:50])) for row in rows) for s, rows in split.items()},
        {s: max(Counter(map(len, rows)).values(), default=0) for s, rows in split.items()},
    )
    for score in scores:
        best = max(score.values())
        if best and (3 * best >= len(lines) or best >= 3 or score is scores[-1]):
            return next(s for s, count in score.items() if 3 * count >= 2 * best)
    raise TocsinError(NO_COLUMNS)


def _count(character: str, text: bytes, start: int = 0) -> int:
    """Several times as fast as `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    pieces = (codes[at : at + _PIECE] for at in range(start, len(codes), _PIECE))
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _schema(width: int, typed: Iterable[int] = ()) -> pl.Schema:
    texts = {str(at): pl.String() for at in range(width)}
    return pl.Schema({**texts, **{str(at): pl.Float64() for at in typed}})


def _scan(text: bytes, separator: str, skip: int, schema: pl.Schema) -> pl.LazyFrame:
    return pl.scan_csv(text, has_header=False, separator=separator, skip_lines=skip, schema=schema)


def _read_regular(
    text: bytes, separator: str, skip: int, width: int, typed: list[int]
) -> Grid | None:
    """Where each line is one row, and none is too long."""
    start = sum(map(len, islice(io.BytesIO(text), skip)))
    quoted = text.find(b'"', start) >= 0
    if quoted and text.find(f'{separator} "'.encode(), start) >= 0:
        return None
    with suppress(pl.exceptions.PolarsError):
        grid = _scan(text, separator, skip, _schema(width, typed)).collect()
        if quoted and _count("\n", text, start) + (not text.endswith(b"\n")) != grid.height:
            return None
        widths = np.full(grid.height, width, np.int32)
        if grid[:, -1].has_nulls() and (  # polars pads a short row in silence
            quoted or _count(separator, text, start) != grid.height * (width - 1)
        ):
            open_ended = grid[:, -1].is_null().arg_true()
            lines = pl.read_lines(text).to_series().slice(skip).gather(open_ended)
            bare = lines.str.replace_all('"[^"]*"', "") if quoted else lines
            widths[open_ended] = bare.str.count_matches(separator, literal=True).to_numpy() + 1
        return Grid(grid, np.arange(skip + 1, skip + 1 + grid.height), widths)
    return None


def _read_any(text: bytes, separator: str, skip: int, width: int) -> Grid:
    """The grid has one more column, with the first cell that each row has beyond the others."""
    # A comment may hold a lone quotation mark, which would swallow the rows after it.
    source = (line.decode() for line in islice(io.BytesIO(text), skip, None))
    source = (line.replace('"', "") if line.startswith(("# ", "// ")) else line for line in source)
    padding = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
    source = (padding.sub('"', line) if '" ' in line else line for line in source)
    reader = csv.reader(source, **_dialect(separator), strict=True)
    frames, rows, lines, widths = [], [], [], []
    line, schema = skip + 1, _schema(width + 1)
    try:
        for cells in reader:
            beyond = next(filter(str.strip, cells[width:]), "")
            rows.append([*(cells + [""] * width)[:width], beyond])
            lines.append(line)
            widths.append(len(cells))
            line = skip + reader.line_num + 1
            if len(rows) == _BATCH:
                frames.append(pl.DataFrame(rows, schema, orient="row"))
                rows = []
    except csv.Error:
        raise TocsinError(
            f"line {line} has a stray quotation mark or line break; correct or remove it"
        ) from None
    frames.append(pl.DataFrame(rows, schema, orient="row"))
    grid = pl.concat(frames).select(pl.all().replace("", None))
    return Grid(grid, np.array(lines, int), np.array(widths, int))
