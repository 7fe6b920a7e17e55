"""A `[[sensor.peer]]` of the config."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tocsin_edge.base.errors import repeated, suggest
from tocsin_edge.base.schema import Duration
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.pacing import Unsent
from tocsin_edge.sharing.limits import LONGEST_EVERY_S, MAX_ALARMS, MAX_CHANNELS

# What is news, by a channel's unit: 5 cm of a level, and 1 mm of rain.
_LEVEL_CHANGES = {"m": 0.05, "cm": 5.0, "mm": 50.0, "ft": 0.16, "in": 2.0}
_AMOUNT_CHANGES = {"cm": 0.1, "in": 0.04}


@dataclass(frozen=True, kw_only=True)
class Peer:
    """A `[[sensor.peer]]`: another gateway, and what goes to it and comes from it."""

    name: str
    key: Path
    send: tuple[str, ...] = ()
    send_alarms: tuple[str, ...] = ()
    receive: tuple[str, ...] = ()
    receive_alarms: tuple[str, ...] = ()
    prefix: str | None = None  # of the channels that come from it
    every: Duration = 600.0
    fastest: Duration = 60.0
    change: dict[str, float] = field(default_factory=dict)

    @property
    def sends(self) -> bool:
        return bool(self.send or self.send_alarms)

    @property
    def receives(self) -> bool:
        return bool(self.receive or self.receive_alarms)

    @property
    def fault(self) -> str:
        return f"peer-fault:{self.name}"

    @property
    def quickest(self) -> float:
        return min(self.fastest, self.every)

    def local_name(self, channel: str) -> str:
        return (f"{self.name}_" if self.prefix is None else self.prefix) + channel

    def unsent(self, name: str, channel: Channel) -> Unsent:
        """The pace for one channel, which is called `name` on the link."""
        if channel.kind is ChannelKind.EVENT:  # each one is news, and none waits
            return Unsent(False, 0.0, 0.0, 0.0)
        summed = channel.kind is ChannelKind.INCREMENT
        unit = channel.unit or ""
        usual = _AMOUNT_CHANGES.get(unit, 1.0) if summed else _LEVEL_CHANGES.get(unit, 0.0)
        return Unsent(summed, self.change.get(name, usual), self.every, self.quickest)

    def mistakes(self) -> Iterator[str]:
        if not (self.sends or self.receives):
            yield "it shares nothing; add send, send_alarms, receive or receive_alarms"
        for key in ("send", "receive", "send_alarms", "receive_alarms"):
            names, most = getattr(self, key), MAX_ALARMS if "alarms" in key else MAX_CHANNELS
            if len(names) > most:
                yield f"{key} has {len(names)} names, and a frame has room for {most}"
            for name in repeated(names):
                yield f"{key} has {name!r} twice"
        if not 1 <= self.every <= LONGEST_EVERY_S or self.fastest < 1:
            yield "every must be from 1s to 4h, and fastest at least 1s"
        shared = (*self.send, *self.receive)
        for name, change in self.change.items():
            if name not in shared:
                yield f"change names {name!r}, which is not shared; {suggest(name, shared)}"
            elif change <= 0:
                yield f"change.{name} must be over 0"
