"""Training with `--target` on a station's record, with an alarm for each hazard."""

from dataclasses import replace
from functools import partial

import numpy as np

from tocsin.evaluation.hazards import evaluate_hazards
from tocsin.features.labels import LabelledRows
from tocsin.features.matrix import Degradation, degraded_copies
from tocsin.features.screening import screened
from tocsin.features.selection import present_features
from tocsin.features.sources import gateway_source
from tocsin.records.timeline import usual_step
from tocsin.training.classify.fit import ClassLearner
from tocsin.training.columns import describe_channels
from tocsin.training.cross_validation import cross_validate, time_folds
from tocsin.training.estimators.registry import (
    ESTIMATORS,
    SERIES_MODELS,
    model_names,
    series_classifier,
)
from tocsin.training.job import Trained, TrainingJob, blocks_method, classifier_card
from tocsin_edge.base.errors import located
from tocsin_edge.core.portable.features import Op
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec
from tocsin_firmware.floats import Array

# Kept to separate copies: mixed in one, each blurs what the other teaches.
_DROPOUTS, _MISCALIBRATION = Degradation(most_dropped=0.8), Degradation(miscalibrated=0.8)
_STUCK = Degradation(most_dropped=0.6, stuck=0.2)
_MAX_COPIES, _ENOUGH_ROWS = 5, 50_000  # with dropouts
_HAZARD_WEIGHT = 2.5  # of a hazard's row in which a reading is lost: err toward sounding


def train_classifier(job: TrainingJob) -> Trained:
    request, models = job.request, model_names(job.request.models, SERIES_MODELS)
    target, classes, columns, left_out = job.classes_and_columns()
    timeline, _ = screened(job.table, job.timeline(columns))
    channels = describe_channels(job.table, timeline, request)
    features = present_features(channels, usual_step(timeline.times))
    data = LabelledRows.read(job.table, gateway_source(features, timeline), target, classes)
    times, normal = data.times, data.normal_class(request.normal)
    dropouts = [_DROPOUTS] * min(max(_ENOUGH_ROWS // len(times), 1), _MAX_COPIES)
    degraded = degraded_copies(
        features, timeline, data.moments, [*dropouts, _MISCALIBRATION, _STUCK], request.seed
    )
    copies = np.stack([data.source.complete(rows) for rows in (data.measured, *degraded)])
    ages = copies[..., [feature.op is Op.AGE for feature in features.features]]
    stressed = (ages != 0).any(axis=2) & (data.codes != classes.index(normal))
    learner = ClassLearner(
        data,
        copies,
        partial(series_classifier, seed=request.seed),
        [_alarm(target, label, features.step) for label in classes if label != normal],
        np.where(stressed, _HAZARD_WEIGHT, 1.0),
    )
    every = np.ones(len(times), bool)
    with located(job.table.origin):
        folds = time_folds(times, every, max(features.step, *map(features.span, columns)), 0.0)
    found = cross_validate(learner, models, folds, job.stage(0.1, 0.7))
    best = found.best(models)
    job.progress(f"Fitting {ESTIMATORS[best].title} on every row", 0.74)
    fitted = learner.fit(best, every)
    alarms = tuple(
        replace(alarm, watches=learner.watched_channels(fitted, features, alarm.label))
        for alarm in found.settings[best]
    )
    spec = ModelSpec(features, classes, alarms)
    chosen = found.chosen(models)
    parts = [(each.rows, each.fitted.probabilities) for each in chosen]
    hazards = evaluate_hazards(spec, data, parts, [each.settings for each in chosen])
    evaluation = learner.evaluate(found, job.stage(0.78, 0.93)).updated(**vars(hazards))
    card = classifier_card(data, best, blocks_method(ESTIMATORS[best].title), left_out)
    card = replace(card, spec=spec, normal=normal)
    sample: Array = np.concatenate(copies).astype(fitted.dtype)
    return Trained(card, fitted.estimator, sample, evaluation, data.source)


def _alarm(target: str, label: str, step: float) -> ModelAlarm:
    name = label if label[0].isalpha() else f"{target}-{label}"
    return ModelAlarm(name, label, 0.5, on_delay=0.0, off_delay=step, watches=())
