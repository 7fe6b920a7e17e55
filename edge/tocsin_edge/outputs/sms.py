"""Text messages through a modem on a serial port, by AT commands in text mode."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from tocsin_edge.base.schema import Duration
from tocsin_edge.core.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import Change
from tocsin_edge.outputs.base import Output, Sender, headline
from tocsin_edge.sensors.transports.base import SerialPort

_PLAIN = re.compile(r"[A-Za-z0-9 !\"#%&'()*+,./:;<=>?_-]*")  # safe in a modem's default alphabet
_ESCAPE, _SEND = "\x1b", "\x1a"


@dataclass(frozen=True, kw_only=True)
class SmsOutput(Output, SerialPort):
    CHANGES: ClassVar = {Change.RAISED, Change.CLEARED}

    to: tuple[str, ...]
    baud: int = 115200
    timeout: Duration = 60.0  # for each number

    def open(self) -> Sender:
        return _Modem(self)

    @property
    def patience(self) -> float:
        return self.timeout * (len(self.to) + 1)

    def mistakes(self) -> Iterator[str]:
        yield from Output.mistakes(self)
        yield from SerialPort.mistakes(self)
        for number in self.to or [""]:
            if not re.fullmatch(r"\+?[0-9]{3,20}", _digits(number)):
                yield f'{number!r} is not a phone number; write it like "+15550100"'


def _digits(number: str) -> str:
    return re.sub(r"[ ().-]", "", number)


class _Modem:
    def __init__(self, settings: SmsOutput) -> None:
        self._settings = settings
        self._reached: dict[str, tuple[str, set[str]]] = {}  # so that a retry texts nobody twice

    def send(self, message: AlarmMessage) -> None:
        from tocsin_edge.sensors.transports.devices import open_port

        last, reached = self._reached.get(message.alarm.name, ("", set()))
        reached = reached if last == message.id else set()
        self._reached[message.alarm.name] = message.id, reached
        failures = []
        with open_port(self._settings) as port:
            port.timeout = 0.1
            for number in [n for n in map(_digits, self._settings.to) if n not in reached]:
                try:
                    self._text(port, number, headline(message))
                    reached.add(number)
                except _RefusedError as error:
                    failures.append(f"{number}: {error}")
        if failures:
            raise OSError("; ".join(failures))

    def _text(self, port: Any, number: str, text: str) -> None:
        quick = min(self._settings.timeout, 5.0)
        port.write(_ESCAPE.encode())  # in case the last message was left half written
        _say(port, "AT\r", "OK", quick)
        _say(port, "AT+CMGF=1\r", "OK", quick)
        plain = _PLAIN.fullmatch(text)
        _say(port, f'AT+CSCS="{"IRA" if plain else "UCS2"}"\r', "OK", quick, optional=bool(plain))
        _say(port, f"AT+CSMP=17,167,0,{0 if plain else 8}\r", "OK", quick, optional=bool(plain))
        if not plain:
            number, text = (
                t.encode("utf-16-be", "replace")[:140].hex().upper() for t in (number, text)
            )
        _say(port, f'AT+CMGS="{number}"\r', ">", quick)
        _say(port, (text[:160] if plain else text) + _SEND, "OK", self._settings.timeout)


class _RefusedError(Exception):
    pass


def _say(port: Any, words: str, wanted: str, timeout: float, optional: bool = False) -> None:
    port.reset_input_buffer()
    port.write(words.encode())
    heard, deadline = "", time.monotonic() + timeout
    while time.monotonic() < deadline:
        heard = heard[-1000:] + port.read(port.in_waiting or 1).decode(errors="replace")
        # Only at the start of a line: the modem may echo a text that holds these words.
        if re.search(r"(^|\n)> ?$" if wanted == ">" else r"(^|\n)OK\r", heard):
            return
        if refusal := re.search(r"(?:^|\n)(ERROR|\+CM[SE] ERROR[^\r]*)\r", heard):
            if optional:
                return
            raise _RefusedError(f"the modem said {refusal[1]}")
    raise _RefusedError("the modem did not answer")
