"""From what sensors send to channel values: names, units, counters, conversions and checks."""

from collections.abc import Mapping
from dataclasses import asdict
from math import inf
from typing import Any, NamedTuple

from tocsin_edge.base.readings import LARGEST, Report
from tocsin_edge.base.units import same_unit
from tocsin_edge.core.channel_settings import ChannelSettings
from tocsin_edge.core.policy import Policy
from tocsin_edge.core.portable.channels import Channel
from tocsin_edge.core.portable.counters import Counter
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.core.quality import Checks, Flag

_DRY_EVERY_S = 60.0


class Taken(NamedTuple):
    readings: list[tuple[str, float]]  # those fit to use
    notes: list[tuple[str, float, Flag]]  # the raw value and flag of each converted or checked one


class ChannelInput:
    """One channel's way in."""

    def __init__(self, settings: ChannelSettings, channel: Channel) -> None:
        self.settings, self.channel, self.checks = settings, channel, Checks(settings)
        self.counter = Counter(settings.wrap)
        self.derived: list[ChannelInput] = []
        self.raw: float | None = None
        self.flag, self.failed = Flag.NOT_EVALUATED, 0
        self.wrong_unit: str | None = None
        self.heard = -inf

    @property
    def trouble(self) -> str | None:
        return "its value has stopped changing" if self.checks.stuck else self.wrong_unit

    def take(self, now: float, raw: float, unit: str | None, taken: Taken) -> None:
        value, self.flag = self._value(now, raw, unit)
        self.raw = raw
        self.failed += self.flag is Flag.FAIL
        if value != raw or self.flag is not Flag.NOT_EVALUATED:
            taken.notes.append((self.channel.name, raw, self.flag))
        if value is not None:
            taken.readings.append((self.channel.name, value))
            for each in self.derived:
                each.take(now, value, None, taken)

    def _value(self, now: float, raw: float, unit: str | None) -> tuple[float | None, Flag]:
        settings, value, beyond = self.settings, raw, False
        if unit:
            wanted = settings.source_unit if settings.converts else self.channel.unit
            mismatch = f"the sensor sends {unit}, not {wanted}; convert it with scale and offset"
            self.wrong_unit = None if same_unit(unit, wanted) else mismatch
        if (unit and self.wrong_unit) or raw in settings.invalid:
            return None, Flag.FAIL
        self.heard = now
        if self.channel.counter:
            if (increment := self.counter.increment(now, raw)) is None:
                return None, Flag.MISSING
            value = increment
        if settings.converts:
            value, beyond = settings.convert(value)
        flag, usable = (
            self.checks.judge(now, value) if abs(value) <= LARGEST else (Flag.FAIL, False)
        )
        return value if usable else None, max(flag, Flag.SUSPECT) if beyond else flag


class Intake:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.inputs: dict[str, ChannelInput] = {}
        self._dry_at = -inf
        self.set_model(None)

    def set_model(self, spec: ModelSpec | None) -> None:
        policy, inputs = self.policy, {}
        for name in policy.needed(spec):
            channel = policy.resolve(name, spec)
            inputs[name] = each = self.inputs.get(name) or ChannelInput(
                policy.settings(name), channel
            )
            each.channel, each.derived = channel, []
            each.counter.outage = inf if each.settings.on_change else channel.hold
            each.checks.low_is_hazard = policy.low_is_hazard(name, spec)
        self.inputs = inputs
        # A channel with a source takes nothing from a field that happens to have its name.
        self._routes: dict[str, list[ChannelInput]] = {name: [] for name in inputs}
        for name, each in inputs.items():
            if parent := policy.parent(name):
                inputs[parent].derived.append(each)
            else:
                self._routes.setdefault(each.settings.source or name, []).append(each)

    def take(self, now: float, report: Report) -> Taken:
        taken = Taken([], [])
        for reading in report.readings:
            inputs = self._routes.get(reading[0])
            if inputs is None:
                taken.readings.append(reading)
                continue
            for each in inputs:
                each.take(now, reading[1], report.units.get(reading[0]), taken)
        return taken

    def idle(self, now: float) -> Taken:
        """The zeros that gauges which report only on change leave unsaid."""
        if now < self._dry_at:
            return Taken([], [])
        self._dry_at = now + _DRY_EVERY_S
        quiet = (f for f in self.inputs.values() if now - f.heard >= _DRY_EVERY_S)
        return Taken([(f.channel.name, 0.0) for f in quiet if f.settings.on_change], [])

    def troubles(self) -> dict[str, str]:
        return {name: trouble for name, each in self.inputs.items() if (trouble := each.trouble)}

    def dump(self, now: float) -> dict[str, Any]:
        counting = {name: each for name, each in self.inputs.items() if each.channel.counter}
        return {name: [each.heard - now, asdict(each.counter)] for name, each in counting.items()}

    def load(self, dumped: Mapping[str, Any], then: float) -> None:
        for name in dumped.keys() & self.inputs.keys():
            heard, counter = dumped[name]
            each = self.inputs[name]
            each.heard = then + heard
            each.counter = Counter(**counter | {"heard": each.heard, "outage": each.counter.outage})
