"""What an operator can do to an alarm: acknowledge, clear and shelve it. Latching is here too.

The state machine underneath never stops, so a shelf that expires finds the alarm as it truly is.
"""

from math import inf
from typing import Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.core.portable.alarms import Alarm, Change, Demand, State


class Annunciator:
    def __init__(
        self,
        on_delay: float = 0.0,
        off_delay: float = 0.0,
        latch: bool = False,
        on_events: bool = False,
    ) -> None:
        self._on_events = on_events
        self._machine, self._latch = Alarm(on_delay, off_delay), latch
        self.sounding = False  # raised, whether or not anyone has acknowledged it
        self.acknowledged = False
        self.shelved_until: float | None = None
        self.demand = Demand.UNKNOWN
        self.due = -inf  # under the same demand, `step` changes nothing before this time

    @property
    def active(self) -> bool:
        """Whether it would be raised without its latch."""
        return self._machine.sounding

    def step(self, now: float, demand: Demand) -> list[Change]:
        changes = []
        if self.shelved_until is not None and now >= self.shelved_until:
            self.shelved_until = None
            changes.append(Change.UNSHELVED)
        # An aftershock is a new hazard, whoever has acknowledged the one before.
        again = self._on_events and self.acknowledged and self.demand is Demand.OFF
        again, self.demand = again and demand in (Demand.ON, Demand.AT_ONCE), demand
        self._machine.step(now, demand)
        latched = self._latch and self.sounding and not self.acknowledged
        sounding = self._machine.sounding or latched
        if sounding != self.sounding or (sounding and (changes or again)):
            self.sounding, self.acknowledged = sounding, False
            raised = Change.RAISED if self.shelved_until is None else Change.SUPPRESSED
            changes.append(raised if sounding else Change.CLEARED)
        shelf = inf if self.shelved_until is None else self.shelved_until
        self.due = min(self._machine.deadline, shelf)
        return changes

    def acknowledge(self, now: float) -> list[Change]:
        changes = self.step(now, self.demand)
        if self.sounding and not self.acknowledged:
            self.acknowledged = True
            changes.append(Change.ACKNOWLEDGED)
        return changes + self.step(now, self.demand)

    def clear(self, now: float) -> list[Change]:
        """For an alarm that cannot clear itself, because what it watches is missing."""
        if self.demand in (Demand.ON, Demand.AT_ONCE):
            raise TocsinError("its cause is still there; acknowledge or shelve it instead")
        self._machine.state, self._machine.deadline = State.CLEAR, inf
        return self.acknowledge(now)

    def shelve(self, now: float, seconds: float) -> list[Change]:
        """No time at all ends the shelving."""
        if seconds or self.shelved_until is not None:
            self.shelved_until = now + seconds
        return [Change.SHELVED] * bool(seconds) + self.step(now, self.demand)

    def take_over(self, old: "Annunciator") -> None:
        """Carry on from the same alarm under other settings."""
        self._machine.state, self._machine.deadline = old._machine.state, old._machine.deadline
        self.sounding, self.acknowledged = old.sounding, old.acknowledged
        self.shelved_until = old.shelved_until

    def dump(self, now: float) -> dict[str, Any]:
        pending = self._machine.state is State.PENDING
        return {
            "raised": self.sounding,
            "active": self.active,
            "acknowledged": self.acknowledged,
            "pending_s": self._machine.deadline - now if pending else None,
            "shelved_s": None if self.shelved_until is None else self.shelved_until - now,
        }

    def load(self, dumped: dict[str, Any], then: float | None) -> None:
        """`then` is the time of the dump, or None if unknown, which ends any shelving."""
        self.sounding, self.acknowledged = dumped["raised"], dumped["acknowledged"]
        if dumped["active"] or (self.sounding and not self._latch):
            self._machine.state = State.RAISED
        if then is not None and dumped["pending_s"] is not None:
            self._machine.state, self._machine.deadline = State.PENDING, then + dumped["pending_s"]
        if then is not None and dumped["shelved_s"] is not None:
            self.shelved_until = then + dumped["shelved_s"]
        elif dumped["shelved_s"] is not None:
            self.acknowledged = False
