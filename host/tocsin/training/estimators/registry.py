"""The table of estimators. A new kind of model is a factory and one entry in `ESTIMATORS`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from tocsin.training.estimators import factories as make
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_firmware.floats import Array

Factory = Callable[[make.Scope], Any]


@dataclass(frozen=True)
class EstimatorSpec:
    title: str
    tabular: Factory
    space: Mapping[str, Sequence[Any]]  # that --search tries on a table
    scaled: bool = False  # whether a table's columns are scaled for it
    neural: bool = False
    # The rest is for a time series.
    classifier: Factory | None = None
    regressor: Factory | None = None  # without one, a forecast is learned as a yes or no
    dtype: type = np.float32
    max_rows: int = 1_000_000  # that a forecast is learned from


_BOOSTING = {"learning_rate": (0.03, 0.1, 0.3), "n_estimators": (50, 150, 400)}
_MEMBERS = {"forest__min_samples_leaf": (1, 5), "lightgbm__num_leaves": (15, 63, 127)}

ESTIMATORS = {
    "logistic": EstimatorSpec(
        "logistic regression",
        make.logistic,
        {"C": (0.01, 0.1, 10, 100)},
        scaled=True,
        classifier=make.series_logistic,
        dtype=np.float64,
        max_rows=6000,
    ),
    "tree": EstimatorSpec(
        "decision tree", make.tree, {"max_depth": (4, 8, 12, None), "min_samples_leaf": (5, 20, 80)}
    ),
    "forest": EstimatorSpec(
        "random forest",
        make.forest,
        {"max_features": ("sqrt", 0.3, 0.6), "min_samples_leaf": (1, 3, 10)},
        classifier=make.series_forest,
        regressor=make.rise_forest,
        max_rows=3000,
    ),
    "gbm": EstimatorSpec(
        "gradient boosting", make.gradient_boosting, _BOOSTING | {"max_depth": (3, 6)}
    ),
    "adaboost": EstimatorSpec(
        "AdaBoost",
        make.adaboost,
        {"n_estimators": (50, 200), "learning_rate": (0.3, 1.0), "estimator__max_depth": (1, 3, 6)},
    ),
    "lightgbm": EstimatorSpec("LightGBM", make.lightgbm, _BOOSTING | {"num_leaves": (15, 63, 127)}),
    "xgboost": EstimatorSpec(
        "XGBoost",
        make.xgboost,
        _BOOSTING | {"max_depth": (3, 6, 9)},
        classifier=make.series_xgboost,
        regressor=make.rise_xgboost,
    ),
    "voting": EstimatorSpec("voting", make.voting, _MEMBERS),
    "bagging": EstimatorSpec(
        "bagging",
        make.bagging,
        {"n_estimators": (10, 30), "max_samples": (0.5, 1.0), "max_features": (0.6, 1.0)},
    ),
    "stacking": EstimatorSpec(
        "stacking", make.stacking, _MEMBERS | {"final_estimator__C": (0.1, 1.0)}
    ),
    "ffn": EstimatorSpec(
        "feed-forward network",
        make.feed_forward,
        {"learning_rate": (1e-4, 1e-3), "l2": (1e-4, 1e-3, 1e-2), "dropout": (0.05, 0.3)},
        scaled=True,
        neural=True,
    ),
    "kan": EstimatorSpec(
        "Kolmogorov-Arnold network",
        make.kolmogorov_arnold,
        {"learning_rate": (1e-3, 1e-2), "l2": (1e-5, 1e-3), "units_an_input": (4, 16)},
        scaled=True,
        neural=True,
    ),
    "blend": EstimatorSpec(
        "blend of trees and a network",
        make.blend,
        {"random__num_leaves": (31, 127), "network__model__alpha": (0.003, 0.03, 0.3)},
    ),
}
SERIES_MODELS = tuple(name for name, spec in ESTIMATORS.items() if spec.classifier)
DAMAGE_PAPER_MODELS = tuple(name for name in ESTIMATORS if name != "blend")


def can_fit(name: str) -> bool:
    return not ESTIMATORS[name].neural or find_spec("torch") is not None


def model_names(asked: Sequence[str], known: Collection[str]) -> list[str]:
    """Return the models asked for, or all that are known. Refuse any that cannot be fitted."""
    names = list(dict.fromkeys(asked or known))
    for name in names:
        if name not in known:
            raise TocsinError(f"--model {name!r} is unknown; {suggest(name, known)}")
        if name in ESTIMATORS and not can_fit(name):
            raise TocsinError(f"the model {name!r} needs PyTorch; install Tocsin's `neural` extra")
    return names


def series_classifier(model: str, rows: int, seed: int) -> Any:
    factory = ESTIMATORS[model].classifier
    assert factory
    return factory(make.Scope(rows, seed))


@dataclass(frozen=True, eq=False)
class Classifier:
    """A fitted classifier that answers for every class, though its rows may have lacked some."""

    estimator: Any  # None if they had only one
    dtype: type
    seen: Array
    classes: int

    @classmethod
    def fit(
        cls, estimator: Any, dtype: type, rows: Array, codes: Array, count: int, weights: Any = None
    ) -> "Classifier":
        seen, dense = np.unique(codes, return_inverse=True)
        if len(seen) < 2:
            return cls(None, dtype, seen, count)
        step = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
        extra = {} if weights is None else {f"{step}sample_weight": weights}
        return cls(
            estimator.fit(rows.astype(dtype, copy=False), dense, **extra), dtype, seen, count
        )

    def probabilities(self, rows: Array) -> Array:
        found = np.zeros((len(rows), self.classes))
        if self.estimator is None or not len(rows):
            found[:, self.seen] = 1.0
        else:
            found[:, self.seen] = self.estimator.predict_proba(rows.astype(self.dtype))
        return found
