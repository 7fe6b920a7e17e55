"""Trees as a table of nodes, for the loop that walks many of them at once with no branches."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tocsin_firmware.backends.c.keys import limits_of
from tocsin_firmware.backends.c.text import narrowest
from tocsin_firmware.backends.forest_layout.bitvector import Traffic
from tocsin_firmware.floats import Array


@dataclass(frozen=True, eq=False)
class Walk:
    """A node is two or three words: a limit, then the slot of its key and the distance to its left
    child. The right child follows the left. A leaf has slot 0, whose key passes no limit, and
    distance 0, so walking on from it goes nowhere; its limit is its value, or its row of `leaves`.
    """

    tables: dict[str, Array]  # `nodes`, and where needed `leaves`, `inputs` and `sets`
    place: Array  # where each of the forest's nodes went
    inputs: Array  # those that have slots: once with NaN last, then once with NaN first
    set_inputs: Array  # those that have a slot for their category, after the others
    steps: int  # taken between looks at whether a tree has ended
    abreast: int  # trees that step side by side, to hide each one's wait for memory


def plan_walk(
    traffic: Traffic, starts: Array, inputs: int, whole: Callable[[Array], Array]
) -> Walk:
    """Lay out the trees below `starts`. `whole` gives leaves as the integers that are summed."""
    forest, tables = traffic.forest, {}
    order, place = _arrange(traffic, starts)
    feature, member, nan_left = forest.feature[order], forest.member[order], forest.nan_left[order]
    is_leaf = feature < 0
    by_set = ~is_leaf & (member >= 0)
    numeric, set_inputs = np.unique(feature[~is_leaf & ~by_set]), np.unique(feature[by_set])
    if 2 * len(numeric) > inputs:  # then all at once is quicker than picking
        numeric = np.arange(inputs)
    elif len(numeric):
        tables["inputs"] = narrowest(numeric)
    slot = 1 + np.searchsorted(numeric, feature) + nan_left * len(numeric)
    limit = limits_of(forest)[order]
    slot[by_set] = 1 + 2 * len(numeric) + np.searchsorted(set_inputs, feature[by_set])
    if by_set.any():
        tables["sets"], limit[by_set] = _pack_sets(forest.sets, member[by_set])
    slot[is_leaf] = 0
    distance = np.where(is_leaf, 0, place[forest.left[order]] - place[order])
    values = whole(forest.value[order[is_leaf]])
    if forest.width == 1 and values.dtype == np.uint32:
        limit[is_leaf] = values[:, 0]
    else:  # row 0 is all zeros, and is what a tree that has not ended adds
        distinct, row = np.unique(values, axis=0, return_inverse=True)
        tables["leaves"] = np.vstack([np.zeros_like(distinct[:1]), distinct])
        limit[is_leaf] = row.ravel() + 1
    fits = max(slot.max(), distance.max()) < 1 << 16
    words = [limit, slot | distance << 16] if fits else [limit, slot, distance]
    tables["nodes"] = np.column_stack(words).astype(np.uint32)
    return Walk(tables, place, numeric, set_inputs, *_pace(traffic, starts))


def _arrange(traffic: Traffic, starts: Array) -> tuple[Array, Array]:
    """Order nodes depth first, busier side first, so that a likely path has few cache lines."""
    forest = traffic.forest
    levels = forest.splits_by_level(starts)
    below = np.zeros(len(forest.feature), np.int64)
    for splits in reversed(levels):
        below[splits] = 2 + below[forest.left[splits]] + below[forest.right[splits]]
    place, children = np.zeros_like(below), np.zeros_like(below)
    place[starts] = np.cumsum(below[starts] + 1) - below[starts] - 1
    children[starts] = place[starts] + 1
    for splits in levels:
        left, right = forest.left[splits], forest.right[splits]
        place[left], place[right] = children[splits], children[splits] + 1
        left_first = traffic.share[left] >= traffic.share[right]
        children[left] = children[splits] + 2 + below[right] * ~left_first
        children[right] = children[splits] + 2 + below[left] * left_first
    splits = np.concatenate(levels)
    nodes = np.concatenate([starts, forest.left[splits], forest.right[splits]])
    return nodes[np.argsort(place[nodes])], place


def _pack_sets(sets: tuple[Array, ...], members: Array) -> tuple[Array, Array]:
    """One string of bits that says which categories go right, and each member's offset in it."""
    pieces: list[Array] = []
    offsets = np.zeros(len(sets), np.int64)
    longest, size = max(map(len, sets), default=0), 0
    lone: dict[bool, int] = {}
    for at in np.unique(members).tolist():
        right = ~sets[at]
        odd = bool(right.sum() == 1)
        if (right == odd).sum() != 1:
            offsets[at], piece = size, right
        else:  # one-hot splits all look through a window at the same lone bit
            piece = right[:0] if odd in lone else (np.arange(2 * longest) == longest) == odd
            offsets[at] = lone.setdefault(odd, size) + longest - np.argmax(right == odd)
        pieces.append(piece)
        size += len(piece)
    bits = np.concatenate([*pieces, [False]])
    return np.packbits(bits, bitorder="little"), offsets[members]


def _pace(traffic: Traffic, starts: Array) -> tuple[int, int]:
    """Return `Walk.steps` and `abreast`. A look costs two steps a tree, and a mispredict."""
    levels = traffic.forest.splits_by_level(starts)
    walking = np.array([traffic.share[splits].sum() for splits in levels])
    abreast = 10 if walking[0] >= 8 else 2

    def cost(steps: int) -> float:
        trees = walking[::steps]
        overhead = np.minimum(trees, 1) * (10 + abreast / 2 * steps)
        return float((trees * (steps + 2) + overhead).sum())

    return min(range(1, 7), key=cost), abreast
