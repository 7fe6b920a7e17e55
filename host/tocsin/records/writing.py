"""Plain CSV, as spreadsheets and gateways read it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from tocsin.records.formats.detect import named_file
from tocsin.records.timeline import Timeline
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically
from tocsin_edge.base.readings import NUMBER, TIME_FIELD
from tocsin_firmware.floats import Array


def write_csv(path: Path, frame: pl.DataFrame) -> None:
    texts = [_as_text(column) for column in frame if column.dtype == pl.String]
    frame = frame.with_columns(texts).fill_nan(None)
    frame.columns = _as_text(pl.Series(frame.columns)).to_list()
    write_atomically(path, frame.write_csv().encode())


def timeline_frame(timeline: Timeline) -> pl.DataFrame:
    return pl.DataFrame({TIME_FIELD: spelled_utc(timeline.times), **timeline.channels})


def spelled_utc(times: Array) -> pl.Series:
    moments = pl.Series(TIME_FIELD, np.round(times * 1000).astype(np.int64)).cast(pl.Datetime("ms"))
    return moments.dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")


def refuse_overwriting(output: Path, inputs: Sequence[Path]) -> None:
    paths = [named_file(path)[1] for path in inputs]
    if output.exists() and any(path.exists() and output.samefile(path) for path in paths):
        raise TocsinError(f"{output}: it is an input too, and would be lost; choose another name")


def _as_text(cells: pl.Series) -> pl.Series:
    """A spreadsheet would run a cell that starts like a formula."""
    formula = cells.str.contains(r"^(\s*[=+\-@]|[\t\r])") & ~cells.str.contains(
        f"^{NUMBER.pattern}$"
    )
    return ("'" + cells).zip_with(formula.fill_null(False), cells).alias(cells.name)
