"""`tocsin evaluate`: a run's metrics on another record."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tocsin import runs
from tocsin.evaluation.classification import evaluate_classifier
from tocsin.evaluation.floods.alarm_replay import Predict, learning_parts, rule_rise
from tocsin.evaluation.forecast import Forecaster, evaluate_forecast
from tocsin.evaluation.hazards import evaluate_hazards
from tocsin.evaluation.predict import read_for, source_for
from tocsin.evaluation.result import EvaluatedRun, Evaluation
from tocsin.evaluation.stress import FULL, NO_STRESS, QUICK_TABULAR, StressPlan
from tocsin.evaluation.tabular import evaluate_tabular
from tocsin.features.labels import LabelledRows
from tocsin.features.screening import screened
from tocsin.features.sources import FeatureSource
from tocsin.features.tabular import match_questions
from tocsin.metrics import TaskMetrics
from tocsin.parallel import on_cluster
from tocsin.progress import Progress, silent
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.table import Table
from tocsin.runs import AlarmChoices, Run, Task
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import format_time, parse_time
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_firmware.floats import Array
from tocsin_firmware.model import CompiledModel


def evaluate(
    folder: Path,
    files: Sequence[Path],
    stress: bool = False,
    progress: Progress = silent,
    reading: ReadOptions = DEFAULTS,
    scheduler: str | None = None,
) -> EvaluatedRun:
    progress("Reading", 0.0)
    run, model = runs.load(folder)
    table, times = read_for(run, files, reading)
    source = source_for(run, table, times)
    if run.spec:
        source = replace(source, timeline=screened(table, source.timeline, run.spec.forecast)[0])
    evaluator = _forecast if run.task is Task.FORECAST else _classifier
    with on_cluster(scheduler):
        found = evaluator(run, model, table, source, FULL if stress else NO_STRESS, progress)
    found = found.updated(caution=_caution(run, table, source.timeline.times))
    metrics = found.with_importance(model, run.features)
    names = tuple(each.name for each in table.sources)
    method = f"The run was judged, as it is, on {', '.join(names)}."
    span = tuple(map(format_time, source.timeline.times[[0, -1]].tolist())) if times else ()
    run = replace(run, metrics=metrics, method=method)
    return EvaluatedRun(run, model, folder, found.hindcast, names, span)


def _forecast(
    run: Run,
    model: CompiledModel,
    table: Table,
    source: FeatureSource,
    plan: StressPlan,
    show: Progress,
) -> Evaluation[TaskMetrics]:
    spec, rule, every = run.spec, run.rule, np.ones(len(source.timeline.times), bool)
    assert spec
    assert spec.forecast
    assert rule
    measured = source.measure(source.timeline, every)
    if np.count_nonzero(~np.isnan(measured[:, 0])) < 2:
        watched = spec.forecast.condition.channel
        raise TocsinError(f"{table.origin}: it has too few readings of {watched!r} to judge by")
    predict = model.predict if spec.forecast.rise else lambda x: model.predict_proba(x)[:, 1]
    by_rule = replace(
        spec, alarms=(rule.alarm,), forecast=replace(spec.forecast, rise=rule.rise, bands=None)
    )
    rule_choices = rule.choices or AlarmChoices(by_rule.alarms)
    simple = Forecaster([(every, by_rule, partial(rule_rise, rule.projection))], rule_choices)
    parts: list[tuple[Array, ModelSpec, Predict]] = [(every, spec, predict)]
    if spec.forecast.experience:
        parts = learning_parts(spec, predict, source.timeline.times, measured)
    ours = Forecaster(parts, run.choices or AlarmChoices(spec.alarms))
    budget = run.metrics.false_alarm_budget
    return evaluate_forecast(source, every, measured, ours, simple, plan, show, budget)


def _classifier(
    run: Run,
    model: CompiledModel,
    table: Table,
    source: FeatureSource,
    plan: StressPlan,
    show: Progress,
) -> Evaluation[TaskMetrics]:
    match_questions(table, [str(run.target)])
    target = table.column(str(run.target))
    labels = table.labels(target)
    for row in np.flatnonzero(~np.isin(labels, [*run.classes, ""])).tolist():
        raise TocsinError(
            f"{table.place(row)}: {target} is {labels[row]!r:.40}, a class that the run does not "
            f"know; it knows {', '.join(run.classes)}"
        )
    data = LabelledRows.read(table, source, target, run.classes)
    if not len(data.codes):
        raise TocsinError(f"{table.origin}: {target} is blank throughout; use `tocsin predict`")
    parts = [(data.codes >= 0, model.predict_proba)]
    if run.task is Task.TABULAR:
        plan = plan if plan.seeds else replace(plan, max_values=QUICK_TABULAR.max_values)
        return evaluate_tabular(data, run.categories, parts, plan, show)
    found = evaluate_classifier(data, parts, plan, show)
    if not run.spec:
        return found
    hazards = evaluate_hazards(run.spec, data, parts, [run.spec.alarms])
    return found.updated(**vars(hazards))


def _caution(run: Run, table: Table, times: Array) -> str | None:
    seen = {file.sha256 for file in run.data}
    for file in table.sources:
        if file.sha256 in seen:
            return f"The run was trained on {file.name}, so these figures flatter it."
    if run.span and ((times >= parse_time(run.span[0])) & (times <= parse_time(run.span[1]))).any():
        return (
            "These times overlap those that the run was trained on. "
            "If this is the same station, the figures flatter it."
        )
    return None
