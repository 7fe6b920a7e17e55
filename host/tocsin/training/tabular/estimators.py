"""The kinds of model for a table: the damage paper's twelve, and a blend. A new kind is one entry
in `KINDS`. The paper gives settings only for its networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn import ensemble
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from tocsin.training.tabular.sklearn_variants import AnnealedPerceptron, TrimmedScaler
from tocsin_edge.base.errors import TocsinError

_MOST_LEAVES = 4096  # a tree; grown in full on a large survey, a forest would not fit a gateway


@dataclass(frozen=True)
class Scope:
    rows: int
    room: float  # the share of its full size that the model may take
    seed: int

    def trees(self, full: float) -> int:
        return max(round(full * self.room**0.5), 1)

    def leaves(self, full: float) -> int:
        return max(round(full * self.room**0.5), 2)

    def between(self, least: float, most: float) -> float:
        """From a small table's value to that for 200,000 rows."""
        return float(np.interp(self.rows**0.5, [30, 450], [least, most]))


@dataclass(frozen=True)
class Kind:
    title: str
    make: Callable[[Scope], Any]
    space: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # that --search tries
    scaled: bool = False
    neural: bool = False


def scalers() -> list[tuple[str, Any]]:
    trim = TrimmedScaler((0, 3), clip=True)
    return [("trim", trim), ("centre", StandardScaler(with_std=False, copy=False))]


def _logistic(_: Scope) -> Any:
    return LogisticRegression(max_iter=200)


def _tree(scope: Scope) -> Any:
    leaves = scope.leaves(scope.leaves(_MOST_LEAVES))
    return DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=scope.seed)


def _forest(scope: Scope) -> Any:
    return ensemble.RandomForestClassifier(
        scope.trees(50), max_leaf_nodes=scope.leaves(_MOST_LEAVES), random_state=scope.seed
    )


def _gradient_boosting(scope: Scope) -> Any:
    return ensemble.GradientBoostingClassifier(
        n_estimators=scope.trees(100),
        learning_rate=0.15,
        max_depth=6,
        max_leaf_nodes=scope.leaves(32),
        max_features=0.3,
        random_state=scope.seed,
    )


def _adaboost(scope: Scope) -> Any:
    stump = DecisionTreeClassifier(max_depth=2)
    return ensemble.AdaBoostClassifier(
        stump, n_estimators=scope.trees(scope.trees(50)), random_state=scope.seed
    )


def _lightgbm(scope: Scope) -> Any:
    trees = scope.trees(scope.between(60, 200))
    return LGBMClassifier(
        n_estimators=trees,
        learning_rate=min(scope.between(7, 15) / trees, 0.3),
        num_leaves=scope.leaves(scope.between(8, 96)),
        min_child_samples=int(np.clip(scope.rows // 100, 2, 40)),
        colsample_bytree=scope.between(1.0, 0.35),
        reg_lambda=scope.between(1, 10),
        max_bin=127,
        force_col_wise=True,  # or it would choose by timing, and no two runs need agree
        deterministic=True,
        n_jobs=1,
        verbose=-1,
        random_state=scope.seed,
    )


def _random_splits(scope: Scope) -> Any:
    """Thresholds drawn at random make weaker trees, which take more steps and overfit less."""
    trees = scope.trees(scope.between(60, 400))
    return _lightgbm(scope).set_params(
        extra_trees=True,
        n_estimators=trees,
        learning_rate=min(scope.between(7, 24) / trees, 0.3),
        num_leaves=scope.leaves(scope.between(8, 128)),
        min_child_samples=int(np.clip(scope.rows // 100, 2, 10)),
        colsample_bytree=scope.between(1.0, 0.55),
        reg_lambda=scope.between(1, 22),
        max_bin=63,
    )


def _xgboost(scope: Scope) -> Any:
    return XGBClassifier(
        n_estimators=scope.trees(scope.between(40, 200)),
        learning_rate=0.15,
        max_depth=8,
        max_leaves=scope.leaves(scope.between(8, 96)),
        grow_policy="lossguide",
        colsample_bytree=scope.between(1.0, 0.5),
        n_jobs=1,
        random_state=scope.seed,
    )


def _members(scope: Scope) -> list[tuple[str, Any]]:
    return [(name, KINDS[name].make(scope)) for name in ("forest", "lightgbm", "xgboost")]


def _voting(scope: Scope) -> Any:
    return ensemble.VotingClassifier(_members(scope), voting="soft")


def _bagging(scope: Scope) -> Any:
    tree = DecisionTreeClassifier(max_leaf_nodes=scope.leaves(_MOST_LEAVES))
    return ensemble.BaggingClassifier(tree, scope.trees(10), random_state=scope.seed)


def _stacking(scope: Scope) -> Any:
    folds = StratifiedKFold(3, shuffle=True, random_state=scope.seed)
    return ensemble.StackingClassifier(_members(scope), _logistic(scope), cv=folds)


def _feed_forward(scope: Scope) -> Any:
    from tocsin.training.tabular.networks import FeedForward

    units = tuple(map(scope.leaves, FeedForward().units))
    return FeedForward(units, random_state=scope.seed)


def _kolmogorov_arnold(scope: Scope) -> Any:
    from tocsin.training.tabular.networks import KolmogorovArnold

    full = KolmogorovArnold()
    units, each = tuple(map(scope.leaves, full.units)), scope.leaves(full.units_an_input)
    return KolmogorovArnold(units, each, random_state=scope.seed)


def _blend(scope: Scope) -> Any:
    network = AnnealedPerceptron(
        (scope.leaves(128), scope.leaves(64)),
        alpha=scope.between(0.3, 0.02),
        batch_size=256,
        learning_rate_init=0.002,
        max_iter=int(np.clip(60_000 // scope.rows, 3, 25)),
        random_state=scope.seed,
    )
    members = [
        ("greedy", _lightgbm(scope)),
        ("random", _random_splits(scope)),
        ("network", Pipeline([*scalers(), ("model", network)])),
    ]
    return ensemble.VotingClassifier(members, voting="soft", weights=[0.2, 0.55, 0.25])


_BOOSTING = {"learning_rate": (0.03, 0.1, 0.3), "n_estimators": (50, 150, 400)}
_MEMBERS = {"forest__min_samples_leaf": (1, 5), "lightgbm__num_leaves": (15, 63, 127)}

KINDS = {
    "logistic": Kind("logistic regression", _logistic, {"C": (0.01, 0.1, 10, 100)}, scaled=True),
    "tree": Kind(
        "decision tree", _tree, {"max_depth": (4, 8, 12, None), "min_samples_leaf": (5, 20, 80)}
    ),
    "forest": Kind(
        "random forest",
        _forest,
        {"max_features": ("sqrt", 0.3, 0.6), "min_samples_leaf": (1, 3, 10)},
    ),
    "gbm": Kind("gradient boosting", _gradient_boosting, _BOOSTING | {"max_depth": (3, 6)}),
    "adaboost": Kind(
        "AdaBoost",
        _adaboost,
        {"n_estimators": (50, 200), "learning_rate": (0.3, 1.0), "estimator__max_depth": (1, 3, 6)},
    ),
    "lightgbm": Kind("LightGBM", _lightgbm, _BOOSTING | {"num_leaves": (15, 63, 127)}),
    "xgboost": Kind("XGBoost", _xgboost, _BOOSTING | {"max_depth": (3, 6, 9)}),
    "voting": Kind("voting", _voting, _MEMBERS),
    "bagging": Kind(
        "bagging",
        _bagging,
        {"n_estimators": (10, 30), "max_samples": (0.5, 1.0), "max_features": (0.6, 1.0)},
    ),
    "stacking": Kind("stacking", _stacking, _MEMBERS | {"final_estimator__C": (0.1, 1.0)}),
    "ffn": Kind(
        "feed-forward network",
        _feed_forward,
        {"learning_rate": (1e-4, 1e-3), "l2": (1e-4, 1e-3, 1e-2), "dropout": (0.05, 0.3)},
        scaled=True,
        neural=True,
    ),
    "kan": Kind(
        "Kolmogorov-Arnold network",
        _kolmogorov_arnold,
        {"learning_rate": (1e-3, 1e-2), "l2": (1e-5, 1e-3), "units_an_input": (4, 16)},
        scaled=True,
        neural=True,
    ),
    "blend": Kind(
        "blend of trees and a network",
        _blend,
        {"random__num_leaves": (31, 127), "network__model__alpha": (0.003, 0.03, 0.3)},
    ),
}
PAPERS = tuple(name for name in KINDS if name != "blend")


def can_fit(name: str) -> bool:
    return not KINDS[name].neural or find_spec("torch") is not None


def require(names: Sequence[str]) -> None:
    for name in names:
        if not can_fit(name):
            raise TocsinError(f"the model {name!r} needs PyTorch; install Tocsin's `neural` extra")
