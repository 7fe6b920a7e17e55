"""Range, rate and flat-line checks, with QARTOD's flags.

A flood looks like a fault to each of them, so only the range check can keep a value from the
alarms, and not when the river itself seems to have gone there. There is no spike check: it would
need the next reading, and so delay an alarm.
"""

from enum import IntEnum
from math import inf, nan

from tocsin_edge.core.channel_settings import ChannelSettings

_NEAR = 0.25  # of the range's width
_CONVINCING = 3  # readings in a row, all different: an error code never varies


class Flag(IntEnum):
    PASS = 1
    NOT_EVALUATED = 2
    SUSPECT = 3
    FAIL = 4
    MISSING = 9


class Checks:
    def __init__(self, settings: ChannelSettings) -> None:
        self.stuck = False
        self.low_is_hazard = False  # as when the channel is the distance down to the water
        self._settings = settings
        self._any = bool(settings.range or settings.max_rate or settings.flat)
        self._last, self._last_time = nan, -inf
        self._flat_value, self._flat_since = nan, inf
        self._beyond: list[float] = []

    def judge(self, now: float, value: float) -> tuple[Flag, bool]:
        """The flag, and whether to use the value."""
        if not self._any:
            return Flag.NOT_EVALUATED, True
        settings, flag = self._settings, Flag.PASS
        if settings.range and not settings.range[0] <= value <= settings.range[1]:
            if not self._could_be_real(value, *settings.range):
                return Flag.FAIL, False
            flag = Flag.SUSPECT
        self._beyond.clear()
        hours = (now - self._last_time) / 3600
        if settings.max_rate and abs(value - self._last) > settings.max_rate * hours:
            flag = Flag.SUSPECT
        self._last, self._last_time = value, now
        if settings.flat:
            if not abs(value - self._flat_value) <= settings.flat_tolerance:
                self._flat_value, self._flat_since = value, now
            flat_for = (now - self._flat_since) / settings.flat
            self.stuck = flat_for >= 2
            flag = Flag.FAIL if self.stuck else Flag.SUSPECT if flat_for >= 1 else flag
        return flag, True

    def _could_be_real(self, value: float, low: float, high: float) -> bool:
        if value < low and not self.low_is_hazard:
            return False
        width = high - low
        if abs(value - self._last) <= _NEAR * width:
            return True
        self._beyond = run = [*self._beyond[1 - _CONVINCING :], value]
        close = max(run) - min(run) <= _NEAR * width and low - width <= value <= high + width
        return close and len(set(run)) == _CONVINCING
