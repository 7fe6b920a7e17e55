"""What an estimator sees of the model's inputs, after the transformers in front of it.

Most columns that it sees depend on one input, and are either a rising function of a number or a
table over categories or bins. `Column` says which. Their values are never computed here: they come
from running the real transformers, so their rounding is the library's own. A column that mixes
inputs, as PCA's do, is `Computed` by stages of its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf, isnan, nan
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils import _safe_indexing

from tocsin_firmware import floats, input_rows
from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.functions import Function
from tocsin_firmware.importers.folding.sample import Sample
from tocsin_firmware.ir import Lookup, Pick, Select, Stages

PROFILE_ROWS = 4096
_LARGE_TABLE = 512  # numbers


@dataclass(frozen=True, eq=False)
class Computed:
    """Stages from the model's inputs to several columns."""

    stages: Stages


@dataclass(frozen=True, eq=False)
class Column:
    """A column that an estimator sees: about `clip(x, low, high) * scale + shift`, unless it has
    `keys`. Here `x` is the input, or its `function`, or an output of `computed`."""

    source: int
    scale: float = 1.0
    shift: float = 0.0
    low: float = -inf
    high: float = inf
    blank: float = nan  # the input that an imputer takes for missing
    keys: Array | None = None  # the inputs that it tells apart; all others are alike
    cuts: tuple[float, ...] = ()  # or they are alike only between these, the ends of bins
    function: Function | None = None
    computed: Computed | None = None
    output: int = 0  # which of those

    @property
    def is_linear(self) -> bool:
        return self.keys is None and not self.function and not self.computed

    @property
    def is_unscaled(self) -> bool:
        as_given = (self.scale, self.shift, self.low, self.high) == (1.0, 0.0, -inf, inf)
        return as_given and not self.function and not self.computed

    def with_keys(self, keys: Any) -> "Column":
        if self.keys is not None:
            return self
        blank = [] if isnan(self.blank) else [self.blank]
        return replace(self, keys=floats.to_float32([*keys, *blank]))


@dataclass
class ImportNotes:
    """What importers learn on the way, for the domain and for verification."""

    refusals: list[Lookup] = field(default_factory=list)
    probes: list[Callable[[int], Array]] = field(default_factory=list)  # at most so many rows
    scaled: list[tuple["View", list[int]]] = field(default_factory=list)
    undefined: set[tuple[int, float, float]] = field(default_factory=set)  # an input, and a range
    forests: int = 0
    absent_is_missing: bool = False  # XGBoost is given a sparse matrix
    columns_differ: bool = False  # inputs take different routes, so may be refused differently


@dataclass(frozen=True, eq=False)
class CategoryCases:
    """The cases of one categorical input, and what the estimator sees in each."""

    source: int
    edges: Array
    case_of_row: Array  # for each row of a `Lookup` on `edges`
    inputs: Array  # one input for each case
    seen: Any  # one row for each case

    def lookup(self, by_case: Array) -> Lookup:
        return Lookup(self.source, self.edges, by_case[self.case_of_row].astype(np.float64))

    def lookups(self, by_case: Array) -> tuple[Lookup, ...]:
        """One lookup repeats the row for "any other" between each two categories. A large table
        is halved by finding the case first."""
        if by_case.shape[1] < 3 or by_case.size < _LARGE_TABLE:
            return (self.lookup(by_case),)
        cases = np.arange(len(by_case))
        rows = np.vstack([by_case, by_case[-1:]]).astype(np.float64)
        return self.lookup(cases[:, None]), Lookup(0, floats.to_float32(cases[:-1]), rows)


@dataclass(frozen=True, eq=False)
class View:
    sample: Sample
    notes: ImportNotes
    columns: tuple[Column, ...]
    steps: tuple[Callable[[Any], Any], ...] = ()
    bit_exact: bool = False  # what follows this estimator can magnify its rounding

    @classmethod
    def of(cls, sample: Sample, notes: ImportNotes) -> "View":
        return cls(sample, notes, tuple(map(Column, range(len(sample.names)))))

    def then(self, step: Callable[[Any], Any], columns: Sequence[Column]) -> "View":
        return replace(self, columns=tuple(columns), steps=(*self.steps, step))

    def only(self, columns: Any) -> "View":
        kept = [self.columns[at] for at in columns]
        return self.then(lambda table: _safe_indexing(table, list(columns), axis=1), kept)

    def through(self, table: Any) -> Any:
        with config_context(assume_finite=True), np.errstate(all="ignore"):
            for step in self.steps:
                table = step(table)
        return table

    def see(self, rows: Array) -> Any:
        return self.through(self.sample.decode(rows))

    def see_sample(self, count: int = PROFILE_ROWS) -> Any:
        table = self.sample.subsample(count)
        return self.through(table.copy() if hasattr(table, "copy") else table)

    def rows_like_sample(self, count: int) -> Array:
        return np.repeat(self.sample.encode(1), count, axis=0)

    def name(self, column: int) -> str:
        return repr(self.sample.names[self.columns[column].source])

    def with_categories(self, column: Column, categories: Any) -> Column:
        if column.keys is not None:
            return column
        if not column.is_unscaled:
            name = self.sample.names[column.source]
            raise CompileError(f"{name!r} is scaled and then encoded, which is not supported")
        return column.with_keys(self.sample.keys(column.source, categories))

    def require_numbers(self, columns: Sequence[int]) -> None:
        for at in columns:
            if self.columns[at].keys is None and self.sample.is_text(self.columns[at].source):
                raise CompileError(f"the text column {self.name(at)} reaches the model unencoded")

    def values(self, columns: Array, inputs: Array, absent: float = 0.0) -> Array:
        """What each of `columns` shows when its input is the matching one of `inputs`."""
        if not len(columns):
            return np.empty(0)
        sources = np.array([column.source for column in self.columns])[columns]
        order = np.argsort(sources, kind="stable")
        row = np.empty_like(order)  # questions about different inputs share a row
        row[order] = np.arange(len(order)) - np.searchsorted(sources[order], sources[order])
        rows = self.rows_like_sample(row.max() + 1)
        rows[row, sources] = inputs
        wanted, place = np.unique(columns, return_inverse=True)
        return np.asarray(dense(self.see(rows), wanted, absent)[row, place])

    def levels(self, source: int, keys: Array) -> CategoryCases:
        """Return an input's cases: each key, any other number, and NaN. Refused ones are noted."""
        keys = np.unique(keys)
        other = floats.after(keys[-1]) if len(keys) and keys[-1] > 1e7 else keys.max(initial=0) + 1
        inputs = floats.to_float32([*keys, other, nan])
        rows = self.rows_like_sample(len(inputs))
        refused = np.zeros(len(inputs), bool)
        for case in (-2, -1):
            probe = rows[:1].copy()
            probe[0, source] = inputs[case]
            try:
                self.see(probe)
            except (ValueError, TypeError):
                refused[case] = True
        rows[~refused, source] = inputs[~refused]
        edges = np.unique(np.concatenate([floats.before(keys), keys]))
        cases = np.where(np.isin(edges, keys), np.searchsorted(keys, edges), len(keys))
        case_of_row = np.append(cases, [len(keys), len(keys) + 1])
        levels = CategoryCases(source, edges, case_of_row, inputs, self.see(rows))
        self.refuse(levels, refused)
        self.probe(source, inputs)
        return levels

    def intervals(self, source: int, edges: Array) -> CategoryCases:
        """Return an input's cases: the interval that ends at each edge, what is above, and NaN."""
        edges = np.unique(floats.to_float32(edges))
        inputs = floats.to_float32([*edges, floats.after(edges[-1]), nan])
        self.probe(source, np.concatenate([inputs, floats.after(edges)]))
        seen = self.see(self.rows_with(source, inputs))
        return CategoryCases(source, edges, np.arange(len(inputs)), inputs, seen)

    def refuse(self, levels: CategoryCases, cases: Array) -> None:
        if cases.any():
            refusal = levels.lookup(cases[:, None])
            if not any(_same(refusal, known) for known in self.notes.refusals):
                self.notes.refusals.append(refusal)

    def group_categorical(self, columns: Sequence[int]) -> list[tuple[CategoryCases, list[int]]]:
        groups: dict[int, list[int]] = {}
        for at in columns:
            if self.columns[at].keys is not None:
                groups.setdefault(self.columns[at].source, []).append(at)
        found = []
        for source, members in groups.items():
            keys = {id(k): k for at in members if (k := self.columns[at].keys) is not None}
            known = np.concatenate(list(keys.values()))
            if cuts := {cut for at in members for cut in self.columns[at].cuts}:
                edges = np.concatenate([list(cuts), floats.before(known), known])
                found.append((self.intervals(source, edges), members))
            else:
                found.append((self.levels(source, known), members))
        return found

    def group_computed(self, columns: Sequence[int]) -> dict[Computed, list[int]]:
        groups: dict[Computed, list[int]] = {}
        for at in columns:
            if computed := self.columns[at].computed:
                groups.setdefault(computed, []).append(at)
        return groups

    def computed_picks(self, columns: Sequence[int]) -> Select:
        """Return the stage that takes these columns, clipped but unscaled, from their stages."""
        own = (self.columns[at] for at in columns)
        return Select(tuple(Pick(each.output, low=each.low, high=each.high) for each in own))

    def probe(self, source: int, inputs: Array, each: int = 1) -> None:
        """Have verification try these values of one input."""
        self.notes.probes.append(lambda _: self.rows_with(source, inputs, each))

    def rows_with(self, source: int, inputs: Array, each: int = 1) -> Array:
        inputs = np.repeat(inputs, each)
        rows = np.resize(self.sample.encode(len(inputs)), (len(inputs), len(self.sample.names)))
        rows[:, source] = inputs
        return rows


def dense(seen: Any, columns: Any, absent: float = 0.0) -> Array:
    """Some columns of what a transformer gave, as doubles. A sparse matrix leaves `absent`."""
    if input_rows.is_sparse(seen):
        return input_rows.densified(seen.tocsc()[:, columns], absent).astype(np.float64)
    if input_rows.is_frame(seen):
        names = list(seen.columns)
        parts = [input_rows.numbers(seen[names[at]].to_numpy(), str(names[at])) for at in columns]
        return np.column_stack(parts or [np.empty((len(seen), 0))]).astype(np.float64)
    return np.asarray(seen)[:, columns].astype(np.float64)


def _same(one: Lookup, other: Lookup) -> bool:
    same_edges = one.source == other.source and np.array_equal(one.edges, other.edges)
    return same_edges and np.array_equal(one.rows, other.rows)
