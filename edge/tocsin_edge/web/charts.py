"""Each channel's recent course, in a fixed amount of memory."""

from bisect import insort
from collections.abc import Mapping, Sequence
from typing import Any

from tocsin_edge.core.intake import Taken
from tocsin_edge.core.portable.channels import ChannelKind
from tocsin_edge.core.portable.history import History

_POINTS = 160
_COARSEST_S = 1024.0  # so the longest chart spans about two days


class _Line:
    """Points thin out as it grows. Each keeps its interval's peak, or its sum."""

    def __init__(self, summed: bool) -> None:
        self.summed, self.step = summed, 1.0
        self.points: list[list[float]] = []

    def add(self, time: float, value: float) -> None:
        points = self.points
        if points and time < points[-1][0]:  # a late reading
            insort(points, [time, value])
            del points[: -_POINTS - 1]
            return
        if points and time // self.step == points[-1][0] // self.step:
            last = points[-1]
            last[1] = last[1] + value if self.summed else value if value > last[1] else last[1]
            return
        points.append([time, value])
        if len(points) > _POINTS and self.step < _COARSEST_S:
            self.step, self.points = self.step * 2, []
            for point in points:
                self.add(*point)
        elif len(points) > _POINTS:
            del points[0]


class Charts:
    def __init__(self) -> None:
        self._lines: dict[str, _Line] = {}

    def add(self, rows: Sequence[Taken], histories: Mapping[str, History]) -> None:
        lines = self._lines
        for taken in rows:
            for name, value in taken.readings:
                if name not in lines and name in histories:
                    lines[name] = _Line(histories[name].channel.kind is ChannelKind.INCREMENT)
                if name in lines:
                    lines[name].add(taken.time + taken.restamp, value)

    def lines(self, now: float) -> dict[str, Any]:
        """Pairs of an age in seconds and a value."""
        return {
            name: [[round(now - time, 1), value] for time, value in line.points]
            for name, line in self._lines.items()
        }
