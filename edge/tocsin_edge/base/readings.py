"""What counts as a reading, in any protocol and in any table."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

TIME_FIELD = "time"
LARGEST = 1e30  # sums and differences of such values still fit a float32
MISSING_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "---"})
MISSING_NUMBERS = frozenset({-9999.0, -99999.0, -999999.0})
TOTAL = re.compile(r"(?i)\W*(grand )?(totals?|sum)\W*")  # starts a row that only adds up the others
NUMBER = re.compile(r"[+-]?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")

Fields = dict[str, object]  # a line as its protocol splits it: numbers, text or a `Quantity`


def bare_name(name: str) -> str:
    """Return a name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).casefold() or name


def columns_called(name: str, columns: Sequence[str]) -> list[int]:
    """Those with that name, or else those that differ only in case, spaces and punctuation."""
    exact = [at for at, column in enumerate(columns) if column == name]
    return exact or [at for at, other in enumerate(columns) if bare_name(other) == bare_name(name)]


class Quantity(NamedTuple):
    text: str
    unit: str | None


class Report(NamedTuple):
    """Readings that were made together. Every source brings them to the pipeline in this form."""

    time: str | float | None  # by the sender's clock, which may be wrong
    readings: list[tuple[str, float]]
    refused: list[str]  # fields whose value was there, but was no usable number
    units: Mapping[str, str]  # those that the sensor states
    device: str = ""  # whose clock and frame counter these are, where a source has several
    sequence: int | None = None  # the frame counter
    age: float | None = None  # seconds before its arrival, where that is known for sure


def to_report(
    fields: Fields, prefix: str = "", device: str = "", sequence: int | None = None
) -> Report:
    time = None
    readings, refused, units = [], [], {}
    for name, value in fields.items():
        if name == TIME_FIELD:
            time = value if isinstance(value, str | int | float) else None
            continue
        if not name:  # a column that the config skips
            continue
        name = prefix + name
        if type(value) is not float:
            if isinstance(value, Quantity):
                if value.unit:
                    units[name] = value.unit
                value = value.text
            if isinstance(value, str):
                text = value.strip()
                if text.lower() in MISSING_WORDS:
                    continue
                value = float(text) if NUMBER.fullmatch(text) else text
            if not isinstance(value, float | int):
                if value is not None:
                    refused.append(name)
                continue
        if not -LARGEST <= value <= LARGEST:
            refused.append(name)
        elif value not in MISSING_NUMBERS:
            readings.append((name, float(value)))
    return Report(time, readings, refused, units, device or prefix, sequence)
