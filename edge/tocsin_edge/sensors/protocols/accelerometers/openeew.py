"""OpenEEW's JSON: about a second of samples in gal, with the time of the last."""

from dataclasses import dataclass
from typing import Any

from tocsin_edge.base.readings import Report
from tocsin_edge.seismic.stream import Block
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.protocols.accelerometers.base import (
    Accelerometer,
    axes_of,
    number_or_none,
)
from tocsin_edge.sensors.protocols.accelerometers.lines import BlockLines
from tocsin_edge.sensors.protocols.json_lines import load_json
from tocsin_edge.sensors.transports.base import LOCAL, Origin


@dataclass(frozen=True, kw_only=True)
class OpenEewSensor(Accelerometer):
    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return _OpenEewDecoder(self, counts, memory)


class _OpenEewDecoder(BlockLines):
    def unpack(self, data: bytes, origin: Origin = LOCAL) -> list[Report]:
        """A packet is one object, though it may be on several lines."""
        return super().unpack(b" ".join(data.splitlines()), origin)

    def blocks_in(self, line: str, origin: Origin) -> list[Block]:
        message = load_json(line)
        if not isinstance(message, dict):
            raise ValueError("not a JSON object")
        # By firmware, the axes are at the top, under `traces`, or in a list under `traces`.
        traces = message.get("traces", message)
        traces = traces if isinstance(traces, list) else [traces]
        if not traces or not all(isinstance(t, dict) and t.keys() >= {*"xyz"} for t in traces):
            raise ValueError("it has no x, y and z")
        parts = [axes_of(trace["z"], trace["x"], trace["y"]) for trace in traces]
        axes = [[value for part in parts for value in part[axis]] for axis in range(3)]
        facts: dict[str, Any] = message | traces[-1]
        rate, time = number_or_none(facts.get("sr")), number_or_none(facts.get("device_t"))
        if time is not None and rate:
            time -= (len(axes[0]) - 1) / rate
        device = self.accelerometer.device_name(facts.get("device_id", origin.sender))
        return [Block(device, axes, time, rate, 1.0)]
