"""scikit-learn's CalibratedClassifierCV."""

from dataclasses import replace
from typing import Any

import numpy as np

from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import (
    BOTH_CLASSES,
    Imported,
    linear,
    side_by_side,
    unsupported,
)
from tocsin_firmware.importers.sklearn.ensembles import Convert
from tocsin_firmware.ir import Apply, Curve, Stages


def calibrated(convert: Convert, model: Any, view: View) -> Imported:
    if model.method not in ("sigmoid", "isotonic"):
        raise unsupported(model, f"method={model.method!r}")
    view = replace(view, to_the_bit=view.to_the_bit or model.method == "isotonic")
    folds = [_fold(convert, fold, view) for fold in model.calibrated_classifiers_]
    mean = linear(np.tile(np.eye(len(model.classes_)), (len(folds), 1)) / len(folds))
    return Imported((*side_by_side(folds), mean))


def _fold(convert: Convert, fold: Any, view: View) -> Stages:
    member, classes = fold.estimator, list(fold.classes)
    imported = convert(member, view)
    if hasattr(member, "decision_function"):
        scores, first = imported.decision, 0
    else:
        scores, first = imported.stages, int(len(member.classes_) == 2)
    curves: list[Stages] = []
    for source, calibrator in enumerate(fold.calibrators, first):
        if fold.method == "isotonic":
            curves.append((_isotonic(source, calibrator),))
        else:
            weights = np.zeros((first + len(fold.calibrators), 1))
            weights[source] = -calibrator.a_
            curves.append((linear(weights, -calibrator.b_), Apply.SIGMOID))
    if len(classes) == 2:
        return (*scores, *curves[0], BOTH_CLASSES)
    places = [classes.index(label) for label in member.classes_][: len(curves)]
    return (*scores, *side_by_side(curves), linear(np.eye(len(classes))[places]), Apply.NORMALISE)


def _isotonic(source: int, calibrator: Any) -> Curve:
    """Scores from trees recur, so they land exactly on the point where a curve leaves zero. A sum
    in another order can land a hair past it, and if every other class is at zero, dividing by the
    total makes that hair a certainty. So the point is moved by more than any such hair."""
    xs, ys = (
        calibrator.X_thresholds_.astype(np.float64),
        calibrator.y_thresholds_.astype(np.float64),
    )
    if 0 < (rises := np.count_nonzero(ys == 0)) < len(xs):
        xs[rises - 1] += min(1e-12 * np.abs(xs).max(), (xs[rises] - xs[rises - 1]) / 2)
    return Curve(source, xs, ys)
