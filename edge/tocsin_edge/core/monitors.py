"""Each kind of alarm: what makes demands on it, and how it explains itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import Any

from tocsin_edge.base.times import format_time
from tocsin_edge.core.annunciator import Annunciator
from tocsin_edge.core.policy import AlarmOverride
from tocsin_edge.core.portable.alarms import AlarmId, Change, Demand, Severity, Source
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec
from tocsin_edge.core.rules import Rule
from tocsin_edge.core.windows import Window

EVENT_OFF_DELAY_S = 600.0  # an event lasts an instant; its alarm must last long enough to be heard

# Looking a member up on its Enum costs more than the rest of a demand.
_OFF, _ON, _UNKNOWN = Demand.OFF, Demand.ON, Demand.UNKNOWN


@dataclass(frozen=True)
class AlarmEvent:
    id: AlarmId
    change: Change
    severity: Severity
    details: Mapping[str, Any] = field(default_factory=dict)

    def to_json(self, time: float) -> dict[str, Any]:
        return {
            "time": format_time(time),
            "alarm": self.id.name,
            "state": self.change.value,
            "source": self.id.source.value,
            "severity": self.severity.value,
            **self.details,
        }


class Monitor:
    """By itself, an alarm that has outlived its model: only an operator can clear it."""

    def __init__(self, id: AlarmId, alarm: Annunciator, severity: Severity) -> None:
        self.id, self.alarm, self.severity = id, alarm, severity
        self.cause: Mapping[str, Any] = {}  # its explanation when it was raised
        self.since = inf  # when the watching began, for those that need to know

    def demand(self, now: float) -> Demand:
        return _UNKNOWN

    def explain(self, now: float) -> dict[str, Any]:
        return {}

    def events(self, now: float, changes: Sequence[Change], **more: Any) -> list[AlarmEvent]:
        details = self.explain(now) if changes else {}
        if Change.RAISED in changes or Change.SUPPRESSED in changes:
            self.cause = details
        return [AlarmEvent(self.id, change, self.severity, details | more) for change in changes]


class RuleMonitor(Monitor):
    def __init__(self, rule: Rule, history: History, window: Window | None) -> None:
        on_events = history.channel.kind is ChannelKind.EVENT
        off_delay = EVENT_OFF_DELAY_S * on_events if rule.off_delay is None else rule.off_delay
        alarm = Annunciator(rule.on_delay, off_delay, rule.latch, on_events)
        super().__init__(AlarmId(Source.RULE, rule.name), alarm, rule.severity)
        self._rule, self._history, self._window = rule, history, window
        self._on = Demand.AT_ONCE if on_events else _ON
        self._limits = (rule.limits(), rule.limits(sounding=True))

    def demand(self, now: float) -> Demand:
        value = self._history.value(now)
        if value != value:
            return _UNKNOWN if self._history.is_missing(now) else _OFF
        if self._window:
            value = self._window.value
        low, high = self._limits[self.alarm.sounding]
        return _OFF if low < value < high else self._on

    def explain(self, now: float) -> dict[str, Any]:
        measure = "total" if self._rule.rise is None else "rise"
        measured = {measure: self._window.value} if self._window else {}
        return measured | _readings([self._history], now)


@dataclass
class Scores:
    """The model's last input and answer."""

    row: Sequence[float] = ()
    probabilities: Sequence[float] = ()


class ModelMonitor(Monitor):
    def __init__(
        self,
        spec: ModelSpec,
        settings: ModelAlarm,
        override: AlarmOverride,
        histories: Mapping[str, History],
        scores: Scores,
    ) -> None:
        on_events = any(
            histories[name].channel.kind is ChannelKind.EVENT for name in settings.watches
        )
        alarm = Annunciator(settings.on_delay, settings.off_delay, override.latch, on_events)
        severity = override.severity or Severity(settings.severity)
        super().__init__(AlarmId(Source.MODEL, settings.name), alarm, severity)
        lowered = settings.probability - override.deadband
        self._settings = (
            settings,
            replace(settings, probability=lowered) if lowered > 0 else settings,
        )
        self._spec, self._scores = spec, scores
        self._watched = [histories[name] for name in settings.watches]
        names = [*settings.watches, *(channel.name for channel in spec.inputs.channels)]
        self._inputs = [histories[name] for name in dict.fromkeys(names)]

    def demand(self, now: float) -> Demand:
        blind = False
        for history in self._watched:
            blind |= history.is_missing(now)
        settings, scores = self._settings[self.alarm.sounding], self._scores
        return self._spec.demand(settings, scores.row, scores.probabilities, blind)

    def explain(self, now: float) -> dict[str, Any]:
        scores = self._scores.probabilities
        probability = self._spec.probability(self._settings[0], scores) if scores else nan
        shown = round(probability, 4) if probability == probability else None
        return {"probability": shown, **_readings(self._inputs, now)}


class SensorMonitor(Monitor):
    def __init__(self, history: History, troubles: Mapping[str, str]) -> None:
        self._name = history.channel.name
        fault = AlarmId(Source.FAULT, f"sensor-fault:{self._name}")
        super().__init__(fault, Annunciator(), Severity.ADVISORY)
        self._history, self._troubles = history, troubles

    def demand(self, now: float) -> Demand:
        if now < self.since:
            self.since = now
        if self._name in self._troubles:
            return _ON
        if not self._history.is_missing(now):
            return _OFF
        return _ON if now - self.since > self._history.channel.longest_silence else _UNKNOWN

    def explain(self, now: float) -> dict[str, Any]:
        silent = "no usable reading has come" if self._history.is_missing(now) else None
        reason = self._troubles.get(self._name, silent)
        return {"channel": self._name} | ({"reason": reason} if reason else {})


class FaultMonitor(Monitor):
    """A fault of the gateway's own. Its entry in `faults` is the reason, or None if all is well."""

    def __init__(self, name: str, on_delay: float, faults: Mapping[str, str | None]) -> None:
        super().__init__(AlarmId(Source.FAULT, name), Annunciator(on_delay), Severity.ADVISORY)
        self._name, self._faults = name, faults

    def demand(self, now: float) -> Demand:
        reason = self._faults.get(self._name, "")
        return _OFF if reason is None else _ON if reason else _UNKNOWN

    def explain(self, now: float) -> dict[str, Any]:
        return {"reason": reason} if (reason := self._faults.get(self._name)) else {}


def _readings(histories: Sequence[History], now: float) -> dict[str, Any]:
    return {
        "readings": {
            history.channel.name: {
                "value": history.last,
                "age_s": round(now - history.last_time, 3),
                "quality": history.quality(now).value,
            }
            for history in histories
            if history.last_time > -inf
        }
    }
