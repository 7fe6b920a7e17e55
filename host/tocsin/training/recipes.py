"""The ways to train. A new one is a module with these two functions, and an entry in `RECIPES`."""

from collections.abc import Callable
from dataclasses import dataclass

from tocsin.features import sources as feeds
from tocsin.features.tabular import survey_feed
from tocsin.records.table import Table
from tocsin.records.timeline import read_timeline
from tocsin.runs import Run
from tocsin.training.classify import paper_recipe as paper
from tocsin.training.classify.task import learn_classes
from tocsin.training.forecast.task import learn_warning
from tocsin.training.job import Job, Trained
from tocsin.training.tabular.task import learn_as_the_paper, learn_survey
from tocsin_edge.base.errors import TocsinError, suggest


@dataclass(frozen=True)
class Recipe:
    learn: Callable[[Job], Trained]
    feed: Callable[[Run, Table, list[str]], feeds.Feed]  # for a later table, given its time columns
    for_tables: bool = False  # a time column is then no reason to take the rows for a series


def _learn(job: Job) -> Trained:
    if job.request.warn:
        return learn_warning(job)
    return learn_classes(job) if job.time_columns else learn_survey(job)


def _feed(run: Run, table: Table, time_columns: list[str]) -> feeds.Feed:
    if run.spec is None:
        return survey_feed(table, run.features, run.categories)
    inputs = run.spec.inputs
    return feeds.streamed(inputs, read_timeline(table, time_columns, inputs.channels))


RECIPES = {
    "default": Recipe(_learn, _feed),
    "paper": Recipe(paper.learn, paper.feed),
    "damage-paper": Recipe(learn_as_the_paper, _feed, for_tables=True),
}


def recipe_called(name: str) -> Recipe:
    if name not in RECIPES:
        raise TocsinError(f"the recipe {name!r} is unknown; {suggest(name, RECIPES)}")
    return RECIPES[name]
