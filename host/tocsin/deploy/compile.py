"""`tocsin compile`: from a run, or from a model file and a table of its rows."""

from importlib import import_module
from math import nan
from pathlib import Path
from typing import Any

import polars as pl

from tocsin import runs
from tocsin.openmp import provide_libgomp
from tocsin.records.sheet import UNNAMED
from tocsin.records.table import Table, read_table
from tocsin_edge.base.errors import TocsinError, located
from tocsin_firmware.model import CompiledModel, compile


def compile_path(path: Path, sample: Path | None, allow_pickle: bool) -> CompiledModel:
    if path.is_dir():
        if sample:
            raise TocsinError(f"{path}: a run holds its own sample; leave out --sample")
        return runs.load(path)[1]
    from tocsin_firmware.importers.files import load_model_file
    from tocsin_firmware.importers.registry import importer_for
    from tocsin_firmware.verification.oracle import Oracle

    provide_libgomp()
    table = read_table([sample]) if sample else None
    with located(path):
        fitted = load_model_file(path, allow_pickle)
        if table is None:
            return compile(fitted)
        importer_for(fitted)
        return compile(fitted, _as_trained(table, Oracle(fitted).names, not hasattr(fitted, "fit")))


def _as_trained(table: Table, names: Any, is_booster: bool) -> Any:
    """Return the table as the model takes it: the columns that it names, or else all, in order."""
    headed = [name for name in table.names if not name.startswith(UNNAMED)]
    columns = {
        str(name): table.text(name) if table.is_text(name) else table.numbers(name)
        for name in (headed if names is None else names)
    }
    frame = pl.DataFrame(columns)
    if names is None:
        return frame.to_numpy()
    if is_booster or pl.String not in frame.dtypes:
        return frame
    # scikit-learn's encoders tell NaN from None, and only pandas leaves NaN in a text column.
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise TocsinError("a pipeline that reads text needs pandas; install it") from None
    return pandas.DataFrame(frame.to_dict(as_series=False)).fillna(nan)
