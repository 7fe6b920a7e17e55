"""`--recipe paper`: the pipeline of Alsafasfeh et al. (2026).

Min-max scaled readings and one-hot hour, weekday and month, an 80/20 split, and three models. A
gap takes the last value, however old. The paper gives no settings, so each model has its library's.
"""

from collections.abc import Callable
from math import inf
from typing import Any

import numpy as np
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from xgboost import XGBClassifier

from tocsin.evaluation.classification import among, judge_labels, score_labels
from tocsin.evaluation.stress import GLANCE
from tocsin.features.faults import held
from tocsin.features.sources import Feed
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline, read_timeline
from tocsin.runs import Run
from tocsin.training.classify.fit import quiet_class
from tocsin.training.classify.task import codes_in_order, describe_target, target_and_columns
from tocsin.training.estimators import MODELS, model_names
from tocsin.training.job import Job, Trained
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.schema import encode
from tocsin_firmware.floats import Array

_CALENDAR = {"hour(time)": range(24), "weekday(time)": range(1, 8), "month(time)": range(1, 13)}
_TEST_SHARE = 0.2
_FEWEST_OF_A_CLASS = 5
# The paper's logistic regression has a recall of 98% at a precision of 70%, so it was weighted.
_MODELS: dict[str, Callable[[int], Any]] = {
    "logistic": lambda _: LogisticRegression(class_weight="balanced", max_iter=1000),
    "forest": lambda seed: RandomForestClassifier(random_state=seed),
    "xgboost": lambda seed: XGBClassifier(n_jobs=1, random_state=seed),
}


def learn(job: Job) -> Trained:
    request = job.request
    if request.warn:
        raise TocsinError("the paper's recipe labels the present; give it --target, not --warn")
    if request.table_options:
        raise TocsinError(f"the paper's recipe takes no {request.table_options[0]}; leave it out")
    names = model_names(request.models, _MODELS)
    target, classes, columns, left_out = target_and_columns(job)
    feed = _feed(job.timeline(columns))
    codes = codes_in_order(job.table, feed.timeline, target, classes)
    labelled, codes = codes >= 0, codes[codes >= 0]
    if (counts := np.bincount(codes)).min() < _FEWEST_OF_A_CLASS:
        raise TocsinError(
            f"{job.table.origin}: an 80/20 split needs {_FEWEST_OF_A_CLASS} rows of each class, "
            f"and {classes[counts.argmin()]!r} has {counts.min()}; use the default recipe"
        )
    rows, test = feed.complete(feed.measure(feed.timeline, labelled)), np.zeros(len(codes), bool)
    places = np.arange(len(codes))
    split = train_test_split(
        places, test_size=_TEST_SHARE, stratify=codes, random_state=request.seed
    )
    test[split[1]] = True
    fitted, scores = {}, {}
    for done, name in enumerate(names):
        job.progress(f"Fitting {MODELS[name].title}", 0.1 + 0.6 * done / len(names))
        typed: Array = rows.astype(MODELS[name].dtype)
        pipeline = make_pipeline(_preprocessing(len(columns)), _MODELS[name](request.seed))
        fitted[name] = pipeline.fit(typed[~test], codes[~test])
        scores[name] = score_labels(classes, codes[test], pipeline.predict(typed[test]))
    best = max(names, key=lambda name: scores[name].macro_f1)
    dtype = MODELS[best].dtype
    part = (np.ones(test.sum(), bool), lambda x: fitted[best].predict_proba(x.astype(dtype)))
    return Trained(
        description=describe_target(target, classes),
        method=(
            "As in the paper, the models were fitted on a random 80% of the rows and judged on "
            f"the rest. This run's {MODELS[best].title} was chosen on those same rows, which "
            "lie among the ones that it learned from, so expect less on a new record."
        ),
        model=best,
        estimator=fitted[best],
        sample=rows[~test].astype(dtype),
        features=(*columns, *_CALENDAR),
        classes=classes,
        left_out=left_out,
        feed=feed,
        findings=judge_labels(
            feed,
            among(labelled, test),
            rows[test],
            classes,
            codes[test],
            [part],
            GLANCE,
            job.judging,
        ),
        models={name: {"title": MODELS[name].title} | encode(scores[name]) for name in names},
        target=target,
        normal=quiet_class(classes, codes, request.normal),
    )


def feed(run: Run, table: Table, time_columns: list[str]) -> Feed:
    return _feed(read_timeline(table, time_columns, run.features[: -len(_CALENDAR)]))


def _feed(timeline: Timeline) -> Feed:
    owners = [*timeline.channels, *[None] * len(_CALENDAR)]
    return Feed(timeline, timeline.kinds, _rows, owners, memory=inf)


def _rows(timeline: Timeline, wanted: Array) -> Array:
    times = pl.from_epoch(pl.Series(np.floor(timeline.times).astype(np.int64)), "s").dt
    calendar = [part.to_numpy() for part in (times.hour(), times.weekday(), times.month())]
    return np.asarray(np.column_stack([*map(held, timeline.channels.values()), *calendar])[wanted])


def _preprocessing(readings: int) -> Any:
    # The imputer acts only before a sensor's first reading, when there is nothing to hold.
    scaled = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True), MinMaxScaler()
    )
    one_hot = OneHotEncoder(categories=list(map(list, _CALENDAR.values())), drop="first")
    places = list(range(readings + len(_CALENDAR)))
    parts = [("readings", scaled, places[:readings]), ("calendar", one_hot, places[readings:])]
    return ColumnTransformer(parts, sparse_threshold=0.0)
