"""What a rule with `within` measures: the rise of a level, or the sum of an increment.

Unlike a model's features, these answer from the second reading on: a rule that waited for a full
window would miss a flood just after a start.
"""

from typing import Any

_BUCKETS = 60


class Window:
    def __init__(self, seconds: float, summed: bool) -> None:
        self.value = 0.0  # as of the last reading
        self._seconds, self._summed = seconds, summed
        # The time of the bucket's first reading, then its sum or else its lowest and when that was.
        self._buckets: list[list[float]] = []

    def add(self, now: float, value: float) -> None:
        buckets, start = self._buckets, now - self._seconds
        if not buckets or now - buckets[-1][0] >= self._seconds / _BUCKETS:
            buckets.append([now, value, now])
        elif self._summed:
            buckets[-1][1:] = buckets[-1][1] + value, now
        elif value <= buckets[-1][1]:
            buckets[-1][1:] = value, now
        while len(buckets) > 1 and buckets[1][2] <= start:
            del buckets[0]
        inside = [bucket[1] for bucket in buckets if bucket[2] > start]
        found = sum(inside) if self._summed else value - min([value, self._at(start), *inside])
        self.value = float(f"{found:.12g}")  # 3.3 - 2.8 must reach a limit of 0.5

    def _at(self, start: float) -> float:
        """The level where the window starts, so that an hourly gauge can fill an hour's window."""
        _, before, then = self._buckets[0]
        if then >= start or len(self._buckets) < 2:
            return before
        _, after, later = self._buckets[1]
        return before + (after - before) * (start - then) / (later - then)

    def dump(self, now: float) -> dict[str, Any]:
        buckets = [[first - now, value, last - now] for first, value, last in self._buckets]
        return {"measures": [self._seconds, self._summed], "value": self.value, "buckets": buckets}

    def load(self, dumped: dict[str, Any], then: float) -> None:
        if dumped["measures"] == [self._seconds, self._summed]:
            self.value = dumped["value"]
            self._buckets = [[a + then, value, b + then] for a, value, b in dumped["buckets"]]
