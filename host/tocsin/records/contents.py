"""A whole table as Tocsin understands it: what `inspect` shows and `convert` writes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tocsin.records.options import ReadOptions
from tocsin.records.table import Table, read_table
from tocsin.records.timeline import Timeline, first_of_each, merge, read_as_written, time_columns
from tocsin.records.writing import spelled_utc
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import TIME_FIELD, columns_called
from tocsin_edge.base.units import unit_from_name


@dataclass(frozen=True, eq=False)
class Contents:
    table: Table
    frame: pl.DataFrame  # every column but the times, as numbers or text; a row for each time
    bookkeeping: dict[str, str]  # why each such column is no measurement
    time_columns: list[str]
    timeline: Timeline | None


def read_contents(paths: Sequence[Path], options: ReadOptions) -> Contents:
    table = read_table(paths, options)
    for name in (*options.increment, *options.counter, *options.level, *options.event):
        table.column(name)
    ignored = {table.column(name) for name in options.ignore}
    key = table.column(options.id) if options.id else table.id_column
    times = [] if key and not options.time else time_columns(table, None)
    times = [] if ignored & set(times) and not options.time else times
    names = [name for name in table.names if name not in times and name not in ignored]
    if not names:
        raise TocsinError(f"{table.origin}: no column is left but the time")
    reasons = {name: table.bookkeeping(name, bool(times)) for name in names}
    metadata = {name: why for name, why in reasons.items() if why}
    metadata |= {key: "it is an id"} if key in names else {}
    measured = [name for name in names if name not in metadata and not table.is_text(name)]
    if not times:
        table.require_whole_rows()
        columns = {n: table.numbers(n) if n in measured else table.text(n) for n in names}
        return Contents(table, pl.DataFrame(columns, nan_to_null=True), metadata, [], None)
    timeline = read_as_written(table, times, measured)
    merged = {
        name: pl.Series(timeline.channels[name], nan_to_null=True)
        if name in measured
        else _text_by_time(table, timeline, name, name in metadata)
        for name in names
    }
    return Contents(table, pl.DataFrame(merged), metadata, times, timeline)


def _text_by_time(table: Table, timeline: Timeline, name: str, may_differ: bool) -> pl.Series:
    """Two downloads number the same row differently, and a code is revised. The first stands."""
    cells = table.text(name).fill_null("").to_numpy()
    if may_differ:
        merged = first_of_each(timeline, cells, "")[0]
    else:
        merged = merge(table, timeline, name, cells, "")
    return pl.Series(merged.tolist(), dtype=pl.String).replace("", None)


def plain_frame(contents: Contents) -> pl.DataFrame:
    """UtcTimes in UTC, and values as written: a gateway takes a total's increments itself."""
    frame = contents.frame
    whole = [
        c.name for c in frame if c.dtype.is_float() and ((c % 1 == 0) & (c.abs() < 1e15)).all()
    ]
    frame = frame.with_columns(frame[name].cast(pl.Int64) for name in whole)
    headings = contents.table.headings
    unnamed = [n for n in frame.columns if headings[n].unit and not unit_from_name(n)]
    if unnamed:
        listed = ", ".join(f"{name} ({headings[name].unit})" for name in unnamed)
        contents.table.note(f"plain CSV has no place for the units of {listed}")
    if contents.timeline is None:
        if not contents.table.id_column and not contents.table.options.id:
            contents.table.note("found no time column; if there is one, name it with --time")
        return frame
    for at in columns_called(TIME_FIELD, frame.columns):
        name = frame.columns[at]
        frame = frame.rename({name: f"{name} as written"})
        contents.table.note(f"its other column {name!r} is now '{name} as written'")
    return frame.insert_column(0, spelled_utc(contents.timeline.times))
