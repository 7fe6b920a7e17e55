"""scikit-learn's transformers: which input each output column comes from, and in what way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from math import inf, isnan
from typing import Any

import numpy as np

from tocsin_firmware import floats, input_rows
from tocsin_firmware.errors import CompileError
from tocsin_firmware.floats import to_float32
from tocsin_firmware.importers.folding.functions import FUNCTIONS
from tocsin_firmware.importers.folding.library_forest import single_precision
from tocsin_firmware.importers.folding.sums import each_column, weighted_sum
from tocsin_firmware.importers.folding.thresholds import last_at_most
from tocsin_firmware.importers.folding.view import Column, Computed, View
from tocsin_firmware.importers.parts import kind_of
from tocsin_firmware.ir import Product, Stages

Trace = Callable[[Any, View], list[Column]]


def pipeline_steps(pipeline: Any) -> list[Any]:
    """Return the steps that act when predicting. Samplers act only while fitting."""
    steps = [step for _, step in pipeline.steps]
    return [s for s in steps if s not in (None, "passthrough") and not hasattr(s, "fit_resample")]


def transformed(view: View, transformer: Any) -> View:
    if transformer == "passthrough":
        return view
    if kind_of(transformer) not in TRANSFORMERS:
        raise CompileError(f"the transformer {type(transformer).__name__} is not supported")
    return view.then(transformer.transform, TRANSFORMERS[kind_of(transformer)](transformer, view))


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


def _standard(scaler: Any, view: View) -> list[Column]:
    return _centred(view.columns, scaler.mean_ if scaler.with_mean else None, scaler.scale_)


def _robust(scaler: Any, view: View) -> list[Column]:
    return _centred(view.columns, scaler.center_, scaler.scale_)


def _min_max(scaler: Any, view: View) -> list[Column]:
    clip = scaler.feature_range if scaler.clip else None
    return _rescaled(view.columns, scaler.scale_, scaler.min_, clip)


def _max_abs(scaler: Any, view: View) -> list[Column]:
    scale = 1.0 / scaler.scale_.astype(np.float64)
    return _rescaled(view.columns, scale, 0.0, (-1.0, 1.0) if scaler.clip else None)


def _marked(imputer: Any, view: View) -> list[Column]:
    """Return the columns, with the imputer's marker for missing noted if it is a value."""
    if input_rows.is_absent(imputer.missing_values):
        return list(view.columns)
    found = []
    for column in view.columns:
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


def _indicator(indicator: Any, view: View) -> list[Column]:
    marked = _marked(indicator, view)
    if any(marked[at].function or marked[at].computed for at in indicator.features_):
        raise CompileError("an indicator of missing values must come before any function or PCA")
    return [marked[at].with_keys([]) for at in indicator.features_]


def _imputer(imputer: Any, view: View) -> list[Column]:
    pairs = zip(_marked(imputer, view), imputer.statistics_, strict=True)
    kept = [c for c, fill in pairs if imputer.keep_empty_features or not input_rows.is_absent(fill)]
    return kept + (_indicator(imputer.indicator_, view) if imputer.add_indicator else [])


def _encoded(encoder: Any, view: View, widths: Any = 1) -> list[Column]:
    found: list[Column] = []
    widths = np.broadcast_to(widths, len(view.columns))
    for column, categories, width in zip(view.columns, encoder.categories_, widths, strict=True):
        found += [view.with_categories(column, categories)] * width
    return found


def _one_hot(encoder: Any, view: View) -> list[Column]:
    return _encoded(encoder, view, encoder._n_features_outs)


def _target(encoder: Any, view: View) -> list[Column]:
    return _encoded(encoder, view, len(encoder.encodings_) // len(view.columns))


def _profiles(encoder: Any, view: View) -> list[Column]:
    """Trace Tocsin's profile encoder, which is given every column but reads only its own."""
    widths = [table.shape[1] for table in encoder.tables_]
    return _encoded(encoder, view.only(encoder.columns), widths)


def _bins(binner: Any, view: View) -> list[Column]:
    found: list[Column] = []
    convert = single_precision if binner.dtype == np.float32 else np.asarray
    for at, (column, edges) in enumerate(zip(view.columns, binner.bin_edges_, strict=True)):
        if column.computed:
            raise CompileError("KBinsDiscretizer after PCA or a polynomial is not supported")
        if column.keys is None:
            below = np.nextafter(edges[1:-1].astype(np.float64), -inf)
            last = last_at_most(view, np.full(len(below), at), below, convert)
            cuts = floats.at_position(last).tolist()
            if column.function:
                cuts += [column.function.undefined[1], column.function.least]
            column = replace(column.with_keys([]), cuts=tuple(cuts))
        found += [column] * (1 if binner.encode == "ordinal" else len(edges) - 1)
    return found


def _computed(stages: Stages, width: int, view: View) -> list[Column]:
    computed = Computed(stages)
    return [Column(view.columns[0].source, computed=computed, output=at) for at in range(width)]


def _components(pca: Any, view: View) -> list[Column]:
    weights = pca.components_.T.astype(np.float64)
    if pca.whiten:
        deviations = np.sqrt(pca.explained_variance_)
        weights = weights / np.maximum(deviations, np.finfo(deviations.dtype).eps)
    return _computed(weighted_sum(view, weights, -pca.mean_ @ weights), weights.shape[1], view)


def _polynomial(transformer: Any, view: View) -> list[Column]:
    """Trace `PolynomialFeatures`. A term of degree 1 stays the column that it was."""
    terms = [tuple(np.repeat(range(len(row)), row).tolist()) for row in transformer.powers_]
    mixed = tuple(term for term in terms if len(term) != 1)
    products = iter(_computed((*each_column(view), Product(mixed)), len(mixed), view))
    return [view.columns[term[0]] if len(term) == 1 else next(products) for term in terms]


def _selector(selector: Any, view: View) -> list[Column]:
    return [view.columns[at] for at in selector.get_support(indices=True)]


def _function(transformer: Any, view: View) -> list[Column]:
    # A fitted ColumnTransformer's "passthrough", and histogram boosting's own check of its input.
    inner = getattr(transformer.func, "func", transformer.func)
    if inner is None or getattr(inner, "__module__", "") == "sklearn.utils.validation":
        return list(view.columns)
    if transformer.func not in FUNCTIONS or transformer.kw_args:
        raise CompileError("FunctionTransformer is supported only with numpy's log, log1p or sqrt")
    function, found = FUNCTIONS[transformer.func], []
    for column in view.columns:
        if column.keys is None:
            if not column.is_unscaled or not isnan(column.blank):
                raise CompileError(
                    f"FunctionTransformer({transformer.func.__name__}) must come before any "
                    "scaler, other function, or imputer with its own missing_values"
                )
            column = replace(column, function=function)
            for first, last in (function.undefined, (function.least, function.least)):
                view.notes.undefined.add((column.source, first, last))
                view.probe(column.source, floats.to_float32([first, last]))
        found.append(column)
    return found


def _chain(pipeline: Any, view: View) -> list[Column]:
    return list(reduce(transformed, pipeline_steps(pipeline), view).columns)


def _by_column(transformer: Any, view: View) -> list[Column]:
    view.notes.columns_differ = True
    found = []
    for name, part, _ in transformer.transformers_:
        chosen = transformer._transformer_to_input_indices[name]
        if part != "drop" and chosen:
            weight = (transformer.transformer_weights or {}).get(name, 1.0)
            if not 0 < weight < inf:
                raise CompileError("ColumnTransformer's transformer_weights must be positive")
            found += _rescaled(transformed(view.only(chosen), part).columns, weight, 0.0)
    return found


_SELECTORS = (
    "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe SelectKBest "
    "SelectPercentile SequentialFeatureSelector VarianceThreshold"
)

SCALERS: dict[str, Trace] = {
    "sklearn.StandardScaler": _standard,
    "sklearn.RobustScaler": _robust,
    "sklearn.MinMaxScaler": _min_max,
    "sklearn.MaxAbsScaler": _max_abs,
}
TRANSFORMERS: dict[str, Trace] = {
    **SCALERS,
    "sklearn.SimpleImputer": _imputer,
    "sklearn.MissingIndicator": _indicator,
    "sklearn.OneHotEncoder": _one_hot,
    "sklearn.OrdinalEncoder": _encoded,
    "sklearn.TargetEncoder": _target,
    "sklearn.KBinsDiscretizer": _bins,
    "sklearn.PCA": _components,
    "sklearn.PolynomialFeatures": _polynomial,
    "sklearn.FunctionTransformer": _function,
    "sklearn.Pipeline": _chain,
    "imblearn.Pipeline": _chain,
    "sklearn.ColumnTransformer": _by_column,
    "tocsin.Profiles": _profiles,
    "tocsin.TrimmedScaler": _min_max,
    **{f"sklearn.{name}": _selector for name in _SELECTORS.split()},
}
