"""Draws a hindcast: the whole record, and the hours around each flood and each false alarm.

Rain, probability and the alarms share one pair of axes with the river, each in its own share of
the height. Separate axes would take several times as long to draw.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from tocsin.evaluation.floods.hindcast import Hindcast
from tocsin.metrics import FalseAlarm, FloodEvent, ForecastMetrics
from tocsin.report.plots import as_svg, new_figure
from tocsin.report.wording import duration
from tocsin_edge.base.times import parse_time
from tocsin_firmware.floats import Array

COLOURS = {
    "water": "#1f5fa8",
    "rain": "#56b4e9",
    "forecast": "#00855f",
    "alarm": "#f2a33c",
    "rule": "#6b7480",
    "limit": "#b3261e",
    "gap": "#e3e6ea",
}
_MAX_FLOODS, _MAX_FALSE_ALARMS = 60, 30
_MAX_POINTS = 1500
_DAY_S = 86400.0
_GAP = 1.75  # usual intervals between two readings, beyond which one is missing
_BEFORE, _AFTER = 3, 4  # warning times
# Shares of a close-up's height, from the bottom.
_RULE, _CHANCE, _RIVER, _RAIN = (0.0, 0.03), (0.05, 0.2), (0.25, 0.8), (0.83, 1.0)


def floods(events: Sequence[FloodEvent], hindcast: Hindcast) -> list[tuple[FloodEvent, str]]:
    """Draw the floods in order of time. Of too many, keep those missed and then the worst."""
    sign = hindcast.forecast.condition.sign
    kept = set(sorted(events, key=lambda each: (each.warned, -sign * each.peak))[:_MAX_FLOODS])
    shown = [each for each in events if each in kept]
    starts = [parse_time(each.start) for each in shown]
    peaks = [(parse_time(each.peak_time or each.start), each.peak) for each in shown]
    return list(zip(shown, _close_ups(hindcast, starts, "start", peaks), strict=True))


def false_alarms(alarms: Sequence[FalseAlarm], hindcast: Hindcast) -> list[tuple[FalseAlarm, str]]:
    """Draw the false alarms in order of time. Of too many, keep the longest."""
    kept = set(sorted(alarms, key=lambda each: -each.lasted_s)[:_MAX_FALSE_ALARMS])
    shown = [each for each in alarms if each in kept]
    starts = [parse_time(each.start) for each in shown]
    return list(zip(shown, _close_ups(hindcast, starts, "alarm"), strict=True))


def whole_record(metrics: ForecastMetrics, hindcast: Hindcast) -> str:
    times, values = _readings(hindcast)
    condition = hindcast.forecast.condition
    # Thinned by taking each stretch's worst value, so that no peak is lost.
    starts = np.arange(0, len(times), -(-len(times) // _MAX_POINTS))
    worst = condition.sign * np.fmax.reduceat(condition.sign * values, starts)
    days = times[starts] / _DAY_S
    worst[np.diff(days, append=days[-1]) > 3 * np.median(np.diff(days))] = np.nan
    with new_figure(8.0, 2.3, top=0.3) as figure:
        axes = _axes_for(figure.axes[0], hindcast)
        axes.plot(days, worst, color=COLOURS["water"], linewidth=0.9)
        _fit_height(axes, hindcast, worst, (0.1, 0.95))
        missed = [each.start for each in metrics.floods if not each.warned]
        warned = [each.start for each in metrics.floods if each.warned]
        false = [each.start for each in metrics.false_alarms]
        for label, stamps, marker, colour in (
            ("Warned of", warned, "o", "forecast"),
            ("False alarm", false, "^", "alarm"),
            ("Missed", missed, "x", "limit"),
        ):
            at = [parse_time(stamp) / _DAY_S for stamp in stamps]
            style: dict[str, Any] = {"color": COLOURS[colour], "markersize": 4, "label": label}
            across = axes.get_xaxis_transform()
            axes.plot(at, np.full(len(at), 0.04), marker, transform=across, **style)
        axes.legend(ncols=3, loc="lower right", bbox_to_anchor=(1.0, 0.97))
        axes.margins(x=0.005)
        ticks = AutoDateLocator(minticks=2, maxticks=12)  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(ticks)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]
        return as_svg(figure)


def _readings(hindcast: Hindcast) -> tuple[Array, Array]:
    """Return the times and values that were really read, with a NaN in each gap."""
    series = hindcast.series
    times, values = series.times[series.fresh], series.values[series.fresh]
    intervals = np.diff(times)
    usual = float(np.median(intervals))
    gaps = np.flatnonzero(intervals > _GAP * usual) + 1
    return np.insert(times, gaps, times[gaps - 1] + usual / 2), np.insert(values, gaps, np.nan)


def _close_ups(
    hindcast: Hindcast,
    moments: Sequence[float],
    label: str,
    peaks: Sequence[tuple[float, float]] = (),
) -> list[str]:
    """Draw a chart around each moment, all on one figure, which halves the time."""
    charts, within = [], hindcast.forecast.within
    times, values = _readings(hindcast)
    with new_figure(3.3, 2.2, top=0.16) as figure:
        figure.subplots_adjust(bottom=0.12)
        axes = _axes_for(figure.axes[0], hindcast)
        axes.axvline(0, color=COLOURS["rule"], linewidth=0.5, zorder=0)
        for at, zero in enumerate(moments):
            after = _AFTER * within
            if peaks:  # a slow flood is followed to its peak, within reason
                after = float(np.clip(peaks[at][0] - zero + within, after, 3 * after))
            first, last = zero - _BEFORE * within, zero + after
            marks = np.arange(-2 * within, after, 2 * within if after <= 8 * within else 4 * within)
            marks = np.union1d(marks[marks < 0], np.arange(0, after, marks[1] - marks[0]))
            axes.set_xticks(marks, [_offset(mark) if mark else label for mark in marks.tolist()])
            axes.set_xlim(first - zero, last - zero)
            low, high = times.searchsorted([first, last])
            read = slice(max(low - 2, 0), high + 2)
            drawn = _river(axes, hindcast, times[read] - zero, values[read], zero)
            drawn += _strips(axes, hindcast, zero)
            if peaks:
                drawn += axes.plot(peaks[at][0] - zero, peaks[at][1], "D", color="k", markersize=3)
            charts.append(as_svg(figure))
            for artist in drawn:
                artist.remove()
    return charts


def _offset(seconds: float) -> str:
    return ("+" if seconds > 0 else "\u2212") + duration(abs(seconds))


def _axes_for(axes: Axes, hindcast: Hindcast) -> Axes:
    condition = hindcast.forecast.condition
    axes.axhline(condition.limit, color=COLOURS["limit"], linewidth=0.9, linestyle="--")
    axes.set_ylabel(condition.channel)
    return axes


def _fit_height(axes: Axes, hindcast: Hindcast, values: Array, share: tuple[float, float]) -> None:
    """Scale the axes so that the values and the limit fill this share of their height."""
    condition = hindcast.forecast.condition
    shown = np.append(values, condition.limit)
    low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
    if condition.sign < 0:  # floods would flatten the low water that matters here
        high = min(high, condition.limit + 4 * abs(float(np.nanmedian(shown)) - condition.limit))
    if np.isclose(low, high):
        high = low
    whole = ((high - low) or 1.0) / (share[1] - share[0])
    axes.set_ylim(low - share[0] * whole, high + (1 - share[1]) * whole)
    ticks = np.array(MaxNLocator(4).tick_values(low, high) if high > low else [low])
    axes.set_yticks(ticks[(ticks >= low - 0.04 * whole) & (ticks <= high + 0.04 * whole)])


def _rows_in_view(axes: Axes, hindcast: Hindcast, zero: float) -> tuple[slice, Array]:
    """Return the rows that a close-up shows, and their places on its time axis."""
    times, (left, right) = hindcast.series.times, axes.get_xlim()
    rows = slice(times.searchsorted(zero + left), times.searchsorted(zero + right, "right"))
    return rows, times[rows] - zero


def _broken(x: Array, y: Array, step: float) -> tuple[Array, Array]:
    """Put a NaN in each gap between rows, so that no line is drawn across it."""
    gaps = np.flatnonzero(np.diff(x) > _GAP * step) + 1
    return np.insert(x, gaps, x[gaps]), np.insert(y, gaps, np.nan, axis=0)


def _river(axes: Axes, hindcast: Hindcast, x: Array, y: Array, zero: float) -> list[Artist]:
    """Draw the readings, their gaps, and what had been forecast for each time."""
    left, right = axes.get_xlim()
    missing = np.pad(np.isnan(y), 1, constant_values=True)
    alone = missing[:-2] & missing[2:]
    drawn: list[Artist] = [
        *axes.plot(x, y, color=COLOURS["water"], linewidth=1.4, zorder=3),
        *axes.plot(x[alone], y[alone], ".", color=COLOURS["water"], markersize=3),
    ]
    for at in np.flatnonzero(missing[2:-2]).tolist():
        drawn.append(axes.axvspan(x[at], x[at + 2], color=COLOURS["gap"], linewidth=0, zorder=0))
    shown = y[(x >= left) & (x <= right)]
    if hindcast.band_ahead:
        rows, due = _rows_in_view(axes, hindcast, zero - hindcast.band_ahead)
        due, band = _broken(due, hindcast.series.band[rows], hindcast.floods.step)
        colour = COLOURS["forecast"]
        drawn.append(axes.fill_between(due, *band.T[::2], color=colour, alpha=0.25, linewidth=0))
        drawn += axes.plot(due, band[:, 1], color=colour, linewidth=0.7)
        shown = np.append(shown, band[:, 1])
    _fit_height(axes, hindcast, shown, _RIVER)
    return drawn


def _strips(axes: Axes, hindcast: Hindcast, zero: float) -> list[Artist]:
    """Draw the alarms, the probability below the river, and the rain hanging from the top."""
    (rows, x), step = _rows_in_view(axes, hindcast, zero), hindcast.floods.step
    across: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "linewidth": 0}

    def bars(alarm: Array, share: tuple[float, float], colour: str, alpha: float) -> Artist:
        at, on = _broken(x, alarm[rows].astype(float), step)
        edges = np.flatnonzero(np.diff(on == 1, prepend=False, append=False))
        starts, ends = at[edges[::2]], at[edges[1::2] - 1] + step
        spells, height = list(zip(starts, ends - starts, strict=True)), share[1] - share[0]
        return axes.broken_barh(spells, (share[0], height), color=colour, alpha=alpha, **across)

    def note(height: float, text: str) -> Artist:
        return axes.text(0.01, height, text, transform=axes.transAxes, fontsize=7, va="top")

    at, chance = _broken(x, hindcast.model.probabilities[rows], step)
    tops = _CHANCE[0] + chance * (_CHANCE[1] - _CHANCE[0])
    drawn = [
        bars(hindcast.alarm, (_CHANCE[0], 1.0), COLOURS["alarm"], 0.3),
        bars(hindcast.rule_alarm, _RULE, COLOURS["rule"], 1.0),
        axes.fill_between(at, _CHANCE[0], tops, color=COLOURS["forecast"], step="post", **across),
        note(_CHANCE[1], "chance"),
    ]
    rain = hindcast.series.rain[rows]
    if not np.isnan(rain).all():
        heaviest = max(float(np.nanmax(rain)), float(np.nanmax(hindcast.series.rain)) / 4) or 1.0
        at, depth = _broken(x, rain / heaviest * (_RAIN[1] - _RAIN[0]), step)
        colour = COLOURS["rain"]
        drawn.append(axes.fill_between(at, 1 - depth, 1, color=colour, step="pre", **across))
        drawn.append(note(1.07, f"rain {np.nansum(rain):,.1f} in all"))
    return drawn
