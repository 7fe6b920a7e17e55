"""XGBoost's float32 arithmetic, step by step.

Its rounding is far below the tolerance, so the compiler normally adds trees up exactly, and much
faster. But an isotonic curve or a stacked tree can magnify the last bit, and then it must be kept.
"""

from dataclasses import replace

import numpy as np

from tocsin_firmware.floats import Array
from tocsin_firmware.importers.folding.forests import fold
from tocsin_firmware.importers.folding.library_forest import InputRules, LibraryForest
from tocsin_firmware.importers.folding.view import View
from tocsin_firmware.importers.parts import BOTH_CLASSES, linear, only, side_by_side
from tocsin_firmware.ir import Apply, Median, Stages, Tally


def _rounded(width: int) -> Stages:
    return side_by_side([(only([at]), Tally(0.0)) for at in range(width)])


def margins(library: LibraryForest, view: View, rules: InputRules, starts: Array) -> Stages:
    forest = library.forest
    apart = replace(forest, output=np.arange(len(forest.roots)), bias=np.zeros(len(forest.roots)))
    sums: list[Stages] = [
        (only(np.flatnonzero(forest.output == output)), Tally(float(np.float32(start))))
        for output, start in enumerate(starts)
    ]
    return fold(replace(library, forest=apart), view, rules) + side_by_side(sums)


def logit(probability: float) -> float:
    one = np.float32(1)
    return -float(np.log(np.float64(one / np.float32(probability) - one)))


def probabilities(scores: int) -> Stages:
    if scores == 1:
        denominator = (linear(-1.0), Apply.EXP, Tally(0.0), Tally(1.0))
        reciprocal = (linear([[0.0, 1.0]], [1.0, -1.0]), Apply.NORMALISE, only([0]))
        return (*denominator, *reciprocal, Tally(0.0), BOTH_CLASSES)
    each, every = np.eye(scores), only(range(scores))
    less_top = (linear(-each), Median(np.zeros(scores)))  # a median of no weight is the least
    powers = (
        *side_by_side([(every,), less_top]),
        linear(np.vstack([each, np.ones(scores)])),
        *_rounded(scores),
        Apply.EXP,
        *_rounded(scores),
    )
    with_total = side_by_side([(every,), (linear(np.ones((scores, 1))), Tally(0.0))])
    # Normalising a power and the rest of the total divides that power by the total.
    shares: list[Stages] = [
        (only([at, scores]), linear([[1.0, -1.0], [0.0, 1.0]]), Apply.NORMALISE, only([0]))
        for at in range(scores)
    ]
    return (*powers, *with_total, *side_by_side(shares), *_rounded(scores))
