"""What a task is given to train from, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tocsin.evaluation.result import Evaluation
from tocsin.features.labels import LabelledRows, classes_in
from tocsin.features.sources import FeatureSource
from tocsin.metrics import TaskMetrics
from tocsin.progress import Progress
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline, read_timeline
from tocsin.runs import ModelCard, Task
from tocsin.training.columns import choose_columns
from tocsin.training.cross_validation import BLOCKS
from tocsin.training.request import Request
from tocsin_edge.base.errors import TocsinError, located
from tocsin_firmware.floats import Array

MIN_ROWS = 40


@dataclass(frozen=True)
class TrainingJob:
    request: Request
    task: Task
    table: Table
    time_columns: list[str]
    id_column: str | None
    progress: Progress
    folder: Path  # where the run will be

    @property
    def reserved(self) -> list[str]:
        return [*self.time_columns, *filter(None, [self.id_column])]

    def classes_and_columns(self) -> tuple[str, tuple[str, ...], list[str], dict[str, str]]:
        """Return the target, its classes, the input columns, and why each other is left out."""
        table, request = self.table, self.request
        target = table.column(str(request.target))
        with located(table.origin):
            classes = classes_in(labels := table.labels(target), target)
        named, tabular = list(map(table.column, request.categories)), self.task is Task.TABULAR
        columns, left_out = choose_columns(table, request, [*self.reserved, target], named, tabular)
        self.require_rows(int((labels != "").sum()))
        return target, classes, columns, left_out

    def timeline(self, columns: Sequence[str]) -> Timeline:
        timeline = read_timeline(self.table, self.time_columns, columns)
        self.require_rows(len(timeline.times))
        self.progress("Computing features", 0.0)
        return timeline

    def require_rows(self, count: int) -> None:
        if count < MIN_ROWS:
            raise TocsinError(
                f"{self.table.origin}: training needs {MIN_ROWS} usable rows, not {count}"
            )

    def stage(self, start: float, end: float) -> Progress:
        """Return the progress of a stage that fills this part of the whole."""
        return lambda doing, share: self.progress(doing, start + (end - start) * share)


@dataclass(frozen=True, eq=False)
class Trained:
    card: ModelCard
    estimator: Any
    sample: Array  # rows to compile it with
    evaluation: Evaluation[TaskMetrics]
    source: FeatureSource


def classifier_card(
    data: LabelledRows, model: str, method: str, left_out: dict[str, str]
) -> ModelCard:
    names, classes = data.source.names, data.classes
    description = f"gives {data.target} as {', '.join(classes[:-1])} or {classes[-1]}"
    return ModelCard(description, method, model, names, classes, left_out, target=data.target)


def blocks_method(title: str) -> str:
    return (
        f"The record was cut into {BLOCKS} blocks of time. Each was judged by a model that was "
        f"fitted, tuned and chosen on the others alone. This run's {title} was then fitted on all "
        "of them."
    )
