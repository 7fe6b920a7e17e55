"""What an expression of the gateway's source stands for while it is translated to C.

Anything that is known when the firmware is built is the Python value itself. The rest is one of
the classes here.
"""

import struct
from dataclasses import dataclass, field
from enum import Enum
from math import inf
from typing import Any

REAL, INT, BOOL, ENUM, VOID = "real", "int", "bool", "uint8_t", "void"
COLUMN, ROW = "column *", "const real *"


@dataclass(frozen=True)
class Code:
    text: str
    kind: str  # its C type


@dataclass(eq=False)
class Record:
    """Objects of one class, as an array of C structs. An attribute is a field only if translated
    code changes it, or if it differs between them."""

    name: str
    objects: list[Any]
    changing: frozenset[str]
    fields: dict[str, str] = field(default_factory=dict)  # the kind of each that is in use


@dataclass(frozen=True)
class Place:
    """One of a record's objects, or with no index whichever of them `self` points to."""

    record: Record
    index: int | None = None

    @property
    def pointer(self) -> str:
        return "self" if self.index is None else f"(&{self.record.name}[{self.index}])"

    @property
    def objects(self) -> list[Any]:
        return self.record.objects if self.index is None else [self.record.objects[self.index]]


def is_known(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(is_known, value))
    return not isinstance(value, Code | Place)


def kind_of(value: Any) -> str:
    """None is a missing real, unless it meets an enum."""
    if isinstance(value, Code):
        return value.kind
    kinds = ((Enum, ENUM), (bool, BOOL), (int, INT), (list, COLUMN))
    return next((kind for python, kind in kinds if isinstance(value, python)), REAL)


def common_kind(*values: Any) -> str:
    kinds = {kind_of(value) for value in values if value is not None}
    return next((kind for kind in (REAL, ENUM, INT, BOOL) if kind in kinds), REAL)


def real(value: float) -> str:
    if value != value:
        return "REAL_NAN"
    if abs(value) == inf:
        return "REAL_INF" if value > 0 else "NEG(REAL_INF)"
    return f"R({float(value)!r}, 0x{struct.pack('>d', value).hex()})"


def enum_name(member: Enum) -> str:
    return f"{type(member).__name__}_{member.name}".upper()


def as_kind(value: Any, kind: str) -> str:
    """As C text. Python's truth is kept: NaN is true, and an empty list is false."""
    if not isinstance(value, Code):
        if kind == REAL:
            return real(float("nan") if value is None else value)
        if kind == BOOL:
            return str(int(bool(value)))
        return enum_name(value) if isinstance(value, Enum) else str(int(value or 0))
    conversions = {
        (BOOL, REAL): f"({{}} ? {real(1)} : {real(0)})",
        (INT, REAL): "real_of({}, 0)",
        (REAL, BOOL): f"!EQ({{}}, {real(0)})",
        (COLUMN, BOOL): "({}->count != 0)",
        (INT, BOOL): "({} != 0)",
        (BOOL, INT): "{}",
        (kind, kind): "{}",
    }
    return conversions[value.kind, kind].format(value.text)
