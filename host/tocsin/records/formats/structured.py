"""Parquet and JSON Lines, whose columns come typed. They are then read as a text file's are."""

import io
import json
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from tocsin.records.formats import limits
from tocsin.records.sheet import UNNAMED, Sheet, heading
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

_UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def read_parquet(content: bytes) -> Sheet:
    try:
        scan = pl.scan_parquet(io.BytesIO(content))
        limits.check_shape(scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        frame = scan.collect()
    except _UNREADABLE:
        raise TocsinError("it is a damaged Parquet file; copy it again") from None
    return replace(_from_typed(frame, "Parquet", None), counted_in="row")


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
        raise TocsinError(f"line {number} is not one whole JSON object, nor is the file one")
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
