"""Fits that leave out a fold of a table, and what their answers for that fold show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tocsin.evaluation.classification import score_probabilities
from tocsin.parallel import spread
from tocsin.training.job import Job
from tocsin.training.tabular.estimators import KINDS
from tocsin.training.tabular.fit import (
    FOLDS,
    Candidate,
    Sized,
    Survey,
    fit,
    fit_and_weigh,
    log_loss,
)
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

CURVE_SHARES = (1 / 32, 1 / 8, 1 / 3)
_CURVE_ROWS = 5000  # that each point is scored on


@dataclass(frozen=True)
class Fit:
    candidate: Candidate
    without: int | None  # the fold that is held out
    weigh: bool = False
    most_bytes: int | None = None
    share: float = 1.0  # of the other rows


class Comparison:
    """Every model's answers for the held-out rows."""

    def __init__(self, job: Job, survey: Survey, candidates: list[Candidate], folds: int) -> None:
        self._survey, most_bytes = survey, job.request.max_size
        self._fold_of, self._halves = survey.deal(FOLDS), survey.deal(2 * FOLDS)
        self.held = self._fold_of < folds

        def fit_all(fits: list[Fit]) -> list[Sized]:
            start, done = 0.45 if job.request.search else 0.05, []
            job.progress("Comparing models", start)
            # The usual order is quickest first, and the slowest should start first.
            for result in spread(carry_out, survey, fits[::-1], survey.is_heavy(len(fits))):
                done.append(result)
                doing = f"Comparing models: {len(done)} of {len(fits)} fits done"
                job.progress(doing, start + (0.7 - start) * len(done) / len(fits))
            return in_order(done)[::-1]

        weigh = len(candidates) > 1 or bool(most_bytes)
        first = fit_all([Fit(each, 0, weigh, most_bytes) for each in candidates])
        self.first = {each.candidate.model: each for each in within_budget(first, most_bytes)}
        others = [Fit(e.candidate, fold) for e in self.first.values() for fold in range(1, folds)]
        self._fits = {(name, 0): each.fitted for name, each in self.first.items()}
        for asked, each in zip(others, fit_all(others) if others else (), strict=True):
            self._fits[asked.candidate.model, asked.without or 0] = each.fitted
        self._said = {name: np.zeros((len(self.held), len(survey.classes))) for name in self.first}
        for (name, fold), fitted in self._fits.items():
            inside = self._fold_of == fold
            self._said[name][inside] = fitted.probabilities(survey.rows[inside])

    def best(self, rows: Array) -> str:
        codes = self._survey.codes[rows]
        return min(self._said, key=lambda name: log_loss(codes, self._said[name][rows]))

    def parts(self) -> list[tuple[Array, Any]]:
        """Each half of a fold is answered by the model that did best on the other half, so the
        figures include the risk of choosing wrongly, and cost no more fits."""
        found = []
        for half in np.unique(self._halves[self.held]).tolist():
            name = self.best(self._halves == (half + FOLDS) % (2 * FOLDS))
            fitted = self._fits[name, half % FOLDS]
            found.append(((self._halves == half)[self.held], fitted.probabilities))
        return found

    def figures(self, name: str) -> dict[str, Any]:
        codes, said, first = self._survey.codes[self.held], self._said[name], self.first[name]
        return score_probabilities(self._survey.classes, codes, said[self.held]) | {
            "title": KINDS[name].title,
            "tuning_loss": log_loss(codes, said[self.held]),
            "settings": dict(first.candidate.settings),
            "bytes": first.bytes,
            "seconds_a_row": first.seconds_a_row,
        }


def _learned_from(survey: Survey, without: int | None, share: float) -> Array:
    rows = np.flatnonzero(survey.deal(FOLDS) != without)
    if share == 1:
        return rows
    count = min(max(round(share * len(rows)), 30), len(rows))
    return np.random.default_rng(survey.seed).permutation(rows)[:count]


def carry_out(survey: Survey, asked: Fit) -> Sized:
    part = survey.of(_learned_from(survey, asked.without, asked.share))
    if asked.weigh:
        return fit_and_weigh(part, asked.candidate, asked.most_bytes)
    if asked.share < 1 and np.unique_counts(part.codes).counts.min() < FOLDS:
        part = part.of(np.bincount(part.codes)[part.codes] >= FOLDS)  # stacking folds them again
    return Sized(asked.candidate, fit(part, asked.candidate))


def in_order(results: Iterable[tuple[int, Sized]]) -> list[Sized]:
    return [each for _, each in sorted(results, key=lambda pair: pair[0])]


def within_budget(models: list[Sized], most_bytes: int | None) -> list[Sized]:
    fitting = [each for each in models if not most_bytes or (each.bytes or 0) <= most_bytes]
    if not fitting:
        least = min(each.bytes or 0 for each in models)
        raise TocsinError(
            f"no model fits --max-size; the smallest took {-(-least // 1000)} kB. Allow more, or "
            "leave out columns with --ignore or --select"
        )
    return fitting


def learning_curve(survey: Survey, models: Sequence[Sized]) -> list[dict[str, float]]:
    def accuracy(model: Sized, rows: Array) -> float:
        rows = rows[:: -(-len(rows) // _CURVE_ROWS)]
        called = model.fitted.probabilities(survey.rows[rows]).argmax(axis=1)
        return float((called == survey.codes[rows]).mean())

    held, points = np.flatnonzero(survey.deal(FOLDS) == 0), {}
    for share, model in zip((*CURVE_SHARES, 1.0), models, strict=True):
        rows = _learned_from(survey, 0, share)
        if model.fitted.estimator is not None:
            points[len(rows)] = {
                "learned": accuracy(model, rows),
                "held_out": accuracy(model, held),
            }
    return [{"rows": rows, **point} for rows, point in points.items()]
