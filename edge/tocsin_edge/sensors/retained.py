"""Messages that a broker has kept. One may be a minute old or a year old: MQTT does not say."""

import re
from collections.abc import Sequence
from contextlib import suppress

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import Report
from tocsin_edge.base.times import ClockTrust, Moment, parse_time

_ABSOLUTE = r"[0-9.]+|.*[T ].*(Z|[+-]\d\d(:?\d\d)?)"  # a time with no zone may be local


def with_ages(reports: Sequence[Report], now: Moment) -> list[Report]:
    """Those whose age is known for sure, each with that age. The others are no readings."""
    aged = []
    for report in reports:
        if now.trust is ClockTrust.TRUSTED and re.fullmatch(_ABSOLUTE, str(report.time)):
            with suppress(TocsinError):
                if (age := now.wall - parse_time(str(report.time))) >= 0:
                    aged.append(report._replace(age=age))
    return aged
