"""Which of a sender's records have come, so that each reading is passed on once.

A level is passed on when its record comes. An increment is the difference of two running totals, so
it waits for the record before its own. If that never comes, the amount is spread over the gap.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tocsin_edge.sharing.frames import TOTAL_UNIT, TOTAL_WRAP, Record, Total

_MOST_PIECES = 500


class Reading(NamedTuple):
    clock: float  # the sender's
    channel: int
    value: float


class RecordLedger:
    def __init__(self, run: int) -> None:
        self.run = run
        self._settled = -1  # nothing is awaited up to this number
        self._known: dict[int, Record] = {}  # that one, and those after it

    def take(self, number: int, record: Record) -> list[Reading]:
        """Return the readings that this record makes known."""
        if number <= self._settled or number in self._known:
            return []
        self._known[number] = record
        found = [
            Reading(record.clock, channel, value)
            for channel, value in enumerate(record.values)
            if isinstance(value, float)
        ]
        found += [*self._increments(number), *self._increments(number + 1)]
        self._settle()
        return found

    def newest_gap(self) -> range:
        end = max(self._known, default=0)
        while end - 1 in self._known:
            end -= 1
        start = max((number for number in self._known if number < end), default=self._settled) + 1
        return range(start, end)

    def give_up(self) -> list[Reading]:
        """Stop waiting for the missing records, and spread what fell meanwhile evenly."""
        found: list[Reading] = []
        for number in sorted(self._known):
            if number > self._settled + 1 and self._settled in self._known:
                before, after = self._known.pop(self._settled), self._known[number]
                found += _spread(before, after, min(number - self._settled, _MOST_PIECES))
            self._settled = number
        self._known = {n: record for n, record in self._known.items() if n == self._settled}
        return found

    def _increments(self, number: int) -> Iterator[Reading]:
        record, before = self._known.get(number), self._known.get(number - 1)
        if record is None or (before is None and number > 0):
            return
        for channel, total in enumerate(record.values):
            if isinstance(total, Total) and total.is_new:
                yield Reading(record.clock, channel, _gain(before, total, channel) / TOTAL_UNIT)

    def _settle(self) -> None:
        while self._settled + 1 in self._known:
            self._known.pop(self._settled, None)
            self._settled += 1

    def dump(self) -> dict[str, Any]:
        """Only the records at the edge of a gap are needed again, but there are seldom others."""
        known = [[number, *record] for number, record in self._known.items()]
        return {"run": self.run, "settled": self._settled, "known": known}

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> "RecordLedger":
        ledger = cls(int(dumped["run"]))
        ledger._settled = int(dumped["settled"])
        for number, clock, values in dumped["known"]:
            values = (Total(*v) if isinstance(v, list | tuple) else v for v in values)
            ledger._known[number] = Record(clock, tuple(values))
        return ledger


def _gain(before: Record | None, total: Total, channel: int) -> int:
    """A run's totals start at 0."""
    earlier = before.values[channel] if before else None
    start = earlier.thousandths if isinstance(earlier, Total) else 0
    return (total.thousandths - start) % TOTAL_WRAP


def _spread(before: Record, after: Record, pieces: int) -> Iterator[Reading]:
    step = (after.clock - before.clock) / pieces
    for channel, total in enumerate(after.values):
        if not isinstance(total, Total):
            continue
        gain = _gain(before, total, channel)
        if gain or total.is_new:  # a gauge that has died has not said that it was dry
            for piece in range(1, pieces + 1):
                share = gain * piece // pieces - gain * (piece - 1) // pieces
                yield Reading(before.clock + piece * step, channel, share / TOTAL_UNIT)
