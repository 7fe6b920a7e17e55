"""Compares models so that no figure comes from rows that a model, its tuning or its choice saw.

A fold's outer split gives its figures. The fold's settings, and the choice between models for it,
come from its inner splits. The model that is kept is tuned and chosen on all the outer splits.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from tocsin.evaluation.classification import score_labels
from tocsin.features.labels import LabelledRows
from tocsin.metrics import ClassifierScore
from tocsin.parallel import thread_map
from tocsin.progress import Progress, silent
from tocsin.training.estimators.registry import ESTIMATORS
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

BLOCKS = 4  # of a time series
FOLDS = 5  # of a table


class Learner(Protocol):
    """How a task fits and tunes a model. Each `rows` is a mask over all of the task's rows."""

    def fit(self, model: str, rows: Array) -> Any: ...

    def predict(self, fitted: Any, rows: Array) -> Array: ...

    def tune(self, model: str, scores: Array, rows: Array) -> tuple[Any, float]:
        """Return the best alarm settings for these held-out predictions, and their loss."""


@dataclass(frozen=True, eq=False)
class Split:
    train: Array
    test: Array


@dataclass(frozen=True)
class Fold:
    outer: Split
    inner: Sequence[Split] = ()  # with none, it is tuned and chosen on its own test rows


@dataclass(frozen=True, eq=False)
class FoldResult:
    rows: Array  # that it was tested on
    fitted: Any
    scores: Array
    settings: Any
    loss: float  # on the inner splits


@dataclass(frozen=True, eq=False)
class CrossValidation:
    results: Mapping[str, Sequence[FoldResult]]  # for each model, one for each fold
    settings: Mapping[str, Any]  # tuned on all the outer splits
    losses: Mapping[str, float]

    def best(self, models: Iterable[str]) -> str:
        return min(models, key=self.losses.__getitem__)

    def chosen(self, models: Iterable[str]) -> list[FoldResult]:
        """Pick one of `models` for each fold, so that figures include the risk of a wrong pick."""
        folds = zip(*(self.results[model] for model in models), strict=True)
        return [min(fold, key=lambda result: result.loss) for fold in folds]

    def gather(
        self, models: Iterable[str], read: Callable[[FoldResult], Array] = lambda each: each.scores
    ) -> tuple[Array, Array]:
        """Join what `read` gives for the chosen results. Return that, and the rows covered."""
        return _in_row_order([(read(each), each.rows) for each in self.chosen(models)])


def cross_validate(
    learner: Learner,
    models: Iterable[str],
    folds: Sequence[Fold],
    progress: Progress = silent,
    run: Callable[..., Iterator[tuple[int, Any]]] = thread_map,
) -> CrossValidation:
    """Fit each model once on each distinct set of training rows, by `run`, and tune it."""
    alike: dict[bytes, list[Split]] = {}
    for split in dict.fromkeys(each for fold in folds for each in (fold.outer, *fold.inner)):
        alike.setdefault(split.train.tobytes(), []).append(split)
    results: dict[str, list[FoldResult]] = {model: [] for model in models}
    trials, fits, scores = list(product(results, alike.values())), {}, {}
    progress("Comparing models", 0.0)
    for done, (at, (fitted, predicted)) in enumerate(run(_fit_and_predict, learner, trials), 1):
        model, splits = trials[at]
        for split, each in zip(splits, predicted, strict=True):
            fits[model, split], scores[model, split] = fitted, each
        progress(f"Comparing models: {done} of {len(trials)} fits done", done / len(trials))

    def tune(model: str, splits: Sequence[Split]) -> tuple[Any, float]:
        return learner.tune(model, *_in_row_order([(scores[model, s], s.test) for s in splits]))

    settings, losses = {}, {}
    for model in results:
        for fold in folds:
            key, tuned = (model, fold.outer), tune(model, fold.inner or [fold.outer])
            results[model].append(FoldResult(fold.outer.test, fits[key], scores[key], *tuned))
        settings[model], losses[model] = tune(model, [fold.outer for fold in folds])
    return CrossValidation(results, settings, losses)


def _fit_and_predict(learner: Learner, trial: tuple[str, list[Split]]) -> tuple[Any, list[Array]]:
    model, splits = trial
    fitted = learner.fit(model, splits[0].train)
    return fitted, [learner.predict(fitted, split.test) for split in splits]


def _in_row_order(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    values, rows = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(list(map(np.flatnonzero, rows))))
    return np.concatenate(values)[order], np.logical_or.reduce(rows)


def classifier_score(data: LabelledRows, found: CrossValidation, model: str) -> ClassifierScore:
    y_proba, rows = found.gather([model])
    score, title = score_labels(data.classes, data.codes[rows], y_proba), ESTIMATORS[model].title
    return ClassifierScore(**vars(score), title=title, tuning_loss=found.losses[model])


def time_folds(times: Array, usable: Array, looks_back: float, looks_ahead: float) -> list[Fold]:
    """Cut a series into blocks, with nested cross-validation. Rows that share readings with a
    held-out block are purged from training, on both sides, which scikit-learn has no splitter for.
    """
    blocks = [np.arange(len(times)) * BLOCKS // len(times) == at for at in range(BLOCKS)]
    spans, gap = [times[block][[0, -1]] for block in blocks], looks_back + looks_ahead
    apart = [(times < first - looks_ahead) | (times > last + gap) for first, last in spans]

    def split(tested: int, hidden: int) -> Split:
        if not (train := usable & apart[tested] & apart[hidden]).any():
            raise TocsinError("the record is too short to hold part of it out; give a longer one")
        return Split(train, blocks[tested])

    every = range(BLOCKS)
    return [Fold(split(at, at), [split(b, at) for b in every if b != at]) for at in every]


def stratified_splits(codes: Array, seed: int, count: int = FOLDS) -> list[Split]:
    """Split rows at random, with each class shared evenly if any has a row for every split."""
    splitter = StratifiedKFold if np.bincount(codes).max() >= count else KFold
    tests = splitter(min(count, len(codes)), shuffle=True, random_state=seed).split(codes, codes)
    return [Split(~test, test) for test in (np.isin(np.arange(len(codes)), at) for _, at in tests)]


def halved_folds(splits: Sequence[Split], codes: Array) -> list[Fold]:
    """Make two folds of each split. Each half of its test rows chooses the model for the other
    half, which costs no more fits."""
    folds = []
    for split in splits:
        by_class = np.flatnonzero(split.test)[np.argsort(codes[split.test], kind="stable")]
        odd = np.isin(np.arange(len(codes)), by_class[1::2])
        first, second = Split(split.train, split.test & ~odd), Split(split.train, odd)
        folds += [Fold(first, [second]), Fold(second, [first])]
    return folds
