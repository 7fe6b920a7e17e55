"""An alarm change at the moment when it is sent, which may be long after it happened."""

from typing import NamedTuple

from tocsin_edge.base.times import ClockTrust, Moment, parse_time
from tocsin_edge.core.alarms.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import Severity

RANK = {severity: rank for rank, severity in enumerate(Severity)}


class Notice(NamedTuple):
    message: AlarmMessage
    now: Moment
    age: float | None = 0.0  # seconds since it happened; None if a restart has made that unknown
    still: AlarmMessage | None = None  # the worst other hazard that is still raised
    earlier: AlarmMessage | None = None  # the last that this recipient got of the same alarm
    escalated: bool = False  # it is sent because nobody has acknowledged it

    @property
    def time(self) -> float | None:
        """When it happened, in seconds since 1970. None unless a trusted clock can tell."""
        if (stated := stated_time(self.message)) is not None:
            return stated
        if self.age is not None and self.now.trust is not ClockTrust.UNTRUSTED:
            return self.now.wall - self.age
        return None


def stated_time(message: AlarmMessage) -> float | None:
    """When a change happened, if the clock was trusted then. For a restored alarm, that is when it
    was first raised."""
    if message.details.restored:
        raised_at = message.details.raised_at
        return parse_time(raised_at) if raised_at else None
    return None if message.trust is ClockTrust.UNTRUSTED else message.time
