"""Fitted models from files. A pickle can run code as it loads, so it must be asked for."""

import json
import zipfile
from importlib import import_module
from pathlib import Path
from typing import Any

from tocsin_firmware.errors import CompileError

MAX_FILE_BYTES = 2 << 30
_PICKLE_STARTS = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")  # joblib may compress one
_LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm")
_SCORES = "sklearn.feature_selection."
_HARMLESS = {
    "collections.OrderedDict",
    "collections.defaultdict",
    "functools.partial",
    "numpy.dtype",
    "scipy.interpolate._interpolate.interp1d",
    *(f"{_SCORES}_univariate_selection.{name}" for name in ("chi2", "f_classif", "f_regression")),
    *(f"{_SCORES}_mutual_info.mutual_info_{task}" for task in ("classif", "regression")),
    "sklearn.utils.validation.check_array",
}


def load_model_file(path: Path, allow_pickle: bool = False) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise CompileError(f"it is over {MAX_FILE_BYTES >> 30} GiB, the limit for a model file")
    is_pickle = start.startswith(_PICKLE_STARTS)
    if is_pickle and not allow_pickle:
        raise CompileError(
            "it looks like a pickle, which can run any code as it loads; "
            "if you trust it, add --allow-pickle (allow_pickle=True), or else save it with skops"
        )
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if is_pickle:
        load = import_module("joblib").load
    elif zipfile.is_zipfile(path):
        load = _skops
    elif text.startswith((b"{", b"tree")):
        load = _xgboost if text.startswith(b"{") else _lightgbm
    else:
        raise CompileError("it is no XGBoost (.json, .ubj), LightGBM (.txt) or skops model file")
    try:
        return load(path)
    except CompileError:
        raise
    except Exception as error:  # each library has its own kinds
        reason = (str(error).splitlines() or [type(error).__name__])[0].rpartition(": ")[2]
        raise CompileError(f"it cannot be loaded as a model: {reason:.200}") from None


def _xgboost(path: Path) -> Any:
    import xgboost

    content = bytearray(path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip())
    booster = xgboost.Booster(model_file=content)
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    # Loaded as the estimator that saved it, it would stop at its best iteration.
    if kind and booster.attr("best_iteration"):
        return booster[: booster.best_iteration + 1]
    return booster


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = path.read_text("utf-8-sig").lstrip()
    if "\nend of trees" not in text:
        raise CompileError("it is a LightGBM model that was cut short; copy it again")
    # With these sizes LightGBM parses on threads, where any error aborts the whole process.
    lines = [line for line in text.split("\n") if not line.startswith("tree_sizes=")]
    return lightgbm.Booster(model_str="\n".join(lines))


def _skops(path: Path) -> Any:
    from skops import io

    unknown = io.get_untrusted_types(file=path)
    for name in unknown:
        module, _, member = name.rpartition(".")
        in_library = module.partition(".")[0] in _LIBRARIES and "__" not in name
        is_metric = module == "sklearn.metrics._classification" and member.endswith("_score")
        if (
            name not in _HARMLESS
            and not is_metric
            and not (in_library and isinstance(getattr(import_module(module), member, None), type))
        ):
            raise CompileError(f"it holds {name}, which is no part of a supported model")
    return io.load(path, trusted=unknown)
