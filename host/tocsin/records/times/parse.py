"""Reads a column of dates in any usual spelling, and never guesses the order of day and month.

The first cell not yet read gives a format, and polars reads every cell that fits it. A zone, a
weekday or "24:00" is a literal in that format, so even a mixed column takes only a few rounds.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from math import nan

import numpy as np
import polars as pl

from tocsin.records.times.zones import parse_zone
from tocsin_edge.base.errors import TocsinError
from tocsin_firmware.floats import Array

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_GAP = r"(?:st|nd|rd|th)?[-/.,\s年月]{1,3}"
_STAMP = re.compile(
    rf"""\s* (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{{0,6}}\.?,?\s+)?
    (?: (?P<a>\d{{4}}|\d\d?|{_MONTH}) {_GAP} (?P<b>\d\d?|{_MONTH}) {_GAP}
        (?P<c>\d{{4}}|\d\d?) [.日]?
      | (?P<packed>(?:18|19|20)\d\d[01]\d[0-3]\d) )
    (?: (?:[T,_:\s]{{1,3}}|\sat\s|\s-\s) (?P<H>\d\d?)
        (?: [:.h]? (?P<M>\d\d) (?: [:.]? (?P<S>\d\d) (?P<f>\.\d{{1,9}})? )? )?
        (?: \s{{0,2}} (?P<p>[ap]m) )?
        \s? (?P<zone>[a-z]{{1,4}} | (?:UTC|GMT)?\s?[-+]\d\d?:?(?:\d\d)?)? )? \s*""",
    re.I | re.X,
)
# Odd spellings, and how to make each a usual one: 09:00 13/03/2024, 1:30p, 01h30min00s, 2024-03.
_RESPELLINGS = [
    (r"^(\d\d?:\d\d(?::\d\d)?) +(\d\d?[-/.]\w{1,3}[-/.]\d{2,4})$", "{2} {1}"),
    (r"(:\d\d) ?([apAP])(?:\.[mM]\.)?$", "{1} {2}m"),
    (r"^(\d{8})(\d\d):(\d\d)$", "{1} {2}:{3}"),
    (r"(\d)h(\d\d)min(\d\d)s$", "{1}:{2}:{3}"),
    (r"(\d) ?[시時]$", "{1}:00"),
    (r"^((?:18|19|20)\d\d-[01]\d)$", "{1}-01"),
]
_OTHER_MONTHS = {  # as the languages of western Europe shorten them
    "Jan": "ene|gen|janv",
    "Feb": "f[eé]vr?",
    "Mar": "mär|mrz|mrt|mars",
    "Apr": "a[bv]r",
    "May": "mai|mei|maj|mag",
    "Jun": "giu|juin",
    "Jul": "lug|juil",
    "Aug": "ago|août",
    "Sep": "set|sept",
    "Oct": "okt|ott|out",
    "Dec": "dez|dic|déc|des",
}
_RESPELLINGS += [
    (rf"(?i)(\d[-/. ])(?:{o})\.?([-/ ]|\b)", f"{{1}}{m}{{2}}") for m, o in _OTHER_MONTHS.items()
]
_ODD = re.compile("|".join(odd.removeprefix("(?i)") for odd, _ in _RESPELLINGS), re.I)
DATE_PATTERN = f"(?ix)^(?:{_STAMP.pattern})$"
_TIME_OF_DAY = re.compile(
    r"\d\d?[:h]\d\d(:\d\d(\.\d+)?)?\s*([a-z.]{1,4}|[-+][\d:]+)?|\d{4} UTC", re.I
)
_PACKED_DATE = re.compile(
    r"(1[89]|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([0-2]\d([0-5]\d){0,2})?"
)
_PACKED = {10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_EPOCH = re.compile(r"\d{9,19}(\.\d+)?")
_YEAR_1000 = -30_610_224_000
_MAX_FORMATS = 200
_MAX_LENGTH = 200


@dataclass(frozen=True, eq=False)
class ParsedTimes:
    """Local times in seconds since 1970, and their UTC offsets where the cells gave any."""

    shown: Array
    offsets: Array
    unread: int | None = None  # the first row that is no time
    orders: tuple[str, ...] = ()  # those that the spelling allows, if it leaves a choice


@dataclass(frozen=True)
class _TimeFormat:
    format: str
    offset: float = nan
    later_by: float = 0.0
    orders: tuple[str, ...] = ()


def _match(cell: str) -> re.Match[str] | None:
    if len(cell) > _MAX_LENGTH or len(cell) < 6:
        return None
    for odd, usual in _RESPELLINGS if _ODD.search(cell) else ():
        cell = re.sub(odd, usual.format("", r"\1", r"\2", r"\3"), cell)
    return _STAMP.fullmatch(cell)


def is_date(cell: str) -> bool:
    found = _match(cell)
    return bool(found and (not found["packed"] or (found["H"] and not cell.strip().isdigit())))


def is_packed_date(cell: str) -> bool:
    """Tell whether digits alone could be a date, with or without a time: 2024031314."""
    return bool(_PACKED_DATE.fullmatch(cell))


def is_time_of_day(cell: str) -> bool:
    return bool(_TIME_OF_DAY.fullmatch(cell))


def has_time_of_day(cell: str) -> bool:
    return bool((found := _match(cell)) and found["H"])


def order_in(text: str) -> str | None:
    """Return the order of day, month and year that a text such as "dd/mm/yyyy" states."""
    found = re.search(r"\b([dmy])\1*[-/.]([dmy])\2*[-/.]([dmy])\3*\b", text.lower())
    order = "".join(found.groups()) if found else None
    return order if order in ("dmy", "mdy", "ymd") else None


def is_epoch(cell: str) -> bool:
    return bool(_EPOCH.fullmatch(cell))


def parse_times(cells: pl.Series, order: str | None, place: Callable[[int], str]) -> ParsedTimes:
    if re.search(r"(?i)^\d+[-/. ][a-z]", first := (cells[0] or "").strip()) or _ODD.search(first):
        for odd, usual in _RESPELLINGS:
            cells = cells.str.strip_chars().str.replace(
                odd, usual.format("", "${1}", "${2}", "${3}")
            )
    if is_epoch((cells[0] or "").strip()):
        clock = _read_digits(cells.str.strip_chars())
    else:
        clock = _read(cells, order or "dmy")
        if clock.orders and not order:
            others = {other: _read(cells, other) for other in clock.orders[1:]}
            clock = _only_reading({"dmy": clock} | others, cells, place)
    if clock.unread is None:
        return clock
    cell = (cells[clock.unread] or "").strip()
    remedy = "write it like 2024-03-01 14:00"
    if re.fullmatch(r"\d{5}([.,]\d+)?", cell):
        remedy = "if it is a spreadsheet's count of days, format the column as dates and save again"
    elif order and clock.orders:
        remedy = f"check --date-order {order}"
    raise TocsinError(f"{place(clock.unread)}: {cells.name} is {cell!r:.40}, not a time; {remedy}")


def _only_reading(
    by_order: dict[str, ParsedTimes], cells: pl.Series, place: Callable[[int], str]
) -> ParsedTimes:
    whole = {order: clock for order, clock in by_order.items() if clock.unread is None}
    # A record that runs through midnight goes on to the next day, not to the next month or year.
    nights = {order: _count_nights(clock.shown) for order, clock in whole.items()}
    whole = {order: whole[order] for order in whole if 2 * nights[order] >= max(nights.values())}
    # Nearly any 13/03/24 could be in 2013. That is a rival only if it brings the rows closer.
    rivals = [np.ptp(clock.shown) for order, clock in whole.items() if order != "ymd"]
    if (
        "ymd" in whole
        and not nights["ymd"]
        and np.ptp(whole["ymd"].shown) >= min(rivals, default=366 * 86400)
    ):
        del whole["ymd"]
    if not whole:
        by_order.pop("ymd", None)
        return max(by_order.values(), key=lambda clock: clock.unread or 0)
    first, *others = whole.values()
    for other in others:
        if len(differing := np.flatnonzero(first.shown != other.shown)):
            words = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
            raise TocsinError(
                f"{place(differing[0])}: {cells[int(differing[0])]!r} could be "
                f"{' or '.join(words[order] for order in whole)}; say which with "
                f"{' or '.join(f'--date-order {order}' for order in whole)}"
            )
    return first


def _count_nights(shown: Array) -> int:
    """Count the steps of half a day or less that lead from one date to another."""
    return int(((np.diff(shown // 86400) != 0) & (np.abs(np.diff(shown)) <= 43200)).sum())


def _read(cells: pl.Series, order: str) -> ParsedTimes:
    shown, offsets = np.empty(len(cells)), np.empty(len(cells))
    rows: Array | None = None  # those not yet read, or None for all
    orders: tuple[str, ...] = ()
    for _ in range(_MAX_FORMATS):
        left = cells if rows is None else cells.gather(rows)
        spelling = _format_of(left[0] or "", order)
        if spelling is None:
            break
        orders = max(orders, spelling.orders, key=len)
        seconds = _parse(left, spelling.format)
        seconds += spelling.later_by
        if np.isnan(seconds[0]):
            break
        part = slice(None) if rows is None else rows
        shown[part], offsets[part] = seconds, spelling.offset
        failed = np.flatnonzero(np.isnan(seconds))
        rows = failed if rows is None else rows[failed]
        if not len(rows):
            return ParsedTimes(shown, offsets, None, orders)
    return ParsedTimes(shown, offsets, 0 if rows is None else int(rows[0]), orders)


def _parse(cells: pl.Series, form: str) -> Array:
    if ("%H" in form or "%I" in form) and "%M" not in form:  # polars wants both or neither
        cells, form = cells + "|00", form + "|%M"
    parsed = cells.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
    seconds: Array = parsed.to_physical().to_numpy() / 1000
    seconds[seconds < _YEAR_1000] = nan  # %Y takes two digits too
    return seconds


def _format_of(cell: str, order: str) -> _TimeFormat | None:
    if len(cell) > _MAX_LENGTH or not (found := _STAMP.fullmatch(cell)):
        return None
    fields, orders = _date_fields(found, order)
    fields |= {"H": "%I" if found["p"] else "%H", "M": "%M", "S": "%S", "f": "%.f", "p": "%p"}
    end_of_day = found["H"] == "24" and not int((found["M"] or "0") + (found["S"] or "0"))
    form, done = "", 0
    for group, field in fields.items():
        if found[group] and not (end_of_day and group in "HMSf"):
            form += cell[done : found.start(group)] + field
            done = found.end(group)
    offset = parse_zone(found["zone"]) if found["zone"] else nan
    if not isinstance(offset, float):
        return None
    return _TimeFormat(form + cell[done:], offset, 86400.0 if end_of_day else 0.0, orders)


def _date_fields(found: re.Match[str], order: str) -> tuple[dict[str, str], tuple[str, ...]]:
    if found["packed"]:
        return {"packed": "%Y%m%d"}, ()
    a, b, c = found["a"], found["b"], found["c"]
    orders: tuple[str, ...] = ()
    if len(a) == 4 and a.isdigit():
        order = "ymd"
    elif a.isalpha():
        order = "mdy"
    elif b.isalpha():
        order = "ymd" if order == "ymd" and len(c) < 4 else "dmy"
    else:
        orders = ("dmy", "mdy") if len(c) == 4 else ("dmy", "mdy", "ymd")
    fields = {}
    for group, part in zip("abc", order, strict=True):
        text = found[group]
        month = "%m" if text.isdigit() else "%b" if len(text) == 3 else "%B"
        fields[group] = {"d": "%d", "m": month, "y": "%Y" if len(text) == 4 else "%y"}[part]
    return fields, orders


def _read_digits(cells: pl.Series) -> ParsedTimes:
    """2024030114, or else a count of seconds since 1970, or of their thousandths or less."""
    first = cells[0]
    if len(first) in _PACKED and first.startswith(("18", "19", "20")):
        shown = _parse(cells, _PACKED[len(first)])
        if 2 * np.isnan(shown).sum() < len(shown):
            return ParsedTimes(shown, np.full(len(cells), nan), _first(np.isnan(shown)))
    counts = cells.cast(pl.Float64, strict=False).to_numpy()
    shown = np.round(counts / 1000 ** max((len(first.partition(".")[0]) - 9) // 3, 0), 3)
    unread = _first(~((shown >= 1e8) & (shown < 1e10)))
    return ParsedTimes(shown, np.zeros(len(cells)), unread)


def _first(mask: Array) -> int | None:
    return int(mask.argmax()) if mask.any() else None
