"""A small forest as plain `if`s, which beat any table while the processor can predict them."""

from collections.abc import Iterator

import numpy as np

from tocsin_firmware.backends.c.keys import NAN_FIRST, key_of
from tocsin_firmware.backends.forest_layout.bitvector import Traffic
from tocsin_firmware.floats import Array

_MAX_SPLITS = 1000  # beyond this the code is slow to build, and outgrows a Pi's cache
_DEEPEST = 60
_BRANCH, _WRONG_GUESS = 0.7, 14.0  # cycles


def cycles(traffic: Traffic) -> float:
    forest, splits = traffic.forest, traffic.splits
    if len(splits) > _MAX_SPLITS or len(traffic.levels) > _DEEPEST or forest.sets:
        return np.inf
    rarer_sides = np.minimum(
        traffic.share[forest.left[splits]], traffic.share[forest.right[splits]]
    )
    return float(_BRANCH * traffic.steps.sum() + _WRONG_GUESS * rarer_sides.sum())


def statements(traffic: Traffic, root: int, values: Array) -> Iterator[str]:
    """They read `keyN` for input N, and add the leaf's row of `values` to `sum`."""
    forest = traffic.forest
    if forest.feature[root] < 0:
        yield from (
            f"sum[{k}] += {value}u;" for k, value in enumerate(values[root].tolist()) if value
        )
        return
    key, limit = f"key{forest.feature[root]}", int(key_of(forest.threshold[root]))
    if forest.nan_left[root]:
        key, limit = f"{key} + NAN_FIRST", limit + NAN_FIRST
    usual, rare, sign = forest.left[root], forest.right[root], ">"
    if traffic.share[rare] > traffic.share[usual]:
        usual, rare, sign = rare, usual, "<="
    for opening, side in ((f"if (RARELY({key} {sign} {limit}u)) {{", rare), ("} else {", usual)):
        yield opening
        yield from (f" {line}" for line in statements(traffic, side, values))
    yield "}"
