"""Plain samples as CSV or JSON lines: `1.2,-0.4,980.1`, or `{"x": 1.2, "y": -0.4, "z": 980.1}`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import parse_time
from tocsin_edge.seismic.stream import Block
from tocsin_edge.seismic.units import axis_of
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.protocols.accelerometers.base import (
    Accelerometer,
    axes_of,
    number_or_none,
)
from tocsin_edge.sensors.protocols.accelerometers.lines import BlockLines
from tocsin_edge.sensors.protocols.json_lines import load_json
from tocsin_edge.sensors.transports.base import Origin

_TIME = re.compile(r"(?i)(t|ts|time|timestamp|millis|micros|ms)(_[mu]?s)?")
_USUAL_COLUMNS = {3: ("x", "y", "z"), 4: ("time", "x", "y", "z")}
_HEADER = ""  # its key in a decoder's memory


@dataclass(frozen=True, kw_only=True)
class SampleSensor(Accelerometer):
    columns: tuple[str, ...] = ()

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return _SampleDecoder(self, counts, memory)

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if self.columns and _layout(self.columns) is None:
            yield 'columns must name each axis once, in one unit, as in ["time", "x", "y", "z"]'


class _Layout(NamedTuple):
    z: str
    x: str
    y: str
    time: str | None
    scale: float | None


@lru_cache(maxsize=16)
def _layout(names: tuple[str, ...]) -> _Layout | None:
    found = {name: axis for name in names if (axis := axis_of(name[:80]))}
    columns = {axis: name for name, (axis, _) in found.items()}
    scales = {scale for _, scale in found.values()}
    if len(found) != 3 or len(columns) != 3 or len(scales) != 1:
        return None
    time = next(filter(_TIME.fullmatch, names), None)
    return _Layout(columns["z"], columns["x"], columns["y"], time, scales.pop())


class _SampleDecoder(BlockLines):
    accelerometer: SampleSensor

    def blocks_in(self, line: str, origin: Origin) -> list[Block]:
        if line.lstrip().startswith("{"):
            fields = load_json(line)
        else:
            cells = _cells(line)
            if _layout_of_header(cells):
                self.memory[_HEADER] = cells
                return []
            names = self.accelerometer.columns or self.memory.get(_HEADER)
            names = names or _USUAL_COLUMNS.get(len(cells), ())
            if len(names) != len(cells):
                raise ValueError(f"{len(cells)} values; name each in 'columns'")
            fields = dict(zip(names, cells, strict=True))
        if (layout := _layout(tuple(fields))) is None:
            raise ValueError("it has no x, y and z")
        axes = axes_of(fields[layout.z], fields[layout.x], fields[layout.y])
        key = self.accelerometer.device_field
        device = self.accelerometer.device_name(fields.get(key) if key else origin.sender)
        rate = number_or_none(fields["rate"]) if "rate" in fields else None
        return [Block(device, axes, _time(fields.get(layout.time)), rate, layout.scale)]


def _cells(line: str) -> list[str]:
    if ";" in line:  # where semicolons separate, a comma is decimal
        return [cell.strip() for cell in line.replace(",", ".").split(";")]
    return [cell.strip() for cell in line.rstrip(", ").split(",")] if "," in line else line.split()


def _layout_of_header(cells: Sequence[str]) -> _Layout | None:
    return _layout(tuple(cells)) if cells and cells[-1][:1].isalpha() else None


def _time(stamp: object) -> float | None:
    time = None if stamp is None else number_or_none(stamp)
    if time is None and isinstance(stamp, str):
        with suppress(TocsinError):
            return parse_time(stamp)
    return time
