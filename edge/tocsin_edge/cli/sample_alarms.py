"""Made-up changes of a config's own alarms, for `tocsin-edge preview`."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tocsin_edge.base.clocks import ReadingsClock
from tocsin_edge.base.errors import TocsinError, located
from tocsin_edge.bundles import install
from tocsin_edge.bundles.format import verify
from tocsin_edge.bundles.installed import installed_spec
from tocsin_edge.bundles.keys import read_public_key
from tocsin_edge.bundles.ledger import Ledger
from tocsin_edge.bundles.manifest import Manifest
from tocsin_edge.config import EARTHQUAKE, Config
from tocsin_edge.core.alarms.messages import AlarmDetails, AlarmEvent, LastReading, Shaking
from tocsin_edge.core.forecast.outlook import LimitOutlook, Outlook, Percentiles
from tocsin_edge.core.portable.alarms import AlarmId, Change, Source
from tocsin_edge.core.portable.channels import Quality
from tocsin_edge.core.portable.spec import ModelAlarm, ModelSpec
from tocsin_edge.core.settings.rules import Rule
from tocsin_edge.runtime.state import GatewayState
from tocsin_edge.runtime.status import snapshot
from tocsin_edge.status import Status

_LEVEL = 1.25  # for a channel whose limit does not say what it may read
_CHANCE = 0.65
_SHAKING = (Shaking("", "", 95.0), Shaking("", "", 95.0, 143.0, 12.5, 6.4, 4.8, "5 lower"))


class SampleHazard(NamedTuple):
    raised: AlarmEvent
    cleared: AlarmDetails


def model_to_preview(config: Config, bundle: Path | None) -> ModelSpec | None:
    if bundle is None:
        return installed_spec(config)
    keys = [read_public_key(path) for path in config.gateway.trusted_keys]
    with located(bundle):
        manifest = verify(install.read_bundle(bundle), keys).manifest
        if not isinstance(manifest, Manifest):
            raise TocsinError("it holds no warning model")
    return manifest.spec


def sample_hazards(config: Config, spec: ModelSpec | None) -> list[SampleHazard]:
    maker, samples = _Details(config, spec), []
    rules = {rule.name: rule for rule in config.alarm}
    modelled = {alarm.name: alarm for alarm in spec.alarms} if spec else {}
    for hazard in config.routing(spec).hazards:
        on = off = AlarmDetails()
        if hazard.name == EARTHQUAKE and config.accelerometers:
            on, off = (AlarmDetails(shaking=felt) for felt in _SHAKING)
        elif hazard.source is Source.RULE and hazard.name in rules:
            if limits := [leaf for leaf in rules[hazard.name].leaves() if leaf.channel]:
                on, off = maker.of_rule(limits[0])
        elif spec and hazard.name in modelled:
            on, off = maker.of_model(spec, modelled[hazard.name])
        alarm = AlarmId(hazard.source, hazard.name)
        samples.append(SampleHazard(AlarmEvent(alarm, Change.RAISED, hazard.severity, on), off))
    return samples


def sample_faults(config: Config, spec: ModelSpec | None) -> list[AlarmEvent]:
    """The first of each kind: the others differ only in a name."""
    kinds: dict[str, AlarmEvent] = {}
    for monitor in _idle_state(config, spec).pipeline.monitors:
        followed = (
            o.follows(monitor.id.name, Source.FAULT, monitor.severity) for o in config.output
        )
        if monitor.id.source is Source.FAULT and any(followed):
            why = AlarmDetails(reason="the cause is given here")
            event = AlarmEvent(monitor.id, Change.RAISED, monitor.severity, why)
            kinds.setdefault(monitor.id.name.partition(":")[0], event)
    return list(kinds.values())


def sample_status(config: Config, spec: ModelSpec | None) -> Status:
    status = snapshot(_idle_state(config, spec), None, Ledger())
    channels = {name: replace(each, value=_LEVEL) for name, each in status.channels.items()}
    return replace(status, channels=channels)


def _idle_state(config: Config, spec: ModelSpec | None) -> GatewayState:
    state = GatewayState(config, ReadingsClock(), lambda *_: None)
    state.set_model(spec)
    return state


class _Details:
    """Each method gives an alarm's details when it is raised, and when it is cleared."""

    def __init__(self, config: Config, spec: ModelSpec | None) -> None:
        self._config, self._spec = config, spec

    def of_rule(self, rule: Rule) -> tuple[AlarmDetails, AlarmDetails]:
        limit = next(each for each in (rule.rise, rule.above, rule.below) if each is not None)
        margin = _margin(limit) if rule.rise or rule.above is not None else -_margin(limit)

        def at(value: float) -> AlarmDetails:
            details = self._reading(rule.channel, _LEVEL if rule.within else value, limit)
            if rule.rise:
                return replace(details, rise=value)
            return replace(details, total=value) if rule.within else details

        return at(limit + margin), at(limit - margin)

    def of_model(self, spec: ModelSpec, alarm: ModelAlarm) -> tuple[AlarmDetails, AlarmDetails]:
        if spec.forecast is None:
            channel = (*alarm.watches, spec.inputs.channels[0].name)[0]
            details = self._reading(channel, _LEVEL, None)
            return replace(details, probability=_CHANCE), details
        condition, within, limit = spec.forecast.condition, spec.forecast.within, spec.limit(alarm)
        margin = _margin(limit) * condition.sign
        details, outlook = self._reading(condition.channel, limit - 2 * margin, limit), None
        if spec.forecast.bands:
            peak = Percentiles(*sorted(limit + n * margin for n in (-1, 1, 3)))
            ahead = LimitOutlook(alarm.name, limit, _CHANCE, within / 2, within / 4)
            outlook = Outlook(condition.channel, within, (), peak, (ahead,))
        return replace(details, probability=_CHANCE, forecast=outlook), details

    def _reading(self, channel: str, value: float, limit: float | None) -> AlarmDetails:
        last = LastReading(
            value, 0.0, Quality.FRESH, self._config.resolve(channel, self._spec).unit
        )
        return AlarmDetails(limit=limit, readings={channel: last})


def _margin(limit: float) -> float:
    """With two decimals, as a real reading has, so that the count of parts is not too low."""
    return round(abs(limit) / 10, 1) + 0.05
