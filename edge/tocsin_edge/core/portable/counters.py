"""Turns a running total, such as a rain gauge's count of tips, into increments.

A total that falls has wrapped, been reset or glitched, and only the next readings tell which. So a
fall counts as nothing, and the total from before it is remembered: the way back there is no rain.
A leap far beyond any seen so far waits for one more reading to confirm it, and then counts in full.
"""

from dataclasses import dataclass
from math import inf

_LEAP = 20.0  # times the largest increment so far: waits for the next reading
_ONE_TIP = 1.0  # never a leap, so that a dry gauge's first rain is not late
_NEW_COUNTER = 2000.0  # times it, and then still: another counter, or an error code
_GLITCH_READINGS = 3  # after a fall, in which any return is taken for a glitch's end
_WAVER_READINGS = 12  # for which a total may lie a little under its peak before that is accepted
_RISES_TO_FORGET = 3


@dataclass
class Counter:
    wrap: float | None = None  # the value at which the total starts again from zero
    outage: float = inf  # what gathers in a longer silence did not all fall at its end
    heard: float = -inf
    total: float | None = None
    largest: float = 0.0
    leap: float | None = None  # an unconfirmed total
    wavered: int = 0  # readings in a row that lay a little under `total`
    before_fall: float | None = None
    readings_since_fall: int = 0
    rises_since_fall: int = 0
    counted_since_fall: float = 0.0
    owed: float = 0.0  # what a restarted counter had gathered by its first reading

    def increment(self, now: float, total: float) -> float | None:
        """None for the first reading, and the first after an outage."""
        amount = self._rise(total)
        silence, self.heard = now - self.heard, now
        return None if silence > self.outage else amount

    def _rise(self, total: float) -> float | None:
        last = self.total
        if last is None:
            self.total = total
            return None
        leap, self.leap = self.leap, None
        if self.before_fall is not None:
            self.readings_since_fall += 1
        if total < last:
            return self._fall(last, total)
        self.wavered, rise = 0, total - last
        if self.before_fall is not None and self._is_back(total - self.before_fall, rise):
            last = self.total = self.before_fall + self.counted_since_fall
            self.before_fall, self.owed = None, 0.0
            if total <= last:
                self.total = max(total, last - self.counted_since_fall)
                return 0.0
            rise = total - last
        just_fell = self.before_fall is not None and self.readings_since_fall <= _GLITCH_READINGS
        if rise > (self.largest if just_fell else max(_LEAP * self.largest, _ONE_TIP)):
            if leap is None or total < leap:
                self.leap = total
                return 0.0
            if total == leap and rise > _NEW_COUNTER * self.largest > 0:
                self.total = total
                return 0.0
        return self._count(total, rise, waiting=just_fell and not rise)

    def _is_back(self, beyond: float, rise: float) -> bool:
        """Whether this rise undoes the fall. `beyond` is measured from the total before it."""
        if abs(beyond) >= rise:
            return False
        if self.rises_since_fall:
            return rise > 2 * self.largest
        soon = self.readings_since_fall <= _GLITCH_READINGS
        return soon or not beyond or rise > max(2 * self.largest, 10 * abs(beyond))

    def _fall(self, last: float, total: float) -> float:
        slight = last - total <= max(self.largest, last / 100) and total > last / 2
        if slight and self.wavered < _WAVER_READINGS:
            self.wavered += 1
            return 0.0
        if self.before_fall is None or self.rises_since_fall:
            self.before_fall, self.counted_since_fall = last, 0.0
        self.total, self.wavered, self.owed = total, 0, 0.0
        self.readings_since_fall = self.rises_since_fall = 0
        # A reset from near the top looks like a wrap, and must not count as a downpour.
        if self.wrap and 0 < (over := total + self.wrap - last) <= self._most_over(self.wrap):
            self.counted_since_fall += over
            return _tidy(over)
        if 0 <= total <= self.largest and total < last / 2:
            self.owed = total
        return 0.0

    def _most_over(self, wrap: float) -> float:
        return min(3 * self.largest, wrap / 2) or min(wrap / 16, 16)

    def _count(self, total: float, rise: float, waiting: bool) -> float:
        self.total, self.largest = total, max(self.largest, rise)
        if not waiting:
            rise, self.owed = rise + self.owed, 0.0
        if self.before_fall is not None and rise:
            self.counted_since_fall += rise
            self.rises_since_fall += 1
            if self.rises_since_fall == _RISES_TO_FORGET:
                self.before_fall = None
        return _tidy(rise)


def _tidy(rise: float) -> float:
    return round(rise, 9)  # 115.2 - 115.0 is 0.2, not 0.20000000000000284
