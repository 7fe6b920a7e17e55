"""Workbooks. Their cells are read by the same rules as a text file's."""

import io
import re
import zipfile
from dataclasses import replace

import fastexcel
import numpy as np
import polars as pl
import xlrd

from tocsin.records.formats import limits
from tocsin.records.formats.grid import Grid, make_sheet
from tocsin.records.formats.header import ROWS_TO_LOOK_AT, find_layout
from tocsin.records.formats.preamble import ABOUT_THE_TABLE
from tocsin.records.sheet import Sheet
from tocsin_edge.base.errors import TocsinError, located, suggest

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_DAMAGED = "it is damaged, locked or no workbook; save it again as .xlsx"


def read_workbook(content: bytes, wanted: str | None) -> Sheet:
    grids = _old_sheets(content) if content.startswith(OLD_EXCEL) else _sheets(content)
    if wanted is not None and len(grids) > 1:
        chosen = [name for name in grids if name.strip().lower() == wanted.strip().lower()]
        if not chosen:
            raise TocsinError(f"it has no sheet {wanted!r}; {suggest(wanted, grids)}")
        grids = {chosen[0]: grids[chosen[0]]}
    tables = [name for name, grid in grids.items() if _holds_a_table(grid)]
    tables = [name for name in tables if not ABOUT_THE_TABLE.search(name)] or tables
    if len(tables) > 1:
        listed = ", ".join(map(repr, tables))
        raise TocsinError(f"its sheets {listed} each hold a table; choose one with --sheet")
    name = tables[0] if tables else max(grids, key=lambda name: grids[name].height)
    with located(f"sheet {name!r}"):
        sheet = _sheet(grids[name], f"workbook, sheet {name!r}")
    others = [repr(other) for other, grid in grids.items() if other != name and grid.height]
    notes = (f"skipped the sheets {', '.join(others)}",) if others else ()
    return replace(sheet, counted_in="row", notes=notes + sheet.notes)


def _sheets(content: bytes) -> dict[str, pl.DataFrame]:
    try:
        _check_extents(content)
        book = fastexcel.read_excel(content)
        return {name: _cells(book, name) for name in book.sheet_names}
    except (fastexcel.FastExcelError, zipfile.BadZipFile):
        raise TocsinError(_DAMAGED) from None


def _old_sheets(content: bytes) -> dict[str, pl.DataFrame]:
    """xlrd reads these, since fastexcel takes some of their number formats for dates."""

    def text(cell: xlrd.sheet.Cell) -> str | None:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return str(xlrd.xldate_as_datetime(cell.value, book.datemode))
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return "true" if cell.value else "false"
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return str(cell.value).removesuffix(".0")
        return None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value or None

    try:
        book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())
        return {
            sheet.name: pl.DataFrame(
                _tidy_times(pl.Series(str(at), map(text, sheet.col(at)), pl.String))
                for at in range(sheet.ncols)
            )
            for sheet in book.sheets()
        }
    except Exception:  # xlrd raises many kinds for a damaged file
        raise TocsinError(_DAMAGED) from None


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
        columns.append(_tidy_times(text))
    return pl.DataFrame(columns)


def _tidy_times(text: pl.Series) -> pl.Series:
    """A workbook gives a day to each time of day, and a time to each day. Take those off."""
    text = text.str.replace(r"^(1899-12-3[01]|1904-01-01) ", "")
    if text.str.ends_with(" 00:00:00").sum() == text.str.contains(r"^\d{4}-\d\d-\d\d ").sum():
        return text.str.strip_suffix(" 00:00:00")
    return text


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
    return make_sheet(layout, Grid(body, lines, np.full(body.height, body.width)), form)
