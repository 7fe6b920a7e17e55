"""Python's operators and built-in functions, as calls into `operands.c`."""

import ast
import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any

from tocsin_firmware.node.py2c.values import (
    BOOL,
    COLUMN,
    ENUM,
    INT,
    REAL,
    Code,
    Untranslatable,
    as_kind,
    common_kind,
    is_known,
    kind_of,
)

# Each operator's function, and its C for floats, and for ints if they give an int or a bool.
_ARITHMETIC: dict[Any, tuple[Callable[..., Any], str, str | None]] = {
    ast.Add: (operator.add, "py_add({}, {})", "((int32_t){} + {})"),
    ast.Sub: (operator.sub, "py_sub({}, {})", "((int32_t){} - {})"),
    ast.Mult: (operator.mul, "py_mul({}, {})", "((int32_t){} * {})"),
    ast.Div: (operator.truediv, "py_div({}, {})", None),
    ast.FloorDiv: (operator.floordiv, "py_floor_div({}, {})", None),
    ast.USub: (operator.neg, "py_neg({})", "(-(int32_t){})"),
}
_COMPARISONS: dict[Any, tuple[Callable[..., Any], str, str | None]] = {
    ast.Lt: (operator.lt, "py_lt({}, {})", "({} < {})"),
    ast.LtE: (operator.le, "py_le({}, {})", "({} <= {})"),
    ast.Gt: (operator.gt, "py_gt({}, {})", "({} > {})"),
    ast.GtE: (operator.ge, "py_ge({}, {})", "({} >= {})"),
    ast.Eq: (operator.eq, "py_eq({}, {})", "({} == {})"),
}
OPERATORS = {node: row[0] for node, row in (_ARITHMETIC | _COMPARISONS).items()}
_FORMS: dict[Any, tuple[str, str | None]] = {
    **{row[0]: row[1:] for row in (_ARITHMETIC | _COMPARISONS).values()},
    **{
        f: (f"py_{f.__name__}({{}})", None)
        for f in (math.log, math.exp, math.sqrt, math.asinh, math.tanh)
    },
    abs: ("py_abs({})", "int_abs({})"),
    float: ("{}", None),
    max: ("py_max({}, {})", "int_max({}, {})"),
    min: ("py_min({}, {})", "int_min({}, {})"),
}
_TRUTHS = {BOOL: "{}", REAL: "py_truth({})", COLUMN: "({}->count != 0)"}
_OPPOSITES = {ast.NotEq: ast.Eq, ast.IsNot: ast.Is, ast.NotIn: ast.In}
_FEW = 2  # constants after `in`, which are each compared in line
_MAX_PLACES = 22  # a double holds every power of ten up to this


def apply(function: Any, *values: Any) -> Any:
    """Return the result of a built-in function, or of an operator's."""
    if is_known(values):
        return function(*values)
    match values:
        case [value] if function is bool:
            return truth(value)
        case [column] if function is len:
            return Code(f"{as_kind(column, COLUMN)}->count", INT)
        case [column, x] if function is bisect_right:
            return Code(f"py_bisect({as_kind(column, COLUMN)}, {as_kind(x, REAL)})", INT)
        case [x, int(places)] if function is round and 0 <= places <= _MAX_PLACES:
            return Code(f"py_round({as_kind(x, REAL)}, {places})", REAL)
        case [_, _, _, *_] if function in (min, max):
            return reduce(lambda best, value: apply(function, best, value), values)
    for_floats, for_ints = _FORMS.get(function, ("", None))
    if for_floats.count("{}") != len(values):
        raise Untranslatable(f"C has no form of {function.__name__} with these arguments")
    kind = common_kind(*values)
    if kind != ENUM or function is not operator.eq:
        kind = INT if for_ints and kind != REAL else REAL
    form = for_ints if for_ints and kind != REAL else for_floats
    compares = any(function is row[0] for row in _COMPARISONS.values())
    return Code(form.format(*(as_kind(v, kind) for v in values)), BOOL if compares else kind)


def truth(value: Any) -> Any:
    if is_known(value):
        return bool(value)
    return Code(_TRUTHS.get(kind_of(value), "({} != 0)").format(value.text), BOOL)


def negated(test: Any) -> Any:
    return not test if is_known(test) else Code(f"(!{test.text})", BOOL)


def compared(op: type, left: Any, right: Any) -> Any:
    if op in _OPPOSITES:
        return negated(compared(_OPPOSITES[op], left, right))
    if op is ast.In:
        if not is_known(right):
            raise Untranslatable("what follows `in` must be a constant")
        if is_known(left):
            return left in right
        if kind_of(left) == REAL and len(right) > _FEW:
            listed = ", ".join(as_kind(each, REAL) for each in sorted(right, key=repr))
            return Code(f"py_is_among({left.text}, {len(right)}, {listed})", BOOL)
        return joined("||", [compared(ast.Eq, left, each) for each in sorted(right, key=repr)])
    if op is ast.Is:
        if is_known((left, right)):
            return left is right
        if right is None and kind_of(left) != ENUM:
            return Code(f"py_is_none({as_kind(left, REAL)})", BOOL)
        if common_kind(left, right) != ENUM:
            raise Untranslatable("what follows `is` must be None or an enum")
        op = ast.Eq
    return apply(OPERATORS[op], left, right)


def joined(symbol: str, tests: Sequence[Any]) -> Any:
    """Return `&&` or `||` of truth values that change no state."""
    decisive = symbol == "||"
    if any(is_known(test) and bool(test) is decisive for test in tests):
        return decisive
    texts = [as_kind(test, BOOL) for test in tests if not is_known(test)]
    return Code(f"({f' {symbol} '.join(texts)})", BOOL) if texts else not decisive


def choice(test: Any, yes: Any, no: Any) -> Any:
    if is_known(test):
        return yes if test else no
    kind = common_kind(yes, no)
    return Code(f"({test.text} ? {as_kind(yes, kind)} : {as_kind(no, kind)})", kind)


def looked_up(table: Mapping[Any, Any], key: Any, default: Any = None) -> Any:
    """Return `table.get(key, default)`, for keys that are numbers, enums or tuples of them."""

    def matches(known: Any) -> Any:
        pairs = zip(key, known, strict=True) if isinstance(key, tuple) else [(key, known)]
        return joined("&&", [compared(ast.Eq, *pair) for pair in pairs])

    return reduce(lambda rest, known: choice(matches(known), table[known], rest), table, default)
