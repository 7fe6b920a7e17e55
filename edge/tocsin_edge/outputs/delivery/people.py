"""An outbox for texts to people, who need the news as it now is and not every step of it.

- The worst of several alarms on one channel replaces the lesser ones.
- There is one all-clear, when the last hazard ends, for everyone who was warned.
- A false alarm is withdrawn only for those who got it.
- An escalation ends when someone acknowledges the alarm, and moves on at once if a text fails.
"""

from collections.abc import Collection

from tocsin_edge.base.times import Moment
from tocsin_edge.core.alarms.messages import AlarmMessage
from tocsin_edge.core.portable.alarms import AlarmId, Change
from tocsin_edge.outputs.base import Recipient
from tocsin_edge.outputs.delivery.outbox import Delivery, Outbox, Outcome, is_hazard
from tocsin_edge.wording.notice import RANK, Notice

_SAME_RISE_S = 600.0  # a lesser alarm that comes any later is news, and may be another flood
_NEWS_FOR_S = 86400.0
_DRILL_NEWS_FOR_S = 3600.0


class PeopleOutbox(Outbox):
    _alarms_told: Collection[AlarmId] = ()  # so that `take` need not search `told` for each lane

    def add(self, message: AlarmMessage, now: Moment) -> list[Delivery]:
        for lane in [lane for (_, alarm), lane in self.lanes.items() if alarm == message.alarm]:
            for waiting in lane[:]:
                if _ends_the_wait(message, waiting):
                    self._finish(waiting, Outcome.REPLACED)
        return super().add(message, now)

    def take(self, now: Moment) -> Delivery | None:
        self._alarms_told = {alarm for _, alarm in self.told if is_hazard(alarm)}
        return super().take(now)

    def sent(self, delivery: Delivery, notice: Notice, now: float) -> None:
        super().sent(delivery, notice, now)
        if _ends_hazard(delivery.message) and notice.still is None:
            self._close(delivery)

    def failed(self, delivery: Delivery, error: str, refused: bool, now: float) -> None:
        super().failed(delivery, error, refused, now)
        alarm = delivery.message.alarm
        if delivery.raises and delivery.failures == 1 and delivery.to.officer:
            held = [each for each in self.deliveries() if each.held and each.message.alarm == alarm]
            if held:
                min(held, key=lambda each: each.due).due = now

    def _delay(self, message: AlarmMessage, to: Recipient) -> float | None:
        delay, lane = super()._delay(message, to), (to.address, message.alarm)
        if message.is_drill and delay is not None:
            return 0.0
        if message.change is not Change.CLEARED or delay == 0:
            return delay
        is_owed = to.address in self.warned and self._concerns(message.alarm, to)
        return 0.0 if is_owed or lane in self.told or lane in self.lanes else None

    def _outdated(self, lane: list[Delivery], now: float) -> Outcome | None:
        first, message = lane[0], lane[0].message
        if message.is_drill:
            # Beside a real warning, "the test is over" would be taken for its end.
            if first.text is None and any(map(is_hazard, self.standing)):
                return Outcome.REPLACED
            if now - first.queued > _DRILL_NEWS_FOR_S:
                return Outcome.GIVEN_UP
        elif now - first.queued > _NEWS_FOR_S and not (first.raises and len(lane) == 1):
            return Outcome.GIVEN_UP
        if len(lane) > 1 and (lane[1].raises or lane[1].message.details.withdrawn):
            return Outcome.REPLACED
        if first.raises and self._has_had_worse(first, has_ended=len(lane) > 1):
            return Outcome.REPLACED
        if _ends_hazard(message) and not self._needs_end(first):
            return Outcome.REPLACED
        return super()._outdated(lane, now)

    def _needs_end(self, end: Delivery) -> bool:
        if still := self._still(end):
            was_told = (end.to.address, end.message.alarm) in self.told
            return was_told and end_is_news(end.message, still)
        return end.to.address in self.warned or not end.message.details.withdrawn

    def _has_had_worse(self, delivery: Delivery, has_ended: bool) -> bool:
        message = delivery.message
        if not is_hazard(message.alarm) or not _channel(message):
            return False
        since = None  # a lesser alarm from before a restart is not new
        if delivery.happened is not None and not message.details.restored:
            since = delivery.happened - _SAME_RISE_S
        for alarm in self._alarms_told:
            told, standing = self.told.get((delivery.to.address, alarm)), self.standing.get(alarm)
            if not told or RANK[told.message.severity] <= RANK[message.severity]:
                continue
            is_in_force = has_ended or (standing is not None and not standing.shelved)
            is_same_rise = since is None or (told.happened is not None and told.happened >= since)
            if _channel(told.message) == _channel(message) and is_in_force and is_same_rise:
                return True
        return False

    def _close(self, last: Delivery) -> None:
        """They have been told that no hazard is left, which need not be said for each alarm."""
        address = last.to.address
        self.warned.discard(address)
        for key, lane in list(self.lanes.items()):
            is_end = key[0] == address and len(lane) == 1 and _ends_hazard(lane[0].message)
            says_more = key in self.told and _manner(lane[0].message) != _manner(last.message)
            if is_end and not says_more:
                self._finish(lane[0], Outcome.REPLACED)


def end_is_news(end: AlarmMessage, still: AlarmMessage) -> bool:
    """Whether people need to hear that one hazard has ended while another is still raised."""
    is_another_false_alarm = bool(end.details.withdrawn) and _channel(end) != _channel(still)
    return RANK[end.severity] > RANK[still.severity] or is_another_false_alarm


def _ends_the_wait(message: AlarmMessage, waiting: Delivery) -> bool:
    if message.change is Change.SHELVED:
        return waiting.raises
    return waiting.held and message.change in (Change.ACKNOWLEDGED, Change.CLEARED)


def _ends_hazard(message: AlarmMessage) -> bool:
    return message.change is Change.CLEARED and is_hazard(message.alarm)


def _manner(message: AlarmMessage) -> tuple[bool, bool]:
    return bool(message.details.withdrawn), bool(message.details.reason)


def _channel(message: AlarmMessage) -> str | None:
    return next(iter(message.details.readings or ()), None)
