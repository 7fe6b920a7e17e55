"""Data frames' categorical columns, which XGBoost and LightGBM turn into codes of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from tocsin_firmware import input_rows
from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.view import View


@dataclass(frozen=True)
class Recoding:
    """A booster's own codes. `trained` gives each column's categories, in the order of codes."""

    trained: Mapping[int, Sequence[Any]]
    strict: bool  # an unknown category is an error, and not just missing

    def apply(self, table: Any) -> Any:
        """A frame as a matrix of codes. An array is taken to hold codes already."""
        if not self.trained or not input_rows.is_frame(table):
            return table
        columns = [
            self._codes(column, self.trained[at])
            if at in self.trained
            else input_rows.numbers(column, "")
            for at, column in enumerate(input_rows.columns_of(table))
        ]
        return np.column_stack(columns)

    def _codes(self, column: Array, categories: Sequence[Any]) -> Array:
        codes = {category: float(code) for code, category in enumerate(categories)}
        values = column.tolist()
        for value in values if self.strict else ():
            if value not in codes and not input_rows.is_absent(value):
                raise ValueError(f"the category {value!r} was not in the training rows")
        return np.array([codes.get(value, nan) for value in values], np.float32)

    def seen_through(self, view: View) -> View:
        if not self.trained or not input_rows.is_frame(view.see_sample(1)):
            return view
        view.notes.columns_differ = True
        columns = [
            view.with_categories(column, self.trained[at]) if at in self.trained else column
            for at, column in enumerate(view.columns)
        ]
        return view.then(self.apply, columns)


def categorical_columns(table: Any) -> dict[int, list[Any]]:
    kinds = enumerate(table.dtypes) if hasattr(table, "iloc") else ()
    return {at: kind.categories.tolist() for at, kind in kinds if kind.name == "category"}


def paired(columns: Sequence[int], lists: Sequence[Sequence[Any]]) -> dict[int, Sequence[Any]]:
    if len(columns) != len(lists):
        raise CompileError(
            f"the model was fitted on {len(lists)} pandas categorical columns; "
            "give a sample that has them, with the category dtype"
        )
    return dict(zip(columns, lists, strict=True))
