"""Feature definitions, and the one piece of code that computes them, for host and gateway alike.

A feature is either measured, by asking a channel's `History`, or derived from measured ones by
plain arithmetic. Derived features come last in a row. They need no memory, and the same lines
compute them for one row on a gateway and for whole columns on a host.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import nan
from typing import Any

from tocsin_edge.base.errors import TocsinError
from tocsin_edge.base.times import format_duration
from tocsin_edge.core.portable.channels import Channel
from tocsin_edge.core.portable.history import History


class Op(Enum):
    # Measured: each is the method of `History` with that name.
    VALUE = "value"
    AGE = "age"
    CHANGE = "change"
    TOTAL = "total"
    # Derived.
    GROWTH = "growth"  # the height now, over the height a window ago
    BEND = "bend"  # the growth in the last window, over that in the window before
    EARLIER = "earlier"  # the total over the window, less that over the last `lag`


@dataclass(frozen=True)
class Feature:
    channel: str
    op: Op
    window: float = 0.0
    lag: float = 0.0

    @property
    def name(self) -> str:
        if self.op is Op.VALUE:
            return self.channel
        spans = " to ".join(format_duration(span) for span in (self.lag, self.window) if span)
        return f"{self.op.value}({self.channel}{', ' * bool(spans)}{spans})"

    @property
    def sources(self) -> tuple["Feature", ...]:
        """What it is derived from, or nothing if it is measured."""
        value, change = (Op.VALUE, 0.0), (Op.CHANGE, self.window)
        needed = {
            Op.GROWTH: [value, change],
            Op.BEND: [value, change, (Op.CHANGE, 2 * self.window)],
            Op.EARLIER: [(Op.TOTAL, self.window), (Op.TOTAL, self.lag)],
        }
        return tuple(Feature(self.channel, *each) for each in needed.get(self.op, ()))


@dataclass(frozen=True)
class Scale:
    """Heights above a datum, such as a river's bed. Each method takes numbers or arrays."""

    datum: float = 0.0
    lowest: float = 1.0  # the least height; anything lower counts as this
    sign: float = 1.0  # -1 where lower values are the worse

    def height(self, value: Any) -> Any:
        height = self.sign * (value - self.datum)
        return height * (height >= self.lowest) + self.lowest * (height < self.lowest)

    def growth(self, value: Any, change: Any) -> Any:
        return self.height(value) / self.height(value - change)

    def bend(self, value: Any, change: Any, longer_change: Any) -> Any:
        between = self.height(value - change)
        return self.height(value) * self.height(value - longer_change) / (between * between)


@dataclass(frozen=True)
class FeatureSet:
    step: float
    channels: tuple[Channel, ...]
    features: tuple[Feature, ...]
    scale: Scale = Scale()  # of the channel that has growths and bends

    def __post_init__(self) -> None:
        first = self.features[: len(self.measured)]
        for feature in self.features[len(first) :]:
            if not feature.sources or not set(feature.sources) <= set(first):
                raise TocsinError(f"the feature {feature.name} is out of order; train again")

    @cached_property
    def measured(self) -> tuple[Feature, ...]:
        return tuple(feature for feature in self.features if not feature.sources)

    @cached_property
    def _derivations(self) -> list[tuple[Callable[..., Any], list[int]]]:
        formulas: dict[Op, Callable[..., Any]] = {
            Op.GROWTH: self.scale.growth,
            Op.BEND: self.scale.bend,
            Op.EARLIER: _less,
        }
        derived = self.features[len(self.measured) :]
        return [(formulas[f.op], list(map(self.features.index, f.sources))) for f in derived]

    def derive(self, measured: Sequence[Any]) -> list[Any]:
        """The derived features, from the measured ones as numbers or as columns."""
        return [formula(*[measured[at] for at in places]) for formula, places in self._derivations]

    def span(self, channel: str) -> float:
        return max((f.window for f in self.features if f.channel == channel), default=0.0)

    def new_history(self, channel: Channel) -> History:
        return History(channel, self.step, self.span(channel.name))

    def bind(self, histories: Mapping[str, History]) -> Callable[[float], list[float]]:
        """A function from the time now to the model's input row. Whatever is missing in it is
        the one `nan` object, so that two such rows compare equal."""
        plan = [(getattr(histories[f.channel], f.op.value), f.window) for f in self.measured]

        def row(now: float) -> list[float]:
            measured = [compute(now, window) for compute, window in plan]
            return measured + [each if each == each else nan for each in self.derive(measured)]

        return row

    def warm_up_left(self, histories: Mapping[str, History], now: float) -> float:
        """Seconds of unbroken readings still needed before every window is filled."""
        return max(
            max(self.span(c.name) - histories[c.name].unbroken_for(now), 0.0) for c in self.channels
        )


def _less(total: Any, recent: Any) -> Any:
    return total - recent
