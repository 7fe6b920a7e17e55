"""Finds the columns that say when each row was read, and reads them as seconds since 1970 UTC."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tocsin.records.names import words_of
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Sheet
from tocsin.records.times.parse import (
    has_time_of_day,
    is_date,
    is_epoch,
    is_packed_date,
    is_time_of_day,
    order_in,
    parse_times,
)
from tocsin.records.times.zones import (
    is_windows_name,
    offsets_in,
    parse_zone,
    unchanged_offset,
    unknown_zone_in_name,
    zone_in_name,
)
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

_WORDS = "time|date|datum|zeit|fecha|hora|heure|tijd|czas"
_NAMES = re.compile(  # of a name's letters, with any zone or unit
    f"(({_WORDS})(and|und|et|y)?({_WORDS}|uhrzeit)?|timestamps?|ts|dt|epoch|unix(time(stamp)?)?"
    "|uhrzeit|zeit(stempel|punkt)|tidspunkt|tijdstip|datae?h?ora|messdatum|hhmm(ss)?"
    "|(yyyy|aaaa|jjjj)mm(dd|jj|tt)(hh)?(mm|mn)?)(utc|gmt|local|lst|s|ms)?"
)
_PARTS = (
    "year|yr|yy|yyyy|jahr|jaar|année|annee|año|ano|anno",
    "month|mon?|mnth|mm|monat|maand|mois|mes|mês|mese",
    "day|dy|dd|tag|dag|jour|d[ií]a|giorno",
    "hour|hr|hh|hh24|stunde|uur|heure|hora|ora",
    "minutes?|min|mi|mn|mm|minuto",
    "second|sec",
)
_HANDLING = re.compile("modif|updat|insert|receiv|download|retriev|publi", re.I)
_ZONE_NAMES = ("tzcd", "tz", "timezone", "utcoffset")
_COLUMNS_TO_LOOK_AT = 100


@dataclass(frozen=True, eq=False)
class UtcTimes:
    seconds: Array
    zone: str | None  # None where nothing states one, and UTC is assumed
    shifted: bool  # some clock was not on UTC
    notes: tuple[str, ...]


def is_time_name(name: str) -> bool:
    bare = re.sub(r"[(\[].*", "", name.replace(zone_in_name(name) or "\0", ""))
    return bool(_NAMES.fullmatch("".join(words_of(bare)).strip("#") or "".join(words_of(name))))


def zone_column(names: Sequence[str]) -> str | None:
    return next((name for name in names if "".join(words_of(name)) in _ZONE_NAMES), None)


def date_parts(names: Sequence[str]) -> list[str]:
    """Return the columns of the year, month and day, and of the hour and so on if there are any."""
    parts = _parts(names, _PARTS)
    return parts if len(parts) >= 3 else _day_of_year(names)


def _day_of_year(names: Sequence[str]) -> list[str]:
    parts = _parts(names, [_PARTS[0], "doy|yday|jday|day.?of.?year|julian.?day"])
    return parts if len(parts) == 2 else []


def _parts(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    parts: list[str] = []
    for pattern in patterns:
        found = [
            n for n in names if n not in parts and re.fullmatch(rf"({pattern})( \(.*\))?", n, re.I)
        ]
        if not found:
            break
        parts.append(found[0])
    return parts


def find_time_columns(sheet: Sheet, given: str | None) -> list[str]:
    """Return one column; or a date and a time of day; or a year, a month and so on."""
    names = list(sheet.headings)
    named = [name for name in names if is_time_name(name) or name == given]
    samples = {name: sheet.sample(name) for name in [*named, *names[:_COLUMNS_TO_LOOK_AT]]}
    hinted = [name for name in samples if name in named or re.search(_WORDS, name, re.I)]

    def holding(test: Callable[[str], object], among: Iterable[str]) -> list[str]:
        return [n for n in among if 2 * sum(map(bool, map(test, samples[n]))) > len(samples[n])]

    packable = [*hinted, *(n for n in names[:2] if not re.search("(id|no|nr|code)$", n, re.I))]
    dated = holding(is_date, samples) + holding(is_packed_date, packable)
    dated = _most_varied(sheet, sorted(dict.fromkeys(dated), key=lambda name: name not in named))
    midnights = holding(lambda cell: re.search(r"[ T]00:00(:00)?$", cell), dated)
    stamps = holding(lambda cell: has_time_of_day(cell) or is_epoch(cell), dated)
    parts = date_parts(names)
    days = [name for name in dated if name not in stamps or name in midnights][:1] or parts[:3]
    beside = [names[at + 1] for at in map(names.index, days[-1:]) if at + 1 < len(names)]
    beside = [name for name in beside if not sheet.frame[name].has_nulls()]
    clocks = holding(is_time_of_day, [name for name in (*named, *beside) if name in samples])[:1]
    hours = _parts([name for name in names if name not in days], _PARTS[3:])
    hours = hours or [name for name in named if name.lower() in ("time", "hhmm")]
    if not clocks and hours and _are_clock_digits(sheet.sample(hours[0])):
        clocks = hours
    if given in holding(is_time_of_day, samples):
        return [*days, given]
    split = [*days, *clocks] if days and clocks else []
    stamps = [name for name in stamps if not (split and name in midnights)]
    choices = (
        [name for name in stamps if name in named][:1],
        holding(is_epoch, named)[:1],
        split if set(split) & set(named) else [],
        stamps[:1] if not parts else [],
        split,
        days,
        named[:1],
    )
    found = next((choice for choice in choices if choice), [])
    return [given] if given in names and given not in found else found


def _are_clock_digits(cells: list[str]) -> bool:
    """Accept 13, 1330, 133000 or 13.30. With no half past beside it, 13.50 may be a decimal."""
    minutes = {cell[-3:] for cell in cells}
    is_decimal = ".50" in minutes and ".30" not in minutes
    return not is_decimal and all(re.fullmatch(r"\d{1,6}|\d\d?\.[0-5]\d", cell) for cell in cells)


def _most_varied(sheet: Sheet, names: list[str]) -> list[str]:
    """Leave out dates of handling, and those that are alike on every row, if there is another."""
    varied = [name for name in names if sheet.frame[name].head(5000).drop_nulls().n_unique() > 1]
    varied = [name for name in varied if not _HANDLING.search(name)]
    return [name for name in names if name in varied or is_time_name(name)] if varied else names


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
    parts = list(map(sheet.text, columns))
    if _day_of_year(columns):
        days = (parts[0] + " " + parts[1]).str.to_date("%Y %j", strict=False)
        parts[:2] = [days.cast(pl.String).fill_null(parts[0] + " day " + parts[1])]
    elif date_parts(columns):
        year, month, day = parts[:3]
        parts[:3] = [year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2)]
    date, *clock = parts
    if len(clock) == 1 and clock[0].str.contains(r"^\d{1,6}$").all():  # 13, 1300 or 130000
        hours = clock[0].cast(pl.Int32).le(24).all()
        digits = 6 if clock[0].str.contains(r"\d{5}").any() else 4
        clock = [clock[0] + ":00" if hours else clock[0].str.zfill(digits)]
    elif clock and clock[0].str.contains("^--:--$").all():
        clock = []
    if clock:
        date = date.str.replace(r"[ T]00:00(:00)?$", "")
    for gap, part in zip(" ::", clock, strict=False):
        date = date + gap + part.fill_null("?").str.zfill(2)
    return date.alias(" and ".join(columns))


def sheet_times(sheet: Sheet, columns: list[str], options: ReadOptions) -> UtcTimes:
    order = order_in(f"{columns[0]} {sheet.headings[columns[0]].unit}") or sheet.date_order
    clock = parse_times(time_cells(sheet, columns), options.date_order or order, sheet.place)
    offsets, notes = clock.offsets, list[str]()
    zones = [] if np.isnan(offsets).all() else ["the offsets that they give"]
    labels = [*columns, *(sheet.headings[name].unit or "" for name in columns)]
    stated = next(filter(None, map(zone_in_name, labels)), sheet.zone)
    stated = stated or next(filter(None, map(unknown_zone_in_name, columns)), None)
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
    if is_windows_name(name) and (offset := unchanged_offset(zone, shown)) is not None:
        notes.append(f"{sheet.path}: its clock ignored daylight saving; kept its first offset")
        zone = offset
    return offsets_in(zone, shown, lambda at: sheet.place(rows[at]), notes)
