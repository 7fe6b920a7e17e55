"""What a recipe is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tocsin.evaluation.classification import Findings
from tocsin.features.sources import Feed
from tocsin.progress import Progress
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline, read_timeline
from tocsin.runs import Baseline
from tocsin.training.cross_validation import BLOCKS, Blocks, Comparison, Task, compare
from tocsin.training.request import Request
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_firmware.floats import Array

FEWEST_ROWS = 40


@dataclass(frozen=True)
class Job:
    request: Request
    table: Table
    time_columns: list[str]
    id_column: str | None
    progress: Progress
    folder: Path  # where the run will be

    @property
    def reserved(self) -> list[str]:
        return [*self.time_columns, *filter(None, [self.id_column])]

    def timeline(self, columns: Sequence[str]) -> Timeline:
        timeline = read_timeline(self.table, self.time_columns, columns)
        self.require_rows(len(timeline.times))
        self.progress("Computing features", 0.0)
        return timeline

    def require_rows(self, count: int) -> None:
        if count < FEWEST_ROWS:
            raise TocsinError(
                f"{self.table.origin}: training needs {FEWEST_ROWS} usable rows, not {count}"
            )

    def compare(
        self, task: Task[Any], titles: Mapping[str, str], blocks: Blocks
    ) -> Comparison[Any]:
        with located(self.table.origin):
            return compare(task, titles, blocks, self.progress)

    def judging(self, doing: str, share: float) -> None:
        """Progress through the stress tests."""
        self.progress(doing, 0.78 + 0.15 * share)


@dataclass(frozen=True, eq=False)
class Trained:
    description: str
    method: str  # how the figures were made, for the report
    model: str
    estimator: Any
    sample: Array  # rows to compile it with
    features: tuple[str, ...]
    classes: tuple[str, ...]
    left_out: dict[str, str]
    feed: Feed
    findings: Findings
    models: dict[str, dict[str, Any]]  # each one's title and held-out figures
    spec: ModelSpec | None = None
    target: str | None = None
    normal: str | None = None
    rule: Baseline | None = None
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    texts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # those passed as an index


def blocks_method(parts: str, title: str) -> str:
    return (
        f"The record was cut into {BLOCKS} {parts}. Each was judged by a model that was fitted, "
        f"tuned and chosen on the others alone. This run's {title} was then fitted on all of them."
    )
