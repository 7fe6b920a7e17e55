"""Models at the limits. Compiling and exporting verify them; the checks here are on fresh rows."""

import numpy as np
import pytest
from lightgbm import LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

import tocsin
from tocsin_firmware.options import Options
from tocsin_firmware.targets import TARGETS

RANDOM = np.random.default_rng(0)


def check(fitted, sample, fresh, targets=("c", "python", "onnx", "readable-python")):
    model = tocsin.compile(fitted, sample=sample)
    wanted = getattr(fitted, "predict_proba", fitted.predict)(fresh).reshape(len(fresh), -1)
    for target in targets:
        got = TARGETS[target].load(TARGETS[target].write(model.ir, Options()), model.ir, Options())(
            fresh
        )
        np.testing.assert_allclose(
            got, wanted, rtol=0, atol=1e-5 * np.abs(wanted).max(), err_msg=target
        )
    return model


def test_depth_200_and_beyond():
    rows = np.arange(1200, dtype=np.float32)[:, None]
    tree = DecisionTreeClassifier().fit(rows, np.arange(1200) % 2)
    assert tree.get_depth() > 1000
    check(tree, rows, rows + 0.25)


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(20),
        XGBClassifier(n_estimators=5),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
    ids=["forest", "xgboost", "linear"],
)
def test_3000_features(model):
    rows = RANDOM.normal(size=(350, 3000)).astype(np.float32)
    check(model.fit(rows[:300], rows[:300, -1] > rows[:300, 1500]), rows[:300], rows[300:])


def test_a_million_nodes_in_trees_too_wide_for_short_links():
    rows = RANDOM.normal(size=(130_000, 6)).astype(np.float32)
    forest = ExtraTreesRegressor(4, random_state=0).fit(rows, RANDOM.normal(size=len(rows)))
    assert sum(tree.tree_.node_count for tree in forest) > 1_000_000
    model = check(forest, rows, RANDOM.normal(size=(300, 6)).astype(np.float32), ("python", "onnx"))
    with pytest.raises(tocsin.CompileError, match="readable source is limited"):
        model.files("java")


@pytest.mark.parametrize(
    "model", [XGBRegressor(n_estimators=3), LGBMRegressor(verbose=-1), ExtraTreesRegressor(2)]
)
@pytest.mark.parametrize("constant", [0.0, -7.5])
def test_trees_that_are_all_one_leaf(model, constant):
    rows = RANDOM.normal(size=(50, 2)).astype(np.float32)
    check(model.fit(rows, np.full(50, constant)), rows, rows + 1)


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_tiny_and_huge_targets(scale):
    rows = RANDOM.normal(size=(300, 2)).astype(np.float32)
    check(ExtraTreesRegressor(5).fit(rows, scale * (5 + rows[:, 0])), rows, rows + 0.1)


def test_a_small_target_keeps_its_digits_beside_a_large_one():
    rows = RANDOM.normal(size=(300, 2)).astype(np.float32)
    fitted = ExtraTreesRegressor(3).fit(rows, (5 + rows) * [1e6, 1e-3])
    model = tocsin.compile(fitted, sample=rows)
    np.testing.assert_allclose(model.predict(rows + 0.1), fitted.predict(rows + 0.1), rtol=1e-5)


def test_many_classes():
    rows = RANDOM.normal(size=(900, 3)).astype(np.float32)
    check(RandomForestClassifier(5, max_depth=6).fit(rows, np.arange(900) % 37), rows, rows + 0.1)


def test_doubles_that_sit_on_thresholds_but_are_no_short_decimal():
    """Such as a level converted from feet. Rounded to float32, many cross their threshold."""
    rows = RANDOM.integers(0, 60, size=(2000, 2)) * 0.3048 / 7
    fitted = make_pipeline(StandardScaler(), XGBRegressor()).fit(rows, RANDOM.normal(size=2000))
    wanted = fitted.predict(rows)
    assert np.abs(fitted.predict(rows.astype(np.float32)) - wanted).max() > 0.01
    np.testing.assert_allclose(tocsin.compile(fitted, sample=rows).predict(rows), wanted, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_steep_isotonic_curve_sees_xgboosts_own_rounding(classes):
    rows = RANDOM.normal(size=(6000, 4)).astype(np.float32)
    labels = np.digitize(rows[:, 0] + RANDOM.normal(0, 0.2, 6000), np.arange(classes - 1))
    fitted = CalibratedClassifierCV(XGBClassifier(n_estimators=60), method="isotonic", cv=2).fit(
        rows, labels
    )
    curve = fitted.calibrated_classifiers_[0].calibrators[-1]
    assert (np.diff(curve.y_thresholds_) / np.diff(curve.X_thresholds_)).max() > 1e-5 / 6e-8
    check(fitted, rows, rows[:500] + np.float32(0.01))
