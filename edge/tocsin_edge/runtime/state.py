"""The gateway's one shared state, and the lock that guards it. Nothing here waits for I/O."""

import json
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tocsin_edge.base.clocks import Clock, Moment
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import Report
from tocsin_edge.bundles.loading import LoadedModel
from tocsin_edge.bundles.shadow import Heard, model_alarms
from tocsin_edge.config import Config
from tocsin_edge.core.intake import Intake, Taken
from tocsin_edge.core.monitors import AlarmEvent
from tocsin_edge.core.pipeline import MAX_CHANNELS, Pipeline
from tocsin_edge.core.portable.alarms import Source
from tocsin_edge.outputs.base import Message
from tocsin_edge.sensors.base import Counts
from tocsin_edge.store.database import FORMAT
from tocsin_edge.store.restore import ALARMS, HISTORY, State
from tocsin_edge.store.write_buffer import Row

log = logging.getLogger(__name__)

STORAGE_FAULT = "storage-fault"
_PORT_FAULT_AFTER_S = 60.0
_STUCK_S = 0.3


class GatewayState:
    def __init__(self, config: Config, clock: Clock, emit: Callable[[Message, str], None]) -> None:
        """`emit` gets each alarm change and its JSON, under the lock, and must return at once."""
        self.config, self.clock, self._emit = config, clock, emit
        self.lock = threading.Lock()
        faults = {STORAGE_FAULT: 0.0}
        if not config.gateway.simulated:
            faults |= {f"port-fault:{s.label}": _PORT_FAULT_AFTER_S for s in config.sensor}
            faults |= {f"output-fault:{output.label}": 0.0 for output in config.output}
        self.intake, self.pipeline = Intake(config), Pipeline(config, faults)
        self.model: LoadedModel | None = None
        self.failures: dict[str, dict[str, str]] = {}
        self.load_fault: str | None = None
        self.for_shadow: deque[Heard] | None = None
        self.drilling = False
        self._rows: list[Row] = []
        self._serial = 0
        self._heard_before: list[str] = []

    def take(self, reports: Sequence[Report], counts: Counts) -> None:
        for report in reports:
            with self.lock:
                try:
                    now = self.clock.time_of(report)
                except TocsinError as error:
                    counts.refuse_line(str(error))
                    continue
                self._step(now, self.intake.take(now, report))

    def tick(self, faults: dict[str, str | None]) -> None:
        with self.lock:
            self.pipeline.faults.update(faults)
            if not self.config.gateway.simulated:
                now = self.clock.now()
                self._step(now, self.intake.idle(now))

    def _step(self, now: float, taken: Taken) -> None:
        pipeline = self.pipeline
        if taken.notes or pipeline.troubles:
            pipeline.troubles.clear()
            pipeline.troubles.update(self.intake.troubles())
        if taken.readings or taken.notes:  # first, in case the model never returns
            self._rows.append((now, taken))
        if events := pipeline.apply_rules(now, taken.readings):
            self.announce(events)
        if events := pipeline.apply_model(now):
            self.announce(events)
        if self.for_shadow is not None and taken.readings:
            self.for_shadow.append((now, taken.readings, model_alarms(pipeline)))

    def new_rows(self) -> list[Row]:
        rows = self._rows[:]
        del self._rows[: len(rows)]
        return rows

    def announce(self, events: Sequence[AlarmEvent]) -> list[Message]:
        messages: list[Message] = []
        moment = self.clock.moment()
        marks: dict[str, Any] = {"gateway": self.config.gateway.name}
        if moment.trust != "trusted":
            marks |= {"simulated": True} if moment.trust == "simulated" else {"clock": moment.trust}
        for event in events:
            # The id lets a receiver drop a message that a retry has sent twice.
            message = event.to_json(moment.wall) | marks | {"id": os.urandom(8).hex()}
            self._emit(message, json.dumps(message))
            messages.append(message)
        return messages

    def set_model(self, model: LoadedModel | None, fault: str | None) -> None:
        with self.lock:
            self.model, self.load_fault = model, fault
            self.intake.set_model(model.manifest.spec if model else None)
            runnable = (model.manifest.spec, model.predict) if model else None
            self.announce(self.pipeline.set_model(runnable, fault))

    def hazards(self) -> list[str]:
        return [id.name for id in self.pipeline.sounding if id.source is not Source.FAULT]

    def heard(self) -> list[str]:
        """The fields that sensors have sent."""
        feeds, config = self.intake.feeds, self.config
        fields = [config.root_field(name) or name for name, f in feeds.items() if f.raw is not None]
        fields += [name for name in self.pipeline.histories if name not in feeds]
        return list(dict.fromkeys(fields + self._heard_before))[: 2 * MAX_CHANNELS]

    @contextmanager
    def locked_unless_stuck(self) -> Iterator[None]:
        """A thread that is stuck in the model holds the lock, but changes nothing more."""
        locked = self.lock.acquire(timeout=_STUCK_S)
        try:
            yield
        finally:
            if locked:
                self.lock.release()

    def dump(self) -> State:
        moment = self.clock.moment()
        now, self._serial = moment.monotonic, self._serial + 1
        head = {"format": FORMAT, "serial": self._serial, "moment": moment}
        failures = {version: dict(engines) for version, engines in self.failures.items()}
        return {
            ALARMS: head | {"alarms": self.pipeline.dump_alarms(now), "failures": failures},
            HISTORY: head
            | {
                "pipeline": self.pipeline.dump_history(now),
                "counters": self.intake.dump(now),
                "meanings": {name: self._meaning(name) for name in self.pipeline.histories},
                "heard": self.heard(),
            },
        }

    def restore(self, state: State) -> None:
        """Saved state that makes no sense must never stop a gateway from starting."""
        with self.lock:
            for name, restore in ((HISTORY, self._restore_history), (ALARMS, self._restore_alarms)):
                try:
                    if saved := state.get(name):
                        self._serial = max(self._serial, int(saved["serial"]))
                        restore(saved, self.clock.moment().when_was(Moment(*saved["moment"])))
                except (KeyError, ValueError, TypeError, IndexError, AttributeError) as error:
                    log.error("the saved %s could not be restored: %r", name, error)

    def _restore_alarms(self, saved: dict[str, Any], then: float | None) -> None:
        self.announce(self.pipeline.restore_alarms(saved["alarms"], then))

    def _restore_history(self, saved: dict[str, Any], then: float | None) -> None:
        self._heard_before = list(map(str, saved["heard"]))
        if then is None:
            return
        same = {name for name, was in saved["meanings"].items() if was == self._meaning(name)}
        rules = {rule.name for rule in self.config.alarm if rule.channel in same}
        kept = {"channels": same, "windows": rules}
        history = {p: {n: v for n, v in saved["pipeline"][p].items() if n in kept[p]} for p in kept}
        self.pipeline.restore_history(history, then)
        self.intake.load({n: v for n, v in saved["counters"].items() if n in same}, then)

    def _meaning(self, name: str) -> str:
        """Old values under a new offset would look like a sudden rise."""
        s, parent = self.config.settings(name), self.config.parent(name)
        own = repr((s.source, s.counter, s.wrap, s.scale, s.offset, s.rating))
        return own + (self._meaning(parent) if parent else "")
