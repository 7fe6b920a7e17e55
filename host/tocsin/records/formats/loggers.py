"""Formats whose heads say more than a column's name. A new one is a function and a line."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from tocsin.records.formats.header import Layout
from tocsin.records.sheet import Heading, Sheet, heading
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import canonical, is_known, unit_from_name


@dataclass(frozen=True)
class LoggerFormat:
    name: str
    signature: str  # a pattern that a line of its head starts with, with a tab between cells
    interpret: Callable[[Sheet, Layout], Sheet]


def recognise(layout: Layout) -> LoggerFormat | None:
    head = "\n".join("\t".join(row) for row in layout.head if any(row))
    return next((f for f in LOGGERS if re.search(f"(?im)^{f.signature}", head)), None)


def _toa5(sheet: Sheet, layout: Layout) -> Sheet:
    """Above the names stands the logger's identity, and under them units and processing."""
    blank = [""] * len(layout.names)
    units, processing, *_ = [*filter(any, layout.head[layout.header + 1 :]), blank, blank]
    station = next((" ".join(row[1:2]) for row in layout.head if row[:1] == ["TOA5"]), None)
    changed = {}
    for name, unit, process in zip(layout.names, units, processing + blank, strict=False):
        is_time = unit in ("TS", "RN") or process in ("TMx", "TMn")
        stated = None if is_time else canonical(unit) or unit_from_name(name)
        changed[name] = Heading(name, stated, summed=process == "Tot")
    # A two-byte number that is out of range is written as the largest that it can hold.
    missing = ("inf", "-inf", "-7999", "-6999")
    return replace(sheet.with_headings(changed), station=station, missing=missing)


_HOBO_TIME = r"(Date Time|Time), GMT ?[-+]\d\d:\d\d"


def _hobo(sheet: Sheet, _layout: Layout) -> Sheet:
    """Serial numbers leave the names, so that a model outlives the logger that it learned from."""
    changed, serials, zone = {}, {}, None
    for name, old in sheet.headings.items():
        marked = re.sub(r" ?\((?=LGR|SEN|LBL)", "\0", old.own_name or name, count=1)
        measure, _, details = marked.partition("\0")
        what, _, unit = (part.strip() for part in measure.partition(", "))
        if re.match(_HOBO_TIME, name, re.I):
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


def _rdb(sheet: Sheet, layout: Layout) -> Sheet:
    """A column such as 02_00060 takes its name and unit from the comments that describe it."""
    sites = sheet.text("site_no").drop_nulls() if "site_no" in sheet.headings else None
    if sites is not None and len(others := (sheet.text("site_no") != sites.first()).arg_true()):
        line = sheet.lines[others[0]]
        raise TocsinError(f"line {line} starts a second site; download one file for each")
    changed = {name: heading(name) for name in sheet.headings}  # the row under them is no units
    for row in layout.head[: layout.header]:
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


def _diver(sheet: Sheet, layout: Layout) -> Sheet:
    """The rows have no header. A section such as [Channel 1] describes each column in turn."""
    text = "\n".join(" ".join(row) for row in layout.head)
    # A later section, [Channel 1 from data header], has the settings that made the rows.
    channels = dict(re.findall(r"(?im)^\[Channel (\d+).*\]\n([^\[]*)", text)).values()
    columns = [name for name in sheet.headings if name not in ("date", "time")]
    changed = {}
    for name, settings in zip(columns if not layout.names else [], channels, strict=False):
        what = re.search(r"Identification *= *(.*\S)", settings)
        unit = re.search(r"Unit *= *(.*\S)", settings) or re.search(
            r"Range *= *\S+ (.*\S)", settings
        )
        changed[name] = heading(what[1] if what else name, unit[1] if unit else "")
    return sheet.with_headings(_with_unique_names(changed, lambda old, new: f"{new} {old}"))


def _environment_agency(sheet: Sheet, _layout: Layout) -> Sheet:
    return replace(sheet, zone="UTC")


LOGGERS = (
    LoggerFormat("Campbell TOA5", r"(TOA5\t|TIMESTAMP\t.*\nTS\t)", _toa5),
    LoggerFormat("Onset HOBO", rf"(.*\t)?{_HOBO_TIME}", _hobo),
    LoggerFormat("USGS RDB", r"\d+[sdn](\t\d+[sdn])+", _rdb),
    LoggerFormat("Van Essen MON or Solinst LEV", r"\[Channel\s+1\]", _diver),
    LoggerFormat("Environment Agency CSV", r"measure\tdateTime\t", _environment_agency),
)
