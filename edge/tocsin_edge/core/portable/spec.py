"""What surrounds a compiled model: its features, how to read its output, and its alarms.

Training writes a `ModelSpec`. The run and the bundle carry it unchanged.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from tocsin_edge.core.portable.alarms import Demand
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
        return _OPERATORS[self.comparison.value](value, self.limit)


@dataclass(frozen=True)
class Projection:
    """A simple rule: the value will rise by `gain` times one feature, or by nothing while that
    feature is missing. `share` is the rule's part in the forecast."""

    feature: int
    gain: float
    share: float = 1.0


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
            lift = self.blend.gain * row[self.blend.feature]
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
class Forecast:
    """Will `condition` hold at some time in the next `within` seconds? The watched value is
    feature 0. With no `rise`, the model is a classifier and answers directly."""

    condition: Condition
    within: float
    rise: Rise | None = None

    def probability(self, row: Sequence[float], output: Sequence[float]) -> float:
        if self.condition.holds(row[0]):
            return 1.0
        if self.rise is None:
            return output[1] if row[0] == row[0] else row[0]
        return float(self.rise.probability(self.rise.margin(self.condition.limit, row, output[0])))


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
        return 1 if self.forecast and self.forecast.rise else len(self.classes)

    def probabilities(self, row: Sequence[float], output: Sequence[float]) -> Sequence[float]:
        if self.forecast is None:
            return output
        coming = self.forecast.probability(row, output)
        return (1.0 - coming, coming)

    def probability(self, alarm: ModelAlarm, probabilities: Sequence[float]) -> float:
        return probabilities[self.classes.index(alarm.label)]

    def demand(
        self, alarm: ModelAlarm, row: Sequence[float], probabilities: Sequence[float], blind: bool
    ) -> Demand:
        """`blind`: a channel that the alarm watches is missing."""
        holds = self.forecast is not None and bool(self.forecast.condition.holds(row[0]))
        return alarm.demand(self.probability(alarm, probabilities), holds, blind)
