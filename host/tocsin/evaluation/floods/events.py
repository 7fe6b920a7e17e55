"""The floods in a record of arrays, and the scores of alarms against them."""

from functools import cached_property

import numpy as np

from tocsin_edge.core.forecast.flood_scores import (
    NEAR_A_FLOOD,
    FalseSpell,
    FloodScore,
    FloodScorer,
    Runs,
)
from tocsin_edge.core.portable.spec import Forecast
from tocsin_firmware.floats import Array

MIN_FLOODS = 10  # to judge by


class Floods:
    """A `FloodScorer` that takes and gives arrays with one value a row."""

    def __init__(self, times: Array, flooded: Array, within: float) -> None:
        self.times, self.flooded, self._within = times, flooded, within
        self._scorer = scorer = FloodScorer(times.tolist(), _runs(flooded), within)
        self.rows = [first + np.flatnonzero(flooded[first:end]) for first, end in scorer.floods]
        self.starts, self.step = np.array(scorer.starts), float(scorer.step)
        self._near = np.zeros(len(times), bool)
        for first, end in scorer.near:
            self._near[first:end] = True

    def warned(self, alarm: Array) -> Array:
        return np.array(self._scorer.warned(_runs(alarm)), bool)

    def highest(self, ranks: Array) -> tuple[Array, Array]:
        """Return the top rank in the time to warn of each flood, and on each day far from any."""
        windows = self._scorer.times_to_warn
        before = np.array([ranks[first:last].max(initial=-np.inf) for first, last in windows])
        return before, np.maximum.reduceat(np.where(self._near, -np.inf, ranks), self._days)

    @cached_property
    def _days(self) -> Array:
        days = (self.times - self.times[0]) // (NEAR_A_FLOOD * self._within)
        return np.flatnonzero(np.diff(days, prepend=-1))

    def warning_times(self, alarm: Array) -> list[float]:
        """Return each flood's lead time: from the raising of its first alarm to its start."""
        return self._scorer.lead_times(_runs(alarm))

    def false_spells(self, alarm: Array) -> list[FalseSpell]:
        return self._scorer.false_spells(_runs(alarm))

    def score(self, alarm: Array) -> FloodScore:
        return self._scorer.score(_runs(alarm))


def coming_peaks(forecast: Forecast, times: Array, values: Array, at: Array) -> Array:
    """Return the worst value in the warning time after each of `at`; NaN if too little is known."""
    known = ~np.isnan(values)
    times, worse = times[known], np.append(forecast.condition.sign * values[known], 0.0)
    first, end = (np.searchsorted(times, at + ahead, "right") for ahead in (0, forecast.within))
    peaks = np.maximum.reduceat(worse, np.column_stack([first, end]).ravel())[::2]
    seen_to = np.append(times, -np.inf)[end - 1]
    enough = (end > first) & (seen_to - at > forecast.within / 2)
    return np.where(enough, forecast.condition.sign * peaks, np.nan)


def _runs(on: Array) -> Runs:
    edges = np.flatnonzero(np.diff(on.astype(bool), prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
