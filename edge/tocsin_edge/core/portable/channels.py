"""What a channel is: its kind, and how long its readings stand."""

import re
from dataclasses import dataclass
from enum import Enum
from math import inf


class ChannelKind(Enum):
    LEVEL = "level"  # a state, such as a water level or a temperature: held until it expires
    INCREMENT = "increment"  # an amount since the reading before, such as rain: summed
    EVENT = "event"  # something that just happened, such as an earthquake: silence is normal


class Quality(Enum):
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


def kind_from_name(name: str) -> ChannelKind:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)).lower()
    if re.search(r"\b(seismic|(earth)?quake|magnitude)", words):
        return ChannelKind.EVENT
    is_rain = re.search(r"\b(rain(fall)?|precip\w*|prcp)\b", words)
    is_rate_or_total = re.search(r"\b(rate|intensity|a?c?cum\w*|per|mmh|mmhr|mm hr?)\b", words)
    return ChannelKind.INCREMENT if is_rain and not is_rate_or_total else ChannelKind.LEVEL
