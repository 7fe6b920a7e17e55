"""One model, with its preprocessing, fitted on some of a table's rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from typing import Any

import numpy as np
from imblearn.pipeline import Pipeline

import tocsin
from tocsin.evaluation.model_cost import library_bytes, seconds_a_row
from tocsin.training.estimators import Classifier, ModelKind
from tocsin.training.tabular.estimators import KINDS, Scope, scalers
from tocsin.training.tabular.preprocessing import Encoding, Steps, preprocessing
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.inference.engines import ARCHITECTURES
from tocsin_firmware.floats import Array

FOLDS = 5
_SAMPLE_ROWS = 10_000
_WORTH_PROCESSES = 20_000  # rows, summed over the fits
_MOST_SHRINKINGS, _LEAST_ROOM = 8, 1e-4
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True, eq=False)
class Survey:
    """All that a worker needs."""

    rows: Array  # float32
    codes: Array
    classes: tuple[str, ...]
    categorical: tuple[int, ...]
    steps: Steps
    seed: int

    def of(self, rows: Array) -> "Survey":
        return replace(self, rows=self.rows[rows], codes=self.codes[rows])

    def deal(self, parts: int) -> Array:
        """Each row's part, at random, with every class shared evenly."""
        order = np.lexsort([np.random.default_rng(self.seed).random(len(self.codes)), self.codes])
        return np.asarray(np.argsort(order) % parts)

    def encoding(self, room: float = 1.0) -> Encoding:
        counts = {at: len(np.unique(self.rows[:, at])) for at in self.categorical}
        return Encoding(self.rows.shape[1], counts, room, self.seed)

    def sample(self) -> Array:
        """Rows to compile with."""
        return self.rows[:: -(-len(self.rows) // _SAMPLE_ROWS)].astype(np.float64)

    def is_heavy(self, fits: int) -> bool:
        return fits > 1 and fits * len(self.rows) > _WORTH_PROCESSES


@dataclass(frozen=True)
class Candidate:
    model: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # by scikit-learn's names
    room: float = 1.0  # the share of its full size that it may take


@dataclass(frozen=True, eq=False)
class Sized:
    candidate: Candidate
    fitted: Classifier
    bytes: int | None = None
    seconds_a_row: float | None = None


def fit(survey: Survey, candidate: Candidate) -> Classifier:
    encoding = survey.encoding(candidate.room)
    title, make = (
        KINDS[candidate.model].title,
        partial(_pipeline, survey.steps, encoding, candidate),
    )
    # In doubles, a scaler rounds too little to matter. The values are still those of float32.
    kind = ModelKind(title, make, dtype=np.float64)
    try:
        return Classifier.fit(kind, survey.rows, survey.codes, len(survey.classes), survey.seed)
    except Exception as error:  # each library has its own kinds
        given = "".join(f", {name}={value}" for name, value in candidate.settings.items())
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise TocsinError(f"{title}{given} cannot be fitted to these rows: {reason}") from None


def _pipeline(steps: Steps, encoding: Encoding, candidate: Candidate, rows: int, seed: int) -> Any:
    kind, scope = KINDS[candidate.model], Scope(rows, candidate.room, seed)
    model = kind.make(scope)
    for name, value in candidate.settings.items():
        grows = name.endswith(("n_estimators", "leaves", "max_leaf_nodes")) and scope.room < 1
        model.set_params(**{name: scope.leaves(value) if grows and value else value})
    return Pipeline([*preprocessing(steps, encoding), *scalers() * kind.scaled, ("model", model)])


def fit_and_weigh(survey: Survey, candidate: Candidate, most_bytes: int | None) -> Sized:
    """Fits and compiles it, and does so again with less room while it is over `most_bytes` for
    any gateway. If it cannot be made small enough, the last try is returned."""
    before = inf
    for _ in range(_MOST_SHRINKINGS):
        fitted = fit(survey, candidate)
        if fitted.estimator is None:
            return Sized(candidate, fitted)
        compiled = tocsin.compile(fitted.estimator, survey.sample())
        size = library_bytes(compiled)
        if most_bytes and size <= most_bytes:
            size = library_bytes(compiled, ARCHITECTURES)
        found = Sized(candidate, fitted, size, seconds_a_row(compiled))
        if most_bytes is None or size <= most_bytes or candidate.room < _LEAST_ROOM:
            break
        # Part of the size does not shrink with the room, so the step is more than in proportion.
        # Where the last step did nothing, the model had not been using its room.
        step = (0.9 * most_bytes / size) ** 1.4 / (4 if size > 0.97 * before else 1)
        candidate, before = replace(candidate, room=candidate.room * step), size
    return found


def epochs_of(fitted: Classifier) -> list[tuple[float, float]]:
    """A PyTorch network's accuracies as it learned; none for any other model."""
    return [] if fitted.estimator is None else getattr(fitted.estimator[-1], "history_", [])


def log_loss(codes: Array, probabilities: Array) -> float:
    """With a floor, or one sure mistake would outweigh all else."""
    given = probabilities[np.arange(len(codes)), codes]
    return float(-np.log(np.maximum(given, _LEAST_PROBABILITY)).mean())
