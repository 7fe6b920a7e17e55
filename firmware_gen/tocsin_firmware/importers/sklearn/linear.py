"""Linear models, perceptrons and Gaussian naive Bayes."""

from typing import Any

import numpy as np

from tocsin_firmware.importers.folding.sums import each_column, weighted_sum
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import (
    BOTH_CLASSES,
    Imported,
    linear,
    logit_link,
    ties_broken,
    unsupported,
)
from tocsin_firmware.ir import TINY, Apply, Pick, Product, Select, Stages

_ACTIVATIONS: dict[str, Stages] = {
    "identity": (),
    "logistic": (Apply.SIGMOID,),
    "tanh": (Apply.TANH,),
    "relu": (Apply.RELU,),
    "exp": (Apply.EXP,),
}


def _scores(model: Any, view: View) -> Stages:
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return weighted_sum(view, np.atleast_2d(weights).T, np.asarray(model.intercept_, np.float64))


def logistic(model: Any, view: View) -> Imported:
    return Imported(_scores(model, view), logit_link(model.coef_.shape[0]))


def by_sign(model: Any, view: View) -> Imported:
    """A classifier with scores but no probabilities: its class gets 1, and the others 0."""
    if getattr(getattr(model, "_label_binarizer", None), "y_type_", "").startswith("multilabel"):
        raise unsupported(model, "several targets")
    scores = _scores(model, view)
    against_zero = (linear([[0.0, 1.0]]),) if len(model.classes_) == 2 else ()
    return Imported(scores, (*against_zero, Apply.WINNER))


def stochastic(model: Any, view: View) -> Imported:
    """Import `SGDClassifier`, which scores each class against the rest."""
    if not hasattr(model, "predict_proba"):
        return by_sign(model, view)
    count = len(model.coef_)
    link: Stages = (Apply.SIGMOID,)
    if model.loss == "modified_huber":
        clipped = Select(tuple(Pick(at, low=-1.0, high=1.0) for at in range(count)))
        link = (clipped, linear(np.eye(count) / 2, 0.5))
    if count == 1:
        return Imported(_scores(model, view), (*link, BOTH_CLASSES))
    return Imported(_scores(model, view), ties_broken((*link, Apply.NORMALISE), count))


def naive_bayes(model: Any, view: View) -> Imported:
    """Import `GaussianNB`. Each distance is squared by itself, so that nothing large cancels."""
    variances, priors = model.var_.astype(float), np.maximum(model.class_prior_, TINY)
    count, width = variances.shape
    constants = np.log(priors) - np.log(2 * np.pi * variances).sum(axis=1) / 2
    columns = each_column(view)
    distances = linear(np.tile(np.eye(width), count), -model.theta_.ravel())
    squares = Product(tuple((at, at) for at in range(count * width)))
    weights = np.repeat(np.eye(count), width, axis=0) / (-2 * variances.reshape(-1, 1))
    return Imported((*columns, distances, squares, linear(weights, constants)), (Apply.SOFTMAX,))


def generalised(model: Any, view: View) -> Imported:
    """Import a Poisson, gamma or Tweedie regression."""
    is_logged = type(model._base_loss.link).__name__ == "LogLink"
    return Imported(_scores(model, view), (Apply.EXP,) if is_logged else ())


def regression(model: Any, view: View) -> Imported:
    return Imported(_scores(model, view))


def perceptron(model: Any, view: View) -> Imported:
    if model.n_outputs_ > 1 and model.out_activation_ == "logistic":
        raise unsupported(model, "several targets")
    stages = weighted_sum(view, model.coefs_[0], model.intercepts_[0])
    for weights, bias in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        stages += (*_ACTIVATIONS[model.activation], linear(weights, bias))
    if hasattr(model, "classes_"):
        return Imported(stages, logit_link(model.n_outputs_))
    return Imported(stages, _ACTIVATIONS[model.out_activation_])
