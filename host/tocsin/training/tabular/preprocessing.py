"""Preprocessing. Every step is part of the model's pipeline, so it is fitted only on the rows that
the model is, and no held-out row is ever dropped or made up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from imblearn import FunctionSampler
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import RandomUnderSampler
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import IsolationForest
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, TargetEncoder

from tocsin.training.estimators.sklearn_variants import TrimmedScaler
from tocsin.training.tabular.encoders import Profiles
from tocsin_firmware.floats import Array

OUTLIER_SHARE = 0.05
_FEW_CATEGORIES, _MANY_CATEGORIES = 32, 17  # a column between the two is encoded both ways
_MAX_ONE_HOT = 100  # columns for one input; rarer categories share the last
_NEIGHBOURS = 5


@dataclass(frozen=True)
class Steps:
    encode: str = "profile"
    drop_outliers: bool = False
    balance: bool = False
    select: int | None = None

    def __str__(self) -> str:
        text = f"{self.encode} encoding"
        if self.drop_outliers:
            text += ", outliers dropped by Isolation Forest"
        if self.balance:
            text += ", classes balanced by SMOTE and under-sampling"
        return f"{text}, the best {self.select} features by ANOVA F" if self.select else text


PAPER_STEPS = Steps("label", drop_outliers=True, balance=True, select=20)


@dataclass(frozen=True)
class Encoding:
    """What an encoder is made from."""

    width: int
    counts: dict[int, int]  # of categories, for each categorical column
    size_fraction: float  # of its full size, that the model may take
    seed: int

    def max_categories(self) -> int:
        """Return how many categories a column may keep. They are the last thing to shrink."""
        return max(round(max(self.counts.values()) * min(4 * self.size_fraction, 1.0)), 2)


ColumnStep = tuple[str, Any, list[int]]


def _label(given: Encoding) -> list[ColumnStep]:
    """A blank or unseen category counts as the commonest."""
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value",
        unknown_value=np.nan,
        max_categories=given.max_categories() + 1,
    )
    commonest = SimpleImputer(strategy="most_frequent", keep_empty_features=True)
    return [("label", make_pipeline(codes, commonest), list(given.counts))]


def _one_hot(given: Encoding, columns: Sequence[int] | None = None) -> list[ColumnStep]:
    encoder = OneHotEncoder(
        handle_unknown="ignore", max_categories=_MAX_ONE_HOT, sparse_output=False
    )
    return [("one_hot", encoder, list(given.counts if columns is None else columns))]


def _target(given: Encoding) -> list[ColumnStep]:
    folds = KFold(5, shuffle=True, random_state=given.seed)
    return [("target", TargetEncoder(cv=folds), list(given.counts))]


def _profile(given: Encoding) -> list[ColumnStep]:
    few = [at for at, count in given.counts.items() if count <= _FEW_CATEGORIES]
    many = [at for at, count in given.counts.items() if count >= _MANY_CATEGORIES]
    if not many:
        return _one_hot(given, few)
    others = ColumnTransformer([_numbers(given), *_one_hot(given, sorted({*few} - {*many}))])
    trimmed = make_pipeline(others, TrimmedScaler(clip=True))
    profiles = Profiles(
        sorted(many, key=given.counts.__getitem__),
        trimmed if len(many) < given.width else others,
        given.max_categories(),
        given.seed,
    )
    return [*_one_hot(given, few), ("profile", profiles, list(range(given.width)))]


def _numbers(given: Encoding) -> ColumnStep:
    """A blank gets the median. Where training had blanks, the model is also told of them."""
    imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
    return ("numbers", imputer, [at for at in range(given.width) if at not in given.counts])


ENCODINGS: dict[str, Callable[[Encoding], list[ColumnStep]]] = {
    "profile": _profile,
    "label": _label,
    "one-hot": _one_hot,
    "target": _target,
}


def preprocessing(steps: Steps, given: Encoding) -> list[tuple[str, Any]]:
    """Return the pipeline's steps before the model, in the paper's order."""
    encoders = ENCODINGS[steps.encode](given) if given.counts else []
    found = [("encode", ColumnTransformer([_numbers(given), *encoders], sparse_threshold=0.0))]
    for wanted, sample in ((steps.drop_outliers, without_outliers), (steps.balance, balanced)):
        if wanted:
            sampler = FunctionSampler(func=sample, kw_args={"seed": given.seed})
            found.append((sample.__name__, sampler))
    if steps.select:
        found.append(("select", SelectKBest(f_classif, k=steps.select)))
    return found


def without_outliers(rows: Array, codes: Array, seed: int) -> tuple[Array, Array]:
    forest = IsolationForest(contamination=OUTLIER_SHARE, random_state=seed)
    kept = forest.fit_predict(rows) > 0
    kept |= ~np.isin(codes, codes[kept])  # a rare class may be all outliers, and must stay
    return rows[kept], codes[kept]


def balanced(rows: Array, codes: Array, seed: int) -> tuple[Array, Array]:
    """Every class is brought to the mean size: the small by SMOTE, and the large by sampling."""
    counts = dict(zip(*np.unique(codes, return_counts=True), strict=True))
    mean = len(codes) // len(counts)
    if small := {code: mean for code, count in counts.items() if 1 < count < mean}:
        neighbours = min(_NEIGHBOURS, *(int(counts[code]) - 1 for code in small))
        smote = SMOTE(sampling_strategy=small, k_neighbors=neighbours, random_state=seed)
        rows, codes = smote.fit_resample(rows, codes)
    large = {code: mean for code, count in counts.items() if count > mean}
    sampler = RandomUnderSampler(sampling_strategy=large, random_state=seed)
    rows, codes = sampler.fit_resample(rows, codes)
    return rows, codes
