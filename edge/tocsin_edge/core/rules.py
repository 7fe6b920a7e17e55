"""An `[[alarm]]` of the config: a limit on a level, on a rise or on a sum."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tocsin_edge.base.schema import Duration
from tocsin_edge.core.portable.alarms import Severity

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
    deadband: float = 0.0
    latch: bool = False
    severity: Severity = Severity.WARNING

    def limits(self, sounding: bool = False) -> tuple[float, float]:
        """It is on at or beyond either. Once it sounds, the deadband moves both inward."""
        top = self.above if self.rise is None else self.rise
        slack = self.deadband * sounding
        return (
            -float("inf") if self.below is None else round(self.below + slack, 12),
            float("inf") if top is None else round(top - slack, 12),
        )

    def mistakes(self) -> Iterator[str]:
        rule, (low, high) = f"the rule {self.name!r}", self.limits(sounding=True)
        if not self.name or _RESERVED.fullmatch(self.name):
            yield f"{rule} has a name that the gateway keeps for its own alarms; rename it"
        if self.above is self.below is self.rise is None:
            yield f"{rule} has no limit; add 'above', 'below' or 'rise'"
        if self.deadband < 0:
            yield "deadband cannot be negative"
        if low >= high or (self.rise is not None and high <= 0):
            yield f"{rule} is always on, or could never clear; check its limits and deadband"
        if self.rise is not None and not self.within:
            yield f'{rule} needs the time for its rise, such as within = "1h"'
        if self.rise is not None and not self.above is self.below is None:
            yield f"{rule} has both a rise and a level; make it two rules"
