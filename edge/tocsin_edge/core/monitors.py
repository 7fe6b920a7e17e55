"""Rules and faults as alarms: what makes demands on each, and how it explains itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

from tocsin_edge.core.annunciator import Annunciator
from tocsin_edge.core.messages import AlarmDetails, AlarmEvent, LastReading
from tocsin_edge.core.portable.alarms import AlarmId, Change, Demand, Severity, Source
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.liveness import Liveness
from tocsin_edge.core.rules import Rule
from tocsin_edge.core.windows import Window

EVENT_OFF_DELAY_S = 600.0  # an event lasts an instant; its alarm must last long enough to be heard

# Looking a member up on its Enum costs more than the rest of a demand.
_OFF, _ON, _UNKNOWN = Demand.OFF, Demand.ON, Demand.UNKNOWN


class Monitor:
    """One alarm and its cause. This base has no cause: it stands for an alarm that has outlived
    its model, which only an operator can clear."""

    def __init__(self, id: AlarmId, alarm: Annunciator, severity: Severity) -> None:
        self.id, self.alarm, self.severity = id, alarm, severity
        self.cause = AlarmDetails()  # its explanation when it was raised
        self.elsewhere: Monitor | None = None  # raised on another device that sends its field

    def demand(self, now: float) -> Demand:
        return _UNKNOWN

    def explain(self, now: float) -> AlarmDetails:
        return AlarmDetails()

    def step(self, now: float, demand: Demand) -> Sequence[AlarmEvent]:
        alarm = self.alarm
        if self.elsewhere and demand in (_OFF, _UNKNOWN):
            demand = _UNKNOWN if self.elsewhere.alarm.demand is _UNKNOWN else Demand.AT_ONCE
        if demand is alarm.demand and now < alarm.due:
            return ()
        return self.events(now, alarm.step(now, demand))

    def events(self, now: float, changes: Sequence[Change], **more: Any) -> list[AlarmEvent]:
        """`more` adds to their `AlarmDetails`."""
        if not changes:
            return []
        details = (self.elsewhere or self).explain(now)
        if Change.RAISED in changes or Change.SUPPRESSED in changes:
            self.cause = details
        if more:
            details = replace(details, **more)
        return [AlarmEvent(self.id, change, self.severity, details) for change in changes]

    def take_over(self, old: "Monitor") -> None:
        """Carry on from the same alarm under other settings."""
        self.alarm.take_over(old.alarm)
        self.cause, self.elsewhere = old.cause, old.elsewhere


class RuleMonitor(Monitor):
    def __init__(self, rule: Rule, history: History, window: Window | None) -> None:
        on_events = history.channel.kind is ChannelKind.EVENT
        off_delay = rule.off_delay
        if off_delay is None:
            off_delay = EVENT_OFF_DELAY_S if on_events else 0.0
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

    def explain(self, now: float) -> AlarmDetails:
        readings = last_readings([self._history], now)
        if not self._window:
            return AlarmDetails(readings=readings)
        if self._rule.rise is None:
            return AlarmDetails(total=self._window.value, readings=readings)
        return AlarmDetails(rise=self._window.value, readings=readings)


class SensorMonitor(Monitor):
    """A channel's sensor fault. `troubles` says why one that does report cannot be believed."""

    def __init__(self, history: History, troubles: Mapping[str, str]) -> None:
        self._name = history.channel.name
        fault = AlarmId(Source.FAULT, f"sensor-fault:{self._name}")
        super().__init__(fault, Annunciator(), Severity.ADVISORY)
        self._history, self._troubles, self._liveness = history, troubles, Liveness(history)

    def demand(self, now: float) -> Demand:
        return _ON if self._name in self._troubles else self._liveness.demand(now)

    def explain(self, now: float) -> AlarmDetails:
        silent = "no usable reading has come" if self._history.is_missing(now) else None
        return AlarmDetails(channel=self._name, reason=self._troubles.get(self._name, silent))

    def take_over(self, old: Monitor) -> None:
        super().take_over(old)
        if isinstance(old, SensorMonitor):
            self._liveness.since = old._liveness.since


class FaultMonitor(Monitor):
    """A fault of the gateway's own. Its entry in `faults` is the reason, or None if all is well."""

    def __init__(self, name: str, on_delay: float, faults: Mapping[str, str | None]) -> None:
        super().__init__(AlarmId(Source.FAULT, name), Annunciator(on_delay), Severity.ADVISORY)
        self._name, self._faults = name, faults

    def demand(self, now: float) -> Demand:
        reason = self._faults.get(self._name, "")
        return _OFF if reason is None else _ON if reason else _UNKNOWN

    def explain(self, now: float) -> AlarmDetails:
        return AlarmDetails(reason=self._faults.get(self._name) or None)


def last_readings(histories: Iterable[History], now: float) -> dict[str, LastReading]:
    return {
        each.channel.name: LastReading(
            each.last,
            round(max(now - each.last_time, 0.0), 3),
            each.quality(now),
            each.channel.unit,
        )
        for each in histories
        if each.last_time > -inf
    }
