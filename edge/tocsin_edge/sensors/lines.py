"""From a stream of bytes to reports: whole lines only, in bounded memory."""

from tocsin_edge.base.readings import Fields, Report, to_report
from tocsin_edge.sensors.base import Counts, LineSensor

MAX_LINE_BYTES = 16384
_TOO_LONG = "a line was too long; check the baud rate"


class Decoder:
    """Lines end in LF, CR or both."""

    def __init__(self, sensor: LineSensor, counts: Counts | None = None) -> None:
        self.counts = counts or Counts()
        self._sensor, self._parser = sensor, sensor.parser()
        self._echoes = {request.strip().encode() for request in sensor.poll}
        self._partial = b""
        self._skipping = False

    def restart(self, mid_line: bool) -> None:
        """Forget any partial line. `mid_line`: the next bytes may be the tail of one."""
        if self._partial:
            self.counts.refuse_line(f"{self._partial[:60]!r}: the line was never finished")
        self._partial, self._skipping = b"", mid_line and self._parser.trusts_line_start

    def stalled(self) -> None:
        """After a long silence, what comes next may or may not belong to the partial line."""
        if self._partial:
            self.restart(mid_line=True)

    def feed(self, data: bytes) -> list[Report]:
        reports = []
        for line in self._split(data):
            try:
                if len(line) > MAX_LINE_BYTES:
                    raise ValueError(_TOO_LONG)
                fields = self._parser.parse(line.decode().removeprefix("\ufeff"))
                if fields is None:
                    self.counts.lines += 1
                else:
                    reports.append(self.counts.accept(to_report(fields, self._prefix(fields))))
            except (ValueError, RecursionError) as error:
                self.counts.refuse_line(f"{line[:60]!r}: {error}")
        return reports

    def _split(self, data: bytes) -> list[bytes]:
        *lines, self._partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        if self._skipping and lines:
            self._skipping = False
            del lines[0]
        if len(self._partial) > MAX_LINE_BYTES:
            if not self._skipping:
                self.counts.refuse_line(_TOO_LONG)
            self._partial, self._skipping = b"", True
        return [line for line in lines if line and line not in self._echoes]

    def _prefix(self, fields: Fields) -> str:
        sensor = self._sensor
        if sensor.device_field is None:
            return sensor.prefix
        device = fields.pop(sensor.device_field, None)
        if not isinstance(device, str | int):
            raise ValueError(f"it has no {sensor.device_field!r} to say which device sent it")
        return f"{sensor.prefix}{device}_"
