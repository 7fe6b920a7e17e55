"""How far a channel is believed after its screen's verdicts, and what that means for alarms."""

from tocsin_edge.core.portable.alarms import Demand, Evidence
from tocsin_edge.core.portable.history import History
from tocsin_edge.core.portable.verdicts import Verdict

FAILURES_TO_FAULT = 3  # in a row


class Belief:
    def __init__(self) -> None:
        self.unconfirmed = False  # a leap is waiting, or is in use and may yet be belied
        self.distrusted = False  # nothing that it says can be believed: a sensor fault
        self.belied = False  # the reading before was wrong; true for one step
        self.borne_out = False  # it was right, and this one leaps again; likewise
        self.failures = 0  # readings that were refused since one was believed

    def note(self, verdict: Verdict, belied: bool) -> None:
        self.belied = belied
        self.borne_out = self.unconfirmed and verdict is Verdict.UNCONFIRMED
        if verdict is Verdict.FALL or verdict is Verdict.IMPOSSIBLE:
            self.failures = min(self.failures + 1, FAILURES_TO_FAULT)
            if verdict is Verdict.FALL or self.failures == FAILURES_TO_FAULT:
                self.distrusted = True
            return
        self.unconfirmed = verdict is Verdict.UNCONFIRMED or verdict is Verdict.WAITING
        self.distrusted = False
        if verdict is Verdict.BELIEVED:
            self.failures = 0

    def end_step(self) -> None:
        self.belied = self.borne_out = False

    def is_blind(self, now: float, history: History) -> bool:
        """Whether an alarm that watches this channel must not clear."""
        return self.distrusted or history.is_missing(now)

    def evidence(self, now: float, history: History, of_others: Evidence) -> Evidence:
        in_doubt = self.unconfirmed and not history.is_missing(now)
        return with_channel(of_others, self.belied, self.borne_out, in_doubt)

    def is_faulty(self, was_faulty: bool, silence: Demand) -> bool:
        """`silence` is the demand that the channel's `Liveness` makes."""
        return self.distrusted or silence is Demand.ON or (was_faulty and silence is Demand.UNKNOWN)


def with_channel(evidence: Evidence, belied: bool, borne_out: bool, in_doubt: bool) -> Evidence:
    """The evidence for an alarm, once one more channel that it rests on is counted."""
    if belied or evidence is Evidence.BELIED:
        return Evidence.BELIED
    if borne_out or evidence is Evidence.DOUBTED_ANEW:
        return Evidence.DOUBTED_ANEW
    return Evidence.DOUBTED if in_doubt else evidence
