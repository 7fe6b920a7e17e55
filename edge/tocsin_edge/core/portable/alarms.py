"""The alarm state machine.

Whatever an alarm watches makes a demand on it at each reading and each tick. The demand moves the
alarm by `TRANSITIONS`; then, if it has waited out its delay, `AFTER_DELAY` moves it again. An
unknown demand never clears an alarm and never cancels one that is about to sound.

A demand that rests on a doubted reading can raise an alarm, but cannot clear it. If that reading is
belied, the alarm goes back to what it was before, with no off-delay.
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


class Evidence(StrEnum):
    SOUND = "sound"
    DOUBTED = "doubted"  # a reading behind the demand is unconfirmed
    DOUBTED_ANEW = "doubted anew"  # so is this one, but it has borne out the one before
    BELIED = "belied"  # the one that was doubted has turned out wrong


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
        self._in_doubt, self._state_before, self._deadline_before = False, State.CLEAR, inf

    @property
    def sounding(self) -> bool:
        return self.state in SOUNDING

    def step(
        self, now: float, demand: Demand, evidence: Evidence = Evidence.SOUND
    ) -> Change | None:
        was_sounding, anew = self.sounding, evidence is Evidence.DOUBTED_ANEW
        doubted = anew or evidence is Evidence.DOUBTED
        if anew or (doubted and not self._in_doubt):
            self._state_before, self._deadline_before = self.state, self.deadline
        if evidence is Evidence.BELIED and self._in_doubt and demand is Demand.OFF:
            self.state, self.deadline = self._state_before, self._deadline_before
        self._in_doubt = doubted
        moved = TRANSITIONS.get((self.state, demand))
        if moved is not None:
            self.state, self.deadline = moved, now + self._delays.get(moved, inf)
        if now >= self.deadline and not (doubted and self.state is State.CLEARING):
            self.state, self.deadline = AFTER_DELAY[self.state], inf
        if self.sounding == was_sounding:
            return None
        return Change.CLEARED if was_sounding else Change.RAISED
