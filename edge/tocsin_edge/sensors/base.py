"""What every `[[sensor]]` has, and the two shapes that a protocol can take."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from tocsin_edge.base.errors import repeated
from tocsin_edge.base.readings import Fields, Report
from tocsin_edge.base.schema import Duration

USB_IDENTITY = re.compile(r"usb:([0-9a-fA-F]{4}):([0-9a-fA-F]{4})(?::([^@]+))?(?:@(.+))?")


@dataclass
class Counts:
    lines: int = 0
    bad_lines: int = 0
    bad_values: int = 0
    last_problem: str | None = None

    def refuse_line(self, reason: str) -> None:
        self.bad_lines += 1
        self.last_problem = reason

    def accept(self, report: Report) -> Report:
        self.lines += 1
        if report.refused:
            self.bad_values += len(report.refused)
            self.last_problem = f"{report.refused[0]!r:.60} had no usable number"
        return report


@dataclass(frozen=True, kw_only=True)
class SerialPort:
    port: Path
    baud: int
    framing: str = "8N1"

    def mistakes(self) -> Iterator[str]:
        if not 0 < self.baud < 1 << 31:
            yield "baud must be the device's speed, such as 9600"
        if not re.fullmatch("[5-8][NEO][12]", self.framing):
            yield "framing must be data bits, parity and stop bits, such as 8N1 or 7E1"
        if self.port.name.startswith("usb:") and not USB_IDENTITY.fullmatch(self.port.name):
            yield "write a USB identity as usb:VENDOR:PRODUCT[:SERIAL][@SOCKET], as `probe` does"


@dataclass(frozen=True, kw_only=True)
class Sensor:
    """A `[[sensor]]`: where its bytes come from, and the protocol that they are in."""

    port: Path
    protocol: str
    baud: int
    framing: str = "8N1"
    name: str = ""
    prefix: str = ""
    silence: Duration | None = None
    interval: Duration = 10.0  # between polls

    @property
    def label(self) -> str:
        return self.name or self.port.name

    @property
    def serial_port(self) -> SerialPort:
        return SerialPort(port=self.port, baud=self.baud, framing=self.framing)

    def fields(self) -> Iterable[str] | None:
        """Those that it can send, without the prefix. None if only listening can tell."""
        return None

    def totals(self) -> Iterable[str]:
        """The fields that are running totals."""
        return ()

    def mistakes(self) -> Iterator[str]:
        yield from self.serial_port.mistakes()
        if self.interval <= 0 or self.silence == 0:
            yield "interval and silence must be over 0s"
        for field in repeated(field for field in self.fields() or () if field):
            yield f"it names {field!r} twice; rename one"


class LineParser(Protocol):
    @property
    def trusts_line_start(self) -> bool:
        """Whether it would take the tail of a line for a whole one."""

    def parse(self, line: str) -> Fields | None:
        """None for a sound line with no readings. Raises ValueError for a garbled one."""


@dataclass(frozen=True, kw_only=True)
class LineSensor(Sensor):
    """Sends lines of text, by itself or in answer to `poll`."""

    poll: tuple[str, ...] = ()
    device_field: str | None = None  # on a shared line, the field that says who is speaking

    def parser(self) -> LineParser:
        raise NotImplementedError


class Poller(Protocol):
    def poll(self, port: Any, counts: Counts) -> Iterator[Fields]:
        """Ask each device once, through an open pyserial port. Failures go to `counts`."""


@dataclass(frozen=True, kw_only=True)
class BusSensor(Sensor):
    """Devices that answer questions, one at a time."""

    timeout: Duration = 1.0

    def poller(self) -> Poller:
        raise NotImplementedError
