"""Whether a sensor has been silent for too long."""

from math import inf

from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.core.portable.history import History


class Liveness:
    """Makes the demands on one channel's sensor fault."""

    def __init__(self, history: History) -> None:
        self._history = history
        self.since = inf  # a sensor that has never spoken is given its time from here

    def demand(self, now: float) -> Demand:
        if now < self.since:
            self.since = now
        if not self._history.is_missing(now):
            return Demand.OFF
        if now - self.since > self._history.channel.longest_silence:
            return Demand.ON
        return Demand.UNKNOWN
