"""`tocsin evaluate`: a run's figures on another record."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from tocsin import runs
from tocsin.evaluation.alarm_replay import sounding
from tocsin.evaluation.classification import Findings, judge_labels, reliance
from tocsin.evaluation.forecast import Forecaster, judge_warning
from tocsin.evaluation.hazard_events import score_hazards
from tocsin.evaluation.predict import table_for, times_for
from tocsin.evaluation.stress import IN_FULL, NO_STRESS, Effort
from tocsin.evaluation.tabular import QUICK_LOOK, Labelled, judge_survey
from tocsin.features.sources import Feed
from tocsin.parallel import on_cluster
from tocsin.progress import Progress, silent
from tocsin.records.options import DEFAULTS, ReadOptions
from tocsin.records.table import Table
from tocsin.records.writing import refuse_overwriting
from tocsin.report.page import render_report
from tocsin.report.subject import Subject
from tocsin.training.classify.task import codes_in_order
from tocsin.training.forecast.baselines import lifts
from tocsin.training.recipes import recipe_called
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.files import write_atomically
from tocsin_edge.base.times import parse_time
from tocsin_firmware.model import CompiledModel


def evaluate(
    folder: Path,
    files: Sequence[Path],
    stress: bool = False,
    report: Path | None = None,
    time: str | None = None,
    progress: Progress = silent,
    reading: ReadOptions = DEFAULTS,
    scheduler: str | None = None,
) -> Subject:
    progress("Reading", 0.0)
    if report:
        refuse_overwriting(report, [*files, *runs.files(folder)])
    run, model = runs.load(folder)
    table = table_for(run, files, reading)
    feed = recipe_called(run.recipe).feed(run, table, times_for(run, table, time))
    effort = IN_FULL if stress else NO_STRESS
    judge = _warning if run.rule else _labels
    with on_cluster(scheduler):
        found = judge(run, model, table, feed, effort, progress)
    metrics = found.metrics | reliance(model, run.features, found, feed)
    metrics["caution"] = _caution(run, table, feed)
    method = f"The run was judged, as it is, on {', '.join(s.name for s in table.sources)}."
    subject = Subject(run, metrics, method, model, found.floods)
    if report:
        write_atomically(report, render_report(subject).encode())
    return subject


def _warning(
    run: runs.Run, model: CompiledModel, table: Table, feed: Feed, effort: Effort, show: Progress
) -> Findings:
    spec, rule, every = run.spec, run.rule, np.ones(len(feed.timeline.times), bool)
    assert spec
    assert spec.forecast
    assert rule
    measured = feed.measure(feed.timeline, every)
    if np.count_nonzero(~np.isnan(measured[:, 0])) < 2:
        watched = spec.forecast.condition.channel
        raise TocsinError(f"{table.origin}: it has too few readings of {watched!r} to judge by")
    predict = model.predict if spec.forecast.rise else lambda x: model.predict_proba(x)[:, 1]
    by_rule = replace(spec, alarms=(rule.alarm,), forecast=replace(spec.forecast, rise=rule.rise))
    simple = Forecaster([(every, by_rule, partial(lifts, rule.projection))])
    ours = Forecaster([(every, spec, predict)])
    return judge_warning(feed, every, measured, ours, simple, effort, show)


def _labels(
    run: runs.Run, model: CompiledModel, table: Table, feed: Feed, effort: Effort, show: Progress
) -> Findings:
    target = table.column(str(run.target))
    labels = table.labels(target)
    for row in np.flatnonzero(~np.isin(labels, [*run.classes, ""])).tolist():
        raise TocsinError(
            f"{table.place(row)}: {target} is {labels[row]!r:.40}, a class that the run does not "
            f"know; it knows {', '.join(run.classes)}"
        )
    codes = codes_in_order(table, feed.timeline, target, run.classes)
    wanted, codes = codes >= 0, codes[codes >= 0]
    if not len(codes):
        raise TocsinError(f"{table.origin}: {target} is blank throughout; use `tocsin predict`")
    parts = [(codes >= 0, model.predict_proba)]
    if run.is_for_tables:
        effort = effort if effort.seeds else replace(effort, most_values=QUICK_LOOK.most_values)
        labelled = Labelled(feed, wanted, codes, target, run.classes, run.categories)
        return judge_survey(labelled, codes >= 0, parts, effort, show)
    measured = feed.measure(feed.timeline, wanted)
    found = judge_labels(feed, wanted, measured, run.classes, codes, parts, effort, show)
    if run.spec:
        times, said = feed.timeline.times[wanted], model.predict_proba(feed.complete(measured))
        never = np.zeros(len(times), bool)
        sounded = [
            sounding(alarm, times, said[:, run.classes.index(alarm.label)], never)
            for alarm in run.spec.alarms
        ]
        found.metrics["hazards"] = score_hazards(run.spec, times, codes, sounded)
    return found


def _caution(run: runs.Run, table: Table, feed: Feed) -> str | None:
    seen = {source.sha256 for source in run.data}
    for source in table.sources:
        if source.sha256 in seen:
            return f"The run was trained on {source.name}, so these figures flatter it."
    times = feed.timeline.times
    if run.span and ((times >= parse_time(run.span[0])) & (times <= parse_time(run.span[1]))).any():
        return (
            "These times overlap those that the run was trained on. "
            "If this is the same station, the figures flatter it."
        )
    return None
