"""Each of the report's charts, from a run's metrics. Templates call these by name."""

from collections.abc import Iterator, Sequence

import numpy as np

from tocsin.evaluation.flood_events import FloodView
from tocsin.features.faults import SCENARIOS
from tocsin.metrics import (
    Accuracies,
    ClassMetrics,
    FloodEvent,
    FloodScore,
    ForecastMetrics,
    LearningPoint,
    Metrics,
    OperatingPoint,
    TaskMetrics,
)
from tocsin.report import plots
from tocsin.report.plots import Line
from tocsin.runs import Run, Task

_MAX_HYDROGRAPHS = 60
_MAX_CLASSES = 6
_DIAGONAL = Line("", [0, 1], [0, 1], colour=None)
_FOR_TABLES = {"failure": "Blank cells", "noise": "Mismeasurement"}


def hydrographs(floods: Sequence[FloodEvent], view: FloodView) -> list[tuple[FloodEvent, str]]:
    """Draw the floods in order of time. Of too many, keep those missed and then the largest."""
    within, sign = view.forecast.within, view.forecast.condition.sign
    ranked = sorted(range(len(floods)), key=lambda at: (floods[at].warned, -sign * floods[at].peak))
    shown = sorted(ranked[:_MAX_HYDROGRAPHS])
    charts = plots.around_floods(view, view.floods.starts[shown].tolist(), 3 * within, 4 * within)
    return [(floods[at], svg) for at, svg in zip(shown, charts, strict=True)]


def trade_off(metrics: ForecastMetrics) -> str:
    def line(title: str, points: Sequence[OperatingPoint], score: FloodScore, colour: int) -> Line:
        rates, missed = [p.false_alarms_a_year for p in points], [p.missed for p in points]
        return Line(title, rates, missed, colour, marks=[(score.false_alarms_a_year, score.missed)])

    lines = [
        line("This run", metrics.trade_off["model"], metrics.held_out, 0),
        line("Rule", metrics.trade_off["rule"], metrics.rule, 1),
    ]
    widest = max(3 * max(each.marks[0][0] for each in lines), 6.0)
    return plots.lines(lines, "False alarms a year", "Floods missed", right=widest, counts=True)


def calibration(metrics: Metrics) -> str:
    lines = [
        Line(label, [b.said for b in bins], [b.happened for b in bins], colour=at, dots=True)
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
    metrics, who, figures = run.metrics, {"": ""}, {"macro_f1": "Macro-F1"}
    if run.task is Task.FORECAST:
        who = {"": "This run", "rule_": "Rule"}
        figures = {"warned": "Floods warned", "false_alarms_a_year": "False alarms a year"}
    titles = _FOR_TABLES if run.task is Task.TABULAR else {}
    for figure, label in figures.items():
        panels = {
            titles.get(name, SCENARIOS[name].title): [
                stress_line(title, metrics, name, prefix + figure, at)
                for at, (prefix, title) in enumerate(who.items())
            ]
            for name in metrics.stress
        }
        yield plots.panels(panels, label, alike=figure != "false_alarms_a_year")


def stress_line(title: str, metrics: TaskMetrics, scenario: str, figure: str, colour: int) -> Line:
    points = metrics.stress[scenario]
    seeds = [[metrics.intact[figure]], *([seed[figure] for seed in p.seeds] for p in points)]
    severities = [0.0, *(100 * point.severity for point in points)]
    band = (list(map(min, seeds)), list(map(max, seeds)))
    return Line(title, severities, [float(np.mean(each)) for each in seeds], colour, True, band)
