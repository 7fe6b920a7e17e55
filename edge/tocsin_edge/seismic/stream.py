"""One device's packets as they come, turned into samples in gal at a known rate, each once."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from tocsin_edge.seismic.units import LEAST_RATE_HZ, MOST_GAL, MOST_RATE_HZ, rate_of

Axes = Sequence[Sequence[float]]  # z, x and y

MAX_DEVICES = 32  # on one sensor's port
_USUAL_RATES = (25.0, 31.25, 40.0, 50.0, 62.5, 100.0, 125.0, 200.0, 250.0)
_TIME_UNITS_S = (1.0, 1e-3, 1e-6)
_MEASURING_S, _BACKLOG_S = 3.0, 0.5
_MOST_WAITING = 20_000  # samples
_LATEST_S = 10.0  # a packet that seems later than this is from a clock that has been set back
_ALL_LATE_S = 1.0  # and so are packets that have all seemed late for this long
_REMEMBERED = 512


class Block(NamedTuple):
    """Samples in a row, with as much as the sensor says of them."""

    device: str
    axes: Axes
    time: float | None = None  # of the first, by the sensor's clock
    rate: float | None = None
    scale: float | None = None  # the gal in one unit


class Placed(NamedTuple):
    number: int  # of its first sample, counting those that were lost
    axes: Axes
    time: float | None
    is_late: bool


class SampleStream:
    """It never waits for a packet that is missing, since that would delay the alarm."""

    def __init__(
        self, rate: float | None, scale_of: Callable[[float | None, Sequence[float]], float | None]
    ) -> None:
        self._given_rate, self._scale_of = rate, scale_of
        self.rate = 0.0  # until it is known
        self.problem: str | None = None
        self._scale, self._time_unit = 1.0, 1.0
        self._waiting: list[tuple[Block, float]] = []
        self._waiting_samples = 0
        self._seen: dict[object, None] = {}
        self._next = 0
        self._newest: tuple[float, int] | None = None  # a time, and its sample's number
        self._late_since: float | None = None

    def take(self, block: Block, now: float) -> list[Placed]:
        if block.time is not None and self._is_repeat(block):
            return []
        if self.rate and block.rate and abs(block.rate / self.rate - 1) > 0.1:
            self.rate = self._given_rate or 0.0  # the sensor has been set to another
        if self.rate:
            return self._placed(block, now)
        self._waiting.append((block, now))
        self._waiting_samples += len(block.axes[0])
        blocks = [each for each, _ in self._waiting] if self._calibrate() else []
        if blocks or self._waiting_samples > _MOST_WAITING or now - self._waiting[0][1] > 10:
            self._waiting, self._waiting_samples = [], 0
        return [placed for each in blocks for placed in self._placed(each, now)]

    def _is_repeat(self, block: Block) -> bool:
        mark = hash((block.time, *block.axes[0], block.axes[1][0]))
        if mark in self._seen:
            return True
        if len(self._seen) >= _REMEMBERED:
            del self._seen[next(iter(self._seen))]
        self._seen[mark] = None
        return False

    def _calibrate(self) -> bool:
        """Find the rate and the unit, each time that another second or so has come."""
        count, last = self._waiting_samples, self._waiting[-1][0]
        if count < 25 or count // 25 == (count - len(last.axes[0])) // 25:
            return False
        by_stamps = self._rate_by_stamps()
        rate = self._given_rate or last.rate or by_stamps or self._rate_by_arrival()
        if not rate or (last.time is not None and len(self._waiting) < 3 and not last.rate):
            return False
        if not LEAST_RATE_HZ <= rate <= MOST_RATE_HZ:
            self.problem = f"it sends {rate:.3g} samples a second; set it to 100"
            return False
        rest = [_median([v for b, _ in self._waiting for v in b.axes[at]]) for at in range(3)]
        if (scale := self._scale_of(last.scale, rest)) is None:
            self.problem = (
                "gravity does not show its unit; set unit or sensitivity in its [[sensor]]"
            )
            return False
        self.rate, self._scale, self.problem, self._newest = rate, scale, None, None
        return True

    def _rate_by_stamps(self) -> float | None:
        stamped = [(b.time, len(b.axes[0])) for b, _ in self._waiting if b.time is not None]
        steps = [(b - a) / count for (a, count), (b, _) in pairwise(sorted(stamped))]
        rate = rate_of(steps) if len(steps) > 1 else math.inf
        for unit in _TIME_UNITS_S:
            if LEAST_RATE_HZ <= rate / unit <= MOST_RATE_HZ:
                self._time_unit = unit
                return _usual(rate / unit, 0.01)
        return None

    def _rate_by_arrival(self) -> float | None:
        """What comes first may have been waiting in a buffer, so that is not counted."""
        timely = [each for each in self._waiting if each[1] > self._waiting[0][1] + _BACKLOG_S]
        if not timely or (seconds := timely[-1][1] - timely[0][1]) < _MEASURING_S:
            return None
        return _usual(sum(len(block.axes[0]) for block, _ in timely[1:]) / seconds, 0.08)

    def _placed(self, block: Block, now: float) -> list[Placed]:
        axes, count, number = self._in_gal(block.axes), len(block.axes[0]), self._next
        time = None if block.time is None else block.time * self._time_unit
        if time is not None and self._newest:
            newest, its_number = self._newest
            by_clock = its_number + round((time - newest) * self.rate)
            if newest - _LATEST_S < time < newest:
                if self._late_since is None:
                    self._late_since = now
                if now - self._late_since < _ALL_LATE_S:
                    return [Placed(by_clock, axes, time, is_late=True)] if axes[0] else []
            if by_clock - number > count / 2 + 1:  # less is jitter, or a clock that runs fast
                number = by_clock
        if time is not None and (not self._newest or time != self._newest[0]):
            self._newest = time, number
        self._next, self._late_since = number + count, None
        return [Placed(number, axes, time, is_late=False)] if axes[0] else []

    def _in_gal(self, axes: Axes) -> Axes:
        """Samples that are blank or garbled are left out."""
        if (scale := self._scale) != 1.0:
            axes = [[value * scale for value in axis] for axis in axes]
        if math.hypot(*axes[0], *axes[1], *axes[2]) <= MOST_GAL:
            return axes
        sound = [all(abs(v) <= MOST_GAL for v in sample) for sample in zip(*axes, strict=True)]
        return [[v for v, kept in zip(axis, sound, strict=True) if kept] for axis in axes]


def _usual(rate: float, tolerance: float) -> float:
    return next((each for each in _USUAL_RATES if abs(rate / each - 1) < tolerance), rate)


def _median(values: Sequence[float]) -> float:
    numbers = sorted(value for value in values if value == value) or [0.0]
    return numbers[len(numbers) // 2]
