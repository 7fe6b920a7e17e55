"""Time zones as files and people name them, and local clocks that go forward and back."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from tzlocal.windows_tz import win_tz

from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

Zone = float | str  # seconds east of UTC, or a place whose clocks change

# Hours east. Where an abbreviation has several meanings, this is the one that the USGS gives it.
_HOURS: dict[str, float] = {
    "Z": 0,
    "UTC": 0,
    "GMT": 0,
    "WET": 0,
    "WEST": 1,
    "BST": 1,
    "CET": 1,
    "CEST": 2,
}
_HOURS |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_HOURS |= {"NZST": 12, "NZDT": 13, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6}
_HOURS |= {"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8}
_HOURS |= {"HST": -10, "GST": 10, "SST": -11}
_HOURS |= {"UT": 0, "MET": 1, "MEST": 2, "AWST": 8, "ACST": 9.5, "ACDT": 10.5, "NST": -3.5}
_HOURS |= {"NDT": -2.5, "HKT": 8, "SGT": 8, "NPT": 5.75, "WIB": 7, "BRT": -3, "SAST": 2, "MSK": 3}
# Where a clock that is said to show both winter and summer time, as "CET/CEST" says, must be.
_PLACES = {"CET": "Europe/Berlin", "MEZ": "Europe/Berlin", "MET": "Europe/Berlin"}
_PLACES |= {"GMT": "Europe/London", "WET": "Europe/Lisbon", "EET": "Europe/Helsinki"}
_PLACES |= {"EST": "America/New_York", "CST": "America/Chicago", "MST": "America/Denver"}
_PLACES |= {"PST": "America/Los_Angeles", "AEST": "Australia/Sydney", "NZST": "Pacific/Auckland"}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+\u2212]?) ?(0?\d|1[0-4])(?::?([0-5]\d)|\.0)?", re.I)
_IN_A_NAME = re.compile(
    r"(?<![A-Za-z])(?:(?:UTC|GMT) ?[-+\u2212] ?[\d:]+|[A-Za-z]+/[A-Za-z_/]+|[A-Z]{2,4}\b"
    r"|[A-Za-z]{3,4}(?=\W*$)|(?<=\()[-+]\d\d:\d\d)"
)


def parse_zone(text: str) -> Zone | None:
    text = text.strip()
    names = text.upper().split("/")
    if all(name in _HOURS for name in names):
        hours = {_HOURS[name] for name in names}
        return (
            hours.pop() * 3600.0
            if len(hours) == 1
            else _PLACES.get(min(names, key=_HOURS.__getitem__))
        )
    if found := _OFFSET.fullmatch(text):
        sign = 1 if found[1] in ("", "+") else -1
        return sign * (int(found[2]) * 3600.0 + int(found[3] or 0) * 60)
    if re.fullmatch(r"-?\d{3,5}", text) and int(text) % 900 == 0:  # seconds
        return float(text)
    if place := win_tz.get(text.replace(" Daylight ", " Standard ")):
        seasons = (ZoneInfo(place).utcoffset(datetime(2024, month, 1)) for month in (1, 7))
        return (
            max(filter(None, seasons), default=timedelta()).total_seconds()
            if " Daylight " in text
            else place
        )
    try:
        return ZoneInfo(text).key if "/" in text else None
    except (KeyError, ValueError, OSError):
        return None


def is_windows_name(text: str) -> bool:
    return text.strip() in win_tz


def zone_in_name(name: str) -> str | None:
    """Find the zone in "Time (UTC+1)" or "time_utc"."""
    found = _IN_A_NAME.findall(" ".join(re.sub(r"_(?=\w{3,4}$)", " ", name).split()))
    return next((zone for zone in found if parse_zone(zone) is not None), None)


def unknown_zone_in_name(name: str) -> str | None:
    """Find what can only be a zone, as in "Time (IST)". LST and LDT just mean local time."""
    found = re.search(r"[(\[]((?!L[SD]T)[A-Z]{2,3}T)[)\]]", name)
    return found[1] if found else None


def unchanged_offset(zone: Zone, local: Array) -> float | None:
    """Return the first offset, if the times run straight through a change of the clocks.

    A logger is given its computer's zone when it is started, but it may then keep that offset."""
    if not isinstance(zone, str):
        return None
    earlier, later = _both_offsets(zone, local)
    twice = local[earlier != later]  # or never
    runs_through = np.isnan(earlier).any() or 0 < len(twice) == len(np.unique(twice))
    return float(np.nan_to_num(earlier[local.argmin()])) if runs_through else None


def _both_offsets(zone: str, local: Array) -> tuple[Array, Array]:
    """Return each time's offsets, which differ if it came twice, and are NaN if it never did."""
    whole = np.floor(local).astype(np.int64)
    clock = pl.Series(whole * 1000).cast(pl.Datetime("ms")).dt
    try:
        first, second = (
            whole - clock.replace_time_zone(zone, ambiguous=w, non_existent="null").dt.epoch("s")
            for w in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise TocsinError(f"the time zone {zone!r} is unknown; give one like +01:00") from None
    return np.array(first, float), np.array(second, float)


def offsets_in(zone: Zone, local: Array, place: Callable[[int], str], notes: list[str]) -> Array:
    """Seconds east of UTC at each local time. `local` is in the file's order, which is all that
    tells apart the two passes through the hour when the clocks go back."""
    if not isinstance(zone, str):
        return np.full(len(local), zone)
    offsets, later = _both_offsets(zone, local)
    if len(skipped := np.flatnonzero(np.isnan(offsets))):
        raise TocsinError(
            f"{place(skipped[0])}: the clocks of {zone} skipped this time; if the logger keeps "
            "one offset all year, give that, such as --timezone +01:00"
        )
    twice = np.flatnonzero(offsets != later)[:: 1 if local[0] <= local[-1] else -1]
    nights = (local[twice] + 43200) // 86400
    for night in np.unique(nights):
        rows = twice[nights == night]
        back = np.flatnonzero(np.diff(local[rows]) <= 0) + 1
        if len(back) > 1:
            raise TocsinError(
                f"{place(rows[back[1]])}: the clocks went back here, and the rows are not in the "
                "order that they were logged; restore it, or give the times their UTC offsets"
            )
        if len(back):
            offsets[rows[back[0] :]] = later[rows[back[0] :]]
        else:
            notes.append(f"{place(rows[0])}: this time came twice that night; took the first")
    return offsets
