"""The gateway's one shared state, and the lock that guards it. Nothing waits under that lock."""

import json
import logging
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import Report
from tocsin_edge.base.times import Moment
from tocsin_edge.config import Config
from tocsin_edge.core import Predict
from tocsin_edge.core.intake import Intake, Taken
from tocsin_edge.core.messages import AlarmEvent, AlarmMessage
from tocsin_edge.core.model_stage import Query
from tocsin_edge.core.pipeline import MAX_CHANNELS, Pipeline
from tocsin_edge.core.portable.alarms import Source
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.sensors.base import Counts
from tocsin_edge.store.database import FORMAT
from tocsin_edge.store.restore import ALARMS, HISTORY, State
from tocsin_edge.store.write_buffer import Row

log = logging.getLogger(__name__)

STORAGE_FAULT, FIELD_FAULT = "storage-fault", "field-fault"
_PORT_FAULT_AFTER_S = 60.0
_MAX_QUERIES = 4096


class GatewayState:
    def __init__(
        self, config: Config, clock: Clock, emit: Callable[[AlarmMessage, str], None]
    ) -> None:
        """`emit` gets each alarm change and its JSON, under the lock, and must return at once."""
        self.config, self.clock, self._emit = config, clock, emit
        self.lock = threading.Lock()
        self._simulated = config.gateway.simulated
        faults = {STORAGE_FAULT: 0.0}
        if config.has_several_senders:
            faults[FIELD_FAULT] = 0.0
        if not self._simulated:
            faults |= {f"port-fault:{s.label}": _PORT_FAULT_AFTER_S for s in config.sensor}
            faults |= {f"output-fault:{output.label}": 0.0 for output in config.output}
        self.intake, self.pipeline = Intake(config), Pipeline(config, faults)
        self.queries: deque[Query] = deque(maxlen=_MAX_QUERIES)  # for `scoring.Scorer`
        self.has_queries = threading.Event()
        self.on_answer: Callable[[Query, bool], None] | None = None  # and if a model alarm is on
        self.on_messages: Callable[[Sequence[AlarmMessage]], None] | None = None  # of one moment
        self.failures: dict[str, dict[str, str]] = {}
        self.drilling = False
        self.announced = 0
        self._rows: list[Row] = []
        self._serial = 0
        self._heard_before: list[str] = []

    def take(self, reports: Sequence[Report], counts: Counts) -> bool:
        """Take readings from any source, on that source's thread."""
        for report in reports:
            with self.lock:
                try:
                    now = self.clock.time_of(report)
                except TocsinError as error:
                    counts.refuse_line(str(error))
                    continue
                self._step(now, self.intake.take(now, report))
        self._wake_scorer()
        return False

    def tick(self, faults: dict[str, str | None]) -> None:
        with self.lock:
            self.pipeline.faults.update(faults)
            if not self._simulated:
                now = self.clock.now()
                self._step(now, self.intake.idle(now))
        self._wake_scorer()

    def _step(self, now: float, taken: Taken) -> None:
        pipeline = self.pipeline
        if taken.notes or pipeline.troubles:
            pipeline.troubles.clear()
            pipeline.troubles.update(self.intake.troubles())
        if taken.readings or taken.notes:
            self._rows.append((now, taken))
        if events := pipeline.apply_rules(now, taken.readings):
            self.announce(events)
        if model := pipeline.model:
            query = model.observe(now, taken.readings)
            if self._simulated:  # its time waits for the model, so that it always ends the same
                self.answered(query, pipeline.score(query))
            elif taken.readings or model.has_news(query):
                self.queries.append(query)
                if events := model.sound_at_once(query):
                    self.announce(events)
        if events := pipeline.apply_faults(now):
            self.announce(events)

    def _wake_scorer(self) -> None:
        if self.queries:
            self.has_queries.set()

    def answered(self, query: Query, events: Sequence[AlarmEvent]) -> None:
        if events:
            self.announce(events)
        if self.on_answer and query.readings and self.pipeline.model:
            self.on_answer(query, self.pipeline.model.active())

    def new_rows(self) -> list[Row]:
        rows = self._rows[:]
        del self._rows[: len(rows)]
        return rows

    def announce(self, events: Sequence[AlarmEvent]) -> list[AlarmMessage]:
        moment, name, messages = self.clock.moment(), self.config.gateway.name, []
        for event in events:
            message = AlarmMessage(*event, name, moment.wall, moment.trust, os.urandom(8).hex())
            messages.append(message)
        if self.on_messages:
            self.on_messages(messages)
        for message in messages:
            self._emit(message, json.dumps(message.to_json()))
        self.announced += len(events)
        return messages

    def set_model(
        self, spec: ModelSpec | None, predict: Predict | None = None, fault: str | None = None
    ) -> None:
        """Without `predict`, the model's channels and its condition apply while it loads."""
        with self.lock:
            if spec != self.pipeline.spec:
                self.queries.clear()
                self.intake.set_model(spec)
            self.announce(self.pipeline.set_model(spec, predict, fault))

    def hazards(self) -> list[str]:
        return [id.name for id in self.pipeline.sounding if id.source is not Source.FAULT]

    def heard(self) -> list[str]:
        """The fields that sensors have sent."""
        inputs, config = self.intake.inputs, self.config
        fields = [
            config.root_field(name) or name for name, f in inputs.items() if f.raw is not None
        ]
        fields += [name for name in self.pipeline.histories if name not in inputs]
        return list(dict.fromkeys(fields + self._heard_before))[: 2 * MAX_CHANNELS]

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
