"""Exact or refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import tocsin
from tests.support import zoo
from tocsin_firmware import floats, passes
from tocsin_firmware.importers import registry
from tocsin_firmware.ir import Threshold
from tocsin_firmware.targets import TARGETS

X, Y = zoo.INPUTS["plain"], zoo.TARGETS["two"]
_QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]}


def corrupted(stages, what, pick):
    def corrupt(forest):
        if what == "leaf":
            value = forest.value.copy()
            value[pick(np.flatnonzero(forest.feature < 0))] += 0.01 * forest.divisor
            return replace(forest, value=value)
        # Of the splits that lead to two leaves, one where the leaves differ.
        last = np.flatnonzero(
            (forest.feature >= 0)
            & (forest.feature[forest.left] < 0)
            & (forest.feature[forest.right] < 0)
        )
        node = pick(
            last[
                np.abs(forest.value[forest.left[last]] - forest.value[forest.right[last]]).max(
                    axis=1
                )
                > 0
            ]
        )
        threshold, nan_left = forest.threshold.copy(), forest.nan_left.copy()
        if what == "missing":
            nan_left[pick(forest.roots)] ^= True  # lower down, NaN may never arrive
        else:
            threshold[node] = getattr(floats, what)(threshold[node])
        return replace(forest, threshold=threshold, nan_left=nan_left)

    return passes.each_forest(stages, corrupt)


@pytest.mark.parametrize(
    "pick", [min, max, lambda nodes: nodes[len(nodes) // 2]], ids=["first", "last", "middle"]
)
@pytest.mark.parametrize("what", ["after", "before", "missing", "leaf"])
@pytest.mark.parametrize("name", ["xgb-regressor", "lgb-regressor", "extra-trees-regressor"])
def test_a_threshold_one_float_out_or_a_wrong_leaf_is_caught(name, what, pick, monkeypatch):
    """The fault is put into the importer, and the sample is too small to come across it."""
    fitted, sample = zoo.fitted(name)
    kind = registry.kind_of(fitted)

    def faulty(model, view, sound=registry.IMPORTERS[kind]):
        imported = sound(model, view)
        return replace(imported, scores=corrupted(imported.scores, what, pick))

    monkeypatch.setitem(registry.IMPORTERS, kind, faulty)
    with pytest.raises(tocsin.CompileError, match="the compiled C differs from the library"):
        tocsin.compile(fitted, sample=sample[:2])


def test_a_wrong_decision_threshold_is_caught(monkeypatch):
    def faulty(model, view, sound=registry.IMPORTERS["sklearn.IsolationForest"]):
        return replace(sound(model, view), threshold=Threshold(1, 0.55))

    monkeypatch.setitem(registry.IMPORTERS, "sklearn.IsolationForest", faulty)
    with pytest.raises(tocsin.CompileError, match="labels do not follow from its threshold"):
        tocsin.compile(*zoo.fitted("isolation"))


@pytest.mark.parametrize("target", TARGETS)
def test_an_export_that_is_wrong_is_not_written(target):
    model = tocsin.compile(*zoo.fitted("tree-regressor"))
    (forest,) = model.ir.stages
    model.ir = replace(model.ir, stages=(replace(forest, value=np.roll(forest.value, 1)),))
    with pytest.raises(tocsin.CompileError, match=f"the compiled {target} differs"):
        model.export(target, "out", name="wrong")
    assert not Path("out").exists()


class Subclassed(LinearRegression):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (KNeighborsRegressor(), "KNeighborsRegressor is not supported"),
        (Subclassed(), "Subclassed is not supported"),
        (SVC(probability=True), "use CalibratedClassifierCV"),
        (SVC(kernel=lambda a, b: a @ b.T, max_iter=5), "custom kernel"),
        (TransformedTargetRegressor(func=np.sinh, inverse_func=np.arcsinh), "inverse_func"),
        (make_pipeline(PCA(2), preprocessing.KBinsDiscretizer(), LinearRegression()), "after PCA"),
        (
            make_pipeline(
                preprocessing.MinMaxScaler(),
                preprocessing.FunctionTransformer(np.sqrt),
                LinearRegression(),
            ),
            "must come before any scaler",
        ),
        (ensemble.BaggingRegressor(KNeighborsRegressor(), 2), "KNeighborsRegressor"),
        (make_pipeline(preprocessing.Normalizer(), LinearRegression()), "transformer Normalizer"),
        (
            make_pipeline(preprocessing.FunctionTransformer(np.abs), LinearRegression()),
            "FunctionTransformer",
        ),
        (
            make_pipeline(
                preprocessing.StandardScaler(), preprocessing.OneHotEncoder(), LinearRegression()
            ),
            "scaled and then encoded",
        ),
        (
            ensemble.GradientBoostingRegressor(init=LinearRegression(), n_estimators=2),
            "init=LinearRegression",
        ),
        (
            CalibratedClassifierCV(LogisticRegression(), method="temperature"),
            "method='temperature'",
        ),
        (XGBRegressor(booster="gblinear", n_estimators=2), "booster='gblinear'"),
        (XGBRegressor(objective="binary:hinge", n_estimators=2), "objective='binary:hinge'"),
        (
            XGBRegressor(objective=lambda y, p: (p - y, p * 0 + 1), n_estimators=2),
            "custom objective",
        ),
        (LGBMRegressor(linear_tree=True, n_estimators=2, verbose=-1), "linear_tree=True"),
        (LGBMRegressor(reg_sqrt=True, n_estimators=2, verbose=-1), "regression sqrt"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_anything_else_is_refused_by_name(model, message):
    with pytest.raises(tocsin.CompileError, match=message):
        tocsin.compile(model.fit(X, Y), sample=X)


@pytest.mark.parametrize(
    "model",
    [
        XGBClassifier(n_estimators=2),
        MLPClassifier(2, max_iter=2),
        RidgeClassifier(),
        OneVsRestClassifier(LogisticRegression()),
        ensemble.RandomForestClassifier(2),
        MultiOutputRegressor(XGBRegressor(**_QUANTILES, n_estimators=2)),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_several_labels_and_tables_of_outputs(model):
    with pytest.raises(tocsin.CompileError, match=r"several (targets|outputs)"):
        tocsin.compile(model.fit(X, np.column_stack([Y, 1 - Y])), sample=X)


def test_a_model_or_sample_that_cannot_be_right():
    logistic, frame = zoo.fitted("logistic")[0], zoo.INPUTS["frame"][zoo.NUMBERS]
    for model, sample, message in [
        (LogisticRegression(), X, "not fitted"),
        (XGBRegressor(), X, "not fitted"),
        (None, X, "NoneType is not supported"),
        (logistic, X[:, :3], "3 columns, not 5"),
        (logistic, X[:0], r"its shape is \(0, 5\)"),
        (logistic, X[0], r"its shape is \(5,\)"),
        (logistic, zoo.INPUTS["gappy"], "rejects the sample.*NaN"),
        (
            LGBMRegressor(verbose=-1).fit(frame, Y),
            frame.iloc[:, ::-1],
            "in the order level, pressure",
        ),
        (ensemble.RandomForestClassifier(2).fit(X, Y * 0), X, "only one class"),
        (zoo.fitted("one-hot-linear")[0], None, "sample"),
    ]:
        with pytest.raises(tocsin.CompileError, match=message):
            tocsin.compile(model, sample=sample)


def test_a_model_that_tells_a_stored_nan_from_an_absent_cell():
    fitted = make_pipeline(SimpleImputer(), XGBRegressor(n_estimators=5))
    with pytest.raises(tocsin.CompileError, match="tells absent cells, zeros and NaN apart"):
        tocsin.compile(fitted.fit(zoo.INPUTS["sparse"], Y), sample=zoo.INPUTS["sparse"])


def test_a_model_that_float32_inputs_cannot_serve():
    seconds = 1.7e9 + np.arange(400.0)[:, None]
    fitted = LGBMRegressor(verbose=-1).fit(seconds, np.arange(400))
    with pytest.raises(
        tocsin.CompileError, match=r"(?s)differs from the library.* of the sample.*float32"
    ):
        tocsin.compile(fitted, sample=seconds)
