"""Protocols whose messages are lines of text: whole lines only, in bounded memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from tocsin_edge.base.readings import Fields, Report
from tocsin_edge.sensors.base import MAX_DEVICES, Counts, Decoder, Memory, MessageSensor
from tocsin_edge.sensors.transports.base import LOCAL, Origin

MAX_LINE_BYTES = 16384
_TOO_LONG = "a line was too long; check the baud rate"


class LineParser:
    """Splits one line into fields."""

    # For a parser that learns from earlier lines: what it must still know after a restart.
    learned: list[str] | None = None

    @property
    def trusts_line_start(self) -> bool:
        """Whether it would take the tail of a line for a whole one."""
        return False

    def parse(self, line: str) -> Fields | None:
        """None for a sound line with no readings. Raises ValueError for a garbled one."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class LineSensor(MessageSensor):
    def parser(self) -> LineParser:
        raise NotImplementedError

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return LineDecoder(self, counts, memory)


class LineDecoder(Decoder):
    """Lines end in LF, CR or both. The end of a packet also ends a line."""

    sensor: LineSensor

    def __init__(
        self, sensor: LineSensor, counts: Counts | None = None, memory: Memory | None = None
    ) -> None:
        super().__init__(sensor, counts, memory)
        self._parsers: dict[str, LineParser] = {}
        self._parser = self._parser_for("")
        self._echoes = {request.strip() for request in sensor.requests()}
        self._partial = b""
        self._skipping = False

    def restart(self, mid_line: bool) -> None:
        if self._partial:
            self.counts.refuse_line(f"{self._partial[:60]!r}: the line was never finished")
        self._partial, self._skipping = b"", mid_line and self._parser.trusts_line_start

    def stalled(self) -> None:
        if self._partial:
            self.restart(mid_line=True)

    def feed(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        *lines, self._partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        if self._skipping and lines:
            self._skipping = False
            del lines[0]
        if len(self._partial) > MAX_LINE_BYTES:
            if not self._skipping:
                self.counts.refuse_line(_TOO_LONG)
            self._partial, self._skipping = b"", True
        return self._decode(lines, origin)

    def unpack(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        return self._decode(data.rstrip(b"\0").splitlines(), origin)  # C senders may add a NUL

    def _decode(self, lines: Sequence[bytes], origin: Origin) -> list[Report]:
        reports, parser = [], self._parser
        if origin.sender and parser.learned is not None:
            parser = self._parser_for(origin.sender)
        for line in lines:
            if not line or line in self._echoes:
                continue
            try:
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(_TOO_LONG)
                fields = parser.parse(line.decode().removeprefix("\ufeff"))
                if fields is None:
                    self.counts.lines += 1
                elif report := self.to_report(fields, origin):
                    reports.append(report)
            except (ValueError, RecursionError) as error:
                self.counts.refuse_line(f"{line[:60]!r}: {error}")
        if parser.learned and (origin.sender in self.memory or len(self.memory) < MAX_DEVICES):
            self.memory[origin.sender] = parser.learned
        return reports

    def to_report(self, fields: Fields, origin: Origin) -> Report | None:
        """Report one parsed message, if it has readings. Raises ValueError if it is unusable."""
        return self.report(fields, origin)

    def _parser_for(self, sender: str) -> LineParser:
        if sender not in self._parsers:
            if len(self._parsers) >= MAX_DEVICES:
                self._parsers.clear()
            parser = self._parsers[sender] = self.sensor.parser()
            if parser.learned is not None:
                parser.learned = self._recall(sender)
        return self._parsers[sender]

    def _recall(self, sender: str) -> list[str]:
        """A lone device whose address has changed is still the one that taught us."""
        known = list(self.memory.values())
        all_alike = known and all(each == known[0] for each in known)
        return self.memory.get(sender) or (known[0] if all_alike else [])
