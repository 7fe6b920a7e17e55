"""The default forecaster: percentiles of the coming level, from networks and boosted trees.

While the watched gauge reports, one network gives the times ahead and another the peak, of which
the trees give a second opinion. A third network serves when that gauge is lost, and a fourth when
rain is forecast. Each learns alone, so the two special cases cost the usual one nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tocsin.features.matrix import complete
from tocsin.training.estimators.quantile_network import (
    LEVELS,
    QuantileNetwork,
    Schedule,
    SideBySide,
    fit_network,
)
from tocsin.training.forecast.inputs import is_gauge
from tocsin_edge.core.portable.bands import Bands, compress
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.features import Feature, FeatureSet, Op
from tocsin_firmware.floats import Array

LOWEST_HEIGHT = 0.05  # of the way from the record's low to the limit
USUAL_WIDENING = 1.1  # networks are a little too sure of rows that they have not seen
_SHARES_AHEAD = (1 / 6, 1 / 2, 1)  # of the warning time
_WEIGHT_DAMAGED = 0.15
_WEIGHT_OF_PEAK = 2.0
_FULL = Schedule(hidden=(48, 32), steps=1200, weight_decay=1.2)
# For the peak, which decides the alarm: a smoother network raises fewer false ones.
_SMOOTH = Schedule(hidden=(48, 32), steps=1000, weight_decay=2.4)
_BLIND = Schedule(hidden=(24, 16), steps=500, weight_decay=1.2)
_ROWS_FOR_ALL_STEPS = 10_000
_LIKE_A_GAUGE, _LIKE_A_GAUGE_UNNAMED = 0.3, 0.7  # correlation with the watched channel
_MIN_ROWS = 40  # for a network of a special case


def times_ahead(within: float, step: float) -> tuple[float, ...]:
    """Return the times to forecast for: 1 h, 3 h and 6 h, for a warning time of 6 h."""
    steps = (step * max(round(share * within / step), 1) for share in _SHARES_AHEAD[:-1])
    return tuple(sorted({*(ahead for ahead in steps if ahead < within), within}))


def values_ahead(times: Array, values: Array, aheads: Sequence[float], step: float) -> Array:
    """Return, for each of the times, the value at each time ahead; NaN where there is a gap."""
    known = ~np.isnan(values)
    if not known.any():
        return np.full((len(times), len(aheads)), np.nan)
    wanted, read_at = times[:, None] + np.array(aheads), times[known]
    near = read_at.searchsorted(wanted + step / 2, "right") > read_at.searchsorted(
        wanted - step / 2
    )
    return np.where(near, np.interp(wanted, read_at, values[known]), np.nan)


@dataclass(frozen=True, eq=False)
class Examples:
    """Rows to learn the coming level from."""

    inputs: FeatureSet
    limit: float
    measured: Array
    outcomes: Array  # the value at each time ahead, and then the peak
    wetness: Array  # recent rain, in standard deviations
    is_damaged: Array  # whether the row is from a degraded copy of the record

    @cached_property
    def features(self) -> Array:
        return complete(self.inputs, self.measured)

    @cached_property
    def roots(self) -> Array:
        return np.asarray(np.sqrt(self.inputs.scale.height(self.measured[:, 0])))

    @cached_property
    def weights(self) -> Array:
        """Rows count for more in rain and near the limit. What came next must play no part, or the
        percentiles would be those of another river."""
        nearness = np.minimum(self.roots**2 / self.inputs.scale.height(self.limit), 1.0)
        weights = np.sqrt(0.1 + nearness) * (1 + np.minimum(self.wetness, 6) + 3 * nearness**2)
        return np.asarray(weights * np.where(self.is_damaged, _WEIGHT_DAMAGED, 1.0))

    def changes(self, start: float | None = None) -> Array:
        """Return the change in the root of the height: from `start`, or else from its value now."""
        ends = np.sqrt(self.inputs.scale.height(self.outcomes))
        return np.asarray(ends - (self.roots[:, None] if start is None else start))

    def lessons(self, changes: Array, units: Sequence[float]) -> tuple[Array, Array, Array]:
        """Return a network's targets, their weights, and each row's chance of being drawn. Rows
        before a large change are drawn more often, and count for less each time."""
        sizes = np.abs(np.nan_to_num(changes[:, -1]))
        often = np.sqrt(0.3 + np.minimum(sizes / (sizes.mean() or 1.0), 10))
        weights = np.isfinite(changes) / often[:, None]
        weights[:, -1] *= _WEIGHT_OF_PEAK
        return np.nan_to_num(compress(changes / units, np)), weights, self.weights * often


def fit_levels(
    examples: Examples, aheads: tuple[float, ...], rain_ahead: int | None, trees: Any, seed: int
) -> tuple[SideBySide, Bands]:
    """Return the networks beside the fitted `trees`, and how to read their outputs."""
    inputs, features, changes = examples.inputs, examples.features, examples.changes()
    watched, scale = inputs.channels[0].name, inputs.scale
    smallest = 1e-4 * np.sqrt(scale.lowest)
    sizes = np.average(np.abs(np.nan_to_num(changes)), axis=0, weights=examples.weights)
    units = tuple(np.maximum(sizes / 2, smallest).tolist())
    effort = float(np.clip(len(features) / _ROWS_FOR_ALL_STEPS, 0.4, 1.0))

    def fit(columns: list[int], change: Array, rows: Array, plan: Schedule) -> QuantileNetwork:
        targets, weights, chances = examples.lessons(change, units)
        plan = replace(plan, steps=round(plan.steps * effort))
        return fit_network(features, columns, targets, weights, chances * rows, plan, seed)

    # The watched channel's growths say what its changes do, and better.
    usual = [
        at
        for at, feature in enumerate(inputs.features)
        if (feature.channel, feature.op) != (watched, Op.CHANGE) and at != rain_ahead
    ]
    every, one_set = np.ones(len(features), bool), len(LEVELS) * len(units)
    peak = one_set - len(LEVELS)
    members = [
        fit(usual, changes, every, _FULL).giving(slice(peak)),
        fit(usual, changes, every, _SMOOTH).giving(slice(peak, None)),
    ]
    width = one_set
    bands = Bands(scale, aheads, units, (USUAL_WIDENING,) * len(aheads), width=0)
    if _has_another_gauge(examples):
        others = [at for at in usual if inputs.features[at].channel != watched]
        start = float(np.average(examples.roots, weights=examples.weights))
        bands = replace(bands, blind=width, blind_root=start)
        members.append(fit(others, examples.changes(start), every, _BLIND))
        width += one_set
    if rain_ahead is not None and (told := ~np.isnan(features[:, rain_ahead])).sum() >= _MIN_ROWS:
        bands = replace(bands, informed=width, rain_ahead=rain_ahead)
        members.append(fit([*usual, rain_ahead], changes, told, _FULL))
        width += one_set
    least = 0.0 if np.nanmin(examples.measured[:, 0]) >= 0 else None
    bands = replace(bands, trees=width, width=width + 1, least=least)
    return SideBySide(features.shape[1], [*members, trees]), bands


def _has_another_gauge(examples: Examples) -> bool:
    """Return whether another channel says how high the river is. Rain alone does not, and an alarm
    that it raised would sound for as long as the watched gauge stayed lost."""
    inputs, watched = examples.inputs, examples.measured[:, 0]
    for name in (each.name for each in inputs.channels[1:] if each.kind is ChannelKind.LEVEL):
        values = examples.measured[:, inputs.features.index(Feature(name, Op.VALUE))]
        known = ~np.isnan(values)
        if known.sum() >= _MIN_ROWS and values[known].std() * watched[known].std() > 0:
            likeness = abs(np.corrcoef(values[known], watched[known])[0, 1])
            if likeness >= (_LIKE_A_GAUGE if is_gauge(name) else _LIKE_A_GAUGE_UNNAMED):
                return True
    return False


def widening_needed(bands: Bands, measured: Array, outputs: Array, outcomes: Array) -> Array:
    """Return, by row and time ahead, the widening at which the band just holds the outcome."""
    row, output, needed = list(measured.T), list(outputs.T), []
    for at in range(len(bands.aheads)):
        low, middle, high = (bands.root(row, output, 3 * at + n, np) for n in range(3))
        error = np.sqrt(bands.scale.height(outcomes[:, at])) - middle
        spread = bands.at_least_a_little(np.where(error > 0, high - middle, middle - low), np)
        needed.append(np.abs(error) / spread)
    return np.column_stack(needed)


def calibrated(bands: Bands, needed: Array) -> Bands:
    """Widen each band to hold 80% of held-out outcomes, given what `widening_needed` found."""
    share, widening = LEVELS[-1] - LEVELS[0], list(bands.widening)
    for at, column in enumerate(needed.T):
        if len(known := column[np.isfinite(column)]) >= _MIN_ROWS:
            widening[at] = round(float(np.clip(np.quantile(known, share), 0.7, 3.0)), 3)
    return replace(bands, widening=tuple(widening))
