"""What every `[[sensor]]` has, and the shapes that a protocol can take."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING, ClassVar, Protocol

from tocsin_edge.base.errors import describe, repeated
from tocsin_edge.base.readings import Fields, Report, to_report
from tocsin_edge.base.schema import Duration
from tocsin_edge.sensors.transports.base import LOCAL, SIGNAL_FIELDS, Connection, Origin

if TYPE_CHECKING:
    from tocsin_edge.sharing.peer import Peer

MAX_DEVICES = 1024  # that one sensor keeps anything about

Memory = dict[str, list[str]]  # what a protocol has learned, by sender; it outlasts a restart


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
class Sensor(Connection):
    """A `[[sensor]]`: where its bytes come from, and the protocol that they are in."""

    library: ClassVar[str | None] = None  # that the protocol imports once it runs
    is_accelerometer: ClassVar[bool] = False  # its samples go to `tocsin_edge.seismic`

    protocol: str
    name: str = ""
    prefix: str = ""
    silence: Duration | None = None
    interval: Duration = 10.0  # between polls

    @property
    def label(self) -> str:
        return self.name or self.port.name

    @property
    def names_devices(self) -> bool:
        """Whether each channel's name starts with that of the device that sent it."""
        return False

    @property
    def has_senders(self) -> bool:
        """Whether its transport can bring the messages of several devices."""
        return bool(self.modem) or self.serial_port is None

    @property
    def peers(self) -> tuple["Peer", ...]:
        """The other gateways that it leads to."""
        return ()

    def fields(self) -> Iterable[str] | None:
        """Those that one device can send, without any prefix. None if only listening can tell."""
        return None

    def channels(self) -> list[str] | None:
        """Its fields as the gateway names them. None if only listening can tell."""
        fields = self.fields()
        return None if fields is None else [self.prefix + field for field in fields if field]

    def totals(self) -> Iterable[str]:
        """The fields that are running totals."""
        return ()

    def is_total(self, channel: str) -> bool:
        if self.names_devices:
            return channel.startswith(self.prefix) and any(
                channel.endswith(f"_{name}") for name in self.totals()
            )
        return any(channel == self.prefix + name for name in self.totals())

    def lacks(self) -> Iterator[str]:
        """The libraries and files that it needs, and that this machine does not have."""
        for library in filter(None, (self.library, self.transport.library)):
            if not find_spec(library):
                yield f"it needs {library}, which is not installed"
        try:
            self.transport.check_files(self)
        except OSError as error:
            yield describe(error)

    def cautions(self) -> Iterator[str]:
        """What may be as intended, and is worth a second look."""
        yield from (f"the sensor {self.label!r}: {c}" for c in self.transport.cautions(self))

    def mistakes(self) -> Iterator[str]:
        yield from self.connection_mistakes()
        if self.interval <= 0 or self.silence == 0:
            yield "interval and silence must be over 0s"
        for name in repeated(name for name in self.fields() or () if name):
            yield f"it names {name!r} twice; rename one"


@dataclass(frozen=True, kw_only=True)
class MessageSensor(Sensor):
    """Sends messages, by itself or in answer to `poll`. It works over every transport."""

    poll: tuple[str, ...] = ()
    device_field: str | None = None  # the field that says who is speaking
    by_sender: bool = False  # or the transport says
    sequence_field: str | None = None  # the field that counts its messages
    devices: dict[str, str] = field(default_factory=dict)  # the only ones to take, and their names

    @property
    def names_devices(self) -> bool:
        return bool(self.device_field or self.by_sender or self.devices)

    def channels(self) -> list[str] | None:
        fields = self.fields()
        if fields is None or (self.names_devices and not self.devices):
            return None
        prefixes = [f"{self.prefix}{name}_" for name in self.devices.values()] or [self.prefix]
        own = [
            name for name in fields if name and name not in (self.device_field, self.sequence_field)
        ]
        own += [name for name in self.link_fields() if name not in own]
        return [prefix + name for prefix in dict.fromkeys(prefixes) for name in own]

    def link_fields(self) -> tuple[str, ...]:
        """Those that a radio or a network adds to each device's own."""
        return SIGNAL_FIELDS if self.modem else ()

    def requests(self) -> list[bytes]:
        return [request.encode() for request in self.poll]

    def decoder(self, counts: Counts, memory: Memory) -> "Decoder":
        raise NotImplementedError

    def mistakes(self) -> Iterator[str]:
        mistakes = list(super().mistakes())
        yield from mistakes
        if not mistakes and self.poll and not self.transport.can_send:
            yield f"nothing can be asked through {self.transport.title}; remove poll"
        if self.by_sender and self.device_field:
            yield "device_field and by_sender both say who is speaking; keep one"


class Decoder:
    """A protocol at work: bytes in, reports out, and no I/O. What it cannot read goes to `counts`.

    A source keeps one for all its packets, which it gives to `unpack`, and one for each stream of
    bytes, which it gives to `feed`. They share `memory`.
    """

    def __init__(
        self, sensor: MessageSensor, counts: Counts | None = None, memory: Memory | None = None
    ) -> None:
        self.sensor, self.counts = sensor, counts or Counts()
        self.memory = {} if memory is None else memory
        self._names: dict[str, tuple[str, str]] = {}
        self._names_devices = sensor.names_devices

    def unpack(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        """Decode one whole message."""
        raise NotImplementedError

    def feed(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        """Decode the next bytes of a stream."""
        raise NotImplementedError

    def finish(self, origin: Origin = LOCAL) -> list[Report]:
        """The stream has ended. A partial message is lost, unless it shows that it is whole."""
        self.restart(mid_line=False)
        return []

    def restart(self, mid_line: bool) -> None:
        """Forget any partial message. `mid_line`: the next bytes may be the tail of one."""

    def stalled(self) -> None:
        """After a long silence, what comes next may or may not belong to a partial message."""

    def report(
        self, fields: Fields, origin: Origin, device: object = None, sequence: int | None = None
    ) -> Report:
        """Name and count one message's fields. Raises ValueError if its device is not wanted."""
        if key := self.sensor.device_field:
            device = fields.pop(key, None)
            if not isinstance(device, str | int):
                raise ValueError(f"it has no {key!r} to say which device sent it")
        if key := self.sensor.sequence_field:
            count = str(fields.pop(key, ""))
            sequence = int(count) if count.isdecimal() else None
        name = origin.sender if device is None else str(device)
        prefix, who = self._names.get(name) or self._name(name)
        if origin.signal:
            fields.update(origin.signal)
        return self.counts.accept(to_report(fields, prefix, who, sequence))

    def _name(self, device: str) -> tuple[str, str]:
        """The prefix of its channels, and what the gateway calls it."""
        sensor, prefix = self.sensor, self.sensor.prefix
        if sensor.devices and device not in sensor.devices:
            raise ValueError(f"its device, {device!r:.60}, is not in 'devices'")
        if self._names_devices and device:
            prefix += f"{sensor.devices.get(device) or device.replace('/', '_').lstrip('!')}_"
        names = prefix, f"{device:.80} on {sensor.label}" if device else sensor.label
        if len(self._names) < MAX_DEVICES and len(device) <= 80:
            self._names[device] = names
        return names


class Wire(Protocol):
    """The stream of bytes that a bus is asked through."""

    def send(self, data: bytes) -> None: ...

    def read(self, timeout: float) -> bytes: ...


class Poller(Protocol):
    def poll(self, counts: Counts) -> Iterator[Fields]:
        """Ask each device once. Failures go to `counts`."""


@dataclass(frozen=True, kw_only=True)
class BusSensor(Sensor):
    """Devices that answer questions, one at a time, on a serial line or a TCP connection."""

    timeout: Duration = 1.0

    def poller(self, wire: Wire) -> Poller:
        raise NotImplementedError

    def mistakes(self) -> Iterator[str]:
        mistakes = list(super().mistakes())
        yield from mistakes
        if not mistakes and not self.transport.is_stream:
            yield f"{self.protocol} needs a serial port, or the tcp:// address of the device"
