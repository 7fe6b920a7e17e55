"""`tocsin-edge grade`: a damage grade for each building of a survey, worst first."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import nan
from pathlib import Path

from tocsin_edge.base.errors import TocsinError, located, suggest
from tocsin_edge.base.plain_csv import PlainCsv, as_text, writing
from tocsin_edge.base.readings import LARGEST, MISSING_NUMBERS, MISSING_WORDS, NUMBER
from tocsin_edge.bundles.installed import load_grader
from tocsin_edge.bundles.manifest import Grader
from tocsin_edge.config import Config

# From the least damage to the most, for grades that are words.
_WORDS = (
    "none|no |undamaged|intact|safe|green",
    "negligible",
    "low|slight|light|minor",
    "medium|moderate|restricted|yellow",
    "high|heavy|severe|major|extensive|unsafe|red",
    "very heavy|very severe|very high",
    "destr|collaps|complete|total",
)
_MAX_REMEMBERED = 50_000


@dataclass
class Graded:
    buildings: int = 0
    grades: Counter[str] = field(default_factory=Counter)
    blank: Counter[str] = field(default_factory=Counter)  # cells, by column
    unseen: Counter[str] = field(default_factory=Counter)
    ungraded: int = 0

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name}: {count}" for name, count in counts.items())

        lines = [
            f"Graded {self.buildings - self.ungraded} buildings. By grade, {listed(self.grades)}."
        ]
        lines += [f"Blank cells in {listed(self.blank)}."] * bool(self.blank)
        lines += [f"Categories not seen in training in {listed(self.unseen)}."] * bool(self.unseen)
        return "\n".join(
            lines
            + [f"{self.ungraded} that the model cannot grade are listed first."]
            * bool(self.ungraded)
        )


def severities(classes: Sequence[str], worst: str | None) -> list[float]:
    """A number for each class, larger for worse."""
    if worst is not None and worst not in classes:
        raise TocsinError(f"--worst {worst!r} is no grade of the model; {suggest(worst, classes)}")
    ranks = [_rank(name.lower()) for name in classes]
    if None in ranks or len(set(ranks)) < len(ranks):
        if worst is None:
            raise TocsinError(f"name the worst of the grades {', '.join(classes)} with --worst")
        return [float(name == worst) for name in classes]
    known = [rank or 0.0 for rank in ranks]
    if worst is None or known[classes.index(worst)] == max(known):
        return known
    backward = known[classes.index(worst)] == min(known)
    return [
        -rank if backward else float(name == worst)
        for name, rank in zip(classes, known, strict=True)
    ]


def _rank(name: str) -> float | None:
    if number := re.search(r"\d+(\.\d+)?", name):
        return float(number[0])
    matching = [rank for rank, words in enumerate(_WORDS) if re.search(rf"\b({words})", name + " ")]
    return matching[-1] if matching else None


def _reader(grader: Grader, name: str, done: Graded) -> Callable[[str], float]:
    codes = {text: float(code) for code, text in enumerate(grader.codes.get(name, ()))}
    seen = {float(text) for text in grader.seen.get(name, ()) if NUMBER.fullmatch(text)}
    known = dict(codes)

    def read(cell: str) -> float:
        if cell in known:
            return known[cell]
        if cell.lower() in MISSING_WORDS or (
            NUMBER.fullmatch(cell) and float(cell) in MISSING_NUMBERS
        ):
            done.blank[name] += 1
            return nan
        if codes:
            done.unseen[name] += 1
            return -1.0
        if not NUMBER.fullmatch(cell) or abs(value := float(cell)) > LARGEST:
            raise csv.Error(f"{name} is {cell!r:.40}, not a number; correct that line")
        if seen and value not in seen:
            done.unseen[name] += 1
        elif len(known) < _MAX_REMEMBERED:
            known[cell] = value
        return value

    return read


def grade(survey: Path, config: Config, output: Path | None, worst: str | None = None) -> Graded:
    if output and output.exists() and (output.samefile(survey) or output.suffix.lower() != ".csv"):
        raise TocsinError(f"{output}: it would be lost; choose another name with -o")
    grader, predict = load_grader(config)
    classes, done = grader.classes, Graded()
    rows: list[tuple[tuple[float, float], str, str, Sequence[float]]] = []
    ranks, readers = severities(classes, worst), [_reader(grader, n, done) for n in grader.features]
    with located(survey), PlainCsv.open(survey, grader.features) as table:
        named = [grader.id_column] if grader.id_column and table.has(grader.id_column) else []
        for cells in table.rows([*grader.features, *named], verbatim=[*named, *grader.codes]):
            chances = predict([read(cell) for read, cell in zip(readers, cells, strict=False)])
            building = cells[-1] if named else str(table.line)
            if chances[0] != chances[0]:  # someone must look at it, so it goes first
                rows.append(((-float("inf"), 0.0), building, "", ()))
                continue
            best = max(range(len(classes)), key=chances.__getitem__)
            expected = sum(chance * rank for chance, rank in zip(chances, ranks, strict=True))
            rows.append(((-ranks[best], -expected), building, classes[best], tuple(chances)))
        if not rows:
            raise TocsinError("it has a header and no rows")
    rows.sort(key=lambda row: row[0])
    with writing(output) as write:
        write([as_text(named[0]) if named else "line", "prediction", *(f"p_{c}" for c in classes)])
        for _, building, label, chances in rows:
            write(
                [
                    as_text(building),
                    as_text(label),
                    *([f"{p:.9g}" for p in chances] or [""] * len(classes)),
                ]
            )
    done.buildings, done.grades = len(rows), Counter(row[2] for row in rows if row[2])
    done.ungraded = done.buildings - done.grades.total()
    return done
