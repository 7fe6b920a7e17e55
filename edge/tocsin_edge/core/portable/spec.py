"""What surrounds a compiled model: its features, how to read its output, and its alarms.

Training writes a `ModelSpec`. The run and the bundle carry it unchanged.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from math import nan
from typing import Any

from tocsin_edge.core.portable.alarms import Demand
from tocsin_edge.core.portable.bands import Bands
from tocsin_edge.core.portable.features import FeatureSet, Scale


class Operator(Enum):
    AT_LEAST = ">="
    OVER = ">"
    AT_MOST = "<="
    UNDER = "<"


_OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_LEAST_DOUBT = 0.1


@dataclass(frozen=True)
class Condition:
    channel: str
    comparison: Operator
    limit: float

    def __str__(self) -> str:
        return f"{self.channel} {self.comparison.value} {self.limit:.10g}"

    @property
    def sign(self) -> float:
        """Multiply by this to make "worse" mean "larger"."""
        return 1.0 if self.comparison.value.startswith(">") else -1.0

    def holds(self, value: Any) -> Any:
        """For one value, or for each of an array. A missing value gives False."""
        return self.reaches(value, self.limit)

    def reaches(self, value: Any, limit: float) -> Any:
        """The same test against another limit."""
        return _OPERATORS[self.comparison.value](value, limit)


@dataclass(frozen=True)
class Projection:
    """A simple rule: the value will rise by `gain` times one feature's excess over `base`, or by
    nothing while that feature is missing. `share` is the rule's part in the forecast."""

    feature: int
    gain: float
    share: float = 1.0
    base: float = 0.0


@dataclass(frozen=True)
class Rise:
    """Turns a regressor's output into the probability that the limit will be reached.

    The output is the log of the coming rise, in heights, and `blend` mixes a rule into it. If
    `linear`, the model is itself a rule, and gives the rise in the channel's own unit.

    Each method takes numbers, or columns if `maths` is numpy.
    """

    scale: Scale
    slope: float = 1.0
    intercept: float = 0.0
    linear: bool = False
    blend: Projection | None = None

    def margin(self, limit: float, row: Sequence[Any], output: Any, maths: Any = math) -> Any:
        """Above zero when the predicted peak passes the limit."""
        height = self.scale.height
        if self.linear:
            return maths.log(height(row[0] + output) / height(limit))
        if self.blend:
            lift = self.blend.gain * (row[self.blend.feature] - self.blend.base)
            lift = _or_zero(lift) if maths is math else maths.nan_to_num(lift)
            by_rule = maths.log(height(row[0] + lift) / height(row[0]))
            output = output + self.blend.share * (by_rule - output)
        # A large rise is the less certain, so the same shortfall from the limit counts for less.
        doubt = maths.sqrt(_LEAST_DOUBT + abs(output))
        return maths.asinh((maths.log(height(row[0]) / height(limit)) + output) / doubt)

    def probability(self, margin: Any, maths: Any = math) -> Any:
        return 0.5 + 0.5 * maths.tanh((self.slope * margin + self.intercept) / 2)  # the logistic


def _or_zero(value: float) -> float:
    return value if value == value else 0.0


@dataclass(frozen=True)
class Experience:
    """What a starter model knows of its own river, as the sums of a least-squares fit.

    The model's last `len(products)` outputs describe the weather and the river. A gateway regresses
    the model's errors on them (`core.forecast.learning`), starting from these sums.
    """

    name: str  # of the fitted model whose outputs these are
    products: tuple[tuple[float, ...], ...]  # of each of those outputs with each other
    errors: tuple[tuple[float, ...], ...]  # for each kind of error, its product with each output
    seconds: float  # of readings behind the sums


@dataclass(frozen=True)
class Forecast:
    """Will `condition` hold at some time in the next `within` seconds? The watched value is
    feature 0. With no `rise`, the model is a classifier and answers directly. With `bands`, it
    forecasts the level too, and they give the margin in place of `rise`."""

    condition: Condition
    within: float
    rise: Rise | None = None
    bands: Bands | None = None
    other_limits: tuple[float, ...] = ()  # each has a class, after the two of `condition`
    experience: Experience | None = None

    @property
    def limits(self) -> tuple[float, ...]:
        """The limit of each class but the first."""
        return (self.condition.limit,) + self.other_limits  # noqa: RUF005 - for MicroPython

    def probability(self, row: Sequence[float], output: Sequence[float], limit: float) -> float:
        if self.condition.reaches(row[0], limit):
            return 1.0
        if self.rise is None:
            return output[1] if row[0] == row[0] else row[0]
        if self.bands:
            return float(self.rise.probability(self.bands.margin(limit, row, output)))
        return float(self.rise.probability(self.rise.margin(limit, row, output[0])))


@dataclass(frozen=True)
class ModelAlarm:
    name: str
    label: str  # the class whose probability it reads
    probability: float
    on_delay: float
    off_delay: float
    watches: tuple[str, ...]  # while one of these channels is missing, it does not clear
    severity: str = "warning"  # or "advisory" or "emergency"

    def demand(self, probability: float, condition_holds: bool, blind: bool) -> Demand:
        if condition_holds:
            return Demand.AT_ONCE
        if probability >= self.probability:
            return Demand.ON
        return Demand.UNKNOWN if blind or probability != probability else Demand.OFF


@dataclass(frozen=True)
class ModelSpec:
    inputs: FeatureSet
    classes: tuple[str, ...]
    alarms: tuple[ModelAlarm, ...]
    forecast: Forecast | None = None

    @property
    def output_width(self) -> int:
        if self.forecast and self.forecast.bands:
            return self.forecast.bands.width
        return 1 if self.forecast and self.forecast.rise else len(self.classes)

    def probabilities(self, row: Sequence[float], output: Sequence[float]) -> Sequence[float]:
        if self.forecast is None:
            return output
        coming = [self.forecast.probability(row, output, each) for each in self.forecast.limits]
        return tuple([1.0 - coming[0]] + coming)  # noqa: RUF005 - MicroPython has no `*` here

    def limit(self, alarm: ModelAlarm) -> float:
        """The limit that an alarm warns of, or NaN if the model is no forecast."""
        if self.forecast is None:
            return nan
        return self.forecast.limits[self.classes.index(alarm.label) - 1]

    def probability(self, alarm: ModelAlarm, probabilities: Sequence[float]) -> float:
        return probabilities[self.classes.index(alarm.label)]

    def demand(
        self, alarm: ModelAlarm, row: Sequence[float], probabilities: Sequence[float], blind: bool
    ) -> Demand:
        """`blind`: a channel that the alarm watches is missing."""
        holds = False
        if self.forecast is not None:
            holds = bool(self.forecast.condition.reaches(row[0], self.limit(alarm)))
        return alarm.demand(self.probability(alarm, probabilities), holds, blind)
