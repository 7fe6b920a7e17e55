"""The shape of an accelerometer's protocol whose messages are lines of text."""

from collections.abc import Sequence
from typing import cast

from tocsin_edge.base.readings import Report
from tocsin_edge.seismic.stream import Block
from tocsin_edge.sensors.base import Counts, Memory
from tocsin_edge.sensors.lines import LineDecoder, LineParser, LineSensor
from tocsin_edge.sensors.protocols.accelerometers.base import Accelerometer, as_reports
from tocsin_edge.sensors.transports.base import Origin


class BlockLines(LineDecoder):
    """It finds lines as any line protocol does. A subclass turns each into blocks."""

    def __init__(self, sensor: Accelerometer, counts: Counts, memory: Memory) -> None:
        self.accelerometer = sensor
        super().__init__(cast(LineSensor, sensor), counts, memory)

    def blocks_in(self, line: str, origin: Origin) -> list[Block]:
        """Raises ValueError for a garbled line."""
        raise NotImplementedError

    def _parser_for(self, sender: str) -> LineParser:
        return LineParser()

    def _decode(self, lines: Sequence[bytes], origin: Origin) -> list[Report]:
        blocks = []
        for line in filter(None, lines):
            try:
                blocks += self.blocks_in(line.decode().removeprefix("\ufeff"), origin)
                self.counts.lines += 1
            except (ValueError, RecursionError) as error:
                self.counts.refuse_line(f"{line[:60]!r}: {error}")
        return as_reports(blocks)
