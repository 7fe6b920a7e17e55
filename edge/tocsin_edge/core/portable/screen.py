"""Doubts a level that is out of line, with no setting needed.

Sizes are shares of the channel's scale: the height from its lowest reading to its limit, or to the
present reading if that is higher. Values are turned so that larger is worse.

| The reading                       | From a fast sensor          | From a slow one            |
|-----------------------------------|-----------------------------|----------------------------|
| is in line with the last          | believed                    | believed                   |
| leaps                             | waits for the next          | used, but unconfirmed      |
| leaps many scales                 | waits for the next          | waits for the next         |
| is an error code, or leaps farther| no reading                  | no reading                 |
| falls as no river does            | no reading, and a fault     | no reading, and a fault    |
"""

from dataclasses import dataclass
from math import inf, nan

from tocsin_edge.core.portable.verdicts import (
    SLOW_S,
    Verdict,
    looks_like_error_code,
    wait_for_next,
)

LEAP = 0.1  # of the scale
_USUAL_STEPS = 3.0  # a change is also in line if it is within this many of the recent steps
_BELIED = 0.2  # of a leap: a reading that is this near to where it began belies it
_SUDDEN_FALL = 0.3  # of the scale: the most that is ever confirmed at once
_SUDDEN_FALL_UNWATCHED = 0.6  # where no limit says how large the river is
_DRAINS_IN_S = 600.0  # the quickest stream loses half of its height in this time
_SHOWN_FOR_S = 3 * 3600.0  # a sensor that has leapt up may come back as fast, as in a bucket test
_BEYOND_DOUBT = 10.0  # times a far leap: no second reading makes it credible
_MINUTES_APART_S = 1800.0
_NEW_DATUM_S = (6 * 3600.0, 7 * 86400.0)  # until a refused level is accepted: when calm, in flood
_CHANGES_TO_LIVE = 3


@dataclass(frozen=True)
class Bounds:
    """What is known of a level before its first reading."""

    sign: float = 1.0  # -1 where lower is worse, as for the distance down to the water
    limit: float = nan  # turned by `sign`
    span: float = 0.0  # the least scale
    most_in_line: float = inf  # a larger change is a leap, whatever the scale
    most_a_second: float = inf
    far: float = inf  # scales
    least_far: float = 0.0
    falls_from: float = inf  # at or above this, a fall must be one that a river could make


class Screen:
    TIMES = ("_heard", "_last_time", "_leap_time", "deadline")

    def __init__(self, bounds: Bounds) -> None:
        self.value, self.belied, self.confirmed, self.deadline = nan, False, False, inf
        self._heard = self._last_time = self._leap_time = -inf
        self._last = self._low = self._high = nan
        self._step = 0.0  # the recent mean change from one reading to the next
        self._leap_size = 0.0  # of the last one upward
        self._before = nan  # the level before `_last`, while that is unconfirmed
        self._waiting = nan
        self._refused, self._refused_changes = nan, 0
        self.configure(bounds)

    def configure(self, bounds: Bounds) -> None:
        self._sign, self._limit, self._span = bounds.sign, bounds.limit, bounds.span
        self._most_in_line, self._most_a_second = bounds.most_in_line, bounds.most_a_second
        self._far, self._least_far = bounds.far, bounds.least_far
        self._falls_from = bounds.falls_from

    def take(self, now: float, raw: float) -> Verdict:
        value = self._sign * raw
        self.value, self.belied, self.confirmed = raw, False, False
        if looks_like_error_code(raw) and not self._could_be(raw, value):
            return Verdict.IMPOSSIBLE
        gap, self._heard = now - self._heard, now
        if self._last != self._last:
            return self._first(now, value)
        if self._before == self._before:
            self._settle(now, value)
        scale = self.scale()
        size, in_line = abs(value - self._last), min(LEAP * scale, self._most_in_line)
        if size > in_line or value == 0:
            if self._is_false_fall(now, value, gap, in_line):
                return self._refuse(value, Verdict.FALL)
            if self._is_lone_zero(value):
                return self._refuse(value, Verdict.IMPOSSIBLE)
        if size <= max(min(in_line, self._most_a_second * max(gap, SLOW_S)), self.usual_change()):
            return self._believe(now, value)
        return self._leap(now, value, gap)

    def release(self) -> None:
        """Use the leap that has waited out its time."""
        self.value = self._sign * self._waiting
        self._assume(self._heard, self._waiting)

    def scale(self) -> float:
        top = self._limit if self._limit == self._limit else self._high
        return max(self._span or abs(self._last), max(top, self._last) - self._low)

    def usual_change(self) -> float:
        return _USUAL_STEPS * self._step

    def is_near(self, raw: float) -> bool:
        """Whether a value is in line with the last."""
        return abs(self._sign * raw - self._last) <= max(LEAP * self.scale(), self.usual_change())

    def could_have_been(self, raw: float) -> bool:
        """Whether a late reading, which nothing will confirm, lies where the level has been."""
        if self.is_near(raw):
            return True
        value, scale = self._sign * raw, self.scale()
        is_within = self._low - LEAP * scale <= value <= self._high + scale
        return is_within and value != 0 and not looks_like_error_code(raw)

    def _could_be(self, raw: float, value: float) -> bool:
        """Whether what looks like an error code may be a true reading."""
        if abs(value - self._last) <= LEAP * abs(raw):
            return True
        return raw > 0 and raw <= abs(self._limit) + self._span

    def _first(self, now: float, value: float) -> Verdict:
        beyond, far = value - self._limit, max(self._far * self._span, self._least_far)
        if beyond > far * _BEYOND_DOUBT or (beyond > far and self._waiting != self._waiting):
            self._waiting = value
            return Verdict.IMPOSSIBLE
        if value == 0 and self._refused != 0 and self._falls_from == -inf and not beyond >= 0:
            return self._refuse(value, Verdict.IMPOSSIBLE)  # as a sensor says while it starts
        # A level that starts past its limit came from somewhere below it.
        usual = self._limit - 0.7 * self._span
        self._last = self._low = self._high = usual if beyond >= 0 else value
        if beyond > self._span:
            return self._assume(now, value)
        self._note_leap(now, value - self._last)
        self._last = value
        return self._believe(now, value)

    def _settle(self, now: float, value: float) -> None:
        """Decide on the unconfirmed leap. A drowned sensor's zero belies nothing."""
        before, leap = self._before, self._last - self._before
        if value == 0 and before != 0:
            return
        self._before = nan
        if abs(value - before) <= _BELIED * abs(leap):
            self.belied, self._last = True, value
        else:
            self._note_leap(now, leap)
            self._widen(self._last, abs(leap))

    def _is_false_fall(self, now: float, value: float, gap: float, in_line: float) -> bool:
        fall, scale = self._last - value, self.scale()
        if fall <= in_line or self._last < self._falls_from or self._is_new_datum(now, value):
            return False
        shown = self._leap_size if now - self._leap_time <= _SHOWN_FOR_S else 0.0
        if value == 0:
            return fall > shown * 1.02
        sudden = _SUDDEN_FALL if self._limit == self._limit else _SUDDEN_FALL_UNWATCHED
        if fall <= max(sudden * scale, shown + LEAP * scale, self.usual_change()):
            return False
        moved = abs(value - self._refused)
        if moved == 0 or (gap < _MINUTES_APART_S and moved <= LEAP * scale):
            return True  # it dropped there at a stroke, or lies still, so waiting proves nothing
        kept = _DRAINS_IN_S / (now - self._last_time + _DRAINS_IN_S)
        return fall > (self._last - self._low) * (1 - kept) + LEAP / 2 * scale

    def _is_lone_zero(self, value: float) -> bool:
        """A river that runs low is too near to zero for a leap, and still does not just stop."""
        if value != 0 or self._refused == 0 or self._last < self._falls_from:
            return False
        return self._last > max(2 * self.usual_change(), self.scale() / 200)

    def _is_new_datum(self, now: float, value: float) -> bool:
        """Whether a refused level has lasted, and moved as water does: the gauge was shifted."""
        wait = _NEW_DATUM_S[1] if self._last >= self._limit else _NEW_DATUM_S[0]
        is_alive = self._refused_changes >= _CHANGES_TO_LIVE and value != 0
        return is_alive and now - self._last_time >= wait

    def _leap(self, now: float, value: float, gap: float) -> Verdict:
        leap = value - self._last
        far = max(self._far * self.scale(), self._least_far, 3 * (self._high - self._low))
        if abs(leap) > far * _BEYOND_DOUBT and not self._is_new_datum(now, value):
            return self._refuse(value, Verdict.IMPOSSIBLE)
        if leap * (self._waiting - self._last) > 0:  # the second in a row that went this way
            self._note_leap(now, leap)
            self.confirmed = abs(leap) > _BELIED * abs(self._waiting - self._last)
            return self._believe(now, value)
        if abs(leap) <= far and gap > SLOW_S:
            return self._assume(now, value)
        self._waiting = value
        self.deadline = now + wait_for_next(gap) if abs(leap) <= far else inf
        return Verdict.WAITING

    def _believe(self, now: float, value: float) -> Verdict:
        self._widen(value, abs(value - self._last))
        self._move(now, value)
        self._before = nan
        return Verdict.BELIEVED

    def _assume(self, now: float, value: float) -> Verdict:
        self._before = self._last
        self._move(now, value)
        return Verdict.UNCONFIRMED

    def _move(self, now: float, value: float) -> None:
        self._last, self._last_time = value, now
        self._waiting = self._refused = nan
        self._refused_changes, self.deadline = 0, inf

    def _refuse(self, value: float, verdict: Verdict) -> Verdict:
        if value != self._refused:
            self._refused_changes = min(self._refused_changes + 1, _CHANGES_TO_LIVE)
        self._refused = value
        return verdict

    def _widen(self, value: float, step: float) -> None:
        if value < self._low:
            self._low = value
        if value > self._high:
            self._high = value
        # One great leap must not make the next look usual.
        self._step += (min(step, 2 * LEAP * self.scale()) - self._step) / 4

    def _note_leap(self, now: float, leap: float) -> None:
        if leap > 0:
            recent = self._leap_size if now - self._leap_time <= _SHOWN_FOR_S else 0.0
            self._leap_size, self._leap_time = max(leap, recent), now
