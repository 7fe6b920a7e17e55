"""Puts a report together. A new section is a template and one line in `SECTIONS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from tocsin.features.faults import SCENARIOS
from tocsin.report import context as contents
from tocsin.report.subject import Subject
from tocsin.report.text import cautions, headline
from tocsin_edge.base.times import format_duration


@dataclass(frozen=True)
class Section:
    name: str  # of its template in templates/sections
    title: str
    needs: str  # it is shown when the metrics hold something under this key
    prepare: Callable[[Subject], dict[str, Any]] = lambda _: {}


SECTIONS = (
    Section("floods", "Each flood", "levels", contents.hydrographs),
    Section("trade_off", "Misses against false alarms", "trade_off", contents.trade_off),
    Section("models", "Models compared", "models"),
    Section("search", "The search", "search"),
    Section("calibration", "Calibration", "calibration", contents.calibration),
    Section("classes", "Each class", "calibration"),
    Section("roc", "ROC curves", "roc", contents.roc),
    Section("learning", "Learning curves", "learning_curve", contents.learning),
    Section("stress", "Under stress", "stress", contents.stress),
    Section("sensors", "Losing each input", "without"),
    Section("importance", "What it relies on", "importance"),
    Section("factors", "What drives each class", "factors"),
    Section("data", "The data", "columns"),
    Section("correlations", "Correlations", "correlations"),
    Section("deployment", "Deployment", "held_out", contents.compiled),
    Section("origin", "Origin", "held_out"),
)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": _duration, "percent": _percent, "fixed": _fixed}
    environment.globals["scenarios"] = SCENARIOS
    return environment


def render_report(subject: Subject) -> str:
    run, metrics = subject.run, subject.metrics
    common = {"run": run, "metrics": metrics, "forecast": run.spec and run.spec.forecast}
    sections = [
        (each, _render(f"sections/{each.name}", common | each.prepare(subject)))
        for each in SECTIONS
        if metrics.get(each.needs)
    ]
    opening = {"headline": headline(run, metrics), "cautions": cautions(metrics)}
    opening |= contents.definitions(subject)
    return _render("report", common | opening | {"sections": sections, "method": subject.method})


def _render(name: str, context: dict[str, Any]) -> str:
    return templates().get_template(f"{name}.html").render(context)


def _percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}"


def _fixed(number: float | None, digits: int = 3) -> str:
    return "\u2013" if number is None else f"{number:,.{digits}f}"


def _duration(seconds: float) -> str:
    if seconds > 3600 and seconds % 3600:
        return f"{round(seconds / 3600, 1):g}h"
    return format_duration(round(seconds))
