"""scikit-learn's ensembles of other estimators: voting, bagging, AdaBoost and stacking."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array

from tocsin_firmware.importers.folding.forests import fold
from tocsin_firmware.importers.folding.library_forest import LibraryForest, from_sklearn
from tocsin_firmware.importers.folding.sample import Sample
from tocsin_firmware.importers.folding.sums import each_column
from tocsin_firmware.importers.folding.view import ImportNotes, View
from tocsin_firmware.importers.parts import (
    Imported,
    kind_of,
    linear,
    logit_link,
    side_by_side,
    unsupported,
)
from tocsin_firmware.importers.sklearn import trees
from tocsin_firmware.importers.sklearn.wrappers import Convert
from tocsin_firmware.ir import Apply, Forest, Median, Stages, every_stage

_as_array = partial(check_array, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False)


def _outputs(model: Any) -> int:
    return len(model.classes_) if is_classifier(model) else 1


def _weighted(branches: Sequence[Stages], weights: Any, width: int) -> Stages:
    return (*side_by_side(branches), linear(np.kron(np.asarray(weights)[:, None], np.eye(width))))


def _all_trees(members: Sequence[Any]) -> bool:
    return all(kind_of(member) in trees.TREES for member in members)


def voting(convert: Convert, model: Any, view: View) -> Imported:
    members = [convert(member, view) for member in model.estimators_]
    weights = np.array(model._weights_not_none or [1.0] * len(members), np.float64)
    if getattr(model, "voting", None) != "hard":
        answers = [member.stages for member in members]
        return Imported(_weighted(answers, weights / weights.sum(), _outputs(model)))
    votes = [member.winner for member in members]
    return Imported((*_weighted(votes, weights, _outputs(model)), Apply.NORMALISE))


def bagging(convert: Convert, model: Any, view: View) -> Imported:
    members, shown, width = model.estimators_, model.estimators_features_, _outputs(model)
    view = view.then(_as_array, view.columns)
    view.notes.columns_differ |= len(set(np.concatenate(shown))) < len(view.columns)
    # A member's rows may have lacked a class, so each one's outputs are placed by its own list.
    places = [np.eye(width)[getattr(member, "classes_", [0])] for member in members]
    if _all_trees(members):
        values = [m.tree_.value[:, 0] @ place for m, place in zip(members, places, strict=True)]
        forest = replace(from_sklearn(members, values, shown), divisor=float(len(members)))
        return trees.averaged(model, forest, view)
    imported = [convert(member, view.only(at)) for member, at in zip(members, shown, strict=True)]
    mean = linear(np.vstack(places) / len(members))
    stages, decision = (*side_by_side([each.stages for each in imported]), mean), None
    if hasattr(model, "decision_function"):
        shares = np.full(len(members), 1 / len(members))
        decision = _weighted([each.decision for each in imported], shares, width - (width == 2))
    return Imported(stages, own_decision=decision)


def adaboost_classifier(convert: Convert, model: Any, view: View) -> Imported:
    members, count = model.estimators_, len(model.classes_)
    view = view.then(_as_array, view.columns)
    weights = model.estimator_weights_[: len(members)] / model.estimator_weights_.sum()
    vote = np.where(np.eye(count), 1.0, -1 / (count - 1))  # for its class, and against the rest
    if count == 2:
        vote = vote[:, 1:] - vote[:, :1]
    if _all_trees(members):
        pairs = zip(members, weights, strict=True)
        values = [weight * vote[tree.tree_.value[:, 0].argmax(axis=1)] for tree, weight in pairs]
        scores = fold(LibraryForest(from_sklearn(members, values)), view)
    else:
        winners = [convert(member, view).winner for member in members]
        scores = (*side_by_side(winners), linear(np.kron(weights[:, None], vote)))
    if count == 2:
        return Imported(scores, logit_link(1))
    return Imported(scores, (linear(np.eye(count) / (count - 1)), Apply.SOFTMAX))


def adaboost_regressor(convert: Convert, model: Any, view: View) -> Imported:
    members = model.estimators_
    view = view.then(_as_array, view.columns)
    if _all_trees(members):
        forest = from_sklearn(members, [tree.tree_.value[:, 0] for tree in members])
        forest = replace(forest, output=np.arange(len(members)), bias=np.zeros(len(members)))
        each = fold(LibraryForest(forest), view)
    else:
        each = side_by_side([convert(member, view).stages for member in members])
    return Imported((*each, Median(model.estimator_weights_[: len(members)])))


def stacking(convert: Convert, model: Any, view: View) -> Imported:
    # The final estimator is a model of its own, whose inputs are the others' answers.
    answers = model.transform(view.see_sample())
    if hasattr(answers, "tocsc"):
        raise unsupported(model, "passthrough of sparse features")
    final = convert(model.final_estimator_, View.of(Sample(answers), ImportNotes()))
    if any(isinstance(stage, Forest) for stage in every_stage(final.stages)):
        view = replace(view, bit_exact=True)
    methods = [method for method in model.stack_method_ if method != "drop"]
    pairs = zip(model.estimators_, methods, strict=True)
    branches = [_response(convert(member, view), member, method) for member, method in pairs]
    if model.passthrough:
        branches.append(each_column(view))
    first = side_by_side(branches)
    return replace(final, scores=first + final.scores, own_decision=first + final.decision)


def _response(imported: Imported, member: Any, method: str) -> Stages:
    if method == "decision_function":
        return imported.decision
    if not is_classifier(member):
        return imported.stages
    if method == "predict":
        return (*imported.winner, linear(np.asarray(member.classes_, float)[:, None]))
    return imported.stages + ((linear([[0.0], [1.0]]),) if len(member.classes_) == 2 else ())
