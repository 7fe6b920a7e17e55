"""The forecast as people get it: how high, and when.

The alarm's probability and the peak come from one curve. So the chance of a limit is over a half
exactly when the likely peak reaches it, and over a tenth only if the peak's 90th percentile does.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tocsin_edge.base.times import format_duration, format_roughly
from tocsin_edge.core.portable.bands import Bands, where
from tocsin_edge.core.portable.spec import ModelSpec

Band = tuple[Any, Any, Any]  # the 10th, 50th and 90th percentiles, as numbers or columns


@dataclass(frozen=True)
class Percentiles:
    p10: float
    p50: float
    p90: float


@dataclass(frozen=True)
class LevelAhead(Percentiles):
    ahead_s: float


@dataclass(frozen=True)
class LimitOutlook:
    """A time is zero if the limit is reached already, and None if that percentile stays short."""

    alarm: str
    limit: float
    probability: float
    likely_in_s: float | None = None  # by the median
    earliest_in_s: float | None = None  # by the worse edge of the band


@dataclass(frozen=True)
class Outlook:
    channel: str
    within_s: float
    levels: tuple[LevelAhead, ...]
    peak: Percentiles  # the worst from now to `within_s` ahead; for a low-water warning, the lowest
    limits: tuple[LimitOutlook, ...]  # one for each of the model's alarms
    unit: str | None = None
    gauge_lost: bool = False  # it rests on the other gauges and the rain alone

    def __str__(self) -> str:
        """Such as "level_m: likely peak 3.42 (3.1 to 3.9) within 6h; 3.2 in about 4h"."""
        peak, within = self.peak, format_duration(self.within_s)
        band = f"{_short(peak.p50)} ({_short(peak.p10)} to {_short(peak.p90)})"
        parts = [f"{self.channel}: likely peak {band} within {within}"]
        for each in {each.limit: each for each in self.limits}.values():
            if each.likely_in_s:
                parts.append(f"{each.limit:g} in about {format_roughly(each.likely_in_s)}")
            elif each.earliest_in_s:
                parts.append(f"{each.limit:g} possible in {format_roughly(each.earliest_in_s)}")
        if self.gauge_lost:
            parts.append("its gauge is lost")
        return "; ".join(parts)


def outlook(spec: ModelSpec, row: Sequence[float], output: Sequence[float]) -> Outlook | None:
    """Read a model's output for a row. None if it gives a probability alone, or no answer."""
    forecast = spec.forecast
    if not (forecast and forecast.bands and row):
        return None
    bands = forecast.bands
    *ahead, peak = found = percentiles(bands, row, output)
    if not all(math.isfinite(value) for band in found for value in band):
        return None
    probabilities, limits = spec.probabilities(row, output), []
    for alarm in spec.alarms:
        limit, chance = spec.limit(alarm), round(spec.probability(alarm, probabilities), 4)
        limits.append(
            LimitOutlook(alarm.name, limit, chance, *times_to(limit, bands, row[0], found))
        )
    return Outlook(
        forecast.condition.channel,
        forecast.within,
        tuple(
            LevelAhead(*_rounded(band), at) for at, band in zip(bands.aheads, ahead, strict=True)
        ),
        Percentiles(*_rounded(peak)),
        tuple(limits),
        spec.inputs.channels[0].unit,
        gauge_lost=math.isnan(row[0]),
    )


def percentiles(
    bands: Bands, row: Sequence[Any], output: Sequence[Any], maths: Any = math
) -> list[Band]:
    """Return the band at each time ahead, and then the peak's, in the channel's own unit. It takes
    numbers, or columns if `maths` is numpy."""

    def larger(one: Any, other: Any) -> Any:
        return where(other > one, other, one, maths)

    def roots(at: int, widening: float, shift: Any) -> Band:
        low, middle, high = (bands.root(row, output, at + n, maths) + shift for n in range(3))
        below, above = (bands.at_least_a_little(s, maths) for s in (middle - low, high - middle))
        return middle - widening * below, middle, middle + widening * above

    scale, now = bands.scale, row[0]
    root_now = maths.sqrt(scale.height(now))
    peak = roots(bands.peak, 1.0, bands.shift(row, output, maths))
    low, middle, high = (larger(root, root_now) for root in peak)
    found = []
    for at, widening in enumerate(bands.widening):
        band = roots(3 * at, widening, 0.0)
        found.append((-larger(-band[0], -low), -larger(-band[1], -middle), band[2]))
        high = larger(high, band[2])
    # A value under the lowest height is forecast from where it is, and not from that height.
    datum = where(now == now, now - scale.sign * scale.height(now), scale.datum, maths)

    def value(root: Any) -> Any:
        root = larger(root, math.sqrt(scale.lowest))
        level = datum + scale.sign * root * root
        return level if bands.least is None else larger(level, bands.least)

    values = [(value(a), value(b), value(c)) for a, b, c in [*found, (low, middle, high)]]
    return values if scale.sign > 0 else [(c, b, a) for a, b, c in values]


def times_to(
    limit: float, bands: Bands, now: float, found: Sequence[Band]
) -> tuple[float | None, float | None]:
    """Return the seconds until the median reaches a limit, and until the band's worse edge does."""
    sign = bands.scale.sign
    likely, earliest = (
        _crossing(
            [0.0, *bands.aheads], [sign * (v - limit) for v in (now, *(b[at] for b in found))]
        )
        for at in (1, 2 if sign > 0 else 0)
    )
    if likely is not None and earliest is not None:
        earliest = min(earliest, likely)
    return likely, earliest


def _crossing(times: list[float], excesses: list[float]) -> float | None:
    """`excesses` are over the limit: at each of the times, and then at the peak."""
    *path, peak = excesses
    if path[0] >= 0:
        return 0.0
    if peak < 0:
        return None
    points = [point for point in zip(times, path, strict=True) if not math.isnan(point[1])]
    if points[0][1] >= 0:  # the level now is unknown
        return points[0][0]
    for (start, before), (end, after) in pairwise(points):
        if after >= 0:
            return float(math.ceil(start + (end - start) * before / (before - after)))
    # The peak falls between two of the times, so take the one that comes nearest.
    return max((point for point in points if point[0]), key=lambda point: point[1])[0]


def _rounded(band: Band) -> Band:
    low, middle, high = (float(f"{value:.7g}") for value in band)
    return low, middle, high


def _short(value: float) -> str:
    """Three figures, or two decimals for a stage above sea level, whichever says more."""
    return (
        f"{value:.3g}" if abs(value) < 10 else f"{round(value, 2 if abs(value) < 1000 else 0):.7g}"
    )
