"""XGBoost's estimators and boosters."""

import json
from collections.abc import Sequence
from itertools import pairwise
from math import isnan, nan
from typing import Any

import numpy as np
import treelite

from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import Array, to_float32
from tocsin_firmware.importers import xgboost_rounding
from tocsin_firmware.importers.folding.categories import Recoding, categorical_columns
from tocsin_firmware.importers.folding.forests import fold
from tocsin_firmware.importers.folding.library_forest import InputRules, from_treelite
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, logit_link, unsupported
from tocsin_firmware.input_rows import is_frame, is_sparse
from tocsin_firmware.ir import Apply, Stages

_CLASSIFIERS = ("binary:logistic", "multi:softprob", "multi:softmax")
_PLAIN = ("squarederror", "squaredlogerror", "pseudohubererror", "absoluteerror", "quantileerror")
_LINKS: dict[str, Stages] = {
    **{f"reg:{name}": () for name in _PLAIN},
    **dict.fromkeys(("reg:logistic", "binary:logistic"), (Apply.SIGMOID,)),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), (Apply.EXP,)),
}


def _learner(booster: Any) -> Any:
    return json.loads(booster.save_config())["learner"]


def booster_signature(booster: Any) -> tuple[Any, Any, int]:
    """Return its classes or None, the names of its inputs or None, and their number."""
    learner = _learner(booster)
    classes = range(max(int(learner["learner_model_param"]["num_class"]), 2))
    classifies = learner["objective"]["name"] in _CLASSIFIERS
    return classes if classifies else None, booster.feature_names or None, booster.num_features()


def booster_recoding(booster: Any, table: Any = None) -> Recoding:
    trained: dict[int, Sequence[Any]] = {}
    if "c" in (booster.feature_types or ()):
        stored = _trees_in(json.loads(booster.save_raw("json"))).get("cats", {"enc": []})
        for at, entry in enumerate(stored["enc"]):
            if entry["values"]:
                trained[at] = _names(entry, categorical_columns(table).get(at))
    return Recoding(trained, strict=True)


def _trees_in(saved: Any) -> Any:
    booster = saved["learner"]["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _names(entry: Any, in_sample: list[Any] | None) -> list[Any]:
    if "offsets" not in entry:
        return list(entry["values"])
    if min(entry["values"]) >= 0:
        return [bytes(entry["values"][a:b]).decode() for a, b in pairwise(entry["offsets"])]
    # XGBoost stores names that are not ASCII cut short, so only a sample can tell what they were.
    if in_sample is None or len(in_sample) != len(entry["offsets"]) - 1:
        raise CompileError("give a pandas sample with the categories that the model was fitted on")
    return in_sample


def booster_answer(booster: Any, table: Any) -> Array:
    import xgboost

    kinds = None
    if not hasattr(table, "iloc") and not is_sparse(table):
        kinds = booster.feature_types
        table = np.asarray(booster_recoding(booster).apply(table) if is_frame(table) else table)
    matrix = xgboost.DMatrix(table, feature_types=kinds, enable_categorical=True)
    if _learner(booster)["objective"]["name"] != "multi:softmax":
        return np.asarray(booster.predict(matrix, validate_features=False))
    scores = booster.predict(matrix, validate_features=False, output_margin=True).astype(float)
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def estimator(model: Any, view: View) -> Imported:
    trees = model.get_booster()
    if callable(model.objective):
        raise unsupported(model, "a custom objective")
    if trees.attr("best_iteration") is not None and model.booster != "gblinear":
        trees = trees[: model.best_iteration + 1]  # as its own `predict` does
    missing = nan if model.missing is None else float(model.missing)
    return _imported(model, trees, view, missing, hasattr(model, "predict_proba"))


def booster(model: Any, view: View) -> Imported:
    return _imported(model, model, view, nan, bool(booster_signature(model)[0]))


def _imported(model: Any, trees: Any, view: View, missing: float, classifies: bool) -> Imported:
    learner = _learner(trees)
    objective = learner["objective"]["name"]
    if learner["gradient_booster"]["name"] == "gblinear":
        raise unsupported(model, "booster='gblinear'")
    if objective not in (_CLASSIFIERS if classifies else _LINKS):
        raise unsupported(model, f"objective={objective!r}")
    if classifies and learner["learner_model_param"]["num_target"] != "1":
        raise unsupported(model, "several targets")
    if "c" in (trees.feature_types or ()):
        view = booster_recoding(trees, view.see_sample(1)).seen_through(view)
        saved = json.loads(trees.save_raw("json"))
        _trees_in(saved).pop("cats", None)  # treelite refuses them, and they are applied above
        library = from_treelite(lambda: treelite.frontend.from_xgboost_json(json.dumps(saved)))
    else:
        library = from_treelite(lambda: treelite.frontend.from_xgboost(trees))
    marker = float(to_float32(missing))
    blanks = None if isnan(missing) else (marker, marker)
    rules = InputRules(missing=blanks, absent=nan, splits_at_values=True)
    link = logit_link(len(library.forest.bias)) if classifies else _LINKS[objective]
    starts = library.forest.bias
    if not view.bit_exact or library.forest.width > 1 or not (classifies or link == ()):
        return Imported(fold(library, view, rules), link)
    if objective == "binary:logistic":
        base_score = float(learner["learner_model_param"]["base_score"].strip("[]"))
        starts = np.array([xgboost_rounding.logit(base_score)])
    scores = xgboost_rounding.margins(library, view, rules, starts)
    return Imported(scores, xgboost_rounding.probabilities(len(starts)) if classifies else ())
