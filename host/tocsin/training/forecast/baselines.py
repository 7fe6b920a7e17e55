"""The rules that a hydrologist would set by hand, each as one sum: value + gain * feature.

A rule's feature and gain are those that best set floods apart from calm days. Its threshold is then
tuned like a model's. As a linear regressor, it compiles and deploys like one too.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, log
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from tocsin.evaluation.floods.events import Floods
from tocsin.training.forecast.inputs import is_gauge
from tocsin_edge.core.portable.features import Feature, Op
from tocsin_edge.core.portable.spec import Forecast, ModelSpec, Projection
from tocsin_firmware.floats import Array

_SHARES_AHEAD = (1, 2 / 3, 1 / 2, 1 / 3, 1 / 6, 3 / 2)  # of the warning time; the first wins a tie
_SHARES_OF_RANGE = (0.1, 0.2, 0.4, 0.7, 1.2, 2.0)  # that a rare fall of rain adds
_SHARES_UPSTREAM = (0.5, 1.0, 2.0, 4.0)  # that a gauge's range adds; the last is near it alone
_RARE = 0.998


@dataclass(frozen=True)
class RuleKind:
    title: str
    reads: Callable[[Feature, Forecast], bool]
    gains: Callable[[Feature, Forecast, Array, float], Sequence[float]]  # given its column


def _rain_gains(_: Feature, __: Forecast, column: Array, reach: float) -> list[float]:
    rare = float(np.quantile(column, _RARE)) or float(column.max()) or 1.0
    return [share * reach / rare for share in _SHARES_OF_RANGE]


def _upstream_gains(feature: Feature, _: Forecast, column: Array, reach: float) -> list[float]:
    if feature.op is Op.CHANGE:
        rare = float(np.quantile(np.abs(column), _RARE)) or 1.0
        return [share * reach / rare for share in _SHARES_OF_RANGE[:4]]
    return [share * reach / (abs(float(np.median(column))) or 1.0) for share in _SHARES_UPSTREAM]


def _level_upstream(column: Array, forecast: Forecast, floods: Floods) -> float:
    """Return the level of another gauge that is passed twice as often as the limit is. Counted from
    there, every gain gives a sum near the limit before a flood, so one threshold suits them all."""
    known, share = column[~np.isnan(column)], np.clip(2 * floods.flooded.mean(), 0.002, 0.25)
    if not len(known):
        return 0.0
    return float(f"{np.quantile(known, 1 - share if forecast.condition.sign > 0 else share):.6g}")


def _is_upstream(feature: Feature, forecast: Forecast) -> bool:
    is_other = feature.channel != forecast.condition.channel and is_gauge(feature.channel)
    return is_other and feature.op in (Op.VALUE, Op.CHANGE) and feature.window <= forecast.within


RULES = {
    "level-rule": RuleKind("level rule", lambda f, _: False, lambda *_: ()),
    "rise-rule": RuleKind(
        "projected-rise rule",
        lambda f, forecast: (
            (f.op, f.channel) == (Op.CHANGE, forecast.condition.channel)
            and f.window <= forecast.within
        ),
        lambda f, forecast, *_: [share * forecast.within / f.window for share in _SHARES_AHEAD],
    ),
    "rain-rule": RuleKind(
        "rain-on-high-river rule",
        lambda f, forecast: (
            f.op is Op.TOTAL and f.window <= 4 * forecast.within and forecast.condition.sign > 0
        ),
        _rain_gains,
    ),
    "upstream-rule": RuleKind("upstream-gauge rule", _is_upstream, _upstream_gains),
}
LEVEL_ONLY = Projection(0, 0.0)


def rules_for(features: Sequence[Feature], forecast: Forecast) -> list[str]:
    """Return the rules that this record has the channels for."""
    possible = (n for n, kind in RULES.items() if any(kind.reads(f, forecast) for f in features))
    return ["level-rule", *possible]


def fit_rule(
    names: Sequence[str],
    features: Sequence[Feature],
    forecast: Forecast,
    rows: Array,
    floods: Floods,
) -> Projection:
    """Return the best rule of those kinds, on measured rows and the floods among them."""
    condition = forecast.condition
    reach = abs(condition.limit - float(np.median(rows[:, 0])))

    def candidates() -> Iterator[tuple[float, Projection]]:
        for kind in (RULES[name] for name in names):
            for at in (at for at, f in enumerate(features) if kind.reads(f, forecast)):
                is_level = features[at].op is Op.VALUE
                base = _level_upstream(rows[:, at], forecast, floods) if is_level else 0.0
                column = np.nan_to_num(rows[:, at] - base)
                for gain in kind.gains(features[at], forecast, column, reach):
                    gain = float(f"{gain:.3g}")
                    ranks = condition.sign * (rows[:, 0] + gain * column)
                    yield _precision(*floods.highest(ranks)), Projection(at, gain, base=base)

    return max(candidates(), key=lambda pair: pair[0], default=(0.0, LEVEL_ONLY))[1]


def _precision(before_floods: Array, on_calm_days: Array) -> float:
    """Sum, over the floods, the precision of the highest threshold that warns of each."""
    true = np.arange(1, len(before_floods) + 1)
    false = len(on_calm_days) - np.sort(on_calm_days).searchsorted(-np.sort(-before_floods))
    return float((true / (true + false)).sum())


def as_estimator(rule: Projection, width: int) -> Any:
    imputer = SimpleImputer(strategy="constant", fill_value=rule.base, keep_empty_features=True)
    pipeline = make_pipeline(imputer, LinearRegression()).fit(np.zeros((2, width)), [0.0, 0.0])
    pipeline[-1].coef_[rule.feature] = rule.gain
    pipeline[-1].intercept_ = -rule.gain * rule.base
    return pipeline


def in_words(rule: Projection, spec: ModelSpec) -> str:
    """Write a rule out, such as "level_m + 3 * change(level_m, 1h) >= 2.9"."""
    assert spec.forecast
    condition, rise, features = spec.forecast.condition, spec.forecast.rise, spec.inputs.features
    assert rise
    probability = spec.alarms[0].probability
    margin = (log(probability / (1 - probability)) - rise.intercept) / rise.slope
    limit = rise.scale.datum + condition.sign * rise.scale.height(condition.limit) * exp(margin)
    limit += rule.gain * rule.base
    total = features[0].name
    if not rule.gain and condition.holds(limit):
        return str(condition)  # the alarm is on from there in any case
    if rule.gain:
        sign = "+" if rule.gain > 0 else "-"
        total += f" {sign} {abs(rule.gain):g} * {features[rule.feature].name}"
    return f"{total} {condition.comparison.value} {float(f'{limit:.4g}'):.10g}"
