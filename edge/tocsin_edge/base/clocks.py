"""Where a gateway's time comes from. `now` drives timers; a `Moment` ties it to the calendar."""

import ctypes
import time
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import TIME_FIELD, Report
from tocsin_edge.base.times import ClockTrust, Moment, format_time, parse_time

_PLAUSIBLE = (1767225600.0, 4102444800.0)  # 2026 to 2100
_JUMP_S = 120.0
_TIME_ERROR = 5  # what adjtimex returns until something has synchronised the clock


class Clock(Protocol):
    def now(self) -> float: ...

    def time_of(self, report: Report) -> float:
        """Raises TocsinError if the report cannot be placed in time."""

    def moment(self) -> Moment: ...


class SystemClock:
    """Timers are monotonic: the wall clock of a gateway may start in 1970, and then jump."""

    def __init__(self, has_battery: bool = False) -> None:
        self._has_battery, self._boot = has_battery, ""
        with suppress(OSError):
            self._boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        self._adjtimex = getattr(ctypes.PyDLL(None), "adjtimex", lambda _: _TIME_ERROR)
        self._first_offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic()

    def time_of(self, report: Report) -> float:
        return time.monotonic()

    def moment(self) -> Moment:
        monotonic, wall = time.monotonic(), time.time()
        steady = self._has_battery and abs(wall - monotonic - self._first_offset) < _JUMP_S
        synchronised = 0 <= self._adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR
        trusted = (steady or synchronised) and _PLAUSIBLE[0] < wall < _PLAUSIBLE[1]
        return Moment(
            self._boot, monotonic, wall, ClockTrust.TRUSTED if trusted else ClockTrust.UNTRUSTED
        )


class ReadingsClock:
    """For simulation: time is whatever the last line said."""

    def __init__(self) -> None:
        self.last: float | None = None

    def now(self) -> float:
        return self.last or 0.0

    def time_of(self, report: Report) -> float:
        if report.time is None:
            raise TocsinError(f'it has no {TIME_FIELD!r}, which clock = "readings" needs')
        moment = parse_time(report.time)
        if self.last is not None and moment < self.last:
            raise TocsinError(
                f"its time, {format_time(moment)}, is before {format_time(self.last)}; "
                "rows must go from oldest to newest"
            )
        self.last = moment
        return moment

    def moment(self) -> Moment:
        return Moment("", self.now(), self.now(), ClockTrust.SIMULATED)
