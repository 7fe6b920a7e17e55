"""A time that comes round, as "12:00", "Sat 12:00" or "first Mon 12:00"."""

import re
from datetime import datetime, timedelta
from typing import Annotated

from tocsin_edge.base.errors import TocsinError

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WEEKS = ("first", "second", "third", "fourth")
_FORM = rf"(?:(?:({'|'.join(_WEEKS)}) )?([a-z]{{3,9}}) )?([01]?\d|2[0-3]):([0-5]\d)"


def _parse(text: str) -> tuple[int | None, int | None, int, int]:
    """The week of the month and the day of the week, both from 0, then the hour and minute."""
    found = re.fullmatch(_FORM, " ".join(text.lower().split()).removeprefix("daily "))
    days = [n for n, day in enumerate(_DAYS) if found and found[2] and day.startswith(found[2])]
    if not found or (found[2] and not days):
        raise TocsinError(
            f'{text!r} is not a time; write it like "12:00", "Sat 12:00" or "first Mon 12:00"'
        )
    week = _WEEKS.index(found[1]) if found[1] else None
    return week, days[0] if days else None, int(found[3]), int(found[4])


def _checked(text: str) -> str:
    text = re.sub(r"(:\d\d):00$", r"\1", text)  # TOML's own 12:00:00
    _parse(text)
    return text


Timetable = Annotated[str, _checked]


def due(timetable: str, now: datetime, within: float) -> str | None:
    """The date of the occasion, if one began at most `within` seconds before this local time."""
    week, day, hour, minute = _parse(timetable)
    start = now.replace(hour=hour, minute=minute, second=0, microsecond=0)
    if start > now:
        start -= timedelta(days=1)
    on_the_day = day in (None, start.weekday()) and week in (None, (start.day - 1) // 7)
    return f"{start:%Y-%m-%d}" if on_the_day and (now - start).total_seconds() <= within else None
