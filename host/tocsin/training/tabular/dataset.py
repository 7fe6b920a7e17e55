"""From a table and the user's options to what is learned from."""

from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from tocsin.evaluation.tabular import Labelled
from tocsin.features.tabular import categories_in, survey_feed
from tocsin.records.table import Table
from tocsin.training.classify.fit import codes_of
from tocsin.training.classify.task import target_and_columns
from tocsin.training.job import Job
from tocsin.training.tabular.fit import Survey
from tocsin.training.tabular.preprocessing import Steps
from tocsin_edge.base.errors import TocsinError

_LONGEST_CODE = 2  # in so short a category, a capital may mean something


def read_survey(job: Job, steps: Steps) -> tuple[Labelled, Survey, dict[str, str]]:
    """With the reason why each column is left out."""
    table, request = job.table, job.request
    if request.warn or job.time_columns:
        raise TocsinError(
            f"the {request.recipe} recipe takes each row by itself; give it --target, and no --time"
        )
    if request.board:
        raise TocsinError(
            "--board is for a station's record; to limit a table's model, use --max-size"
        )
    table.require_whole_rows()
    target, classes, columns, left_out = target_and_columns(job, categories=True)
    codes = codes_of(table.labels(target), classes)
    wanted, named = codes >= 0, set(map(table.column, request.categorical))
    categories = {
        name: categories_in(table, name, wanted)
        for name in columns
        if name in named or table.is_text(name)
    }
    for name, known in categories.items():
        if not known:
            raise TocsinError(f"{table.origin}: {name} is blank in every labelled row; ignore it")
        _require_one_spelling(table, name, known)
    feed = survey_feed(table, columns, categories)
    rows = feed.complete(feed.measure(feed.timeline, wanted))
    places = tuple(np.flatnonzero([name in categories for name in columns]).tolist())
    return (
        Labelled(feed, wanted, codes[wanted], target, classes, categories),
        Survey(rows, codes[wanted], classes, places, steps, request.seed),
        left_out,
    )


def _require_one_spelling(table: Table, name: str, known: Sequence[str]) -> None:
    """Compiled code matches text exactly, so "Tin" and "tin" would be two kinds of roof."""
    first: dict[str, str] = {}
    for text in known:
        plain = normalize("NFKC", text)
        plain = plain.casefold().rstrip(".") if len(plain) > _LONGEST_CODE else plain
        if (other := first.setdefault(plain, text)) != text:
            labels = table.labels(name)
            rarer, usual = sorted((text, other), key=lambda each: (labels == each).sum())
            raise TocsinError(
                f"{table.place(int((labels == rarer).argmax()))}: {name} is {rarer!a:.40} here and "
                f"{usual!a:.40} elsewhere; spell them alike, or --ignore the column"
            )
