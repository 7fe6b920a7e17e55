"""What the gateway asks of anything that brings it readings."""

import threading
from collections.abc import Callable, Sequence

from tocsin_edge.base.readings import Report
from tocsin_edge.sensors.base import Counts, Sensor
from tocsin_edge.status import SensorStatus

Deliver = Callable[[Sequence[Report], Counts], None]


class ReadingSource:
    """One `[[sensor]]` at work. It has a thread of its own, so that it can delay no other."""

    def __init__(self, sensor: Sensor, deliver: Deliver) -> None:
        self.sensor, self.counts, self._deliver = sensor, Counts(), deliver
        self.problem: str | None = "it has not been opened yet"
        self.opened = 0

    def read_until(self, stop: threading.Event) -> None:
        """Deliver reports as they come, and keep `problem` up to date."""
        raise NotImplementedError

    def status(self) -> SensorStatus:
        name, port, problem = self.sensor.label, str(self.sensor.port), self.problem
        return SensorStatus(name, port, not problem, problem, self.opened, **vars(self.counts))
