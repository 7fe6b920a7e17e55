"""LoRa modems on a serial port, which wrap each packet in a line of their own AT dialect.

A transparent modem, such as an Ebyte E22, needs none of this: it is a plain serial port.
"""

import re
import time
from collections.abc import Iterator
from typing import ClassVar

from tocsin_edge.sensors.transports.base import Connection, Inbox, Link, Origin
from tocsin_edge.sensors.transports.serial_line import SerialLine

_ANSWER_S = 2.0
_LONGEST_LINE = 1024
_ERROR = re.compile(rb"\+ERR=|AT_\w*ERROR|AT_COMMAND_NOT_FOUND|\+\w+: ERROR")


class LoraModem(Link):
    """A subclass gives its dialect: the commands that start it, and how packets are written."""

    title = "a modem"
    keys = (*SerialLine.keys, "modem", "setup")
    # A modem that has lost power forgets that it was listening, and says nothing.
    can_send = reopens_when_silent = True
    before: ClassVar[tuple[str, ...]] = ()  # the commands that come before `setup`
    after: ClassVar[tuple[str, ...]] = ()
    answer: ClassVar[re.Pattern[bytes]]  # the start of the line that ends a command

    @classmethod
    def mistakes(cls, connection: Connection) -> Iterator[str]:
        if connection.serial_port:
            yield from SerialLine.mistakes(connection)
        else:
            yield "a modem is on a serial port; give its path as the port"

    def __init__(self, connection: Connection, inbox: Inbox) -> None:
        super().__init__(connection, inbox)
        self._line, self.buffer = SerialLine(connection, inbox), b""
        self._answers: list[bytes] = []
        try:
            for command in self.before:
                self.command(command.encode(), may_fail=True)
            for command in (*connection.setup, *self.after):
                self.command(command.encode())
        except BaseException:
            self.close()
            raise

    def command(self, text: bytes, may_fail: bool = False) -> None:
        """Send a command and await its answer. Packets that come meanwhile are delivered."""
        self._answers.clear()
        self._line.send(text + b"\r\n")
        # Only its name is shown: the rest may be the network's password.
        name, deadline = text.partition(b"=")[0].decode(), time.monotonic() + _ANSWER_S
        while not self._answers:
            if time.monotonic() > deadline:
                raise OSError(f"the modem did not answer {name}; check modem, baud and the wiring")
            self.receive(0.1)
        if _ERROR.match(self._answers[0]) and not may_fail:
            raise OSError(f"the modem refused {name}: {self._answers[0].decode(errors='replace')}")

    def receive(self, timeout: float) -> None:
        self.buffer += self._line.read(timeout)
        while (end := self.line_end()) >= 0:
            line, self.buffer = self.buffer[:end].strip(b"\r\0"), self.buffer[end + 1 :]
            try:
                if not self.take(line) and (_ERROR.match(line) or self.answer.match(line)):
                    self._answers.append(line)
            except ValueError:
                self.inbox.refuse(f"{line[:60]!r}: the modem's line is garbled")
        if len(self.buffer) > _LONGEST_LINE:
            self.buffer = b""
            self.inbox.refuse("a line from the modem was too long; check the baud rate")

    def line_end(self) -> int:
        """Where the buffer's first line ends, or -1."""
        return self.buffer.find(b"\n")

    def take(self, line: bytes) -> bool:
        """Deliver the line if it is a packet, and return whether it was about one."""
        raise NotImplementedError

    def close(self) -> None:
        self._line.close()


def _signal(rssi: bytes, snr: bytes) -> dict[str, float]:
    return {"rssi_dbm": float(rssi), "snr_db": float(snr)}


class Rylr(LoraModem):
    """REYAX RYLR896 and RYLR998: `+RCV=50,5,HELLO,-99,40` is address, length, data and signal."""

    before = ("AT",)
    answer = re.compile(rb"\+(?!READY)")
    _HEAD = re.compile(rb"\+RCV=(\d{1,5}),([12]?\d?\d),")

    def line_end(self) -> int:
        head = self._HEAD.match(self.buffer)  # the data may hold commas and line ends
        return self.buffer.find(b"\n", head.end() + int(head[2]) if head else 0)

    def take(self, line: bytes) -> bool:
        if not (head := self._HEAD.match(line)):
            return False
        end = head.end() + int(head[2])
        gap, rssi, snr = line[end:].split(b",")
        if gap:
            raise ValueError
        origin = Origin(head[1].decode(), signal=_signal(rssi, snr))
        self.inbox.packet(line[head.end() : end], origin)
        return True

    def send(self, data: bytes) -> None:
        self.command(b"AT+SEND=0,%d,%b" % (len(data), data))


class Rak(LoraModem):
    """RAK3172 and its kin, with RUI3 firmware in P2P mode: `+EVT:RXP2P:-60:11:AABBCCDD`."""

    before = ("AT+PRECV=0",)  # it takes no settings while it listens
    after = ("AT+PRECV=65533",)  # listen for ever, and allow sending
    answer = re.compile(rb"OK")

    def take(self, line: bytes) -> bool:
        if not line.startswith(b"+EVT:RXP2P"):
            return False
        _, _, rssi, snr, data = line.split(b":")
        self.inbox.packet(bytes.fromhex(data.decode()), Origin(signal=_signal(rssi, snr)))
        return True

    def send(self, data: bytes) -> None:
        self.command(f"AT+PSEND={data.hex().upper()}".encode())


class WioE5(LoraModem):
    """Seeed Wio-E5 in test mode: `+TEST: LEN:4, RSSI:-60, SNR:11`, then `+TEST: RX "AABBCCDD"`."""

    before = ("AT+MODE=TEST",)
    after = ("AT+TEST=RXLRPKT",)
    answer = re.compile(rb"\+")
    _SIGNAL = re.compile(rb"\+TEST: LEN:\d+, *RSSI:(-?\d+), *SNR:(-?\d+)")
    _next = Origin()

    def take(self, line: bytes) -> bool:
        if found := self._SIGNAL.match(line):
            self._next = Origin(signal=_signal(found[1], found[2]))
        elif line.startswith(b'+TEST: RX "'):
            _, data, _ = line.split(b'"')
            origin, self._next = self._next, Origin()
            self.inbox.packet(bytes.fromhex(data.decode()), origin)
        elif line.startswith(b"+TEST: TX DONE"):  # sending has stopped it listening
            self._line.send(b"AT+TEST=RXLRPKT\r\n")
        else:
            return False
        return True

    def send(self, data: bytes) -> None:
        self._line.send(f'AT+TEST=TXLRPKT,"{data.hex().upper()}"\r\n'.encode())
