"""Finds the columns that say when each row was read, and reads them as seconds since 1970 UTC."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.records.names import words_of
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Sheet
from tocsin.records.times.parse import has_time_of_day, is_date, is_epoch, parse_times
from tocsin.records.times.zones import offsets_in, parse_zone, zone_in_name
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

_NAMES = re.compile(  # of a name's letters, with any zone or unit
    "(timestamp|datetime|dateandtime|time|date|ts|epoch|unix(time(stamp)?)?|datum|(uhr)?zeit"
    "|zeitstempel|fecha|hora|heure)(utc|gmt|local|s|ms)?"
)
_PARTS = ("year|yr|yyyy", "month|mon?", "day|dy|dd", "hour|hr|hh", "minute|min", "second|sec")
_ZONE_NAMES = ("tzcd", "tz", "timezone", "utcoffset")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?\s?([a-z]{1,4}|[-+][\d:]+)?", re.I)
_COLUMNS_TO_LOOK_AT = 100


@dataclass(frozen=True, eq=False)
class UtcTimes:
    seconds: Array
    zone: str | None  # None where nothing states one, and UTC is assumed
    shifted: bool  # some clock was not on UTC
    notes: tuple[str, ...]


def is_time_name(name: str) -> bool:
    bare = re.sub(r"[(\[].*", "", name.replace(zone_in_name(name) or "\0", ""))
    return bool(_NAMES.fullmatch("".join(words_of(bare)) or "".join(words_of(name))))


def zone_column(names: Sequence[str]) -> str | None:
    return next((name for name in names if "".join(words_of(name)) in _ZONE_NAMES), None)


def find_time_columns(sheet: Sheet, given: str | None) -> list[str]:
    names = list(sheet.headings)
    named = [name for name in names if is_time_name(name) or name == given]
    samples = {name: sheet.sample(name) for name in [*named, *names[:_COLUMNS_TO_LOOK_AT]]}

    def holding(test: Callable[[str], object], among: Sequence[str]) -> list[str]:
        return [n for n in among if 2 * sum(map(bool, map(test, samples[n]))) > len(samples[n])]

    days = holding(lambda cell: is_date(cell) or re.fullmatch(r"(19|20)\d{6}", cell), named)
    stamps, dated = holding(has_time_of_day, named), holding(is_date, list(samples))
    parts = _parts(names)
    clocks = holding(_TIME_OF_DAY.fullmatch, named) or holding(str.isdigit, _hours(names, named))
    clocks = [name for name in clocks if name not in days and not is_epoch(samples[name][0])]
    midnights = holding(lambda cell: re.search(r"[ T]00:00(:00)?$", cell), stamps)
    any_clocks = holding(_TIME_OF_DAY.fullmatch, list(samples))
    timed = [name for name in stamps if not (clocks and name in midnights)]
    unnamed_days = [name for name in dated if name not in holding(has_time_of_day, [name])]
    choices = (
        timed[:1],
        holding(is_epoch, named)[:1],
        (days or unnamed_days)[:1] + clocks[:1] if days or (unnamed_days and clocks) else [],
        parts,
        unnamed_days[:1] + any_clocks[:1] if unnamed_days and any_clocks else [],
        dated[:1],
        named[:1],
    )
    found = next((choice for choice in choices if choice), [])
    if given in names and given not in found:
        return [*(days or unnamed_days)[:1], given] if given in any_clocks else [given]
    return found


def _parts(names: Sequence[str]) -> list[str]:
    parts = []
    for pattern in _PARTS:
        if not (found := [name for name in names if re.fullmatch(pattern, name, re.I)]):
            break
        parts.append(found[0])
    return parts if len(parts) >= 3 else []


def _hours(names: Sequence[str], named: Sequence[str]) -> list[str]:
    hours = [name for name in names[:_COLUMNS_TO_LOOK_AT] if re.fullmatch(_PARTS[3], name, re.I)]
    return [*hours, *(name for name in named if name.lower() == "time")]


def own_time_columns(sheet: Sheet, columns: list[str]) -> list[str]:
    """Which of a table's time columns are this file's."""
    present = [name for name in columns if name in sheet.headings]
    if len(present) < 2:
        return present
    own = find_time_columns(sheet, None)
    return own if own and set(own) <= set(present) else present


def time_cells(sheet: Sheet, columns: list[str]) -> pl.Series:
    if not columns:
        return pl.repeat(None, len(sheet), dtype=pl.String, eager=True)
    if len(columns) == 1:
        return sheet.cells(columns[0])
    first, *others = map(sheet.text, columns)
    if len(others) == 1:
        clock = others[0]
        if clock.str.contains(r"^\d{1,4}$").all():  # 13, or 1300
            hours = clock.cast(pl.Int32).le(24).all()
            clock = clock + ":00" if hours else clock.str.zfill(4)
        first = first.str.replace(r"[ T]00:00(:00)?$", "") + " " + clock.fill_null("?")
    else:
        for gap, part in zip("-- ::", others, strict=False):
            first = first + gap + part.fill_null("?").str.zfill(2)
    return first.alias(" and ".join(columns))


def sheet_times(sheet: Sheet, columns: list[str], options: ReadOptions) -> UtcTimes:
    clock = parse_times(time_cells(sheet, columns), options.date_order, sheet.place)
    offsets, notes = clock.offsets, list[str]()
    zones = [] if np.isnan(offsets).all() else ["the offsets that they give"]
    stated = next(filter(None, map(zone_in_name, columns)), sheet.zone)
    if stated and parse_zone(stated) is None and options.timezone:
        stated = None
    sources: list[tuple[str | None, Array | bool]] = [(stated, True), (options.timezone, True)]
    if column := zone_column(list(sheet.headings)):
        cells = sheet.text(column)
        kinds = cells.drop_nulls().unique(maintain_order=True).head(100)
        sources[:0] = [(kind, cells.eq_missing(kind).to_numpy()) for kind in kinds]
    for name, where in sources:
        if name and len(rows := np.flatnonzero(np.isnan(offsets) & where)):
            offsets[rows] = _offsets(sheet, name, clock.shown[rows], rows, notes)
            zones.append(name)
    unstated = np.isnan(offsets)
    if unstated.all():
        return UtcTimes(clock.shown, None, False, ())
    offsets[unstated] = 0.0
    if offsets.any() and unstated.any():
        raise TocsinError(
            f"{sheet.place(int(unstated.argmax()))}: this time states no zone, and others do; "
            "give it with --timezone"
        )
    shifted = bool(offsets.any())
    return UtcTimes(
        clock.shown - offsets, ", ".join(zones) if shifted else "UTC", shifted, (*notes,)
    )


def _offsets(sheet: Sheet, name: str, shown: Array, rows: Array, notes: list[str]) -> Array:
    zone = parse_zone(name)
    if zone is None:
        raise TocsinError(
            f"{sheet.place(rows[0])}: the time zone {name!r:.40} is unknown; write it like "
            "--timezone Europe/Berlin or --timezone +01:00"
        )
    return offsets_in(zone, shown, lambda at: sheet.place(rows[at]), notes)
