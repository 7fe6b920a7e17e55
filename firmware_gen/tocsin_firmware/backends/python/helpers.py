"""Functions that generated modules carry a copy of. They must run on MicroPython too."""

from collections.abc import Callable, Sequence
from math import exp


def _exp(x: float) -> float:
    return exp(x if x < 709.0 else 709.0)


def _below(edges: "tuple[float, ...]", x: float) -> int:
    low, high = 0, len(edges)
    while low < high:
        middle = (low + high) >> 1
        if edges[middle] < x:
            low = middle + 1
        else:
            high = middle
    return low


def _bit_length(number: int) -> int:
    return len(bin(number)) - 2


def _winner(v: "list[float]") -> "list[float]":
    best = v.index(max(v))
    return [float(at == best) for at in range(len(v))]


def _curve(x: float, xs: "tuple[float, ...]", ys: "tuple[float, ...]") -> float:
    high = _below(xs, x)
    if high == 0 or high == len(xs):
        return ys[-1 if high else 0]
    low = high - 1
    return ys[low] + (ys[high] - ys[low]) * ((x - xs[low]) / (xs[high] - xs[low]))


def _median(v: "list[float]", weights: "tuple[float, ...]", half: float) -> float:
    weight = 0.0
    for at in sorted(range(len(v)), key=lambda at: v[at]):
        weight += weights[at]
        if weight >= half:
            break
    return v[at]


def _masks(bits: int, ranks: int, splits: "tuple[int, ...]") -> "list[int]":
    """For each rank of an input, and then for NaN, the exits that its splits leave open."""
    masks = [(1 << bits) - 1]
    for_nan = masks[0]
    for at in range(0, len(splits), 4):
        rank, first, count, nan_left = splits[at : at + 4]
        masks += masks[-1:] * (rank + 1 - len(masks))
        mask = masks[0] ^ ((1 << count) - 1) << first
        masks[rank] &= mask
        for_nan &= masks[0] if nan_left else mask
    return masks + masks[-1:] * (ranks - len(masks)) + [for_nan]


def _pair(first: "tuple[int, ...]", second: "tuple[int, ...]", room: int) -> "tuple[int, ...]":
    return tuple([first[at % len(first)] + other for other in second for at in range(room)])


def _top_bytes(lanes: bytes, width: int) -> "bytes | list[int]":
    try:
        return lanes[width - 1 :: width]
    except NotImplementedError:  # MicroPython
        return [lanes[at] for at in range(width - 1, len(lanes), width)]


def _onward(exits: int, subtrees: "dict[int, Callable[[object], int]]", x: object) -> int:
    total = 0
    while exits:
        bit = _bit_length(exits) - 1
        exits ^= 1 << bit
        total += subtrees[bit](x)
    return total


def _decoded(code: str, text: str) -> "Sequence[float]":
    from array import array
    from binascii import a2b_base64

    stored = array(code, a2b_base64(text))
    return stored if code == "d" else array("d", iter(stored))


def _dot_products(weights: "Sequence[float]", v: "list[float]") -> "list[float]":
    """Multiply by a matrix whose rows lie end to end."""
    try:
        from operator import mul
    except ImportError:  # MicroPython
        mul = lambda a, b: a * b  # noqa: E731
    return [sum(map(mul, weights[at : at + len(v)], v)) for at in range(0, len(weights), len(v))]


def _tally(v: "list[float]", start: float) -> float:
    from array import array

    total = array("f", [start])
    for x in v:
        total[0] += x
    return total[0]
