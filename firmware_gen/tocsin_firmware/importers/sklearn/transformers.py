"""scikit-learn's transformers: which input each output column comes from, and in what way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import inf, isnan
from typing import Any

import numpy as np

from tocsin_firmware import input_rows
from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import to_float32
from tocsin_firmware.importers.folding.view import Column, View
from tocsin_firmware.importers.parts import kind_of

Trace = Callable[[Any, Sequence[Column], View], list[Column]]


def pipeline_steps(pipeline: Any) -> list[Any]:
    """Return the steps that act when predicting. Samplers act only while fitting."""
    steps = [step for _, step in pipeline.steps]
    return [s for s in steps if s not in (None, "passthrough") and not hasattr(s, "fit_resample")]


def transformed(view: View, transformer: Any) -> View:
    return view.then(transformer.transform, _trace(transformer, view.columns, view))


def _trace(transformer: Any, columns: Sequence[Column], view: View) -> list[Column]:
    if transformer == "passthrough":
        return list(columns)
    if kind_of(transformer) not in TRANSFORMERS:
        raise CompileError(f"the transformer {type(transformer).__name__} is not supported")
    return TRANSFORMERS[kind_of(transformer)](transformer, columns, view)


def _rescaled(
    columns: Sequence[Column], scale: Any, shift: Any, clip: tuple[float, float] | None = None
) -> list[Column]:
    found = []
    scales, shifts = (np.broadcast_to(v, len(columns)).tolist() for v in (scale, shift))
    for old, times, plus in zip(columns, scales, shifts, strict=True):
        if isnan(times) or isnan(plus):  # fitted on nothing but NaN, so that is all it gives
            found.append(replace(old, keys=to_float32([]) if old.keys is None else old.keys))
            continue
        new = replace(old, scale=old.scale * times, shift=old.shift * times + plus)
        if clip:
            low, high = ((limit - new.shift) / new.scale for limit in clip)
            new = replace(new, low=max(new.low, low), high=min(new.high, high))
        found.append(new)
    return found


def _centred(columns: Sequence[Column], centre: Any, spread: Any) -> list[Column]:
    scale = 1.0 if spread is None else 1.0 / np.asarray(spread, np.float64)
    return _rescaled(columns, scale, 0.0 if centre is None else -np.asarray(centre, float) * scale)


def _standard(scaler: Any, columns: Sequence[Column], _: View) -> list[Column]:
    return _centred(columns, scaler.mean_ if scaler.with_mean else None, scaler.scale_)


def _robust(scaler: Any, columns: Sequence[Column], _: View) -> list[Column]:
    return _centred(columns, scaler.center_, scaler.scale_)


def _min_max(scaler: Any, columns: Sequence[Column], _: View) -> list[Column]:
    clip = scaler.feature_range if scaler.clip else None
    return _rescaled(columns, scaler.scale_, scaler.min_, clip)


def _max_abs(scaler: Any, columns: Sequence[Column], _: View) -> list[Column]:
    scale = 1.0 / scaler.scale_.astype(np.float64)
    return _rescaled(columns, scale, 0.0, (-1.0, 1.0) if scaler.clip else None)


def _marked(imputer: Any, columns: Sequence[Column], view: View) -> list[Column]:
    """Return the columns, with the imputer's marker for missing noted if it is a value."""
    if input_rows.is_absent(imputer.missing_values):
        return list(columns)
    found = []
    for column in columns:
        if column.keys is None:
            if not column.is_unscaled or not isnan(column.blank):
                raise CompileError(
                    f"{type(imputer).__name__}(missing_values={imputer.missing_values!r}) "
                    "must come before any scaler or other imputer"
                )
            (blank,) = view.sample.keys(column.source, [imputer.missing_values])
            column = replace(column, blank=float(blank))
        found.append(column)
    return found


def _indicator(indicator: Any, columns: Sequence[Column], view: View) -> list[Column]:
    marked = _marked(indicator, columns, view)
    return [marked[at].with_keys([]) for at in indicator.features_]


def _imputer(imputer: Any, columns: Sequence[Column], view: View) -> list[Column]:
    pairs = zip(_marked(imputer, columns, view), imputer.statistics_, strict=True)
    kept = [c for c, fill in pairs if imputer.keep_empty_features or not input_rows.is_absent(fill)]
    return kept + (_indicator(imputer.indicator_, columns, view) if imputer.add_indicator else [])


def _encoded(encoder: Any, columns: Sequence[Column], view: View, widths: Any = 1) -> list[Column]:
    found: list[Column] = []
    widths = np.broadcast_to(widths, len(columns))
    for column, categories, width in zip(columns, encoder.categories_, widths, strict=True):
        found += [view.with_categories(column, categories)] * width
    return found


def _one_hot(encoder: Any, columns: Sequence[Column], view: View) -> list[Column]:
    return _encoded(encoder, columns, view, encoder._n_features_outs)


def _target(encoder: Any, columns: Sequence[Column], view: View) -> list[Column]:
    return _encoded(encoder, columns, view, len(encoder.encodings_) // len(columns))


def _profiles(encoder: Any, columns: Sequence[Column], view: View) -> list[Column]:
    """Trace Tocsin's profile encoder, which is given every column but reads only its own."""
    own = [columns[at] for at in encoder.columns]
    return _encoded(encoder, own, view, [table.shape[1] for table in encoder.tables_])


def _selector(selector: Any, columns: Sequence[Column], _: View) -> list[Column]:
    return [columns[at] for at in selector.get_support(indices=True)]


def _function(transformer: Any, columns: Sequence[Column], _: View) -> list[Column]:
    # A fitted ColumnTransformer's "passthrough", and histogram boosting's own check of its input.
    function = getattr(transformer.func, "func", transformer.func)
    if function is not None and getattr(function, "__module__", "") != "sklearn.utils.validation":
        raise CompileError("FunctionTransformer with a function is not supported")
    return list(columns)


def _chain(pipeline: Any, columns: Sequence[Column], view: View) -> list[Column]:
    for step in pipeline_steps(pipeline):
        columns = _trace(step, columns, view)
    return list(columns)


def _by_column(transformer: Any, columns: Sequence[Column], view: View) -> list[Column]:
    view.notes.columns_differ = True
    found = []
    for name, part, _ in transformer.transformers_:
        chosen = [columns[at] for at in transformer._transformer_to_input_indices[name]]
        if part != "drop" and chosen:
            weight = (transformer.transformer_weights or {}).get(name, 1.0)
            if not 0 < weight < inf:
                raise CompileError("ColumnTransformer's transformer_weights must be positive")
            found += _rescaled(_trace(part, chosen, view), weight, 0.0)
    return found


_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)

TRANSFORMERS: dict[str, Trace] = {
    "sklearn.StandardScaler": _standard,
    "sklearn.RobustScaler": _robust,
    "sklearn.MinMaxScaler": _min_max,
    "sklearn.MaxAbsScaler": _max_abs,
    "sklearn.SimpleImputer": _imputer,
    "sklearn.MissingIndicator": _indicator,
    "sklearn.OneHotEncoder": _one_hot,
    "sklearn.OrdinalEncoder": _encoded,
    "sklearn.TargetEncoder": _target,
    "sklearn.FunctionTransformer": _function,
    "sklearn.Pipeline": _chain,
    "imblearn.Pipeline": _chain,
    "sklearn.ColumnTransformer": _by_column,
    "tocsin.Profiles": _profiles,
    "tocsin.TrimmedScaler": _min_max,
    **{f"sklearn.{name}": _selector for name in _SELECTORS.split()},
}
