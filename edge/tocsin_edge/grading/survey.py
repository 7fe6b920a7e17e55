"""A survey whose buildings have been given their probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.grading.forms import Location

Place = tuple[str, ...]  # from coarse to fine, such as a district, a ward and a village
COORDINATES = ("latitude", "longitude")


@dataclass(frozen=True, slots=True)
class Building:
    name: str
    chances: tuple[float, ...]  # of each grade; NaN if the model cannot grade it
    place: Place = ()
    location: Location | None = None
    kept: Sequence[str] = ()  # the cells of the columns that were asked for

    @property
    def is_graded(self) -> bool:
        return not math.isnan(self.chances[0])


@dataclass(frozen=True)
class GradedSurvey:
    title: str
    id_column: str
    classes: Sequence[str]
    ranks: Sequence[float]  # of the classes, larger for worse
    kept_columns: Sequence[str]
    buildings: Sequence[Building]

    @property
    def located(self) -> int:
        return sum(each.location is not None for each in self.buildings)

    def grade_of(self, building: Building) -> str:
        """Return the likeliest grade, or "" if there is none."""
        if not building.is_graded:
            return ""
        return self.classes[building.chances.index(max(building.chances))]

    def worst_first(self) -> list[Building]:
        """A building with no grade goes first of all, since someone must look at it."""

        def severity(building: Building) -> tuple[float, float]:
            if not building.is_graded:
                return math.inf, 0.0
            chances = building.chances
            expected = sum(chance * rank for chance, rank in zip(chances, self.ranks, strict=True))
            return self.ranks[chances.index(max(chances))], expected

        return sorted(self.buildings, key=severity, reverse=True)


def columns_to_keep(
    asked: Sequence[str], id_column: str | None, classes: Sequence[str]
) -> list[str]:
    """Return the columns asked for, less those that are written in any case."""
    for name in asked:
        if name == "prediction" or name in [f"p_{label}" for label in classes]:
            raise TocsinError(f"--keep {name}: the grades have a column of that name; rename it")
    return [name for name in dict.fromkeys(asked) if name not in (id_column, *COORDINATES)]
