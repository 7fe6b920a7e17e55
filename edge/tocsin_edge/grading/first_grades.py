"""Corrects a model's probabilities by the grades that a survey has so far, with no retraining.

Shaking differs from place to place, and a model knows nothing of it where it was not trained. So
each place gets an offset to the log odds of each grade, which is that of the place it lies in plus
a step of its own. The steps have a normal prior, so a few grades move a place only a little.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.grading.forms import plain_answer
from tocsin_edge.grading.survey import Building, Place

_STEP_VARIANCE = 0.5
_NEWTON_STEPS = 8
_DAMPING = 2.0  # each grade's offset is solved alone, so full steps would overshoot
_MIN_PROBABILITY = 1e-4


@dataclass(frozen=True)
class KnownGrade:
    place: Place
    chances: Sequence[float]  # by the model
    grade: int  # its place among the classes


@lru_cache(maxsize=1 << 16)
def place_of(*cells: str) -> Place:
    """Return a building's place, as far down as it is filled in."""
    place = tuple(map(plain_answer, cells))
    while place and not place[-1]:
        place = place[:-1]
    return place


def with_first_grades(
    buildings: Iterable[Building], graded: Iterable[tuple[Building, int]]
) -> list[Building]:
    """Return the buildings with corrected probabilities. Each of `graded` has its grade's place
    among the classes. One that is in both, with the same id and answers, keeps its own grade."""
    graded = [pair for pair in graded if pair[0].is_graded]
    offsets = PlaceOffsets([KnownGrade(each.place, each.chances, grade) for each, grade in graded])
    own = {(each.name, each.place, each.chances): grade for each, grade in graded}
    found = []
    for each in buildings:
        if (grade := own.get((each.name, each.place, each.chances))) is None:
            chances = tuple(offsets.corrected(each.place, each.chances))
        else:
            chances = tuple(float(at == grade) for at in range(len(each.chances)))
        found.append(replace(each, chances=chances))
    return found


def require_places(places: Sequence[str]) -> None:
    if not places:
        raise TocsinError(
            "--graded corrects each place, and this model knows no column of places; train it "
            "again with --place COL"
        )


class PlaceOffsets:
    def __init__(self, known: Sequence[KnownGrade]) -> None:
        self._offsets: dict[Place, list[float]] = {}
        for _ in range(_NEWTON_STEPS if known else 0):
            self._offsets = self._improved(known)

    def corrected(self, place: Place, chances: Sequence[float]) -> Sequence[float]:
        """Return a building's probabilities, given the finest of its places that has grades."""
        while place and place not in self._offsets:
            place = place[:-1]
        if not place or math.isnan(chances[0]):
            return chances
        pairs = zip(chances, self._offsets[place], strict=True)
        weights = [max(chance, _MIN_PROBABILITY) * math.exp(offset) for chance, offset in pairs]
        total = sum(weights)
        return [weight / total for weight in weights]

    def _improved(self, known: Sequence[KnownGrade]) -> dict[Place, list[float]]:
        """Take a Newton step: pass each place's evidence up to the one it lies in, and then solve
        from the coarsest down."""
        grades = range(len(known[0].chances))
        zeros = [0.0] * len(grades)
        precision: dict[Place, list[float]] = defaultdict(zeros.copy)
        pull: dict[Place, list[float]] = defaultdict(zeros.copy)
        for each in known:
            place = each.place
            chances, offsets = self.corrected(place, each.chances), self._offsets.get(place, zeros)
            for at in grades:
                curvature = _DAMPING * chances[at] * (1 - chances[at])
                precision[place][at] += curvature
                pull[place][at] += (each.grade == at) - chances[at] + curvature * offsets[at]
        places = {place[:depth] for place in pull for depth in range(1, len(place) + 1)}
        coarse_first = sorted(places, key=lambda place: (len(place), place))
        for place in reversed(coarse_first):
            for at in grades:
                share = 1 / (1 + _STEP_VARIANCE * precision[place][at])
                precision[place[:-1]][at] += share * precision[place][at]
                pull[place[:-1]][at] += share * pull[place][at]
        found: dict[Place, list[float]] = {}
        for place in coarse_first:
            above = found.get(place[:-1], zeros)
            found[place] = [
                (above[at] + _STEP_VARIANCE * pull[place][at])
                / (1 + _STEP_VARIANCE * precision[place][at])
                for at in grades
            ]
        return found
