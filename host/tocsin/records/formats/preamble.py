"""What the lines above a table say of it: its zone, station, units and codes for no reading."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tocsin.records.metadata_columns import measured_columns, value_column
from tocsin.records.sheet import Sheet
from tocsin.records.times.parse import order_in
from tocsin.records.times.zones import parse_zone, zone_in_name
from tocsin_edge.base.readings import columns_called
from tocsin_edge.base.units import canonical, is_known

Rows = Sequence[Sequence[str]]

# The name of a sheet, or of a file in an archive, that describes a table beside it.
ABOUT_THE_TABLE = re.compile(
    r"meta(dat|\b)|read ?me|licen[cs]e|disclaimer|legend|(\b|_)(notes?|info|about|events|details)\b"
    r"|summary|settings|\.(pdf|html?|png|docx?)$",
    re.I,
)


def _entry(keys: str) -> re.Pattern[str]:
    """A key, then its value up to the next cell. A space in `keys` may be _ or - or nothing."""
    keys = keys.replace(" ", "[-_ ]?")
    return re.compile(rf"\W*(?:{keys})\.?\s*[:=;,\t][:=;,\s]*([^\t]+)(\t.*)?", re.I)


_ZONE = _entry(
    r"(?:\w+ )??time zone(?: name)?|zeitbezug|zeitzone|tijdzone|tz|utc offset(?: seconds)?"
)
_ZONE_IN_PASSING = re.compile(
    r"(?i).*\b(?:(?:times?|dates?|timestamps?) (?:are|is|in)|time ?zone)\b(.{1,30})"
    r"|instrument number\s*=(.*)"  # where a Van Essen Diver keeps it
)
_STATION = _entry(r"(?:station|site|gauge|messstellen?)(?: id| no| nr| number| name)?")
_QUANTITY = _entry(r"(?:value |station )?(?:parameter|variable)(?: type)?(?: long)?(?: name|namn)?")
_UNIT = _entry(
    r"(?:value |var |ts |time series |data |parameter )?units?"
    r"(?: symbol| name| code| of measure\w*)?"
    r"|\w*einheit|enhet|eenheid|unité|unidad|unità"
)
_DATE_FORMAT = _entry("date(?: time)? format")
_MISSING = re.compile(r"miss(ing|val)|no[-_ ]?data|fill_?value|fehl(wert|kenn)|invalid", re.I)
_CODE = re.compile(r"(?<![\w.-])(?:-\d\d+|9{3,})(?:[.,]\d+)?(?![\w-])")
# A column's name and then its unit: "RH = rain, in 0.1 mm", "rain: amount (mm)", "Level unit: m"
_LEGEND = re.compile(
    r"\W*(\w+)(?:\s*[:=].*(?:\bin |[(\[])|(?i: units?)\W+)(0\.\d+ )?([^\s,;()\]]+)"
)


def states_a_fact(row: Sequence[str]) -> bool:
    """Tell a line such as "Unit;m" from a header of two columns."""
    line = "\t".join(filter(None, row))
    is_pair = len(line.split("\t")) == 2 and any(
        p.fullmatch(line) for p in (_ZONE, _UNIT, _STATION)
    )
    return is_pair or row[0].endswith(":")


def stated_facts(rows: Rows) -> set[str]:
    """Return the values that two downloads must share, to be parts of one table."""
    lines = list(_lines(rows))
    return {value for key in (_ZONE, _STATION, _QUANTITY, _UNIT) for value in _values(key, lines)}


def with_preamble(sheet: Sheet, rows: Rows) -> Sheet:
    lines = list(_lines(rows))
    if not lines:
        return sheet
    codes = (code for line in lines if _MISSING.search(line) for code in _CODE.findall(line))
    station = " ".join(dict.fromkeys(_values(_STATION, lines)))
    sheet = replace(sheet, zone=_zone(lines), station=station or None, missing=tuple(codes))
    order = next(filter(None, map(order_in, _values(_DATE_FORMAT, lines))), None)
    return _with_units(replace(sheet, date_order=order), lines)


def _with_units(sheet: Sheet, lines: list[str]) -> Sheet:
    """A unit is that of the column last named, or else of the only column that it can be for."""
    if not any(p.match(line) for p in (_UNIT, _QUANTITY, _LEGEND) for line in lines):
        return sheet
    headings, measured = dict(sheet.headings), measured_columns(sheet)
    bare = [name for name in measured if not headings[name].unit]
    subject = value_column(measured) or (bare[0] if len(measured) == len(bare) == 1 else None)
    if subject:
        headings[subject] = replace(headings[subject], meaning=" ".join(_values(_QUANTITY, lines)))
    for line in lines:
        unit = "".join(_values(_UNIT, [line])).strip("()[] ")
        legend = _LEGEND.match(line.replace("\t", " "))
        if legend and is_known(legend[3]) and (named := columns_called(legend[1], measured)):
            subject, unit = measured[named[0]], (legend[2] or "") + legend[3]
        elif named := columns_called("".join(_values(_QUANTITY, [line])) or line, measured):
            subject = measured[named[0]]
        elif not is_known(unit) and not re.fullmatch(r"\D\S{0,11}", unit):
            continue
        if unit and subject and not headings[subject].unit:
            headings[subject] = replace(headings[subject], unit=canonical(unit))
        elif is_known(unit) and not subject:
            sheet = replace(sheet, unit=canonical(unit))
    return sheet.with_headings(headings)


def _lines(rows: Rows) -> Iterator[str]:
    """Yield each stretch of text that may be a key and its value, with a tab between cells."""
    for at, row in enumerate(rows):
        before, below, after = (
            rows[n] if 0 <= n < len(rows) else [] for n in (at - 1, at + 1, at + 2)
        )
        if len(row) == len(below) > 2 and not any(before) and not any(after):  # keys above values
            yield from (f"{key}\t{value}" for key, value in zip(row, below, strict=True))
        cells = [cell[:300].replace('"', "") for cell in row[:20] if cell]
        if len(cells) == 1 == sum(map(bool, below)) and not re.search(r"\d|:.", cells[0]):
            yield f"{cells[0]}\t{below[0]}"  # a key above its value
        yield from ("\t".join(cells[start:]) for start in range(len(cells)))


def _values(entry: re.Pattern[str], lines: Sequence[str]) -> list[str]:
    return [found[1].strip() for line in lines if (found := entry.fullmatch(line))]


def _zone(lines: list[str]) -> str | None:
    """Return the first zone that is understood, or else any that is stated, for its error."""
    stated = _values(_ZONE, lines)
    passing = (_ZONE_IN_PASSING.match(line.replace("\t", " ")) for line in lines)
    for text in stated + [found[1] or found[2] for found in passing if found]:
        if zone := text if parse_zone(text) is not None else zone_in_name(text):
            return zone.strip()
    return next(iter(stated), None)
