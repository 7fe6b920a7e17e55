"""What every `[[output]]` has: which alarms it follows, and how it is handed them."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import ClassVar, Protocol

from tocsin_edge.base.schema import Duration
from tocsin_edge.base.times import ClockTrust, format_time
from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import Change, Severity, Source


class Sender(Protocol):
    def send(self, message: AlarmMessage) -> None:
        """Any exception means that it should be tried again."""


@dataclass(frozen=True, kw_only=True)
class Output:
    CHANGES: ClassVar = {Change.RAISED, Change.CLEARED, Change.ACKNOWLEDGED, Change.SHELVED}

    type: str
    name: str = ""
    alarms: tuple[str, ...] = ()  # names, with * for any text; these win over `faults`
    severity: Severity = Severity.ADVISORY  # the least that a hazard must have
    faults: bool = True
    timeout: Duration = 30.0

    @property
    def label(self) -> str:
        return self.name or self.type

    @property
    def patience(self) -> float:
        """How long one message may take before the output counts as hung."""
        return self.timeout

    def follows(self, name: str, source: str, severity: str) -> bool:
        if self.alarms and not any(name == p or fnmatchcase(name, p) for p in self.alarms):
            return False
        if source == Source.FAULT:
            named = any(map(names_faults, self.alarms))
            return (self.faults or named) and name != f"output-fault:{self.label}"
        ranks = list(Severity)
        return ranks.index(Severity(severity)) >= ranks.index(self.severity)

    def wants(self, message: AlarmMessage) -> bool:
        # A restored alarm is sent again, as the restart may have cut its first sending short.
        return message.change in self.CHANGES and not message.details.acknowledged

    def open(self) -> Sender:
        raise NotImplementedError

    def mistakes(self) -> Iterator[str]:
        if self.timeout <= 0:
            yield "timeout must be over 0s"

    def lacks(self) -> Iterator[str]:
        """What `check` finds missing on this machine."""
        yield from ()


def names_faults(pattern: str) -> bool:
    """Whether an entry of an output's `alarms` is meant for faults, not hazards."""
    return "-fault" in pattern


def headline(message: AlarmMessage) -> str:
    """One line for people."""
    details = message.details
    text = f"{message.gateway}: {message.alarm.name} {message.change.upper()}"
    if message.trust is not ClockTrust.UNTRUSTED:
        text += f" at {format_time(message.time)[:16].replace('T', ' ')} UTC"
    why = [details.reason] if details.reason else []
    why += [f"{name} {last.value:g}" for name, last in (details.readings or {}).items()][:3]
    if why:
        text += f" ({', '.join(why)})"
    return f"DRILL, NOT REAL. {text}" if message.is_drill else text
