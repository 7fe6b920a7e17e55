"""Evaluates a model of a table, and describes the table's columns for the report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from tocsin.evaluation.classification import Part, evaluate_classifier
from tocsin.evaluation.grades import always_commonest, row_intervals
from tocsin.evaluation.result import Evaluation
from tocsin.evaluation.stress import StressPlan
from tocsin.features.labels import LabelledRows
from tocsin.features.tabular import Categories, gaps, inputs_for
from tocsin.metrics import ClassMix, ColumnSummary, TabularMetrics
from tocsin.progress import Progress
from tocsin_edge.base.readings import NUMBER
from tocsin_firmware.floats import Array

_MAX_GROUPS = 6


def evaluate_tabular(
    data: LabelledRows,
    categories: Categories,
    parts: Sequence[Part],
    plan: StressPlan,
    progress: Progress,
) -> Evaluation[TabularMetrics]:
    """Evaluate on the rows that `parts` cover, and describe every labelled row."""
    found, columns = evaluate_classifier(data, parts, plan, progress), _columns(data)
    counts = np.bincount(data.codes, minlength=len(data.classes))
    metrics = TabularMetrics(
        **vars(found.metrics),
        columns=summarise_columns(data, categories),
        balance=dict(zip(data.classes, counts.tolist(), strict=True)),
        intervals=row_intervals(found.metrics.held_out),
        commonest=always_commonest(found.metrics.held_out),
        unlabelled=int((~data.moments).sum()),
        gaps=gaps(data.source, categories),
        factors={n: _class_mix(data, values, categories.get(n)) for n, values in columns.items()},
    )
    return Evaluation(metrics, found.examples, ordered_columns(data, categories))


def ordered_columns(data: LabelledRows, categories: Categories) -> dict[str, Array]:
    """Return the columns that can be correlated: numbers, and the target if it has an order."""
    numbers = {name: values for name, values in _columns(data).items() if name not in categories}
    if len(data.classes) == 2 or all(map(NUMBER.fullmatch, data.classes)):
        return {data.target: data.codes * 1.0} | numbers
    return numbers


def summarise_columns(data: LabelledRows, categories: Categories) -> dict[str, ColumnSummary]:
    return {name: _summary(values, categories.get(name)) for name, values in _columns(data).items()}


def _columns(data: LabelledRows) -> dict[str, Array]:
    return {name: values[data.moments] for name, values in data.source.timeline.channels.items()}


def _summary(values: Array, categories: Sequence[str] | None) -> ColumnSummary:
    present = values[~np.isnan(values)]
    distinct, counts = np.unique(present, return_counts=True)
    found = ColumnSummary(len(values) - len(present), len(distinct))
    if not len(present):
        return found
    if categories or len(distinct) <= 2:
        commonest = _spelling(categories)(distinct[counts.argmax()])
        return replace(found, commonest=commonest, commonest_rows=int(counts.max()))
    quartiles = tuple(np.percentile(present, [0, 25, 50, 75, 100]).tolist())
    return replace(found, mean=present.mean().item(), sd=present.std().item(), spread=quartiles)


def _spelling(categories: Sequence[str] | None) -> Callable[[float], str]:
    if not categories:
        return "{:g}".format
    texts = dict(zip(inputs_for(categories).tolist(), categories, strict=True))
    return lambda value: texts.get(value, "unseen")


def _class_mix(
    data: LabelledRows, values: Array, categories: Sequence[str] | None
) -> tuple[ClassMix, ...]:
    """Return each class's share in the commonest categories, or in each range of a number."""
    present, spell = values[~np.isnan(values)], _spelling(categories)
    distinct, counts = np.unique(present, return_counts=True)
    if categories or len(distinct) <= _MAX_GROUPS:
        shown = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MAX_GROUPS]])
        groups = [(spell(value), values == value) for value in shown.tolist()]
    else:
        tops = np.quantile(present, np.linspace(0, 1, _MAX_GROUPS + 1)[1:], method="lower")
        groups = []
        for above, top in pairwise([-np.inf, *np.unique(tops)]):
            inside = (values > above) & (values <= top)
            ends = dict.fromkeys(map(spell, (values[inside].min(), top)))
            groups.append((" to ".join(ends), inside))
    mixes = []
    for title, inside in [*groups, ("blank", np.isnan(values))]:
        if rows := int(inside.sum()):
            shares = np.bincount(data.codes[inside], minlength=len(data.classes)) / rows
            mixes.append(ClassMix(title, rows, tuple(shares.tolist())))
    return tuple(mixes)
