"""Finds the columns that measure nothing: row numbers, ids, quality codes and other times."""

import re
from collections.abc import Sequence

import polars as pl

from tocsin.records.names import words_of
from tocsin.records.sheet import Sheet
from tocsin.records.times.columns import date_parts, find_time_columns, is_time_name, zone_column
from tocsin.records.times.parse import is_date, is_packed_date
from tocsin_edge.grading.forms import survey_id

# Each is matched against a name's words, joined by spaces.
_NUMBERING = re.compile(
    r"#|unnamed 0|index( level \d)?|idx|no|nr|num|objectid|recno|recnum|recnbr|rowid|seq"
    r"|(rec|record|row|line|scan|sample|sequence|reading)( (no|nr|num|nbr|number))|rec|record|row"
    r"|sequence|scan"
)
_STATION = re.compile(
    r"(.* )?(stations?|site|gauge|gage|stn|logger|device|sensor|agency|serial|location|messstelle)"
    r" ?(id|no|nr|num|number|name|code|cd|ref|reference)|(code|num|nom|id) (station|site|poste)"
    r"|station|site|stn|logger|device|serial|(.* )?measure"
    r"|(stations|messstellen|pegel|filter)(nummer|name)|esta[cç]\w+ c[oó]digo"
)
_PLACE = re.compile(
    r"(.* )?(lat|lon|long|latitude|longitude|easting|northing|altitude|alti|epsg)( .)?|x|y"
)
_ID = re.compile(r"(.* )?(id|uuid|guid)|id .*")
_ELAPSED = re.compile(r"(100 )?ms|seconds|elapsed .*|et (sec|min)|(sampling|arc) int(erval)?")
_VALUE = re.compile(
    r"value|wert|messwert|valeur|valor|valore|(numerieke)?waarde|verdi|värde|resultat obs( elab)?"
)
_LONE_VALUE = re.compile(r"state|result|reading|.* value")  # if nothing else is measured
_CODES = "flags?|qc|qa|qaqc|qf|qflag|qual|quality|qualifiers?|qcode|cd|code|status|completeness"
_CODE_ALONE = re.compile(
    r"(data )?(flags?|qc|qa|qaqc|qf|qflag|qual|quality|qualifiers?|qcode|completeness|prüfstatus)"
    r"( (code|flag|level))?"
)
_CODE_OF = re.compile(rf"(?P<of>.+?)( ({_CODES}|q))+|(qc|qa|qf|flag|quality) (?P<after>.+)|status")
_CODE_WORD = re.compile(  # in a record with times, any of these marks a column of a few codes
    rf"\b({_CODES}|qualit\w*|qualifi\w*|[kc]\w?alit\w*|calidad|qn|grade|approval|sym|symbole?|statut"
    r"|interpolation|state of value|valid\w*|continuit.|m.thode?|ind|korrigert|kontrollert"
    r"|correction|eor|param)\b"
)
_REMARKS = re.compile(r"\b(remarks?|comments?|notes?|tags?|bemerkung\w*|opmerking\w*)\b")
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
    if timed and _PLACE.fullmatch(words) and sheet.frame[name].n_unique() == 1:
        return "it names the station"
    sample = sheet.sample(name, 5)
    is_time = bool(sample) and all(is_date(c) or (timed and is_packed_date(c)) for c in sample)
    is_time |= timed and name in date_parts(list(sheet.headings))
    if is_time or (timed and (is_time_name(own_name) or _ELAPSED.fullmatch(words))):
        return "it tells the time"
    if timed and not sheet.headings[name].unit and _counts_up(sheet.frame[name]):
        return "it numbers the rows"
    return None


def _is_code(sheet: Sheet, name: str, words: str, timed: bool) -> bool:
    """In a survey, stone_flag and wall_quality are facts. Beside level, level_flag is a code."""
    found = _CODE_OF.fullmatch(words)
    is_marked = _CODE_WORD.search(words) or (name[0] in "qQ" and name[1:] in sheet.headings)
    if timed and (found or is_marked) and not sheet.headings[name].unit:
        kinds = sheet.frame[name].drop_nulls().unique().cast(pl.String)
        return len(kinds) <= _MAX_CODES and not kinds.str.contains(r"\d[.,]\d*[1-9]").any()
    if found:
        qualified = (found["of"] or found["after"] or "").split()
        return any(words_of(other) == qualified for other in sheet.headings)
    return words.startswith("q") and words != "quality" and bool(_CODE_ALONE.fullmatch(words))


def is_remarks_name(name: str) -> bool:
    words = " ".join(words_of(name))
    return bool(_REMARKS.search(words) or _CODE_WORD.search(words))


def value_column(names: Sequence[str]) -> str | None:
    """Return the column that is called Value or the like, and so does not say what it measures."""
    for name in names:
        words = " ".join(words_of(re.sub(r"[(\[].*", "", name).rpartition(".")[2]))
        if _VALUE.fullmatch(words) or (len(names) == 1 and _LONE_VALUE.fullmatch(words)):
            return name
    return None


def measured_columns(sheet: Sheet) -> list[str]:
    """Return the columns of a record with times that hold measurements, judged by a sample."""
    times, sample = find_time_columns(sheet, None), sheet.frame.gather_every(len(sheet) // 5000 + 1)
    numeric = (
        c.name
        for c in sample
        if c.cast(pl.String).str.contains(r"^\s*[-+]?[.,]?\d[\d.,]*\s*$").any()
    )
    return [n for n in numeric if n not in times and not bookkeeping(sheet, n, timed=True)]


def survey_column(sheet: Sheet) -> str | None:
    """Return the column that names each building, if the sheet is plainly a survey."""
    name = survey_id(list(sheet.headings))
    return name if name and 2 * sheet.frame[name].n_unique() > len(sheet) else None


def station_columns(sheet: Sheet) -> list[str]:
    """Return the columns that name a station. A logger's number is none: it may be replaced."""
    words = {name: " ".join(words_of(name)) for name in sheet.headings}
    lasting = (n for n in words if not re.search("logger|device|sensor|serial|agency", words[n]))
    return [name for name in lasting if _STATION.fullmatch(words[name])]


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
    for name in station_columns(sheet):
        if sheet.text(name).n_unique() == 1:
            return next(iter(sheet.sample(name, 1)), None)
    return None
