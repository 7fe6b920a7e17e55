"""Two cheap ultrasonic gauges. Each sends FF, the distance in mm as two bytes, and their sum."""

from dataclasses import dataclass

from tocsin_edge.base.readings import Fields
from tocsin_edge.sensors.protocols.frames import Checksum, FrameField, FrameSensor
from tocsin_edge.sensors.protocols.numbers import Type


@dataclass(frozen=True, kw_only=True)
class A02yyuwSensor(FrameSensor):
    start: str = "FF"
    length: int = 4
    checksum: Checksum = Checksum.SUM8
    field: tuple[FrameField, ...] = (FrameField("distance_mm", 1, Type.UINT16),)

    def values(self, frame: bytes) -> Fields:
        if frame[1:3] == b"\0\0":  # as a distance, it would be water up to the sensor
            raise ValueError("it heard no echo")
        return super().values(frame)


@dataclass(frozen=True, kw_only=True)
class JsnSr04tSensor(A02yyuwSensor):
    """In one of its serial modes it sends by itself. In the other it answers the byte 55."""

    def requests(self) -> list[bytes]:
        return super().requests() or ([b"\x55"] if self.transport.is_stream else [])
