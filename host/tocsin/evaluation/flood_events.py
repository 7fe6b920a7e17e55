"""Scores an alarm as an operator would: floods warned in time, and false alarms.

Every span here scales with `within`; the figures in comments are for 6 h.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tocsin.metrics import FloodScore
from tocsin_edge.core.portable.spec import Forecast
from tocsin_firmware.floats import Array

SHORTEST_WARNING = 1 / 3  # 2 h
NEAR_A_FLOOD = 4  # a day
MIN_FLOODS = 10  # to judge by
_ONE_FLOOD = 8  # readings over the limit that are under 2 days apart
_RAISES_ALLOWED = 2  # around one flood
YEAR_S = 365.25 * 86400


class Floods:
    """The floods in a record, found once so that many alarms can be scored against them."""

    def __init__(self, times: Array, flooded: Array, within: float) -> None:
        self.times, self.flooded, self._within = times, flooded, within
        self.rows = _groups(np.flatnonzero(flooded), times, _ONE_FLOOD * within)
        self.starts = np.array([times[rows[0]] for rows in self.rows])
        self._first = np.searchsorted(times, self.starts - within)
        self._last = np.searchsorted(times, self.starts - SHORTEST_WARNING * within, side="right")
        reach = NEAR_A_FLOOD * within
        over = times[flooded]
        self._near = np.searchsorted(over, times + reach, "right") > np.searchsorted(
            over, times - reach
        )
        self._spell = np.cumsum(np.diff(self._near, prepend=False)) * self._near
        gaps = np.diff(times)
        self.step = float(np.median(gaps)) if len(gaps) else within
        self._years = float(np.minimum(gaps, within).sum() + self.step) / YEAR_S

    def warned(self, alarm: Array) -> Array:
        on = np.flatnonzero(alarm)
        return np.asarray(np.searchsorted(on, self._last) > np.searchsorted(on, self._first))

    def highest(self, ranks: Array) -> tuple[Array, Array]:
        """Return the top rank in the time to warn of each flood, and on each day far from any."""
        windows = zip(self._first, self._last, strict=True)
        before = np.array([ranks[first:last].max(initial=-np.inf) for first, last in windows])
        return before, np.maximum.reduceat(np.where(self._near, -np.inf, ranks), self._days)

    @cached_property
    def _days(self) -> Array:
        days = (self.times - self.times[0]) // (NEAR_A_FLOOD * self._within)
        return np.flatnonzero(np.diff(days, prepend=-1))

    def warning_times(self, alarm: Array) -> list[float]:
        """Return each flood's lead time: from the raising of its first alarm to its start."""
        raised = self.times[np.diff(alarm.astype(int), prepend=0) == 1]
        found = []
        for first, rows, start in zip(self._first, self.rows, self.starts, strict=True):
            on = self.times[first + alarm[first : rows[0] + 1].argmax()]
            found.append(float(start - raised[raised <= on].max(initial=self.times[0])))
        return found

    def score(self, alarm: Array) -> FloodScore:
        times, day = self.times, NEAR_A_FLOOD * self._within
        spells = _groups(np.flatnonzero(alarm & ~self._near), times, self._within)
        false = sum(int((times[rows[-1]] - times[rows[0]]) // day) + 1 for rows in spells)
        raises = np.bincount(self._spell[np.diff(alarm, prepend=False) & alarm])[1:]
        false += int(np.maximum(raises - _RAISES_ALLOWED, 0).sum())
        floods, warned, years = len(self.rows), int(self.warned(alarm).sum()), self._years
        share = float(np.count_nonzero(alarm) / len(alarm))
        return FloodScore(floods, warned, floods - warned, false, false / years, share, years)


@dataclass(frozen=True, eq=False)
class FloodView:
    """What hydrographs are drawn from."""

    forecast: Forecast
    floods: Floods
    values: Array
    alarm: Array
    rule_alarm: Array


def coming_peaks(forecast: Forecast, times: Array, values: Array, at: Array) -> Array:
    """Return the worst value in the warning time after each of `at`; NaN if too little is known."""
    known = ~np.isnan(values)
    times, worse = times[known], np.append(forecast.condition.sign * values[known], 0.0)
    first, end = (np.searchsorted(times, at + ahead, "right") for ahead in (0, forecast.within))
    peaks = np.maximum.reduceat(worse, np.column_stack([first, end]).ravel())[::2]
    seen_to = np.append(times, -np.inf)[end - 1]
    enough = (end > first) & (seen_to - at > forecast.within / 2)
    return np.where(enough, forecast.condition.sign * peaks, np.nan)


def _groups(rows: Array, times: Array, gap: float) -> list[Array]:
    return np.split(rows, np.flatnonzero(np.diff(times[rows]) > gap) + 1) if len(rows) else []
