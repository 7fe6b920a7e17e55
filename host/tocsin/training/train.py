"""`tocsin train`, from the files to the saved run."""

import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tocsin
from tocsin import runs
from tocsin.evaluation.classification import reliance
from tocsin.parallel import on_cluster
from tocsin.progress import Progress, silent
from tocsin.records.table import read_table
from tocsin.records.timeline import time_columns
from tocsin.report.page import render_report
from tocsin.report.subject import Subject
from tocsin.training.cross_validation import fitting
from tocsin.training.job import Job, Trained
from tocsin.training.recipes import recipe_called
from tocsin.training.request import Request
from tocsin_edge.base.times import format_time

_LIBRARIES = ("tocsin", "numpy", "polars", "scikit-learn", "treelite", "xgboost", "lightgbm")


def train(
    request: Request, folder: Path, progress: Progress = silent
) -> tuple[runs.Run, Path | None]:
    """The new run, and where any run that was in `folder` has been moved."""
    recipe = recipe_called(request.recipe)
    runs.check_destination(folder)
    with on_cluster(request.scheduler), fitting():
        job = start_job(request, folder, progress)
        trained = recipe.learn(job)

    progress("Compiling and verifying", 0.94)
    compiled = tocsin.compile(trained.estimator, trained.sample)
    labels = trained.classes if compiled.classes else None
    texts = tuple(map(trained.texts.get, trained.features))
    model = replace(
        compiled.ir, features=trained.features, named=True, classes=labels, categories=texts
    )

    progress("Writing the report", 0.97)
    relied_on = reliance(compiled, trained.features, trained.findings, trained.feed)
    run = _describe(job, trained, relied_on)
    report = render_report(Subject(run, run.metrics, run.method, compiled, trained.findings.floods))
    return run, runs.save(folder, run, model, compiled.evidence, report)


def start_job(request: Request, folder: Path, progress: Progress) -> Job:
    progress("Reading the record", 0.0)
    told = replace(request.reading, time=request.time, id=request.id, ignore=request.ignore)
    table = read_table(request.files, told)
    untimed = request.id or request.table_options or recipe_called(request.recipe).for_tables
    times = [] if untimed and not request.time else time_columns(table, request.time)
    if not request.time and set(times) & set(map(table.column, request.ignore)):
        times = []
    id_column = table.column(request.id) if request.id else table.id_column
    return Job(request, table, times, id_column, progress, folder.resolve())


def _describe(job: Job, trained: Trained, relied_on: dict[str, Any]) -> runs.Run:
    span = trained.feed.timeline.times[[0, -1]].tolist() if job.time_columns else []
    return runs.Run(
        format=runs.FORMAT,
        description=trained.description,
        recipe=job.request.recipe,
        method=trained.method,
        model=trained.model,
        features=trained.features,
        classes=trained.classes,
        spec=trained.spec,
        target=trained.target,
        normal=trained.normal,
        rule=trained.rule,
        time_columns=tuple(job.time_columns),
        id_column=job.id_column,
        left_out=trained.left_out,
        metrics={"models": trained.models, **trained.findings.metrics, **relied_on}
        | {"false_alarm_budget": job.request.false_alarms},
        data=tuple(job.table.sources),
        span=tuple(map(format_time, span)),
        versions={"python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
        seed=job.request.seed,
        categories=trained.categories,
    )
