"""What a message tells a person. One change of an alarm can mean several different things."""

from enum import StrEnum

from tocsin_edge.core.portable.alarms import Change, Source
from tocsin_edge.wording.notice import Notice


class News(StrEnum):
    """Each value is a template's `state`, and a phrase in each language."""

    RAISED = "raised"
    REPEATED = "repeated"  # it sounds again, since an acknowledgement has ended
    CLEARED = "cleared"  # the all-clear: the readings are back, and no other hazard is raised
    EASED = "eased"  # the readings are back, but another hazard is still raised
    WITHDRAWN = "withdrawn"  # a false alarm
    ENDED = "ended"  # by an operator or a new config, so nobody has seen the danger pass
    ACKNOWLEDGED = "acknowledged"
    SHELVED = "shelved"
    FAULT = "fault"
    FAULT_CLEARED = "fault_cleared"
    DRILL = "drill"
    DRILL_ENDED = "drill_ended"


def news_in(notice: Notice) -> News:
    message, details = notice.message, notice.message.details
    raised = message.change is Change.RAISED
    if message.change is Change.ACKNOWLEDGED:
        return News.ACKNOWLEDGED
    if not raised and message.change is not Change.CLEARED:
        return News.SHELVED
    if message.is_drill:
        return News.DRILL if raised else News.DRILL_ENDED
    if message.alarm.source is Source.FAULT:
        return News.FAULT if raised else News.FAULT_CLEARED
    if raised:
        return News.REPEATED if details.reason and notice.earlier else News.RAISED
    if details.withdrawn:
        return News.WITHDRAWN
    if details.reason:
        return News.ENDED
    return News.EASED if notice.still else News.CLEARED
