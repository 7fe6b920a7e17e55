"""A target column as class numbers, lined up with the rows of features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from tocsin.features.sources import FeatureSource
from tocsin.records.table import Table
from tocsin.records.timeline import merge
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.readings import NUMBER
from tocsin_firmware.floats import Array

MAX_CLASSES = 50
_NORMAL_NAMES = ("0", "none", "normal", "no", "false", "ok", "safe", "no_disaster", "no disaster")


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The moments of a record, or the rows of a table, that have a label."""

    source: FeatureSource
    target: str
    classes: tuple[str, ...]
    moments: Array  # which of the source's moments they are
    codes: Array  # each one's place in `classes`

    @classmethod
    def read(cls, table: Table, source: FeatureSource, target: str, classes: Sequence[str]) -> Self:
        labels = merge(table, source.timeline, target, table.labels(target), "")
        numbers = {label: code for code, label in enumerate(classes)}
        codes = np.array([numbers.get(label, -1) for label in labels.tolist()])
        return cls(source, target, tuple(classes), codes >= 0, codes[codes >= 0])

    @cached_property
    def measured(self) -> Array:
        return self.source.measure(self.source.timeline, self.moments)

    @property
    def times(self) -> Array:
        return np.asarray(self.source.timeline.times[self.moments])

    def normal_class(self, given: str | None) -> str:
        """Return the class that has no alarm: as given, or by its name, or the commonest."""
        if given is not None and given not in self.classes:
            raise TocsinError(f"--normal {given!r} is not a class; {suggest(given, self.classes)}")
        commonest = self.classes[int(np.bincount(self.codes).argmax())]
        return given or next((c for c in self.classes if c.lower() in _NORMAL_NAMES), commonest)


def classes_in(labels: Array, name: str) -> tuple[str, ...]:
    """Return the target's classes in order, or refuse a column that cannot be learned."""
    classes = sorted(set(labels.tolist()) - {""})
    if len(classes) < 2:
        held = f"only one class, {classes[0]!r}" if classes else "no labels"
        raise TocsinError(f"the target {name!r} has {held}; training needs rows of two or more")
    if len(classes) > MAX_CLASSES:
        raise TocsinError(
            f"the target {name!r} has {len(classes)} classes, and the limit is {MAX_CLASSES}; "
            f'to warn on a measurement, use --warn "{name} >= LIMIT" --within 6h'
        )
    folded = [label.casefold() for label in classes]
    if alike := [label for label in classes if folded.count(label.casefold()) > 1]:
        raise TocsinError(f"the target {name!r} holds {' and '.join(alike[:2])}; spell them alike")
    if all(NUMBER.fullmatch(label) for label in classes):
        classes.sort(key=float)
    return tuple(classes)
