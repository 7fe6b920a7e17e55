"""When to reopen a port that has gone quiet."""

from collections import deque

_SHORTEST_GAP_S = 0.5
_PATIENCE_S = (60.0, 86400.0)


class Silence:
    """Says when a quiet port should be reopened. That resets some sensors, so unless the config
    gives a limit, it allows for the sensor's own pace and backs off while reopening does not help.
    """

    def __init__(self, limit: float | None, now: float) -> None:
        self._limit = limit
        self._gaps = deque([0.0], maxlen=32)
        self._heard = self._since = now
        self._fruitless = 0

    def heard(self, now: float) -> None:
        if now - self._heard > _SHORTEST_GAP_S:
            self._gaps.append(now - self._heard)
        self._heard = self._since = now
        self._fruitless = 0

    def too_long(self, now: float) -> bool:
        learned = max(4 * max(self._gaps), _PATIENCE_S[0]) * 2**self._fruitless
        if now - self._since <= (self._limit or min(learned, _PATIENCE_S[1])):
            return False
        self._since, self._fruitless = now, min(self._fruitless + 1, 20)
        return True
