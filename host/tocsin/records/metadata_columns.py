"""Finds the columns that measure nothing: row numbers, ids, quality codes and other times."""

import re

import polars as pl

from tocsin.records.names import words_of
from tocsin.records.sheet import Sheet
from tocsin.records.times.columns import is_time_name, zone_column
from tocsin.records.times.parse import is_date

# Each is matched against a name's words, joined by spaces.
_NUMBERING = re.compile(
    r"#|unnamed 0|index( level \d)?|idx|no|nr|num|objectid|recno|recnum|recnbr|rowid|seq"
    r"|(rec|record|row|line|scan|sample|sequence|reading)( (no|nr|num|nbr|number))|rec|record|row"
    r"|sequence|scan"
)
_STATION = re.compile(
    r"(.* )?(station|site|gauge|gage|stn|logger|device|sensor|agency|serial|location|messstelle)"
    r" ?(id|no|nr|num|number|name|code|cd|ref|reference)"
    r"|station|site|stn|logger|device|serial|(.* )?measure"
)
_ID = re.compile(r"(.* )?(id|uuid|guid)|id .*")
_CODES = "flags?|qc|qa|qaqc|qf|qflag|qual|quality|qualifiers?|qcode|cd|code|status|completeness"
_CODE_ALONE = re.compile(
    r"(data )?(flags?|qc|qa|qaqc|qf|qflag|qual|quality|qualifiers?|qcode|completeness|prüfstatus)"
    r"( (code|flag|level))?"
)
_CODE_OF = re.compile(rf"(?P<of>.+?)( ({_CODES}|q))+|(qc|qa|qf|flag|quality) (?P<after>.+)|status")
_MAX_CODES = 32
_MIN_NUMBERED_ROWS = 20


def bookkeeping(sheet: Sheet, name: str, timed: bool) -> str | None:
    """Why no model should learn from this column, if there is a reason."""
    own_name = sheet.headings[name].own_name or name
    words = " ".join(words_of(own_name))
    if _NUMBERING.fullmatch(words):
        return "it numbers the rows"
    if _STATION.fullmatch(words):
        return "it names the station"
    if zone_column([own_name]):
        return "it tells the time"
    if _ID.fullmatch(words):
        return "it is an id"
    if (_CODE_ALONE.fullmatch(words) and timed) or _is_code(sheet, name, words, timed):
        return "it is a quality code"
    sample = sheet.sample(name, 5)
    is_time = bool(sample) and all(map(is_date, sample))
    if is_time or (timed and is_time_name(own_name)):
        return "it tells the time"
    if timed and not sheet.headings[name].unit and _counts_up(sheet.frame[name]):
        return "it numbers the rows"
    return None


def _is_code(sheet: Sheet, name: str, words: str, timed: bool) -> bool:
    """In a survey, stone_flag and wall_quality are facts. Beside level, level_flag is a code."""
    if not (found := _CODE_OF.fullmatch(words)):
        return words.startswith("q") and words != "quality" and bool(_CODE_ALONE.fullmatch(words))
    if not timed:
        qualified = (found["of"] or found["after"] or "").split()
        return any(words_of(other) == qualified for other in sheet.headings)
    kinds = sheet.frame[name].drop_nulls().unique().cast(pl.String)
    return len(kinds) <= _MAX_CODES and not kinds.str.contains(r"\d[.,]\d*[1-9]").any()


def _counts_up(cells: pl.Series) -> bool:
    if len(cells) < _MIN_NUMBERED_ROWS:
        return False
    steps = cells.head(10_000).cast(pl.Float64, strict=False).diff().abs()
    return bool((steps == 1).sum() >= 0.95 * (len(steps) - 1)) and bool(
        cells.head(10_000).n_unique() > 0.9 * len(steps)
    )


def station_of(sheet: Sheet) -> str | None:
    """What the file's head calls its station, or else a column that names it on every row."""
    if sheet.station:
        return sheet.station
    for name in sheet.headings:
        words = " ".join(words_of(name))
        replaceable = re.search("logger|device|sensor|serial|agency", words)
        if _STATION.fullmatch(words) and not replaceable and sheet.text(name).n_unique() == 1:
            return next(iter(sheet.sample(name, 1)), None)
    return None
