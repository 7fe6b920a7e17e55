"""The charts and measurements that a report's sections need, beyond the run's metrics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tocsin.evaluation.flood_events import NEAR_A_FLOOD, SHORTEST_WARNING
from tocsin.evaluation.intervals import CONFIDENCE
from tocsin.evaluation.model_cost import library_bytes, seconds_a_row
from tocsin.features.faults import SCENARIOS
from tocsin.report import plots
from tocsin.report.plots import Line
from tocsin.report.subject import Subject

_MOST_HYDROGRAPHS = 60
_MOST_CALIBRATED = 6
_FOR_TABLES = {"failure": "Blank cells", "noise": "Mismeasurement"}


def definitions(subject: Subject) -> dict[str, Any]:
    within = subject.floods.forecast.within if subject.floods else 0.0
    shortest, near = within * SHORTEST_WARNING, within * NEAR_A_FLOOD
    return {"shortest": shortest, "near": near, "confidence": CONFIDENCE}


def hydrographs(subject: Subject) -> dict[str, Any]:
    view, floods = subject.floods, subject.metrics["floods"]
    assert view
    times, within, sign = view.floods.times, view.forecast.within, view.forecast.condition.sign
    telling = sorted(
        range(len(floods)), key=lambda at: (floods[at]["warned"], -sign * floods[at]["peak"])
    )
    shown = sorted(telling[:_MOST_HYDROGRAPHS])
    starts = view.floods.starts[shown].tolist()
    charts = plots.around_floods(view, starts, 3 * within, 4 * within)
    return {
        "whole": plots.whole_record(view) if len(times) > 1 else "",
        "charts": [floods[at] | {"svg": svg} for at, svg in zip(shown, charts, strict=True)],
    }


def trade_off(subject: Subject) -> dict[str, Any]:
    metrics, lines = subject.metrics, []
    for at, (name, title, key) in enumerate(
        (("model", "This run", "held_out"), ("rule", "Rule", "rule"))
    ):
        points, score = metrics["trade_off"][name], metrics[key]
        rates, missed = ([p[key] for p in points] for key in ("false_alarms_a_year", "missed"))
        marks = [(score["false_alarms_a_year"], score["missed"])]
        lines.append(Line(title, rates, missed, colour=at, marks=marks))
    widest = max(3 * max(line.marks[0][0] for line in lines), 6.0)
    return {
        "svg": plots.lines(lines, "False alarms a year", "Floods missed", right=widest, counts=True)
    }


def calibration(subject: Subject) -> dict[str, Any]:
    lines = [
        Line(label, [b["said"] for b in bins], [b["happened"] for b in bins], colour=at, dots=True)
        for at, (label, bins) in enumerate(subject.metrics["calibration"].items())
    ][:_MOST_CALIBRATED]
    ideal = Line("", [0, 1], [0, 1], colour=None)
    return {"svg": plots.lines([ideal, *lines], "Probability given", "Share that came true")}


def roc(subject: Subject) -> dict[str, Any]:
    areas = {each["label"]: each["auc"] for each in subject.metrics["held_out"]["classes"]}
    lines = [
        Line(f"{label} (AUC {areas[label]:.3f})", false, true, colour=at)
        for at, (label, (false, true)) in enumerate(subject.metrics["roc"].items())
    ][:_MOST_CALIBRATED]
    chance = Line("", [0, 1], [0, 1], colour=None)
    return {"svg": plots.lines([chance, *lines], "False positive rate", "True positive rate")}


def learning(subject: Subject) -> dict[str, Any]:
    points = subject.metrics["learning_curve"]
    pairs = [(point["learned"], point["held_out"]) for point in points]
    by_rows = accuracy_curves([point["rows"] for point in points], pairs, "Rows learned from")
    epochs = subject.metrics["epochs"]
    return {"by_rows": by_rows, "by_epoch": epochs and by_epoch(epochs)}


def by_epoch(pairs: Sequence[Sequence[float]]) -> str:
    return accuracy_curves(range(1, len(pairs) + 1), pairs, "Epoch")


def accuracy_curves(x: Sequence[float], pairs: Sequence[Sequence[float]], label: str) -> str:
    learned, held_out = zip(*pairs, strict=True)
    lines = [
        Line("On training rows", x, learned, colour=1, dots=len(x) < 20),
        Line("On held-out rows", x, held_out, colour=0, dots=len(x) < 20),
    ]
    return plots.lines(lines, label, "Accuracy")


def stress(subject: Subject) -> dict[str, Any]:
    metrics, who = subject.metrics, {"": "This run", "rule_": "Rule"}
    figures = {"warned": "Floods warned", "false_alarms_a_year": "False alarms a year"}
    if not subject.floods:
        who, figures = {"": ""}, {"macro_f1": "Macro-F1"}
    charts, titles = [], _FOR_TABLES if subject.run.is_for_tables else {}
    for figure, label in figures.items():
        panels = {
            titles.get(name, SCENARIOS[name].title): [
                stress_line(title, metrics["intact"][prefix + figure], points, prefix + figure, at)
                for at, (prefix, title) in enumerate(who.items())
            ]
            for name, points in metrics["stress"].items()
        }
        charts.append(plots.panels(panels, label, alike=figure != "false_alarms_a_year"))
    return {"charts": charts}


def stress_line(
    title: str, intact: float, points: list[dict[str, Any]], figure: str, colour: int
) -> Line:
    seeds = [[intact], *([seed[figure] for seed in point["seeds"]] for point in points)]
    severities = [0.0, *(100 * point["severity"] for point in points)]
    band = (list(map(min, seeds)), list(map(max, seeds)))
    return Line(title, severities, [float(np.mean(each)) for each in seeds], colour, True, band)


def compiled(subject: Subject) -> dict[str, Any]:
    model = subject.model
    return {
        "source_bytes": len(model.files("c")["model.c"]),
        "library_bytes": library_bytes(model),
        "seconds_a_row": seconds_a_row(model),
        "verified_rows": len(model.evidence.rows),
    }
