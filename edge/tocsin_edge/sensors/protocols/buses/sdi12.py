"""SDI-12, through an adapter that takes commands such as `0M!` as text and does the bus timing."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.base import BusSensor, Counts, Poller, Wire
from tocsin_edge.sensors.protocols.crc import without_crc

_COMMAND = re.compile(r"([MC])(C?)[1-9]?|(R)(C?)[0-9]")
_VALUE = re.compile(r"[+-](?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)")
_LONGEST_ANSWER = 128


@dataclass(frozen=True)
class Device:
    address: str
    columns: tuple[str, ...]
    command: str = "M"

    def mistakes(self) -> Iterator[str]:
        if not re.fullmatch("[0-9A-Za-z]", self.address):
            yield 'address must be one letter or digit, such as "0"'
        if not _COMMAND.fullmatch(self.command):
            yield "command must be a measurement, such as M, M1, MC, C, CC, R0 or RC0"


@dataclass(frozen=True, kw_only=True)
class Sdi12Sensor(BusSensor):
    device: tuple[Device, ...]

    def fields(self) -> Iterable[str]:
        return [column for device in self.device for column in device.columns]

    def poller(self, wire: Wire) -> Poller:
        return _Recorder(self, Adapter(wire))


def parse_values(answer: str, address: str, has_crc: bool) -> list[str]:
    """The numbers in `1+1807.82+21.0+1`."""
    answer = without_crc(answer) if has_crc else answer
    values = _VALUE.findall(answer[1:])
    if address + "".join(values) != answer:
        raise ValueError(f"{answer!r:.40} is not a list of values from this address")
    return values


class Adapter:
    def __init__(self, wire: Wire) -> None:
        self._wire, self._buffer = wire, b""

    def ask(self, command: str, timeout: float) -> str:
        self._wire.read(0)  # whatever came unasked, or too late
        self._buffer = b""
        self._wire.send(command.encode())
        answer = self.line(timeout)
        # The bus is one wire, so many adapters hear their own command.
        answer = self.line(timeout) if answer == command else answer.removeprefix(command)
        if not answer:
            raise ValueError(f"no whole answer to {command}")
        return answer

    def line(self, timeout: float) -> str:
        """The next whole line, or nothing if none comes in time."""
        deadline = time.monotonic() + timeout
        while b"\n" not in self._buffer:
            if (left := deadline - time.monotonic()) <= 0 or len(self._buffer) > _LONGEST_ANSWER:
                return ""
            self._buffer += self._wire.read(left)
        line, _, self._buffer = self._buffer.partition(b"\n")
        return line.decode(errors="replace").strip("\r\0")


class _Recorder:
    def __init__(self, sensor: Sdi12Sensor, adapter: Adapter) -> None:
        self._devices, self._timeout, self._adapter = sensor.device, sensor.timeout, adapter

    def poll(self, counts: Counts) -> Iterator[Fields]:
        for device in self._devices:
            try:
                values = self._measure(device)
                if len(values) < len(device.columns):
                    raise ValueError(f"{len(values)} values for {len(device.columns)} columns")
            except ValueError as error:
                counts.refuse_line(f"address {device.address}: {error}")
            else:
                yield dict(zip(device.columns, values, strict=False))

    def _measure(self, device: Device) -> list[str]:
        address, has_crc = device.address, device.command[1:2] == "C"
        ask = self._adapter.ask
        answer = ask(f"{address}{device.command}!", self._timeout)
        if device.command[0] == "R":
            return parse_values(answer, address, has_crc)
        promise = re.fullmatch(rf"{address}([0-9]{{3}})([0-9]{{1,2}})", answer)
        if not promise:
            raise ValueError(f"{answer!r:.40} does not say when the values are ready")
        wait, count = map(int, promise.groups())
        if wait:  # it sends its address if it is ready sooner
            self._adapter.line(wait + 0.1)
        values: list[str] = []
        for page in range(10):
            if len(values) >= count:
                break
            more = parse_values(ask(f"{address}D{page}!", self._timeout), address, has_crc)
            if not more:
                break
            values += more
        if len(values) != count:
            raise ValueError(f"it promised {count} values and sent {len(values)}")
        return values
