"""When the sender of a link speaks: seldom while all is calm, and at once when there is news."""

from math import inf

ANSWER_WITHIN_S = 60.0  # a call must come this soon after the update that it answers
TOGETHER_S = 60.0  # readings this close in time share a record
# How much of a full budget each kind of frame must leave for more pressing ones.
ALARM_RESERVE, ROUTINE_RESERVE, BACKLOG_RESERVE = 0.0, 0.25, 0.5
STEADY_SHARE = 0.75  # of an hour's time on air; the rest can be spent in a burst
_SHARE_OF_VALUE = 0.05


class AirBudget:
    """Keeps a radio within its duty cycle, over any hour."""

    def __init__(self, duty_cycle: float, airtime: float) -> None:
        self._rate = STEADY_SHARE * duty_cycle
        self._full = (1 - STEADY_SHARE) * duty_cycle * 3600
        self._airtime = airtime
        self._left = self._full
        self._counted_to = -inf

    def spend(self, now: float, reserve: float) -> bool:
        """Pay for one frame, if that leaves the reserve."""
        self._left = min(self._full, self._left + (now - self._counted_to) * self._rate)
        self._counted_to = now
        if self._left - self._airtime < reserve * self._full:
            return False
        self._left -= self._airtime
        return True


class Unsent:
    """What one channel has read since it was last sent."""

    def __init__(self, summed: bool, change: float, every: float, fastest: float) -> None:
        """`change` is how far it must move to be news. At 0, a twentieth of its value."""
        self.summed = summed
        self._change, self._every, self._fastest = change, every, fastest
        self.waiting = False
        self.value = 0.0  # the last reading, or the sum of the increments
        self.time = -inf
        self._sent = 0.0
        self._sent_time = -inf  # when the value that was last sent was read
        self._sent_at = -inf

    def add(self, time: float, value: float) -> None:
        if self.summed:
            self.value += max(value, 0.0)
        elif time >= self.time:
            self.value = value
        else:
            return
        self.time = max(self.time, time)
        # Records tell whole seconds, and a second amount at one time would pass for a repeat.
        self.waiting = not self.summed or self.time >= self._sent_time + 1

    def is_news(self) -> bool:
        moved = abs(self.value - self._sent)
        if not self.waiting or moved == 0:
            return False
        if self._change > 0:
            return moved >= self._change * 0.999
        return moved >= abs(self._sent) * _SHARE_OF_VALUE

    def is_due(self, now: float) -> bool:
        if self.is_news():
            return now - self._sent_at >= self._fastest
        return self.waiting and now - self._sent_at >= self._every

    def mark_sent(self, now: float) -> None:
        self.waiting = False
        self._sent, self._sent_time, self._sent_at = self.value, self.time, now


class Schedule:
    """When the next update is due. News is said again, since any frame may be lost."""

    def __init__(self, every: float, fastest: float, stagger: float) -> None:
        """`stagger` is a few seconds, and differs between links, so that they do not collide
        twice."""
        self._every, self._fastest, self._stagger = every, fastest, stagger
        self.due = -inf
        self._urgent = 3  # how many more updates to send in quick succession
        self._gap = stagger
        self._has_news = False

    def reserve(self) -> float:
        return ALARM_RESERVE if self._urgent > 0 else ROUTINE_RESERVE

    def alarm_changed(self) -> None:
        self.due = -inf
        self._urgent = 4
        self._gap = self._stagger

    def was_called(self) -> None:
        self.due = -inf
        self._urgent = max(self._urgent, 1)

    def note_news(self) -> None:
        self._has_news = True

    def sent(self, now: float, is_raised: bool) -> None:
        wait = self._every
        if is_raised or self._has_news:
            wait = self._fastest
        self._has_news = False
        self._urgent = max(self._urgent - 1, 0)
        if self._urgent > 0:
            wait = min(wait, self._gap)
            self._gap *= 3
        self.due = now + wait
