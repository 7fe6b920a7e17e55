"""Python's operators and built-in functions, as calls into `real.c` and `columns.c`."""

import ast
import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from tocsin_firmware.node.py2c.values import (
    BOOL,
    ENUM,
    INT,
    REAL,
    Code,
    as_kind,
    common_kind,
    is_known,
    kind_of,
)

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
}
# For reals, and for whole numbers.
_ARITHMETIC: dict[Any, tuple[str, str | None]] = {
    operator.add: ("ADD({}, {})", "({} + {})"),
    operator.sub: ("SUB({}, {})", "({} - {})"),
    operator.mul: ("MUL({}, {})", "({} * {})"),
    operator.truediv: ("DIV({}, {})", None),
    operator.floordiv: ("real_floor(DIV({}, {}))", None),
    operator.neg: ("NEG({})", "(-{})"),
    abs: ("ABS({})", None),
    float: ("{}", None),
    max: ("real_max({}, {})", None),
    min: ("real_min({}, {})", None),
    round: ("real_round({}, {})", None),
    **{f: (f"real_{f.__name__}({{}})", None) for f in (math.log, math.sqrt, math.asinh, math.tanh)},
}
_COMPARISONS: dict[Any, tuple[str, str]] = {
    operator.lt: ("LT({}, {})", "({} < {})"),
    operator.le: ("LE({}, {})", "({} <= {})"),
    operator.gt: ("GT({}, {})", "({} > {})"),
    operator.ge: ("GE({}, {})", "({} >= {})"),
    operator.eq: ("EQ({}, {})", "({} == {})"),
    operator.ne: ("!EQ({}, {})", "({} != {})"),
    operator.is_: ("IS_NAN({})", "({} == {})"),
    operator.is_not: ("!IS_NAN({})", "({} != {})"),
}


def apply(function: Any, *values: Any) -> Any:
    """Raises LookupError for a function that C has no form of."""
    if is_known(values):
        return function(*values)
    first = values[0]
    if function in (bool, operator.not_):
        return Code("!" * (function is not bool) + as_kind(first, BOOL), BOOL)
    if function is len:
        return Code(f"{first.text}->count", INT)
    if function is bisect_right:
        return Code(f"column_bisect({first.text}, {as_kind(values[1], REAL)})", INT)
    if function is math.fsum:
        return Code(f"column_sum({first[0].text}, {as_kind(first[1], INT)})", REAL)
    if function in (operator.eq, operator.ne) and first == values[1] and kind_of(first) == REAL:
        return apply(operator.is_not if function is operator.eq else operator.is_, first, None)
    kind = common_kind(*values)
    for_reals, for_others = (_ARITHMETIC | _COMPARISONS)[function]
    if kind == REAL or for_others is None:
        kind, for_others = REAL, for_reals
    text = for_others.format(*(as_kind(value, kind) for value in values))
    return Code(text, BOOL if function in _COMPARISONS else kind)


def joined(symbol: str, tests: Sequence[Any]) -> Any:
    """`&&` or `||` of truth values."""
    decisive = symbol == "||"
    if any(is_known(test) and bool(test) is decisive for test in tests):
        return decisive
    texts = [as_kind(test, BOOL) for test in tests if not is_known(test)]
    return Code(f"({f' {symbol} '.join(texts)})", BOOL) if texts else not decisive


def choice(test: Any, yes: Any, no: Any) -> Any:
    if is_known(test):
        return yes if test else no
    kind = common_kind(yes, no)
    return Code(f"({as_kind(test, BOOL)} ? {as_kind(yes, kind)} : {as_kind(no, kind)})", kind)


def is_among(value: Any, members: Any) -> Any:
    if is_known(value):
        return value in members
    return joined("||", [apply(operator.eq, value, member) for member in sorted(members)])


def looked_up(table: Mapping[Any, Any], key: Any, default: Any = None) -> Any:
    """A table whose keys are enums, or tuples of them."""

    def matches(known: Any) -> Any:
        pairs = zip(key, known, strict=True) if isinstance(key, tuple) else [(key, known)]
        return joined("&&", [Code(f"{a.text} == {as_kind(b, ENUM)}", BOOL) for a, b in pairs])

    return reduce(lambda rest, known: choice(matches(known), table[known], rest), table, default)
