"""`tocsin-edge probe`: finds a port's speed and protocol, and writes the config for it."""

import json
import re
import select
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import NUMBER
from tocsin_edge.sensors.base import Counts, MessageSensor
from tocsin_edge.sensors.protocols.buses import modbus, sdi12
from tocsin_edge.sensors.protocols.numbers import Type
from tocsin_edge.sensors.registry import PROTOCOLS
from tocsin_edge.sensors.transports.base import SerialPort
from tocsin_edge.sensors.transports.devices import PORT_ERRORS, attached, open_port, usb_identity

BAUDS = (9600, 115200, 19200, 4800, 38400, 57600, 2400, 1200)
_ENOUGH_LINES = 12
_ASK_S = 0.4
_SEVEN_BITS = bytes(byte & 0x7F for byte in range(256))


@dataclass
class Guess:
    keys: dict[str, Any]  # of the [[sensor]] table
    values: dict[str, str] = field(default_factory=dict)  # the last of each field
    lines: int = 0
    advice: str = ""

    def toml(self) -> str:
        tables = {k: v for k, v in self.keys.items() if isinstance(v, dict)}
        lines = ["[[sensor]]", *_assignments(self.keys)]
        for name, table in tables.items():
            lines += ["", f"[[sensor.{name}]]", *_assignments(table)]
        lines += [f"# {name}: {value}" for name, value in self.values.items()]
        return "\n".join([*lines, f"# {self.advice}"] if self.advice else lines)


def _assignments(keys: dict[str, Any]) -> list[str]:
    plain = {key: value for key, value in keys.items() if not isinstance(value, dict)}
    return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in plain.items()]


def lasting_name(port: Path) -> str:
    devices = attached()
    same = (device for device in devices if Path(device.device) == port.resolve())
    return next(
        filter(None, (usb_identity(device, devices) for device in same)), str(port.absolute())
    )


def probe(
    port: Path, bauds: Sequence[int], seconds: float, ask: bool, tell: Callable[[str], None]
) -> Guess:
    heard_noise = False
    for baud in bauds:
        tell(f"Trying {baud} baud")
        try:
            with open_port(SerialPort(port=port, baud=baud)) as opened:
                data = b"" if ask else _listen(opened, seconds)
                guess = _ask(opened) if ask else recognise(data)
        except PORT_ERRORS as error:
            raise TocsinError(
                f"{port}: {error}; if a gateway is reading it, stop that first"
            ) from None
        if guess:
            name = port.name if port.name.startswith("usb:") else lasting_name(port)
            guess.keys = {"port": name, "baud": baud} | guess.keys
            return guess
        heard_noise |= bool(data)
        if not (ask or heard_noise):  # a wrong speed gives noise, not silence
            raise TocsinError(
                f"{port}: nothing came in {seconds:g}s; wait longer with --seconds, "
                "or use --ask for a device that speaks only when asked: Modbus, SDI-12, JSN-SR04T"
            )
    what = "nothing answered" if ask else "it sent no readable lines"
    raise TocsinError(f"{port}: {what} at any speed tried; check the wiring, or give --baud")


def _listen(port: Any, seconds: float) -> bytes:
    data, deadline = b"", time.monotonic() + seconds
    port.timeout = 0.05
    while time.monotonic() < deadline and len(data) < 16384:
        data += port.read(4096)
        if len(_lines(data)) > _ENOUGH_LINES * 5 or (
            len(data) > 200 and not _is_text(data.translate(_SEVEN_BITS))
        ):
            break
    return data


def _is_text(data: bytes) -> bool:
    return len(re.findall(rb"[^ -~\r\n\t\x80-\xff]", data)) < len(data) / 20


def _lines(data: bytes) -> list[bytes]:
    """The first and the last may be partial."""
    return [line for line in re.split(rb"[\r\n]", data)[1:-1] if line]


def recognise(data: bytes) -> Guess | None:
    if guess := _ultrasonic(data) or _best(data):
        return guess
    # Read as eight bits, a seven-bit character has its parity on top.
    parities = {byte.bit_count() % 2 for byte in data}
    if len(parities) == 1 and (guess := _best(data.translate(_SEVEN_BITS))):
        guess.keys = {"framing": f"7{'EO'[parities.pop()]}1"} | guess.keys
    return guess


def _ultrasonic(data: bytes) -> Guess | None:
    """A sum of one byte is right by chance once in 256, so most of the bytes must be in frames."""
    guess = _try({"protocol": "a02yyuw"}, data)
    silent = data.count(b"\xff\0\0\xff")
    if (guess.lines + silent) * 4 < max(8, 0.75 * len(data)):
        return None
    guess.advice = "An A02YYUW, or a JSN-SR04T that sends by itself: their frames are the same."
    if not guess.lines:
        guess.advice += " It hears no echo."
    return guess


def _best(data: bytes) -> Guess | None:
    lines = _lines(data)
    text = [line.decode(errors="replace") for line in lines]
    guesses = [_try(keys, b"\n".join([*lines, b""])) for keys in _candidates(text)]
    # A protocol that checks its own lines is believed on few; the loose ones need most.
    sure = [g for g in guesses if g.values and g.lines >= max(len(lines) / 2, 1)]
    return sure[0] if sure and _is_text(data) else None


def _candidates(lines: list[str]) -> Iterator[dict[str, Any]]:
    yield from ({"protocol": name} for name in ("json", "nmea", "wxt", "keyvalue"))
    yield {"protocol": "keyvalue", "separator": ":"}
    for separator in ";\t,| ":
        rows = [line.split(None if separator == " " else separator) for line in lines]
        width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
        if width > 1 or (width and separator == " "):
            names = (r for r in rows if len(r) == width and all(c.strip()[:1].isalpha() for c in r))
            columns = next(names, [f"value_{n + 1}" for n in range(width)])
            named = {} if separator == "," else {"separator": separator}
            yield {"protocol": "csv", **named, "columns": tuple(map(str.strip, columns))}
    if shapes := Counter(NUMBER.sub("\0", line.strip()) for line in lines):
        first, *rest = map(re.escape, shapes.most_common(1)[0][0].split("\0"))
        groups = (rf"(?P<value_{n}>[-+]?[0-9.]+){text}" for n, text in enumerate(rest, 1))
        if rest and shapes.most_common(1)[0][1] > 1:
            yield {"protocol": "regex", "pattern": (first + "".join(groups),)}


def _try(keys: dict[str, Any], data: bytes) -> Guess:
    sensor = PROTOCOLS[keys["protocol"]](port=Path(), baud=1, **keys)
    assert isinstance(sensor, MessageSensor)
    guess = Guess(keys)
    with suppress(ImportError):
        decoder = sensor.decoder(Counts(), {})
        reports = decoder.feed(data)
        guess.lines = decoder.counts.lines - sum(
            not r.readings and bool(r.refused) for r in reports
        )
        for report in reports:
            for name, value in report.readings:
                guess.values[name] = f"{value:g} {report.units.get(name, '')}".strip()
    if "value_1" in guess.values or "value_2" in guess.values:
        guess.advice = "Rename each value_N to the channel that it carries."
    return guess


class _Wire:
    def __init__(self, port: Any) -> None:
        self._port = port

    def send(self, data: bytes) -> None:
        self._port.write(data)

    def read(self, timeout: float) -> bytes:
        ready = select.select([self._port], [], [], timeout)[0]
        return bytes(self._port.read(self._port.in_waiting or 1)) if ready else b""


def _ask_ultrasonic(wire: _Wire) -> Guess | None:
    data = b""
    for _ in range(3):
        wire.send(b"\x55")
        while len(data) < 64 and (more := wire.read(0.15)):
            data += more
    if _ultrasonic(data):
        return _try({"protocol": "jsn-sr04t"}, data)
    return None


def _ask(port: Any) -> Guess | None:
    """Every question only reads."""
    wire = _Wire(port)
    adapter = sdi12.Adapter(wire)
    with suppress(ValueError):
        if re.fullmatch("[0-9A-Za-z]", address := adapter.ask("?!", _ASK_S)):
            promise = adapter.ask(f"{address}M!", 1.0)
            columns = [f"value_{n + 1}" for n in range(int(promise[4:]))]
            device = {"address": address, "columns": columns}
            advice = "Rename each value_N as the sensor's manual lists them."
            return Guess({"protocol": "sdi12", "device": device}, advice=advice)
    for parity in "NE":
        with suppress(*PORT_ERRORS):
            port.parity = parity
        for number in (1, 2, 3):
            register = modbus.Register("value_1", 0, Type.UINT16, number)
            sensor = modbus.ModbusSensor(
                port=Path(),
                baud=port.baudrate,
                protocol="modbus",
                register=(register,),
                timeout=0.15,
            )
            counts = Counts()
            if any(sensor.poller(wire).poll(counts)) or "Slave reported" in str(
                counts.last_problem
            ):
                table = {"name": "value_1", "device": number, "address": 0, "type": "uint16"}
                keys = {"framing": f"8{parity}1", "protocol": "modbus", "register": table}
                return Guess(keys, advice="Take each register's address and type from the manual.")
    with suppress(*PORT_ERRORS):
        port.parity = "N"
    return _ask_ultrasonic(wire)
