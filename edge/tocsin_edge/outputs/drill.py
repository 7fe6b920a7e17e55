"""A drill: a made-up alarm that is sent to the outputs whichever alarms they follow."""

import time
from collections.abc import Callable, Sequence

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.core.messages import AlarmEvent, AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.outputs.delivery import Delivery, DeliveryQueue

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

    def send(change: Change) -> dict[str, Delivery]:
        message = publish(AlarmEvent(_DRILL, change, Severity.WARNING))
        return {name: queue.queue(message) for name, queue in chosen.items()}

    starts = send(Change.RAISED)
    time.sleep(seconds)
    ends, ended = send(Change.CLEARED), time.monotonic()

    def outcome(name: str, job: Delivery, turns: int) -> str | None:
        left = ended + turns * chosen[name].output.patience + 1 - time.monotonic()
        return job.error if job.finished.wait(left) else "it has hung"

    return {name: outcome(name, starts[name], 1) or outcome(name, ends[name], 2) for name in chosen}
