"""A sheet's cells as numbers or labels. A cell is one, or a known marker, or an error."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Sheet, trimmed
from tocsin.records.times.columns import find_time_columns
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.readings import LARGEST, MISSING_NUMBERS, MISSING_WORDS, NUMBER
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.settings.channel_names import kind_from_name
from tocsin_firmware.floats import Array

_MISSING_WORDS = MISSING_WORDS | {"missing", "nodata", "no data", "#na", "<na>", "\\n", "?", "."}
_MISSING_WORDS |= {"n.a.", "-nan", "\u2013", "\u2014"}
_MISSING_WORDS |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}  # as in a workbook
_MISSING_WORDS |= {"unavailable", "lücke", "n.d.", "s/d", "/", "//"}
_ALSO_LABELS = {"unknown", "nd", "m", "mm", "mq"}  # these mean no reading only among numbers
_MISSING_WORDS |= {mark * count for mark in "-*" for count in range(1, 9)}
_MEANT_AS_A_NUMBER = (
    r"^[-+\u2212<>(]?\s*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?(\)|-|\s?[%°]\w?|\s\S{1,5})?$"
)
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}({0}\d{{3}})+({1}\d*)?$"
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_ERROR_CODE = re.compile(r"-(9{2,}|8{3,}|7{3,}|1{5}|3276[78])(\.[789]+)?|9{4,}(\.9+)?|999\.9+")
_ROWS_OF_EVIDENCE = 1000


def count_numbers(sheet: Sheet, name: str, options: ReadOptions) -> tuple[int, int]:
    """How many cells are meant as numbers, if badly written, and how many are other text."""
    cells = sheet.frame[name]
    if cells.dtype != pl.String:
        return cells.count(), 0
    odd = cells.filter(cells.cast(pl.Float64, strict=False).is_null())
    present = _present(odd, sheet, options).drop_nulls()
    meant = int(present.str.contains(_MEANT_AS_A_NUMBER).sum())
    numbers, texts = len(cells) - len(odd) + meant, len(present) - meant
    if not numbers and (labels := odd.str.to_lowercase().is_in(_ALSO_LABELS).sum()):
        return 0, texts + int(labels)
    # A sensor that mostly wrote ERR is still a sensor, and must not pass for a column of text.
    if numbers and texts > numbers and present.n_unique() <= 2 and cells.n_unique() > 12:
        return numbers, 0
    return numbers, texts


def read_numbers(
    sheet: Sheet, name: str, options: ReadOptions, note: Callable[[str], None] | None = None
) -> Array:
    """Read a column as floats, with NaN where a value is missing."""
    cells = sheet.cells(name) if options.decimal == "comma" and sheet.reread else sheet.frame[name]
    parsed = cells.cast(pl.Float64, strict=False)
    values = parsed.to_numpy(writable=True)
    odd = np.array([], int)
    if parsed.null_count() > cells.null_count():
        odd = (parsed.is_null() & cells.is_not_null()).arg_true().to_numpy()
        odd = odd[_present(cells.gather(odd), sheet, options).is_not_null().to_numpy()]
    if len(odd) or (cells.dtype == pl.String and _points_may_group(sheet, cells, options)):
        present = _present(cells, sheet, options)
        plain = _with_decimal_point(sheet, present, options)
        values = plain.cast(pl.Float64, strict=False).to_numpy(writable=True)
        _refuse_any(sheet, name, present.is_not_null().to_numpy() & np.isnan(values))
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    for marker in _missing_numbers(sheet, options):
        if low <= marker <= high:
            values[values == marker] = np.nan
    if low < -LARGEST or high > LARGEST:
        _refuse_any(sheet, name, np.abs(values) > LARGEST)
    if (low < -98 or high > 999) and not options.id:
        for code in _drop_error_codes(sheet, values):
            if note:
                note(f"{sheet.path}: took {code:.10g} in {name} to mean no reading")
    return values


def _drop_error_codes(sheet: Sheet, values: Array) -> list[float]:
    """In a record with times, blank a value like -999 that lies far beyond every other."""
    dropped = []
    for sign in (-1, 1):
        while _ERROR_CODE.fullmatch(f"{(code := sign * np.fmax.reduce(sign * values)):.10g}"):
            is_apart = not ((sign * values > abs(code) / 2) & (values != code)).any()
            if not is_apart or not find_time_columns(sheet, None):
                break
            values[values == code] = np.nan
            dropped.append(code)
    return dropped


def read_labels(sheet: Sheet, name: str, options: ReadOptions) -> pl.Series:
    """Read labels, with null for missing. A whole number has one spelling: 1.0 is 1."""
    cells = sheet.text(name)
    kinds = cells.drop_nulls().unique()
    spelled = kinds.str.replace(r"^(-?\d+)[.,]0+$", "$1")
    words = (MISSING_WORDS - {"none"}) | _markers(sheet, options)  # none: a quiet class's name
    absent = spelled.str.to_lowercase().is_in([*words, *(f"{n:.0f}" for n in MISSING_NUMBERS)])
    changed = absent | (spelled != kinds)
    return cells.replace(kinds.filter(changed), spelled.set(absent, None).filter(changed))


def _markers(sheet: Sheet, options: ReadOptions) -> set[str]:
    return {marker.strip().lower() for marker in (*sheet.missing, *options.missing)}


def _missing_numbers(sheet: Sheet, options: ReadOptions) -> set[float]:
    markers = (marker.replace(",", ".") for marker in _markers(sheet, options))
    numbers = (m for m in markers if NUMBER.fullmatch(m) or m in ("inf", "-inf"))
    return {*MISSING_NUMBERS, *map(float, numbers)}


def _present(cells: pl.Series, sheet: Sheet, options: ReadOptions) -> pl.Series:
    cells = trimmed(cells)
    absent = cells.str.to_lowercase().is_in(
        [*_MISSING_WORDS, *_ALSO_LABELS, *_markers(sheet, options)]
    )
    if kind_from_name(cells.name) is ChannelKind.INCREMENT:  # a trace is too little to measure
        cells = cells.str.replace(r"(?i)^(t|tr|trace)$", "0")
    if unit := sheet.headings[cells.name].unit:  # "1.5 m", under level_m
        cells = cells.str.replace(rf"(\d)\s?{pl.escape_regex(unit)}$", "$1")
    return cells.set(absent.fill_null(False), None)


def _refuse_any(sheet: Sheet, name: str, bad: Array) -> None:
    if bad.any():
        row = int(bad.argmax())
        raise TocsinError(
            f"{sheet.place(row)}: {name} is {sheet.text(name)[row]!r:.40}, not a plain number; "
            "correct it, or if it means that there is no reading, name it with --missing"
        )


def _points_may_group(sheet: Sheet, cells: pl.Series, options: ReadOptions) -> bool:
    """Where commas are decimal, 1.234 is over a thousand."""
    if options.decimal:
        return options.decimal == "comma"
    if not cells.str.contains(".", literal=True).any():
        return False
    return not _marks_proved_by(cells.head(_ROWS_OF_EVIDENCE)) and _marks_in_file(sheet) == {
        "comma"
    }


def _marks_proved_by(cells: pl.Series) -> set[str]:
    """The decimal marks of the cells that can be read in only one way."""
    sure = cells.filter(~cells.str.contains(_EITHER))
    last_mark = {"point": r"^[-+]?[\d,' ]*\.\d+$", "comma": r"^[-+]?[\d.' ]*,\d+$"}
    return {mark for mark, form in last_mark.items() if sure.str.contains(form).any()}


def _marks_in_file(sheet: Sheet) -> set[str]:
    top = sheet.frame.head(_ROWS_OF_EVIDENCE)[:, :100].cast(pl.String)
    return _marks_proved_by(trimmed(pl.concat(top.get_columns())))


def _with_decimal_point(sheet: Sheet, cells: pl.Series, options: ReadOptions) -> pl.Series:
    """With a decimal point and no grouping. A cell that does not fit is left for the caller."""
    cells = cells.str.replace("\u2212", "-", literal=True)
    spaced = cells.str.contains(_GROUPED.format(r"['\u2019\s]", "[.,]")).fill_null(False)
    cells = (
        cells.str.replace_all(r"['\u2019\s]", "").zip_with(spaced, cells) if spaced.any() else cells
    )
    decimal, grouping = ",." if (options.decimal or _decimal(sheet, cells)) == "comma" else ".,"
    if cells.str.contains(grouping, literal=True).any():
        grouped = cells.str.contains(_GROUPED.format(f"[{grouping}]", f"[{decimal}]"))
        plain = cells.str.replace_all(grouping, "", literal=True)
        cells = plain.zip_with(
            grouped.fill_null(False), cells.str.replace(grouping, "?", literal=True)
        )
    return cells.str.replace(decimal, ".", literal=True)


def _decimal(sheet: Sheet, cells: pl.Series) -> str:
    either = cells.str.contains(_EITHER).fill_null(False)
    proved = _marks_proved_by(cells)
    if len(proved) == 2:  # the rarer is the slip
        commas, points = (cells.str.contains(rf"[{mark}]\d+$").sum() for mark in ",.")
        return "comma" if commas > points else "point"
    if not either.any():
        many_points = cells.str.contains(r"\.\d{3}\.").any()
        return next(iter(proved), "comma" if many_points else "point")
    marks = {"comma" if "," in cell else "point" for cell in cells.filter(either).unique()}
    if proved == marks:
        return marks.pop()
    # Among 1.5 and 1.7, a lone 2,250 may be a slip of the finger. Beside 1,250.5 it is not.
    if proved and cells.str.contains(r"\d[.,]\d{3}[.,]\d").any():
        return proved.pop()
    if not proved and len(marks) == 1:
        elsewhere = _marks_in_file(sheet) or ({"comma"} & marks if sheet.semicolons else set())
        whole = cells.filter(~either).str.contains(r"^[-+]?\d{1,3}$").any()
        if elsewhere == marks or (len(elsewhere) == 1 and whole):
            return elsewhere.pop()
        if not elsewhere and marks == {"point"}:
            return "point"
    foreign = either & cells.str.contains("." if proved == {"comma"} else ",", literal=True)
    row = (foreign if foreign.any() else either).arg_true()[0]
    raise TocsinError(
        f"{sheet.place(row)}: {cells.name} is {cells[row]!r}, whose mark could be decimal or could "
        "group thousands; say which mark is decimal with --decimal point or --decimal comma"
    )
