"""Binary frames of a fixed length, laid out in the config."""

from binascii import crc_hqx
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import reduce
from operator import xor

from tocsin_edge.base.readings import Fields, Report
from tocsin_edge.sensors.base import Counts, Decoder, Memory, MessageSensor
from tocsin_edge.sensors.protocols.crc import modbus_crc
from tocsin_edge.sensors.protocols.numbers import Order, Type, unpack_number
from tocsin_edge.sensors.transports.base import LOCAL, Origin

_LONGEST_FRAME = 1024


class Checksum(Enum):
    """It is the frame's last byte, or its last two."""

    NONE = "none"
    SUM8 = "sum8"
    XOR8 = "xor8"
    CRC16_MODBUS = "crc16-modbus"
    CRC16_CCITT = "crc16-ccitt"


_CHECKSUMS: dict[Checksum, Callable[[bytes], bytes]] = {
    Checksum.NONE: lambda _: b"",
    Checksum.SUM8: lambda data: bytes([sum(data) & 0xFF]),
    Checksum.XOR8: lambda data: bytes([reduce(xor, data, 0)]),
    Checksum.CRC16_MODBUS: modbus_crc,
    Checksum.CRC16_CCITT: lambda data: crc_hqx(data, 0xFFFF).to_bytes(2, "big"),
}


@dataclass(frozen=True)
class FrameField:
    name: str
    at: int  # its first byte, from 0
    type: Type
    order: Order = Order.ABCD


@dataclass(frozen=True, kw_only=True)
class FrameSensor(MessageSensor):
    """`start` and `poll` are bytes in hexadecimal, such as "FF" or "55 51"."""

    length: int
    checksum: Checksum
    field: tuple[FrameField, ...]
    start: str = ""
    checksum_from: int = 0  # the first byte that the checksum covers

    def fields(self) -> Iterable[str]:
        return [each.name for each in self.field]

    def requests(self) -> list[bytes]:
        return [bytes.fromhex(request) for request in self.poll]

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return FrameDecoder(self, counts, memory)

    def values(self, frame: bytes) -> Fields:
        """The fields of a frame that has passed its checks."""
        found: Fields = {}
        for each in self.field:
            value = unpack_number(frame[each.at : each.at + each.type.size], each.type, each.order)
            found[each.name] = int(value) if "int" in each.type.value else value
        return found

    def mistakes(self) -> Iterator[str]:
        mistakes = list(super().mistakes())
        yield from mistakes
        try:
            start, _ = bytes.fromhex(self.start), self.requests()
        except ValueError:
            yield 'start and poll must be bytes in hexadecimal, such as "FF" or "55 51"'
            return
        room = self.length - len(_CHECKSUMS[self.checksum](b""))
        if not len(start) < room <= _LONGEST_FRAME or not 0 <= self.checksum_from < room:
            yield f"length is the whole frame, from start to checksum: at most {_LONGEST_FRAME}"
        for each in self.field:
            if not 0 <= each.at <= room - each.type.size:
                yield f"the field {each.name!r} lies outside the frame's data; 'at' counts from 0"
        if not mistakes and not start and self.transport.brings_streams:
            yield "in a stream of bytes, a frame is found by its first bytes; add start"


class FrameSplitter:
    """Finds sound frames in a stream. After a bad one it looks again from the very next byte."""

    def __init__(self, sensor: FrameSensor, counts: Counts) -> None:
        self._start, self._length, self._counts = bytes.fromhex(sensor.start), sensor.length, counts
        self._checksum, self._first = _CHECKSUMS[sensor.checksum], sensor.checksum_from
        self._end = sensor.length - len(self._checksum(b""))
        self.buffer = b""

    def fault(self, frame: bytes) -> str | None:
        if len(frame) != self._length or not frame.startswith(self._start):
            return f"it is not a frame of {self._length} bytes with the right start"
        if self._checksum(frame[self._first : self._end]) != frame[self._end :]:
            return "its checksum is wrong"
        return None

    def split(self, data: bytes) -> list[bytes]:
        frames, buffer, at = [], self.buffer + data, 0
        while 0 <= (found := buffer.find(self._start, at)) <= len(buffer) - self._length:
            frame = buffer[found : found + self._length]
            if fault := self.fault(frame):
                self._counts.refuse_line(f"{frame[:20].hex(' ')}: {fault}")
                at = found + 1
            else:
                frames.append(frame)
                at = found + self._length
        self.buffer = buffer[max(at, len(buffer) - self._length + 1) :]
        return frames


class FrameDecoder(Decoder):
    sensor: FrameSensor

    def __init__(self, sensor: FrameSensor, counts: Counts, memory: Memory) -> None:
        super().__init__(sensor, counts, memory)
        self._splitter = FrameSplitter(sensor, counts)

    def restart(self, mid_line: bool) -> None:
        self._splitter.buffer = b""

    def stalled(self) -> None:
        self._splitter.buffer = b""

    def feed(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        return self.decode(self._splitter.split(data), origin)

    def unpack(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        """A packet is one whole frame, or several."""
        length = self.sensor.length
        frames = [data[at : at + length] for at in range(0, len(data), length)]
        if fault := next(filter(None, map(self._splitter.fault, frames)), None):
            self.counts.refuse_line(f"{data[:20].hex(' ')}: {fault}")
            return []
        return self.decode(frames, origin)

    def decode(self, frames: Iterable[bytes], origin: Origin) -> list[Report]:
        """Report frames that have passed their checks."""
        reports = []
        for frame in frames:
            try:
                reports.append(self.report(self.sensor.values(frame), origin))
            except ValueError as error:
                self.counts.refuse_line(f"{frame[:20].hex(' ')}: {error}")
        return reports
