"""The kinds of model that training compares. A new kind is one entry in `MODELS`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_firmware.floats import Array

Make = Callable[[int, int], Any]  # from the number of rows and a seed
_MOST_ROWS_A_TREE = 8000


@dataclass(frozen=True)
class ModelKind:
    title: str
    classifier: Make
    regressor: Make | None = None  # without one, a forecast is learned as a yes or no
    dtype: type = np.float32
    most_rows: int = 1_000_000  # that a forecast is learned from


def _logistic(_rows: int, _seed: int) -> Any:
    imputer = SimpleImputer(strategy="median", keep_empty_features=True)
    return make_pipeline(imputer, StandardScaler(), LogisticRegression(max_iter=300))


def _forest(kind: Any, least_leaf: int) -> Make:
    # Capped so that the model stays small enough for a Pi Zero's Python engine.
    return lambda rows, seed: kind(
        n_estimators=40,
        max_features=0.33,
        max_leaf_nodes=256,
        min_samples_leaf=least_leaf,
        max_samples=min(rows, _MOST_ROWS_A_TREE),
        random_state=seed,
    )


def _boosted_labels(rows: int, seed: int) -> Any:
    return XGBClassifier(
        n_estimators=int(np.clip(rows // 1400, 40, 150)),
        learning_rate=0.15,
        max_depth=5,
        colsample_bynode=0.7,
        max_bin=512,  # hazards lie in the tails, where the usual bins are wide
        subsample=0.8,
        n_jobs=1,
        random_state=seed,
    )


def _boosted_rise(rows: int, seed: int) -> Any:
    # Many weak, unlike trees: their sum is smooth, and one odd reading moves it little.
    trees = int(np.clip(rows // 50, 100, 400))
    return XGBRegressor(
        n_estimators=trees,
        learning_rate=20 / trees,
        max_depth=5,
        subsample=0.6,
        colsample_bynode=0.3,
        reg_lambda=min(rows / 2000, 10.0),
        n_jobs=1,
        random_state=seed,
    )


MODELS = {
    "logistic": ModelKind("logistic regression", _logistic, dtype=np.float64, most_rows=6000),
    "forest": ModelKind(
        "random forest",
        _forest(RandomForestClassifier, 1),
        _forest(RandomForestRegressor, 3),
        most_rows=3000,
    ),
    "xgboost": ModelKind("XGBoost", _boosted_labels, _boosted_rise),
}


def model_names(asked: Sequence[str], known: Collection[str] = MODELS) -> list[str]:
    for name in asked:
        if name not in known:
            raise TocsinError(f"--model {name!r} is unknown; {suggest(name, known)}")
    return list(dict.fromkeys(asked or known))


def fit(
    kind: ModelKind, make: Make, rows: Array, targets: Array, seed: int, weights: Any = None
) -> Any:
    estimator = make(len(rows), seed)
    step = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
    extra = {} if weights is None else {f"{step}sample_weight": weights}
    return estimator.fit(rows.astype(kind.dtype, copy=False), targets, **extra)


@dataclass(frozen=True, eq=False)
class Classifier:
    """Answers for every class, though the rows that it was fitted on may have lacked some."""

    kind: ModelKind
    estimator: Any
    seen: Array
    classes: int

    @classmethod
    def fit(
        cls, kind: ModelKind, rows: Array, codes: Array, count: int, seed: int, weights: Any = None
    ) -> "Classifier":
        seen, dense = np.unique(codes, return_inverse=True)
        estimator = (
            fit(kind, kind.classifier, rows, dense, seed, weights) if len(seen) > 1 else None
        )
        return cls(kind, estimator, seen, count)

    def probabilities(self, rows: Array) -> Array:
        found = np.zeros((len(rows), self.classes))
        if self.estimator is None or not len(rows):
            found[:, self.seen] = 1.0
        else:
            found[:, self.seen] = self.estimator.predict_proba(rows.astype(self.kind.dtype))
        return found
