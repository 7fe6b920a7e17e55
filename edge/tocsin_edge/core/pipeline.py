"""Readings in, alarm changes out: held values, features, model and alarms, in that order.

`tocsin-edge run`, `tocsin-edge replay` and `tocsin predict` all drive this one class. It does no
I/O and has no clock; each call gives it the time.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

from tocsin_edge.base.errors import CrashError, TocsinError, suggest
from tocsin_edge.base.schema import decode
from tocsin_edge.core import Predict
from tocsin_edge.core.annunciator import Annunciator
from tocsin_edge.core.messages import AlarmDetails, AlarmEvent
from tocsin_edge.core.model_stage import ModelStage, Query
from tocsin_edge.core.monitors import FaultMonitor, Monitor, RuleMonitor, SensorMonitor
from tocsin_edge.core.policy import Policy
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.core.windows import Window

MAX_CHANNELS = 256  # beyond those that the model and the config name
MAX_NAME = 64
MODEL_FAULT = "model-fault"


class Pipeline:
    def __init__(self, policy: Policy, faults: Mapping[str, float] | None = None) -> None:
        """`faults`: the name and on-delay of each that the caller will report in `self.faults`."""
        self.policy = policy
        self.model: ModelStage | None = None
        self.histories: dict[str, History] = {}
        self.monitors: list[Monitor] = []
        self.faults: dict[str, str | None] = {MODEL_FAULT: None}
        self.troubles: dict[str, str] = {}  # why a channel that does report cannot be believed
        self._fault_delays = {MODEL_FAULT: 0.0, **(faults or {})}
        self._windows = {r.name: Window(r.within, not r.rise) for r in policy.alarm if r.within}
        self._windows_of: dict[str, list[Window]] = {}
        for rule in (rule for rule in policy.alarm if rule.within):
            self._windows_of.setdefault(rule.channel, []).append(self._windows[rule.name])
        self._predict: Predict | None = None
        self._arrange(None)

    @property
    def spec(self) -> ModelSpec | None:
        return self.model.spec if self.model else None

    @property
    def probabilities(self) -> Sequence[float]:
        return self.model.probabilities if self.model else ()

    @property
    def sounding(self) -> list[AlarmId]:
        return [monitor.id for monitor in self.monitors if monitor.alarm.sounding]

    def named(self, name: str) -> list[Monitor]:
        if found := [monitor for monitor in self.monitors if monitor.id.name == name]:
            return found
        remedy = suggest(name, (monitor.id.name for monitor in self.monitors))
        raise TocsinError(f"no alarm is called {name!r:.80}; {remedy}")

    def set_model(
        self, spec: ModelSpec | None, predict: Predict | None = None, fault: str | None = None
    ) -> list[AlarmEvent]:
        """Swap the model, keeping windows and alarms. `fault` says why a better one is not used."""
        self._predict, self.faults[MODEL_FAULT] = predict, fault
        if self.model and spec == self.model.spec:
            self.model.row = []  # score it again
            return []
        return self._arrange(spec)

    def _arrange(self, spec: ModelSpec | None) -> list[AlarmEvent]:
        policy, histories, needed = self.policy, self.histories, self.policy.needed(spec)
        self._room = MAX_CHANNELS + len(needed)
        for name in needed:
            self._track(name, spec)
        self.model = ModelStage(spec, policy, histories) if spec else None
        self._rules = [
            RuleMonitor(rule, histories[rule.channel], self._windows.get(rule.name))
            for rule in policy.alarm
        ]
        self._faults: list[Monitor] = [SensorMonitor(histories[n], self.troubles) for n in needed]
        self._faults += [FaultMonitor(*named, self.faults) for named in self._fault_delays.items()]
        before = {monitor.id: monitor for monitor in self.monitors}
        self.monitors = [*self._rules, *(self.model.monitors if self.model else ()), *self._faults]
        for monitor in self.monitors:
            if old := before.pop(monitor.id, None):
                monitor.take_over(old)
        return self._orphans(before.values())

    def step(self, now: float, readings: Iterable[tuple[str, float]] = ()) -> list[AlarmEvent]:
        """Take the readings made at `now`, or none to let time pass. Time never goes back."""
        events = self.apply_rules(now, readings)
        if self.model:
            events += self.score(self.model.observe(now))
        return events + self.apply_faults(now)

    def apply_rules(self, now: float, readings: Iterable[tuple[str, float]]) -> list[AlarmEvent]:
        """The first part of a step. What it raises need not wait for the model."""
        histories, windows = self.histories, self._windows_of
        for name, value in readings:
            if history := histories.get(name) or self._newcomer(name):
                history.add(now, value)
            if name in windows:
                for window in windows[name]:
                    window.add(now, value)
        return _judge(self._rules, now)

    def score(self, query: Query) -> list[AlarmEvent]:
        """The second part, for a caller that can wait for the model."""
        assert self.model
        if query.row == self.model.row:  # missing features are the one `nan`, which lists match
            return self.model.answer(query, None)
        output = self.model.no_output
        if self._predict and not query.is_empty:
            with suppress(CrashError):  # its supervisor raises the fault
                output = self._predict(query.row)
        return self.model.answer(query, output)

    def apply_faults(self, now: float) -> list[AlarmEvent]:
        return _judge(self._faults, now)

    def dump_alarms(self, now: float) -> list[dict[str, Any]]:
        untouched = Annunciator().dump(now)
        return [
            {
                "id": monitor.id,
                "severity": monitor.severity,
                "cause": monitor.cause.to_json(),
                **state,
            }
            for monitor in self.monitors
            if (state := monitor.alarm.dump(now)) != untouched
        ]

    def restore_alarms(self, dumped: Iterable[Any], then: float | None) -> list[AlarmEvent]:
        """Raise again what was sounding. `then` is the time of the dump, if it is known."""
        known, unknown = {monitor.id: monitor for monitor in self.monitors}, []
        for state in dumped:
            id = AlarmId(Source(state["id"][0]), str(state["id"][1]))
            monitor = known.get(id) or Monitor(id, Annunciator(), Severity(state["severity"]))
            monitor.alarm.load(state, then)
            monitor.cause = decode(AlarmDetails, state["cause"], skip_unknown=True)
            if id not in known:
                unknown.append(monitor)
        cleared = self._orphans(unknown)
        return [
            AlarmEvent(
                monitor.id,
                Change.RAISED if monitor.alarm.shelved_until is None else Change.SUPPRESSED,
                monitor.severity,
                replace(monitor.cause, restored=True, acknowledged=monitor.alarm.acknowledged),
            )
            for monitor in self.monitors
            if monitor.alarm.sounding
        ] + cleared

    def dump_history(self, now: float) -> dict[str, Any]:
        heard = {name: h for name, h in self.histories.items() if h.last_time > -inf}
        return {
            "channels": {name: [h.channel.kind.value, h.dump(now)] for name, h in heard.items()},
            "windows": {name: window.dump(now) for name, window in self._windows.items()},
        }

    def restore_history(self, dumped: Mapping[str, Any], then: float) -> None:
        for name, (kind, state) in dumped["channels"].items():
            if (history := self._track(name, self.spec)).channel.kind.value == kind:
                history.load(state, then)
                self._track(name, self.spec)
        for name in dumped["windows"].keys() & self._windows.keys():
            self._windows[name].load(dumped["windows"][name], then)

    def _newcomer(self, name: str) -> History | None:
        """Garbled names must not fill memory."""
        fits = len(self.histories) < self._room and len(name) <= MAX_NAME and name.isprintable()
        return self._track(name, self.spec) if fits else None

    def _track(self, name: str, spec: ModelSpec | None) -> History:
        channel = self.policy.resolve(name, spec)
        history = self.histories.get(name)
        if history is None or history.channel.kind is not channel.kind:
            history = self.histories[name] = History(channel)
        if spec:
            history.configure(channel, spec.inputs.step, spec.inputs.span(name))
        return history

    def _orphans(self, monitors: Iterable[Monitor]) -> list[AlarmEvent]:
        """Clear alarms that no longer exist. A model's alarm outlives a model that broke."""
        cleared = []
        for old in (monitor for monitor in monitors if monitor.alarm.sounding):
            if old.id.source is Source.MODEL and self.spec is None:
                self.monitors.append(kept := Monitor(old.id, old.alarm, old.severity))
                kept.cause = old.cause
            else:
                why = AlarmDetails(reason="it was removed")
                cleared.append(AlarmEvent(old.id, Change.CLEARED, old.severity, why))
        return cleared


def _judge(monitors: Iterable[Monitor], now: float) -> list[AlarmEvent]:
    events: list[AlarmEvent] = []
    for monitor in monitors:
        alarm, demand = monitor.alarm, monitor.demand(now)
        if demand is not alarm.demand or now >= alarm.due:
            events += monitor.step(now, demand)
    return events
