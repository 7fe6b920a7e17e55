"""A table's headline figures with their intervals, beside always giving the commonest grade."""

from collections.abc import Sequence

import numpy as np

from tocsin.evaluation.classification import label_figures, score_labels
from tocsin.evaluation.intervals import CONFIDENCE
from tocsin.metrics import Figures, Interval, LabelScore, NewPlaceScore
from tocsin_firmware.floats import Array

_DRAWS = 1000


def score_new_places(
    classes: Sequence[str], y_true: Array, y_proba: Array, commonest: Array, districts: Array
) -> NewPlaceScore:
    """Buildings in one district shook alike, so the intervals come from redrawing districts."""
    names, district = np.unique(districts, return_inverse=True)
    confusions = np.zeros((len(names), len(classes), len(classes)))
    np.add.at(confusions, (district, y_true, y_proba.argmax(axis=1)), 1)
    shares = np.full(len(names), 1 / len(names))
    draws = np.random.default_rng(0).multinomial(len(names), shares, _DRAWS)
    return NewPlaceScore(
        score=score_labels(classes, y_true, y_proba),
        intervals=_intervals(np.tensordot(draws, confusions, 1)),
        commonest=label_figures(y_true, np.eye(len(classes))[commonest]),
        districts=len(names),
    )


def row_intervals(score: LabelScore) -> dict[str, Interval]:
    """Return the intervals that come from redrawing rows."""
    counts = np.array(score.confusion)
    shares = counts.ravel() / counts.sum()
    draws = np.random.default_rng(0).multinomial(counts.sum(), shares, _DRAWS)
    return _intervals(draws.reshape(_DRAWS, *counts.shape))


def always_commonest(score: LabelScore) -> Figures:
    """Return the figures of giving every row the grade that most of them have."""
    counts = [each.rows for each in score.classes]
    y_true = np.repeat(np.arange(len(counts)), counts)
    return label_figures(y_true, np.tile(counts, (len(y_true), 1)))


def _intervals(confusions: Array) -> dict[str, Interval]:
    right = np.diagonal(confusions, axis1=1, axis2=2)
    true_or_called = confusions.sum(axis=1) + confusions.sum(axis=2)
    f1 = 2 * right / np.maximum(true_or_called, 1)
    figures = {
        "macro_f1": f1.sum(axis=1) / (true_or_called > 0).sum(axis=1),
        "accuracy": right.sum(axis=1) / confusions.sum(axis=(1, 2)),
    }
    ends = ((1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2)
    return {name: tuple(np.quantile(each, ends).tolist()) for name, each in figures.items()}
