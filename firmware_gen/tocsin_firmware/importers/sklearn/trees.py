"""scikit-learn's trees, forests and gradient boosting."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import treelite
from sklearn.base import is_classifier
from sklearn.ensemble._iforest import _average_path_length

from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.forests import fold
from tocsin_firmware.importers.folding.library_forest import (
    InputRules,
    LibraryForest,
    from_sklearn,
    from_treelite,
)
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import (
    BOTH_CLASSES,
    Imported,
    kind_of,
    linear,
    logit_link,
    unsupported,
)
from tocsin_firmware.importers.sklearn.transformers import transformed
from tocsin_firmware.input_rows import is_sparse
from tocsin_firmware.ir import Apply, Forest, Threshold

_KINDS = ("DecisionTree", "ExtraTree")
TREES = [f"sklearn.{kind}{task}" for kind in _KINDS for task in ("Classifier", "Regressor")]


def node_values(tree: Any) -> Array:
    """Return a row for each node: its share of each class, or its mean of each target."""
    return np.asarray(tree.tree_.value.reshape(tree.tree_.node_count, -1))


def averaged(model: Any, forest: Forest, view: View) -> Imported:
    """Import trees whose leaves are the answer. Two classes need only the second's column."""
    if forest.width != 2 or not is_classifier(model):
        return Imported(fold(LibraryForest(forest), view))
    second = replace(forest, value=forest.value[:, 1:], bias=forest.bias[1:])
    return Imported(fold(LibraryForest(second), view), (BOTH_CLASSES,))


def forest(model: Any, view: View) -> Imported:
    """Import a forest, or a single tree."""
    members = getattr(model, "estimators_", [model])
    trees = from_sklearn(members, [node_values(tree) for tree in members])
    return averaged(model, replace(trees, divisor=float(len(members))), view)


def isolation(model: Any, view: View) -> Imported:
    """Import `IsolationForest`. Its anomaly score is the probability of the class -1."""
    lengths = zip(model._decision_path_lengths, model._average_path_length_per_tree, strict=True)
    depths = [(taken + to_come - 1.0)[:, None] for taken, to_come in lengths]
    shown = model.estimators_features_ if model._max_features != model.n_features_in_ else None
    trees = from_sklearn(model.estimators_, depths, shown)
    if is_sparse(view.see_sample(1)):  # then it compares a stored NaN as it would a number
        trees = replace(trees, nan_left=np.zeros_like(trees.nan_left))
    (usual_depth,) = _average_path_length([model._max_samples])
    scores = fold(LibraryForest(replace(trees, divisor=len(depths) * usual_depth)), view)
    link = (linear(-np.log(2)), Apply.EXP, linear([[1.0, -1.0]], [0.0, 1.0]))
    return Imported(scores, link, threshold=Threshold(1, 1 + float(model.offset_)))


def gradient_boosting(model: Any, view: View) -> Imported:
    start = model.init_
    is_constant = kind_of(start) == "sklearn.DummyRegressor" or (
        kind_of(start) == "sklearn.DummyClassifier" and start.strategy == "prior"
    )
    if start != "zero" and not is_constant:
        raise unsupported(model, f"init={type(start).__name__}")
    grown = copy.copy(model)
    grown.n_estimators = len(model.estimators_)  # fewer than asked for, if it stopped early
    library = from_treelite(lambda: treelite.sklearn.import_model(grown))
    scores = fold(library, view)
    if not is_classifier(model):
        return Imported(scores)
    steepness = 2.0 if model.loss == "exponential" else 1.0
    return Imported(scores, logit_link(len(library.forest.bias), steepness))


def histogram_boosting(model: Any, view: View) -> Imported:
    if not isinstance(model.loss, str):
        raise unsupported(model, "a custom loss")
    bare = copy.copy(model)
    if model._preprocessor is not None:  # it encodes categories and moves them to the front
        view, bare._preprocessor = transformed(view, model._preprocessor), None
    if not is_classifier(model):
        bare.loss = "squared_error"  # the link is added below
    library = from_treelite(lambda: treelite.sklearn.import_model(bare))
    scores = fold(library, view, InputRules(convert=np.asarray))
    if is_classifier(model):
        return Imported(scores, logit_link(len(library.forest.bias)))
    return Imported(scores, (Apply.EXP,) if model.loss in ("poisson", "gamma") else ())
