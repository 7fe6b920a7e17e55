"""Formats whose heads say more than a column's name. A new one is two functions and one line."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from tocsin.records.sheet import Heading, Sheet
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import canonical, is_known, unit_from_name

Rows = list[list[str]]


@dataclass(frozen=True)
class LoggerFormat:
    name: str
    find_header: Callable[[Rows], int | None]
    rows_under_header: int
    interpret: Callable[[Sheet, Rows, int], Sheet]  # given the head, and the header's place in it


def _toa5_header(rows: Rows) -> int | None:
    for at, (row, under) in enumerate(pairwise(rows[:10])):
        if row[0] == "TOA5":
            return at + 1
        if (row[0], under[0]) == ("TIMESTAMP", "TS"):
            return at
    return None


def _toa5(sheet: Sheet, head: Rows, header: int) -> Sheet:
    """Above the names stands the logger's identity, and under them units and processing."""
    names, units, processing = head[header:]
    station = " ".join(head[header - 1][1:2]) if header else None
    changed = {}
    for name, unit, process in zip(names, units, processing + [""] * len(names), strict=False):
        is_time = unit in ("TS", "RN") or process in ("TMx", "TMn")
        stated = None if is_time else canonical(unit) or unit_from_name(name)
        changed[name] = Heading(name, stated, summed=process == "Tot")
    # A two-byte number that is out of range is written as the largest that it can hold.
    missing = ("inf", "-inf", "-7999", "-6999")
    return replace(sheet.with_headings(changed), station=station, missing=missing)


_HOBO_TIME = re.compile(r"(Date Time|Time), GMT ?[-+]\d\d:\d\d", re.I)


def _hobo_header(rows: Rows) -> int | None:
    return next((at for at, r in enumerate(rows[:10]) if any(map(_HOBO_TIME.match, r))), None)


def _hobo(sheet: Sheet, head: Rows, header: int) -> Sheet:
    """Serial numbers leave the names, so that a model outlives the logger that it learned from."""
    changed, serials, zone = {}, {}, None
    for name in sheet.headings:
        measure, _, details = re.sub(r" ?\((?=LGR|SEN|LBL)", "\0", name, count=1).partition("\0")
        what, _, unit = (part.strip() for part in measure.partition(", "))
        if _HOBO_TIME.match(name):
            zone, unit = unit, ""
        serials[name] = re.findall(r"S/N: ([\w-]+)", details)
        unit = canonical(unit)
        changed[name] = Heading(f"{what} ({unit})" if unit else what, unit or None, (name, measure))
    changed = _with_unique_names(changed, lambda name, new: f"{' '.join(serials[name][-1:])} {new}")
    return replace(sheet.with_headings(changed), zone=zone, missing=("-888.88", "-888.9"))


def _with_unique_names(
    changed: dict[str, Heading], longer: Callable[[str, str], str]
) -> dict[str, Heading]:
    """Where two columns would get one name, each takes a longer one, or else keeps its own."""
    for rename in (longer, lambda old, _: old):
        counts = Counter(heading.name for heading in changed.values())
        changed = {
            old: replace(new, name=rename(old, new.name).strip()) if counts[new.name] > 1 else new
            for old, new in changed.items()
        }
    return changed


_RDB_PARAMETER = re.compile(r"#\s+(\d+)\s+(\d{5})\s+(?:(\d{5})\s+)?(\S.*)")
_RDB_SUFFIXES = {"ft3/s": "cfs", "m3/s": "m3s", "in": "inches"}
_RDB_MISSING = ("ice", "eqp", "ssn", "dis", "bkw", "mnt", "rat", "fld", "dry", "pr", "zfl", "***")


def _rdb_header(rows: Rows) -> int | None:
    """Under the names stands each field's width and type, such as 14n."""
    table = [at for at, row in enumerate(rows) if not row[0].startswith("#")]
    for at in table[1:5]:
        row = rows[at]
        widths = sum(bool(re.fullmatch(r"\d+[sdn]", cell, re.I)) for cell in row)
        if widths > 1 and 2 * widths > len(row):
            return at - 1
    return None


def _rdb(sheet: Sheet, head: Rows, header: int) -> Sheet:
    """A column such as 02_00060 takes its name and unit from the comments that describe it."""
    sites = sheet.text("site_no").drop_nulls() if "site_no" in sheet.headings else None
    if sites is not None and len(others := (sheet.text("site_no") != sites.first()).arg_true()):
        line = sheet.lines[others[0]]
        raise TocsinError(f"line {line} starts a second site; download one file for each")
    changed = {}
    for row in head[:header]:
        if found := _RDB_PARAMETER.match(", ".join(filter(None, row))):
            code = "_".join(filter(None, found.groups()[:3]))
            description = re.sub(r"\s*\((Mean|Maximum|Minimum|Sum|Median)\)", "", found[4])
            what, *details = (part.strip() for part in description.split(","))
            known = [detail for detail in details if is_known(detail)]
            unit = canonical((known or details or [""])[-1])
            words = [what, *details[: details.index(known[-1])]] if known else [what]
            words += [_RDB_SUFFIXES.get(unit, unit)] if known else []
            name = (
                re.sub(r"\W+", "_", " ".join(w for w in words if w != "total")).strip("_").lower()
            )
            changed[code] = Heading(name, unit or None, (code,))
    changed = _with_unique_names(changed, lambda code, name: f"{code}_{name}")
    station = None if sites is None else str(sites.first())
    return replace(sheet.with_headings(changed), station=station, missing=_RDB_MISSING)


_EA_MEASURE = re.compile(r"/measures/(.+)-([a-z]+)-[a-z]+-\d+-(\w+)-\w+$", re.I)


def _ea_header(rows: Rows) -> int | None:
    names = {name.lower() for name in rows[0]} if len(rows) > 1 else set()
    is_ea = {"measure", "value"} <= names and any(map(_EA_MEASURE.search, rows[1]))
    return 0 if is_ea else None


def _ea(sheet: Sheet, _head: Rows, _header: int) -> Sheet:
    """Every gauge's column is called value. The measure's address says what it is."""
    names = {name.lower(): name for name in sheet.headings}
    measures = sheet.text(names["measure"])
    if len(others := (measures != measures[0]).arg_true()):
        line = sheet.lines[others[0]]
        raise TocsinError(f"line {line} starts a second measure; download one file for each")
    found = _EA_MEASURE.search(measures[0] or "")
    if not found:
        return sheet
    station, what, unit = found.groups()
    value = Heading(f"{what}_{unit}", canonical(unit), ("value",), summed=what == "rainfall")
    return replace(sheet.with_headings({names["value"]: value}), station=station, zone="UTC")


LOGGERS = (
    LoggerFormat("Campbell TOA5", _toa5_header, 2, _toa5),
    LoggerFormat("Onset HOBO", _hobo_header, 0, _hobo),
    LoggerFormat("USGS RDB", _rdb_header, 1, _rdb),
    LoggerFormat("Environment Agency CSV", _ea_header, 0, _ea),
)
