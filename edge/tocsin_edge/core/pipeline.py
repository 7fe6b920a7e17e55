"""Readings in, alarm changes out: held values, features, model and alarms, in that order.

`tocsin-edge run`, `tocsin-edge replay` and `tocsin predict` all drive this one class. It does no
I/O and has no clock; each call gives it the time.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import inf, nan
from typing import Any

from tocsin_edge.base.errors import TocsinError, suggest
from tocsin_edge.core.annunciator import Annunciator
from tocsin_edge.core.monitors import (
    AlarmEvent,
    FaultMonitor,
    ModelMonitor,
    Monitor,
    RuleMonitor,
    Scores,
    SensorMonitor,
)
from tocsin_edge.core.policy import Policy
from tocsin_edge.core.portable.alarms import AlarmId, Change, Severity, Source
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.core.windows import Window

MAX_CHANNELS = 256  # beyond those that the model and the config name
MAX_NAME = 64
MODEL_FAULT = "model-fault"

Predict = Callable[[Sequence[float]], Sequence[float]]


class Pipeline:
    def __init__(self, policy: Policy, faults: Mapping[str, float] | None = None) -> None:
        """`faults`: the name and on-delay of each that the caller will report in `self.faults`."""
        self.policy = policy
        self.spec: ModelSpec | None = None
        self.histories: dict[str, History] = {}
        self.monitors: list[Monitor] = []
        self.faults: dict[str, str | None] = {}
        self.troubles: dict[str, str] = {}  # why a channel that does report cannot be believed
        self._fault_delays = {MODEL_FAULT: 0.0, **(faults or {})}
        self._windows = {r.name: Window(r.within, not r.rise) for r in policy.alarm if r.within}
        self._windows_of: dict[str, list[Window]] = {}
        for rule in (rule for rule in policy.alarm if rule.within):
            self._windows_of.setdefault(rule.channel, []).append(self._windows[rule.name])
        self._scores = Scores()
        self.set_model(None)

    @property
    def probabilities(self) -> Sequence[float]:
        return self._scores.probabilities

    @property
    def sounding(self) -> list[AlarmId]:
        return [monitor.id for monitor in self.monitors if monitor.alarm.sounding]

    def named(self, name: str) -> list[Monitor]:
        if found := [monitor for monitor in self.monitors if monitor.id.name == name]:
            return found
        remedy = suggest(name, (monitor.id.name for monitor in self.monitors))
        raise TocsinError(f"no alarm is called {name!r:.80}; {remedy}")

    def set_model(
        self, model: tuple[ModelSpec, Predict] | None, fault: str | None = None
    ) -> list[AlarmEvent]:
        """Swap the model, keeping windows and alarms. `fault` says why a better one is not used."""
        policy, histories = self.policy, self.histories
        self.spec = model[0] if model else None
        self._load_fault = self.faults[MODEL_FAULT] = fault
        self.failure: str | None = None  # the last time that this model gave no answer
        self.scored = False
        needed = policy.needed(self.spec)
        self._room = MAX_CHANNELS + len(needed)
        for name in needed:
            self._track(name)
        monitors: list[Monitor] = [
            RuleMonitor(rule, histories[rule.channel], self._windows.get(rule.name))
            for rule in policy.alarm
        ]
        self._scores = scores = Scores()
        if model:
            spec, self._predict = model
            self._features = spec.inputs.bind(histories)
            scores.probabilities = [nan] * len(spec.classes)
            monitors += [
                ModelMonitor(spec, alarm, policy.override(alarm.name), histories, scores)
                for alarm in policy.model_alarms(spec)
            ]
        monitors += [SensorMonitor(histories[name], self.troubles) for name in needed]
        monitors += [FaultMonitor(*named, self.faults) for named in self._fault_delays.items()]
        before, self.monitors = {monitor.id: monitor for monitor in self.monitors}, monitors
        for monitor in monitors:
            if old := before.pop(monitor.id, None):
                monitor.alarm.take_over(old.alarm)
                monitor.cause, monitor.since = old.cause, old.since
        return self._orphans(before.values())

    def step(self, now: float, readings: Iterable[tuple[str, float]] = ()) -> list[AlarmEvent]:
        """Take the readings made at `now`, or none to let time pass. Time never goes back."""
        return self.apply_rules(now, readings) + self.apply_model(now)

    def apply_rules(self, now: float, readings: Iterable[tuple[str, float]]) -> list[AlarmEvent]:
        """The first half of a step. What it raises need not wait for the model."""
        histories, windows = self.histories, self._windows_of
        for name, value in readings:
            if history := histories.get(name) or self._newcomer(name):
                history.add(now, value)
            if name in windows:
                for window in windows[name]:
                    window.add(now, value)
        return _judge(self.monitors[: len(self.policy.alarm)], now)

    def apply_model(self, now: float) -> list[AlarmEvent]:
        """The second half: the model's alarms, and faults."""
        if self.spec:
            self._score(self.spec, now)
        return _judge(self.monitors[len(self.policy.alarm) :], now)

    def dump_alarms(self, now: float) -> list[dict[str, Any]]:
        untouched = Annunciator().dump(now)
        return [
            {"id": monitor.id, "severity": monitor.severity, "cause": monitor.cause, **state}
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
            monitor.cause = dict(state["cause"])
            unknown += [monitor] * (id not in known)
        cleared = self._orphans(unknown)
        return [
            AlarmEvent(
                monitor.id,
                Change.RAISED if monitor.alarm.shelved_until is None else Change.SUPPRESSED,
                monitor.severity,
                {**monitor.cause, "restored": True, "acknowledged": monitor.alarm.acknowledged},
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
            if (history := self._track(name)).channel.kind.value == kind:
                history.load(state, then)
                self._track(name)
        for name in dumped["windows"].keys() & self._windows.keys():
            self._windows[name].load(dumped["windows"][name], then)

    def _score(self, spec: ModelSpec, now: float) -> None:
        row, scores = self._features(now), self._scores
        if row == scores.row:  # every missing feature is the one `nan` object, which lists match
            return
        scores.row, self.faults[MODEL_FAULT] = row, self._load_fault
        output: Sequence[float] = [nan] * spec.output_width
        if row[0] is not nan or row.count(nan) < len(row):
            try:
                output, self.scored = self._predict(row), True
            except Exception as error:  # rules, and the model's own condition, must still sound
                self.faults[MODEL_FAULT] = self.failure = f"the model failed: {error!r}"
        scores.probabilities = spec.probabilities(row, output)

    def _newcomer(self, name: str) -> History | None:
        """Garbled names must not fill memory."""
        fits = len(self.histories) < self._room and len(name) <= MAX_NAME and name.isprintable()
        return self._track(name) if fits else None

    def _track(self, name: str) -> History:
        channel = self.policy.resolve(name, self.spec)
        history = self.histories.get(name)
        if history is None or history.channel.kind is not channel.kind:
            history = self.histories[name] = History(channel)
        if self.spec:
            history.configure(channel, self.spec.inputs.step, self.spec.inputs.span(name))
        return history

    def _orphans(self, monitors: Iterable[Monitor]) -> list[AlarmEvent]:
        """Clear alarms that no longer exist. A model's alarm outlives a model that broke."""
        cleared = []
        for old in (monitor for monitor in monitors if monitor.alarm.sounding):
            if old.id.source is Source.MODEL and self.spec is None:
                self.monitors.append(kept := Monitor(old.id, old.alarm, old.severity))
                kept.cause = old.cause
            else:
                why = {"reason": "it was removed"}
                cleared.append(AlarmEvent(old.id, Change.CLEARED, old.severity, why))
        return cleared


def _judge(monitors: Iterable[Monitor], now: float) -> list[AlarmEvent]:
    events = []
    for monitor in monitors:
        alarm, demand = monitor.alarm, monitor.demand(now)
        if demand is not alarm.demand or now >= alarm.due:
            events += monitor.events(now, alarm.step(now, demand))
    return events
