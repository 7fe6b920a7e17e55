"""A model's probabilities and alarms over many rows at once, by the gateway's own logic."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tocsin.evaluation.floods.events import Floods
from tocsin.features.matrix import complete
from tocsin.metrics import FloodScore
from tocsin_edge.core.forecast.learning import Learner
from tocsin_edge.core.portable.alarms import Alarm
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import Forecast, ModelAlarm, ModelSpec, Projection, Rise
from tocsin_firmware.floats import Array

Predict = Callable[[Array], Array]  # for a forecast, one number a row, or a row if it has bands
# The thresholds that a warning may have, evenly spaced in log odds.
LOGITS = np.arange(-20, 15) / 5
THRESHOLDS = (1 / (1 + np.exp(-LOGITS))).round(4).tolist()
_ROWS_A_PART, _MOST_PARTS = 1000, 40


def sounding(
    settings: ModelAlarm,
    times: Array,
    probabilities: Array,
    holds: Array,
    lost: Array | None = None,
) -> Array:
    """Return the rows at which the alarm is on. The state machine is stepped only where the demand
    may change or a delay runs out. It does not clear at rows where its gauge is `lost`."""
    blind = np.isnan(probabilities) if lost is None else lost | np.isnan(probabilities)
    cases = (holds, probabilities >= settings.probability, blind)
    changes = np.logical_or.reduce([case[1:] != case[:-1] for case in cases])
    starts = [0, *(np.flatnonzero(changes) + 1).tolist()]
    alarm, on = Alarm(settings.on_delay, settings.off_delay), np.zeros(len(times), bool)
    for row, end in zip(starts, [*starts[1:], len(times)], strict=True):
        demand = settings.demand(probabilities[row], holds[row], blind[row])
        while row < end:
            alarm.step(times[row], demand)
            due = row + int(times[row:end].searchsorted(alarm.deadline))
            on[row:due], row = alarm.sounding, due
    return on


def hazard_alarms(
    alarms: Sequence[ModelAlarm], classes: Sequence[str], times: Array, y_proba: Array
) -> Array:
    """Return which of a classifier's alarms are on at each row."""
    never = np.zeros(len(times), bool)
    return np.column_stack(
        [sounding(each, times, y_proba[:, classes.index(each.label)], never) for each in alarms]
    )


def score_alarm(
    alarm: ModelAlarm, floods: Floods, y_proba: Array, lost: Array | None = None
) -> FloodScore:
    return floods.score(sounding(alarm, floods.times, y_proba, floods.flooded, lost))


def threshold_sweep(
    alarm: ModelAlarm, floods: Floods, y_proba: Array, lost: Array | None = None
) -> list[FloodScore]:
    return [score_alarm(replace(alarm, probability=at), floods, y_proba, lost) for at in THRESHOLDS]


def margins(forecast: Forecast, inputs: FeatureSet, predict: Predict, measured: Array) -> Array:
    """Return each row's margin to the limit, or a classifier's probability. With no reading it is
    NaN, unless the model forecasts for a lost gauge."""
    found = np.asarray(predict(complete(inputs, measured)), np.float64)
    if forecast.bands:
        limit, row = forecast.condition.limit, list(measured.T)
        margin = forecast.bands.margin(limit, row, list(found.T), np)
        return np.where(np.isnan(measured).all(axis=1), np.nan, margin)
    if forecast.rise:
        found = forecast.rise.margin(forecast.condition.limit, list(measured.T), found, np)
    return np.where(np.isnan(measured[:, 0]), np.nan, found)


def corrected_by(learner: Learner, predict: Predict) -> Predict:
    """Return a starter's outputs as corrected by what has been learned of its river."""
    return lambda rows: np.column_stack(learner.correct(list(predict(rows).T), np))


def learn(learner: Learner, times: Array, measured: Array, outputs: Array) -> None:
    """Show a starter's learner these rows, as a gateway would have."""
    for now, row, output in zip(times.tolist(), measured.tolist(), outputs.tolist(), strict=True):
        learner.observe(now, row, output, learner.correct(output))


def learning_parts(
    spec: ModelSpec, predict: Predict, times: Array, measured: Array
) -> list[tuple[Array, ModelSpec, Predict]]:
    """Cut a record into parts, each with what a starter would have learned before it began."""
    learner, parts = Learner(spec), []
    count = min(len(times) // _ROWS_A_PART + 1, _MOST_PARTS)
    for at in range(count):
        part = np.arange(len(times)) * count // len(times) == at
        parts.append((part, spec, corrected_by(copy.deepcopy(learner), predict)))
        learn(learner, times[part], measured[part], predict(complete(spec.inputs, measured[part])))
    return parts


def coming_probabilities(rise: Rise | None, scores: Array, holds: Array) -> Array:
    return np.where(holds, 1.0, rise.probability(scores, np) if rise else scores)


def for_limit(spec: ModelSpec, alarm: ModelAlarm) -> ModelSpec:
    """Return the spec of a run that has this alarm and its limit alone."""
    assert spec.forecast
    condition = replace(spec.forecast.condition, limit=spec.limit(alarm))
    forecast = replace(spec.forecast, condition=condition, other_limits=())
    only = replace(alarm, label=spec.classes[1])
    return replace(spec, classes=spec.classes[:2], alarms=(only,), forecast=forecast)


def forecast_probabilities(spec: ModelSpec, predict: Predict, measured: Array) -> Array:
    assert spec.forecast
    scores = margins(spec.forecast, spec.inputs, predict, measured)
    holds = spec.forecast.condition.holds(measured[:, 0])
    return coming_probabilities(spec.forecast.rise, scores, holds)


def rule_rise(rule: Projection, rows: Array) -> Array:
    return np.asarray(
        rule.gain * np.nan_to_num(rows[:, rule.feature].astype(np.float64) - rule.base)
    )
