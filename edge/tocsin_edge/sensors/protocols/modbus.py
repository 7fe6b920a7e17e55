"""Modbus RTU. The gateway only ever reads."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import groupby
from typing import Any

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.base import BusSensor, Counts, Poller


class Table(Enum):
    HOLDING = "holding"
    INPUT = "input"


class Type(Enum):
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    FLOAT32 = "float32"
    FLOAT64 = "float64"


class Order(Enum):
    """As the bytes arrive, with A the most significant."""

    ABCD = "ABCD"
    BADC = "BADC"
    CDAB = "CDAB"
    DCBA = "DCBA"


_FUNCTIONS = {Table.HOLDING: 3, Table.INPUT: 4}
_LAYOUTS = {kind: struct.Struct(f">{code}") for kind, code in zip(Type, "hHiIqQfd", strict=True)}


@dataclass(frozen=True)
class Register:
    name: str
    address: int  # as on the wire, from 0
    type: Type
    device: int = 1
    table: Table = Table.HOLDING
    order: Order = Order.ABCD

    def value(self, words: Sequence[int]) -> float:
        if self.order in (Order.CDAB, Order.DCBA):
            words = words[::-1]
        swapped = self.order in (Order.BADC, Order.DCBA)
        packed = struct.pack(f"{'<' if swapped else '>'}{len(words)}H", *words)
        (value,) = _LAYOUTS[self.type].unpack(packed)
        # 3.1 as a float32 is 3.0999999, which would not pass a limit of 3.1.
        return float(f"{value:.7g}" if self.type is Type.FLOAT32 else value)

    def mistakes(self) -> Iterator[str]:
        if not 1 <= self.device <= 255:
            yield "device must be from 1 to 255"
        if not 0 <= self.address <= 65535:
            yield "address must be from 0 to 65535; a manual's 40001 is holding register 0"


@dataclass(frozen=True, kw_only=True)
class ModbusSensor(BusSensor):
    register: tuple[Register, ...]
    echo: bool | None = None  # whether the adapter hears itself; found out if not given

    def fields(self) -> Iterable[str]:
        return [register.name for register in self.register]

    def poller(self) -> Poller:
        return _Client(self)


class _Client:
    def __init__(self, sensor: ModbusSensor) -> None:
        import minimalmodbus

        self._library, self._sensor, self._echo = minimalmodbus, sensor, bool(sensor.echo)

    def poll(self, port: Any, counts: Counts) -> Iterator[Fields]:
        port.timeout = self._sensor.timeout
        registers = sorted(self._sensor.register, key=lambda register: register.device)
        for device, its_own in groupby(registers, lambda register: register.device):
            fields: Fields = {}
            for register in its_own:
                try:
                    fields[register.name] = self._read(port, register)
                except (self._library.ModbusException, ValueError) as error:
                    counts.refuse_line(f"device {device}, register {register.address}: {error}")
                    if not isinstance(error, self._library.SlaveReportedException):
                        # An answer does not name its register, so a late one must go by unread.
                        port.read(256)
                        break
            if fields:
                yield fields

    def _read(self, port: Any, register: Register, second_try: bool = False) -> float:
        instrument = self._library.Instrument(port, register.device)
        instrument.handle_local_echo = self._echo
        count = _LAYOUTS[register.type].size // 2
        try:
            words = instrument.read_registers(register.address, count, _FUNCTIONS[register.table])
        except (self._library.InvalidResponseError, self._library.LocalEchoError):
            if second_try or self._sensor.echo is not None:
                raise
            port.read(256)
            self._echo = not self._echo
            return self._read(port, register, second_try=True)
        return register.value(words)
