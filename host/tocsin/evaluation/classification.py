"""Scores a classifier row by row."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn import metrics as sk

from tocsin.evaluation.result import EXAMPLES, Evaluation
from tocsin.evaluation.stress import StressPlan, stress_test
from tocsin.features.labels import LabelledRows
from tocsin.features.matrix import among, subsample
from tocsin.metrics import (
    CalibrationBin,
    ClassMetrics,
    ClassScore,
    Figures,
    LabelScore,
    LabelStressPoint,
)
from tocsin.progress import Progress
from tocsin_firmware.floats import Array

# Some of the rows, and what gives their class probabilities. In training each fold has its own.
Part = tuple[Array, Callable[[Array], Array]]

_BIN_EDGES = (0.02, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9)
_ROC_POINTS = 60
_MIN_PROBABILITY = 1e-4


def score_labels(classes: Sequence[str], y_true: Array, y_proba: Array) -> LabelScore:
    """Score the likeliest class of each row, and each class's ROC-AUC against the rest."""
    y_pred, codes = y_proba.argmax(axis=1), range(len(classes))
    counts = sk.confusion_matrix(y_true, y_pred, labels=codes)
    shares = np.array(
        sk.precision_recall_fscore_support(y_true, y_pred, labels=codes, zero_division=0)[:3]
    )
    rows, areas = counts.sum(axis=1), {}
    for code in np.flatnonzero((rows > 0) & (rows < len(y_true))).tolist():
        areas[code] = float(sk.roc_auc_score(y_true == code, np.nan_to_num(y_proba[:, code])))
    each = zip(classes, rows.tolist(), *shares.tolist(), map(areas.get, codes), strict=True)
    precision, recall, f1 = shares[:, rows + counts.sum(axis=0) > 0].mean(axis=1).tolist()
    weighted = np.average(shares, axis=1, weights=rows).tolist()
    mean_areas = [
        float(np.average(list(areas.values()), weights=weights)) if areas else None
        for weights in (None, rows[list(areas)])
    ]
    scores, confusion = tuple(ClassScore(*row) for row in each), tuple(map(tuple, counts.tolist()))
    accuracy = float(sk.accuracy_score(y_true, y_pred))
    return LabelScore(accuracy, precision, recall, f1, scores, confusion, *weighted, *mean_areas)


def label_figures(y_true: Array, y_proba: Array) -> Figures:
    """Return the two headline figures alone, which is much quicker than `score_labels`."""
    y_pred = y_proba.argmax(axis=1)
    macro_f1 = sk.f1_score(y_true, y_pred, average="macro")
    return {"macro_f1": float(macro_f1), "accuracy": float(sk.accuracy_score(y_true, y_pred))}


def log_loss(y_true: Array, y_proba: Array) -> float:
    """Return the log loss with a floor, without which one sure mistake would outweigh all else."""
    floored = np.maximum(y_proba, _MIN_PROBABILITY)
    floored /= floored.sum(axis=1, keepdims=True)
    return float(sk.log_loss(y_true, floored, labels=range(y_proba.shape[1])))


def calibration(y_proba: Array, y_true: Array) -> tuple[CalibrationBin, ...]:
    bins = np.digitize(y_proba, _BIN_EDGES)
    return tuple(
        CalibrationBin(int(rows.sum()), float(y_proba[rows].mean()), float(y_true[rows].mean()))
        for rows in (bins == at for at in np.unique(bins))
    )


def _roc(y_proba: Array, y_true: Array) -> tuple[tuple[float, ...], ...]:
    false, true, _ = sk.roc_curve(y_true, np.nan_to_num(y_proba))
    kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS)))
    return tuple(tuple(rates[kept].round(4).tolist()) for rates in (false, true))


def evaluate_classifier(
    data: LabelledRows, parts: Sequence[Part], plan: StressPlan, progress: Progress
) -> Evaluation[ClassMetrics]:
    """Evaluate on the rows that `parts` cover."""
    tested = np.logical_or.reduce([rows for rows, _ in parts])
    source, classes, y_true = data.source, data.classes, data.codes[tested]
    moments = among(data.moments, tested)
    measured = data.measured if tested.all() else source.measure(source.timeline, moments)

    def predict_proba(rows: Array, chosen: Array) -> Array:
        rows, found = source.complete(rows), np.zeros((len(rows), len(classes)))
        for part, predict in parts:
            if (inside := part[tested][chosen]).any():
                found[inside] = predict(rows[inside])
        return found

    def scorer(rows: Array) -> Figures:
        return label_figures(y_true[sampled], predict_proba(rows, sampled))

    y_proba = predict_proba(measured, np.ones(len(y_true), bool))
    sampled = plan.sample(*measured.shape)
    by_class = {label: (y_proba[:, at], y_true == at) for at, label in enumerate(classes)}
    stressed = stress_test(
        source, among(moments, sampled), measured[sampled], scorer, LabelStressPoint, plan, progress
    )
    metrics = ClassMetrics(
        held_out=score_labels(classes, y_true, y_proba),
        roc={label: _roc(*pair) for label, pair in by_class.items() if 0 < pair[1].mean() < 1},
        calibration={label: calibration(*pair) for label, pair in by_class.items()},
        **vars(stressed),
    )
    each = [subsample(present, EXAMPLES // len(classes)) for _, present in by_class.values()]
    examples = source.complete(measured[np.concatenate(each)])
    return Evaluation(metrics, examples, source.timeline.channels)
