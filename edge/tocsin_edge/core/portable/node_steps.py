"""What a node does for one channel, in C and in MicroPython alike.

A gateway does these in `core.intake` and `core.recent`, which also convert, store and reorder
readings. The firmware's tests hold the two to the same alarms.
"""

from tocsin_edge.core.portable.belief import Belief
from tocsin_edge.core.portable.counters import AmountScreen, Counter
from tocsin_edge.core.portable.history import JUST_AFTER_S, History
from tocsin_edge.core.portable.screen import Screen
from tocsin_edge.core.portable.verdicts import Verdict

AnyScreen = Screen | AmountScreen | Counter


def take(now: float, raw: float, screen: AnyScreen, belief: Belief, history: History) -> None:
    verdict = screen.take(now, raw)
    belief.note(verdict, screen.belied)
    is_used = verdict is Verdict.BELIEVED or verdict is Verdict.UNCONFIRMED
    if screen.belied:
        history.withdraw(screen.value if is_used else history.last)
    if is_used:
        history.add(now, screen.value)


def release(now: float, screen: AnyScreen, history: History) -> None:
    """Use a leap that no reading has followed in time."""
    if now >= screen.deadline:
        screen.release()
        history.add(now, screen.value)


def sooner(now: float, due: float, time: float) -> float:
    return time if now < time < due else due


def next_expiry(now: float, due: float, history: History, since: float) -> float:
    """`due`, or a sooner time at which a silent channel is a step older, expires, or is a fault.

    `since` is when the node began to wait for its first reading.
    """
    due = sooner(now, due, history.ages_at(now))
    due = sooner(now, due, history.last_time + history._hold + JUST_AFTER_S)
    due = sooner(now, due, history.last_time + history._longest_silence + JUST_AFTER_S)
    return sooner(now, due, since + history._longest_silence + JUST_AFTER_S)
