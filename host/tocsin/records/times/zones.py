"""Time zones as files and people name them, and local clocks that go forward and back."""

import re
from collections.abc import Callable, Sequence
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

Zone = float | str  # seconds east of UTC, or a place whose clocks change

# Hours east. Where an abbreviation has several meanings, this is the one that the USGS gives it.
_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2}
_HOURS |= {"MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11}
_HOURS |= {"NZST": 12, "NZDT": 13, "AST": -4, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6}
_HOURS |= {"CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8}
_HOURS |= {"HST": -10, "GST": 10, "SST": -11}
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+\u2212]) ?(0?\d|1[0-4])(?::?([0-5]\d))?", re.I)
_IN_A_NAME = re.compile(r"(?:UTC|GMT) ?[-+][\d:]+|[A-Za-z]+/[A-Za-z_/]+|[A-Za-z]{3,4}(?=\W*$)")
_IN_A_PREAMBLE = re.compile(r"\W*(?:time ?zone|zeitbezug|zeitzone|tz)\b[\s:=]*(\S.*)", re.I)


def parse_zone(text: str) -> Zone | None:
    text = text.strip()
    if text.upper() in _HOURS:
        return _HOURS[text.upper()] * 3600.0
    if found := _OFFSET.fullmatch(text):
        return (1 if found[1] == "+" else -1) * (int(found[2]) * 3600.0 + int(found[3] or 0) * 60)
    try:
        return ZoneInfo(text).key if "/" in text else None
    except (KeyError, ValueError, OSError):
        return None


def zone_in_name(name: str) -> str | None:
    """In "Time (UTC+1)" or "time_utc"."""
    found = _IN_A_NAME.findall(" ".join(re.findall(r"\S+", re.sub(r"_(?=\w{3,4}$)", " ", name))))
    named = (zone for zone in found if re.search(rf"(?<![A-Za-z]){re.escape(zone)}", name))
    return next((zone for zone in named if parse_zone(zone) is not None), None)


def zone_in_preamble(rows: Sequence[Sequence[str]]) -> str | None:
    stated = (_IN_A_PREAMBLE.fullmatch(" ".join(row).strip()) for row in rows)
    return next((zone_in_name(found[1]) or found[1] for found in stated if found), None)


def offsets_in(zone: Zone, local: Array, place: Callable[[int], str], notes: list[str]) -> Array:
    """Seconds east of UTC at each local time. `local` is in the file's order, which is all that
    tells apart the two passes through the hour when the clocks go back."""
    if not isinstance(zone, str):
        return np.full(len(local), zone)
    whole = np.floor(local).astype(np.int64)
    clock = pl.Series(whole * 1000).cast(pl.Datetime("ms")).dt
    try:
        first, second = (
            whole - clock.replace_time_zone(zone, ambiguous=w, non_existent="null").dt.epoch("s")
            for w in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise TocsinError(f"the time zone {zone!r} is unknown; give one like +01:00") from None
    offsets, later = np.array(first, float), np.array(second, float)
    if len(skipped := np.flatnonzero(np.isnan(offsets))):
        raise TocsinError(
            f"{place(skipped[0])}: the clocks of {zone} skipped this time; if the logger keeps "
            "one offset all year, give that, such as --timezone +01:00"
        )
    twice = np.flatnonzero(offsets != later)[:: 1 if local[0] <= local[-1] else -1]
    nights = (whole[twice] + 43200) // 86400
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
