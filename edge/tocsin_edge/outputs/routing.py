"""Finds a hazard that no output follows, and an output that follows no hazard.

`check`, `install`, `push`, `rollback` and `provision` all ask here. A gateway with no output at all
has no such gap: its alarms are read from stdout, or from its fleet.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tocsin_edge.base.errors import suggest
from tocsin_edge.core.portable.alarms import Severity, Source
from tocsin_edge.core.portable.spec import ModelSpec
from tocsin_edge.core.settings.policy import Policy
from tocsin_edge.outputs.base import Output, names_faults

NO_OUTPUT = "there is no [[output]], so alarms sound nothing and are only printed and stored"


@dataclass(frozen=True)
class Hazard:
    name: str
    source: Source
    severity: Severity


class Routing:
    """Which outputs follow which hazards, under one config and one model."""

    def __init__(
        self,
        policy: Policy,
        outputs: Sequence[Output],
        spec: ModelSpec | None,
        sent: Sequence[str] = (),
    ) -> None:
        """`sent` are the alarms that go to a peer."""
        self._outputs = outputs
        self._passed_on = {*sent, *(part.alarm for part in policy.followed_alarms if not part.peer)}
        self.hazards = [Hazard(rule.name, Source.RULE, rule.severity) for rule in policy.alarm]
        for alarm in spec.alarms if spec else ():
            severity = policy.override(alarm.name).severity or Severity(alarm.severity)
            self.hazards.append(Hazard(alarm.name, Source.MODEL, severity))

    def gaps(self) -> list[str]:
        return [*self.idle_outputs(), *self.unheard_hazards(), *self.absent_alarms()]

    def unheard_hazards(self) -> Iterator[str]:
        heard = {hazard for output in self._outputs for hazard in self._followed_by(output)}
        for hazard in self.hazards:
            if self._outputs and hazard not in heard and hazard.name not in self._passed_on:
                yield f"the alarm {hazard.name!r} drives no output; have an [[output]] follow it"

    def absent_alarms(self) -> Iterator[str]:
        names = [hazard.name for hazard in self.hazards]
        for name in sorted(self._passed_on.difference(names)):
            if not names_faults(name):
                remedy = suggest(name, names) if names else "add an [[alarm]] or a model"
                yield f"a rule or a peer follows {name!r}, which is no alarm; {remedy}"

    def idle_outputs(self) -> Iterator[str]:
        """An output that names only faults is meant to follow no hazard."""
        names = [hazard.name for hazard in self.hazards]
        for output in self._outputs:
            for pattern in output.alarms or ("*",):
                alone = replace(output, alarms=(pattern,))
                if names_faults(pattern) or self._followed_by(alone):
                    continue
                if self._followed_by(replace(alone, severity=Severity.ADVISORY)):
                    least = output.severity.value
                    what = f"only {least} alarms, and there is none; lower its severity, or "
                    what += f"train with --severity {least}"
                elif names:
                    what = f"{pattern!r}, which is no alarm; {suggest(pattern, names)}"
                else:
                    what = "no alarm; add an [[alarm]] or a model"
                yield f"the output {output.label!r} follows {what}"
            for name, group in output.by_group().items():
                if self._followed_by(output) and not self._followed_by(group):
                    yield (
                        f"the group {name!r} of the output {output.label!r} follows no alarm; "
                        "check its alarms and severity, or train with --severity"
                    )

    def driven_by_model(self) -> set[str]:
        """The names of the outputs, and of their groups, that follow one of the model's alarms."""
        named = {output.label: output for output in self._outputs}
        for output in self._outputs:
            named |= {f"{output.label}: {name}": each for name, each in output.by_group().items()}
        return {
            name
            for name, output in named.items()
            if any(hazard.source is Source.MODEL for hazard in self._followed_by(output))
        }

    def _followed_by(self, output: Output) -> list[Hazard]:
        return [h for h in self.hazards if output.follows(h.name, h.source, h.severity)]
