"""How often a channel reports, as learned from its readings."""

from collections.abc import Sequence
from math import inf

_MISSED_READINGS = 6
_LEAST_PATIENCE_S = 60.0
_LOOK_EVERY_S = 1.0  # so that a burst of lines does not pass for the sensor's pace
_FORGETTING = 0.98


class Pace:
    def __init__(self) -> None:
        self.usual = 0.0  # seconds between readings; 0 until three gaps have shown it
        self.look_at = -inf
        self.awaited_since = -inf  # a sensor is not to blame for the time that we were away
        self._gaps: list[float] = []
        self._longest = 0.0  # of the recent gaps, as on a radio that loses frames

    def note(self, time: float, gap: float, hold: float) -> None:
        """Call it with the first reading at or after `look_at`."""
        self.look_at = time + _LOOK_EVERY_S
        if gap < inf:
            self._gaps = [*self._gaps[-2:], gap]
            self._longest = max(min(gap, hold), self._longest * _FORGETTING)
            if len(self._gaps) == 3:
                self.usual = sorted(self._gaps)[1]

    def dump(self) -> list[float]:
        return [self.usual, self._longest, *self._gaps]

    def load(self, dumped: Sequence[float], now: float) -> None:
        if not self.usual:
            self.usual, self._longest, *self._gaps = dumped
            self.awaited_since = now

    @property
    def patience(self) -> float:
        """The silence after which it has missed several readings."""
        if not self.usual:
            return inf
        return max(_MISSED_READINGS * self.usual, 1.5 * self._longest, _LEAST_PATIENCE_S)
