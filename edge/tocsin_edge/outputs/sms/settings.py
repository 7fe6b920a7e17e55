"""An `[[output]]` of type sms: a modem, and the groups of people that it texts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import ClassVar

from tocsin_edge.base.clocks import Clock
from tocsin_edge.base.errors import TocsinError, repeated
from tocsin_edge.base.schema import Duration
from tocsin_edge.core.portable.alarms import Change, Severity
from tocsin_edge.outputs.base import (
    AlarmFilter,
    LazyComposer,
    Output,
    Recipient,
    Reply,
    Sender,
    Subscription,
    TextSender,
    names_faults,
)
from tocsin_edge.outputs.sms.modem import Modem
from tocsin_edge.outputs.sms.pdu import MOST_PARTS
from tocsin_edge.outputs.sms.phone_list import Contact, dialled, read_contacts
from tocsin_edge.sensors.transports.base import SerialPort

MOST_RECIPIENTS = 1000
_READ_EVERY_S = 5.0
_READ_AGAIN_S = 60.0  # after a failure, since each try can hold up a text


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    to: tuple[str, ...] = ()
    file: Path | None = None
    language: str | None = None
    officers: bool = False  # they get faults, and may reply
    escalate: Duration | None = None  # between one person and the next
    alarms: tuple[str, ...] = ()
    severity: Severity = Severity.ADVISORY
    faults: bool | None = None
    drills: bool = True

    @property
    def filter(self) -> AlarmFilter:
        faults = self.officers if self.faults is None else self.faults
        return AlarmFilter(self.alarms, self.severity, faults, self.drills)

    def mistakes(self) -> Iterator[str]:
        if not self.to and not self.file:
            yield "it has nobody; add 'to' or 'file'"
        if self.escalate is not None and not self.officers:
            yield "escalate would keep a warning from residents; it needs officers = true"


@dataclass(frozen=True, kw_only=True)
class SmsOutput(Output, SerialPort):
    CHANGES: ClassVar = {Change.RAISED, Change.CLEARED}
    FOR_PEOPLE: ClassVar = True
    REMEMBERS: ClassVar = True
    PROBE_S: ClassVar = 60.0

    to: tuple[str, ...] = ()
    group: tuple[Group, ...] = ()
    country_code: str | None = None
    baud: int = 115200
    timeout: Duration = 130.0  # for each part; Quectel's modems may take 120 s

    @property
    def patience(self) -> float:
        return self.timeout * (MOST_PARTS + 1)

    @property
    def groups(self) -> list[Group]:
        """With the output's own numbers, which get all that it follows."""
        own = [Group(name=self.label, to=self.to, faults=True)] if self.to else []
        return [*own, *self.group]

    def follows(self, name: str, source: str, severity: str) -> bool:
        by_a_group = any(group.filter.follows(name, source, severity) for group in self.groups)
        return by_a_group and super().follows(name, source, severity)

    def by_group(self) -> dict[str, Output]:
        return {
            group.name: replace(self, to=(), group=(group,))
            for group in self.group
            if not (group.alarms and all(map(names_faults, group.alarms)))
        }

    def recipients(self) -> tuple[list[Recipient], list[str]]:
        """Someone who is in several groups gets each text once, as soon as any of them would."""
        found: dict[str, Recipient] = {}
        mistakes: list[str] = []
        for group in self.groups:
            contacts = [Contact(dialled(number, self.country_code)) for number in group.to]
            if group.file:
                listed, wrong = read_contacts(group.file, self.country_code)
                contacts += listed
                mistakes += wrong if wrong or listed else [f"{group.file}: it lists nobody"]
                if group.officers and not all(each.number.startswith("+") for each in listed):
                    mistakes.append(f"{group.file}: replies bear a + and country; add country_code")
            for place, contact in enumerate({each.number: each for each in contacts}.values()):
                old = found.get(contact.number, Recipient(contact.number, subscriptions=()))
                subscription = Subscription(group.filter, place * (group.escalate or 0.0))
                found[contact.number] = old._replace(
                    name=old.name or contact.name,
                    language=old.language or contact.language or group.language,
                    officer=old.officer or group.officers,
                    subscriptions=(*old.subscriptions, subscription),
                )
        if len(found) > MOST_RECIPIENTS:
            mistakes.append(f"it has over {MOST_RECIPIENTS} numbers; share them among more modems")
        return list(found.values())[:MOST_RECIPIENTS], mistakes

    def open(self, composer: LazyComposer, clock: Clock) -> Sender:
        return _Texts(self, composer, clock)

    def mistakes(self) -> Iterator[str]:
        yield from Output.mistakes(self)
        yield from SerialPort.mistakes(self)
        if not self.groups:
            yield "it has nobody to text; add 'to' or an [[output.group]]"
        if self.country_code is not None and not re.fullmatch(r"\+[1-9]\d{0,2}", self.country_code):
            yield 'country_code must be like "+977"'
        for name in repeated(group.name for group in self.group):
            yield f"two groups are called {name!r}; rename one"
        if self.alive and not any(group.filter.faults for group in self.groups):
            yield "alive goes to those who get faults, and nobody does; add a group of officers"
        for group in self.groups:
            for number in group.to:
                try:
                    if not dialled(number, self.country_code).startswith("+") and group.officers:
                        yield f"write {number!r} with its + and country, which its replies bear"
                except TocsinError as error:
                    yield str(error)


class _Texts(TextSender):
    def __init__(self, settings: SmsOutput, composer: LazyComposer, clock: Clock) -> None:
        super().__init__(composer())
        self._modem, self._clock = Modem(settings, settings.timeout), clock
        self._country_code, self._had_network = settings.country_code, True
        self.poll_at = -inf if any(group.officers for group in settings.group) else inf

    def send_text(self, text: str, to: Recipient) -> None:
        self._modem.send(to.address, text)

    def close(self) -> None:
        self._modem.close()

    def probe(self) -> None:
        """A modem needs a while to find its network, so only a second miss is a fault."""
        self._modem.check_sim()
        had_network, self._had_network = self._had_network, self._modem.has_network()
        if not had_network and not self._had_network:
            raise OSError("the modem has no network; check its aerial and its SIM's contract")

    def poll(self) -> Sequence[Reply]:
        try:
            received = self._modem.take_received()
        except OSError:
            self.poll_at = self._clock.now() + _READ_AGAIN_S
            raise
        self.poll_at = self._clock.now() + _READ_EVERY_S
        return [
            Reply(dialled(text.sender, self._country_code), text.text, text.time)
            for text in received
            if re.fullmatch(r"\+?[0-9]{3,20}", text.sender)
        ]
