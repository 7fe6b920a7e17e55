"""Users' rows (arrays, lists, pandas or polars frames) as the float32 matrix that models read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_firmware.floats import Array, to_float32

UNKNOWN_CODE = -1.0

Categories = Sequence[Sequence[str] | None]


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns")


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocsr")


def densified(matrix: Any, absent: float) -> Array:
    """Return a sparse matrix as an array of floats, with `absent` where it stores nothing."""
    stored = matrix.tocsr().tocoo(copy=True)
    stored.sum_duplicates()
    dense = np.full(stored.shape, absent, np.float32 if stored.dtype == np.float32 else np.float64)
    dense[stored.coords] = stored.data
    return dense


def as_matrix(table: Any) -> Array:
    if isinstance(table, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(table), np.nan, table.data)
    matrix = np.asarray(table)
    return np.asarray(table, dtype=object) if matrix.dtype.kind in "US" else matrix


def columns_of(table: Any) -> list[Array]:
    if is_frame(table):
        return [table[name].to_numpy() for name in table.columns]
    return list(as_matrix(table).T)


def is_text(column: Array) -> bool:
    return column.dtype.kind in "OU" and any(isinstance(value, str) for value in column)


def is_absent(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or value != value


def numbers(column: Array, name: str) -> Array:
    if column.dtype.kind in "fiub":
        return column
    try:
        return np.array([np.nan if is_absent(v) else float(v) for v in column.tolist()])
    except (TypeError, ValueError) as error:
        raise TocsinError(f"the column {name!r} must hold numbers: {error}") from None


def encode(table: Any, features: Sequence[str], categories: Categories, by_name: bool) -> Array:
    """Return rows as float32. A frame's columns are matched by name, if the model has names."""
    if is_frame(table) and by_name:
        found = {str(name): name for name in table.columns}
        for name in features:
            if name not in found:
                raise TocsinError(f"the column {name!r} is missing; {suggest(name, found)}")
        columns = [table[found[name]].to_numpy() for name in features]
    else:
        matrix = as_matrix(table)
        if matrix.ndim == 1:
            matrix = matrix[None, :]
        if matrix.ndim != 2 or matrix.shape[1] != len(features):
            raise TocsinError(f"rows must have {len(features)} values; the shape is {matrix.shape}")
        if matrix.dtype.kind in "fiub":
            return np.ascontiguousarray(to_float32(matrix))
        columns = list(matrix.T)
    rows = np.empty((len(columns[0]), len(features)), np.float32)
    for at, (column, name, known) in enumerate(zip(columns, features, categories, strict=True)):
        values = numbers(column, name) if known is None else _codes(column, name, known)
        rows[:, at] = to_float32(values)
    return rows


def _codes(column: Array, name: str, known: Sequence[str]) -> list[float]:
    if not all(isinstance(value, str) or is_absent(value) for value in column.tolist()):
        raise TocsinError(f"the column {name!r} must hold text, as it did in training")
    codes = {text: float(code) for code, text in enumerate(known)}
    return [np.nan if is_absent(v) else codes.get(v, UNKNOWN_CODE) for v in column.tolist()]
