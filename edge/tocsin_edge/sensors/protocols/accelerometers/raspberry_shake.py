"""A Raspberry Shake's UDP datacast: `{'ENZ', 1580372810.003, 3579629, ...}`, an axis a packet."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tocsin_edge.seismic.stream import MAX_DEVICES, Block
from tocsin_edge.seismic.units import GRAVITY
from tocsin_edge.sensors.base import Counts, Decoder, Memory
from tocsin_edge.sensors.protocols.accelerometers.base import Accelerometer
from tocsin_edge.sensors.protocols.accelerometers.lines import BlockLines
from tocsin_edge.sensors.transports.base import Origin

_AXES = {"ENZ": 0, "ENE": 1, "ENN": 2}  # its other channels are a geophone or a microphone
_SAME_TIME_S = 0.02
_MOST_WAITING = 2
_LEAST_GRAVITY_COUNTS = 1e5


@dataclass(frozen=True, kw_only=True)
class ShakeSensor(Accelerometer):
    sensitivity: float | None = None  # counts for 1 m/s², as in its StationXML

    def decoder(self, counts: Counts, memory: Memory) -> Decoder:
        return _ShakeDecoder(self, counts, memory)

    def scale(self, stated: float | None, at_rest: Sequence[float]) -> float | None:
        """Its packets state no sensitivity, but at rest it measures 1 g."""
        if self.sensitivity:
            return 100 / self.sensitivity
        counts = math.hypot(*at_rest)
        return GRAVITY / counts if counts > _LEAST_GRAVITY_COUNTS else None

    def mistakes(self) -> Iterator[str]:
        yield from super().mistakes()
        if self.unit or (self.sensitivity is not None and self.sensitivity <= 0):
            yield "it sends counts; in place of a unit, give sensitivity as the counts for 1 m/s2"


@dataclass
class _Gatherer:
    """Puts one device's axes back together."""

    waiting: list[tuple[float, dict[int, list[float]]]] = field(default_factory=list)
    sent: list[float] = field(default_factory=list)  # the times of the latest blocks
    means: dict[int, float] = field(default_factory=dict)

    def add(self, device: str, axis: int, time: float, counts: list[float]) -> list[Block]:
        self.means[axis] = sum(counts) / len(counts)
        group = next((g for g in self.waiting if abs(g[0] - time) < _SAME_TIME_S), None)
        if group is None:
            if any(abs(time - each) < _SAME_TIME_S for each in self.sent):
                return []
            self.waiting.append(group := (time, {}))
        group[1][axis] = counts
        done = len(self.waiting) - _MOST_WAITING
        if len(group[1]) == len(_AXES):
            done = self.waiting.index(group) + 1
        blocks = [self._block(device, *self.waiting.pop(0)) for _ in range(done)]
        return [block for block in blocks if block]

    def _block(self, device: str, time: float, axes: dict[int, list[float]]) -> Block | None:
        """An axis whose packet was lost stands still, so that the other two can still warn."""
        if len(self.means) < len(_AXES):
            return None
        self.sent = [*self.sent[-40:], time]
        count = min(map(len, axes.values()))
        whole = [axes[at][:count] if at in axes else [self.means[at]] * count for at in range(3)]
        return Block(device, whole, time)


class _ShakeDecoder(BlockLines):
    def __init__(self, sensor: Accelerometer, counts: Counts, memory: Memory) -> None:
        super().__init__(sensor, counts, memory)
        self._devices: dict[str, _Gatherer] = {}

    def blocks_in(self, line: str, origin: Origin) -> list[Block]:
        line = line.strip()
        cells = line[1:-1].split(",")
        if line[:1] != "{" or line[-1:] != "}" or len(cells) < 3:
            raise ValueError("it is no datacast packet")
        if (axis := _AXES.get(cells[0].strip("'\" "))) is None:
            return []
        time, *counts = map(float, cells[1:])
        if not math.isfinite(time + sum(counts)):
            raise ValueError("a count is no number")
        device = self.accelerometer.device_name(origin.sender)
        if device not in self._devices:
            if len(self._devices) >= MAX_DEVICES:
                del self._devices[next(iter(self._devices))]
            self._devices[device] = _Gatherer()
        return self._devices[device].add(device, axis, time, counts)
