"""What a gateway carries across a restart, and how it finds out how long it was away.

Alarms come back at once. Windows and histories come back as soon as the time away is known: from
the same boot's clock, from a clock that becomes trusted, or from a sensor's own running clock.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import Report
from tocsin_edge.base.times import Moment, parse_time
from tocsin_edge.config import Config
from tocsin_edge.core.alarms.messages import AlarmEvent
from tocsin_edge.core.processor import Processor
from tocsin_edge.core.screening.sender_clock import SET_AFTER
from tocsin_edge.store.database import FORMAT
from tocsin_edge.store.restore import ALARMS, HISTORY, State

log = logging.getLogger(__name__)

_UNKNOWN_ABSENCE_S = 86400.0  # what the screens assume: a river can have done anything


@contextmanager
def _salvaging(what: str) -> Iterator[None]:
    """Saved state that makes no sense must never stop a gateway."""
    try:
        yield
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, TocsinError) as error:
        log.error("the saved %s could not be restored: %r", what, error)


class SavedState:
    """Use it under the gateway's lock."""

    def __init__(self, config: Config, processor: Processor, clock: Clock) -> None:
        self._config, self._processor, self._clock = config, processor, clock
        self.failures: dict[str, dict[str, str]] = {}  # for each model's file, its failed engines
        self._serial = 0
        self._heard_before: list[str] = []
        self._undated: dict[str, Any] | None = None  # history that waits for the time away

    def heard(self) -> list[str]:
        """The fields that sensors have sent."""
        inputs, config = self._processor.intake.inputs, self._config
        fields = [
            config.root_field(name) or name for name, f in inputs.items() if f.raw is not None
        ]
        fields += [name for name in self._processor.pipeline.histories if name not in inputs]
        return list(dict.fromkeys(fields + self._heard_before))[
            : len(inputs) + 2 * config.spare_channels
        ]

    def dump(self, with_history: bool = True) -> State:
        processor, moment = self._processor, self._clock.moment()
        now, self._serial = moment.monotonic, self._serial + 1
        head = {"format": FORMAT, "serial": self._serial, "moment": moment}
        failures = {file: dict(engines) for file, engines in self.failures.items()}
        alarms = {"alarms": processor.pipeline.dump_alarms(now), "failures": failures}
        if not with_history:
            return {ALARMS: head | alarms}
        history = {
            "pipeline": processor.pipeline.recent.dump(now),
            "screens": processor.intake.dump(now),
            "paces": processor.pipeline.recent.dump_paces(),
            "silences": processor.pipeline.dump_silences(now),
            "senders": processor.dump_senders(now),
            "meanings": {name: self._meaning(name) for name in processor.pipeline.histories},
            "heard": self.heard(),
            "experiences": processor.pipeline.experiences.dump(),
        }
        return {ALARMS: head | alarms, HISTORY: head | history}

    def restore(self, state: State) -> list[AlarmEvent]:
        """Return the alarms that are raised again."""
        events: list[AlarmEvent] = []
        if history := state.get(HISTORY):
            with _salvaging(HISTORY):
                self._restore_history(history, self._time_of(history))
            with _salvaging("experience of the river"):
                self._processor.pipeline.experiences.load(history.get("experiences", {}))
        if alarms := state.get(ALARMS):
            with _salvaging(ALARMS):
                self.failures = {file: dict(found) for file, found in alarms["failures"].items()}
                then, now = self._time_of(alarms), self._clock.now()
                events = self._processor.pipeline.restore_alarms(alarms["alarms"], then, now)
        return events

    def _time_of(self, saved: dict[str, Any]) -> float | None:
        self._serial = max(self._serial, int(saved["serial"]))
        self._clock.remember(moment := Moment(*saved["moment"]))
        return self._clock.moment().when_was(moment)

    def _restore_history(self, saved: dict[str, Any], then: float | None) -> None:
        self._heard_before = list(map(str, saved["heard"]))
        same = {name for name, was in saved["meanings"].items() if was == self._meaning(name)}
        rules = {rule.name for rule in self._config.channel_rules if rule.channel in same}
        # 0.1.0 kept its counters alone, each with the time of its last total.
        screens = {n: state | {"heard": at} for n, (at, state) in saved.get("counters", {}).items()}
        screens = {n: {k: v for k, v in s.items() if v is not None} for n, s in screens.items()}
        screens |= saved.get("screens", {})
        self._undated = saved | {
            "channels": {n: v for n, v in saved["pipeline"]["channels"].items() if n in same},
            "windows": {n: v for n, v in saved["pipeline"]["windows"].items() if n in rules},
            "screens": {name: state for name, state in screens.items() if name in same},
        }
        self._processor.load_senders(saved.get("senders", {}), then)
        now = self._clock.now()
        self._processor.pipeline.recent.load_paces(saved.get("paces", {}), now)
        self._processor.pipeline.load_silences(saved.get("silences", {}), now)
        if then is None:
            self._processor.load_screens(self._undated["screens"], now - _UNKNOWN_ABSENCE_S, now)
        else:
            self._merge(self._undated, then)

    def date_by_clock(self) -> None:
        if self._undated and (then := self._time_of(self._undated)) is not None:
            self._merge(self._undated, then)

    def date_by(self, now: float, report: Report) -> None:
        """A sensor whose clock has kept running knows how long the gateway was away."""
        if not self._undated or report.time is None:
            return
        if sender := self._undated.get("senders", {}).get(report.device):
            newest, placed, is_running, _ = sender
            with suppress(TocsinError):
                if is_running and SET_AFTER < newest < (stamp := parse_time(report.time)):
                    self._merge(self._undated, now - (stamp - newest) - placed)

    def _merge(self, saved: dict[str, Any], then: float) -> None:
        self._undated = None
        with _salvaging(HISTORY):
            now = self._clock.now()
            self._processor.merge_history(saved, min(then, now), now)

    def _meaning(self, name: str) -> str:
        """Old values under a new offset would look like a sudden rise."""
        s, parent = self._config.settings(name), self._config.parent(name)
        own = repr((s.source, s.counter, s.wrap, s.scale, s.offset, s.rating))
        return sys.intern(own + (self._meaning(parent) if parent else ""))  # most are the same
