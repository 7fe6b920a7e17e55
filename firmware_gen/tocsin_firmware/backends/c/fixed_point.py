"""A lone forest's last steps in whole numbers, so that its C has no floating-point arithmetic.

On a small processor the routines for doubles would outweigh a small model, and take longer too.
Answers differ from those of doubles by about 1e-7.
"""

from dataclasses import dataclass
from math import e, factorial, floor, log, log2

import numpy as np

from tocsin_firmware import ir, passes
from tocsin_firmware.backends.c import text

_COMPLEMENT = ([[-1.0, 1.0]], [1.0, 0.0])  # from p to (1 - p, p)
_POWERS_OF_A_HALF = [round(log(2) ** k / factorial(k) * 2**31) for k in range(9)]
_MIN_PLACES = 19  # of a score whose exponential is taken


@dataclass(frozen=True)
class FixedPointOutputs:
    """A forest's outputs. A score is `offset + sign * sum[source] * factor / 2**32`."""

    forest: ir.Forest
    scores: list[tuple[int, int, int]]  # source, sign and offset
    factor: int
    places: int  # the scores' binary places
    softmax: bool

    def function(self, name: str) -> str:
        """Defines `static void NAME(const float *x, float *p)`, from `NAME_sums`."""
        return text.render("fixed_point.c", name=name, terms=_POWERS_OF_A_HALF, **vars(self))


def ending(stages: ir.Stages) -> FixedPointOutputs | None:
    """Return the whole-number form of a forest with at most a sigmoid or softmax, or else None."""
    if not stages or not isinstance(forest := stages[0], ir.Forest) or forest.sets:
        return None
    own = [(at, 1, bias) for at, bias in enumerate(forest.bias.tolist())]
    match stages[1:]:
        case ():
            scores, softmax = own, False
        case (ir.Apply.SOFTMAX,):
            scores, softmax = own, True
        case (ir.Apply.SIGMOID, ir.Linear() as last) if _is_complement(last):
            scores, softmax = [(0, 0, 0.0), *own], True
        case (ir.Linear() as last,) if _is_complement(last):
            scores, softmax = [(0, -1, 1 - own[0][2]), *own], False
        case _:
            return None
    scale, largest = log2(e) if softmax else 1.0, ir.largest_sum(forest)
    reach = scale * (largest / abs(forest.divisor) + max(abs(bias) for _, _, bias in scores))
    if passes.sum_bits(forest) > 32 or forest.divisor < 0 or not 1e-20 < reach < 1e20:
        return None
    most = 30 if softmax else np.inf
    places = floor(min(log2(2**30 / reach), log2(forest.divisor / scale), most))
    if softmax and places < _MIN_PLACES:
        return None
    scale *= 2.0**places
    whole = [(source, sign, round(bias * scale)) for source, sign, bias in scores]
    factor = min(round(scale / forest.divisor * 2**32), 2**32 - 1)
    return FixedPointOutputs(forest, whole, factor, places, softmax)


def _is_complement(stage: ir.Linear) -> bool:
    return (stage.weights.tolist(), stage.bias.tolist()) == _COMPLEMENT
