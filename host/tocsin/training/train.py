"""`tocsin train`, from the files to the saved run."""

import platform
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import tocsin
from tocsin import runs
from tocsin.evaluation.result import EvaluatedRun
from tocsin.features.tabular import match_questions, texts_among
from tocsin.parallel import library_versions, on_cluster, single_threaded
from tocsin.progress import Progress, silent
from tocsin.records.metadata_columns import survey_column
from tocsin.records.table import read_table
from tocsin.records.timeline import time_columns
from tocsin.report.page import report_files
from tocsin.runs import Run, Task
from tocsin.training.classify.paper_recipe import train_paper_classifier
from tocsin.training.classify.task import train_classifier
from tocsin.training.forecast.rebudget import within_budget
from tocsin.training.forecast.task import train_forecast
from tocsin.training.job import Trained, TrainingJob
from tocsin.training.memory import check_memory
from tocsin.training.request import Request
from tocsin.training.tabular.task import train_paper_tabular, train_tabular
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.base.times import format_time

# Each recipe's function for each task that it can do.
RECIPES: dict[str, dict[Task, Callable[[TrainingJob], Trained]]] = {
    "default": {
        Task.FORECAST: train_forecast,
        Task.CLASSIFY: train_classifier,
        Task.TABULAR: train_tabular,
    },
    "paper": {Task.CLASSIFY: train_paper_classifier},
    "damage-paper": {Task.TABULAR: train_paper_tabular},
}


def train(request: Request, folder: Path, progress: Progress = silent) -> tuple[Run, Path | None]:
    """Return the new run, and where any run that was in `folder` has been moved."""
    runs.check_destination(folder)
    with on_cluster(request.scheduler), single_threaded():
        job = start_job(request, folder, progress)
        trained = RECIPES[request.recipe][job.task](job)

    progress("Compiling and verifying", 0.94)
    card, compiled = trained.card, tocsin.compile(trained.estimator, trained.sample)
    labels = card.classes if compiled.classes else None
    texts = tuple(map(texts_among(card.categories).get, card.features))
    model = replace(
        compiled.ir, features=card.features, named=True, classes=labels, categories=texts
    )

    progress("Writing the report", 0.97)
    span = trained.source.timeline.times[[0, -1]].tolist() if job.time_columns else []
    run = Run(
        **vars(card),
        format=runs.FORMAT,
        task=job.task,
        recipe=request.recipe,
        time_columns=tuple(job.time_columns),
        id_column=job.id_column,
        metrics=trained.evaluation.with_importance(compiled, card.features),
        data=tuple(job.table.sources),
        span=tuple(map(format_time, span)),
        versions={"python": platform.python_version()} | library_versions(),
        seed=request.seed,
        title=request.title,
    )
    if hindcast := trained.evaluation.hindcast:
        run = within_budget(run, hindcast)
    files = report_files(EvaluatedRun(run, compiled, folder, hindcast))
    return run, runs.save(folder, run, model, compiled.evidence, files)


def start_job(request: Request, folder: Path, progress: Progress) -> TrainingJob:
    """Read the files, and decide the task. Nothing later infers it again."""
    name, reading = request.recipe, request.reading
    if request.rain_forecast:
        reading = replace(reading, event=[*reading.event, request.rain_forecast])
    if name not in RECIPES:
        raise TocsinError(f"the recipe {name!r} is unknown; {suggest(name, RECIPES)}")
    if request.warn:
        check_memory(request.files)
    progress("Reading the record", 0.0)
    table, tasks = read_table(request.files, reading), list(RECIPES[name])
    survey = survey_column(table.sheets[0]) if request.target and not reading.time else None
    if request.target:
        named = [request.target, *request.categories, *request.use, *reading.ignore]
        for column in filter(None, [*named, reading.id]):
            match_questions(table, [column])
    untimed = survey or reading.id or request.table_options or tasks == [Task.TABULAR]
    times = [] if untimed and not reading.time else time_columns(table, reading.time)
    if not reading.time and set(times) & set(map(table.column, reading.ignore)):
        times = []
    if request.warn:
        task = Task.FORECAST
    else:
        task = Task.CLASSIFY if times or Task.TABULAR not in tasks else Task.TABULAR
    if task not in tasks:
        unwanted = "--warn" if request.warn else "--time"
        raise TocsinError(f"the {name} recipe labels each row; give it --target, and no {unwanted}")
    id_column = table.column(reading.id) if reading.id else table.id_column or survey
    return TrainingJob(request, task, table, times, id_column, progress, folder.resolve())
