"""An `[[alarm]]` of the config: a limit on a level, a rise or a sum, or several taken together."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from math import inf

from tocsin_edge.base.schema import Duration
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.portable.alarms import Severity

ACK_FOR_S = 7200.0
_RESERVED = re.compile(r"\w+-fault(:.*)?|drill")
_CAUSES = ("channel", "alarm", "all_of", "any_of", "of")
_KEYS_OF_LIMITS = ("above", "below", "rise", "within", "deadband")
_KEYS_OF_WHOLE_ALARMS = ("name", "latch", "ack_for", "severity")


class IfMissing(Enum):
    """What a rule makes of a lost part, when that part would decide."""

    SOUND = "sound"
    WAIT = "wait"


@dataclass(frozen=True)
class Rule:
    """An alarm, or one of the parts of an alarm. A part has no name of its own."""

    name: str = ""
    channel: str = ""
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
    # In place of a channel: another alarm, or parts
    alarm: str = ""
    peer: str = ""  # the gateway whose alarm that is
    all_of: tuple["Rule", ...] = ()
    any_of: tuple["Rule", ...] = ()
    at_least: int | None = None
    of: tuple["Rule", ...] = ()
    if_missing: IfMissing = IfMissing.SOUND

    def limits(self) -> tuple[float, float]:
        """It is on at or beyond either."""
        top = self.above if self.rise is None else self.rise
        return -inf if self.below is None else self.below, inf if top is None else top

    def parts(self) -> list["Rule"]:
        """Return its parts, named like `flood#2`. A `wait` applies to the groups within it too."""
        named = []
        for number, part in enumerate(self.all_of or self.any_of or self.of, 1):
            if_missing = part.if_missing if self.if_missing is IfMissing.SOUND else self.if_missing
            named.append(replace(part, name=f"{self.name}#{number}", if_missing=if_missing))
        return named

    @property
    def needed(self) -> int:
        """How many of its parts must be met."""
        return len(self.all_of) or self.at_least or 1

    def leaves(self) -> Iterator["Rule"]:
        """The limits and the other alarms that it rests on. A plain rule is its own one."""
        if self.channel or self.alarm:
            yield self
        for part in self.parts():
            yield from part.leaves()

    @property
    def subject(self) -> str:
        return self.channel or (f"{self.alarm} at {self.peer}" if self.peer else self.alarm)

    def in_words(self) -> str:
        """What it means that this leaf is met."""
        if self.alarm:
            return f"{self.subject} is raised"
        during = f" in {format_duration(self.within)}" if self.within else ""
        if self.rise is not None:
            return f"{self.channel} has risen {self.rise:g}{during}"
        sides = {"has reached": self.above, "is down to": self.below}
        limits = (f"{verb} {limit:g}" for verb, limit in sides.items() if limit is not None)
        return f"{self.channel} {' or '.join(limits)}{during}"

    def mistakes(self) -> Iterator[str]:
        rule = f"the rule {self.name!r}" if self.name else "it"
        if _RESERVED.fullmatch(self.name):
            yield f"{rule} has a name that the gateway keeps for its own alarms; rename it"
        if self.ack_for <= 0:
            yield "ack_for must be over 0s"
        if self.peer and not self.alarm:
            yield f'a peer\'s channel is written like channel = "{self.peer}_level_m"; remove peer'
        if (self.at_least is None) != (not self.of):
            yield "at_least and of go together, such as at_least = 2 with of = [...]"
        elif len(causes := self._given(_CAUSES)) > 1:
            yield f"{rule} has both {causes[0]} and {causes[1]}; make each a part of an all_of"
        elif not causes:
            yield f"{rule} watches nothing; add channel, alarm, all_of, any_of, or at_least and of"
        elif self.channel:
            yield from self._limit_mistakes(rule)
        else:
            yield from self._group_mistakes(rule)

    def _given(self, keys: tuple[str, ...]) -> list[str]:
        return [key for key in keys if getattr(self, key) != getattr(Rule, key)]

    def _limit_mistakes(self, rule: str) -> Iterator[str]:
        (low, high), slack = self.limits(), self.deadband or 0.0
        if self.above is self.below is self.rise is None:
            yield f"{rule} has no limit; add 'above', 'below' or 'rise'"
        if slack < 0:
            yield "deadband cannot be negative"
        if low + slack >= high - slack or (self.rise is not None and high <= slack):
            yield f"{rule} is always on, or could never clear; check its limits and deadband"
        if self.rise is not None and not self.within:
            yield f'{rule} needs the time for its rise, such as within = "1h"'
        if self.rise is not None and not self.above is self.below is None:
            yield f"{rule} has both a rise and a level; make it two rules"

    def _group_mistakes(self, rule: str) -> Iterator[str]:
        for key in self._given(_KEYS_OF_LIMITS):
            yield f"{rule} has {key} and no channel; move it to the part that it is for"
        if self.at_least is not None and not 1 <= self.at_least <= len(self.of):
            yield f"at_least must be from 1 to {len(self.of)}, the number of parts"
        parts = self.all_of or self.any_of or self.of
        if len(set(parts)) < len(parts):
            yield f"{rule} has the same part twice; remove one"
        for part in parts:
            delays = () if part.channel else ("on_delay", "off_delay")
            for key in part._given((*_KEYS_OF_WHOLE_ALARMS, *delays)):
                yield f"a part cannot have {key}; move it to the [[alarm]]"
