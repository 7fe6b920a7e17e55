"""What a gateway's config says about channels and alarms, and how it meets a model's choices."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tocsin_edge.base.errors import repeated, suggest
from tocsin_edge.base.schema import Duration
from tocsin_edge.base.units import same_unit, unit_from_name
from tocsin_edge.core.portable.alarms import Severity
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.spec import Forecast, ModelAlarm, ModelSpec
from tocsin_edge.core.settings.bounds import Limits
from tocsin_edge.core.settings.channel_names import kind_from_name
from tocsin_edge.core.settings.channel_settings import ChannelSettings
from tocsin_edge.core.settings.rules import ACK_FOR_S, Rule

DEFAULT_HOLD_S = 5400.0  # long enough for an hourly sensor that runs late
_UNSET = ChannelSettings()


@dataclass(frozen=True)
class AlarmOverride:
    probability: float | None = None
    on_delay: Duration | None = None
    off_delay: Duration | None = None
    deadband: float = 0.0
    latch: bool = False
    ack_for: Duration = ACK_FOR_S
    severity: Severity | None = None

    def mistakes(self) -> Iterator[str]:
        if self.probability is not None and not 0 < self.probability <= 1:
            yield "probability must be over 0 and at most 1"
        if self.ack_for <= 0:
            yield "ack_for must be over 0s"
        if not 0 <= self.deadband < (self.probability or 1):
            yield "deadband must be from 0 to under the probability"


@dataclass(frozen=True)
class Policy:
    channel: dict[str, ChannelSettings] = field(default_factory=dict)
    alarm: tuple[Rule, ...] = ()
    model_alarm: dict[str, AlarmOverride] = field(default_factory=dict)

    @cached_property
    def channel_rules(self) -> list[Rule]:
        """Each limit on a channel: the plain rules, and the parts of the others."""
        return [leaf for rule in self.alarm for leaf in rule.leaves() if leaf.channel]

    @property
    def followed_alarms(self) -> list[Rule]:
        """Each part that is another alarm, here or at a peer."""
        return [leaf for rule in self.alarm for leaf in rule.leaves() if leaf.alarm]

    def station_of(self, name: str) -> str | None:
        """Where a channel is measured, if that is known to be somewhere else."""
        return None

    def keeps_pace(self, name: str) -> bool:
        """Whether a channel that slows down has something wrong with it."""
        return self.settings(name).hold is None

    @property
    def spare_channels(self) -> int:
        """How many channels are kept beyond those that the model and the config name."""
        return 256

    def settings(self, name: str) -> ChannelSettings:
        return self.channel.get(name, _UNSET)

    def override(self, alarm: str) -> AlarmOverride:
        return self.model_alarm.get(alarm, AlarmOverride())

    def parent(self, name: str) -> str | None:
        """The configured channel that this one is derived from."""
        source = self.settings(name).source
        return source if source != name and source in self.channel else None

    def root_field(self, name: str) -> str | None:
        """The sensor's field that a channel comes from. None if its sources form a ring."""
        for _ in range(len(self.channel) + 1):
            if not (parent := self.parent(name)):
                return self.settings(name).source or name
            name = parent
        return None

    def needed(self, spec: ModelSpec | None) -> list[str]:
        """The channels whose silence is a fault."""
        inputs = [channel.name for channel in spec.inputs.channels] if spec else []
        return list(
            dict.fromkeys([*inputs, *self.channel, *(r.channel for r in self.channel_rules)])
        )

    def limits(self, name: str, forecast: Forecast | None) -> Limits:
        """Those that the rules and the model put on a channel's own value, and on its rise."""
        rules = [rule for rule in self.channel_rules if rule.channel == name]
        above = [rule.above for rule in rules if rule.above is not None and not rule.within]
        below = [rule.below for rule in rules if rule.below is not None and not rule.within]
        if forecast and forecast.condition.channel == name:
            (above if forecast.condition.sign > 0 else below).extend(forecast.limits)
        return Limits(above, below, [rule.rise for rule in rules if rule.rise is not None])

    def resolve(self, name: str, spec: ModelSpec | None = None) -> Channel:
        """The config's word first, then the model's, then the default for such a name."""
        settings = self.settings(name)
        channel = next((c for c in spec.inputs.channels if c.name == name), None) if spec else None
        if channel is None:
            counted = settings.counter or settings.on_change
            kind = settings.kind or (ChannelKind.INCREMENT if counted else kind_from_name(name))
            channel = Channel(name, kind, 0.0 if kind is ChannelKind.EVENT else DEFAULT_HOLD_S)
        channel = replace(channel, unit=channel.unit or unit_from_name(name))
        return replace(channel, **_given(settings, "hold", "heartbeat", "unit", "counter"))

    def model_alarms(self, spec: ModelSpec) -> list[ModelAlarm]:
        alarms = []
        for trained in spec.alarms:
            given = _given(self.override(trained.name), "probability", "on_delay", "off_delay")
            alarm = replace(trained, **given)
            alarms.append(replace(alarm, on_delay=0.0) if _on_events(alarm, spec) else alarm)
        return alarms

    def mistakes(self) -> Iterator[str]:
        for name, settings in self.channel.items():
            if self.root_field(name) is None:
                yield f"channel.{name} is derived from itself; give it a sensor's field as source"
            if settings.on_change and self.resolve(name).kind is not ChannelKind.INCREMENT:
                yield f"channel.{name}: on_change is for increments; give a level a long hold"
            if parent := self.parent(name):
                wanted = settings.source_unit if settings.converts else self.resolve(name).unit
                if not same_unit(unit := self.resolve(parent).unit, wanted):
                    yield f"channel.{name} needs {wanted}, and its source is in {unit}; add a scale"
        for name in repeated(rule.name for rule in self.alarm):
            yield f"two alarms are named {name!r}; rename one"
        for at, rule in enumerate(self.alarm):
            if not rule.name:
                yield f"missing key 'name' in alarm #{at + 1}; add it"
            later = {each.name for each in self.alarm[at:]}
            for name in {
                leaf.alarm for leaf in rule.leaves() if leaf.alarm and not leaf.peer
            } & later:
                yield f"the rule {rule.name!r} follows {name!r}, which must come before it"
        for rule in self.channel_rules:
            yield from self._rule_mistakes(rule, self.resolve(rule.channel).kind)

    def _rule_mistakes(self, rule: Rule, kind: ChannelKind) -> Iterator[str]:
        limits = self.settings(rule.channel).range
        if (
            limits
            and not rule.within
            and (
                (rule.above is not None and rule.above > limits[1])
                or (rule.below is not None and rule.below < limits[0])
            )
        ):
            yield (
                f"the rule {rule.name!r} has a limit outside the range of {rule.channel!r}, "
                "so it could never sound; widen the range"
            )
        if rule.on_delay and kind is ChannelKind.EVENT:
            yield _no_delay_on_events(rule.name)
        if rule.within and kind is not (
            ChannelKind.INCREMENT if rule.rise is None else ChannelKind.LEVEL
        ):
            yield (
                f"the rule {rule.name!r} has 'within', which goes with 'rise' on a level and with "
                f"'above' on an increment; the kind of {rule.channel!r} is {kind.value}"
            )

    def mismatches(self, spec: ModelSpec) -> list[str]:
        """Why this model would be given values that mean something else. It is never run."""
        found = []
        for channel in spec.inputs.channels:
            settings, place = self.settings(channel.name), f"channel.{channel.name}"
            if (ChannelKind.INCREMENT if settings.counter else settings.kind) not in (
                None,
                channel.kind,
            ):
                found.append(
                    f"{place}.kind differs from the model's, {channel.kind.value!r}; "
                    "remove it, or train again"
                )
            if not same_unit(
                settings.unit, trained := channel.unit or unit_from_name(channel.name)
            ):
                found.append(
                    f"{place} is in {settings.unit}, and the model was trained on {trained}; "
                    "convert it with scale and offset"
                )
        return found

    def conflicts(self, spec: ModelSpec) -> list[str]:
        """Settings that cannot apply to this model. A running gateway ignores them."""
        alarms = {alarm.name: alarm for alarm in spec.alarms}
        found = []
        for name, override in self.model_alarm.items():
            if name not in alarms:
                remedy = suggest(name, alarms)
                found.append(f"model_alarm.{name} is no alarm of the model; {remedy}")
            elif override.on_delay and _on_events(alarms[name], spec):
                found.append(_no_delay_on_events(name))
            elif override.deadband >= (override.probability or alarms[name].probability) > 0:
                found.append(f"model_alarm.{name}.deadband is not under its probability; lower it")
        return found


def _given(settings: object, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(settings, name)) is not None}


def _on_events(alarm: ModelAlarm, spec: ModelSpec) -> bool:
    return any(
        c.kind is ChannelKind.EVENT and c.name in alarm.watches for c in spec.inputs.channels
    )


def _no_delay_on_events(name: str) -> str:
    return f"the alarm {name!r} watches events, which never outlast a delay; remove its on_delay"
