"""How to read a model that forecasts a level as its 10th, 50th and 90th percentiles.

The model gives three outputs for each time ahead, and then three for the peak. Each is a change in
the square root of the height, compressed so that large ones do not drown small ones in training.
It may give that whole set again for a lost gauge, and again for when rain is forecast.

Each method takes numbers, or columns if `maths` is numpy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tocsin_edge.core.portable.features import Scale

_LOG_ODDS_AT_P90 = math.log(9)
_LEAST_SPREAD = 0.01  # of a usual change
_TREES_SHARE = 1 / 3  # in the peak


@dataclass(frozen=True)
class Bands:
    scale: Scale
    aheads: tuple[float, ...]  # seconds
    units: tuple[float, ...]  # a usual change at each time ahead, and then of the peak
    widening: tuple[float, ...]  # of the band at each time ahead, to hold 80% of outcomes
    width: int  # the number of outputs
    least: float | None = None  # that the channel can read
    trees: int | None = None  # the output that is a second opinion: the log of the coming rise
    blind: int | None = None  # the first output for when the watched gauge is lost
    blind_root: float = 0.0  # what those outputs are changes from
    informed: int | None = None  # the first output for when rain is forecast
    rain_ahead: int = 0  # the feature that is that rain

    @property
    def peak(self) -> int:
        """The place of the peak's 10th percentile among a set of outputs."""
        return 3 * len(self.aheads)

    def root(self, row: Sequence[Any], output: Sequence[Any], at: int, maths: Any = math) -> Any:
        """The square root of the height that is forecast at this place in the set that applies."""
        change, start = output[at], maths.sqrt(self.scale.height(row[0]))
        if self.informed is not None:
            rain = row[self.rain_ahead]
            change = where(rain == rain, output[self.informed + at], change, maths)
        if self.blind is not None:
            change = where(row[0] == row[0], change, output[self.blind + at], maths)
            start = where(row[0] == row[0], start, self.blind_root, maths)
        return start + self.units[at // 3] * change * (1 + abs(change) / 2)

    def shift(self, row: Sequence[Any], output: Sequence[Any], maths: Any = math) -> Any:
        """How far the trees move the peak's roots. They know no forecast rain and no lost gauge."""
        if self.trees is None:
            return 0.0
        by_trees = maths.sqrt(self.scale.height(row[0]) * maths.exp(output[self.trees]))
        shift = _TREES_SHARE * (by_trees - self.root(row, output, self.peak + 1, maths))
        if self.informed is not None:
            shift = where(row[self.rain_ahead] == row[self.rain_ahead], 0.0, shift, maths)
        return where(row[0] == row[0], shift, 0.0, maths)

    def margin(
        self, limit: float, row: Sequence[Any], output: Sequence[Any], maths: Any = math
    ) -> Any:
        """The log odds that the peak passes the limit, by a logistic curve through the band."""
        low = self.root(row, output, self.peak, maths)
        middle = self.root(row, output, self.peak + 1, maths)
        high = self.root(row, output, self.peak + 2, maths)
        over = middle + self.shift(row, output, maths) - maths.sqrt(self.scale.height(limit))
        spread = where(over < 0, high - middle, middle - low, maths)
        return _LOG_ODDS_AT_P90 * over / self.at_least_a_little(spread, maths)

    def at_least_a_little(self, spread: Any, maths: Any = math) -> Any:
        """Percentiles that are learned apart can meet or cross."""
        least = _LEAST_SPREAD * self.units[0]
        return where(spread < least, least, spread, maths)


def where(test: Any, yes: Any, no: Any, maths: Any) -> Any:
    if maths is math:
        return yes if test else no
    return maths.where(test, yes, no)


def compress(change: Any, maths: Any = math) -> Any:
    """From a change of the root, in its unit, to the output that `Bands.root` reads it from."""
    return 2 * change / (1 + maths.sqrt(1 + 2 * abs(change)))
