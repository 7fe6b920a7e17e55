"""Delivers messages to one output, on its own thread, and keeps trying.

One alarm's messages keep their order. Alarms take turns, hazards first, so a message that always
fails holds up no other alarm's.
"""

import logging
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from math import inf
from typing import Any

from tocsin_edge.base.errors import describe
from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Source
from tocsin_edge.outputs.base import Output, Sender
from tocsin_edge.status import OutputStatus

log = logging.getLogger(__name__)

_RETRY_S = (1.0, 60.0)  # the first wait, and the longest
_GRACE_S = 5.0
_MAX_FOR_ONE_ALARM = 20


@dataclass
class Delivery:
    message: AlarmMessage
    due: float = 0.0
    wait: float = _RETRY_S[0]
    error: str | None = None
    finished: threading.Event = field(default_factory=threading.Event)


class DeliveryQueue:
    def __init__(self, output: Output) -> None:
        self.output = output
        self.sent = self.failures = 0
        self._problem: str | None = ""  # empty until it has been tried
        self._sender: Sender | None = None
        self._queues: dict[AlarmId, deque[Delivery]] = {}
        self._hidden: set[AlarmId] = set()  # raised while shelved, so never announced
        self._changed = threading.Condition()
        self._busy_since = inf
        threading.Thread(target=self._work, name=output.label, daemon=True).start()

    @property
    def problem(self) -> str | None:
        hung = time.monotonic() - self._busy_since > self.output.patience + _GRACE_S
        return "it has hung" if hung else self._problem

    def status(self) -> OutputStatus:
        with self._changed:
            waiting = sum(map(len, self._queues.values()))
        name, problem = self.output.label, self.problem or None
        return OutputStatus(name, self.output.type, problem, self.sent, self.failures, waiting)

    def offer(self, message: AlarmMessage) -> None:
        """Queue it if it is for this output. Never waits."""
        key, change = message.alarm, message.change
        if not self.output.follows(key.name, key.source, message.severity):
            return
        hidden = key in self._hidden and change is not Change.RAISED
        if change is Change.SUPPRESSED and not message.details.restored:
            self._hidden.add(key)
        elif change in (Change.RAISED, Change.CLEARED):
            self._hidden.discard(key)
        if not hidden and self.output.wants(message):
            self.queue(message)

    def queue(self, message: AlarmMessage) -> Delivery:
        with self._changed:
            jobs = self._queues.setdefault(message.alarm, deque(maxlen=_MAX_FOR_ONE_ALARM))
            if jobs and jobs[0].error:
                # News is worth a try at once, and a new alarm outdates the last one's messages.
                jobs[0].due = 0.0
                if message.change is Change.RAISED:
                    jobs.clear()
            jobs.append(job := Delivery(message))
            self._changed.notify_all()
        return job

    def finish(self, deadline: float) -> None:
        """Wait for the messages that have not yet been tried."""
        with self._changed:
            self._changed.wait_for(
                lambda: all(jobs[0].error for jobs in self._queues.values()),
                deadline - time.monotonic(),
            )

    def _work(self) -> None:
        self._attempt(None)
        while True:
            key, job = self._next()
            error = self._attempt(job.message if job else None)
            if job:
                self._settle(key, job, error)

    def _next(self) -> tuple[Any, Delivery | None]:
        """No job means that it is time to try opening the output again."""
        reopen_at = inf if self._sender else time.monotonic() + _RETRY_S[1] / 6
        with self._changed:
            while (now := time.monotonic()) < reopen_at:
                heads = [(key, jobs[0]) for key, jobs in self._queues.items()]
                if ready := [head for head in heads if head[1].due <= now]:
                    return min(
                        ready,
                        key=lambda h: (bool(h[1].error), h[0].source is Source.FAULT, h[1].due),
                    )
                wake = min([reopen_at, *(job.due for _, job in heads)])
                self._changed.wait(None if wake == inf else wake - now)
        return None, None

    def _attempt(self, message: AlarmMessage | None) -> str | None:
        self._busy_since, before = time.monotonic(), self._problem
        try:
            self._sender = self._sender or self.output.open()
            if message:
                self._sender.send(message)
                self.sent += 1
        except Exception as error:  # whatever a library throws, the message must be tried again
            self.failures += 1
            self._problem = describe(error) or repr(error)
            if self._problem != before:
                log.error("output %s failed: %s", self.output.label, self._problem)
            return self._problem
        finally:
            self._busy_since = inf
        if not message and before:
            self._problem = None
        return None

    def _settle(self, key: AlarmId, job: Delivery, error: str | None) -> None:
        with self._changed:
            jobs, job.error = self._queues[key], error
            job.due, job.wait = time.monotonic() + job.wait, min(job.wait * 2, _RETRY_S[1])
            # A drill that came hours late would alarm people. Its end must still reach a siren.
            once = job.message.is_drill and job.message.change is Change.RAISED
            if jobs[0] is job and (not error or once):
                jobs.popleft()
            if not jobs:
                del self._queues[key]
            self._problem = error or next(
                (j[0].error for j in self._queues.values() if j[0].error), None
            )
            job.finished.set()
            self._changed.notify_all()
