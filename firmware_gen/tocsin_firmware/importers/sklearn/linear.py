"""Linear models and perceptrons, with their preprocessing folded into their weights."""

from math import isnan
from typing import Any

import numpy as np

from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.importers.folding.view import View, dense
from tocsin_firmware.importers.parts import (
    Imported,
    linear,
    logit_link,
    side_by_side,
    unsupported,
)
from tocsin_firmware.ir import Apply, Pick, Select, Stages

_CHUNK = 512  # one-hot columns made dense at a time
_ACTIVATIONS: dict[str, Stages] = {
    "identity": (),
    "logistic": (Apply.SIGMOID,),
    "tanh": (Apply.TANH,),
    "relu": (Apply.RELU,),
    "exp": (Apply.EXP,),
}


def weighted_sum(view: View, weights: Array, bias: Any) -> Stages:
    """`(what the estimator sees) @ weights + bias`, from the model's inputs."""
    weights, every = np.asarray(weights, np.float64), range(len(view.columns))
    view.require_numbers(every)
    numeric = [at for at in every if view.columns[at].keys is None]
    view.notes.scaled.append((view, numeric))
    columns = [view.columns[at] for at in numeric]
    blanks = to_float32([column.blank for column in columns])
    fills = view.values(np.array(numeric, int), blanks).tolist()
    picks = tuple(
        Pick(
            column.source,
            blank=None if isnan(column.blank) else (column.blank, column.blank),
            fill=None if isnan(fill) else (fill - column.shift) / column.scale,
            low=column.low,
            high=column.high,
        )
        for column, fill in zip(columns, fills, strict=True)
    )
    branches: list[Stages] = [(Select(picks),)] if picks else []
    blocks = [weights[numeric] * np.array([column.scale for column in columns])[:, None]]
    bias = bias + np.array([column.shift for column in columns]) @ weights[numeric]
    for levels, members in view.group_categorical(every):
        if len(members) < weights.shape[1]:  # the table is smaller before the weights than after
            table, block = dense(levels.seen, members), weights[members]
        else:
            chunks = [members[at : at + _CHUNK] for at in range(0, len(members), _CHUNK)]
            table = np.sum([dense(levels.seen, each) @ weights[each] for each in chunks], axis=0)
            block = np.eye(weights.shape[1])
        view.refuse(levels, np.asarray(np.isnan(table).any(axis=1)))
        branches.append(levels.lookups(np.nan_to_num(table)))
        blocks.append(block)
    return (*side_by_side(branches), linear(np.vstack(blocks), bias))


def _scores(model: Any, view: View) -> Stages:
    weights = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return weighted_sum(view, np.atleast_2d(weights).T, np.asarray(model.intercept_, np.float64))


def logistic(model: Any, view: View) -> Imported:
    return Imported(_scores(model, view), logit_link(model.coef_.shape[0]))


def by_sign(model: Any, view: View) -> Imported:
    """A classifier with scores but no probabilities: its class gets 1, and the others 0."""
    scores = _scores(model, view)
    against_zero = (linear([[0.0, 1.0]]),) if len(model.classes_) == 2 else ()
    return Imported(scores, (*against_zero, Apply.WINNER))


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
