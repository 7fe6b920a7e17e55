"""Readies a record to forecast from: which columns of a wide one to keep, and shifts of datum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import median_filter

from tocsin.features.screening import screened
from tocsin.records.table import Table
from tocsin.records.timeline import Timeline, read_times, usual_step
from tocsin.training.columns import choose_columns, describe_channels
from tocsin.training.job import MIN_ROWS, TrainingJob
from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import format_time
from tocsin_edge.base.units import unit_from_name
from tocsin_edge.core.portable.channels import Channel, ChannelKind
from tocsin_edge.core.portable.spec import Forecast
from tocsin_edge.core.settings.channel_names import Dynamics, dynamics_from_name, kind_from_name
from tocsin_firmware.floats import Array

MAX_CHANNELS, _PLACES_FOR_RAIN = 12, 4
_DAY = 86400.0
_LEAST_SHIFT = 0.15  # of the range from the 5th percentile to the 99th
_SHIFT_TOLERANCE = 0.3  # of the jump
_LEAST_DAYS, _MOST_DAYS = 30, 365  # on each side of a shift
_DAYS_ACROSS_A_GAP = 300  # on each side, since a long gap can hide a change of season
_JUMPS_TRIED = 200
_READINGS_NEAR = 5


def is_gauge(name: str) -> bool:
    """Return whether the name is that of a river's level or flow."""
    return dynamics_from_name(name, unit_from_name(name)) in (Dynamics.STAGE, Dynamics.FLOW)


def read_inputs(
    job: TrainingJob, forecast: Forecast
) -> tuple[Timeline, tuple[Channel, ...], dict[str, str]]:
    """Return the record, its channels with the watched one first, and why others are left out."""
    table, request, watched = job.table, job.request, forecast.condition.channel
    rain_ahead = table.column(request.rain_forecast) if request.rain_forecast else None
    if rain_ahead == watched:
        raise TocsinError(f"{watched!r} is the column to warn of; --rain-forecast names another")
    required = [watched, *filter(None, [rain_ahead])]
    columns, left_out = choose_columns(table, request, job.reserved, required)
    if len(columns) > MAX_CHANNELS and not request.use:
        job.progress("Choosing columns", 0.0)
        others, room = columns[len(required) :], MAX_CHANNELS - len(required)
        ranked = leading_columns(table, job.time_columns, [watched, *others], forecast.within)
        # Rain comes first, since it tells of a flood sooner than any gauge, however weakly.
        summed = {*map(table.column, [*request.reading.increment, *request.reading.counter])}
        rain = [n for n in ranked if n in summed or kind_from_name(n) is ChannelKind.INCREMENT]
        kept = list(dict.fromkeys([*rain[:_PLACES_FOR_RAIN], *ranked]))[:room]
        why = f"{room} others say more of the coming change; choose with --use"
        left_out |= {name: why for name in others if name not in kept}
        columns = [name for name in columns if name not in left_out]
    timeline = on_last_datum(job.timeline(columns), watched, table.note)
    timeline, _ = screened(table, timeline, forecast)
    channels = describe_channels(table, timeline, request)
    if channels[0].kind is ChannelKind.EVENT:
        raise TocsinError(
            f"{watched!r} reports events, which cannot be forecast; use a rule in gateway.toml, "
            f"or say --level {watched}"
        )
    if rain_ahead:
        # It is a channel of events, so its silence is no fault. Each stands until the next is late.
        read_at = timeline.times[~np.isnan(timeline.channels[rain_ahead])]
        if len(read_at) < MIN_ROWS:
            raise TocsinError(f"{table.origin}: {rain_ahead} needs {MIN_ROWS} values to learn from")
        told = replace(channels[1], hold=1.5 * usual_step(read_at), heartbeat=None)
        channels = (channels[0], told, *channels[2:])
    return timeline, channels, left_out


def leading_columns(
    table: Table, time_columns: list[str], columns: Sequence[str], within: float
) -> list[str]:
    """Return the columns after the first, in order of how well their recent mean or change
    correlates with the first one's coming change."""
    times = read_times(table, time_columns)[0]
    timed = ~np.isnan(times)
    slots = np.unique(times[timed] // (within / 2), return_inverse=True)[1]

    def means(name: str) -> Array:
        values = table.numbers(name)[timed]
        known = ~np.isnan(values)
        sums, counts = (np.bincount(slots, each) for each in (np.where(known, values, 0), known))
        return np.asarray(sums / np.where(counts, counts, np.nan))

    def standardised(values: Array) -> Array:
        if not np.isfinite(values).any():
            return np.zeros(len(values))
        values = values.clip(*np.nanquantile(values, [0.005, 0.995]))
        values = np.nan_to_num(values - np.nanmean(values))
        return np.asarray(values / (values.std() or 1.0))

    coming = standardised(np.diff(means(columns[0]), append=np.nan))

    def lead(name: str) -> float:
        values = means(name)
        forms = (values, np.diff(values, prepend=np.nan))
        return max(abs(float(standardised(form) @ coming)) for form in forms)

    return sorted(columns[1:], key=lead, reverse=True)


@dataclass(frozen=True)
class DatumShift:
    time: float  # of the first reading on the new datum
    size: float


def on_last_datum(timeline: Timeline, watched: str, note: Callable[[str], None]) -> Timeline:
    """Move each gauge's earlier readings to the datum that it ends on, which the limit and the
    gateway's readings are taken to have."""
    channels = dict(timeline.channels)
    for name, values in timeline.channels.items():
        if timeline.kinds[name] is not ChannelKind.LEVEL or not (name == watched or is_gauge(name)):
            continue
        for shift in datum_shifts(timeline.times, values):
            channels[name] = channels[name] + np.where(timeline.times < shift.time, shift.size, 0.0)
            note(
                f"{name}: its datum shifts by {shift.size:+.3g} at {format_time(shift.time)}; "
                "moved the readings before then by as much"
            )
    return replace(timeline, channels=channels)


def datum_shifts(times: Array, values: Array) -> list[DatumShift]:
    """Find the jumps that last. A flood passes, but after a shift of datum both the low water and
    the median stay moved by the size of the jump."""
    times, values = times[~np.isnan(values)], values[~np.isnan(values)]
    found: list[DatumShift] = []
    while len(values) > 2 * _READINGS_NEAR and (shift := _best_shift(times, values)):
        found.append(shift)
        values = values + np.where(times < shift.time, shift.size, 0.0)
    return sorted(found, key=lambda shift: shift.time)


def _best_shift(times: Array, values: Array) -> DatumShift | None:
    days, firsts = np.unique(times // _DAY, return_index=True)
    values = median_filter(values, _READINGS_NEAR)  # error codes and spikes are still in it
    daily, jumps = values[firsts], np.diff(values)
    least = _LEAST_SHIFT * float(np.ptp(np.quantile(values, [0.05, 0.99])))
    large = np.flatnonzero(np.abs(jumps) > least)
    best, best_misfit = None, _SHIFT_TOLERANCE
    for at in large[np.argsort(-np.abs(jumps[large]))[:_JUMPS_TRIED]] + 1:
        near = values[max(at - _READINGS_NEAR, 0) : at], values[at : at + _READINGS_NEAR]
        size = float(np.median(near[1]) - np.median(near[0]))
        day = int(days.searchsorted(times[at] // _DAY))
        before, after = daily[max(day - _MOST_DAYS, 0) : day], daily[day + 1 : day + _MOST_DAYS]
        needed = _DAYS_ACROSS_A_GAP if times[at] - times[at - 1] > 2 * _DAY else _LEAST_DAYS
        if abs(size) <= least or min(len(before), len(after)) < needed:
            continue
        moved = np.quantile(after, [0.05, 0.5]) - np.quantile(before, [0.05, 0.5])
        misfit = float(np.abs(np.append(moved, jumps[at - 1]) / size - 1).max())
        if misfit < best_misfit:
            best, best_misfit = DatumShift(float(times[at]), size), misfit
    return best
