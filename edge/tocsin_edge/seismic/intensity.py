"""How hard the ground shook: peak acceleration and velocity, and the MMI and JMA intensities.

The filters are data. A gateway runs them on each block as it comes, and the host on a whole record.
"""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

Section = tuple[float, float, float, float, float, float]  # b0, b1, b2, 1, a1, a2, as in SciPy
_Polynomial = tuple[float, float, float]  # the factors of s², s and 1

_DRIFT = 2 * math.pi * 0.075
_JMA_HELD_S = 0.3
_JMA_CLASSES = ((0.5, "0"), (1.5, "1"), (2.5, "2"), (3.5, "3"), (4.5, "4"), (5.0, "5 lower"))
_JMA_MORE = ((5.5, "5 upper"), (6.0, "6 lower"), (6.5, "6 upper"), (math.inf, "7"))


@dataclass(frozen=True)
class Intensity:
    pga_gal: float  # on any axis
    pgv_cm_s: float
    mmi: float
    jma: float
    jma_class: str

    @classmethod
    def of(cls, pga: float, pgv: float, jma_gal: float) -> "Intensity":
        """`jma_gal`: the filtered acceleration that was exceeded for 0.3 s in all."""
        jma = 2 * math.log10(max(jma_gal, 0.01)) + 0.94
        jma = max(math.floor(round(jma, 2) * 10 + 1e-6) / 10, 0.0)  # JMA rounds, then truncates
        name = next(name for bound, name in _JMA_CLASSES + _JMA_MORE if jma < bound)
        return cls(round(pga, 1), round(pgv, 2), round(_mmi(pga, pgv), 1), jma, name)


def _mmi(pga: float, pgv: float) -> float:
    """Worden et al. (2012). People feel acceleration, and damage follows velocity, so the first
    counts below intensity V, the second above VII, and a blend between."""
    a, v = math.log10(max(pga, 1e-3)), math.log10(max(pgv, 1e-4))
    by_pga = 1.78 + 1.55 * a if a <= 1.57 else -1.60 + 3.70 * a
    by_pgv = 3.78 + 1.47 * v if v <= 0.53 else 2.89 + 3.16 * v
    share = min(max((by_pga - 5) / 2, 0.0), 1.0)
    return min(max(by_pga + share * (by_pgv - by_pga), 1.0), 10.0)


def drift_filter(rate: float) -> list[Section]:
    """A Butterworth high-pass at 0.075 Hz, which takes out gravity, offsets and drift."""
    return [_digital((1, 0, 0), (1, math.sqrt(2) * _DRIFT, _DRIFT**2), rate)]


def velocity_filter(rate: float) -> list[Section]:
    """The integral, with the same high-pass."""
    return [_digital((0, 1, 0), (1, math.sqrt(2) * _DRIFT, _DRIFT**2), rate)]


def jma_filter(rate: float) -> list[Section]:
    """The causal form of JMA's filter, by Kunugi et al. (2013)."""
    w0, w1, w2 = (2 * math.pi * hertz for hertz in (0.45, 7.0, 0.5))
    analogue: list[tuple[_Polynomial, _Polynomial]] = [
        ((1.262, 1.262 * w1, 0), (2, w1 + 2 * w0, w0 * w1)),
        ((1, 4.25 * w1, w1**2), (4, 8.5 * w1, w1**2)),
        ((1, 2 * w2, w2**2), (1, 1.5 * w2, w2**2)),
    ]
    for hertz, damping in ((12.0, 0.9), (20.0, 0.6), (30.0, 0.6)):
        w = 2 * math.pi * hertz
        analogue.append(((0, 0, w**2), (1, 2 * damping * w, w**2)))
    return [_digital(above, below, rate) for above, below in analogue]


def jma_samples(rate: float) -> int:
    return max(round(_JMA_HELD_S * rate), 1)


def _digital(above: _Polynomial, below: _Polynomial, rate: float) -> Section:
    """The bilinear transform."""
    k = 2 * rate
    (b0, b1, b2), (a0, a1, a2) = (
        (a * k * k + b * k + c, 2 * (c - a * k * k), a * k * k - b * k + c)
        for a, b, c in (above, below)
    )
    return b0 / a0, b1 / a0, b2 / a0, 1.0, a1 / a0, a2 / a0


class _Cascade:
    def __init__(self, sections: list[Section]) -> None:
        self._sections = sections
        self._states = [(0.0, 0.0)] * len(sections)

    def run(self, values: Sequence[float]) -> Sequence[float]:
        for at, (b0, b1, b2, _, a1, a2) in enumerate(self._sections):
            first, second = self._states[at]
            passed = []
            for value in values:
                result = b0 * value + first
                first = b1 * value - a1 * result + second
                second = b2 * value - a2 * result
                passed.append(result)
            self._states[at], values = (first, second), passed
        return values


class IntensityMeter:
    """Measures one earthquake, block by block. `rest` is each axis's value beforehand."""

    def __init__(self, rate: float, rest: Sequence[float]) -> None:
        self._rest, self._held = rest, jma_samples(rate)
        filters = (drift_filter(rate), velocity_filter(rate), jma_filter(rate))
        self._axes = [[_Cascade(sections) for sections in filters] for _ in rest]
        self._pga = self._pgv = 0.0
        self._largest = [0.0]

    def add(self, axes: Sequence[Sequence[float]]) -> None:
        weighted = []
        for values, rest, (drift, velocity, jma) in zip(axes, self._rest, self._axes, strict=True):
            motion = drift.run([value - rest for value in values])
            self._pga = max(self._pga, *map(abs, motion))
            self._pgv = max(self._pgv, *map(abs, velocity.run(motion)))
            weighted.append(jma.run(motion))
        self._largest = heapq.nlargest(self._held, [*self._largest, *map(math.hypot, *weighted)])

    @property
    def intensity(self) -> Intensity:
        return Intensity.of(self._pga, self._pgv, self._largest[-1])
