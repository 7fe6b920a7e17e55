"""What can be made of one reading. `Screen`, `AmountScreen` and `Counter` answer in these terms.

Each has `take(now, raw)`, which returns a `Verdict`. Afterwards `value` is what to use, `belied`
says that the unconfirmed reading before this one was wrong, and `confirmed` that the waiting one
was right. If nothing follows a waiting reading by `deadline`, call `release`, and use `value` as
unconfirmed.
"""

from enum import Enum

SLOW_S = 120.0  # a leap never waits longer, and from a slower sensor it does not wait at all
_LEAST_WAIT_S = 5.0
# What loggers and sensors send in place of a value, with either sign: rows of nines, Campbell's
# limits, and the ends of 16 and 32 bits, whole or scaled.
_NINES = (99.9, 99.99, 999.0, 999.9, 999.99, 9999.0, 9999.9, 99999.0, 999999.0, 6999.0, 7999.0)
_WORD_ENDS = (32767.0, 32768.0, 65535.0, 6553.5, 655.35, 65.535, 2147483647.0, 4294967295.0)
_ERROR_CODES = _NINES + _WORD_ENDS


class Verdict(Enum):
    BELIEVED = "believed"
    UNCONFIRMED = "unconfirmed"  # a leap that is used, but that the next reading may belie
    WAITING = "waiting"  # a leap that is not used unless the next reading confirms it
    BASELINE = "baseline"  # a sound total, first or after an outage: `value` fell in that
    IMPOSSIBLE = "impossible"  # an error code, or far beyond anything that can happen
    FALL = "fall"  # one that no river makes


def looks_like_error_code(raw: float) -> bool:
    return abs(raw) in _ERROR_CODES or raw == -99.0 or raw == -127.0


def wait_for_next(gap: float) -> float:
    """How long a leap waits, when it came `gap` seconds after the reading before."""
    return min(max(3 * gap, _LEAST_WAIT_S), SLOW_S)
