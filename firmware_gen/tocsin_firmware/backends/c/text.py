"""C's literals, tables and templates."""

from dataclasses import dataclass
from functools import cache
from math import inf
from typing import Any

import jinja2
import numpy as np

from tocsin_firmware.floats import Array

_TYPES = {"float32": "float", "float64": "double"}


def number(value: float) -> str:
    if value != value:
        return "(double)from_bits(0x7fc00000u)"
    if abs(value) == inf:
        return f"(double)from_bits(0x{'f' if value < 0 else '7'}f800000u)"
    return repr(float(value))


def string(text: str) -> str:
    """Return a C string. What could end a literal or a comment, or be a trigraph, is in octal."""
    plain = set(b" _-.,:;()[]<>=+%#@!&|~^'$")
    body = "".join(
        chr(byte) if byte in plain or bytes([byte]).isalnum() else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{body}"'


def type_of(values: Array) -> str:
    return _TYPES.get(values.dtype.name, f"{values.dtype.name}_t")


def narrowest(values: Array) -> Array:
    return values.astype(np.min_scalar_type(int(values.max(initial=0))))


def table(name: str, values: Array, aligned: bool = False) -> str:
    items = list(map(repr, values.ravel().tolist())) or ["0"]
    if values.dtype == np.uint64:
        items = [f"{item}u" for item in items]
    lines = ",\n".join(",".join(items[at : at + 16]) for at in range(0, len(items), 16))
    head = f"static const {type_of(values)} {name}[{len(items)}]{' ALIGNED' if aligned else ''}"
    return f"{head} = {{\n{lines}\n}};"


@cache
def environment(*more: jinja2.BaseLoader) -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.ChoiceLoader([*more, jinja2.PackageLoader(__package__)]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    found.filters |= {"number": number, "string": string, "bit": lambda shift: 1 << shift}
    found.globals |= {"table": table}
    return found


def render(template: str, **values: Any) -> str:
    return environment().get_template(template).render(**values)


@dataclass(frozen=True, eq=False)
class Layout:
    """A forest as C: its tables, and the template of the function that reads them."""

    template: str
    tables: dict[str, Array]
    facts: dict[str, Any]  # for the template

    @property
    def size(self) -> int:
        return sum(table.nbytes for table in self.tables.values())

    def function(self, name: str) -> str:
        return render(self.template, name=name, tables=self.tables, **self.facts)
