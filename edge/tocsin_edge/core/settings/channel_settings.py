"""A `[channel.NAME]` of the config: where its values come from, and how they are converted."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from tocsin_edge.base.schema import Duration
from tocsin_edge.core.portable.channels import ChannelKind


@dataclass(frozen=True)
class ChannelSettings:
    """It wins over the model's choices."""

    kind: ChannelKind | None = None
    unit: str | None = None
    hold: Duration | None = None
    heartbeat: Duration | None = None
    on_change: bool = False  # a gauge that is silent while it is dry
    # Conversions, in the order that they apply
    source: str | None = None
    source_unit: str | None = None
    invalid: tuple[float, ...] = ()
    counter: bool | None = None
    wrap: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    rating: tuple[tuple[float, float], ...] = ()
    # Checks
    doubt: bool = True  # whether a reading that is out of line is doubted
    range: tuple[float, float] | None = None
    max_rate: float | None = None  # an hour
    flat: Duration | None = None
    flat_tolerance: float = 0.0

    @property
    def converts(self) -> bool:
        return self.scale != 1 or self.offset != 0 or bool(self.rating)

    def unconverted(self) -> "ChannelSettings":
        """For values that have been through the conversions already."""
        plain = ChannelSettings()
        names = ("source", "source_unit", "invalid", "wrap", "scale", "offset", "rating")
        return replace(self, counter=False, **{name: getattr(plain, name) for name in names})

    def convert(self, value: float) -> tuple[float, bool]:
        """Also says if it is past the top of the rating table, where a great flood will be."""
        value, beyond = value * self.scale + self.offset, False
        if table := self.rating:
            beyond, value = value > table[-1][0], max(value, table[0][0])
            after = min(bisect_right(table, value, key=lambda row: row[0]), len(table) - 1)
            (x0, y0), (x1, y1) = table[after - 1 : after + 1]
            value = y0 + (value - x0) * (y1 - y0) / (x1 - x0)
        return float(f"{value:.12g}"), beyond  # 5 - 1.8 must reach a limit of 3.2

    def mistakes(self) -> Iterator[str]:
        if self.range and self.range[0] >= self.range[1]:
            yield "range must be [lowest, highest]"
        if self.scale == 0:
            yield "a scale of 0 would make every value the same"
        if len(self.rating) == 1 or any(
            a[0] >= b[0] or a[1] > b[1] for a, b in pairwise(self.rating)
        ):
            yield "rating must be two or more [level, discharge] rows, rising in both"
        if self.counter and self.kind not in (None, ChannelKind.INCREMENT):
            yield "a counter gives increments; remove its kind"
        if self.counter and (self.offset or self.rating or self.scale < 0):
            yield "a counter takes only a positive scale: the amount for each count"
        if self.wrap is not None and (self.wrap <= 0 or not self.counter):
            yield "wrap is the count at which a counter is 0 again; it needs counter = true"
        if (self.max_rate is not None and self.max_rate <= 0) or self.flat == 0:
            yield "max_rate and flat must be over 0"
