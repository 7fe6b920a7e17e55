"""Every kind of estimator that compiles, by library and class name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from tocsin_firmware.errors import CompileError
from tocsin_firmware.importers import forecasts, lightgbm, places, torch, xgboost
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import Imported, kind_of
from tocsin_firmware.importers.sklearn import ensembles, linear, svm, trees, wrappers
from tocsin_firmware.importers.sklearn.transformers import pipeline_steps, transformed

Importer = Callable[[Any, View], Imported]


def convert(estimator: Any, view: View) -> Imported:
    return importer_for(estimator)(estimator, view)


def importer_for(estimator: Any) -> Importer:
    name = type(estimator).__name__
    if kind_of(estimator) not in IMPORTERS:
        raise CompileError(f"{name} is not supported; docs/compiler.md lists the models that are")
    try:
        if hasattr(estimator, "fit"):
            check_is_fitted(estimator)
    except NotFittedError:
        raise CompileError(f"this {name} is not fitted; call fit first") from None
    return IMPORTERS[kind_of(estimator)]


def _pipeline(pipeline: Any, view: View) -> Imported:
    *transformers, last = pipeline_steps(pipeline)
    for transformer in transformers:
        view = transformed(view, transformer)
    return convert(last, view)


def _both(stem: str, importer: Importer) -> dict[str, Importer]:
    return {f"{stem}Classifier": importer, f"{stem}Regressor": importer}


def _each(names: str, importer: Importer) -> dict[str, Importer]:
    return {f"sklearn.{name}": importer for name in names.split()}


_LINEAR = """
    ARDRegression BayesianRidge ElasticNet ElasticNetCV HuberRegressor Lars LarsCV Lasso LassoCV
    LassoLars LassoLarsCV LassoLarsIC LinearRegression LinearSVR MultiTaskElasticNet
    MultiTaskElasticNetCV MultiTaskLasso MultiTaskLassoCV OrthogonalMatchingPursuit
    OrthogonalMatchingPursuitCV QuantileRegressor Ridge RidgeCV SGDRegressor TheilSenRegressor
"""
_THRESHOLDED = "FixedThresholdClassifier TunedThresholdClassifierCV"

IMPORTERS: dict[str, Importer] = {
    "sklearn.Pipeline": _pipeline,
    "imblearn.Pipeline": _pipeline,
    **_each("LogisticRegression LogisticRegressionCV LinearDiscriminantAnalysis", linear.logistic),
    **_each("LinearSVC Perceptron RidgeClassifier RidgeClassifierCV", linear.by_sign),
    **_each(_LINEAR, linear.regression),
    **_each("GammaRegressor PoissonRegressor TweedieRegressor", linear.generalised),
    "sklearn.SGDClassifier": linear.stochastic,
    "sklearn.GaussianNB": linear.naive_bayes,
    **_each("SVC NuSVC", svm.classifier),
    **_each("SVR NuSVR", svm.regressor),
    "sklearn.IsolationForest": trees.isolation,
    **dict.fromkeys(trees.TREES, trees.forest),
    **_both("sklearn.RandomForest", trees.forest),
    **_both("sklearn.ExtraTrees", trees.forest),
    **_both("sklearn.GradientBoosting", trees.gradient_boosting),
    **_both("sklearn.HistGradientBoosting", trees.histogram_boosting),
    **_both("sklearn.MLP", linear.perceptron),
    **_both("sklearn.Voting", partial(ensembles.voting, convert)),
    **_both("sklearn.Bagging", partial(ensembles.bagging, convert)),
    **_both("sklearn.Stacking", partial(ensembles.stacking, convert)),
    "sklearn.AdaBoostClassifier": partial(ensembles.adaboost_classifier, convert),
    "sklearn.AdaBoostRegressor": partial(ensembles.adaboost_regressor, convert),
    "sklearn.CalibratedClassifierCV": partial(wrappers.calibrated, convert),
    "sklearn.MultiOutputRegressor": partial(wrappers.multi_output, convert),
    "sklearn.OneVsRestClassifier": partial(wrappers.one_against_rest, convert),
    **_each(_THRESHOLDED, partial(wrappers.thresholded, convert)),
    "sklearn.TransformedTargetRegressor": partial(wrappers.transformed_target, convert),
    "sklearn.RANSACRegressor": partial(wrappers.wrapped, "estimator_", convert),
    "sklearn.FrozenEstimator": partial(wrappers.wrapped, "estimator", convert),
    "sklearn.GridSearchCV": partial(wrappers.wrapped, "best_estimator_", convert),
    "sklearn.RandomizedSearchCV": partial(wrappers.wrapped, "best_estimator_", convert),
    **_both("lightgbm.LGBM", lightgbm.boosted_trees),
    "lightgbm.Booster": lightgbm.boosted_trees,
    **_both("xgboost.XGB", xgboost.estimator),
    **_both("xgboost.XGBRF", xgboost.estimator),
    "xgboost.Booster": xgboost.booster,
    "tocsin.AnnealedPerceptron": linear.perceptron,
    "tocsin.QuantileNetwork": forecasts.quantile_network,
    "tocsin.SideBySide": partial(forecasts.joined, convert),
    "tocsin.ByPlace": partial(places.by_place, convert),
    "tocsin.FeedForward": torch.network,
    "tocsin.KolmogorovArnold": torch.network,
}
