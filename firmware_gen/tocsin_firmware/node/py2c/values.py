"""What an expression of the portable source stands for while it is translated to C.

Anything that is known when the firmware is built is the Python value itself. The rest is a `Code`
or a `Place`.
"""

import struct
from dataclasses import dataclass, field
from enum import Enum
from math import inf
from types import NoneType
from typing import Any, get_args

from tocsin_firmware.errors import CompileError

REAL, INT, BOOL, ENUM, VOID = "real", "int32_t", "bool", "uint8_t", "void"
COLUMN, ROW = "column *", "const real *"
OPERAND = "operand"  # how a real is passed, and how a setting is stored; see operands.c
_KINDS = {float: REAL, NoneType: REAL, int: INT, bool: BOOL, list: COLUMN}
_WORDS = {REAL: "a float", INT: "an int", BOOL: "a bool", ENUM: "an enum", VOID: "nothing"}


class Untranslatable(CompileError):
    """The reason why some Python has no form in C. The translator adds the file and line."""


@dataclass(frozen=True)
class Code:
    """A C expression."""

    text: str
    kind: str  # its C type
    changes_state: bool = False


@dataclass(eq=False)
class Record:
    """Objects of one class, as an array of C structs. An attribute is a field only if translated
    code changes it, or if it differs between them."""

    name: str
    objects: list[Any]
    fields: dict[str, str] = field(default_factory=dict)  # the kind of each that is in use


@dataclass(frozen=True)
class Place:
    """A C pointer to a record's struct: the one at `index`, or with no index any of them."""

    record: Record
    pointer: str
    index: int | None = None


def is_known(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_known, value))
    return not isinstance(value, Code | Place)


def kind_of(value: Any) -> str:
    """None is a real with bits of its own, unless it meets an enum, where it is zero."""
    return value.kind if isinstance(value, Code) else kind_of_type(type(value))


def kind_of_type(annotation: Any) -> str:
    first, *others = get_args(annotation) or [annotation]
    if isinstance(first, type) and issubclass(first, Enum) and not issubclass(first, int):
        return ENUM
    if first is Any or issubclass(first, float) or (first in (int, bool) and others):
        return REAL
    if first not in _KINDS:
        raise Untranslatable(f"a {first.__name__} can only be a constant")
    return _KINDS[first]


def common_kind(*values: Any) -> str:
    if any(kind_of(value) == ENUM for value in values):
        return ENUM
    kinds = {kind_of(value) for value in values}
    return next((kind for kind in (REAL, INT, BOOL) if kind in kinds), REAL)


def real(value: float) -> str:
    if value != value:
        return "REAL_NAN"
    if abs(value) == inf:
        return "REAL_INF" if value > 0 else "NEG(REAL_INF)"
    return f"R({float(value)!r}, 0x{struct.pack('>d', value).hex()})"


def constant(value: float | None) -> str:
    """Return a number as an operand. `real` gives it by value, for code that is not translated."""
    if value is None:
        return "K(REAL_NONE, 0x7ff8000000000001)"
    if value != value:
        return "K(REAL_NAN, 0x7ff8000000000000)"
    number = real(value) if abs(value) == inf else repr(float(value))
    return f"K({number}, 0x{struct.pack('>d', value).hex()})"


def variable(name: str, kind: str) -> Code:
    """Return what a C variable, field or item of that kind stands for."""
    if kind == OPERAND:
        return Code(name, REAL)
    return Code(f"AT({name})" if kind == REAL else name, kind)


def assignment(place: Code, value: Any) -> str:
    text = as_kind(value, place.kind)
    return f"SET({place.text}, {text});" if place.kind == REAL else f"{place.text} = {text};"


def passed_as(kind: str) -> str:
    return OPERAND if kind == REAL else kind


def enum_name(member: Enum) -> str:
    return f"{type(member).__name__}_{member.name}".upper()


_WIDENINGS = {
    (BOOL, INT): "{}",
    (BOOL, REAL): f"({{}} ? {constant(1)} : {constant(0)})",
    (INT, REAL): "py_float({})",
}


def as_kind(value: Any, kind: str) -> str:
    """Return the value as C text of that kind, which must hold it with no loss."""
    if value is None and kind in (REAL, ENUM):
        return constant(None) if kind == REAL else "0"
    if (own := kind_of(value)) != kind and (own, kind) not in _WIDENINGS:
        given, wanted = _WORDS.get(own, "a list"), _WORDS.get(kind, "a list")
        raise Untranslatable(f"it gives {'None' if value is None else given} in place of {wanted}")
    if isinstance(value, Code):
        return _WIDENINGS.get((own, kind), "{}").format(value.text)
    if kind == INT and abs(value) >= 2**31:
        raise Untranslatable(f"{value} does not fit the 32 bits of an int")
    if kind == REAL:
        return constant(value)
    return enum_name(value) if kind == ENUM else str(int(value))
