"""Modbus, on a serial line (RTU) or over TCP. The gateway only ever reads."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.base import BusSensor, Counts, Poller, Wire
from tocsin_edge.sensors.protocols.buses.modbus_framing import ModbusPort, RtuPort, TcpPort
from tocsin_edge.sensors.protocols.numbers import Order, Type, unpack_number


class Table(Enum):
    HOLDING = "holding"
    INPUT = "input"


_FUNCTIONS = {Table.HOLDING: 3, Table.INPUT: 4}


@dataclass(frozen=True)
class Register:
    name: str
    address: int  # as on the wire, from 0
    type: Type
    device: int = 1
    table: Table = Table.HOLDING
    order: Order = Order.ABCD

    def mistakes(self) -> Iterator[str]:
        if not 1 <= self.device <= 255:
            yield "device must be from 1 to 255"
        if not 0 <= self.address <= 65535:
            yield "address must be from 0 to 65535; a manual's 40001 is holding register 0"
        if self.type.size < 2:
            yield "a register holds 16 bits, so its type must have at least as many"


@dataclass(frozen=True, kw_only=True)
class ModbusSensor(BusSensor):
    library = "minimalmodbus"

    register: tuple[Register, ...]
    echo: bool | None = None  # has no effect: an adapter's echo is always passed over
    rtu: bool = False  # over TCP: serial frames pass unchanged, through a serial device server

    def fields(self) -> Iterable[str]:
        return [register.name for register in self.register]

    def poller(self, wire: Wire) -> Poller:
        framing = RtuPort if self.rtu or self.serial_port else TcpPort
        return _Client(self.register, framing(wire, self.timeout, self.label, self.baud))


class _Client:
    def __init__(self, registers: Iterable[Register], port: ModbusPort) -> None:
        import minimalmodbus

        self._library, self._port = minimalmodbus, port
        self._devices: dict[int, list[Register]] = {}
        for register in sorted(registers, key=lambda register: register.device):
            self._devices.setdefault(register.device, []).append(register)

    def poll(self, counts: Counts) -> Iterator[Fields]:
        for device, registers in self._devices.items():
            if self._port.answered_late(device):
                counts.refuse_line(f"device {device} answered after its timeout; raise timeout")
            if len(registers) > 1 and self._port.may_still_answer(device):
                continue
            if fields := self._read_all(registers, counts):
                yield fields

    def _read_all(self, registers: list[Register], counts: Counts) -> Fields:
        fields: Fields = {}
        for register in registers:
            try:
                fields[register.name] = self._read(register)
            except (self._library.ModbusException, ValueError) as error:
                device = register.device
                counts.refuse_line(f"device {device}, register {register.address}: {error}")
                if not isinstance(error, self._library.SlaveReportedException):
                    break
        return fields

    def _read(self, register: Register) -> float:
        instrument = self._library.Instrument(self._port, register.device)
        instrument.clear_buffers_before_each_transaction = False
        count = register.type.size // 2
        words = instrument.read_registers(register.address, count, _FUNCTIONS[register.table])
        return unpack_number(struct.pack(f">{count}H", *words), register.type, register.order)
