"""A model's answers for many rows at once, by the formulas that a gateway applies to each."""

from collections.abc import Callable

import numpy as np

from tocsin.features.matrix import complete
from tocsin_edge.core.portable.features import FeatureSet
from tocsin_edge.core.portable.spec import Forecast, ModelSpec, Rise
from tocsin_firmware.floats import Array

Predict = Callable[[Array], Array]  # for a forecast, one number a row; otherwise probabilities


def margins(forecast: Forecast, inputs: FeatureSet, predict: Predict, measured: Array) -> Array:
    """Or probabilities, if the forecast is a classifier's. NaN without the watched value."""
    found = np.asarray(predict(complete(inputs, measured)), np.float64)
    if forecast.rise:
        found = forecast.rise.margin(forecast.condition.limit, list(measured.T), found, np)
    return np.where(np.isnan(measured[:, 0]), np.nan, found)


def coming_probabilities(rise: Rise | None, scores: Array, holds: Array) -> Array:
    return np.where(holds, 1.0, rise.probability(scores, np) if rise else scores)


def forecast_probabilities(spec: ModelSpec, predict: Predict, measured: Array) -> Array:
    assert spec.forecast
    scores = margins(spec.forecast, spec.inputs, predict, measured)
    holds = spec.forecast.condition.holds(measured[:, 0])
    return coming_probabilities(spec.forecast.rise, scores, holds)
