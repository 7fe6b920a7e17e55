"""A drill: a made-up alarm that is sent to the outputs whichever alarms they follow."""

import time
from collections.abc import Callable, Sequence

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.core.alarms.messages import AlarmEvent, AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.outputs.delivery.outbox import Delivery, Outcome
from tocsin_edge.outputs.delivery.queue import DeliveryQueue

_LONGEST_S = 600.0
_DRILL = AlarmId(Source.DRILL, "drill")


def drill(
    queues: Sequence[DeliveryQueue],
    names: Sequence[str],
    seconds: float,
    publish: Callable[[AlarmEvent], AlarmMessage],
) -> dict[str, str | None]:
    """What went wrong with each output, or None. `publish` prints and stores a change."""
    by_name = {queue.output.label: queue for queue in queues}
    if not by_name:
        raise TocsinError('nothing to drill: add an [[output]]; clock = "readings" drives none')
    if not 0 <= seconds <= _LONGEST_S:
        raise TocsinError("a drill lasts at most 10min")
    for name in set(names) - by_name.keys():
        raise TocsinError(f"no output is called {name!r}; {suggest(name, by_name)}")
    chosen = {name: by_name[name] for name in names or by_name}

    def send(change: Change) -> dict[str, list[Delivery]]:
        message = publish(AlarmEvent(_DRILL, change, Severity.WARNING))
        return {name: queue.add_now(message) for name, queue in chosen.items()}

    starts = send(Change.RAISED)
    time.sleep(seconds)
    ends = send(Change.CLEARED)
    return {name: _trouble(queue, starts[name] + ends[name]) for name, queue in chosen.items()}


def _trouble(queue: DeliveryQueue, deliveries: Sequence[Delivery]) -> str | None:
    while not all(each.outcome or each.failures for each in deliveries):
        if queue.has_hung:
            return "it has hung"
        broken = (each.error for each in deliveries if each.failures > each.refusals)
        if queue.output.FOR_PEOPLE and (error := next(broken, None)):
            return error  # the rest of a long list would only fail in the same way
        time.sleep(0.02)
    if not deliveries:
        return "none of its recipients takes drills"
    for each in deliveries:
        if each.error or each.outcome is not Outcome.SENT:
            return each.error or "a real alarm came first"
    return None
