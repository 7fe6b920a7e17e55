"""Makes one table of several files: downloads in turn, gauges side by side, or a join on an id."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
import polars as pl

from tocsin.records.gauges import named_by_gauge, two_units
from tocsin.records.names import find_heading, words_of
from tocsin.records.numbers import read_labels
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Heading, Sheet, count_of
from tocsin.records.times.columns import find_time_columns
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import same_unit
from tocsin_firmware.floats import Array


@dataclass(frozen=True, eq=False)
class Joined:
    sheets: list[Sheet]
    rows: list[Array]  # where each sheet's rows stand in the table; -1 for one left out
    length: int
    id_column: str | None = None
    notes: tuple[str, ...] = ()


def join(sheets: list[Sheet], gauges: Sequence[str | None], options: ReadOptions) -> Joined:
    """`gauges` holds the name that the user gave each file's gauge, if any."""
    if len(sheets) == 1 and not gauges[0]:
        return _stacked(sheets)
    widest_first = sorted(sheets, key=lambda sheet: -len(sheet.headings))
    sheets = _with_names_aligned(sheets)
    times = {sheet: find_time_columns(sheet, _own_name(sheet, options.time)) for sheet in sheets}
    if all(times.values()) and (options.time or not options.id):
        return _stacked(*named_by_gauge(times, gauges, options))
    are_alike = len({frozenset(sheet.headings) for sheet in sheets}) == 1
    widest_first = _with_names_aligned(widest_first)
    if not are_alike and (key := _key(widest_first, options)):
        return _by_id(widest_first, key, options)
    return _stacked(sheets)


def _own_name(sheet: Sheet, name: str | None) -> str | None:
    found = find_heading(name, sheet.headings.values()) if name else None
    return found.name if found else None


def _stacked(sheets: list[Sheet], notes: Sequence[str] = ()) -> Joined:
    _check_units(sheets)
    ends = list(accumulate(map(len, sheets)))
    rows = [np.arange(end - len(sheet), end) for sheet, end in zip(sheets, ends, strict=True)]
    return Joined(sheets, rows, ends[-1], notes=tuple(notes))


def _with_names_aligned(sheets: list[Sheet]) -> list[Sheet]:
    """A column takes the spelling that an earlier file gave it."""
    known: dict[str, Heading] = {}
    aligned = []
    for sheet in sheets:
        others = {name: h for name, h in known.items() if name not in sheet.headings}
        changed = {}
        for name, heading in sheet.headings.items():
            if name not in known and (earlier := find_heading(name, others.values())):
                changed[name] = replace(heading, name=others.pop(earlier.name).name)
        aligned.append(sheet.with_headings(changed))
        known = dict(aligned[-1].headings) | known
    return aligned


def _check_units(sheets: list[Sheet]) -> None:
    first: dict[str, tuple[Sheet, Heading]] = {}
    for sheet in sheets:
        for name, heading in sheet.headings.items():
            if not heading.unit and sheet.unit and name not in find_time_columns(sheet, None):
                heading = replace(heading, unit=sheet.unit)
            if heading.unit:
                other, stated = first.setdefault(name, (sheet, heading))
                if not same_unit(heading.unit, stated.unit):
                    raise two_units(sheet, heading, other, stated)


def _key(sheets: list[Sheet], options: ReadOptions) -> str | None:
    """The id that was named, or else the only column in every file that names each row once."""
    if options.id:
        for sheet in sheets:
            if not _own_name(sheet, options.id):
                raise TocsinError(f"{sheet.path}: there is no column {options.id!r} to join it on")
        return _own_name(sheets[0], options.id)
    shared = [name for name in sheets[0].headings if all(name in s.headings for s in sheets)]
    ids = [name for name in shared if words_of(name)[-1:] == ["id"]]
    if len(ids) > 1:
        ids = [name for name in ids if all(s.frame[name].is_unique().all() for s in sheets)]
    return ids[0] if len(ids) == 1 else None


def _by_id(sheets: list[Sheet], key: str, options: ReadOptions) -> Joined:
    """The rows are those of the files like the first, the widest: the values, not the labels."""
    _check_units(sheets)
    ids = [read_labels(sheet, key, options) for sheet in sheets]
    for sheet, cells in zip(sheets, ids, strict=True):
        if cells.has_nulls():
            raise TocsinError(
                f"{sheet.place(cells.is_null().arg_true()[0])}: {key} is blank; add it"
            )
    widest = sheets[0]
    main = [o for s, o in zip(sheets, ids, strict=True) if set(s.headings) == set(widest.headings)]
    order = pl.concat(main).unique(maintain_order=True)
    places = pl.Series(np.arange(len(order)))
    rows = [own.replace_strict(order, places, default=-1).to_numpy() for own in ids]
    notes = []
    covered: dict[frozenset[str], Array] = {}
    for sheet, own in zip(sheets, rows, strict=True):
        strays = np.flatnonzero(own < 0)
        if len(strays) == len(own):
            raise TocsinError(f"{sheet.path}: none of its {key} values is in {widest.path}")
        if len(strays):
            notes.append(
                f"{sheet.place(strays[0])}: left out {count_of(len(strays), 'row')}, the first "
                f"here, whose {key} is not in {widest.path}"
            )
        seen = covered.setdefault(frozenset(sheet.headings), np.zeros(len(order), bool))
        seen[own[own >= 0]] = True
    for names, seen in covered.items():
        if lacking := int((~seen).sum()):
            paths = ", ".join(str(s.path) for s in sheets if frozenset(s.headings) == names)
            notes.append(f"{paths}: lacks {count_of(lacking, 'row')} of {widest.path}")
    return Joined(sheets, rows, len(order), key, tuple(notes))
