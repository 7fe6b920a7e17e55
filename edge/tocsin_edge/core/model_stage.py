"""The model's part of the pipeline, in two halves, so that a gateway can score between them.

`observe` turns the histories into a `Query`, and `answer` takes the model's output for it, which
may come a little later.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf, nan
from typing import NamedTuple

from tocsin_edge.core.annunciator import Annunciator
from tocsin_edge.core.latest import LatestAnswer
from tocsin_edge.core.messages import AlarmDetails, AlarmEvent
from tocsin_edge.core.monitors import Monitor, last_readings
from tocsin_edge.core.policy import AlarmOverride, Policy
from tocsin_edge.core.portable.alarms import AlarmId, Demand, Severity, Source
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec


class Query(NamedTuple):
    """One moment, as the model is to see it."""

    now: float
    row: list[float]
    missing: list[History]  # of the channels that its alarms watch
    readings: Sequence[tuple[str, float]]  # that led to it

    @property
    def is_empty(self) -> bool:
        """Whether every feature is missing. Each missing one is the one `nan` object."""
        return self.row[0] is nan and self.row.count(nan) == len(self.row)


class ModelMonitor(Monitor):
    def __init__(
        self,
        spec: ModelSpec,
        settings: ModelAlarm,
        override: AlarmOverride,
        histories: Mapping[str, History],
    ) -> None:
        self.watched = [histories[name] for name in settings.watches]
        on_events = any(each.channel.kind is ChannelKind.EVENT for each in self.watched)
        alarm = Annunciator(settings.on_delay, settings.off_delay, override.latch, on_events)
        severity = override.severity or Severity(settings.severity)
        super().__init__(AlarmId(Source.MODEL, settings.name), alarm, severity)
        lowered = settings.probability - override.deadband
        while_sounding = replace(settings, probability=lowered) if lowered > 0 else settings
        self._spec, self._settings = spec, (settings, while_sounding)
        names = [*settings.watches, *(channel.name for channel in spec.inputs.channels)]
        self._inputs = [histories[name] for name in dict.fromkeys(names)]
        self._probabilities: Sequence[float] = [nan] * len(spec.classes)
        self.judged_at = -inf

    def demand_for(self, query: Query, probabilities: Sequence[float]) -> Demand:
        blind = bool(query.missing) and any(each in query.missing for each in self.watched)
        settings = self._settings[self.alarm.sounding]
        return self._spec.demand(settings, query.row, probabilities, blind)

    def judge(self, query: Query, probabilities: Sequence[float]) -> Sequence[AlarmEvent]:
        self.judged_at, self._probabilities = query.now, probabilities
        return self.step(query.now, self.demand_for(query, probabilities))

    def explain(self, now: float) -> AlarmDetails:
        probability = self._spec.probability(self._settings[0], self._probabilities)
        shown = round(probability, 4) if probability == probability else None
        return AlarmDetails(probability=shown, readings=last_readings(self._inputs, now))


class ModelStage:
    def __init__(self, spec: ModelSpec, policy: Policy, histories: Mapping[str, History]) -> None:
        self.spec = spec
        self.monitors = [
            ModelMonitor(spec, alarm, policy.override(alarm.name), histories)
            for alarm in policy.model_alarms(spec)
        ]
        self.latest = LatestAnswer(spec)
        self.no_output: Sequence[float] = [nan] * spec.output_width
        self.row: list[float] = []  # the last that was answered
        self.probabilities: Sequence[float] = [nan] * len(spec.classes)
        self._features = spec.inputs.bind(histories)
        self._events = {c.name for c in spec.inputs.channels if c.kind is ChannelKind.EVENT}
        self._last = Query(0.0, [], [], ())
        self._watched = list(dict.fromkeys(h for each in self.monitors for h in each.watched))

    def observe(self, now: float, readings: Sequence[tuple[str, float]] = ()) -> Query:
        missing = [history for history in self._watched if history.is_missing(now)]
        return Query(now, self._features(now), missing, readings)

    def has_news(self, query: Query) -> bool:
        """Whether a moment with no reading could change an alarm."""
        last, self._last = self._last, query
        if query.row != last.row or query.missing != last.missing:
            return True
        return any(query.now >= monitor.alarm.due for monitor in self.monitors)

    def has_event(self, query: Query) -> bool:
        return any(name in self._events for name, _ in query.readings)

    def sound_at_once(self, query: Query) -> list[AlarmEvent]:
        """Raise each alarm whose condition is met, since no answer could stop it."""
        forecast, events = self.spec.forecast, list[AlarmEvent]()
        if forecast and forecast.condition.holds(query.row[0]):
            probabilities = self.spec.probabilities(query.row, self.no_output)
            for monitor in self.monitors:
                if monitor.demand_for(query, probabilities) is Demand.AT_ONCE:
                    events += monitor.judge(query, probabilities)
        return events

    def answer(self, query: Query, output: Sequence[float] | None) -> list[AlarmEvent]:
        """Queries are answered in order. No output means that the row is the same as the last."""
        self.row, self.probabilities = query.row, self.latest.take(query.now, query.row, output)
        events: list[AlarmEvent] = []
        for monitor in self.monitors:
            if query.now >= monitor.judged_at:  # else `sound_at_once` has overtaken this query
                events += monitor.judge(query, self.probabilities)
        return events

    def active(self) -> bool:
        return any(monitor.alarm.active for monitor in self.monitors)
