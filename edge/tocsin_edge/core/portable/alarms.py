"""The alarm state machine.

Whatever an alarm watches makes a demand on it at each reading and each tick. The demand moves the
alarm by `TRANSITIONS`; then, if it has waited out its delay, `AFTER_DELAY` moves it again. An
unknown demand never clears an alarm and never cancels one that is about to sound.
"""

from enum import StrEnum
from math import inf
from typing import NamedTuple


class Source(StrEnum):
    MODEL = "model"
    RULE = "rule"
    FAULT = "fault"
    DRILL = "drill"


HAZARDS = frozenset({Source.MODEL, Source.RULE})


class Severity(StrEnum):
    """From the least to the worst."""

    ADVISORY = "advisory"
    WARNING = "warning"
    EMERGENCY = "emergency"


class AlarmId(NamedTuple):
    source: Source
    name: str


class Demand(StrEnum):
    OFF = "off"
    ON = "on"
    AT_ONCE = "at once"  # on, whatever the on-delay
    UNKNOWN = "unknown"  # what the alarm watches is missing


class State(StrEnum):
    CLEAR = "clear"
    PENDING = "pending"
    RAISED = "raised"
    CLEARING = "clearing"


class Change(StrEnum):
    RAISED = "raised"
    CLEARED = "cleared"
    ACKNOWLEDGED = "acknowledged"
    SHELVED = "shelved"
    SUPPRESSED = "suppressed"  # raised while shelved
    UNSHELVED = "unshelved"


TRANSITIONS = {
    (State.CLEAR, Demand.ON): State.PENDING,
    (State.CLEAR, Demand.AT_ONCE): State.RAISED,
    (State.PENDING, Demand.OFF): State.CLEAR,
    (State.PENDING, Demand.AT_ONCE): State.RAISED,
    (State.RAISED, Demand.OFF): State.CLEARING,
    (State.CLEARING, Demand.ON): State.RAISED,
    (State.CLEARING, Demand.AT_ONCE): State.RAISED,
    (State.CLEARING, Demand.UNKNOWN): State.RAISED,
}
AFTER_DELAY = {State.PENDING: State.RAISED, State.CLEARING: State.CLEAR}
SOUNDING = frozenset({State.RAISED, State.CLEARING})


class Alarm:
    def __init__(self, on_delay: float = 0.0, off_delay: float = 0.0) -> None:
        self._delays = {State.PENDING: on_delay, State.CLEARING: off_delay}
        self.state = State.CLEAR
        self.deadline = inf  # under a steady demand, nothing changes before this time

    @property
    def sounding(self) -> bool:
        return self.state in SOUNDING

    def step(self, now: float, demand: Demand) -> Change | None:
        moved = TRANSITIONS.get((self.state, demand))
        if moved is None and now < self.deadline:
            return None
        was_sounding = self.sounding
        if moved is not None:
            self.state, self.deadline = moved, now + self._delays.get(moved, inf)
        if now >= self.deadline:
            self.state, self.deadline = AFTER_DELAY[self.state], inf
        if self.sounding == was_sounding:
            return None
        return Change.CLEARED if was_sounding else Change.RAISED
