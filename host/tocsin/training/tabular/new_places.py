"""Judges the model for new places, on districts that are held out whole."""

import numpy as np
from sklearn.model_selection import GroupKFold

from tocsin.evaluation.grades import score_new_places
from tocsin.metrics import NewPlaceScore
from tocsin.parallel import parallel_map
from tocsin.training.cross_validation import FOLDS
from tocsin.training.tabular.dataset import Dataset
from tocsin.training.tabular.fit import Candidate, fit_without_places
from tocsin_firmware.floats import Array

_MIN_DISTRICTS = 3
_MAX_ROWS = 20_000


def judge_new_places(dataset: Dataset, candidate: Candidate) -> NewPlaceScore | None:
    """Return None if the dataset has too few districts to hold any out."""
    if not dataset.places.columns:
        return None
    districts = dataset.places.districts(dataset.rows)
    order = np.random.default_rng(dataset.seed).permutation(np.flatnonzero(~np.isnan(districts)))
    rows = np.sort(order[:_MAX_ROWS])
    dataset, districts = dataset.of(rows), districts[rows]
    count = len(np.unique(districts))
    if count < _MIN_DISTRICTS:
        return None
    splits = list(GroupKFold(min(FOLDS, count)).split(districts, groups=districts))
    y_proba, commonest = np.zeros((len(rows), len(dataset.classes))), np.zeros(len(rows), int)
    heavy = dataset.is_heavy(len(splits))
    for at, found in parallel_map(_held_out, (dataset, candidate), splits, heavy):
        train, test = splits[at]
        y_proba[test], commonest[test] = found, np.bincount(dataset.codes[train]).argmax()
    return score_new_places(dataset.classes, dataset.codes, y_proba, commonest, districts)


def _held_out(shared: tuple[Dataset, Candidate], split: tuple[Array, Array]) -> Array:
    (dataset, candidate), (train, test) = shared, split
    return fit_without_places(dataset.of(train), candidate).probabilities(dataset.rows[test])
