"""The user's sample, which fixes what a float32 input means to the training library."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from tocsin_firmware import input_rows
from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array, to_float32

_UNSEEN_TEXT = "~ a category that no model knows ~"
_MAX_DENSE_CELLS = 10_000_000


def default_names(count: int) -> list[str]:
    return [f"x{at}" for at in range(count)]


class Sample:
    """Rows like those that the model was fitted on. If they are a sparse matrix, the input
    `absent` stands for a cell that it does not store."""

    def __init__(self, table: Any, trained_names: Any = None, absent: float = 0.0) -> None:
        self.absent = absent if input_rows.is_sparse(table) else None
        if self.absent is not None:
            self._sparse = table.tocsr()[:: math.prod(table.shape) // _MAX_DENSE_CELLS + 1]
            table = input_rows.densified(self._sparse, absent)
        self.is_frame = input_rows.is_frame(table)
        self.table: Any = table if self.is_frame else input_rows.as_matrix(table)
        if len(self.table.shape) != 2 or 0 in self.table.shape:
            raise CompileError(
                f"the sample must be a table of rows like those the model was fitted on, "
                f"but its shape is {self.table.shape}"
            )
        columns = input_rows.columns_of(self.table)
        given = table.columns if self.is_frame else trained_names
        self.named = given is not None
        self.names = tuple(map(str, given if self.named else default_names(len(columns))))
        if len(self.names) != len(columns):
            raise CompileError(f"the sample has {len(columns)} columns, not {len(self.names)}")
        self._codes: dict[int, dict[str, int]] = {}
        self._numbers: dict[int, Array] = {}
        self._absent: dict[int, Any] = {}
        for at, (column, name) in enumerate(zip(columns, self.names, strict=True)):
            if input_rows.is_text(column):
                self._codes[at] = {}
                self._absent[at] = next(filter(input_rows.is_absent, column), np.nan)
            else:
                self._numbers[at] = input_rows.numbers(column, name)
        self._plain = not self.is_frame and self.table.dtype != object

    def is_text(self, source: int) -> bool:
        return source in self._codes

    def is_exact_in_float32(self) -> bool:
        """Return whether the library computes in doubles, on just what compiled code is given."""
        exact = (np.array_equal(to_float32(v), v, equal_nan=True) for v in self._numbers.values())
        return not self._single_precision and all(exact)

    def keys(self, source: int, categories: Iterable[Any]) -> Array:
        """The inputs that stand for `categories`. Text takes the next free code when first met,
        so a code that one encoder never heard of is unknown to it, as the text would be."""
        present = [category for category in categories if not input_rows.is_absent(category)]
        if self.is_text(source):
            codes = self._codes[source]
            if not all(isinstance(text, str) for text in present):
                raise CompileError(f"the column {self.names[source]!r} mixes text and numbers")
            present = [codes.setdefault(str(text), len(codes)) for text in present]
        elif any(isinstance(category, str) for category in present):
            raise CompileError(
                f"the model reads {self.names[source]!r} as text, and the sample holds none there"
            )
        return to_float32(present)

    @property
    def categories(self) -> tuple[tuple[str, ...] | None, ...]:
        codes = self._codes
        return tuple(tuple(codes[at]) if at in codes else None for at in range(len(self.names)))

    def encode(self, count: int | None = None) -> Array:
        """The sample's rows as inputs; with `count`, that many, spread evenly."""
        table = self.table[:: self._stride(count)]
        return input_rows.encode(table, self.names, self.categories, self.named)

    def subsample(self, count: int | None) -> Any:
        return (self.table if self.absent is None else self._sparse)[:: self._stride(count)]

    def _stride(self, count: int | None) -> int:
        return 1 if count is None else -(-len(self.table) // count)

    def decode(self, rows: Array) -> Any:
        """Return the table, in the sample's own types, that these inputs stand for."""
        if self.absent is None:
            return self._dense(rows)
        return self.stored(rows, rows != 0 if self.absent == 0 else ~np.isnan(rows))

    def stored(self, rows: Array, cells: Array) -> Any:
        """Return a sparse matrix that stores just these cells of the rows, zeros included."""
        matrix = type(self._sparse)(cells)
        return type(matrix)((self._dense(rows)[cells], matrix.indices, matrix.indptr), rows.shape)

    def _dense(self, rows: Array) -> Any:
        if self._plain and self.table.dtype == np.float32:
            return rows.copy()
        columns = [self._column(at, column) for at, column in enumerate(rows.T)]
        if not self.is_frame:
            return np.column_stack(columns).astype(np.float64 if self._plain else object)
        if not hasattr(self.table, "iloc"):
            lists = [
                [None if input_rows.is_absent(v) else v for v in c] if c.dtype == object else c
                for c in columns
            ]
            return type(self.table)(dict(zip(self.table.columns, lists, strict=True)))
        frame = type(self.table)(dict(zip(self.table.columns, columns, strict=True)))
        for name, kind in self.table.dtypes.items():
            if kind.name == "category":
                frame[name] = _categorical(frame[name], kind)
            elif frame[name].dtype.kind != "f":
                frame[name] = frame[name].astype(kind)
        return frame

    def _column(self, source: int, values: Array) -> Array:
        if source in self._codes:
            texts = dict(enumerate(self._codes[source]))
            absent = self._absent[source]
            found = [absent if v != v else texts.get(v, _UNSEEN_TEXT) for v in values.tolist()]
            return np.array(found, dtype=object)
        if source in self._single_precision:
            return values
        distinct, where = np.unique(values, return_inverse=True)
        rounded, exact = self._readings[source]
        at = np.minimum(np.searchsorted(rounded, distinct), len(rounded) - 1)
        meant, unseen = exact[at], rounded[at] != distinct
        meant[unseen] = distinct[unseen].astype(str).astype(np.float64)  # the shortest decimal
        whole = unseen & (np.abs(distinct) < 2.0**31) & (distinct == np.round(distinct))
        meant[whole & self._is_whole(source)] = distinct[whole & self._is_whole(source)]
        return np.asarray(meant[where])

    def _is_whole(self, source: int) -> bool:
        return self._numbers[source].dtype.kind in "iub"

    @cached_property
    def _single_precision(self) -> set[int]:
        """The columns read as float32. Small integers are, but only beside a float32 column."""
        kinds = {at: column.dtype for at, column in self._numbers.items()}
        if np.dtype(np.float32) not in kinds.values():
            return set()
        return {at for at, kind in kinds.items() if np.can_cast(kind, np.float32)}

    @cached_property
    def _readings(self) -> dict[int, tuple[Array, Array]]:
        exact = {at: np.unique(v).astype(np.float64) for at, v in self._numbers.items()}
        return {at: (to_float32(values), values) for at, values in exact.items()}


def _categorical(column: Any, kind: Any) -> Any:
    """A pandas column with the sample's categories, and any new ones after them."""
    known = kind.categories
    if known.dtype.kind in "iub":  # such a column cannot hold a fraction, so any is just unknown
        odd = column.notna() & ((column % 1 != 0) | (column.abs() > 2.0**31))
        column = column.mask(odd, float(known.max()) + 1)
    new = column[column.notna() & ~column.isin(known.astype(column.dtype))].unique()
    every = known.append(type(known)(np.asarray(new).astype(object)).astype(known.dtype))
    codes = every.astype(column.dtype).get_indexer(column)
    return type(column)(kind.construct_array_type().from_codes(codes, every, ordered=kind.ordered))
