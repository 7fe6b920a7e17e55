"""Whether an accelerometer can be relied on: it may be dead, slow, stuck, or have been moved."""

import math
from collections.abc import Sequence

from tocsin_edge.seismic.stream import Axes

DEAD_S = 10.0
_STUCK_S = 30.0
_COUNTING_S, _LEAST_SHARE = 30.0, 0.5
_SETTLED_S = 10.0
_MOVED_GAL = 85.0  # what a turn of 5 degrees does to gravity
_MOVED_S = 5.0


class Health:
    """`take` goes by the samples, and `trouble` by the gateway's clock."""

    def __init__(self, rate: float, now: float) -> None:
        self._rate, self._samples = rate, 0
        self._values, self._changed_at = [math.nan] * 3, [0] * 3
        self._home: Sequence[float] | None = None
        self._at_home, self._shift = 0, 0.0
        self._counting_from, self._arriving = (now, 0), rate

    def take(self, axes: Axes, rest: Sequence[float]) -> None:
        """`rest` is each axis's running mean, which is gravity and the sensor's offset."""
        self._samples += len(axes[0])
        for at, axis in enumerate(axes):
            if axis[-1] != self._values[at] or axis.count(axis[-1]) < len(axis):
                self._values[at], self._changed_at[at] = axis[-1], self._samples
        if self._samples < _SETTLED_S * self._rate or self._home is None:
            self._home = rest
        self._shift = math.dist(rest, self._home)
        if self._shift < _MOVED_GAL:
            self._at_home = self._samples

    def resume(self, now: float) -> None:
        """Samples are coming again after an outage."""
        self._counting_from = now, self._samples

    def trouble(self, now: float) -> str | None:
        since, before = self._counting_from
        if now - since >= _COUNTING_S:
            self._arriving = (self._samples - before) / (now - since)
            self._counting_from = now, self._samples
        oldest = self._samples - _STUCK_S * self._rate
        if stuck := [name for name, at in zip("zxy", self._changed_at, strict=True) if at < oldest]:
            return f"it is stuck: {' and '.join(stuck)} stayed the same for {_STUCK_S:g}s"
        if self._samples - self._at_home > _MOVED_S * self._rate:
            return "it has been moved; put it back, or fix it where it is and restart the gateway"
        if self._arriving < _LEAST_SHARE * self._rate:
            return f"only {self._arriving:.0f} of its {self._rate:g} samples a second arrive"
        return None
