"""`--warn`: will the condition hold within the warning time?

Floods are too few to learn from as labels, but every hour shows how the river rises. The default
forecaster (`levels`) and the starter learn percentiles of the coming level, which give the
probability directly. The smaller models learn the log of the coming rise alone, and a logistic
curve, fitted on held-out time, turns the margin between that peak and the limit into a probability.
The simple rules, and a blend of a model with the best of them, go through those steps too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from tocsin.evaluation.floods.alarm_replay import (
    coming_probabilities,
    corrected_by,
    learn,
    margins,
    rule_rise,
    score_alarm,
    sounding,
)
from tocsin.evaluation.floods.events import Floods
from tocsin.features.matrix import complete
from tocsin.training.cross_validation import FoldResult
from tocsin.training.estimators.factories import Scope, rise_xgboost
from tocsin.training.estimators.registry import (
    ESTIMATORS,
    SERIES_MODELS,
    Classifier,
    series_classifier,
)
from tocsin.training.forecast import levels
from tocsin.training.forecast.baselines import RULES, as_estimator, fit_rule
from tocsin.training.forecast.board_budget import shrink_trees
from tocsin.training.forecast.starter_model import Starter
from tocsin.training.forecast.thresholds import (
    MISS_COSTS,
    AlarmTargets,
    classes_of,
    standard_alarms,
    tune_alarms,
)
from tocsin_edge.core.forecast.learning import Learner
from tocsin_edge.core.portable.bands import Bands
from tocsin_edge.core.portable.features import FeatureSet, Op, Scale
from tocsin_edge.core.portable.spec import (
    Experience,
    Forecast,
    ModelAlarm,
    ModelSpec,
    Projection,
    Rise,
)
from tocsin_firmware.floats import Array

BLEND, NETWORK, STARTER = "blend", "network", "starter"
WITH_BANDS = {NETWORK: "network and trees", STARTER: "starter model"}  # and their titles
RULE_SHARE = 0.25  # in the blend
_BLEND_HURDLE = 2.0  # so like its model that it would often win by chance
_LOWEST_HEIGHT = 0.015  # of the way from the record's low to the limit
# Rows count for more as the river nears the limit. The weight must come from the height now and
# not from the coming peak, or the model learns to expect rises that do not come.
_WEIGHT_AT_LIMIT = 30.0
_WEIGHT_DAMAGED = 0.25
_MAX_ROWS = 25_000
_ROWS_FOR_SECOND_OPINION = 12_000
_TREES_FOR_SECOND_OPINION = {"n_estimators": 150, "learning_rate": 0.08, "max_bin": 128}
_MIN_CORRELATION = 0.1
_TRUST_IN_RISE, _TRUST_OTHERWISE = 16.0, 0.25


@dataclass(frozen=True)
class Tuning:
    slope: float
    intercept: float
    alarms: tuple[ModelAlarm, ...]


@dataclass(frozen=True, eq=False)
class FittedForecast:
    estimator: Any
    dtype: type
    inputs: FeatureSet
    predict: Callable[[Array], Array]  # for each row: the bands, the rise or the probability
    rise: Rise | None = None
    rule: Projection | None = None  # if it is one
    bands: Bands | None = None
    experience: Experience | None = None


class _Rises(NamedTuple):
    """A thinned sample to learn the log of the coming rise from."""

    features: Array
    rises: Array
    weights: Array
    rows: Array
    chances: Array  # that each had of being kept


@dataclass(frozen=True, eq=False)
class ForecastLearner:
    """Fits and tunes forecasters. Scores are margins, or a classifier's probabilities."""

    forecast: Forecast
    inputs: FeatureSet
    times: Array
    copies: Array  # the measured rows, and then a degraded copy of them
    peaks: Array
    targets: AlarmTargets
    seed: int
    blended: str | None = None  # the model in the blend
    max_leaves: int | None = None
    rain_ahead: int | None = None  # the feature that is forecast rain
    _fits: dict[tuple[str, bytes], FittedForecast] = field(default_factory=dict, init=False)

    @cached_property
    def holds(self) -> Array:
        return np.asarray(self.forecast.condition.holds(self.copies[0, :, 0]))

    @cached_property
    def usable(self) -> Array:
        return np.asarray(~np.isnan(self.peaks + self.copies[0, :, 0]))

    @cached_property
    def aheads(self) -> tuple[float, ...]:
        return levels.times_ahead(self.forecast.within, self.inputs.step)

    @cached_property
    def outcomes(self) -> Array:
        """For each row, the watched value at each time ahead, and then its peak."""
        ahead = levels.values_ahead(self.times, self._fresh, self.aheads, self.inputs.step)
        return np.column_stack([ahead, self.peaks])

    @property
    def _fresh(self) -> Array:
        values = self.copies[0, :, 0]
        if self.inputs.features[1].op is not Op.AGE:
            return values
        return np.where(self.copies[0, :, 1] == 0, values, np.nan)

    def fit(self, model: str, rows: Array) -> FittedForecast:
        key = (model, rows.tobytes())  # the blend uses another entry's fit
        if key not in self._fits:
            self._fits[key] = self._fit(model, rows)
        return self._fits[key]

    def _fit(self, model: str, rows: Array) -> FittedForecast:
        if model == BLEND:
            fitted = self.fit(str(self.blended), rows)
            assert fitted.rise
            rule = replace(self._rule(list(RULES), rows), share=RULE_SHARE)
            return replace(fitted, rise=replace(fitted.rise, blend=rule))
        if model in WITH_BANDS:
            return self._fit_network(rows) if model == NETWORK else self._fit_starter(rows)
        inputs = replace(self.inputs, scale=self._scale(rows, _LOWEST_HEIGHT))
        if model not in RULES:
            return self._fit_model(model, inputs, rows)
        rule = self._rule([model], rows)
        estimator = as_estimator(rule, len(inputs.features))
        rise = Rise(inputs.scale, linear=True)
        return FittedForecast(estimator, np.float64, inputs, partial(rule_rise, rule), rise, rule)

    def _scale(self, rows: Array, lowest_share: float) -> Scale:
        condition = self.forecast.condition
        low = float(np.quantile(condition.sign * self.copies[0, rows, 0], 0.001))
        lowest = lowest_share * (abs(condition.sign * condition.limit - low) or 1.0)
        return Scale(condition.sign * (low - lowest), lowest, condition.sign)

    def _rule(self, kinds: Sequence[str], rows: Array) -> Projection:
        measured, floods = self.copies[0, rows], self.floods(rows)
        return fit_rule(kinds, self.inputs.measured, self.forecast, measured, floods)

    def floods(self, rows: Array) -> Floods:
        return Floods(self.times[rows], self.holds[rows], self.forecast.within)

    def _fit_network(self, rows: Array) -> FittedForecast:
        inputs = replace(self.inputs, scale=self._scale(rows, levels.LOWEST_HEIGHT))
        features, rises, weights, *_ = self._rises(inputs, rows, _ROWS_FOR_SECOND_OPINION)
        trees = rise_xgboost(Scope(len(rises), self.seed)).set_params(**_TREES_FOR_SECOND_OPINION)
        trees.fit(features, rises, sample_weight=weights)
        copy, row = np.nonzero(rows & ~np.isnan(self.copies[:, :, 0]))
        wetness = self._wetness(rows)[row] if inputs.scale.sign > 0 else np.zeros(len(row))
        limit, measured = self.forecast.condition.limit, self.copies[copy, row]
        examples = levels.Examples(inputs, limit, measured, self.outcomes[row], wetness, copy > 0)
        model, bands = levels.fit_levels(examples, self.aheads, self.rain_ahead, trees, self.seed)
        rise = Rise(inputs.scale)
        return FittedForecast(model, np.float32, inputs, model.predict, rise, bands=bands)

    def _fit_starter(self, rows: Array) -> FittedForecast:
        """The starter learns from these rows just as it would have on a gateway."""
        measured = self.copies[0, rows]
        limit, low = min(self.forecast.limits), float(np.quantile(measured[:, 0], 0.05))
        site = Starter.load().at_site(self.inputs, self.forecast, low if low < limit else limit - 1)
        learner = Learner(ModelSpec(site.inputs, (), (), site.forecast))
        outputs = site.network.predict(complete(site.inputs, measured))
        learn(learner, self.times[rows], measured, outputs)
        return FittedForecast(
            site.network,
            np.float32,
            site.inputs,
            corrected_by(learner, site.network.predict),
            site.forecast.rise,
            bands=site.forecast.bands,
            experience=learner.experience,
        )

    def _rises(self, inputs: FeatureSet, rows: Array, most: int) -> _Rises:
        height = inputs.scale.height
        copy, row = np.nonzero(rows & ~np.isnan(self.copies[:, :, 0]))
        now = height(self.copies[copy, row, 0])
        rises = np.log(height(self.peaks[row]) / now)
        nearness = np.minimum(now / height(self.forecast.condition.limit), 1)
        weights = (1 + _WEIGHT_AT_LIMIT * nearness) * np.where(copy, _WEIGHT_DAMAGED, 1.0)
        interest = weights * (0.03 + np.abs(rises) + 0.1 * self._wetness(rows)[row])
        kept, chances = _thinned(interest, most, self.seed)
        features = complete(inputs, self.copies[copy[kept], row[kept]])
        features[:, _dropped_features(inputs, features, rises[kept], weights[kept] / chances)] = 0.0
        if self.rain_ahead is not None:
            features[:, self.rain_ahead] = 0.0
        weights = weights[kept] / chances
        return _Rises(features, rises[kept], weights / weights.mean(), row[kept], chances)

    def _fit_model(self, model: str, inputs: FeatureSet, rows: Array) -> FittedForecast:
        spec = ESTIMATORS[model]
        features, rises, weights, kept, chances = self._rises(
            inputs, rows, min(_MAX_ROWS, spec.max_rows)
        )
        if spec.regressor is None:
            comes = (self.forecast.condition.holds(self.peaks) | self.holds)[kept].astype(int)
            estimator, weights = series_classifier(model, len(kept), self.seed), 1 / chances
            fit = Classifier.fit(
                estimator, spec.dtype, features, comes, 2, weights / weights.mean()
            )
            return FittedForecast(
                fit.estimator, spec.dtype, inputs, lambda x: fit.probabilities(x)[:, 1]
            )
        estimator = shrink_trees(spec.regressor(Scope(len(kept), self.seed)), self.max_leaves)
        estimator.fit(features, rises, sample_weight=weights)
        return FittedForecast(estimator, spec.dtype, inputs, estimator.predict, Rise(inputs.scale))

    def _wetness(self, rows: Array) -> Array:
        """Return recent rain, in standard deviations."""
        recent = [
            at
            for at, feature in enumerate(self.inputs.measured)
            if feature.op is Op.TOTAL and feature.window <= 2 * self.forecast.within
        ]
        rain = np.abs(np.nan_to_num(self.copies[0][:, recent]))
        wetness = (rain / np.maximum(rain[rows].std(axis=0), 1e-12)).sum(axis=1)
        return np.asarray(wetness / (wetness[rows].std() or 1.0))

    def predict(self, fitted: FittedForecast, rows: Array) -> Array:
        forecast = replace(self.forecast, rise=fitted.rise, bands=fitted.bands)
        return margins(forecast, fitted.inputs, fitted.predict, self.copies[0, rows])

    def is_tuned(self, model: str) -> bool:
        """Return whether held-out time sets its thresholds. A few dozen floods place one worse than
        a band's own probability does."""
        return model not in WITH_BANDS

    def tune(self, model: str, scores: Array, rows: Array) -> tuple[Tuning, float]:
        open_question = (self.usable & ~self.holds)[rows]
        comes = self.forecast.condition.holds(self.peaks[rows][open_question])
        classifies = model in SERIES_MODELS and ESTIMATORS[model].regressor is None
        curve = (np.nan, np.nan) if classifies else (1.0, 0.0)
        if not classifies and model not in WITH_BANDS:
            curve = _calibrate(scores[open_question], comes)
        probabilities = self._probabilities(Tuning(*curve, ()), scores, rows)
        floods = self.floods(rows)
        trust = _TRUST_OTHERWISE if classifies or model in RULES else _TRUST_IN_RISE
        if self.is_tuned(model):
            alarms, cost = tune_alarms(self.forecast, floods, probabilities, self.targets, trust)
        else:
            alarms = standard_alarms(self.forecast, self.targets)
            score = score_alarm(alarms[0], floods, probabilities)
            cost = MISS_COSTS["warning"] * score.missed + score.false_alarms
        # Floods are too few to choose between forecasters alone, so every row's log loss counts
        # too, at about one false alarm for each warning time that was called wrongly.
        right = np.where(comes, probabilities[open_question], 1 - probabilities[open_question])
        cost -= float(np.log(np.maximum(right, 1e-4)).sum()) * floods.step / self.forecast.within
        return Tuning(*curve, alarms), cost + _BLEND_HURDLE if model == BLEND else cost

    def warning(self, result: FoldResult) -> Array:
        """Return the rows of a fold at which the warning would have been on."""
        rows, tuning = result.rows, result.settings
        coming = self._probabilities(tuning, result.scores, rows)
        lost = np.isnan(self.copies[0, rows, 0])
        return sounding(tuning.alarms[0], self.times[rows], coming, self.holds[rows], lost)

    def spec(self, fitted: FittedForecast, tuning: Tuning) -> ModelSpec:
        rise = fitted.rise and replace(fitted.rise, slope=tuning.slope, intercept=tuning.intercept)
        forecast = replace(
            self.forecast, rise=rise, bands=fitted.bands, experience=fitted.experience
        )
        return ModelSpec(fitted.inputs, classes_of(self.targets), tuning.alarms, forecast)

    def calibrated(self, fitted: FittedForecast, folds: Sequence[FoldResult]) -> FittedForecast:
        """Set the bands' widths by held-out rows in which the river is high, or rain has fallen."""
        if fitted.bands is None or fitted.experience:
            return fitted
        heights = self.forecast.condition.sign * self.copies[0, :, 0]
        wetness = self._wetness(self.usable)
        is_high = heights >= np.nanquantile(heights, 0.9)
        busy, needed = self.usable & (is_high | (wetness > np.quantile(wetness, 0.97))), []
        for fold in folds:
            if len(measured := self.copies[0, rows := fold.rows & busy]):
                outputs = fold.fitted.predict(complete(fold.fitted.inputs, measured))
                bands, outcomes = fold.fitted.bands, self.outcomes[rows]
                needed.append(levels.widening_needed(bands, measured, outputs, outcomes))
        return replace(fitted, bands=levels.calibrated(fitted.bands, np.concatenate(needed)))

    def _probabilities(self, tuning: Tuning, scores: Array, rows: Array) -> Array:
        curve = None if np.isnan(tuning.slope) else Rise(Scale(), tuning.slope, tuning.intercept)
        return coming_probabilities(curve, scores, self.holds[rows])


def _dropped_features(
    inputs: FeatureSet, features: Array, rises: Array, weights: Array
) -> list[int]:
    """List the changes that a model does better without: the watched channel's, which its growths
    say better, and those of channels that do not move ahead of it as an upstream gauge does."""
    changes = {at: f.channel for at, f in enumerate(inputs.features) if f.op is Op.CHANGE}
    leading = set()
    for at, channel in changes.items():
        (own, shared), (_, rise) = np.cov(np.nan_to_num(features[:, at]), rises, aweights=weights)
        if shared**2 > _MIN_CORRELATION**2 * own * rise:
            leading.add(channel)
    leading.discard(inputs.features[0].channel)
    return [at for at, channel in changes.items() if channel not in leading]


def _thinned(interest: Array, most: int, seed: int) -> tuple[Array, Array]:
    """Sample about `most` rows, with the chance that each had. Most hours are calm and alike, so
    few are kept, and each then stands for many."""
    chances = np.ones(len(interest))
    if len(interest) > most:
        chances = interest / interest.max()
        for _ in range(10):
            chances = np.minimum(chances * most / chances.sum(), 1.0)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(chances)) < chances)
    return kept, chances[kept]


def _calibrate(scores: Array, comes: Array) -> tuple[float, float]:
    """Fit the logistic curve. Four made-up rows say that a margin's sign is mostly right, which is
    all there is to go on where there are no floods."""
    # Low water comes so slowly that its margins are tiny. Unscaled, the curve would be too flat.
    unit = min(50 * float(np.median(np.abs(scores[comes]))), 1.0) if scores[comes].any() else 1.0
    unit = max(unit, 1e-4)
    scores, comes = np.append(scores / unit, [-1, -0.2, 0.2, 1]), np.append(comes, [0, 0, 1, 1])
    curve = LogisticRegression(C=100.0, solver="newton-cholesky").fit(scores[:, None], comes)
    return max(float(curve.coef_[0, 0]), 0.1) / unit, float(curve.intercept_[0])
