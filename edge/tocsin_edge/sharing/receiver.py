"""The receiving end of a link: frames in; readings, the sender's alarms and calls out."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from tocsin_edge.core.portable.pacing import (
    ALARM_RESERVE,
    ANSWER_WITHIN_S,
    BACKLOG_RESERVE,
    AirBudget,
)
from tocsin_edge.sharing.frames import NO_TICKET, AlarmState, Call, LinkCodec, Update, receipt
from tocsin_edge.sharing.ledger import Reading, RecordLedger
from tocsin_edge.sharing.sender import CALLS_PER_UPDATE

FRESH_S = 120.0  # an older update says nothing of the alarms as they are now
SILENT_AFTER = 3.5  # times the sender's longest pause
_RENEW_S = 6 * 3600.0
_DRIFT = 0.01  # of a sender's clock; an Arduino's resonator may be half of this out
_CALL_AGAIN_S = 12.0
_GIVE_UP_S = 300.0  # on missing records, if none of them has come for this long
_MOST_OFFERS, _MOST_SEEN = 64, 128


@dataclass
class _Ticket:
    number: int
    given_at: float
    offset: float  # our clock less the sender's


class Arrival(NamedTuple):
    """Readings that were made together, at that time by the receiver's clock."""

    time: float
    readings: list[tuple[str, float]]


class LinkReceiver:
    def __init__(
        self, link: LinkCodec, every: float, budget: AirBudget, new_ticket: Callable[[], int]
    ) -> None:
        """`every` is the pause to expect until the sender has told its own. `new_ticket` gives a
        number of 32 bits, never 0, that nobody can foresee."""
        self.link = link
        self._every, self._budget, self._new_ticket = every, budget, new_ticket
        self._ticket: _Ticket | None = None
        self._offers: deque[_Ticket] = deque(maxlen=_MOST_OFFERS)
        self._seen: dict[bytes, float] = {}  # the newest frames, and when each came
        self._ledger: RecordLedger | None = None
        self._clock = 0  # the sender's, in its newest update
        self._alarms = (AlarmState.UNKNOWN,) * len(link.alarms)
        self._started = self._blind_since = inf
        self._heard = self._unproven_at = -inf
        self._give_up_at = inf
        self._call: Call | None = None
        self._call_times: list[float] = []
        self._call_until, self._call_reserve = -inf, ALARM_RESERVE
        self._asked_from = -1

    def hear(self, now: float, update: Update, frame: bytes) -> list[Arrival]:
        """Take an update whose tag is right."""
        if self._is_repeat(now, update, frame):
            return []
        found = self._accept_ticket(update)
        ticket = self._ticket
        if ticket is None or update.ticket != ticket.number:
            self._unproven_at = now
            self._plan_call(now, Call(receipt(frame), self._offer(now, update)), ALARM_RESERVE)
            return []
        is_fresh = self._time(now, update, ticket) <= FRESH_S
        if is_fresh:
            self._take_alarms(now, update)
        found += self._take_records(now, update, ticket)
        self._answer(now, update, frame, ticket, is_fresh)
        return found

    def _is_repeat(self, now: float, update: Update, frame: bytes) -> bool:
        """A microcontroller may begin with the very same frames each time that it starts."""
        came_at = self._seen.get(frame)
        if came_at is not None and (update.ticket != NO_TICKET or now - came_at < _CALL_AGAIN_S):
            return True
        self._seen[frame] = now
        if len(self._seen) > _MOST_SEEN:
            del self._seen[next(iter(self._seen))]
        return False

    def _offer(self, now: float, update: Update) -> int:
        """If the sender takes the ticket up, that proves that it made this update just now."""
        offset = 0.0 if self.link.simulated else now - update.clock
        self._offers.append(_Ticket(self._new_ticket(), now, offset))
        return self._offers[-1].number

    def _accept_ticket(self, update: Update) -> list[Arrival]:
        """Change to a ticket that the sender has taken up. Returns what a run that ended owes."""
        offer = next((each for each in self._offers if each.number == update.ticket), None)
        if offer is None:
            return []
        while self._offers.popleft() is not offer:
            pass
        owed = []
        went_back = update.clock < self._clock - FRESH_S  # a restart may draw the same run again
        if self._ledger and (went_back or self._ledger.run != update.run):
            owed, self._ledger = self._give_up(), None
        self._ticket, self._clock, self._asked_from = offer, update.clock, -1
        return owed

    def _time(self, now: float, update: Update, ticket: _Ticket) -> float:
        """Return the update's age, and follow the drift of the sender's clock."""
        age = now - (update.clock + ticket.offset)
        if self.link.simulated:
            return 0.0
        since = now - max(self._heard, ticket.given_at)
        drift = min(age, _DRIFT * since)
        if age - drift <= FRESH_S and abs(age) >= 1:  # the clock is in whole seconds
            ticket.offset += drift
        return age - drift

    def _take_alarms(self, now: float, update: Update) -> None:
        if update.clock > self._clock or self.is_silent(now):
            self._alarms = update.alarms
        elif update.clock == self._clock:  # either may be the later one, so a raised alarm wins
            self._alarms = tuple(map(max, self._alarms, update.alarms))
        is_blind = AlarmState.UNKNOWN in self._alarms
        self._blind_since = min(self._blind_since, now) if is_blind else inf
        self._heard, self._every = now, update.every_min * 60.0

    def _take_records(self, now: float, update: Update, ticket: _Ticket) -> list[Arrival]:
        found = []
        if self._ledger and self._ledger.run != update.run:  # its records' numbers have run out
            if update.clock <= self._clock:
                return []
            found, self._ledger = self._give_up(), None
        self._clock = max(self._clock, update.clock)
        ledger = self._ledger = self._ledger or RecordLedger(update.run)
        awaited, readings = ledger.newest_gap(), []
        for number, record in enumerate(update.records, update.first):
            if number in awaited:
                self._give_up_at = inf
            readings += ledger.take(number, record)
        self._give_up_at = min(self._give_up_at, now + _GIVE_UP_S) if ledger.newest_gap() else inf
        return found + self._arrivals(readings, ticket)

    def _answer(
        self, now: float, update: Update, frame: bytes, ticket: _Ticket, is_fresh: bool
    ) -> None:
        """Call if the ticket is old or in doubt, or to ask for records that are missing."""
        assert self._ledger
        gap = self._ledger.newest_gap()
        self._call = None
        if not is_fresh or now - ticket.given_at > _RENEW_S:
            number, reserve = self._offer(now, update), ALARM_RESERVE
        elif gap:
            number, reserve = ticket.number, BACKLOG_RESERVE
        else:
            return
        # While the backlog is coming, a call would only talk over it.
        is_coming = bool(gap) and (gap.start, gap.stop) == (self._asked_from, update.first)
        call = Call(receipt(frame), number, gap.start if gap else 0, len(gap))
        self._plan_call(now + _CALL_AGAIN_S if is_coming else now, call, reserve)
        self._call_until = now + ANSWER_WITHIN_S

    def _plan_call(self, first_at: float, call: Call, reserve: float) -> None:
        self._call, self._call_reserve = call, reserve
        self._call_times = [first_at + n * _CALL_AGAIN_S for n in range(CALLS_PER_UPDATE)]
        self._call_until = first_at + ANSWER_WITHIN_S

    def next_frame(self, now: float) -> bytes | None:
        """Return the call to send now, if one is due and the budget allows it."""
        call, times = self._call, self._call_times
        if not (call and times and times[0] <= now <= self._call_until):
            return None
        if not self._budget.spend(now, self._call_reserve):
            return None
        del times[0]
        self._asked_from = call.first if call.count else -1
        return self.link.write(call)

    def idle(self, now: float) -> list[Arrival]:
        """Let time pass. Returns the rain of records that have been awaited for too long."""
        self._started = min(self._started, now)
        return self._give_up() if now >= self._give_up_at else []

    def _give_up(self) -> list[Arrival]:
        self._give_up_at = inf
        if self._ledger is None or self._ticket is None:
            return []
        return self._arrivals(self._ledger.give_up(), self._ticket)

    def _arrivals(self, readings: list[Reading], ticket: _Ticket) -> list[Arrival]:
        by_time: dict[float, list[tuple[str, float]]] = {}
        for clock, channel, value in sorted(readings):
            by_time.setdefault(clock, []).append((self.link.channels[channel], value))
        return [Arrival(clock + ticket.offset, found) for clock, found in by_time.items()]

    @property
    def is_catching_up(self) -> bool:
        return self._give_up_at < inf

    def is_silent(self, now: float) -> bool:
        return now - self._heard > self._patience

    @property
    def _patience(self) -> float:
        """A simulated sender's time moves only with its readings, which may be hourly."""
        return SILENT_AFTER * (max(self._every, 7200.0) if self.link.simulated else self._every)

    def alarms(self, now: float) -> dict[str, AlarmState]:
        if self.is_silent(now):
            return dict.fromkeys(self.link.alarms, AlarmState.UNKNOWN)
        return dict(zip(self.link.alarms, self._alarms, strict=True))

    def problem(self, now: float) -> str | None:
        """Why the sender cannot warn. None if it can, and "" if it is too soon to tell."""
        if not self.is_silent(now):
            if self._heard - self._blind_since <= self._patience:
                return None
            name = self.link.alarms[self._alarms.index(AlarmState.UNKNOWN)]
            return f"its alarm {name} is blind: a sensor has failed there, or it has no such alarm"
        if now - self._started <= self._patience:
            return ""
        if now - self._unproven_at <= self._patience:
            return "its frames come, but it does not answer; it may not hear this gateway"
        return "nothing has come from it"

    def dump(self) -> dict[str, Any] | None:
        if self._ledger is None:
            return None
        return {"channels": self.link.channels, "clock": self._clock, **self._ledger.dump()}

    def load(self, dumped: dict[str, Any]) -> None:
        """Take up where the saved history ends. No ticket is saved, so none outlives a restart."""
        if dumped["channels"] == self.link.channels:
            self._ledger, self._clock = RecordLedger.load(dumped), int(dumped["clock"])
