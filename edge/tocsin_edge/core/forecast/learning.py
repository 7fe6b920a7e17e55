"""How a starter model learns its own river, on the gateway, with no retraining.

Besides its forecast, the model gives a few numbers that sum up the rain and the river. Once a step
the learner notes them, and waits to see what the river does. It keeps a ridge regression of the
model's errors on those numbers, which corrects each later median and the width of its band.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import mul
from typing import Any

from tocsin_edge.base.schema import decode
from tocsin_edge.core.portable.bands import compress, where
from tocsin_edge.core.portable.spec import Experience, ModelSpec

_RIDGE = 30.0  # in weighted rows: how long the pooled model's own answer prevails
_HALF_LIFE_S = 4 * 365.25 * 86400  # of readings, as a channel and its basin change
_SOLVE_EVERY = 24  # rows
_P90_OVER_MEAN_EXCESS = 4.0  # near what it is for a logistic distribution
_LEAST_SPREAD, _MOST_NARROWING = 0.02, 0.25
_EARLIER_MODELS_KEPT = 1
_LARGEST_ERROR = 6.0  # so that one wrong reading teaches little


@dataclass
class _Open:
    """A forecast whose outcome is not yet known. Heights are as square roots."""

    time: float
    root: float
    output: Sequence[float]  # the model's own
    corrected: Sequence[float]
    peak: float = 0.0
    outcomes: list[float] = field(default_factory=list)


class Learner:
    def __init__(self, spec: ModelSpec) -> None:
        forecast = spec.forecast
        assert forecast
        assert forecast.bands
        assert forecast.experience
        self._bands, self._step = forecast.bands, spec.inputs.step
        self._limit = forecast.bands.scale.height(forecast.condition.limit)
        self._first = 3 * len(forecast.bands.units)  # of the outputs that it regresses on
        self._open: list[_Open] = []
        # What was learned is kept only while the numbers that it regresses on mean the same.
        channels = [channel.name for channel in spec.inputs.channels]
        meaning = (forecast.experience.name, forecast.bands.scale, forecast.within, channels)
        self.key = repr((*meaning, forecast.experience.seconds))
        self._start(forecast.experience)

    @property
    def experience(self) -> Experience:
        products, errors = (tuple(map(tuple, sums)) for sums in (self._products, self._errors))
        return Experience(self._name, products, errors, self.seconds)

    def resume(self, saved: Experience) -> None:
        """Go on from what was saved. Sums that no readings could have given are passed over."""
        size, rows = len(self._products), (*saved.products, *saved.errors)
        fits = (len(saved.products), len(saved.errors)) == (size, len(self._errors))
        fits = fits and all(len(row) == size for row in rows)
        if fits and all(row[at] >= 0 for at, row in enumerate(saved.products)):
            self._start(saved)

    def _start(self, experience: Experience) -> None:
        self._name, self.seconds = experience.name, experience.seconds
        self._products = [list(row) for row in experience.products]
        self._errors = [list(row) for row in experience.errors]
        self._solve()

    def correct(self, output: Sequence[Any], maths: Any = math) -> list[Any]:
        """Return the model's output as this river bears it out. It takes numbers, or columns if
        `maths` is numpy."""
        terms, corrected = output[self._first :], []
        moves = [sum(map(mul, weights, terms)) for weights in self._weights]
        for band in range(self._first // 3):
            low, middle, high = output[3 * band : 3 * band + 3]
            spread = where(high - middle < _LEAST_SPREAD, _LEAST_SPREAD, high - middle, maths)
            stretch = 1 + moves[2 * band + 1] / spread
            stretch = where(stretch < _MOST_NARROWING, _MOST_NARROWING, stretch, maths)
            moved = middle + moves[2 * band]
            corrected += [moved - stretch * (middle - low), moved, moved + stretch * spread]
        return [*corrected, *terms]

    def observe(
        self, now: float, row: Sequence[float], output: Sequence[float], corrected: Sequence[float]
    ) -> None:
        """Take each row that the model has answered, in order of time."""
        if row[1] != 0 or math.isnan(output[0]):  # the watched value's age: it is held, or missing
            return
        root, aheads, waiting = math.sqrt(self._bands.scale.height(row[0])), self._bands.aheads, []
        for each in self._open:
            late = now - each.time - aheads[len(each.outcomes)]
            if late > self._step / 2 or now < each.time:
                continue
            each.peak = max(each.peak, root)
            if late >= -self._step / 10:
                each.outcomes.append(root)
            if len(each.outcomes) < len(aheads):
                waiting.append(each)
            else:
                self._learn(each)
        if not waiting or now - waiting[-1].time >= 0.9 * self._step:
            waiting.append(_Open(now, root, output, corrected))
        self._open = waiting

    def _learn(self, past: _Open) -> None:
        output, errors = past.output, []
        for band, root in enumerate([*past.outcomes, past.peak]):
            truth, at = compress((root - past.root) / self._bands.units[band]), 3 * band + 1
            spread = max(output[at + 1] - output[at], _LEAST_SPREAD)
            excess = min(max(truth - past.corrected[at], 0.0), _LARGEST_ERROR)
            errors.append(max(min(truth - output[at], _LARGEST_ERROR), -_LARGEST_ERROR))
            errors.append(_P90_OVER_MEAN_EXCESS * excess - spread)
        # Rows count for more near the limit, and where the model saw room for a rise.
        nearness = min(past.root**2 / self._limit, 1.0)
        weight = math.sqrt(0.1 + nearness) * (1 + 3 * nearness**2 + min(3 * spread, 6.0))
        terms = output[self._first :]
        for sums, factor in zip([*self._products, *self._errors], [*terms, *errors], strict=True):
            if factor:
                factor *= weight
                sums[:] = [total + factor * term for total, term in zip(sums, terms, strict=True)]
        self.seconds += self._step
        if round(self.seconds / self._step) % _SOLVE_EVERY == 0:
            kept = 0.5 ** (_SOLVE_EVERY * self._step / _HALF_LIFE_S)
            for sums in (*self._products, *self._errors):
                sums[:] = [kept * total for total in sums]
            self._solve()

    def _solve(self) -> None:
        """Gauss-Jordan elimination. The ridge keeps every pivot positive."""
        size = len(self._products)
        rows = [[*sums, *(e[at] for e in self._errors)] for at, sums in enumerate(self._products)]
        for at in range(size):
            rows[at][at] += _RIDGE
        for at in range(size):
            pivot = rows[at][at]
            leading = rows[at][at:] = [value / pivot for value in rows[at][at:]]
            for other in rows:
                if other is not rows[at] and (factor := other[at]):
                    other[at:] = [a - factor * b for a, b in zip(other[at:], leading, strict=True)]
        self._weights = [[row[size + at] for row in rows] for at in range(len(self._errors))]


class Experiences:
    """What starter models have learned on this gateway. It outlasts a restart, and a spell under
    another model, such as an update that is rolled back."""

    def __init__(self) -> None:
        self._kept: dict[str, Experience] = {}
        self._learner: Learner | None = None

    def hand_to(self, learner: Learner | None) -> None:
        """Take what the last learner knows, and give the new one whatever is kept for it."""
        self._kept, self._learner = self._all(), learner
        self._resume()

    def dump(self) -> dict[str, Any]:
        return {key: vars(experience) for key, experience in self._all().items()}

    def load(self, dumped: Mapping[str, Any]) -> None:
        self._kept = {key: decode(Experience, each) for key, each in dumped.items()}
        self._resume()

    def _all(self) -> dict[str, Experience]:
        if not (learner := self._learner):
            return self._kept
        others = [item for item in self._kept.items() if item[0] != learner.key]
        return dict([*others[-_EARLIER_MODELS_KEPT:], (learner.key, learner.experience)])

    def _resume(self) -> None:
        if self._learner and (kept := self._kept.pop(self._learner.key, None)):
            self._learner.resume(kept)
