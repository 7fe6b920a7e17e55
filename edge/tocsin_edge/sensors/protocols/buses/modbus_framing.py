"""Finds the answer to a Modbus request among whatever else is on the wire.

minimalmodbus writes requests and checks answers, but reads a fixed number of bytes from a serial
port. These classes stand in for that port.
"""

import struct
import time

from tocsin_edge.sensors.base import Wire
from tocsin_edge.sensors.protocols.crc import modbus_crc

_EXCEPTION = 0x80  # added to the function's code
_LATEST_ANSWER = 8  # in timeouts
_LONGEST_BUFFER = 1024
_TCP_HEAD = struct.Struct(">HHH")  # transaction, protocol and length


class ModbusPort:
    """As much of a pyserial port as minimalmodbus uses."""

    is_open = True

    def __init__(self, wire: Wire, timeout: float, name: str, baud: int | None) -> None:
        self.wire, self.timeout, self.port, self.baudrate = wire, timeout, name, baud or 115200
        self.buffer = b""

    def open(self) -> None:
        """The link is already open, and is closed by its source."""

    close = open

    def write(self, request: bytes) -> None:
        raise NotImplementedError

    def read(self, _size: int) -> bytes:
        """The answer to the last request as an RTU frame, or nothing if none came in time."""
        deadline = time.monotonic() + self.timeout
        while not (answer := self.find_answer()) and (left := deadline - time.monotonic()) > 0:
            self.buffer = self.buffer[-_LONGEST_BUFFER:] + self.wire.read(left)
        return answer

    def find_answer(self) -> bytes:
        """Take the answer out of the buffer, if it is there."""
        raise NotImplementedError

    def answered_late(self, device: int) -> bool:
        """Whether an answer that it owed has come since it was last asked."""
        return False

    def may_still_answer(self, device: int) -> bool:
        """Whether its answer to an earlier request could be taken for the answer to the next."""
        return False


class TcpPort(ModbusPort):
    """Modbus TCP numbers each request, so a late answer is simply passed over."""

    _transaction = 0

    def write(self, request: bytes) -> None:
        self._transaction, self._device = (self._transaction + 1) % 65536, request[:1]
        self.wire.send(_TCP_HEAD.pack(self._transaction, 0, len(request) - 2) + request[:-2])

    def find_answer(self) -> bytes:
        while len(self.buffer) >= _TCP_HEAD.size:
            transaction, protocol, length = _TCP_HEAD.unpack_from(self.buffer)
            if protocol or not 2 < length < 256:
                raise OSError("that is not Modbus TCP; for a serial device server, set rtu = true")
            if len(self.buffer) < (end := _TCP_HEAD.size + length):
                break
            body, self.buffer = self.buffer[_TCP_HEAD.size : end], self.buffer[end:]
            if transaction == self._transaction:
                frame = self._device + body[1:]  # some devices do not repeat the unit's number
                return frame + modbus_crc(frame)
        return b""


class RtuPort(ModbusPort):
    """An RTU answer is known by its device, function, length and CRC. That passes over an
    adapter's echo and the stray bytes of a line that turns round.

    It does not name its register. So a device that owes an answer is left alone until that comes,
    or for eight timeouts; and after that, its first answer counts only if no second one follows.
    """

    def __init__(self, wire: Wire, timeout: float, name: str, baud: int | None) -> None:
        super().__init__(wire, timeout, name, baud)
        self._request = b""
        self._owed: dict[int, tuple[bytes, float]] = {}  # each device's request, and its time
        self._late: set[int] = set()
        self._unsettled: set[int] = set()

    def write(self, request: bytes) -> None:
        self._drain()
        self._request, self.buffer = request, b""
        self.wire.send(request)

    def read(self, _size: int) -> bytes:
        device, answer = self._request[0], super().read(_size)
        if not answer:
            self._owed[device] = self._request, time.monotonic()
            self._unsettled.add(device)
        elif device in self._unsettled:
            self._unsettled.remove(device)
            self._owed.pop(device, None)
            for _ in range(_LATEST_ANSWER):  # it answers in order, so the last is to this request
                if not (later := super().read(_size)):
                    break
                answer = later
        return answer

    def find_answer(self) -> bytes:
        return self._take(self._request)

    def answered_late(self, device: int) -> bool:
        self._drain()
        late = device in self._late
        self._late.discard(device)
        return late

    def may_still_answer(self, device: int) -> bool:
        owed = self._owed.get(device)
        return owed is not None and time.monotonic() - owed[1] < _LATEST_ANSWER * self.timeout

    def _drain(self) -> None:
        self.buffer = self.buffer[-_LONGEST_BUFFER:] + self.wire.read(0)
        for device, (request, _) in list(self._owed.items()):
            if self._take(request):
                del self._owed[device]
                self._late.add(device)

    def _take(self, request: bytes) -> bytes:
        device, function, size = request[0], request[1], 2 * request[5]
        values, refusal = bytes([device, function, size]), bytes([device, function | _EXCEPTION])
        # For a few addresses, the start of the request's echo is itself a sound answer.
        buffer = self.buffer.replace(request, b"", 1)
        for head, length in ((values, 5 + size), (refusal, 5)):
            at = buffer.find(head)
            while at >= 0:
                frame = buffer[at : at + length]
                if len(frame) == length and modbus_crc(frame[:-2]) == frame[-2:]:
                    if request.startswith(frame) and at + length == len(buffer):
                        break
                    self.buffer = buffer[:at] + buffer[at + length :]
                    return frame
                at = buffer.find(head, at + 1)
        return b""
