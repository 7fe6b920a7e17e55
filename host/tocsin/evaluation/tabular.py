"""What a table holds, and how a model fares on it, for the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from tocsin.evaluation.classification import Findings, among, judge_labels
from tocsin.evaluation.stress import GLANCE, Effort
from tocsin.features.sources import Feed
from tocsin.features.tabular import Categories, gaps, inputs_for
from tocsin.progress import Progress
from tocsin_edge.base.readings import NUMBER
from tocsin_firmware.floats import Array

# Each column is left blank in turn, and a survey has many, so this takes fewer rows.
QUICK_LOOK = replace(GLANCE, most_values=100_000)
_MOST_GROUPS = 6


@dataclass(frozen=True, eq=False)
class Labelled:
    feed: Feed
    wanted: Array  # the table's rows that have a label
    codes: Array  # for each of those
    target: str
    classes: tuple[str, ...]
    categories: Categories

    def columns(self) -> dict[str, Array]:
        return {name: values[self.wanted] for name, values in self.feed.timeline.channels.items()}


def judge_survey(
    table: Labelled,
    held: Array,
    parts: Sequence[tuple[Array, Callable[[Array], Array]]],
    effort: Effort,
    progress: Progress,
) -> Findings:
    """The model is judged on the labelled rows that are `held`, and all of them are described."""
    feed, judged = table.feed, among(table.wanted, held)
    measured, classes = feed.measure(feed.timeline, judged), table.classes
    found = judge_labels(
        feed, judged, measured, classes, table.codes[held], parts, effort, progress
    )
    return replace(found, metrics=found.metrics | describe(table), correlated=amounts(table))


def describe(table: Labelled) -> dict[str, Any]:
    columns, counts = table.columns(), np.bincount(table.codes, minlength=len(table.classes))
    return {
        "columns": {name: _summary(table, name, values) for name, values in columns.items()},
        "balance": dict(zip(table.classes, counts.tolist(), strict=True)),
        "unlabelled": int((~table.wanted).sum()),
        "gaps": gaps(table.feed, table.categories),
        "factors": {name: _class_mix(table, name, values) for name, values in columns.items()},
    }


def amounts(table: Labelled) -> dict[str, Array]:
    """The columns that can be correlated: the target, if its classes have an order, and numbers."""
    classes, columns = table.classes, table.columns()
    numbers = {name: values for name, values in columns.items() if name not in table.categories}
    has_order = len(classes) == 2 or all(map(NUMBER.fullmatch, classes))
    outcome = {table.target: table.codes * 1.0} if has_order else {}
    return outcome | numbers


def _summary(table: Labelled, name: str, values: Array) -> dict[str, Any]:
    present = values[~np.isnan(values)]
    distinct, counts = np.unique(present, return_counts=True)
    found: dict[str, Any] = {"blank": len(values) - len(present), "distinct": len(distinct)}
    if not len(present):
        return found
    if name in table.categories or len(distinct) <= 2:
        commonest = _spelling(table, name)(distinct[counts.argmax()])
        return found | {"commonest": commonest, "commonest_rows": int(counts.max())}
    quartiles = np.percentile(present, [0, 25, 50, 75, 100]).tolist()
    return found | {"mean": present.mean().item(), "sd": present.std().item(), "spread": quartiles}


def _spelling(table: Labelled, name: str) -> Callable[[float], str]:
    if name not in table.categories:
        return "{:g}".format
    known = table.categories[name]
    texts = dict(zip(inputs_for(known).tolist(), known, strict=True))
    return lambda value: texts.get(value, "unseen")


def _class_mix(table: Labelled, name: str, values: Array) -> list[dict[str, Any]]:
    """Each class's share of the rows in the commonest categories, or in each range of a number."""
    present, spell = values[~np.isnan(values)], _spelling(table, name)
    distinct, counts = np.unique(present, return_counts=True)
    if name in table.categories or len(distinct) <= _MOST_GROUPS:
        shown = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_GROUPS]])
        groups = [(spell(value), values == value) for value in shown.tolist()]
    else:
        tops = np.quantile(present, np.linspace(0, 1, _MOST_GROUPS + 1)[1:], method="lower")
        groups = []
        for above, top in pairwise([-np.inf, *np.unique(tops)]):
            inside = (values > above) & (values <= top)
            ends = dict.fromkeys(map(spell, (values[inside].min(), top)))
            groups.append((" to ".join(ends), inside))
    return [
        {"title": title, "rows": len(codes)}
        | {"shares": (np.bincount(codes, minlength=len(table.classes)) / len(codes)).tolist()}
        for title, inside in [*groups, ("blank", np.isnan(values))]
        if len(codes := table.codes[inside])
    ]
