"""LightGBM's estimators and boosters."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import treelite

from tocsin_firmware import floats
from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.categories import Recoding, categorical_columns, paired
from tocsin_firmware.importers.folding.forests import fold
from tocsin_firmware.importers.folding.library_forest import InputRules, from_treelite
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, linear, logit_link, unsupported
from tocsin_firmware.ir import Apply, Stages

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as zero
_ZERO_IS_MISSING, _NAN_IS_MISSING = 1 << 2, 2 << 2  # bits of a split's decision_type
_BINARY = ("binary", "cross_entropy")
_CLASSIFIERS = (*_BINARY, "multiclass", "multiclassova")
_PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
_LOGGED = ("poisson", "gamma", "tweedie")


def _objective(booster: Any) -> list[str]:
    found = re.search(r"^objective=(.*)$", booster.model_to_string(num_iteration=1), re.MULTILINE)
    return found[1].split() if found else ["custom"]


def booster_signature(booster: Any) -> tuple[Any, Any, int]:
    """Return its classes or None, the names of its inputs, and their number."""
    classes = range(max(booster.num_model_per_iteration(), 2))
    classifies = _objective(booster)[0] in _CLASSIFIERS
    return classes if classifies else None, booster.feature_name(), booster.num_feature()


def booster_recoding(booster: Any, table: Any = None) -> Recoding:
    lists = booster.pandas_categorical or []
    columns = list(categorical_columns(table))
    if lists and not hasattr(table, "iloc"):
        text = booster.model_to_string(num_iteration=1)
        listed = re.search(r"^\[categorical_feature: ([\d,]+)\]", text, re.MULTILINE)
        columns = sorted(map(int, listed[1].split(","))) if listed else []
    return Recoding(paired(columns, lists), strict=False)


def booster_answer(booster: Any, table: Any) -> Array:
    if not hasattr(table, "iloc") and hasattr(table, "columns"):
        table = np.asarray(booster_recoding(booster).apply(table))
    return np.asarray(booster.predict(table))


def boosted_trees(model: Any, view: View) -> Imported:
    trees = getattr(model, "booster_", model)
    classifies = bool(booster_signature(trees)[0]) if trees is model else hasattr(model, "classes_")
    text = trees.model_to_string()  # up to the best iteration, as its own `predict` goes
    if re.search(r"^is_linear=1", text, re.MULTILINE):
        raise unsupported(model, "linear_tree=True")
    if getattr(model, "_other_params", {}).get("pred_early_stop"):
        raise unsupported(model, "pred_early_stop=True")
    link = _link(model, _objective(trees), trees.num_model_per_iteration(), classifies)
    text, zero_is_missing = _with_zero_as_nan(text)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "model.txt")).write_bytes(text.encode())
        library = from_treelite(lambda: treelite.frontend.load_lightgbm_model(path))
    rules = InputRules(
        convert=lambda values: np.where(np.abs(values) <= _ZERO, 0.0, values),
        missing=(0.0, 0.0),
        missing_in=zero_is_missing,
        least_category=float(floats.after(-1.0)),
    )
    if hasattr(seen := view.see_sample(1), "columns"):
        view = booster_recoding(trees, seen).seen_through(view)
    scores = fold(library, view, rules)
    # In forest mode its raw score is the trees' sum, though its prediction uses their mean.
    total = linear(np.eye(len(library.forest.bias)) * library.forest.divisor)
    return Imported(scores, link, (*scores, total))


def _link(model: Any, objective: list[str], outputs: int, classifies: bool) -> Stages:
    name, *settings = objective
    steepness = next((float(s[8:]) for s in settings if s.startswith("sigmoid:")), 1.0)
    if name == "multiclassova" and classifies:
        return (linear(np.eye(outputs) * steepness), Apply.SIGMOID)
    if name in _CLASSIFIERS and classifies:
        return logit_link(outputs, steepness)
    if name in _BINARY:
        return (linear(steepness), Apply.SIGMOID)
    if classifies or "sqrt" in settings or name not in _PLAIN + _LOGGED:
        raise unsupported(model, f"objective={' '.join(objective)!r}")
    return (Apply.EXP,) if name in _LOGGED else ()


def _with_zero_as_nan(text: str) -> tuple[str, frozenset[int]]:
    """treelite drops the default side of a split that takes zero for missing, so such splits are
    passed to it as ones on NaN, and their columns noted."""
    columns: set[int] = set()

    def rewrite(tree: re.Match[str]) -> str:
        kinds = np.array(tree[3].split(), int)
        zero = (kinds & _ZERO_IS_MISSING > 0) & (kinds & 1 == 0)
        columns.update(np.array(tree[1].split(), int)[zero].tolist())
        kinds[zero] += _NAN_IS_MISSING - _ZERO_IS_MISSING
        return f"split_feature={tree[1]}{tree[2]}{' '.join(map(str, kinds.tolist()))}"

    splits = r"^split_feature=(.*)(\n.*\n.*\ndecision_type=)(.*)"
    return re.sub(splits, rewrite, text, flags=re.MULTILINE), frozenset(columns)
