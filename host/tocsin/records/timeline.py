"""A table as a station would have sent it: in order of time, each time once."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tocsin.records.channel_kind import increments_of, is_total, kind_of
from tocsin.records.sheet import count_of
from tocsin.records.table import Table
from tocsin.records.times.columns import (
    UtcTimes,
    find_time_columns,
    own_time_columns,
    sheet_times,
    time_cells,
)
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import format_time
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.counters import Counter
from tocsin_edge.core.settings.channel_names import millimetres_in
from tocsin_firmware.floats import Array

_CHUNK = 10_000
_HELD_FOR_READINGS = 6
_GAPS_A_STRETCH = 25


@dataclass(frozen=True, eq=False)
class Timeline:
    """No value is moved to another time, so files at different rates meet without looking ahead."""

    times: Array
    channels: Mapping[str, Array]  # NaN where there is no reading
    moment_of_row: Array  # for each row of the table, its place in `times`
    kinds: Mapping[str, ChannelKind] = field(default_factory=dict)
    counters: frozenset[str] = frozenset()  # the increments that the files give as running totals
    zones: tuple[str | None, ...] = ()  # of each file's times

    def reports(self) -> Iterator[tuple[float, list[tuple[str, float]]]]:
        names = list(self.channels)
        for start in range(0, len(self.times), _CHUNK):
            part = slice(start, start + _CHUNK)
            columns = [values[part].tolist() for values in self.channels.values()]
            for time, *values in zip(self.times[part].tolist(), *columns, strict=True):
                yield time, [(n, v) for n, v in zip(names, values, strict=True) if v == v]

    def with_dropouts(self, share: float, random: np.random.Generator) -> "Timeline":
        dropped = {
            name: np.where(random.random(len(values)) < share, np.nan, values)
            for name, values in self.channels.items()
        }
        return replace(self, channels=dropped)


def time_columns(table: Table, given: str | None) -> list[str]:
    """Return the time columns of every file: one, or a date and a time, or a date's parts."""
    given = given or table.options.time
    name = table.column(given) if given else None
    found = (column for sheet in table.sheets for column in find_time_columns(sheet, name))
    return list(dict.fromkeys(found))


def spelled_times(table: Table, columns: list[str]) -> list[str]:
    parts = [time_cells(sheet, own_time_columns(sheet, columns)) for sheet in table.sheets]
    return table.gathered(parts).str.strip_chars().fill_null("").to_list()


def read_times(table: Table, columns: list[str]) -> tuple[Array, list[UtcTimes]]:
    """Return the time of each row of the table, and the times of each of its files."""
    sheets = [sheet for sheet in table.sheets if own_time_columns(sheet, columns)]
    if len(sheets) < len(table.sheets) and not table.id_column:
        lacking = next(sheet for sheet in table.sheets if sheet not in sheets)
        raise TocsinError(f"{lacking.path}: it has no time column; name it with --time")
    times = [sheet_times(s, own_time_columns(s, columns), table.options) for s in sheets]
    unstated = [sheet for sheet, read in zip(sheets, times, strict=True) if not read.zone]
    shifted = [(s, read) for s, read in zip(sheets, times, strict=True) if read.shifted]
    if unstated and shifted:
        raise TocsinError(
            f"{unstated[0].path}: its times state no zone, and those of {shifted[0][0].path} are "
            f"in {shifted[0][1].zone}; give it with --timezone, so that the two line up"
        )
    if len(table.sheets) == 1:
        return times[0].seconds, times
    by_sheet = {sheet: pl.Series(read.seconds) for sheet, read in zip(sheets, times, strict=True)}
    return table.gathered([by_sheet.get(sheet) for sheet in table.sheets]).to_numpy(), times


def read_timeline(table: Table, columns: list[str], channels: Sequence[str | Channel]) -> Timeline:
    """Read the channels, with running totals turned into increments. Give names to learn from a
    record, and a model's channels to score one, which must be in the units that it learned."""
    names = [channel if isinstance(channel, str) else channel.name for channel in channels]
    for channel in channels:
        if isinstance(channel, Channel):
            table.require_unit(channel.name, channel.unit)
    timeline = read_as_written(table, columns, names)
    kinds, totals = {}, {}
    for name, channel in zip(names, channels, strict=True):
        times, values = timeline.times, timeline.channels[name]
        if isinstance(channel, Channel):
            kinds[name], counter = channel.kind, is_total(table, channel, values)
        else:
            kinds[name], counter = kind_of(table, name, times, values)
        if counter:
            hold = channel.hold if isinstance(channel, Channel) else default_hold(times, values)
            mm = millimetres_in(name, table.unit(name))
            totals[name] = increments_of(times, values, Counter(mm, hold))
            table.note(f"{name} is a running total; took its increments")
    converted = {**timeline.channels, **totals}
    return replace(timeline, channels=converted, kinds=kinds, counters=frozenset(totals))


def read_as_written(table: Table, columns: list[str], names: Sequence[str]) -> Timeline:
    if not columns:
        raise TocsinError(f"{table.origin}: there is no time column; name it with --time")
    with ThreadPoolExecutor(2) as pool:
        values = pool.map(table.numbers, names)
        times, by_file = read_times(table, columns)
        channels = dict(zip(names, values, strict=True))
    for note in (note for read in by_file for note in read.notes):
        table.note(note)
    zones = tuple(read.zone for read in by_file)
    if (times[1:] > times[:-1]).all():
        return Timeline(times, channels, np.arange(len(times)), zones=zones)
    if len(untimed := np.flatnonzero(np.isnan(times))):
        raise TocsinError(f"{table.place(untimed[0])}: no file gives this row a time")
    distinct, moments = np.unique(times, return_inverse=True)
    bare = Timeline(distinct, {}, moments, zones=zones)
    merged = {name: merge(table, bare, name, values, np.nan) for name, values in channels.items()}
    if len(table.sheets) == 1 and (times[1:] < times[:-1]).any():
        table.note("put the rows in order of time")
    if repeats := len(times) - len(distinct):
        table.note(f"merged {count_of(repeats, 'row')} with others of the same time")
    return replace(bare, channels=merged)


def merge(table: Table, timeline: Timeline, name: str, values: Array, absent: object) -> Array:
    """One value for each time. Rows with the same time must not disagree."""
    merged, rows = first_of_each(timeline, values, absent)
    moments = timeline.moment_of_row[rows]
    if len(differing := np.flatnonzero(merged[moments] != values[rows])):
        moment = moments[differing[0]]
        first, second = (
            table.place(row) for row in (rows[moments == moment][0], rows[differing[0]])
        )
        remedy = (
            "give --timezone if the clocks went back, a file for each station if there are "
            "several, or --id if the rows are no time series"
        )
        if first.rpartition(":")[0] != second.rpartition(":")[0]:
            remedy = "if the files are from two gauges, give each as NAME=FILE"
        raise TocsinError(
            f"{second}: {name} has a second, different value for "
            f"{format_time(timeline.times[moment])}, after {first}; remove one, or {remedy}"
        )
    return merged


def first_of_each(timeline: Timeline, values: Array, absent: object) -> tuple[Array, Array]:
    """The first value that is given for each time, and the rows that give any."""
    rows = np.flatnonzero((values == values) & (values != absent))
    merged = np.full(len(timeline.times), absent, values.dtype)
    merged[timeline.moment_of_row[rows[::-1]]] = values[rows[::-1]]
    return merged, rows


def default_hold(times: Array, values: Array) -> float:
    """Return how long a channel may be silent before it counts as missing."""
    read_at = times[~np.isnan(values)]
    paced = read_at if len(read_at) > 1 else times
    return _HELD_FOR_READINGS * usual_step(paced) if len(paced) > 1 else 0.0


def usual_step(times: Array) -> float:
    """Return the gap between readings that held for most of the record's time, made round where a
    logger's clock only wobbles about it. A month of fast rows does not outvote years of slow ones.
    """
    gaps = np.diff(times)
    step = float(np.median(gaps))
    if stretches := len(gaps) // _GAPS_A_STRETCH:
        # The median of a stretch leaves out its outages, which would count for their whole length.
        paces = np.sort(
            np.median(gaps[: stretches * _GAPS_A_STRETCH].reshape(stretches, -1), axis=1)
        )
        elapsed = np.cumsum(paces)
        if (longest_held := float(paces[elapsed.searchsorted(elapsed[-1] / 2)])) > 1.5 * step:
            step = longest_held
    units = (unit for unit in (3600, 60, 1) if abs(round(step / unit) * unit - step) < step / 100)
    return float(next((round(step / unit) * unit for unit in units), step))
