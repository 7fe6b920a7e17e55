"""`tocsin predict` for a survey: its buildings as a gateway grades them."""

from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np
import polars as pl

from tocsin.features.tabular import gaps, match_questions, tabular_source
from tocsin.metrics import Gaps
from tocsin.records.table import Table
from tocsin.runs import Run
from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.grading import forms
from tocsin_edge.grading.first_grades import place_of, require_places, with_first_grades
from tocsin_edge.grading.survey import COORDINATES, Building, GradedSurvey, columns_to_keep
from tocsin_firmware.model import CompiledModel

ROW = "row"  # names the buildings of a survey that has no ids


def grade_survey(
    run: Run,
    model: CompiledModel,
    table: Table,
    keep: Sequence[str],
    graded: Table | None,
    note: Callable[[Gaps], object],
) -> GradedSurvey:
    """Return the buildings in the table's order, with grades that are not ranked."""
    id_column = _id_column(run, table)
    kept = columns_to_keep(keep, id_column, run.classes)
    buildings = _buildings(run, model, table, kept, () if graded is None else run.places, note)
    if graded is not None:
        buildings = with_first_grades(buildings, _first_grades(run, model, graded))
    title = ", ".join(source.name for source in table.sources)
    ranks = [0.0] * len(run.classes)
    return GradedSurvey(title, id_column or ROW, run.classes, ranks, kept, buildings)


def survey_frame(survey: GradedSurvey) -> pl.DataFrame:
    """Return a row for each building, in the survey's own order."""
    buildings, columns = survey.buildings, dict[str, object]()
    if survey.id_column != ROW:
        columns[survey.id_column] = [each.name or None for each in buildings]
    columns["prediction"] = [survey.grade_of(each) or None for each in buildings]
    chances = np.array([each.chances for each in buildings], np.float32)
    columns |= {f"p_{label}": chances[:, at] for at, label in enumerate(survey.classes)}
    if survey.located:
        points = np.array([each.location or (np.nan, np.nan) for each in buildings])
        columns |= dict(zip(COORDINATES, points.T, strict=True))
    for at, name in enumerate(survey.kept_columns):
        columns[name] = pl.Series([each.kept[at] or None for each in buildings], dtype=pl.String)
    return pl.DataFrame(columns)


def _id_column(run: Run, table: Table) -> str | None:
    if run.id_column and table.find(run.id_column):
        return run.id_column
    return forms.id_column(run.id_column, table.names)


def _buildings(
    run: Run,
    model: CompiledModel,
    table: Table,
    keep: Sequence[str],
    places: Sequence[str],
    note: Callable[[Gaps], object],
) -> list[Building]:
    source = tabular_source(table, run.features, run.categories)
    note(gaps(source, run.categories))
    rows = source.complete(source.measure(source.timeline, np.ones(len(table), bool)))
    match_questions(table, keep)

    def cells(names: Sequence[str]) -> list[tuple[str, ...]]:
        columns = [table.text(name).fill_null("").to_list() for name in names]
        return list(zip(*columns, strict=True)) if names else [()] * len(table)

    id_column, where = _id_column(run, table), forms.location_columns(table.names)
    names = [name for (name,) in cells([id_column])] if id_column else range(1, len(table) + 1)
    return list(
        map(
            Building,
            map(str, names),
            map(tuple, model.predict_proba(rows).tolist()),
            (place_of(*place) for place in cells(places)),
            map(forms.read_location, cells(where)) if where else repeat(None),
            cells(keep),
        )
    )


def _first_grades(run: Run, model: CompiledModel, table: Table) -> list[tuple[Building, int]]:
    require_places(run.places)
    target, classes, found = str(run.target), forms.CategoryCodes(run.classes), []
    buildings = _buildings(run, model, table, [target], run.places, lambda _: None)
    for row, label in enumerate(table.labels(target).tolist()):
        if (code := classes.find(label)) is not None:
            found.append((buildings[row], code))
        elif label:
            raise TocsinError(
                f"{table.place(row)}: {target} is {label!r:.40}; {suggest(label, run.classes)}"
            )
    if not found:
        raise TocsinError(f"{table.origin}: {target} is blank throughout; leave out --graded")
    return found
