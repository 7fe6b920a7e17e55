"""Puts a report together. A new section is a template and one line in `SECTIONS`."""

import shlex
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from tocsin.evaluation import model_cost
from tocsin.evaluation.intervals import CONFIDENCE
from tocsin.evaluation.result import EvaluatedRun
from tocsin.features.faults import SCENARIOS
from tocsin.metrics import LabelScore
from tocsin.report import charts, hydrographs, plots, wording
from tocsin.report.text import cautions, headline, years_judged
from tocsin.runs import HINDCAST, REPORT, Task
from tocsin_edge.core.forecast.flood_scores import NEAR_A_FLOOD, SHORTEST_WARNING
from tocsin_edge.grading.severity import colours, named_severities


@dataclass(frozen=True)
class Section:
    name: str  # of its template in templates/sections
    title: str
    needs: str  # it is shown when this field of the metrics holds something
    tasks: tuple[Task, ...] = tuple(Task)


SECTIONS = (
    Section("budget", "Choosing a false-alarm budget", "budgets"),
    Section("floods", "Each {event}", "levels"),
    Section("false_alarms", "Each false alarm", "false_alarms"),
    Section("models", "Models compared", "models"),
    Section("search", "The search", "search"),
    Section("calibration", "Calibration", "calibration"),
    Section("classes", "Each class", "calibration", (Task.CLASSIFY, Task.TABULAR)),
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


def mildest_first(score: LabelScore) -> LabelScore:
    """Return the score with its grades in order of severity, if their names tell it."""
    ranks = named_severities([each.label for each in score.classes])
    if ranks is None:
        return score
    order = sorted(range(len(ranks)), key=ranks.__getitem__)
    confusion = tuple(tuple(score.confusion[true][called] for called in order) for true in order)
    return replace(score, classes=tuple(score.classes[at] for at in order), confusion=confusion)


_FILTERS = (
    mildest_first,
    wording.counted,
    wording.duration,
    wording.fixed,
    wording.moment,
    wording.percent,
    wording.reading,
    wording.record_length,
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
    environment.filters |= {each.__name__: each for each in _FILTERS}
    environment.globals |= {"scenarios": SCENARIOS, "charts": charts, "plots": plots}
    environment.globals["hydrographs"] = hydrographs
    return environment


def report_files(evaluated: EvaluatedRun) -> dict[str, bytes]:
    """Return a run's report, and the hindcast that it can be made from again."""
    files = {REPORT: render_report(evaluated).encode()}
    if evaluated.hindcast:
        files[HINDCAST] = evaluated.hindcast.to_bytes()
    return files


def render_report(evaluated: EvaluatedRun) -> str:
    run, terms = evaluated.run, wording.terms_for(evaluated.run)
    records = evaluated.judged_on or [source.name for source in run.data]
    years, ranks = years_judged(run.metrics), named_severities(run.classes)
    return render(
        "report",
        run=run,
        model=evaluated.model,
        hindcast=evaluated.hindcast,
        metrics=run.metrics,
        title=run.title or ", ".join(Path(name).stem for name in records),
        records=records,
        judged_elsewhere=bool(evaluated.judged_on),
        span=evaluated.span or run.span,
        today=datetime.now(UTC).date(),
        folder=shlex.quote(evaluated.folder.resolve().name),
        terms=terms,
        ranks=ranks,
        shades=colours(run.classes, ranks),
        years=years,
        yearly=years is not None and years >= wording.MIN_YEARS,
        forecast=run.spec and run.spec.forecast,
        tabular=run.task is Task.TABULAR,
        sections=[
            replace(each, title=each.title.format(event=terms.event))
            for each in SECTIONS
            if run.task in each.tasks and getattr(run.metrics, each.needs, None)
        ],
        headline=headline(run),
        cautions=cautions(run),
        cost=model_cost,
        shortest=run.within * SHORTEST_WARNING,
        near=run.within * NEAR_A_FLOOD,
        confidence=CONFIDENCE,
    )


def render(name: str, **context: Any) -> str:
    return _templates().get_template(f"{name}.html").render(context)
