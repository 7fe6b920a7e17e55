"""scikit-learn's estimators that adapt another: to several classes or targets, or by calibrating,
thresholding or transforming its answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit

from tocsin_firmware.importers.folding.view import Column, View
from tocsin_firmware.importers.parts import (
    BOTH_CLASSES,
    Imported,
    at_least,
    kind_of,
    linear,
    logit_link,
    only,
    side_by_side,
    ties_broken,
    unsupported,
)
from tocsin_firmware.importers.sklearn.transformers import SCALERS, transformed
from tocsin_firmware.ir import TINY, Apply, Curve, Product, Stages, Threshold, width_after

Convert = Callable[[Any, View], Imported]

_INVERSES: dict[Any, Callable[[int], Stages]] = {
    None: lambda _: (),
    np.exp: lambda _: (Apply.EXP,),
    np.expm1: lambda width: (Apply.EXP, linear(np.eye(width), -1.0)),
    np.square: lambda width: (Product(tuple((at, at) for at in range(width))),),
}


def one_against_rest(convert: Convert, model: Any, view: View) -> Imported:
    if model.multilabel_:
        raise unsupported(model, "several targets")
    members, count = [convert(each, view) for each in model.estimators_], len(model.estimators_)
    if count == 1:
        return replace(members[0], threshold=None)
    decision = side_by_side([member.decision for member in members])
    if not hasattr(model, "predict_proba"):
        return Imported(decision, (Apply.WINNER,))
    # A row that no member claims gets zeros, and not equal shares: they go to a spare class.
    spare = linear(np.eye(count, count + 1), [0.0] * count + [TINY])
    shares = (spare, Apply.NORMALISE, only(range(count)))
    if hasattr(model, "decision_function") and not any(each.own_decision for each in members):
        links = [(only([at]), *member.link, only([1])) for at, member in enumerate(members)]
        return Imported(decision, ties_broken((*side_by_side(links), *shares), count))
    claims = side_by_side([(*member.stages, only([1])) for member in members])
    return Imported(claims, shares, decision)


def thresholded(convert: Convert, model: Any, view: View) -> Imported:
    """Import `FixedThresholdClassifier` or `TunedThresholdClassifierCV`."""
    if kind_of(model) == "sklearn.FixedThresholdClassifier":
        inner = getattr(model, "estimator_", model.estimator)
        limit, positive = model.threshold, model.pos_label
    elif hasattr(model, "estimator_"):
        inner = model.estimator_
        limit, positive = model.best_threshold_, model._curve_scorer._get_pos_label()
    else:
        raise unsupported(model, "refit=False")
    if len(model.classes_) != 2:
        raise unsupported(model, "more than two classes")
    imported = convert(inner, view)
    index = 1 if positive is None else list(model.classes_).index(positive)
    if hasattr(inner, "predict_proba") and model.response_method != "decision_function":
        limit = 0.5 if limit == "auto" else float(limit)
        return replace(imported, threshold=Threshold(index, limit))
    limit = 0.0 if limit == "auto" else float(limit)
    if not hasattr(inner, "predict_proba"):
        for_positive = linear(1.0 if index else -1.0)
        return Imported(imported.decision, (for_positive, *at_least(limit, index)))
    if imported.link != logit_link(1) or imported.own_decision:
        raise unsupported(model, "response_method='decision_function'")
    return replace(imported, threshold=Threshold(index, float(expit(limit))))


def transformed_target(convert: Convert, model: Any, view: View) -> Imported:
    stages, transformer = convert(model.regressor_, view).stages, model.transformer_
    width = width_after(stages, len(view.sample.names))
    if kind_of(transformer) in SCALERS:
        targets = transformed(replace(view, columns=(Column(0),) * width), transformer).columns
        scale, shift = np.array([(target.scale, target.shift) for target in targets]).T
        return Imported(stages, (linear(np.diag(1 / scale), -shift / scale),))
    if kind_of(transformer) != "sklearn.FunctionTransformer":
        raise unsupported(model, f"transformer={type(transformer).__name__}")
    if transformer.inverse_func not in _INVERSES or transformer.inv_kw_args:
        raise unsupported(model, "an inverse_func other than numpy's exp, expm1 or square")
    return Imported(stages, _INVERSES[transformer.inverse_func](width))


def multi_output(convert: Convert, model: Any, view: View) -> Imported:
    members = [convert(member, view).stages for member in model.estimators_]
    if any(width_after(stages, len(view.sample.names)) != 1 for stages in members):
        raise unsupported(model, "an estimator that has several outputs itself")
    return Imported(side_by_side(members))


def wrapped(attribute: str, convert: Convert, model: Any, view: View) -> Imported:
    if not hasattr(model, attribute):
        raise unsupported(model, "refit=False")
    return convert(getattr(model, attribute), view)


def calibrated(convert: Convert, model: Any, view: View) -> Imported:
    if model.method not in ("sigmoid", "isotonic"):
        raise unsupported(model, f"method={model.method!r}")
    view = replace(view, bit_exact=view.bit_exact or model.method == "isotonic")
    folds = [_calibrated_fold(convert, each, view) for each in model.calibrated_classifiers_]
    mean = linear(np.tile(np.eye(len(model.classes_)), (len(folds), 1)) / len(folds))
    return Imported((*side_by_side(folds), mean))


def _calibrated_fold(convert: Convert, fold: Any, view: View) -> Stages:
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
    xs, ys = calibrator.X_thresholds_.astype(float), calibrator.y_thresholds_.astype(float)
    if 0 < (rises := np.count_nonzero(ys == 0)) < len(xs):
        xs[rises - 1] += min(1e-12 * np.abs(xs).max(), (xs[rises] - xs[rises - 1]) / 2)
    return Curve(source, xs, ys)
