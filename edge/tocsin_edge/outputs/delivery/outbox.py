"""What one output has yet to send, and to whom. It does no I/O, and is given the time.

Each recipient has a lane for each alarm, in which that alarm's changes keep their order. Lanes take
turns, the worst hazard first, so one that always fails holds up no other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf
from typing import NamedTuple
from zlib import crc32

from tocsin_edge.base.times import ClockTrust, Moment
from tocsin_edge.core.alarms.messages import AlarmDetails, AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change, Source
from tocsin_edge.core.portable.channels import Quality
from tocsin_edge.outputs.base import Output, Recipient
from tocsin_edge.wording.notice import RANK, Notice, stated_time

_LONGEST_WAIT_S = 60.0
_REFUSAL_WAITS_S = (1.0, 4.0, 15.0, 60.0, 240.0, 600.0, 3600.0, 3600.0)  # and then it is given up
_LONGEST_WARNING_WAIT_S = 600.0
_HOPELESS = 3  # failures, after which a message yields to all others
_LONGEST_LANE = 20


class Outcome(StrEnum):
    SENT = "sent"
    FAILED = "failed"  # for the first time; it is tried again
    GIVEN_UP = "given up"
    REPLACED = "replaced"  # by later or worse news


@dataclass(eq=False)
class Delivery:
    message: AlarmMessage
    to: Recipient
    happened: float | None  # by the monotonic clock; None if a restart has made that unknown
    queued: float
    due: float
    held: bool = False  # it is sent only if nobody acknowledges the alarm before it is due
    escalated: bool = False
    text: str | None = None  # of a reply or a sign of life, which is about no alarm
    failures: int = 0
    refusals: int = 0
    error: str | None = None
    outcome: Outcome | None = None  # None while it waits

    @property
    def raises(self) -> bool:
        return self.message.change is Change.RAISED


class Told(NamedTuple):
    """The raise that a recipient last got, or may have got."""

    message: AlarmMessage
    happened: float | None


@dataclass
class Standing:
    """An alarm that is raised."""

    message: AlarmMessage
    happened: float | None
    renew_at: float
    shelved: bool = False


Lane = tuple[str, AlarmId]  # a recipient's address, and an alarm


def is_hazard(alarm: AlarmId) -> bool:
    return alarm.source not in (Source.FAULT, Source.DRILL)


class Outbox:
    def __init__(self, output: Output, recipients: Sequence[Recipient]) -> None:
        self.output = output
        self.recipients = {recipient.address: recipient for recipient in recipients}
        self.lanes: dict[Lane, list[Delivery]] = {}
        self.told: dict[Lane, Told] = {}
        self.warned: set[str] = set()  # those who have had a hazard, and no end to it
        self.standing: dict[AlarmId, Standing] = {}
        self.unreached: dict[str, str] = {}  # those who refused the last try, and how
        self.restored = False  # `told` comes from before the restart
        self.journal: list[tuple[Delivery, Outcome]] = []  # the caller empties it
        self._hidden: set[AlarmId] = set()  # raised while shelved, so never announced
        self._last_sent = -inf

    def deliveries(self) -> Iterator[Delivery]:
        for lane in self.lanes.values():
            yield from lane

    @property
    def problem(self) -> str | None:
        """A number that has been given up is no problem, as long as another can be reached."""
        failing = next((each for each in self.deliveries() if each.error), None)
        if failing:
            return failing.error
        if len(self.unreached) == len(self.recipients):
            return next(iter(self.unreached.values()), None)
        return None

    def add(self, message: AlarmMessage, now: Moment) -> list[Delivery]:
        """Take any change of any alarm, and queue it for those whom it is for."""
        happened = _happened(message, now)
        if not self._track(message, happened, now.monotonic):
            return []
        added = []
        for to in self.recipients.values():
            if (delay := self._delay(message, to)) is not None:
                due = now.monotonic + delay
                added.append(Delivery(message, to, happened, now.monotonic, due, held=delay > 0))
                self.queue(added[-1])
        return added

    def queue(self, delivery: Delivery) -> None:
        lane = self.lanes.setdefault((delivery.to.address, delivery.message.alarm), [])
        if lane and lane[0].failures:  # news is worth a try at once
            lane[0].due = delivery.queued
        lane.append(delivery)
        if len(lane) > _LONGEST_LANE:
            self._finish(lane[0], Outcome.REPLACED)

    def take(self, now: Moment) -> Delivery | None:
        """The next to send, if any is due. It stays in its lane until it is settled."""
        self._renew(now)
        for lane in list(self.lanes.values()):
            while lane and (outcome := self._outdated(lane, now.monotonic)):
                if lane[0].raises and lane[0].failures > lane[0].refusals:
                    self._note_told(lane[0])  # a try that timed out may have arrived
                self._finish(lane[0], outcome)
        due = [lane[0] for lane in self.lanes.values() if lane[0].due <= now.monotonic]
        chosen = min(due, key=_priority, default=None)
        if chosen and chosen.held:
            chosen.held, chosen.escalated = False, True
        return chosen

    def next_due(self) -> float:
        renewals = (standing.renew_at for standing in self.standing.values())
        return min([inf, *renewals, *(lane[0].due for lane in self.lanes.values())])

    def notice(self, delivery: Delivery, now: Moment) -> Notice:
        message = delivery.message
        age = None if delivery.happened is None else now.monotonic - delivery.happened
        told = self.told.get((delivery.to.address, message.alarm))
        earlier = told.message if told else None
        return Notice(message, now, age, self._still(delivery), earlier, delivery.escalated)

    def sent(self, delivery: Delivery, notice: Notice, now: float) -> None:
        self._last_sent = now
        self.unreached.pop(delivery.to.address, None)
        if delivery.raises:
            self._note_told(delivery)
        delivery.error = None
        self._finish(delivery, Outcome.SENT)

    def failed(self, delivery: Delivery, error: str, refused: bool, now: float) -> None:
        delivery.error = error
        delivery.failures += 1
        delivery.due = now + min(2.0 ** min(delivery.failures - 1, 10), _LONGEST_WAIT_S)
        if refused:
            delivery.refusals += 1
            self.unreached[delivery.to.address] = error
        # While nobody can be reached, the cause may be a SIM with no credit, so all are kept.
        is_at_fault = refused and len(self.recipients) > 1 and self._last_sent >= delivery.queued
        # Credit may also run out halfway down a list, so a warning is kept for as long as it holds.
        is_warning = delivery.raises and is_hazard(delivery.message.alarm)
        # A drill that came hours late would alarm people. Its end must still reach a siren.
        if (delivery.message.is_drill and delivery.raises) or (
            is_at_fault and not is_warning and delivery.refusals > len(_REFUSAL_WAITS_S)
        ):
            self._finish(delivery, Outcome.GIVEN_UP)
            return
        if is_at_fault:
            wait = _REFUSAL_WAITS_S[min(delivery.refusals, len(_REFUSAL_WAITS_S)) - 1]
            delivery.due = now + (min(wait, _LONGEST_WARNING_WAIT_S) if is_warning else wait)
        if delivery.failures == 1:
            self.journal.append((delivery, Outcome.FAILED))

    def _track(self, message: AlarmMessage, happened: float | None, now: float) -> bool:
        """Keep `standing` up to date, and return whether outputs may hear of this change."""
        alarm, change = message.alarm, message.change
        hidden = alarm in self._hidden and change is not Change.RAISED
        if change is Change.SUPPRESSED and not message.details.restored:
            if alarm not in self.standing:
                self._hidden.add(alarm)
        elif change in (Change.RAISED, Change.SUPPRESSED):
            self._hidden.discard(alarm)
            shelved = change is Change.SUPPRESSED
            renews = not shelved and not message.is_drill and self._follows(message)
            renew_at = now + self.output.renew_after if renews else inf
            if renew_at < inf and message.details.restored:
                renew_at = self._last_renewed(alarm, now) + self.output.renew_after
            self.standing[alarm] = Standing(message, happened, renew_at, shelved)
        elif change is Change.CLEARED:
            self._hidden.discard(alarm)
            self.standing.pop(alarm, None)
        elif change is Change.SHELVED and alarm in self.standing:
            self.standing[alarm].shelved = True
        return not hidden

    def _last_renewed(self, alarm: AlarmId, now: float) -> float:
        """For a restored alarm. What was sent before the restart may have expired since."""
        times = [told.happened for (_, each), told in self.told.items() if each == alarm]
        times += [each.happened for each in self.deliveries() if each.message.alarm == alarm]
        return max((-inf if time is None else time for time in times), default=now)

    def _follows(self, message: AlarmMessage) -> bool:
        return self.output.follows(message.alarm.name, message.alarm.source, message.severity)

    def _delay(self, message: AlarmMessage, to: Recipient) -> float | None:
        """How long from now it is to be sent to them, or None for never."""
        if message.change not in self.output.CHANGES:
            return None
        lane = (to.address, message.alarm)
        # Whoever was told of an alarm hears of its end, even if its severity has changed since.
        delay = to.delay_for(message) if self._follows(message) else None
        if delay is None:
            return 0.0 if message.change is not Change.RAISED and lane in self.told else None
        if not message.details.restored or self.output.RESTORES_ALL:
            return delay
        if any(waiting.raises for waiting in self.lanes.get(lane, ())):
            return None
        if not self.output.REMEMBERS:  # the restart may have cut a siren's program short
            return None if message.details.acknowledged else delay
        if lane in self.told or (message.details.acknowledged and (delay or not self.restored)):
            return None
        return delay

    def _renew(self, now: Moment) -> None:
        for alarm, standing in list(self.standing.items()):
            if standing.renew_at <= now.monotonic:
                self.add(_renewal(standing.message, now), now)
                self.standing[alarm].shelved = standing.shelved

    def _outdated(self, lane: list[Delivery], now: float) -> Outcome | None:
        """Why the first of a lane is no longer worth sending, if it is not."""
        first, later = lane[0], lane[1:]
        if not later or (first.message.is_drill and first.raises):
            return None
        is_renewed = first.raises and later[0].raises and self.output.REMEMBERS
        if is_renewed or (first.failures and any(each.raises for each in later)):
            return Outcome.REPLACED
        if self.output.STALE_S is None:
            return Outcome.GIVEN_UP if first.refusals else None
        is_stale = first.failures or now - first.queued > self.output.STALE_S
        return Outcome.REPLACED if is_stale and first.message.change is not Change.CLEARED else None

    def _still(self, delivery: Delivery) -> AlarmMessage | None:
        """The worst other hazard that is raised, of whatever severity, among those they follow."""
        if not is_hazard(delivery.message.alarm):
            return None
        others = [
            standing.message
            for alarm, standing in self.standing.items()
            if alarm != delivery.message.alarm and self._concerns(alarm, delivery.to)
        ]
        return max(others, key=lambda message: RANK[message.severity], default=None)

    def _concerns(self, alarm: AlarmId, to: Recipient) -> bool:
        named = any(each.filter.names(alarm.name) for each in to.subscriptions)
        return is_hazard(alarm) and named and self.output.filter.names(alarm.name)

    def _note_told(self, delivery: Delivery) -> None:
        if delivery.text is None:
            lane = (delivery.to.address, delivery.message.alarm)
            self.told[lane] = Told(delivery.message, delivery.happened)
            if is_hazard(delivery.message.alarm):
                self.warned.add(delivery.to.address)

    def _finish(self, delivery: Delivery, outcome: Outcome) -> None:
        key = (delivery.to.address, delivery.message.alarm)
        delivery.outcome = outcome
        if outcome is Outcome.SENT or not delivery.held:
            self.journal.append((delivery, outcome))
        lane = self.lanes.get(key, [])
        is_raised_anew = outcome is Outcome.REPLACED and len(lane) > 1
        if delivery.message.change is Change.CLEARED and not is_raised_anew:
            self.told.pop(key, None)
        if delivery in lane:
            lane.remove(delivery)
            if not lane:
                del self.lanes[key]


def _happened(message: AlarmMessage, now: Moment) -> float | None:
    if not message.details.restored:
        return now.monotonic
    raised = stated_time(message)
    if raised is None or now.trust is ClockTrust.UNTRUSTED:
        return None
    return min(raised - now.offset, now.monotonic)


def _renewal(old: AlarmMessage, now: Moment) -> AlarmMessage:
    """It says that the alarm still stands, and does not pass off its old readings as new."""
    readings = (old.details.readings or {}).items()
    details = AlarmDetails(
        reason=old.details.reason or "it is still raised",
        probability=old.details.probability,
        limit=old.details.limit,
        readings={name: replace(last, quality=Quality.MISSING) for name, last in readings},
    )
    id = f"{crc32(old.id.encode()):08x}{int(now.wall) & 0xFFFFFFFF:08x}"
    return old._replace(details=details, time=now.wall, trust=now.trust, id=id)


def _priority(delivery: Delivery) -> tuple[bool, int, int, int, bool]:
    """Of equals, `min` gives the one whose lane is oldest."""
    if is_hazard(delivery.message.alarm):
        tier = 0 if delivery.raises else 2
    else:
        tier = 1 if delivery.text else 3 if delivery.raises else 4
    rank = RANK[delivery.message.severity]
    return delivery.failures >= _HOPELESS, tier, -rank, delivery.failures, not delivery.to.officer
