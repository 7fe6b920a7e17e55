"""Workbooks, Parquet and JSON. Their cells are then read by the same rules as a text file's."""

import io
import json
import re
import zipfile
from contextlib import suppress
from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl

from tocsin.records.formats import limits
from tocsin.records.formats.header import ROWS_TO_LOOK_AT, find_layout, heading, make_sheet
from tocsin.records.sheet import UNNAMED, Sheet
from tocsin_edge.base.errors import TocsinError, located, suggest
from tocsin_firmware.floats import Array

_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def read_workbook(content: bytes, wanted: str | None) -> Sheet:
    try:
        _check_extents(content)
        book = fastexcel.read_excel(content)
        names = book.sheet_names
        if wanted is not None:
            chosen = [name for name in names if name.strip().lower() == wanted.strip().lower()]
            if not chosen and len(names) > 1:
                raise TocsinError(f"it has no sheet {wanted!r}; {suggest(wanted, names)}")
            names = chosen or names
        grids = {name: _cells(book, name) for name in names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile):
        raise TocsinError("it is damaged, locked or no workbook; save it again as .xlsx") from None
    tables = [name for name, grid in grids.items() if _holds_a_table(grid)]
    if len(tables) > 1:
        listed = ", ".join(map(repr, tables))
        raise TocsinError(f"its sheets {listed} each hold a table; choose one with --sheet")
    name = tables[0] if tables else max(grids, key=lambda name: grids[name].height)
    with located(f"sheet {name!r}"):
        sheet = _sheet(grids[name], f"workbook, sheet {name!r}")
    others = [repr(other) for other, grid in grids.items() if other != name and grid.height]
    notes = (f"skipped the sheets with no table: {', '.join(others)}",) if others else ()
    return replace(sheet, counted_in="row", notes=notes + sheet.notes)


def _check_extents(content: bytes) -> None:
    """The reader sets memory aside for every cell up to the farthest."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            if "worksheets/" in name and (found := _EXTENT.search(archive.open(name).read(4096))):
                columns = sum((c - 64) * 26**at for at, c in enumerate(reversed(found[1])))
                limits.check_shape(int(found[2]) * columns, 1)


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    texts = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = text.cast(pl.Float64, strict=False) != number  # as text it keeps 9 decimals
        text = number.cast(pl.String).zip_with(rounded.fill_null(False), text).alias(text.name)
        text = text.str.replace(r"^1899-12-3[01] ", "")  # a time of day alone
        midnight = text.str.ends_with(" 00:00:00")
        if midnight.sum() == text.str.contains(r"^\d{4}-\d\d-\d\d ").sum():
            text = text.str.strip_suffix(" 00:00:00")
        columns.append(text)
    return pl.DataFrame(columns)


def _holds_a_table(grid: pl.DataFrame) -> bool:
    """A sheet of notes has no column of numbers."""
    counts = [column.cast(pl.Float64, strict=False).count() for column in grid]
    return grid.width > 1 and any(
        2 * count >= column.count() and count for count, column in zip(counts, grid, strict=True)
    )


def _sheet(grid: pl.DataFrame, form: str) -> Sheet:
    if not grid.height:
        raise TocsinError("it is empty")
    top = [[(cell or "").strip() for cell in row] for row in grid.head(ROWS_TO_LOOK_AT).rows()]
    layout = find_layout(top)
    body = grid.slice(len(layout.head))
    lines = np.arange(len(layout.head), grid.height) + 1
    return make_sheet(layout, body, lines, np.full(body.height, body.width), form)


def read_parquet(content: bytes) -> Sheet:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except _UNREADABLE:
        raise TocsinError("it is a damaged Parquet file; copy it again") from None
    return replace(_from_typed(frame, "Parquet", None), counted_in="row")


def read_json(text: bytes) -> Sheet:
    try:
        frame = pl.read_json(_without_nan(text), infer_schema_length=None)
    except _UNREADABLE:
        raise TocsinError("it is not a JSON list of like objects; export it as CSV") from None
    return replace(_from_typed(frame, "JSON", None), counted_in="item")


def read_json_lines(text: bytes) -> Sheet:
    lines = pl.read_lines(text).to_series().str.strip_chars()
    kept = (lines != "") & ~lines.str.contains("^(#|//)")
    numbers, lines = np.flatnonzero(kept.to_numpy()) + 1, lines.filter(kept)
    body = _without_nan(lines.str.join("\n").item().encode())
    with suppress(*_UNREADABLE):
        scan = pl.scan_ndjson(io.BytesIO(body), infer_schema_length=None)
        limits.check_shape(len(lines), len(scan.collect_schema()))
        if (frame := scan.collect()).height == len(lines):
            return _from_typed(frame, "JSON Lines", numbers)
    for number, line in zip(numbers, lines, strict=True):
        with suppress(ValueError, RecursionError):
            if isinstance(json.loads(line), dict):
                continue
        raise TocsinError(f"line {number} is not one whole JSON object; correct or remove it")
    raise TocsinError("a key holds objects on some lines and values on others; make them alike")


def _without_nan(text: bytes) -> bytes:
    """Python writes a bare NaN or Infinity, which JSON lacks. In quotes, they read as in CSV."""
    if b"NaN" not in text and b"Infinity" not in text:
        return text
    string_or_bare = rb'("(?:[^"\\]++|\\.)*+")|NaN|-?Infinity'
    return re.sub(string_or_bare, lambda found: found[1] or b'"%s"' % found[0], text)


def _from_typed(frame: pl.DataFrame, form: str, lines: Array | None) -> Sheet:
    columns = [flat for column in frame for flat in _flattened(column)]
    limits.check_shape(frame.height, len(columns))
    plain = [column for column in columns if not column.dtype.is_nested()]
    plain = [column for column in plain if column.dtype not in (pl.Binary, pl.Duration)]
    skipped = [c.name for c in columns if not any(c is kept for kept in plain)]
    cells: dict[str, pl.Series] = {}
    for column in plain:
        name = heading(column.name).name or f"{UNNAMED}0"
        text = column if column.dtype == pl.Float64 else _as_text(column)
        if name in cells and (cells[name].dtype != text.dtype or (cells[name] != text).any()):
            raise TocsinError(f"it names {name!r} twice; rename one")
        cells[name] = cells[name].fill_null(text) if name in cells else text
    return Sheet(
        pl.DataFrame(cells),
        np.arange(1, frame.height + 1) if lines is None else lines,
        {name: heading(name) for name in cells},
        form,
        notes=tuple(f"skipped {name!r}, which holds neither numbers nor text" for name in skipped),
    )


def _flattened(column: pl.Series) -> list[pl.Series]:
    if column.dtype != pl.Struct:
        return [column]
    fields = (field.alias(f"{column.name}.{field.name}") for field in column.struct.unnest())
    return [flat for field in fields for flat in _flattened(field)]


def _as_text(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime):
        offset = "%:z" if column.dtype.time_zone else ""
        return column.dt.strftime(f"%Y-%m-%d %H:%M:%S%.f{offset}")
    return column.cast(pl.String)
