"""SDI-12, through an adapter that takes commands such as `0M!` as text and does the bus timing."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.base import BusSensor, Counts, Poller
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

    def poller(self) -> Poller:
        return _Recorder(self)


def parse_values(answer: str, address: str, has_crc: bool) -> list[str]:
    """The numbers in `1+1807.82+21.0+1`."""
    answer = without_crc(answer) if has_crc else answer
    values = _VALUE.findall(answer[1:])
    if address + "".join(values) != answer:
        raise ValueError(f"{answer!r:.40} is not a list of values from this address")
    return values


def ask(port: Any, command: str, timeout: float) -> str:
    port.reset_input_buffer()
    port.write(command.encode())
    answer = _line(port, timeout)
    # The bus is one wire, so many adapters hear their own command.
    answer = _line(port, timeout) if answer == command else answer.removeprefix(command)
    if not answer:
        raise ValueError(f"no whole answer to {command}")
    return answer


def _line(port: Any, timeout: float) -> str:
    port.timeout = timeout
    data: bytes = port.read_until(b"\n", _LONGEST_ANSWER)
    return data.decode(errors="replace").strip("\r\n\0") if data.endswith(b"\n") else ""


class _Recorder:
    def __init__(self, sensor: Sdi12Sensor) -> None:
        self._devices, self._timeout = sensor.device, sensor.timeout

    def poll(self, port: Any, counts: Counts) -> Iterator[Fields]:
        for device in self._devices:
            try:
                values = self._measure(port, device)
                if len(values) < len(device.columns):
                    raise ValueError(f"{len(values)} values for {len(device.columns)} columns")
            except ValueError as error:
                counts.refuse_line(f"address {device.address}: {error}")
            else:
                yield dict(zip(device.columns, values, strict=False))

    def _measure(self, port: Any, device: Device) -> list[str]:
        address, has_crc = device.address, device.command[1:2] == "C"
        answer = ask(port, f"{address}{device.command}!", self._timeout)
        if device.command[0] == "R":
            return parse_values(answer, address, has_crc)
        promise = re.fullmatch(rf"{address}([0-9]{{3}})([0-9]{{1,2}})", answer)
        if not promise:
            raise ValueError(f"{answer!r:.40} does not say when the values are ready")
        wait, count = map(int, promise.groups())
        if wait:  # it sends its address if it is ready sooner
            _line(port, wait + 0.1)
        values: list[str] = []
        for page in range(10):
            if len(values) >= count:
                break
            more = parse_values(ask(port, f"{address}D{page}!", self._timeout), address, has_crc)
            if not more:
                break
            values += more
        if len(values) != count:
            raise ValueError(f"it promised {count} values and sent {len(values)}")
        return values
