"""Evaluates a warning, beside the best simple rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tocsin.evaluation.classification import calibration
from tocsin.evaluation.floods.alarm_replay import (
    Predict,
    for_limit,
    forecast_probabilities,
    sounding,
    threshold_sweep,
)
from tocsin.evaluation.floods.budget import alarms_within, sweep_of
from tocsin.evaluation.floods.events import Floods, coming_peaks
from tocsin.evaluation.floods.hindcast import Hindcast, Replay, Series
from tocsin.evaluation.result import EXAMPLES, Evaluation
from tocsin.evaluation.stress import StressPlan, stress_test
from tocsin.evaluation.warning_scores import (
    score_warning,
    undecided_rows,
    with_warning_scores,
)
from tocsin.features.matrix import among, complete, subsample
from tocsin.features.sources import FeatureSource
from tocsin.metrics import (
    Figures,
    FloodStressPoint,
    ForecastMetrics,
)
from tocsin.progress import Progress
from tocsin.records.timeline import Timeline
from tocsin.runs import AlarmChoices
from tocsin_edge.core.forecast.outlook import percentiles
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import FeatureSet, Op
from tocsin_edge.core.portable.spec import Forecast, ModelSpec
from tocsin_firmware.floats import Array

_CLOSE_CALL = 0.25  # of the threshold


@dataclass(frozen=True, eq=False)
class Forecaster:
    """Each part is some of the rows, with the model and the settings that answer for them."""

    parts: Sequence[tuple[Array, ModelSpec, Predict]]
    choices: AlarmChoices | None = None  # a finished run's; None while the parts are held out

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

    def alarm(self, times: Array, probabilities: Array, holds: Array, lost: Array) -> Array:
        on = np.zeros(len(times), bool)
        for part, spec, _ in self.parts:
            on[part] = sounding(
                spec.alarms[0], times[part], probabilities[part], holds[part], lost[part]
            )
        return on

    def replay(self, times: Array, measured: Array) -> Replay:
        """While the parts are held out, a budget's threshold for each comes from the others."""
        forecast = self.spec.forecast
        assert forecast
        every = np.ones(len(times), bool)
        y_proba, others = self.probabilities(measured, every), []
        for level, alarm in enumerate(self.spec.alarms):
            if alarm.label != self.spec.alarms[0].label:
                alone = Forecaster(
                    [(r, for_limit(s, s.alarms[level]), p) for r, s, p in self.parts]
                )
                others.append(alone.probabilities(measured, every))
        holds, lost, scores = forecast.condition.holds(measured[:, 0]), np.isnan(measured[:, 0]), []
        for part, spec, _ in self.parts:
            floods = Floods(times[part], holds[part], forecast.within)
            scores.append(threshold_sweep(spec.alarms[0], floods, y_proba[part], lost[part]))
        choices = tuple(
            self.choices or AlarmChoices(spec.alarms, sweep_of(scores[:at] + scores[at + 1 :]))
            for at, (_, spec, _) in enumerate(self.parts)
        )
        blocks = np.argmax([part for part, _, _ in self.parts], axis=0).astype(np.int8)
        return Replay(np.array([y_proba, *others]), blocks, choices, sweep_of(scores))

    def within(self, replay: Replay, budget: float | None) -> Self:
        """Return this forecaster with the thresholds that its replay has for a budget."""
        parts = [
            (part, replace(spec, alarms=alarms_within(choices, budget)), predict)
            for (part, spec, predict), choices in zip(self.parts, replay.choices, strict=True)
        ]
        return replace(self, parts=parts)

    def band(self, measured: Array) -> tuple[float | None, Array]:
        """Return the middle one of the times ahead, and each row's percentiles for that time."""
        ahead, found = None, np.full((len(measured), 3), np.nan, np.float32)
        for part, spec, predict in self.parts:
            if spec.forecast and (bands := spec.forecast.bands):
                at, rows = len(bands.aheads) // 2, measured[part]
                outputs = np.asarray(predict(complete(spec.inputs, rows)), np.float64)
                band = percentiles(bands, list(rows.T), list(outputs.T), np)[at]
                ahead, found[part] = bands.aheads[at], np.column_stack(band)
        return ahead, found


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
    budget: float | None = None,
) -> Evaluation[ForecastMetrics]:
    hindcast = _hindcast(source, wanted, measured, model, rule, budget)
    model, rule = model.within(hindcast.model, budget), rule.within(hindcast.rule, budget)
    forecast, floods, times = hindcast.forecast, hindcast.floods, hindcast.series.times
    condition, every = forecast.condition, np.ones(len(times), bool)
    y_proba, by_rule = hindcast.model.probabilities, hindcast.rule.probabilities

    busy = _busy(floods, forecast, [(model, y_proba), (rule, by_rule)])
    busy |= hindcast.alarm | hindcast.rule_alarm
    lost = np.isnan(hindcast.series.values)  # an alarm stays on through the record's own gaps
    calm = plan.sample(*measured.shape) & ~busy
    sampled, stands_for = busy | calm, (~busy).sum() / max(calm.sum(), 1)

    def scorer(rows: Array) -> Figures:
        holds = among(sampled, condition.holds(rows[:, 0]))
        figures: Figures = {}
        for prefix, who in (("", model), ("rule_", rule)):
            found = who.probabilities(rows, sampled)
            score = floods.score(who.alarm(times, found, holds, lost))
            rate = score.false_alarms_a_year
            if stands_for > 1:
                near = floods.score(
                    who.alarm(times, np.where(busy, found, 0.0), holds & busy, lost)
                )
                rate += (stands_for - 1) * max(rate - near.false_alarms_a_year, 0.0)
            figures |= {f"{prefix}warned": score.warned, f"{prefix}false_alarms_a_year": rate}
        return figures

    stressed = stress_test(
        source, among(wanted, sampled), measured[sampled], scorer, FloodStressPoint, plan, progress
    )
    score = score_warning(floods, hindcast.alarm)
    metrics = ForecastMetrics(
        held_out=score,
        rule=score,
        levels={},
        floods=(),
        trade_off={"model": hindcast.model.sweep, "rule": hindcast.rule.sweep},
        stress_budget=budget,
        **vars(stressed),
    )
    metrics = with_warning_scores(metrics, hindcast)
    undecided, y_true = undecided_rows(hindcast)
    if undecided.any():
        bins = calibration(y_proba[undecided], y_true)
        metrics = replace(metrics, calibration={"flood coming": bins})
    examples = np.concatenate([subsample(busy, EXAMPLES), subsample(every, EXAMPLES // 10)])
    rows = source.complete(measured[examples])
    return Evaluation(metrics, rows, source.timeline.channels, hindcast)


def _hindcast(
    source: FeatureSource,
    wanted: Array,
    measured: Array,
    model: Forecaster,
    rule: Forecaster,
    budget: float | None,
) -> Hindcast:
    forecast, timeline = model.spec.forecast, source.timeline
    assert forecast
    watched, times, values = forecast.condition.channel, timeline.times[wanted], measured[:, 0]
    readings_so_far = np.cumsum(~np.isnan(timeline.channels[watched]))[wanted]
    rain_channels, rain = _rain(model.spec.inputs, measured)
    band_ahead, band = model.band(measured)
    series = Series(
        times=times,
        values=values,
        fresh=np.diff(readings_so_far, prepend=0) > 0,
        peaks=peaks_ahead(forecast, source.kinds[watched], timeline, times, values),
        rain=rain,
        band=band,
    )
    ours, rules = model.replay(times, measured), rule.replay(times, measured)
    return Hindcast(forecast, series, ours, rules, budget, rain_channels, band_ahead)


def _rain(inputs: FeatureSet, measured: Array) -> tuple[tuple[str, ...], Array]:
    """Return the rain gauges that share the first one's unit, and their mean in each step."""
    gauges = [each for each in inputs.channels[1:] if each.kind is ChannelKind.INCREMENT]
    alike = {each.name for each in gauges if each.unit == gauges[0].unit}
    columns = {
        feature.channel: at
        for at, feature in enumerate(inputs.measured)
        if feature.channel in alike and (feature.op, feature.window) == (Op.TOTAL, inputs.step)
    }
    known = np.ma.masked_invalid(measured[:, list(columns.values())])
    return tuple(columns), np.ma.filled(known.mean(axis=1), np.nan).astype(np.float32)


def _busy(
    floods: Floods, forecast: Forecast, forecasts: Sequence[tuple[Forecaster, Array]]
) -> Array:
    """Return the rows within the warning time of a flood, an alarm or a close call."""
    close = [found >= _CLOSE_CALL * who.spec.alarms[0].probability for who, found in forecasts]
    marked, times = floods.times[np.logical_or.reduce(close)], floods.times
    until = marked.searchsorted(times + forecast.within, "right")
    return np.asarray(until > marked.searchsorted(times - forecast.within))
