"""`--warn`: will the condition hold within the warning time?

Floods are too few to learn from as labels, but every hour shows how the river rises. So a model
that can regress learns the log of the coming rise, and a logistic curve, fitted on held-out time,
turns the margin between its predicted peak and the limit into a probability. The simple rules,
and a blend of the model with the best of them, go through the same steps.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy as shallow_copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from tocsin.evaluation.alarm_replay import sounding
from tocsin.evaluation.flood_events import Floods
from tocsin.features.matrix import complete
from tocsin.training import estimators as models
from tocsin.training.answers import coming_probabilities, margins
from tocsin.training.cross_validation import Outcome
from tocsin.training.estimators import MODELS, Classifier
from tocsin.training.forecast.baselines import RULES, as_estimator, fit_rule, lifts
from tocsin.training.forecast.thresholds import COMING, Replay, Wishes
from tocsin_edge.core.portable.features import FeatureSet, Op, Scale
from tocsin_edge.core.portable.spec import Forecast, ModelAlarm, ModelSpec, Projection, Rise
from tocsin_firmware.floats import Array

CLASSES = ("0", COMING)
BLEND = "blend"
RULE_SHARE = 0.25  # in the blend
_BLEND_HURDLE = 2.0  # so like its model that it would often win by chance
_LOWEST_HEIGHT = 0.015  # of the way from the record's low to the limit
# Rows count for more as the river nears the limit. The weight must come from the height now and
# not from the coming peak, or the model learns to expect rises that do not come.
_WEIGHT_AT_LIMIT = 30.0
_WEIGHT_DAMAGED = 0.25
_MOST_ROWS = 25_000
_LEAST_CORRELATION = 0.1
_TRUST_IN_RISE, _TRUST_OTHERWISE = 16.0, 0.25


@dataclass(frozen=True)
class Tuning:
    slope: float
    intercept: float
    alarms: tuple[ModelAlarm, ...]


@dataclass(frozen=True, eq=False)
class Fitted:
    estimator: Any
    dtype: type
    inputs: FeatureSet
    predict: Callable[[Array], Array]  # the rise, or else the probability, for each row
    rise: Rise | None = None
    rule: Projection | None = None  # if it is one


def coming_peaks(forecast: Forecast, times: Array, values: Array, at: Array) -> Array:
    """The worst of `values` in the warning time after each of `at`; NaN if too little is known."""
    known = ~np.isnan(values)
    times, worse = times[known], np.append(forecast.condition.sign * values[known], 0.0)
    first, end = (np.searchsorted(times, at + ahead, "right") for ahead in (0, forecast.within))
    peaks = np.maximum.reduceat(worse, np.column_stack([first, end]).ravel())[::2]
    seen_to = np.append(times, -np.inf)[end - 1]
    enough = (end > first) & (seen_to - at > forecast.within / 2)
    return np.where(enough, forecast.condition.sign * peaks, np.nan)


class Forecasting:
    """Scores are margins from a regressor, and probabilities from a classifier."""

    def __init__(
        self,
        forecast: Forecast,
        inputs: FeatureSet,
        times: Array,
        copies: Array,
        peaks: Array,
        wishes: Wishes,
        seed: int,
        blended: str | None = None,
        kinds: Mapping[str, models.ModelKind] = MODELS,
    ) -> None:
        self._kinds = kinds
        self._forecast, self._inputs, self._times, self._copies = forecast, inputs, times, copies
        self._peaks, self._wishes, self._seed, self._blended = peaks, wishes, seed, blended
        self.holds = forecast.condition.holds(copies[0, :, 0])
        self._comes = forecast.condition.holds(peaks)
        self.usable = ~np.isnan(peaks) & ~np.isnan(copies[0, :, 0])
        self._fits: dict[tuple[str, bytes], Fitted] = {}

    def fit(self, model: str, rows: Array) -> Fitted:
        key = (model, rows.tobytes())  # the blend uses another entry's fit
        if key not in self._fits:
            self._fits[key] = self._fit(model, rows)
        return self._fits[key]

    def with_kinds(self, kinds: Mapping[str, models.ModelKind]) -> "Forecasting":
        other = shallow_copy(self)
        other._kinds, other._fits = kinds, {}
        return other

    def _fit(self, model: str, rows: Array) -> Fitted:
        if model == BLEND:
            fitted = self.fit(str(self._blended), rows)
            assert fitted.rise
            rule = replace(self._rule(list(RULES), rows), share=RULE_SHARE)
            return replace(fitted, rise=replace(fitted.rise, blend=rule))
        inputs = replace(self._inputs, scale=self._scale(rows))
        if model not in RULES:
            return self._fit_model(self._kinds[model], inputs, rows)
        rule = self._rule([model], rows)
        estimator = as_estimator(rule, len(inputs.features))
        rise = Rise(inputs.scale, linear=True)
        return Fitted(estimator, np.float64, inputs, partial(lifts, rule), rise, rule)

    def _scale(self, rows: Array) -> Scale:
        condition = self._forecast.condition
        low = float(np.quantile(condition.sign * self._copies[0, rows, 0], 0.001))
        lowest = _LOWEST_HEIGHT * (abs(condition.sign * condition.limit - low) or 1.0)
        return Scale(condition.sign * (low - lowest), lowest, condition.sign)

    def _rule(self, kinds: Sequence[str], rows: Array) -> Projection:
        measured, floods = self._copies[0, rows], self.floods(rows)
        return fit_rule(kinds, self._inputs.measured, self._forecast, measured, floods)

    def floods(self, rows: Array) -> Floods:
        return Floods(self._times[rows], self.holds[rows], self._forecast.within)

    def _fit_model(self, kind: models.ModelKind, inputs: FeatureSet, rows: Array) -> Fitted:
        height = inputs.scale.height
        copy, row = np.nonzero(rows & ~np.isnan(self._copies[:, :, 0]))
        now = height(self._copies[copy, row, 0])
        rises = np.log(height(self._peaks[row]) / now)
        nearness = np.minimum(now / height(self._forecast.condition.limit), 1)
        weights = (1 + _WEIGHT_AT_LIMIT * nearness) * np.where(copy, _WEIGHT_DAMAGED, 1.0)
        interest = weights * (0.03 + np.abs(rises) + 0.1 * self._wetness(rows)[row])
        kept, chances = _thinned(interest, min(_MOST_ROWS, kind.most_rows), self._seed)
        features = complete(inputs, self._copies[copy[kept], row[kept]])
        features[:, _distractions(inputs, features, rises[kept], weights[kept] / chances)] = 0.0
        if kind.regressor is None:
            comes, weights = (self._comes | self.holds)[row[kept]].astype(int), 1 / chances
            model = Classifier.fit(kind, features, comes, 2, self._seed, weights / weights.mean())
            return Fitted(
                model.estimator, kind.dtype, inputs, lambda x: model.probabilities(x)[:, 1]
            )
        weights = weights[kept] / chances
        estimator = models.fit(
            kind, kind.regressor, features, rises[kept], self._seed, weights / weights.mean()
        )
        return Fitted(estimator, kind.dtype, inputs, estimator.predict, Rise(inputs.scale))

    def _wetness(self, rows: Array) -> Array:
        """Recent rain, in standard deviations."""
        recent = [
            at
            for at, feature in enumerate(self._inputs.measured)
            if feature.op is Op.TOTAL and feature.window <= 2 * self._forecast.within
        ]
        rain = np.abs(np.nan_to_num(self._copies[0][:, recent]))
        wetness = (rain / np.maximum(rain[rows].std(axis=0), 1e-12)).sum(axis=1)
        return np.asarray(wetness / (wetness[rows].std() or 1.0))

    def score(self, fitted: Fitted, rows: Array) -> Array:
        forecast = replace(self._forecast, rise=fitted.rise)
        return margins(forecast, fitted.inputs, fitted.predict, self._copies[0, rows])

    def tune(self, model: str, scores: Array, rows: Array) -> tuple[Tuning, float]:
        open_question = (self.usable & ~self.holds)[rows]
        comes = self._comes[rows][open_question]
        classifies = model in MODELS and MODELS[model].regressor is None
        curve = (np.nan, np.nan) if classifies else _calibrate(scores[open_question], comes)
        probabilities = self._probabilities(Tuning(*curve, ()), scores, rows)
        floods = self.floods(rows)
        trust = _TRUST_OTHERWISE if classifies or model in RULES else _TRUST_IN_RISE
        alarms, cost = Replay(self._forecast, floods, probabilities).tune(self._wishes, trust)
        # Floods are too few to choose between forecasters alone, so every row's log loss counts
        # too, at about one false alarm for each warning time that was called wrongly.
        right = np.where(comes, probabilities[open_question], 1 - probabilities[open_question])
        cost -= float(np.log(np.maximum(right, 1e-4)).sum()) * floods.step / self._forecast.within
        return Tuning(*curve, alarms), cost + _BLEND_HURDLE * (model == BLEND)

    def apply(self, settings: Tuning, scores: Array, rows: Array) -> Outcome:
        coming, times = self._probabilities(settings, scores, rows), self._times[rows]
        on = [sounding(alarm, times, coming, self.holds[rows]) for alarm in settings.alarms]
        return Outcome(np.column_stack([1 - coming, coming]), np.column_stack(on))

    def spec(self, fitted: Fitted, tuning: Tuning) -> ModelSpec:
        rise = fitted.rise and replace(fitted.rise, slope=tuning.slope, intercept=tuning.intercept)
        return ModelSpec(fitted.inputs, CLASSES, tuning.alarms, replace(self._forecast, rise=rise))

    def _probabilities(self, tuning: Tuning, scores: Array, rows: Array) -> Array:
        curve = None if np.isnan(tuning.slope) else Rise(Scale(), tuning.slope, tuning.intercept)
        return coming_probabilities(curve, scores, self.holds[rows])


def _distractions(inputs: FeatureSet, features: Array, rises: Array, weights: Array) -> list[int]:
    """Changes that a model does better without: the watched channel's, which its growths say
    better, and those of channels that do not move ahead of it as an upstream gauge does."""
    changes = {at: f.channel for at, f in enumerate(inputs.features) if f.op is Op.CHANGE}
    leading = set()
    for at, channel in changes.items():
        (own, shared), (_, rise) = np.cov(np.nan_to_num(features[:, at]), rises, aweights=weights)
        if shared**2 > _LEAST_CORRELATION**2 * own * rise:
            leading.add(channel)
    leading.discard(inputs.features[0].channel)
    return [at for at, channel in changes.items() if channel not in leading]


def _thinned(interest: Array, most: int, seed: int) -> tuple[Array, Array]:
    """About `most` rows, and the chance that each had. Most hours are calm and alike, so few of
    those are kept, and each then stands for many."""
    chances = np.ones(len(interest))
    if len(interest) > most:
        chances = interest / interest.max()
        for _ in range(10):
            chances = np.minimum(chances * most / chances.sum(), 1.0)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)
    return kept, chances[kept]


def _calibrate(scores: Array, comes: Array) -> tuple[float, float]:
    """Four made-up rows say that a margin's sign is mostly right, which is all that is left to go
    on where there are no floods."""
    scores, comes = np.append(scores, [-1, -0.2, 0.2, 1]), np.append(comes, [0, 0, 1, 1])
    curve = LogisticRegression(C=100.0, solver="newton-cholesky").fit(scores[:, None], comes)
    return max(float(curve.coef_[0, 0]), 0.1), float(curve.intercept_[0])
