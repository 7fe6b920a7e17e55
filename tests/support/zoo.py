"""One of each kind of model that compiles, fitted on small made-up data."""

import warnings
from functools import cache

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.sparse import csr_array
from sklearn import ensemble as e
from sklearn import feature_selection as select
from sklearn import linear_model as linear
from sklearn import preprocessing as p
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

import tocsin
from tests.support import needs

pd = needs.module("pandas")
needs.module("imblearn")

ROWS = 500
NUMBERS = ["level", "pressure", "rain", "wind", "noise"]


def _data():
    random = np.random.default_rng(0)
    plain = random.normal(size=(ROWS, 5))
    soil = random.choice(["clay", "sand", "peat", 'ro"ck*/', "silt"], ROWS)
    zone = random.choice([3, 7, 20, 21, 40, 1000], ROWS)
    signal = plain[:, 0] + plain[:, 2] * plain[:, 3] + (soil == "peat") - (zone == 7)
    signal += random.normal(0, 0.4, ROWS)
    # One-decimal readings, as doubles: they sit exactly on thresholds, and zero is common.
    numbers = (plain * [1, 8, 2, 3, 0.3] + [2, 1013, 0, 0, 0]).round(1)
    numbers[:, 2] = np.maximum(numbers[:, 2], 0)
    gappy = np.where(random.random(numbers.shape) < 0.08, np.nan, numbers)
    gappy[:, 4] = numbers[:, 4]
    frame = pd.DataFrame(gappy, columns=NUMBERS).assign(soil=soil, zone=zone)
    frame.loc[::17, "soil"] = np.nan
    scaled = plain.round(2)
    sparse = csr_array(np.where(np.abs(scaled) < 0.5, 0, scaled))
    sparse.data[::7] = 0  # stored, so XGBoost takes them for values
    inputs = {
        "scaled": scaled,
        "positive": np.abs(numbers) + 0.5,
        "sparse": sparse,
        "plain": numbers,
        "float32": numbers.astype(np.float32),
        "gappy": gappy,
        "gappy32": gappy.astype(np.float32),
        "marked": np.nan_to_num(gappy, nan=-999.0),
        "codes": np.column_stack([gappy, np.unique(soil, return_inverse=True)[1], zone]),
        "frame": frame,
        "categorical": frame.astype({"soil": "category", "zone": "category"}),
        "accented": frame.assign(soil=frame["soil"].replace("clay", "glaise é")).astype(
            {"soil": "category"}
        ),
    }
    three = np.digitize(signal, [-0.6, 0.8])
    targets = {
        "two": (signal > 0.3).astype(int),
        "three": three,
        "text": np.array(["calm", "flood", "watch"])[three],
        "word": np.where(signal > 0.3, "flood", "calm"),
        "rare": (signal > 2.0).astype(int),
        "plain rule": ((numbers[:, 0] > 2.5) & (numbers[:, 2] > 0.5) & (numbers[:, 3] > -1)).astype(
            int
        ),
        "value": 50 * signal,
        "count": np.exp(signal / 2),
        "pair": np.column_stack([50 * signal, plain[:, 1] - signal]),
        "triple": np.column_stack([signal, plain[:, 1], signal * plain[:, 0]]),
    }
    return inputs, targets


INPUTS, TARGETS = _data()


def _encoded(encoder, last, numbers="passthrough", **settings):
    parts = (numbers, NUMBERS), (encoder, ["soil", "zone"])
    return make_pipeline(make_column_transformer(*parts, **settings), last)


def _filled(*steps):
    return make_pipeline(SimpleImputer(), p.StandardScaler(), *steps)


def _imbalanced():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    return make_pipeline(p.RobustScaler(), SMOTE(), _forest())


def _forest(**settings):
    return e.RandomForestClassifier(8, max_depth=6, **settings)


def _xgb(kind=XGBClassifier, **settings):
    return kind(**{"n_estimators": 12, "max_depth": 4} | settings)


def _lgb(kind=LGBMClassifier, **settings):
    return kind(
        **{"n_estimators": 12, "num_leaves": 10, "min_child_samples": 5, "verbose": -1} | settings
    )


def _members():
    return [("forest", _forest()), ("linear", _filled(LogisticRegression())), ("xgb", _xgb())]


def _regressors():
    return [("tree", DecisionTreeRegressor(max_depth=4)), ("ridge", Ridge())]


def _linear_regressors():
    members = [linear.SGDRegressor(), svm.LinearSVR(), linear.QuantileRegressor(alpha=0)]
    members += [linear.PoissonRegressor(), linear.TweedieRegressor(power=0)]
    return [(type(member).__name__, member) for member in members]


def _one_hot(**settings):
    return p.OneHotEncoder(**{"handle_unknown": "ignore"} | settings)


def _ordinal():
    return p.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


def _stopped_xgb(x, y):
    model = _xgb(n_estimators=200, early_stopping_rounds=3, learning_rate=0.6)
    model.fit(x[:350], y[:350], eval_set=[(x[350:], y[350:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    return model


def _stopped_lgb(x, y):
    import lightgbm

    settings = {"objective": "binary", "learning_rate": 0.6, "verbose": -1}
    booster = lightgbm.train(
        settings,
        lightgbm.Dataset(x[:350], y[:350]),
        valid_sets=[lightgbm.Dataset(x[350:], y[350:])],
        callbacks=[lightgbm.early_stopping(3, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    return booster


_FOREST_MODE = {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}
_SMALL = {"n_estimators": 8}

# name: (an estimator, or a function of the data that gives a fitted one; inputs; target)
ZOO = {
    "logistic": (LogisticRegression(), "plain", "two"),
    "logistic-text": (_filled(LogisticRegression()), "gappy32", "text"),
    "linear": (LinearRegression(), "plain", "value"),
    "tree": (DecisionTreeClassifier(), "gappy", "text"),
    "tree-regressor": (DecisionTreeRegressor(), "float32", "value"),
    "single-leaf": (DecisionTreeClassifier(min_samples_split=ROWS + 1), "plain", "three"),
    "forest": (_forest(), "gappy", "rare"),
    "forest-text": (_forest(class_weight="balanced"), "gappy32", "text"),
    "forest-regressor": (e.RandomForestRegressor(6), "gappy", "value"),
    "extra-trees": (e.ExtraTreesClassifier(4), "gappy", "two"),
    "extra-trees-regressor": (e.ExtraTreesRegressor(4, max_depth=7), "plain", "value"),
    "boosting": (e.GradientBoostingClassifier(**_SMALL), "plain", "text"),
    "boosting-exponential": (
        e.GradientBoostingClassifier(loss="exponential", **_SMALL),
        "plain",
        "two",
    ),
    "boosting-stopped": (
        e.GradientBoostingRegressor(n_iter_no_change=1, learning_rate=0.8),
        "plain",
        "value",
    ),
    "histogram": (e.HistGradientBoostingClassifier(max_iter=8), "gappy", "text"),
    "histogram-categories": (e.HistGradientBoostingClassifier(max_iter=8), "categorical", "two"),
    "histogram-poisson": (
        e.HistGradientBoostingRegressor(loss="poisson", max_iter=8),
        "gappy32",
        "count",
    ),
    "adaboost": (e.AdaBoostClassifier(n_estimators=20), "plain", "two"),
    "adaboost-text": (
        e.AdaBoostClassifier(DecisionTreeClassifier(max_depth=3), **_SMALL),
        "plain",
        "text",
    ),
    "adaboost-linear": (
        e.AdaBoostClassifier(LogisticRegression(), n_estimators=3),
        "plain",
        "three",
    ),
    "adaboost-regressor": (e.AdaBoostRegressor(**_SMALL), "plain", "value"),
    "bagging": (e.BaggingClassifier(n_estimators=4, max_features=0.6), "gappy", "text"),
    "bagging-linear": (
        e.BaggingClassifier(LogisticRegression(), 3, max_features=2),
        "plain",
        "two",
    ),
    "bagging-regressor": (
        e.BaggingRegressor(n_estimators=3, bootstrap_features=True),
        "plain",
        "value",
    ),
    "voting-hard": (e.VotingClassifier(_members(), weights=[1, 2, 3]), "gappy", "text"),
    "voting-soft": (e.VotingClassifier(_members(), voting="soft"), "gappy", "two"),
    "voting-regressor": (e.VotingRegressor(_regressors(), weights=[1, 3]), "plain", "value"),
    "stacking": (e.StackingClassifier(_members(), cv=2), "gappy", "text"),
    "stacking-trees": (
        e.StackingClassifier(_members(), _forest(), cv=2, passthrough=True),
        "gappy",
        "two",
    ),
    "stacking-regressor": (e.StackingRegressor(_regressors(), cv=2), "plain", "value"),
    "mlp": (_filled(MLPClassifier((24, 20), max_iter=30)), "gappy32", "text"),
    "mlp-tanh": (_filled(MLPClassifier(6, "tanh", max_iter=30)), "plain", "two"),
    "mlp-regressor": (
        _filled(MLPRegressor(hidden_layer_sizes=6, activation="logistic", max_iter=30)),
        "plain",
        "value",
    ),
    "sigmoid-calibration": (_filled(CalibratedClassifierCV(cv=2)), "plain", "text"),
    "sigmoid-calibrated-xgb": (CalibratedClassifierCV(_xgb(), cv=2), "gappy", "two"),
    "isotonic-calibration": (
        CalibratedClassifierCV(_forest(), method="isotonic", cv=2),
        "gappy",
        "text",
    ),
    "isotonic-ties": (
        CalibratedClassifierCV(
            e.GradientBoostingClassifier(max_depth=1, **_SMALL), method="isotonic"
        ),
        "plain",
        "three",
    ),
    "isotonic-xgb": (CalibratedClassifierCV(_xgb(), method="isotonic", cv=2), "gappy", "two"),
    "stacking-on-xgb": (
        e.StackingClassifier([("xgb", _xgb(n_estimators=4))], _xgb(n_estimators=4), cv=2),
        "gappy",
        "three",
    ),
    "isotonic-frozen": (
        lambda x, y: CalibratedClassifierCV(
            FrozenEstimator(_lgb().fit(x[:250], y[:250])), method="isotonic"
        ).fit(x[250:], y[250:]),
        "gappy",
        "two",
    ),
    "search": (GridSearchCV(_forest(), {"max_features": [1, 3]}, cv=2), "plain", "two"),
    "xgb": (_xgb(n_estimators=40), "gappy", "rare"),
    "xgb-many": (
        _xgb(n_estimators=150, learning_rate=0.05, subsample=0.5, max_depth=6, min_child_weight=0),
        "gappy32",
        "three",
    ),
    "xgb-stumps": (_xgb(n_estimators=60, max_depth=1), "gappy", "three"),
    "forest-calm": (e.RandomForestClassifier(30, max_features=3), "plain", "plain rule"),
    "forest-many": (e.RandomForestClassifier(40), "gappy32", "text"),
    "xgb-classes": (_xgb(), "gappy32", "three"),
    "xgb-softmax-booster": (
        lambda x, y: _xgb(objective="multi:softmax").fit(x, y).get_booster(),
        "gappy",
        "three",
    ),
    "xgb-regressor": (_xgb(XGBRegressor, max_depth=7), "gappy", "value"),
    "xgb-poisson": (_xgb(XGBRegressor, objective="count:poisson"), "plain", "count"),
    "xgb-stopped": (_stopped_xgb, "gappy", "two"),
    "xgb-dart": (_xgb(booster="dart", rate_drop=0.3), "gappy", "three"),
    "xgb-parallel": (_xgb(n_estimators=3, num_parallel_tree=3, subsample=0.7), "gappy", "three"),
    "xgb-forest": (_xgb(XGBRFClassifier), "gappy", "two"),
    "xgb-missing-zero": (_xgb(missing=0.0), "gappy", "two"),
    "xgb-missing-marker": (_xgb(missing=-999.0), "marked", "two"),
    "xgb-categories": (_xgb(enable_categorical=True), "categorical", "three"),
    "xgb-accents": (_xgb(enable_categorical=True, max_cat_to_onehot=9), "accented", "two"),
    "xgb-codes": (_xgb(enable_categorical=True, feature_types=[*"qqqqqcc"]), "codes", "two"),
    "lgb": (_lgb(sigmoid=0.7), "gappy", "two"),
    "lgb-text": (_lgb(), "gappy32", "text"),
    "lgb-one-against-all": (_lgb(objective="multiclassova"), "plain", "three"),
    "lgb-regressor": (_lgb(LGBMRegressor), "plain", "value"),
    "lgb-tweedie": (_lgb(LGBMRegressor, objective="tweedie"), "gappy", "count"),
    "lgb-stopped-booster": (_stopped_lgb, "gappy", "two"),
    "lgb-dart": (_lgb(boosting_type="dart"), "gappy", "three"),
    "lgb-forest": (_lgb(**_FOREST_MODE), "gappy", "three"),
    "lgb-zero-missing": (_lgb(zero_as_missing=True), "gappy", "two"),
    "lgb-categories": (_lgb(min_data_per_group=5, cat_smooth=1), "categorical", "text"),
    "lgb-codes": (
        lambda x, y: _lgb(min_data_per_group=5).fit(x, y, categorical_feature=[5, 6]),
        "codes",
        "two",
    ),
    "scaled-xgb": (make_pipeline(p.StandardScaler(), _xgb()), "gappy32", "two"),
    "scaled-lgb": (make_pipeline(p.MinMaxScaler(), p.RobustScaler(), _lgb()), "gappy", "two"),
    "clipped-forest": (make_pipeline(p.MinMaxScaler(clip=True), _forest()), "gappy", "two"),
    "clipped-linear": (
        make_pipeline(p.MinMaxScaler(clip=True), p.MaxAbsScaler(), Ridge()),
        "plain",
        "value",
    ),
    "imputed-missing-zero": (make_pipeline(SimpleImputer(), _xgb(missing=0.0)), "gappy", "two"),
    "imputed-marker": (
        make_pipeline(SimpleImputer(missing_values=-999, add_indicator=True), _forest()),
        "marked",
        "two",
    ),
    "imputed-marker-linear": (
        make_pipeline(SimpleImputer(missing_values=-999, add_indicator=True), Ridge()),
        "marked",
        "value",
    ),
    "selected": (
        _filled(select.SelectKBest(k=3), e.GradientBoostingClassifier(**_SMALL)),
        "gappy32",
        "two",
    ),
    "one-hot-linear": (_encoded(_one_hot(), LogisticRegression(), _filled()), "frame", "text"),
    "one-hot-strict": (_encoded(p.OneHotEncoder(drop="first"), _forest()), "frame", "two"),
    "one-hot-sparse-xgb": (
        _encoded(_one_hot(min_frequency=80), _xgb(), sparse_threshold=1),
        "frame",
        "two",
    ),
    "ordinal-lgb": (_encoded(_ordinal(), _lgb()), "frame", "three"),
    "ordinal-frames": (
        _encoded(
            make_pipeline(SimpleImputer(strategy="most_frequent"), _ordinal()), _xgb()
        ).set_output(transform="pandas"),
        "frame",
        "two",
    ),
    "target-encoded": (
        _encoded(p.TargetEncoder(), e.HistGradientBoostingClassifier(max_iter=6)),
        "frame",
        "text",
    ),
    "targets-linear": (_filled(Ridge()), "gappy", "triple"),
    "targets-forest": (e.RandomForestRegressor(4, max_depth=5), "gappy", "pair"),
    "targets-mlp": (_filled(MLPRegressor(hidden_layer_sizes=6, max_iter=30)), "plain", "pair"),
    "targets-xgb": (_xgb(XGBRegressor, n_estimators=5), "gappy", "triple"),
    "targets-xgb-vector-leaves": (
        _xgb(XGBRegressor, n_estimators=5, multi_strategy="multi_output_tree"),
        "gappy32",
        "triple",
    ),
    "targets-each-lgb": (
        MultiOutputRegressor(_lgb(LGBMRegressor, n_estimators=4)),
        "gappy",
        "pair",
    ),
    "quantiles-xgb": (
        _xgb(XGBRegressor, objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9]),
        "gappy32",
        "value",
    ),
    "isolation": (
        e.IsolationForest(n_estimators=10, contamination=0.1, max_features=4),
        "gappy",
        "two",
    ),
    "isolation-sparse": (e.IsolationForest(n_estimators=4, bootstrap=True), "sparse", "two"),
    "linear-sgd": (linear.SGDClassifier("log_loss"), "scaled", "text"),
    "linear-sgd-huber": (linear.SGDClassifier("modified_huber"), "scaled", "text"),
    "linear-ridge-classifier": (linear.RidgeClassifier(), "plain", "text"),
    "linear-regressors": (e.VotingRegressor(_linear_regressors()), "scaled", "count"),
    "linear-discriminant": (LinearDiscriminantAnalysis(), "plain", "text"),
    "naive-bayes": (GaussianNB(), "scaled", "text"),
    "kernel-svc": (_filled(svm.SVC()), "gappy", "text"),
    "kernel-svc-ties": (svm.SVC(kernel="poly", coef0=1, break_ties=True), "scaled", "three"),
    "kernel-svc-calibrated": (
        CalibratedClassifierCV(svm.SVC(kernel="sigmoid"), ensemble=False, cv=2),
        "scaled",
        "two",
    ),
    "kernel-svr": (svm.SVR(epsilon=40), "sparse", "value"),
    "one-against-rest-forest": (OneVsRestClassifier(e.RandomForestClassifier(2)), "gappy", "text"),
    "one-against-rest-linear": (OneVsRestClassifier(LogisticRegression()), "scaled", "text"),
    "one-against-rest-kernel": (OneVsRestClassifier(svm.SVC(kernel="linear")), "scaled", "text"),
    "threshold-tuned": (TunedThresholdClassifierCV(_xgb(), cv=2), "gappy", "rare"),
    "threshold-on-ties": (
        FixedThresholdClassifier(e.RandomForestClassifier(10), threshold=0.9, pos_label="calm"),
        "plain",
        "word",
    ),
    "threshold-linear": (FixedThresholdClassifier(svm.LinearSVC(), threshold=0.4), "scaled", "two"),
    "target-logged": (
        TransformedTargetRegressor(_xgb(XGBRegressor), func=np.log1p, inverse_func=np.expm1),
        "gappy",
        "count",
    ),
    "target-scaled-linear": (
        TransformedTargetRegressor(Ridge(), transformer=p.StandardScaler()),
        "plain",
        "pair",
    ),
    "log-linear": (make_pipeline(p.FunctionTransformer(np.log), Ridge()), "positive", "value"),
    "log-forest": (make_pipeline(p.FunctionTransformer(np.log1p), _forest()), "positive", "two"),
    "root-linear": (
        make_pipeline(p.FunctionTransformer(np.sqrt), *_filled(LogisticRegression())),
        "gappy",
        "two",
    ),
    "root-forest": (
        make_pipeline(SimpleImputer(), p.FunctionTransformer(np.sqrt), _forest()),
        "gappy",
        "two",
    ),
    "pca-linear": (_encoded(_one_hot(), Ridge(), _filled(PCA(3, whiten=True))), "frame", "value"),
    "pca-forest": (make_pipeline(PCA(3), _forest()), "scaled", "text"),
    "polynomial-linear": (_filled(p.PolynomialFeatures(3), Ridge()), "gappy", "value"),
    "bins-linear": (_filled(p.KBinsDiscretizer(4), LogisticRegression()), "gappy", "text"),
    "bins-xgb": (make_pipeline(p.KBinsDiscretizer(encode="ordinal"), _xgb()), "float32", "two"),
    "sparse-xgb": (make_pipeline(p.MaxAbsScaler(), _xgb()), "sparse", "two"),
    "sparse-lgb": (_lgb(), "sparse", "two"),
    "imbalanced": (_imbalanced(), "plain", "rare"),
}


@cache
def fitted(name):
    """The fitted model and its sample."""
    model, inputs, target = ZOO[name]
    x, y = INPUTS[inputs], TARGETS[target]
    np.random.seed(0)  # for every estimator that is given no seed of its own
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return (model.fit(x, y) if hasattr(model, "fit") else model(x, y)), x


@cache
def compiled(name):
    return tocsin.compile(*fitted(name))
