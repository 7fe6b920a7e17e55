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
from tocsin.records.formats.header import (
    NO_COLUMNS,
    ROWS_TO_LOOK_AT,
    Layout,
    Row,
    find_layout,
    is_comment,
    make_sheet,
    wrong_width,
)
from tocsin.records.sheet import Sheet
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import NUMBER
from tocsin_firmware.floats import Array

_FORMS = {  # a comma late, since it may be a decimal one
    "\t": "text with tabs",
    ";": "text with semicolons",
    "|": "text with bars",
    ",": "CSV",
    " ": "text with spaces",
}
_DATE_AND_TIME = rb'(?<!")\b(\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:[\d:.]+( [AP]M)?)'
_MAX_COMMENTS = 10_000
_TOP_BYTES = 2 << 20
_PIECE = 1 << 18
_BATCH = 50_000

Grid = tuple[pl.DataFrame, Array, Array]  # cells, and each row's line and width

csv.field_size_limit(limits.MAX_LINE_BYTES)


def read_delimited(text: bytes) -> Sheet:
    top = _top(text)
    separator, layout = _find_separator(top)
    if separator == " ":
        text = re.sub(rb"(?m)^ +| +(?=\r?$)", b"", text)
        under = [row for row in _split(top[len(layout.head) :], " ") if row]
        if under and len(under[0]) > len(layout.names):
            text = re.sub(_DATE_AND_TIME, rb'"\1"', text)
        top = _top(text)
    skip = len(layout.head)
    while skip < len(top) and not top[skip].strip():
        skip += 1
    width = max(map(len, [layout.names, *_split(top[skip : skip + 1], separator)]))
    if len(text) * width > limits.MAX_CELLS:
        limits.check_shape(_count("\n", text), width)
    form, rows = _FORMS[separator], _split(top[skip:], separator)
    typed = _columns_of_decimals(layout.names[:width], rows) if separator != ";" else []
    grid = _read_regular(text, separator, skip, width, typed) if typed else None
    grid = grid or _read_regular(text, separator, skip, width, [])
    sheet = make_sheet(
        layout, *(grid or _read_any(text, separator, skip, width, layout.head)), form
    )
    kept = sheet.lines

    def reread(place: int) -> pl.Series:
        cells = _scan(text, separator, skip, _schema(width)).select(str(place)).collect()
        return cells.to_series().gather(kept - skip - 1)

    was_typed = pl.Float64 in sheet.frame.dtypes
    return replace(sheet, semicolons=separator == ";", reread=reread if was_typed else None)


def _columns_of_decimals(names: Row, rows: list[Row]) -> list[int]:
    """Those that polars may read as numbers at once. Ids and labels seldom have a point."""
    if any(re.search(r"\d,\d", cell) for row in rows for cell in row):
        return []
    columns = list(zip(*(row for row in rows if len(row) >= len(names)), strict=False))
    return [
        at
        for at, (name, cells) in enumerate(zip(names, columns, strict=False))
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
    if "\0" in lines[0] or re.match(r"\s*<(!doctype|html|\?xml)", lines[0], re.I):
        raise TocsinError("it is not a table; save it as CSV, Excel, Parquet or JSON Lines")
    return lines


def _split(lines: list[str], separator: str) -> list[Row]:
    """A row for each line. A cell with a line break stands in its first line's row."""
    stripped = [line.strip() if separator == " " else line for line in lines]
    stripped = [line.replace("\r", " ") for line in stripped]
    rows: list[Row] = []
    while (at := len(rows)) < len(lines):
        reader = csv.reader(stripped[at : at + 10], **_dialect(separator), strict=True)
        try:
            cells, used = next(reader), reader.line_num
        except csv.Error:
            cells, used = next(csv.reader(stripped[at : at + 1], **_dialect(separator))), 1
        rows += [[cell.strip() for cell in cells]] + [[]] * (used - 1)
    return rows


def _dialect(separator: str) -> dict[str, Any]:
    return {"delimiter": separator, "skipinitialspace": True}


def _find_separator(top: list[str]) -> tuple[str, Layout]:
    """The first that splits most lines alike, and under which a header is found."""
    split = {s: _split(top, s) for s in _FORMS if any(s in line for line in top)}
    alike = {}
    for separator, rows in split.items():
        widths = Counter(len(r) for r in rows if len(r) > 1 and not is_comment(r[0]))
        alike[separator] = max(widths.values(), default=0)
    best = max((count for s, count in alike.items() if s != " "), default=0)
    likely = [s for s, count in alike.items() if s != " " and count and 3 * count >= 2 * best]
    last = [line for line in top if line.strip() and not is_comment(line)][-3:]
    in_use = [s for s in split if s != " " and 2 * sum(s in line for line in last) > len(last)]
    likely = [s for s in likely if s in in_use] or in_use or likely
    if not in_use and 2 * best < alike.get(" ", 0):
        likely = [" "]
    errors = []
    for separator in likely:
        try:
            return separator, find_layout(split[separator])
        except TocsinError as error:
            errors.append(error)
    raise errors[0] if errors else TocsinError(NO_COLUMNS)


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
    if separator == " " or (quoted and text.find(f'{separator} "'.encode(), start) >= 0):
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
        return grid, np.arange(skip + 1, skip + 1 + grid.height), widths
    return None


def _read_any(text: bytes, separator: str, skip: int, width: int, head: list[Row]) -> Grid:
    # A comment may hold a lone quotation mark, which would swallow the rows after it.
    source = (line.decode() for line in islice(io.BytesIO(text), skip, None))
    source = (line.replace('"', "") if line.startswith(("# ", "// ")) else line for line in source)
    if separator != " ":
        padding = re.compile(rf'" +(?={re.escape(separator)}|\r?$)')
        source = (padding.sub('"', line) if '" ' in line else line for line in source)
    reader = csv.reader(source, **_dialect(separator), strict=True)
    frames, rows, lines, widths = [], [], [], []
    line = skip + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells[width:])):
                if is_comment(cells[0]):
                    cells = cells[:1]
                elif [cell.strip() for cell in cells] not in head:
                    raise wrong_width(line, len(cells), width)
            rows.append((cells + [""] * width)[:width])
            lines.append(line)
            widths.append(len(cells))
            line = skip + reader.line_num + 1
            if len(rows) == _BATCH:
                frames.append(pl.DataFrame(rows, _schema(width), orient="row"))
                rows = []
    except csv.Error:
        raise TocsinError(
            f"line {line} has a stray quotation mark or line break; correct or remove it"
        ) from None
    frames.append(pl.DataFrame(rows, _schema(width), orient="row"))
    return pl.concat(frames).select(pl.all().replace("", None)), np.array(lines), np.array(widths)
