"""WitMotion's frames of 11 bytes: 55, a type, four little-endian int16, and a sum."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass

from tocsin_edge.base.readings import Report
from tocsin_edge.seismic.stream import Block
from tocsin_edge.seismic.units import GRAVITY
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.protocols.accelerometers.base import Accelerometer, as_reports
from tocsin_edge.sensors.protocols.frames import Checksum, FrameDecoder, FrameSensor
from tocsin_edge.sensors.transports.base import Origin

_ACCELERATION = 0x51  # other types hold angles, rotation and the magnetic field
_GAL_A_COUNT = 16 * GRAVITY / 32768
_counts_in = struct.Struct("<2x3h3x").unpack


@dataclass(frozen=True, kw_only=True)
class WitMotionSensor(Accelerometer):
    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        layout = FrameSensor(
            port=self.port,
            protocol="frames",
            start="55",
            length=11,
            checksum=Checksum.SUM8,
            field=(),
        )
        return _WitMotionDecoder(layout, counts, memory)


class _WitMotionDecoder(FrameDecoder):
    def decode(self, frames: Iterable[bytes], origin: Origin) -> list[Report]:
        samples = [_counts_in(frame) for frame in frames if frame[1] == _ACCELERATION]
        if not samples:
            return []
        self.counts.lines += len(samples)
        x, y, z = zip(*samples, strict=True)
        return as_reports([Block(origin.sender, (z, x, y), scale=_GAL_A_COUNT)])
