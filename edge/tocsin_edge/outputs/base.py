"""What every `[[output]]` has: which alarms it follows, and how it is handed them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Protocol

from tocsin_edge.base.schema import Duration
from tocsin_edge.core.portable.alarms import Severity, Source

Message = Mapping[str, Any]  # an alarm change, as `tocsin-edge run` prints it


class Sender(Protocol):
    def send(self, message: Message) -> None:
        """Any exception means that it should be tried again."""


@dataclass(frozen=True, kw_only=True)
class Output:
    STATES: ClassVar[frozenset[str]] = frozenset({"raised", "cleared", "acknowledged", "shelved"})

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
            named = any("-fault" in pattern for pattern in self.alarms)
            return (self.faults or named) and name != f"output-fault:{self.label}"
        ranks = list(Severity)
        return ranks.index(Severity(severity)) >= ranks.index(self.severity)

    def wants(self, message: Message) -> bool:
        # A restored alarm is sent again, as the restart may have cut its first sending short.
        return message["state"] in self.STATES and not message.get("acknowledged")

    def open(self) -> Sender:
        raise NotImplementedError

    def mistakes(self) -> Iterator[str]:
        if self.timeout <= 0:
            yield "timeout must be over 0s"

    def lacks(self) -> Iterator[str]:
        """What `check` finds missing on this machine."""
        yield from ()


def headline(message: Message) -> str:
    """One line for people."""
    drill = "DRILL, NOT REAL. " * bool(message.get("drill"))
    head = f"{drill}{message['gateway']}: {message['alarm']} {message['state'].upper()}"
    readings = list(message.get("readings", {}).items())[:3]
    why = [message["reason"]] if "reason" in message else []
    why += [f"{name} {reading['value']:g}" for name, reading in readings]
    when = "" if "clock" in message else f" at {message['time'][:16].replace('T', ' ')} UTC"
    return head + when + (f" ({', '.join(why)})" if why else "")
