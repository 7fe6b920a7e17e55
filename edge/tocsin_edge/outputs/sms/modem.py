"""A modem's AT commands, for sending and reading texts (3GPP TS 27.005)."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tocsin_edge.outputs.base import RefusedError
from tocsin_edge.outputs.sms import pdu
from tocsin_edge.sensors.transports.base import SerialPort
from tocsin_edge.sensors.transports.devices import PORT_ERRORS, open_port

_PLAIN = re.compile(r"[A-Za-z0-9 !\"#%&'()*+,./:;<=>?-]{1,160}")  # the same in every character set
_ESCAPE, _SEND = "\x1b", "\x1a"
_QUICK_S = 5.0
_MOST_HEARD = 1 << 17
# The network's or the SIM's trouble, which says nothing about the number.
_OUTAGES = re.compile(r"CME|CMS ERROR: ?(17|22|34|38|4[127]|3[0-3]\d|51[2-7])\b")
_REGISTERED = ("1", "5", "6", "7")  # at home or roaming, perhaps for texts alone


class _ModemError(OSError):
    """It answered a command with an error."""


class Modem:
    """The port stays open, since closing it resets some modems. Trouble with it reopens it."""

    def __init__(self, settings: SerialPort, timeout: float) -> None:
        self._settings, self._timeout = settings, timeout
        self._port: Any = None
        self._reference = os.urandom(1)[0]

    def send(self, number: str, text: str) -> None:
        """A short text in plain characters goes in text mode, and any other as PDUs."""
        with self._session():
            if _PLAIN.fullmatch(text):
                self._ask("AT+CMGF=1")
                self._ask_if_known('AT+CSCS="IRA"')
                self._ask_if_known("AT+CSMP=17,167,0,0")
                self._submit(f'"{number}"', text)
                return
            self._ask("AT+CMGF=0")
            self._reference += 1
            for unit in pdu.submit(number, text, self._reference):
                self._submit(str(len(unit)), f"00{unit.hex().upper()}")  # the SIM's service centre

    def check_sim(self) -> None:
        with self._session():
            try:
                state = re.search(r"\+CPIN: ?([^\r]*)", self._ask("AT+CPIN?"))
            except _ModemError as error:
                if "+CM" in str(error):  # a bare ERROR may only mean that it lacks the command
                    raise OSError(f"its SIM is missing or faulty; {error}") from None
                return
        if state and state[1] != "READY":
            raise OSError(f"its SIM asks for {state[1]}; remove the PIN in a phone")

    def has_network(self) -> bool:
        """True unless it says that it has none."""
        with self._session():
            answers = "".join(map(self._ask_if_known, ("AT+CREG?", "AT+CEREG?")))
        states = re.findall(r"\+CE?REG: ?\d,(\d+)", answers)
        return not states or any(state in _REGISTERED for state in states)

    def take_received(self) -> list[pdu.Received]:
        """Read and delete the texts that have come, so that the SIM never fills."""
        with self._session():
            self._ask("AT+CMGF=0")
            self._ask_if_known('AT+CPMS="SM","SM","SM"')
            self._ask_if_known("AT+CNMI=2,1,0,0,0")  # store them, and not only show them
            listing, received = self._ask_if_known("AT+CMGL=4"), []
            for index, digits in re.findall(r"\+CMGL: ?(\d+),[^\n]*\n((?:[0-9A-F]{2})*)", listing):
                self._ask(f"AT+CMGD={index}")
                received.append(pdu.deliver(bytes.fromhex(digits)))
        return [text for text in received if text]

    def close(self) -> None:
        port, self._port = self._port, None
        if port is not None:
            with suppress(*PORT_ERRORS):
                port.close()

    @contextmanager
    def _session(self) -> Iterator[None]:
        try:
            if self._port is None:
                self._port = open_port(self._settings)
                self._port.timeout = 0.1
                self._port.write(_ESCAPE.encode())  # in case a text was left half written
                self._ask("AT")
                self._ask_if_known("AT+CMEE=1")  # errors by number
            yield
        except _ModemError:
            raise
        except PORT_ERRORS as error:
            self.close()
            raise OSError(getattr(error, "strerror", None) or str(error)) from None

    def _submit(self, argument: str, body: str) -> None:
        try:
            self._say(f"AT+CMGS={argument}\r", r"> ?$", min(self._timeout, _QUICK_S))
            self._say(body + _SEND, r"OK\r", self._timeout)
        except _ModemError as error:
            if _OUTAGES.search(str(error)) or not self.has_network():
                raise
            raise RefusedError(str(error)) from None

    def _ask(self, command: str) -> str:
        return self._say(f"{command}\r", r"OK\r", min(self._timeout, _QUICK_S))

    def _ask_if_known(self, command: str) -> str:
        try:
            return self._ask(command)
        except _ModemError:
            return ""

    def _say(self, words: str, wanted: str, timeout: float) -> str:
        port = self._port
        port.reset_input_buffer()
        port.write(words.encode())
        heard, deadline = "", time.monotonic() + timeout
        while time.monotonic() < deadline:
            heard = heard[-_MOST_HEARD:] + port.read(port.in_waiting or 1).decode(errors="replace")
            # Only at the start of a line: the modem may echo a text that holds these words.
            if re.search(rf"(^|\n){wanted}", heard):
                return str(heard)
            if error := re.search(r"(?:^|\n)(ERROR|\+CM[SE] ERROR[^\r]*)\r", heard):
                raise _ModemError(f"the modem said {error[1]}")
        raise OSError("the modem did not answer")
