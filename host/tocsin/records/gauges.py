"""Tells one gauge's downloads from another gauge's, and gives each gauge's columns their names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, takewhile

import numpy as np

from tocsin.records.metadata_columns import bookkeeping, station_of
from tocsin.records.names import same_quantity, words_of
from tocsin.records.numbers import count_numbers, read_numbers
from tocsin.records.options import ReadOptions
from tocsin.records.sheet import Heading, Sheet
from tocsin.records.times.columns import sheet_times, zone_column
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.units import same_unit
from tocsin_firmware.floats import Array

_SIDE_BY_SIDE = 0.8  # of the shorter file's span
_MIN_DIFFERENCES = 3
_DATE_IN_A_NAME = re.compile(r"(_(19|20)\d\d(\d\d){0,2}(_\d\d?){0,2})+$")


@dataclass(eq=False)
class _File:
    sheet: Sheet
    time_columns: list[str]
    options: ReadOptions

    @cached_property
    def channels(self) -> list[str]:
        sheet = self.sheet
        names = (name for name in sheet.headings if name not in self.time_columns)
        names = (name for name in names if not bookkeeping(sheet, name, timed=True))
        counts = {name: count_numbers(sheet, name, self.options) for name in names}
        return [name for name, (numbers, texts) in counts.items() if numbers >= texts]

    @cached_property
    def seconds(self) -> Array:
        return sheet_times(self.sheet, self.time_columns, self.options).seconds

    @cached_property
    def station(self) -> str | None:
        return station_of(self.sheet)

    @cached_property
    def words(self) -> list[str]:
        return words_of(re.sub(r"(\.[A-Za-z]\w{1,6})+$", "", self.sheet.path.name))

    @cached_property
    def undated_name(self) -> str:
        return _DATE_IN_A_NAME.sub("", "_".join(self.words))

    def shares(self, other: "_File") -> list[str]:
        return [name for name in self.channels if name in other.channels]

    def is_like(self, other: "_File") -> bool:
        return bool(self.shares(other)) or set(self.sheet.headings) == set(other.sheet.headings)

    def is_beside(self, other: "_File") -> bool:
        ours, theirs = self.seconds, other.seconds
        overlap = min(ours.max(), theirs.max()) - max(ours.min(), theirs.min())
        return bool(overlap >= _SIDE_BY_SIDE * min(np.ptp(ours), np.ptp(theirs)))


Gauge = list[_File]


def named_by_gauge(
    times: dict[Sheet, list[str]], given: Sequence[str | None], options: ReadOptions
) -> tuple[list[Sheet], list[str]]:
    """The sheets, in which no two gauges share a column's name, and a note of each new name."""
    files = [_File(sheet, columns, options) for sheet, columns in times.items()]
    named: dict[str, Gauge] = {}
    alike: dict[str, list[Gauge]] = {}
    for file, name in zip(files, given, strict=True):
        if name:
            named.setdefault(name, []).append(file)
        else:
            alike.setdefault(file.undated_name, []).append([file])
    found = _grouped([gauge for parts in alike.values() for gauge in _grouped(parts)])
    _check_unit_changes([file for gauge in found for file in gauge])
    gauges = named | dict(zip(_labels(found, named), found, strict=True))
    owners = Counter(n for g in gauges.values() for n in {n for f in g for n in f.sheet.headings})
    renamed, notes = {}, []
    for label, gauge in gauges.items():
        for file in gauge:
            changed = _headings(file, label, owners, always=label in named)
            renamed[file] = file.sheet.with_headings(changed)
            longer = [name for name in file.channels if changed[name].name != name]
            notes += [f"{file.sheet.path}: its {name} is {changed[name].name}" for name in longer]
    return [renamed[file] for file in files], notes


def two_units(sheet: Sheet, heading: Heading, other: Sheet, theirs: Heading) -> TocsinError:
    return TocsinError(
        f"{sheet.path}: {heading.name} is in {heading.unit!r}, and in {other.path} it is in "
        f"{theirs.unit!r}; convert one, or if they are two gauges, name them: NAME={sheet.path}"
    )


def _grouped(parts: list[Gauge]) -> list[Gauge]:
    """Each part joins the gauge that it continues, if there is one."""
    gauges: list[Gauge] = []
    for part in parts:
        fits = [gauge for gauge in gauges if _continues(gauge, part)]
        closest = max((len(_label(gauge + part)) for gauge in fits), default=0)
        fits = [gauge for gauge in fits if len(_label(gauge + part)) == closest]
        if len(fits) > 1 and fits[0][0].shares(fits[1][0]):
            path, one, other = (gauge[0].sheet.path for gauge in (part, *fits[:2]))
            raise TocsinError(
                f"{path}: it could follow {one} or {other}; give each file as NAME=FILE, with "
                "the name of its gauge"
            )
        gauges = [gauge for gauge in gauges if gauge not in fits]
        gauges.append([file for gauge in (*fits, part) for file in gauge])
    return gauges


def _continues(gauge: Gauge, part: Gauge) -> bool:
    pairs = [(one, other) for one in gauge for other in part if one.is_like(other)]
    return bool(pairs) and not any(_are_two_gauges(*pair) for pair in pairs)


def _are_two_gauges(one: _File, other: _File) -> bool:
    """Two gauges cover the same days and disagree. Two downloads agree wherever they overlap."""
    if one.station and other.station:
        return one.station != other.station
    if not one.is_beside(other):
        return False
    common, here, there = np.intersect1d(one.seconds, other.seconds, return_indices=True)
    if not len(common):
        return True
    agreements = 0
    for name in (name for name in one.shares(other) if name not in one.options.ignore):
        a = read_numbers(one.sheet, name, one.options)[here]
        b = read_numbers(other.sheet, name, one.options)[there]
        telling = ~np.isnan(a + b) & ((a != 0) | (b != 0))  # any two rain gauges agree when dry
        differing, same = (a != b)[telling].sum(), (a == b)[telling].sum()
        if differing > same and (differing >= _MIN_DIFFERENCES or (len(common) > 1 and not same)):
            return True
        agreements += same
    return not agreements and one.undated_name != other.undated_name


def _check_unit_changes(files: list[_File]) -> None:
    """level_m, and level_cm in the next download, are one channel and not two."""
    for one, other in combinations(files, 2):
        theirs = [other.sheet.headings[n] for n in other.channels if n not in one.channels]
        for heading in (one.sheet.headings[n] for n in one.channels if n not in other.channels):
            for twin in same_quantity(heading.name, theirs):
                if not same_unit(heading.unit, twin.unit) and not one.is_beside(other):
                    raise two_units(other.sheet, twin, one.sheet, heading)


def _label(gauge: Gauge) -> str:
    """The words that the files' names all start with."""
    columns = zip(*(file.words for file in gauge), strict=False)
    return "_".join(words[0] for words in takewhile(lambda w: len(set(w)) == 1, columns))


def _labels(gauges: list[Gauge], taken: Collection[str]) -> list[str]:
    """Without dates where that tells them apart, so that next year's files get the same ones."""
    full = [_label(gauge) or _label(gauge[:1]) for gauge in gauges]
    undated = [_DATE_IN_A_NAME.sub("", label) for label in full]
    folders = ["_".join(words_of(g[0].sheet.path.absolute().parent.name)) for g in gauges]
    for labels in (undated, full, folders):
        if all(labels) and len({*labels, *taken}) == len(labels) + len(taken):
            return labels
    numbered = (f"gauge_{number}" for number in range(1, len(gauges) + len(taken) + 1))
    return [label for label in numbered if label not in taken][: len(gauges)]


def _headings(file: _File, label: str, owners: Counter[str], always: bool) -> dict[str, Heading]:
    """A name that two gauges share gets each one's in front. Every column answers to that form."""
    changed = {}
    for name, heading in file.sheet.headings.items():
        longer = f"{label}_{name}"
        if name in file.time_columns or zone_column([name]):
            continue
        if owners[name] == 1 and not (always and name in file.channels):
            changed[name] = replace(heading, aliases=(*heading.aliases, longer))
        elif longer in owners:
            raise TocsinError(f"{file.sheet.path}: {longer!r} is taken; give it as NAME=FILE")
        else:
            changed[name] = replace(
                heading, name=longer, aliases=(name,), own_name=heading.own_name or name
            )
    return changed
