"""Runs each output's `test` and `alive` when the local time comes round."""

import logging
import threading
from collections.abc import Callable, Sequence

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import ClockTrust
from tocsin_edge.outputs.delivery.dispatcher import Dispatcher
from tocsin_edge.outputs.delivery.queue import DeliveryQueue
from tocsin_edge.outputs.timetable import due
from tocsin_edge.wording.local_time import local_time

log = logging.getLogger(__name__)

_LOOK_EVERY_S = 10.0
_TEST_WITHIN_S = 300.0  # people know a test by its time, so one that is missed is not made up for
_ALIVE_WITHIN_S = 3600.0


class Scheduler:
    def __init__(
        self,
        dispatcher: Dispatcher,
        drill: Callable[[Sequence[str], float], object],
        show_life: Callable[[DeliveryQueue], None],
    ) -> None:
        """`drill` takes the outputs' names, and the seconds that it is to last."""
        self._dispatcher, self._drill, self._show_life = dispatcher, drill, show_life
        self._zone = dispatcher.composer().zone

    def run_until(self, stop: threading.Event) -> None:
        while not stop.wait(_LOOK_EVERY_S):
            self.step()

    def step(self) -> None:
        queues, tested = self._dispatcher.queues, []
        for queue in queues:
            if self._begins("alive", queue, queue.output.alive, _ALIVE_WITHIN_S):
                self._show_life(queue)
        # By a wrong clock, a test could sound the siren in the night.
        if self._dispatcher.clock.moment().trust is ClockTrust.TRUSTED:
            tested = [q.output for q in queues if self._begins("test", q, q.output.test)]
        if tested:
            try:
                self._drill([each.label for each in tested], max(each.test_for for each in tested))
            except TocsinError as error:
                log.warning("the scheduled test was left out: %s", error)

    def _begins(
        self, what: str, queue: DeliveryQueue, timetable: str | None, within: float = _TEST_WITHIN_S
    ) -> bool:
        """True once for each occasion, even if the clock goes back or the gateway restarts."""
        now = local_time(self._dispatcher.clock.moment().wall, self._zone)
        date = due(timetable, now, within) if timetable else None
        done, key = self._dispatcher.last_scheduled, f"{what}:{queue.output.label}"
        if date is None or done.get(key) == date:
            return False
        done[key] = date
        return True
