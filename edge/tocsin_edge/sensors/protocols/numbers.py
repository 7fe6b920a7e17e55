"""Numbers as they are packed in bytes, in Modbus registers and in binary frames."""

import struct
from enum import Enum


class Type(Enum):
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    FLOAT32 = "float32"
    FLOAT64 = "float64"

    @property
    def size(self) -> int:
        return _LAYOUTS[self].size


class Order(Enum):
    """As the bytes arrive, with A the most significant."""

    ABCD = "ABCD"
    BADC = "BADC"
    CDAB = "CDAB"
    DCBA = "DCBA"


_LAYOUTS = {kind: struct.Struct(f">{code}") for kind, code in zip(Type, "bBhHiIqQfd", strict=True)}


def unpack_number(data: bytes, kind: Type, order: Order) -> float:
    if order in (Order.CDAB, Order.DCBA):
        data = data[::-1]
    if order in (Order.BADC, Order.CDAB):
        data = b"".join(data[at : at + 2][::-1] for at in range(0, len(data), 2))
    (value,) = _LAYOUTS[kind].unpack(data)
    # 3.1 as a float32 is 3.0999999, which would not pass a limit of 3.1.
    return float(f"{value:.7g}" if kind is Type.FLOAT32 else value)
