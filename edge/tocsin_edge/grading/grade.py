"""`tocsin-edge grade`: a damage grade for each building of a survey, worst first."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import nan
from pathlib import Path

from tocsin_edge.base.errors import TocsinError, located, suggest
from tocsin_edge.base.files import check_replaceable
from tocsin_edge.base.plain_csv import PlainCsv
from tocsin_edge.base.readings import LARGEST, MISSING_NUMBERS, MISSING_WORDS, NUMBER
from tocsin_edge.bundles.installed import load_grader
from tocsin_edge.bundles.manifest import Grader
from tocsin_edge.config import Config
from tocsin_edge.core import Predict
from tocsin_edge.grading import forms
from tocsin_edge.grading.first_grades import place_of, require_places, with_first_grades
from tocsin_edge.grading.severity import severities
from tocsin_edge.grading.survey import Building, GradedSurvey, columns_to_keep
from tocsin_edge.grading.writers import SUFFIXES, write_grades

_MAX_REMEMBERED = 50_000


@dataclass
class Graded:
    """What the command reports."""

    buildings: int = 0
    grades: Counter[str] = field(default_factory=Counter)
    blank: Counter[str] = field(default_factory=Counter)  # cells, by column
    unseen: Counter[str] = field(default_factory=Counter)
    ungraded: int = 0
    located: int = 0
    first_grades: int = 0  # that the model was corrected by

    def __str__(self) -> str:
        graded = self.buildings - self.ungraded
        lines = [f"Graded {graded} buildings. By grade, {_listed(self.grades)}."]
        if self.first_grades:
            lines.append(f"Each place was corrected by its share of {self.first_grades} grades.")
        if self.blank:
            lines.append(f"Blank cells in {_listed(self.blank)}.")
        if self.unseen:
            lines.append(f"Categories not seen in training in {_listed(self.unseen)}.")
        if 0 < self.located < self.buildings:
            lines.append(f"Buildings with no location: {self.buildings - self.located}.")
        if self.ungraded:
            lines.append(f"{self.ungraded} that the model cannot grade are listed first.")
        return "\n".join(lines)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name}: {count}" for name, count in counts.items())


def grade(
    path: Path,
    config: Config,
    output: Path | None,
    worst: str | None = None,
    keep: Sequence[str] = (),
    graded: Path | None = None,
) -> Graded:
    """Grade a survey. `graded` is a file of buildings whose grades are known."""
    if (
        output
        and output.exists()
        and any(each and output.samefile(each) for each in (path, graded))
    ):
        raise TocsinError(f"{output}: it would be lost; choose another name with -o")
    check_replaceable(output, *SUFFIXES)
    grader, predict = load_grader(config)
    classes, done, first = grader.classes, Graded(), []
    ranks = severities(classes, worst)
    if graded:
        first = _first_grades(graded, grader, predict)
    with located(path), PlainCsv.open(path, grader.features) as table:
        id_column = forms.id_column(grader.id_column, table.header)
        kept = columns_to_keep(keep, id_column, classes)
        buildings = list(_buildings(table, grader, predict, kept, done))
        if not buildings:
            raise TocsinError("it has a header and no rows")
    if first:
        buildings = with_first_grades(buildings, first)
    survey = GradedSurvey(path.name, id_column or "line", classes, ranks, kept, buildings)
    write_grades(output, survey)
    grades = Counter(filter(None, map(survey.grade_of, buildings)))
    return replace(
        done,
        buildings=len(buildings),
        grades=grades,
        ungraded=len(buildings) - grades.total(),
        located=survey.located,
        first_grades=len(first),
    )


def _first_grades(path: Path, grader: Grader, predict: Predict) -> list[tuple[Building, int]]:
    require_places(grader.places)
    target, classes, found = str(grader.target), forms.CategoryCodes(grader.classes), []
    with located(path), PlainCsv.open(path, grader.features) as table:
        for building in _buildings(table, grader, predict, [target], Graded()):
            (cell,) = building.kept
            if (code := classes.find(cell)) is not None:
                found.append((building, code))
            elif not _is_blank(cell):
                raise csv.Error(f"{target} is {cell!r:.40}; {suggest(cell, grader.classes)}")
        if not found:
            raise TocsinError(f"{target} is blank throughout; leave out --graded")
    return found


def _buildings(
    table: PlainCsv, grader: Grader, predict: Predict, keep: Sequence[str], done: Graded
) -> Iterator[Building]:
    found = forms.find_columns(grader.features, table.header)
    found |= forms.find_columns(keep, table.header)
    inputs, kept = ([found.get(name, name) for name in each] for each in (grader.features, keep))
    id_column = forms.id_column(grader.id_column, table.header)
    named, where = [id_column] if id_column else [], forms.location_columns(table.header)
    texts = [*named, *kept, *(found.get(name, name) for name in grader.codes)]
    readers = [_reader(grader, name, done) for name in grader.features]
    places = [grader.features.index(name) for name in grader.places]
    first_kept = len(inputs) + len(where)
    # A column may be both an input and kept. As an input, its decimal comma must be read.
    texts = [name for name in texts if name not in inputs or name in map(found.get, grader.codes)]
    for cells in table.rows([*inputs, *where, *kept, *named], verbatim=texts):
        chances = predict([read(cell) for read, cell in zip(readers, cells, strict=False)])
        yield Building(
            name=cells[-1] if named else str(table.line),
            chances=tuple(chances),
            place=place_of(*(cells[at] for at in places)),
            location=forms.read_location(cells[len(inputs) : first_kept]) if where else None,
            kept=cells[first_kept : first_kept + len(kept)],
        )


def _is_blank(cell: str) -> bool:
    is_code = NUMBER.fullmatch(cell) and float(cell) in MISSING_NUMBERS
    return bool(is_code) or cell.lower() in MISSING_WORDS


def _reader(grader: Grader, name: str, done: Graded) -> Callable[[str], float]:
    """Return what turns one column's cells into the model's input, and counts the odd ones."""
    categories = forms.CategoryCodes(grader.codes.get(name, ()))
    seen = {float(text) for text in grader.seen.get(name, ()) if NUMBER.fullmatch(text)}
    remembered: dict[str, float] = {}

    def read(cell: str) -> float:
        if cell in remembered:
            return remembered[cell]
        value: float | None = categories.find(cell)
        if value is None:
            if _is_blank(cell):
                done.blank[name] += 1
                return nan
            if name in grader.codes:
                done.unseen[name] += 1
                return -1.0
            value = float(cell) if NUMBER.fullmatch(cell) else forms.truth_value(cell)
        if value is None or abs(value) > LARGEST:
            raise csv.Error(f"{name} is {cell!r:.40}, not a number; correct that line")
        if seen and value not in seen:
            done.unseen[name] += 1
        elif len(remembered) < _MAX_REMEMBERED:
            remembered[cell] = float(value)
        return float(value)

    return read
