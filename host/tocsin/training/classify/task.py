"""Training with `--target`: on a station's record, with an alarm for each hazard."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tocsin.evaluation.classification import judge_labels, score_labels
from tocsin.evaluation.hazard_events import score_hazards
from tocsin.evaluation.stress import GLANCE
from tocsin.features import selection as inputs
from tocsin.features import sources as feeds
from tocsin.features.matrix import Damage, training_copies
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline, merge, usual_step
from tocsin.training.classify.fit import Classifying, codes_of, encode_labels, quiet_class
from tocsin.training.columns import choose_columns, describe_channels
from tocsin.training.cross_validation import Blocks
from tocsin.training.estimators import MODELS, model_names
from tocsin.training.job import Job, Trained, blocks_method
from tocsin_edge.base.errors import located
from tocsin_edge.base.schema import encode
from tocsin_edge.core.portable.features import Op
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec
from tocsin_firmware.floats import Array

# Kept to separate copies: mixed in one, each blurs what the other teaches.
_DROPOUTS, _MISCALIBRATION = Damage(most_dropped=0.8), Damage(miscalibrated=0.8)
_MOST_COPIES, _ENOUGH_ROWS = 5, 50_000  # with dropouts
_LEAN = 2.5  # where a reading is lost, a hazard's row counts for this many: err toward sounding


def target_and_columns(
    job: Job, categories: bool = False
) -> tuple[str, tuple[str, ...], list[str], dict[str, str]]:
    """The target, its classes, the input columns, and why each other column is left out."""
    target = job.table.column(str(job.request.target))
    with located(job.table.origin):
        classes, codes = encode_labels(job.table.labels(target), target)
    reserved, named = [*job.reserved, target], list(map(job.table.column, job.request.categorical))
    columns, left_out = choose_columns(job.table, job.request, reserved, named, categories)
    job.require_rows(int((codes >= 0).sum()))
    return target, classes, columns, left_out


def codes_in_order(table: Table, timeline: Timeline, target: str, classes: Sequence[str]) -> Array:
    """Each moment's class, or -1."""
    return codes_of(merge(table, timeline, target, table.labels(target), ""), classes)


def describe_target(target: str, classes: Sequence[str]) -> str:
    return f"gives {target} as {', '.join(classes[:-1])} or {classes[-1]}"


def learn_classes(job: Job) -> Trained:
    request, table = job.request, job.table
    titles = {name: MODELS[name].title for name in model_names(request.models)}
    target, classes, columns, left_out = target_and_columns(job)
    timeline = job.timeline(columns)
    channels = describe_channels(table, timeline, request)
    features = inputs.present_features(channels, usual_step(timeline.times))
    feed = feeds.streamed(features, timeline)
    codes = codes_in_order(table, timeline, target, classes)
    wanted, codes = codes >= 0, codes[codes >= 0]
    times, quiet = timeline.times[wanted], quiet_class(classes, codes, request.normal)
    dropouts = [_DROPOUTS] * min(max(_ENOUGH_ROWS // len(codes), 1), _MOST_COPIES)
    damages = [*dropouts, _MISCALIBRATION]
    measured = training_copies(features, timeline, wanted, damages, request.seed)
    blocks = Blocks.of_time(times, max(features.step, *map(features.span, columns)), 0.0)
    alarms = [_alarm(target, label, features.step) for label in classes if label != quiet]
    copies = np.stack(list(map(feed.complete, measured)))
    ages = copies[..., [feature.op is Op.AGE for feature in features.features]]
    weights = np.where((ages != 0).any(axis=2) & (codes != classes.index(quiet)), _LEAN, 1.0)
    task = Classifying(classes, codes, copies, request.seed, times, alarms, weights)
    found = job.compare(task, titles, blocks)
    best = found.best(list(titles))
    job.progress(f"Fitting {titles[best]} on every row", 0.74)
    fitted = task.fit(best, task.usable)
    tuned = [
        replace(alarm, watches=task.watched_channels(fitted, features, alarm.label))
        for alarm in found.settings[best]
    ]
    spec = ModelSpec(features, classes, tuple(tuned))
    parts = [(rows, entry.fitted.probabilities) for rows, entry in found.chosen(list(titles))]
    findings = judge_labels(feed, wanted, measured[0], classes, codes, parts, GLANCE, job.judging)
    sounded = list(found.outcome(list(titles)).alarms.T)
    findings.metrics["hazards"] = score_hazards(spec, times, codes, sounded)
    return Trained(
        description=describe_target(target, classes),
        method=blocks_method("blocks of time", titles[best]),
        model=best,
        estimator=fitted.estimator,
        sample=np.concatenate(copies).astype(MODELS[best].dtype),
        features=tuple(f.name for f in features.features),
        classes=classes,
        left_out=left_out,
        feed=feed,
        findings=findings,
        models={
            name: {"title": title, "tuning_loss": found.losses[name]}
            | encode(score_labels(classes, codes, found.outcome([name]).probabilities.argmax(1)))
            for name, title in titles.items()
        },
        spec=spec,
        target=target,
        normal=quiet,
    )


def _alarm(target: str, label: str, step: float) -> ModelAlarm:
    name = label if label[0].isalpha() else f"{target}-{label}"
    return ModelAlarm(name, label, 0.5, on_delay=0.0, off_delay=step, watches=())
