"""A forest in the fewest bytes: strings of bits, with no pointers and no arithmetic on floats.

Nodes go in pre-order. One bit each says which are splits, and a subtree is skipped by counting
them. A split holds the number of its test, and a leaf its values, or their number where leaves
repeat. Tests are sorted, so a block of them shares an input and a first key, and each holds only
its distance from that. Nothing is rounded: the sums are those of every other layout.
"""

from typing import Any

import numpy as np

from tocsin_firmware import ir, passes
from tocsin_firmware.backends.c import text
from tocsin_firmware.backends.c.keys import limits_of
from tocsin_firmware.floats import Array

Field = tuple[Array, int]  # a value for each record, and its width in bits


def pack(forest: ir.Forest) -> text.Layout:
    """Lay out `static void NAME_sums(const float *x, uintN_t *sum)`, for a forest with no sets."""
    nodes = _in_preorder(forest)
    is_split = forest.feature[nodes] >= 0
    tests, test_facts = _tests(forest, nodes[is_split])
    leaves, leaf_facts = _leaves(forest.value[nodes[~is_split]].astype(np.int64))
    starts = range(0, len(forest.bias), forest.width)
    facts = {
        "bits": passes.sum_bits(forest),
        "trees": text.narrowest(np.array([(forest.output == at).sum() for at in starts])),
        "count_type": "size_t" if len(nodes) < 1 << 16 else "uint32_t",
    }
    shape = {"shape": _records((is_split, 1))}
    return text.Layout("packed.c", shape | tests | leaves, facts | test_facts | leaf_facts)


def _in_preorder(forest: ir.Forest) -> Array:
    feature, left, right = forest.feature.tolist(), forest.left.tolist(), forest.right.tolist()
    waiting = forest.roots[np.argsort(forest.output, kind="stable")][::-1].tolist()
    nodes = []
    while waiting:
        nodes.append(node := waiting.pop())
        if feature[node] >= 0:
            waiting += (right[node], left[node])
    return np.array(nodes)


def _tests(forest: ir.Forest, splits: Array) -> tuple[dict[str, Array], dict[str, Any]]:
    slots = 2 * forest.feature[splits].astype(np.int64) + forest.nan_left[splits]
    tests, test_of = np.unique(slots << 33 | limits_of(forest)[splits], return_inverse=True)
    slot_bits = _width(slots)

    def bits_needed(way: tuple[int, int, Array]) -> int:
        shift, gap_bits, firsts = way
        numbers = len(splits) * max((len(firsts) << shift) - 1, 0).bit_length()
        return numbers + len(firsts) * (slot_bits + 32 + (gap_bits << shift) - gap_bits)

    ways = [(0, 0), *((shift, gap) for shift in range(1, 6) for gap in range(14, 29))]
    shift, gap_bits, firsts = min(((*way, _blocks(tests, *way)) for way in ways), key=bits_needed)
    block = np.searchsorted(firsts, np.arange(len(tests)), "right") - 1
    place = np.arange(len(tests)) - firsts[block]
    gaps = np.zeros((len(firsts), 1 << shift), np.int64)
    gaps[block, place] = tests - tests[firsts[block]]
    numbers = (block << shift | place)[test_of]
    heads = (tests[firsts] >> 33, slot_bits), (tests[firsts] & 0xFFFFFFFF, 32)
    tables = {
        "splits": _records((numbers, _width(numbers))),
        "tests": _records(*heads, *((gap, gap_bits) for gap in gaps.T[1:])),
    }
    widths = {"test_bits": _width(numbers), "slot_bits": slot_bits, "gap_bits": gap_bits}
    return tables, widths | {"shift": shift}


def _blocks(tests: Array, shift: int, gap_bits: int) -> Array:
    """The first test of each block, which ends when it is full or the next test is too far."""
    beyond = np.searchsorted(tests, tests + (1 << gap_bits))
    following = np.minimum(beyond, np.arange(len(tests)) + (1 << shift)).tolist()
    firsts, at = [], 0
    while at < len(tests):
        firsts.append(at)
        at = following[at]
    return np.array(firsts, np.int64)


def _leaves(values: Array) -> tuple[dict[str, Array], dict[str, Any]]:
    # Class shares add up to one, so their total needs far fewer bits than the last of them.
    totals = values.sum(axis=1)
    totalled = bool(np.ptp(totals) < np.ptp(values[:, -1]))
    if totalled:
        values = np.column_stack([values[:, :-1], totals])
    least = values.min(axis=0)
    units = np.maximum(np.gcd.reduce(values - least, axis=0), 1)
    values = (values - least) // units
    widths = [_width(column) for column in values.T]
    rows, row_of = np.unique(values, axis=0, return_inverse=True)
    row_bits = _width(row_of)
    shared = len(values) * row_bits + len(rows) * sum(widths) < len(values) * sum(widths)
    tables = {"leaves": _records(*zip((rows if shared else values).T, widths, strict=True))}
    if shared:
        tables["rows"] = _records((row_of.ravel(), row_bits))
    columns = list(zip(widths, least.tolist(), units.tolist(), strict=True))
    return tables, {"columns": columns, "totalled": totalled, "row_bits": row_bits}


def _width(values: Array) -> int:
    return int(values.max(initial=0)).bit_length()


def _records(*fields: Field) -> Array:
    """Pack fields, highest bit first. A spare byte lets a field of no bits be read."""
    bits = [
        (values.astype(np.int64)[:, None] >> np.arange(width)[::-1] & 1).astype(np.uint8)
        for values, width in fields
    ]
    return np.append(np.packbits(np.hstack(bits)), np.uint8(0))
