"""The recipes for a table: search, compare on held-out rows, and fit the best on every row."""

from collections.abc import Sequence

from tocsin.evaluation.tabular import QUICK_LOOK, judge_survey
from tocsin.features.tabular import texts_among
from tocsin.parallel import spread
from tocsin.training.classify.task import describe_target
from tocsin.training.estimators import model_names
from tocsin.training.job import Job, Trained
from tocsin.training.request import Request
from tocsin.training.tabular import estimators as kinds
from tocsin.training.tabular.dataset import read_survey
from tocsin.training.tabular.estimators import KINDS
from tocsin.training.tabular.fit import FOLDS, Candidate, epochs_of
from tocsin.training.tabular.holdout import (
    CURVE_SHARES,
    Comparison,
    Fit,
    carry_out,
    in_order,
    learning_curve,
    within_budget,
)
from tocsin.training.tabular.preprocessing import ENCODINGS, Steps
from tocsin.training.tabular.search import search
from tocsin_edge.base.errors import TocsinError, located, suggest

PAPER_STEPS = Steps("label", drop_outliers=True, balance=True, select=20)
_USUAL_MODELS = ("logistic", "lightgbm", "blend")
_ENOUGH_FOR_ONE_FOLD = 5000  # rows; in a smaller table, every row is held out in its turn


def learn_survey(job: Job) -> Trained:
    # The blend's network needs a large table for each column of many categories.
    return _learn(job, Steps(), _USUAL_MODELS[: 2 if job.request.max_size else None])


def learn_as_the_paper(job: Job) -> Trained:
    return _learn(job, PAPER_STEPS, list(filter(kinds.can_fit, kinds.PAPERS)))


def _learn(job: Job, steps: Steps, usual: Sequence[str]) -> Trained:
    request = job.request
    models = model_names(request.models or usual, KINDS)
    kinds.require(models)
    table, survey, left_out = read_survey(job, _with_options(steps, request))
    fold_of, candidates, record = survey.deal(FOLDS), list(map(Candidate, models)), {}
    folds = 1 if request.search or len(fold_of) >= _ENOUGH_FOR_ONE_FOLD else FOLDS
    with located(job.table.origin):
        if request.search:
            searched = search(
                survey.of(fold_of != 0),
                models,
                request.search,
                job.folder.with_name(f"{job.folder.name}.search.json"),
                lambda doing, share: job.progress(doing, 0.05 + 0.4 * share),
            )
            candidates, record = searched.best, searched.record
        compared = Comparison(job, survey, candidates, folds)
        best = compared.best(compared.held)
        kept = compared.first[best]
        last_fits = [Fit(kept.candidate, None, bool(request.max_size), request.max_size)]
        last_fits += [Fit(kept.candidate, 0, share=share) for share in CURVE_SHARES]
        job.progress(f"Fitting {KINDS[best].title} on every row", 0.7)
        under_way = spread(carry_out, survey, last_fits, survey.is_heavy(2))
        findings = judge_survey(table, compared.held, compared.parts(), QUICK_LOOK, job.judging)
        job.progress(f"Fitting {KINDS[best].title} on every row", 0.93)
        final, *smaller = in_order(under_way)
        within_budget([final], request.max_size)
    findings.metrics.update(
        preprocessing=str(survey.steps),
        search=record,
        learning_curve=learning_curve(survey, [*smaller, kept]),
        epochs=epochs_of(kept.fitted),
        too_large=[KINDS[name].title for name in models if name not in compared.first],
        max_size=request.max_size,
        bytes=final.bytes,
    )
    return Trained(
        description=describe_target(table.target, table.classes),
        method=_method(folds, len(compared.first), request, KINDS[best].title),
        model=best,
        estimator=final.fitted.estimator,
        sample=survey.sample(),
        features=tuple(table.feed.timeline.channels),
        classes=table.classes,
        left_out=left_out,
        feed=table.feed,
        findings=findings,
        models={name: compared.figures(name) for name in compared.first},
        target=table.target,
        categories={name: tuple(known) for name, known in table.categories.items()},
        texts=texts_among(table.categories),
    )


def _with_options(steps: Steps, request: Request) -> Steps:
    if request.encode not in (None, *ENCODINGS):
        raise TocsinError(
            f"--encode {request.encode!r} is unknown; {suggest(str(request.encode), ENCODINGS)}"
        )
    return Steps(
        request.encode or steps.encode,
        request.drop_outliers or steps.drop_outliers,
        request.balance or steps.balance,
        request.select or steps.select,
    )


def _method(folds: int, models: int, request: Request, title: str) -> str:
    sentences = [
        "A random fifth of the rows was held out, and judged by a model fitted on the rest."
        if folds == 1
        else f"The rows were dealt into {FOLDS} parts, each judged by a model fitted on the rest.",
        "All preprocessing was fitted without the rows that were judged.",
        "The search did not see them either." * bool(request.search),
        "Each half of them was judged by the model that did best on the other half." * (models > 1),
        f"This run's {title} was then fitted on every row.",
    ]
    return " ".join(filter(None, sentences))
