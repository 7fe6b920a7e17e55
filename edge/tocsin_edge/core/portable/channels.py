"""What a channel is: its kind, and how long its readings stand."""

from dataclasses import dataclass
from enum import Enum, StrEnum
from math import inf


class ChannelKind(Enum):
    LEVEL = "level"  # a state, such as a water level or a temperature: held until it expires
    INCREMENT = "increment"  # an amount since the reading before, such as rain: summed
    EVENT = "event"  # something that just happened, such as an earthquake: silence is normal


class Quality(StrEnum):
    FRESH = "fresh"
    HELD = "held"  # the next reading is overdue, and the last one stands in
    WAITING = "waiting"  # nothing new from an increment or an event, and nothing stands in
    MISSING = "missing"


@dataclass(frozen=True)
class Channel:
    """`hold` is how long a reading stands. An increment is never counted twice, so there it only
    limits the silence. An event channel is dead only if it misses its `heartbeat`."""

    name: str
    kind: ChannelKind
    hold: float
    heartbeat: float | None = None
    unit: str | None = None
    counter: bool = False  # an increment that its station writes as a running total

    @property
    def longest_silence(self) -> float:
        if self.kind is not ChannelKind.EVENT:
            return self.hold
        return inf if self.heartbeat is None else self.heartbeat
