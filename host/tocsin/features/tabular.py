"""A table as the numbers that its model takes, alike in training and ever after."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tocsin.features.sources import FeatureSource
from tocsin.metrics import Gaps
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline
from tocsin_edge.base.readings import NUMBER
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.input_rows import UNKNOWN_CODE

Categories = Mapping[str, Sequence[str]]


def categories_in(table: Table, name: str, wanted: Array) -> tuple[str, ...]:
    """Return a column's categories in alphabetical order, or by value if all are numbers."""
    found = sorted(set(table.labels(name)[wanted].tolist()) - {""})
    return tuple(sorted(found, key=float) if all(map(NUMBER.fullmatch, found)) else found)


def are_numbers(categories: Sequence[str]) -> bool:
    """Whether the model takes these as they are. Ward 120703001 and the next are one float32, so
    codes that long are text."""
    if not all(map(NUMBER.fullmatch, categories)):
        return False
    values = np.array(categories, float)
    return bool((np.abs(values) < 2**24).all()) and len(set(to_float32(values))) == len(values)


def inputs_for(categories: Sequence[str]) -> Array:
    """Return the number that stands for each category in a row."""
    return np.array(categories if are_numbers(categories) else range(len(categories)), float)


def texts_among(categories: Categories) -> dict[str, tuple[str, ...]]:
    return {name: tuple(known) for name, known in categories.items() if not are_numbers(known)}


def tabular_source(table: Table, columns: Sequence[str], categories: Categories) -> FeatureSource:
    """Return a table's columns as features. Text becomes its category's place, or UNKNOWN_CODE."""
    table.require_whole_rows()
    texts, places = texts_among(categories), np.arange(len(table))
    values = {
        name: _codes(table.labels(name), texts[name]) if name in texts else table.numbers(name)
        for name in columns
    }
    # The stress tests add no noise to an event's whole numbers, nor should they to a code or flag.
    kinds = {
        name: ChannelKind.EVENT if name in categories or _is_flag(column) else ChannelKind.LEVEL
        for name, column in values.items()
    }
    timeline = Timeline(places * 1.0, values, places)
    return FeatureSource(timeline, tuple(columns), kinds, _as_they_are, columns)


def _codes(labels: Array, known: Sequence[str]) -> Array:
    codes = {"": np.nan} | {text: float(code) for code, text in enumerate(known)}
    return pl.Series(labels, dtype=pl.String).replace_strict(codes, default=UNKNOWN_CODE).to_numpy()


def _is_flag(values: Array) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _as_they_are(timeline: Timeline, wanted: Array) -> Array:
    return np.column_stack([values[wanted] for values in timeline.channels.values()])


def gaps(source: FeatureSource, categories: Categories) -> Gaps:
    """Count the blank cells and the unseen categories in each column that has any."""
    columns = source.timeline.channels
    blank = {name: int(np.isnan(values).sum()) for name, values in columns.items()}
    unseen = {}
    for name, known in categories.items():
        strange = ~np.isin(to_float32(columns[name]), to_float32(inputs_for(known)))
        unseen[name] = int(strange.sum()) - blank[name]
    return {
        kind: {name: count for name, count in counts.items() if count}
        for kind, counts in (("blank", blank), ("unseen", unseen))
    }
