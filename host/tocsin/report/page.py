"""Puts a report together. A new section is a template and one line in `SECTIONS`."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from tocsin.evaluation import model_cost
from tocsin.evaluation.intervals import CONFIDENCE
from tocsin.evaluation.result import EvaluatedRun
from tocsin.features.faults import SCENARIOS
from tocsin.report import charts, plots
from tocsin.report.text import cautions, headline
from tocsin.runs import Task
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.flood_scores import NEAR_A_FLOOD, SHORTEST_WARNING


@dataclass(frozen=True)
class Section:
    name: str  # of its template in templates/sections
    title: str
    needs: str  # it is shown when this field of the metrics holds something


SECTIONS = (
    Section("floods", "Each flood", "levels"),
    Section("trade_off", "Misses against false alarms", "trade_off"),
    Section("models", "Models compared", "models"),
    Section("search", "The search", "search"),
    Section("calibration", "Calibration", "calibration"),
    Section("classes", "Each class", "calibration"),
    Section("roc", "ROC curves", "roc"),
    Section("learning", "Learning curves", "learning_curve"),
    Section("stress", "Under stress", "stress"),
    Section("sensors", "Losing each input", "without"),
    Section("importance", "What it relies on", "importance"),
    Section("factors", "What drives each class", "factors"),
    Section("data", "The data", "columns"),
    Section("correlations", "Correlations", "correlations"),
    Section("deployment", "Deployment", "held_out"),
    Section("origin", "Origin", "held_out"),
)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": _duration, "percent": _percent, "fixed": _fixed}
    environment.globals |= {"scenarios": SCENARIOS, "charts": charts, "plots": plots}
    return environment


def render_report(evaluated: EvaluatedRun) -> str:
    run = evaluated.run
    return render(
        "report",
        **vars(evaluated),
        metrics=run.metrics,
        forecast=run.spec and run.spec.forecast,
        tabular=run.task is Task.TABULAR,
        sections=[each for each in SECTIONS if getattr(run.metrics, each.needs, None)],
        headline=headline(run),
        cautions=cautions(run.metrics),
        cost=model_cost,
        shortest=run.within * SHORTEST_WARNING,
        near=run.within * NEAR_A_FLOOD,
        confidence=CONFIDENCE,
    )


def render(name: str, **context: Any) -> str:
    return _templates().get_template(f"{name}.html").render(context)


def _percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}"


def _fixed(number: float | None, digits: int = 3) -> str:
    return "\u2013" if number is None else f"{number:,.{digits}f}"


def _duration(seconds: float) -> str:
    if seconds > 3600 and seconds % 3600:
        return f"{round(seconds / 3600, 1):g}h"
    return format_duration(round(seconds))
