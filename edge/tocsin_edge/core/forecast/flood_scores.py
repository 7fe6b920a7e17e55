"""Scores an alarm as an operator would: floods warned of in time, and false alarms.

`tocsin train` scores models here, and `tocsin-edge replay` scores rules. Floods and alarms are
given as runs of rows, so a score costs little however long the record is. Every length of time
scales with `within`; the figures in comments are for 6 h.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import sub
from statistics import median

SHORTEST_WARNING = 1 / 3  # 2 h
NEAR_A_FLOOD = 4  # a day
_ONE_FLOOD = 8  # readings over the limit that are under 2 days apart
_RAISES_ALLOWED = 2  # around one flood
YEAR_S = 365.25 * 86400

Runs = Sequence[tuple[int, int]]  # each one's first row, and the row after its last; in order


@dataclass(frozen=True)
class FloodScore:
    floods: int
    warned: int
    missed: int
    false_alarms: int
    false_alarms_a_year: float
    share_of_time_on: float
    years: float

    @property
    def pod(self) -> float | None:
        """The probability of detection."""
        return _share(self.warned, self.floods)

    @property
    def far(self) -> float | None:
        """The false alarm ratio."""
        return _share(self.false_alarms, self.warned + self.false_alarms)

    @property
    def csi(self) -> float | None:
        """The critical success index."""
        return _share(self.warned, self.floods + self.false_alarms)


def _share(count: int, total: int) -> float | None:
    return count / total if total else None


@dataclass(frozen=True)
class FalseSpell:
    first: int  # its first row
    end: int  # the row after its last
    count: int  # of false alarms: one for each day or part of a day
    repeated: bool  # raised once too often around a flood, and not far from any


class FloodScorer:
    """The floods in a record, found once so that many alarms can be scored against them."""

    def __init__(self, times: Sequence[float], flooded: Runs, within: float) -> None:
        self._times, self._within = times, within
        gaps = list(map(sub, times[1:], times))
        self._outages = [row for row, gap in enumerate(gaps, 1) if gap > within]
        self.step = median(gaps) if gaps else within
        unseen = sum(gaps[row - 1] - within for row in self._outages)
        self._years = (sum(gaps) - unseen + self.step) / YEAR_S
        self.floods = self._grouped(flooded, _ONE_FLOOD * within)
        self.starts = [times[first] for first, _ in self.floods]
        self.times_to_warn = [
            (
                bisect_left(times, start - within),
                bisect_right(times, start - SHORTEST_WARNING * within),
            )
            for start in self.starts
        ]
        self.near = self._near(flooded)
        self._near_ends = [end for _, end in self.near]

    def warned(self, alarm: Runs) -> list[bool]:
        """Return, for each flood, whether the alarm was on at some row in its time to warn."""
        ends, found = [end for _, end in alarm], []
        for first, end in self.times_to_warn:
            run = bisect_right(ends, first)
            found.append(first < end and run < len(alarm) and alarm[run][0] < end)
        return found

    def lead_times(self, alarm: Runs) -> list[float]:
        """Return each flood's lead time: from the raising of its first alarm to its start. An alarm
        that was not on in time counts from when it was next seen on, so an outage adds nothing."""
        times, ends, found = self._times, [end for _, end in alarm], []
        for (first, end), (start, _) in zip(self.times_to_warn, self.floods, strict=True):
            run = bisect_right(ends, first)
            raised = min(alarm[run][0], start) if run < len(alarm) else start
            if first >= end:
                raised = max(raised, first)
            found.append(times[start] - times[raised])
        return found

    def median_lead_time(self, alarm: Runs) -> float | None:
        """Of the floods that were warned of."""
        both = zip(self.lead_times(alarm), self.warned(alarm), strict=True)
        ahead = [lead for lead, is_warned in both if is_warned]
        return median(ahead) if ahead else None

    def false_spells(self, alarm: Runs) -> list[FalseSpell]:
        """A false alarm is each day of a spell far from any flood, and each needless repeat near
        one. Return them in order of time."""
        times, day = self._times, NEAR_A_FLOOD * self._within
        spells = [
            FalseSpell(first, end, int((times[end - 1] - times[first]) // day) + 1, repeated=False)
            for first, end in self._grouped(self._far_from_floods(alarm), self._within)
        ]
        raises = Counter[int]()
        for first, end in alarm:
            near = bisect_right(self._near_ends, first)
            if near < len(self.near) and self.near[near][0] <= first:
                raises[near] += 1
                if raises[near] > _RAISES_ALLOWED:
                    spells.append(FalseSpell(first, end, 1, repeated=True))
        return sorted(spells, key=lambda spell: spell.first)

    def score(self, alarm: Runs) -> FloodScore:
        false = sum(spell.count for spell in self.false_spells(alarm))
        floods, warned, years = len(self.floods), sum(self.warned(alarm)), self._years
        share = sum(end - first for first, end in alarm) / len(self._times)
        return FloodScore(floods, warned, floods - warned, false, false / years, share, years)

    def _unbroken(self, runs: Iterable[tuple[int, int]]) -> Iterator[tuple[int, int]]:
        """Split runs where the record has an outage."""
        outages = self._outages
        for first, end in runs:
            for row in outages[bisect_right(outages, first) : bisect_left(outages, end)]:
                yield first, row
                first = row
            yield first, end

    def _grouped(self, runs: Iterable[tuple[int, int]], gap: float) -> list[tuple[int, int]]:
        groups: list[tuple[int, int]] = []
        for first, end in self._unbroken(runs):
            if groups and self._times[first] - self._times[groups[-1][1] - 1] <= gap:
                first = groups.pop()[0]
            groups.append((first, end))
        return groups

    def _near(self, flooded: Runs) -> list[tuple[int, int]]:
        times, reach = self._times, NEAR_A_FLOOD * self._within
        near: list[tuple[int, int]] = []
        for first, end in self._unbroken(flooded):
            first = bisect_left(times, times[first] - reach)
            if near and first <= near[-1][1]:
                first = near.pop()[0]
            near.append((first, bisect_right(times, times[end - 1] + reach)))
        return near

    def _far_from_floods(self, alarm: Runs) -> Iterator[tuple[int, int]]:
        for first, end in alarm:
            at = bisect_right(self._near_ends, first)
            while at < len(self.near) and self.near[at][0] < end:
                if first < self.near[at][0]:
                    yield first, self.near[at][0]
                first, at = self.near[at][1], at + 1
            if first < end:
                yield first, end
