"""What evaluating a model gives: its metrics, and what a report needs besides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import numpy as np
import polars as pl

from tocsin.evaluation.floods.hindcast import Hindcast
from tocsin.metrics import Correlations, Figures, TaskMetrics
from tocsin.runs import Run
from tocsin_firmware.floats import Array
from tocsin_firmware.model import CompiledModel

EXAMPLES = 2000
_MAX_CORRELATED = 14
_MAX_SHUFFLED = 20_000_000  # values

M = TypeVar("M", bound=TaskMetrics, covariant=True)


@dataclass(frozen=True, eq=False)
class EvaluatedRun:
    """A run with the metrics to report: its own, or those from another record."""

    run: Run
    model: CompiledModel
    folder: Path
    hindcast: Hindcast | None = None
    judged_on: tuple[str, ...] = ()  # the other record's files
    span: tuple[str, ...] = ()  # and its first and last times


@dataclass(frozen=True, eq=False)
class Evaluation(Generic[M]):
    metrics: M
    examples: Array  # the model's rows, with the rare cases well represented
    columns: Mapping[str, Array]  # to correlate
    hindcast: Hindcast | None = None

    def updated(self, **fields: Any) -> Self:
        """Return a copy with these fields of the metrics replaced."""
        return replace(self, metrics=replace(self.metrics, **fields))

    def with_importance(self, model: CompiledModel, names: Sequence[str]) -> TaskMetrics:
        """Return the metrics, with the importance of the model's features and correlations."""
        shares = permutation_importance(model, names, self.examples)
        metrics: TaskMetrics = self.metrics
        return replace(metrics, importance=shares, correlations=correlations(self.columns, shares))


def permutation_importance(model: CompiledModel, names: Sequence[str], rows: Array) -> Figures:
    """Return each feature's share of how far the output moves when one feature is shuffled."""
    predict = model.predict_proba if model.classes else model.predict
    random = np.random.default_rng(0)
    rows = random.permutation(rows)[: max(_MAX_SHUFFLED // rows.shape[1] ** 2, 50)]
    before, moves = predict(rows), {}
    for at, name in enumerate(names):
        column = rows[:, at].copy()
        rows[:, at] = random.permutation(column)
        moves[name] = float(np.nan_to_num(np.abs(predict(rows) - before)).sum())
        rows[:, at] = column
    total = sum(moves.values()) or 1.0
    return {name: round(moves[name] / total, 4) for name in sorted(moves, key=lambda n: -moves[n])}


def correlations(columns: Mapping[str, Array], importance: Figures) -> Correlations:
    """Return Pearson's r between the most important columns; None where one never changes. A
    column that is no feature, such as the target, counts as the most important."""
    kept = sorted(columns, key=lambda name: -importance.get(name, 1.0))[:_MAX_CORRELATED]
    names = [name for name in columns if name in kept]
    frame = pl.DataFrame({str(at): columns[name] for at, name in enumerate(names)}).fill_nan(None)
    rows = [
        frame.select(pl.corr(a, b).fill_nan(None).round(2).alias(b) for b in frame.columns).row(0)
        for a in frame.columns
    ]
    return dict(zip(names, rows, strict=True))
