"""Each of the report's charts, from a run's metrics. Templates call these by name."""

from collections.abc import Iterator, Sequence

import numpy as np

from tocsin.features.faults import SCENARIOS
from tocsin.metrics import (
    Accuracies,
    ClassMetrics,
    ForecastMetrics,
    LearningPoint,
    Metrics,
    TaskMetrics,
)
from tocsin.report import plots
from tocsin.report.plots import Line
from tocsin.runs import Run, Task

_MAX_CLASSES = 6
_DIAGONAL = Line("", [0, 1], [0, 1], colour=None)
_FOR_TABLES = {"failure": "Blank cells", "noise": "Mismeasurement"}


def calibration(metrics: Metrics) -> str:
    named = len(metrics.calibration) > 1
    lines = [
        Line(
            label if named else "",
            [b.said for b in bins],
            [b.happened for b in bins],
            colour=at,
            dots=True,
        )
        for at, (label, bins) in enumerate(metrics.calibration.items())
    ][:_MAX_CLASSES]
    return plots.lines([_DIAGONAL, *lines], "Probability given", "Share that came true")


def roc(metrics: ClassMetrics) -> str:
    areas = {each.label: each.auc for each in metrics.held_out.classes}
    lines = [
        Line(f"{label} (AUC {areas[label]:.3f})", false, true, colour=at)
        for at, (label, (false, true)) in enumerate(metrics.roc.items())
    ][:_MAX_CLASSES]
    return plots.lines([_DIAGONAL, *lines], "False positive rate", "True positive rate")


def by_rows(points: Sequence[LearningPoint]) -> str:
    pairs = tuple((point.learned, point.held_out) for point in points)
    return _accuracy_curves([point.rows for point in points], pairs, "Rows learned from")


def by_epoch(pairs: Accuracies) -> str:
    return _accuracy_curves(range(1, len(pairs) + 1), pairs, "Epoch")


def _accuracy_curves(x: Sequence[float], pairs: Accuracies, label: str) -> str:
    learned, held_out = zip(*pairs, strict=True)
    lines = [
        Line("On training rows", x, learned, colour=1, dots=len(x) < 20),
        Line("On held-out rows", x, held_out, colour=0, dots=len(x) < 20),
    ]
    return plots.lines(lines, label, "Accuracy")


def stress(run: Run) -> Iterator[str]:
    metrics, who, figures = run.metrics, {"": ""}, {"macro_f1": ("Macro-F1", 1.0)}
    if isinstance(metrics, ForecastMetrics):
        who = {"": "This run", "rule_": "Rule"}
        figures = {
            "warned": (f"Warned of, out of {metrics.held_out.floods}", 1.0),
            "false_alarms_a_year": ("False alarms, in all", metrics.held_out.years),
        }
    titles = _FOR_TABLES if run.task is Task.TABULAR else {}
    for figure, (label, factor) in figures.items():
        panels = {
            titles.get(name, SCENARIOS[name].title): [
                stress_line(title, metrics, name, prefix + figure, at, factor)
                for at, (prefix, title) in enumerate(who.items())
            ]
            for name in metrics.stress
        }
        yield plots.panels(panels, label, alike=figure != "false_alarms_a_year")


def stress_line(
    title: str, metrics: TaskMetrics, scenario: str, figure: str, colour: int, factor: float = 1.0
) -> Line:
    points = metrics.stress[scenario]
    trials = [[metrics.intact], *(point.seeds for point in points)]
    seeds = [[factor * seed[figure] for seed in each] for each in trials]
    severities = [0.0, *(100 * point.severity for point in points)]
    band = (list(map(min, seeds)), list(map(max, seeds)))
    return Line(title, severities, [float(np.mean(each)) for each in seeds], colour, True, band)
