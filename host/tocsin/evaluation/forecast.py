"""Judges a warning, beside the best simple rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin.evaluation.alarm_replay import sounding
from tocsin.evaluation.classification import (
    EXAMPLES,
    Findings,
    among,
    calibration,
    score_labels,
    spread,
)
from tocsin.evaluation.flood_events import Floods, FloodView
from tocsin.evaluation.intervals import median_interval, rate_interval, share_interval
from tocsin.evaluation.stress import Effort, Figures, under_stress
from tocsin.features.sources import Feed
from tocsin.progress import Progress
from tocsin.records.timeline import Timeline
from tocsin.training.answers import Predict, forecast_probabilities
from tocsin.training.forecast.fit import coming_peaks
from tocsin.training.forecast.thresholds import THRESHOLDS, Replay
from tocsin_edge.base.schema import encode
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
        """For every row, from the measured features of those `chosen`. The others get zero."""
        found = np.zeros(len(chosen))
        for part, spec, predict in self.parts:
            if (part & chosen).any():
                found[part & chosen] = forecast_probabilities(spec, predict, measured[part[chosen]])
        return found

    def alarm(self, times: Array, probabilities: Array, holds: Array, level: int = 0) -> Array:
        on = np.zeros(len(times), bool)
        for part, spec, _ in self.parts:
            on[part] = sounding(spec.alarms[level], times[part], probabilities[part], holds[part])
        return on


def peaks_ahead(
    forecast: Forecast, kind: ChannelKind, timeline: Timeline, times: Array, values: Array
) -> Array:
    """`values` is the watched feature at `times`. A level's peak may fall between those."""
    if kind is ChannelKind.INCREMENT:
        return coming_peaks(forecast, times, values, times)
    readings = timeline.channels[forecast.condition.channel]
    return coming_peaks(forecast, timeline.times, readings, times)


def judge_warning(
    feed: Feed,
    wanted: Array,
    measured: Array,
    model: Forecaster,
    rule: Forecaster,
    effort: Effort,
    progress: Progress,
) -> Findings:
    forecast, times, values = model.spec.forecast, feed.timeline.times[wanted], measured[:, 0]
    assert forecast
    condition, every = forecast.condition, np.ones(len(times), bool)
    floods = Floods(times, condition.holds(values), forecast.within)
    said, by_rule = model.probabilities(measured, every), rule.probabilities(measured, every)
    levels = {
        alarm.name: model.alarm(times, said, floods.flooded, level)
        for level, alarm in enumerate(model.spec.alarms)
    }
    alarm, rule_alarm = next(iter(levels.values())), rule.alarm(times, by_rule, floods.flooded)
    peaks = peaks_ahead(forecast, feed.kinds[condition.channel], feed.timeline, times, values)
    comes, undecided = condition.holds(peaks), ~np.isnan(peaks + said) & ~floods.flooded

    busy = _busy(floods, forecast, [(model, said), (rule, by_rule)])
    calm = effort.stretches(*measured.shape) & ~busy
    sampled, stands_for = busy | calm, (~busy).sum() / max(calm.sum(), 1)

    def mark(rows: Array) -> Figures:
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

    metrics = {
        "held_out": with_uncertainty(floods, alarm),
        "rule": with_uncertainty(floods, rule_alarm),
        "levels": {name: with_uncertainty(floods, on) for name, on in levels.items()},
        "floods": _each_flood(floods, condition.sign, values, alarm, rule_alarm),
        "trade_off": {
            name: _trade_off(Replay(forecast, floods, found), who.spec)
            for name, who, found in (("model", model, said), ("rule", rule, by_rule))
        },
        **under_stress(feed, among(wanted, sampled), measured[sampled], mark, effort, progress),
    }
    if undecided.any():
        happened, called = comes[undecided].astype(int), alarm[undecided].astype(int)
        metrics["by_row"] = encode(score_labels(("no flood", "flood coming"), happened, called))
        metrics["calibration"] = {"flood coming": calibration(said[undecided], happened)}
    examples = np.concatenate([spread(busy, EXAMPLES), spread(every, EXAMPLES // 10)])
    view = FloodView(forecast, floods, values, alarm, rule_alarm)
    return Findings(metrics, feed.complete(measured[examples]), view)


def with_uncertainty(floods: Floods, alarm: Array) -> dict[str, Any]:
    score = floods.score(alarm)
    ahead = np.array(floods.warning_times(alarm))[floods.warned(alarm)]
    return {
        **encode(score),
        "missed": score.missed,
        "median_warning_s": float(np.median(ahead)) if len(ahead) else None,
        "intervals": {
            "share_warned": share_interval(score.warned, score.floods),
            "false_alarms_a_year": rate_interval(score.false_alarms, score.years),
            "median_warning_s": median_interval(ahead),
        },
    }


def _busy(floods: Floods, forecast: Forecast, said: Sequence[tuple[Forecaster, Array]]) -> Array:
    """Rows within the warning time of a flood, an alarm or a close call."""
    close = [found >= _CLOSE_CALL * who.spec.alarms[0].probability for who, found in said]
    marked, times = floods.times[np.logical_or.reduce(close)], floods.times
    until = marked.searchsorted(times + forecast.within, "right")
    return np.asarray(until > marked.searchsorted(times - forecast.within))


def _each_flood(
    floods: Floods, sign: float, values: Array, alarm: Array, rule_alarm: Array
) -> list[dict[str, Any]]:
    columns = {
        "start": list(map(format_time, floods.starts.tolist())),
        "peak": [sign * float(np.max(sign * values[rows])) for rows in floods.rows],
        "warned": floods.warned(alarm).tolist(),
        "warning_s": floods.warning_times(alarm),
        "rule_warned": floods.warned(rule_alarm).tolist(),
        "rule_warning_s": floods.warning_times(rule_alarm),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _trade_off(replay: Replay, spec: ModelSpec) -> list[dict[str, float]]:
    return [
        {
            "probability": at,
            "missed": score.missed,
            "false_alarms_a_year": score.false_alarms_a_year,
        }
        for at, score in zip(THRESHOLDS, replay.trade_off(spec.alarms[0]), strict=True)
    ]
