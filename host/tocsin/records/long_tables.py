"""Gives each series of a long table, whose rows are a name, a time and a value, its own column."""

import html
import re
from dataclasses import replace

import polars as pl

from tocsin.records.formats import limits
from tocsin.records.metadata_columns import (
    bookkeeping,
    is_remarks_name,
    measured_columns,
    station_columns,
    survey_column,
    value_column,
)
from tocsin.records.names import words_of
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Heading, Sheet, heading
from tocsin.records.times.columns import find_time_columns, zone_column

# Each is matched against a name's words, joined by spaces.
_QUANTITY = re.compile(
    r"(.* )?(param|parameter|variable|measure|measurement|metric|field|entity|element|series|ts"
    r"|topic|grandeur hydro( elab)?|grootheid|datatype|stationparameter)"
    r"( (id|name|code|cd|omschrijving))?|name|(sensor|channel)( name| type)?"
)
_SOURCE = re.compile(r"(.* )?(sensor|device|logger|node|channel)( (id|no|number|name))?|id|dev eui")
_UNIT = re.compile(
    r"(.* )?(units?|uom|\w*einheit|eenheid|unité|unitsymbol)( (code|name|of measure\w*))?"
)
_EA_MEASURE = re.compile(
    r"/measures/(.+)-([a-z]+)-[a-z_]+-\w+-(?:\w+-)?(m\w*)(?:-qualified)?$", re.I
)


def widened(sheet: Sheet, options: ReadOptions) -> Sheet:
    """Rows stay as they are: each fills one of the new columns, and a timeline merges them."""
    words = {name: " ".join(words_of(name)) for name in sheet.headings}
    stations, value = station_columns(sheet), value_column(list(words))
    quantities = [name for name in words if _QUANTITY.fullmatch(words[name])]
    sources = [name for name in words if _SOURCE.fullmatch(words[name])]
    is_plain = not (value or stations or quantities or sources)
    if options.id or (is_plain and not _may_hold_names(sheet)):
        return sheet
    if not options.time and survey_column(sheet):
        return sheet
    times, measured = find_time_columns(sheet, options.time), measured_columns(sheet)
    units = [name for name in words if _UNIT.fullmatch(words[name])][:1]
    quantities = [name for name in quantities if name not in (*times, value)]
    sources, stations = ([n for n in names if n not in times] for names in (sources, stations))
    measured = [name for name in measured if name not in (*quantities, *sources, *units)]
    if not times or not measured:
        return sheet
    value = value_column(measured)
    # One sensor after another is a replacement. Two that take turns are two series.
    keys = [name for name in (*quantities, *sources) if _run_together(sheet, times, name)]
    keys = _telling_apart(sheet, stations + keys + (quantities + units if value else []))
    others = [name for name in words if name not in (*times, *keys, *measured)]
    if not keys and others and 3 * sheet.frame.n_unique(times) <= 2 * len(sheet):
        keys = _telling_apart(sheet, [name for name in others if _completes(sheet, times, name)])
    if keys and (value or _is_one_row_a_reading(sheet, times, keys, others)):
        return _spread(sheet, times, keys, [value] if value else measured, units if value else [])
    return _described(sheet, value, quantities, units) if value else sheet


def _may_hold_names(sheet: Sheet) -> bool:
    return any(cell[0].isalpha() for name in sheet.headings for cell in sheet.sample(name, 1))


def _run_together(sheet: Sheet, times: list[str], name: str) -> bool:
    labels = sheet.frame[name]
    take_turns = len(labels.rle()) > labels.n_unique()
    return take_turns or sheet.frame.n_unique([*times, name]) > sheet.frame.n_unique(times)


def _telling_apart(sheet: Sheet, names: list[str]) -> list[str]:
    """Return those of the columns that each split the rows into more series, of several rows."""
    keys: list[str] = []
    series = 1
    for name in sorted(dict.fromkeys(names), key=lambda name: _obscurity(sheet, name)):
        count = sheet.frame.select(*keys, name).drop_nulls().n_unique()
        if series < count <= max(len(sheet) * 2 / 3, 2):
            keys, series = [*keys, name], count
    return keys


def _obscurity(sheet: Sheet, name: str) -> tuple[bool, bool, bool]:
    """Words name a series better than codes do, and codes better than ids or a unit."""
    words = words_of(name)
    is_code = any(re.search(r"^\d|\d{4}", cell) for cell in sheet.sample(name, 1))
    return bool(_UNIT.fullmatch(" ".join(words))), is_code, "id" in words


def _completes(sheet: Sheet, times: list[str], name: str) -> bool:
    """Tell whether the column sets apart the rows that share a time, under names that recur."""
    rows = sheet.frame.select(*times, name)
    return not rows.is_duplicated().any() and 2 * rows[name].n_unique() <= len(sheet)


def _is_one_row_a_reading(
    sheet: Sheet, times: list[str], keys: list[str], others: list[str]
) -> bool:
    """Tell stations from a survey's sites, which have many rows a day, in many categories."""
    frame = sheet.frame
    texts = [n for n in others if n not in keys and not is_remarks_name(n)]
    texts = [n for n in texts if not bookkeeping(sheet, n, timed=True)]
    is_steady = frame.n_unique([*keys, *texts]) == frame.n_unique(keys)
    return is_steady and frame.n_unique([*times, *keys]) > 0.9 * len(sheet)


def _spread(
    sheet: Sheet, times: list[str], keys: list[str], values: list[str], units: list[str]
) -> Sheet:
    labels = pl.select(
        pl.concat_str([_names(sheet, key) for key in keys], separator=" ")
    ).to_series()
    labels = labels.str.strip_chars()
    firsts = labels.arg_unique().to_list()
    limits.check_shape(len(sheet), len(firsts) * len(values))
    kept = [name for name in sheet.headings if name in times or zone_column([name])]
    columns = {name: sheet.cells(name) for name in kept}
    headings = {name: sheet.headings[name] for name in kept}
    is_bare = values == [value_column(values)]
    for name in values:
        cells, old = sheet.cells(name), sheet.headings[name]
        for row in firsts:
            unit = (sheet.text(units[0])[row] if units else None) or old.unit or ""
            new = _heading(labels[row] or name, unit)
            if not is_bare:
                new = replace(heading(f"{labels[row]}_{name}", unit), own_name=name)
            if new.name in columns:
                new = replace(new, name=f"{labels[row]} {name}")
            columns[new.name] = cells.set(labels != labels[row], None)
            headings[new.name] = replace(new, aliases=(name,), meaning=old.meaning)
    note = f"made a column for each {' and '.join(keys)}"
    if dropped := [name for name in sheet.headings if name not in (*kept, *keys, *values, *units)]:
        note += f", and left out {', '.join(dropped)}"
    frame = pl.DataFrame(columns)
    return replace(sheet, frame=frame, headings=headings, reread=None, notes=(*sheet.notes, note))


def _names(sheet: Sheet, key: str) -> pl.Series:
    """Return a column's names of series. A bare number gets the column's own name: PARAM 1."""
    cells = sheet.text(key).fill_null("")
    return key + " " + cells if cells.str.contains(r"^\d{1,2}$").all() else cells


def _described(sheet: Sheet, value: str, quantities: list[str], units: list[str]) -> Sheet:
    """Name a table's one series, so that two such files are not taken for one channel."""
    new = old = sheet.headings[value]
    stated = {name: sheet.text(name).drop_nulls().unique() for name in (*quantities, *units)}
    stated = {name: cells for name, cells in stated.items() if len(cells) == 1}
    unit = next((stated[name][0] for name in units if name in stated), old.unit or "")
    labels = [stated[name][0] for name in quantities if name in stated]
    labels = [label for label in labels if not label.isdigit() and label not in sheet.headings]
    if labels and value_column([value]):
        new = replace(_heading(labels[0], unit), aliases=(value,))
    elif unit:
        new = replace(old, unit=heading(value, unit).unit)
    measure = _EA_MEASURE.search(labels[0]) if labels else None
    return replace(
        sheet.with_headings({value: new}), station=measure[1] if measure else sheet.station
    )


def _heading(label: str, unit: str) -> Heading:
    """The Environment Agency names a series by an address, which holds its quantity and unit."""
    if measure := _EA_MEASURE.search(label):
        _, what, unit = measure.groups()
        return replace(heading(f"{what}_{unit}", unit), summed=what == "rainfall")
    return heading(html.unescape(label), unit)
