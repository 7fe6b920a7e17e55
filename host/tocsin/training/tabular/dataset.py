"""A table's labelled rows as the numbers that are learned from."""

from dataclasses import dataclass, field, replace

import numpy as np

from tocsin.evaluation.classification import label_figures
from tocsin.features.labels import LabelledRows
from tocsin.features.matrix import subsample
from tocsin.features.tabular import categories_in, numbers_in, tabular_source
from tocsin.records.table import Table
from tocsin.training.estimators.registry import Classifier
from tocsin.training.job import TrainingJob
from tocsin.training.tabular.places import Places, is_place_name
from tocsin.training.tabular.preprocessing import Encoding, Steps
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

_SAMPLE_ROWS = 10_000
_WORTH_PROCESSES = 20_000  # rows, summed over the fits


@dataclass(frozen=True, eq=False)
class Dataset:
    """All that a worker needs in order to fit a model."""

    rows: Array  # float32
    codes: Array
    classes: tuple[str, ...]
    categorical: tuple[int, ...]
    steps: Steps
    seed: int
    places: Places = field(default_factory=Places)

    def of(self, rows: Array) -> "Dataset":
        return replace(self, rows=self.rows[rows], codes=self.codes[rows])

    def without_places(self) -> tuple["Dataset", list[int]]:
        """Return the dataset of the other columns, and their numbers in this one."""
        kept = [at for at in range(self.rows.shape[1]) if at not in self.places.columns]
        categorical = tuple(kept.index(at) for at in self.categorical if at in kept)
        rest = replace(self, rows=self.rows[:, kept], categorical=categorical, places=Places())
        return rest, kept

    def encoding(self, size_fraction: float = 1.0) -> Encoding:
        counts = {at: len(np.unique(self.rows[:, at])) for at in self.categorical}
        return Encoding(self.rows.shape[1], counts, size_fraction, self.seed)

    def sample(self) -> Array:
        """Return rows to compile with."""
        return self.rows[:: -(-len(self.rows) // _SAMPLE_ROWS)].astype(np.float64)

    def accuracy(self, fitted: Classifier, rows: Array, limit: int) -> float:
        some = subsample(rows, limit)
        return label_figures(self.codes[some], fitted.probabilities(self.rows[some]))["accuracy"]

    def is_heavy(self, fits: int) -> bool:
        return fits > 1 and fits * len(self.rows) > _WORTH_PROCESSES


def read_dataset(
    job: TrainingJob, steps: Steps
) -> tuple[LabelledRows, dict[str, tuple[str, ...]], Dataset, dict[str, str]]:
    """Return the labelled rows, their categories, the dataset, and why columns are left out."""
    table, request = job.table, job.request
    table.require_whole_rows()
    target, classes, columns, left_out = job.classes_and_columns()
    labelled, named = table.labels(target) != "", set(map(table.column, request.categories))
    categories = {
        name: categories_in(table, name, labelled)
        for name in columns
        if name in named or table.is_text(name) or _numbers_places(table, name)
    }
    for name, known in categories.items():
        if not known:
            raise TocsinError(f"{table.origin}: {name} is blank in every labelled row; ignore it")
    data = LabelledRows.read(table, tabular_source(table, columns, categories), target, classes)
    rows = data.source.complete(data.source.measure(data.source.timeline, data.moments))
    categorical = tuple(at for at, name in enumerate(columns) if name in categories)
    dataset = Dataset(rows, data.codes, classes, categorical, steps, request.seed)
    return data, categories, dataset, left_out


def _numbers_places(table: Table, name: str) -> bool:
    """Ward 9 is not three times ward 3."""
    if not is_place_name(name):
        return False
    values = numbers_in(table, name)
    return bool((np.isnan(values) | (values == values.round())).all() and np.nanmax(values) > 1)
