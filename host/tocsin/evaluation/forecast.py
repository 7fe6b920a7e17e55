"""Evaluates a warning, beside the best simple rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tocsin.evaluation.alarm_replay import (
    THRESHOLDS,
    Predict,
    for_limit,
    forecast_probabilities,
    sounding,
    threshold_sweep,
)
from tocsin.evaluation.classification import calibration, score_labels
from tocsin.evaluation.flood_events import Floods, FloodView, coming_peaks
from tocsin.evaluation.intervals import median_interval, rate_interval, share_interval
from tocsin.evaluation.result import EXAMPLES, Evaluation
from tocsin.evaluation.stress import StressPlan, stress_test
from tocsin.features.matrix import among, subsample
from tocsin.features.sources import FeatureSource
from tocsin.metrics import (
    Figures,
    FloodEvent,
    FloodStressPoint,
    ForecastMetrics,
    OperatingPoint,
    WarningScore,
)
from tocsin.progress import Progress
from tocsin.records.timeline import Timeline
from tocsin_edge.base.times import format_time
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.spec import Forecast, ModelSpec
from tocsin_firmware.floats import Array

_CLOSE_CALL = 0.25  # of the threshold


@dataclass(frozen=True, eq=False)
class Forecaster:
    """Each part is some of the rows, with the model and the settings that answer for them."""

    parts: Sequence[tuple[Array, ModelSpec, Predict]]

    @property
    def spec(self) -> ModelSpec:
        return self.parts[-1][1]

    def probabilities(self, measured: Array, chosen: Array) -> Array:
        """Return a probability for every row: from `measured` if it is `chosen`, and else zero."""
        found = np.zeros(len(chosen))
        for part, spec, predict in self.parts:
            if (part & chosen).any():
                found[part & chosen] = forecast_probabilities(spec, predict, measured[part[chosen]])
        return found

    def alarm(
        self,
        times: Array,
        probabilities: Array,
        holds: Array,
        level: int = 0,
        lost: Array | None = None,
    ) -> Array:
        on = np.zeros(len(times), bool)
        lost = np.isnan(probabilities) if lost is None else lost
        for part, spec, _ in self.parts:
            on[part] = sounding(
                spec.alarms[level], times[part], probabilities[part], holds[part], lost[part]
            )
        return on


def peaks_ahead(
    forecast: Forecast, kind: ChannelKind, timeline: Timeline, times: Array, values: Array
) -> Array:
    """Return the coming peak of the watched feature. A level's may fall between `times`."""
    if kind is ChannelKind.INCREMENT:
        return coming_peaks(forecast, times, values, times)
    readings = timeline.channels[forecast.condition.channel]
    return coming_peaks(forecast, timeline.times, readings, times)


def evaluate_forecast(
    source: FeatureSource,
    wanted: Array,
    measured: Array,
    model: Forecaster,
    rule: Forecaster,
    plan: StressPlan,
    progress: Progress,
) -> Evaluation[ForecastMetrics]:
    forecast, times, values = model.spec.forecast, source.timeline.times[wanted], measured[:, 0]
    assert forecast
    condition, every = forecast.condition, np.ones(len(times), bool)
    floods = Floods(times, condition.holds(values), forecast.within)
    y_proba, by_rule = model.probabilities(measured, every), rule.probabilities(measured, every)
    levels = {
        alarm.name: model.alarm(times, y_proba, floods.flooded, level, np.isnan(values))
        for level, alarm in enumerate(model.spec.alarms)
        if model.spec.limit(alarm) == condition.limit
    }
    alarm, rule_alarm = next(iter(levels.values())), rule.alarm(times, by_rule, floods.flooded)
    peaks = peaks_ahead(forecast, source.kinds[condition.channel], source.timeline, times, values)
    comes, undecided = condition.holds(peaks), ~np.isnan(peaks + y_proba) & ~floods.flooded

    busy = _busy(floods, forecast, [(model, y_proba), (rule, by_rule)])
    calm = plan.sample(*measured.shape) & ~busy
    sampled, stands_for = busy | calm, (~busy).sum() / max(calm.sum(), 1)

    def scorer(rows: Array) -> Figures:
        holds = among(sampled, condition.holds(rows[:, 0]))
        figures: Figures = {}
        for prefix, who in (("", model), ("rule_", rule)):
            found = who.probabilities(rows, sampled)
            score = floods.score(who.alarm(times, found, holds))
            rate = score.false_alarms_a_year
            if stands_for > 1:
                near = floods.score(who.alarm(times, np.where(busy, found, 0.0), holds & busy))
                rate += (stands_for - 1) * max(rate - near.false_alarms_a_year, 0.0)
            figures |= {f"{prefix}warned": score.warned, f"{prefix}false_alarms_a_year": rate}
        return figures

    stressed = stress_test(
        source, among(wanted, sampled), measured[sampled], scorer, FloodStressPoint, plan, progress
    )
    metrics = ForecastMetrics(
        held_out=_with_uncertainty(floods, alarm),
        rule=_with_uncertainty(floods, rule_alarm),
        levels={name: _with_uncertainty(floods, on) for name, on in levels.items()}
        | _other_limits(model, times, measured),
        floods=_each_flood(floods, condition.sign, values, alarm, rule_alarm),
        trade_off={
            "model": _trade_off(model.spec, floods, y_proba),
            "rule": _trade_off(rule.spec, floods, by_rule),
        },
        **vars(stressed),
    )
    if undecided.any():
        y_true, on = comes[undecided].astype(int), np.column_stack([~alarm, alarm])[undecided]
        metrics = replace(
            metrics,
            by_row=score_labels(("no flood", "flood coming"), y_true, on),
            calibration={"flood coming": calibration(y_proba[undecided], y_true)},
        )
    examples = np.concatenate([subsample(busy, EXAMPLES), subsample(every, EXAMPLES // 10)])
    view = FloodView(forecast, floods, values, alarm, rule_alarm)
    return Evaluation(metrics, source.complete(measured[examples]), source.timeline.channels, view)


def _other_limits(model: Forecaster, times: Array, measured: Array) -> dict[str, WarningScore]:
    """Score each alarm that has a limit of its own against the floods that reach that limit."""
    scores, values = {}, measured[:, 0]
    for level, alarm in enumerate(model.spec.alarms):
        if model.spec.limit(alarm) != model.spec.limit(model.spec.alarms[0]):
            alone = Forecaster([(r, for_limit(s, s.alarms[level]), p) for r, s, p in model.parts])
            forecast = alone.spec.forecast
            assert forecast
            floods = Floods(times, forecast.condition.holds(values), forecast.within)
            y_proba = alone.probabilities(measured, np.ones(len(times), bool))
            on = alone.alarm(times, y_proba, floods.flooded, lost=np.isnan(values))
            scores[alarm.name] = _with_uncertainty(floods, on)
    return scores


def _with_uncertainty(floods: Floods, alarm: Array) -> WarningScore:
    score = floods.score(alarm)
    ahead = np.array(floods.warning_times(alarm))[floods.warned(alarm)]
    intervals = {
        "share_warned": share_interval(score.warned, score.floods),
        "false_alarms_a_year": rate_interval(score.false_alarms, score.years),
        "median_warning_s": median_interval(ahead),
    }
    median = float(np.median(ahead)) if len(ahead) else None
    return WarningScore(**vars(score), median_warning_s=median, intervals=intervals)


def _busy(
    floods: Floods, forecast: Forecast, forecasts: Sequence[tuple[Forecaster, Array]]
) -> Array:
    """Return the rows within the warning time of a flood, an alarm or a close call."""
    close = [found >= _CLOSE_CALL * who.spec.alarms[0].probability for who, found in forecasts]
    marked, times = floods.times[np.logical_or.reduce(close)], floods.times
    until = marked.searchsorted(times + forecast.within, "right")
    return np.asarray(until > marked.searchsorted(times - forecast.within))


def _each_flood(
    floods: Floods, sign: float, values: Array, alarm: Array, rule_alarm: Array
) -> tuple[FloodEvent, ...]:
    starts = map(format_time, floods.starts.tolist())
    peaks = [sign * float(np.max(sign * values[rows])) for rows in floods.rows]
    ours = (floods.warned(alarm).tolist(), floods.warning_times(alarm))
    rules = (floods.warned(rule_alarm).tolist(), floods.warning_times(rule_alarm))
    return tuple(map(FloodEvent, starts, peaks, *ours, *rules))


def _trade_off(spec: ModelSpec, floods: Floods, y_proba: Array) -> tuple[OperatingPoint, ...]:
    scores = zip(THRESHOLDS, threshold_sweep(spec.alarms[0], floods, y_proba), strict=True)
    return tuple(OperatingPoint(at, each.missed, each.false_alarms_a_year) for at, each in scores)
