"""An `[[alarm]]` of the config: a limit on a level, on a rise or on a sum."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from tocsin_edge.base.schema import Duration
from tocsin_edge.core.portable.alarms import Severity

ACK_FOR_S = 7200.0
_RESERVED = re.compile(r"\w+-fault(:.*)?|drill")


@dataclass(frozen=True)
class Rule:
    name: str
    channel: str
    above: float | None = None
    below: float | None = None
    rise: float | None = None
    within: Duration | None = None
    on_delay: Duration = 0.0
    off_delay: Duration | None = None
    deadband: float | None = None
    latch: bool = False
    ack_for: Duration = ACK_FOR_S
    severity: Severity = Severity.WARNING

    def limits(self) -> tuple[float, float]:
        """It is on at or beyond either."""
        top = self.above if self.rise is None else self.rise
        return -inf if self.below is None else self.below, inf if top is None else top

    def mistakes(self) -> Iterator[str]:
        rule, (low, high) = f"the rule {self.name!r}", self.limits()
        slack = self.deadband or 0.0
        if not self.name or _RESERVED.fullmatch(self.name):
            yield f"{rule} has a name that the gateway keeps for its own alarms; rename it"
        if self.above is self.below is self.rise is None:
            yield f"{rule} has no limit; add 'above', 'below' or 'rise'"
        if slack < 0:
            yield "deadband cannot be negative"
        if low + slack >= high - slack or (self.rise is not None and high <= slack):
            yield f"{rule} is always on, or could never clear; check its limits and deadband"
        if self.ack_for <= 0:
            yield "ack_for must be over 0s"
        if self.rise is not None and not self.within:
            yield f'{rule} needs the time for its rise, such as within = "1h"'
        if self.rise is not None and not self.above is self.below is None:
            yield f"{rule} has both a rise and a level; make it two rules"
