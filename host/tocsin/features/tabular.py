"""A table as the numbers that its model takes, alike in training and ever after."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tocsin.features.sources import FeatureSource
from tocsin.metrics import Gaps
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.base.readings import NUMBER
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.grading.forms import CategoryCodes, find_columns, plain_answer, truth_value
from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.input_rows import UNKNOWN_CODE

Categories = Mapping[str, Sequence[str]]


def match_questions(table: Table, names: Iterable[str]) -> None:
    """Let the table's columns answer to these names, where only a form's groups set them apart."""
    with located(table.origin):
        found = find_columns(names, table.names)
    for name, column in found.items():
        heading = table.headings[column]
        table.headings[column] = replace(heading, aliases=(*heading.aliases, name))


def categories_in(table: Table, name: str, wanted: Array) -> tuple[str, ...]:
    """Return a column's categories in alphabetical order, or by value if all are numbers. Of
    several spellings of one answer, the commonest is kept."""
    spellings: dict[str, str] = {}
    for text, _ in Counter(table.labels(name)[wanted].tolist()).most_common():
        if (usual := spellings.setdefault(plain_answer(text), text)) != text:
            table.note(f"took {text!a:.40} in {name} for {usual!a:.40}")
    found = sorted(set(spellings.values()) - {""})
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
    match_questions(table, columns)
    texts, places = texts_among(categories), np.arange(len(table))
    values = {
        name: _codes(table.labels(name), texts[name]) if name in texts else numbers_in(table, name)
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
    cells, categories = pl.Series(labels, dtype=pl.String), CategoryCodes(known)
    found = {text: categories.find(text) for text in cells.unique()}
    codes = {text: float(code) for text, code in found.items() if code is not None}
    return cells.replace_strict(codes | {"": np.nan}, default=UNKNOWN_CODE).to_numpy()


def numbers_in(table: Table, name: str) -> Array:
    """Read a column of numbers, or of flags that are written TRUE and FALSE."""
    try:
        return table.numbers(name)
    except TocsinError:
        cells = pl.Series(table.labels(name), dtype=pl.String).replace("", None)
        flags = {text: truth_value(text) for text in cells.drop_nulls().unique()}
        if None in flags.values():
            raise
        return cells.replace_strict(flags, return_dtype=pl.Float64).to_numpy()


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
