"""`--recipe paper`: the pipeline of Alsafasfeh et al. (2026).

Min-max scaled readings and one-hot hour, weekday and month, an 80/20 split, and three models. A
gap takes the last value, however old. The paper gives no settings, so each model has its library's.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from xgboost import XGBClassifier

from tocsin.features.labels import LabelledRows
from tocsin.features.sources import CALENDAR, calendar_source
from tocsin.training.classify.fit import ClassLearner
from tocsin.training.cross_validation import Fold, Split, cross_validate
from tocsin.training.estimators.registry import ESTIMATORS, model_names
from tocsin.training.job import Trained, TrainingJob, classifier_card
from tocsin_edge.base.errors import TocsinError

_TEST_SHARE = 0.2
_MIN_OF_A_CLASS = 5
# The paper's logistic regression has a recall of 98% at a precision of 70%, so it was weighted.
_MODELS: dict[str, Callable[[int], Any]] = {
    "logistic": lambda _: LogisticRegression(class_weight="balanced", max_iter=1000),
    "forest": lambda seed: RandomForestClassifier(random_state=seed),
    "xgboost": lambda seed: XGBClassifier(n_jobs=1, random_state=seed),
}


def train_paper_classifier(job: TrainingJob) -> Trained:
    request, models = job.request, model_names(job.request.models, _MODELS)
    if request.table_options:
        raise TocsinError(f"the paper's recipe takes no {request.table_options[0]}; leave it out")
    target, classes, columns, left_out = job.classes_and_columns()
    data = LabelledRows.read(job.table, calendar_source(job.timeline(columns)), target, classes)
    if (counts := np.bincount(data.codes)).min() < _MIN_OF_A_CLASS:
        raise TocsinError(
            f"{job.table.origin}: an 80/20 split needs {_MIN_OF_A_CLASS} rows of each class, "
            f"and {classes[counts.argmin()]!r} has {counts.min()}; use the default recipe"
        )
    rows, places = data.source.complete(data.measured), np.arange(len(data.codes))
    _, tested = train_test_split(
        places, test_size=_TEST_SHARE, stratify=data.codes, random_state=request.seed
    )
    test = np.isin(places, tested)

    def pipeline(model: str, _rows: int) -> Any:
        return make_pipeline(_preprocessing(len(columns)), _MODELS[model](request.seed))

    learner = ClassLearner(data, rows[None], pipeline)
    found = cross_validate(learner, models, [Fold(Split(~test, test))], job.stage(0.1, 0.7))
    best = found.best(models)
    method = (
        "As in the paper, the models were fitted on a random 80% of the rows and judged on the "
        f"rest. This run's {ESTIMATORS[best].title} was chosen on those same rows, which lie among "
        "the ones that it learned from, so expect less on a new record."
    )
    card = classifier_card(data, best, method, left_out)
    card = replace(card, normal=data.normal_class(request.normal))
    fitted, evaluation = (
        found.results[best][0].fitted,
        learner.evaluate(found, job.stage(0.78, 0.93)),
    )
    sample = rows[~test].astype(fitted.dtype)
    return Trained(card, fitted.estimator, sample, evaluation, data.source)


def _preprocessing(readings: int) -> Any:
    # The imputer acts only before a sensor's first reading, when there is nothing to hold.
    scaled = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), MinMaxScaler()
    )
    one_hot = OneHotEncoder(categories=list(map(list, CALENDAR.values())), drop="first")
    places = list(range(readings + len(CALENDAR)))
    parts = [("readings", scaled, places[:readings]), ("calendar", one_hot, places[readings:])]
    return ColumnTransformer(parts, sparse_threshold=0.0)
